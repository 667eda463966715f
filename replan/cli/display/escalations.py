"""An open escalation: its question, its proof, and the commands that answer it."""

from collections.abc import Sequence
from typing import Any

from replan.cli.display import words
from replan.cli.display.output import Line
from replan.client.types.escalations import EscalationSummary, Failure, OpenEscalation, Proof
from replan.plans.state.records import Json

_OUTPUT_LINES = 15
_DECISIONS = {
    "approve": ((), "let it go ahead"),
    "reject": ((), "refuse it"),
    "retry": ((), "try again as it is"),
    "action": (('{"run": "COMMAND"}',), "run this instead"),
    "hint": (("TEXT",), "tell the model something"),
    "grant": (("repairs=1", "replans=1"), "or tokens, usd, ..."),
    "done": ((), "it did happen"),
    "not-done": ((), "it did not happen, so run it again"),
    "skip": ((), "go on without it"),
    "undo": ((), "undo the run's effects, and end it"),
    "cancel": ((), "end the run"),
}


def _answers(escalation: EscalationSummary) -> list[Line]:
    offered = []
    for decision in escalation.decisions:
        example, does = _DECISIONS[decision]
        if decision == "grant" and escalation.node is None:
            example, does = ("time=10m",), "give the run more time"
        if decision == "hint" and escalation.reason == "budget":
            does = "tell the model something, before you grant"
        offered.append((words.command("resolve", escalation.id, decision, *example), does))
    return words.commands(offered, "    ")


def failure(failed: Failure, indent: str) -> list[Line]:
    """What was run, and the end of what it wrote."""
    ran = words.block(words.action(failed.action), indent, last=_OUTPUT_LINES) if failed.action else []
    return [*ran, *words.block(failed.output or "", f"{indent}| ", "dim", last=_OUTPUT_LINES)]


def _labelled(label: str, lines: list[Line]) -> list[Line]:
    return [[f"  {label}:"], *lines] if lines else []


def _tried(failures: Sequence[Failure]) -> list[Line]:
    lines: list[Line] = []
    for number, failed in enumerate(failures, 1):
        lines += [[f"    {number}. {words.flat(failed.summary, 500)}"], *failure(failed, "       ")]
    return lines


def _proposal(proposal: Json) -> list[Line]:
    lines = words.prose(proposal.get("reason", ""), "    ")
    for node in proposal.get("nodes", ()):
        lines += words.block(f"+ {words.as_json(node)}", "    ", "green")
    if rest := {key: value for key, value in proposal.items() if key not in ("reason", "nodes") and value}:
        lines += words.block(words.as_json(rest), "    ")
    return lines


def _fact(name: str, value: Any) -> str:
    if name == "action":
        return words.action(value)
    if not isinstance(value, dict):
        return words.as_json(value)
    spell = words.action if name == "model_written" else words.as_json
    return "\n".join(f"{key} = {spell(item)}" for key, item in value.items())


def _proof(proof: Proof) -> list[Line]:
    """An operator approves the inputs and actions that are shown here, so those are never cut."""
    verified = [entry.node for entry in proof.verified or ()]
    lines = _labelled("Verified before it", words.block(words.some(verified), "    "))
    lines += _labelled("Tried", _tried(proof.tried or ()))
    for name, value in proof.items():
        if value and name not in ("verified", "tried", "spent"):
            lines += _labelled(name.replace("_", "-").capitalize(), words.block(_fact(name, value), "    "))
    return lines


def describe(escalation: EscalationSummary) -> list[Line]:
    where = f' at "{escalation.node}"' if escalation.node else ""
    run, proof = "", []
    if isinstance(escalation, OpenEscalation):
        run, proof = f"Run {escalation.run}: {words.flat(escalation.goal)}", _proof(escalation.proof)
    return [
        [],
        [(f"Escalation {escalation.id}", "bold yellow"), f"{where} ({escalation.reason})"],
        *words.prose(run, "  ", "dim"),
        *words.prose(escalation.message, "  "),
        *proof,
        *_labelled("The model proposes", _proposal(escalation.proposal or {})),
        *_labelled("Answer with one of", _answers(escalation)),
    ]
