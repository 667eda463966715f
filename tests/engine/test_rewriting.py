"""A file that a model rewrites keeps its form, by every way in which a model can write one."""

import pytest

from tests.harness import bridge
from tests.searching.helpers import fates, in_turn

OLD, NEW = "café\nold\nend\n", "café\nnew\nend\n"
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "latin": lambda text: text.encode("latin-1"),
    "marked": lambda text: text.encode("utf-8-sig"),
    "wide": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-be"),
    "mixed": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "unended": lambda text: text.removesuffix("\n").encode(),
}
SECRET = "plum-tart-49-lemon"


def write(path, text):
    return {"reason": "A scripted repair.", "action": {"write": path, "text": text}}


def holds_new(path):
    return {"run": f"tr -d '\\0' < {path} | grep -a new"}


async def run(engine, nodes, files, **keys):
    engine.workspace.mkdir(exist_ok=True)
    for name, content in files.items():
        (engine.workspace / name).write_bytes(content)
        (engine.workspace / name).chmod(0o755)
    return await engine.run({"nodes": nodes, "writable": list(files)} | keys, {})


async def exported(engine, summary):
    assert summary["status"] == "accepted", summary
    folder = engine.folder / summary["id"]
    await engine.client.export(summary["id"], folder)
    assert all(path.stat().st_mode & 0o100 for path in folder.iterdir())
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def in_each_form(text):
    return {name: form(text) for name, form in FORMS.items()}


async def test_a_generated_file_keeps_its_form_and_is_shown_as_its_text(engine):
    engine.model.answer = lambda prompt: f"```\n{NEW}```"
    nodes = [{"id": name, "generate": name, "ensures": holds_new(name)} for name in FORMS]
    summary = await run(engine, nodes, in_each_form(OLD))
    assert await exported(engine, summary) == in_each_form(NEW)
    assert all(f"```\n{OLD}```" in prompt for prompt in engine.model.prompts)


@pytest.mark.parametrize("search", [{}, {"search": in_turn(1)}])
async def test_a_bridge_keeps_the_form_of_what_it_writes(engine, search):
    engine.model.script(bridge(*({"id": name, "write": name, "text": NEW} for name in FORMS)))
    summary = await run(engine, [{"id": "goal", "ensures": holds_new("wide")} | search], in_each_form(OLD))
    assert await exported(engine, summary) == in_each_form(NEW)


async def test_a_repair_is_told_what_the_encoding_cannot_hold_and_an_author_writes_exactly(engine):
    engine.model.script(write("latin", "new €\n"), write("latin", NEW))
    nodes = [{"id": "a", "run": "exit 1", "ensures": holds_new("latin")}, {"id": "b", "write": "wide", "text": NEW}]
    summary = await run(engine, nodes, in_each_form(OLD))
    assert await exported(engine, summary) == in_each_form(OLD) | {"latin": FORMS["latin"](NEW), "wide": NEW.encode()}
    assert "Latin-1" in engine.model.prompts[1] and "U+20AC" in engine.model.prompts[1]


async def test_python_in_latin_1_is_checked_as_it_will_be_written(engine):
    source = "# coding: latin-1\ncafé = '%s'\n"
    engine.model.script(f"```python\n{source % 'new €'}```", f"```python\n{source % 'new'}```")
    node = {"id": "work", "generate": "a.py", "ensures": holds_new("a.py"), "search": "feedback"}
    summary = await run(engine, [node], {"a.py": (source % "old").encode("latin-1")})
    assert await exported(engine, summary) == {"a.py": (source % "new").encode("latin-1")}
    assert "U+20AC" in engine.model.prompts[1]


async def test_a_file_that_cannot_be_shown_is_not_generated_again(engine):
    node = {"id": "work", "generate": "a", "ensures": holds_new("a")}
    engine.model.answer = lambda prompt: f"```\n{NEW}```"
    summary = await run(engine, [node], {"a": OLD.encode("utf-16-le")}, budget={"repairs": 0, "replans": 0})
    assert "not text" in summary["nodes"][0]["failure"] and not engine.model.requests


