"""One stack serves the module. Commands that do not depend on each other are started together, to save time."""

import json
import os
import pty
import re
import signal
import subprocess
from functools import partial

FAILING = {"id": "broken", "run": r"printf 'no \033[31m[bold]luck\377\n'; exit 7", "repair": False}


def attempts(summary):
    return {node["id"]: node["attempts"] for node in summary["nodes"] if node["id"] != "accept"}


def test_two_runs_started_at_once_on_a_fresh_home_share_one_stack(replan, task_file):
    shell = type(replan)(replan.home.with_name("fresh") if replan.home.exists() else replan.home, **replan.variables)
    task = task_file({"id": "a", "run": "true"})
    try:
        both = [shell.finish(process) for process in [shell.start("run", task, "--json") for _ in range(2)]]
        ids = {json.loads(done.stdout)["id"] for done in both}
        assert len(ids) == 2
        assert {(run["id"], run["status"]) for run in shell.json("ls")} == {(id, "accepted") for id in ids}
    finally:
        if shell.home != replan.home:
            shell("down")


def test_the_same_id_attaches_unless_the_task_differs(replan, task_file):
    task = task_file({"id": "a", "run": 'echo "$PARAM_DAY" > day'}, params={"day": {"type": "string"}})
    same = ["run", task, "--id", "twice", "--param", "day=007"]
    first = replan(*same)
    assert re.search(r"a: started\n.*a: verified\n", first.stdout) and "\x1b" not in first.stdout
    again, other = replan.start(*same, "--apply", "--json"), replan.start(*same[:-1], "day=8")
    assert attempts(json.loads(replan.finish(again).stdout)) == {"a": 1}
    assert (task.parent / "work/day").read_text() == "007\n"
    assert "twice" in replan.finish(other, 2).stderr


def test_a_diff_applies_with_git_and_apply_spares_the_users_edit(replan, task_file, tmp_path):
    task = task_file({"id": "a", "run": r"printf 'caf\351\r\n\033[1m' > notes; printf '\0\1' > data"})
    notes = tmp_path / "work/notes"
    notes.write_text("before\n")
    replan("run", task, "--id", "result-1")
    notes.write_text("mine\n")
    commands = [["apply", "resul"], ["diff", "resul"], ["export", "resul", tmp_path / "out"]]
    apply, diff, export = [replan.start(*command) for command in commands]

    assert "notes" in replan.finish(apply, 2).stderr
    assert notes.read_text() == "mine\n" and not notes.with_name("data").exists()
    notes.write_text("before\n")
    subprocess.run(["git", "apply"], input=replan.finish(diff).raw, cwd=notes.parent, check=True)
    replan.finish(export)
    for folder in (notes.parent, tmp_path / "out"):
        assert (folder / "notes").read_bytes() == b"caf\xe9\r\n\x1b[1m"
        assert (folder / "data").read_bytes() == b"\0\1"


def test_an_escalation_is_answered_from_another_shell_whose_worker_keeps_its_secret(replan, task_file):
    after = {"id": "after", "needs": "broken", "secrets": ["TOKEN"], "run": 'test -n "$TOKEN"'}
    waiting = replan("run", task_file(FAILING, after), "--id", "stuck", status=3)
    escalation = re.search(r"replan resolve (\w+) action", waiting.stdout).group(1)
    bare, worker = dict.fromkeys(["REPLAN_MODEL", "REPLAN_MODEL_URL", "REPLAN_SECRET_TOKEN"], ""), replan.worker()
    answer = ["resolve", escalation[:8], "action", '{"run": "true"}', "--why", "A typo"]
    inbox, logs = replan.start("inbox"), replan.start("logs", "stuck", "broken")
    mixed = replan.start(*answer, env=bare | {"REPLAN_MODEL": "none"})

    assert r"| no \x1b[31m[bold]luck" in replan.finish(inbox).stdout
    assert b"\nno \x1b[31m[bold]luck\xff\n" in replan.finish(logs).raw
    assert "lacks REPLAN_MODEL_URL, REPLAN_SECRET_TOKEN" in replan.finish(mixed, 2).stderr
    assert "keeps its own" in replan(*answer, env=bare).stderr
    assert "Written by an operator" in replan("watch", "stuck", env=bare).stdout
    assert replan.worker() == worker


