"""A filtered scan of a partitioned table reads all of it, because no filter names a partition column."""

from collections.abc import Iterator

from sparksleuth.findings import needs
from sparksleuth.findings.queries.places import excerpt, located
from sparksleuth.findings.remedies import code
from sparksleuth.findings.rule import Context, Found, Limits, Rule
from sparksleuth.model.plan import Operator
from sparksleuth.model.plan_text import without_ids
from sparksleuth.model.relations import bracket_lists, relation_of
from sparksleuth.units import GIB, format_bytes


class UnprunedScanLimits(Limits, frozen=True):
    min_partitions_read: float = 2
    min_bytes_read: float = GIB


def check(context: Context, limits: UnprunedScanLimits) -> Iterator[Found]:
    for execution, plan in context.queries():
        for scan in plan.named("Scan"):
            size = execution.metric(scan, "size of files read") or 0
            if (
                size < limits.min_bytes_read
                or (partitions := execution.metric(scan, "number of partitions read") or 0)
                < limits.min_partitions_read
            ):
                continue
            # Spark adds isnotnull for every join key; that is no filter of the user's.
            row_filters = [
                without_ids(item)
                for item in _filters(scan, "DataFilters")
                if not item.startswith("isnotnull(")
            ]
            if not row_filters or _filters(scan, "PartitionFilters"):
                continue
            relation = relation_of(scan)
            name = relation and excerpt(relation.name)
            yield Found(
                metric="bytesRead",
                value=size,
                observed=(
                    f"Query {execution.id} filters {name or 'a table'} by row, "
                    f"but reads all {partitions:,} partitions ({format_bytes(size)})."
                ),
                remedy=code("Filter on a partition column", "add a filter on a partition column"),
                band="info",
                evidence={
                    **located(execution, scan),
                    "relation": name,
                    "partitionsRead": partitions,
                    "dataFilters": excerpt(", ".join(row_filters)),
                },
                sibling=str(scan.index),
                confidence="low",
            )


def _filters(scan: Operator, kind: str) -> list[str]:
    """Spark may cut the list short, so it is closed here."""
    listed = scan.metadata.get(kind) or scan.text.partition(f"{kind}: ")[2]
    return next(iter(bracket_lists(listed + ")))]")), [])


RULE = Rule(
    check,
    "unprunedScan",
    "Unpruned scan",
    "PLAN",
    "sql",
    UnprunedScanLimits,
    "a filtered scan reads {min_bytes_read:,.0f} bytes or more with no partition filter",
    "#table-formats",
    (needs.plans,),
    validate_by="Check that the rows wanted lie in only some of the partitions.",
)
