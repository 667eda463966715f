import re
from pathlib import Path
from types import ModuleType

import pytest

from replan.plans.errors import Refused
from replan.search.registry import BUILT_IN, build, known, strategy
from replan.search.strategy import Strategy, Waves
from tests.search.world import search

MANUAL = (Path(__file__).parents[2] / "docs" / "search.md").read_text()


def example():
    module = ModuleType("mine")
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], module.__dict__)
    return module


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("bestofn", {}, 'Did you mean "best_of_n"'),
        ("?", {}, "There are: adaptive, beam"),
        ("beam", {"widht": 2}, 'no option "widht". Did you mean "width"'),
        ("vote", {"n": 0}, '"0" for "n".* >= 1'),
        ("vote", {"n": True}, 'for "n"'),
        ("vote", {"temperature": float("nan")}, 'for "temperature"'),
        ("vote", {"order": "best"}, "Use one of: arrival, ranked"),
        ("vote", {"max_time": "soon"}, "must be a duration"),
    ],
)
def test_a_bad_option_is_refused_with_its_cure(name, options, words):
    with pytest.raises(Refused, match=words):
        build(name, options)


def test_a_time_is_written_as_elsewhere_in_a_task():
    assert build("single", {"max_time": "1m30s"}).max_time == 90


def test_the_manuals_own_strategy_runs_and_is_offered_only_by_its_module():
    kinds = known([example()])
    _, history, _ = search(build("warming", {"tries": 3}, kinds), seed=1, luck=0)
    assert [each.ask.temperature for each in history] == [0, 0.25, 0.5]
    assert "warming" not in known()
    with pytest.raises(Refused, match="both have"):
        known([example(), example()])


def test_a_registration_that_cannot_work_is_refused_with_its_line():
    with pytest.raises(Refused, match=r"test_registry.py:\d+: there is already"):
        strategy("beam")(BUILT_IN["single"])
    with pytest.raises(Refused, match="subclass"):
        strategy("mine")(dict)
    with pytest.raises(Refused, match="takes a name"):
        strategy(BUILT_IN["single"])


@pytest.mark.parametrize(("base", "method"), [(Strategy, "propose"), (Waves, "wave")])
def test_an_incomplete_strategy_is_refused_as_it_is_registered(base, method):
    with pytest.raises(Refused, match=rf'test_registry.py:\d+: the strategy "mine" is incomplete.*`{method}`'):

        @strategy("mine")
        class Mine(base):
            def porpose(self, history):
                return []


def test_the_manual_names_every_strategy_and_option():
    names = {*BUILT_IN, *(field for kind in BUILT_IN.values() for field in kind.__struct_fields__)}
    assert not [name for name in names if f"`{name}`" not in MANUAL]
