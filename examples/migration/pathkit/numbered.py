import os.path

__all__ = ["numbered"]


def numbered(path, number):
    """The path with a number before its extension."""
    root, ending = os.path.splitext(path)
    return f"{root}-{number}{ending}"
