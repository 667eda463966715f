"""A result has attributes, and is still a dict in every way that a program may rely on."""

import copy
import json
import pickle
import subprocess
import sys

import msgspec
import pytest
import yaml

import replan
from replan import NodeSummary, Summary
from scripts import reference
from tests.manual import ROOT

PLAIN = {"id": "r", "spent": {"usd": None}, "nodes": [{"id": "a", "search": {"candidates": [{"number": 0}]}}]}


@pytest.fixture
def summary():
    """Its parts have been read as attributes, so they have their types too."""
    summary = Summary(copy.deepcopy(PLAIN))
    assert (summary.spent.usd, summary.nodes[0].search.candidates[0].number) == (None, 0)
    return summary


def test_it_is_a_dict_to_a_program_that_expects_one(summary):
    assert isinstance(summary, dict)
    assert summary == dict(summary) == {**summary} == PLAIN
    assert summary | {"id": "other"} == PLAIN | {"id": "other"}
    assert (repr(summary), json.dumps(summary)) == (repr(PLAIN), json.dumps(PLAIN))
    assert msgspec.json.encode(summary) == msgspec.json.encode(PLAIN)
    assert yaml.safe_dump(summary) == yaml.dump(summary) == yaml.safe_dump(PLAIN)


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_keeps_its_type(summary, copier):
    assert (copier(summary), copier(summary).nodes[0].id) == (PLAIN, "a")


def test_an_absent_optional_key_reads_as_none_and_stays_absent(summary):
    (node,) = summary.nodes
    assert (node.goal, "goal" in node, node.get("goal", "none")) == (None, False, "none")
    with pytest.raises(AttributeError, match="no key 'state'"):
        _ = node.state
    with pytest.raises(AttributeError):
        _ = node.gaol


def test_a_part_is_given_its_type_only_when_it_is_read_and_only_once():
    summary = Summary(copy.deepcopy(PLAIN))
    assert type(summary["nodes"][0]) is dict
    assert summary.nodes is summary.nodes is summary["nodes"]
    assert (type(summary["nodes"][0]), type(summary["nodes"][0]["search"])) == (NodeSummary, dict)


def test_a_change_shows_by_key_and_by_attribute(summary):
    summary.nodes[0].goal = "Set"
    summary["spent"] = {"usd": 2}
    assert (summary["nodes"][0]["goal"], summary.spent.usd) == ("Set", 2)


def test_no_field_hides_a_method_of_dict_and_every_annotation_is_a_field():
    for result in reference.result_types():
        assert set(result.declared_fields).isdisjoint(dir(dict)), result
        assert set(result.__annotations__) <= set(result.declared_fields), result


def test_every_exported_name_can_be_imported():
    assert [getattr(replan, name).__name__ for name in replan.__all__] == replan.__all__


def test_the_clients_do_not_import_networkx_until_a_graph_is_asked_for():
    program = "import sys; from replan import SyncClient; assert 'networkx' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


TYPED_PROGRAM = """
from typing import assert_type

from replan import Client, Event, Summary, SyncClient


async def use(client: Client, sync: SyncClient) -> None:
    assert_type(await client.show("r"), Summary)
    assert_type(sync.run("task.yaml").nodes[0].attempts, int)
    assert_type(sync.show("r").nodes[0].goal, str | None)
    assert_type(next(sync.follow("r")).events[0], Event)
    print(sync.show("r")["status"], sync.graph("r").nodes)
    print(sync.show("r").stauts)  # type: ignore[attr-defined]
    print(sync.show("r").status == "acepted")  # type: ignore[comparison-overlap]
    sync.show("r", seeled=False)  # type: ignore[call-arg]
"""


def test_strict_mypy_knows_the_results_of_both_clients(tmp_path):
    """An ignore that is not needed is an error, so each of those lines must be refused."""
    program = tmp_path / "program.py"
    program.write_text(TYPED_PROGRAM)
    done = subprocess.run([sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
