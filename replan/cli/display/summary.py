"""A run's summary, as `run`, `watch` and `show` print it."""

import json
from collections.abc import Iterator

from replan.cli.display import escalations, plan, search_tree, words
from replan.cli.display.output import Line
from replan.client.types.runs import Summary
from replan.plans.state.lifecycle import ENDED

_ROWS = 40


def _revisions(summary: Summary) -> Iterator[Line]:
    for revision in summary.revisions:
        yield from words.prose(f'{revision.number}, for "{revision.node}": {revision.reason}', "  ")
        yield from ([(f"    + {id}", "green")] for id in revision.added)
        yield from ([(f"    - {id}", "red")] for id in revision.removed)
        yield from ([(f"    ~ {id} {change}", "yellow")] for id, change in revision.changed.items())


def _written_by(author: str, summary: Summary) -> Iterator[Line]:
    for node in summary.nodes:
        if node.author == author:
            yield [f"  {node.id} (", words.state(node.state), ")"]
            yield from words.block(words.action(node.action), "    ", "magenta")


def _warnings(summary: Summary) -> Iterator[Line]:
    warned = [(node.id, node.warnings) for node in summary.nodes if node.warnings]
    yield from ([f"  {id}: {words.flat(warnings, 500)}"] for id, warnings in warned[:_ROWS])
    if len(warned) > _ROWS:
        yield [f"  and {len(warned) - _ROWS:,} more"]


def _skipped(summary: Summary) -> Iterator[Line]:
    """A copy's id holds only its place, so its item is named too."""
    skipped, nodes = summary.skipped, {node.id: node for node in summary.nodes}
    for id in skipped[:_ROWS]:
        node = nodes[id]
        item = f" for {words.flat(json.dumps(node.item, ensure_ascii=False), 100)}" if "item" in node else ""
        why = f": {words.flat(node.failure, 300)}" if node.failure else ""
        yield [f"  {id}{item}{why}"]
    if len(skipped) > _ROWS:
        yield [f"  and {len(skipped) - _ROWS:,} more"]


def describe(summary: Summary, *, every_node: bool = False) -> list[Line]:
    nodes = summary.nodes
    shown = nodes if every_node else plan.choose(nodes, _ROWS)
    effects, quarantine = summary.effects, summary.quarantine
    return [
        plan.heading(summary),
        [(words.flat(summary.goal), "dim")],
        *words.prose(summary.reason or "", "  "),
        [],
        *plan.rows(shown, live=summary.status not in ENDED),
        *plan.counts(nodes, len(shown)),
        *words.section("Revisions", _revisions(summary)),
        *words.section("Searches", search_tree.trees(shown, most=None if every_node else _ROWS)),
        *words.section("Written by the model", _written_by("model", summary)),
        *words.section("Written by an operator", _written_by("operator", summary)),
        *words.section("Skipped", _skipped(summary)),
        *words.section("Warnings", _warnings(summary)),
        *words.section("Effects that stand", ([f"  {e.node}: {e.effect}, {e.status}"] for e in effects)),
        *words.section(
            "Quarantine (failed, and not to be tried again in the same circumstances)",
            ([f"  {entry.node}: {words.flat(words.action(entry.action))}"] for entry in quarantine),
        ),
        [],
        [("Spent: ", "bold"), words.spend(summary.spent)],
        *(line for asked in summary.escalations if asked.open for line in escalations.describe(asked)),
    ]


def next_steps(summary: Summary) -> list[tuple[str, str]]:
    """Commands that suit the state that the run is in."""
    id = summary.id
    if summary.status == "accepted":
        applying = [(words.command("apply", id), "put it into its folder")] if summary.from_folder else []
        return [
            (words.command("diff", id), "see what changed"),
            *applying,
            (words.command("export", id, "FOLDER"), "write it all into a new folder"),
        ]
    failed = [node.id for node in summary.nodes if node.state == "failed"]
    steps = [(words.command("logs", id, node), "see what it wrote") for node in failed[:3]]
    if summary.status == "waiting":
        return [*steps, ("replan inbox", "see the proof"), (words.command("watch", id), "follow it, once answered")]
    return [*steps, (words.command("diff", id, "--partial"), "see the part that is verified")]
