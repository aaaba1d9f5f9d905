"""What the driver was doing while no stage ran, as far as the log shows it."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sparksleuth.accounting.operators import rows_out
from sparksleuth.accounting.pauses import ACTIVITIES, Pauses
from sparksleuth.model.arrays import Ints, Mask, hashed, largest, marked, numbered, taken
from sparksleuth.model.operator_kinds import kind_of
from sparksleuth.model.plan import Execution
from sparksleuth.model.profiles import StageProfile
from sparksleuth.model.row_kinds import Activity
from sparksleuth.model.run import Run

USUAL_GAP_MS = 250  # planning any query takes about this long
USUAL_STARTUP_MS, USUAL_SHUTDOWN_MS = 20_000, 3000
MANY_ROWS = 50_000
_BYTES_A_ROW, _BYTES_A_TASK = 20, 4096  # a narrow row; what a task sends the driver of its own
# A JVM's first query also loads the optimizer, which takes about as long as starting Spark did.
_MOST_WARM_UP_MS = 6000
_MOST_MS_A_COLLECTED_ROW = 1
_MOST_ASKED = 400
_INTERACTIVE = re.compile(
    r"Spark shell|PySparkShell|Databricks Shell|SparkSQL::|livy-session|Spark Connect|Zeppelin",
    re.I,
)
_COLLECTS = re.compile(r"collect|toPandas|toArrow|toLocalIterator", re.I)


def is_interactive(run: Run) -> bool:
    """In a shell, a notebook or a server, the time between queries is the user's."""
    cluster = run.conf.text("spark.databricks.clusterUsageTags.clusterName") or ""
    is_shell = "spark.repl.class.uri" in run.conf.values or _INTERACTIVE.match(run.application.name or "")
    return bool(is_shell or run.is_server) and not cluster.startswith("job-")


def collected_rows(query: Execution) -> int:
    """The rows that a query brought to the driver."""
    is_collect = (_calls_collect(query.details) or _names_collect(query.description)) and query.plan
    return (rows_out(query, query.operators[0]) or 0) if is_collect else 0


def may_send_rows(run: Run, places: Ints) -> Mask:
    """For these of `Run.profiles`. The others need not be asked for `rows_sent`."""
    stages = run.profiles.table.stage[places]
    queries, collects = run.queries[stages.query[stages.query >= 0]], stages.name.satisfies(_COLLECTS.match)
    by_stack = queries.details.satisfies(_calls_collect)
    collects[stages.query >= 0] |= by_stack | queries.description.satisfies(_names_collect)
    return collects


def rows_sent(run: Run, stage: StageProfile) -> int:
    """The rows that a stage sent to the program. An RDD's are not counted, so their size stands for them."""
    query = run.execution_of(stage.stage)
    if query and not _iterates(stage.stage.name):
        return collected_rows(query) if stage.id == query.stage_ids[-1] else 0
    size = stage.stage.result_bytes - _BYTES_A_TASK * stage.totals.tasks
    if size <= 0 or not _COLLECTS.match(stage.stage.name) or ".spark.ml" in stage.stage.details:
        return 0
    return size // _BYTES_A_ROW


@dataclass
class StageGaps:
    """Between stages, in order. Cutting pauses off their fronts moves `start_ms` on."""

    start_ms: Ints
    end_ms: Ints
    before: Ints  # places in `Run.profiles`
    after: Ints

    def __getitem__(self, rows: Ints | Mask) -> "StageGaps":
        return StageGaps(self.start_ms[rows], self.end_ms[rows], self.before[rows], self.after[rows])


