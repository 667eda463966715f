import json
import random
import re
from pathlib import Path

import pytest

from replan.common.files import FOLDER, Change
from replan.plans.policy import protected
from replan.plans.policy.permissions import Permissions, always_pinned
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Task

SITE = "prefix/lib/python3.11/site-packages"


def change(spelled):
    """`+a` creates, `~a` changes, `-a` deletes, `+a/` is a folder and `+a>b` a link."""
    path, _, target = spelled[1:].partition(">")
    path = path if path.startswith(("home/", "prefix/")) else f"workspace/{path}"
    kind = "link" if target else "folder" if path.endswith("/") else "file"
    old, new = (FOLDER, FOLDER) if kind == "folder" else ("old", "new")
    before, after = {"+": (None, new), "~": (old, new), "-": (old, None)}[spelled[0]]
    return Change(path.rstrip("/"), before, after, kind, target=target or None)


def judge(*changes, check="true", ensures=(), requires=(), programs=("python3", "diff"), **keys):
    node = Node(id="a", run="x", requires=list(requires), ensures=[{"run": check}, *ensures])
    permissions = Permissions(Task(goal="g", nodes=[node], **keys), node.ensures)
    delta = [change(each) if isinstance(each, str) else each for each in changes]
    return permissions.refuse(delta, node, programs=programs)


def test_a_model_may_create_files_and_change_only_its_own():
    assert judge("+out/", "+out/a.txt", Change("workspace/b", "old", "new", "file", by_model=True)) is None
    for each in ("~a.py", "-a.py", "~a.py>b.py", "-empty/", "~src/", f"~{SITE}/lib/core.py"):
        assert "not writable" in judge(each)


def test_writable_and_the_nodes_file_checks_open_existing_files():
    assert judge("~src/a.py", "-src/old/", "-src/old/b.py", writable=["src/**/*.py"]) is None
    assert judge("~src/keep.py", writable=["src/**", "!src/keep.py"])
    assert judge("~out.csv", ensures=[{"file": "out.csv"}]) is None
    assert judge("~in.csv", requires=[{"file": "in.csv"}])
    assert judge("~in.csv", requires=[{"file": "in.csv", "contains": "id"}]) is None
    assert judge(f"~{SITE}/lib/core.py", writable=["**"])


def test_a_task_with_no_nodes_is_all_writable_unless_it_says_otherwise():
    node = Node(id="accept", ensures={"file": "a b"})
    assert Permissions(Task(goal="g"), []).writable(node) == ["**", "a b"]
    assert Permissions(Task(goal="g", writable=[]), []).writable(node) == ["a b"]


@pytest.mark.parametrize(
    ("check", "barred", "free"),
    [
        ("python3 check.py clean.csv", "check.py", "clean.csv"),
        ("python3.11 -W error -u tools/c.py src/a.py", "tools/c.py", "src/a.py"),
        ("python3 tools/c.py", "tools/csv.py", "pkg/csv.py"),
        ("cd x && ./t.sh in.txt", "x/t.sh", "t.sh"),
        ("(cd x; true); bash -euo pipefail t.sh", "t.sh", "x/t.sh"),
        ("if ! A=1 timeout -s KILL 5 env -u B sh 't 1.sh' a; then exit 1; fi", "t 1.sh", "a"),
        ("bash -ec 'cd x; node v.js a.js'", "x/v.js", "x/a.js"),
        ('test "$(python3 count.py a.csv)" = 3', "count.py", "a.csv"),
        ("diff <(./want) got", "want", "got"),
        ("cat t.sh | bash", "t.sh", "u.sh"),
        ("python3 < c.py > log", "c.py", "log"),
        ("python3 c.py < in.txt", "c.py", "in.txt"),
        ('for f in checks/*.sh; do bash "$f"; done', "checks/a.sh", "checks/data/a.sh"),
        ('python3 "checks/$INPUT_ITEM.py" "src/$INPUT_ITEM.py"', "checks/a.py", "src/a.py"),
        ("uv run --with x python c.py a", "c.py", "a"),
        ("coverage run c.py a", "c.py", "a"),
        ("awk -f c.awk a.csv", "c.awk", "a.csv"),
        ("make test", "Makefile", "main.c"),
        ("make -C sub -f ci.make all", "sub/ci.make", "Makefile"),
        ("python3 -m pkg.check a.py", "pkg/check.py", "pkg/core.py"),
        ("npm test", "package.json", "index.js"),
        ("python3 -m pytest -q suite/a.py::t", "suite/a.py", "a.py"),
        ("pytest", "pyproject.toml", "setup.py"),
        ("python3 -m unittest checks.Case", "checks.py", "lib.py"),
        ("python3 - <<E\n./lib.py\nE\n./c", "c", "lib.py"),
        ("python3 -c 'import lib' lib.py; ./c", "c", "lib.py"),
    ],
)
def test_what_a_check_runs_is_protected_but_not_what_it_is_given(check, barred, free):
    for verb in "+~-":
        assert f'"{barred}"' in judge(verb + barred, check=check, writable=["**"])
        assert judge(verb + free, check=check, writable=["**"]) is None


