import os.path

__all__ = ["expanded"]


def expanded(path):
    """The path with its environment variables filled in."""
    filled = os.path.expandvars(path)
    return os.path.normpath(filled)
