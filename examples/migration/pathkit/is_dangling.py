import os.path

__all__ = ["is_dangling"]


def is_dangling(path):
    """Whether the path is a link to nothing."""
    is_link = os.path.islink(path)
    return is_link and not os.path.exists(path)
