import os.path

__all__ = ["title"]


def title(path):
    """A heading made from a file's name."""
    name = os.path.splitext(os.path.basename(path))[0]
    return name.replace("_", " ").title()
