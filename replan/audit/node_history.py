"""What a trail's events say of each node's spend, actions, attempts and failures, and how its record may differ.

A commit's digest covers whatever the worker had loaded. These checks also show a row that was changed before that, and
they are all that covers a node's record in format 1.
"""

from replan.audit.differences import Differs
from replan.common.text import digest
from replan.plans.state.attestation import RUN
from replan.plans.state.records import Json


def _whose(id: str) -> str:
    return "The run's spend" if id == RUN else f'The spend of "{id}"'


class NodeHistory:
    def __init__(self) -> None:
        self._accounts: dict[str, tuple[int, Json]] = {}
        self._jump: Differs | None = None  # the first account that moved with no event
        self._offered: dict[str, list[Json]] = {}  # the actions that were put in place of a node's own
        self._ran: dict[str, tuple[int, Json | None]] = {}  # of those nodes, the one that was last verified
        self._attempts: dict[str, tuple[int, int]] = {}
        self._failures: set[str] = set()  # digests

    def take(self, event: Json) -> None:
        seq, kind, node = event["seq"], event["kind"], event["node"]
        for id, (before, after) in event.get("accounts", {}).items():
            if before != self._accounts.get(id, (0, {}))[1]:
                self._jump = self._jump or Differs(_whose(id), seq)
            self._accounts[id] = seq, after
        if "attempt" in event:
            self._attempts[node] = seq, event["attempt"]
        if "failure" in event:
            self._failures.add(digest([node, event["failure"]]))
        if kind == "node.verified":
            if node in self._offered:
                self._ran[node] = seq, event.get("action")
        elif kind in ("node.repaired", "operator.revoked") and "action" in event:
            self._offered.setdefault(node, []).append(event["action"])
        elif kind == "escalation.closed" and event.get("decision") == "action":
            self._offered.setdefault(node, []).append(event["argument"])
        elif kind == "plan.inherited":
            self._offered = {id: [action] for id, (_, action) in event["actions"].items()}

    def check_account(self, id: str, holder: Json) -> None:
        """`holder` is the run's header or a node's record."""
        seq, told = self._accounts.get(id, (None, {}))
        if holder.get("spent", {}) != told.get("spent", {}) or holder.get("granted", {}) != told.get("granted", {}):
            raise Differs(_whose(id), seq)
        if self._jump:
            raise self._jump

    def check_node(self, id: str, record: Json) -> None:
        self.check_account(id, record)
        self._check_action(id, record)
        seq, attempts = self._attempts.get(id, (None, 0))
        is_new = "attempts" not in record and "started_at" not in record  # it may have an earlier node's id
        if record.get("attempts", 0) != attempts and not is_new:
            raise Differs(f'The number of attempts of "{id}"', seq)
        for failure in record.get("failures", ()):
            # A diagnosis that finds an invariant false has no event for it.
            if failure["kind"] != "invariant" and digest([id, failure]) not in self._failures:
                raise Differs(f'A failure of "{id}"')

    def _check_action(self, id: str, record: Json) -> None:
        offered = self._offered.get(id, ())
        if any(record[key] not in offered for key in ("action", "ordered") if key in record):
            raise Differs(f'The action of "{id}"')
        if "action" in record and record.get("state") == "verified":
            seq, ran = self._ran.get(id, (None, None))
            if {key: value for key, value in record["action"].items() if value not in (None, {})} != ran:
                raise Differs(f'The action of "{id}"', seq)
