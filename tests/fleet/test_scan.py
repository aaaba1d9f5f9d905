import json
import os
import shutil

import pyarrow.parquet as pq
import pytest

from sparksleuth.errors import InputError, UsageError
from sparksleuth.fleet.scanning.listing import shown_location
from sparksleuth.fleet.scanning.scan import scan_logs
from sparksleuth.fleet.sql.query import query_runs
from sparksleuth.fleet.store import writer
from tests.support.fleet import every_row, one, run_log, serving
from tests.support.history_server import history_server
from tests.support.logs import Log, error
from tests.support.needs import REPOSITORY
from tests.support.s3 import s3_bucket


def counts(result):
    return result.read, result.unchanged, result.failed


def test_runs_stay_apart_though_their_ids_repeat(logs, store, cli):
    assert cli("scan", logs, "--out", store).json["read"] == 3
    assert query_runs(store, "select count(distinct run_id), count(distinct app_id) from runs").rows == [
        (3, 1)
    ]


def test_a_file_of_another_kind_is_not_told_as_a_failed_log(logs, store, cli):
    (logs / "notes.txt").write_text("Logs of the nightly jobs\n")
    outcome = cli("scan", logs, "--out", store, "--format", "text")
    assert outcome.status == 0
    assert outcome.out.startswith("4 files: 3 read, 0 unchanged, 0 failed, 1 of another kind.")


def test_another_spelling_of_the_source_reads_nothing_again(logs, store, tmp_path, monkeypatch):
    scan_logs(logs, store)
    (tmp_path / "link").symlink_to(logs)
    monkeypatch.chdir(tmp_path)
    for source in ("logs", "./logs/", "link", logs.as_uri()):
        assert counts(scan_logs(source, store)) == (0, 3, 0)
    assert counts(scan_logs(next(logs.iterdir()), store)) == (0, 1, 0)


def test_a_log_that_grows_and_ends_stays_one_run(logs, store, tmp_path):
    running, log = logs / "app-9.inprogress", Log(name="growing").stage()
    log.write(running)
    scan_logs(logs, store, tasks=True)
    log.stage().write(running)
    assert counts(scan_logs(logs, store)) == (1, 3, 0)
    assert one(store, "select num_stages from runs where status = 'INCOMPLETE'") == 2

    log.stage().end().write(logs / "app-9")  # the unfinished copy stays beside it, as after rsync
    assert counts(scan_logs(logs, store)) == (1, 3, 0)
    scan_logs(logs, tmp_path / "fresh", tasks=True)
    assert every_row(store) == every_row(tmp_path / "fresh")
    assert one(store, "select count(*) from runs where status = 'SUCCEEDED'") == 4
    assert pq.read_table(store / "stages").num_rows == 6  # as any Parquet reader sees it


def test_a_rolling_folder_is_one_log_and_is_read_again_when_a_part_grows(logs, store):
    folder, lines = logs / "2026" / "eventlog_v2_app-5", Log().stage().end().text().splitlines(keepends=True)
    folder.mkdir(parents=True)
    (folder / "appstatus_app-5.inprogress").touch()
    (folder / "events_1_app-5").write_bytes(b"".join(lines[:8]))
    (folder / "events_2_app-5").write_bytes(b"".join(lines[8:-1]))
    assert counts(scan_logs(logs, store)) == (4, 0, 0)
    (folder / "events_2_app-5").write_bytes(b"".join(lines[8:]))
    assert counts(scan_logs(logs, store)) == (1, 3, 0)
    assert one(store, f"select status from runs where location = '{folder}'") == "SUCCEEDED"


def test_bad_logs_are_rows_with_their_causes(logs, store, cli):
    (logs / "empty").touch()
    (logs / "driver.log").write_text("26/01/01 INFO SparkContext: hello\n")
    (logs / "cut.zip").write_bytes(b"PK\x03\x04 and no more")
    (logs / "dangling").symlink_to("nowhere")
    (logs / "eventlog_v2_gap").mkdir()
    Log().write(logs / "eventlog_v2_gap" / "events_2_gap")
    for ignored in (".app-1.crc", "_SUCCESS"):
        (logs / ignored).write_text("x")
    (logs / "circle").symlink_to(logs)
    os.mkfifo(logs / "pipe")

    outcome = cli("scan", logs, "--out", store)
    assert (outcome.status, outcome.json["read"], outcome.json["failed"]) == (3, 3, 5)
    assert "from errors" in outcome.err
    causes = dict(query_runs(store, "select parse_filename(location), cause from errors").rows)
    told = {"empty": "is empty", "driver.log": "not a Spark event log", "cut.zip": "damaged"}
    for name, words in (told | {"dangling": "No such file", "eventlog_v2_gap": "missing"}).items():
        assert words in causes[name]
    # Only the one whose fault is not in its content is tried again.
    assert counts(scan_logs(logs, store)) == (0, 7, 1)
    assert one(store, "select count(*) from errors") == 5


