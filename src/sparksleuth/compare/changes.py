"""What changed between two runs (a setting, the plan, the input, the cluster), tied to the stages that moved.

A change is tied to a stage only if the stage shows its effect: another number of tasks for a partition
setting, more bytes read for more input. A change with no such stage is still listed, with none.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.document import OWN_SHARE, ChangeKind, Comparability, Delta, RunChange, delta
from sparksleuth.compare.figures import format_count, format_growth, from_to
from sparksleuth.compare.keys import Both, costliest_kinds
from sparksleuth.compare.moves import (
    MAX_MOVES,
    Move,
    operator_kind,
    ran_through,
    swapped,
    without_paths,
)
from sparksleuth.compare.shapes import PlanShape
from sparksleuth.compare.sides import Side
from sparksleuth.model.arrays import Mask, hashed, marked, taken
from sparksleuth.model.message import Message, OwnWords, SettingKey, SparkName, joined, setting_value
from sparksleuth.model.run import Run
from sparksleuth.units import format_bytes

MAX_SETTINGS, MAX_PLANS = 8, 4
CAPACITY_SHARE = 0.1
_MAX_VALUE_LENGTH = 60

Tied = tuple[RunChange, Sequence[Move]]


def _repartitioned(move: Move) -> bool:
    return move.is_pair and bool(move.figure("tasks").delta)


def _in_shuffle(move: Move) -> bool:
    return any(totals.shuffle_read_bytes or totals.shuffle_write_bytes for totals in move.totals)


def _after_shuffle(move: Move) -> bool:
    return _repartitioned(move) and any(totals.shuffle_read_bytes for totals in move.totals)


def _around_shuffle(move: Move) -> bool:
    return _after_shuffle(move) or (_in_shuffle(move) and "in Exchange" in (move.plan_note or ""))


def _other_join(move: Move) -> bool:
    return not move.is_pair or "Join" in (move.plan_note or "")


def _memory_moved(move: Move) -> bool:
    gc_ms, work_ms = abs(move.figure("gc_ms").delta or 0), abs(move.figure("run_ms").delta or 0)
    return move.is_pair and (
        move.data_moved("memory_spill_bytes") or bool(move.figure("failed").delta) or gc_ms > work_ms / 4
    )


# The first pattern that is found in a key gives the effect that the setting has on a stage.
_EFFECTS: tuple[tuple[str, Callable[[Move], bool]], ...] = (
    (r"sql\.shuffle\.partitions|initialPartitionNum", _around_shuffle),
    (r"coalescePartitions|advisoryPartitionSize|skewJoin|SkewedJoin", _after_shuffle),
    (r"default\.parallelism", _repartitioned),
    (
        r"files\.(maxPartition|openCost|minPartition)|split\.m",
        lambda m: _repartitioned(m) and not _after_shuffle(m),
    ),
    (r"BroadcastJoinThreshold|preferSortMergeJoin|HashJoin|sql\.cbo", _other_join),
    (r"adaptive\.enabled", lambda move: _after_shuffle(move) or _other_join(move)),
    (r"[mM]emory", _memory_moved),
    (
        r"spark\.serializer|compress",
        lambda m: m.data_moved("shuffle_write_bytes") or m.data_moved("output_bytes"),
    ),
    (r"speculation$", lambda move: move.is_pair and bool(move.figure("killed").delta)),
)
_CAPACITY_KEYS = r"spark\.master|executor\.(instances|cores)|cores\.max|dynamicAllocation"


def capacity_moved(comparable: Comparability) -> bool:
    return _moved_capacity(comparable) is not None


def _moved_capacity(comparable: Comparability) -> Delta | None:
    """The peak, else the mean. Executors take seconds to arrive, so a short run's mean says little."""
    capacity = comparable.capacity
    if capacity.cores_peak.moved(CAPACITY_SHARE):
        return capacity.cores_peak
    is_far = capacity.cores_mean.moved(2.5 * CAPACITY_SHARE) and abs(capacity.cores_mean.delta or 0) >= 1
    return capacity.cores_mean if is_far else None


def find_changes(
    base: Run, cand: Run, alignment: Alignment, comparable: Comparability, moves: list[Move]
) -> list[RunChange]:
    """Those that account for the most time come first."""
    settings = _ranked(list(_settings(base, cand, comparable, moves)))
    tied = [
        *settings[:MAX_SETTINGS],
        *_cluster(comparable, moves),
        *_input(base, cand, alignment, moves),
        *_ranked(list(_plans(base, cand, alignment, moves)))[:MAX_PLANS],
    ]
    if len(settings) > MAX_SETTINGS:
        tied.append(_tie("setting", Message("{n:#more setting} changed", n=len(settings) - MAX_SETTINGS)))
    old, new = (SparkName(run.application.spark_version or "") for run in (base, cand))
    if old and new and old != new:
        tied.append(_tie("version", Message("Spark went from {old} to {new}", old=old, new=new)))
    return [change for change, _ in _ranked(tied)]


