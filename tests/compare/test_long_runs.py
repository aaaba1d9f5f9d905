"""Streams and servers: the verdict, the bounded pairing, and lists that are cut while budgets read all."""

from datetime import UTC, datetime
from functools import cache

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from sparksleuth import Budgets, compare_runs, profile
from sparksleuth.compare import sides
from sparksleuth.compare.keys import Both, in_order, tied
from sparksleuth.report import abridging
from sparksleuth.report.builder import View
from tests.compare.test_alignment import (
    ROWS,
    check_each_stage_is_in_one_place,
    pairs,
    queries,
    reading,
    run_of,
)
from tests.support.logs import Log, load_bytes, node
from tests.support.needs import REPOSITORY
from tests.support.repeats import repeated

PROGRESS = "org.apache.spark.sql.streaming.StreamingQueryListener$QueryProgressEvent"
STAGE_BUDGET = Budgets(stage_regression={"executorRunTime": 20})
WALL_BUDGET = Budgets(max_regression_pct=10)
EVERY_BUDGET = Budgets(
    regression=dict.fromkeys(["wallClock", "executorRunTime", "executorCpuTime", "allocatedCoreHours"], 10),
    stage_regression={"executorRunTime": 10},
)


@cache
def stream(
    batches,
    task_ms=200,
    rows=1000,
    later_ms=None,
    trigger_ms=1000,
    cold=0,
    set_up_s=0,
    stops=False,
    executors=2,
):
    """Each batch has its own literal, as with a watermark. `later_ms` holds from batch 120 on."""
    log = Log(executors=executors)
    if set_up_s:
        log.stage([set_up_s])
    for number in range(batches):
        start_ms, took_ms = log.now, later_ms if later_ms and number >= 120 else task_ms
        took_ms *= 4 if number < cold else 1
        description = f"\nid = 5b1f6a52\nrunId = 77aa00bb\nbatch = {number}"
        log.query(reading(literal=number), {"task_s": [took_ms / 1000]}, description=description)
        progress = {
            "runId": "77aa00bb",
            "timestamp": datetime.fromtimestamp(start_ms / 1000, UTC).isoformat(timespec="milliseconds"),
            "durationMs": {"triggerExecution": took_ms, "addBatch": took_ms},
            "sources": [{"numInputRows": rows}],
        }
        log.add(PROGRESS, {"progress": progress})
        log.now = max(log.now, start_ms + trigger_ms)
    if stops:
        log.add(PROGRESS.replace("Progress", "Terminated"), {"id": "5b1f6a52", "runId": "77aa00bb"})
    return log.end().load()


@pytest.fixture(params=[False, True], ids=["every plan read", "bounded"])
def either_way(request, monkeypatch):
    if request.param:
        bound(monkeypatch)


def bound(monkeypatch, most_shaped=3):
    monkeypatch.setattr(sides, "LONG_FROM_QUERIES", 0)
    monkeypatch.setattr(sides, "MOST_SHAPED", most_shaped)


def test_twice_as_many_batches_are_no_regression(either_way):
    result = compare_runs(stream(120), stream(240), budgets=STAGE_BUDGET)
    comparison = result.comparison
    assert (comparison.verdict.tone, comparison.confidence, result.exit_status) == ("same", "ok", 0)
    assert comparison.changes == comparison.moved_stages == [] and comparison.comparability.plan.equal
    assert "120 batches and the candidate 240" in repr(result) and "Up" not in repr(result)
    assert "regression" not in {metric.direction for metric in comparison.metrics}


def test_slower_batches_are_worse_though_the_trigger_keeps_the_wall_clock(either_way):
    result = compare_runs(stream(120), stream(120, task_ms=260), budgets=STAGE_BUDGET)
    verdict = result.comparison.verdict
    assert (verdict.title, verdict.tone) == ("The candidate's batches are slower (+30.0%)", "worse")
    # Each grew by less than jitter, but not all of them together.
    assert result.exit_status == 1 and "on average" in result.budgets[0].detail


def test_batches_that_have_no_pair_are_still_judged(either_way):
    assert compare_runs(stream(120), stream(240, later_ms=400), budgets=STAGE_BUDGET).exit_status == 1


def judged(base, cand, budgets=WALL_BUDGET):
    result = compare_runs(base, cand, budgets=budgets)
    return result.comparison.verdict.tone, result.exit_status


