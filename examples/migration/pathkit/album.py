import os.path

__all__ = ["album"]


def album(photo):
    """The name of the folder that holds a photo."""
    folder = os.path.dirname(photo)
    return os.path.basename(folder)
