"""Judged checks. The function runs in a sandbox that holds no answers, and only plain data comes out of it."""

import asyncio
import hashlib
import json
import socket

from msgspec.structs import replace

from replan.checks.cases import Examination, read_cases
from replan.checks.channels import conversation, python, started
from replan.checks.context import CheckContext, Finding
from replan.checks.runner import Runner
from replan.common.files import WORKSPACE, Tree
from replan.common.text import digest
from replan.plans.errors import Refused
from replan.plans.spec.checks import CasesCheck, JudgeCheck
from replan.sandbox.sandbox import Result
from replan.workspace.trees import Trees

MAX_FILE_BYTES = 64 << 20
PATIENCE, START = 10.0, 60.0
"""Seconds for one call and for the import, unless the check has a timeout."""
_GRACE = 0.25
_PRINTED = 1500


class Judge:
    def __init__(self, runner: Runner, trees: Trees) -> None:
        self._runner, self._trees = runner, trees

    async def evaluate(
        self, check: CasesCheck | JudgeCheck, timeout: float | None, context: CheckContext, submitted: Tree, whole: Tree
    ) -> Finding:
        """`context` has no sealed files. `submitted` and `whole`, which is the view, have those that the check sees."""
        (name,) = check.named_paths
        path = f"{WORKSPACE}/{name}"
        # Code under test may have run in an author's action since, and rewritten the file.
        source = submitted if await self._trees.resolve(submitted, path) else whole
        real = await self._trees.resolve(source, path)
        content = await self._trees.read(source, real, MAX_FILE_BYTES + 1) if real else None
        if real is None or content is None:
            return Finding(f"there is no file {name}")
        if len(content) > MAX_FILE_BYTES:
            return Finding(f"{name} is larger than {MAX_FILE_BYTES >> 20} MB, which is the limit")
        answers = [each for each in (path, real, f"{WORKSPACE}/.git") if await self._trees.lookup(context.tree, each)]
        bare = replace(context, tree=await self._trees.edit(context.tree, dict.fromkeys(answers)), outputs=None)
        if isinstance(check, CasesCheck):
            finding = await self._cases(check, timeout, content, bare)
        else:
            finding = await self._judge(check, timeout, content, bare, replace(context, tree=submitted, outputs=None))
        return replace(finding, files=hashlib.sha256(content).hexdigest())

    async def _cases(self, check: CasesCheck, timeout: float | None, content: bytes, bare: CheckContext) -> Finding:
        try:
            cases = await asyncio.to_thread(read_cases, content)
        except Refused as error:
            return await self._found(f"{check.cases} cannot be read", str(error))
        examination = Examination(cases, _name(check))
        async with (
            conversation() as (channel, reader, writer),
            started(self._runner, bare, "candidate", python("candidate", check.function), channel) as ended,
        ):
            await examination.conduct(reader, writer, timeout or PATIENCE, timeout or START)
            writer.transport.abort()
            result = await ended(_GRACE)
        failed = len(cases) - examination.passed
        problem = f"it failed {failed} of {len(cases)} cases" if failed else None
        if examination.broken:
            problem = "it did not answer every case"
        finding = await self._found(problem, examination.report, result)
        behaviour = examination.behaviour and digest(examination.behaviour)
        return replace(finding, score=examination.passed / len(cases), behaviour=behaviour or None)

    async def _judge(
        self, check: JudgeCheck, timeout: float | None, content: bytes, bare: CheckContext, own: CheckContext
    ) -> Finding:
        command = python("judge", _name(check), check.judge, timeout or PATIENCE, timeout or START)
        one, other = socket.socketpair()
        async with (
            started(self._runner, bare, "candidate", python("candidate", check.function), one) as candidate_ended,
            started(self._runner, own, "judge", command, other, {"judge.source": content}) as judge_ended,
        ):
            judged = await judge_ended(None)
            result = await candidate_ended(_GRACE)
        verdict = json.loads(judged.output) if judged.exit == 0 and judged.output else {}
        problem = None if verdict.get("passed") else "the judge refused it"
        if not verdict or verdict["mine"]:
            problem = f"the judge came to no verdict{f', as {judged.stopped}' if judged.stopped else ''}"
        finding = await self._found(problem, judged.log.decode(errors="replace"), result)
        return replace(finding, score=float(not problem), behaviour=verdict.get("behaviour"))

    async def _found(self, problem: str | None, report: str, candidate: Result | None = None) -> Finding:
        parts = [report.strip()]
        if candidate and candidate.stopped and problem:
            parts.append(f"The candidate was stopped: {candidate.stopped}.")
        if candidate and candidate.log:
            parts.append(f"The candidate printed:\n{self._runner.excerpt(candidate.log, _PRINTED)}")
        return await self._runner.finding(problem, "\n".join(filter(None, parts)).encode(errors="backslashreplace"))


def _name(check: CasesCheck | JudgeCheck) -> str:
    return check.function.partition(":")[2]
