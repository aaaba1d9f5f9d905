import pytest
from msgspec.structs import replace

import sparksleuth
from sparksleuth import Budgets, UsageError
from sparksleuth.api.comparison import compare_runs
from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.comparison import Compared
from sparksleuth.compare.document import BandChange, FindingChanges, FindingDelta
from sparksleuth.compare.gate import evaluate_budgets
from sparksleuth.compare.options import CompareOptions
from sparksleuth.compare.regressions import introduced_findings
from tests.support.logs import Log, load_bytes, node

BANDS = ("critical", "warning", "info", "all")


def job(*seconds, **columns):
    log = Log()
    for place, each in enumerate(seconds or [10]):
        log.stage([each] * 8, name=f"{'abcdef'[place]} at a.py:1", **columns)
    return log


def judged(base, cand, **limits):
    runs = [log.end().load() if isinstance(log, Log) else log for log in (base, cand)]
    return compare_runs(*runs, budgets=Budgets(**limits)).budgets


def statuses(results):
    return [result.status for result in results]


@pytest.mark.parametrize(("seconds", "status"), [(5, "pass"), (10.7, "pass"), (10.701, "violation")])
def test_equal_to_the_limit_passes(seconds, status):
    assert statuses(judged(job(), job(seconds), max_regression_pct=7)) == [status]


def test_the_detail_gives_the_figure_and_the_limit_and_tells_them_apart():
    (result,) = judged(job(), job(20), max_regression_pct=10)
    assert (result.name, result.metric) == ("max-regression", "wallClock")
    assert result.detail == "wallClock grew 100.0% (10.0 s to 20.0 s), above budget 10%."
    assert "grew 7.01%" in judged(job(), job(10.701), max_regression_pct=7)[0].detail


def test_any_growth_from_zero_violates():
    assert statuses(judged(job(), job(spill_mb=1), regression={"diskSpill": 1e6})) == ["violation"]
    assert statuses(judged(job(), job(), regression={"diskSpill": 0})) == ["pass"]


def test_results_come_in_a_fixed_order():
    limits = {
        "fail_on_introduced": "all",
        "stage_regression": {"executorRunTime": 1},
        "regression": {"gcTime": 1},
    }
    results = judged(job(), job().load(), max_regression_pct=1, max_spill_gb=1, **limits)
    assert [(result.name, result.metric) for result in results] == [
        ("max-spill", None),
        ("max-regression", "wallClock"),
        ("max-regression", "gcTime"),
        ("max-stage-regression", "executorRunTime"),
        ("fail-on-introduced", None),
        ("run-complete", None),
    ]


EVERY_KIND = {"regression": {"executorRunTime": 10}, "stage_regression": {"executorRunTime": 10}}


@pytest.mark.parametrize(
    ("base", "cand", "expected"),
    [
        (job, lambda: job(1, failure="Job aborted"), ["inconclusive"] * 2),
        (job, lambda: job(20, failure="Job aborted"), ["violation"] * 2),
        (job, lambda: job(1).load(), ["inconclusive"] * 3),
        (job, lambda: job(20).load(), ["violation", "violation", "inconclusive"]),
        (lambda: job().load(), lambda: job(10, 10), ["inconclusive"] * 2),
        (lambda: job().without("TaskEnd"), job, ["inconclusive"] * 2),
        (lambda: load_bytes(job().end().text() + b"{oops\n"), job, ["pass", "pass", "inconclusive"]),
    ],
    ids=["fails fast", "fails slowly", "cut", "cut and over", "baseline cut", "no tasks", "baseline damaged"],
)
def test_missing_evidence_is_never_a_pass(base, cand, expected):
    assert statuses(judged(base(), cand(), **EVERY_KIND)) == expected


@pytest.mark.parametrize("seconds", [1, 60])
def test_a_baseline_that_failed_is_no_measure_of_a_whole_run(seconds):
    (result,) = judged(job(seconds, failure="Job aborted"), job(), max_regression_pct=10)
    assert result.status == "inconclusive" and result.detail.endswith("the baseline failed.")


