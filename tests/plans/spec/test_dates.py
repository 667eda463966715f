from datetime import date

import pytest

from replan import Refused
from replan.plans.loading import parse
from replan.plans.spec.values import bind_params, lasting


def test_a_relative_date_is_worked_out_for_each_run_unless_it_was_given():
    schema = {"type": "string", "format": "date", "default": "yesterday"}
    task = parse({"goal": "g", "nodes": [{"id": "a", "run": "true"}], "params": {"a": schema, "b": schema}})
    bound = bind_params(task, {"b": "2020-01-01"}, text=True, today=date(2028, 3, 1))
    assert bound == {"a": "2028-02-29", "b": "2020-01-01"}
    assert lasting(task, bound, {"b": "2020-01-01"}) == {"b": "2020-01-01"}
    with pytest.raises(Refused, match="does not fit"):
        parse(task.plain() | {"params": {"a": schema | {"default": "tomorrow"}}})
