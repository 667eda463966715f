"""A check's script stays protected however the check starts it, and the files that a check only reads stay free."""

import os
import random
import shlex
import subprocess
import sys

import pytest

from replan.common.files import Change
from replan.plans.policy.permissions import Permissions
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Task

CREATE, CHANGE, DELETE = (None, "new"), ("old", "new"), ("old", None)


def refuses(permissions, path, how=CHANGE):
    return permissions.refuse([Change(f"workspace/{path}", *how, "file")], Node(id="accept")) is not None


def goal_only(command, **keys):
    return Permissions(Task(goal="g", **keys), [Check(run=command)])


@pytest.mark.parametrize(
    "command",
    [
        "flock F python3 verify.py",
        "flock F -c 'python3 verify.py'",
        "conda run -n test python verify.py",
        "sudo -u test -E python3 verify.py",
        "eval python3 verify.py",
        "eval 'python3 verify.py'",
        "made-up verify.py",
        "made-up test verify.py",
        "made-up --script=verify.py",
        "made-up -sverify.py",
        "made-up --command='python3 verify.py'",
        "made-up python3 ::: first.py verify.py",
        "made-up python3 first.py --then python3 verify.py",
        "made-up -m verify",
        "made-up < verify.py",
        "SCRIPT=verify.py made-up",
        "/opt/tools/made-up verify.py",
        ".venv/bin/made-up verify.py",
        "./with-env.sh python3 verify.py",
        "timeout --signal KILL 5 python3 verify.py",
        "uv run --project cat python verify.py",
        "env -S 'python3 verify.py'",
        "python3 --check-hash-based-pycs always verify.py",
        "python3 -m cProfile -o /tmp/out verify.py",
        "python3 -m made_up run verify.py",
        "python3 -m torch.distributed.run verify.py",
        "npm exec -- python3 verify.py",
        "make check SCRIPT=verify.py",
        "git bisect run python3 verify.py",
        "tar -xf a.tar --to-command='python3 verify.py'",
        "echo verify.py | xargs python3",
        "echo verify.py | xargs -I{} sh -c 'python3 {}'",
        "xargs -n 1 python3 <<< verify.py",
        "find . -name verify.py -exec python3 {} \\;",
        "echo 'python3 verify.py' | sh",
        "sed 1d verify.py | tr -d '\\r' | python3 -",
        "{ echo import sys; cat verify.py; } | python3",
        "bash <<E\npython3 verify.py\nE",
        "cat <<'E' | bash\npython3 verify.py\nE",
        "cat > /tmp/t.sh <<E\npython3 verify.py\nE\nsh /tmp/t.sh",
        "python3 - <<E\nimport runpy\nrunpy.run_path('verify.py')\nE",
        """python3 -c "exec(open('verify.py').read())" """,
        """python3 -Bc 'import subprocess; subprocess.run(["python3", "-m", "verify"], check=True)'""",
        """awk 'BEGIN { exit system("python3 verify.py") }'""",
        'python3 -c "$(cat verify.py)"',
        "python3 <(cat verify.py)",
        'test "$(true) $(python3 verify.py)" = " ok"',
        "test 'a'$(python3 verify.py) = a",
        "echo $(( $(python3 verify.py) + 1 ))",
        "sh -c 'python3 \"$0\"' verify.py",
        "cp verify.py /tmp/v.py && python3 /tmp/v.py",
        "C='python3 verify.py'; $C",
        'c=(python3 verify.py); "${c[@]}"',
        'python3 "${SCRIPT:-verify.py}"',
        "$PYTHON verify.py",
        "python3 {first,verify}.py",
        "python3 $'verify.py'",
        "for f in first.py verify.py; do python3 $f; done",
        "if true; then S=verify.py; else S=other.py; fi; python3 $S",
        "run() { python3 verify.py; }; run",
        "trap 'python3 verify.py' EXIT",
        'cd "$(git rev-parse --show-toplevel)" && python3 verify.py',
        'python3 "$(dirname "$0")/verify.py"',
        "pushd sub; popd; python3 verify.py",
    ],
)
def test_a_script_is_protected_however_it_is_started(command):
    permissions = goal_only(command)
    assert [refuses(permissions, "verify.py", how) for how in (CREATE, CHANGE, DELETE)] == [True] * 3
    assert not refuses(permissions, "lib.c")
    assert not refuses(goal_only(command, writable=["verify.py"]), "verify.py")


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("made-up verify", "verify"),
        ("made-up verify", "verify.py"),
        ("made-up pkg.verify:main", "pkg/verify.py"),
        ("made-up --steps steps.txt", "steps.txt"),
        ("made-up 'my check.sh'", "my check.sh"),
        ("made-up bash verify.txt", "verify.txt"),
        ("made-up make test", "Makefile"),
        ("made-up --in sub python3 verify.py", "sub/verify.py"),
        ("env --chdir=sub python3 verify.py", "sub/verify.py"),
        ("node --loader ./loader.js verify.js", "verify.js"),
        ("node verify", "verify.js"),
        ("deno test verify.ts", "verify.ts"),
        ("python3 checks", "checks/__main__.py"),
        ("run-parts checks", "checks/10-first"),
        ("find checks -type f | xargs -n1 sh", "checks/first"),
        ('ls checks | while read f; do bash "$f"; done', "first.sh"),
        ('python3 "$INPUT_SCRIPT"', "any/verify.py"),
        ("BASH_ENV=setup bash t.sh", "setup"),
        ("PATH=bin:$PATH verify", "bin/verify"),
        ("sqlite3 shop.db '.read verify.sql'", "verify.sql"),
        ("""python3 -c "exec(open('verify.txt').read())" """, "verify.txt"),
    ],
)
def test_whatever_could_be_the_script_cannot_be_changed(command, path):
    assert refuses(goal_only(command), path)


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("cmp want.bin lib.py && diff -u <(sort a) lib.py && grep -q 'python3 lib.py' lib.py", "lib.py"),
        ('test "$(wc -l < lib.py)" -gt 3 && [[ -s a && -f lib.py ]] && cat lib.py | head -1', "lib.py"),
        ("n=$(wc -l < lib.py); (( $n > 1 )) && test $(( $n + $m )) = 3", "lib.py"),
        ("awk '{ print $1 }' lib.py | sed -n '/a/p' | sort", "lib.py"),
        ("cc -Wall main.c -o /tmp/app && /tmp/app", "main.c"),
        ("timeout 60 go vet main.go", "main.go"),
        ("make app", "app.c"),
        ("npx eslint src/a.js", "src/a.js"),
        ("F=lib.py; uv run ruff check $F && python3 -m mypy $F", "lib.py"),
        ("flock /tmp/lock mypy lib.py", "lib.py"),
        ("git diff --exit-code lib.py", "lib.py"),
        ("find . -name '*.py' -exec python3 -m py_compile {} +", "lib.py"),
        ("ls *.py | xargs python3 check.py", "lib.py"),
        ("made-up python3 check.py lib.py", "lib.py"),
        ("made-up ./check.sh clean.csv", "clean.csv"),
        ("made-up python3 check.py", "pkg/types.py"),
        ("eval 'python3 check.py clean.csv'", "clean.csv"),
        ('eval "$(made-up init -)"; python3 check.py', "lib.py"),
        ("python3 -c 'import lib; assert lib.f(2) == 4'", "lib.py"),
        ("""python3 -c "import json; json.load(open('config.json'))" """, "config.json"),
        ("sqlite3 shop.db 'select 1'", "shop.db"),
    ],
)
def test_what_a_check_only_reads_is_free(command, path):
    assert [refuses(goal_only(command), path, how) for how in (CREATE, CHANGE)] == [False] * 2


