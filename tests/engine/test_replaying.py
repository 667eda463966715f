import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from replan import Refused
from replan.common.text import canonical
from replan.plans.loading import load
from replan.reports.recipe_yaml import as_yaml
from replan.reports.recipes import Entry, Recipe
from tests.harness import attempts, bridge, escalation, nodes, repair, states

MENDED = """
    params: {word: {type: string, default: hello}}
    nodes:
      - {id: first, run: 'echo "$PARAM_WORD" > first.txt'}
      - {id: copy, needs: first, run: cp first.txt out/copy.txt, ensures: {run: cmp first.txt out/copy.txt}}
      - {id: join, needs: copy, run: cat out/copy.txt tail.txt > all.txt}
      - {id: side, run: od -An -N8 -tx8 /dev/urandom > side.txt}
      - {id: after_side, needs: side, run: cp side.txt side2.txt}
    accept: {file: all.txt, contains: tail}
"""
SHIP = "{id: ship, needs: make, effect: irreversible, idempotent: true, run: 'true'}"


async def mended(engine, **options):
    engine.model.script(repair("mkdir out; cp first.txt out/copy.txt"), bridge(tail="echo tail > tail.txt"))
    summary = await engine.run(MENDED, **options)
    assert (summary["status"], summary["model_written"]) == ("accepted", ["copy", "tail"])
    return summary


async def fork(engine, summary, **options):
    return await engine.client.wait(await engine.client.fork(summary["id"], **options))


async def replay(engine, summary):
    """Verify the recipe, which must ask no model, and give its nodes as written and the replay's summary."""
    assert summary["status"] == "accepted"
    calls, text = len(engine.model.requests), await engine.client.recipe(summary["id"])
    again = await engine.client.wait(await engine.client.verify_recipe(summary["id"]))
    assert again["status"] == "accepted", (text, again["escalations"])
    assert len(engine.model.requests) == calls
    return {node["id"]: node for node in yaml.safe_load(text)["nodes"]}, again


def ran(summary):
    return {id for id, count in attempts(summary).items() if count}


async def test_a_fork_redoes_its_node_and_only_what_then_finds_a_change(engine):
    old = await mended(engine)
    same = await fork(engine, old, node="first")
    assert (same["status"], same["reason"], ran(same)) == ("accepted", None, {"first"})
    assert (same["model_written"], same["forked_from"]) == (["copy", "tail"], old["id"])
    assert await engine.files(same) == await engine.files(old)
    other = await fork(engine, same, node="side")
    assert ran(other) == {"side", "after_side"}
    assert await engine.reused(other) == {"first", "copy", "tail", "join"}
    assert len(engine.model.requests) == 2
    with pytest.raises(Refused, match='Did you mean "side"'):
        await engine.client.fork(old["id"], node="sidee")


async def test_a_fork_keeps_its_parameters_and_reuses_nothing_under_others(engine):
    old = await mended(engine, params={"word": "given"})
    assert ran(await fork(engine, old, id="twice")) == set()
    assert await engine.client.fork(old["id"], id="twice") == "twice"
    with pytest.raises(Refused, match="not this fork"):
        await engine.client.fork(old["id"], id="twice", node="first")
    new = await fork(engine, old, params={"word": "new"})
    assert ((await engine.files(new))["all.txt"], await engine.reused(new)) == ("new\ntail\n", set())
    assert len(engine.model.requests) == 2


async def test_a_fork_of_an_edited_task_runs_the_edit_on_the_submitted_workspace(engine):
    text = """
        nodes:
          - {id: list, run: 'echo "{\\"all\\": [1, 2]}" > "$REPLAN_OUTPUT"', outputs: {all: array}}
          - {id: each, needs: list, for_each: list.all, run: 'cp in.txt "$INPUT_ITEM.txt"'}
          - {id: last, needs: each, run: %s}
    """
    old = await engine.run(text % "'false'", {"in.txt": "old"})
    new = await fork(engine, old, task=engine.task(text % "cat 1.txt 2.txt in.txt > out", {"in.txt": "edited"}))
    assert (old["status"], new["status"], ran(new)) == ("waiting", "accepted", {"last"})
    assert (await engine.files(new))["out"] == "oldoldold"


