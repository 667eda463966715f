import io
import random
import shlex
import time

from rich.console import Console

from replan.cli.display import escalations, live, output, summary, words
from replan.client.queries import Update
from replan.client.types.escalations import EscalationSummary
from replan.client.types.runs import Summary, WorkerReport
from replan.plans.core.escalations import _DECISIONS
from replan.plans.operator.answers import argument_of
from replan.plans.state.lifecycle import NODE

SPENT = {"repairs": 1, "replans": 0, "probes": 0, "model_calls": 1, "input_tokens": 9, "output_tokens": 2}
SPENT |= {"lost_tokens": 0, "usd": None}


def node(id, state="verified", **more):
    return {"id": id, "state": state, "attempts": 1, "author": "user", "needs": [], **more}


def run(nodes, **more):
    empty = {name: [] for name in ("skipped", "effects", "quarantine", "escalations", "revisions")}
    head = {"id": "r1", "goal": "A goal", "status": "running", "reason": None, "revision": 1, "created_at": time.time()}
    head["forked_from"] = None
    return Summary({**head, **empty, "spent": SPENT, "nodes": nodes, **more})


def text(lines):
    return "\n".join(output.styled(line).plain for line in lines)


def screen(shown, reports=(), height=24):
    console = Console(file=io.StringIO(), width=80)
    console.print(live.Drawing(Update(shown, [], list(map(WorkerReport, reports))), height))
    return console.file.getvalue()


def test_any_plan_fits_the_terminal_and_shows_its_failure():
    chance = random.Random(1)
    others = [state for state in NODE.moves if state != "failed"]
    for size in [1, 15, 16, 17, 18, 5000, *chance.sample(range(2, 200), 20)]:
        nodes = [node(f"n{place}", chance.choice(others), goal="long\n" * 50) for place in range(size)]
        nodes[chance.randrange(size)] = node("culprit", "failed")
        height = chance.randrange(12, 50)
        drawn = screen(run(nodes), height=height)
        assert len(drawn.splitlines()) < height
        assert "failed      culprit" in drawn
        assert f"{size:,} nodes" in drawn or all(each["id"] in drawn for each in nodes)


def test_the_live_view_shows_a_download_and_why_a_node_waits():
    nodes = [node("a", "ready", note="Waiting for a worker."), node("b", "pending", needs=["a"])]
    drawn = screen(run(nodes), [{"text": "Downloading the model", "fraction": 0.5}])
    assert all(part in drawn for part in ("█" * 12 + "░" * 12, "50% Downloading", "Waiting for a worker.", "after a"))


def test_the_summary_names_revisions_skips_effects_and_quarantine():
    revision = {"number": 2, "node": "link", "reason": "No library.", "added": ["lib"], "removed": ["old"]}
    shown = run(
        [node("lib", author="model", action={"run": "make lib"}), node("docs", "skipped")],
        revisions=[{**revision, "changed": {"link": "now needs lib"}}],
        skipped=["docs"],
        effects=[{"node": "publish", "effect": "irreversible", "status": "done"}],
        quarantine=[{"node": "link", "action": {"run": "cc main.o"}}],
    )
    told = text(summary.describe(shown))
    wanted = ["+ lib", "- old", "~ link now needs lib", "run: make lib", "Skipped\n  docs", "link: run: cc main.o"]
    assert [part for part in [*wanted, "publish: irreversible, done", "price unknown"] if part not in told] == []


def test_a_known_price_is_shown_even_when_it_is_nothing():
    assert words.spend(SPENT | {"usd": 0}).endswith("$0.00")
    assert words.spend(SPENT | {"usd": 0.0012}).endswith("$0.0012")


def test_text_is_neither_markup_nor_a_terminal_command():
    drawn = screen(run([node("a", goal="[red]x[/red] :smile: \x1b[2J")]))
    assert "[red]x[/red] :smile: \\x1b[2J" in drawn


def test_each_offered_command_is_one_that_resolve_takes():
    decisions = sorted({"undo", "cancel"}.union(*_DECISIONS.values()))
    proposal = {"reason": "Needs a library.", "nodes": [{"id": "lib", "run": "make lib"}], "replaces": ["old"]}
    asked = {"id": "e1", "node": "a", "reason": "churn", "message": "?", "decisions": decisions, "proposal": proposal}
    told = text(escalations.describe(EscalationSummary(asked)))
    typed = [shlex.split(line, comments=True) for line in told.split("\n") if "replan resolve e1" in line]
    assert [command[3] for command in typed] == decisions
    for command in typed:
        argument_of(command[3], " ".join(command[4:]) or None)
    assert "make lib" in told and "old" in told