def test_the_exit_status_tells_of_logs_that_failed_now_or_of_nothing_readable(logs, store, tmp_path, cli):
    (logs / "app-9.inprogress").touch()  # Spark has flushed nothing yet
    assert cli("scan", logs, "--out", store).status == 0
    (logs / "junk").write_text("junk")
    assert cli("scan", logs, "--out", store).status == 0
    (logs / "application_1780290000000_0042").write_text("ruined")
    assert [cli("scan", logs, "--out", store).status for _ in range(2)] == [3, 0]
    (logs / "dangling").symlink_to("nowhere")
    assert [cli("scan", logs, "--out", store).status for _ in range(2)] == [3, 3]
    assert [cli("scan", logs / "junk", "--out", tmp_path / "other").status for _ in range(2)] == [4, 4]


def test_an_error_goes_when_the_log_is_mended_or_deleted_but_a_run_stays(logs, store, tmp_path):
    for name in ("mended", "deleted"):
        (logs / name).touch()
    (tmp_path / "logs2").mkdir()
    (tmp_path / "logs2" / "elsewhere").touch()
    scan_logs(tmp_path / "logs2", store)
    scan_logs(logs, store)
    for path in logs.iterdir():
        path.unlink()
    Log().end().write(logs / "mended")
    scan_logs(logs, store)
    assert one(store, "select parse_filename(location) from errors") == "elsewhere"
    assert one(store, "select count(*) from runs") == 4


def test_a_log_that_turns_bad_keeps_its_rows(logs, store):
    scan_logs(logs, store)
    next(logs.iterdir()).write_text("ruined")
    result = scan_logs(logs, store)
    assert (result.runs_in_store, result.errors_in_store) == (3, 1)
    assert counts(scan_logs(logs, store)) == (0, 3, 0)


def test_a_figure_that_fits_no_column_fails_only_its_log(logs, store):
    log = Log().stage().end()
    log.events[-1]["Timestamp"] = 1 << 70
    log.write(logs / "huge")
    result = scan_logs(logs, store)
    assert result.read + result.failed == 4
    assert one(store, "select count(*) from runs where status = 'SUCCEEDED'") == 3


def test_the_store_remembers_tasks_and_thresholds(logs, store):
    Log().stage([1] * 20 + [60]).end().write(logs / "skewed")
    scan_logs(logs, store)
    idle = "select count(*) from findings where type = 'utilization'"
    assert (one(store, "select count(*) from tasks"), one(store, idle)) == (0, 1)
    assert counts(scan_logs(logs, store, tasks=True, thresholds={"utilization": {"minUtil": 0.01}})) == (
        4,
        0,
        0,
    )
    assert counts(scan_logs(logs, store)) == (0, 4, 0)
    assert counts(scan_logs(logs, store, reread=True)) == (4, 0, 0)
    assert (one(store, "select count(*) from tasks"), one(store, idle)) == (45, 0)


def test_many_small_scans_leave_few_files(logs, store, tmp_path):
    for day in range(2 * writer.MOST_SMALL_SEGMENTS):
        run_log("hourly", day).write(logs / f"hourly-{day}")
        scan_logs(logs, store, tasks=day >= 3)
    assert len(list((store / "runs").iterdir())) <= writer.MOST_SMALL_SEGMENTS
    scan_logs(logs, tmp_path / "fresh", tasks=True)
    assert every_row(store) == every_row(tmp_path / "fresh")