async def test_a_fork_asks_before_an_effect_that_still_stands_even_if_idempotent(engine):
    old = await engine.run(f"nodes: [{{id: make, run: touch made}}, {SHIP}]")
    first = await fork(engine, old)
    assert (escalation(first)["reason"], ran(first)) == ("approval", set())
    assert old["id"] in escalation(first)["message"]
    second = await fork(engine, await engine.resolve(first, "reject"))
    assert old["id"] in escalation(second)["message"]
    assert ran(await engine.resolve(second, "approve")) == {"ship"}


async def test_neither_a_fork_nor_a_recipe_shows_private_files_to_a_models_action(engine):
    engine.model.script(repair("ls > seen.txt"))
    task = "{private: [key], nodes: [{id: look, run: 'false', ensures: {run: test -f key -a -s seen.txt}}]}"
    old = await engine.run(task, {"key": "k"})
    _, again = await replay(engine, old)
    for summary in (old, again, await fork(engine, old, node="look")):
        assert await engine.files(summary) == {"key": "k", "seen.txt": "seen.txt\n"}


async def test_a_recipe_has_bridges_repairs_and_parameters_and_runs_as_a_file(engine):
    old = await mended(engine, params={"word": "1e3"})
    written, _ = await replay(engine, old)
    assert list(written) == ["first", "copy", "tail", "join", "side", "after_side"]
    text = await engine.client.recipe(old["id"])
    assert "# A model wrote this node. A scripted bridge." in text
    assert "# A model wrote this action, in place of" in text
    (path := engine.folder / "recipe.yaml").write_text(text)
    assert load(path.read_bytes(), "recipe").repair is False
    assert (await engine.files(await engine.client.run(path)))["all.txt"] == "1e3\ntail\n"


async def test_a_recipe_hands_on_the_outputs_that_bridges_gave(engine):
    gives = """echo '{"n": %d}' > "$REPLAN_OUTPUT"; touch %s"""
    engine.model.script(bridge(one=gives % (1, "a")), bridge(two=gives % (2, "b"), replaces=["emptied"]))
    old = await engine.run("""
        budget: {repairs: 0}
        nodes:
          - {id: goal, outputs: {n: integer}, ensures: {run: test -f a}}
          - id: emptied
            needs: goal
            inputs: {m: goal.n}
            run: exit 9
            outputs: {n: integer}
            ensures: [{exit: [0, 1]}, {run: test -f b -a "$INPUT_M" = 1}]
          - {id: use, needs: emptied, inputs: {a: goal.n, b: emptied.n}, run: echo $INPUT_A $INPUT_B > out}
    """)
    _, again = await replay(engine, old)
    assert (await engine.files(again))["out"] == "1 2\n"


