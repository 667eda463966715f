"""What a check's command runs, as far as its text tells: scripts, build files and programs, but not their data."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from replan.plans.files import WORKSPACE
from replan.plans.protected import BUILD_FILES, PYTEST_SETTINGS
from replan.plans.shell import tokens, unquoted

_MAX_NESTING, _MAX_PATH = 8, 4000
_SHELLS = {"bash", "sh", "dash", "zsh", "ksh", "source", "."}
_INTERPRETERS = {
    **dict.fromkeys(_SHELLS, ("-c", "-o -O -eo -euo -euxo")),
    **dict.fromkeys(("python", "pypy"), ("-c", "-W -X")),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node", "deno", "bun"), ("-e -p --eval --print", "")),
    **dict.fromkeys(("ruby", "perl", "lua", "Rscript", "julia"), ("-e -E -ne -pe", "-I")),
    **dict.fromkeys(("java", "tclsh", "pwsh", "bats", "expect"), ("", "-cp -classpath")),
    "php": ("-r", "-d"),
}
"""For each: the options that give it code in place of a script, and the other options that take a value."""
_SCRIPT_OPTIONS = {
    **dict.fromkeys(("awk", "gawk", "sed", "psql", "jq", "make", "gmake", "ninja", "just", "mvn"), "-f --file"),
    **dict.fromkeys(("pytest", "ruff", "mypy", "eslint", "jest", "vitest", "tox"), "-c --config --config-file"),
    "cmake": "-P",
    "sqlite3": "-init",
}
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--test-dir")
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "time", "export"}
_WRAPPERS = {"env", "exec", "command", "timeout", "nice", "nohup", "stdbuf", "xargs", "xvfb-run", "valgrind", "npx"}
_LAUNCHERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "coverage", "bundle", "deno", "bun", "go"}
"""Each runs what follows its `run` or `exec`."""
_WRAPPER_VALUES = {"-u", "-s", "-k", "-n", "-I", "-P", "--with", "--python", "--extra", "--group"}
_CHECKING_TARGETS = re.compile(r"(test|check|lint|verify|validate|ci)s?([-_].*)?")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)[^{}]*\})")
_SUBSTITUTION = re.compile(r"\$\((.*)\)|`([^`]*)`", re.DOTALL)


@dataclass
class Footprint:
    """Paths are from the top of the workspace, and may hold wildcards."""

    scripts: set[str] = field(default_factory=set)  # neither to be created nor changed
    decoys: set[str] = field(default_factory=set)  # not to be created: they would be taken for something that is run
    programs: set[str] = field(default_factory=set)  # found on PATH
    roots: set[str] = field(default_factory=lambda: {".", "src"})  # folders that Python imports from

    def add(self, command: str) -> None:
        _Reader(self).read(command)


@dataclass
class _Reader:
    found: Footprint
    folder: str = "."
    depth: int = 0
    variables: dict[str, str] = field(default_factory=lambda: {"PWD": ".", "HOME": "/", "REPLAN_PREFIX": "/"})

    def read(self, command: str) -> None:
        words: list[str] = []
        piped: list[str] = []  # files that may reach the command's standard input
        folders: list[str] = []
        redirection = ""
        for kind, text in [*tokens(command), ("operator", ";")]:
            if kind == "word":
                if "$(" in text or "`" in text:
                    self._substitute(text)
                if redirection == "<":
                    piped.append(self._expand(text))
                elif not redirection:
                    words.append(self._expand(text))
                redirection = ""
            elif kind == "operator" and re.search("[<>](?![(])", text):
                redirection = text
            elif kind == "operator":
                self._command(words, piped)
                piped = words[1:] if text == "|" and words[:1] == ["cat"] else []
                words, redirection = [], ""
                if text.endswith("("):
                    folders.append(self.folder)
                elif text == ")" and folders:
                    self.folder = folders.pop()

    def _nested(self, command: str) -> None:
        if self.depth < _MAX_NESTING:
            _Reader(self.found, self.folder, self.depth + 1, self.variables).read(command)

    def _substitute(self, word: str) -> None:
        if not word.startswith("'") and (inner := _SUBSTITUTION.search(word)):
            self._nested(inner[1] or inner[2] or "")

    def _expand(self, word: str) -> str:
        """A variable that the command itself has not set could be anything."""
        word = unquoted(word).replace("$(pwd)", ".")
        return _VARIABLE.sub(lambda match: self.variables.get(match[1] or match[2], "*")[:300], word)

    def _path(self, word: str) -> str:
        path = posixpath.normpath(posixpath.join(self.folder, word))[:_MAX_PATH]
        return path.removeprefix(f"/replan/{WORKSPACE}/")  # where the sandbox mounts it

    def _script(self, word: str) -> None:
        if word.strip("*/-"):
            self.found.scripts.add(path := self._path(word))
            self.found.roots.add(posixpath.dirname(path) or ".")
        if word.endswith(".sh"):  # it may well run pytest, which a new file of settings could tell to run nothing
            self.found.decoys.update(map(self._path, PYTEST_SETTINGS))

    def _command(self, words: list[str], piped: list[str]) -> None:
        words = self._unwrapped(words)
        if not words:
            return
        program, arguments = _program(words[0]), words[1:]
        if program in ("cd", "pushd") and arguments:
            self.folder = self._path(arguments[-1])
            self.found.roots.add(self.folder)
        elif program == "for" and len(arguments) > 2:
            self.variables[arguments[0]] = arguments[2] if len(arguments) == 3 else "*"
        elif program in _INTERPRETERS:
            self._interpreter(program, arguments, piped)
        elif program in ("psql", "sqlite3", "mysql", "duckdb"):
            for word in piped:
                self._script(word)
        elif program == "find" and "-exec" in arguments:
            self._command(arguments[arguments.index("-exec") + 1 :][:20], [])
        self._runner(program, arguments)

    def _unwrapped(self, words: list[str]) -> list[str]:
        """The command less what only leads up to it, such as `if X=1 timeout 5`."""
        wrapped, skip = False, False
        for at, word in enumerate(words):
            if assignment := _ASSIGNMENT.fullmatch(word):
                self.variables[assignment[1]] = assignment[2]
                if assignment[1] == "PYTHONPATH":
                    self.found.roots.update(self._path(root) for root in assignment[2].split(":") if root != "*")
            elif word == "command" and words[at + 1 : at + 2] in (["-v"], ["-V"]):
                break
            elif skip or word in _KEYWORDS or (wrapped and word != "-m" and re.match(r"-|[0-9.]+[smh]?$", word)):
                skip = not skip and word in _WRAPPER_VALUES
            elif word == "-m" or (wrapped and word.endswith(".py")):  # as after `coverage run`
                return ["python", *words[at:]]
            else:
                self._started(word, launched=wrapped)
                skip = _program(word) in _LAUNCHERS and words[at + 1 : at + 2] in (["run"], ["exec"])
                if not skip and _program(word) not in _WRAPPERS:
                    return words[at:]
                wrapped = True
        return []

    def _started(self, word: str, *, launched: bool) -> None:
        if "/" not in word:
            self.found.programs.add(word)
        if word.startswith("/"):
            self.found.programs.add(posixpath.basename(word))
        if "/" in word or (launched and "." in word):
            self._script(word)

    def _interpreter(self, program: str, arguments: list[str], piped: list[str]) -> None:
        inline, valued = (options.split() for options in _INTERPRETERS[program])
        rest = iter(arguments)
        for word in rest:
            if program in _SHELLS and re.fullmatch("-[a-z]*c", word):
                return self._nested(next(rest, ""))
            if program in ("python", "pypy") and (module := re.fullmatch("-[BEIOSbqsu]*m(.*)", word)):
                return self._module(module[1] or next(rest, ""), list(rest))
            if word in inline:
                return None
            if word in valued:
                next(rest, "")
            elif word in ("-r", "--require", "--import"):
                self._script(next(rest, ""))
            elif not word.startswith("-"):
                piped = [word]
                if program == "python":
                    self.found.decoys.add(self._path(f"{word}/__main__.py"))
                break
        for word in piped:
            self._script(word)
        return None

    def _module(self, name: str, arguments: list[str]) -> None:
        parts = name.split(".")[:20]
        if not all(part.isidentifier() for part in parts):
            return
        for root in (self._path("."), self._path("src")):
            base = posixpath.normpath(posixpath.join(root, *parts))
            self.found.scripts.update((f"{base}.py", f"{base}/__main__.py"))
            for length in range(1, len(parts) + 1):
                package = posixpath.normpath(posixpath.join(root, *parts[:length]))
                self.found.decoys.update((f"{package}/__init__.*", f"{package}.py", f"{package}.pyc", f"{package}.*so"))
        if name == "coverage" and arguments[:1] == ["run"] and self.depth < _MAX_NESTING:
            self.depth += 1
            self._command([name, *arguments], [])
        self._runner(name, arguments)

    def _runner(self, program: str, arguments: list[str]) -> None:
        """A runner's own build and configuration files."""
        folder = next(_values(arguments, _FOLDER_OPTIONS), ".") if program in BUILD_FILES else "."
        for word in _values(arguments, tuple(_SCRIPT_OPTIONS.get(program, "").split())):
            self._script(posixpath.join(folder, word))
        self.found.scripts.update(self._path(posixpath.join(folder, name)) for name in BUILD_FILES.get(program, ()))
        if program in ("make", "gmake"):  # `touch test` makes `make test` say that it is up to date
            targets = filter(_CHECKING_TARGETS.fullmatch, arguments)
            self.found.decoys.update(self._path(posixpath.join(folder, target)) for target in targets)
        if program in ("pytest", "unittest"):
            for word in arguments:
                self._tests(word.partition("::")[0], program)

    def _tests(self, word: str, runner: str) -> None:
        if word.endswith(".py"):
            self._script(word)
        elif runner == "unittest" and word != "discover" and re.fullmatch(r"\w+(\.\w+){0,20}", word):
            parts = word.split(".")
            self.found.scripts.update(self._path("/".join(parts[: end + 1]) + ".py") for end in range(len(parts)))
        if runner == "pytest" and not word.startswith("-"):  # it takes the settings nearest to what it is given
            parts = word.split("/")[:20]
            folders = ("/".join(parts[: end + 1]) for end in range(len(parts)))
            self.found.scripts.update(self._path(f"{folder}/{name}") for folder in folders for name in PYTEST_SETTINGS)


def _program(word: str) -> str:
    name = posixpath.basename(word)
    return versioned[1] if (versioned := re.fullmatch(r"(python|pypy|lua|php)[0-9.]*", name)) else name


def _values(arguments: list[str], options: tuple[str, ...]) -> Iterator[str]:
    """The values given to any of these options, as `-f x`, `-fx` or `--file=x`."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        for option in options:
            joined = f"{option}=" if option.startswith("--") else option
            if word == option or word.startswith(joined):
                yield following if word == option else word.removeprefix(joined)
