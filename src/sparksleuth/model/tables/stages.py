"""The stage attempts that ran, by id and attempt, and the sums over their tasks."""

from functools import cached_property

import numpy as np

from sparksleuth.model.arrays import Ints, Lists, Mask
from sparksleuth.model.code_location import recorded_location
from sparksleuth.model.packed import PackedValues
from sparksleuth.model.plan_forms import StagePart
from sparksleuth.model.records import Stage, Totals
from sparksleuth.model.tables.table import RecordTable, TableWithIds, known
from sparksleuth.model.tables.texts import TextColumn


class TotalsTable(RecordTable[Totals]):
    succeeded: Ints
    failed: Ints
    killed: Ints
    duration_ms: Ints
    run_ms: Ints
    cpu_ns: Ints
    gc_ms: Ints
    fetch_wait_ms: Ints
    memory_spill_bytes: Ints
    disk_spill_bytes: Ints
    input_bytes: Ints
    input_records: Ints
    output_bytes: Ints
    output_records: Ints
    shuffle_read_bytes: Ints
    shuffle_read_records: Ints
    shuffle_write_bytes: Ints
    shuffle_write_records: Ints
    shuffle_write_ns: Ints

    def _record(self, place: int) -> Totals:
        return Totals(*[column.item(place) for column in self._columns.values()])

    @property
    def tasks(self) -> Ints:
        return self.succeeded + self.failed + self.killed

    @property
    def has_input(self) -> Mask:
        """Some sources count only bytes, and others only rows."""
        return self.input_bytes + self.input_records > 0

    def matrix(self) -> Ints:
        """Each of its rows has the fields of a `Totals`."""
        return np.array([getattr(self, name) for name in self._columns]).T

    def total(self) -> Totals:
        if len(self) == 1:
            return self[0]
        return Totals(*[int(getattr(self, name).sum()) for name in self._columns])


class StageParts(RecordTable[StagePart]):
    top: Ints
    key: Ints
    replays_log: Ints
    runs_python: Ints
    reads_object_store: Ints


class Stages(TableWithIds[Stage]):
    attempt: Ints
    name: TextColumn
    details: TextColumn
    num_tasks: Ints
    parent_ids: Lists
    job_ids: Lists
    execution_id: Ints
    query: Ints  # the place of that execution, if the log has it
    runs_python_rdd: Mask
    source: TextColumn
    result_bytes: Ints
    submitted_ms: Ints
    submitted_line: Ints
    completed_ms: Ints
    completed_line: Ints
    failure_reason: TextColumn
    first_task: Ints
    totals: TotalsTable
    recorded_at: TextColumn
    packed_accumulators: Ints
    early_part: StageParts  # where the reader saw the stage and its plan together; else its key is -1
    # Only the whole table has these:
    packed: PackedValues
    storage_peaks: dict[int, dict[str, int]]  # by place

    def _record(self, place: int) -> Stage:
        recorded, totals = self.recorded_at.item_or_none(place), self.totals.item(place)
        first_task = self.first_task.item(place)
        return Stage(
            id=self.id.item(place),
            attempt=self.attempt.item(place),
            place=place,
            name=self.name.item(place),
            details=self.details.item(place),
            num_tasks=self.num_tasks.item(place),
            parent_ids=tuple(self.parent_ids.item(place)),
            job_ids=tuple(self.job_ids.item(place)),
            execution_id=known(self.execution_id.item(place)),
            runs_python_rdd=self.runs_python_rdd.item(place),
            source=self.source.item(place),
            result_bytes=self.result_bytes.item(place),
            submitted_ms=known(self.submitted_ms.item(place)),
            submitted_line=known(self.submitted_line.item(place)),
            completed_ms=known(self.completed_ms.item(place)),
            completed_line=known(self.completed_line.item(place)),
            failure_reason=self.failure_reason.item_or_none(place),
            storage_peaks=self.storage_peaks.get(place, {}),
            rows=slice(first_task, first_task + totals.tasks),
            totals=totals,
            recorded_at=recorded_location(recorded) if recorded else None,
        )

    def accumulators_of(self, stage: Stage) -> dict[int, str]:
        """By id, as they stood when it ended; without the task metrics."""
        number = self.packed_accumulators.item(stage.place)
        return self.packed.get(number, dict[int, str]) if number >= 0 else {}

    @property
    def finished(self) -> Mask:
        return self.completed_line >= 0

    @property
    def succeeded(self) -> Mask:
        return self.finished & ~self.failure_reason.is_given

    @cached_property
    def failed(self) -> Mask:
        return self.confirmed(self.failure_reason.is_given, lambda stage: stage.failed)

    @cached_property
    def id_bounds(self) -> Ints:
        """Where the attempts of each id start, and where the last ends."""
        return np.flatnonzero(np.diff(self.id, prepend=-2, append=-3))

    def windows(self, last_ms: int) -> tuple[Ints, Ints]:
        """From submission to completion; a stage that is still running reaches to the end of the log."""
        ends = np.where(self.completed_ms >= 0, self.completed_ms, last_ms)
        starts = np.where(self.submitted_ms >= 0, self.submitted_ms, ends)
        return starts, np.maximum(starts, ends)
