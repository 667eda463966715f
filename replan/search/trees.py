"""Strategies that grow a tree: `beam` and `mcts`.

A child mends its parent or, with `step_tokens`, continues it, so that a process verifier can end a bad start early.
"""

import math
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from replan.search.candidates import OPEN, Ask, Candidate, History, depth_of, having, started
from replan.search.ranking import NEUTRAL, best_first, confidence, opinion, progress
from replan.search.stopping import Count, Levels
from replan.search.strategy import Size, Strategy, Waves


class Beam(Waves, frozen=True, kw_only=True):
    """Keep the best `width` of each level, and give each `branch` children."""

    width: Count = 2
    branch: Count = 2
    step_tokens: Size = 0
    max_depth: Levels = 3

    def wave(self, waves: Sequence[History], history: History) -> list[Ask]:
        if len(waves) > self.max_depth:
            return []
        kept = best_first(filter(self.can_build_on, waves[-1] if waves else ()))[: self.width]
        size = min(self.width * self.branch, self.max_candidates)
        asks = [self.child(parent, index) for parent in kept for index in range(self.branch)][:size]
        asks = asks or [self.fresh(len(history) + index) for index in range(size)]
        step = self.step_tokens if len(waves) < self.max_depth else 0  # the last level must finish its texts
        return [replace(ask, step_tokens=step) for ask in asks]


class _Node(Struct):
    candidate: Candidate | None  # None for the root
    children: list["_Node"]
    visits: int = 0
    total: float = 0.0
    can_grow: bool = False  # here or below


class Mcts(Strategy, frozen=True, kw_only=True):
    """Descend by PUCT, Q + c·P·√N / (1 + n), to a node that has room for another child."""

    branch: Count = 3
    exploration: Annotated[float, Meta(ge=0, le=100)] = 1.0
    step_tokens: Size = 0
    max_candidates: Count = 16
    max_depth: Levels = 4
    max_open: Count = 2

    def propose(self, history: History) -> list[Ask]:
        """An open candidate counts as a visit that gained nothing, which sends the next call elsewhere."""
        imagined = list(history)
        for _ in range(self.max_open - len(having(history, *OPEN))):
            ask = self._next(imagined)
            is_last = depth_of(ask, imagined) == self.max_depth or len(imagined) + self.max_open >= self.max_candidates
            imagined.append(started(replace(ask, step_tokens=0 if is_last else self.step_tokens), imagined))
        return [each.ask for each in imagined[len(history) :]]

    def _next(self, history: History) -> Ask:
        parents = {number for each in history for number in each.ask.parents}
        for partial in best_first(having(history, "partial")):  # a rollout goes on until the checks can reward it
            if partial.number not in parents and self.can_build_on(partial):
                return self.child(partial, 0)
        node = self._tree(history)
        while below := self._descend(node):
            node = below
        return self.child(node.candidate, len(node.children)) if node.candidate else self.fresh(len(node.children))

    def _tree(self, history: History) -> _Node:
        root, nodes = _Node(None, []), [_Node(each, []) for each in history]
        for each in reversed(history):  # children come after their parents
            node, above = nodes[each.number], nodes[each.ask.parents[0]] if each.ask.parents else root
            node.visits += 1
            node.total += _reward(each)
            node.can_grow |= self._has_room(node)
            above.children.insert(0, node)
            above.visits += node.visits
            above.total += node.total
            above.can_grow |= node.can_grow
        return root

    def _has_room(self, node: _Node) -> bool:
        return len(node.children) < self.branch and (node.candidate is None or self.can_build_on(node.candidate))

    def _descend(self, node: _Node) -> _Node | None:
        """The child to go to, or None to add one here. A new child is expected to do as its parent has."""
        live = [(child, confidence(child.candidate)) for child in node.children if child.can_grow and child.candidate]
        if not live:
            return None
        spare = NEUTRAL if self._has_room(node) else 0.0
        pull = self.exploration * math.sqrt(node.visits) / (sum(prior for _, prior in live) + spare)
        scored = [(child.total / child.visits + pull * prior / (1 + child.visits), child) for child, prior in live]
        value, best = max(scored, key=lambda pair: pair[0])
        return None if spare and node.total / node.visits + pull * spare > value else best


def _reward(candidate: Candidate) -> float:
    """Half from the checks, and half from opinion."""
    if candidate.status not in ("partial", "visible", "sealed"):
        return 0.0
    return (progress(candidate) + opinion(candidate)) / 2
