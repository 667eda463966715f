"""Hiding sealed checks from readers who are not operators. They learn only that a check exists, and whether it held.

Records are stored whole, and redacted when they are read. Each function here takes one type of record, as JSON, and
changes only fields that the engine wrote. Users' own data, such as outputs and parameters, is never looked into.
"""

import re

from replan.plans.spec.checks import Check
from replan.plans.state.records import Json
from replan.plans.state.run import Run

SEALED_CHECK = "a sealed check"
_SEALED_QUESTION = "(A sealed question.)"
_UNKNOWN_QUESTION = "(A question about a node that has left the plan. Only operators can read it.)"
# Every other field of a sealed verdict or failure is blanked, so a field that is added later is hidden by default.
_PUBLIC_IN_VERDICT = ("passed", "level", "tree")
_PUBLIC_IN_FAILURE = ("kind", "summary", "private", "action", "action_log")


def _blanked(record: Json, public: tuple[str, ...]) -> Json:
    return {key: value if key in public else None for key, value in record.items()} | {"sealed": True}


def redact_failure(failure: Json) -> Json:
    return _blanked(failure, _PUBLIC_IN_FAILURE) | {"output": ""} if failure.get("sealed") else failure


def redact_proof(proof: Json) -> Json:
    """An escalation's proof, which lists the failures of its node."""
    return proof | {"tried": [redact_failure(each) for each in proof["tried"]]} if "tried" in proof else proof


def redact_candidate(candidate: Json) -> Json:
    """A search's candidate. If a sealed check stopped it, its log is that check's."""
    return candidate | {"log": None} if candidate["status"] == "sealed" else candidate


def _redact_checks(owner: Json, *keys: str) -> Json:
    """A task or a node as its author wrote it. `keys` are its lists of checks."""
    lists = {key: owner[key] for key in keys if key in owner}
    return owner | {key: [{"sealed": True} if each.get("sealed") else each for each in lists[key]] for key in lists}


def _redact_definition(definition: Json) -> Json:
    return definition | {"spec": _redact_checks(definition["spec"], "requires", "ensures")}


def _sealed_questions(spec: Json) -> list[str]:
    checks = [*spec.get("requires", ()), *spec.get("ensures", ())]
    return [check["operator"] for check in checks if check.get("sealed") and "operator" in check]


def may_quote_a_question(escalation: Json) -> bool:
    """Whether an escalation needs a `Redactor`. Making one takes the whole run, so this is worth asking first."""
    return escalation["reason"] == "approval" and escalation["node"] is not None


class Redactor:
    """Redacts the records of one run that may quote the question of a sealed `operator` check.

    Such a record need not say that it does, so the run's plan is asked. If the node has left the plan, or another has
    taken its id, the plan cannot tell, and the question is hidden.
    """

    def __init__(self, run: Run) -> None:
        replaced = {id for revision in run.revisions.values() for id in revision.removed}
        self._questions = {
            id: _sealed_questions(definition.spec) for id, definition in run.definitions.items() if id not in replaced
        }

    def escalation(self, escalation: Json) -> Json:
        """An escalation's summary, or the event that opened it. An approval's message has each question verbatim."""
        if not may_quote_a_question(escalation):
            return escalation
        questions = self._questions.get(escalation["node"])
        if questions is None:
            return escalation | {"message": _UNKNOWN_QUESTION}
        if not questions:
            return escalation
        longest_first = "|".join(map(re.escape, sorted(questions, key=len, reverse=True)))
        return escalation | {"message": re.sub(longest_first, _SEALED_QUESTION, escalation["message"])}

    def verdict(self, node: str, verdict: Json) -> Json:
        if verdict.get("sealed") or self._is_sealed_sign_off(node, verdict):
            return _blanked(verdict, _PUBLIC_IN_VERDICT) | {"check": SEALED_CHECK}
        return verdict

    def _is_sealed_sign_off(self, node: str, verdict: Json) -> bool:
        if verdict.get("level") != "operator" or "digest" not in verdict:  # an override is of no check, so has none
            return False
        questions = self._questions.get(node)
        return questions is None or any(verdict["check"] == Check(operator=each).describe() for each in questions)

    def event(self, event: Json) -> Json:
        match event["kind"]:
            case "run.submitted":
                task = _redact_checks(event["setup"]["task"], "invariants", "accept")
                return event | {"setup": event["setup"] | {"task": task}}
            case "plan.inherited":
                definitions = {id: _redact_definition(each) for id, each in event["definitions"].items()}
                return event | {"definitions": definitions}
            case "node.verified" if "evidence" in event:
                return event | {"evidence": [self.verdict(event["node"], each) for each in event["evidence"]]}
            case "node.failed":
                return event | {"failure": redact_failure(event["failure"])}
            case "search.candidate":
                return redact_candidate(event)
            case "escalation.opened":
                return self.escalation(event)
        return event