def _ranked(tied: list[Tied]) -> list[Tied]:
    return sorted(tied, key=lambda pair: -sum(abs(move.impact_ms) for move in pair[1]))


def _tie(kind: ChangeKind, summary: Message, moves: Sequence[Move] = ()) -> Tied:
    return RunChange(kind, summary, [id for move in moves for id in move.cand_ids][:MAX_MOVES]), moves


def _settings(base: Run, cand: Run, comparable: Comparability, moves: list[Move]) -> Iterator[Tied]:
    cores = _moved_capacity(comparable)
    effects = (*_EFFECTS, (_CAPACITY_KEYS, lambda move: cores is not None and _followed_cores(cores, move)))
    for difference in comparable.conf.differences:
        key, queries = difference.key, set(difference.sql_execution_ids or ())
        old = base.conf.text(key) if difference.baseline is None else difference.baseline
        new = cand.conf.text(key) if difference.candidate is None else difference.candidate
        if old is not None and new is not None and old.strip() == new.strip():
            continue  # the default, spelt out
        shows_effect = next((effect for pattern, effect in effects if re.search(pattern, key)), None)
        affected = [
            move
            for move in moves
            if shows_effect
            and shows_effect(move)
            and (not queries or any(stage.profile.stage.execution_id in queries for stage in move.cand))
        ]
        summary = _setting_summary(SettingKey(key), old, new)
        if queries:
            summary = Message("{summary} in the session", summary=summary)
        yield _tie("setting", summary, affected)


def _setting_summary(key: SettingKey, old: str | None, new: str | None) -> Message:
    if max(len(old or ""), len(new or "")) > _MAX_VALUE_LENGTH or "" in (old, new):
        return Message("{key} changed", key=key)
    if new is None:
        return Message("{key} is no longer set", key=key)
    now = setting_value(key, new)
    if old is None:
        return Message("{key} is now {now}", key=key, now=now)
    return Message("{key} went from {was} to {now}", key=key, was=setting_value(key, old), now=now)


def _cluster(comparable: Comparability, moves: list[Move]) -> Iterator[Tied]:
    if cores := _moved_capacity(comparable):
        is_peak = cores is comparable.capacity.cores_peak
        how_many = from_to(cores, format_count if is_peak else "{:,.1f}".format)
        when = Message("at the peak" if is_peak else "on average")
        summary = Message("The cluster's cores went from {how_many} {when}", how_many=how_many, when=when)
        yield _tie("cluster", summary, [move for move in moves if _followed_cores(cores, move)])


def _followed_cores(cores: Delta, move: Move) -> bool:
    """Whether the stage ran fewer tasks at once and took longer, or the reverse, in step with the cores."""
    if not (move.is_pair and cores.delta):
        return False
    at_once = delta(move.base[0].profile.concurrency, move.cand[0].profile.concurrency)
    return (
        move.impact_ms * cores.delta < 0
        and at_once.moved(OWN_SHARE)
        and (at_once.delta or 0) * cores.delta > 0
    )


def _input(base: Run, cand: Run, alignment: Alignment, moves: list[Move]) -> Iterator[Tied]:
    """Of the paired stages: what a new query reads is a change of plan."""
    if base.lacks_tasks or cand.lacks_tasks or not (ran_through(base) and ran_through(cand)):
        return
    before = alignment.base.stages[alignment.pairs.base].totals
    after = alignment.cand.stages[alignment.pairs.cand].totals
    size = delta(int(before.input_bytes.sum()), int(after.input_bytes.sum()))
    rows = delta(int(before.input_records.sum()), int(after.input_records.sum()))
    # Some sources count no bytes, and Parquet's vectored reads count only a few.
    by_rows = not size.moved(OWN_SHARE) and rows.moved(abs(size.delta or 0) / (size.baseline or 1))
    change, column = (rows, "input_records") if by_rows else (size, "input_bytes")
    overall = getattr(cand.totals, column) - getattr(base.totals, column)
    # Where the runs as a whole read the same, the reading only moved between stages.
    if not change.delta or abs(overall) < abs(change.delta) / 10:
        return
    grew = change.delta > 0

    def reads_so(move: Move, column: str) -> bool:
        read = move.figure(column)
        return (
            move.is_pair and read.moved(OWN_SHARE) and (move.impact_ms > 0) == ((read.delta or 0) > 0) == grew
        )

    if change.moved(OWN_SHARE) or any(reads_so(move, column) for move in moves):
        fed = [move for move in moves if reads_so(move, column) or reads_so(move, "shuffle_read_records")]
        amounts = f"{from_to(rows, format_count)} rows" if by_rows else from_to(size, format_bytes)
        growth = f" ({format_growth(change)})" if change.baseline else ""
        way = Message("grew" if grew else "shrank")
        summary = Message("The input {way} from {amounts}", way=way, amounts=OwnWords(amounts + growth))
        yield _tie("input", summary, fed)


