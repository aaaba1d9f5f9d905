"""The tables and paths that a run's queries read and write, by names that hold across runs."""

import numpy as np

from sparksleuth.compare.keys import costliest_kinds
from sparksleuth.compare.sides import Side
from sparksleuth.model.arrays import Ints, Mask
from sparksleuth.model.writes import target_of, write_of, writes_only_a_note


def _distinct(side: Side, wanted: Mask) -> tuple[Ints, Ints]:
    """The last query of each signature, for those that are read; and all the queries of the others."""
    places = np.flatnonzero(wanted)[::-1]
    cost_ms = side.run.queries.took_ms[places]
    firsts, kinds = costliest_kinds(side.signature[places], cost_ms, side.most_of(len(places)))
    return places[firsts], places[kinds < 0]


def written_by(side: Side, counted: Mask) -> set[str | int]:
    """The targets of a run's writes, but for notes. One whose target is not known goes by its plan."""
    queries = side.run.queries
    read, unread = _distinct(side, counted & (queries.writes != 0) & queries.is_root)
    written: set[str | int] = set(side.signature[unread].tolist())
    for query in queries[read]:
        if query.plan and (write := write_of(query)) and not writes_only_a_note(query, side.run.executions):
            target = target_of(query.plan, write)[1]
            name = target and side.shaper.text(target.replace("`", ""))
            written.add(name or side.signature.item(query.place))
    return written


def read_by(side: Side, counted: Mask) -> set[str]:
    queries = side.run.queries
    plans = (query.plan for query in queries[_distinct(side, counted & (queries.scans != 0))[0]])
    return {side.shaper.text(relation.name) for plan in plans if plan for relation in plan.relations.values()}
