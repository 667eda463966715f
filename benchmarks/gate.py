"""Is the gate fair, and is it quick? `python -m benchmarks.gate [MBPP.jsonl ...]`

Every reference solution of HumanEval, and of the files given, goes through the guards and both judges, and so does
every empty body. A reference that is refused is also run in one process with its tests, which tells a fault of the
data from one of the gate. The last line is JSON.
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
from pathlib import Path

from human_eval.data import HUMAN_EVAL
from tqdm import tqdm

from replan.checks import guards
from replan.evaluation.suites import HELD_OUT, SOLUTION, VISIBLE, problems
from replan.runtime.settings import Settings
from replan.stack.postgres import Postgres
from replan.stack.programs import Programs
from replan.storage.blobs import Blobs
from replan.storage.database import Database
from tests.checks.bench import cases, opened

TIMINGS = 30


async def refusal(bench, problem, text, judges):
    """Why the gate refuses this solution, or None."""
    if stopped := guards.refuse(SOLUTION, problem.prompt.encode(), text.encode()):
        return stopped[1]
    for judge in judges:
        check = problem.check(judge).plain() | {"sealed": judge == HELD_OUT}
        finding = await bench.check(check, problem.files(), {SOLUTION: text}, [HELD_OUT])
        if finding.problem:
            return " ".join((await bench.blobs.load(finding.log)).decode().split())[-300:]
    return None


async def passes_naively(bench, problem):
    script = f"{problem.held_out}\n{problem.reference}\n_tests({problem.function})"
    return (await bench.check({"run": "python3 all.py"}, {"all.py": script})).problem is None


async def fairness(bench, path):
    found, refused, accepted = problems(path), [], []
    for problem in tqdm(found, path.name, disable=None):
        if why := await refusal(bench, problem, problem.reference, (VISIBLE, HELD_OUT)):
            refused.append(problem.id)
            whose = "passes" if await passes_naively(bench, problem) else "also fails"
            tqdm.write(f"{problem.id}: the reference is refused, and {whose} in one process with its tests: {why}")
        if not await refusal(bench, problem, problem.prompt, (HELD_OUT,)):
            accepted.append(problem.id)
            tqdm.write(f"{problem.id}: the empty body is accepted")
    print(f"{path.name}: {len(found) - len(refused)} of {len(found)} references pass, and {len(accepted)} empty bodies")
    return {"problems": len(found), "references_refused": refused, "empty_accepted": accepted}


async def milliseconds(bench, check, files):
    """The median for a candidate that is new each time, as in a search."""
    seconds = []
    for number in range(TIMINGS):
        finding = await bench.check(check, files, {"sums.py": f"def double(n):\n    return 2 * n  # {number}\n"})
        assert finding.problem is None, finding
        seconds.append(finding.seconds)
    return round(statistics.median(seconds) * 1000, 1)


async def measure(url, bwrap, folder, paths):
    database = await Database.open(url)
    try:
        async with opened(Blobs(database), bwrap, folder) as bench:
            files = {
                "cases": cases(*((n, 2 * n) for n in range(100))),
                "judge": "def check(candidate):\n    assert all(candidate(n) == 2 * n for n in range(100))\n",
            }
            result = {}
            for kind in files:
                took = await milliseconds(bench, {kind: kind, "function": "sums:double"}, files)
                print(f"100 calls by `{kind}`: {took} ms, the median of {TIMINGS}")
                result[f"{kind}_100_ms"] = took
            return result | {"suites": {path.name: await fairness(bench, path) for path in paths}}
    finally:
        await database.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", type=Path, help="more problems, as JSON Lines in HumanEval's format")
    paths, programs = [Path(HUMAN_EVAL), *parser.parse_args().suites], Programs(Settings().cache)
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(Path(state), programs)
        try:
            postgres.start()
            result = asyncio.run(measure(postgres.url, programs.bwrap, Path(folder), paths))
        finally:
            postgres.stop()
    print(json.dumps(result))
    human_eval = result["suites"][paths[0].name]
    sys.exit(bool(human_eval["references_refused"] or human_eval["empty_accepted"]))


if __name__ == "__main__":
    main()
