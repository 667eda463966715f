"""What is made from private files is kept from models, as the private files are."""

import subprocess

import pytest

from tests.harness import bridge, escalation, repair

ROW = "ann-91000"
FILES = {"payroll.csv": f"{ROW}\n", "notes.txt": "plain\n"}
SORT = {"id": "sort", "run": "sort payroll.csv > sorted.csv"}
GIVE = {"id": "sort", "run": 'echo "{\\"row\\": [\\"$(cat payroll.csv)\\"]}" > $REPLAN_OUTPUT', "outputs": {"row": {}}}
USE = {"id": "use", "needs": "sort", "run": "cat sorted.csv; false", "ensures": [{"file": "out", "contains": "ok"}]}
LOOK = "env | grep INPUT_; cat $REPLAN_INPUT; find . ~ ; grep -r '' . ~"


async def run(engine, *nodes, **keys):
    """With a model that looks at all it can: by a probe, by a repair, and by a bridge and its check."""
    own_check = {"id": "look", "run": "true", "ensures": [{"run": f"{LOOK}; false"}]}
    engine.model.script({"probe": LOOK}, repair(f"set +e; {LOOK}; false"), bridge(own_check))
    task = {"nodes": list(nodes), "private": ["payroll.csv"], "budget": {"repairs": 1, "replans": 1}}
    return await engine.run(task | keys, FILES)


ROUTES = {
    "a file in a folder for packages": [SORT | {"run": "mkdir venv; sort payroll.csv > venv/out.csv"}, USE],
    "a new file": [SORT, USE],
    "a later node that sees no private file": [SORT, USE | {"sees_private": False}],
    "a copy of a copy": [
        SORT | {"id": "first", "run": "cp payroll.csv copy.csv"},
        SORT | {"needs": "first", "run": "cp copy.csv sorted.csv", "sees_private": False},
        USE,
    ],
    "a submitted file": [SORT | {"run": "cat payroll.csv >> notes.txt"}, USE | {"run": "cat notes.txt; false"}],
    "the home folder": [SORT | {"run": "cp payroll.csv ~/sorted.csv"}, USE],
    "the names of folders": [SORT | {"run": "mkdir -p $(cat payroll.csv)/a by/$(cat payroll.csv)"}, USE],
    "an output": [GIVE, USE | {"inputs": {"row": "sort.row"}, "run": "echo $INPUT_ROW; false", "sees_private": False}],
    "a search": [SORT, USE | {"search": {"strategy": "feedback"}}],
}


@pytest.mark.parametrize("route", ROUTES)
async def test_private_rows_reach_no_prompt(engine, route):
    summary = await run(engine, *ROUTES[route])
    assert len(engine.model.prompts) >= 3
    assert not [prompt for prompt in engine.model.prompts if ROW in prompt]
    assert "`public`" in escalation(summary)["message"]


@pytest.mark.parametrize("route, name", [("a new file", "sorted.csv"), ("an output", "sort.row")])
async def test_public_names_what_a_model_may_see(engine, route, name):
    await run(engine, *ROUTES[route], public=[name])
    assert ROW in engine.model.prompts[1]


@pytest.mark.parametrize("sees_private", [True, False])
async def test_nor_does_the_history_of_a_private_file(engine, sees_private):
    engine.task({}, FILES)
    for command in ("init -q", "add .", "-c user.name=A -c user.email=a@example.com commit -qm First"):
        subprocess.run(["git", *command.split()], cwd=engine.workspace, check=True)
    engine.model.script({"probe": "git show HEAD:payroll.csv"})
    use = USE | {"needs": [], "run": "git show HEAD:payroll.csv; false", "sees_private": sees_private}
    await engine.run({"nodes": [use], "private": ["payroll.csv"], "include": [".git"]}, FILES)
    assert "not a git repository" in engine.model.prompts[1]
    assert ROW not in "".join(engine.model.prompts)


async def test_public_does_not_undo_private(engine):
    await run(engine, SORT | {"run": "true"}, USE, public=["*"])
    assert ROW not in "".join(engine.model.prompts)


async def test_the_authors_later_nodes_see_it_and_a_repair_leaves_it_in_place(engine):
    engine.model.script(repair("echo ok > out"))
    last = {"id": "last", "needs": "use", "run": "cp sorted.csv last.csv", "sees_private": False}
    summary = await engine.run({"nodes": [SORT, USE, last], "private": ["payroll.csv"]}, FILES)
    assert (await engine.files(summary))["last.csv"] == f"{ROW}\n"


async def test_a_model_cannot_overwrite_what_it_cannot_see(engine):
    engine.model.script(repair("echo forged > sorted.csv; echo ok > out"))
    summary = await engine.run({"nodes": [SORT, USE], "private": ["payroll.csv"]}, FILES)
    assert summary["status"] == "waiting"
    assert 'may not change "sorted.csv"' in engine.model.prompts[1]


async def test_installed_packages_are_not_hidden(engine):
    install = "mkdir -p node_modules/a $REPLAN_PREFIX/bin; echo o > node_modules/a/o; echo k > $REPLAN_PREFIX/bin/k"
    install += "; echo {} > node_modules/a/package.json"
    engine.model.script(repair("cat node_modules/a/o $REPLAN_PREFIX/bin/k | tr -d '\\n' > out"))
    summary = await engine.run({"nodes": [SORT | {"run": install}, USE], "private": ["payroll.csv"]}, FILES)
    assert summary["status"] == "accepted"


@pytest.mark.parametrize("action", [{"run": "false"}, {"run": None, "generate": "out"}])
async def test_an_item_of_a_private_list_is_never_put_to_a_model(engine, action):
    summary = await run(engine, GIVE, USE | action | {"for_each": "sort.row", "goal": "Pay {item}"})
    assert engine.model.prompts == []
    assert 'list "sort.row" in `public`' in escalation(summary)["message"]


async def test_a_generated_file_gets_no_such_context(engine):
    summary = await run(engine, SORT, USE | {"run": None, "generate": "out", "context": ["sorted.csv"]})
    assert ROW not in "".join(engine.model.prompts)
    assert "`public`" in escalation(summary)["message"]


async def test_the_name_of_a_refused_file_is_for_the_operator_alone(engine):
    summary = await run(engine, USE | {"needs": [], "run": 'touch "$(cat payroll.csv).key"'}, sealed=["*.key"])
    assert engine.model.prompts and ROW not in "".join(engine.model.prompts)
    assert ROW in (await engine.client.events(summary["id"], node="use"))[1]["failure"]["output"]


async def test_so_is_the_name_of_a_file_that_two_nodes_write(engine):
    named = USE | {"needs": [], "run": 'echo $RANDOM$RANDOM > "$(cat payroll.csv)"; echo ok > out'}
    await run(engine, named | {"id": "a"}, named | {"id": "b"})
    assert "cannot be kept" in engine.model.prompts[0] and ROW not in "".join(engine.model.prompts)
