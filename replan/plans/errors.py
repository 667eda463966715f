"""The errors that a person is meant to read."""


class ReplanError(Exception):
    """Something that the user can mend. The message says where, what and how; it is shown with no traceback."""


class Refused(ReplanError):
    """Input that is not acceptable. Nothing was changed."""


class Fault(ReplanError):
    """The machinery failed, which says nothing about the work: it is tried again, and spends no repair."""

    def __init__(self, message: str, *, curable: bool = True, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.curable = curable
        self.retry_after = retry_after


class NotSent(Fault):
    """A fault from before a tool or a command was started, so it has had no effect. After any other, it may have."""
