"""Going back to a copy of REPLAN_HOME, which takes Temporal back too, and `--id` with a copy of the workspace."""

import shutil
import subprocess

from benchmarks.outside import Counter
from benchmarks.rig import chain
from tests.cli.conftest import Shell


def test_cancelling_the_runs_of_a_copied_home_repeats_nothing(tmp_path, task_file):
    replan, backup = Shell(tmp_path / "home"), tmp_path / "backup"
    with Counter() as counter:
        send = counter.node("send", "send", effect="irreversible")
        nodes = chain(counter.undoable("book", "book"), {"id": "ask", "approve": "Go on?"}, send)["nodes"]
        task = task_file(*nodes, on_failure="undo")
        try:
            for id in ("sent", "undone"):
                replan("run", task, "--id", id, status=3)
            questions = {each["run"]: each["id"] for each in replan.json("inbox")}
            replan("down")
            subprocess.run(["cp", "-a", replan.home, backup], check=True)
            replan("resolve", questions["sent"], "approve")
            replan("cancel", "undone")
            replan("watch", "sent")
            assert replan.json("watch", "undone", status=1)["status"] == "cancelled"
            replan("down")

            shutil.rmtree(replan.home)
            backup.rename(replan.home)
            replan("resolve", questions["sent"], "approve")
            replan("cancel", "undone")
            for id in ("sent", "undone"):
                assert "restored or rewritten" in replan.json("watch", id, status=3)["escalations"][-1]["message"]
            assert (counter["send"], counter["book/undo"]) == (1, 1)
        finally:
            replan("down")


def test_an_id_applies_its_result_only_to_the_files_that_it_was_given(replan, tmp_path, task_file):
    task, work = task_file({"id": "copy", "run": "grep good in.txt > out.txt"}), tmp_path / "work"
    (work / "in.txt").write_text("good\n")
    replan("run", task, "--id", "once")
    shutil.copytree(work, tmp_path / "again" / "work")
    replan("run", shutil.copy(task, tmp_path / "again"), "--id", "once", "--apply")
    assert (tmp_path / "again" / "work" / "out.txt").read_text() == "good\n"

    (work / "in.txt").write_text("bad\n")
    assert "the workspace differs" in replan("run", task, "--id", "once", "--apply", status=2).stderr
    assert not (work / "out.txt").exists()
