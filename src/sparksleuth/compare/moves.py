"""The stages that made the run longer or shorter, largest first, with what else changed in them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.document import OWN_SHARE, Delta, MovedStage, delta
from sparksleuth.compare.figures import format_count, from_to, stage_deltas, stage_totals
from sparksleuth.compare.shapes import PlanShape, StageShape
from sparksleuth.model.arrays import Floats, Ints, largest
from sparksleuth.model.message import Message, OwnWords, SparkName, joined
from sparksleuth.model.plan import Operator, Plan
from sparksleuth.model.records import Totals
from sparksleuth.model.run import Run
from sparksleuth.units import MIB, format_bytes, format_duration

MAX_MOVES = 10
_MOST_EXAMINED = 10 * MAX_MOVES  # for the mark that a change left on them
# To have moved, a stage must also be off by a hundredth of the run's time.
RUN_SHARE, LEAST_MS = 0.01, 50
_MAX_OPERATORS = 6
_PATH = re.compile(r"(?<=[:=\s\[])/[^\s,\]]+")
_SUPPORTING_OPERATORS = ("Exchange", "AQE", "Sort", "Subquery")

Stages = list[StageShape]


@dataclass(eq=False)
class Move:
    """Either side may be empty. `impact_ms` is how much longer, or shorter, it made the run."""

    base: Stages
    cand: Stages
    is_pair: bool
    impact_ms: float

    @cached_property
    def totals(self) -> tuple[Totals, Totals]:
        return stage_totals(s.profile for s in self.base), stage_totals(s.profile for s in self.cand)

    def figure(self, column: str) -> Delta:
        return delta(getattr(self.totals[0], column), getattr(self.totals[1], column))

    def data_moved(self, column: str) -> bool:
        change = self.figure(column)
        return change.moved(OWN_SHARE) and abs(change.delta or 0) >= MIB

    @property
    def cand_ids(self) -> list[int]:
        return [stage.id for stage in self.cand]

    @property
    def change(self) -> Literal["slower", "faster", "added", "removed", "replanned"]:
        if self.is_pair:
            return "slower" if self.impact_ms > 0 else "faster"
        return "replanned" if self.base and self.cand else "added" if self.cand else "removed"

    @cached_property
    def operators(self) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
        """Each side's operators that ran, as name and normal text."""
        before, after = (
            [
                (op.name, without_paths(plan.texts[op.index]))
                for stage in side
                if (plan := stage.plan)
                for op in _ran(plan, stage)
            ]
            for side in (self.base, self.cand)
        )
        return before, after

    @cached_property
    def plan_note(self) -> Message | None:
        """How the operators differ, if both runs have the stage."""
        before, after = self.operators
        if not (before and after) or Counter(before) == Counter(after):
            return None
        old, new = (Counter(operator_kind(name) for name, _ in side) for side in (before, after))
        if note := swapped(old, new):
            return note
        edited = [operator_kind(name) for name, _ in Counter(after) - Counter(before)]
        return Message("other arguments in {operators}", operators=_listed(edited))


def swapped(old: Counter[SparkName], new: Counter[SparkName]) -> Message:
    """Which operators came and went."""
    gone, come = _listed(list(old - new)), _listed(list(new - old))
    if gone and come:
        return Message("{come} instead of {gone}", come=come, gone=gone)
    return Message("{come} added", come=come) if come else gone and Message("{gone} removed", gone=gone)


def without_paths(text: str) -> str:
    """Other paths keep two stages from being the same, but seldom explain why one is slower."""
    return _PATH.sub("", text)


def operator_kind(name: str) -> SparkName:
    """An operator's name without the table that it reads."""
    return SparkName(name.removeprefix("Execute ").partition(" ")[0])


def _listed(names: list[SparkName]) -> Message:
    """The most telling few: sorts and exchanges follow from the others."""
    telling = [
        name for name in names if "Join" in name or not any(word in name for word in _SUPPORTING_OPERATORS)
    ]
    return joined(", ", list(dict.fromkeys(telling or names))[:3])


def _ran(plan: PlanShape, stage: StageShape) -> list[Operator]:
    """Its own operators, and those fused with them that have no metric to show it, such as Project."""
    own, waiting, ran = set(stage.nodes), list(stage.nodes), {}
    while waiting:
        operator = plan.operators[waiting.pop()]
        below = range(operator.index + 1, operator.index + operator.size)
        # Both sides of a shuffle update its metrics; it counts with the stage that wrote it.
        if operator.index in ran or (operator.is_shuffle and not any(index in below for index in own)):
            continue
        ran[operator.index] = operator
        waiting += [child.index for child in Plan(plan.operators).children(operator) if not child.metrics]
    return [operator for _, operator in sorted(ran.items()) if not operator.is_wrapper]


