import os.path

__all__ = ["is_package"]


def is_package(folder):
    """Whether a folder is a Python package."""
    marker = os.path.join(folder, "__init__.py")
    return os.path.isfile(marker)
