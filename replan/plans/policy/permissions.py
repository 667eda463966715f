"""What a model-written action may create and change, judged on its captured delta and never on its text."""

import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice

from replan.common.files import HOME, PREFIX, WORKSPACE, Change
from replan.plans.policy import protected
from replan.plans.policy.check_scripts import Footprint
from replan.plans.spec.checks import Check
from replan.plans.spec.fields import matcher, quoted
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Task
from replan.plans.spec.values import variables

SHOWN = 5
_SPELLED = {WORKSPACE: "", HOME: "$HOME/", PREFIX: "$REPLAN_PREFIX/"}
"""How an author writes each top folder in `writable`."""
_WILDCARD = re.compile(r"(?<!\\)[*?[]")
_MODULE = re.compile(r"(\w+)(?:\.pyc?|(?:\.[\w-]+)?\.so|/__init__\.[\w.-]+|/__main__\.py)")
_PACKAGES = re.compile(r"(?:^|/)(?:site|dist)-packages/|^lib/python[0-9.]*/(?!(?:site|dist)-packages)")
_PROGRAM = re.compile(r"(?:[^/]+/)?s?bin/([^/]+)")
_SYSTEM = ("/usr/", "/lib/", "/lib64/", "/bin/", "/opt/")
_PRIVATE, _SEALED = "is private", "is sealed"
_TO_PRIVATE = "links to private or sealed files"


def always_pinned(node: Node) -> bool:
    """Whether no model may rewrite or remove it. A tool node must have been bound, which fills in its effect."""
    return node.typed_action.waits or node.outside


def _matches(patterns: Iterable[str], path: str) -> bool:
    return matcher(tuple(patterns))(path)


def _pattern_for(path: str) -> str:
    return "/" + re.sub(r"[*?[\]\\]| $", r"\\\g<0>", path)


def _short_pattern_for(path: str) -> str:
    """The pattern without its first slash, unless a pattern cannot start as this path does."""
    pattern = _pattern_for(path)
    return pattern if path[:1] in "!# " else pattern.removeprefix("/")


def _as_matched(path: str, *, folder: bool) -> str:
    """Patterns tell a folder by the slash at its end."""
    return f"{path}/" if folder else path


def _spelled(path: str) -> str:
    top, _, rest = path.partition("/")
    return _SPELLED.get(top, "/") + rest


class _Paths:
    """Paths from the top of the workspace, a few of them with a shell's wildcards. `**` also matches slashes."""

    def __init__(self, paths: set[str]) -> None:
        self._exact = paths
        self._globs: dict[int, list[list[str]]] = {}
        self.folders = {path[: slash.start()] for path in paths for slash in re.finditer("/", path)}
        # Most patterns are a plain path in any folder. There may be thousands, so those are looked up, not matched.
        self._anywhere = {path[3:] for path in paths if path.startswith("**/") and not _WILDCARD.search(path[3:])}
        patterns = [path for path in paths if _WILDCARD.search(path) and path.removeprefix("**/") not in self._anywhere]
        self._deep = {form for path in patterns if "**" in path for form in (path, path.replace("**/", ""))}
        for parts in (path.split("/") for path in patterns):
            self._globs.setdefault(len(parts), []).append(parts)

    def __contains__(self, path: str) -> bool:
        parts = path.split("/")
        return (
            path in self._exact
            or any("/".join(parts[start:]) in self._anywhere for start in range(len(parts)))
            or any(all(map(fnmatchcase, parts, glob)) for glob in self._globs.get(len(parts), ()))
            or any(fnmatchcase(path, pattern) for pattern in self._deep)
        )


@dataclass(frozen=True)
class _Occasion:
    """What is known of one delta as a whole."""

    named: set[str]  # by the file checks of the node being mended
    awaited: set[str]  # by those of its preconditions that ask only that a file is there
    parents: set[str]  # the folders that something changed in
    programs: Collection[str]
    installs: bool  # whether a package manager was at work


