import os.path

__all__ = ["settings_file"]


def settings_file(program):
    """Where a program keeps the user's settings."""
    home = os.path.expanduser("~")
    return os.path.join(home, f".{program}rc")
