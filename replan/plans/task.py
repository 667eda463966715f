"""The task file, as types. Rules that span nodes, or that bind authors but not the engine, are in validation.py."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from replan.plans import fields
from replan.plans.fields import (
    DISTINCT,
    JSON,
    Arguments,
    Count,
    Dollars,
    Duration,
    ExitCode,
    Filled,
    Function,
    Name,
    Path,
    Paths,
    Patterns,
    Positive,
    Reference,
    Secrets,
    Size,
    Text,
    Variable,
    Words,
    one_or_many,
)
from replan.plans.schemas import valid_schema
from replan.plans.text import canonical

Schema = dict[str, Any]
Effect = Literal["none", "undoable", "irreversible"]
ACCEPT, INVARIANTS = "accept", "invariants"
"""The ids of the two nodes that the engine adds to every plan."""
MAX_NODES = 50_000
MAX_TASK_BYTES = 16 * 2**20

_Schema = Annotated[Schema, BeforeValidator(valid_schema, json_schema_input_type=Schema | str)]
_Schemas = Annotated[dict[Name, _Schema], DISTINCT]
_ACTIONS = ("run", "write", "generate", "tool", "approve", "wait")
_ACTION_FIELDS = {*_ACTIONS, "text", "with_"}
_CHECK_OPTIONS = {
    "exit": (),
    "file": ("min_bytes", "contains", "sha256", "schema_", "absent"),
    "run": ("network", "secrets"),
    "pytest": (),
    "cases": ("function",),
    "judge": ("function",),
    "tool": ("with_",),
    "operator": (),
}


def _key(description: str, default: Any = None, **options: Any) -> Any:
    """An optional key. `list` or `dict` as the default is a factory, which is far quicker than a copied `[]`."""
    how = {"default_factory": default} if callable(default) else {"default": default}
    return Field(description=description, **how, **options)


def _by_shape(value: object) -> str:
    """Picks one side of a union, so that an error speaks of that side alone."""
    return "<collection>" if isinstance(value, dict | list | BaseModel) else "<scalar>"


_EITHER, _SCALAR, _COLLECTION = Discriminator(_by_shape), Tag("<scalar>"), Tag("<collection>")


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True)

    def plain(self) -> dict[str, Any]:
        """As it would be written in a task file: JSON values, with defaults left out."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _digest(value: object) -> str:
    digits = fields.text(value).lower()
    if len(digits) != 64 or digits.strip("0123456789abcdef"):
        raise ValueError("must be 64 hexadecimal digits, as sha256sum prints them.")
    return digits


