"""The per-log function. This process, a worker and a Spark executor all run `read_logs`."""

import os
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from sparksleuth.errors import InputError, SparksleuthError
from sparksleuth.eventlog.reader import read_run
from sparksleuth.fleet.scanning.listing import Log
from sparksleuth.fleet.store.layout import Index, Options
from sparksleuth.runs.loading import served_files, stored_files
from sparksleuth.sources.local import LogFiles, locate

if TYPE_CHECKING:
    import pyarrow as pa


class Harvest(Struct):
    """What some logs gave: each is in `index`, as a run or as an error."""

    index: Index
    batches: dict[str, "pa.RecordBatch"]


def read_logs(logs: list[Log], options: Options, workers_per_log: int | None = 1) -> Harvest:
    # Imported here, so that the process that only hands out the work never loads the analysis.
    from sparksleuth.findings.checks import run_checks
    from sparksleuth.findings.thresholds import Thresholds
    from sparksleuth.fleet.scanning.rows import joined, run_batches

    thresholds, index, parts = Thresholds(options.thresholds), Index(), defaultdict(list)
    for log in logs:
        try:
            with _files_of(log) as files:
                run = read_run(files, workers=workers_per_log)
            checks = run_checks(run, thresholds)
            batches = run_batches(checks, log, files.size, options.tasks)
            index.runs[log.run_id] = log.mark
        except Exception as error:  # whatever is wrong with one log, the others are read
            failed = failure(log, error)
            index.errors |= failed.index.errors
            batches = failed.batches
        for table, batch in batches.items():
            parts[table].append(batch)
    return Harvest(index, {table: joined(table, batches) for table, batches in parts.items()})


def failure(log: Log, error: Exception) -> Harvest:
    from sparksleuth.fleet.scanning.rows import as_batch

    if isinstance(error, SparksleuthError):
        code, cause = error.code, str(error)
    else:  # its text may quote the log
        code = "internal-error"
        cause = f"Reading it failed with {type(error).__name__}; run `sparksleuth analyze` on it to see more."
    will_retry = not _is_in_the_content(error, log)
    row = {"location": log.shown_location, "code": code, "cause": cause, "will_retry": will_retry}
    index = Index(errors={log.run_id: "" if will_retry else log.mark})
    return Harvest(index, {"errors": as_batch("errors", log.run_id, [row])})


def _is_in_the_content(error: BaseException, log: Log) -> bool:
    """Then trying again is of no use until the log changes; a service or a permission may recover."""
    first = error
    while first.__cause__:
        first = first.__cause__
    is_about_access = isinstance(first, FileNotFoundError) or (isinstance(first, OSError) and first.errno)
    return isinstance(error, InputError) and not is_about_access


def _files_of(log: Log) -> AbstractContextManager[LogFiles]:
    if log.remote is None:
        # The application may have ended since it was listed.
        return nullcontext(
            locate(Path(log.address if os.path.lexists(log.address) else log.location), log.address)
        )
    if log.address.startswith("http"):
        from sparksleuth.sources.history_server import HistoryServer

        base_url, app_id, attempt_id = log.remote
        return served_files(HistoryServer.from_settings(base_url), app_id, attempt_id)
    return stored_files(log.remote)
