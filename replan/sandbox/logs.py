"""Keeping the start and the end of a stream that may be of any length."""

from collections.abc import Sequence

_LONGEST_LINE = 2000  # bytes that may be dropped so that a cut falls between two lines


def _whole_lines(data: bytes) -> bytes:
    """Drop an unfinished last line. It may end in part of a secret, in a spelling that only the mask knows."""
    line_break = data.rfind(b"\n", -_LONGEST_LINE)
    return data if line_break < 0 else data[:line_break]


def _unsplit(data: bytes, secrets: Sequence[bytes]) -> bytes:
    """Drop the start of a secret from the end, as masking would no longer know it."""
    if secrets:
        data = _whole_lines(data)
    begun = (size for secret in secrets for size in range(1, len(secret)) if data.endswith(secret[:size]))
    cut = len(data) - max(begun, default=0)
    while True:  # a whole secret that the cut would split is kept whole, to be masked
        found = ((data.find(s, max(cut - len(s) + 1, 0), cut + len(s) - 1), len(s)) for s in secrets)
        if (end := max((start + size for start, size in found if 0 <= start < cut), default=cut)) == cut:
            return data[:cut]
        cut = end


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