class Check(Model):
    """One thing that must hold. It has exactly one of exit, file, run, pytest, cases, judge, tool and operator."""

    exit: Annotated[list[ExitCode], Field(min_length=1), one_or_many(ExitCode)] | None = _key(
        "The exit codes of the action that are fine."
    )
    file: Path | None = _key("A path in the workspace that must exist.")
    min_bytes: Size | None = _key("The file's least size.")
    contains: Filled | None = _key("Text that the file must hold.")
    sha256: Annotated[str, BeforeValidator(_digest)] | None = _key("The file's SHA-256 digest.")
    schema_: _Schema | None = Field(default=None, alias="schema", description="A JSON Schema that the file must fit.")
    absent: bool = _key("The file must not exist.", False)
    run: Filled | None = _key("A command that must exit 0. What it writes is thrown away.")
    network: bool = _key("Whether the command may use the network.", False)
    secrets: Secrets = _key("Secrets that the command gets as environment variables.", list)
    pytest: fields.Tests | None = _key("A file or folder of tests. All must pass, and none may go or become skipped.")
    cases: Path | None = _key('A JSON Lines file of {"args": [...], "returns": ...} for the function.')
    judge: Path | None = _key("A Python file that defines check(candidate), and is given the function.")
    function: Function | None = _key("What is judged, as module:name. It runs in a sandbox of its own.")
    tool: Filled | None = _key("A registered predicate on the outside world.")
    with_: Arguments = Field(default_factory=dict, alias="with", description="The tool's arguments.")
    operator: Filled | None = _key("A question that a person must answer with yes.")
    timeout: Duration | None = _key("How long the check may take.")
    sealed: bool = _key("It sees the sealed files, and a model learns only whether it held.", False)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [kind for kind in _CHECK_OPTIONS if getattr(self, kind) is not None]
        if len(kinds) > 1:
            raise ValueError(f"has both {kinds[0]} and {kinds[1]}. Make each a check of its own, starting with a dash.")
        if not kinds:
            raise ValueError("checks nothing. Give it one of exit, file, run, pytest, cases, judge, tool and operator.")
        if self.judged and self.function is None:
            raise ValueError(f"has {kinds[0]}, but nothing to judge. Add function: module:name.")
        for key in sorted(self.model_fields_set - {kinds[0], "timeout", "sealed"}):
            if getattr(self, key) == Check.model_fields[key].get_default(call_default_factory=True):
                continue
            if key not in _CHECK_OPTIONS[kinds[0]]:
                owner = " or ".join(kind for kind, options in _CHECK_OPTIONS.items() if key in options)
                raise ValueError(f"has {key.rstrip('_')}, which only a {owner} check takes. Remove it.")
            if self.absent and key != "absent":
                raise ValueError(f"has both absent and {key.rstrip('_')}, which cannot both hold. Remove one.")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _CHECK_OPTIONS if getattr(self, kind) is not None)

    @property
    def strong(self) -> bool:
        """Whether it can judge a model's work. An exit code and a file's existence, absence or size cannot."""
        if self.file is not None:
            return self.contains is not None or self.sha256 is not None or self.schema_ is not None
        return self.exit is None

    @property
    def judged(self) -> bool:
        """Whether the code under test runs apart from the verdict."""
        return self.cases is not None or self.judge is not None

    @property
    def path(self) -> str | None:
        """The file or folder that it names."""
        return self.file or self.cases or self.judge or (self.pytest and self.pytest.partition("::")[0])

    @property
    def outside(self) -> bool:
        """Whether it looks at the world beyond the view."""
        return self.tool is not None or self.network

    def describe(self) -> str:
        """What must hold, for a person or a model."""
        if self.exit is not None:
            return f"the action exits {' or '.join(map(str, self.exit))}"
        if self.run is not None:
            return f"`{self.run.strip()}` exits 0"
        if self.pytest is not None:
            return f"the tests in {self.pytest} pass"
        if self.judged:
            return f"{self.function} passes the {self.kind} in {self.path}"
        if self.tool is not None:
            return f"tool {self.tool} holds" + (f" for {canonical(self.with_).decode()}" if self.with_ else "")
        if self.operator is not None:
            return f"an operator confirms: {self.operator}"
        demands = [
            self.absent and "is absent",
            self.min_bytes is not None and f"has at least {self.min_bytes} bytes",
            self.contains is not None and f"contains {canonical(self.contains).decode()}",
            self.sha256 is not None and f"has the SHA-256 {self.sha256}",
            self.schema_ is not None and f"is JSON that fits {canonical(self.schema_).decode()}",
        ]
        return f"file {self.file} {' and '.join(demand for demand in demands if demand) or 'exists'}"


Checks = Annotated[list[Check], one_or_many(Check)]


class Event(Model):
    """An outside event, whose payload becomes the node's outputs."""

    event: Filled = Field(description="Its name, as given to `replan send`.")


class Action(Model):
    """What is done: at most one of run, write and tool."""

    run: Filled | None = _key("A command for bash, with -e and -o pipefail, in the sandbox.")
    write: Path | None = _key("A file in the workspace to write.")
    text: Text | None = _key("What to write in the file.")
    tool: Filled | None = _key("A registered Python function or an MCP tool.")
    with_: Arguments = Field(default_factory=dict, alias="with", description="The tool's arguments.")

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        kinds = [kind for kind in _ACTIONS if self.__dict__.get(kind) is not None]
        if len(kinds) > 1:
            raise ValueError(f"has two actions, {kinds[0]} and {kinds[1]}. Keep one, and give the other its own node.")
        if (self.write is None) != (self.text is None):
            raise ValueError("has only one of write and text. Give the path as write, and the content as text.")
        if self.with_ and self.tool is None:
            raise ValueError("has with, but no tool to take those arguments. Add tool, or remove with.")
        return self

    @property
    def kind(self) -> str | None:
        """The key that says what is done, or None for a goal."""
        values = self.__dict__
        for kind in _ACTIONS:
            if values.get(kind) is not None:
                return kind
        return None

    @property
    def action(self) -> dict[str, Any] | None:
        """Just the action's keys, as in a task file."""
        kind, values = self.kind, self.__dict__
        if kind is None:
            return None
        action = {kind: values[kind].plain() if isinstance(values[kind], Event) else values[kind]}
        if kind == "write":
            action["text"] = self.text
        if self.with_:
            action["with"] = self.with_
        return action