class Permissions:
    def __init__(
        self,
        task: Task,
        checks: Iterable[Check],
        *,
        nodes: Iterable[Node] = (),
        params: Mapping[str, object] | None = None,
    ) -> None:
        """`checks` and the checks of `nodes` are all the author's checks in the run.

        A node's checks are read with its variables and the run's `params`, which may say what script they run.
        """
        self._writable = tuple(["**"] if task.writable is None and not task.nodes else task.writable or ())
        self._is_writable = matcher(self._writable)
        self._is_writable_outside = matcher(tuple(each for each in self._writable if each.lstrip("!/")[:1] == "$"))
        self._spelled_out = {
            re.sub(r"\\(.)", r"\1", pattern).lstrip("/") for pattern in self._writable if not _WILDCARD.search(pattern)
        }
        self._is_private = matcher(tuple(task.private))
        self._is_sealed = matcher(tuple(task.sealed))
        self._has_private = bool(task.private or task.sealed)
        self._private_folders = _Paths({pattern.strip("/") for pattern in [*task.private, *task.sealed]}).folders
        self._run = _footprint(checks, nodes, params or {})
        self._scripts, self._decoys = _Paths(self._run.scripts), _Paths(self._run.decoys)
        self._possible_scripts = _Paths(self._run.possible_scripts)

    def scripts(self) -> list[str]:
        """Patterns for the files that the checks run, which a model may neither create nor change."""
        paths = self._run.scripts
        return self._listed(path for path in paths if f"**/{path}" not in paths)

    def possible_scripts(self) -> list[str]:
        """Patterns for the other files that the checks might run. A model may not change those that exist."""
        return self._listed(path for path in self._run.possible_scripts if path not in self._scripts)

    def _listed(self, paths: Iterable[str]) -> list[str]:
        inside = (path for path in paths if path.partition("/")[0] not in ("", ".", ".."))
        return sorted(path for path in inside if not (path in self._spelled_out and self._is_writable(path)))

    def _is_hidden(self, path: str) -> bool:
        return self._is_private(path) or self._is_sealed(path)

    def writable(self, mending: Node) -> list[str]:
        """Patterns for the existing files that a model may change to mend this node. They go into its prompt."""
        named = sorted(path for path in _named(mending, sealed=False) if not self._is_hidden(path))
        return list(dict.fromkeys([*self._writable, *(_pattern_for(path)[1:] for path in named)]))

    def refuse(self, changes: Sequence[Change], mending: Node, *, programs: Collection[str] = ()) -> str | None:
        """Why a model-written action may not leave this delta, or None. `programs` are those on the system's PATH."""
        occasion = _Occasion(
            named=_named(mending, sealed=True),
            awaited={path for check in mending.requires if (path := check.typed.checked_file)},
            parents={change.path.rpartition("/")[0] for change in changes},
            programs=frozenset(programs),
            installs=any(_matches(protected.PACKAGE_RECORDS, change.path) for change in changes),
        )
        judged = ((change, self._objection(change, occasion)) for change in changes)
        barred = list(islice(((change, why) for change, why in judged if why), SHOWN + 1))
        return _sentence(barred) if barred else None

    def _objection(self, change: Change, occasion: _Occasion) -> str | None:
        top, _, path = change.path.partition("/")
        folder = change.kind == "folder"
        either = _as_matched(path, folder=change.kind != "file")  # a link may stand for a folder
        if top == WORKSPACE and self._is_private(either):
            return _PRIVATE
        if top == WORKSPACE and self._is_sealed(either):
            return _SEALED
        if change.target is not None and self._leads_to_private(change.target):
            return _TO_PRIVATE
        if top == HOME and _matches(protected.CACHES, _as_matched(path, folder=folder)):
            return None
        spelled = _spelled(change.path)
        is_writable = self._is_writable if top == WORKSPACE else self._is_writable_outside
        writable = is_writable(_as_matched(spelled, folder=folder))
        if writable and spelled in self._spelled_out:
            return None
        if top == WORKSPACE and _escapes(path, change.target):
            return "links out of the workspace"
        if top == WORKSPACE and path in (
            occasion.awaited | occasion.named if change.before is None else occasion.named
        ):
            return None
        if top == WORKSPACE and change.before is None and path in self._decoys:
            return "a check would pick up"
        if folder and (change.before is None or (change.after is None and change.path in occasion.parents)):
            return None  # What it holds is judged path by path.
        why = (
            self._in_workspace(path, change, occasion)
            if top == WORKSPACE
            else self._outside(top, path, change, occasion)
        )
        if why is None and not (change.before is None or change.by_model or writable):
            return "is not writable"
        return why

    def _in_workspace(self, path: str, change: Change, occasion: _Occasion) -> str | None:
        either = _as_matched(path, folder=change.kind != "file")  # a link may stand for a folder
        new = change.before is None or change.by_model
        if _matches(protected.INSTALLED, either):
            if not new:
                return "belongs to an installed package"
            if occasion.installs or "bin/python" in path:
                return self._in_packages(path, occasion)
        if path in self._scripts or (change.kind == "link" and path in self._scripts.folders):
            return "is run or read by a check's command"
        if not new and self._might_be_run(path):
            return "might be run by a check's command"
        if _matches(protected.INSTALLED, either):
            return self._in_packages(path, occasion)
        if _matches(protected.TESTS, either) and not (new and _matches(protected.BUILT, either)):
            return "is a test"
        if _matches(protected.CI, either):
            return "belongs to CI or git"
        if _matches(protected.RUNNER_HOOKS + protected.PYTHON_HOOKS, path):
            return "is a runner's hook or configuration"
        parts = path.split("/")
        if change.kind == "link" and "." not in parts[-1]:  # it may stand for a package
            parts.append("__init__.py")
        for depth in range(max(len(parts) - 2, 0), len(parts)):
            module = _MODULE.fullmatch("/".join(parts[depth:]))
            if module and ("/".join(parts[:depth]) or ".") in self._run.roots and _is_taken(module[1]):
                return f"shadows the module {module[1]}"
        return None

    def _might_be_run(self, path: str) -> bool:
        """Whether a check may run this file. A launcher may add the suffix itself, as `node verify` does."""
        stem, _, suffix = path.rpartition(".")
        if suffix in protected.SCRIPT_SUFFIXES and stem in self._run.possible_scripts:
            return True
        return path in self._possible_scripts

    def _outside(self, top: str, path: str, change: Change, occasion: _Occasion) -> str | None:
        """In the home folder or the prefix, which a model may add to so as to install what is missing."""
        either = _as_matched(path, folder=change.kind != "file")
        if _matches(protected.HOME_HOOKS if top == HOME else protected.PREFIX_HOOKS, either):
            return "is read when programs start"
        if change.kind == "link" and re.fullmatch(r"(\.local/?)?(s?bin|lib(/python[0-9.]*(/\w+-packages)?)?)?", path):
            return "would move where programs and packages are found"
        if program := _PROGRAM.fullmatch(path):
            if program[1] in occasion.programs:
                return f"shadows the system's {program[1]}"
            if program[1] in self._run.programs and not occasion.installs:
                return "is run by a check, and came from no package"
        return self._in_packages(path, occasion)

    def _in_packages(self, path: str, occasion: _Occasion) -> str | None:
        """Python reads hooks and finds modules only at the top of a folder of packages."""
        *above, inside = _PACKAGES.split(path)
        if not above:
            return None
        if occasion.installs and _matches(protected.PACKAGED_HOOKS, inside):
            return None
        if _matches(protected.PYTHON_HOOKS, inside.partition("/")[0]):
            return "is read when Python starts"
        if not (module := _MODULE.fullmatch(inside)):
            return None
        name = module[1]
        if name in sys.stdlib_module_names or (name in ("pytest", "_pytest") and "pytest" in occasion.programs):
            return f"shadows the module {name}"
        return None if occasion.installs else "only a package manager may write"

    def _leads_to_private(self, target: str) -> bool:
        """A check would read through such a link. Other links may lead up to it, so any tail of the target counts."""
        parts = [part for part in posixpath.normpath(target).split("/") if part not in ("", ".", "..")]
        if not parts:  # a folder above the link
            return self._has_private
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return any(self._is_hidden(tail + "/") or tail in self._private_folders for tail in tails)


