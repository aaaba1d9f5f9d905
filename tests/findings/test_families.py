"""A fault in a loop, or beside an idle hour, is judged as in one round by all that reads findings."""

import pytest
import zstandard

import sparksleuth
from sparksleuth.findings.checks import run_checks
from sparksleuth.findings.thresholds import Thresholds
from sparksleuth.model.finding import MAX_LISTED_IDS
from sparksleuth.units import HOUR_MS, MIB
from tests.findings.test_invariants import assert_savings_fit, checks_of, text_of
from tests.support.logs import Log, error, node, scan
from tests.support.mcp import in_memory
from tests.support.needs import shared
from tests.support.repeats import repeated, with_idle

ROUNDS = 250
FAULTS = {"skew_join": "skew", "spill": "spill", "straggler": "straggler", "gc_pressure": "gc"}
HOT = {"task_s": [1] * 7 + [30], "read_mb": [10] * 7 + [300]}


@pytest.fixture(scope="module")
def looped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("looped")

    def write(job, rounds=ROUNDS):
        path = folder / f"{job}-{rounds}.zstd"
        if not path.exists():
            path.write_bytes(zstandard.compress(repeated(text_of(f"{job}.zstd"), rounds), 1))
        return path

    return write


def findings_of(log, type):
    return [each for each in run_checks(log.end().load(), Thresholds()).findings if each.type == type]


@pytest.mark.parametrize(("job", "type"), FAULTS.items())
def test_a_fault_in_every_round_is_one_finding_and_the_first_step(job, type, looped, cli):
    once, report = (cli("analyze", looped(job, rounds)).json for rounds in (1, ROUNDS))
    first, step = once["verdict"]["steps"][0], report["verdict"]["steps"][0]
    (finding,) = [each for each in report["findings"] if each["id"] == step["leadFindingId"]]
    assert (finding["type"], finding["impactBand"], finding["count"]) == (type, "critical", ROUNDS)
    assert len(finding["stageIds"]) == MAX_LISTED_IDS and finding["stageIds"][0] == finding["stageId"]
    assert (step["leadFindingId"], step["count"]) == (first["leadFindingId"], ROUNDS)
    assert step["savingMs"] == pytest.approx(ROUNDS * first["savingMs"], rel=0.01)
    assert "in each of 250 rounds" in step["text"]


@pytest.mark.parametrize("job", ["skew_join", "spill", "gc_pressure"])
def test_advice_gains_as_much_in_each_round(job, looped, cli):
    once, advice = (cli("advise", looped(job, rounds), "--format", "json").json for rounds in (1, ROUNDS))
    assert [each["suggested"] for each in advice["changes"]] == [
        each["suggested"] for each in once["changes"]
    ]
    assert advice["expectedGainMs"] == pytest.approx(ROUNDS * once["expectedGainMs"], rel=0.01)
    assert once["expectedGainMs"] > 5000


def test_budgets_see_a_fault_in_a_loop(looped, cli):
    skewed, gate = looped("skew_join"), ("--fail-on-introduced", "critical")
    assert cli("analyze", skewed, "--max-skew", 5).status == 1
    assert cli("compare", looped("skew_join.cured"), skewed, *gate).status == 1
    assert cli("compare", skewed, skewed, *gate).status == 0
    assert cli("compare", looped("skew_join", 3), skewed, *gate).status == 0


@pytest.mark.parametrize(("job", "type"), FAULTS.items())
def test_an_idle_hour_hides_nothing(job, type, tmp_path, cli):
    text, path = text_of(f"{job}.zstd"), tmp_path / "log"
    once = checks_of(text)
    path.write_bytes(with_idle(text, once.run.last_ms, HOUR_MS))
    steps = cli("analyze", path).json["verdict"]["steps"]
    assert steps[0]["type"] == type
    assert steps[0]["savingMs"] == max(each.saving_ms for each in once.findings if each.type == type)
    if type == "skew":
        assert cli("analyze", path, "--max-skew", 5).status == 1
        assert cli("advise", path, "--format", "json").json["expectedGainMs"] == steps[0]["savingMs"]


