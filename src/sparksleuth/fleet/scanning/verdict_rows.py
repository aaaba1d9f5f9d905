"""A run's verdict and profile as rows of the tables `verdicts` and `account`."""

from collections.abc import Iterator
from typing import cast

from sparksleuth.accounting.account import Account, AccountEntry
from sparksleuth.accounting.labels import entry_label, written_target
from sparksleuth.accounting.rows import place_of
from sparksleuth.findings.checks import Checks
from sparksleuth.fleet.scanning.waste import CoreWaste, fix_for_waste
from sparksleuth.model.app_names import without_dates_and_ids
from sparksleuth.model.message import Message, OwnWords
from sparksleuth.model.run import Run
from sparksleuth.report.document import Row, Step, Verdict
from sparksleuth.sources.local import digest
from sparksleuth.units import HOUR_MS

MOST_ACCOUNT_ROWS, LEAST_RUN_SHARE = 10, 0.01


def outline(sentence: str) -> str:
    """Redaction cannot see into a stored sentence, so one that is to stay must name no path or table."""
    message = cast(Message, sentence)
    return message.replacing(lambda text: text if isinstance(text, OwnWords) else OwnWords("…"))


def verdict_row(checks: Checks, verdict: Verdict, waste: CoreWaste | None) -> Row:
    fix = fix_for_waste(checks, verdict.steps, waste)
    category, cause = _root_cause(checks.run)
    return {
        "title": verdict.title,
        "title_outline": outline(verdict.title),
        "root_cause": category,
        "root_cause_detail": cause,
        "startup_core_hours": waste and waste.startup_ms / HOUR_MS,
        "open_session_core_hours": waste and waste.open_session_ms / HOUR_MS,
        "driver_core_hours": waste and waste.driver_ms / HOUR_MS,
        "in_stages_core_hours": waste and waste.in_stages_ms / HOUR_MS,
        "waste_fix_type": fix and fix.type,
        "waste_fix": fix and outline(fix.action_label),
        "waste_fix_detail": fix and (fix.text if isinstance(fix, Step) else fix.recommendation),
    }


def _root_cause(run: Run) -> tuple[str, str] | tuple[None, None]:
    if run.outcome.status != "failed":
        return None, None
    from sparksleuth.triage.from_run import diagnose_run

    cause = diagnose_run(run).root_cause
    return cause.category, cause.summary


def account_rows(account: Account) -> Iterator[Row]:
    run, least_ms = account.run, max(1, LEAST_RUN_SHARE * account.wall_clock_ms)
    rest_ms, rest_task_ms = account.wall_clock_ms, run.totals.duration_ms
    for entry in account.entries[:MOST_ACCOUNT_ROWS]:
        if entry.wall_clock_ms < least_ms:
            break
        ms = min(rest_ms, round(entry.wall_clock_ms))
        task_ms = entry.task_time_ms
        rest_ms, rest_task_ms = rest_ms - ms, rest_task_ms - task_ms
        place = place_of(run, entry)
        yield _row(entry.kind, entry_label(account, entry), ms, task_ms) | {
            "work_key": _work_key(run, entry),
            "code_location": place and f"{place.file}:{place.line}",
        }
    if rest_ms:
        yield _row("rest", Message("all else"), rest_ms, rest_task_ms)


def _row(kind: str, label: Message, wall_clock_ms: int, task_ms: int) -> Row:
    return {
        "kind": kind,
        "label": label,
        "label_outline": outline(label),
        "work_key": None,
        "code_location": None,
        "wall_clock_ms": wall_clock_ms,
        "task_time_ms": task_ms,
    }


def _work_key(run: Run, entry: AccountEntry) -> str:
    """It leaves out the plan and the line of code, which change just when a job gets slower."""
    names: list[str] = []
    if entry.piece and entry.piece.queries:
        query = entry.piece.queries[0]
        sources = {relation.name for relation in query.plan.relations.values()} if query.plan else set()
        names = [written_target(run, query) or "", *sorted(sources)]
    elif entry.piece and entry.piece.jobs:
        names = [entry.piece.jobs[0].name.partition(" at ")[0]]
    return digest(repr((entry.activity, *map(without_dates_and_ids, names))))
