"""Evaluations through the whole engine, with a scripted model, so that the right figures are known by hand."""

import asyncio
import json

import pytest
import yaml

from replan.evaluation import runs
from replan.evaluation.evaluator import evaluate
from replan.evaluation.exams import exams
from replan.evaluation.terms import Terms, read_strategies
from replan.plans.errors import Fault, Refused
from replan.runtime.settings import Prices
from tests.cli.conftest import Shell
from tests.scripted import Held, HttpError

HIDDEN = "7654"


def problem(name, factor):
    tests = f"    assert {name}(2) == {2 * factor}\n    assert {name}({HIDDEN}) == {int(HIDDEN) * factor}\n"
    return {
        "task_id": name,
        "prompt": f'def {name}(x):\n    """Multiply by {factor}."""\n',
        "entry_point": name,
        "canonical_solution": f"    return x * {factor}\n",
        "test": f"def check(candidate):\n{tests}",
    }


def reply(name, body):
    return f"```python\ndef {name}(x):\n    return {body}\n```"


@pytest.fixture
def suite(tmp_path):
    path = tmp_path / "tiny.jsonl"
    path.write_text("".join(json.dumps(problem(*each)) + "\n" for each in [("double", 2), ("triple", 3)]))
    return path


async def compare(engine, suite, strategies, *, limit=None, sealed=False, **options):
    with exams(suite, limit=limit, sealed=sealed) as tasks:
        return await evaluate(engine.client, tasks, Terms(suite.name, read_strategies(strategies)), **options)


def counts(figures, *names):
    return [(getattr(figures, name).count, getattr(figures, name).of) for name in names]


async def test_the_figures_are_those_worked_out_by_hand_and_nothing_is_bought_twice(engine, suite):
    wrong, right = reply("double", "x"), reply("double", "x * 2")
    engine.model.script(wrong)  # single
    engine.model.script(wrong, wrong, right)  # best of 3
    # For the second task, best of 3 goes first. It accepts a file that fits only the visible test.
    engine.model.script(reply("triple", "6"), reply("triple", "x * 3"), reply("triple", "x +"))
    engine.model.script(reply("triple", "x * 3"))  # single
    strategies = "single,best_of_n:n=3:max_open=1:order=ranked"

    await compare(engine, suite, strategies, limit=1)
    part = await compare(engine, suite, strategies, report_only=True)
    assert (part.tasks, part.tasks_chosen, len(engine.model.requests)) == (1, 2, 4)

    report = await compare(engine, suite, strategies)
    single, best = report.strategies
    names = ("accepted_accuracy", "acceptance", "pass_at_k", "false_acceptance", "gate_precision", "wrong_let_through")
    assert counts(single, *names) == [(1, 2), (1, 2), (1, 2), (0, 1), (1, 1), (0, 1)]
    assert counts(best, *names) == [(1, 2), (2, 2), (2, 2), (1, 2), (1, 2), (1, 3)]
    assert (single.k, best.k, single.mean_effective) == (1, 3, 1)
    assert best.mean_effective == pytest.approx((1.8 + 3) / 2)
    assert single.tokens + best.tokens == engine.model.tokens
    assert (single.tokens_per_accepted, best.tokens_per_accepted) == (single.tokens, best.tokens / 2)
    assert single.usd is single.usd_per_accepted is None
    assert 0 < best.p50_seconds <= best.p99_seconds
    assert (report.model, report.notes) == ("scripted", [])

    assert all("double(2) == 4" in each and "Multiply by 2" in each for each in engine.model.prompts[:4])
    assert not any(HIDDEN in each for each in engine.model.prompts)
    started = len(await engine.client.runs())
    assert started == 4 + 4  # and one to judge each distinct file that parses
    assert await compare(engine, suite, strategies) == report
    assert (len(engine.model.requests), len(await engine.client.runs())) == (8, started)


async def test_an_evaluation_that_is_interrupted_in_a_call_takes_up_the_same_run(engine, suite):
    engine.model.script(held := Held(reply("double", "x * 2")))
    first = asyncio.create_task(compare(engine, suite, "single", limit=1))
    await asyncio.to_thread(held.arrived.wait, 60)
    first.cancel()
    await asyncio.gather(first, return_exceptions=True)
    with pytest.raises(Refused, match="No task is complete"):
        await compare(engine, suite, "single", report_only=True)
    held.release.set()
    report = await compare(engine, suite, "single", limit=1)
    assert (report.strategies[0].accepted_accuracy.count, len(engine.model.requests)) == (1, 1)


