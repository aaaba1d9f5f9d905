import json
import re
import shutil
import subprocess
import sys
from functools import partial

import pytest
import zstandard

from sparksleuth import Budgets
from sparksleuth.api.comparison import compare_runs
from sparksleuth.render.screens.comparison import comparison_screen
from sparksleuth.render.terminal import terminal_text
from tests.compare.conftest import LAB
from tests.support.history_server import history_server
from tests.support.logs import Log
from tests.support.processes import free_port

BASE, SLOW = LAB / "baseline.zstd", LAB / "slower_stage.zstd"


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Log().stage([10] * 8).end().write(tmp_path / "base")
    Log().stage([20] * 8).end().write(tmp_path / "slow")
    Log().stage([10] * 8).write(tmp_path / "cut")
    (tmp_path / "junk").write_text("not a log\n")
    return tmp_path


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "a b",
        "a --format ndjson",
        *(
            f"a {flag}"
            for flag in ("--max-regression-pct 1", "--normalize-path x", "--ignore-conf x", "--budgets f")
        ),
        *(
            f"a --baseline b {flags}"
            for flags in (
                "--baseline c",
                "--baseline-app-id local-1",
                "--baseline-attempt-id 1",
                "--max-regression-pct -1",
                "--max-regression-pct 1e3",
                "--max-regression-pct 1 --max-regression-pct 2",
                "--regression-metric gcTime",
                "--max-regression-pct 1 --regression-metric speed",
                "--max-regression-pct 1 --regression-budget wallClock:2",
                "--regression-budget gcTime",
                "--regression-budget speed:1",
                "--stage-regression-budget inputBytes:1",
                "--stage-quality exact",
                "--fail-on-introduced severe",
                "--normalize-path (",
                "--normalize-path x*",
                "--ignore-conf [",
                "--noise-band-pct 101",
                "--budgets absent.json",
                "--thresholds absent.json",
                "--format ndjson --export-html page",
            )
        ),
        "a c --baseline b --format json",
        "a c --baseline b --export-html page",
        "- --baseline -",
        "--app-id local-1",
        "--shs-base-url http://127.0.0.1:1",
        "a --shs-base-url http://127.0.0.1:1 --app-id local-1",
        "--shs-base-url ftp://127.0.0.1 --app-id local-1",
        "--shs-base-url http://127.0.0.1:1 --app-id ../x",
        "--shs-base-url http://127.0.0.1:1 --app-id local-1:1 --attempt-id 2",
        "--shs-base-url http://127.0.0.1:1 --app-id local-1 --baseline-app-id local-2:/",
    ],
)
def test_usage_errors_come_before_any_log_is_read(cli, logs, flags):
    """None of these logs exists, so reading one would give 4 or 5."""
    outcome = cli("analyze", *flags.split())
    assert (outcome.status, outcome.out) == (2, "") and outcome.err


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"absolute": {}}', "unknown key 'absolute'"),
        ('{"regression": {"speed": 1}}', "Unknown regression metric 'speed'"),
        ('{"regression": {"gcTime": "5"}}', "gcTime in the budgets file must be a number"),
        ('{"regression": {"gcTime": true}}', "must be a number"),
        ('{"regression": {"gcTime": -1}}', "zero or more"),
        ('{"regression": {"gcTime": 1, "gcTime": 2}}', "given twice"),
        ('{"regression": {"wallClock": 1}}', "wallClock is budgeted twice"),
        ('{"regression": [1]}', "must be an object"),
        ("{", "not a valid JSON object"),
    ],
)
def test_a_bad_budgets_file_names_its_problem(cli, logs, content, complaint):
    (logs / "b.json").write_text(content)
    outcome = cli("analyze", "a", "--baseline", "b", "--budgets", "b.json", "--max-regression-pct", "1")
    assert outcome.status == 2 and complaint in outcome.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_budgets_file_as_editors_save_it(cli, logs, encoding):
    (logs / "b.json").write_bytes('\r\n{"Regression": {"wallclock": 10, "gcTime": 200}}\r\n'.encode(encoding))
    outcome = cli("analyze", "slow", "--baseline", "base", "--budgets", "b.json")
    assert list(outcome.json) == ["candidate", "comparison", "budgets"]
    assert [(r["metric"], r["status"]) for r in outcome.json["budgets"]] == [
        ("wallClock", "violation"),
        ("gcTime", "pass"),
    ]
    assert (
        outcome.err
        == "[violation] max-regression: wallClock grew 100.0% (10.0 s to 20.0 s), above budget 10%.\n"
    )