class DriverTime:
    """Cuts all gaps by activity at once. Each step takes its time from what the earlier ones have left."""

    def __init__(self, run: Run, first_ms: int) -> None:
        self._run, self._first_ms, self._is_interactive = run, first_ms, is_interactive(run)
        self._stages, self._queries = run.profiles.table, run.queries
        self._iterating = self._stages.stage.name.satisfies(_iterates)
        self._cut: dict[str, list[Ints]] = defaultdict(list)  # by column

    def pauses(self, gaps: StageGaps) -> Pauses:
        """The first gap has no stage before it, and the last none after it."""
        self._unlogged(gaps)
        self._starting_up(gaps)
        last, following = self._query_of(gaps.before), self._query_of(gaps.after)
        # Each partition of an iterator is a job, which waits for the program.
        self._between_queries(gaps, gaps.end_ms * taken(self._iterating, gaps.before, False))
        is_inside = (last >= 0) & (self._root(last) == self._root(following))
        self._inside_a_query(gaps, is_inside, last, following)
        self._ending_a_query(gaps, last)
        began_ms = taken(self._queries.start_ms, self._root(following))
        began_ms = np.where(began_ms > 0, began_ms, gaps.end_ms)
        self._commands(gaps, began_ms)
        self._between_queries(gaps, began_ms)
        listing_ms = self._asked(gaps, gaps.after, _is_long(gaps) & (following >= 0), self._listing_ms)
        self._take(gaps, gaps.start_ms + listing_ms, "listing", following)
        self._take(gaps, gaps.end_ms * (following >= 0), "planning", following)
        pauses = Pauses(**{name: np.concatenate(self._cut.pop(name)) for name in list(self._cut)})
        pauses.run = self._run
        return pauses

    def _take(self, gaps: StageGaps, until_ms: Ints, activity: Activity, query: Ints | None = None) -> None:
        """A gap that has nothing left before its `until_ms` gives no pause."""
        until_ms = np.minimum(until_ms, gaps.end_ms)
        rows = np.flatnonzero(until_ms > gaps.start_ms)
        if len(rows):
            self._note(gaps[rows], until_ms[rows], activity, None if query is None else query[rows])
            gaps.start_ms[rows] = until_ms[rows]

    def _take_end(self, gaps: StageGaps, row: int, from_ms: Ints, activity: Activity) -> None:
        """Of one gap, from the first of these times on."""
        gap = gaps[np.array([row])]
        gap.start_ms = np.maximum(gap.start_ms, from_ms.min(initial=gap.end_ms[0]))
        gaps.end_ms[row] = min(gaps.end_ms[row], gap.start_ms[0])
        self._take(gap, gap.end_ms, activity)

    def _note(self, gaps: StageGaps, until_ms: Ints, activity: Activity, query: Ints | None = None) -> None:
        query = np.full(len(until_ms), -1) if query is None else query
        activities = np.full(len(until_ms), ACTIVITIES.index(activity), np.int8)
        own: dict[str, Any] = {"end_ms": until_ms, "activity": activities, "query": query}
        for name, column in (vars(gaps) | own).items():
            self._cut[name].append(column)

    def _unlogged(self, gaps: StageGaps) -> None:
        """A job that is open where a log stops has stages that are not in it yet."""
        jobs = self._run.jobs
        open_ms = jobs.start_ms[~jobs.has_ended & (jobs.start_ms > 0) & (not self._run.complete)]
        self._take_end(gaps, -1, open_ms, "unlogged")

    def _starting_up(self, gaps: StageGaps) -> None:
        start_ms, end_ms = int(gaps.start_ms[0]), int(gaps.end_ms[0])
        started_ms = min(end_ms, max(self._first_ms + USUAL_STARTUP_MS, self._staffed_ms(end_ms)))
        self._note(gaps[np.array([0])], np.array([started_ms]), "startup")
        gaps.start_ms[0], left_ms = started_ms, min(_MOST_WARM_UP_MS, started_ms - start_ms)
        self._take_end(gaps, 0, self._run.usage.stage_starts, "startup")  # a stage waits for an executor
        stages, until_ms = self._run.stages, np.zeros_like(gaps.end_ms)
        of_queries = stages.submitted_ms[stages.execution_id >= 0]
        for row in range(1, gaps.end_ms.searchsorted(of_queries.min() if len(of_queries) else 0, "right")):
            if left_ms < 2:
                break
            warm_up_ms = min(left_ms // 2, gaps.end_ms[row] - gaps.start_ms[row])
            until_ms[row], left_ms = gaps.start_ms[row] + warm_up_ms, left_ms - warm_up_ms
        self._take(gaps, until_ms, "startup")

    def _inside_a_query(self, gaps: StageGaps, is_inside: Mask, last: Ints, following: Ints) -> None:
        wrote = taken(self._stages.totals.output_bytes, gaps.before, 0) != 0
        self._take(gaps, gaps.end_ms * (is_inside & wrote), "commit", last)
        builds = self._asked(gaps, gaps.before, is_inside & _is_long(gaps), self._feeds_a_broadcast)
        self._take(gaps, gaps.end_ms * builds, "broadcast", following)
        self._take(gaps, gaps.end_ms * is_inside, "planning", following)

    def _ending_a_query(self, gaps: StageGaps, last: Ints) -> None:
        ended_ms = taken(self._queries.end_ms, self._root(last))
        ended_ms = np.minimum(gaps.end_ms, np.where(ended_ms > 0, ended_ms, gaps.end_ms)) * (last >= 0)
        commits = self._asked(gaps, gaps.before, ended_ms - gaps.start_ms >= USUAL_GAP_MS, self._commits)
        self._take(gaps, ended_ms * commits, "commit", last)
        self._take(gaps, ended_ms, "collect", last)

    def _commands(self, gaps: StageGaps, began_ms: Ints) -> None:
        """The queries without a stage that start in a gap, before the next with one."""
        queries = self._queries
        runs_a_stage = marked(queries.root[queries.has_stages], len(queries))
        is_command = marked(queries.root, len(queries)) & ~runs_a_stage & (queries.took_ms >= USUAL_GAP_MS)
        places = np.flatnonzero(is_command)
        places = places[np.lexsort((queries.end_ms[places], queries.start_ms[places]))]
        rows = gaps.start_ms.searchsorted(queries.start_ms[places], "right") - 1
        is_in_a_gap = queries.start_ms[places] < taken(np.minimum(began_ms, gaps.end_ms), rows)
        if is_in_a_gap.any():
            commands, rows = queries[places[is_in_a_gap]], rows[is_in_a_gap]
            own = gaps[rows]  # for each command, from the end of the one before it
            reached_ms = np.maximum.accumulate(np.minimum(commands.end_ms, own.end_ms))
            own.start_ms = np.maximum(own.start_ms, np.append(0, reached_ms[:-1]))
            self._between_queries(own, commands.start_ms)
            self._take(own, commands.end_ms, "command", commands.places)
            np.maximum.at(gaps.start_ms, rows, reached_ms)

    def _between_queries(self, gaps: StageGaps, until_ms: Ints) -> None:
        until_ms, start_ms = np.minimum(until_ms, gaps.end_ms), gaps.start_ms.copy()
        if not (until_ms > start_ms).any():
            return
        is_of_a_stream = self._is_of_a_stream(gaps.before) | self._is_of_a_stream(gaps.after)
        self._take(gaps, until_ms * (is_of_a_stream & (gaps.before >= 0)), "trigger")
        if not self._is_interactive:
            may_work = (until_ms > gaps.start_ms) & (gaps.before >= 0)
            may_work[may_work] = may_send_rows(self._run, gaps.before[may_work])
            rows = self._asked(gaps, gaps.before, may_work, partial(rows_sent, self._run))
            worked_ms = rows * _MOST_MS_A_COLLECTED_ROW * (rows >= MANY_ROWS)
            self._take(
                gaps, np.minimum(until_ms, start_ms + worked_ms), "collected", self._query_of(gaps.before)
            )
        if self._run.complete:
            # Spark has nothing more to do: whatever keeps the session open does not need it.
            self._take(
                gaps, np.minimum(until_ms, start_ms + USUAL_SHUTDOWN_MS) * (gaps.after < 0), "shutdown"
            )
        self._take(gaps, until_ms * ((gaps.after < 0) | self._is_interactive), "idle")
        self._take(gaps, until_ms, "program", self._query_of(gaps.after))

    def _asked(self, gaps: StageGaps, stage: Ints, wanted: Mask, ask: Callable[[StageProfile], int]) -> Ints:
        """What only a plan can tell about the stage beside each wanted gap; 0 for the others.

        Of very many gaps, one answers for those of about its length beside the same family of stages.
        """
        answers, rows = np.zeros(len(stage), np.int64), np.flatnonzero(wanted)
        if len(rows):
            left_ms, keys = (gaps.end_ms - gaps.start_ms)[rows], rows
            if len(rows) > _MOST_ASKED:
                keys = hashed(self._run.pieces.family_of_stage[stage[rows]], np.frexp(left_ms)[1])
            group, firsts = numbered(keys)
            asked, by_group = largest(np.bincount(group, left_ms), _MOST_ASKED), np.zeros_like(firsts)
            by_group[asked] = [min(ask(each), 1 << 42) for each in self._stages[stage[rows[firsts[asked]]]]]
            answers[rows] = by_group[group]
        return answers

    def _feeds_a_broadcast(self, stage: StageProfile) -> bool:
        query = self._run.execution_of(stage.stage)
        operators = self._run.operators_of(stage.stage)
        above = query.plan.ancestors(operators[0]) if query and query.plan and operators else ()
        exchanges = (kind for each in above if (kind := kind_of(each.name)) in ("broadcast", "shuffle"))
        return not stage.totals.shuffle_write_bytes and next(exchanges, None) == "broadcast"

    def _commits(self, stage: StageProfile) -> bool:
        query = self._run.execution_of(stage.stage)
        return bool(
            query and not collected_rows(query) and _writes(query.root_in(self._run.executions), stage)
        )

    def _listing_ms(self, stage: StageProfile) -> int:
        """What its query's scans report for finding their files, unless that is what any query takes."""
        query = self._run.execution_of(stage.stage)
        total_ms = sum(ms for _, ms in query.measured("metadata time")) if query else 0
        return total_ms if total_ms >= USUAL_GAP_MS else 0

    @cached_property
    def _streaming(self) -> Mask:
        stages = self._stages.stage
        is_a_dstream = stages.details.satisfies(lambda stack: "streaming.Streaming" in stack[:200])
        return taken(self._queries.is_micro_batch, stages.query, is_a_dstream)

    def _is_of_a_stream(self, stage: Ints) -> Mask:
        return taken(self._streaming, stage, False)

    def _staffed_ms(self, end_ms: int) -> int:
        """Spark waits for its first executors before it runs anything."""
        added_ms = self._run.usage.added_ms
        return int(added_ms.min()) + USUAL_SHUTDOWN_MS if len(added_ms) and added_ms.min() <= end_ms else 0

    def _query_of(self, stage: Ints) -> Ints:
        return taken(self._stages.stage.query, stage)

    def _root(self, query: Ints) -> Ints:
        return taken(self._queries.root, query)


def _is_long(gaps: StageGaps) -> Mask:
    """What is left of a shorter one counts as its query's, whatever the driver did in it."""
    return gaps.end_ms - gaps.start_ms >= USUAL_GAP_MS


def _calls_collect(stack: str) -> bool:
    return bool(_COLLECTS.search(stack.partition("\n")[0]))


def _names_collect(description: str) -> bool:
    return bool(_COLLECTS.search(description, 0, 30))


def _iterates(stage_name: str) -> bool:
    return stage_name.startswith("toLocalIterator")


def _writes(query: Execution, last_stage: StageProfile) -> bool:
    has_output = last_stage.totals.output_bytes or last_stage.totals.output_records
    return bool(has_output) or any(kind_of(operator.name) == "write" for operator in query.operators[:4])
