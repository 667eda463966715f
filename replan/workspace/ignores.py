"""Which paths of the user's folder stay out of a workspace: the rules of `.gitignore` files, and `include`."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

GIT = ".git"


class Rule(NamedTuple):
    base: str  # the folder of its file, with a slash at the end
    regex: re.Pattern[str]
    folders_only: bool
    ignores: bool

    def names(self, path: str, is_folder: bool) -> bool:
        # pathspec also matches what lies beneath a match, and marks that with a group. Git judges each path alone.
        match = self.regex.search(path[len(self.base) :])
        return match is not None and match.lastgroup is None and (is_folder or not self.folders_only)


def rules_in(folder: Path) -> list[Rule]:
    file = folder / ".gitignore"
    if os.path.islink(file) or not os.path.isfile(file):
        return []
    rules = []
    for line in os.fsdecode(file.read_bytes()).removeprefix("\ufeff").replace("\r\n", "\n").split("\n"):
        folders_only = line.rstrip(" ").endswith("/")
        try:
            regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(line.rstrip(" ")[:-1] if folders_only else line)
            if regex is not None:
                rules.append(Rule(os.path.join(folder, ""), re.compile(regex, re.DOTALL), folders_only, bool(ignores)))
        except (ValueError, re.error):
            continue  # to git, a malformed pattern matches nothing
    return rules


def rules_above(folder: Path) -> list[Rule]:
    """The rules that the repository around a folder has for it. None, if they leave out the folder itself."""
    above = []
    while not os.path.lexists(folder / GIT):
        if folder == folder.parent:
            return []
        above.append(folder)
        folder = folder.parent
    rules: list[Rule] = []
    for step in reversed(above):
        rules += rules_in(step.parent)
        if is_ignored(rules, str(step), is_folder=True):
            return []
    return rules


def is_ignored(rules: Sequence[Rule], path: str, is_folder: bool) -> bool:
    return next((rule.ignores for rule in reversed(rules) if rule.names(path, is_folder)), False)


class Include:
    """The task's `include`. Paths are relative to the workspace."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._spec = GitIgnoreSpec.from_lines(patterns)
        self._patterns = [pattern.rstrip("/ ") for pattern in patterns if not pattern.startswith("!")]

    def names(self, path: str, is_folder: bool) -> bool:
        return bool(self._patterns) and self._spec.match_file(f"{path}/" if is_folder else path)

    def reaches_into(self, folder: str) -> bool:
        """Whether a folder that stays out must still be searched. `.git` is, only for a pattern that spells it."""
        names = folder.split("/")
        for pattern in self._patterns:
            parts = pattern.lstrip("/").split("/")
            if GIT in names and GIT not in parts:
                continue
            if "/" not in pattern or "**" in parts or "\\" in pattern:
                return True
            if len(parts) > len(names) and all(map(fnmatchcase, names, parts)):
                return True
        return False
