from random import Random

import pytest

from replan.models.file_text import text_of


@pytest.mark.parametrize(
    ("old", "text", "new"),
    [
        (b"a\r\nb\nc\r\n", "first\na\nb\nC\nlast\n", b"first\r\na\r\nb\nC\r\nlast\r\n"),
        (b"a\nb\n", "a\r\nc", b"a\nc\n"),
        (b"a\rb\r", "a\nc  \n\n", b"a\rc  \r\r"),
        (b"a", "b\nc\n", b"b\nc"),
        (b"", "a\r\nb", b"a\r\nb"),
        (b"\xef\xbb\xbfa\n", "\ufeffb\n", b"\xef\xbb\xbfb\n"),
        (b"a\r\n", "", b""),
    ],
)
def test_new_text_takes_the_form_of_the_old_file(old, text, new):
    assert text_of(old).rewritten(text).data == new


def test_a_file_that_is_given_back_as_it_was_shown_keeps_every_byte():
    pieces = ["a", "b ", "é", "\x85", "\x0c", "\n", "\n", "\r\n", "\r\n", "\r"]
    for random in map(Random, range(2000)):
        text = "a" + "".join(random.choices(pieces, k=random.randrange(12)))
        encoding = random.choice(["utf-8", "latin-1", "utf-8-sig", "utf-16", "utf-32"])
        data = (text + random.choice(["z", "\n", "\r\n"])).encode(encoding)
        file = text_of(data)
        assert file.rewritten(file.plain.removesuffix("\n") + "\n").data == data


def test_the_start_of_a_file_may_end_inside_a_character():
    assert text_of("éé".encode()[:3], whole=False).plain == "é"
    assert text_of(b"caf\xe9").plain == "café"
