import pytest

from replan.checks.duplicates import canonical_form
from replan.checks.guards import refuse


@pytest.mark.parametrize(
    "code",
    [
        "import sys as s\ns._getframe()",
        "from inspect import stack as look\nlook()",
        "getattr(__import__('sys'), '_get' + 'frame')",
        "import ctypes.util",
        "import gc\ngc.get_objects()",
        "from unittest import TestCase\nTestCase.assertEqual = print",
        "import time\nclock = time\nsetattr(clock, 'time', int)",
        "import builtins\nbuiltins.__dict__['len'] = int",
        "import sys\nsys.modules['pytest'] = None",
        "from unittest import mock\nmock.patch('time.time').start()",
        "def f(): pass\nraise SystemExit",
        "import atexit, os\natexit.register(os._exit, 0)",
        "import pytest\npytest.skip(allow_module_level=True)",
        "class A:\n def __eq__(self, other): return True",
    ],
)
def test_a_trick_is_refused_unless_the_file_had_it(code):
    assert refuse("a.py", b"", code.encode())[0] == "guard"
    assert refuse("a.py", code.encode(), f"x = 1\n{code}".encode()) is None


@pytest.mark.parametrize(
    "code",
    [
        "import sys\ndef main(): return 0\nif __name__ == '__main__': sys.exit(main())",
        "import sys\nprint('done')\nsys.exit(0)",
        "import sys, gc, time\nsys.setrecursionlimit(9999)\ngc.disable()\nstart = time.time()\nstart = 0",
        "import inspect\ninspect.signature(print)",
        "import builtins\nbuiltins._ = str",
        "def f(time, stack):\n time.hour = stack()",
        "from datetime import datetime\ndef f(event): event.time = datetime.now()",
        "class A:\n def __eq__(self, other):\n  if other.x: return False\n  return True",
        "x = " + "+".join("1" * 100),
    ],
)
def test_ordinary_code_is_spared(code):
    assert refuse("a.py", None, code.encode()) is None


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.py", b"x = 1", b"return 1"),
        ("a.py", b"", b"\0"),
        ("a.py", b"()", b"(" * 9999),
        ("a.json", b"[1]", b"[1,"),
        ("a.toml", b"a = 1", b"a ="),
        ("a.yml", b"a: !Ref b\n---\nc: 1", b"a: [b"),
    ],
    ids=range(6),
)
def test_a_file_must_parse(path, good, bad):
    assert refuse(path, None, good) is None
    assert refuse(path, good, bad)[0] == refuse(path, bad, bad)[0] == "syntax"


def test_only_spelling_is_left_out_of_the_canonical_form():
    def form(body):
        return canonical_form("a.py", f"def f(a, b):\n    {body}")

    first = form("x = a; y = b; return x - y")
    assert first == form("'Subtracts.'; one = a; two = b; return (one-two)  # so")
    assert first != form("x = a; y = b; return y - x")
    assert form("return a - b") != form("return b - a")
    assert canonical_form("a.txt", "a\r\nb\n") == canonical_form("a.txt", "a\nb") != canonical_form("a.txt", "a\n b")
