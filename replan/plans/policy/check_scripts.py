"""What a check's command runs, as far as its text tells: scripts, build files and programs, but not their data.

The reading fails closed. A file counts as data only where a known program is given it. Wherever a program, an option
or a value is not known, every word that could be a script or a command line is taken for one.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from replan.plans.policy import known_programs
from replan.plans.policy.known_programs import INTERPRETERS, LAUNCHERS, Interpreter, option_values
from replan.plans.policy.protected import DATA_SUFFIXES, INSTALLED, SCRIPT_SUFFIXES
from replan.plans.policy.script_paths import Place, RunFiles
from replan.plans.policy.shell_statements import ANYTHING, ASSIGNMENT, OUTPUT, Shell, Statement, choices
from replan.plans.spec.fields import matcher

_MAX_NESTING, _MAX_ARGUMENTS = 12, 64
_MAX_EFFORT = 1_000_000  # characters read for one command, counting those that are read again
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac"}
_DECLARATIONS = {"export", "local", "readonly", "declare"}
_HOOK_VARIABLES = re.compile(r"BASH_ENV|ENV|LD_PRELOAD|PYTHONSTARTUP|\w*(OPT|OPTS|OPTIONS)")
_FRAGMENT = re.compile(r"""[^\s;&|()<>'"`=,{}\[\]\\:$@]+""")
_BEFORE_QUOTE = re.compile(r"""(?<![\w./-])([\w./-]++)['"]""")
_STRING = re.compile(r"""'([^']*)'|"([^"]*)"|`([^`]*)`""")
_MODULE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*){0,20}")


class Footprint(RunFiles):
    """What some commands run."""

    def add(self, command: str, *, env: Mapping[str, str] | None = None, given: Iterable[tuple[str, str]] = ()) -> None:
        """Add what a command runs. `env` is its node's, and `given` has the possible values of other variables."""
        reader = _Reader(Place(self), _Line())
        for name, value in given:
            reader.line.shell.assign(name, value)
        try:
            for name, value in (env or {}).items():
                reader.assign(name, value)
            reader.read(command)
        except _TooMuch:
            self.possible_scripts.add(ANYTHING)


class _TooMuch(Exception):
    """The command takes too long to read, so it could run any file."""


@dataclass
class _Line:
    """What the readers of all the parts of one command line share."""

    shell: Shell = field(default_factory=Shell)
    exported: set[str] = field(default_factory=set)  # variables that a program may get
    search_path: set[str] = field(default_factory=set)  # folders of the workspace on PATH
    written: dict[str, Statement] = field(default_factory=dict)  # files that the command line itself makes
    seen: set[object] = field(default_factory=set)  # guesses that need not be made again
    effort: int = 0

    def spend(self, words: Iterable[str]) -> None:
        self.effort += sum(len(word) + 20 for word in words)
        if self.effort > _MAX_EFFORT:
            raise _TooMuch

    def is_new(self, *guess: object) -> bool:
        known = guess in self.seen
        self.seen.add(guess)
        return not known


