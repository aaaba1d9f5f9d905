"""Applications that run for days: what is judged, what is listed, and what stays columns."""

import json
import random

import pytest

import sparksleuth
from sparksleuth.encoding import to_builtins
from sparksleuth.eventlog import chunks
from sparksleuth.model import typical
from sparksleuth.report import abridging
from tests.support.logs import Log, error, load_bytes, node, scan


@pytest.fixture(autouse=True)
def fewer_are_judged(monkeypatch):
    monkeypatch.setattr(typical, "ALL_UP_TO", 1)


def write(table):
    text = f"Execute InsertIntoHadoopFsRelationCommand s3://lake/out_{table}, false, Parquet"
    return node("Execute InsertIntoHadoopFsRelationCommand", text, scan(f"db.{table}"))


def server(
    count, name=lambda number: "t" + "".join("ghjkmnpqrs"[int(digit)] for digit in str(number)), **stage
):
    log = Log()
    for number in range(count):
        log.query(write(name(number)), stage or {"task_s": [5 + number % 7 / 100] * 8})
    return log


@pytest.fixture(scope="module")
def skewed():
    return server(1500, task_s=[5] * 7 + [200]).end().load()


def test_a_report_stays_small_and_says_what_it_left_out(skewed):
    analysis = sparksleuth.analyze(skewed)
    whole = sparksleuth.analyze(skewed, view=sparksleuth.View(unabridged=True)).to_dict()
    report = analysis.to_dict()
    assert len(json.dumps(report, indent=2)) < 1_000_000 < len(json.dumps(whole, indent=2))
    assert "omitted" not in whole and (report["verdict"], report["summary"]) == (
        whole["verdict"],
        whole["summary"],
    )
    assert len(report["metrics"]["stages"]) + report["omitted"]["metricsStages"] == 1500
    assert len(report["writeTargets"]["writes"]) + report["omitted"]["writes"] == 1500
    assert to_builtins(analysis.findings) == whole["findings"]
    assert "--unabridged gives them whole" in analysis.to_markdown()


def test_the_most_severe_findings_stay(monkeypatch):
    monkeypatch.setattr(abridging, "FINDINGS_BYTES", 1)
    analysis = sparksleuth.analyze(server(3, task_s=[5] * 7 + [200]).end().load())
    (kept,) = analysis.report.findings
    assert kept.saving_ms == max(
        each.saving_ms for each in analysis.findings if each.impact_band == "critical"
    )
    assert analysis.report.omitted["findings"] == len(analysis.findings) - 1 > 0


def test_each_kind_of_write_is_listed_before_any_repeat():
    log = Log()
    for _ in range(150):
        log.query(write("often"))
    writes = sparksleuth.analyze(log.query(write("once")).end().load()).report.write_targets["writes"]
    assert (len(writes), writes[-1]["target"]) == (100, "s3://lake/out_once")


def test_work_that_was_left_out_is_never_called_clean():
    analysis = sparksleuth.analyze(server(1500).end().load())
    assert analysis.verdict.title == "Nothing found in its longest work"
    assert "spread over 1,500 pieces of work" in analysis.verdict.summary[1]
    assert "the 300 shortest" in analysis.checks.not_run["spill"]
    assert "the 1,100 shortest" in analysis.checks.not_run["smallFiles"]
    assert not analysis.report.summary.clean


def test_advice_is_inconclusive_if_it_finds_nothing_in_the_work_that_was_judged():
    advice = sparksleuth.advise(server(1500).end().load())
    assert not advice.conclusive and "the 1,100 shortest" in advice.caveats[0]


def test_a_run_with_not_many_more_is_judged_whole(monkeypatch):
    monkeypatch.undo()
    assert sparksleuth.analyze(server(500).end().load()).verdict.title == "No cheap win"


def test_a_loop_counts_the_rounds_that_no_rule_judged_too():
    assert (
        " 500 times"
        in sparksleuth.analyze(server(500, "t{}".format, task_s=[0.5]).end().load()).verdict.title
    )


