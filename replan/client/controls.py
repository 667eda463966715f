"""Answering escalations, and steering live runs. Each call is one commit, recorded with who made it and why."""

from typing import Any

from replan.client.base import Base
from replan.common.text import canonical, storable
from replan.plans.errors import Refused
from replan.plans.execution import waits
from replan.plans.operator import controls, decisions
from replan.plans.operator.answers import action_of, argument_of, payload_of
from replan.plans.state.run import Run
from replan.storage.runs import queries


class Controls(Base):
    def _without_secret(self, value: Any) -> Any:
        if self.store.mask.found(canonical(value)):
            raise Refused("That holds a secret's value, which would be stored. Nothing was changed.")
        return value

    async def resolve(
        self, escalation: str, decision: str, argument: Any = None, *, by: str | None = None, why: str | None = None
    ) -> str:
        """Answer an escalation, and give its run's id. `argument` is a value, or text as typed after the decision."""
        id, name = await queries.find_escalation(self.store.database, escalation)
        value, who = self._without_secret(argument_of(decision, argument)), self._who(by, why)
        await self._steer(id, lambda run: decisions.resolve(run, name, decision, value, **who))
        return id

    async def pause(self, run: str, *, by: str | None = None, why: str | None = None) -> None:
        """Nodes that are executing finish, and no other starts."""
        await self._steer(await self.find(run), lambda state: controls.pause(state, True, **self._who(by, why)))

    async def resume(self, run: str, *, by: str | None = None, why: str | None = None) -> None:
        """Let a paused run go on."""
        await self._steer(await self.find(run), lambda state: controls.pause(state, False, **self._who(by, why)))

    async def cancel(self, run: str, *, by: str | None = None, why: str | None = None) -> None:
        """Stop a run for good, and close its escalations."""
        await self._steer(await self.find(run), lambda state: controls.cancel(state, **self._who(by, why)))

    async def revoke(
        self, run: str, node: str, *, action: Any = None, by: str | None = None, why: str | None = None
    ) -> None:
        """Take back a verified node and all below it. It runs again, with another `action` if one is given."""
        new, who = None if action is None else self._without_secret(action_of(action)), self._who(by, why)
        await self._steer(await self.find(run), lambda state: controls.revoke(state, node, new, **who))

    async def send(
        self, run: str, event: str, payload: Any = None, *, by: str | None = None, why: str | None = None
    ) -> None:
        """Deliver an outside event. It is kept if its node is not waiting yet."""
        value, who = self._without_secret(payload_of(payload)), self._who(by, why)

        def deliver(state: Run) -> None:
            controls.require_live(state)
            waits.send(state, storable(event), value, **who)

        await self._steer(await self.find(run), deliver)
