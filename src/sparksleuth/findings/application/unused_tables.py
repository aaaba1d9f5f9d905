"""The program opens many tables one after another, and its queries read few of them.

Each `spark.read` on a path lists the files and reads a footer, in jobs of their own, even if no query
follows. The log does not say which table a job opened, so the saving is the unread tables' share of them all.
Nor does it say which tables an RDD reads, so a run that reads through one is left alone.
"""

from collections.abc import Iterator

from sparksleuth.findings import needs
from sparksleuth.findings.application.actions import is_worth_a_step
from sparksleuth.findings.rule import Found, Limits, Rule, RuleContext
from sparksleuth.model.job_sources import infers_schema
from sparksleuth.model.message import Message
from sparksleuth.model.profiles import Profiles
from sparksleuth.model.relations import relation_of
from sparksleuth.model.remedy import code
from sparksleuth.model.run import Run
from sparksleuth.simulation.driver_savings import without_work

_OPEN_FEWER = code(
    "Open only the tables that are read",
    "open a table when a query first needs it, or register the tables once in a catalog",
)


class UnusedTablesLimits(Limits, frozen=True):
    min_tables: float = 5
    min_ms: float = 2000


def check(context: RuleContext, limits: UnusedTablesLimits) -> Iterator[Found]:
    run, account = context.run, context.account
    # A run that broke off might have read them later.
    if (piece := run.pieces.opening) is None or not run.complete or run.outcome.status != "succeeded":
        return
    stages, took_ms = piece.families.all_stages, account.entry_of(piece).wall_clock_ms
    if took_ms < limits.min_ms or _opens_in_turns(run, stages):
        return
    opened, read = piece.count, _sources_read(run, piece.count)
    if opened - read < limits.min_tables:
        return
    ids = stages.longest(len(stages)).id.tolist()
    estimate = without_work(context.savings, dict.fromkeys(ids, 1 - read / opened))
    yield Found(
        metric="unusedTables",
        value=opened - read,
        title=Message("{opened:,} tables are opened, and {read:,} read", opened=opened, read=read),
        observed=Message(
            "The program opens {opened:,} tables, which takes {ms:duration}, but reads only {read:,}.",
            opened=opened,
            ms=took_ms,
            read=read,
        ),
        remedy=_OPEN_FEWER,
        band="info",
        graded_by_time=is_worth_a_step(context, estimate),
        evidence={"tablesOpened": opened, "tablesRead": read, "stageIds": ids},
        estimate=estimate,
    )


def _opens_in_turns(run: Run, opening: Profiles) -> bool:
    """Between its queries, a program may well open the same tables again."""
    starts = run.queries.start_ms[run.queries.has_stages]
    return bool(((starts > opening.start_ms.min()) & (starts < opening.start_ms.max())).any())


def _sources_read(run: Run, most: int) -> int:
    """By all queries, since those that are alike may each read another. Unnamed ones count by their scans."""
    stages, sources = run.profiles.table, set[object]()
    outside_sql = stages[(stages.stage.query < 0) & stages.totals.has_input]
    if not all(infers_schema(each.stage) for each in outside_sql):
        return most
    for query in run.queries[run.queries.scans != 0]:
        scans = [each for each in query.operators if each.kind == "scan" or "RDD" in each.name]
        of_rdds = query.stages_of(*(each for each in scans if "RDD" in each.name))
        if len(sources) >= most or run.profiles.having(of_rdds).totals.has_input.any():
            return most
        sources.update(relation_of(each) or each.text for each in scans)
    return len(sources)


RULE = Rule(
    check,
    "unusedTables",
    "Unused tables",
    "OPEN",
    UnusedTablesLimits,
    "opening tables takes {min_ms:,.0f} ms, and {min_tables} of them are never read",
    (*needs.METRICS, needs.plans),
)
