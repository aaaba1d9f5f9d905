import pytest

import sparksleuth
from sparksleuth.api.comparison import compare_runs
from sparksleuth.compare.options import CompareOptions
from tests.support.logs import Log, error, node, scan

PARTITIONS = "spark.sql.shuffle.partitions"


def job(seconds=10, conf=None, executors=2, name="nightly", tasks=8, idle=0, **second):
    log = Log(conf, executors=executors, name=name).stage([10] * 8, name="load at a.py:1", input_mb=100)
    return log.idle(idle).stage(second.pop("task_s", [seconds] * tasks), name="save at a.py:2", **second)


def compared(base, cand, **options):
    return compare_runs(base.end().load(), cand.end().load(), options=CompareOptions(**options)).comparison


def metric(comparison, key):
    return next(row for row in comparison.metrics if row.key == key)


@pytest.mark.parametrize(
    ("seconds", "tone", "title"),
    [
        (10.4, "same", "No change in wall clock beyond the noise band of 2%"),
        (10.5, "worse", "The candidate is 500 ms slower (+2.5%)"),
        (5, "better", "The candidate is 5.0 s faster (-25.0%)"),
    ],
)
def test_the_wall_clock_sets_the_tone(seconds, tone, title):
    verdict = compared(job(), job(seconds)).verdict
    assert (verdict.tone, verdict.title) == (tone, title)


def test_the_noise_band_can_be_widened():
    comparison = compared(job(), job(11), noise_band=0.1)
    wall = metric(comparison, "wallClock")
    assert (comparison.verdict.tone, wall.direction, wall.within_noise, wall.delta) == (
        "same",
        "regression",
        True,
        1000,
    )


def test_failed_jobs_come_before_speed():
    failed = job(1, failure="Job aborted", end=error())
    assert compared(job(), failed).verdict.title == "1 of 2 jobs failed in the candidate"
    assert compared(job(), job(1, failure="Job aborted")).verdict.tone == "worse"
    assert compared(job(1, failure="Job aborted"), job()).verdict.tone == "better"


def test_a_cut_off_log_is_unknown_and_its_missing_stages_were_not_removed():
    comparison = compare_runs(
        job().end().load(), Log().stage([10] * 8, name="load at a.py:1").load()
    ).comparison
    assert (comparison.verdict.tone, comparison.moved_stages) == ("unknown", [])
    assert comparison.verdict.sentences[0] == "The baseline's log covers 20.0 s and the candidate's 10.0 s."
    assert metric(comparison, "wallClock").direction == "unavailable"
    assert comparison.job_outcomes.candidate.incomplete


def test_fewer_cores_for_the_same_work_is_equivalent_and_tied_to_the_cluster():
    comparison = compared(job(), job(executors=1))
    (change,) = comparison.changes
    assert (comparison.verdict.tone, change.kind, change.stage_ids) == ("equivalent", "cluster", [0, 1])


def test_faster_on_a_dearer_cluster_is_mixed():
    assert compared(job(), job(8, {"spark.executor.instances": "8"}, executors=8)).verdict.tone == "mixed"


@pytest.mark.parametrize(
    ("seconds", "executors", "tone", "title"),
    [
        (10, 8, "worse", "Core time held is up 300.0%, with no change in wall clock"),
        (10, 1, "better", "Core time held is down 50.0%, with no change in wall clock"),
        (11, 8, "worse", "The candidate is 1.0 s slower (+10.0%), and core time held is up 340.0%"),
        (9, 8, "mixed", "The candidate is 1.0 s faster (-10.0%), but core time held is up 260.0%"),
    ],
)
def test_the_title_names_a_cost_that_the_wall_clock_does_not_tell(seconds, executors, tone, title):
    cand = Log({"spark.executor.instances": str(executors)}, executors=executors).stage([seconds] * 4)
    verdict = compared(Log().stage([10] * 4), cand).verdict
    assert (verdict.tone, verdict.title) == (tone, title)


def test_far_more_task_time_on_the_same_cores_leads_the_title():
    verdict = compared(Log().stage([10] * 2), Log().stage([10] * 8)).verdict
    assert (verdict.tone, verdict.title) == ("worse", "Task time is up 300.0%, with no change in wall clock")


def test_a_setting_is_tied_to_the_stage_that_bears_its_mark_and_to_no_other():
    cand = job(40, {PARTITIONS: "2", "spark.ui.retainedJobs": "5"}, tasks=2, read_mb=40)
    comparison = compared(job(read_mb=10), cand)
    assert [(c.summary, c.stage_ids) for c in comparison.changes] == [
        (f"{PARTITIONS} went from 200 to 2", [1]),
        ("spark.ui.retainedJobs is now 5", []),
    ]
    assert f"{PARTITIONS} went from 200 to 2, which shows in stage 1." in comparison.verdict.sentences