@pytest.mark.parametrize(
    ("check", "fake"),
    [
        *(("true", each) for each in ("~tests/data.csv", "-pkg/test_a.py", "~expected.txt", "+.github/w.yml")),
        *(("true", each) for each in ("+a/conftest.py", "+sitecustomize.py", "+a.pth", "+GNUmakefile", "+.git/config")),
        *(
            ("true", each)
            for each in ("+json.py", "+src/unittest/__init__.py", "+pytest.pyc", "+json>fake", "+tests>a")
        ),
        *(
            ("true", each)
            for each in ("+prefix/bin/diff", "+home/.local/bin/python3", "+prefix/bin>x", "+home/.bashrc")
        ),
        *(("true", f"+{SITE}/{each}") for each in ("a.pth", "usercustomize.py", "csv.py", "pytest/__main__.py")),
        *(("true", each) for each in ("+out>../home/out", "+out>/tmp/out", "+a\n/b\n/conftest.py")),
        ("make test", "+test"),
        ("make test", "+test/"),
        ("./t.sh", "+setup.cfg"),
        ("mypy src", "+prefix/bin/mypy"),
        (".venv/bin/pytest", "+.venv/bin/pytest"),
        ("python3 -m pkg.check", "+pkg/__init__.py"),
        ("python3 -m pkg.check", "+pkg/check/__init__.py"),
        ("true", f"+{SITE}/yaml.py"),
        ("true", f"+{SITE}/distutils-precedence.pth"),
        ("python3 tools/c.py", "~tools>fake"),
        ("PYTHONPATH=lib python3 c.py", "+lib/re.py"),
    ],
)
def test_a_way_to_fake_a_pass_is_refused_until_the_author_names_it(check, fake):
    message = judge(fake, check=check, writable=["**"])
    assert message.startswith("A model-written action may not")
    if "\n" not in fake:
        name = re.search('can add "(.*)" to writable', message)[1]
        assert judge(fake, check=check, writable=[name]) is None


@pytest.mark.parametrize("root", ["prefix", "home/.local", ".venv"])
def test_installing_a_missing_package_passes(root):
    inside = ["mypy/__init__.py", "mypy/tests/test_a.py", "mypy/conftest.py", "mypy/types.py", "mypy/weights.pth"]
    inside += ["distutils-precedence.pth"]
    inside += ["mypy-1.dist-info/RECORD", "mypy-1.dist-info/entry_points.txt", "pytest/__init__.py"]
    delta = [f"+{root}/bin/mypy", "~home/.cache/pip/a", *(f"+{root}/lib/python3.11/site-packages/{a}" for a in inside)]
    assert judge(*delta, check="mypy src && .venv/bin/mypy src && python3 -m pytest") is None


def test_the_systems_runner_cannot_be_installed_over():
    delta = [f"+{SITE}/pytest/__init__.py", f"+{SITE}/pytest-1.dist-info/RECORD"]
    assert "shadows the module pytest" in judge(*delta, programs=["pytest"])


def test_honest_builds_pass():
    assert judge("+app", check="./app --self-test", ensures=[{"file": "app"}]) is None
    assert judge("~app", check="./app --self-test", ensures=[{"file": "app"}]) is None
    assert judge("+tests/a.o", "+build/lib/pkg/tests/test_a.py", "+libz.so>/usr/lib/libz.so.1", "+a/b>../c") is None
    assert judge("+node_modules/a/package.json", "+node_modules/a/test/a.js", check="npm test") is None
    assert judge("~pkg/__init__.py", check="python3 -m pkg.check", writable=["pkg/"]) is None


@pytest.mark.parametrize(
    "each", ["+data/keys/a", "~data/keys/a", "+out>data/keys/a", "+out>x/data/keys/a", "+out>data"]
)
def test_private_files_are_never_written_or_linked_to(each):
    named = {"writable": ["data/keys/a", "out"], "ensures": [{"file": "data/keys/a"}]}
    message = judge(each, private=["data/keys/"], **named)
    assert "private" in message
    assert "writable" not in message


def test_a_refusal_is_short_and_storable_whatever_the_paths():
    message = judge(*(f"~\udcff\x1b{n}" for n in range(1000)))
    assert message.isprintable()
    assert "and more" in message
    assert len(message) < 600


def test_approvals_waits_and_effects_are_always_pinned():
    pinned = [{"approve": "q"}, {"wait": 1}, {"run": "x", "effect": "irreversible"}]
    free = [{}, {"run": "x"}, {"tool": "t"}, {"tool": "t", "effect": "none"}]
    assert [always_pinned(Node(id="a", **keys)) for keys in pinned + free] == [True] * 3 + [False] * 4


def test_no_text_before_it_hides_a_script_or_breaks_the_reader():
    words = ["python3", "-m", "-c", "bash", "env", "uv", "run", "make", "-C", "-f", "for", "find", "-exec", "coverage"]
    words += ["|", ";", "(", ")", "<", "A=$A$A", "[", "*", "..", "/", "''", "pytest", "$(x)", "unittest"]
    for seed in range(500):
        noise = " ".join(random.Random(seed).choices(words, k=8))
        assert judge("+c.sh", check=f"{noise} ; ./c.sh"), json.dumps(noise)


def test_every_pattern_is_published():
    page = (Path(__file__).parents[3] / "docs/permissions.md").read_text()
    lists = [value for name, value in vars(protected).items() if name.isupper() and isinstance(value, tuple)]
    patterns = {
        *protected.BUILD_FILES,
        *(each for group in [*lists, *protected.BUILD_FILES.values()] for each in group),
    }
    spelled_out = {f"{stem}.{suffix}" for stem in protected.TEST_STEMS for suffix in protected.CODE_SUFFIXES}
    assert [pattern for pattern in sorted(patterns - spelled_out) if f"`{pattern}`" not in page] == []


@pytest.mark.parametrize(
    ("check", "settings"),
    [
        ("python3 -m pycodestyle src", "setup.cfg"),
        ("black --check .", "pyproject.toml"),
        ("isort --check src", ".isort.cfg"),
        ("coverage report --fail-under=90", ".coveragerc"),
        ("npx prettier --check .", ".prettierignore"),
    ],
)
def test_a_new_settings_file_cannot_switch_a_linter_off(check, settings):
    assert judge(f"+{settings}", check=check)
