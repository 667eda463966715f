"""What is made from private files is private too.

An author's action *reads private data* if it can see a private file, or a file or a value that was made from one. All
that it then writes and outputs is hidden from models and their commands, unless the task's `public` names it. The
author's own nodes still see it. Installed packages are never hidden, or a model could run nothing.
"""

from replan.common.files import FOLDER, GONE, HOME, PREFIX, WORKSPACE
from replan.common.graph import derive
from replan.common.text import some
from replan.plans.core.cascade import references
from replan.plans.policy import protected
from replan.plans.spec.fields import matcher, source
from replan.plans.spec.nodes import Node
from replan.plans.state.run import Privacy, Run

HiddenFiles = dict[str, set[str]]
"""Paths in a tree, each with the fingerprints of its hidden content. Other content at that path is not hidden."""

_INSTALLED_IN_HOME = (".local/bin", ".local/lib", ".cargo", ".rustup", ".m2", ".gradle", ".gem", "go")
_PROGRAMS = tuple(f"/{HOME}/{folder}/" for folder in _INSTALLED_IN_HOME)
_SIGNS_OF_AN_INSTALL = (*protected.PACKAGE_RECORDS, "pyvenv.cfg")


def _as_written(path: str) -> str:
    """A path in a tree, as an author writes it in `public`."""
    top, _, rest = path.partition("/")
    return rest if top == WORKSPACE else f"$HOME/{rest}"


def _is_public(run: Run, name: str) -> bool:
    """`name` is a path as an author writes it, or `node.output`."""
    return bool(run.task.public) and matcher(tuple(run.task.public))(name)


def _is_shown(run: Run, path: str, fingerprint: str, installs: bool) -> bool:
    if fingerprint == FOLDER:
        path += "/"
    if path.startswith(f"{PREFIX}/") or matcher(_PROGRAMS)(path) or (installs and matcher(protected.INSTALLED)(path)):
        return True
    return _is_public(run, _as_written(path))


def _hidden_writes(run: Run, writes: dict[str, str]) -> dict[str, str]:
    """Of a node that has read private data. A folder that it wrote in is left out, as its content decides."""
    parents = {path.rpartition("/")[0] for path in writes}
    installs = any(map(matcher(_SIGNS_OF_AN_INSTALL), writes))
    return {
        path: fingerprint
        for path, fingerprint in writes.items()
        if fingerprint != GONE and path not in parents and not _is_shown(run, path, fingerprint, installs)
    }


def _of_settled(run: Run, id: str) -> Privacy:
    def needs(node: str) -> tuple[str, ...]:
        return run.definitions[node].needs

    def work_out(node: str) -> Privacy:
        delta = run.nodes[node].delta
        if delta is None or not reads_private(run, node):
            return Privacy(False, {}, _has_hidden_files(run, node))
        hidden = _hidden_writes(run, delta.writes)
        return Privacy(True, hidden, bool(hidden) or _has_hidden_files(run, node))

    return derive(id, needs, work_out, run.privacy)


def _has_hidden_files(run: Run, id: str) -> bool:
    return any(_of_settled(run, parent).hides_files for parent in run.definitions[id].needs)


def is_hidden_value(run: Run, reference: str) -> bool:
    """Whether the `node.output` of a verified node must be kept from models."""
    return bool(run.task.private) and _of_settled(run, source(reference)[0]).reads and not _is_public(run, reference)


def hidden_list(run: Run, id: str) -> str | None:
    """The hidden output that a `for_each` copy has its item from. The item is in its goal and paths too."""
    loop = run.definitions[id].copy_of
    items = run.planned(loop).for_each if loop else None
    return items if isinstance(items, str) and is_hidden_value(run, items) else None


def why_kept_away(items: str) -> str:
    return (
        f"No model is shown it, as its item is from {items}, which may have been made from private files. "
        f'If a model may see the items, list "{items}" in `public`.'
    )


def reads_private(run: Run, id: str) -> bool:
    """Whether the action of a node whose parents have settled can read private data."""
    if not run.task.private or run.author(id) == "model":
        return False
    node = run.node(id)
    if node.for_each is not None:  # it only gathers the outputs of its copies
        copies = (need for need in run.definitions[id].needs if run.definitions[need].copy_of == id)
        return any(_of_settled(run, copy).reads for copy in copies)
    reads = node.typed_action.reads
    if reads == "files" and (node.sees_private or run.task.includes_git or _has_hidden_files(run, id)):
        return True
    if reads in ("files", "inputs"):
        return any(is_hidden_value(run, reference) for reference in references(run, id))
    return reads == "item" and hidden_list(run, id) is not None


def hidden_files(run: Run, id: str) -> HiddenFiles:
    """What a model must not see in a node's view, besides the files that `private` names."""
    found: HiddenFiles = {}
    if not (run.task.private and _has_hidden_files(run, id)):
        return found
    for ancestor in run.ancestors(id):
        for path, fingerprint in _of_settled(run, ancestor).hidden.items():
            found.setdefault(path, set()).add(fingerprint)
    return found


def hidden_inputs(run: Run, node: Node) -> set[str]:
    """The names of a node's inputs that a model and its commands do not get."""
    return {name for name, reference in node.inputs.items() if is_hidden_value(run, reference)}


def what_is_hidden(run: Run, id: str) -> list[str]:
    """The files and inputs of a node that a model does not get, as `public` would name them."""
    node = run.node(id)
    files = sorted(map(_as_written, hidden_files(run, id)))
    return files + sorted(node.inputs[name] for name in hidden_inputs(run, node))


def advice(run: Run, id: str) -> list[str]:
    """Sentences that say what a model could not see of a failed node, and which key would let it."""
    node, sentences = run.node(id), []
    sees_private = node.sees_private and node.typed_action.reads == "files"
    if sees_private and any(failure.private for failure in run.nodes[id].failures):
        sentences.append(
            "A model is not shown what it printed, as it can read private files. "
            "If it needs none, say `sees_private: false`."
        )
    if names := what_is_hidden(run, id):
        sentences.append(
            f"A model is not shown {some(names, 5)}, which may have been made from private files. "
            "List in `public` whatever it may see."
        )
    return sentences
