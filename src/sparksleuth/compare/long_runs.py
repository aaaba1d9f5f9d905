"""The verdict on applications that run until they are stopped, whose wall clock says little."""

from typing import NamedTuple

import numpy as np

from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.document import OWN_SHARE, Comparison, Delta, Direction, Metric, Tone, delta
from sparksleuth.compare.figures import format_count, format_growth, from_to
from sparksleuth.compare.keys import Both
from sparksleuth.compare.like_work import TASK_SUMS, over_like_work, rows_read, with_further_repeats
from sparksleuth.compare.streams import Batches, Streams, span_of
from sparksleuth.model.arrays import Ints
from sparksleuth.model.intervals import union_ms
from sparksleuth.model.message import Message, Quoted, Sql
from sparksleuth.units import format_duration, shortened

# One query stands out if it grew by this long, by half its own time, and far more than any other fell.
LEAST_QUERY_MS, QUERY_SHARE, TIMES_THE_NOISE = 10_000, 0.5, 3


class Told(NamedTuple):
    title: Message | None  # None if the wall clock's stands
    tone: Tone
    sentences: list[str]


def of_streams(streams: Streams, alignment: Alignment, wall: Metric, noise_band: float) -> Told:
    """By the stream that slowed most; if none did, by the one that gained most."""
    telling = [(name, each[0]) for name, each in streams.by_name.items()]
    name, batches = telling[0] if telling[0][1].mean_ms.growth > noise_band else telling[-1]
    time = batches.mean_ms
    sentences: list[str] = [_batch_sentence(name, batches, noise_band), _count_sentence(streams, wall)]
    if streams.is_backfill:
        return Told(None, "same", sentences[:1])
    if time.moved(noise_band) and len(telling) == 1:
        sentences.append(_where_in_a_batch(batches, alignment))
    if not time.moved(noise_band):
        title = Message("No change in a batch's time beyond the noise band of {pct:g}%", pct=100 * noise_band)
        return Told(title, "same", sentences)
    title = Message(
        "The candidate's batches are {way} ({share})",
        way=Message("slower" if time.growth > 0 else "faster"),
        share=format_growth(time),
    )
    return Told(*_for_its_input(title, time, batches.mean_rows), sentences)


def _for_its_input(title: Message, time: Delta, rows: Delta) -> tuple[Message, Tone]:
    is_slower = time.growth > 0
    if rows.baseline and rows.moved(OWN_SHARE) and rows.growth / time.growth >= 1:
        how = Message("larger" if is_slower else "smaller")
        return Message("{title}, but {how}", title=title, how=how), "mixed"
    return title, "worse" if is_slower else "better"


def _batch_sentence(name: str, batches: Batches, noise_band: float) -> Message:
    rows = batches.mean_rows
    size = from_to(rows, format_count) if rows.moved(noise_band) else None
    return Message(
        "{batch}{which} went from {mean} on average, and from {p95} at P95, {size}.",
        batch=Message("A batch of {name}" if name else "A batch", name=Quoted(name[:80])),
        which=batches.which,
        mean=from_to(batches.mean_ms, format_duration),
        p95=from_to(batches.p95_ms, format_duration),
        size=Message("and from {size} rows", size=size) if size else Message("with as many rows"),
    )


def _count_sentence(streams: Streams, wall: Metric) -> Message:
    return Message(
        "A stream runs until it is stopped, so it is judged by its batches. "
        "The baseline ran {before:,.0f} batches and the candidate {after:,.0f}; wall clock went from {wall}.",
        before=streams.batches.baseline or 0,
        after=streams.batches.candidate or 0,
        wall=from_to(wall, format_duration),
    )


def _where_in_a_batch(batches: Batches, alignment: Alignment) -> Message:
    means_ms, whole = [], batches.mean_ms
    for side, own in zip(alignment.sides, batches.sides, strict=True):
        usage, span = side.run.usage, span_of(own)
        means_ms.append(union_ms(usage.stage_starts.clip(*span), usage.stage_ends.clip(*span)) / len(own))
    in_stages = delta(*means_ms)
    outside = delta(
        max(0, (whole.baseline or 0) - (in_stages.baseline or 0)),
        max(0, (whole.candidate or 0) - (in_stages.candidate or 0)),
    )
    return Message(
        "Its stages went from {stages}, and the driver's part (offsets, planning, commits) from {driver}.",
        stages=from_to(in_stages, format_duration),
        driver=from_to(outside, format_duration),
    )


