"""Nothing needs `fork`, a main guard, the main thread or a UTF-8 locale."""

import os
import subprocess
import sys

import pytest

from tests.support.logs import Log, error
from tests.support.needs import REPOSITORY

JOBS = """
import multiprocessing, os, sys, threading
for name in ("fork", "sched_getaffinity", "killpg", "getuid", "pread"):
    vars(os).pop(name, None)
multiprocessing.set_start_method("spawn", force=True)
import sparksleuth

def jobs(logs, failed, store):
    run = sparksleuth.load(os.path.join(logs, "baseline.zstd"), workers=2)
    cause = sparksleuth.triage_logs(failed).root_cause
    scan = sparksleuth.scan_logs(logs, store, workers=2)
    print(sparksleuth.analyze(run).report.summary.app.name, cause.category, scan.read, flush=True)
"""
CALLERS = {
    "no main guard": "jobs(*sys.argv[1:])",
    "a thread": "thread = threading.Thread(target=jobs, args=sys.argv[1:]); thread.start(); thread.join()",
    # A pool's process is a daemon, which `multiprocessing` would allow no children.
    "a spawned pool": "if __name__ == '__main__':\n"
    "    with multiprocessing.Pool(1) as pool: pool.apply(jobs, sys.argv[1:])",
}
C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONWARNDEFAULTENCODING": "1"}
NAME = "Zürich 東京"


@pytest.mark.parametrize("caller", CALLERS)
def test_analyze_triage_and_scan_are_called_from(caller, tmp_path):
    (tmp_path / "script.py").write_text(JOBS + CALLERS[caller])
    logs, failed = REPOSITORY / "tests/fixtures/comparison", REPOSITORY / "labs/failures/runs/driver-heap"
    command = [sys.executable, tmp_path / "script.py", logs, failed, tmp_path / "store"]
    said = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (said.stdout, said.stderr) == (f"nightly orders DRIVER_OOM {len(list(logs.iterdir()))}\n", "")


def test_a_terminal_that_is_not_utf_8_still_shows_the_timeline():
    program = "import sys; sys.stdout.isatty = lambda: True; import sparksleuth.cli as cli; cli.entry()"
    log = REPOSITORY / "tests/fixtures/performance/skew_join.zstd"
    shown = subprocess.check_output(
        [sys.executable, "-c", program, "analyze", log], env=os.environ | C_LOCALE
    )
    assert shown.isascii() and b"####" in shown and b"??" not in shown


@pytest.mark.parametrize("streams", ["", "cp1252"])
def test_a_pipe_gets_the_same_bytes_in_any_locale(tmp_path, streams):
    run = Log(name=NAME).stage([1] * 8 + [50], name=NAME, end=error(NAME), failure=NAME).end()
    (tmp_path / "logs").mkdir()
    run.write(tmp_path / "logs" / "log")
    (tmp_path / "driver.log").write_text(f'Exception in thread "main" java.lang.Error: {NAME}\n', "utf-8")
    commands = [
        *(f"analyze logs/log --format {format}" for format in ("text", "md", "json --redact")),
        "show logs/log --format text",
        "compare logs/log logs/log --format text",
        "advise logs/log --format text",
        "whatif logs/log --format text",
        "triage driver.log --format text",
        "scan logs --out store --reread --format text",
        "fleet store --format text",
        "detectors --format text",
    ]
    program = "import sys; from sparksleuth.cli import main\nfor line in sys.argv[1:]: main(line.split())"

    def printed(**variables):
        command = [sys.executable, "-c", program, *commands]
        said = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, check=True
        )
        assert b"EncodingWarning" not in said.stderr
        return said.stdout.decode()

    usual = printed(PYTHONUTF8="1")
    assert printed(PYTHONIOENCODING=streams, **C_LOCALE) == usual and usual.count(NAME) > 5
