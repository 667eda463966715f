import os.path

__all__ = ["anchored"]


def anchored(path, base):
    """The path itself if it is absolute, or else the path under base."""
    if os.path.isabs(path):
        return path
    return os.path.join(base, path)
