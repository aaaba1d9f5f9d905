"""Scans that are killed, that run side by side, and whose workers die."""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from sparksleuth.errors import OutputError
from sparksleuth.fleet.scanning import scan
from sparksleuth.fleet.scanning.scan import scan_logs
from sparksleuth.fleet.sql.database import with_database
from sparksleuth.fleet.store import parquet, writer
from tests.support.fleet import every_row, one, run_log, serving, start_cli, write_history
from tests.support.processes import wait_until

# Saves after every log, and merges early, so that a short scan passes through every kind of step many times.
EAGER_SCAN = """
import sys
from sparksleuth.fleet.scanning import on_cores, scan
from sparksleuth.fleet.store import writer
scan.BUFFER_BYTES = on_cores.CHUNK_WEIGHT = 1
writer.MOST_SMALL_SEGMENTS = 2
scan.scan_logs(*sys.argv[1:], workers=1, progress=lambda done, total: print(done, flush=True))
"""


@pytest.fixture
def logs(tmp_path):
    write_history(tmp_path / "logs", "nightly", runs=24)
    (tmp_path / "logs" / "junk").write_text("junk")
    return tmp_path / "logs"


def assert_same_as_a_fresh_scan(logs, store):
    fresh = store.with_name("fresh")
    shutil.rmtree(fresh, ignore_errors=True)
    scan_logs(logs, fresh)
    assert every_row(store) == every_row(fresh)
    assert pq.read_table(store / "runs").num_rows == one(fresh, "select count(*) from runs")


class Killed(BaseException):
    pass


def test_a_scan_that_stops_before_any_one_step_loses_and_doubles_nothing(tmp_path, monkeypatch):
    logs, before, store = tmp_path / "logs", tmp_path / "before", tmp_path / "store"
    write_history(logs, "nightly", runs=2)
    (logs / "late").touch()
    scan_logs(logs, before)
    run_log("changed", tasks=3).write(min(logs.iterdir()))
    run_log("late").write(logs / "late")
    scan_logs(logs, tmp_path / "fresh")
    old_rows, new_rows = every_row(before), every_row(tmp_path / "fresh")
    monkeypatch.setattr(writer, "MOST_SMALL_SEGMENTS", 1)
    for last_step in count(0, 3):
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(before, store)
        with monkeypatch.context() as patch:
            steps = count()
            for owner, name in ((os, "fsync"), (Path, "replace"), (Path, "unlink")):

                def step(*arguments, real=getattr(owner, name), steps=steps, last=last_step, **options):  # noqa: B008
                    if next(steps) >= last:
                        raise Killed
                    return real(*arguments, **options)

                patch.setattr(owner, name, step)
            try:
                scan_logs(logs, store)
                break
            except Killed:
                pass
        assert one(store, "select count(*) from tasks") == 0
        assert one(store, "select count(*) from runs") in (len(old_rows["runs"]), len(new_rows["runs"]))
        scan_logs(logs, store)
        assert {table: pq.read_table(store / table).num_rows for table in ("runs", "stages", "errors")} == {
            table: len(new_rows[table]) for table in ("runs", "stages", "errors")
        }
    assert last_step > 30
    assert every_row(store) == new_rows


def test_a_scan_killed_at_random_points_ends_with_every_row_once(logs, tmp_path):
    store, chance = tmp_path / "store", random.Random(7)
    for round in range(6):
        for path in chance.sample(sorted(logs.iterdir()), 5):
            run_log("changed", round, tasks=round + 1).write(path)
        with subprocess.Popen(
            [sys.executable, "-c", EAGER_SCAN, logs, store], stdout=subprocess.PIPE
        ) as process:
            for _ in range(chance.randint(2, 4)):
                process.stdout.readline()
            threading.Event().wait(chance.uniform(0, 0.02))
            process.kill()
        assert one(store, "select count(*) = count(distinct run_id) from runs")
        assert one(store, "select (select count(*) from stages) = (select count(*) from runs)")
    assert scan_logs(logs, store).unchanged > 0
    assert_same_as_a_fresh_scan(logs, store)


