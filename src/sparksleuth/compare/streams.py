"""A stream runs until it is stopped, so two runs of one are compared by their batches.

A batch gets faster as the JVM warms up and slower as state grows, so it is held against one of its own age.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparksleuth.compare.document import OWN_SHARE, Delta, delta
from sparksleuth.model.arrays import Ints, Lists, numbered
from sparksleuth.model.intervals import union_ms
from sparksleuth.model.message import Message
from sparksleuth.model.run import Run
from sparksleuth.model.tables.micro_batches import MicroBatches

LEAST_BATCHES = 5  # fewer say too little of how a longer run would have gone
WAITING_SHARE = 0.1  # of the time from its first batch on; a run that idles less goes on as fast as it can


class Batches(NamedTuple):
    """Those that are held against each other, in the order in which they ran."""

    base: MicroBatches
    cand: MicroBatches
    which: Message

    @property
    def sides(self) -> tuple[MicroBatches, MicroBatches]:
        return self.base, self.cand

    @property
    def mean_ms(self) -> Delta:
        return delta(float(self.base.length_ms.mean()), float(self.cand.length_ms.mean()))

    @property
    def p95_ms(self) -> Delta:
        lengths_ms = np.sort(self.base.length_ms), np.sort(self.cand.length_ms)
        return delta(*(int(own[(95 * len(own) + 99) // 100 - 1]) for own in lengths_ms))

    @property
    def mean_rows(self) -> Delta:
        return delta(float(self.base.rows.mean()), float(self.cand.rows.mean()))


class Streams(NamedTuple):
    whole: Batches  # every batch of each run
    # Of each stream, the one that slowed most first. Those that have no name count as one.
    by_name: dict[str, list[Batches]]
    is_backfill: bool  # both read the same rows without waiting and then ended, so their wall clock counts
    doubt: Message | None  # why their batches cannot show that the candidate is as fast

    @property
    def batches(self) -> Delta:
        return delta(len(self.whole.base), len(self.whole.cand))


def compared_streams(base: Run, cand: Run, noise_band: float) -> Streams | None:
    """None unless both runs are mostly streams."""
    whole = Batches(_batches(base), _batches(cand), Message())
    if not (len(whole.base) and len(whole.cand)):
        return None
    waited = _waited(base, whole.base) or _waited(cand, whole.cand)
    if not waited and max(len(whole.base), len(whole.cand)) < LEAST_BATCHES:
        return None  # a batch job that uses a stream to find its new input
    before, after = _by_name(whole.base), _by_name(whole.cand)
    doubt = None
    if len(before) != len(after):
        doubt = Message("the runs do not have the same streams")
    elif len(whole.base) != len(whole.cand) and min(len(whole.base), len(whole.cand)) < LEAST_BATCHES:
        doubt = Message("one run has under {least} batches", least=LEAST_BATCHES)
    by_name = {name: _most_telling_first(before[name], after[name]) for name in before if name in after}
    if not by_name or (len(by_name) < len(before) and not doubt):  # renamed
        by_name[""] = _most_telling_first(whole.base, whole.cand)
    by_name = dict(sorted(by_name.items(), key=lambda named: -named[1][0].mean_ms.growth))
    return Streams(whole, by_name, not waited and _read_to_the_end(whole, noise_band), doubt)


def of_like_age(base: MicroBatches, cand: MicroBatches) -> Iterator[Batches]:
    """As many as both ran; then the later half of those, with any that only the candidate ran."""
    count = min(len(base), len(cand))
    which = Message() if len(base) == len(cand) else Message(" among the first {count:,}", count=count)
    yield Batches(base[:count], cand[:count], which)
    if count >= LEAST_BATCHES:
        warm = count // 2
        yield Batches(base[warm:count], cand[warm:], Message(" after the first {warm:,}", warm=warm))


def _most_telling_first(base: MicroBatches, cand: MicroBatches) -> list[Batches]:
    """From the first batch on, unless those hide how much the later ones slowed."""
    each = list(of_like_age(base, cand))
    return each[::-1] if each[-1].mean_ms.growth > max(0, each[0].mean_ms.growth) + OWN_SHARE else each


def span_of(batches: MicroBatches) -> tuple[int, int]:
    return int(batches.start_ms[0]), int(batches.end_ms.max())


def _batches(run: Run) -> MicroBatches:
    """None of them, unless they are most of the run's work."""
    batches = run.stream_progress[run.stream_progress.packed_report >= 0]
    if not len(batches) or batches.length_ms.sum() < run.busy_ms / 2:
        return batches[:0]
    return batches[np.argsort(batches.start_ms, kind="stable")]


def _waited(run: Run, batches: MicroBatches) -> bool:
    """For a trigger, for data, or to be stopped."""
    first_ms, usage = batches.start_ms[0], run.usage
    starts, ends = (
        np.append(batches.start_ms, usage.stage_starts),
        np.append(batches.end_ms, usage.stage_ends),
    )
    worked_ms = union_ms(np.maximum(starts, first_ms), np.maximum(ends, first_ms))
    return len(batches) > 1 and bool(worked_ms < (1 - WAITING_SHARE) * (run.last_ms - first_ms))


def _read_to_the_end(whole: Batches, noise_band: float) -> bool:
    """Two live streams that run for equally long also read the same rows, but the slower in fewer batches."""
    rows = delta(int(whole.base.rows.sum()), int(whole.cand.rows.sum()))
    took_ms = delta(*(end_ms - start_ms for start_ms, end_ms in map(span_of, whole.sides)))
    may_be_live = len(whole.base) != len(whole.cand) and not took_ms.moved(max(noise_band, WAITING_SHARE))
    return bool(rows.baseline) and not rows.moved(noise_band) and not may_be_live


def _by_name(batches: MicroBatches) -> dict[str, MicroBatches]:
    stream, firsts = numbered(batches.stream)
    members, named = Lists.by_row(stream, len(firsts)), dict[str, list[Ints]]()
    for number, first in enumerate(batches[firsts]):
        named.setdefault(first.name or "", []).append(members.at(number))
    return {name: batches[np.sort(np.concatenate(rows))] for name, rows in named.items()}