def find_moves(alignment: Alignment, capacity_moved: bool) -> tuple[list[Move], Floats]:
    """The largest moves, and the impacts of all; both with the largest first."""
    base, cand, pairs = alignment.base, alignment.cand, alignment.pairs
    # What a log that is cut off, or a run that failed, never reached was neither added nor removed.
    # Nor was what only one server was asked.
    is_one_program = alignment.summary.accepted and not alignment.are_servers
    removed, added = (
        places if is_one_program and ran_through(other.run) else places[:0]
        for places, other in zip(alignment.lone_stages, (cand, base), strict=True)
    )
    parts = [
        _pair_impacts(alignment, capacity_moved),
        alignment.replanned_change_ms,
        -base.elapsed_ms[removed],
        cand.elapsed_ms[added],
    ]
    impacts, starts = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
    sizes = abs(impacts)
    # Among thousands of stages none is a hundredth of the run; half the largest move is then enough.
    least_ms = max(LEAST_MS, min(RUN_SHARE * base.run.covered_ms, sizes.max(initial=0) / 2))
    ranked = largest(sizes, int((sizes >= least_ms).sum()))

    def move(number: int) -> Move:
        part = int(starts.searchsorted(number, "right")) - 1
        row = number - int(starts[part])
        own = slice(row, row + 1)
        before: Ints
        if part == 0:
            before, after = pairs.base[own], pairs.cand[own]
        elif part == 1:
            before, after = (side.at(row) for side in alignment.replanned)
        else:
            before, after = (removed[own], added[:0]) if part == 2 else (removed[:0], added[own])
        stages = list(map(base.stage, before.tolist())), list(map(cand.stage, after.tolist()))
        return Move(*stages, part == 0, impacts.item(number))

    return list(map(move, ranked[:_MOST_EXAMINED].tolist())), impacts[ranked]


def _pair_impacts(alignment: Alignment, capacity_moved: bool) -> Floats:
    """0 for a pair that has not moved."""
    base, cand, pairs = alignment.base, alignment.cand, alignment.pairs
    before, after = base.stages[pairs.base], cand.stages[pairs.cand]
    old_ms = base.elapsed_ms[pairs.base]
    impact: Floats = (cand.elapsed_ms[pairs.cand] - old_ms).astype(np.float64)
    if not capacity_moved:
        # A stage that only waited for cores that another held took longer, but its tasks did not.
        is_unlike = (before.totals.tasks != after.totals.tasks) | before.has_losers | after.has_losers
        is_unlike |= base.figures.is_partial[pairs.base] | cand.figures.is_partial[pairs.cand]
        work_ms, tail_ms = after.totals.duration_ms - before.totals.duration_ms, after.max_ms - before.max_ms
        way = np.where(impact > 0, 1, -1)
        own_ms = way * np.clip(np.maximum(way * work_ms, way * tail_ms), 0, abs(impact))
        shared_ms = work_ms / max(1, cand.run.usage.peak_slots)
        impact = np.where(is_unlike, impact, np.where(abs(shared_ms) > abs(own_ms), shared_ms, own_ms))
    is_whole = before.stage.finished & (after.stage.finished | (impact > 0))
    return np.where(is_whole & (abs(impact) >= np.maximum(LEAST_MS, OWN_SHARE * old_ms)), impact, 0.0)


def ran_through(run: Run) -> bool:
    return run.outcome.status == "succeeded" and not run.failed_jobs and not run.gaps.compacted


def pair_id(base_stage_id: int, cand_stage_id: int) -> str:
    return f"b{base_stage_id}-c{cand_stage_id}"


def describe_move(move: Move, alignment: Alignment) -> MovedStage:
    base, cand = alignment.sides
    before, after = (
        np.array([each.profile.place for each in side], np.int64) for side in (move.base, move.cand)
    )
    names: list[str] = [operator_kind(name) for name, _ in move.operators[1] or move.operators[0]]
    return MovedStage(
        pair_id=pair_id(move.base[0].id, move.cand[0].id) if move.is_pair else None,
        base_stage_ids=[stage.id for stage in move.base],
        cand_stage_ids=move.cand_ids,
        name=(move.cand or move.base)[0].profile.stage.name,
        change=move.change,
        operators=list(dict.fromkeys(reversed(names)))[:_MAX_OPERATORS],
        duration_ms=delta(int(base.elapsed_ms[before].sum()), int(cand.elapsed_ms[after].sum())),
        run_time_ms=stage_deltas(base.figures, before, cand.figures, after).executor_run_time,
        tasks=move.figure("tasks"),
        notes=list(_notes(move))
        if move.base and move.cand and not (base.run.lacks_tasks or cand.run.lacks_tasks)
        else [],
    )


def _notes(move: Move) -> Iterator[Message]:
    if move.plan_note:
        yield move.plan_note
    for label, change, format in _moved_figures(move):
        yield Message("{label} {change}", label=OwnWords(label), change=from_to(change, format))


def _moved_figures(move: Move) -> Iterator[tuple[str, Delta, Callable[[float], str]]]:
    if move.figure("tasks").moved(OWN_SHARE):
        yield "tasks", move.figure("tasks"), format_count
    if move.figure("failed").delta:
        yield "failed tasks", move.figure("failed"), format_count
    if move.figure("input_records").moved(OWN_SHARE) and not move.data_moved("input_bytes"):
        yield "input rows", move.figure("input_records"), format_count
    for column, label in (
        ("input_bytes", "input"),
        ("shuffle_read_bytes", "shuffle read"),
        ("shuffle_write_bytes", "shuffle write"),
        ("memory_spill_bytes", "spill"),
        ("output_bytes", "output"),
    ):
        if move.data_moved(column):
            yield label, move.figure(column), format_bytes
    work = move.figure("run_ms")
    for column, label in (("gc_ms", "GC time"), ("fetch_wait_ms", "shuffle wait")):
        if work.delta and work.moved(OWN_SHARE) and (move.figure(column).delta or 0) / work.delta >= 0.25:
            yield label, move.figure(column), format_duration
    if move.is_pair:
        before, after = move.base[0].profile, move.cand[0].profile
        tail_ms, median_ms = after.max_ms - before.max_ms, after.p50_ms - before.p50_ms
        if tail_ms / move.impact_ms >= 0.5 and abs(median_ms) < abs(tail_ms) / 4:
            yield "slowest task", delta(before.max_ms, after.max_ms), format_duration
