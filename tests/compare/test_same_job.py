"""A budget passes only against a run of the same job."""

import pytest

from sparksleuth import Budgets, CompareOptions, compare_runs, load
from tests.support.logs import Log, node, scan
from tests.support.needs import shared


def job(name, operator, tables, seconds):
    plan = node(operator, f"{operator}({tables})", *map(scan, tables.split()))
    return Log(name=name).query(plan, {"task_s": [seconds], "name": f"save at {operator}.py:1"}).end().load()


@pytest.mark.parametrize(
    ("candidate", "status"),
    [
        (("invoices", "Generate", "db.invoices", 5), 3),
        (("invoices", "Generate", "db.invoices", 50), 1),
        (("invoices", "Generate", "db.invoices db.orders", 5), 3),
        (("orders", "Generate", "db.invoices", 5), 0),  # rewritten
        (("sales", "Generate", "db.orders", 5), 0),  # rewritten and renamed
        (("sales", "Sort", "db.orders", 5), 0),  # renamed
    ],
)
def test_the_baseline_of_another_job_passes_no_budget(candidate, status):
    baseline, budgets = job("orders", "Sort", "db.orders", 10), Budgets(max_regression_pct=10)
    result = compare_runs(baseline, job(*candidate), budgets=budgets)
    assert result.exit_status == status
    assert ("may be of another job" in result.budgets[0].detail) == (status == 3)


@pytest.mark.parametrize(
    ("before", "after", "is_one_job"),
    [
        ("orders_2026-01-30 run 17", "Orders_2026-01-31 run 18", True),
        ("report q66", "report q72", False),
        ("orders-17", "orders-18", False),  # a short number may name a shard as well as count runs
        ("Spark shell", "Spark shell", False),
        ("pyspark-shell", "pyspark-shell", False),
        ("Databricks Shell", "Databricks Shell", False),
        ("livy-session-1001", "livy-session-1002", False),
        ("SparkSQL::10.0.0.1", "SparkSQL::10.0.0.1", False),
        ("Zeppelin", "Zeppelin", False),
        ("zeppelin usage", "zeppelin usage", True),
    ],
)
def test_only_a_name_of_the_users_own_ties_runs_that_share_no_work(before, after, is_one_job):
    baseline, budgets = job(before, "Sort", "db.orders", 10), Budgets(max_regression_pct=10)
    other_work, same_work = job(after, "Generate", "db.invoices", 5), job(after, "Sort", "db.orders", 5)
    assert compare_runs(baseline, other_work, budgets=budgets).exit_status == (0 if is_one_job else 3)
    assert compare_runs(baseline, same_work, budgets=budgets).exit_status == 0


def test_a_renamed_job_with_no_source_is_known_by_its_stages():
    runs = (Log(name=name).stage([10]).end().load() for name in ("orders", "sales"))
    assert compare_runs(*runs, budgets=Budgets(max_regression_pct=10)).exit_status == 0


@pytest.mark.parametrize(
    ("tables", "status"),
    [
        ("old.items old.stock old.returns", 3),
        ("new.orders new.dates new.items", 0),
        ("old.items old.dates db.sums", 0),
    ],
    ids=["another query", "the data moved", "one table swapped"],
)
def test_one_name_does_not_tie_runs_on_other_tables(tables, status):
    runs = job("reports", "Sort", "old.orders old.dates old.items", 10), job("reports", "Generate", tables, 5)
    assert compare_runs(*runs, budgets=Budgets(max_regression_pct=10)).exit_status == status


def test_two_queries_of_one_benchmark_are_not_one_job():
    logs = shared("workloads/logs/dataproc-q72.zstd"), shared("corpus/logs/dataproc-gpu-q66.zstd")
    [budget, *_] = compare_runs(*logs, budgets=Budgets(max_regression_pct=1000)).budgets
    assert budget.status == "inconclusive" and "may be of another job" in budget.detail


@pytest.mark.parametrize("name", ["csv_etl", "delta_merge", "export", "ranking"])
def test_a_rewritten_job_with_no_name_is_known_by_its_inputs_and_not_its_scratch_folder(name):
    runs = [load(shared(f"workloads/logs/{name}-{version}.zstd")) for version in ("asis", "fixed")]
    for run in runs:
        run.application.name = "pyspark-shell"
    assert compare_runs(*runs, budgets=Budgets(max_regression_pct=1000)).exit_status == 0


def test_a_pattern_for_paths_holds_for_the_inputs_too():
    runs = job("a", "Sort", "tmp_kx.orders", 10), job("b", "Generate", "tmp_wz.orders", 5)
    budgets = Budgets(max_regression_pct=10)
    assert compare_runs(*runs, budgets=budgets).exit_status == 3
    assert (
        compare_runs(
            *runs, budgets=budgets, options=CompareOptions(normalize_paths=["tmp_[a-z]+"])
        ).exit_status
        == 0
    )
