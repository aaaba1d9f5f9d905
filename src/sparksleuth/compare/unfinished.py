"""Whether the candidate did all the baseline's work. One that did only a part is within any budget.

A driver that dies between two jobs leaves a log that ends as any other does. The sign of it is the
baseline's last work, or one of its outputs, with nothing in its place.
"""

import numpy as np

from sparksleuth.compare.actions import Actions, actions_of
from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.read_and_written import read_by, written_by
from sparksleuth.model.arrays import Mask, distinct, marked
from sparksleuth.model.message import Message
from sparksleuth.model.plan import Execution
from sparksleuth.model.relations import bracket_lists
from sparksleuth.model.run import Run
from sparksleuth.model.writes import write_of


def shortfall(run: Run) -> Message | None:
    """Why a run's own log shows only part of its work, as a clause about "the candidate"."""
    if run.outcome.status == "failed":
        return Message("the candidate failed")
    if run.outcome.status == "cancelled":
        return Message("the candidate was stopped before it had finished")
    if not run.complete:
        return Message("the candidate's log is cut off")
    if run.outcome.status != "succeeded":
        return Message("the log does not show that the candidate succeeded")
    return None


def work_not_run(base: Run, cand: Run, alignment: Alignment) -> Message | None:
    """What the baseline did and the candidate did not, as a clause that holds no log text."""
    if base.gaps.compacted or cand.gaps.compacted:  # it is already reported as lacking work
        return None
    if alignment.are_servers:  # its clients decide what it runs
        return None
    fewer_batches = -int(alignment.live_streams.batches.delta or 0) if alignment.live_streams else 0
    if fewer_batches > 0 and _stopped_streams(cand) < _stopped_streams(base):
        why = "the candidate ran fewer batches, by {n:,}, and unlike the baseline did not stop its stream"
        return Message(why, n=fewer_batches)
    if count := _missing_at_the_end(base, cand, alignment):
        if count == 1:
            return Message("the baseline's last query or job did not run in the candidate")
        return Message("the baseline's last {n:,} queries and jobs did not run in the candidate", n=count)
    before, after = _told_apart(alignment)
    results, written = written_by(alignment.base, before), len(written_by(alignment.cand, after))
    # An output that the baseline read back may have been only an intermediate result.
    if len(results) > written and (fewer := len(results - read_by(alignment.base, before)) - written) > 0:
        return Message("the candidate wrote {n:#output} fewer than the baseline", n=fewer)
    return None


def _missing_at_the_end(base: Run, cand: Run, alignment: Alignment) -> int:
    """How many of the baseline's last actions have nothing in their place."""
    if not (len(alignment.lone_queries.base) or len(alignment.unmatched.base)):
        return 0
    old, new = actions_of(alignment)
    before, after = _unpaired_end(old), _unpaired_end(new)
    # How many batches a stream has run when it is stopped differs from run to run.
    if alignment.streams or _stopped_streams(cand) >= _stopped_streams(base) > 0:
        before = before[~before.is_micro_batch]
    is_missing = len(before) and not (
        _replaces(cand, after, before) or _folds_loop(alignment, new, old, before)
    )
    return len(before) if is_missing else 0


def _stopped_streams(run: Run) -> int:
    return sum(not stream.error for stream in run.stream_ends)


def _unpaired_end(actions: Actions) -> Actions:
    """Those with no counterpart that follow the last real work that has one, or run in threads with it."""
    last = int(np.flatnonzero(actions.is_paired & ~actions.is_slight).max(initial=0))
    earlier, later = actions[:last], actions[1 : last + 1]
    # Whether each may have run in one pool with the next. A query that runs inside another is no thread.
    is_alike = earlier.form == later.form
    is_alike[-1:] = False
    is_nested = (earlier.query >= 0) & (later.root == earlier.query)
    is_pooled = ((earlier.end_ms > later.start_ms + 1) | is_alike) & ~is_nested
    rest = actions[int(np.flatnonzero(~is_pooled).max(initial=-1)) + 1 :]
    return rest[~rest.is_paired]


def _replaces(cand: Run, after: Actions, before: Actions) -> bool:
    """Fewer actions stand for more only if they end in the same way, as when a loop becomes one query."""
    if not before.is_slight.all():
        after = after[~after.is_slight]
    if len(after) >= len(before):
        return True
    if not len(after):
        return False
    query = after.query.item(-1)
    return bool(after.call[-1] == before.call[-1] or (query >= 0 and write_of(cand.queries[query])))


def _folds_loop(alignment: Alignment, new: Actions, old: Actions, missing: Actions) -> bool:
    """A query of another form that gives as much as all the rounds of a loop did stands for them all."""
    form, last = missing.form[0], new[~new.is_slight][-1:]
    rounds = old[old.form == form].query
    if not len(last) or last.form[0] == form or (missing.form != form).any():
        return False
    if last.query[0] < 0 or rounds[0] < 0 or not 1 < len(rounds) <= alignment.base.most_of(len(rounds)):
        return False
    given = _result_size(alignment.cand.run.queries[last.query.item(0)])
    return given >= sum(map(_result_size, alignment.base.run.queries[rounds])) > 0


def _result_size(query: Execution) -> int:
    """The rows that it wrote; else those that it returned, times the aggregates in each."""
    if written := sum(stage.totals.output_records for stage in query.stages):
        return written
    for top, rows in query.measured("number of output rows")[:1]:
        functions = bracket_lists(top.text.partition("functions=")[2])
        return rows * max(1, len(functions[0]) if functions else 0)
    return 0


def _told_apart(alignment: Alignment) -> list[Mask]:
    """The queries whose outputs count. Of too many to read, those that both runs have cancel out."""
    sides = alignment.sides
    own = [marked(side.own_queries, len(side.run.queries)) for side in sides]
    kinds = max(len(distinct(side.signature)) for side in sides)
    if alignment.base.most_of(kinds) == kinds:
        return own
    return [own[n] & (alignment.pieces[n][sides[n].run.pieces.of_query] < 0) for n in (0, 1)]
