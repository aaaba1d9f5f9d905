"""An operator's rows, and its part of a stage's time."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from sparksleuth.model.operator_kinds import (
    OperatorKind,
    kind_of,
    own_timers,
    runs_outside_the_jvm,
    spark_name,
)
from sparksleuth.model.plan import Execution, Operator
from sparksleuth.model.records import Totals

_ROW_COUNTS = ("number of output rows", "shuffle records written")
_KEEPS_ITS_ROWS = ("wrapper", "project", "window", "python", "shuffle", "broadcast", "write")
_KEEPS_ITS_ROWS_BY_NAME = ("Sort", "Coalesce")
_ENDS_A_STAGE = ("shuffle", "broadcast", "scan")
# What a row costs in each kind of operator, against one in a join. Only the proportions matter.
_ROW_COSTS: dict[OperatorKind, float] = {
    "filter": 0.2,
    "project": 0.1,
    "aggregate": 2,
    "window": 3,
    "sort": 3,
    "shuffle": 4,
    "write": 10,
}
_TEXT_ROW_COST, _PAIR_COST = 30, 0.1
# Functions that take about half as long for a row as parsing it from text does.
COSTLY_CALL = re.compile(
    r"(?:regexp_|sha\d|md5|json|xml|aes_|levenshtein)\w{0,20}\(|RLIKE|\bUDF|lambdafunction"
)
_USUAL_ROW_BYTES = 100
_TEXT_SOURCE = re.compile(r"Scan (?:csv|json|text|xml|JDBC)", re.I)


class StageTotals(Protocol):
    """As a `StageProfile` has them."""

    @property
    def id(self) -> int: ...
    @property
    def totals(self) -> Totals: ...


class OperatorTime(NamedTuple):
    operator: Operator
    time_ms: float
    is_measured: bool


def inputs_of(query: Execution, operator: Operator) -> Sequence[Operator]:
    return query.plan.inputs[operator.index] if query.plan else ()


def rows_out(query: Execution, operator: Operator, stage_id: int | None = None) -> int | None:
    """Over the query, or in one stage: a sort runs what is under it twice, the first time for a sample."""
    while True:
        is_exchange, is_union, keeps_rows = _rows_through(operator.name)
        if is_exchange:
            stage_id = None  # other stages made its rows
        for name in _ROW_COUNTS:
            if name in operator.metrics and (rows := query.metric(operator, name, stage_id)) is not None:
                return rows
        if is_union:
            return rows_in(query, operator, stage_id)
        if not keeps_rows or len(inputs := inputs_of(query, operator)) != 1:
            return None
        operator = inputs[0]


@lru_cache(maxsize=1024)
def _rows_through(name: str) -> tuple[bool, bool, bool]:
    kind, does = kind_of(name), spark_name(name)
    keeps_rows = kind in _KEEPS_ITS_ROWS or does in _KEEPS_ITS_ROWS_BY_NAME
    return kind in ("shuffle", "broadcast"), does == "Union", keeps_rows


def rows_in(query: Execution, operator: Operator, stage_id: int | None = None) -> int | None:
    if operator.is_shuffle:
        return rows_out(query, operator)
    counts = [rows_out(query, each, stage_id) for each in inputs_of(query, operator)]
    return None if not counts or None in counts else sum(filter(None, counts))


def operators_in(query: Execution, stage_id: int) -> list[Operator]:
    """Those that did a stage's work, parents first. An exchange counts with the stage that wrote it."""
    own = query.operators_by_stage.get(stage_id, [])
    ran = [each for each in own if not _is_only_read(query, each, stage_id)]
    operators, found = query.operators, {each.index for each in ran}
    # An exchange that is read may be a reused one, which stands elsewhere in the plan.
    for operator in ran or own:
        if not (ran and operator.is_shuffle):
            found.update(_unmetered_above(query, operator))
    found.update(_unmetered_below(query, ran))
    return [operators[index] for index in sorted(found) if not operators[index].is_wrapper]


def shuffles_read(query: Execution, stage_id: int) -> list[Operator]:
    own = query.operators_by_stage.get(stage_id, [])
    return [each for each in own if _is_only_read(query, each, stage_id)]


def _is_only_read(query: Execution, operator: Operator, stage_id: int) -> bool:
    """Both sides of a shuffle update its metrics, but only the writer also runs what is under it."""
    if not operator.is_shuffle or query.metric(operator, "shuffle records written", stage_id):
        return False
    below = range(operator.index + 1, operator.index + operator.size)
    return not any(each.index in below for each in query.operators_by_stage[stage_id])


