"""The other text that people hand in: cases, MCP servers, settings, parameters, payloads and actions."""

import pytest

from replan.checks.cases import read_cases
from replan.plans.errors import Refused
from replan.plans.loading import load, parse
from replan.plans.operator.answers import action_of, payload_of
from replan.plans.spec.values import bind_params
from replan.runtime.settings import load_settings
from replan.tools.servers import read_servers

TASK = parse({"goal": "g", "params": {"p": "object"}, "nodes": [{"id": "a"}]})


def param(typed):
    return bind_params(TASK, {"p": typed}, text=True)["p"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_is_the_same_however_it_was_saved(encoding, tmp_path, monkeypatch):
    def saved(text):
        (tmp_path / "file").write_text(text, encoding, newline="\r\n")
        return tmp_path / "file"

    cases = read_cases(saved('{"returns": "é\u2028"}\n\n{"returns": 2}\n').read_bytes())
    assert [(case.number, case.given.returns) for case in cases] == [(1, "é\u2028"), (3, 2)]
    assert read_servers(saved('{"mcpServers":\n{"a": {"command": "é"}}}'), {})["a"].command == "é"
    monkeypatch.setenv("REPLAN_SETTINGS", str(saved("REPLAN_MODEL=é\nREPLAN_TASK_QUEUE=q\n")))
    assert (load_settings().model, load_settings().task_queue) == ("é", "q")


@pytest.mark.parametrize("read", [param, payload_of, action_of])
def test_an_argument_may_come_from_a_file_with_a_byte_order_mark(read):
    assert read('\ufeff{"run": "é"}\r\n') == {"run": "é"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"run": "a", "run": "b"}', '"run" is repeated'), ("{'run': 1}", "at column 2"), ("[" * 10**5, "too deeply")],
    ids=["repeated", "quotes", "deep"],
)
def test_every_reader_names_the_slip(text, cause, tmp_path):
    (file := tmp_path / "file").write_text(text)
    for read in (
        param,
        payload_of,
        action_of,
        lambda text: read_cases(text.encode()),
        lambda _: read_servers(file, {}),
    ):
        with pytest.raises(Refused, match=cause):
            read(text)


def test_cases_in_another_encoding_are_refused_at_their_line():
    with pytest.raises(Refused, match="Line 2 is not UTF-8"):
        read_cases('{"returns": 1}\n{"returns": "é"}'.encode("cp1252"))


def test_a_comment_above_a_json_task_is_named_as_the_cause():
    with pytest.raises(Refused, match="t:1: a comment starts with #"):
        load(b'// exported\n{\n  "goal": "g"\n}', "t")