@pytest.mark.parametrize("trigger_ms", [0, 1000])
@pytest.mark.parametrize("counts", [(8, 24), (24, 8), (20, 21), (120, 240), (240, 120)])
def test_a_stream_is_judged_by_its_batches_however_long_it_ran(counts, trigger_ms):
    base = stream(counts[0], trigger_ms=trigger_ms, cold=3)
    assert judged(base, stream(counts[1], trigger_ms=trigger_ms, cold=3), EVERY_BUDGET) == ("same", 0)
    slower = compare_runs(base, stream(counts[1], 240, trigger_ms=trigger_ms, cold=3), budgets=EVERY_BUDGET)
    assert slower.comparison.verdict.title == "The candidate's batches are slower (+20.0%)"
    assert [each.status for each in slower.budgets[:2]] == ["violation"] * 2
    assert "a stream's batches" in slower.budgets[0].detail


def test_slower_batches_behind_the_same_trigger_violate_the_wall_clock_budget():
    assert judged(stream(20), stream(20, 300)) == ("worse", 1)


def test_a_change_in_every_batch_is_told_once():
    runs = (REPOSITORY / f"tests/fixtures/performance/slow_stream{twin}.zstd" for twin in (".cured", ""))
    told = [change for change in compare_runs(*runs).comparison.changes if "in Project" in change.summary]
    assert len(told) == 1 and "repeats of it" in told[0].summary


def test_a_stream_that_slows_only_late_is_caught():
    assert judged(stream(120), stream(240, later_ms=400)) == ("worse", 1)


def test_the_title_and_the_budget_quote_the_same_batches():
    result = compare_runs(stream(160), stream(160, later_ms=600), budgets=WALL_BUDGET)
    assert result.comparison.verdict.title == "The candidate's batches are slower (+100.0%)"
    assert "after the first 80, grew 100.0%" in result.budgets[0].detail


@pytest.mark.parametrize(
    ("task_ms", "rows", "status"),
    [(200, 2000, 0), (300, 2000, 3), (600, 2000, 1), (100, 500, 0), (200, 500, 3), (300, 500, 1), (50, 0, 3)],
)
def test_batches_of_another_size_must_give_the_same_result_for_a_row(task_ms, rows, status):
    assert judged(stream(20), stream(30, task_ms, rows))[1] == status


def test_a_live_stream_that_reads_the_same_rows_in_slower_batches_is_no_backfill():
    assert judged(stream(40, trigger_ms=0), stream(20, 400, 2000, trigger_ms=0)) == ("mixed", 3)


def test_a_stream_that_ended_early_or_ran_too_little_is_inconclusive():
    assert judged(stream(24, stops=True), stream(8, stops=True)) == ("same", 0)
    assert judged(stream(24, stops=True), stream(8)) == ("unknown", 3)
    assert judged(stream(24), stream(3)) == judged(stream(3), stream(24)) == ("unknown", 3)


def test_work_before_a_stream_is_still_judged():
    result = compare_runs(stream(60, set_up_s=1), stream(90, set_up_s=9), budgets=WALL_BUDGET)
    assert result.exit_status == 1 and "before and after the stream" in result.budgets[0].detail


def test_a_stream_costs_the_cores_that_it_holds():
    budgets = Budgets(regression={"allocatedCoreHours": 10})
    result = compare_runs(stream(40), stream(8, executors=8), budgets=budgets)
    title = "The number of cores held is up 300.0%, with no change in a batch's time"
    assert (result.comparison.verdict.title, result.exit_status) == (title, 1)


def test_real_streams_go_by_their_batches():
    folder = REPOSITORY / "tests" / "fixtures" / "performance"
    assert judged(folder / "slow_stream.cured.zstd", folder / "slow_stream.zstd") == ("worse", 1)


@pytest.mark.parametrize("name", ["healthy_iterations", "healthy_etl"])
def test_a_batch_job_that_runs_more_rounds_is_still_caught(name, either_way):
    log = zstandard.open(REPOSITORY / "tests" / "fixtures" / "performance" / f"{name}.zstd").read()
    assert judged(load_bytes(repeated(log, 2)), load_bytes(repeated(log, 4))) == ("worse", 1)


def test_larger_batches_may_take_longer_and_a_backfill_goes_by_its_wall_clock():
    assert compare_runs(stream(120), stream(120, 260, rows=2000)).comparison.verdict.tone == "mixed"
    backfills = stream(240, trigger_ms=0), stream(120, 260, rows=2000, trigger_ms=0)
    result = compare_runs(*backfills, budgets=Budgets(max_regression_pct=0))
    assert (result.comparison.verdict.tone, result.exit_status) == ("better", 0)


def server(seconds, columns=None, literal="1", up_s=5000, name="nightly", verb="select", stack=""):
    log = Log(name=name)
    end_ms = log.now + 1000 * up_s
    for column, task_s in zip(columns or map("c{}".format, range(len(seconds))), seconds, strict=True):
        log.query(
            reading(column, literal=literal),
            {"task_s": [task_s]},
            description=f"{verb} {column}",
            stack=stack,
        )
    log.now = max(log.now, end_ms)
    return log.end().load()


