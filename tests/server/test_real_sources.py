"""The tools against Spark's own History Server, a live Spark application and moto's S3."""

import json
import os
import subprocess
import sys
import time

import pytest
import zstandard

from tests.server.test_run_tools import CURED, SKEWED, text_of, without_handle
from tests.sources.test_history_server import no_file_is_left  # noqa: F401
from tests.support.history_server import history_server
from tests.support.mcp import in_memory
from tests.support.s3 import s3_bucket

TWO_ATTEMPTS = "application_1780272000000_0001"
LIVE_JOB = """
import sys
from pyspark import SparkConf, SparkContext
conf = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": sys.argv[1], "spark.ui.enabled": "false"}
with SparkContext("local[1]", "still running", conf=SparkConf().setAll(conf.items())) as context:
    while sys.stdin.readline():
        context.range(10).count()
        print(context.applicationId, flush=True)
"""


def as_attempt(log, attempt):
    lines = text_of(log).splitlines()
    at = next(n for n, line in enumerate(lines) if b"SparkListenerApplicationStart" in line[:60])
    start = json.loads(lines[at]) | {
        "App ID": TWO_ATTEMPTS,
        "App Attempt ID": str(attempt),
        "App Name": "Retried",
    }
    lines[at] = json.dumps(start | {"Timestamp": 1_780_272_000_000 + attempt}, separators=(",", ":")).encode()
    return b"\n".join([*lines, b""])


def eventually(ask):
    """The History Server and the event log's writer both lag behind the application."""
    deadline = time.monotonic() + 120
    while not (answer := ask()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return answer


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    (folder / SKEWED.name).write_bytes(SKEWED.read_bytes())
    (folder / f"{TWO_ATTEMPTS}_1").write_bytes(as_attempt(SKEWED, 1))
    (folder / f"{TWO_ATTEMPTS}_2").write_bytes(as_attempt(CURED, 2))
    return folder


@pytest.fixture(scope="module")
def url(logs):
    with history_server(logs, applications=2) as url:
        eventually(
            lambda: [row for row in listed(url, namePattern="retried") if row["source"]["attemptId"] == "2"]
        )
        yield url


def listed(url, **filters):
    with in_memory("runs") as agent:
        return agent.call("list_runs", shsBaseUrl=url, **filters)["runs"]


def test_a_listed_run_loads_and_equals_its_file(url, logs):
    with in_memory("runs", shs_base_url=url) as agent:
        rows = agent.call("list_runs")["runs"]
        for row, file in zip(rows[-2:], (SKEWED.name, f"{TWO_ATTEMPTS}_2"), strict=True):
            fetched = agent.call("diagnose_run", source=row["source"], include=["summary"])
            local = agent.call("diagnose_run", source={"path": str(logs / file)}, include=["summary"])
            assert without_handle(fetched) == without_handle(local)
            assert row["durationMs"] == fetched["summary"]["runShape"]["wallClockMs"]
            assert row["sparkVersion"] == fetched["summary"]["app"]["sparkVersion"]
            assert agent.call("get_run_summary", source=row["source"])["runId"] == fetched["runId"]


def test_the_command_line_fetches_by_id(url, logs, cli):
    fetched = cli("analyze", "--shs-base-url", url, "--app-id", TWO_ATTEMPTS)
    assert fetched.status == 0 and fetched.out == cli("analyze", logs / f"{TWO_ATTEMPTS}_2").out
    assert cli("analyze", "--shs-base-url", url, "--app-id", "local-1").status == 4


def test_the_servers_date_filter_is_inclusive(url):
    start = "2026-06-01T00:00:00.002Z"
    (row,) = listed(url, minDate=start, maxDate=start)
    assert (row["appId"], row["startTime"]) == (TWO_ATTEMPTS, start)
    assert listed(url, maxDate="2026-06-01T00:00:00.001Z") == []
    assert len(listed(url, minDate="0001-01-01", maxDate="9999-12-31")) >= 2


def test_an_id_alone_means_the_latest_attempt_even_one_that_came_later(url, logs):
    def run_id(**attempt):
        summary = agent.call("get_run_summary", source={"shsBaseUrl": url, "appId": TWO_ATTEMPTS, **attempt})
        return summary["runId"], summary["durationMs"]

    with in_memory("runs") as agent:
        latest = run_id()
        assert latest == run_id() and latest[1] == run_id(attemptId="2")[1] != run_id(attemptId=1)[1]
        (logs / f"{TWO_ATTEMPTS}_3").write_bytes(as_attempt(SKEWED, 3))
        try:
            eventually(lambda: run_id() != latest)
            assert run_id()[1] == run_id(attemptId="3")[1]
        finally:
            (logs / f"{TWO_ATTEMPTS}_3").unlink()


@pytest.mark.parametrize("source", [{"appId": "local-1"}, {"appId": TWO_ATTEMPTS, "attemptId": "9"}])
def test_an_unknown_application_or_attempt(url, source):
    with in_memory("runs", shs_base_url=url) as agent:
        assert agent.error("diagnose_run", source=source)[0] == "application-not-found"


def test_a_running_application_is_never_served_stale(url, logs):
    environment = os.environ | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = [sys.executable, "-c", LIVE_JOB, logs.as_uri()]
    with in_memory("runs") as agent, subprocess.Popen(command, env=environment, text=True, **pipes) as spark:
        for jobs in (1, 2):
            print(file=spark.stdin, flush=True)
            app_id = spark.stdout.readline().strip()
            (row,) = eventually(lambda: listed(url, namePattern="still running"))
            assert row["appId"] == app_id and "durationMs" not in row
            source = row["source"]
            eventually(lambda: agent.call("get_run_summary", source=source)["totalJobs"] == jobs)  # noqa: B023
            assert agent.call("diagnose_run", source=source)["runComplete"] is False
        spark.stdin.close()
        assert eventually(
            lambda: agent.raw("diagnose_run", {"source": source}).structured_content.get("runComplete")
        )


def test_a_log_and_a_rolling_folder_in_s3(monkeypatch, cli):
    text = text_of(SKEWED)
    with s3_bucket("run-tools") as put, in_memory("runs") as agent:
        put.use(monkeypatch)

        def diagnose(path):
            return agent.call("diagnose_run", source={"path": path})

        put("one", SKEWED.read_bytes())
        put("eventlog_v2_a/events_1_a.zstd", zstandard.compress(text[:100_000]))
        cut_off = diagnose("s3://run-tools/eventlog_v2_a")
        put("eventlog_v2_a/events_2_a.zstd", zstandard.compress(text[100_000:]))
        whole = [
            diagnose(path) for path in (str(SKEWED), "s3://run-tools/one", "s3://run-tools/eventlog_v2_a")
        ]
        assert not cut_off["runComplete"]
        assert without_handle(whole[0]) == without_handle(whole[1]) == without_handle(whole[2])
        assert diagnose("s3://run-tools/one")["runId"] == whole[1]["runId"]
        assert cli("analyze", "s3://run-tools/eventlog_v2_a").out == cli("analyze", SKEWED).out != ""
        put("corrupt", b"\x28\xb5\x2f\xfd" + b"\xff" * 99)
        assert (
            agent.error("diagnose_run", source={"path": "s3://run-tools/corrupt"})[0] == "invalid-event-log"
        )
