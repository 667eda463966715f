"""A run in memory: its rows, the indexes over them, and the changes that await their commit.

Every rule of the engine is a function over a `Run`. Storage applies such a function, then commits all that it changed,
with its events, in one statement, or rolls it back. The indexes follow the rows, so no rule has to keep them true.
"""

import hashlib
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from replan.common.graph import walk
from replan.common.text import canonical
from replan.plans.policy.permissions import Permissions
from replan.plans.spec.actions import ACTIONS_BY_MODEL
from replan.plans.spec.checks import Check
from replan.plans.spec.fields import source
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Task
from replan.plans.state.events import Event, NodeFailed, NodeVerified
from replan.plans.state.lifecycle import BLOCKING, SETTLED
from replan.plans.state.records import (
    Author,
    CandidateRecord,
    Definition,
    EffectRecord,
    Escalation,
    Header,
    Json,
    Message,
    ModelCall,
    NodeRecord,
    Quarantined,
    Revision,
    Setup,
    StoredEvent,
)
from replan.plans.state.tables import Agenda, Table

Names = dict[str, None]
"""A set that keeps its order, so that one seed gives one trace."""

_ABSENT = NodeRecord()


def link(previous: str, body: str) -> str:
    """An event's hash. The first event's `previous` is the run's id."""
    return hashlib.sha256(f"{previous}\n{body}".encode()).hexdigest()


def _mark(names: Names, name: str, member: object) -> None:
    if member:
        names[name] = None
    else:
        names.pop(name, None)


def _file(index: dict[Any, Names], name: str, old: object, new: object) -> None:
    """Move a name from one group of an index to another. A false key is no group."""
    if old:
        del index[old][name]
        if not index[old]:
            del index[old]
    if new:
        if new not in index:
            index[new] = OrderedDict()  # a plain dict that is emptied from the front gets slow to look into
        index[new][name] = None


def _due_as(record: NodeRecord) -> str | None:
    """The kind of work that a node has, if that lacks only a ticket."""
    if not record.step or record.ticket or record.until:
        return None
    if record.step == "run":
        return "quick" if record.quick else "run"
    return "undo" if record.step == "undo" else "recovery"


class Privacy(NamedTuple):
    """How far private data has come, at a settled node."""

    reads: bool  # its action could read some
    hidden: dict[str, str]  # those of its writes that models may not see
    hides_files: bool  # it or an ancestor has such writes


class Position(NamedTuple):
    """A run's header and the end of its trail, as of one commit."""

    header: Header
    seq: int
    head: str


class Lag(NamedTuple):
    """What the stored rows of nodes and attempts do not have yet. Only storage uses it."""

    seq: int  # the rows are as of this position
    since: float
    nodes: set[str]
    verdicts: list[NodeVerified | NodeFailed]


