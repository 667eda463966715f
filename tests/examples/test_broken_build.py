import importlib.metadata
import os
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import bridge

ORDINALIZE = "def ordinalize(n):\n    return f'{n}' + {1: 'st', 2: 'nd', 3: 'rd'}[n]\n"


def add_wheel(index, name, version, files):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    (index / name).mkdir(parents=True)
    with zipfile.ZipFile(index / name / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """An index on loopback that only pip's own file names. It has the installed setuptools, and a tiny `inflection`."""
    index, setuptools = tmp_path / "index", importlib.metadata.distribution("setuptools")
    wanted = [path for path in setuptools.files if path.suffix not in (".pyc", ".exe") and "tests" not in path.parts]
    add_wheel(index, "setuptools", setuptools.version, {str(path): path.read_binary() for path in wanted})
    add_wheel(index, "inflection", "0.1", {"inflection.py": ORDINALIZE})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=index)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = http://me:hunter2@127.0.0.1:{server.server_port}\n")
        for name in [name for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setattr("replan.sandbox.mirrors._pip_files", lambda: [tmp_path / "pip.conf"])
        yield
        server.shutdown()


async def test_a_broken_project_is_mended_and_its_recipe_replays_with_no_model(engines, example, mirror):
    await engines.start()
    install, mend = "pip install inflection", """sed -i 's/^requires = .*/requires = ["setuptools"]/' pyproject.toml"""
    engines.model.script(bridge(install=f"{install} && env > seen.txt"), bridge(mend=mend))

    summary = await engines.client.run(example("broken-build") / "task.yaml")
    assert (summary["status"], summary["model_written"]) == ("accepted", ["install", "mend"])
    missing, wrong = engines.model.prompts
    assert "No module named 'inflection'" in missing
    assert 'requires = "setuptools"' in wrong

    await engines.client.export(summary["id"], result := engines.folder / "result")
    assert "podium/__init__.py" in zipfile.ZipFile(result / "dist/podium-1.0-py3-none-any.whl").namelist()
    assert "PIP_INDEX_URL=http://127.0.0.1:" in (seen := (result / "seen.txt").read_text())
    assert "hunter2" not in seen

    assert install in await engines.client.recipe(summary["id"])
    replay = await engines.client.wait(await engines.client.verify_recipe(summary["id"]))
    assert (replay["status"], len(engines.model.prompts)) == ("accepted", 2)