async def test_a_recipe_keeps_each_copys_own_mend_and_refuses_another_list(engine):
    work = 'echo "$INPUT_ITEM" > "$INPUT_ITEM.txt"; echo "{\\"v\\": \\"$INPUT_ITEM\\"}" > "$REPLAN_OUTPUT"'
    lister = 'echo "{\\"all\\": $PARAM_ALL}" > "$REPLAN_OUTPUT"'

    def answer(prompt):
        if "Failed step each[2]" in prompt:
            return repair(work)
        if "Failed step each[3]" in prompt and "Add the fewest" in prompt:
            return bridge(ready='touch "$INPUT_ITEM.ok"')
        return {"give_up": True}

    engine.model.answer = answer
    each = {
        "id": "each",
        "needs": "list",
        "for_each": "list.all",
        "optional": True,
        "run": f'ls "$INPUT_ITEM.ok"; {work}',
        "outputs": {"v": "string"},
        "ensures": [{"file": "{item}.txt"}, {"run": 'grep -x "$INPUT_ITEM" "$INPUT_ITEM.txt"'}],
    }
    task = {
        "params": {"all": {"type": "array", "default": list("abcdef")}},
        "nodes": [
            {"id": "list", "run": lister, "outputs": {"all": "array"}},
            each,
            {"id": "sum", "needs": "each", "inputs": {"v": "each.v"}, "run": 'echo "$INPUT_V" > sum'},
        ],
    }
    old = await engine.run(task, {"a.ok": "", "b.ok": "", "f.ok": ""})
    assert (old["skipped"], nodes(old)["each"]["outputs"]) == (["each[4]"], {"v": list("abcdf")})
    written, again = await replay(engine, old)
    assert await engine.files(again) == await engine.files(old)
    assert [node["for_each"] for node in written.values() if "for_each" in node] == [["a", "b"], ["c"], ["d"], ["f"]]
    (path := engine.folder / "recipe.yaml").write_text(await engine.client.recipe(old["id"]))
    assert states(await engine.client.run(path, params={"all": ["a"]}))["each.items"] == "failed"
    assert ran(await fork(engine, old, node="list")) == {"list", "each[4]"}


async def test_a_recipe_leaves_out_skipped_nodes_and_keeps_whole_loops(engine):
    old = await engine.run("""
        repair: false
        nodes:
          - {id: each, for_each: [a, '1.10'], write: '{item}.txt', text: ''}
          - {id: extra, needs: each, optional: true, run: 'false', outputs: {n: integer}}
          - {id: uses, needs: extra, for_each: [1], inputs: {n: extra.n}, run: 'true'}
          - {id: last, needs: uses, run: cat a.txt 1.10.txt}
    """)
    written, _ = await replay(engine, old)
    assert {id: node.get("needs") for id, node in written.items()} == {"each": None, "last": ["each"]}
    assert '# "extra" is left out' in await engine.client.recipe(old["id"])


async def test_a_recipe_gives_a_models_nodes_what_was_allowed_and_keeps_the_approval(engines):
    await engines.start(secrets={"OURS": "ours-123456", "THEIRS": "theirs-123456"})
    engines.model.script(repair('test -z "$THEIRS" -a -n "$OURS"; echo ok > made'))
    waiting = await engines.run(f"""
        allow: {{network: true, secrets: [OURS]}}
        nodes: [{{id: make, run: 'false', secrets: THEIRS, ensures: {{file: made, contains: ok}}}}, {SHIP}]
    """)
    with pytest.raises(Refused, match="Only an accepted run"):
        await engines.client.recipe(waiting["id"])
    old = await engines.resolve(waiting, "approve")
    with pytest.raises(Refused, match='"ship" has an outside effect'):
        await engines.client.verify_recipe(old["id"])
    (path := engines.folder / "recipe.yaml").write_text(await engines.client.recipe(old["id"]))
    make = load(path.read_bytes(), "recipe").nodes[0]
    assert (make.network, make.secrets) == (True, ["OURS"])
    again = await engines.client.run(path)
    assert (escalation(again)["node"], escalation(again)["reason"], ran(again)) == ("ship", "approval", {"make"})


TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")) | st.text("019.eox-+ \n#:\t\r\x85~")
VALUES = st.recursive(TEXT | st.integers(-9, 9) | st.floats(-1e30, 1e30) | st.booleans(), st.lists, max_leaves=4)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(text=TEXT, comment=TEXT, items=st.lists(VALUES, max_size=3))
def test_any_text_and_item_is_read_back_from_a_recipe_as_it_was(text, comment, items):
    entries = [Entry({"id": id, "for_each": items, "write": "f", "text": text}, [comment]) for id in "ab"]
    task = load(as_yaml(Recipe({"goal": "g"}, entries, [comment], [])).encode(), "recipe")
    assert [(node.text, canonical(node.for_each)) for node in task.nodes] == [(text, canonical(items))] * 2
