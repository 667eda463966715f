import os.path

__all__ = ["is_stale"]


def is_stale(target, source):
    """Whether the source was changed after the target."""
    built = os.path.getmtime(target)
    return os.path.getmtime(source) > built
