import re
import subprocess

from replan.cli.display.summary import describe
from tests.examples.migrated import BODIES


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", "-C", folder, *identity, *words], check=True, text=True, capture_output=True).stdout


def rewrite(folder, prompt):
    """`expanded` is first left on the old API and then moved wrongly, and `compiled` is wrong until it is told why."""
    name = re.search(r"Write all of pathkit/(\w+)\.py", prompt)[1]
    source = (folder / "pathkit" / f"{name}.py").read_text()
    if name == "expanded" and "It still imports or uses os" not in prompt:
        return f"```python\nfrom pathlib import Path\n{source}```"
    body = BODIES.get(name, "return str(Path(path))")
    if name == "compiled" and "src/main.o" not in prompt:
        body = 'return Path(source).with_suffix(".o")'
    return f"```python\nfrom pathlib import Path\n\n\n{re.search('def .*', source)[0]}\n    {body}\n```"


async def test_the_modules_that_can_move_land_on_a_branch_and_the_other_is_named(engine, example):
    folder = example("migration")
    for command in ("init -q", "add .", "commit -qm before"):
        git(folder, *command.split())
    engine.model.answer = lambda prompt: rewrite(folder, prompt)

    summary = await engine.client.run(folder / "task.yaml")
    assert (summary["status"], summary["skipped"]) == ("accepted", ["move[20]"])
    assert summary["spent"]["model_calls"] == 23
    assert 'move[20] for "expanded": ' in str(describe(summary))

    await engine.client.commit(summary["id"], "pathlib")
    assert git(folder, "status", "--short") == ""
    assert git(folder, "diff", "--name-only", "HEAD", "pathlib").split() == sorted(f"pathkit/{n}.py" for n in BODIES)
    assert git(folder, "grep", "-lF", "os.path", "pathlib", "--", "pathkit") == "pathlib:pathkit/expanded.py\n"
