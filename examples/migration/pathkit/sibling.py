import os.path

__all__ = ["sibling"]


def sibling(path, name):
    """The path of another file in the same folder."""
    folder = os.path.dirname(path)
    return os.path.join(folder, name)
