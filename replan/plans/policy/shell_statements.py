"""Bash text as simple commands, with variables filled in as far as the text tells. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from replan.plans.policy.shell_tokens import Token, substitution_end, tokens, unquoted

ANYTHING = "**"
"""Stands in a word for a value that only the run can tell."""
OUTPUT = re.compile(r"\0(\d+)\0")
"""Stands in a word for what a command prints. The number is that command's place in `Shell.substituted`."""
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)

_MAX_VALUE, _MAX_CHOICES, _MAX_COMBINATIONS = 4000, 500, 16
_PRESET = {
    **dict.fromkeys(("HOME", "REPLAN_PREFIX", "REPLAN_INPUT", "REPLAN_OUTPUT", "TMPDIR", "PATH"), "/"),
    **dict.fromkeys(("USER", "LANG", "RANDOM", "REPLAN_IDEMPOTENCY_KEY", "REPLAN_SCHEDULED_AT"), "0"),
    "PWD": ".",
}
_SPECIAL = re.compile(r"""\\.|["'`]|\$\(|\$(\w+|[@*])|\$\{([#!]?\w+|[@*])([^{}]*)\}|\$(?=')""", re.DOTALL)
_LONE_VARIABLE = re.compile(r"\$(\w+|\{\w+(:?[-=][^{}]*)?\})")
_CHOICE = re.compile(r"\{([^{},]*(?:,[^{},]*)+)\}")
_RANGE = re.compile(r"\{\w+\.\.\w+\}")
_GROUP_ENDS: tuple[list[str], ...] = ([], ["}"], ["done"], ["fi"], ["esac"])


@dataclass
class Statement:
    """One simple command, and what reaches its standard input."""

    words: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # from `< FILE`, or piped from `cat`
    texts: list[str] = field(default_factory=list)  # here-documents and here-strings
    sources: list[list[str]] = field(default_factory=list)  # the commands whose output is piped into it
    targets: list[str] = field(default_factory=list)  # from `> FILE`
    ending: str = ";"  # the operator after it


