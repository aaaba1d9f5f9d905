"""Two runs as columns of keys that hold across both. A plan is unpacked only where its text is needed."""

from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np

from sparksleuth.compare.figures import StageFigures
from sparksleuth.compare.keys import costliest_kinds
from sparksleuth.compare.options import Patterns
from sparksleuth.compare.shapes import PlanShape, QueryShape, Shaper, StageShape, call_site
from sparksleuth.model.arrays import Ints, Mask, hashed, last_places, numbered, taken
from sparksleuth.model.plan import MICRO_BATCH_MARK
from sparksleuth.model.plan_text import normal_name
from sparksleuth.model.run import Run

LONG_FROM_QUERIES = 2000
MOST_SHAPED = 250  # in a long run, so many kinds of plan or stage are read at each step: the costliest


class Side:
    """One run. A query is its place in `Run.queries`, and a stage its place in `Run.profiles`."""

    # Equal in both runs for the same thing; `sides_of` adds the first two.
    plan_kind: Ints
    exact_key: Ints

    def __init__(self, run: Run, shaper: Shaper, texts: dict[Hashable, int], is_long: bool) -> None:
        self.run, self.is_long, self.shaper = run, is_long, shaper
        self.texts = texts  # the numbers of the normal texts of both runs
        queries, self.stages = run.queries, run.profiles.table
        self.own_queries = np.flatnonzero(queries.reads_only_the_log == 0)
        self.call_site = queries.details.grouped_by(call_site, texts)
        self.description = queries.description.grouped_by(_description, texts)
        stages = self.stages.stage
        self.query_of_stage = stages.query
        self.name = stages.name.grouped_by(normal_name, texts)
        self.line = stages.name.grouped_by(str, texts)  # the name with its line of code
        self.stage_site = np.full(len(stages), -1)  # only outside SQL
        outside = self.query_of_stage < 0
        self.stage_site[outside] = stages[outside].details.grouped_by(call_site, texts)
        self.is_bookkeeping: Mask = run.stage_parts.replays_log != 0
        first_ms = run.stages.submitted_ms[self.stages.first_attempt]
        # From the first attempt's start to the last one's end:
        self.elapsed_ms = np.maximum(
            0, self.stages.end_ms - np.where(first_ms < 0, self.stages.start_ms, first_ms)
        )

    @cached_property
    def figures(self) -> StageFigures:
        return StageFigures(self.run)

    @cached_property
    def signature(self) -> Ints:
        return hashed(self.plan_kind, self.call_site, self.description)

    @cached_property
    def query_likeness(self) -> Ints:
        """Of the queries that have the same, one is read for all. Only in a long run do any share it."""
        return self.run.queries.structure if self.is_long else self.run.queries.places

    @cached_property
    def stage_likeness(self) -> Ints:
        if not self.is_long:
            return self.stages.places
        return hashed(taken(self.query_likeness, self.query_of_stage), self.run.stage_parts.top, self.name)

    def most_of(self, count: int) -> int:
        """How many of so many kinds are read."""
        return min(count, MOST_SHAPED) if self.is_long else count

    def plan(self, query: int) -> PlanShape | None:
        queries = self.run.queries
        key = queries.plan_key.item(query) if query >= 0 else 0
        return self.shaper.plan(key, lambda: queries[query].operators) if key else None

    def query(self, place: int) -> QueryShape:
        query = self.run.queries[place]
        return QueryShape(self.plan(place), call_site(query.details), _description(query.description))

    def stage(self, place: int) -> StageShape:
        profile = self.stages[place]
        nodes = tuple([operator.index for operator in self.run.operators_of(profile.stage)])
        plan = self.plan(self.query_of_stage.item(place))
        return StageShape(profile.id, profile, normal_name(profile.stage.name), plan, nodes)


Sides = tuple[Side, Side]


def sides_of(baseline: Run, candidate: Run, patterns: Patterns) -> Sides:
    shaper, texts = Shaper(patterns), dict[Hashable, int]()
    is_long = max(len(baseline.queries), len(candidate.queries)) > LONG_FROM_QUERIES
    sides = Side(baseline, shaper, texts, is_long), Side(candidate, shaper, texts, is_long)
    plans = _merged(sides, lambda side: (side.run.queries.plan_key, side.run.queries.took_ms), _plan_text)
    parts = _merged(sides, lambda side: (side.run.stage_parts.key, side.elapsed_ms), _stage_text)
    for side, plan_kind, part in zip(sides, plans, parts, strict=True):
        side.plan_kind, side.exact_key = plan_kind, hashed(side.name, part, side.stage_site)
    return sides


def _plan_text(side: Side, query: int) -> Hashable:
    return (plan := side.plan(query)) and plan.kind


def _stage_text(side: Side, stage: int) -> Hashable:
    return side.stage(stage).text


def _merged(
    sides: Sides, column: Callable[[Side], tuple[Ints, Ints]], text_of: Callable[[Side, int], Hashable]
) -> list[Ints]:
    """The reader's keys, with one for all whose texts are equal under the user's patterns.

    `column` gives a run's keys, which are above 0 where there is a plan, and what each row cost.
    """
    columns, first_with, read = list(map(column, sides)), dict[Hashable, int](), dict[int, int]()
    for side, (keys, cost_ms), (others, _) in zip(sides, columns, columns[::-1], strict=True):
        rows = np.flatnonzero(keys > 0)
        if side.most_of(count := len(numbered(keys)[1])) < count:
            rows = rows[last_places(others, keys[rows]) < 0]  # the rest are equal already
        for row in rows[costliest_kinds(keys[rows], cost_ms[rows], side.most_of(count))[0]].tolist():
            if (key := keys.item(row)) not in read:
                read[key] = first_with.setdefault(text_of(side, row), key)
    old, new = np.array([*read], np.int64), np.array([*read.values()], np.int64)
    return [taken(new, last_places(old, keys), keys) for keys, _ in columns]


def _description(text: str) -> str:
    """Each batch of a stream has its own, which differs only in the number at its end."""
    if MICRO_BATCH_MARK in text:
        return normal_name(text.rstrip("0123456789")[:1000])
    return normal_name(text[:1000])
