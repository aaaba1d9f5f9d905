"""From the name of a log to its `Run`."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from sparksleuth.errors import InputError, temporary_file_error
from sparksleuth.eventlog.reader import read_run
from sparksleuth.sources.local import LogFiles, locate
from sparksleuth.sources.progress import Progress

if TYPE_CHECKING:
    from sparksleuth.model.run import Run
    from sparksleuth.sources.history_server import HistoryServer
    from sparksleuth.sources.object_store import StoredLog

Source = str | os.PathLike[str]


def load(source: Source, *, progress: Progress | None = None, workers: int | None = None) -> "Run":
    """Read an event log: a file, a zip, a rolling or Databricks folder, an object-store URL or "-" (stdin).

    `progress(done, total)` hears of the bytes read. A large log is read by as many `workers` (processes)
    as there are cores, unless a number is given. Raises `InputError` if the log cannot be read.
    """
    with _named_files(os.fspath(source), progress) as files:
        return read_run(files, progress, workers)


def load_from_history_server(
    base_url: str, app_id: str, attempt_id: str | None = None, *, progress: Progress | None = None
) -> "Run":
    """Download and read an application's log; by default that of its latest attempt."""
    from sparksleuth.sources.history_server import HistoryServer

    with served_files(HistoryServer.from_settings(base_url), app_id, attempt_id, progress) as files:
        return read_run(files, progress)


@contextmanager
def served_files(
    server: "HistoryServer", app_id: str, attempt_id: str | None, progress: Progress | None = None
) -> Iterator[LogFiles]:
    """A History Server's log, on disk until the block ends."""
    with server.event_log(app_id, attempt_id, progress) as archive:
        yield _copy_at(archive, f"the log of {app_id}")


@contextmanager
def stored_files(log: "StoredLog", progress: Progress | None = None) -> Iterator[LogFiles]:
    """An object store's log, on disk until the block ends."""
    from sparksleuth.sources.object_store import fetched

    with fetched(log, progress) as path:
        yield _copy_at(path, log.url)


def _named_files(name: str, progress: Progress | None) -> AbstractContextManager[LogFiles]:
    if "://" in name and not name.startswith("file://"):
        from sparksleuth.sources.object_store import find_log

        return stored_files(find_log(name), progress)
    if name == "-" or _is_pipe(name):
        return _piped_files(name)
    if not name:
        raise InputError("The name of the event log is empty.")
    path = os.path.expanduser(name.removeprefix("file://"))  # noqa: PTH111 - Path's raises for ~nobody
    return nullcontext(locate(Path(path), name))


@contextmanager
def _piped_files(name: str) -> Iterator[LogFiles]:
    import shutil
    import tempfile

    with ExitStack() as stack:
        try:
            pipe = stack.enter_context(
                open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-")
            )
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        try:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sparksleuth-")), "piped")
            with path.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        except OSError as error:
            raise temporary_file_error(error) from error
        yield _copy_at(path, name)


def _copy_at(path: Path, name: str) -> LogFiles:
    """Errors name the log, not the temporary place of its copy."""
    try:
        return locate(path, name)
    except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error


def _is_pipe(name: str) -> bool:
    try:
        return stat.S_ISFIFO(Path(name).stat().st_mode)
    except (OSError, ValueError):  # `locate` says what is wrong
        return False