@dataclass
class _Reader:
    place: Place
    line: _Line
    depth: int = 0

    def _deeper(self, *, anywhere: bool = False) -> "_Reader":
        """A reader for something inside the present command."""
        if self.depth > 4 * _MAX_NESTING:
            raise _TooMuch
        return _Reader(replace(self.place, anywhere=anywhere or self.place.anywhere), self.line, self.depth + 1)

    # Command lines

    def read(self, text: str) -> None:
        shell, places = self.line.shell, []
        self.line.spend([text])
        for statement in shell.statements(text):
            unread, shell.unread = shell.unread, []
            for command in unread:
                self._nested(command)
            self._command(statement.words, statement)
            for target in statement.targets:
                self.line.written[self.place.path(target)] = statement
            if statement.ending.endswith("("):
                places.append(self.place)
            elif statement.ending == ")" and places:
                self.place = places.pop()

    def _nested(self, text: str) -> "_Reader":
        """Read a command line inside this one, and give the reader as that left it."""
        inner = self._deeper()
        if self.depth < _MAX_NESTING:
            inner.read(text)
        else:
            inner._unknown(_FRAGMENT.findall(text))
        return inner

    def assign(self, name: str, value: str) -> None:
        self.line.shell.assign(name, value)
        self.line.exported.add(name)
        folders = [
            self.place.path(folder) for each in choices(value) for folder in each.split(":") if folder.strip("*")
        ]
        if name == "PYTHONPATH":
            self.place.found.roots.update(folders)
        elif name == "PATH":
            self.line.search_path.update(folder for folder in folders if not folder.startswith("/"))
        elif _HOOK_VARIABLES.fullmatch(name):
            self._unknown([value])

    def _command(self, words: list[str], statement: Statement) -> None:
        self.line.spend(words)
        is_conditional = words[:1] in (["then"], ["else"])
        words = self._without_lead(words)
        if not words:
            return
        program, arguments = known_programs.named(words)
        if program in ("cd", "pushd", "popd"):
            self.place = self.place.entering(arguments[-1] if arguments else "-", maybe=is_conditional)
        elif program in ("for", "select"):
            for value in arguments[2:]:
                self.line.shell.assign(arguments[0], value)
        elif program == "read":
            for name in arguments:
                self.line.shell.assign(name, ANYTHING)
        elif program == "eval":
            self.place = self._nested(" ".join(arguments)).place
        elif words[0] in ("source", "."):
            self._interpreter(INTERPRETERS["bash"], arguments, statement)
        elif words[:2] not in (["command", "-v"], ["command", "-V"]):
            self._program(words, statement)

    def _without_lead(self, words: list[str]) -> list[str]:
        """The command without the keywords and assignments before it, such as `if X=1`."""
        for at, word in enumerate(words):
            if assignment := ASSIGNMENT.fullmatch(word):
                self.assign(assignment[1], assignment[2])
            elif word not in _KEYWORDS and word not in _DECLARATIONS:
                return words[at:]
        return []

    # Programs

    def _program(self, words: list[str], statement: Statement) -> None:
        """Read a program with its arguments."""
        program, arguments = known_programs.named(words)
        is_authors_script = self._started(words)
        self._runner(program, arguments)
        if program in INTERPRETERS:
            self._interpreter(INTERPRETERS[program], arguments, statement)
        elif is_authors_script:
            self._after_script(arguments)
        elif program in LAUNCHERS:
            self._launcher(program, arguments, statement)
        elif program == "find":
            self._find(arguments)
        else:
            self._arguments(program, arguments, statement)

    def _started(self, words: list[str]) -> bool:
        """Note the program that a command starts, and say whether it is a script in the workspace."""
        word = words[0]
        if word == ANYTHING and len(words) == 1:
            self.place.any_script(SCRIPT_SUFFIXES)
        elif _is_open(word) or (_is_script(word) and "/" not in word):
            self._unknown([word])
        if "/" not in word or word.startswith("/"):
            self.place.found.programs.add(posixpath.basename(word))
        if "/" not in word:
            self.place.found.possible_scripts.update(f"{folder}/{word}" for folder in self.line.search_path)
            return False
        self._script(word)
        path = self.place.path(word)
        return not (path.startswith(("/", "*")) or _is_open(word) or matcher(INSTALLED)(path))

    def _arguments(self, program: str, arguments: list[str], statement: Statement) -> None:
        """Read the arguments of a program that is neither an interpreter nor a launcher."""
        if program in known_programs.FILTERS:
            for word in filter(known_programs.STARTS_CODE.search, arguments):
                self._code(word)
        elif program in known_programs.DATABASES:
            for word in arguments:
                self._code(word)
            self._run_input(statement, None)
        elif program in ("make", "gmake"):  # its other words are targets, which a model may have to make
            self._unknown([word for word in arguments if "=" in word])
        elif program == "run-parts":
            self.place.found.scripts.update(self.place.path(f"{word}/*") for word in arguments)
        elif program in ("pytest", "unittest"):
            self._unknown(list(option_values(arguments, ("-p",))))
        elif program not in known_programs.READERS or any(map(known_programs.RUNNING_OPTION.fullmatch, arguments)):
            self._unknown_program(arguments, statement)

    def _launcher(self, program: str, arguments: list[str], statement: Statement) -> None:
        launcher, at = LAUNCHERS[program], 0
        while at < len(arguments) and arguments[at].startswith("-"):
            if re.fullmatch(launcher.valued, arguments[at]):
                at += 2
            elif re.fullmatch(launcher.flags, arguments[at]) or arguments[at] == "--":
                at += 1
            else:
                break
        options, command = arguments[: at + launcher.operands], arguments[at + launcher.operands :]
        if command[:1] == ["-m"] or (command and command[0].endswith(".py")):  # as after `coverage run`
            command = ["python", *command]
        elif program == "go run" and command:
            command = [posixpath.join(".", command[0]), *command[1:]]
        has_unknown_option = any(word.startswith("-") for word in arguments[at : at + launcher.operands + 1])
        if self.depth >= _MAX_NESTING or (has_unknown_option and command[:2] != ["python", "-m"]):
            self._unknown_program(arguments, statement)
            return
        if program == "xargs":
            command, statement = self._with_input(command, options, statement), Statement()
        self._deeper()._command(command, statement)

    def _with_input(self, command: list[str], options: list[str], statement: Statement) -> list[str]:
        """The command that `xargs` makes of its standard input."""
        output = self.line.shell.output_of(" ; ".join(map(shlex.join, _inputs(statement))))
        if placeholder := next(option_values(options, ("-I",)), ""):
            return [word.replace(placeholder, output) for word in command]
        return [*command, output] if command else []

    def _find(self, arguments: list[str]) -> None:
        """Read each command after `-exec`, with a pattern for the found files in place of `{}`."""
        for at, word in enumerate(arguments):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                command = _before(arguments[at + 1 :], (";", "+"))
                for pattern in _found_by(arguments[:at]):
                    inner = self._deeper(anywhere=word.endswith("dir"))
                    inner._nested(shlex.join(each.replace("{}", pattern) for each in command))

    def _interpreter(self, interpreter: Interpreter, arguments: list[str], statement: Statement) -> None:
        at = 0
        while at < len(arguments) and arguments[at] not in ("-", "/dev/stdin"):
            word, rest = arguments[at], arguments[at + 1 :]
            if interpreter.suffix == "py" and (module := re.fullmatch("-[BEIOPSbqsu]*m(.*)", word)):
                self._module([module[1], *rest] if module[1] else rest, statement)
                return
            if not word.startswith(("-", "+")):
                self._main_script(word, rest, interpreter)
                return
            if re.fullmatch(interpreter.inline, word):
                self._inline(rest, interpreter, statement)
                return
            if re.fullmatch(interpreter.valued, word):
                at += 2
            elif interpreter.suffix == "sh" and re.fullmatch("-[a-rt-z]*s[a-z]*", word):
                break
            elif re.fullmatch(interpreter.flags, word) or word == "--":
                at += 1
            else:
                self._unknown_program(arguments[at:], statement)
                return
        self._run_input(statement, interpreter)

    def _main_script(self, word: str, arguments: list[str], interpreter: Interpreter) -> None:
        self._script(word, (interpreter.suffix,))
        if word == ANYTHING:  # it may be options, and the script may follow
            self._unknown(arguments)
        elif _is_open(word):
            self._unknown([word, *arguments])
        else:
            self._after_script(arguments)
        if word != ANYTHING and not _is_open(word) and not _is_script(word):  # it may be a folder, or lack its suffix
            self._possible_script(word)
            if interpreter.suffix == "py":
                self.place.found.scripts.update(self.place.paths(f"{word}/__main__.py"))
            elif interpreter == INTERPRETERS["node"]:
                self._possible_script(f"{word}/index")

    def _inline(self, words: list[str], interpreter: Interpreter, statement: Statement) -> None:
        """Read the code after an option such as `-c`, and the arguments that the code gets."""
        code, *arguments = words or [""]
        if code.startswith("-"):
            self._unknown(words)
        elif interpreter.suffix == "sh":
            for number, argument in enumerate(arguments):
                for name in (str(number), "@", "*"):
                    self.line.shell.assign(name, argument)
            self._nested(code)
        else:
            self._code(code)
        if re.search(r"\b(sh|bash|python[0-9.]*|xargs|read)\b" if interpreter.suffix == "sh" else "exec|eval", code):
            self._unknown_input(statement)
        if interpreter.suffix != "sh" and known_programs.STARTS_CODE.search(code):
            self._unknown(arguments)

    def _run_input(self, statement: Statement, interpreter: Interpreter | None) -> None:
        """Read the standard input of a program that runs it as code."""
        for file in statement.files:
            self._script(file)
        for text in statement.texts:
            if interpreter and interpreter.suffix == "sh":
                self._nested(text)
            else:
                self._code(text)
        for words in statement.sources:
            self._unknown(words[1:])

    def _module(self, words: list[str], statement: Statement) -> None:
        """Read what follows `python -m`. The module may be the author's script, or an installed program."""
        if not words or not _MODULE.fullmatch(words[0]):
            self._unknown_program(words, statement)
            return
        self.place.module(words[0])
        program, arguments = known_programs.named(words)
        self._runner(program, arguments)
        if program in LAUNCHERS:
            self._launcher(program, arguments, statement)
        elif "." in program and not program.endswith((".run", ".launch", ".main", ".cli")):
            self._after_script(arguments)
        else:
            self._arguments(program, arguments, statement)

    def _runner(self, program: str, arguments: list[str]) -> None:
        for word in self.place.runner(program, arguments):
            self._script(word)

    # What is not known

    def _unknown_program(self, arguments: list[str], statement: Statement) -> None:
        """Read all that a program is given, when it is not known what the program does with it."""
        self._unknown(arguments)
        self._unknown_input(statement)
        values = [self.line.shell.value(name) for name in sorted(self.line.exported)]
        self.line.spend(values)
        self._unknown([name for value in values for name in _FRAGMENT.findall(value) if _is_script(name)])

    def _unknown_input(self, statement: Statement) -> None:
        for words in _inputs(statement):
            self._unknown(words[1:])

    def _unknown(self, words: list[str]) -> None:
        """Take each word for a file that may be run, for a command line, and for the start of a command."""
        self.line.spend(words)
        if not self.line.is_new("unknown", tuple(words), self.place.folder):
            return
        self._after_script(words)
        after_script = False
        for at, word in enumerate(words):
            if after_script and _suffix(word) in DATA_SUFFIXES:
                continue
            self._unknown_word(word)
            if word == "-m":
                self._deeper(anywhere=True)._module(words[at + 1 : at + _MAX_ARGUMENTS], Statement())
            after_script = after_script or _is_script(word)
            if at and _is_script(word) and known_programs.named([words[at - 1]])[0] in INTERPRETERS:
                break  # the rest are that script's arguments

    def _unknown_word(self, word: str) -> None:
        inner = self._deeper(anywhere=True)
        for each in choices(word):
            if re.search(r"[\s;|&<(`]", each) and self.depth < _MAX_NESTING:
                inner._nested(re.sub(r"^-[\w-]+=", "", each))
            names = _FRAGMENT.findall(each)
            self.line.spend(names)
            names += [name[2:] for name in names if re.match(r"-\w.", name) and _is_script(name)]  # as in `-fcheck.py`
            if not re.search(r"[\n;|&<(`=]", each):
                names.append(each)
            for name in names:
                if name in known_programs.RUNNERS:
                    inner._runner(name, [])
                if _is_script(name) and not name.startswith("-"):
                    inner._script(name)
                else:
                    self._possible_script(name)

    def _after_script(self, words: list[str]) -> None:
        """Look among words for an interpreter or a runner, as in `./with-env.sh python3 check.py`."""
        inner = self._deeper(anywhere=True)
        for at in range(len(words)):
            command = words[at : at + _MAX_ARGUMENTS]
            program, arguments = known_programs.named(command)
            is_known = program in INTERPRETERS or program in known_programs.RUNNERS
            if is_known and self.line.is_new("command", tuple(command), self.place.folder):
                self.line.spend(command)
                inner._runner(program, arguments)
                if program in INTERPRETERS:
                    inner._interpreter(INTERPRETERS[program], arguments, Statement())

    def _code(self, code: str) -> None:
        """Read inline code in another language than the shell's. Its strings may be files or command lines."""
        strings = ["".join(parts) for parts in _STRING.findall(code)]
        names = [name for name in _FRAGMENT.findall(code) if OUTPUT.search(name)]
        names += filter(_is_script, _BEFORE_QUOTE.findall(code))  # a stray quote may have thrown the strings off
        if known_programs.STARTS_CODE.search(code):
            names += filter(_is_script, _FRAGMENT.findall(code))
            strings += [self.line.shell.value(name) for name in self.line.shell.variables if name in code]
            self._after_script(strings)
        else:
            strings = [string for string in strings if _suffix(string) not in DATA_SUFFIXES and " " not in string]
        for word in [*strings, *names]:
            if word != ANYTHING:
                self._unknown([word])
        if code == ANYTHING:
            self.place.any_script(SCRIPT_SUFFIXES)

    # Files

    def _script(self, word: str, suffixes: Iterable[str] = SCRIPT_SUFFIXES) -> None:
        """Note a file that is run. If its whole name is unknown, it may be any file with one of these suffixes."""
        for each in choices(self._without_outputs(word)):
            if each.removeprefix("./") == ANYTHING and not OUTPUT.search(word):
                self.place.any_script(suffixes)
            elif each.strip("*/-"):
                self.place.script(each)
            if writer := self.line.written.pop(self.place.path(each), None):
                self._deeper()._unknown(writer.words[1:])
                self._deeper()._unknown_input(writer)

    def _possible_script(self, word: str) -> None:
        name = self._without_outputs(word)
        if word == ANYTHING:
            self.place.any_script(SCRIPT_SUFFIXES)
        elif name.strip("*/.") and not re.fullmatch(r"-.*|[0-9.]+|python[0-9.]*|bash|sh", name):
            self.place.found.programs.add(name)
            self.place.found.possible_scripts.update(self.place.paths(name))
            if _MODULE.fullmatch(name) and _suffix(name) not in DATA_SUFFIXES:
                self.place.found.possible_scripts.update(self.place.paths(name.replace(".", "/")))

    def _without_outputs(self, word: str) -> str:
        """A name with `**` for what commands print into it. Those commands may print the name of any of their words."""
        for number in map(int, OUTPUT.findall(word)):
            for command in self.line.shell.substituted[number : number + 1]:
                if self.line.is_new(number):
                    self._printed(_FRAGMENT.findall(command))
        return OUTPUT.sub(ANYTHING, word)

    def _printed(self, words: list[str]) -> None:
        inner = self._deeper()
        for word in words[1:]:
            inner._unknown([word])
        if words[:1] in (["find"], ["ls"]):
            for pattern in _found_by(words[1:]):
                self.place.found.possible_scripts.update(self.place.paths(pattern))


