"""A file's bytes as the text that a model reads, and a model's text in the form of the file that it replaces.

A model sees plain line feeds and no byte-order mark. The form of a file is its encoding, its mark and its line ends.
"""

import codecs
from collections import Counter
from difflib import SequenceMatcher

from msgspec import Struct

from replan.plans.errors import Refused

_MARK = "\ufeff"
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # the mark of UTF-32 starts with that of UTF-16


class FileText(Struct, frozen=True):
    """Exactly what a file holds, with its byte-order mark and its own line ends."""

    text: str = ""
    encoding: str = "utf-8"

    @property
    def data(self) -> bytes:
        return self.text.encode(self.encoding)

    @property
    def plain(self) -> str:
        """The text as a model is shown it."""
        return "\n".join(_split(self.text.removeprefix(_MARK))[0])

    def rewritten(self, text: str) -> "FileText":
        """Put new text into this file's form. Raises Refused if the encoding cannot hold it."""
        if not self.text:
            return FileText(text)
        mark = _MARK if self.text.startswith(_MARK) else ""
        new = FileText(mark + _with_line_ends(self.text.removeprefix(_MARK), text.removeprefix(_MARK)), self.encoding)
        try:
            new.text.encode(new.encoding)
        except UnicodeEncodeError as error:
            character = new.text[error.start]
            raise Refused(
                f'the file is in {self.encoding.title()}, which cannot hold "{character}" (U+{ord(character):04X}). '
                "Use another character, or an escape"
            ) from None
        return new


def text_of(data: bytes, *, whole: bool = True) -> FileText | None:
    """Decode a file by its byte-order mark, else as UTF-8, else as Latin-1, which keeps every byte.

    Gives None for a binary file. If `data` is not the `whole` file, it may end in the middle of a character.
    """
    encoding = next((name for name in _WIDE if data.startswith(_MARK.encode(name))), "utf-8")
    try:
        file = FileText(codecs.getincrementaldecoder(encoding)().decode(data, final=whole), encoding)
    except UnicodeDecodeError:
        file = FileText(data.decode("latin-1"), "latin-1")
    return None if "\0" in file.text else file


def _split(text: str) -> tuple[list[str], list[str]]:
    """Give the lines, and the line ends between them. The last line is empty if the text ends with a line end."""
    separator = "\n" if "\n" in text else "\r"
    *ended, last = text.split(separator)
    lines = [line.rstrip("\r") for line in ended]
    ends = [full[len(line) :] + separator for full, line in zip(ended, lines, strict=True)]
    return [*lines, last], ends


def _with_line_ends(old: str, new: str) -> str:
    """Give `new` the line ends of `old`, and a final line end only if `old` has one."""
    if not old or not new:
        return new
    (old_lines, old_ends), (lines, _) = _split(old), _split(new)
    if old_lines[-1] and not lines[-1]:
        lines.pop()
    elif lines[-1] and not old_lines[-1]:
        lines.append("")
    commonest = Counter(old_ends).most_common(1)[0][0] if old_ends else "\n"
    ends = [commonest] * (len(lines) - 1)
    if len(set(old_ends)) > 1:  # a line keeps the end of the old line that it matches or replaces
        for _, start, stop, new_start, new_stop in SequenceMatcher(None, old_lines[:-1], lines[:-1]).get_opcodes():
            count = min(stop - start, new_stop - new_start)
            ends[new_start : new_start + count] = old_ends[start : start + count]
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))
