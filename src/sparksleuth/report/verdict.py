"""Where a run's time went, and what to do first."""

from collections.abc import Iterator
from itertools import islice
from typing import cast

from sparksleuth.accounting.account import Account, AccountEntry
from sparksleuth.accounting.labels import entry_label, family_label, piece_label
from sparksleuth.accounting.rows import Depth, entry_row
from sparksleuth.findings import needs
from sparksleuth.findings.checks import Checks
from sparksleuth.model.arrays import median
from sparksleuth.model.message import Message, joined
from sparksleuth.model.run import Run
from sparksleuth.model.run_progress import RunProgress
from sparksleuth.report.document import Step, Summary, TimeSpent, Verdict
from sparksleuth.report.steps import FindingGroup, fixes_of, steps_of

LARGEST_ROWS = 3
IDLE_WORTH_NOTING_PCT = 40
_SPREAD_SHARE = 0.02  # of the busy time


def build_verdict(checks: Checks, summary: Summary, progress: RunProgress | None = None) -> Verdict:
    if progress and checks.run.observed:
        return _of_a_live_ui(progress)
    fixes, account = fixes_of(checks), checks.account
    chosen = steps_of(checks, fixes)
    steps = [step for _, step in chosen]
    title = _ending(checks.run) or (_fault(chosen[0][0]) if chosen else _without_steps(checks))
    sentences = list(_sentences(checks, summary))
    if progress and not checks.run.outcome.stopped_early:
        title, sentences = progress.title, [*progress.summary, *sentences]
    if not steps and checks.run.outcome.status == "succeeded":
        sentences[1:1] = _needed_for(account)
        if checks.not_run:
            sentences.append(Message("{count:#check} could not run.", count=len(checks.not_run)))
    return Verdict(
        title=title,
        summary=[*sentences],
        time_spent=[_time_spent(account, entry) for entry in account.entries[:LARGEST_ROWS]],
        steps=steps,
        remaining_places=len(fixes) - len(steps),
        copy_text=_checklist(title, steps),
    )


def _of_a_live_ui(progress: RunProgress) -> Verdict:
    rest = Message("A live UI gives only the work that is running; for findings, analyse the event log.")
    return Verdict(
        title=progress.title,
        summary=[*progress.summary, rest],
        time_spent=[],
        steps=[],
        remaining_places=0,
        copy_text=progress.title,
    )


def _time_spent(account: Account, entry: AccountEntry) -> TimeSpent:
    row = entry_row(account, entry, Depth(stages=0, ids=10))
    label = cast(Message, row.label)
    if row.count > 1 and row.kind != "idle":
        label = Message("{label}, {count:,} times", label=label, count=row.count)
    share = row.wall_clock_ms / max(1, account.wall_clock_ms)
    return TimeSpent(
        kind=row.kind,
        label=label,
        text=Message(
            "{ms:duration} ({share:.0%}) to {label}", ms=row.wall_clock_ms, share=share, label=label
        ),
        wall_clock_ms=row.wall_clock_ms,
        stage_ids=row.stage_ids,
        code_location=row.code_location,
    )


def _needed_for(account: Account) -> list[Message]:
    work = [*islice((entry for entry in account.entries if entry.kind not in ("startup", "idle")), 2)]
    if work and work[0].wall_clock_ms < _SPREAD_SHARE * account.busy_ms:
        return [_spread_thin(account, work[0])]
    parts = [
        Message("{ms:duration} to {label}", ms=entry.wall_clock_ms, label=entry_label(account, entry))
        for entry in work
        if entry.wall_clock_ms >= work[0].wall_clock_ms / 4
    ]
    told = "Its work needed {parts}, and no fix was found that would save a twentieth of its busy time."
    return [Message(told, parts=joined(" and ", parts))] if parts else []


def _spread_thin(account: Account, largest: AccountEntry) -> Message:
    """A server's queries are each too small to matter, so what the usual one takes does."""
    run = account.run
    spread = Message(
        "Its time is spread over {count:,} pieces of work, of which the largest takes {share:.1%}.",
        count=len(run.pieces),
        share=largest.wall_clock_ms / account.busy_ms,
    )
    queries = run.queries[run.queries.has_stages & (run.queries.end_ms > 0)]
    if not queries:
        return spread
    return Message(
        "{spread} The usual query takes {median:duration}, and the longest, query {id}, {most:duration}.",
        spread=spread,
        median=median(queries.took_ms),
        id=queries[int(queries.took_ms.argmax())].id,
        most=int(queries.took_ms.max()),
    )


