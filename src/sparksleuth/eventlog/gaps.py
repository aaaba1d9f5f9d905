"""Find events that must have happened and are not in the log. Spark drops them when its queue is full."""

import numpy as np

from sparksleuth.model.records import DRIVER, Job
from sparksleuth.model.run import Run
from sparksleuth.model.tasks import group_bounds, reduce_groups

ROUND_ID = 1000
MAX_TASKS_A_MS = 20  # more than a driver can launch
AT_ONCE_MS = 100


def note_gaps(run: Run) -> None:
    gaps = run.gaps
    gaps.missing_task_ends, gaps.repeated_task_ends = _missing_task_ends(run), _repeated_task_ends(run)
    unexplained_tasks = max(0, _skipped_task_ids(run) - sum(gaps.missing_task_ends.values()))
    gaps.missing_events += _missing_stage_events(run) + _missing_job_ends(run)
    gaps.missing_events += _missing_executors(run) + unexplained_tasks


def _missing_task_ends(run: Run) -> dict[int, int]:
    """By stage id: a stage that succeeded has a successful end for each of its tasks."""
    needed: dict[int, int] = {}
    seen: dict[int, int] = {}
    for stage in run.stages:
        # A later attempt runs only what is left, and a late task of an earlier one can finish it.
        seen[stage.id] = seen.get(stage.id, 0) + stage.totals.succeeded
        if stage.finished and stage.failure_reason is None and stage.submitted_ms is not None:
            needed[stage.id] = max(needed.get(stage.id, 0), stage.num_tasks)
    missing = _started_and_never_ended(run)
    return missing | {
        id: max(count - seen[id], missing.get(id, 0)) for id, count in needed.items() if count > seen[id]
    }


def _started_and_never_ended(run: Run) -> dict[int, int]:
    """This finds the dropped end of a failed attempt. Only a copy, or a stage's rerun, may outlive it."""
    if run.conf.is_on("spark.speculation") or run.tasks.speculative.any():
        return {}
    starts, ends = (group_bounds(table.stage, len(run.stages)) for table in (run.launches, run.tasks))
    # Where the sums of the ids agree, the ids do.
    started = reduce_groups(np.add, run.launches.task_id + 1, starts)
    ended = reduce_groups(np.add, run.tasks.task_id + 1, ends)
    missing = {}
    for place in np.flatnonzero((started != ended) & (starts[1:] > starts[:-1])).tolist():
        stage = run.stages[place]
        if stage.finished and stage.failure_reason is None and not stage.attempt:
            ids = set(run.launches.task_id[starts[place] : starts[place + 1]].tolist())
            if unended := ids.difference(run.tasks.task_id[ends[place] : ends[place + 1]].tolist()):
                missing[stage.id] = len(unended)
    return missing


def _skipped_task_ids(run: Run) -> int:
    """A driver numbers its tasks from 0 on. This finds one that has lost both its start and its end."""
    if not _is_as_a_driver_wrote_it(run):
        return 0
    tables = (run.launches,) if len(run.launches) >= len(run.tasks) else (run.launches, run.tasks)
    ids = np.concatenate([table.task_id for table in tables])
    order = np.argsort(ids, kind="stable")
    skipped = np.diff(ids[order], prepend=-1) - 1
    after = np.flatnonzero(skipped > 0)
    launch_ms, skipped = np.concatenate([table.launch_ms for table in tables]), skipped[after]
    between_ms = launch_ms[order[after]] - np.where(after, launch_ms[order[after - 1]], run.first_ms)
    # A program that repeats a log's jobs moves the ids on: to a round one, by more jobs, or in no time.
    job_leap = np.diff([job.id for job in run.jobs]).max(initial=0) - 1
    is_renumbered = (ids[order[after]] % ROUND_ID == 0) | (skipped < job_leap)
    is_renumbered |= skipped > ROUND_ID + MAX_TASKS_A_MS * np.abs(between_ms)
    never_sent = sum("Failed to serialize task" in (stage.failure_reason or "") for stage in run.stages)
    return int(skipped[~is_renumbered].sum()) - never_sent


def _missing_job_ends(run: Run) -> int:
    """Spark may stop before it logs its last job's end. That is no gap if the job's last stage succeeded."""
    unended = [job for job in run.jobs if job.end_line is None and job.stage_ids]
    if not (unended and run.complete):
        return 0
    last_start, last_attempts = max(job.start_line for job in run.jobs), {s.id: s for s in run.stages}

    def is_missing(job: Job) -> bool:
        stage = last_attempts.get(max(job.stage_ids))
        if stage is None or stage.completed_line is None:
            return _is_as_a_driver_wrote_it(run)
        return stage.failed or stage.completed_line < last_start

    return sum(map(is_missing, unended))


def _missing_executors(run: Run) -> int:
    """Those that ran tasks and were never added. The first versions of Spark log none as added."""
    added = {executor.id for executor in run.executors if executor.added_ms is not None}
    may_log_none = not added and (run.application.spark_version or "1.").startswith("1.")
    if may_log_none or not _is_as_a_driver_wrote_it(run):
        return 0
    return len(set(run.tasks.names.executors) - added - ({DRIVER} if added else set()))


def _missing_stage_events(run: Run) -> int:
    """Stages that never end or have only tasks, and final stages that a successful job lacks."""
    all_end = run.complete and _is_as_a_driver_wrote_it(run)
    unended = [
        stage.id
        for stage in run.stages
        # Older Sparks forget a rerun of a stage if its job ends without it.
        if not stage.finished and (stage.submitted_line is None or (all_end and not stage.attempt))
    ]
    seen, finished = {stage.id for stage in run.stages}, {stage.id for stage in run.stages if stage.finished}
    lacking = {
        last
        for job in run.jobs
        if job.stage_ids and (last := max(job.stage_ids)) not in finished and job.status == "SUCCEEDED"
        # A job may find its last stage's output already there, and then ends at once.
        if last in seen or (_is_as_a_driver_wrote_it(run) and (job.duration_ms or 0) > AT_ONCE_MS)
    }
    return len(unended) + len(lacking.difference(unended))


def _is_as_a_driver_wrote_it(run: Run) -> bool:
    """A log that a program has made up or compacted keeps fewer of Spark's rules."""
    return "spark.driver.port" in run.conf.values and not run.gaps.compacted


def _repeated_task_ends(run: Run) -> int:
    """Text that was copied twice would count its tasks twice."""
    repeats = 0
    for stage in run.stages:
        if stage.totals.tasks > stage.num_tasks or stage.failure_reason is not None or not stage.finished:
            tasks = run.tasks[stage.rows]
            rows = np.column_stack(
                [tasks.task_id, tasks.index, tasks.attempt, tasks.finish_ms, tasks.outcome]
            )
            repeats += len(rows) - len(set(map(bytes, rows)))
    return repeats
