from collections import Counter
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replan.checks.inside import plain
from replan.checks.inside.plain import NotPlain, dumps, loads, same

ATOMS = st.one_of(
    *(st.none(), st.booleans(), st.integers(-(2**80), 2**80), st.floats(allow_nan=False), st.text(), st.binary()),
    *(st.fractions(), st.decimals(allow_nan=False), st.datetimes(), st.dates()),
)
VALUES = st.recursive(
    ATOMS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.sets(ATOMS) | st.dictionaries(ATOMS, inner),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_a_value_crosses_unchanged(value):
    back = loads(dumps(value))
    assert (back, type(back)) == (value, type(value))
    assert same(value, back)


@pytest.mark.parametrize(
    ("expected", "got", "equal"),
    [
        *((1, True, False), (True, 1, False), (1, 1.0, False), (1.0, 1, True), (1.0, True, False)),
        *((1.0, float("nan"), False), (1.0, 10**400, False), ([1], (1,), True), ([1], [True], False)),
        *(([1], {1}, False), ({1}, {True}, False), ({"1": 2}, {1: 2}, False), ({"a": 1}, Counter("a"), True)),
    ],
    ids=range(13),
)
def test_comparing_is_strict(expected, got, equal):
    assert same(expected, loads(dumps(got))) is equal


def test_an_endless_value_is_refused(monkeypatch):
    monkeypatch.setattr(plain, "MAX_ITEMS", 100)
    with pytest.raises(NotPlain):
        dumps(count())


@pytest.mark.parametrize("line", [b"", b"[]", b"{}", b'["eval","1"]', b'["set",["list"]]', b'["Fraction","1e99"]'])
def test_a_line_that_is_no_value_is_refused(line):
    with pytest.raises(NotPlain):
        loads(line)


def test_an_exception_cannot_end_the_judge():
    error = loads(b'["exception",["builtins:SystemExit"],"0"]')
    assert isinstance(error, RuntimeError)