def test_a_setting_made_in_the_session_is_found():
    def run(tasks):
        stage = {"task_s": [80 / tasks] * tasks, "read_mb": 1}
        return Log().query(
            scan(), stage, conf={PARTITIONS: str(tasks), "spark.my.password": f"hunter{tasks}"}
        )

    comparison = compared(run(8), run(2))
    assert [(c.summary, c.stage_ids) for c in comparison.changes] == [
        (f"{PARTITIONS} went from 8 to 2 in the session", [0])
    ]
    assert comparison.comparability.conf.equal is False


def test_more_input_is_tied_to_the_stage_that_read_it_and_is_no_cost():
    comparison = compared(job(input_mb=100), job(30, input_mb=300))
    (change,) = comparison.changes
    assert (change.summary, change.stage_ids) == ("The input grew from 1.6 GiB to 3.1 GiB (+100.0%)", [1])
    assert metric(comparison, "inputBytes").direction == "neutral"
    assert not any(
        "input" in sentence for sentence in comparison.verdict.sentences if sentence.startswith("Up")
    )


def test_reading_that_is_gathered_into_one_stage_is_no_more_input():
    apart = Log().stage(input_mb=100).stage(input_mb=100).stage(input_mb=100)
    assert not compared(apart, Log().stage([30] * 8, input_mb=300)).changes


def test_another_join_is_named():
    def run(join, seconds):
        plan = node(join, f"{join} [id#1L], [id#2L], Inner", scan(), scan("db.b"), metrics={"rows": 1})
        return Log().query(plan, {"task_s": [seconds] * 8})

    (change,) = compared(run("BroadcastHashJoin", 1), run("SortMergeJoin", 9)).changes
    assert change.summary == "Query 0 has another plan, with SortMergeJoin instead of BroadcastHashJoin"
    assert change.stage_ids == [0]


def test_time_on_the_driver_is_not_blamed_on_a_stage():
    comparison = compared(job(), job(idle=30))
    assert (comparison.verdict.tone, comparison.moved_stages) == ("worse", [])
    assert comparison.verdict.sentences[0].startswith("The driver took 30.0 s, against 0 ms before, to ")


def test_a_gap_that_many_stages_share_is_not_pinned_on_one():
    def run(seconds):
        log = Log()
        for _ in range(200):
            log.stage([seconds])
        return log

    sentences = compared(run(1), run(2)).verdict.sentences
    assert sentences[1] == "No one stage is the cause: 200 took longer, by 3 min 20 s in all."


def test_one_hot_task_is_told_from_a_stage_that_is_slower_throughout():
    (stage,) = compared(job(), job(task_s=[10] * 7 + [60])).moved_stages
    assert (stage.pair_id, stage.notes) == ("b1-c1", ["slowest task 10.0 s to 1 min"])


def test_settings_that_differ_on_every_run_or_are_ignored_or_secret_are_not_listed():
    def run(n):
        return job(
            conf={"spark.driver.port": n, "spark.my.day": n, "spark.my.pin": n, "spark.a.token": f"t0p{n}"}
        )

    comparison = compared(run("1"), run("2"), ignore_conf=[r"\.day$"], conf_redact_regex="pin")
    conf = comparison.comparability.conf
    assert (conf.equal, conf.differences) == (False, [])
    assert (conf.ignored_keys, conf.withheld_keys) == (
        ["spark.driver.port", "spark.my.day"],
        ["spark.a.token", "spark.my.pin"],
    )
    assert compared(run("1"), run("2"), ignore_conf=[r"\.my\."]).comparability.conf.equal


def test_confidence():
    assert (compared(job(), job()).confidence, compared(job(), job()).reason) == ("ok", None)
    assert "names differ" in compared(job(), job(name="other")).reason
    assert compared(Log(), Log()).confidence == "insufficient"


def test_a_finding_is_the_same_in_a_paired_stage_whatever_its_id():
    def run(*spills_mb, first=False):
        log = Log().stage([1], name="head at a.py:1") if first else Log()
        for name, spill_mb in zip(("load", "save"), spills_mb, strict=True):
            log.stage([10] * 8, name=f"{name} at a.py:1", spill_mb=spill_mb)
        return log

    def spills(rows):
        return [(row.delta, row.stages) for row in rows if row.type == "spill"]

    shifted = compared(run(4000, 0), run(4100, 0, first=True)).findings
    assert spills(shifted.introduced) == spills(shifted.resolved) == []
    moved = compared(run(4000, 0), run(0, 4000)).findings
    assert (spills(moved.introduced), spills(moved.resolved)) == ([(1, [1])], [(-1, [0])])


def test_a_check_that_could_not_run_is_neither_new_nor_resolved():
    idle, unknown = job(idle=100).end().load(), job(idle=100).end().without("ExecutorAdded").load()
    assert "utilization" in {finding.type for finding in sparksleuth.analyze(idle).findings}
    assert not compare_runs(idle, unknown).comparison.findings.resolved
    for runs in ((idle, unknown), (unknown, idle)):
        comparison = compare_runs(*runs).comparison
        assert not [each for each in comparison.verdict.sentences if each.startswith(("New", "Resolved"))]
