import os.path

__all__ = ["is_hidden"]


def is_hidden(path):
    """Whether the file's name starts with a dot."""
    name = os.path.basename(path)
    return name.startswith(".")
