"""A run as pieces of work: each a query, or a job outside SQL, with all its repeats.

The stages of a piece fall into families in the same way. Findings judge a family, so that a fault that is
spread over 250 rounds of a loop counts as much as one in a single round.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparksleuth.model.arrays import Floats, Ints, Lists, hashed, numbered, sums_by
from sparksleuth.model.bookkeeping import BOOKKEEPING, Bookkeeping
from sparksleuth.model.logged_run import LoggedRun
from sparksleuth.model.piece_keys import OPENING, PieceKeys
from sparksleuth.model.plan import Execution
from sparksleuth.model.profiles import Profiles, StageProfile
from sparksleuth.model.tables.jobs import Jobs
from sparksleuth.model.tables.queries import Queries
from sparksleuth.model.tables.stages import StageParts
from sparksleuth.model.tables.table import RecordTable


@dataclass(eq=False, repr=False)
class Piece:
    """It has `queries` or `jobs`, one for each round; not those that a table format runs for it."""

    place: int
    queries: Queries
    jobs: Jobs
    families: "Families"

    @property
    def count(self) -> int:
        return len(self.queries) + len(self.jobs)


@dataclass(eq=False, repr=False)
class Family:
    """The stages that do the same part of a piece, in each of its rounds."""

    place: int
    piece: Piece
    bookkeeping: Bookkeeping | None
    stages: Profiles
    duration_ms: int  # of them all

    @property
    def count(self) -> int:
        return len(self.stages)


class Families(RecordTable[Family]):
    piece: Ints
    bookkeeping: Ints  # a place in `BOOKKEEPING`
    stages: Lists
    duration_ms: Ints
    # Only the whole table has these:
    pieces: "Pieces"
    profiles: Profiles

    def _record(self, place: int) -> Family:
        return Family(
            place,
            self.pieces.item(self.piece.item(place)),
            BOOKKEEPING[self.bookkeeping.item(place)],
            self.profiles[self.stages.at(place)],
            self.duration_ms.item(place),
        )

    @property
    def all_stages(self) -> Profiles:
        return self.whole.profiles[self.stages.flat()[1]]


class Pieces(RecordTable[Piece]):
    """Those of queries come first, and then those of jobs, each in the order of its first id."""

    queries: Lists
    jobs: Lists
    families: Lists

    def __init__(self, run: LoggedRun, parts: StageParts) -> None:
        self._run, keys = run, PieceKeys(run, parts)
        queries, profiles = run.queries, run.profiles.table
        places, piece_keys, part, kind = map(
            np.concatenate, zip(keys.stages_of_queries, keys.stages_of_jobs, strict=True)
        )
        numbers, firsts = numbered(
            np.concatenate([keys.of_queries[keys.query_order], piece_keys, keys.of_own_jobs])
        )
        of_queries, of_stages, of_jobs = np.split(numbers, np.cumsum([len(queries), len(places)]))
        self._opening = of_jobs[keys.of_own_jobs == OPENING][:1]
        family, leaders = numbered(hashed(of_stages, part, kind))
        # By place in `Run.queries` and in `Run.profiles`:
        self.of_query, self.family_of_stage = _put(of_queries, keys.query_order), _put(family, places)
        self.all_families = Families(
            piece=of_stages[leaders],
            bookkeeping=kind[leaders],
            stages=Lists.by_row(family, len(leaders), places),
            duration_ms=sums_by(self.family_of_stage, profiles.duration_ms, len(leaders)).astype(np.int64),
        )
        self.all_families.pieces, self.all_families.profiles = self, profiles
        of_own_query, stages = np.where(queries.reads_only_the_log, -1, self.of_query), run.stages
        took_ms = (stages.completed_ms - stages.submitted_ms) * (stages.submitted_ms > 0)
        self._stage_ms = sums_by(stages.query, np.maximum(0, took_ms), len(queries))
        self._query_stage_ms = sums_by(of_own_query, self._stage_ms, len(firsts))
        super().__init__(
            queries=Lists.by_row(of_own_query, len(firsts)),
            jobs=Lists.by_row(of_jobs, len(firsts), keys.own_jobs),
            families=Lists.by_row(self.all_families.piece, len(firsts)),
        )

    def _record(self, place: int) -> Piece:
        return Piece(
            place,
            self._run.queries[self.queries.at(place)],
            self._run.jobs[self.jobs.at(place)],
            self.all_families[self.families.at(place)],
        )

    @property
    def opening(self) -> Piece | None:
        """The tables that the program opens in advance of its queries, with a round for each."""
        return self.item(self._opening.item()) if len(self._opening) else None

    @property
    def of_stage(self) -> Ints:
        """By place in `Run.profiles`."""
        return self.all_families.piece[self.family_of_stage]

    def family_of(self, stage_id: int) -> Family:
        return self.all_families.item(self.family_of_stage.item(self._run.profiles[stage_id].place))

    def families_of(self, stage_ids: Ints | Sequence[int]) -> Ints:
        """Their places in `all_families`."""
        return self.family_of_stage[self._run.profiles.places_of(stage_ids)]

    def piece_of(self, query_id: int) -> Piece:
        return self.item(self.of_query.item(self._run.executions[query_id].place))

    def share_of(self, member: StageProfile | Execution) -> float:
        """How much of its family a stage is, or how much of its piece a query: 1 where nothing repeats."""
        if isinstance(member, Execution):
            return float(self.shares_of(np.array([member.place]))[0])
        all_ms = self.all_families.duration_ms.item(self.family_of_stage.item(member.place))
        return member.duration_ms / all_ms if member.duration_ms and all_ms else 1.0

    def shares_of(self, query_places: Ints) -> Floats:
        own_ms, all_ms = self._stage_ms[query_places], self._query_stage_ms[self.of_query[query_places]]
        return np.where(own_ms * all_ms > 0, own_ms / np.maximum(1, all_ms), 1.0)


def _put(values: Ints, places: Ints) -> Ints:
    column = np.empty(len(places), np.int64)
    column[places] = values
    return column
