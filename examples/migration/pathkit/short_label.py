import os.path

__all__ = ["short_label"]


def short_label(path):
    """A file's name, followed by its folder in brackets."""
    folder, name = os.path.split(path)
    return f"{name} ({folder})"