def _unmetered_above(query: Execution, operator: Operator) -> Iterator[int]:
    """Project and Window have no metric that would tie them to a stage."""
    for above in query.plan.ancestors(operator) if query.plan else ():
        if above.kind in _ENDS_A_STAGE or (above.metrics and not above.is_wrapper):
            return
        yield above.index


def _unmetered_below(query: Execution, operators: list[Operator]) -> Iterator[int]:
    waiting = [below for operator in operators for below in inputs_of(query, operator)]
    while waiting:
        below = waiting.pop()
        # Spark logs no metric that stays 0, as those of a scan whose filter keeps no row.
        ran_elsewhere = query.stages_of(below) or below.kind in ("shuffle", "broadcast") or below.is_reused
        if not ran_elsewhere:
            yield below.index
            waiting += inputs_of(query, below)


def operator_times(query: Execution, stage: StageTotals, python_ms: float = 0) -> list[OperatorTime]:
    """The stage's run time, less its fetch wait, by operator: what Spark timed, and the rest by rows."""
    operators = operators_in(query, stage.id)
    run_ms = max(0, stage.totals.run_ms - stage.totals.fetch_wait_ms)
    timed = {each.index: ms for each in operators if (ms := _own_ms(query, each, stage.id)) is not None}
    in_python = [each.index for each in operators if each.is_python]
    known = dict.fromkeys(in_python, python_ms / max(1, len(in_python))) | timed
    # Timers can overlap, or count an engine's helper threads.
    scale = min(1, run_ms / max(1, sum(known.values())))
    weights = {
        each.index: _weight(query, each, stage)
        for each in operators
        # The timer of Spark's shuffle covers only the disk; making its rows into bytes is in the rest.
        if each.name == "Exchange"
        # An engine times all of its operators that do more than pass batches on.
        or not (each.index in known or (timed and runs_outside_the_jvm(each.name)))
    }
    per_weight = (run_ms - scale * sum(known.values())) / (sum(weights.values()) or 1)
    return [
        OperatorTime(
            each,
            scale * known.get(each.index, 0) + per_weight * weights.get(each.index, 0),
            each.index in timed and each.index not in weights and scale > 0.9,
        )
        for each in operators
    ]


def fetch_waits(query: Execution, stage: StageTotals) -> list[OperatorTime]:
    """The stage's wait for shuffled rows, by the exchange that it waited for."""
    waits = []
    for reader in query.operators_by_stage.get(stage.id, []) if stage.totals.fetch_wait_ms else ():
        if wait_ms := query.metric(reader, "fetch wait time", stage.id):
            below = query.plan.chain(reader) if query.plan else ()
            exchange = next(
                (each for each in below if each.is_shuffle or each.name == "ReusedExchange"), reader
            )
            waits.append(OperatorTime(exchange, wait_ms, True))
    return waits


def _own_ms(query: Execution, operator: Operator, stage_id: int) -> float | None:
    if not (names := own_timers(tuple(operator.metrics))):
        return None
    times = [ms for name in names if (ms := query.metric(operator, name, stage_id)) is not None]
    return sum(times) if times else None


def _weight(query: Execution, operator: Operator, stage: StageTotals) -> float:
    kind, out = operator.kind, rows_out(query, operator, stage.id) or 0
    if kind == "write" and not (stage.totals.output_records or stage.totals.output_bytes):
        return 1
    if kind == "scan":
        rows = out or stage.totals.input_bytes / _USUAL_ROW_BYTES
        return 1 + rows * (_TEXT_ROW_COST if _TEXT_SOURCE.search(operator.name) else 1)
    sides = [rows_out(query, each, stage.id) or 0 for each in inputs_of(query, operator)]
    if len(sides) == 2 and operator.spark_name in ("BroadcastNestedLoopJoin", "CartesianProduct"):
        return 1 + out + _PAIR_COST * sides[0] * sides[1]
    if kind in ("filter", "project") and _has_costly_call(operator.text[:4000]):
        return 1 + sum(sides) * _TEXT_ROW_COST / 2
    if kind in ("join", "generate", "expand"):  # making a row costs more than passing one on
        return 1 + sum(sides) + out + 2 * max(0, out - max(sides, default=0))
    return 1 + max(sum(sides), out) * _ROW_COSTS.get(kind, 1)


@lru_cache(maxsize=256)
def _has_costly_call(text: str) -> bool:
    return COSTLY_CALL.search(text) is not None