def test_a_model_may_make_and_remake_a_new_file_that_an_unknown_program_is_given():
    permissions = goal_only("made-up report.md")
    assert not refuses(permissions, "report.md", CREATE)
    assert permissions.refuse([Change("workspace/report.md", *CHANGE, "file", by_model=True)], Node(id="a")) is None


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ('python3 "$SCRIPT"', {"env": {"SCRIPT": "verify.py"}}),
        ("$CHECK", {"env": {"CHECK": "made-up python3 verify.py"}}),
        ("made-up", {"env": {"SCRIPT": "verify.py"}}),
        ("""python3 -c 'import os; exec(open(os.environ["S"]).read())'""", {"env": {"S": "verify.py"}}),
        ("python3 $INPUT_ITEM", {"for_each": ["first.py", "verify.py"]}),
        ("python3 $PARAM_SCRIPT", {}),
    ],
)
def test_a_nodes_variables_say_which_script_it_is(command, keys):
    node = Node(id="a", run="true", ensures=[{"run": command}], **keys)
    permissions = Permissions(Task(goal="g"), [], nodes=[node], params={"script": "verify.py"})
    assert refuses(permissions, "verify.py")
    assert not refuses(permissions, "lib.py")


def test_a_script_is_protected_at_any_depth():
    command = "python3 verify.py"
    for _ in range(40):
        command = f"echo $({command})"
        assert refuses(goal_only(command), "verify.py")
        assert not refuses(goal_only(command), "lib.py")


