"""The names of the account's entries and of their stages."""

import re
from typing import LiteralString
from weakref import WeakKeyDictionary

from sparksleuth.accounting.account import Account, AccountEntry
from sparksleuth.accounting.causes import causes_of
from sparksleuth.accounting.driver_time import collected_rows
from sparksleuth.accounting.operators import operator_times
from sparksleuth.accounting.wording import described, format_name, name_of, writing, written_by
from sparksleuth.model.bookkeeping import Bookkeeping
from sparksleuth.model.job_sources import infers_schema
from sparksleuth.model.message import Message, SparkName, Text
from sparksleuth.model.operator_kinds import kind_of
from sparksleuth.model.pieces import Family, Piece
from sparksleuth.model.plan import Execution
from sparksleuth.model.records import Stage
from sparksleuth.model.row_kinds import Activity
from sparksleuth.model.run import Run
from sparksleuth.model.scans import Relation

_BOOKKEEPING: dict[Bookkeeping, LiteralString] = {
    "listing": "list the files of a table",
    "footers": "read the schema from a table's files",
    "logReplay": "replay a Delta table's log",
}
_ALONE: dict[Activity | None, LiteralString] = {
    "startup": "start Spark",
    "shutdown": "stop Spark",
    "trigger": "wait for a stream's next batch",
    "unlogged": "run a job whose stages are not in the log yet",
    "idle": "keep the session open with no work",
    "program": "run the program's own code",
}
_FOR_WORK: dict[Activity | None, LiteralString] = {
    "listing": "list files, to {work}",
    "planning": "plan the query to {work}",
    "broadcast": "build a broadcast, to {work}",
    "collect": "finish the query to {work}",
    "commit": "commit the query to {work}",
    "program": "run the program's own code, before it goes on to {work}",
}
_ML_METHOD = re.compile(r"^org\.apache\.spark\.ml\.[\w.]*?(\w+)\.(fit|evaluate|train)\(", re.M)
# These say little of what a stage is for, so they name it only if they take far longer than the others.
_SAYS_LITTLE, _DISCOUNT = ("project", "filter", "shuffle", "sort", "other"), 0.3
_FAMILY_LABELS = WeakKeyDictionary[Family, Message]()  # a verdict and an account name the same work


def entry_label(account: Account, entry: AccountEntry) -> Message:
    if entry.piece is None:
        return Message(_ALONE[entry.activity])
    if entry.activity is None:
        return piece_label(account, entry.piece)
    query = entry.pauses.longest.query
    if query and entry.activity == "commit" and (target := written_target(account.run, query)):
        return Message("commit the write to {target}", target=target)
    if query and entry.activity in ("collect", "collected") and (rows := collected_rows(query)):
        if entry.activity == "collect":
            return Message("receive {rows:#collected row}", rows=rows)
        return Message("work through {rows:#collected row} in the program", rows=rows)
    if entry.activity == "collected":
        return Message("work through collected rows in the program")
    return Message(_FOR_WORK[entry.activity], work=piece_label(account, entry.piece))


def piece_label(account: Account, piece: Piece) -> Message:
    """By its largest stage, and by what it writes."""
    run, families = account.run, account.entry_of(piece).families
    if piece is run.pieces.opening:
        return Message("open a table")
    query = piece.queries[0] if piece.queries else None
    own = [family for family in families if not family.bookkeeping]
    target = written_target(run, query) if query else None
    if query and target and not (own and query.operators_by_stage.get(own[0].stages[0].id)):
        return writing(query if written_by(query) else query.root_in(run.executions))
    if not families:
        return _command(query) if query and query.operators else Message("run a query that has no plan")
    work = family_label(run, (own or families)[0])
    if target and target not in work.values.values():
        return Message("{work}, for {target}", work=work, target=target)
    return work


def family_label(run: Run, family: Family) -> Message:
    if family not in _FAMILY_LABELS:
        _FAMILY_LABELS[family] = _work_of(run, family)
    return _FAMILY_LABELS[family]


def _work_of(run: Run, family: Family) -> Message:
    if family.bookkeeping:
        return Message(_BOOKKEEPING[family.bookkeeping])
    stage = family.stages.longest(1)[0]
    query = run.execution_of(stage.stage)
    times = operator_times(query, stage, causes_of(run, stage).get("python", 0)) if query else []
    # A command's write is no operator of the query that it runs.
    if query and stage.totals.output_bytes and sum(each.time_ms for each in times) < stage.totals.run_ms / 2:
        return writing(query if written_by(query) else query.root_in(run.executions))
    if query and times:
        heaviest = max(
            times,
            key=lambda each: each.time_ms * (_DISCOUNT if kind_of(each.operator.name) in _SAYS_LITTLE else 1),
        )
        return described(query, heaviest.operator)
    name, totals = call_of(stage.stage) or Message("a stage"), stage.totals
    if relation := run.job_sources.get(stage.id):
        source = source_name(relation, totals.input_bytes)
        if infers_schema(stage.stage):
            return Message("infer the schema of {source}", source=source)
        return Message("read {source} for {call}", source=source, call=name)
    if stage.reads == "other":
        return Message("run {call}", call=name)
    if stage.reads == "input":
        return Message("read {size:bytes} for {call}", size=totals.input_bytes, call=name)
    return Message("run {call} on {size:bytes} of shuffled rows", call=name, size=totals.shuffle_read_bytes)


def call_of(stage: Stage) -> SparkName | None:
    """What the program called: an ML method, as "IDF.fit", or else the action."""
    if method := ml_method(stage.details):
        return SparkName(method)
    call, found, _ = stage.name.partition(" at ")
    return SparkName(call) if found and call.isidentifier() else None


def ml_method(stack: str) -> str:
    """The outermost one in a call's stack, if any."""
    methods = _ML_METHOD.findall(stack[:4000]) if ".spark.ml." in stack else []
    return ".".join(methods[-1]) if methods else ""


def source_name(relation: Relation, size: int) -> Message:
    """With its format. Where the log has no name for it, its size tells it from others."""
    format = SparkName(format_name(relation.format))
    if not relation.name:
        return Message("{size:bytes} of {format}" if size else "a {format} source", size=size, format=format)
    template = "{name}" if relation.format == "table" else "{name} ({format})"
    return Message(template, name=name_of(relation), format=format)


def written_target(run: Run, query: Execution) -> Text | None:
    return written_by(query) or written_by(query.root_in(run.executions))


def _command(query: Execution) -> Message:
    name = query.operators[0].name.removeprefix("Execute ").partition(" ")[0]
    return Message("run {command}", command=SparkName(name))
