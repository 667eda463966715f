import os.path

__all__ = ["extension"]


def extension(path):
    """The file's last extension, in lower case and without its dot."""
    ending = os.path.splitext(path)[1]
    return ending[1:].lower()
