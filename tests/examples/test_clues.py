"""What a model is told of the failures that everyday jobs have."""

from replan.models.excerpts import excerpt
from tests.harness import bridge


async def test_a_check_that_fails_in_silence_shows_what_it_compared(engine):
    await engine.run({"nodes": [{"id": "a", "run": "echo 41 > n", "ensures": [{"run": 'test "$(cat n)" = 42'}]}]})
    assert "+ test 41 = 42" in engine.model.prompts[0]


async def test_nothing_of_a_private_file_is_traced_into_a_prompt(engine):
    node = {"id": "a", "run": "echo 41 > n", "ensures": [{"run": 'test "$(cat n)" = "$(cat pin)"'}]}
    await engine.run({"private": ["pin"], "nodes": [node]}, {"pin": "90210"})
    assert "Its output is withheld" in engine.model.prompts[0]
    assert "90210" not in "".join(engine.model.prompts)


async def test_a_hanging_test_is_stopped_and_the_model_sees_where(engine, monkeypatch):
    monkeypatch.setattr("replan.checks.pytest_check.PATIENCE", 4)
    tests = "def test_fails():\n    assert False\n\n\ndef test_spins():\n    while True: pass\n"
    node = {"id": "a", "ensures": [{"pytest": "test_a.py"}], "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    await engine.run({"nodes": [node]}, {"test_a.py": tests})
    assert "hung for 4 s" in engine.model.prompts[0]
    assert "line 6 in test_spins" in engine.model.prompts[0]
    assert "pluggy" not in engine.model.prompts[0]


async def test_the_error_that_many_tests_share_is_not_lost_in_their_output(engine):
    tests = "".join(f"def test_with_quite_a_long_name_{n}():\n    import a_missing_module\n" for n in range(30))
    await engine.run({"nodes": [{"id": "a", "ensures": [{"pytest": "test_a.py"}]}]}, {"test_a.py": tests})
    assert "30 failed with: ModuleNotFoundError: No module named 'a_missing_module'" in engine.model.prompts[0]


async def test_the_repair_of_a_bridges_node_is_told_what_the_node_is_for(engine):
    engine.model.script(bridge(fetch="exit 3") | {"reason": "The list is missing."})
    node = {"id": "sort", "goal": "Sort the list", "run": "sort list"}
    await engine.run({"nodes": [node], "accept": [{"run": "test -e list"}]})
    assert 'It prepares for "sort" (Sort the list). It was added because: The list is' in engine.model.prompts[1]


def test_a_long_build_file_is_shown_around_what_the_error_quotes():
    text = "# filler\n" * 200 + 'packages = ["pakage"]\n' + "# filler\n" * 200
    assert "pakage" in excerpt("pyproject.toml", text, "error: package directory 'pakage' does not exist", 300)


async def test_a_path_that_is_not_found_is_blamed_on_its_folder_only_if_that_is_missing(engine):
    make = {"id": "make", "run": "mkdir empty"}
    for command, told in (("date > out/a", True), ("cat empty/a", False), ("cat /nowhere/a", False)):
        node = {"id": "a", "needs": "make", "run": command, "repair": True}
        before = len(engine.model.prompts)
        await engine.run({"nodes": [make, node]})
        assert ("There is no folder" in engine.model.prompts[before]) == told
    assert "mkdir -p out &&" in engine.model.prompts[0]
