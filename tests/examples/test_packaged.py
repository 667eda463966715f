import re
from pathlib import Path

import pytest

import replan
from replan.client.tasks import read_task

ROOT = Path(__file__).parents[2]
DEMOS = sorted((Path(replan.__file__).parent / "demos").glob("*/task.yaml"))


@pytest.mark.parametrize("path", DEMOS, ids=lambda path: path.parent.name)
def test_a_demo_is_valid_and_has_a_strong_check(path):
    task, _ = read_task(path)
    assert any(check.strong for check in [*task.accept, *(check for node in task.nodes for check in node.ensures)])


async def test_the_readmes_task_fails_is_repaired_and_applies(engine):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    engine.model.script({"reason": "No folder.", "action": {"run": "mkdir out && wc -w < notes.txt > out/words.txt"}})
    summary = await engine.run(text, {"notes.txt": "one two three\n"})
    assert summary["spent"]["repairs"] == 1
    await engine.client.apply(summary["id"])
    assert (engine.workspace / "report.txt").read_text() == "3 words\n"


def test_every_link_in_the_docs_leads_to_a_file():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
