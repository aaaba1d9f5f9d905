"""What a scan reads, and what the sides of a join are."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sparksleuth.model.plan import Operator, Plan

_FILE_SCAN = re.compile(r"\w*Scan (parquet|orc|csv|json|text|avro|delta|hive) ?([^\s\[]*)", re.IGNORECASE)
_LOCATION = re.compile(r"(?:FileIndex|Index)\s?(?:\(\d+ paths?\))?\s?\[(.*?)(?:\]|$)")
_JDBC_TABLE = re.compile(r"JDBCRelation\((.*)\) \[numPartitions")
_BATCH_SCAN = re.compile(r"BatchScan ([\w.`-]+)\[")
_JOIN_TYPE = re.compile(
    r"\b(Inner|Cross|LeftOuter|RightOuter|FullOuter|LeftSemi|LeftAnti|LeftSingle|ExistenceJoin)\b"
)


class Relation(NamedTuple):
    format: str
    name: str  # a table, a path or a JDBC table; not masked


def relation_of(scan: "Operator") -> Relation | None:
    """None for an operator that is no scan, reads a Delta log, or names its source only in part."""
    if "Scan" not in scan.name:
        return None
    if table := _JDBC_TABLE.search(scan.text):
        return Relation("jdbc", table[1])
    location = scan.metadata.get("Location") or scan.text
    # Where the name tells the format, the text is not needed, and all scans of a table are one question.
    return _relation(scan.name, "" if _FILE_SCAN.match(scan.name) else scan.text, location)


@lru_cache(maxsize=1024)
def _relation(name: str, text: str, location: str) -> Relation | None:
    if "_delta_log" in location or "DeltaLogFileIndex" in location:
        return None
    paths = _LOCATION.search(location)
    path = paths[1] if paths and "..." not in paths[1] else ""
    if named := _FILE_SCAN.match(name) or _FILE_SCAN.search(text):
        kind = "delta" if re.search("Tahoe|DeltaFileIndex", location) else named[1].lower()
        return Relation(kind, named[2] or path) if named[2] or path else None
    named = _BATCH_SCAN.match(text)
    return Relation("table", named[1]) if named else None


def join_type(join: "Operator") -> str | None:
    found = _JOIN_TYPE.search(join.text)
    return found[1] if found else None


def is_shuffled_join(operator: "Operator") -> bool:
    return "SortMergeJoin" in operator.name or "ShuffledHashJoin" in operator.name


def feeding_shuffle(plan: "Plan", side: "Operator") -> "Operator | None":
    """The exchange that a join's side reads with nothing between but sorts and wrappers."""
    for operator in plan.chain(side):
        if operator.is_shuffle:
            return operator
        if not operator.is_wrapper and operator.name != "Sort":
            break
    return None


def bracket_lists(text: str) -> list[list[str]]:
    """The comma-separated items of each top-level `[...]` or `(...)`."""
    lists: list[list[str]] = []
    depth = start = 0
    for mark in re.finditer(r"[\[\](),]", text):
        if mark[0] in "[(":
            depth += 1
            if depth == 1:
                lists.append([])
                start = mark.end()
        elif depth:
            if depth == 1 and (item := text[start : mark.start()].strip()):
                lists[-1].append(item)
            if depth == 1:
                start = mark.end()
            depth -= mark[0] != ","
    return lists
