import os.path

__all__ = ["kilobytes"]


def kilobytes(path):
    """The file's size in whole kilobytes, rounded up."""
    size = os.path.getsize(path)
    return (size + 1023) // 1024
