import os.path

__all__ = ["distinct"]


def distinct(paths):
    """How many different files the paths lead to."""
    real = {os.path.realpath(path) for path in paths}
    return len(real)
