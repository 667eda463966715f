"""Commands about task files, which need no server."""

from json import dumps
from typing import Annotated

import msgspec
from cyclopts import Parameter

from replan.cli.display import words
from replan.cli.display.output import report, write, write_json
from replan.cli.options import AsJson, Params, TaskFile, params_of
from replan.client.tasks import read_task
from replan.plans.errors import Refused
from replan.plans.loading import json_schema
from replan.plans.spec.task import Task
from replan.plans.spec.values import bind_params
from replan.workspace import folders


def _check_searches(task: Task) -> None:
    from replan.runtime.settings import load_settings
    from replan.services import strategies

    modules = load_settings().tools if strategies.has_users_own(task) else ()
    strategies.check(task, strategies.of_modules(modules))


def check(
    task: TaskFile,
    /,
    *,
    param: Params = None,
    explain: Annotated[
        bool, Parameter(help="Say what a model may do for each node, and which files are protected.")
    ] = False,
    json: AsJson = False,
) -> None:
    explained, protected = None, {}
    try:
        valid, base = read_task(task)
        if isinstance(valid.workspace, str):
            folders.require(folders.local(valid.workspace, base))
        if any(node.search for node in valid.nodes):
            _check_searches(valid)
        if param:
            bind_params(valid, params_of(param), text=True)
        if explain:
            from replan.plans.execution import submission
            from replan.reports import explanations

            explained = explanations.explain(valid)
            permissions = submission.unstarted_run(valid).permissions
            protected = {"scripts": permissions.scripts(), "possible_scripts": permissions.possible_scripts()}
    except Refused as refusal:
        if json:
            write_json({"valid": False, "problems": str(refusal).split("\n")})
        raise
    size = words.count(len(valid.nodes), "node") if valid.nodes else "the model will write its plan"
    answer = {"valid": True, "goal": valid.goal, "nodes": len(valid.nodes)}
    more = {"explained": msgspec.to_builtins(explained), "protected": protected} if explain else {}
    report(json, answer | more, f"{task} is valid: {size}.")
    if explained and not json:
        from replan.cli.display.explanation import describe

        write(describe(explained, **protected))


def schema(*, json: AsJson = False) -> None:
    print(dumps(json_schema(), indent=2))
