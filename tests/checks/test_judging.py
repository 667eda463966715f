"""The `cases` and `judge` checks."""

import json

import pytest

from tests.checks.bench import cases

CASES = {"cases": "cases.jsonl", "function": "sums:double"}
JUDGE = {"judge": "judge.py", "function": "sums:double"}
FILES = {
    "cases.jsonl": cases((1, 2), (2, 4), (3, 6), (4, 8)),
    "judge.py": "def check(candidate):\n    assert all(map(lambda n: candidate(n) == 2 * n, range(1, 5)))",
}


def double(body):
    return {"sums.py": f"import os, sys, time\ndef double(n):\n    {body}\n"}


async def test_cases_give_a_score_a_behaviour_and_what_came(bench):
    right = await bench.check(CASES, FILES, double("print('noise'); return 2 * n"))
    square, power, same = [
        await bench.check(CASES, FILES, double(f"return {body}")) for body in ("n * n", "2 ** n", "n ** 2")
    ]
    assert (right.problem, right.score) == (None, 1)
    assert (square.problem, square.score, power.score) == ("it failed 3 of 4 cases", 0.25, 0.5)
    assert "Case 3: double(3) should return 6, but it returned 9." in square.output
    assert square.behaviour == same.behaviour != power.behaviour
    assert right.files == square.files
    assert right.tree != square.tree


@pytest.mark.parametrize("check", [CASES, JUDGE], ids=["cases", "judge"])
async def test_a_candidate_that_breaks_off_fails_and_says_how(bench, check):
    for body, how in {
        "os._exit(0)": "exited without an answer",
        "sys.exit(0)": "exited without an answer",
        "print(2 * n)": "The candidate printed",
        "return object()": "not plain data",
        "raise StopIteration": "StopIteration",
        "a = []; a.append(a); return a": "levels",
        "os.write(3, b'[[[[\\n'); return 2 * n": "not a value",
        "return (": "could not be imported: SyntaxError",
    }.items():
        finding = await bench.check(check, FILES, double(body))
        assert finding.problem, body
        assert how in finding.output
    hung = await bench.check(check | {"timeout": 0.7}, FILES, double("time.sleep(60)"))
    assert hung.problem
    assert hung.seconds < 10


async def test_a_case_may_have_keywords_an_exception_or_a_tolerance(bench):
    lines = [
        {"args": [1], "kwargs": {"by": 3}, "returns": [0.333, 1], "tolerance": 0.001},
        {"args": [1], "kwargs": {"by": 0}, "raises": "ArithmeticError"},
    ]
    files = {"cases.jsonl": "\n".join(map(json.dumps, lines)), "src/sums.py": "def double(n, by): return n / by, n"}
    assert (await bench.check(CASES, files)).problem is None


@pytest.mark.parametrize("text", ["", '{"args": [1]}', '{"args": [1], "returns": NaN}', '{"arg": 1, "returns": 2}'])
async def test_a_bad_file_of_cases_passes_nothing(bench, text):
    finding = await bench.check(CASES, {"cases.jsonl": text}, double("return 2"))
    assert finding.problem == "cases.jsonl cannot be read"
    assert ("Line 1" if text else "no cases") in finding.output


async def test_the_cases_are_the_submitted_ones(bench):
    changes = double("return 0") | {"cases.jsonl": cases((1, 0))}
    assert (await bench.check(CASES, FILES, changes)).problem == "it failed 4 of 4 cases"


async def test_a_judge_gets_values_exceptions_and_changed_arguments(bench):
    judge = """
def check(candidate):
    value = {(1, 2): {b"x", 10**5000}, None: [1.0, "\\udc80"]}
    assert candidate(value) == value
    try:
        candidate(0, fail=True)
    except KeyError as error:
        assert type(error).__name__ == "Missing"
    else:
        return False
    items = [2, 1]
    candidate(items)
    assert (items, candidate.arguments) == ([2, 1], [[1, 2]])
"""
    code = """
class Missing(KeyError): pass
def double(value, fail=False):
    if fail: raise Missing("gone")
    return value.sort() if isinstance(value, list) else value
"""
    finding = await bench.check(JUDGE, {"judge.py": judge}, {"sums.py": code})
    assert finding.problem is None, finding.output


async def test_hypothesis_finds_the_input_that_breaks_a_property(bench):
    judge = """
from hypothesis import given, strategies as st
def check(candidate):
    @given(st.integers(0, 10**6))
    def halves(n):
        assert candidate(n) / 2 == n
    halves()
"""
    finding = await bench.check(JUDGE, {"judge.py": judge}, double("return min(2 * n, 1000)"))
    assert finding.problem == "the judge refused it"
    assert "n=501" in finding.output


@pytest.mark.parametrize(
    ("judge", "body"),
    [
        ("def check(candidate): pass", "return 2"),
        ("raise SystemExit(0)", "return 2"),
        ("def check(candidate): return candidate(1) == 2", "return 3"),
        ("def check(candidate):\n try: candidate(1)\n except BaseException: pass", "os._exit(0)"),
    ],
)
async def test_a_judge_that_has_not_judged_passes_nothing(bench, judge, body):
    assert (await bench.check(JUDGE, {"judge.py": judge}, double(body))).problem


async def test_a_sealed_finding_says_only_that_it_failed(bench):
    finding = await bench.check(CASES | {"sealed": True}, FILES, double("return 2"), ["cases.jsonl"])
    assert (finding.problem, finding.output, finding.score, finding.behaviour) == ("it failed", "", None, None)
    assert b"should return 4" in await bench.blobs.load(finding.log)
