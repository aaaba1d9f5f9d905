"""Every millisecond of a run is in exactly one row."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparksleuth
from sparksleuth.accounting.account import Account
from sparksleuth.accounting.builder import build_profile
from sparksleuth.accounting.rows import Depth
from tests.findings.cases.needless_work import opening
from tests.support.logs import START_MS, Log, scan
from tests.support.needs import REPOSITORY, SHARED, shared

INDEX = SHARED / "corpus" / "index.json"
CORPUS = [log["file"] for log in json.loads(INDEX.read_text())] if INDEX.exists() else ["absent"]
LAB = sorted((REPOSITORY / "tests" / "fixtures" / "performance").glob("*.4.zstd"))


def profile_of(log, **choice):
    run = log.load() if isinstance(log, Log) else sparksleuth.load(log)
    return build_profile(Account(run), Depth(), **choice)


def assert_adds_up(run):
    account = Account(run)
    # The entries, since the rows hide any error in their rounding.
    assert sum(entry.wall_clock_ms for entry in account.entries) == pytest.approx(
        account.wall_clock_ms, abs=1
    )
    assert min((entry.wall_clock_ms for entry in account.entries), default=0) >= 0
    profile = build_profile(account, Depth())
    assert sum(row.wall_clock_ms for row in profile.rows) == profile.wall_clock_ms
    assert profile.wall_clock_ms == (run.duration_ms or profile.wall_clock_ms)
    assert sum(row.task_time_ms for row in profile.rows) == profile.task_time_ms == run.totals.duration_ms
    for row in profile.rows:
        assert sum(stage.wall_clock_ms for stage in row.stages) <= row.wall_clock_ms + 10
        for stage in row.stages:
            assert sum(stage.causes.values()) == stage.task_time_ms and min(stage.causes.values()) >= 0
            assert sum(each.time_ms for each in stage.operators) <= stage.task_time_ms + 10 * stage.count


@pytest.mark.parametrize("name", CORPUS)
def test_the_account_of_a_corpus_log_adds_up(name):
    assert_adds_up(sparksleuth.load(shared(f"corpus/logs/{name}")))


@pytest.mark.parametrize("log", LAB, ids=lambda log: log.name)
def test_the_account_of_concurrent_work_adds_up(log):
    assert_adds_up(sparksleuth.load(log))


SECONDS = st.floats(0, 30)


@given(
    st.lists(st.tuples(st.lists(SECONDS, min_size=1, max_size=12), st.integers(-20_000, 20_000)), max_size=6)
)
def test_it_adds_up_however_stages_overlap(stages):
    log = Log()
    began = latest = log.now
    for task_s, shift_ms in stages:
        log.now = max(began, log.now + shift_ms)
        latest = max(latest, log.stage(task_s).now)
    log.now = latest
    assert_adds_up(log.end().load())


def test_work_that_overlaps_shares_the_moment_by_its_running_tasks():
    log = Log()
    began = log.now
    log.stage([40] * 6, name="count at a.py:1").now = began
    rows = profile_of(log.stage([40] * 2, name="count at b.py:2").end()).rows[:2]
    assert [row.wall_clock_ms for row in rows] == pytest.approx([30_000, 10_000], rel=0.02)
    assert [(row.code_location.file, row.code_location.line) for row in rows] == [("a.py", 1), ("b.py", 2)]


@pytest.mark.parametrize(("name", "kind"), [("nightly", "driver"), ("PySparkShell", "idle")])
def test_time_between_queries_is_the_programs_or_in_a_shell_the_users(name, kind):
    row = profile_of(Log(name=name).query(scan()).idle(600).query(scan("db.other")).end()).rows[0]
    assert (row.kind, row.wall_clock_ms) == (kind, pytest.approx(600_000, rel=0.01))


@pytest.mark.parametrize(("program_s", "driver_ms"), [(0, 0), (60, 40_000)])
def test_a_stage_that_waits_for_a_registered_executor_to_be_ready_is_start_up(program_s, driver_ms):
    log = Log(late_s=program_s + 30).idle(program_s).stage().end()
    for event in log.events:
        if event["Event"] == "SparkListenerExecutorAdded":
            event["Timestamp"] = START_MS + 1000
    assert_adds_up(log.load())
    by_kind = {row.kind: row.wall_clock_ms for row in profile_of(log).rows if row.activity != "shutdown"}
    assert (by_kind["job"], by_kind.get("driver", 0)) == (10_000, driver_ms)


@pytest.mark.parametrize(
    ("tables", "rows"), [(6, [("job", 6, 12_000), ("query", 1, 10_000)]), (4, [("query", 1, 18_000)])]
)
def test_opening_many_tables_is_work_of_its_own(tables, rows):
    log = opening(tables, read=1).end()
    found = [row for row in profile_of(log).rows if row.kind in ("job", "query")]
    assert [(row.kind, row.count, row.wall_clock_ms) for row in found] == rows


def test_a_session_that_is_left_open_is_idle_and_not_busy():
    profile = profile_of(Log().query(scan()).idle(3600).end())
    assert profile.rows[0].kind == "idle" and profile.busy_ms < 20_000


def test_a_log_with_no_sql_or_no_metrics_says_what_is_missing():
    profile = profile_of(shared("corpus/logs/spark-v1-failed-job"))
    assert profile.rows and len(profile.missing) == 2


@pytest.mark.parametrize(
    ("log", "kind", "label"),
    [
        ("workloads/logs/dataproc-q72.zstd", "query", "join catalog_sales with inventory on cs_item_sk"),
        ("workloads/logs/fanout-asis.zstd", "query", "join lineitem with partsupp on l_partkey"),
        ("workloads/logs/features-asis.zstd", "driver", "work through 750,000 collected rows in the program"),
        ("corpus/logs/databricks-rollover.zip", "driver", "commit the write to default.dec_tbl_a"),
    ],
)
def test_the_largest_row_says_what_the_work_is(log, kind, label):
    row = profile_of(shared(log)).rows[0]
    assert (row.kind, row.label) == (kind, label)


def test_a_scan_whose_filter_keeps_no_row_still_has_its_time():
    query = profile_of(shared("workloads/logs/csv_etl-asis.zstd"), query_id=2).query
    assert query.description == "count"
    assert max(query.plan, key=lambda line: line.time_ms or 0).name == "Scan csv"


def test_a_plan_has_the_rows_that_spark_counted_and_its_heavy_path():
    plan = profile_of(shared("workloads/logs/fanout-asis.zstd"), query_id=0).query.plan
    (join,) = [line for line in plan if line.name == "BroadcastHashJoin"]
    assert (join.rows_in, join.rows_out, join.detail) == (
        3_906_061 + 400_000,
        15_624_244,
        "with partsupp on l_partkey",
    )
    assert join.is_on_heavy_path and join.basis == "estimated"
    scans = {line.detail.rpartition("/")[2]: line for line in plan if line.name == "Scan parquet"}
    assert (scans["lineitem.parquet"].time_ms, scans["lineitem.parquet"].basis) == (1392, "measured")
    assert not scans["partsupp.parquet"].is_on_heavy_path
