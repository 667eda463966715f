"""The paths in the workspace that the names in a command stand for, given the folder that the command is in."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from replan.common.files import WORKSPACE
from replan.plans.policy.known_programs import FOLDER_OPTIONS, SCRIPT_OPTIONS, option_values
from replan.plans.policy.protected import BUILD_FILES, PYTEST_SETTINGS
from replan.plans.policy.shell_statements import ANYTHING, OUTPUT, choices

_MAX_PATH = 4000
_CHECKING_TARGETS = re.compile(r"(test|check|lint|verify|validate|ci)s?([-_].*)?")


@dataclass
class RunFiles:
    """Paths are from the top of the workspace, and may hold wildcards. `**` also matches slashes."""

    scripts: set[str] = field(default_factory=set)  # neither to be created nor changed
    possible_scripts: set[str] = field(default_factory=set)  # not to be changed, if the author has such a file
    decoys: set[str] = field(default_factory=set)  # not to be created: they would be taken for something that is run
    programs: set[str] = field(default_factory=set)  # found on PATH
    roots: set[str] = field(default_factory=lambda: {".", "src"})  # folders that Python imports from


@dataclass(frozen=True)
class Place:
    """Where a command is. What the command runs there is added to `found`."""

    found: RunFiles
    folder: str = "."
    anywhere: bool = False  # whether the command may also be in any other folder

    def entering(self, target: str, *, maybe: bool) -> "Place":
        """The place after `cd TARGET`. `maybe` says that this depends on a condition."""
        if target == "-" or ANYTHING in target or OUTPUT.search(target):
            return replace(self, anywhere=True)
        self.found.roots.update(choices(self.path(target)))
        return replace(self, folder=self.path(target), anywhere=self.anywhere or maybe)

    def path(self, name: str) -> str:
        path = posixpath.normpath(posixpath.join(self.folder, name))[:_MAX_PATH]
        return path.removeprefix(f"/replan/{WORKSPACE}/")  # where the sandbox mounts it

    def paths(self, name: str) -> list[str]:
        """All the paths that a name may stand for."""
        name = OUTPUT.sub(ANYTHING, name)
        paths = choices(self.path(name))
        if self.anywhere or name.startswith(ANYTHING):
            tails = (re.sub(r"^(\*\*/|\.\./)+", "", posixpath.normpath(each)) for each in choices(name))
            paths += [f"**/{tail}"[:_MAX_PATH] for tail in tails if not tail.startswith("/")]
        return paths

    def script(self, name: str) -> None:
        self.found.scripts.update(self.paths(name))
        self.found.roots.update(choices(posixpath.dirname(self.path(name.removeprefix("**/"))) or "."))
        if name.endswith(".py"):  # Python would run a folder of that name too
            self.found.decoys.add(self.path(f"{name}/__main__.py"))
        if name.endswith(".sh"):  # it may well run pytest, which a new file of settings could tell to run nothing
            self.found.decoys.update(map(self.path, PYTEST_SETTINGS))

    def any_script(self, suffixes: Iterable[str]) -> None:
        """Note that a script is run whose name is not known at all."""
        self.found.possible_scripts.update(f"**/*.{suffix}" for suffix in suffixes)

    def module(self, name: str) -> None:
        """Note the files that `python -m NAME` may run."""
        parts = name.split(".")
        for root in (".", "src"):
            base = posixpath.join(root, *parts)
            self.found.scripts.update(self.paths(f"{base}.py"), self.paths(f"{base}/__main__.py"))
            for length in range(1, len(parts) + 1):
                package = self.path(posixpath.join(root, *parts[:length]))
                self.found.decoys.update((f"{package}/__init__.*", f"{package}.py", f"{package}.pyc", f"{package}.*so"))

    def runner(self, program: str, arguments: list[str]) -> list[str]:
        """Note a runner's own build and configuration files, and give the scripts that its arguments name."""
        folder = next(option_values(arguments, FOLDER_OPTIONS), ".") if program in BUILD_FILES else "."
        scripts = [posixpath.join(folder, word) for word in option_values(arguments, SCRIPT_OPTIONS.get(program, ()))]
        for name in BUILD_FILES.get(program, ()):
            self.found.scripts.update(self.paths(posixpath.join(folder, name)))
        if program in ("make", "gmake"):  # `touch test` makes `make test` say that it is up to date
            targets = filter(_CHECKING_TARGETS.fullmatch, arguments)
            self.found.decoys.update(self.path(posixpath.join(folder, target)) for target in targets)
        if program in ("pytest", "unittest"):
            for name in (each.partition("::")[0] for word in arguments for each in choices(word)):
                self._tests(name, program)
                if name.endswith(".py"):
                    scripts.append(name)
        return scripts

    def _tests(self, word: str, runner: str) -> None:
        is_module = word != "discover" and not word.endswith(".py") and re.fullmatch(r"\w+(\.\w+){0,20}", word)
        if runner == "unittest" and is_module:
            parts = word.split(".")
            for end in range(len(parts)):
                self.found.scripts.update(self.paths("/".join(parts[: end + 1]) + ".py"))
        if runner == "pytest" and not word.startswith("-"):  # it takes the settings nearest to what it is given
            parts = word.split("/")[:20]
            for end in range(len(parts)):
                for name in PYTEST_SETTINGS:
                    self.found.scripts.update(self.paths("/".join([*parts[: end + 1], name])))
