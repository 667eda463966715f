"""The end of what a command has printed so far, in a form that is safe to show while it runs."""

import codecs

from replan.common.text import storable
from replan.runtime.masking import Mask

TAIL_BYTES = 8000


def _decoded(data: bytes) -> str:
    """Decode all but a last character of which only some bytes have come. Invalid bytes survive, as surrogates."""
    return codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data)


class Tail:
    """It keeps one secret's length more than it shows, so that a secret which its start would cut is still known."""

    def __init__(self, mask: Mask, size: int = TAIL_BYTES) -> None:
        self._mask, self._size = mask, size
        self._data = b""

    def add(self, chunk: bytes) -> None:
        self._data = (self._data + chunk)[-(self._size + self._mask.longest) :]

    def text(self) -> str:
        start = len(_decoded(self._data[: -self._size]))
        shown = self._mask.so_far(_decoded(self._data), start)
        return storable(shown.encode(errors="surrogateescape").decode(errors="backslashreplace"))
