"""Whether two runs may be of different jobs. Against the baseline of another job, a pass means nothing."""

from sparksleuth.compare.alignment import LEAST_AGREEMENT, Alignment
from sparksleuth.compare.budgets import QUALITIES
from sparksleuth.compare.read_and_written import read_by, written_by
from sparksleuth.compare.sides import Side
from sparksleuth.model.app_names import is_default_name, without_dates_and_ids

MOST_TABLES_SWAPPED = 1  # by a rewrite, as for a copy that is laid out better


def sign_of_another_job(alignment: Alignment) -> str | None:
    """A job that was rewritten keeps its name or its data, and one that was renamed keeps its stages."""
    run_ms, is_close = alignment.cand.figures.run_ms, alignment.quality < QUALITIES.index("aligned")
    if run_ms[alignment.pairs.cand[is_close]].sum() >= LEAST_AGREEMENT * run_ms.sum():
        return None
    old, new = map(_inputs, alignment.sides)
    if _are_mostly_shared(old, new):
        return None
    before, after = (without_dates_and_ids(side.run.application.name or "") for side in alignment.sides)
    if before.lower() != after.lower() or is_default_name(before):
        return (
            "most of the work and the inputs differ, and the application names differ or are a default "
            "(if it is one job, give both runs the same spark.app.name)"
        )
    # One program may run many queries under one name. Data that has only moved keeps its tables' names.
    old, new = set(map(_table_name, old)), set(map(_table_name, new))
    if min(len(old - new), len(new - old)) > MOST_TABLES_SWAPPED and not _are_mostly_shared(old, new):
        return "most of the work and the tables differ (if it is one job, renew the baseline)"
    return None


def _inputs(side: Side) -> set[str]:
    """Without what the run wrote itself, which often has a new path in each run."""
    every_query = side.run.queries.places >= 0
    read = read_by(side, every_query)
    return read - written_by(side, every_query) or read


def _are_mostly_shared(old: set[str], new: set[str]) -> bool:
    """The jobs of one warehouse share some tables."""
    return 2 * len(old & new) > len(old | new)


def _table_name(source: str) -> str:
    """Both `s3://lake/orders.csv.gz` and `sales.orders` are `orders`."""
    _, slash, last = source.rstrip("/").rpartition("/")
    return last.partition(".")[0] if slash else last.rpartition(".")[2]