class Shell:
    """The variables and the command substitutions of one command line."""

    def __init__(self) -> None:
        self.variables: dict[str, dict[str, None]] = {}  # every value that each may have, in order
        self.substituted: list[str] = []
        self.unread: list[str] = []  # substituted commands that the caller has yet to look at

    def assign(self, name: str, value: str) -> None:
        """Add a value that a variable may have. Earlier ones stay, since an assignment may depend on a condition."""
        self.variables.setdefault(name, {})[value] = None

    def value(self, name: str) -> str:
        """A variable's value, or all its possible values as `{a,b}`."""
        values = list(self.variables.get(name) or [_PRESET.get(name, ANYTHING)])
        text = values[0] if len(values) == 1 else "{" + ",".join(values) + "}"
        return text if len(text) <= _MAX_VALUE else ANYTHING

    def output_of(self, command: str) -> str:
        """A mark that stands for what a command prints."""
        self.substituted.append(command)
        return f"\0{len(self.substituted) - 1}\0"

    def statements(self, text: str) -> Iterator[Statement]:
        """Each is expanded only when it is asked for, so it sees what the caller assigned for the ones before it."""
        found = [*tokens(text), Token("operator", ";")]
        documents = iter([token.text.rpartition("\n")[0] for token in found if token.kind == "document"])
        rest = (token for token in found if token.kind != "document")
        current, redirection, in_test = Statement(), "", False
        earlier: list[list[str]] = []
        for kind, typed in rest:
            if typed in ("<(", ">("):
                kind, typed = "word", f"$({_until_closed(rest)})"
            if kind == "word":
                in_test = typed == "[[" or (in_test and typed != "]]")
                self._add(current, redirection, typed, documents)
                redirection = ""
            elif in_test and typed != ";":
                continue
            elif re.search("[<>]", typed):
                redirection = typed.lstrip("0123456789")
            else:
                current.ending = typed
                yield current
                earlier.append(current.words)
                current = _piped_from(current, earlier) if typed in ("|", "|&") else Statement()
                redirection, in_test = "", False
                if typed == "((":
                    current.words.append("let")

    def _add(self, statement: Statement, redirection: str, typed: str, documents: Iterator[str]) -> None:
        if redirection in ("<<", "<<-"):
            document = next(documents, "")
            is_literal = unquoted(typed) != typed
            statement.texts.append(document if is_literal else self._expand(document, quotes=False))
            return
        word = self._expand(typed)
        if redirection == "<<<":
            statement.texts.append(word)
        elif redirection == "<":
            statement.files.append(word)
        elif redirection:
            statement.targets.append(word)
        elif _LONE_VARIABLE.fullmatch(typed) and not _CHOICE.search(word):
            statement.words += word.split()
        else:
            statement.words.append(word)

    def _expand(self, typed: str, *, quotes: bool = True) -> str:
        """A word with its variables and substitutions filled in, and without its quotes."""
        parts, at, in_double = [], 0, not quotes
        while special := _SPECIAL.search(typed, at):
            parts.append(typed[at : special.start()])
            mark, at = special[0], special.end()
            if mark in ("$(", "`"):
                at = substitution_end(typed, special.start())
                parts.append(self._substitution(typed[special.end() : at - 1]))
            elif name := special[1] or special[2]:
                parts.append(self._variable(name, special[3] or ""))
            elif mark == '"' and quotes:
                in_double = not in_double
            elif mark == "'" and not in_double:
                literal = typed[at:].partition("'")[0]
                parts.append(literal)
                at += len(literal) + 1
            elif mark[0] == "\\" and (not in_double or mark[1] in '"\\$`\n'):
                parts.append(mark[1].strip("\n"))
            elif in_double:
                parts.append(mark)
        return "".join([*parts, typed[at:]])

    def _substitution(self, command: str) -> str:
        if command == "pwd":
            return "."
        if command.startswith("(") and command.endswith(")") and not re.search("[;|&]", command):
            self.unread.append(f'let "{command}"')  # arithmetic, which runs only the substitutions in it
            return "0"
        self.unread.append(command)
        return self.output_of(command)

    def _variable(self, name: str, operation: str) -> str:
        """The value of `${NAME OPERATION}`, as in `${SCRIPT:-check.py}`."""
        if name.startswith("#"):
            return "0"
        if default := re.fullmatch(r":?[-=](.*)", operation, re.DOTALL):
            may_be_set = name in self.variables or name.startswith(("INPUT_", "PARAM_")) or not name.isidentifier()
            otherwise = self._expand(default[1])
            return f"{{{self.value(name)},{otherwise}}}" if may_be_set else otherwise
        if operation and not re.match(r"\[|:?\?", operation):
            self._expand(operation)  # for the commands that it may hold
            return ANYTHING
        return self.value(name)


def choices(word: str) -> list[str]:
    """The words that one with `{a,b}` in it stands for. If they are too many, it is one word with `**` in it."""
    done: list[str] = []
    ahead, most = [_RANGE.sub("*", word)], _MAX_CHOICES
    if word.count("{") > 1:  # the choices multiply
        most = _MAX_COMBINATIONS
    while ahead:
        if len(done) + len(ahead) > most:
            return [word[: word.find("{")] + ANYTHING + word[word.rfind("}") + 1 :]]
        each = ahead.pop()
        if choice := _CHOICE.search(each):
            ahead += [each[: choice.start()] + option + each[choice.end() :] for option in choice[1].split(",")]
        else:
            done.append(each)
    return done


def _until_closed(rest: Iterator[Token]) -> str:
    """The text up to the bracket that closes one which has just been opened."""
    depth, inside = 1, []
    for kind, typed in rest:
        if kind == "operator":
            depth += typed.count("(") - typed.count(")")
        if depth == 0:
            break
        inside.append(typed)
    return " ".join(inside)


def _piped_from(source: Statement, earlier: list[list[str]]) -> Statement:
    """The start of the statement after a `|`. All that reached the source may reach it too."""
    following = Statement(files=source.files, texts=source.texts, sources=source.sources)
    if source.words[:1] == ["cat"]:
        following.files += source.words[1:]
    elif source.words in _GROUP_ENDS:  # any command of the group may have printed it
        following.sources += earlier
        earlier.clear()
    else:
        following.sources.append(source.words)
    return following