async def test_the_mask_of_a_secret_is_not_written_in_its_place(engines):
    await engines.start(secrets={"KEY": SECRET})
    engines.model.script("```\nkey = ***\nnew\n```", "```\nkey = $KEY\nnew\n```")
    node = {"id": "work", "generate": "a", "ensures": holds_new("a"), "search": "feedback"}
    summary = await run(engines, [node], {"a": f"key = {SECRET}\nold\n".encode()})
    assert b"***" not in (await exported(engines, summary))["a"]
    assert "hides a secret" in engines.model.prompts[1] and SECRET not in "".join(engines.model.prompts)


async def test_nor_is_the_mask_copied_from_the_context(engine):
    engine.model.script("```\nSHOP_TOKEN=***\nnew\n```", f"```\n{NEW}```")
    node = {"id": "work", "generate": "a", "context": [".env"], "ensures": holds_new("a"), "search": in_turn(2)}
    summary = await run(engine, [node], {"a": OLD.encode(), ".env": f"SHOP_TOKEN={SECRET}\n".encode()})
    assert (await exported(engine, summary))["a"] == NEW.encode()


async def test_a_searched_repair_does_not_rewrite_a_file_from_its_excerpt(engine):
    lines = ["old\n", *(f"setting {number} = {number * 7}\n" for number in range(400))]
    whole = "".join(["new\n", *lines[1:]])
    engine.model.script(write("a.cfg", "".join(["new\n", *lines[1:100]])), write("a.cfg", whole))
    node = {"id": "work", "run": "echo a.cfg is wrong; exit 1", "ensures": holds_new("a.cfg"), "search": in_turn(2)}
    summary = await run(engine, [node], {"a.cfg": "".join(lines).encode()})
    assert await exported(engine, summary) == {"a.cfg": whole.encode()}
    assert fates(summary) == ["guard", "certified"]


async def test_a_repair_is_shown_the_real_text_and_does_not_rewrite_a_file_from_its_excerpt(engine):
    lines = ["old café\n", *(f"setting {number} = {number * 7}\n" for number in range(400))]
    whole = "".join(["new café\n", *lines[1:]])
    engine.model.script(write("a.cfg", "".join(["new café\n", *lines[1:100]])), write("a.cfg", whole))
    node = {"id": "work", "run": "echo a.cfg is wrong; exit 1", "ensures": holds_new("a.cfg")}
    summary = await run(engine, [node], {"a.cfg": FORMS["wide"]("".join(lines))})
    assert await exported(engine, summary) == {"a.cfg": FORMS["wide"](whole)}
    assert "old café\nsetting 0" in engine.model.prompts[0] and "shown only part" in engine.model.prompts[1]


async def test_a_key_file_in_another_encoding_is_masked_in_its_excerpt(engine):
    node = {"id": "work", "run": "echo keys.env is wrong; exit 1", "ensures": holds_new("a")}
    await run(engine, [node], {"keys.env": FORMS["wide"](f"API_TOKEN={SECRET}\n"), "a": b"old"})
    assert "API_TOKEN=***" in engine.model.prompts[0] and SECRET not in "".join(engine.model.prompts)


@pytest.mark.parametrize("by_bridge", [False, True])
async def test_a_recipe_writes_the_same_bytes(engine, by_bridge):
    if by_bridge:
        engine.model.script(bridge(*({"id": name, "write": name, "text": NEW} for name in FORMS)))
        nodes = [{"id": "goal", "ensures": holds_new("wide")}]
    else:
        engine.model.answer = lambda prompt: f"```\n{NEW}```"
        nodes = [{"id": name, "generate": name, "ensures": holds_new(name)} for name in FORMS]
    summary = await run(engine, nodes, in_each_form(OLD))
    again = await engine.client.wait(await engine.client.verify_recipe(summary["id"]))
    assert await exported(engine, again) == in_each_form(NEW)
