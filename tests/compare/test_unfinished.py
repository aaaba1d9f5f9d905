"""A candidate that did only part of the baseline's work passes nothing, and a real cure does."""

import json
import re
from functools import cache

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import sparksleuth
from sparksleuth import Budgets, compare_runs
from tests.compare.conftest import LAB
from tests.support.logs import Log, load_bytes, node, scan
from tests.support.needs import REPOSITORY, shared

PERFORMANCE = REPOSITORY / "tests" / "fixtures" / "performance"
RECIPE = Budgets(
    regression={"wallClock": 25}, stage_regression={"executorCpuTime": 50}, fail_on_introduced="critical"
)
LOGS = [LAB / "baseline.zstd", LAB / "added_query.zstd"] + [
    PERFORMANCE / f"{name}.zstd"
    for name in (
        "healthy_etl",
        "healthy_iterations",
        "repeated_scan",
        "healthy_stream",
        "skewed_iterations.2",
    )
]


@cache
def whole(path):
    """The run, its lines, and those at which a query or a job outside SQL begins."""
    lines = zstandard.open(path).read().splitlines(keepends=True)
    run = sparksleuth.load(path)
    starts = [place for place, line in enumerate(lines) if b"SQLExecutionStart" in line[:90]]
    starts += [job.start_line - 1 for job in run.jobs if job.execution_id is None]
    return sparksleuth.analyze(run), lines, sorted(starts)


def crashed(lines):
    """As when a PySpark driver raises: the shutdown hook ends the log with exit code 0."""
    text = b"".join(lines)
    last_ms = max(map(int, re.findall(rb'(?:time|Time|Timestamp)":(\d{13})', text)))
    end = {"Event": "SparkListenerApplicationEnd", "Timestamp": last_ms, "ExitCode": 0}
    return load_bytes(text + json.dumps(end).encode() + b"\n")


@given(st.sampled_from(LOGS), st.data())
def test_dropping_the_last_queries_of_a_real_run_passes_no_regression_budget(path, data):
    baseline, lines, starts = whole(path)
    result = compare_runs(baseline, crashed(lines[: data.draw(st.sampled_from(starts))]), budgets=RECIPE)
    assert "pass" not in {budget.status for budget in result.budgets}
    assert result.comparison.verdict.tone != "better"
    assert "improvement" not in {metric.direction for metric in result.comparison.metrics}


def test_a_driver_that_raised_after_one_step_of_three_is_not_faster(cli):
    logs = shared("faults/nightly-ok.zstd"), shared("faults/nightly-crashed.zstd")
    result = cli("compare", *logs, "--max-regression-pct", 10)
    assert result.status == 3 and "last 2 queries and jobs did not run" in result.err
    assert result.json["comparison"]["verdict"]["title"] == "The candidate did not do all the baseline's work"


def writing(*tables):
    log = Log()
    for table in tables:
        command = "Execute InsertIntoHadoopFsRelationCommand"
        log.query(node(command, f"{command} file:/out/{table}, false, Parquet", scan(f"db.{table}")))
    return log.end().load()


def test_a_last_step_that_runs_whatever_happens_hides_no_missing_output():
    result = compare_runs(writing("clean", "sums", "audit"), writing("clean", "audit"), budgets=RECIPE)
    assert result.exit_status == 3
    assert result.comparison.work_not_run == "the candidate wrote 1 output fewer than the baseline"


def rounds(*keys, rows=1, note=False, at_once=False):
    """A query for each key, and perhaps the row that a `finally` writes."""
    log = Log()
    began = log.now
    for key in keys:
        log.now = began if at_once else log.now
        counted = {"number of output rows": rows}
        log.query(node("HashAggregate", f"HashAggregate({key})", scan(), metrics=counted))
    if note:
        log.query(node("Execute InsertIntoHadoopFsRelationCommand", None, node("LocalTableScan")))
    return log.end().load()


LOOP = [f"day#1 = {day}" for day in range(4)]