def test_waste_is_idle_plus_lost_core_time(tmp_path):
    ends = [error(), {"Reason": "Success"}]
    log = Log(executors=1, cores=4).stage([3600, 3600], end=ends, index=[0, 0]).end().write(tmp_path / "log")
    hours = "allocated_core_hours, idle_core_hours, lost_core_hours, wasted_core_hours"
    assert query_runs(log, f"select {hours} from runs").rows == [(4, 2, 1, 3)]


def test_missing_tasks_are_not_taken_for_idle_cores(tmp_path):
    log = Log().stage().end().without("TaskEnd").write(tmp_path / "dropped")
    assert query_runs(log, "select wasted_core_hours, input_bytes from runs").rows == [(None, None)]
    running = Log(executors=1, cores=1).stage([3600]).without("TaskEnd", "StageCompleted", "JobEnd")
    running.executor("2").write(tmp_path / "running")
    assert one(tmp_path / "running", "select idle_core_hours from runs") == 0


def test_a_running_task_is_taken_from_the_idle_time_once(tmp_path):
    running = Log(executors=1, cores=4).stage([3600]).without("TaskEnd", "StageCompleted", "JobEnd")
    running.executor("2").write(tmp_path / "running")
    assert one(tmp_path / "running", "select idle_core_hours from runs") == 3


def test_a_run_failed_only_if_it_did_not_go_on(tmp_path):
    assert one(Log().stage(failure="boom").end().write(tmp_path / "a"), "select status from runs") == "FAILED"
    recovered = Log().stage(failure="boom").stage().end().write(tmp_path / "b")
    assert one(recovered, "select status from runs") == "SUCCEEDED"


def test_no_secret_and_no_escape_is_stored(logs, store):
    leak = "jdbc:mysql://db?pass\x1b[0mword=hunter2hunter2"
    log = Log(name=leak, conf={"spark.yarn.queue": leak})
    log.query(None, {"failure": leak, "name": leak, "end": error(leak)}, description=leak).end()
    log.write(logs / os.fsdecode(b"caf\xe9\x1b[2J"))
    assert counts(scan_logs(logs, store, tasks=True)) == (4, 0, 0)
    stored = json.dumps(every_row(store))
    assert "jdbc:mysql" in stored
    assert "hunter2" not in stored
    assert "\\u001b" not in stored


def test_a_store_inside_the_source_is_not_scanned(logs):
    scan_logs(logs, logs / "store")
    assert counts(scan_logs(logs, logs / "store")) == (0, 3, 0)


def test_mistakes_are_named_and_change_nothing(logs, store, tmp_path, cli):
    before = sorted(tmp_path.rglob("*"))
    for arguments, status, words in (
        ((tmp_path / "nowhere", "--out", store), 4, "Cannot list"),
        ((logs, "--out", logs), 2, "must not be"),
        ((logs, "--out", tmp_path), 2, "is not a store"),
        ((logs, "--out", next(logs.iterdir())), 2, "Cannot keep a store"),
        ((logs, "--out", "s3://bucket/store"), 2, "folder on this machine"),
        (("ftp://host/logs", "--out", store), 2, "History Server"),
        ((logs, "--out", store, "--workers", "0"), 2, "from 1"),
        ((logs, "--out", store, "--master", "yarn"), 2, "spark engine"),
    ):
        outcome = cli("scan", *arguments)
        assert (outcome.status, words in outcome.err) == (status, True), outcome.err
    assert sorted(tmp_path.rglob("*")) == before


def test_a_newer_store_is_refused_by_every_command(logs, store, cli):
    scan_logs(logs, store)
    (store / "store.json").write_text('{"formatVersion": 99, "segments": "elsewhere"}')
    for command in (("scan", logs, "--out", store), ("sql", store, "select 1"), ("fleet", store)):
        outcome = cli(*command)
        assert (outcome.status, "format version 99" in outcome.err) == (4, True)
    assert list((store / "runs").iterdir())


def test_a_damaged_store_is_named(logs, store, cli):
    scan_logs(logs, store)
    [file] = (store / "runs").iterdir()
    for spoil in (lambda: file.write_bytes(file.read_bytes()[:100]), file.unlink):
        spoil()
        for command in (("sql", store, "from runs"), ("fleet", store), ("scan", logs, "--out", store)):
            outcome = cli(*command)
            assert (outcome.status, str(file) in outcome.err) == (4, True), outcome.err
    (store / "store.json").unlink()
    with pytest.raises(UsageError, match="not a store"):
        scan_logs(logs, store)


