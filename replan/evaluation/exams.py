"""A suite as exams: each is a task, and the checks that are held out from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import yaml
from msgspec import Struct

from replan.client.tasks import read_task
from replan.evaluation.suites import Problem, problems
from replan.plans.errors import Refused
from replan.plans.loading import parse
from replan.plans.spec.fields import quoted
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Task
from replan.plans.state.records import Json

T = TypeVar("T")

HELD_OUT, CHECKS = "held-out", "checks.yaml"
_SUFFIXES = (".yaml", ".yml", ".json")


class Exam(Struct, frozen=True):
    name: str
    task: Task
    base: Path | None  # that its workspace is relative to
    held_out: Path | None = None  # a folder that is put into a result, as `held-out/`, to judge it
    checks: list[Json] = []
    is_blind: bool = True  # false if the run is put to these same checks, which then say nothing new of its result

    @property
    def last_word(self) -> Node | None:
        """The only `generate` node, if nothing follows it. Each of its candidates is then a whole result."""
        node, *others = (each for each in self.task.nodes if each.generate)
        followed = any(node.id in each.needs for each in self.task.nodes)
        return None if others or followed or node.for_each is not None else node


def _of_problem(problem: Problem, base: Path, sealed: bool) -> Exam:
    task = problem.task(base / "workspace", held_out=sealed).model_copy(update={"workspace": "workspace"})
    (base / HELD_OUT).mkdir()
    (base / HELD_OUT / "judge.py").write_text(problem.held_out, encoding="utf-8")
    checks = [problem.check(f"{HELD_OUT}/judge.py").plain()]
    return Exam(problem.id, task, base, base / HELD_OUT, checks, is_blind=not sealed)


def _read_checks(path: Path) -> list[Json]:
    try:
        listed = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise Refused(f"{path} cannot be read: {error}. It must list the held-out checks.") from None
    checks = parse({"goal": "Held-out checks", "workspace": ".", "accept": listed}, str(path)).accept
    if any(check.operator for check in checks):
        raise Refused(f"{path}: an evaluation has no operator to ask. Remove that check.")
    return [check.plain() for check in checks]


def _check_fit(path: Path, task: Task) -> None:
    if not any(node.generate for node in task.nodes):
        raise Refused(f"{path} has no generate node, so every strategy would do the same. Add one, or move the file.")
    for node in task.nodes:
        if node.outside or node.typed_action.waits:
            raise Refused(
                f"{path}: node {quoted(node.id)} has an outside effect, an approval or a wait, and an evaluation runs "
                "each task many times, unattended. Remove the node."
            )


def _of_file(path: Path, suite: Path) -> Exam:
    task, base = read_task(path)
    _check_fit(path, task)
    name = str(path.relative_to(suite).with_suffix("")).removesuffix("/task")
    held_out = path.with_suffix(f".{HELD_OUT}")
    if not held_out.exists():
        return Exam(name, task, base)
    source = task.workspace if isinstance(task.workspace, str) else task.workspace and task.workspace.git
    if source and held_out.resolve().is_relative_to((path.parent / Path(source).expanduser()).resolve()):
        raise Refused(f"{held_out} is inside the task's workspace, where the run would see it. Move the workspace.")
    return Exam(name, task, base, held_out.resolve(), _read_checks(held_out / CHECKS))


def _chosen(found: Sequence[T], suite: Path, offset: int, limit: int | None) -> Sequence[T]:
    if not found:
        raise Refused(f"{suite} holds no task. Name JSON Lines, or a folder with NAME.yaml or NAME/task.yaml files.")
    if offset >= len(found):
        raise Refused(f"--offset {offset} passes over all the tasks of {suite}, which has {len(found):,}.")
    return found[offset:][:limit]


def _distinct(found: list[Exam], suite: Path) -> list[Exam]:
    seen: dict[str, Exam] = {}
    for exam in found:
        if seen.setdefault(exam.name, exam) is not exam:
            raise Refused(f"{suite} has two tasks named {quoted(exam.name)}. Rename one.")
    return found


@contextmanager
def exams(suite: Path, *, offset: int = 0, limit: int | None = None, sealed: bool = False) -> Iterator[list[Exam]]:
    """All are read before any runs. The workspaces of JSON Lines last as long as the context does."""
    if suite.is_dir():
        if sealed:
            raise Refused("--sealed is for JSON Lines. A task file names its own sealed checks.")
        paths = sorted(path for end in _SUFFIXES for name in ("*", "*/task") for path in suite.glob(name + end))
        yield _distinct([_of_file(path, suite) for path in _chosen(paths, suite, offset, limit)], suite)
        return
    chosen = _chosen(problems(suite), suite, offset, limit)
    with TemporaryDirectory(prefix="replan-eval-") as scratch:
        yield _distinct([_of_problem(each, Path(scratch, str(at)), sealed) for at, each in enumerate(chosen)], suite)