@pytest.mark.parametrize(
    ("base", "cand", "status"),
    [
        ("base", "base", 0),
        ("base", "slow", 1),
        ("base", "cut", 3),
        ("base", "junk", 4),
        ("junk", "junk", 5),
        ("", "base", 5),
    ],
)
def test_exit_statuses(cli, logs, base, cand, status):
    assert cli("analyze", cand, "--baseline", base, "--max-regression-pct", "10").status == status
    assert cli("compare", base, cand, "--max-regression-pct", "10").status == status


def test_out_never_overwrites_an_input(cli, logs):
    before = (logs / "base").read_bytes()
    assert cli("compare", "base", "slow", "--out", "./base").status == 2
    assert (logs / "base").read_bytes() == before


def test_several_candidates_give_a_line_each_and_the_worst_status(cli, logs):
    arguments = "analyze", "slow", "junk", "base", "cut", "--baseline", "base", "--max-regression-pct", "10"
    outcome = cli(*arguments)
    lines = [json.loads(line) for line in outcome.out.splitlines()]
    assert [(line["log"], line["status"], line["exitCode"]) for line in lines] == [
        ("slow", "violation", 1),
        ("junk", "error", 4),
        ("base", "pass", 0),
        ("cut", "inconclusive", 3),
    ]
    assert list(lines[0]) == ["log", "status", "exitCode", "error", "budgets", "candidate", "comparison"]
    assert (lines[1]["budgets"], lines[1]["candidate"], lines[1]["comparison"]) == ([], None, None)
    assert outcome.status == 4 and "not a Spark event log" in lines[1]["error"]
    assert outcome.err.startswith("slow: [violation] max-regression")
    alone = cli("analyze", "slow", *arguments[5:]).json
    assert all(lines[0][key] == alone[key] for key in alone)
    assert cli(*arguments, "--out", "lines").out == "" and (logs / "lines").read_text() == outcome.out
    assert cli("analyze", "cut", "slow", *arguments[5:]).status == 1


def test_a_bad_baseline_gives_no_lines(cli, logs):
    outcome = cli("analyze", "base", "slow", "--baseline", "junk")
    assert (outcome.status, outcome.out) == (5, "")


def test_an_internal_error_spoils_only_its_own_line(cli, logs, monkeypatch):
    from sparksleuth.api import comparison

    def compare(base, cand, *rest, real=comparison.compare):
        return real(base, cand, *rest) if cand.run.complete else 1 / 0

    monkeypatch.delenv("SPARKSLEUTH_TRACEBACK")
    monkeypatch.setattr(comparison, "compare", compare)
    outcome = cli("analyze", "cut", "base", "--baseline", "base")
    assert (outcome.status, [json.loads(line)["exitCode"] for line in outcome.out.splitlines()]) == (
        6,
        [6, 0],
    )


def test_filters_never_change_a_budget(cli, logs):
    Log().stage([10] * 8, spill_mb=4000).end().write(logs / "spills")
    outcome = cli(
        "analyze", "spills", "--baseline", "base", "--fail-on-introduced", "info", "--type", "coldStart"
    )
    assert (outcome.status, outcome.json["candidate"]["findings"]) == (1, [])


@pytest.mark.parametrize("name", sorted(path.stem for path in LAB.iterdir()))
def test_the_terminal_view_fits_one_screen(lab, name):
    budgets = Budgets(
        max_regression_pct=10, stage_regression={"executorRunTime": 10}, fail_on_introduced="all"
    )
    result = compare_runs(lab("baseline"), lab(name), budgets=budgets)
    text = terminal_text(partial(comparison_screen, result.comparison, result.budgets, None), width=80)
    assert (
        len(text.splitlines()) < 24
        and result.comparison.verdict.title in text
        and "fail-on-introduced" in text
    )


