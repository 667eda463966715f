"""The end of what a command has printed so far, in a form that is safe to show while it runs."""

from collections.abc import Iterator

from replan.plans.text import storable
from replan.runtime.masking import MASKED, Mask

TAIL_BYTES = 8000


def _spans(data: bytes, secret: bytes) -> Iterator[tuple[int, int]]:
    start = data.find(secret)
    while start >= 0:
        yield start, start + len(secret)
        start = data.find(secret, start + 1)


def _settled(data: bytes, secret: bytes) -> int:
    """Where the data ends, less a last part that the next chunk may make this secret."""
    start = data.find(secret[:1], max(len(data) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[:1], start + 1)
    return len(data) if start < 0 else start


class Tail:
    """It keeps one secret's length more than it shows, so that a secret which its start would cut is still known."""

    def __init__(self, mask: Mask, size: int = TAIL_BYTES) -> None:
        self._secrets, self._size = mask.forms, size
        self._kept = size + max(map(len, mask.forms), default=0)
        self._data = b""

    def add(self, chunk: bytes) -> None:
        self._data = (self._data + chunk)[-self._kept :]

    def text(self) -> str:
        data, shown = self._data, bytearray()
        at = max(len(data) - self._size, 0)
        end = min((_settled(data, secret) for secret in self._secrets), default=len(data))
        for start, stop in sorted(span for secret in self._secrets for span in _spans(data, secret)):
            if stop > at and start < end:
                shown += data[at:start] + MASKED.encode()
                at = stop
        return storable((shown + data[at:end]).decode(errors="backslashreplace"))