class NodeBudget(Model):
    """Ceilings for mending one node."""

    repairs: Count | None = _key("Local repairs of its action.")
    replans: Count | None = _key("Bridges to it.")
    probes: Count | None = _key("Commands that the model may run to look around.")
    tokens: Count | None = _key("Model tokens, in and out.")
    usd: Dollars | None = _key("Dollars spent on the model.")
    verifier_tokens: Count | None = _key("Tokens that rankers read and write.")
    sandbox_runs: Count | None = _key("Sandboxes started to check a search's candidates.")
    sealed_runs: Count | None = _key("Candidates put to its sealed checks.")


class Budget(Model):
    """Ceilings for the run."""

    repairs: Count = _key("Local repairs for each node.", 2)
    replans: Count = _key("Bridges in the whole run.", 3)
    probes: Count = _key("Commands that the model may run to look around.", 10)
    tokens: Count = _key("Model tokens, in and out.", 200_000)
    usd: Dollars = _key("Dollars spent on the model.", 5.0)
    time: Duration | None = _key("How long the run may take.")
    verifier_tokens: Count = _key("Tokens that rankers read and write.", 1_000_000)
    sandbox_runs: Count = _key("Sandboxes started to check the candidates of searches.", 1000)
    sealed_runs: Count = _key("Candidates put to sealed checks, for each node.", 20)


class Search(Model):
    """How the model's proposals are bought and chosen. Every other key is an option of the strategy."""

    model_config = ConfigDict(extra="allow")

    strategy: Filled = _key("The strategy's name.", "adaptive")

    @model_validator(mode="after")
    def _is_json(self) -> Self:
        fields.json_value(self.options)
        return self

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


def _named_strategy(value: object) -> object:
    return {"strategy": value} if isinstance(value, str) else value


_Search = Annotated[Search, BeforeValidator(_named_strategy, json_schema_input_type=Search | str)]


class Node(Action):
    """One step of the plan. With no action it is a goal, and the model plans a way to its checks."""

    id: Filled = Field(description="Its name, unique in the plan.")
    goal: Text = _key("What it is for. The model reads this when it mends the node.", "")
    needs: Words = _key("The ids of the nodes that it comes after, and whose files it sees.", list)
    generate: Path | None = _key("A file that the model writes or rewrites, given the goal and the context.")
    context: Paths = _key("Files that the model is shown when it generates.", list)
    search: _Search | None = _key("A strategy's name, or {strategy: NAME, ...} with its options.")
    approve: Filled | None = _key("Wait for an operator to answer this question.")
    wait: Annotated[Annotated[Duration, _SCALAR] | Annotated[Event, _COLLECTION], _EITHER] | None = _key(
        "Wait for a duration, or for {event: NAME}."
    )
    requires: Checks = _key("Checks before the action.", list)
    ensures: Checks = _key("Checks after the action.", list)
    outputs: _Schemas = _key("Name to JSON Schema. A command writes one JSON object to $REPLAN_OUTPUT.", dict)
    inputs: Annotated[dict[Name, Reference], DISTINCT] = _key("Name to node.output of an ancestor: $INPUT_NAME.", dict)
    for_each: Annotated[Annotated[list[Any], JSON, _COLLECTION] | Annotated[Reference, _SCALAR], _EITHER] | None = _key(
        "A list, or a node.output that is one. One copy runs per item: $INPUT_ITEM, and {item} in paths and the goal."
    )
    timeout: Duration = _key("How long the action may take.", 3600.0)
    retries: Count = _key("How often a failed action is run again as it is.", 0)
    queue: Filled | None = _key("The task queue of the workers that run it. Left out, any worker does.")
    env: dict[Variable, Text] = _key("Environment variables.", dict)
    secrets: Secrets = _key("Secrets that it gets as environment variables.", list)
    network: bool = _key("Whether it may use the network. It must then state its effect.", False)
    sees_private: bool = _key("Whether its action sees the task's private files.", True)
    budget: NodeBudget = _key("Ceilings for mending this node, beside the task's.", NodeBudget())
    effect: Effect | None = _key("What it does to the outside world. Left out, it is none, or the tool's.")
    undo: Action | None = _key("The action that takes back an undoable effect.")
    repair: bool | None = _key("True lets a model rewrite it even with no strong check; false keeps the model away.")
    replaceable: bool = _key("Whether a bridge may remove it.", False)
    optional: bool = _key("Whether it is skipped where another node would escalate.", False)
    idempotent: bool = _key("Whether its effect is safe to repeat with the same $REPLAN_IDEMPOTENCY_KEY.", False)
    unattended: bool = _key("Whether it may follow model-written work with no approval.", False)
    expires: Duration | None = _key("How long it waits for an approval or an event. Left out, for ever.")

    @model_validator(mode="after")
    def _states_its_effect(self) -> Self:
        left_to_tool = self.effect is None and self.tool is not None
        if self.network and self.effect is None and not left_to_tool:
            raise ValueError(
                "has network: true but no effect. Add effect: none if it only reads, else undoable or irreversible."
            )
        if self.undo is None:
            if self.effect == "undoable":
                raise ValueError("is undoable but has no undo. Add undo: {run: ...}, or say effect: irreversible.")
        elif self.undo.kind not in ("run", "tool"):
            raise ValueError("has an undo with no action on the outside world. Give it run or tool.")
        elif self.effect != "undoable" and not left_to_tool:
            raise ValueError("has undo, which goes with effect: undoable. Add that, or remove undo.")
        if self.retries and not self.idempotent and (self.outside or self.undo):
            raise ValueError(
                "has retries, which could repeat its outside effect. Add idempotent: true if that is safe."
            )
        if (self.replaceable or self.repair) and (self.outside or self.undo or self.approve or self.wait):
            raise ValueError(
                f"has {'replaceable' if self.replaceable else 'repair'}: true, but a model never rewrites or removes "
                "an approval, a wait or an outside effect. Remove that key."
            )
        return self

    @property
    def outside(self) -> bool:
        """Whether it has an effect that cannot be thrown away with its files."""
        return self.effect in ("undoable", "irreversible")

    def with_action(self, action: dict[str, Any] | None) -> "Node":
        """The same contract with another action, or with none. Raises pydantic's ValidationError for a bad one."""
        keys = action or {}
        of_node = keys.keys() in ({"approve"}, {"wait"}, {"generate"})
        given = Node.model_validate({**keys, "id": self.id}) if of_node else Action.model_validate(keys)
        update = {key: getattr(given, key, None) for key in _ACTION_FIELDS}
        return self.model_copy(update=update | {"context": self.context if "generate" in keys else []})


