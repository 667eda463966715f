import os.path

__all__ = ["kind"]


def kind(path):
    """One of folder, file and missing."""
    if os.path.isdir(path):
        return "folder"
    return "file" if os.path.isfile(path) else "missing"