def test_a_command_that_is_too_much_to_read_protects_every_file():
    assert refuses(goal_only("cat a" + " | made-up a b c" * 3000), "any/file")


MADE_UP = {
    "zorp": 'shift 2; exec "$@"',
    "blick": 'exec bash -c "${1#--do=}"',
    "quux": "exec bash",
}
"""Launchers that Replan cannot know, and what each does."""
STARTS = [
    "python3 verify.py",
    "python3 -B ./verify.py data.csv",
    "./verify.py",
    "python3 -m verify",
    "python3 < verify.py",
    """python3 -c "exec(open('verify.py').read())" """,
    "echo verify.py | xargs python3",
    "S=verify.py; python3 $S",
]
PREFIXES = ["flock lock", "flock -w 9 lock", "timeout --signal KILL 60", "env -u A B=1", "nice --adjustment 1"]
PREFIXES += ["setsid -w", "zorp --as cat", "zorp test 1", "zorp python3 first.py", "stdbuf --output L", "nohup"]


def launched(dice, command, level):
    """The command inside one more launcher."""
    quoted = shlex.quote(command)
    is_simple = not any(mark in command for mark in ";|<\n$") and not command.startswith("eval")
    words = command if is_simple and "first.py" not in command else f"bash -c {quoted}"
    prefix = dice.choice(PREFIXES).replace(" lock", f" lock{level}")
    if "first.py" in prefix:  # what follows a script is its data, unless an interpreter comes first
        words = f"bash -c {quoted}"
    return dice.choice(
        [
            *[f"{prefix} {words}"] * 6,
            f"eval {quoted}",
            f"bash -ec {quoted}",
            f"blick --do={quoted}",
            f"echo {quoted} | quux",
            f"bash <<'END{level}'\n{command}\nEND{level}\n",
            f"quux <<< {quoted}",
            f'C{level}={quoted}; eval "$C{level}"',
            f'test -z "$( {command}\n)"',
        ]
    )


def composed(seed):
    dice = random.Random(seed)
    command = dice.choice(STARTS)
    for level in range(dice.choice([1, 2, 3, 4, 6])):
        command = launched(dice, command, level)
    return command


def test_bash_runs_the_script_of_a_composed_command(tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "python3").symlink_to(sys.executable)
    files = {programs / name: f"#!/bin/bash\n{text}\n" for name, text in MADE_UP.items()}
    files[tmp_path / "verify.py"] = "#!/usr/bin/env python3\nopen('ran', 'w').close()\n"
    for file, text in files.items():
        file.write_text(text)
        file.chmod(0o755)
    for seed in range(25):
        environment = {"PATH": f"{programs}:{os.environ['PATH']}"}
        subprocess.run(["bash", "-c", composed(seed)], cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL)
        assert (tmp_path / "ran").exists(), composed(seed)
        (tmp_path / "ran").unlink()


def test_no_composition_of_launchers_hides_the_script():
    for seed in range(400):
        permissions = goal_only(composed(seed))
        assert refuses(permissions, "verify.py") and refuses(permissions, "verify.py", CREATE), composed(seed)
        assert not refuses(permissions, "lib.c"), composed(seed)
        assert not refuses(permissions, "out.csv", CREATE), composed(seed)
