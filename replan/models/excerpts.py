"""Which files a prompt shows, and which part of each. All of it is bounded, whatever the size of the workspace."""

import heapq
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

from replan.common.files import WORKSPACE
from replan.plans.recovery.brief import Brief
from replan.workspace.entries import MOUNT

MAX_NAMED = 4
MAX_LISTED = 40
_MAX_PATH = 120
_MAX_LINE = 200
_PATH = re.compile(r"[\w.+@/-]+")
_QUOTED = re.compile(r"""(?=['"]([^'"\n]{1,200})['"])""")
_WORD = re.compile(r"[a-z0-9]{3,}")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".log")
_BUILD_FILES = ("Makefile", "CMakeLists.txt", "meson.build", "pyproject.toml", "package.json", "Cargo.toml")
_ABSENT = re.compile("no such file or directory|directory nonexistent|non-existent directory", re.IGNORECASE)
_OPTION = re.compile(r"(?<!\S)-[A-Z]")  # as in -Iinclude and -Llib
_BINARY = (".o", ".a", ".so", ".pyc", ".gz", ".zip", ".tar", ".png", ".jpg", ".pdf", ".db", ".sqlite", ".parquet")


def named_files(brief: Brief, files: Sequence[str]) -> list[str]:
    """The few files that the failure, the action, the checks or the goal name, in that order.

    A folder that they name is shown by its build file, or by one of its tables.
    """
    names = [name for text in _evidence(brief) for name in _names(text)]
    folders = {name.rstrip("/") for text in _evidence(brief) for name in _names(_OPTION.sub(" ", text))}
    samples: dict[str, str] = {}
    endings = {name.rpartition("/")[2] for name in names}
    candidates: dict[str, list[str]] = {}
    for path in files:
        folder, _, ending = path.rpartition("/")
        if folder in folders and (ending in _BUILD_FILES or (ending.endswith(_TABLES) and folder not in samples)):
            samples[folder] = path
        if ending in endings and not path.endswith(_BINARY) and not folder.endswith(".egg-info"):
            candidates.setdefault(ending, []).append(path)
    found: dict[str, None] = {}
    for name in dict.fromkeys(names):
        if path := _meant(name, candidates.get(name.rpartition("/")[2], [])):
            found[path] = None
            if len(found) == MAX_NAMED:
                break
    # A build tool seldom names its configuration when it fails, and the author has said that this may be at fault.
    suspects = [name for name in _BUILD_FILES if name in brief.writable and name in files]
    return list(found | dict.fromkeys([*samples.values(), *suspects]))[:MAX_NAMED]


def missing_folder(brief: Brief, folders: Container[str]) -> str | None:
    """The folder of a path that the failure did not find, if that is what is missing. Errors seldom say so."""
    lines = [line for tried in brief.tried[-1:] for line in tried.output[-4000:].split("\n") if _ABSENT.search(line)]
    for name in _names(lines[-1]) if lines else ():
        folder = name.removeprefix(f"{MOUNT}/{WORKSPACE}/").rpartition("/")[0]
        if _PATH.fullmatch(folder) and folder[0] not in "/." and len(folder) <= _MAX_PATH and folder not in folders:
            return folder
    return None


def _meant(name: str, paths: list[str]) -> str:
    """The file that a name stands for. It may be absolute, or relative to a folder that the command changed to."""
    if whole := [path for path in paths if name == path or (name[0] == "/" and name.endswith(f"/{path}"))]:
        return max(whole, key=len)
    partial = [path for path in paths if path.endswith(f"/{name}")]
    return partial[0] if len(partial) == 1 and "." in name else ""


def listing(brief: Brief, files: Sequence[str]) -> list[str]:
    """First the paths that share most words with the failure, then the shallowest."""
    words = {word for text in _evidence(brief) for word in _WORD.findall(text.lower())}
    words |= {stem for word in words for stem in (f"lib{word}", word[1:], f"lib{word[1:]}")}  # -lfoo is libfoo

    def rank(path: str) -> tuple[int, int, str]:
        return -len(words.intersection(_WORD.findall(path.lower()))), path.count("/"), path

    chosen: list[str] = []
    crowd: dict[str, int] = {}
    ranked = heapq.nsmallest(5000, (path for path in files if len(path) <= _MAX_PATH), key=rank)
    for path in ranked:
        folder = path.rpartition("/")[0]
        crowd[folder] = crowd.get(folder, 0) + 1
        if len(files) <= MAX_LISTED or crowd[folder] <= MAX_LISTED // (4 if folder else 2):  # no folder takes it all
            chosen.append(path)
    return sorted(chosen[:MAX_LISTED])


def excerpt(path: str, text: str, failure: str, limit: int) -> str:
    """Whole lines, around the one that the failure names or quotes, or else from the top."""
    if "\x00" in text:
        return ""
    lines = [line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}[...]" for line in text.rstrip().split("\n")]
    named = re.findall(re.escape(path.rpartition("/")[2]) + r"""(?:", line |: line |:|\()(\d{1,9})""", failure)
    number = int(named[-1]) if named else 0
    start = end = number - 1 if 0 < number <= len(lines) else _quoted_line(path, lines, failure)
    most = min(4, len(lines)) if path.endswith(_TABLES) else len(lines)  # a few rows show a table's shape
    size = 0
    while end - start < most:
        upward = start > 0 and (end == len(lines) or (end - start) % 2 == 1)
        size += len(lines[start - 1 if upward else end]) + 1
        if size > limit:
            break
        start, end = (start - 1, end) if upward else (start, end + 1)
    before = [f"[... from line {start + 1}]"] if start else []
    return "\n".join([*before, *lines[start:end], *(["[...]"] if end < len(lines) else [])])


def _quoted_line(path: str, lines: list[str], failure: str) -> int:
    """In a build file, the only line that has a word which the failure quotes. Otherwise the first line."""
    if path.rpartition("/")[2] in _BUILD_FILES:
        for word in reversed(re.findall(r"""['"`]([\w./-]{3,80})['"`]""", failure[-4000:])):
            if len(found := [at for at, line in enumerate(lines) if word in line]) == 1:
                return found[0]
    return 0


def _evidence(brief: Brief) -> list[str]:
    node = brief.node
    texts = [text for tried in brief.tried[-1:] for text in (tried.output[-4000:], tried.summary)]
    texts += [node.typed_action.command or "", node.typed_action.written_file or ""]
    checks = [check for check in [*node.requires[:10], *node.ensures[:10]] if not check.sealed]
    if node.action:  # a check's script that played no part in the failure only distracts
        checks = [check for check in checks if check.typed.checked_file]
    texts += [text for check in checks for text in _strings(check.plain())]
    texts += [node.goal, *brief.hints[-3:], *([brief.task_goal] if brief.want == "plan" else [])]
    return [text[:4000] for text in texts]


def _strings(fields: dict[str, Any]) -> Iterator[str]:
    return (fields[key] for key in ("file", "run") if key in fields)


def _names(text: str) -> list[str]:
    names = [text, *_QUOTED.findall(text), *(name.rstrip(".") for name in _PATH.findall(text))]
    return [name.removeprefix("./") for name in names if name.removeprefix("./")]