def test_a_short_stage_that_failed_and_a_long_one_are_both_judged(monkeypatch):
    monkeypatch.setattr(typical, "MOST_STAGES", 5)
    log = server(20).stage([1], end=error(), failure="boom").query(scan(), {"task_s": [5] * 7 + [900]})
    found = {(each.type, each.stage_id) for each in sparksleuth.analyze(log.end().load()).findings}
    assert found >= {("stageFailed", 20), ("straggler", 21)}


def test_an_absolute_budget_sees_the_stages_that_no_rule_judged(monkeypatch):
    monkeypatch.setattr(typical, "MOST_STAGES", 5)
    run = server(20).stage([0.01] * 7 + [0.3]).end().load()
    assert sparksleuth.analyze(run, budgets=sparksleuth.Budgets(max_skew_ratio=10)).exit_status == 1


def test_the_batches_of_a_stream_stay_columns():
    log, dice = Log(), random.Random(1)
    for batch in range(3000):
        plan = node(
            "WriteToDataSourceV2", f"WriteToDataSourceV2 MicroBatchWrite[epoch: {batch}, writer: W]", scan()
        )
        log.query(
            plan, {"task_s": [dice.randint(400, 500) / 1000]}, description=f"runId = a\nbatch = {batch}"
        )
        log.now += 500
    report = sparksleuth.analyze(run := log.end().load()).report
    assert [row["taskCount"] for row in report.metrics["stages"].values()] == [3000]
    assert max(len(table._records) for table in (run.jobs, run.stages, run.queries)) < 300


def test_where_chunks_end_changes_nothing(monkeypatch):
    text = server(40).query(scan(), {}, {}, conf={"spark.jdbc.password": "db.tk"}).end().text()
    whole = sparksleuth.analyze(load_bytes(text)).to_dict()
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3001)
    assert sparksleuth.analyze(load_bytes(text)).to_dict() == whole


def test_a_grouping_expression_is_named_by_its_columns():
    made = node("Project", "Project [a#1L, (day#2L % 7) AS _groupingexpression#9L]", scan())
    text = "HashAggregate(keys=[_groupingexpression#9L], functions=[sum(a#1L)])"
    run = Log().query(node("HashAggregate", text, made, metrics={"number of output rows": 7})).end().load()
    assert sparksleuth.profile(run, query=0).query.plan[0].detail == "day"


def fail(log, table, message):
    failed = {"task_s": [1], "end": error(message), "failure": f"Job aborted due to stage failure: {message}"}
    return log.query(write(table), failed, error=message)


def test_a_server_has_one_step_for_each_cure_and_one_for_its_time():
    log = Log()
    fail(log, "rare", "the vendor said no")
    fail(log, "rarer", "something else")
    for table in "abcde":
        fail(log, table, f"[DIVIDE_BY_ZERO] Division by zero in {table}")
    for number, table in enumerate("fgh"):
        fail(log, table, f"ticket {number} has expired")
    log.query(write("hot"), {"task_s": [5] * 7 + [900], "read_mb": [10] * 7 + [4000]})
    commonest, unknown, slow = sparksleuth.analyze(log.end().load()).verdict.steps
    assert "try_divide" in commonest.remedy and "holds in 4 more places" in commonest.fact
    assert "ticket 0" in unknown.fact and "holds in 2 more places" in unknown.fact
    assert slow.type == "skew"


def test_a_step_says_that_its_count_is_only_of_what_was_judged(skewed):
    assert "holds in at least 1,199 more places" in sparksleuth.analyze(skewed).verdict.steps[0].fact


@pytest.mark.parametrize(("read_mb", "type"), [([10] * 7 + [90], "skew"), (0, "straggler")])
def test_a_fault_in_each_of_many_small_queries_is_the_first_step(read_mb, type):
    run = server(300, task_s=[5] * 7 + [40], read_mb=read_mb).end().load()
    step = sparksleuth.analyze(run).verdict.steps[0]
    assert (step.type, step.saving_ms > run.busy_ms / 2) == (type, True)
    assert "holds in 299 more places" in step.fact
