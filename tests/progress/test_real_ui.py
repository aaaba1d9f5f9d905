"""Real Spark's UI, with heartbeats and patience cut to a sixth or less."""

import os
import subprocess
import sys
import time

import pytest

from sparksleuth.progress.from_ui import UiObserver
from sparksleuth.progress.stillness import Patience
from sparksleuth.sources.live_ui import LiveUi
from tests.support import needs

JOB = needs.REPOSITORY / "labs" / "yarn" / "jobs" / "lingers.py"
BRIEF = Patience(still_ms=2500, least_ms=4000, times_median=1, unseen_times_median=1)


def until(condition):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lingers")
    settings = ("spark.ui.port=0", "spark.driver.host=127.0.0.1", "spark.executor.heartbeatInterval=1s")
    command = [needs.spark_home() / "bin" / "spark-submit", "--master", "local[2]", "--driver-memory", "512m"]
    command += ["--driver-java-options", "-XX:TieredStopAtLevel=1", *(f"--conf={each}" for each in settings)]
    variables = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with (
        (folder / "output").open("wb") as output,
        subprocess.Popen([*command, JOB, folder], stdout=output, stderr=output, cwd=folder, env=variables),
    ):
        try:
            until(lambda: (folder / "ui").exists() and (folder / "ui").read_text())
            yield folder
        finally:
            (folder / "job").write_text("stop")


def states_of(folder, job, ample_ms=7000):
    """Each look at the job's last task, until it is stuck or has had ample time to be."""
    observer, looks = UiObserver(LiveUi.at((folder / "ui").read_text()), BRIEF), []
    earlier = {stage.stage_id for stage in observer.look().stages}
    (folder / "job").write_text(job)

    def has_shown_enough():
        progress = observer.look()
        if not (stages := [s for s in progress.stages if s.stage_id not in earlier and s.tasks_left == 1]):
            return False
        looks.append(progress)
        return progress.state == "stuck" or (len(looks) > 10 and stages[0].oldest_task.running_ms > ample_ms)

    until(has_shown_enough)
    return looks


@pytest.mark.parametrize(
    ("job", "frame"), [("python-sleeps", "PythonRunner"), ("jvm-sleeps", "Thread.sleep")]
)
def test_a_task_that_sleeps_is_stuck(folder, job, frame):
    # On a busy machine a new Python worker computes for seconds before it comes to sleep.
    task = states_of(folder, job, ample_ms=60_000)[-1].stuck_task
    assert task.index == 3 and frame in "".join(task.frames)


@pytest.mark.parametrize("job", ["python-computes", "jvm-computes"])
def test_a_task_that_computes_is_not(folder, job):
    needs.require(
        job == "jvm-computes" or sys.platform == "linux", "Linux, to see a Python worker's CPU time"
    )
    looks = states_of(folder, job)
    assert "stuck" not in [look.state for look in looks] and "is computing" in " ".join(looks[-1].summary)
