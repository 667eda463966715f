"""Running a command or a tool in a context. Secrets go in here, and are masked in whatever comes out."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from replan.checks.context import CheckContext, Finding
from replan.common.text import canonical, storable, trim
from replan.plans.core.tool_binding import arguments
from replan.plans.errors import Fault, NotSent
from replan.plans.state.records import Json
from replan.runtime.masking import Mask
from replan.sandbox.sandbox import Result, Sandbox
from replan.storage.blobs import Blobs
from replan.tools.registry import ToolContext
from replan.tools.toolbox import Toolbox

EXCERPT = 4000


class Runner:
    def __init__(
        self, sandbox: Sandbox, toolbox: Toolbox, blobs: Blobs, mask: Mask, secrets: Mapping[str, str]
    ) -> None:
        self.toolbox, self.mask = toolbox, mask
        self._sandbox, self._blobs, self._secrets = sandbox, blobs, secrets

    def secrets(self, names: Sequence[str]) -> dict[str, str]:
        for name in names:
            if name not in self._secrets:
                raise Fault(f"This worker has no secret {name}. Set REPLAN_SECRET_{name} for it.", curable=False)
        return {name: self._secrets[name] for name in names}

    def excerpt(self, output: bytes, limit: int = EXCERPT) -> str:
        return trim(storable(self.mask.bytes(output).decode(errors="backslashreplace")), limit)

    async def finding(self, problem: str | None, output: bytes) -> Finding:
        problem = problem and storable(self.mask.text(problem))
        if not output:
            return Finding(problem)
        return Finding(problem, self.excerpt(output), await self._blobs.store(self.mask.bytes(output)))

    async def command(
        self,
        context: CheckContext,
        command: str,
        *,
        secrets: Sequence[str] = (),
        exits: Collection[int] = (0,),
        **options: Any,
    ) -> tuple[Finding, Result]:
        result = await self.raw(context, command, secrets=secrets, exits=exits, **options)
        problem = result.stopped or (None if result.exit in exits else f"it exited with status {result.exit}")
        return await self.finding(problem, result.log), result

    async def raw(self, context: CheckContext, command: str, *, secrets: Sequence[str] = (), **options: Any) -> Result:
        """Nothing of the result is masked or stored yet."""
        return await self._sandbox.run(
            context.tree,
            command,
            env=context.variables() | self.secrets(secrets),
            timeout=context.timeout,
            inputs=canonical(context.inputs),
            output=None if context.outputs is None else canonical(context.outputs),
            forbidden=self.mask.forms,
            **options,
        )

    async def tool(
        self, context: CheckContext, name: str, given: Json, secrets: Sequence[str] = ()
    ) -> tuple[Finding, Any]:
        if name not in self.toolbox.catalog:
            raise NotSent(f'This worker has no tool "{name}". Name its module in REPLAN_TOOLS.', curable=False)
        for_tool = ToolContext(
            context.run,
            context.node,
            context.key,
            context.params,
            context.inputs,
            self.secrets(secrets),
            context.outputs or {},
        )
        values = arguments(self.toolbox.catalog[name], given, context.inputs)
        outcome = await self.toolbox.call(name, values, for_tool, timeout=context.timeout)
        return await self.finding(outcome.error, outcome.log.encode(errors="backslashreplace")), outcome.value
