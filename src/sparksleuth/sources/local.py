"""Which files make up the event log at a path, and in what order."""

import os
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from msgspec import Struct

from sparksleuth.errors import InputError

# Neither takes a whole log that is named by date: Spark counts from 1, and Databricks adds `--HH-MM`.
_ROLLED = re.compile(r"events_(?!20\d\d_\d\d)(?P<index>\d{1,5})_(?P<application>[^.]*).*", re.IGNORECASE)
_DATABRICKS = re.compile(r"eventlog(?P<date>-\d{4}-\d\d-\d\d--[^.]*)?(\.\w+)?", re.IGNORECASE)
_ATTEMPT = re.compile(r"(?:eventlog_v2_)?(?P<application>.+)_(?P<attempt>\d{1,3})")
_STRAY_SUFFIXES = (".crc", ".md", ".pdf", ".csv", ".xml", ".html", ".ini", ".db", ".png")


class Part(Struct, frozen=True):
    """One file of a log. Its size is fixed here, so that all readers of a growing log see the same."""

    path: str
    size: int
    member: str | None = None  # its name inside the zip at `path`

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else Path(self.path).name


class LogFiles(Struct, frozen=True):
    name: str
    parts: list[Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def compacted(self) -> bool:
        return self.parts[0].name.endswith(".compact")


def locate(path: Path, name: str | None = None) -> LogFiles:
    """`name` is what the user calls the log, where `path` is only a copy of it."""
    try:
        if path.is_dir():
            with os.scandir(path) as entries:
                files = [Part(entry.path, entry.stat().st_size) for entry in entries if entry.is_file()]
            parts = ordered_parts(files, str(path))
            if not parts:
                raise InputError(
                    f"{path} is a folder with no events_<n>_* or eventlog* parts; "
                    "name one event log file, or one eventlog_v2_* folder."
                )
        else:
            with path.open("rb") as file:
                is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
            parts = _parts_in_zip(path) if is_zip else [Part(str(path), path.stat().st_size)]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    return LogFiles(name or str(path), parts)


def ordered_parts(files: list[Part], folder: str) -> list[Part]:
    files = sorted((file for file in files if not _is_stray(file.name)), key=lambda file: file.name)
    return _rolling_parts(files, folder) or _databricks_parts(files)


def is_part_name(name: str) -> bool:
    """Whether a file of this name belongs to a rolling or a Databricks folder."""
    return bool(_ROLLED.fullmatch(name) or _DATABRICKS.fullmatch(name)) or name.startswith("appstatus_")


def _is_stray(name: str) -> bool:
    return name.startswith((".", "appstatus_")) or name.lower().endswith(_STRAY_SUFFIXES)


def _rolling_parts(files: list[Part], folder: str) -> list[Part]:
    matches = [(match, file) for file in files if (match := _ROLLED.fullmatch(file.name))]
    if len({match["application"] for match, _ in matches}) > 1:
        raise InputError(f"{folder} mixes the parts of several logs; keep one application's events_* files.")
    # A compacted part stands for itself and for every part before it.
    compacted = {int(match["index"]): file for match, file in matches if file.name.endswith(".compact")}
    by_index = {int(match["index"]): file for match, file in matches} | compacted
    first = max(compacted, default=1)
    indexes = sorted(index for index in by_index if index >= first)
    for expected, index in enumerate(indexes, start=first):
        if index != expected:
            raise InputError(
                f"Part events_{expected}_* is missing from {folder}, before part {index}; "
                "copy the whole eventlog_v2 folder."
            )
    return [by_index[index] for index in indexes]


def _databricks_parts(files: list[Part]) -> list[Part]:
    # Keyed by date: a part that was unpacked beside its .gz is read once. The undated one is the newest.
    by_date = {
        match["date"] or "newest": file for file in files if (match := _DATABRICKS.fullmatch(file.name))
    }
    return [by_date[date] for date in sorted(by_date)]


def _parts_in_zip(path: Path) -> list[Part]:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"Cannot read {path}: it is a damaged or cut-off zip ({error}); download it again."
        ) from error
    folders: dict[PurePosixPath, list[Part]] = defaultdict(list)
    for member in members:
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if "__MACOSX" not in name.parts and not _is_stray(name.name):
            folders[name.parent].append(Part(str(path), member.compress_size, member.filename))
    logs = {
        str(folder): parts
        for folder, files in folders.items()
        if (parts := ordered_parts(files, f"{path}/{folder}"))
    }
    return _latest_attempt(logs or _single_logs([file for files in folders.values() for file in files]), path)


def _single_logs(files: list[Part]) -> dict[str, list[Part]]:
    from sparksleuth.sources.codecs import read_blocks

    if len(files) > 1:
        files = [file for file in files if b'"Event"' in next(read_blocks(file), b"")[:4096]]
    return {str(file.member): [file] for file in files}


def _latest_attempt(logs: dict[str, list[Part]], archive: Path) -> list[Part]:
    """A History Server's download holds one log for each attempt; the last one tells how the run ended."""
    if not logs:
        raise InputError(f"{archive} holds no event log.")
    if len(logs) == 1:
        return next(iter(logs.values()))
    names = {name: _ATTEMPT.fullmatch(PurePosixPath(name).name.split(".")[0]) for name in logs}
    attempts = {name: match for name, match in names.items() if match}
    if len(attempts) < len(logs) or len({match["application"] for match in attempts.values()}) > 1:
        raise InputError(f"{archive} holds {len(logs)} different logs; unpack it and name one.")
    return logs[max(attempts, key=lambda name: int(attempts[name]["attempt"]))]
