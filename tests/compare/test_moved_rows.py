"""A comparison explains the change by the rows of the account."""

import pytest

from sparksleuth import compare_runs
from tests.findings.cases.needless_work import opening
from tests.support.logs import Log, scan
from tests.support.needs import shared


def job(pause_s=1, second_s=10):
    log = Log().query(scan("db.orders"), {"task_s": [10]}, description="save at job.py:1").idle(pause_s)
    return log.query(scan("db.items"), {"task_s": [second_s]}, description="save at job.py:2").end().load()


def test_opening_tables_is_one_row_whatever_the_queries():
    runs = opening(6, read=4), opening(6, read=1, seconds=3)
    rows = compare_runs(*(log.end().load() for log in runs)).comparison.moved_rows
    assert [row.wall_clock_ms.delta for row in rows if row.label == "open a table"] == [6000]


def test_a_slower_query_is_the_first_row():
    comparison = compare_runs(job(), job(second_s=25)).comparison
    moved, rest = comparison.moved_rows
    assert (moved.kind, moved.label, moved.cand_query_ids) == ("query", "read db.items (Parquet)", [1])
    assert (moved.wall_clock_ms.delta, rest.kind, rest.wall_clock_ms.delta) == (15_000, "rest", 0)
    assert "driver" not in comparison.verdict.title


@pytest.mark.parametrize("pauses_s", [(1, 40), (40, 1)])
def test_the_verdict_leads_with_the_driver_when_that_is_the_cause(pauses_s):
    verdict = compare_runs(*map(job, pauses_s)).comparison.verdict
    assert verdict.title.endswith("mostly on the driver")
    assert verdict.sentences[0].startswith("The driver took") and "job.py:2" in verdict.sentences[0]


def test_many_short_pauses_of_the_driver_lead_too():
    def loop(pause_s, task_s):
        log = Log().stage([task_s] * 8, name="count at job.py:1")
        for _ in range(300):
            log.stage([0.01]).idle(pause_s)
        return log.end().load()

    verdict = compare_runs(loop(0.01, 10), loop(0.09, 14)).comparison.verdict
    assert verdict.title.endswith("mostly on the driver")
    assert verdict.sentences[0].startswith("The driver took") and verdict.leading_rows


@pytest.mark.parametrize("name", ["features", "export", "csv_etl"])
def test_the_rows_of_a_cure_add_up_to_its_saving(name):
    logs = (shared(f"workloads/logs/{name}-{which}.zstd") for which in ("asis", "fixed"))
    comparison = compare_runs(*logs).comparison
    [wall] = [metric for metric in comparison.metrics if metric.key == "wallClock"]
    assert sum(row.wall_clock_ms.delta for row in comparison.moved_rows) == wall.delta
    assert (comparison.moved_rows[0].kind == "driver") == (name == "features")
    assert ("driver" in comparison.verdict.title) == (name == "features")