def _plans(base: Run, cand: Run, alignment: Alignment, moves: list[Move]) -> Iterator[Tied]:
    by_query: dict[int | None, list[Move]] = {}
    for move in moves:
        if move.cand and (move.plan_note or not move.is_pair):
            by_query.setdefault(move.cand[0].profile.stage.execution_id, []).append(move)
    yield from _edited_plans(alignment, by_query)
    if not (alignment.summary.accepted and base.complete and cand.complete):
        return
    gone, new = (
        run.queries.id[places[_has_own_stages(side)[places]]].tolist()
        for run, side, places in zip((base, cand), alignment.sides, alignment.lone_queries, strict=True)
    )
    if min(len(new), len(gone)) > alignment.cand.most_of(min(len(new), len(gone))):
        # Not all were read, so some may be edited queries rather than new ones.
        words = Message(
            "{new:,} queries have no pair, nor do {gone:,} of the baseline", new=len(new), gone=len(gone)
        )
        yield _tie("plan", words, [move for id in new for move in by_query.get(id, ())])
        return
    if new and ran_through(base):
        summary = Message("{n:,} queries are new" if new[1:] else "Query {id} is new", n=len(new), id=new[0])
        yield _tie("plan", summary, [move for id in new for move in by_query.get(id, ())])
    if gone and ran_through(cand):
        which = Message("{n:,} queries" if gone[1:] else "query {id}", n=len(gone), id=gone[0])
        is_paired = marked(alignment.queries.base, len(base.queries) + 1)  # the last is for no query
        removed = [
            m
            for m in moves
            if not m.cand and not is_paired[alignment.base.query_of_stage[m.base[0].profile.place]]
        ]
        yield _tie("plan", Message("The baseline's {which} no longer ran", which=which), removed)


def _has_own_stages(side: Side) -> Mask:
    return marked(side.query_of_stage[~side.is_bookkeeping], len(side.run.queries))


def _edited_plans(alignment: Alignment, by_query: dict[int | None, list[Move]]) -> Iterator[Tied]:
    """In a long run, only the plans of the queries that moved or cost most are read."""
    base, cand = alignment.sides
    kinds = Both(base.plan_kind, cand.plan_kind).at(alignment.queries)
    pairs = alignment.queries.rows(kinds.base != kinds.cand)
    queries = cand.run.queries[pairs.cand]
    has_moved = np.array([id in by_query for id in queries.id.tolist()], np.bool_)
    keys = hashed(*Both(base.query_likeness, cand.query_likeness).at(pairs))
    weights = queries.took_ms + has_moved * int(queries.took_ms.sum())
    firsts, kind = costliest_kinds(keys, weights, cand.most_of(len(keys)))
    plans = [(base.plan(pairs.base.item(row)), cand.plan(pairs.cand.item(row))) for row in firsts.tolist()]
    is_elsewhere = taken(np.array([_differ_in_locations(*each) for each in plans], np.bool_), kind, False)
    if count := int(is_elsewhere.sum()):
        verbs = Message("query reads or writes" if count == 1 else "queries read or write")
        yield _tie("plan", Message("{n:,} {verbs} other paths", n=count, verbs=verbs))
    # Of the repeats of one change, those that moved stand for the rest; else the first does.
    told = np.flatnonzero((has_moved | marked(firsts, len(keys))) & ~is_elsewhere)
    repeats: dict[tuple[int, Message], list[int]] = {}
    for row in told[np.argsort(~has_moved[told], kind="stable")][: max(MAX_PLANS, len(by_query))].tolist():
        place = pairs.cand.item(row)
        differs = _plan_difference(base.plan(pairs.base.item(row)), cand.plan(place))
        repeats.setdefault((cand.run.pieces.of_query.item(place), differs), []).append(queries.id.item(row))
    for (_, differs), ids in repeats.items():
        more = Message(", like {n:#repeat} of it,", n=len(ids) - 1) if ids[1:] else Message()
        summary = Message("Query {id}{more} {differs}", id=ids[0], more=more, differs=differs)
        yield _tie("plan", summary, [move for id in ids for move in by_query.get(id, [])])


def _differ_in_locations(left: PlanShape | None, right: PlanShape | None) -> bool:
    if left is None or right is None or len(left.texts) != len(right.texts):
        return False
    lines = zip(left.texts, right.texts, strict=True)
    return all(old == new or without_paths(old) == without_paths(new) for old, new in lines)


def _plan_difference(left: PlanShape | None, right: PlanShape | None) -> Message:
    if left is None or right is None:
        return Message("has a plan in only one of the logs")
    old, new = (
        [(operator_kind(op.name), plan.texts[op.index]) for op in plan.operators if not op.is_wrapper]
        for plan in (left, right)
    )
    if note := swapped(Counter(name for name, _ in old), Counter(name for name, _ in new)):
        return Message("has another plan, with {note}", note=note)
    if edited := list(dict.fromkeys(name for name, _ in Counter(new) - Counter(old))):
        return Message("has other arguments in {operators}", operators=joined(", ", edited[:3]))
    return Message("was adapted differently at run time")