def test_a_stage_budget_catches_what_the_whole_run_hides_and_names_the_worst_three():
    whole, stages = judged(job(1, 1, 1, 1, 100), job(2, 5, 3, 4, 90), **EVERY_KIND)
    assert (whole.status, stages.status) == ("pass", "violation")
    assert stages.detail.startswith(
        "executorRunTime is above budget 10% in 4 of 5 stage pairs: b1-c1 grew 400.0%"
    )
    assert ["b3-c3" in stages.detail, "b2-c2" in stages.detail, "b0-c0" in stages.detail] == [
        True,
        True,
        False,
    ]


def test_a_few_milliseconds_in_a_long_run_are_jitter_and_in_a_short_one_are_not():
    budget = {"stage_regression": {"executorRunTime": 50}}
    (result,) = judged(job(0.001, 10), job(0.005, 10), **budget)
    assert result.status == "pass" and "1 grew more, but by under 100 ms" in result.detail
    assert statuses(judged(job(0.001, 10), job(0.02, 10), **budget)) == ["violation"]
    assert statuses(judged(job(0.001), job(0.005), **budget)) == ["violation"]


def test_aligned_pairs_count_only_when_named():
    def run(seconds, *more):
        plan = node("Filter", "Filter one two three four five a#1", *more, metrics={"rows": 1})
        return Log().query(plan, {"task_s": [seconds]})

    extra, budget = node("Sort", metrics={"rows": 1}), {"stage_regression": {"executorRunTime": 10}}
    assert statuses(judged(run(1), run(9, extra), **budget)) == ["inconclusive"]
    assert statuses(judged(run(1), run(9, extra), stage_qualities=["Aligned"], **budget)) == ["violation"]


@pytest.mark.parametrize(
    ("introduced", "changed", "fails_on"),
    [
        ("critical", None, {"critical", "warning", "info", "all"}),
        ("info", None, {"info", "all"}),
        (None, ("info", "warning"), {"warning", "info"}),
        (None, ("critical", "warning"), set()),
    ],
)
def test_fail_on_introduced_covers_worse_bands_and_worsening(introduced, changed, fails_on):
    findings = FindingChanges(
        [FindingDelta("gc", "gc", introduced, 0, 1, 1, [])] if introduced else [],
        [],
        [BandChange("gc", "gc", *changed, 1, [])] if changed else [],
    )
    checks = sparksleuth.analyze(job().end().load()).checks
    comparison = replace(compare_runs(checks, checks).comparison, findings=findings)
    compared = Compared(comparison, Alignment(checks.run, checks.run, CompareOptions()))
    judgements = {band: introduced_findings(checks, checks, compared, band)[0] for band in BANDS}
    assert {band for band in BANDS if judgements[band] == "violation"} == fails_on


def test_a_caveat_is_no_introduced_finding_but_its_check_cannot_pass():
    cached = {"RDD ID": 1, "Name": "orders", "Storage Level": {"Use Memory": True}, "Number of Partitions": 8}
    results = {band: judged(job(), job(rdds=[cached]), fail_on_introduced=band)[0] for band in BANDS}
    assert statuses(results.values()) == ["pass", "inconclusive", "inconclusive", "inconclusive"]
    assert "cacheUtilization" in results["all"].detail
    assert statuses(judged(job(rdds=[cached]), job(rdds=[cached]), fail_on_introduced="all")) == ["pass"]


@pytest.mark.parametrize(
    ("base", "cand"),
    [
        (Log, Log),
        (job, lambda: job().without("ExecutorAdded")),
        (job, lambda: job().without("EnvironmentUpdate")),
        (job, lambda: job().add("ApplicationEnd", {"Timestamp": job().now, "ExitCode": 1}).load()),
        (job, lambda: load_bytes(job().end().text() + b"{oops\n")),
    ],
    ids=["no tasks", "no executors", "no settings", "driver died", "damaged"],
)
def test_no_new_finding_is_no_pass_where_the_candidate_could_not_be_checked(base, cand):
    assert judged(base(), cand(), fail_on_introduced="critical")[0].status == "inconclusive"