def test_a_store_works_wherever_it_is_moved(logs, store, tmp_path):
    scan_logs(logs, store)
    moved = tmp_path / "status=it's [1] *" / "störe"
    shutil.copytree(store, moved)
    assert every_row(moved) == every_row(store)


def test_an_object_store_prefix(store, monkeypatch):
    with s3_bucket("logs") as put:
        put.use(monkeypatch)
        put("spark/app-1.inprogress", Log().stage().text())
        put("spark/eventlog_v2_app-2/events_1_app-2", Log(name="rolled").stage().end().text())
        put("spark/junk", b"PK\x03\x04 junk")
        assert counts(scan_logs("s3://logs/spark", store, workers=2)) == (2, 0, 1)
        put("spark/app-1", Log().stage().end().text())
        assert counts(scan_logs("s3a://logs/spark/", store)) == (1, 2, 0)
        with pytest.raises(InputError, match="no object"):
            scan_logs("s3://logs/other", store)
    cause = one(store, "select cause from errors")
    assert "s3://logs/spark/junk" in cause and "is a damaged" in cause
    assert query_runs(store, "select location, status from runs order by 1").rows == [
        ("s3://logs/spark/app-1", "SUCCEEDED"),
        ("s3://logs/spark/eventlog_v2_app-2", "SUCCEEDED"),
    ]


def test_a_download_that_failed_is_tried_again(store):
    with serving(3) as server:
        route = "/api/v1/applications/app-1/1/logs"
        working, server.routes[route] = server.routes[route], (503, b"")
        assert counts(scan_logs(server.url, store)) == (2, 0, 1)
        server.routes[route] = working
        result = scan_logs(server.url + "/", store)
    assert (counts(result), result.errors_in_store) == ((1, 2, 0), 0)


def test_a_real_history_server_gives_the_rows_of_its_folder(store, tmp_path):
    folder = tmp_path / "events"
    folder.mkdir()
    for name in ("skew_join", "retries", "healthy_etl"):
        shutil.copy(REPOSITORY / f"tests/fixtures/performance/{name}.zstd", folder)
    with history_server(folder, applications=3) as url:
        assert counts(scan_logs(url, store)) == (3, 0, 0)
        assert counts(scan_logs(url, store)) == (0, 3, 0)
    scan_logs(folder, tmp_path / "direct")
    stages = "select app_id, s.* exclude run_id from stages s join runs using (run_id) order by all"
    assert query_runs(store, stages).rows == query_runs(tmp_path / "direct", stages).rows != []


def test_a_folder_and_a_prefix_agree_on_what_is_a_log(tmp_path, monkeypatch):
    whole = [f"eventlog-2026-03-0{day}.json" for day in (1, 2)] + ["events_20260301_etl", "events_2026_03_02"]
    names = [*whole, "_temporary/app-1", ".Trash/eventlog_v2_a/events_1_a"]
    files = {name: Log(name=name).stage().end().text() for name in names}
    first, second = Log().stage().end().text().split(b"\n", 1)
    files |= {"cluster/eventlog-2026-03-01--02-00": first + b"\n", "cluster/eventlog": second}
    with s3_bucket("logs") as put:
        put.use(monkeypatch)
        for name, content in files.items():
            put(f"_all/{name}", content)
            (tmp_path / "_all" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "_all" / name).write_bytes(content)
        for number, source in enumerate(("s3://logs/_all", tmp_path / "_all")):
            store = tmp_path / f"store-{number}"
            assert counts(scan_logs(source, store)) == (5, 0, 0)
            found = query_runs(store, "select parse_filename(location) from runs").rows
            assert {name for (name,) in found} == {*whole, "cluster"}


def test_names_that_are_not_utf8_stay_apart():
    shown = [shown_location(f"/logs/caf{byte}") for byte in "\udce8\udce9"]
    assert shown == ["/logs/caf\\xe8", "/logs/caf\\xe9"]


def test_an_error_about_the_scanned_folder_itself_goes_with_its_cause(logs, store):
    (logs / "events_2_app-7").write_bytes(Log().text())
    assert scan_logs(logs, store).errors_in_store == 1
    (logs / "events_2_app-7").unlink()
    assert scan_logs(logs, store).errors_in_store == 0