def test_markdown_is_bounded_and_keeps_log_text_inert(cli, logs):
    for name, seconds in (("a", 1), ("b", 2)):
        log = Log(
            {f"spark.k{n}": f"<img src=x> @team |{name}|" * 50 for n in range(300)},
            name="# [x](http://e.test)\n",
        )
        for _ in range(300):
            log.stage([seconds], name="<script>alert(1)</script> | `x`" * 50)
        log.end().write(logs / name)
    text = cli("compare", "a", "b", "--format", "md").out
    assert text.startswith("# The candidate is 5 min slower (+100.0%)\n") and len(text) < 65_536
    outside_code = "".join(re.split(r"(?<!\\)`", text)[::2])
    assert not any(live in outside_code for live in ("<script", "<img", "@team", "http://", "[x]"))
    assert "275 more are in the JSON output." in text


def test_analyze_adds_the_candidates_report_to_the_markdown_and_exports_a_page(cli, tmp_path):
    short = cli("compare", BASE, SLOW, "--format", "md").out
    full = cli("analyze", SLOW, "--baseline", BASE, "--format", "md", "--export-html", tmp_path / "page").out
    assert full.startswith(short) and "## Run" in full and "## Run" not in short
    assert short.splitlines()[0].removeprefix("# ") in (tmp_path / "page" / "index.html").read_text()


def test_candidates_do_not_stay_in_memory_while_the_collector_is_off(logs):
    code = """import gc, sparksleuth, sparksleuth.cli as c
gc.disable()
c.main(['analyze', 'slow', 'base', 'slow', 'base', '--baseline', 'base', '--out', 'r'])
print(sum(type(each) is sparksleuth.Run for each in gc.get_objects()))"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) <= 1  # the baseline


def test_plain_analyze_imports_nothing_that_compares_or_redacts(logs):
    code = "import sys, sparksleuth.cli as c; c.main(['analyze', 'base', '--out', 'r']); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    unwanted = (
        "compare.alignment",
        "compare.document",
        "compare.options",
        "redaction",
        "triage",
        "regex",
        "rich",
    )
    assert "sparksleuth.compare.budgets" in modules
    assert [module for module in modules if module.endswith(unwanted)] == []


def test_a_server_that_is_down_is_4_or_5_by_role(cli):
    url = f"http://127.0.0.1:{free_port()}"
    assert cli("analyze", "--shs-base-url", url, "--app-id", "local-1").status == 4
    assert cli("analyze", BASE, "--baseline-shs-base-url", url, "--baseline-app-id", "local-1").status == 5


def test_runs_from_a_real_history_server(cli, lab, tmp_path, monkeypatch):
    base, slow = (lab(name).application.id for name in ("baseline", "slower_stage"))
    shutil.copy(BASE, tmp_path / f"{base}.zstd")
    shutil.copy(SLOW, tmp_path / f"{slow}.zstd")
    for attempt, source in ((b"1", BASE), (b"2", SLOW)):
        named = b'"App ID":"application_1_2","App Attempt ID":"%s"' % attempt
        log = re.sub(rb'"App ID":"[^"]*"', named, zstandard.decompress(source.read_bytes()))
        (tmp_path / f"application_1_2_{attempt.decode()}").write_bytes(log)
    running = log.replace(named, b'"App ID":"app-7"').splitlines(keepends=True)[:40]
    (tmp_path / "app-7.inprogress").write_bytes(b"".join(running))
    expected = cli("analyze", SLOW, "--baseline", BASE).json
    with history_server(tmp_path, applications=4) as url:
        server = "--shs-base-url", url
        assert cli("analyze", *server, "--app-id", slow, "--baseline-app-id", base).json == expected
        assert (
            cli("analyze", SLOW, "--baseline-shs-base-url", url, "--baseline-app-id", base).json == expected
        )
        assert cli("compare", BASE, slow, *server).json == expected
        assert cli("analyze", *server, "--app-id", "app-7").status == 3
        first = cli("analyze", *server, "--app-id", "application_1_2", "--attempt-id", "1").json
        assert first["summary"]["runShape"]["wallClockMs"] == lab("baseline").duration_ms

        monkeypatch.setenv("SPARKSLEUTH_SHS_BASE_URL", url)
        ids = ["application_1_2:1", "application_1_2", "local-404"]
        baseline = "--baseline-app-id", "application_1_2", "--baseline-attempt-id", "1"
        outcome = cli("analyze", *(f"--app-id={id}" for id in ids), *baseline, "--max-regression-pct", "5")
        lines = [json.loads(line) for line in outcome.out.splitlines()]
        assert [(line["log"], line["exitCode"]) for line in lines] == list(zip(ids, (0, 1, 4), strict=True))
        assert "local-404" in lines[2]["error"]