def test_a_note_that_is_written_whatever_happens_hides_no_missing_round():
    assert (
        compare_runs(rounds(*LOOP, note=True), rounds(*LOOP[:2], note=True), budgets=RECIPE).exit_status == 3
    )


def test_threads_may_end_in_any_order_but_none_may_be_missing():
    pool = rounds(*LOOP, at_once=True)
    assert compare_runs(pool, rounds(*LOOP[::-1], at_once=True)).comparison.work_not_run is None
    assert compare_runs(pool, rounds(LOOP[0], *LOOP[2:], at_once=True)).comparison.work_not_run


def test_one_query_stands_for_a_loop_only_if_it_gives_as_much():
    assert compare_runs(rounds(*LOOP), rounds("day#1, sum#2", rows=4)).comparison.work_not_run is None
    assert compare_runs(rounds(*LOOP), rounds("day#1, sum#2", rows=1)).comparison.work_not_run


def test_two_real_runs_of_unchanged_code_pass_either_way():
    for runs in (("baseline", "again"), ("again", "baseline")):
        assert compare_runs(*(LAB / f"{name}.zstd" for name in runs), budgets=RECIPE).exit_status == 0


def test_a_query_that_is_taken_out_of_the_middle_is_no_crash():
    assert compare_runs(LAB / "added_query.zstd", LAB / "baseline.zstd").comparison.work_not_run is None


@pytest.mark.parametrize(
    "name",
    ["missed_broadcast", "nested_loop_join", "repeated_scan", "python_udf", "skew_join", "slow_stream"],
)
def test_a_real_cure_passes(name):
    result = compare_runs(PERFORMANCE / f"{name}.zstd", PERFORMANCE / f"{name}.cured.zstd", budgets=RECIPE)
    assert result.exit_status == 0


@pytest.mark.parametrize("name", ["csv_etl", "delta_merge", "export", "fanout", "features", "ranking"])
def test_a_real_cure_that_rewrites_the_job_passes(name):
    logs = (shared(f"workloads/logs/{name}-{version}.zstd") for version in ("asis", "fixed"))
    assert compare_runs(*logs, budgets=RECIPE).exit_status == 0


def test_growth_in_stages_that_do_not_pair_is_no_pass(cli):
    logs = PERFORMANCE / "missed_broadcast.cured.zstd", PERFORMANCE / "missed_broadcast.zstd"
    result = cli("compare", *logs, "--stage-regression-budget", "executorRunTime:50")
    assert result.status == 1 and "in the stages that are in no pair" in result.err


def test_a_cut_off_candidate_resolves_no_finding_and_saves_nothing():
    baseline, lines, starts = whole(PERFORMANCE / "skew_join.zstd")
    comparison = compare_runs(baseline, load_bytes(b"".join(lines[: starts[-1] + 3]))).comparison
    assert "skew" in {finding.type for finding in baseline.findings}
    assert comparison.findings.resolved == []
    assert "improvement" not in {metric.direction for metric in comparison.metrics}


def scanning(first_id, folder, seed=1, limit=5):
    """Spark cuts each part of a scan's text at 100 characters, ids and all."""
    filters = f"[{', '.join(f'(column_{n}#{first_id + n} > {limit + n // 7})' for n in range(8))}]"
    location = f"InMemoryFileIndex(1 paths)[file:/warehouse/{'x' * 48}/{folder}/orders]"
    text = (
        f"FileScan parquet [] DataFilters: {filters[:97]}..., Location: {location[:97]}..., Format: Parquet"
    )
    read = node("Scan parquet", text, metrics={"rows": 1}, metadata={"DataFilters": filters})
    return Log().query(node("Project", f"Project [rand({seed * 10**17})]", read)).end().load()


def test_where_spark_cut_a_plan_short_is_no_change_of_plan():
    first = scanning(1, "2026-01-31")
    comparison = compare_runs(first, scanning(1001, "2027-02-01", seed=7)).comparison
    assert comparison.changes == [] and comparison.comparability.plan.equal
    assert not compare_runs(first, scanning(1, "2026-01-31", limit=6)).comparison.comparability.plan.equal
