"""Each stage's share of the wall clock. Stages that overlap share a moment by their running tasks."""

import numpy as np

from sparksleuth.model.arrays import Floats, Ints
from sparksleuth.model.intervals import merged
from sparksleuth.model.run import Run

# An open stage weighs next to nothing beside a task, so it gets a moment only if no task runs in it.
_TASK_WEIGHT = 1 << 20
_USUAL_LAUNCH_MS = 1000  # a cold driver may take this long to make a stage's tasks


def stage_windows(run: Run, first_ms: int, last_ms: int) -> tuple[Ints, Ints]:
    """Of `run.stages`. Until the first executor is ready, a stage only waits for the start-up to end."""
    usage, first_ms = run.usage, max(first_ms, min(_ready_ms(run), last_ms))
    return np.clip(usage.stage_starts, first_ms, last_ms), np.clip(usage.stage_ends, first_ms, last_ms)


def _ready_ms(run: Run) -> int:
    """An executor is logged when it registers, but gets no task until it has fetched its jars and plugins."""
    usage = run.usage
    if not (len(usage.added_ms) and len(run.launches) and len(usage.stage_starts)):
        return 0
    added_ms, launched_ms = int(usage.added_ms.min()), int(run.launches.launch_ms.min())
    # A stage that ended before the first launch has lost its tasks from the log.
    has_waited = usage.stage_starts.min() + _USUAL_LAUNCH_MS < launched_ms <= usage.stage_ends.min()
    return launched_ms if has_waited and not run.conf.is_local else min(added_ms, launched_ms)


def wall_clock_shares(run: Run, starts: Ints, ends: Ints) -> Floats:
    """For each of `run.stages`, in ms. They add up to the time in which any stage was open."""
    block = np.searchsorted(merged(starts + 1, np.maximum(starts + 1, ends))[0], starts + 1, "right")
    is_shared = np.bincount(block)[block] > 1 if len(block) else np.zeros(0, np.bool_)
    # Most stages run alone, and their tasks need not be looked at.
    tasks = run.tasks[is_shared[run.tasks.stage]] if is_shared.any() else run.tasks[:0]
    owner = np.append(np.arange(len(starts)), tasks.stage)
    begin = np.append(starts, np.clip(tasks.launch_ms, starts[tasks.stage], ends[tasks.stage]))
    end = np.append(ends, np.clip(tasks.finish_ms, begin[len(starts) :], ends[tasks.stage]))
    weight = np.append(np.ones(len(starts), np.int64), np.full(len(tasks), _TASK_WEIGHT))

    times = np.append(begin, end)
    order = np.argsort(times, kind="stable")
    open_weight = np.cumsum(np.append(weight, -weight)[order])[:-1]
    is_crowded = open_weight >= _TASK_WEIGHT
    spans = np.diff(times[order])
    # Tasks and open stages are summed apart: in one running sum, floats would lose the tasks' tiny steps.
    per_task = np.where(is_crowded, spans / np.maximum(1, open_weight // _TASK_WEIGHT), 0)
    per_stage = np.where(is_crowded | (open_weight <= 0), 0, spans / np.maximum(1, open_weight))
    shares = np.where(weight > 1, _between(per_task, order), _between(per_stage, order))
    return np.bincount(owner, shares, len(starts)).astype(np.float64)


def _between(steps: Floats, order: Ints) -> Floats:
    """For each interval, the sum of the steps from its beginning to its end."""
    reached = np.zeros(len(order))
    reached[order[1:]] = np.cumsum(steps)
    return np.asarray(reached[len(order) // 2 :] - reached[: len(order) // 2], np.float64)
