"""The evidence that a check needs. Without it the check is reported as not run, never as clean."""

from typing import LiteralString

from sparksleuth.model.message import Message
from sparksleuth.model.run import Run
from sparksleuth.model.typical import AlikeGroups

_NEGLIGIBLE_SHARE = 0.05  # no fault in less of the time than this is worth a step


def finished_stage(run: Run) -> Message | None:
    return None if run.stages.finished.any() else Message("The log holds no finished stage.")


def judged_stages(run: Run) -> Message | None:
    return _left_out(run.typical.stage_groups, "stages")


def judged_queries(run: Run) -> Message | None:
    return _left_out(run.typical.query_groups, "queries")


def judged_work(run: Run) -> Message | None:
    return judged_queries(run) or judged_stages(run)


def _left_out(groups: AlikeGroups, what: LiteralString) -> Message | None:
    if groups.left_out_share <= _NEGLIGIBLE_SHARE:
        return None
    return Message(
        "The run has too many different {what} to judge each: the {count:,} shortest, "
        "with {share:.0%} of their time, were left out.",
        what=Message(what),
        count=groups.left_out,
        share=groups.left_out_share,
    )


def all_tasks(run: Run) -> Message | None:
    if run.gaps.compacted:
        return Message("The log is compacted, which removes the tasks of finished jobs.")
    if run.gaps.dropped_events:
        return Message("Spark dropped events, so the log lacks some tasks.")
    return None if len(run.tasks) else Message("The log holds no task ends.")


def ended_tasks(run: Run) -> Message | None:
    """Cores that idle beside a task that hangs say nothing of how many the job needs."""
    if run.outcome.stopped_early and run.usage.unended_task_ms > run.totals.duration_ms:
        return Message("Most of the task time is of tasks that never ended.")
    return None


def task_metrics(run: Run) -> Message | None:
    return None if "run_ms" in run.logged_metrics else Message("The log holds no task metrics.")


def cpu_times(run: Run) -> Message | None:
    return None if "cpu_ns" in run.logged_metrics else Message("The log holds no CPU times of tasks.")


def executors(run: Run) -> Message | None:
    return (
        None
        if run.usage.allocated_core_ms
        else Message("The log does not say which executors and cores the run held.")
    )


def ended_job(run: Run) -> Message | None:
    return None if run.ended_jobs else Message("The log holds no job that ended.")


def all_jobs(run: Run) -> Message | None:
    if run.gaps.compacted or run.gaps.missing_events or run.gaps.skipped_lines:
        return Message("The log lacks some events, so a gap in it may have held a job.")
    return None


def stream_progress(run: Run) -> Message | None:
    if not run.stream_progress and run.jobs.is_of_a_stream.any():
        return Message("The run has a stream, but no report of its progress.")
    return None


def query_errors(run: Run) -> Message | None:
    is_unsaid = run.conf.version < (3, 4) and run.executions
    return Message("Before 3.4, Spark does not log why a query failed.") if is_unsaid else None


def properties(run: Run) -> Message | None:
    return None if run.conf.values else Message("The log holds no Spark properties.")


def plans(run: Run) -> Message | None:
    if run.gaps.compacted:
        return Message("The log is compacted, which removes finished queries.")
    has_queries = run.executions or run.gaps.unreadable_executions or (run.jobs.execution_id >= 0).any()
    if has_queries and not run.queries.has_plan.any():
        return Message("The run has SQL queries, but the log holds no plan.")
    return None


TASKS = (finished_stage, all_tasks)
METRICS = (*TASKS, task_metrics)
ALLOCATION = (executors,)