def _checklist(title: Message, steps: list[Step]) -> Message:
    items = joined("\n- [ ] ", (title, *(cast(Message, step.text) for step in steps)))
    return items.replacing(lambda text: type(text)(" ".join(text.split())))  # one line for each


def partial_figures(run: Run) -> Message:
    """Empty for a whole log."""
    damage = joined("; ", run.damage)
    return damage and Message("Figures are partial: {damage}.", damage=damage)


def _ending(run: Run) -> Message | None:
    """How the run ended, where that matters more than its time."""
    failure = run.outcome.failure
    if run.outcome.status == "cancelled":
        return Message("The run was stopped before it had finished")
    if failure and failure.is_of_the_driver:
        return Message("{work} failed on the driver", work=failure.subject).capitalized()
    if run.ending and run.ending.exit_status and not failure:
        return Message("The run failed with exit status {code}", code=run.ending.exit_status)
    if run.failed_jobs:
        return Message(
            "{failed:,} of {all:#job} failed", failed=len(run.failed_jobs), all=len(run.ended_jobs)
        )
    if exit_code := run.application.exit_code:
        return Message("The application failed with exit code {code}", code=exit_code)
    if run.complete and not (run.jobs or run.executions or run.gaps.compacted):
        return Message("The application ran no job")
    return None


def _fault(fix: FindingGroup) -> Message:
    """The first step's fault, and the work that it is in."""
    run, lead = fix.checks.run, fix.lead
    if title := fix.checks.wording[lead.id].title:
        return title
    if lead.sole_stage_id is not None:
        work = family_label(run, run.pieces.family_of(lead.sole_stage_id))
    elif lead.query_ids:
        work = piece_label(fix.checks.account, run.pieces.piece_of(lead.query_ids[0]))
    else:
        return cast(Message, lead.action_label)
    return Message("{fault}: {work}", fault=cast(Message, lead.name), work=work)


def _without_steps(checks: Checks) -> Message:
    run = checks.run
    if run.damage:
        return Message("Nothing found, but the log is incomplete")
    if not run.stages.finished.any():
        return Message("Nothing found, but no stage finished")
    if checks.crashed or run.lacks_tasks or "run_ms" not in run.logged_metrics:
        return Message("Nothing found, but {count:#check} could not run", count=len(checks.not_run))
    if needs.judged_work(run):
        return Message("Nothing found in its longest work")
    return Message("No cheap win")


def _still_running(run: Run) -> Message:
    longest, *others = run.usage.unended_tasks
    return Message(
        "The task with TID {id} in stage {stage} was still running after {held:duration}{others}.",
        id=longest.id,
        stage=longest.stage_id,
        held=longest.held_ms,
        others=Message(", beside {count:#other task}", count=len(others)) if others else Message(),
    )


def _sentences(checks: Checks, summary: Summary) -> Iterator[Message]:
    run, idle_pct = checks.run, summary.run_shape.unused_core_time_pct
    yield Message(
        "{span} {took:duration}: {jobs:#job}, {stages:#stage} and {tasks:#task}.",
        span=Message("The log covers" if run.duration_ms is None else "The run took"),
        took=run.covered_ms,
        jobs=summary.job_count,
        stages=summary.stage_count,
        tasks=len(run.tasks),
    )
    if run.outcome.status != "succeeded" or run.outcome.failures:
        yield run.outcome.reason
    if run.outcome.status == "cancelled" and run.usage.unended_tasks:
        yield _still_running(run)
    if run.complete and run.outcome.status != "succeeded" and run.outcome.failure is None and not run.ending:
        yield Message("The event log does not say why: give the driver's log to `sparksleuth triage`.")
    if run.damage:
        yield partial_figures(run)
    if run.gaps.missing_task_ends:
        yield Message(
            "Task ends are missing from {count:#finished stage}, which are not judged; "
            "raise spark.scheduler.listenerbus.eventqueue.capacity so that Spark drops none.",
            count=len(run.gaps.missing_task_ends),
        )
    yield from filter(None, [needs.judged_work(run)])
    if run.gaps.compacted:
        yield Message("The log is compacted: jobs that had finished by then are not in it.")
    if (
        idle_pct is not None
        and idle_pct >= IDLE_WORTH_NOTING_PCT
        and run.outcome.status == "succeeded"
        and not run.conf.is_local
    ):
        yield Message("{pct}% of the core time that it held was idle.", pct=idle_pct)