THRIFT_STACK = "org.apache.spark.sql.hive.thriftserver.SparkExecuteStatementOperation$$anon$2$$anon$3.run("


@pytest.mark.parametrize(
    "kind", [{"name": "Thrift JDBC/ODBC Server"}, {"stack": THRIFT_STACK}], ids=["by name", "by its stack"]
)
@pytest.mark.parametrize("counts", [(12, 36), (36, 12), (12, 12)])
def test_a_server_is_judged_by_the_queries_that_both_runs_have(counts, kind, either_way):
    base = server([2] * counts[0], **kind)
    assert judged(base, server([2] * counts[1], **kind), EVERY_BUDGET) == ("same", 0)
    slower = compare_runs(base, server([3] * counts[1], **kind), budgets=EVERY_BUDGET)
    assert slower.comparison.verdict.title == "The candidate's queries are slower (+50.0%)"
    assert [each.status for each in slower.budgets[:2]] == ["violation"] * 2


def test_the_time_between_the_queries_of_a_server_is_idle_under_any_name():
    def kinds(stack):
        log = Log(name="reports")
        for column in "ab":
            log.query(reading(column), {"task_s": [1]}, stack=stack)
            log.now += 600_000
        return {row["kind"]: row["wallClockMs"] for row in profile(log.end().load()).to_dict()["rows"]}

    assert kinds(THRIFT_STACK)["idle"] > 1_100_000 > kinds("")["idle"]


def test_what_only_looks_like_a_server_is_not_excused_more_work():
    def overlapping(seconds):
        run = server(seconds, up_s=0)
        run.queries.end_ms[:-1] += 500
        return run

    assert judged(overlapping([2] * 36), overlapping([3] * 12)) == ("worse", 1)
    assert judged(overlapping([2] * 12), overlapping([2] * 36)) == ("worse", 1)  # it may be a pool of threads
    assert judged(server([2] * 12), server([2] * 12, up_s=9000)) == ("worse", 1)  # or a driver that waits


def test_a_sql_script_with_more_statements_is_no_server():
    assert judged(server([2] * 12, up_s=0), server([2] * 36, up_s=0)) == ("worse", 1)


def test_a_server_that_slows_only_in_further_repeats_is_caught():
    base = server([2] * 12, "ab" * 6, stack=THRIFT_STACK)
    assert judged(base, server([2] * 12 + [6] * 12, "ab" * 12, stack=THRIFT_STACK)) == ("worse", 1)


def test_servers_with_little_in_common_are_inconclusive(monkeypatch):
    bound(monkeypatch)
    assert judged(server([1] * 10, "abcdefghij"), server([1] * 10, "aklmnopqrs")) == ("unknown", 3)
    unasked, asked = (server(seconds, name="Spark Connect server") for seconds in ([], [1]))
    assert judged(unasked, asked, EVERY_BUDGET) == judged(asked, unasked, EVERY_BUDGET) == ("unknown", 3)


def test_slower_queries_pass_no_budget_in_a_long_run_that_may_be_a_server(monkeypatch):
    bound(monkeypatch)
    assert judged(server([20] * 12, verb="collect"), server([30] * 12, verb="collect")) == ("worse", 3)


def test_one_costly_query_that_regressed_leads_the_verdict_on_a_server(monkeypatch):
    bound(monkeypatch)
    base, cand = server([1] * 20 + [40] + [1] * 20), server([1] * 20 + [100] + [1] * 20, literal="2")
    verdict = compare_runs(base, cand).comparison.verdict
    assert (verdict.title, verdict.tone) == ("Query 20 is 1 min slower", "worse")
    assert verdict.sentences[1].startswith("Stage 20")
    assert "select c20" not in repr(compare_runs(base, cand, redact=True))


def test_a_server_whose_queries_move_both_ways_has_not_regressed(monkeypatch):
    bound(monkeypatch)
    assert compare_runs(server([40, 100] * 5), server([100, 40] * 5)).comparison.verdict.tone == "same"


def test_the_repeats_of_a_query_add_up(monkeypatch):
    bound(monkeypatch)
    columns = ["a", "b"] * 10
    verdict = compare_runs(server([2, 50] * 10, columns), server([5, 50] * 10, columns)).comparison.verdict
    assert verdict.title == "Query 0 with its 9 repeats is 30.0 s slower"


def test_the_few_queries_that_come_back_are_compared_among_many_that_do_not(monkeypatch):
    bound(monkeypatch)
    base, cand = server([40] + [1] * 9, "abcdefghij"), server([100] + [1] * 9, "aklmnopqrs")
    comparison = compare_runs(base, cand).comparison
    assert comparison.verdict.title == "Query 0 is 1 min slower"
    assert "9 queries have no pair" in comparison.changes[0].summary