class Run:
    def __init__(self, id: str, setup: Setup, header: Header, seq: int = 0, head: str | None = None) -> None:
        self.id, self.setup, self.header, self.seq, self.head = id, setup, header, seq, head or id
        self.now = header.created_at
        self.committed = Position(header, self.seq, self.head)
        # What awaits its commit, beside the changes in the tables.
        self.events: list[StoredEvent] = []
        self.typed_events: list[Event] = []  # the same events
        self.lag: Lag | None = None
        self.lineage = object()  # replaced whenever this copy takes in commits that were made elsewhere

        self.definitions = Table(Definition, self._index_definition)
        self.nodes = Table(NodeRecord, self._index_node)
        self.effects = Table(EffectRecord, self._index_effect)
        self.escalations = Table(Escalation, self._index_escalation)
        self.quarantine = Table(Quarantined)
        self.revisions = Table(Revision)
        self.messages = Table(Message)
        self.candidates = Table(CandidateRecord)
        self.calls = Table(ModelCall)
        self.tables: dict[str, Table[Any]] = {  # by the kind that their records are stored as
            "definitions": self.definitions,
            "nodes": self.nodes,
            "effects": self.effects,
            "escalations": self.escalations,
            "quarantine": self.quarantine,
            "revisions": self.revisions,
            "messages": self.messages,
            "candidates": self.candidates,
            "calls": self.calls,
        }

        self.children: defaultdict[str, Names] = defaultdict(dict)
        self.unmet: defaultdict[str, int] = defaultdict(int)  # parents that are not settled
        self.blocked: defaultdict[str, int] = defaultdict(int)  # parents that are failed or invalidated
        self.loops: dict[str, Names] = {}  # node to the `for_each` nodes that take a list from it
        self.bridges: dict[str, Names] = {}  # node to the model-written nodes that serve it
        self.due: dict[str, Names] = {}  # work that lacks only a ticket, by kind
        self.tickets: dict[int, Names] = {}
        self.listeners: dict[str, Names] = {}
        self.writers: dict[str, dict[int, Names]] = {}  # path to layer, from 1, to verified nodes
        self.running: Names = {}
        self.timers = Agenda()
        self.revoked: Names = {}
        self.in_flight: Names = {}  # effects and undos between intent and result
        self.to_undo = Agenda()  # the latest effect first
        self.undoing: Names = {}  # nodes whose undo is the step at hand
        self.open: Names = {}
        self.halts: Names = {}
        self.failed_undos: Names = {}
        self.positions = 0
        self._parsed: dict[str, Node] = {}
        self._permissions: Permissions | None = None
        # What searches of the graph have found. It is forgotten when the graph changes.
        self._last_below: dict[str, str] = {}
        self.judges: dict[str, str] | None = None  # node to one below it that has a strong check
        # What has been worked out about settled nodes, from their ancestors. A node's entry goes when the node changes.
        self.withheld: dict[str, str | None] = {}  # an approval at or above it that was not given
        self.privacy: dict[str, Privacy] = {}

    @cached_property
    def task(self) -> Task:
        """The task, without its nodes."""
        return Task.model_validate(self.setup.task)

    @property
    def permissions(self) -> Permissions:
        """What a model's actions may change, given the author's checks that are in the plan."""
        if self._permissions is None:
            ids = (id for id, definition in self.definitions.items() if _is_authored(definition))
            nodes = [self.planned(id) for id in ids if self.checks(id)]
            self._permissions = Permissions(self.task, self.task.invariants, nodes=nodes, params=self.setup.params)
        return self._permissions

    def planned(self, id: str) -> Node:
        """A node as the plan has it."""
        if id not in self._parsed:
            definition = self.definitions[id]
            self._parsed[id] = Node.model_validate({**definition.spec, "id": id, "needs": list(definition.needs)})
        return self._parsed[id]

    def is_outside(self, id: str) -> bool:
        """Whether a node has an outside effect. This is quicker than parsing the node."""
        return self.definitions[id].spec.get("effect") in ("undoable", "irreversible")

    def checks(self, id: str) -> list[Check]:
        """A node's `requires` and `ensures`."""
        spec = self.definitions[id].spec
        return (
            [*self.planned(id).requires, *self.planned(id).ensures] if "requires" in spec or "ensures" in spec else []
        )

    def node(self, id: str) -> Node:
        """A node with its current action."""
        action = self.nodes[id].action
        return self.planned(id) if action is None else self.planned(id).with_action(action)

    def author(self, id: str) -> Author:
        """Who wrote a node's current action."""
        return author_of(self.definitions[id], self.nodes[id])

    def served(self, id: str) -> str | None:
        """The author's node on whose behalf this one runs, unless a splice has removed it."""
        target = self.definitions[id].serves or id
        return target if target in self.nodes and self.definitions[target].author != "model" else None

    def in_order(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids, key=lambda id: self.definitions[id].position)

    def ancestors(self, id: str) -> Iterator[str]:
        return walk(id, lambda node: self.definitions[node].needs)

    def descendants(self, id: str) -> Iterator[str]:
        return walk(id, self.children.__getitem__)

    def is_below(self, id: str, ancestor: str) -> bool:
        """It searches from both ends, to pass a wide join, and stops at the last node that it found to be below."""
        above, below = {id}, {ancestor, self._last_below.get(ancestor, ancestor)}
        for up, down in zip(self.ancestors(id), self.descendants(ancestor), strict=False):
            above.add(up)
            below.add(down)
            if up in below or down in above:
                self._last_below[ancestor] = id
                return True
        return False

    def add(
        self,
        node: Node,
        plain: Json | None = None,
        *,
        author: Author = "user",
        serves: str | None = None,
        copy_of: str | None = None,
        given: Json | None = None,
    ) -> None:
        """Put a new node into the plan. `plain` is `node.plain()`, if the caller has that already."""
        spec = dict(plain or node.plain())
        del spec["id"]
        needs = tuple(spec.pop("needs", ()))
        self.definitions.put(
            node.id, Definition(self.positions + 1, spec, needs, author, serves, {}, copy_of, given or {})
        )
        if not any(isinstance(value, dict | list) for value in spec.values()):  # which its author could still change
            self._parsed[node.id] = node
        self.nodes.put(node.id, NodeRecord("invalidated") if self.blocked[node.id] else _ABSENT)

    def remove(self, id: str) -> None:
        self.nodes.put(id, None)
        self.definitions.put(id, None)

    def set_needs(self, id: str, needs: tuple[str, ...]) -> None:
        self.definitions.put(id, replace(self.definitions[id], needs=needs))

    def set_contract(self, id: str, spec: Json, supplied: dict[str, str]) -> None:
        self.definitions.put(id, replace(self.definitions[id], spec=spec, supplied=supplied))

    def emit(self, event: Event) -> None:
        """Add an event to the trail."""
        self.seq += 1
        event.seq, event.at = self.seq, self.now
        self.typed_events.append(event)
        self._append(event)

    def amend_last_event(self, commit: str, accounts: dict[str, tuple[Json, Json]] | None) -> None:
        self.events.pop()
        self.head = self.events[-1].hash if self.events else self.committed.head
        last = self.typed_events[-1]
        last.commit, last.accounts = commit, accounts
        self._append(last)

    def _append(self, event: Event) -> None:
        body = canonical(event).decode()
        self.head = link(self.head, body)
        self.events.append(StoredEvent(event.seq, event.kind, event.node, body, self.head))

    @property
    def changed(self) -> bool:
        return (
            bool(self.events) or self.header is not self.committed.header or any(t.before for t in self.tables.values())
        )

    def mark_committed(self) -> None:
        self.committed = Position(self.header, self.seq, self.head)
        self.events, self.typed_events = [], []
        for table in self.tables.values():
            table.before.clear()

    def roll_back(self) -> None:
        self.header, self.seq, self.head = self.committed
        self.events, self.typed_events = [], []
        for table in self.tables.values():
            table.roll_back()

    def _index_definition(self, id: str, old: Definition | None, new: Definition | None) -> None:
        self._parsed.pop(id, None)
        self._last_below.clear()
        self.judges = None
        if _is_authored(old) != _is_authored(new):
            self._permissions = None
        for parent in old.needs if old else ():
            del self.children[parent][id]
        unmet = blocked = 0
        for parent in new.needs if new else ():
            self.children[parent][id] = None
            state = self.nodes.get(parent, _ABSENT).state
            if state not in SETTLED:
                unmet += 1
            if state in BLOCKING:
                blocked += 1
        self.unmet[id], self.blocked[id] = unmet, blocked
        self.positions = max(self.positions, new.position if new else 0)
        _file(self.loops, id, _list_source(old), _list_source(new))
        _file(self.bridges, id, old and old.serves, new and new.serves)

    def _index_node(self, id: str, old: NodeRecord | None, new: NodeRecord | None) -> None:
        old, new = old or _ABSENT, new or _ABSENT
        if old.state in SETTLED:
            self.withheld.pop(id, None)
            self.privacy.pop(id, None)
        if old.state != new.state:
            if new.state in SETTLED:  # a parsed node takes as much memory as all else that is kept of it
                self._parsed.pop(id, None)
            # Each is -1, 0 or 1: how this move changes the counts of the node's children.
            unmet = int(old.state in SETTLED) - int(new.state in SETTLED)
            blocked = int(new.state in BLOCKING) - int(old.state in BLOCKING)
            if unmet or blocked:
                for child in self.children[id]:
                    self.unmet[child] += unmet
                    self.blocked[child] += blocked
        if (old.delta and old.delta.writes) or (new.delta and new.delta.writes):
            self._index_writes(id, old, new)
        if old.step or new.step or old.ticket or new.ticket:
            self._index_step(id, old, new)
        if old.event != new.event:
            _file(self.listeners, id, old.event, new.event)
        if old.until != new.until:
            self.timers.rank(id, new.until)
        if old.revoked != new.revoked:
            _mark(self.revoked, id, new.revoked)

    def _index_step(self, id: str, old: NodeRecord, new: NodeRecord) -> None:
        if (was := _due_as(old)) != (now := _due_as(new)):
            _file(self.due, id, was, now)
        if old.ticket != new.ticket or old.step != new.step:
            if old.ticket != new.ticket:
                _file(self.tickets, id, old.ticket, new.ticket)
            _mark(self.running, id, new.ticket and new.step == "run")
            _mark(self.undoing, id, new.step == "undo")

    def _index_writes(self, id: str, old: NodeRecord, new: NodeRecord) -> None:
        if old.state == "verified" and old.delta:
            for path in old.delta.writes:
                _file(self.writers[path], id, old.layers.get(path, 0) + 1, None)
        if new.state == "verified" and new.delta:
            for path in new.delta.writes:
                _file(self.writers.setdefault(path, {}), id, None, new.layers.get(path, 0) + 1)

    def _index_effect(self, id: str, _: EffectRecord | None, new: EffectRecord | None) -> None:
        _mark(self.in_flight, id, new and new.status in ("intended", "undoing"))
        self.to_undo.rank(id, -new.position if new and new.undo_due else None)

    def _index_escalation(self, id: str, _: Escalation | None, new: Escalation | None) -> None:
        _mark(self.open, id, new and new.open)
        _mark(self.halts, id, new and new.open and new.halts)
        _mark(self.failed_undos, id, new and new.open and new.reason == "undo_failed")


def author_of(definition: Definition, record: NodeRecord) -> Author:
    """What an action such as `generate` does is the model's work, whoever asked for it."""
    if record.author:
        return record.author
    for name in ACTIONS_BY_MODEL:
        if name in definition.spec:
            return "model"
    return definition.author


def _is_authored(definition: Definition | None) -> bool:
    """Whether it is in the task file. A copy runs the same commands as the node that it was made from."""
    return definition is not None and definition.author != "model" and definition.copy_of is None


def _list_source(definition: Definition | None) -> str | None:
    items = definition.spec.get("for_each") if definition else None
    return source(items)[0] if isinstance(items, str) else None
