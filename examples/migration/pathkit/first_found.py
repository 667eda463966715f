import os.path

__all__ = ["first_found"]


def first_found(paths):
    """The first of the paths that exists, or None."""
    for path in paths:
        if os.path.exists(path):
            return path
    return None
