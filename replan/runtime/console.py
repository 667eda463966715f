"""Where the console is, for a process that links to it."""

from contextlib import suppress

from replan.runtime.settings import Settings

URL_FILE = "console.url"
"""In the home. The embedded console's port is not a setting, so that a new one restarts no worker."""


def console_url(settings: Settings) -> str | None:
    with suppress(FileNotFoundError):
        return settings.console_url or (settings.home / URL_FILE).read_text()
    return None