def test_a_query_that_was_cheap_until_its_plan_changed_is_among_those_that_are_read(monkeypatch):
    def run(others, plan, task_s):
        log = Log()
        for column in others:
            log.query(reading(column), {"task_s": [5]}, description=f"select {column}")
        return log.query(plan, {"task_s": [task_s]}, description="the report").end().load()

    bound(monkeypatch, most_shaped=1)
    limited = node("Limit", "Limit 5", reading("z"), metrics=ROWS)
    comparison = compare_runs(run("abc", reading("z"), 1), run("def", limited, 100)).comparison
    assert pairs(comparison) == [("b3-c3", "aligned")]


def test_more_edited_queries_than_can_be_read_pair_by_their_place(monkeypatch):
    def run(edit):
        plans = [reading(f"c{n}{edit * (n % 2)}") for n in range(20)]
        return run_of(*plans)

    bound(monkeypatch)
    comparison = compare_runs(run(""), run("x")).comparison
    assert [id for id, _ in pairs(comparison)] == [f"b{n}-c{n}" for n in range(20)]


def test_the_repeats_of_an_edited_query_follow_the_one_that_was_aligned(monkeypatch):
    bound(monkeypatch, most_shaped=1)
    base = run_of(*(reading(literal=n) for n in range(30)))
    cand = run_of(*(node("Limit", "Limit 5", reading(literal=n), metrics=ROWS) for n in range(30)))
    assert pairs(compare_runs(base, cand).comparison) == [(f"b{n}-c{n}", "aligned") for n in range(30)]


def test_a_budget_reads_the_pairs_that_are_not_listed(monkeypatch):
    monkeypatch.setitem(abridging.MOST, "stagePairs", 2)
    runs = server([100, 1, 100, 100]), server([110, 2, 101, 111])
    result = compare_runs(*runs, budgets=STAGE_BUDGET)
    assert [id for id, _ in pairs(result.comparison)] == ["b0-c0", "b3-c3"]
    assert result.to_dict()["comparison"]["unlisted"] == {"stagePairs": 2}
    assert result.exit_status == 1 and "1 of 4 stage pairs: b1-c1" in result.budgets[0].detail
    assert "Stages: 4 paired" in result.to_markdown()
    assert all("Not listed: 2 stage pairs" in text for text in (result.to_markdown(), result.to_html()))
    whole = compare_runs(*runs, view=View(unabridged=True)).to_dict()["comparison"]
    assert len(whole["stagePairs"]) == 4 and "unlisted" not in whole


def test_the_pairs_give_way_until_the_output_fits(cli, tmp_path, monkeypatch):
    log = Log()
    for _ in range(100):
        log.stage([1])
    path = log.end().write(tmp_path / "log")
    limit = len(cli("compare", path, path).out) - 50_000
    monkeypatch.setattr(abridging, "DOCUMENT_BYTES", limit)
    result = cli("compare", path, path)
    comparison = result.json["comparison"]
    assert limit - 5000 < len(result.out) <= limit
    assert len(comparison["stagePairs"]) + comparison["unlisted"]["stagePairs"] == 100
    assert len(cli("compare", path, path, "--unabridged").json["comparison"]["stagePairs"]) == 100


@given(queries, queries)
def test_each_stage_of_a_long_run_is_in_exactly_one_place(before, after):
    with pytest.MonkeyPatch.context() as monkeypatch:
        bound(monkeypatch, most_shaped=1)
        check_each_stage_is_in_one_place(before, after)


keys = st.lists(st.integers(0, 5), max_size=12)


@given(keys, keys)
def test_equal_keys_pair_in_order(left, right):
    spare, expected = list(enumerate(right)), []
    for row, key in enumerate(left):
        if partner := next((each for each in spare if each[1] == key), None):
            spare.remove(partner)
            expected.append((row, partner[0]))
    assert list(zip(*in_order(Both(np.array(left, int), np.array(right, int))), strict=True)) == expected


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=12))
def test_places_share_a_number_exactly_where_links_tie_them(links):
    groups = []
    for left, right in links:
        touched = [group for group in groups if {left, 8 + right} & group]
        groups = [group for group in groups if group not in touched] + [{left, 8 + right}.union(*touched)]
    numbers = np.concatenate(tied(Both(*np.array(links, int).reshape(-1, 2).T), 8, 8))
    found = [np.flatnonzero(numbers == number).tolist() for number in set(numbers) - {-1}]
    assert sorted(found) == sorted(map(sorted, groups))
