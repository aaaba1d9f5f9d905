"""What makes two queries, jobs or stages the same work: a number each, equal for the repeats."""

from typing import NamedTuple

import numpy as np

from sparksleuth.model.arrays import (
    Ints,
    Lists,
    counted_before,
    hashed,
    marked,
    numbered,
    sums_by,
    taken,
)
from sparksleuth.model.bookkeeping import BOOKKEEPING, opens_a_table
from sparksleuth.model.code_location import names_a_place, place_or_call
from sparksleuth.model.logged_run import LoggedRun
from sparksleuth.model.plan_text import normal_name
from sparksleuth.model.profiles import Profiles
from sparksleuth.model.tables.queries import Queries
from sparksleuth.model.tables.stages import StageParts
from sparksleuth.model.tables.texts import TextColumn

LOOP_ROUNDS = 5  # fewer queries that look alike may well be written one by one
OPENING = 1  # the key of the piece that opens tables in advance
_MANY_TABLES = 5
_LISTING, _FOOTERS, _LOG_REPLAY = map(BOOKKEEPING.index, ("listing", "footers", "logReplay"))


class KeyedStages(NamedTuple):
    places: Ints  # in `Run.profiles`, in the order of their queries or jobs
    piece: Ints
    part: Ints  # of the piece
    bookkeeping: Ints  # a place in `BOOKKEEPING`


class PieceKeys:
    def __init__(self, run: LoggedRun, parts: StageParts) -> None:
        self._run, self._profiles, queries = run, run.profiles.table, run.queries
        self._query = self._profiles.stage.query
        self._is_replay = queries.reads_only_the_log != 0
        listing = run.jobs[run.jobs.lists_files]
        self._is_listing = marked(run.profiles.places_of(listing.stage_ids.flat()[1]), len(self._profiles))
        ran = np.flatnonzero(~self._is_replay & queries.has_stages)
        ends = np.where(queries.end_ms > 0, queries.end_ms, run.last_ms)[ran]
        self._by_end, self._ends = ran[np.argsort(ends, kind="stable")], np.sort(ends)
        self._forms = _with_loops_over_columns(queries)
        self.of_queries = self._query_keys()
        self.query_order = np.argsort(self._is_replay, kind="stable")  # the program's own come first
        self.stages_of_queries = self._stages_of_queries(parts)
        self.stages_of_jobs, self.own_jobs, self.of_own_jobs = self._stages_of_jobs()

    def _query_after(self, times_ms: Ints) -> Ints:
        """The place of the query that was running then, else of the next one, else of the last."""
        return taken(self._by_end, np.minimum(self._ends.searchsorted(times_ms), len(self._ends) - 1))

    def _query_keys(self) -> Ints:
        queries, keys = self._run.queries, self._forms.copy()
        if (unplanned := ~queries.has_plan).any():
            own = np.flatnonzero(taken(unplanned, self._query, False))
            stages = Lists.by_row(self._query[own], len(queries), _stage_keys(self._profiles[own]))
            keys[unplanned] = hashed(_described(queries.description[unplanned]), stages[unplanned].hashes())
        # A table format reads its log for the query around it, or else for the next.
        replays = np.flatnonzero(self._is_replay)
        keys[replays] = taken(keys, self._query_after(queries.start_ms[replays]), keys[replays])
        for _ in range(2):  # the query around it may be such a one too
            keys[replays] = keys[queries.root[replays]]
        return keys

    def _stages_of_queries(self, parts: StageParts) -> KeyedStages:
        """A stage is known by its topmost operator, and by its order among the stages that have the same."""
        places = np.flatnonzero(self._query >= 0)
        query = self._query[places]
        places = places[np.argsort(query + len(self._is_replay) * self._is_replay[query], kind="stable")]
        query, top = self._query[places], parts.top[places]
        kind = np.where(self._is_listing[places], _LISTING, _LOG_REPLAY * parts.replays_log[places])
        top = np.where(top < 0, -1 - kind, top)
        part = hashed(self._forms[query], top, counted_before(query << 24 | top & 0xFFFFFF))
        return KeyedStages(places, self.of_queries[query], part, kind)

    def _stages_of_jobs(self) -> tuple[KeyedStages, Ints, Ints]:
        """Also the places of the jobs that are pieces of their own, and their keys."""
        jobs, places = self._run.jobs, np.flatnonzero(self._query < 0)
        owner, _ = numbered(self._profiles.stage.job_ids[places].firsts)
        places, owner = places[np.argsort(owner, kind="stable")], np.sort(owner)
        stages, first = self._profiles[places], np.flatnonzero(np.diff(owner, prepend=-1))
        job, keys, totals = (
            jobs.places_of(stages.stage.job_ids[first].firsts),
            _stage_keys(stages),
            stages.stage.totals,
        )
        reads_rows = totals.has_input | ~stages.stage.details.satisfies(opens_a_table)
        reads_footers = sums_by(owner, reads_rows, len(first)) == 0
        kind = np.where(self._is_listing[places[first]], _LISTING, _FOOTERS * reads_footers)
        served = np.where(kind > 0, self._query_after(stages.start_ms[first]), -1)
        opened = np.bincount(served + 1, kind == _FOOTERS)  # before each query; first, where there is none
        is_in_advance = (kind > 0) & (opened[served + 1] >= _MANY_TABLES)
        listed = jobs[job[job >= 0]]
        is_named, name, described = np.zeros((3, len(job)), np.int64)
        is_named[job >= 0], name[job >= 0] = listed.name.satisfies(names_a_place), listed.name.codes
        described[job >= 0] = 1 + _described(listed.description)
        by_stages = hashed(described, Lists.by_row(owner, len(first), keys).hashes(), is_named)
        piece = taken(self.of_queries, served, np.where(is_named, hashed(name), by_stages))
        piece[is_in_advance] = OPENING
        # Stages of one job with the same call site come from a loop, so they are repeats.
        round = counted_before(hashed(owner, keys)) * ~stages.stage.name.satisfies(names_a_place)
        is_own = np.where(is_in_advance, kind == _FOOTERS, served < 0) & (job >= 0)
        return KeyedStages(places, piece[owner], hashed(keys, round), kind[owner]), job[is_own], piece[is_own]


