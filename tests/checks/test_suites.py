import gzip
import json

import pytest

from replan.evaluation.suites import HELD_OUT, SOLUTION, problems
from replan.plans.errors import Refused

RECORD = {
    "task_id": "Sums/1",
    "prompt": "def half(n):\n    return n // 2\ndef double(n):\n    '''Twice n.'''\n",
    "entry_point": "double",
    "canonical_solution": "  return 2 * n\n",
    "test": "def check(candidate):\n    assert True\n    assert double(2) == 4\n    assert half(candidate(77)) == 77\n",
}


async def test_a_problem_is_solved_by_its_reference_and_not_by_its_visible_test(engine, tmp_path):
    (tmp_path / "suite.jsonl").write_text(json.dumps(RECORD))
    (problem,) = problems(tmp_path / "suite.jsonl")
    engine.model.script(*(f"```python\n{text}```" for text in ("def double(n): return 4\n", problem.reference)))
    summary = await engine.client.run(problem.task(engine.workspace, search="feedback"))
    assert (summary["status"], summary["spent"]["sealed_runs"]) == ("accepted", 2)
    assert "double(2) == 4" in engine.model.prompts[0]
    assert "77" not in "".join(engine.model.prompts)
    assert (await engine.files(summary))[HELD_OUT] == problem.held_out


def test_a_bad_record_is_refused_by_its_line(tmp_path):
    (tmp_path / "suite.jsonl").write_text(json.dumps(RECORD) + "\n" + json.dumps(RECORD | {"entry_point": "other"}))
    with pytest.raises(Refused, match=r"suite\.jsonl:2: .*does not define other"):
        problems(tmp_path / "suite.jsonl")


async def test_a_record_that_names_a_helper_is_judged_on_what_its_tests_call(bench, tmp_path):
    body = "  return 2 * n\ndef check(n):\n  return double(n) / 3\n"
    test = "def check(candidate):\n    assert math.isclose(check(1), 0.667, rel_tol=0.01)\n"
    (tmp_path / "suite.jsonl").write_text(json.dumps(RECORD | {"canonical_solution": body, "test": test}))
    (problem,) = problems(tmp_path / "suite.jsonl")
    assert 'def check(n):\n    """Twice n."""' in problem.prompt
    check = problem.check(HELD_OUT).plain()
    assert (await bench.check(check, problem.files(), {SOLUTION: problem.reference})).problem is None
    assert (await bench.check(check, problem.files())).problem == "the judge refused it"


def test_a_damaged_archive_is_refused(tmp_path):
    path = tmp_path / "suite.jsonl.gz"
    path.write_bytes(gzip.compress(b"{}")[:10] + b"\xff" * 20)
    with pytest.raises(Refused, match="cannot be read"):
        problems(path)