async def test_a_bad_key_stops_the_evaluation_and_is_no_miss_afterwards(engine, suite):
    engine.model.script(HttpError(401, "Bad key."), reply("double", "x * 2"))
    with pytest.raises(Fault, match="does not count as a miss"):
        await compare(engine, suite, "single")
    report = await compare(engine, suite, "single", limit=1)
    assert counts(report.strategies[0], "accepted_accuracy") == [(1, 1)]


async def test_a_model_that_is_down_stops_the_evaluation_and_spoils_no_latency(engine, suite, monkeypatch):
    monkeypatch.setattr(runs, "PATIENCE", 2)
    engine.model.answer = lambda prompt: HttpError(503, "Down.")
    with pytest.raises(Fault, match="does not count as a miss"):
        await compare(engine, suite, "single")
    engine.model.answer = lambda prompt: reply("double", "x * 2")
    report = await compare(engine, suite, "single", limit=1)
    assert (report.strategies[0].accepted_accuracy.count, report.strategies[0].p50_seconds) == (1, None)
    assert "held up" in report.notes[0]


async def test_a_call_that_is_given_up_makes_the_cost_a_lower_bound(engines, suite):
    await engines.start(model_prices=Prices(input=1, output=1))
    held, right = Held("Too late."), reply("double", "x * 2")
    engines.model.script(Held(right, release=held.arrived), held)
    report = await compare(engines, suite, "best_of_n:n=2", limit=1)
    (best,) = report.strategies
    assert (best.abandoned_calls, best.tokens) == (1, engines.model.tokens)
    assert best.usd_per_accepted == pytest.approx(best.tokens / 1e6)
    assert "lower bound" in report.notes[0]


async def test_with_sealed_tests_no_false_acceptance_is_claimed(engine, suite):
    engine.model.script(reply("double", "4"), reply("double", "x * 2"))
    (best,) = (await compare(engine, suite, "best_of_n:max_open=1", limit=1, sealed=True)).strategies
    assert counts(best, "accepted_accuracy", "false_acceptance", "gate_precision") == [(1, 1), (0, 0), (1, 2)]


async def test_a_folder_of_tasks_is_judged_by_its_held_out_checks_and_never_repaired(engine, tmp_path):
    write = {"id": "write", "generate": "word.txt", "ensures": [{"file": "word.txt", "contains": "a"}], "repair": True}
    suite = tmp_path / "suite"
    for name, nodes in {
        "one": [write],
        "two/task": [write, {"id": "copy", "needs": "write", "run": "cp word.txt copy.txt"}],
    }.items():
        (held_out := suite / f"{name}.held-out").mkdir(parents=True)
        (held_out / "word").write_text("apple\n")
        (held_out / "checks.yaml").write_text(f"- run: cmp held-out/word {'copy' if nodes[1:] else 'word'}.txt")
        (suite / f"{name}.yaml").write_text(yaml.safe_dump({"goal": "Name a fruit", "nodes": nodes}))
    (suite / "unjudged.yaml").write_text((suite / "one.yaml").read_text())
    engine.model.script(*(f"````text\n{word}\n````" for word in ("banana", "apple", "fig")))
    report = await compare(engine, suite, "single")
    outcomes = [(each.task, each.accepted, each.right) for each in report.trials]
    assert outcomes == [("one", True, False), ("two", True, True), ("unjudged", False, None)]
    assert len(engine.model.requests) == 3


async def test_the_command_reports_on_the_part_that_is_complete(engine, suite, tmp_path):
    engine.model.script(reply("double", "x * 2"))
    await compare(engine, suite, "single", limit=1)
    shared = ("model", "model_url", "database_url", "temporal_address")
    given = {name: getattr(engine.settings, name) for name in shared}
    replan = Shell(engine.settings.home, **{f"REPLAN_{name.upper()}": value for name, value in given.items()})
    arguments = ("eval", suite, "--strategies", "single", "--report-only", "--out", tmp_path / "out")
    done = await asyncio.to_thread(replan, *arguments)
    assert "1 of 2 tasks, model scripted" in done.stdout and "100% (1/1)" in done.stdout
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["pareto.svg", "report.html", "report.json"]
    assert len(engine.model.requests) == 1