def _named(node: Node, *, sealed: bool) -> set[str]:
    """The files that a node's action and checks name. `sealed` says whether its sealed checks count.

    A precondition that a file is there names the node's input, which mending the node gives no right to change.
    """
    checks = [*node.ensures, *(check for check in node.requires if check.strong or check.absent)]
    checks = [check for check in checks if sealed or not check.sealed]
    return {
        path for path in (node.typed_action.generated_file, *(check.typed.checked_file for check in checks)) if path
    }


def _footprint(checks: Iterable[Check], nodes: Iterable[Node], params: Mapping[str, object]) -> Footprint:
    """What all these checks run. A command that many nodes share is read once."""
    with_nodes: list[tuple[Check, Node | None]] = [(check, None) for check in checks]
    with_nodes += [(check, node) for node in nodes for check in (*node.requires, *node.ensures)]
    footprint, seen, of_params = Footprint(), set(), variables("PARAM", params)
    for check, node in with_nodes:
        command = check.typed.protected_command
        if command is None:
            continue
        env = node.env if node else {}
        given = [*of_params.items(), *((name, "") for name in check.secrets)]
        if node and isinstance(node.for_each, list):
            given += [pair for item in node.for_each for pair in variables("INPUT", {"item": item}).items()]
        if (key := (command, tuple(env.items()), tuple(given))) not in seen:
            seen.add(key)
            footprint.add(command, env=env, given=given)
    return footprint


def _is_taken(module: str) -> bool:
    return module in sys.stdlib_module_names or module in protected.RUNNER_MODULES


def _escapes(path: str, target: str | None) -> bool:
    """Such a link would dangle in the user's folder, or lead a check to a file that is no part of the result."""
    if target is None or _matches(protected.INSTALLED, path):
        return False
    resolved = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return resolved.partition("/")[0] in ("", "..") and not resolved.startswith(_SYSTEM)


def _sentence(barred: list[tuple[Change, str]]) -> str:
    def verb(change: Change) -> str:
        return "create" if change.before is None else "delete" if change.after is None else "change"

    shown = barred[:SHOWN]
    what = "; ".join(f"{verb(change)} {quoted(_spelled(change.path))}, which {why}" for change, why in shown)
    sentence = f"A model-written action may not {what}{'; and more' if barred[SHOWN:] else ''}."
    if allowable := [_spelled(change.path) for change, why in shown if why not in (_PRIVATE, _SEALED, _TO_PRIVATE)]:
        names = ", ".join(quoted(_short_pattern_for(path)) for path in allowable)
        sentence += f" To allow it, the task's author can add {names} to writable."
    return sentence