@pytest.mark.parametrize("redact", [(), ("--redact",)])
def test_the_stage_filter_matches_a_member_past_the_cap(redact, looped, cli):
    last = 3 * (MAX_LISTED_IDS + 5) - 1
    log = looped("skew_join", MAX_LISTED_IDS + 5)
    (found,) = cli("analyze", log, "--type", "skew", "--stage", last, *redact).json["findings"]
    assert last not in found["stageIds"]
    assert cli("analyze", log, "--type", "skew", "--stage", last - 1).json["findings"] == []
    with in_memory("runs") as agent:
        asked = {"type": ["skew"], "stageId": last, "redact": bool(redact)}
        (over_mcp,) = agent.call("diagnose_run", source={"path": str(log)}, **asked)["findings"]
    assert over_mcp["id"] == found["id"]


def loop(rounds, **faulty):
    """`rounds` sound ones, but for those named as `r3=...`."""
    log = Log()
    for number in range(rounds):
        log.stage(**faulty.get(f"r{number}", {"task_s": [1] * 8, "read_mb": 10}))
    return log


def test_only_the_rounds_with_the_fault_count_and_the_worst_is_named():
    (found,) = findings_of(loop(40, r3=HOT, r7=HOT | {"task_s": [1] * 7 + [45]}), "skew")
    assert (found.count, found.stage_id, found.stage_ids) == (2, 7, [7, 3])
    assert "in 2 of 40 rounds" in found.recommendation


def test_one_cheap_tail_among_many_rounds_is_no_finding():
    assert findings_of(loop(1000, r3=HOT | {"task_s": [1] * 7 + [4]}), "skew") == []


def test_rounds_that_all_differ_a_little_are_all_counted():
    rounds = {f"r{number}": HOT | {"task_s": [1] * 7 + [30 + number / 10]} for number in range(100)}
    (found,) = findings_of(loop(100, **rounds), "skew")
    each_alone = [findings_of(loop(1, r0=stage), "skew")[0].saving_ms for stage in rounds.values()]
    assert (found.count, found.stage_id) == (100, 99)
    assert found.saving_ms == pytest.approx(sum(each_alone), rel=0.02)


def test_a_finding_pairs_though_another_round_has_the_fault(tmp_path, cli):
    base, cand = loop(9, r1=HOT).end().write(tmp_path / "a"), loop(12, r7=HOT).end().write(tmp_path / "b")
    assert cli("compare", base, cand, "--fail-on-introduced", "critical").status == 0


def test_a_fault_in_each_repeat_of_a_query_is_one_finding():
    log = Log()
    for day in range(5):
        read = scan(data_filters=f"[(day#1 = {day})]")
        read["metrics"] = {"number of files read": 5000, "size of files read": 50 * MIB}
        log.query(node("Filter", f"Filter (day#1 = {day})", read))
    (found,) = findings_of(log, "smallFiles")
    assert (found.count, sorted(found.stage_ids), sorted(found.query_ids)) == (5, [*range(5)], [*range(5)])


def test_rounds_that_fail_in_different_ways_are_different_findings():
    log = Log()
    for message in ("row 1 is bad", "row 2 is bad", "No space left on device"):
        log.stage([1], end=error(message), failure=f"Job aborted: {message}")
    assert sorted(each.count for each in findings_of(log, "stageFailed")) == [1, 2]


def test_mending_a_failure_is_no_saving():
    out_of_heap = error("Java heap space", "java.lang.OutOfMemoryError")
    log = Log().stage([10] * 16, end=out_of_heap, failure="Job aborted: java.lang.OutOfMemoryError").end()
    advice = sparksleuth.advise(log.load())
    assert [change.key for change in advice.changes] == ["spark.executor.memory"]
    assert (advice.expected_gain_ms, advice.changes[0].expected_gain_ms) == (0, None)
    assert_savings_fit(checks_of(log.text()))


@pytest.mark.parametrize("name", ["databricks-photon-q88", "databricks-subexecutions"])
def test_a_table_formats_own_stages_are_not_told_to_repartition(name):
    run = sparksleuth.load(shared(f"corpus/logs/{name}.zstd"))
    own = {id for id in run.profiles if run.pieces.family_of(id).bookkeeping}
    pieces = {run.pieces.family_of(id).piece for id in own}
    assert own and all(piece is run.pieces.opening or piece.queries[0].stages for piece in pieces)
    findings = [each for each in run_checks(run, Thresholds()).findings if each.stage_id in own]
    assert not any("partition" in each.recommendation for each in findings)
