"""Find runs in a folder, in an object store or on a History Server, without parsing them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from sparksleuth.errors import InputError, UsageError
from sparksleuth.masking import clean
from sparksleuth.sources.local import Part, locate, ordered_parts
from sparksleuth.units import HOUR_MS, KIB

if TYPE_CHECKING:
    from sparksleuth.eventlog.head import Head
    from sparksleuth.sources.history_server import HistoryServer
    from sparksleuth.sources.object_store import StoredLog

EPOCH, MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
HEADS_AT_ONCE, USUAL_HEAD_BYTES = 64, 256 * KIB


class ListedRun(Struct, rename="camel", omit_defaults=True, kw_only=True):
    app_id: str | None
    name: str | None
    spark_version: str | None = None
    start_time: str | None = None  # ISO, UTC; so it sorts as text
    duration_ms: int | None = None
    source: dict[str, str]


class Listing(Struct):
    runs: list[ListedRun]
    truncated: bool


class RunFilter:
    """Both bounds are inclusive, so a `max_date` without a time means the end of that day."""

    def __init__(
        self, name: str | None = None, min_date: str | None = None, max_date: str | None = None
    ) -> None:
        self._name = (name or "").casefold()
        self.min_ms = _instant_ms(min_date, time.min, "minDate")
        self.max_ms = _instant_ms(max_date, time.max, "maxDate")
        if self.min_ms is not None and self.max_ms is not None and self.min_ms > self.max_ms:
            raise UsageError("minDate is after maxDate.", code="invalid-date-filter")

    def keeps(self, name: str | None, start_ms: int | None) -> bool:
        too_early = self.min_ms is not None and (start_ms is None or start_ms < self.min_ms)
        too_late = self.max_ms is not None and (start_ms is None or start_ms > self.max_ms)
        return not (too_early or too_late) and self._name in (name or "").casefold()


def runs_in_folder(
    folder: str, wanted: RunFilter, may_read: Callable[[str], bool] = lambda path: True
) -> Iterator[ListedRun]:
    """One level deep, reading only the head of each entry. What is not a log is passed over."""
    for path in filter(may_read, _entries(folder)):
        if row := _row(_head_at(Path(path)), path, wanted):
            yield row


def runs_in_store(prefix: str, wanted: RunFilter, limit: int) -> list[ListedRun]:
    """At any depth. Heads are fetched newest first, until no older object can be among the `limit` newest."""
    from sparksleuth.sources.object_store import PARALLEL_DOWNLOADS, find_log, list_logs

    logs = sorted(list(list_logs(prefix)) or [find_log(prefix)], key=_latest_start_ms, reverse=True)
    logs = [log for log in logs if _latest_start_ms(log) >= (wanted.min_ms or 0)]
    rows: list[ListedRun] = []
    with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
        for first in range(0, len(logs), HEADS_AT_ONCE):
            batch = logs[first : first + HEADS_AT_ONCE]
            bound = _iso(_latest_start_ms(batch[0])) or ""
            if sum((row.start_time or "") > bound for row in rows) > limit:
                break
            heads = zip(pool.map(_stored_head, batch), batch, strict=True)
            rows += [row for head, log in heads if (row := _row(head, log.url, wanted))]
    return rows


def _latest_start_ms(log: "StoredLog") -> int:
    """A run started before its log was stored, as far as the two clocks agree."""
    return min(file.modified_ms for file in log.files) + HOUR_MS


def _stored_head(log: "StoredLog") -> "Head | None":
    from sparksleuth.eventlog.head import MAX_HEAD_BYTES
    from sparksleuth.sources.object_store import fetched

    head = None
    with suppress(InputError):  # it was renamed since it was listed, or a part is missing
        if log.is_folder:
            parts = ordered_parts([Part(file.key, file.size) for file in log.files], log.url)
            first = tuple(file for file in log.files if parts and file.key == parts[0].path)
            log = log._replace(files=first, is_folder=False)
        # A zip lists its members at its end.
        for size in (None,) if log.url.lower().endswith(".zip") else (USUAL_HEAD_BYTES, MAX_HEAD_BYTES):
            with fetched(log, first_bytes=size) as path:
                head = _head_at(path)
            if head is None or head.name is not None or log.size <= (size or log.size):
                break
    return head


def _head_at(path: Path) -> "Head | None":
    from sparksleuth.eventlog.head import read_head

    try:
        return read_head(locate(path))
    except InputError:
        return None


def _row(head: "Head | None", path: str, wanted: RunFilter) -> ListedRun | None:
    if head is None or not wanted.keeps(name := _shown(head.name), head.start_ms):
        return None
    return ListedRun(
        app_id=_shown(head.app_id),
        name=name,
        spark_version=_shown(head.spark_version),
        start_time=_iso(head.start_ms),
        source={"path": path},
    )


def runs_on_server(server: "HistoryServer", wanted: RunFilter) -> Iterator[ListedRun]:
    # The server keeps an application if any attempt matches, and its own limit goes by end time.
    for application in server.applications(min_start_ms=wanted.min_ms, max_start_ms=wanted.max_ms):
        attempt = application.latest
        if wanted.keeps(name := _shown(application.name), start_ms := attempt.start_ms):
            source = {"shsBaseUrl": server.base_url, "appId": application.id}
            yield ListedRun(
                app_id=application.id,
                name=name,
                spark_version=attempt.app_spark_version or None,
                start_time=_iso(start_ms),
                duration_ms=attempt.duration if attempt.completed else None,
                source=source | ({"attemptId": attempt.attempt_id} if attempt.attempt_id else {}),
            )


def newest(runs: Iterable[ListedRun], limit: int) -> Listing:
    ordered = sorted(runs, key=lambda run: run.start_time or "", reverse=True)
    return Listing(ordered[:limit], len(ordered) > limit)


def redacted(listing: Listing) -> Listing:
    """Pseudonyms in the order of the rows. The attempts of one application share one."""
    numbers: dict[str | int, int] = {}
    rows = []
    for row, run in enumerate(listing.runs, start=1):
        app = f"app-{numbers.setdefault(run.app_id or row, len(numbers) + 1)}"
        source = {"path": app} if "path" in run.source else {"shsBaseUrl": "host-1", "appId": app}
        if run.source.get("attemptId", "").isdecimal():
            source["attemptId"] = run.source["attemptId"]
        version = re.match(r"\d+(\.\d+)*", run.spark_version or "")
        rows.append(
            ListedRun(
                app_id=app,
                name=app,
                spark_version=version and version[0],
                start_time=run.start_time,
                duration_ms=run.duration_ms,
                source=source,
            )
        )
    return Listing(rows, listing.truncated)


def _entries(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            found = sorted(entry.path for entry in entries if _may_be_a_log(entry))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot list {folder}: {cause}.", code="directory-not-found") from error
    # The parts of a rolling log are not runs of their own.
    return [folder] if Path(folder).resolve().name.startswith("eventlog_v2_") else found


def _may_be_a_log(entry: os.DirEntry[str]) -> bool:
    try:
        entry.name.encode()  # no caller could hand back a name of undecodable bytes
        return not entry.name.startswith(".") and (entry.is_file() or entry.is_dir())  # a pipe would block
    except (OSError, UnicodeError):
        return False


def _shown(text: str | None) -> str | None:
    return text and clean(text)


def _iso(ms: int | None) -> str | None:
    return None if ms is None else (EPOCH + ms * MILLISECOND).isoformat(timespec="milliseconds")[:-6] + "Z"


def _instant_ms(text: str | None, time_of_day: time, argument: str) -> int | None:
    if text is None:
        return None
    spelled = re.sub(r"\s*(GMT|UTC)$", "Z", text.strip().upper())
    if year_first := re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", spelled):
        spelled = "{}-{:0>2}-{:0>2}".format(*year_first.groups()) + spelled[year_first.end() :]
    try:
        if len(spelled) <= 10:
            moment = datetime.combine(date.fromisoformat(spelled), time_of_day)
        else:
            moment = datetime.fromisoformat(spelled)
    except ValueError:
        forms = "2026-06-01 or 2026-06-01T05:00:00Z; it is read as UTC unless it has an offset"
        raise UsageError(f"{argument} must be a date such as {forms}.", code="invalid-date-filter") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MILLISECOND
