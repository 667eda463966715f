"""Commands about task files, which need no server."""

from json import dumps

from replan.activities import search_strategies
from replan.cli import words
from replan.cli.options import AsJson, Params, TaskFile, params_of
from replan.cli.output import report, write_json
from replan.client.tasks import read_task
from replan.plans.errors import Refused
from replan.plans.loading import json_schema
from replan.plans.values import bind_params
from replan.runtime.settings import load_settings


def check(task: TaskFile, /, *, param: Params = None, json: AsJson = False) -> None:
    try:
        valid, _ = read_task(task)
        modules = load_settings().tools if search_strategies.has_users_own(valid) else ()
        search_strategies.check(valid, search_strategies.of_modules(modules))
        if param:
            bind_params(valid, params_of(param), text=True)
    except Refused as refusal:
        if json:
            write_json({"valid": False, "problems": str(refusal).split("\n")})
        raise
    size = words.count(len(valid.nodes), "node") if valid.nodes else "the model will write its plan"
    report(json, {"valid": True, "goal": valid.goal, "nodes": len(valid.nodes)}, f"{task} is valid: {size}.")


def schema(*, json: AsJson = False) -> None:
    print(dumps(json_schema(), indent=2))
