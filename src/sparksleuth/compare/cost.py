"""The change in what a run cost, for a verdict's title, where its time does not tell it."""

from typing import NamedTuple

from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.changes import CAPACITY_SHARE, capacity_moved
from sparksleuth.compare.document import OWN_SHARE, Comparison, Delta, Tone, delta
from sparksleuth.compare.like_work import over_like_work
from sparksleuth.model.message import Message

# Task time is told from this share of its own, and of the core time held: a short run's varies by itself.
TASK_TIME_SHARE, SHARE_OF_HELD = 0.5, 0.1


class _Cost(NamedTuple):
    label: Message
    change: Delta


def with_cost(
    title: Message, tone: Tone, comparison: Comparison, alignment: Alignment
) -> tuple[Message, Tone]:
    """`title` and `tone` are those of the time alone, for runs that did all their work."""
    if alignment.run_until_stopped:
        cost = _of_cores(alignment)
        time = Message("the queries' time" if alignment.are_servers else "a batch's time")
    else:
        cost, time = _of_whole_runs(comparison), Message("wall clock")
    if cost is None or not (cost.change.baseline and cost.change.delta):
        return title, tone
    share = cost.change.delta / cost.change.baseline
    way = Message("up" if share > 0 else "down")
    moved = Message("{label} is {way} {share:,.1%}", label=cost.label, way=way, share=abs(share))
    own_tone: Tone = "worse" if share > 0 else "better"
    if tone == "same":
        return Message("{moved}, with no change in {time}", moved=moved, time=time).capitalized(), own_tone
    is_opposed = tone in ("better", "worse") and tone != own_tone
    joint = Message("but" if is_opposed else "and")
    title = Message("{title}, {joint} {moved}", title=title, joint=joint, moved=moved)
    return title, "mixed" if is_opposed else tone


def _of_whole_runs(comparison: Comparison) -> _Cost | None:
    figures = {metric.key: delta(metric.baseline, metric.candidate) for metric in comparison.metrics}
    wall, held, work = figures["wallClock"], figures["allocatedCoreHours"], figures["executorRunTime"]
    same, noise_band = comparison.comparability, comparison.comparability.noise_band
    is_opposed = wall.moved(noise_band) and (held.delta or 0) * (wall.delta or 0) < 0
    if held.moved(noise_band) and (is_opposed or (capacity_moved(same) and held.moved(OWN_SHARE))):
        return _Cost(Message("core time held"), held)
    held_ms = (same.capacity.cores_mean.baseline or 0) * (wall.baseline or 0)
    is_large = (
        work.moved(max(noise_band, TASK_TIME_SHARE)) and abs(work.delta or 0) >= SHARE_OF_HELD * held_ms
    )
    return _Cost(Message("task time"), work) if is_large and not wall.moved(OWN_SHARE) else None


def _of_cores(alignment: Alignment) -> _Cost | None:
    if any(side.run.usage.allocated_core_ms is None for side in alignment.sides):
        return None
    cores = over_like_work("allocatedCoreHours", alignment)[0].figure
    return _Cost(Message("the number of cores held"), cores) if cores.moved(CAPACITY_SHARE) else None
