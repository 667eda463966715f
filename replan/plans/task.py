"""The task file, as types."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Schema = dict[str, Any]
Effect = Literal["none", "undoable", "irreversible"]
ACCEPT, INVARIANTS = "accept", "invariants"
"""The ids of the two nodes that the engine adds to every plan."""
MAX_NODES = 50_000


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True)

    def plain(self) -> dict[str, Any]:
        """As it would be written in a task file: JSON values, with defaults left out."""
        return self.model_dump(mode="json", exclude_defaults=True)


class Check(Model):
    exit: list[int] | None = None
    file: str | None = None
    min_bytes: int | None = None
    contains: str | None = None
    sha256: str | None = None
    schema_: Schema | None = Field(None, alias="schema")
    absent: bool = False
    run: str | None = None
    network: bool = False
    secrets: list[str] = []
    tool: str | None = None
    with_: dict[str, Any] = Field({}, alias="with")
    operator: str | None = None
    timeout: float | None = None


class Event(Model):
    event: str


class Action(Model):
    run: str | None = None
    write: str | None = None
    text: str | None = None
    tool: str | None = None
    with_: dict[str, Any] = Field({}, alias="with")


class NodeBudget(Model):
    repairs: int | None = None
    replans: int | None = None
    probes: int | None = None
    tokens: int | None = None
    usd: float | None = None


class Budget(Model):
    repairs: int = 2
    replans: int = 3
    probes: int = 10
    tokens: int = 200_000
    usd: float = 5
    time: float | None = None


class Node(Action):
    id: str
    goal: str = ""
    needs: list[str] = []
    approve: str | None = None
    wait: float | Event | None = None
    requires: list[Check] = []
    ensures: list[Check] = []
    outputs: dict[str, Schema] = {}
    inputs: dict[str, str] = {}
    for_each: list[Any] | str | None = None
    timeout: float = 3600
    retries: int = 0
    queue: str | None = None
    env: dict[str, str] = {}
    secrets: list[str] = []
    network: bool = False
    budget: NodeBudget = NodeBudget()
    effect: Effect | None = None
    undo: Action | None = None
    repair: bool | None = None
    replaceable: bool = False
    optional: bool = False
    idempotent: bool = False
    unattended: bool = False
    expires: float | None = None


class Allow(Model):
    network: bool = False
    tools: list[str] = []
    secrets: list[str] = []


class Git(Model):
    git: str
    ref: str | None = None


class Task(Model):
    goal: str
    nodes: list[Node] = []
    params: dict[str, Schema] = {}
    workspace: str | Git | None = None
    invariants: list[Check] = []
    accept: list[Check] = []
    writable: list[str] | None = None
    private: list[str] = []
    include: list[str] = []
    allow: Allow = Allow()
    budget: Budget = Budget()
    concurrency: int | None = None
    on_escalation: Literal["wait", "fail"] = "wait"
    on_failure: Literal["keep", "undo"] = "keep"
    repair: bool | None = None
