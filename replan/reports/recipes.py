"""The mended plan of an accepted run, as a task that needs no model.

Some of a mended plan has no key in the task file: outputs that a bridge gives for a goal, and copies of a `for_each`
node that were mended one by one. Small commands do that work, with nothing but bash and coreutils.
"""

import base64
import shlex
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from replan.common.graph import walk
from replan.common.text import canonical, digest
from replan.plans.core import exposure, for_each, privacy
from replan.plans.spec import graph
from replan.plans.spec.checks import Check
from replan.plans.spec.node_rules import MAX_ID
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT, INVARIANTS
from replan.plans.state.records import Json
from replan.plans.state.run import Run

_CONCATENATE = """\
joined() {
  local all=() IFS=,
  for part; do [ "$part" = '[]' ] || all+=("${part:1:-1}"); done
  printf '[%s]' "${all[*]}"
}
"""


class Entry(Struct, frozen=True):
    node: Json
    comments: list[str] = []


class Recipe(Struct, frozen=True):
    task: Json  # without its nodes
    entries: list[Entry]
    comments: list[str]
    effects: list[str]  # the nodes that change the outside world


def _plain(node: Node) -> Json:
    """What is only about mending goes, as no model will see the node."""
    return {
        key: value
        for key, value in node.plain().items()
        if key not in ("repair", "replaceable", "budget", "search", "context")
    }


