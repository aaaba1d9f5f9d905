"""A figure over like work, for streams and servers, whose totals tell only how long they were left to run."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.document import Delta, delta
from sparksleuth.compare.figures import RUN_FIGURES
from sparksleuth.compare.keys import Both
from sparksleuth.compare.streams import Batches, Streams, of_like_age, span_of
from sparksleuth.model.arrays import Floats, Ints, Mask, last_places, marked, sums_by, taken
from sparksleuth.model.intervals import integral, levels, union_ms
from sparksleuth.model.run import Run
from sparksleuth.model.tables.micro_batches import MicroBatches
from sparksleuth.units import HOUR_MS, counted

# The column of a stage's totals behind each figure that is a sum over tasks.
TASK_SUMS = {
    "executorRunTime": "run_ms",
    "executorCpuTime": "cpu_ns",
    "gcTime": "gc_ms",
    "shuffleSpill": "memory_spill_bytes",
    "diskSpill": "disk_spill_bytes",
}


class LikeWork(NamedTuple):
    what: str  # holds no text from a log
    figure: Delta
    input: Delta  # how much that work had to do
    format: Callable[[float], str]


def over_like_work(key: str, alignment: Alignment) -> list[LikeWork]:
    """Each way to take a figure that grows with a run's length, the most telling first. Both logs have it."""
    if streams := alignment.live_streams:
        if key == "allocatedCoreHours":
            first = next(of_like_age(streams.whole.base, streams.whole.cand))
            return [_cores_held(alignment, [(own.start_ms, own.end_ms, own.rows) for own in first.sides])]
        return list(_of_streams(key, alignment, streams))
    if key == "allocatedCoreHours":
        queries = (side.run.queries[side.run.queries.end_ms >= 0] for side in alignment.sides)
        return [_cores_held(alignment, [(own.start_ms, own.end_ms, own.is_root) for own in queries])]
    return list(_of_servers(key, alignment))


def _cores_held(alignment: Alignment, work: list[tuple[Ints, Ints, Ints | Mask]]) -> LikeWork:
    """`work` has each run's starts, ends and sizes. Start-up is left out, since executors arrive in it."""
    cores, loads = [], []
    for side, (start_ms, end_ms, sizes) in zip(alignment.sides, work, strict=True):
        usage, span = side.run.usage, np.array([start_ms.min(), max(end_ms.max(), start_ms.min() + 1)])
        held = integral(*levels(usage.added_ms, usage.removed_ms, usage.cores), span)
        cores.append(float(np.diff(held)[0] / np.diff(span)[0]))
        loads.append(float(HOUR_MS * sizes.sum() / np.diff(span)[0]))
    # More load may excuse more cores, but a cluster of a fixed size does not shrink with less.
    load = delta(loads[0], max(loads))
    return LikeWork("the mean number of cores held", delta(*cores), load, "{:,.1f}".format)


def _of_stages(key: str, run: Run) -> Floats:
    column: Ints = getattr(run.stages.totals, TASK_SUMS[key])
    return column / (1e6 if key == "executorCpuTime" else 1)


def _of_streams(key: str, alignment: Alignment, streams: Streams) -> Iterator[LikeWork]:
    runs, format = (alignment.base.run, alignment.cand.run), RUN_FIGURES[key].format
    together = list(of_like_age(streams.whole.base, streams.whole.cand))

    def for_a_batch(batches: Batches) -> Delta:
        if key == "wallClock":
            return batches.mean_ms
        return delta(
            *(_during(key, run, own) / len(own) for run, own in zip(runs, batches.sides, strict=True))
        )

    # Streams that run side by side share the cluster, so only their batches' lengths are told apart.
    each = (
        [batches for own in streams.by_name.values() for batches in own] if key == "wallClock" else together
    )
    for batches in each:
        what = f"the mean of a stream's batches{batches.which}"
        yield LikeWork(what, for_a_batch(batches), batches.mean_rows, format)
    first = together[0]
    around = [_around(key, run, own) for run, own in zip(runs, streams.whole.sides, strict=True)]
    if any(around):
        means, count = for_a_batch(first), len(first.base)
        total = delta(count * (means.baseline or 0) + around[0], count * (means.candidate or 0) + around[1])
        what = f"the sum of {count:,} batches and the stages before and after the stream"
        yield LikeWork(what, total, first.mean_rows, format)


def _during(key: str, run: Run, batches: MicroBatches) -> float:
    (start_ms, end_ms), submitted_ms = span_of(batches), run.usage.stage_starts
    return float(_of_stages(key, run)[(submitted_ms >= start_ms) & (submitted_ms < end_ms)].sum())


def _around(key: str, run: Run, batches: MicroBatches) -> float:
    """A last batch that was stopped has no report, and is no work after the stream."""
    (start_ms, end_ms), usage = span_of(batches), run.usage
    is_outside = (usage.stage_starts < start_ms) | (usage.stage_starts >= end_ms)
    is_outside &= ~taken(run.queries.is_micro_batch, run.stages.query, False)
    if key == "wallClock":
        return union_ms(usage.stage_starts[is_outside], usage.stage_ends[is_outside])
    return float(_of_stages(key, run)[is_outside].sum())


def _of_servers(key: str, alignment: Alignment) -> Iterator[LikeWork]:
    def over(pairs: Both, what: str) -> LikeWork:
        sums = []
        for side, places in zip(alignment.sides, pairs, strict=True):
            run = side.run
            column = run.queries.took_ms if key == "wallClock" else _by_query(run, _of_stages(key, run))
            sums.append(float(column[places].sum()))
        return LikeWork(what, delta(*sums), rows_read(alignment, pairs), RUN_FIGURES[key].format)

    answered, repeats = alignment.answered, with_further_repeats(alignment)
    what = f"the sum of the queries that both runs have ({len(answered.base):,})"
    yield over(answered, what)
    if more := len(repeats.cand) - len(answered.cand):
        yield over(repeats, f"{what} and {counted(more, 'further repeat')}")


def rows_read(alignment: Alignment, queries: Both) -> Delta:
    runs = alignment.base.run, alignment.cand.run
    rows = (_by_query(run, run.stages.totals.input_records) for run in runs)
    return delta(*(float(column[places].sum()) for column, places in zip(rows, queries, strict=True)))


def _by_query(run: Run, of_stages: Ints | Floats) -> Floats:
    """With those that run inside it."""
    root = taken(run.queries.root, run.stages.query)
    return sums_by(root[root >= 0], of_stages[root >= 0], len(run.queries))


def with_further_repeats(alignment: Alignment) -> Both:
    """A repeat that only the candidate ran stands against the baseline's last, which was the warmest."""
    answered, cand = alignment.answered, alignment.cand
    further = np.flatnonzero(
        ~marked(alignment.queries.cand, len(cand.run.queries)) & cand.run.queries.is_root
    )
    row = last_places(cand.signature[answered.cand], cand.signature[further])
    return Both(
        np.append(answered.base, answered.base[row[row >= 0]]), np.append(answered.cand, further[row >= 0])
    )
