import os.path

__all__ = ["log_file"]


def log_file(root, service, day):
    """Where a service logs on a day."""
    name = f"{day}.log"
    return os.path.join(root, service, name)
