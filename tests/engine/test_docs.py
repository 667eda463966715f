"""The docs are held to the product. The examples that need the command itself are in tests/cli/test_manual.py."""

import ast
import re
import shlex
import textwrap
from urllib.parse import urlsplit

import pytest
from cyclopts import CycloptsError

from replan.cli.main import application
from replan.plans.loading import load
from replan.plans.state import lifecycle
from scripts import reference, sync_client
from tests.harness import attempts, escalation, states
from tests.manual import FENCE, PAGES, ROOT, blocks, text


def each(language):
    return [
        pytest.param(block, id=f"{page}-{n}") for page in PAGES for n, block in enumerate(blocks(page, language), 1)
    ]


def prose(page):
    return FENCE.sub("", text(page))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_diagrams_in_the_docs_are_the_lifecycle_tables():
    for machine in (lifecycle.NODE, lifecycle.RUN, lifecycle.EFFECT, lifecycle.CALL):
        assert f"{machine.diagram()}\n" in blocks("docs/architecture.md", "mermaid")


def test_the_reference_is_what_the_source_gives():
    assert reference.PAGE.read_text() == reference.page(), "Run `make docs`."


def test_the_sync_client_has_the_methods_of_the_client():
    assert sync_client.MODULE.read_text() == sync_client.source(), "Run `make docs`."


def test_the_readme_leads_to_every_page_and_example():
    wanted = [page.removesuffix("/README.md") for page in PAGES if page != "README.md"]
    assert [page for page in wanted if f"]({page})" not in text("README.md")] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    for link in map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", re.sub("`[^`\n]*`", "", prose(page)))):
        if not link.scheme:
            target = ((ROOT / page).parent / link.path).resolve() if link.path else ROOT / page
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors(target), link.geturl()


@pytest.mark.parametrize("block", each("yaml"))
def test_every_task_is_valid(block):
    """A list of nodes, or a few keys, is given the rest of a task."""
    if block.startswith("- "):
        block = f"goal: An example\nnodes:\n{textwrap.indent(block, '  ')}"
    elif not re.search("^goal:", block, re.MULTILINE):
        block += "goal: An example\nnodes: [{id: only, run: date}]\n"
    assert load(block.encode(), "example.yaml").goal


@pytest.mark.parametrize("page", PAGES)
def test_every_command_line_is_one_that_the_command_takes(page):
    app = application()
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if found := re.match(r"(?:\w+=\S+ )*replan (.*?)(?: > .*)?$", line):
            try:
                app.parse_args(shlex.split(found[1], comments=True), exit_on_error=False, print_error=False)
            except CycloptsError as error:
                pytest.fail(f"{line}: {error}")


async def test_the_fork_examples_run(engine, monkeypatch):
    plan = {"params": {"month": {"type": "string", "default": "2026-01"}}, "nodes": [{"id": "clean", "run": "true"}]}
    run = (await engine.run(plan))["id"]
    engine.task("nodes: [{id: other, run: 'true'}]").rename(engine.folder / "edited.yaml")
    monkeypatch.chdir(engine.folder)
    (block,) = blocks("docs/recovery.md", "python")
    await eval(compile(block, "fork", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {"client": engine.client, "run": run})
    forks = [await engine.client.wait(each["id"]) for each in await engine.client.runs() if each["id"] != run]
    assert [(fork["forked_from"], fork["status"]) for fork in forks] == [(run, "accepted")] * 3


@pytest.mark.parametrize(("body", "status"), [("text.lower()", "accepted"), ("text + '!'", "failed")])
async def test_the_example_judge_tells_right_from_wrong(engine, body, status):
    (judge,) = blocks("docs/checks.md", "python")
    task = {"repair": False, "on_escalation": "fail", "accept": {"judge": "judge.py", "function": "slug:slugify"}}
    files = {"judge": judge, "slug": f"def slugify(text):\n    return {body}\n"}
    summary = await engine.run(task, {f"{name}.py": source for name, source in files.items()})
    assert summary["status"] == status


async def test_the_guarded_step_waits_for_approval_and_is_undone_when_its_check_fails(engine):
    (task,) = blocks("docs/how-to.md", "yaml", "Guard a production step")
    path = engine.task(task, {"release.sh": '#!/bin/sh\necho "released $1"\n', "healthy.sh": "#!/bin/sh\nexit 1\n"})
    for script in engine.workspace.iterdir():
        script.chmod(0o755)
    summary = await engine.client.run(path)
    assert (escalation(summary)["reason"], attempts(summary)["release"]) == ("approval", 0)
    summary = await engine.resolve(summary, "approve")
    assert (summary["status"], summary["effects"]) == ("failed", [])
    printed = str(await engine.client.logs(summary["id"], "release"))
    assert printed.index("released 2") < printed.index("released 1")


async def test_the_migration_keeps_the_modules_that_pass(engine):
    (task,) = blocks("docs/how-to.md", "yaml", "Migrate many files, and keep those that pass")
    old, new = "import os.path\nNAME = os.path.basename('a/b')\n", "import pathlib\nNAME = pathlib.Path('a/b').name\n"
    files = {}
    for module in ("reader", "writer", "cache"):
        files[f"shop/{module}.py"] = old
        files[f"tests/test_{module}.py"] = f"from shop.{module} import NAME\ndef test_name():\n    assert NAME == 'b'\n"
    engine.model.answer = lambda prompt: f"```python\n{old if 'shop/cache.py' in prompt else new}```"
    summary = await engine.run(task, files)
    assert (summary["status"], states(summary)["move[2]"]) == ("accepted", "skipped")
    result = await engine.files(summary)
    assert [result[f"shop/{module}.py"] for module in ("reader", "writer", "cache")] == [new, new, old]
