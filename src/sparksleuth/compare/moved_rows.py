"""The rows of two runs' accounts side by side. Their changes add up to that of the wall clock."""

import numpy as np

from sparksleuth.accounting.account import Account, AccountEntries
from sparksleuth.accounting.rows import Depth, entry_row
from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.document import MovedRow, delta
from sparksleuth.compare.keys import Both, chained, numbered_alike, tied
from sparksleuth.model.arrays import Ints, hashed, largest, sums_by, taken
from sparksleuth.model.message import Message

MOST_ROWS, LEAST_RUN_SHARE = 6, 0.01
Sides = tuple[AccountEntries, AccountEntries]


def moved_rows(base: Account, cand: Account, alignment: Alignment) -> list[MovedRow]:
    """The largest change first, and the rest in a last row."""
    work = _same_work(alignment)
    groups, counts = numbered_alike(Both(_keys(base, work.base, 0), _keys(cand, work.cand, 1)))
    before_ms, after_ms = (
        sums_by(own, account.entries.wall_clock_ms, len(counts.base)).round()
        for own, account in zip(groups, (base, cand), strict=True)
    )
    ranked = [
        (base.entries[groups.base == group], cand.entries[groups.cand == group])
        for group in largest(abs(after_ms - before_ms), MOST_ROWS)
    ]
    least_ms = max(1, LEAST_RUN_SHARE * base.wall_clock_ms)
    rows = [_row(base, cand, sides) for sides in ranked if abs(_change_ms(sides)) >= least_ms]
    rest = delta(
        base.wall_clock_ms - sum(row.wall_clock_ms.baseline or 0 for row in rows),
        cand.wall_clock_ms - sum(row.wall_clock_ms.candidate or 0 for row in rows),
    )
    return [*rows, MovedRow("rest", None, Message("all else"), rest, [], [], None)] if rows else []


def _same_work(alignment: Alignment) -> Both:
    """By piece, a number for the work that both runs have: a piece of one may be several of the other."""
    before, after = alignment.base.run.pieces, alignment.cand.run.pieces
    families = Both(before.family_of_stage, after.family_of_stage).at(alignment.pairs)
    kinds = Both(before.all_families.bookkeeping, after.all_families.bookkeeping).at(families)
    links = [
        Both(before.of_query, after.of_query).at(alignment.queries),
        Both(before.all_families.piece, after.all_families.piece).at(
            families.rows(kinds.base + kinds.cand == 0)
        ),
    ]
    if before.opening and after.opening:
        links.append(Both(np.array([before.opening.place]), np.array([after.opening.place])))
    return tied(chained(links), len(before), len(after))


def _keys(account: Account, work: Ints, side: int) -> Ints:
    """Equal for the entries that make one row."""
    entries = account.entries
    shared = taken(work, entries.piece)
    # What the driver did for work that only one run has is still the same activity in both.
    own = np.where((shared < 0) & (entries.activity < 0), 2 * entries.piece + side, -1)
    return hashed(entries.activity, shared, own)


def _total_ms(entries: AccountEntries) -> int:
    return round(float(entries.wall_clock_ms.sum()))


def _change_ms(sides: Sides) -> int:
    return _total_ms(sides[1]) - _total_ms(sides[0])


def _row(base: Account, cand: Account, sides: Sides) -> MovedRow:
    """Named by the run in which it took longer."""
    before, after = (
        [entry_row(account, entry, Depth(stages=0, ids=10)) for entry in entries[:1]]
        for account, entries in zip((base, cand), sides, strict=True)
    )
    [named] = after if _change_ms(sides) > 0 else before
    return MovedRow(
        kind=named.kind,
        activity=named.activity,
        label=named.label,
        wall_clock_ms=delta(*map(_total_ms, sides)),
        base_query_ids=before[0].query_ids if before else [],
        cand_query_ids=after[0].query_ids if after else [],
        code_location=named.code_location,
    )
