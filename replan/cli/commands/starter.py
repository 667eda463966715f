"""The command that writes a first task."""

from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from replan.cli.display import words
from replan.cli.display.output import report, say
from replan.cli.options import AsJson
from replan.plans.errors import Refused
from replan.plans.loading import json_schema

SCHEMA = "replan.schema.json"
STARTER = f"""\
# yaml-language-server: $schema=./{SCHEMA}
goal: Count the words of a greeting

# workspace: .        # The folder that nodes work on, as a copy. Left out, they start from an empty one.
# writable: [src/]    # The existing files that a model may change.

nodes:
  - id: greet
    run: echo "hello, world" > greeting.txt
    ensures:          # A check on content lets a model mend the node if it fails.
      - file: greeting.txt
        contains: hello

  - id: count
    needs: greet      # It runs after that node, and sees its files.
    run: wc -w < greeting.txt > count.txt
    ensures:
      - run: test "$(cat count.txt)" -gt 0

accept:               # What must hold at the end.
  - run: test "$(cat count.txt)" = 2
"""


def _task_file(path: Path) -> Path:
    if path.is_dir() or not path.suffix:
        return path / "task.yaml"
    if path.suffix not in (".yaml", ".yml"):
        raise Refused(f"{path}: the starter task is YAML. Name a .yaml file, or a folder.")
    return path


def _create(file: Path, text: str) -> bool:
    """False if anything has that name, even a link that leads nowhere."""
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        return False
    return True


def init(
    path: Annotated[Path, Parameter(help="The file to write, or its folder (task.yaml).")] = Path("task.yaml"),
    /,
    *,
    json: AsJson = False,
) -> None:
    try:
        task = _task_file(path)
        schema = task.with_name(SCHEMA)
        task.parent.mkdir(parents=True, exist_ok=True)
        if not _create(task, STARTER):
            raise Refused(f"{task} exists, and is left as it is. Name another file: replan init other.yaml")
        if not _create(schema, dumps(json_schema(), indent=2) + "\n"):
            say(f"{schema} exists, and is left as it is. `replan schema` prints the current one.")
    except OSError as error:
        raise Refused(f"{error.filename or path} cannot be written ({error.strerror}). Name another place.") from None
    run = words.command("run", str(task))
    report(json, {"task": str(task), "schema": str(schema)}, f"Wrote {task}. Run it with: {run}")
