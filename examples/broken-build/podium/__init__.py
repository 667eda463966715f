from inflection import ordinalize


def podium(seconds):
    """The three fastest, given each one's time."""
    fastest = sorted(seconds, key=seconds.get)[:3]
    return [f"{ordinalize(place)} {name}" for place, name in enumerate(fastest, 1)]