def task_sums(comparison: Comparison, alignment: Alignment) -> list[Metric]:
    """The figures that are sums over tasks, for like work."""
    metrics = []
    for metric in comparison.metrics:
        if metric.key in TASK_SUMS and metric.delta is not None:
            change = over_like_work(metric.key, alignment)[0].figure
            way: Direction = "regression" if change.growth > 0 else "improvement"
            is_noise = not change.moved(comparison.comparability.noise_band)
            metrics.append(
                Metric(
                    metric.key, metric.label, change.baseline, change.candidate, change.delta, way, is_noise
                )
            )
    return metrics


class SlowerQuery(NamedTuple):
    place: int  # among the candidate's; of its repeats, the one that grew most
    title: Message
    sentence: Message
    growth_ms: float


def of_queries(alignment: Alignment) -> tuple[Told, SlowerQuery | None]:
    """By the queries that ran to their end in both runs. Also gives the one that stands out."""
    before, after = alignment.base.run.queries, alignment.cand.run.queries
    pairs = _telling_queries(alignment)
    if not len(pairs.base):
        return Told(None, "same", []), None
    took_ms = Both(before.took_ms, after.took_ms).at(pairs)
    total = delta(int(took_ms.base.sum()), int(took_ms.cand.sum()))
    in_all = Message(
        "The {count:,} queries that both runs have went from {time} in all.",
        count=len(pairs.base),
        time=from_to(total, format_duration),
    )
    # On its own first, and then with its repeats, each of which may have grown only a little.
    groupings = np.arange(len(pairs.base)), alignment.cand.run.pieces.of_query[pairs.cand]
    found = [_slower_query(alignment, pairs, took_ms, groups) for groups in groupings]
    worst = max(filter(None, found), key=lambda query: query.growth_ms, default=None)
    # A server's other queries are only what else it was asked.
    all_ms = (total.baseline or 0) if alignment.are_servers else int(before.took_ms[before.is_root].sum())
    has_moved = abs(total.delta or 0) > OWN_SHARE * all_ms
    if worst and (not has_moved or 0 < (total.delta or 0) <= 2 * worst.growth_ms):
        return Told(worst.title, "worse", [worst.sentence, in_all]), worst
    sentences: list[str] = [in_all, worst.sentence] if worst else [in_all]
    if not has_moved:
        return Told(None, "same", sentences), None
    way = Message("slower" if total.growth > 0 else "faster")
    title = Message("The candidate's queries are {way} ({share})", way=way, share=format_growth(total))
    return Told(*_for_its_input(title, total, rows_read(alignment, pairs)), sentences), worst


def _telling_queries(alignment: Alignment) -> Both:
    """With a server's further repeats, if it slowed only in those."""
    if not alignment.are_servers:
        return alignment.answered
    growths = [work.figure.growth for work in over_like_work("wallClock", alignment)]
    return (
        with_further_repeats(alignment)
        if growths[-1] > max(0, growths[0]) + OWN_SHARE
        else alignment.answered
    )


def _slower_query(alignment: Alignment, pairs: Both, took_ms: Both, groups: Ints) -> SlowerQuery | None:
    old_ms, new_ms = (np.bincount(groups, side) for side in took_ms)
    growth_ms = new_ms - old_ms
    least_ms = max(LEAST_QUERY_MS, -TIMES_THE_NOISE * growth_ms.min())
    standing_out = (growth_ms >= np.maximum(least_ms, QUERY_SHARE * old_ms)) * growth_ms
    if not standing_out[worst := int(standing_out.argmax())]:
        return None
    rows = np.flatnonzero(groups == worst)
    row = rows[(took_ms.cand - took_ms.base)[rows].argmax()]
    query, was = (
        alignment.cand.run.queries[pairs.cand.item(row)],
        alignment.base.run.queries.id.item(pairs.base[row]),
    )
    time, others = delta(old_ms.item(worst), new_ms.item(worst)), int(np.count_nonzero(standing_out)) - 1
    repeats = Message(" with its {n:#repeat}", n=len(rows) - 1) if len(rows) > 1 else Message()
    sentence = Message(
        "Query {id} ({text}){was}{repeats} went from {time}{others}.",
        id=query.id,
        text=Sql(shortened(" ".join(query.description.split()), 100)),
        was=Message() if was == query.id else Message(", query {was} before,", was=was),
        repeats=repeats,
        time=from_to(time, format_duration),
        others=Message("; {n:,} more slowed by half or more", n=others) if others else Message(),
    )
    gap_ms = growth_ms.item(worst)
    title = Message("Query {id}{repeats} is {gap:duration} slower", id=query.id, repeats=repeats, gap=gap_ms)
    return SlowerQuery(query.place, title, sentence, gap_ms)