def _described(descriptions: TextColumn) -> Ints:
    return descriptions.grouped_by(lambda text: normal_name(text[:1000]))


def _with_loops_over_columns(queries: Queries) -> Ints:
    """Many queries from one call, with the same operators on the same sources, get the form of the first."""
    number, firsts = numbered(queries.form)
    forms, loop_forms = queries.form[firsts], queries.loop_form[firsts]
    kind, _ = numbered(loop_forms)
    looped = np.flatnonzero((loop_forms != 0) & (np.bincount(kind)[kind] >= LOOP_ROUNDS))
    calls = queries.description[firsts[looped]].grouped_by(place_or_call)
    loop, leaders = numbered(hashed(loop_forms[looped], calls))
    forms[looped] = np.where(
        np.bincount(loop)[loop] >= LOOP_ROUNDS, forms[looped[leaders[loop]]], forms[looped]
    )
    return forms[number]


def _stage_keys(stages: Profiles) -> Ints:
    """Outside a plan, a stage is known by its call site or, if that names no place, by what it read."""
    name, totals = stages.stage.name, stages.totals
    by_input = hashed(
        name.grouped_by(lambda text: text.partition(" at ")[0]),
        stages.stage.whole.num_tasks[stages.first_attempt],
        totals.input_bytes,
        totals.input_records,
        totals.shuffle_read_records,
    )
    return np.where(
        name.satisfies(names_a_place), hashed(name.codes, stages.stage.parent_ids.sizes > 0), by_input
    )
