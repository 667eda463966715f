"""Keeping the start and the end of a stream that may be of any length."""

from collections.abc import Sequence


def _unsplit(data: bytes, secrets: Sequence[bytes]) -> bytes:
    """Drop the start of a secret from the end, as masking would no longer know it."""
    for secret in secrets:
        for size in range(min(len(secret) - 1, len(data)), 0, -1):
            if data.endswith(secret[:size]):
                kept = data[:-size]
                whole = data.rfind(secret, max(0, len(kept) - len(secret) + 1))  # one that the new cut would split
                data = data[: whole + len(secret)] if 0 <= whole < len(kept) else kept
                break
    return data


class Ends:
    def __init__(self, start: int, end: int) -> None:
        self._start_size, self._end_size = start, end
        self._start, self._end = bytearray(), bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        room = self._start_size - len(self._start)
        self._start += data[:room]
        self._end += data[room:]
        del self._end[: -self._end_size]
        self.size += len(data)

    def kept(self, secrets: Sequence[bytes]) -> bytes:
        if self.size <= self._start_size + self._end_size:
            return bytes(self._start + self._end)
        start = _unsplit(bytes(self._start), secrets)
        end = _unsplit(bytes(self._end[::-1]), [secret[::-1] for secret in secrets])[::-1]
        note = b"[... %d bytes left out ...]\n" % (self.size - len(start) - len(end))
        return start + b"\n" + note + end if start else note + end
