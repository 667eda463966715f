"""Tools as checks."""

import pytest

from replan.checks.checker import Checker
from replan.checks.context import CheckContext
from replan.checks.runner import Runner
from replan.plans.errors import Fault
from replan.plans.spec.checks import Check
from replan.runtime.masking import Mask


@pytest.mark.parametrize("sealed", [False, True])
async def test_the_fault_of_a_check_quotes_its_tool_unless_it_is_sealed(load, blobs, sealed):
    toolbox, _ = await load("@tool\ndef compare() -> bool: raise ValueError('expected forty-two')")
    checker = Checker(Runner(None, toolbox, blobs, Mask({}), {}), None)
    with pytest.raises(Fault, match='check could not be run: the tool "compare"') as fault:
        await checker.evaluate(Check(tool="compare", sealed=sealed), CheckContext("run", "node", "key", None, 60, {}))
    assert ("forty-two" in str(fault.value)) != sealed
