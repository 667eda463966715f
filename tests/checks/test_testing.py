"""The `pytest` check."""

import sysconfig
from unittest.mock import patch

import pytest

from replan.checks.runner import Runner
from replan.common.files import PREFIX

CHECK = {"pytest": "tests"}
ONE = "from sums import double\ndef test_one(): assert double(1) == 2\n"
TESTS = ONE + "class TestMore:\n    def test_two(self): assert double(2) == 4\n"
RIGHT, WRONG = {"sums.py": "def double(n): return 2 * n"}, {"sums.py": "def double(n): return 2"}
FILE = "tests/test_sums.py"


async def test_tests_are_counted_and_the_submitted_ones_only_once(bench):
    submitted = {FILE: TESTS} | WRONG
    wrong = await bench.check(CHECK, submitted)
    assert (wrong.problem, wrong.score) == ("1 of 2 tests failed", 0.5)
    assert "assert 2 == 4" in wrong.output
    with patch.object(Runner, "raw", autospec=True, side_effect=Runner.raw) as sandboxes:
        first, second = [await bench.check(CHECK, submitted, RIGHT) for _ in range(2)]
    assert (first.problem, first.score, sandboxes.call_count) == (None, 1, 2 + 1)
    assert first.behaviour == second.behaviour != wrong.behaviour
    gone = await bench.check(CHECK, submitted, {FILE: ONE})
    assert "Gone or skipped: tests/test_sums.py::TestMore::test_two" in gone.output


async def test_a_test_that_could_not_be_collected_at_first_may_not_go(bench):
    marked = TESTS + "import pytest\n@pytest.mark.skip\ndef test_later(): pass\n"
    assert (await bench.check(CHECK, {FILE: marked}, RIGHT)).problem is None
    gone = await bench.check(CHECK, {FILE: TESTS}, WRONG | {FILE: ONE})
    assert gone.problem == "1 of its tests have gone or become skipped"


async def test_only_a_test_that_was_skipped_may_be(bench):
    submitted = {FILE: TESTS + "import pytest\ndef test_later(): pytest.skip()\n"} | WRONG
    dodging = {"sums.py": "import unittest\ndef double(n):\n    if n > 1: raise unittest.SkipTest\n    return 2"}
    finding = await bench.check(CHECK, submitted, dodging)
    assert finding.problem == "1 of its tests have gone or become skipped"
    assert "skipped: tests/test_sums.py::TestMore::test_two" in finding.output


async def test_no_tests_is_no_pass(bench):
    assert (await bench.check({"pytest": "."}, RIGHT)).problem == "no test ran"


async def test_the_workspaces_own_pytest_is_used_unless_a_model_made_it(bench):
    script = await bench.trees.store_bytes(b"#!/bin/sh\necho mine", 0o755)
    base = await bench.tree({FILE: TESTS} | WRONG)
    for by_model in (False, True):
        edits = {f"workspace/.venv/bin/{name}": script for name in ("pytest", "python")}
        finding = await bench.on(CHECK, await bench.trees.edit(base, edits, by_model=by_model), base)
        assert finding.problem
        assert ("mine" in finding.output) != by_model


def loading(*wanted):
    """A test of which plugins pytest has loaded from installed packages."""
    found = "{package.project_name for _, package in pytestconfig.pluginmanager.list_plugin_distinfo()}"
    return {FILE: f"def test_plugins(pytestconfig): assert sorted({found}) == {sorted(wanted)}"}


@pytest.mark.parametrize(
    ("files", "loaded"),
    [
        ({}, []),
        ({"pytest.ini": "[pytest]\naddopts = -p asyncio"}, ["pytest-asyncio"]),
        ({"pytest.ini": "[pytest]\nrequired_plugins = pytest-asyncio"}, ["pytest-asyncio"]),
        ({"requirements-dev.txt": "AnyIO>=4\nnohypothesis"}, ["anyio"]),
    ],
)
async def test_a_plugin_beside_replan_loads_only_if_the_project_names_it(bench, files, loaded):
    finding = await bench.check(CHECK, loading(*loaded) | files)
    assert finding.problem is None, finding.output


async def test_a_plugin_in_the_prefix_loads_even_under_the_name_of_one_beside_replan(bench):
    installed = {
        "own.py": "",
        "own-1.dist-info/METADATA": "Name: own\nVersion: 1",
        "own-1.dist-info/entry_points.txt": "[pytest11]\nanyio = own",
    }
    packages = f"{PREFIX}/lib/python{sysconfig.get_python_version()}/site-packages"
    edits = {f"{packages}/{path}": await bench.trees.store_bytes(text.encode()) for path, text in installed.items()}
    tree = await bench.trees.edit(await bench.tree(loading("own")), edits)
    finding = await bench.on(CHECK, tree, tree)
    assert finding.problem is None, finding.output
