import os.path

__all__ = ["only_images"]


def only_images(paths):
    """Those of the paths that are PNG or JPEG files."""
    endings = (".png", ".jpg")
    return [path for path in paths if os.path.splitext(path)[1] in endings]