class _Writer:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._taken = set(run.nodes)
        self._reasons = {id: revision.reason for revision in run.revisions.values() for id in revision.added}
        self._names: dict[str, str] = {}  # a copy of a loop that is written out, to the node that stands for it
        self._groups: dict[str, list[str]] = {}  # such a node's first copy, to all of its copies
        self._listers: dict[str, str] = {}  # such a loop, to the node that gives its items
        for id in run.in_order(run.nodes):
            if run.planned(id).for_each is not None and not self._is_whole(id):
                self._write_out(id)

    def entries(self) -> Iterator[Entry]:
        run, unlisted = self._run, set(self._listers)
        for id in self._parents_first():
            loop = run.definitions[id].copy_of
            if (owner := run.definitions[self._bridged_copy(id) or id].copy_of) and owner in unlisted:
                unlisted.remove(owner)
                yield from self._lister(owner)
            if id == INVARIANTS or self._is_skipped(id) or (loop and id not in self._groups):
                continue
            if id == ACCEPT:
                yield from self._last_action()
                yield from self._last_approval()
            elif id in self._listers:
                yield self._gatherer(id)
            else:
                yield from self._node(id)

    def _parents_first(self) -> list[str]:
        """In the author's order, with bridges and copies just before the node that they lead to."""
        run = self._run
        ids = [*run.in_order(id for id in run.nodes if id != ACCEPT), ACCEPT]
        return graph.parents_first({id: run.definitions[id].needs for id in ids})

    def _is_skipped(self, id: str) -> bool:
        return self._run.nodes[id].state == "skipped"

    def _new_id(self, stem: str, suffix: str) -> str:
        id = f"{stem[: MAX_ID - 32]}.{suffix}".replace("[", ".").replace("]", "")
        while id in self._taken:
            id += "_"
        self._taken.add(id)
        return id

    def _is_unmended(self, copy: str) -> bool:
        run = self._run
        is_its_own = run.nodes[copy].action or run.planned(copy).typed_action.by_model
        return not (self._is_skipped(copy) or is_its_own or run.bridges.get(copy))

    def _is_whole(self, loop: str) -> bool:
        copies = for_each.copies(self._run, loop)
        if self._is_skipped(loop):
            return all(map(self._is_skipped, copies))
        return all(map(self._is_unmended, copies))

    def _write_out(self, loop: str) -> None:
        """Each mended copy becomes a loop of one item, and each row of unmended ones a loop over theirs."""
        self._listers[loop] = self._new_id(loop, "items")
        kept = [copy for copy in for_each.copies(self._run, loop) if not self._is_skipped(copy)]
        for number, (_, row) in enumerate(groupby(kept, lambda copy: self._is_unmended(copy) or copy), 1):
            copies = list(row)
            self._groups[copies[0]] = copies
            self._names |= dict.fromkeys(copies, self._new_id(loop, f"part{number}"))

    def _needs(self, id: str) -> list[str]:
        """A node's parents in the recipe, which has no skipped node."""
        run = self._run

        def above(node: str) -> tuple[str, ...]:
            return run.definitions[node].needs if node == id or self._is_skipped(node) else ()

        found = [node for node in walk(id, above) if not self._is_skipped(node)]
        named = (self._names.get(node, node) for node in found if node in self._names or not self._is_copy(node))
        return list(dict.fromkeys(named))

    def _is_copy(self, id: str) -> bool:
        return self._run.definitions[id].copy_of is not None

    def _bridged_copy(self, id: str) -> str | None:
        """The copy whose item a model-written node was given."""
        return self._run.definitions[id].serves if self._run.definitions[id].given else None

    def _lister(self, loop: str) -> Iterator[Entry]:
        """It gives bridges their items. A mend fits the item that it was made for, so another list is refused."""
        run, node = self._run, self._run.planned(loop)
        copies = for_each.copies(run, loop)
        if not self._has_lister(loop):
            return
        items = [run.definitions[copy].given["item"] for copy in copies]
        given = {f"item{index}": items[index] for index, copy in enumerate(copies) if run.bridges.get(copy)}
        plain: Json = {"id": self._listers[loop], "needs": self._own_needs(loop)}
        command = f'printf %s {shlex.quote(canonical(given).decode())} > "$REPLAN_OUTPUT"\n' if given else ""
        if isinstance(node.for_each, str):
            plain["inputs"] = {"items": node.for_each}
            command += (
                f'echo "{digest({"items": items})}  $REPLAN_INPUT" | sha256sum --check --status ||\n'
                "  { echo 'The list is not the one that this recipe was made for.' >&2; exit 1; }\n"
            )
        plain |= {"run": command, "outputs": {name: {} for name in given}}
        yield Entry(plain, [f'The items of "{loop}", which is written out in parts, as its copies did not fare alike.'])

    def _has_lister(self, loop: str) -> bool:
        run = self._run
        return isinstance(run.planned(loop).for_each, str) or any(map(run.bridges.get, for_each.copies(run, loop)))

    def _own_needs(self, loop: str) -> list[str]:
        parts = {self._names.get(copy) for copy in for_each.copies(self._run, loop)}
        return [need for need in self._needs(loop) if need not in parts]

    def _after_lister(self, loop: str | None) -> list[str]:
        return [self._listers[loop]] if loop and loop in self._listers and self._has_lister(loop) else []

    def _gatherer(self, loop: str) -> Entry:
        run, node = self._run, self._run.planned(loop)
        parts = [self._names[copy] for copy in for_each.copies(run, loop) if copy in self._groups]
        plain: Json = {"id": loop, "goal": node.goal, "needs": [*self._needs(loop), *self._after_lister(loop)]}
        if node.outputs:
            inputs, lines = dict[str, str](), []
            for number, name in enumerate(node.outputs):
                wiring = {f"list{number}_{index}": f"{part}.{name}" for index, part in enumerate(parts)}
                lists = "".join(f' "${{INPUT_{each.upper()}:?}}"' for each in wiring)
                lines.append(f"printf '{',' if number else '{'}\"{name}\":'; joined{lists}")
                inputs |= wiring
            command = _CONCATENATE + "{\n  " + "\n  ".join(lines) + "\n  printf '}'\n} > \"$REPLAN_OUTPUT\"\n"
            plain |= {"inputs": inputs, "run": command, "outputs": {name: {"type": "array"} for name in node.outputs}}
        return Entry(plain, ["It gathers its parts."])

    def _last_action(self) -> Iterator[Entry]:
        """`accept` can have no action in a task file, but an operator may have given it one."""
        if self._run.nodes[ACCEPT].action:
            node = Node(id=self._new_id(ACCEPT, "action"), needs=self._needs(ACCEPT))
            yield Entry(*self._as_it_ran(ACCEPT, node.with_action(self._run.nodes[ACCEPT].action)))

    def _last_approval(self) -> Iterator[Entry]:
        """An `operator` check in `accept` would come after its other checks, so a node has to ask."""
        if risk := exposure.at_start(self._run, ACCEPT, self._run.planned(ACCEPT)):
            question = f'"{ACCEPT}" has {risk}, and follows a model\'s work. Run it?'
            node = {"id": self._new_id(ACCEPT, "approval"), "needs": self._needs(ACCEPT), "approve": question}
            yield Entry(node, ["The last checks needed an approval, and still do. Remove it once you have read this."])

    def _node(self, id: str) -> Iterator[Entry]:
        run, definition = self._run, self._run.definitions[id]
        node, needs = run.node(id), self._needs(id)
        update: Json = {"id": self._names.get(id, id)}
        if definition.copy_of:
            items = [run.definitions[copy].given["item"] for copy in self._groups[id]]
            if self._is_unmended(id):
                node = run.planned(definition.copy_of)
            update["for_each"] = items
            needs += self._after_lister(definition.copy_of)
        elif copy := self._bridged_copy(id):
            loop = run.definitions[copy].copy_of
            assert loop
            lister = self._listers[loop]
            update["inputs"] = node.inputs | {"item": f"{lister}.item{for_each.copies(run, loop).index(copy)}"}
            needs.append(lister)
        plain, comments = self._as_it_ran(id, node.model_copy(update=update | {"needs": needs}))
        if definition.supplied and node.kind is None:
            yield from self._handing_on(plain, definition.supplied)
            comments.append("Its command only hands on the outputs of the nodes above.")
        yield Entry(plain, comments)

    def _handing_on(self, plain: Json, supplied: dict[str, str]) -> Iterator[Entry]:
        """Give a goal an action that makes the bridge's outputs its own. Inputs of its own must be kept apart."""
        if "inputs" not in plain and "for_each" not in plain:
            plain |= {"inputs": supplied, "run": 'cat "$REPLAN_INPUT" > "$REPLAN_OUTPUT"'}
            return
        id, inputs, name = self._new_id(plain["id"], "outputs"), plain.get("inputs", {}), "supplied"
        while name in map(str.lower, inputs):
            name += "_"
        command = '{ printf \'{"all":\'; cat "$REPLAN_INPUT"; printf \'}\'; } > "$REPLAN_OUTPUT"'
        bundle = {"id": id, "needs": plain["needs"], "inputs": supplied, "run": command, "outputs": {"all": {}}}
        yield Entry(bundle, [f'The outputs of "{plain["id"]}", as one value.'])
        plain |= {"needs": [id], "inputs": inputs | {name: f"{id}.all"}}
        plain["run"] = f'printf %s "${{INPUT_{name.upper()}:?}}" > "$REPLAN_OUTPUT"'

    def _as_it_ran(self, id: str, node: Node) -> tuple[Json, list[str]]:
        """In a task file every node is the author's, so what bound a model's work has to be spelled out."""
        run, author, comments = self._run, self._run.author(id), []
        delta = run.nodes[id].delta
        if delta and delta.written is not None:
            node = node.with_action({"write": node.typed_action.written_file, "text": delta.written})
        if node.typed_action.command is None:
            ensures = [check for check in node.ensures if not check.typed.is_about_exit]
            node = node.model_copy(update={"ensures": ensures})
        if run.definitions[id].author == "model":
            comments.append(f"A model wrote this node. {self._reasons.get(id, '')}")
            if run.task.private:
                node = _without_commands_in_checks(node)
        elif run.node(id).typed_action.generated_file:
            comments.append("A model wrote this file, and a search chose it.")
        elif author != "user":
            who = "A model" if author == "model" else "An operator"
            comments.append(f"{who} wrote this action, in place of {canonical(run.planned(id).action).decode()}")
        elif node.kind is None and run.bridges.get(id):
            comments.append("The nodes that a model wrote above do its work, and its checks judge them.")
        if author == "model":
            node = _with_what_was_allowed(run, node)
        if delta and delta.encoding != "utf-8":
            node = _writing_by_command(node, delta.encoding)
            comments.append(f"The file is in {delta.encoding.title()}, and `write` only writes UTF-8.")
        if risk := _risk(run, id, node):
            question = Check(operator=f'"{node.id}" has {risk}, and follows a model\'s work. Run it?')
            node = node.model_copy(update={"requires": [*node.requires, question]})
            comments.append("It needed an approval, and still does. Remove that check once you have read this file.")
        return _plain(node), comments