def _suffix(word: str) -> str:
    return posixpath.splitext(word)[1][1:]


def _is_script(word: str) -> bool:
    """Whether a word looks like the name of a script."""
    return _suffix(word) in SCRIPT_SUFFIXES or (word.startswith("./") and "." not in word[2:] and word[-1] != "/")


def _is_open(word: str) -> bool:
    """Whether a word may stand for several words, or for one of several."""
    return bool(OUTPUT.search(word) or ("{" in word and " " in word))


def _inputs(statement: Statement) -> list[list[str]]:
    """All that reaches a statement's standard input, as the commands that print it."""
    files = (["cat", file] for file in statement.files)
    return [*statement.sources, *files, *(["echo", text] for text in statement.texts)]


def _before(words: list[str], ends: tuple[str, ...]) -> list[str]:
    return words[: next((at for at, word in enumerate(words) if word in ends), len(words))]


def _found_by(arguments: list[str]) -> list[str]:
    """Patterns for the files that `find` lists with these arguments."""
    folders = _before(arguments, tuple(word for word in arguments if word.startswith(("-", "(", "!"))))
    names = list(option_values(arguments, ("-name",))) if "!" not in arguments and "-not" not in arguments else []
    return [f"{folder}/**/{name}" for folder in folders or ["."] for name in names or ["*"]]
