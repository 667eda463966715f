"""Looking closely: one node, one revision, a delta, and what a decision would do."""

from typing import Any

import msgspec

from replan.client.base import Base
from replan.client.types.details import Changes, Exchange, NodeDetail, Overview, RevisionNode
from replan.client.types.escalations import Preview
from replan.common.files import Tree
from replan.plans.errors import Refused
from replan.plans.operator import controls, decisions
from replan.plans.operator.answers import action_of, argument_of
from replan.plans.state.records import Json
from replan.plans.state.run import Run
from replan.reports import details, previews
from replan.reports.result_trees import verified_part
from replan.storage.runs import queries
from replan.storage.runs.journal import Rule

_MOST_FILES, _LARGEST_FILE = 100, 1_000_000
_MOST_EXCHANGES = 20


def _change(old: object, new: object) -> str:
    if old and new:
        return "changed"
    return "added" if new else "removed"


class Details(Base):
    async def overview(self, run: str, *, sealed: bool = True) -> Overview:
        """The summary, with a remark on every node, the budgets, and the proof of each open escalation.

        With `sealed=False`, sealed checks are left out.
        """
        id = await self.find(run)
        return Overview(await self._report(id, lambda state: details.overview(state, sealed=sealed)))

    async def position(self, run: str) -> int:
        """How far the run's trail has come. It is cheap, and grows with every change."""
        id = await self.find(run)
        return (await queries.positions(self.store.database, [id])).get(id, (0,))[0]

    async def node(self, run: str, node: str, *, sealed: bool = True) -> NodeDetail:
        """One node's contract, state and evidence. With `sealed=False`, sealed checks are left out."""
        id = await self.find(run)
        return NodeDetail(await self._report(id, lambda state: details.node_detail(state, node, sealed=sealed)))

    async def exchanges(self, run: str, node: str) -> list[Exchange]:
        """A node's latest calls to the model, each with its prompt and any reply. A search's are its `candidates`."""
        found: list[Json] = []
        async for row in queries.trail(self.store.database, await self.find(run), node=node):
            event = msgspec.json.decode(row.body)
            if row.kind == "model.asked" and "prompt" in event and "call" not in event:
                found.append({"at": event["at"], "want": event["want"], "prompt": event["prompt"], "reply": None})
            elif row.kind == "model.answered" and found and "call" not in event:
                found[-1]["reply"] = event.get("reply")
        found, blobs = found[-_MOST_EXCHANGES:], self.store.blobs
        for each in found:
            each["prompt"] = msgspec.json.decode(await blobs.load(each["prompt"]))
            each["reply"] = each["reply"] and (await blobs.load(each["reply"])).decode(errors="backslashreplace")
        return list(map(Exchange, found))

    async def changes(self, run: str, node: str | None = None) -> Changes:
        """A node's delta, or else the run's verified part, as a patch for each file. Large ones are only named."""
        from replan.workspace.patch import file_patches
        from replan.workspace.result_changes import git_changes

        def look(state: Run) -> tuple[Tree, list[Tree]]:
            if node is None:
                return state.setup.tree, verified_part(state)
            details.require_node(state, node)
            record = state.nodes[node]
            if not (record.view and record.delta):
                raise Refused(f'"{node}" is {record.state}, and has no delta.')
            return record.view, [record.delta.tree]

        trees, (before, after) = self.store.trees, await self._read(run, look)
        changed, files = await git_changes(trees, before, await trees.join(after)), []
        shown = changed[:_MOST_FILES]
        small = [each for each in shown if all(entry.size <= _LARGEST_FILE for entry in each[1:] if entry)]
        patches = dict(zip((path for path, _, _ in small), await file_patches(trees, small), strict=True))
        for path, old, new in shown:
            patch = patches[path].decode() if path in patches else None
            files.append({"path": path, "change": _change(old, new), "patch": patch})
        return Changes(files=files, total=len(changed))

    async def revision(self, run: str, number: int) -> list[RevisionNode]:
        """The plan at a revision, without the copies of `for_each` nodes."""
        id = await self.find(run)
        latest, revisions = await self._read(id, lambda state: (state.header.revision, list(state.revisions.values())))
        if not 1 <= number <= latest:
            raise Refused(f"Run {id} has no revision {number}. Its latest is {latest}.")
        versions = await queries.plan_versions(self.store.database, id)
        return list(map(RevisionNode, details.revision_graph(versions, revisions, number)))

    async def preview(self, escalation: str, decision: str, argument: Any = None) -> Preview:
        """What `resolve` would do, or the refusal that it would meet. Nothing is changed."""
        id, name = await queries.find_escalation(self.store.database, escalation)
        value = argument_of(decision, argument)
        return await self._preview(id, lambda copy: decisions.resolve(copy, name, decision, value))

    async def preview_revoke(self, run: str, node: str, *, action: Any = None) -> Preview:
        """What `revoke` would do. Nothing is changed."""
        new = None if action is None else action_of(action)
        return await self._preview(run, lambda copy: controls.revoke(copy, node, new))

    async def _preview(self, run: str, rule: Rule[object]) -> Preview:
        return Preview(await self._read(run, lambda state: previews.preview(state, rule)))
