"""What Replan knows of the programs that checks use. Any other program is assumed to run whatever it is given."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from replan.plans.policy.protected import BUILD_FILES

READERS = frozenset(
    {
        *(":", "[", "[[", "test", "true", "false", "exit", "return", "echo", "printf", "let", "case", "set", "shift"),
        *("unset", "wait", "kill", "sleep", "seq", "expr", "bc", "date", "pwd", "which", "type", "mktemp", "mkdir"),
        *("cat", "cmp", "diff", "comm", "grep", "egrep", "fgrep", "rg", "wc", "head", "tail", "sort", "uniq", "cut"),
        *("tr", "tee", "paste", "join", "nl", "tac", "rev", "od", "xxd", "hexdump", "strings", "iconv", "base64"),
        *("ls", "stat", "file", "du", "readlink", "realpath", "basename", "dirname", "rm", "touch", "chmod"),
        *("md5sum", "sha1sum", "sha256sum", "sha512sum", "cksum", "tar", "gzip", "gunzip", "zcat", "xz", "unzip"),
        *("jq", "yq", "xmllint", "curl", "wget", "json.tool", "py_compile", "compileall"),
        *("cc", "c++", "gcc", "g++", "clang", "clang++", "rustc", "cargo", "javac", "tsc", "nm", "objdump", "readelf"),
        *("ruff", "mypy", "pyright", "flake8", "pyflakes", "pycodestyle", "pylint", "black", "isort", "eslint"),
        *("prettier", "shellcheck", "yamllint", "gofmt", "rustfmt", "clang-format", "clang-tidy", "rubocop"),
        *("go build", "go vet", "go test", "git diff", "git grep", "git status", "git log", "git show", "git ls-files"),
    }
)
"""Programs that only read, compile or lint the files that they are given."""
RUNNING_OPTION = re.compile(r"--?(?:[\w-]{0,30}(?:command|program|exec|plugin|wrapper)[\w-]*|pre)(?:=.*)?", re.DOTALL)
"""An option that makes even such a program run something, as in `tar --to-command`."""

FILTERS = frozenset({"awk", "gawk", "sed"})
DATABASES = frozenset({"psql", "sqlite3", "mysql", "duckdb"})
"""Both take inline code among their arguments. A database also runs its standard input."""
STARTS_CODE = re.compile(
    r"exec|eval|system|spawn|popen|subprocess|child_process|runpy|getline|source|\.read |\\i |qx|%x|`", re.I
)
"""What shows that inline code may start other code."""


class Interpreter(NamedTuple):
    """Each field but `suffix` is a regular expression for a whole option."""

    suffix: str  # of its scripts
    inline: str = ""  # is followed by code, in place of a script
    flags: str = ""  # takes no value from the next word
    valued: str = ""  # takes a value that is not run


_SHELL = Interpreter(
    "sh", "-[abd-z]*c[a-z]*", "[-+][aefhlmnsuvxE]+|--(norc|noprofile|posix|login)", "[-+][aeuvxE]*[oO]"
)
_PYTHON = Interpreter("py", "-[BEIOPSbqsu]*c", "-[BEIOPSbqsuv]+|-[WX].+", "-[WX]")
_NODE = Interpreter("[cmjt]*s", "-e|-p|--eval|--print", "--(test|check|no-warnings|enable-source-maps)|-c")
INTERPRETERS = {
    **dict.fromkeys(("bash", "sh", "dash", "zsh", "ksh"), _SHELL),
    **dict.fromkeys(("python", "pypy"), _PYTHON),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node", "deno run", "bun run"), _NODE),
    "ruby": Interpreter("rb", "-[anlpw]*e", "-[cw]+|-I.+", "-I"),
    "perl": Interpreter("pl", "-[anlpw]*[eE]", "-[cwT]+|-I.+", "-I"),
    "php": Interpreter("php", "-r", "-[lf]", "-d"),
    "lua": Interpreter("lua", "-e"),
    "Rscript": Interpreter("R", "-e", "--vanilla"),
    "julia": Interpreter("jl", "-[eE]"),
    "java": Interpreter("ja*", flags="-jar|-ea|-[DX].+", valued="-cp|-classpath"),
    "tclsh": Interpreter("tcl"),
    "pwsh": Interpreter("ps1"),
}


class Launcher(NamedTuple):
    """A program that starts the command which follows its own options. They are given as for an `Interpreter`."""

    flags: str = ""
    valued: str = ""
    operands: int = 0  # words between its options and the command, such as the seconds of `timeout`


LAUNCHERS = {
    **dict.fromkeys(("exec", "command", "builtin", "nohup", "bundle exec"), Launcher()),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "hatch run", "go run"), Launcher()),
    "env": Launcher("-i?", "-u"),
    "time": Launcher("-[pv]"),
    "timeout": Launcher("-v|--(foreground|preserve-status|signal=.*|kill-after=.*)", "-[sk]", operands=1),
    "nice": Launcher(r"-n?\d+", "-n"),
    "stdbuf": Launcher("-[ioe].+", "-[ioe]"),
    "flock": Launcher("-[nsx]+", "-w", operands=1),
    "sudo": Launcher("-[EHn]+", "-u"),
    "xargs": Launcher("-[0rt]+|-[nPLdI].+", "-[nPLdI]"),
    "xvfb-run": Launcher("-a", "-[ns]"),
    "valgrind": Launcher("-q|--[a-z-]+=.*"),
    "npx": Launcher("-y|--(yes|no-install)"),
    "uv run": Launcher("-q|--(frozen|locked|offline|no-sync|all-extras)", "--(with|python|extra|group)"),
    "conda run": Launcher("--(no-capture-output|live-stream)", "-n|--name"),
    "coverage run": Launcher("-[ap]|--(branch|append|source=.*|omit=.*|include=.*)"),
}

SCRIPT_OPTIONS = {
    **dict.fromkeys(("awk", "gawk", "sed", "psql", "jq", "make", "gmake", "ninja", "just", "mvn"), ("-f", "--file")),
    **dict.fromkeys(("pytest", "ruff", "mypy", "eslint", "jest", "vitest", "tox"), ("-c", "--config", "--config-file")),
    "cmake": ("-P",),
    "sqlite3": ("-init",),
}
"""For each program, the options that name a script or its settings."""
FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--test-dir")
RUNNERS = frozenset({*BUILD_FILES, *SCRIPT_OPTIONS, "unittest"})
"""Programs that run or read files which their arguments need not name."""

_KNOWN = frozenset({*READERS, *INTERPRETERS, *LAUNCHERS})


def named(words: list[str]) -> tuple[str, list[str]]:
    """A command's program as these tables spell it, such as `python` or `uv run`, and its arguments."""
    name = posixpath.basename(words[0])
    if versioned := re.fullmatch(r"(python|pypy|lua|php)[0-9.]*|(gcc|g\+\+|clang|clang\+\+)-[0-9]+", name):
        name = versioned[1] or versioned[2]
    if len(words) > 1 and f"{name} {words[1]}" in _KNOWN:
        return f"{name} {words[1]}", words[2:]
    return name, words[1:]


def option_values(arguments: list[str], options: tuple[str, ...]) -> Iterator[str]:
    """The values given to any of these options, as `-f x`, `-fx` or `--file=x`."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        for option in options:
            joined = f"{option}=" if option.startswith("--") else option
            if word == option or word.startswith(joined):
                yield following if word == option else word.removeprefix(joined)
