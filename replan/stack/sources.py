"""Where a worker's code comes from, found without importing any of it, so that a change to it can be noticed."""

import contextlib
import importlib.util
import os
import re
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from replan.plans.errors import Refused

_IMPORTS = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def python_path() -> list[str]:
    """PYTHONPATH, made absolute. An empty entry would mean the current folder, and is there only by accident."""
    return [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def tool_folders(tools: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """For each module that is not on PYTHONPATH, the first of the candidate folders that holds it."""
    importlib.invalidate_caches()
    folders = []
    for top in _tops(tools):
        if PathFinder.find_spec(top, python_path()):
            continue
        if folder := next((folder for folder in candidates if PathFinder.find_spec(top, [folder])), None):
            folders.append(folder)
        elif not (top and importlib.util.find_spec(top)):
            raise Refused(
                f'REPLAN_TOOLS names the module "{top}", which is not in this folder, on PYTHONPATH or installed. '
                "Name modules as `import` does, with commas between."
            )
    return list(dict.fromkeys(folders))


def location(module: str, path: Sequence[str]) -> str | None:
    """The file or folder that a module's top package has in the first of these folders to hold it."""
    spec = PathFinder.find_spec(module.partition(".")[0], path)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return os.path.realpath(place) if place else None


def exists(module: str, path: Sequence[str]) -> bool:
    """Whether a module's top package is in one of these folders, or is installed."""
    return bool(location(module, path) or importlib.util.find_spec(module.partition(".")[0]))


def tool_files(tools: Sequence[str], folders: Sequence[str]) -> set[Path]:
    """The tools' source, and that of the user's other modules which it imports."""
    path = [*python_path(), *folders]
    seen = set(_tops(tools))
    specs = [spec for top in seen for spec in (PathFinder.find_spec(top, path), importlib.util.find_spec(top))]
    ahead = [file for spec in specs for file in _files(spec)]
    files = set()
    while ahead:
        files.add(file := ahead.pop())
        for name in _imported(file) - seen:
            seen.add(name)
            ahead += _files(PathFinder.find_spec(name, path))
    return files


def own_files() -> list[Path]:
    return _files(importlib.util.find_spec("replan"))


def stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Enough to tell that a file has changed, at the cost of one `stat`."""
    found = []
    for file in sorted(files):
        with contextlib.suppress(OSError):
            status = file.stat()
            found.append((str(file), status.st_size, status.st_ctime_ns))
    return found


def _tops(modules: Iterable[str]) -> list[str]:
    return [module.partition(".")[0] for module in modules]


def _files(spec: ModuleSpec | None) -> list[Path]:
    """A module's source. Links are followed, so that the way by which it is reached makes no difference."""
    if spec and spec.submodule_search_locations:
        return [file for folder in spec.submodule_search_locations for file in Path(folder).resolve().rglob("*.py")]
    return [Path(spec.origin).resolve()] if spec and spec.origin else []


def _imported(file: Path) -> set[str]:
    try:
        statements = _IMPORTS.findall(file.read_text(encoding="latin-1"))
    except OSError:
        return set()
    return set(_tops(name for one, several in statements for name in (one or several).replace(",", " ").split()))
