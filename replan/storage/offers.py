"""Which worker offers which tools and strategies, so that those which none offers any more leave the catalog.

An offer is a row of `workers` beside the worker's own. It outlives the worker, so that tasks can be submitted while a
worker is down. It ends when another worker has taken that one's place, or when it has not been renewed for a week.
"""

from collections.abc import Mapping
from datetime import timedelta

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from replan.plans.state.records import Json, ToolSpec
from replan.runtime.identity import has_died
from replan.storage.database import Database, Query
from replan.storage.schema import strategies, tools, workers

PREFIX = "offer/"
RENEW_SECONDS = 60
_MISSED = timedelta(seconds=3 * RENEW_SECONDS)
_KEPT = timedelta(days=7)
_KEY = "/offer"  # the other keys of `holding` are runs, whose ids have no slash
_UNKNOWN = "unknown"  # stands for the workers that registered something without making an offer
_ONE_AT_A_TIME = sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("replan.offers")))
_ALL = sa.select(workers.c.id, workers.c.holding[_KEY], sa.func.now() - workers.c.seen_at).where(
    workers.c.id.startswith(PREFIX)
)


async def _save(query: Query, worker: str, offer: Json) -> None:
    row = {"holding": {_KEY: offer}, "seen_at": sa.func.now()}
    put = insert(workers).values(id=PREFIX + worker, **row)
    await query(put.on_conflict_do_update(index_elements=["id"], set_=row))


class Offer:
    def __init__(
        self, worker: str, place: str, tool_specs: Mapping[str, ToolSpec], strategy_options: Mapping[str, list[str]]
    ) -> None:
        """`place` is the same for a worker and the one that is started in its stead, such as its host and home."""
        self._worker, self._place = worker, place
        self._catalogs: dict[sa.Table, Mapping[str, object]] = {tools: tool_specs, strategies: strategy_options}

    async def publish(self, database: Database, *, renewal: bool = False) -> None:
        """Put the offer in the catalog, and take out what only ended offers had.

        A renewal changes no description, as a worker that started later may have given a newer one.
        """

        async def once() -> None:
            async with database.transaction() as query:
                await query(_ONE_AT_A_TIME)
                standing, ended = await self._other_offers(query)
                own: Json = {"place": self._place}
                unknown: Json = {}
                for table, catalog in self._catalogs.items():
                    own[table.name] = sorted(catalog)
                    offered = {name for offer in (own, *standing.values()) for name in offer.get(table.name, ())}
                    withdrawn = {name for offer in ended.values() for name in offer.get(table.name, ())} - offered
                    stored = {name for (name,) in await query(sa.select(table.c.name))}
                    if withdrawn:
                        await query(table.delete().where(table.c.name.in_(withdrawn)))
                    if ownerless := stored - offered - withdrawn:
                        unknown[table.name] = sorted(ownerless)
                    await _describe(query, table, catalog, set(catalog) - stored if renewal else set(catalog))
                if ended:
                    await query(workers.delete().where(workers.c.id.in_([PREFIX + worker for worker in ended])))
                if unknown and _UNKNOWN not in standing:
                    await _save(query, _UNKNOWN, unknown)
                if any(self._catalogs.values()):
                    await _save(query, self._worker, own)

        await database.patiently(once)

    async def _other_offers(self, query: Query) -> tuple[dict[str, Json], dict[str, Json]]:
        """Those that stand, and those that have ended, by worker."""
        standing, ended = {}, {}
        for id, offer, age in await query(_ALL):
            worker = id.removeprefix(PREFIX)
            is_here = offer.get("place") == self._place
            if age > _KEPT or (is_here and (worker == self._worker or age > _MISSED or has_died(worker))):
                ended[worker] = offer
            else:
                standing[worker] = offer
        return standing, ended


async def _describe(query: Query, table: sa.Table, catalog: Mapping[str, object], names: set[str]) -> None:
    if names:
        put = insert(table).values(
            [{"name": name, "data": msgspec.to_builtins(catalog[name])} for name in sorted(names)]
        )
        await query(put.on_conflict_do_update(index_elements=["name"], set_={"data": put.excluded.data}))