def test_scans_at_once_read_each_log_once(logs, tmp_path):
    scans = [start_cli("scan", logs, "--out", tmp_path / "store", "--format", "text") for _ in range(3)]
    said = sorted(each.communicate()[0].decode().partition(".")[0] for each in scans)
    assert said == [
        *["25 files: 0 read, 25 unchanged, 0 failed"] * 2,
        "25 files: 24 read, 0 unchanged, 0 failed, 1 of another kind",
    ]
    assert_same_as_a_fresh_scan(logs, tmp_path / "store")


def test_a_second_scan_says_that_it_waits(logs, tmp_path):
    waiting, results = threading.Event(), []
    with writer.writing(tmp_path / "store"):
        second = threading.Thread(
            target=lambda: results.append(scan_logs(logs, tmp_path / "store", on_wait=waiting.set))
        )
        second.start()
        assert waiting.wait(60)
        assert not results
    second.join()
    assert results[0].read == 24


def test_a_query_survives_a_scan_that_replaces_its_files(logs, tmp_path):
    store, tries = tmp_path / "store", []
    scan_logs(logs, store)

    def count_runs(connection):
        if not tries:
            scan_logs(logs, store, reread=True)
        tries.append(True)
        return connection.execute("select count(app_name) from runs").fetchall()

    assert with_database(store, count_runs) == [(24,)]


def test_a_full_disk_leaves_the_store_as_it_was(logs, tmp_path, monkeypatch):
    store = tmp_path / "store"
    scan_logs(logs, store)
    rows, files = every_row(store), sorted(store.rglob("*"))

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(parquet.os, "fsync", full)
    with pytest.raises(OutputError, match="No space left"):
        scan_logs(logs, store, reread=True)
    assert (every_row(store), sorted(store.rglob("*"))) == (rows, files)


def test_memory_holds_a_bounded_number_of_rows(logs, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "BUFFER_BYTES", 1)
    saved = []
    scan_logs(
        logs,
        tmp_path / "s",
        progress=lambda done, _: saved.append((done, len(list(tmp_path.glob("s/runs/*"))))),
    )
    assert [files for _, files in saved] == list(range(len(saved)))
    assert saved[-1][0] == 25


def test_only_the_log_that_kills_its_worker_becomes_an_error(tmp_path):
    once = {2}

    def kill(number, reader):
        if number == 5 or number in once:
            once.discard(number)
            reader().kill()

    with serving(12, kill) as server:
        result = scan_logs(server.url, tmp_path / "store", workers=2)
    assert (result.read, result.failed) == (11, 1)
    assert one(tmp_path / "store", "select location from errors where will_retry").endswith("/app-5/1")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_busy_workers_end_with_their_scan_and_leave_no_download(tmp_path, ending):
    busy, spool = [], tmp_path / "spool"
    spool.mkdir()
    with serving(4, lambda _, reader: (busy.append(reader()), server.stopping.wait())) as server:
        scanning = start_cli(
            *("scan", server.url, "--out", tmp_path / "store", "--workers", 2),
            env=os.environ | {"TMPDIR": str(spool)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        wait_until(lambda: len(busy) == 2, "two downloads")
        scanning.send_signal(ending)
        assert scanning.communicate()[1] == b""
        wait_until(lambda: not any(map(is_alive, busy)), "the workers to end")
    assert list(spool.iterdir()) == []


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_workers_start_from_a_thread_of_a_script_without_a_main_guard(logs, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys, threading, psutil\n"
        "del os.fork\n"
        "from sparksleuth.fleet.scanning.scan import scan_logs\n"
        "print('started')\n"
        "thread = threading.Thread(target=lambda: print(scan_logs(*sys.argv[1:], workers=2).read))\n"
        "thread.start(); thread.join()\n"
        "print(psutil.Process().children())\n"
    )
    said = subprocess.check_output([sys.executable, script, logs, tmp_path / "store"], text=True)
    assert said.split() == ["started", "24", "[]"]
    assert_same_as_a_fresh_scan(logs, tmp_path / "store")


def test_a_scan_with_nothing_to_do_loads_no_heavy_library(logs, tmp_path):
    scan_logs(logs, tmp_path / "store")
    code = "import sys; from sparksleuth.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, "scan", logs, "--out", tmp_path / "store"])
    assert not {b"numpy", b"pyarrow", b"duckdb", b"rich"} & set(loaded.split())