def test_a_baseline_with_doubled_tasks_hides_no_growth():
    doubled = job().end()
    ends = [event for event in doubled.events if event["Event"].endswith("TaskEnd")]
    doubled.events[-3:-3] = ends
    results = judged(doubled.load(), job(15), regression={"executorRunTime": 10})
    assert (results[-1].name, results[-1].status) == ("run-complete", "inconclusive")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("{}", "sets no limit"),
        ('{"regression": {}}', "sets no limit"),
        (" \r\n", "it is empty"),
        ('// gate\n{"regression": {"wallClock": 1}}', "no comments"),
        ('{"regression": {"wallClock": 1}, "Regression": {"gcTime": 1}}', "given twice"),
        ('{"regression": {"wallClock": "10%"}}', "must be a number"),
        ('{"regression": {"walClock": 1}}', "Unknown regression metric"),
        ('{"wallClock": 1}', "unknown key"),
    ],
)
def test_a_budgets_file_that_would_gate_less_than_it_seems_is_refused(cli, tmp_path, content, problem):
    (tmp_path / "budgets.json").write_text(content)
    result = cli("compare", "no-such-log", "no-such-log", "--budgets", tmp_path / "budgets.json")
    assert result.status == 2 and problem in result.err


def test_what_the_command_line_refuses_is_otherwise_inconclusive():
    budgets = Budgets(regression={"speed": 1, "inputBytes": 1}, fail_on_introduced="severe")
    assert (
        statuses(compare_runs(job().end().load(), job().end().load(), budgets=budgets).budgets)
        == ["inconclusive"] * 3
    )
    for unknown in (replace(budgets, regression=()), replace(budgets, fail_on_introduced=None)):
        with pytest.raises(UsageError, match="Unknown"):
            unknown.refuse_unknown()


def test_a_stage_that_the_baseline_cannot_measure_is_no_pass():
    base = job(10, 10).end()
    base.events.remove([event for event in base.events if event["Event"].endswith("TaskEnd")][-1])
    (result,) = judged(base.load(), job(10, 99), stage_regression={"executorRunTime": 10})
    assert result.status == "inconclusive" and "the baseline's log lacks some tasks" in result.detail


def test_without_a_second_run():
    cand = sparksleuth.analyze(job().end().load()).checks
    budgets = Budgets(fail_on_introduced="critical", **EVERY_KIND)
    assert statuses(evaluate_budgets(cand, budgets)) == ["inconclusive"] * 3


@pytest.mark.parametrize(
    "limits",
    [
        {"max_regression_pct": -1},
        {"max_regression_pct": float("nan")},
        {"regression_metric": "gcTime"},
        {"max_regression_pct": 1, "regression": {"WALLCLOCK": 2}},
        {"stage_regression": [("executorRunTime", 1), ("executorRunTime", 2)]},
        {"stage_regression": {"inputBytes": 1}},
        {"stage_qualities": ["exact"]},
        {"stage_regression": {"executorRunTime": 1}, "stage_qualities": ["fuzzy"]},
    ],
)
def test_mistakes_are_refused(limits):
    with pytest.raises(UsageError):
        Budgets(**limits)


def test_a_candidate_whose_driver_died_between_jobs_passes_nothing_and_is_not_better():
    whole, died = job(10, 10).end().load(), job(10)
    died = died.add("ApplicationEnd", {"Timestamp": died.now, "ExitCode": 1}).load()
    limits = Budgets(regression={"wallClock": 5, "gcTime": 5}, stage_regression={"executorRunTime": 5})
    result = compare_runs(whole, died, budgets=limits)
    assert statuses(result.budgets) == ["inconclusive"] * 3
    verdict = result.comparison.verdict
    assert (verdict.title, verdict.tone) == ("The candidate failed", "worse")
    assert compare_runs(died, whole).comparison.verdict.tone == "better"


def test_an_unknown_stage_metric_is_inconclusive_unless_refused():
    assert statuses(judged(job(), job(), stage_regression={"speed": 5})) == ["inconclusive"]
    with pytest.raises(UsageError, match="speed"):
        Budgets(stage_regression={"speed": 5}).refuse_unknown()