def _writing_by_command(node: Node, encoding: str) -> Node:
    """The `write` node as a command that gives the file its own encoding."""
    assert node.write and node.text is not None
    lines = base64.encodebytes(node.text.encode(encoding)).decode()
    return node.with_action({"run": f"base64 --decode > {shlex.quote(node.write)} <<'END.'\n{lines}END.\n"})


def _risk(run: Run, id: str, node: Node) -> str | None:
    """Why a node of a recipe must be approved. No work counts as a model's there, so the engine would not ask."""
    if node.outside and run.nodes[id].tainted and not node.unattended:
        return f"an {node.effect} effect"
    if run.author(id) == "model" and node.network and privacy.what_is_hidden(run, id):
        return "the network and what was made from private files"
    return exposure.at_start(run, id, node)


def _without_commands_in_checks(node: Node) -> Node:
    """They would see private files, and only the author's checks accept work anyway."""
    requires = [check for check in node.requires if not check.typed.sandboxes]
    ensures = [check for check in node.ensures if not check.typed.sandboxes]
    return node.model_copy(update={"requires": requires, "ensures": ensures})


def _with_what_was_allowed(run: Run, node: Node) -> Node:
    allow, action = run.task.allow, node.typed_action
    network = allow.network and action.command is not None
    secrets = allow.secrets if action.can_have_effect else []
    return node.model_copy(
        update={
            "network": network,
            "effect": node.effect or ("none" if network else None),
            "secrets": secrets,
            "env": {name: value for name, value in node.env.items() if name not in secrets},
            "sees_private": not run.task.private,
        }
    )


def _settings(run: Run) -> Json:
    setup = run.setup
    task: Json = {key: value for key, value in setup.task.items() if value != []} | {"repair": False}
    if setup.params:
        task["params"] = {name: task["params"][name] | {"default": value} for name, value in setup.params.items()}
    if setup.folder:
        task["workspace"] = setup.folder
    elif setup.commit and isinstance(task.get("workspace"), dict):
        task["workspace"] = task["workspace"] | {"ref": setup.commit}
    return task


def recipe_of(run: Run) -> Recipe:
    entries = list(_Writer(run).entries()) or [Entry({"id": "nothing"}, ["No node is left: the checks held anyway."])]
    comments = [f"The plan of run {run.id}, as it was accepted. It needs no model."]
    for id in run.in_order(run.nodes):
        if run.nodes[id].state == "skipped" and run.definitions[id].author != "model":
            comments.append(f'"{id}" is left out, as it was skipped: {run.nodes[id].note}')
    effects = [entry.node["id"] for entry in entries if entry.node.get("effect", "none") != "none"]
    return Recipe(_settings(run), entries, comments, effects)