class Allow(Model):
    """What model-written actions get."""

    network: bool = _key("The network, to install what is missing.", False)
    tools: Words = _key("The tools that they may call.", list)
    secrets: Secrets = _key("The secrets that they may use.", list)


class Git(Model):
    """A workspace taken from a git repository."""

    git: Filled = Field(description="The repository's URL.")
    ref: Filled | None = _key("A branch, tag or commit.")


class Task(Model):
    """A goal, a plan for it, and the checks that accept the result."""

    goal: Filled = Field(description="What the run is for.")
    nodes: list[Node] = _key("The plan. Left out, the model writes it.", list)
    params: _Schemas = _key("Name to JSON Schema, with a default or given by --param: $PARAM_NAME.", dict)
    workspace: Annotated[Annotated[Filled, _SCALAR] | Annotated[Git, _COLLECTION], _EITHER] | None = _key(
        "A folder, relative to this file, or {git: URL, ref: REF}. Left out, it is empty."
    )
    invariants: Checks = _key("Checks that must hold throughout.", list)
    accept: Checks = _key("Checks that must hold at the end.", list)
    writable: Patterns | None = _key("Existing files that a model may change. Left out: none, or all with no nodes.")
    sealed: Patterns = _key("Files that only sealed checks see, in .gitignore syntax.", list)
    private: Patterns = _key("Files that only the author's actions and checks see, in .gitignore syntax.", list)
    include: Patterns = _key("Files to submit although .gitignore lists them, in .gitignore syntax.", list)
    allow: Allow = _key("What model-written actions get.", Allow())
    budget: Budget = _key("Ceilings for the run.", Budget())
    concurrency: Positive | None = _key("The most nodes that execute at once. Left out, there is no limit.")
    on_escalation: Literal["wait", "fail"] = _key("Wait for an operator, or fail the run.", "wait")
    on_failure: Literal["keep", "undo"] = _key("Keep or undo the effects of a failed or cancelled run.", "keep")
    repair: bool | None = _key("The default of repair for its nodes.")

    @model_validator(mode="after")
    def _seals_the_checks_of_sealed_files(self) -> Self:
        if not self.sealed:
            return self
        is_sealed = fields.matcher(tuple(self.sealed))

        def marked(check: Check) -> Check:
            names_one = check.path and (is_sealed(check.path) or (check.pytest and is_sealed(f"{check.path}/")))
            return check.model_copy(update={"sealed": True}) if names_one else check

        def checks(owner: Model, *keys: str) -> dict[str, list[Check]]:
            return {key: list(map(marked, getattr(owner, key))) for key in keys}

        nodes = [node.model_copy(update=checks(node, "requires", "ensures")) for node in self.nodes]
        self.__dict__.update(checks(self, "invariants", "accept"), nodes=nodes)  # it is frozen, but not yet handed out
        return self
