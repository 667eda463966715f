import os.path

__all__ = ["compiled"]


def compiled(source):
    """The object file that a C source becomes."""
    root, _ = os.path.splitext(source)
    return root + ".o"