def test_a_killed_worker_is_noticed_and_up_finishes_the_run(replan, task_file, read_until):
    nodes = [
        {"id": "first", "run": "date +%N > first"},
        {"id": "slow", "needs": "first", "run": "sleep 1.5"},
        {"id": "last", "needs": "slow", "run": "cat first"},
    ]
    running = replan.start("run", task_file(*nodes))
    seen = read_until(running.stdout, "slow: started")
    os.kill(replan.worker(), signal.SIGKILL)
    read_until(running.stderr, "No worker is running")
    replan("up")
    seen += replan.finish(running).stdout
    assert [seen.count(f" {id}: started") for id in ("first", "slow", "last")] == [1, 2, 1]


def test_a_terminal_is_drawn_on_and_ctrl_c_leaves_the_run_going(replan, task_file, read_until):
    task = task_file({"id": "gate", "wait": {"event": "go"}}, {"id": "ship", "needs": "gate", "approve": "Ship it?"})
    ours, theirs = pty.openpty()
    with open(ours, "rb") as terminal, open(theirs, "wb") as stdout:
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIGINT as ignored
        running = replan.start("run", task, "--id", "gated", stdout=stdout, env={"TERM": "xterm"}, preexec_fn=heed)
        assert "after gate" in read_until(terminal, "Ctrl-C detaches")
        running.send_signal(signal.SIGINT)
        assert "replan watch gated" in replan.finish(running, 130).stderr
    replan("send", "gated", "go")
    assert "Ship it?" in replan("watch", "gated", status=3).stdout
    assert replan.json("cancel", "gated")["status"] == "cancelled"


def test_the_demo_shows_the_repair_and_its_run_can_be_forked_and_replayed(replan, model, tmp_path):
    mended = "python3 summarize.py clean.csv --by month > by_month.csv"
    model.script({"reason": "The option is called --by.", "action": {"run": mended}})
    done = replan("demo", env={"TMPDIR": str(tmp_path)})
    assert f"copied to {tmp_path}/replan-report-" in done.stderr
    assert all(part in done.stdout for part in ("| usage: summarize.py", "is called --by.", mended, "price unknown"))

    id = re.search(r"replan diff (\w+)", done.stdout).group(1)
    recipe, fork = (
        replan.start("recipe", id, "--verify"),
        replan.start("fork", id, "--node", "archive", "--why=x", "--json"),
    )
    assert mended in replan.finish(recipe).stdout
    assert [node for node, count in attempts(json.loads(replan.finish(fork).stdout)).items() if count] == ["archive"]


def test_a_task_is_stored_and_scheduled_and_a_dry_prune_counts(replan, task_file):
    task = task_file({"id": "a", "run": "true"})
    store, prune = replan.start("store", task), replan.start("prune", "--older-than", "30d", "--dry-run")
    replan("schedule", "add", task, "--name", "nightly", "--cron", "0 3 1 1 *")
    assert list(json.loads(replan.finish(store).stdout)) == ["stored"]
    assert "Would delete 0 runs" in replan.finish(prune).stdout
    assert "nightly: 0 3 1 1 * (UTC), next at" in replan("schedule", "ls").stdout
    assert replan.json("schedule", "rm", "nightly") == {"removed": "nightly"}


def test_run_says_which_output_is_not_as_declared(replan, task_file):
    count = {"id": "count", "run": "echo {} > $REPLAN_OUTPUT", "outputs": {"rows": "integer"}}
    assert 'the output "rows" is missing' in replan("run", task_file(count, on_escalation="fail"), status=1).stdout
