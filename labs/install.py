"""Install the last commit outside the checkout, in every way that users do, and use each install.

usage: python -m labs.install PYTHON...        (needs uv)

For each interpreter: from a wheel and from a git URL, with no extras and with all.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from sparksleuth.eventlog.reader import BYTES_PER_WORKER, usable_cores
from tests.support.aws import ACCOUNT, BUCKET, REGION, fake_aws
from tests.support.emr import LAB, Ec2Job, lab_run
from tests.support.logs import Log
from tests.support.mcp import over_stdio
from tests.support.needs import REPOSITORY

SMALL = REPOSITORY / "tests/fixtures/performance/skew_join.zstd"
LARGE_TASKS = 100_000
COUNT_WORKERS = """
import sys, sparksleuth.cli
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("worker", file=sys.stderr))
sys.exit(sparksleuth.cli.entry())
"""


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == status, (command, done.returncode, done.stderr[-2000:])
    return done


def use_base(python, command, large):
    where = run(python, "-c", "import sparksleuth; print(sparksleuth.__file__)").stdout
    assert Path(where.strip()).is_relative_to(python.parents[1]), where
    assert json.loads(run(command, "analyze", SMALL).stdout)["verdict"]["steps"][0]["type"] == "skew"
    assert (
        "Stage"
        in run(command, "analyze", SMALL, "--format", "text", "--redact", "--export-html", "page").stdout
    )
    assert Path("page/index.html").stat().st_size > 100_000
    assert "DRIVER_OOM" in run(command, "triage", LAB / "driver-heap").stdout
    run(command, "compare", SMALL, SMALL, "--fail-on-introduced", "all")
    assert "spark.sql.adaptive" in run(command, "advise", SMALL, "--format", "conf").stdout

    done = run(python, "-c", COUNT_WORKERS, "analyze", large)
    assert json.loads(done.stdout)["metrics"]["shape"]["taskCount"] == LARGE_TASKS
    assert "worker" in done.stderr or usable_cores() == 1, done.stderr

    with over_stdio(command=[command]) as agent:
        assert {"diagnose_run", "spark_submit", "harrier_start_emr_investigation"} <= agent.tools().keys()
        for log in (SMALL, large):
            assert agent.call("diagnose_run", source={"path": str(log)})["findings"]
        assert "skew" in str(agent.call("get_finding_documentation", type="skew"))


def use_extras(command, are_installed, cluster_id):
    """A command works with its extra, and without it names it."""
    Path("logs").mkdir()
    shutil.copy(SMALL, "logs")
    for extra, arguments in (
        ("sql", ["scan", "logs", "--out", "store"]),
        ("sql", ["fleet", "store" if are_installed else "../store"]),
        ("sql", ["sql", SMALL, "select count(*) from stages"]),
        ("cloud", ["analyze", f"s3://{BUCKET}/small"]),
        ("cloud", ["analyze", f"s3://{BUCKET}/small", "--redact"]),
        ("aws", ["investigate", "--account-id", ACCOUNT, "--region", REGION, "--cluster-id", cluster_id]),
    ):
        done = run(command, *arguments, status=0 if are_installed else 2)
        assert json.loads(done.stdout) if are_installed else f".[{extra}]" in done.stderr, done.stderr
    if are_installed:  # `all` leaves out pyspark
        assert (
            ".[spark]" in run(command, "scan", "logs", "--out", "other", "--engine", "spark", status=2).stderr
        )
    else:
        with over_stdio(command=[command]) as agent:
            assert ".[sql]" in agent.error("query_runs", path=str(SMALL), sql="from stages")[1]


def main(interpreters):
    with tempfile.TemporaryDirectory() as name, fake_aws() as aws:
        folder = Path(name).resolve()
        os.environ.update(aws.environment, SPARKSLEUTH_DATA_DIR=str(folder / "data"), AWS_REGION=REGION)
        os.environ.pop("PYTHONPATH", None)
        aws.client("s3").put_object(Bucket=BUCKET, Key="small", Body=SMALL.read_bytes())
        cluster_id = Ec2Job(aws, lab_run("missing-module")).target["cluster_id"]
        large = Log().stage([0.1] * LARGE_TASKS).end().write(folder / "large")
        assert large.stat().st_size >= 2 * BYTES_PER_WORKER
        run(sys.executable, "-m", "sparksleuth", "scan", SMALL, "--out", folder / "store")
        run("git", "clone", REPOSITORY, folder / "clone")
        run("uv", "build", folder / "clone", "--out-dir", folder / "dist")  # the wheel, from the sdist
        [wheel] = folder.glob("dist/*.whl")
        sources = {"wheel": wheel.as_uri(), "git": f"git+{(folder / 'clone').as_uri()}"}
        for place, (interpreter, source, extras) in enumerate(product(interpreters, sources, ("", "[all]"))):
            venv = folder / str(place)
            scripts = venv / ("Scripts" if os.name == "nt" else "bin")
            run("uv", "venv", "--python", interpreter, venv)
            run("uv", "pip", "install", "--python", venv, f"sparksleuth{extras} @ {sources[source]}")
            os.chdir(venv)
            use_base(scripts / "python", scripts / "sparksleuth", large)
            use_extras(scripts / "sparksleuth", bool(extras), cluster_id)
            os.chdir(REPOSITORY)
            print(
                run(scripts / "python", "-V").stdout.strip(), source, extras or "no extras", "ok", flush=True
            )
            shutil.rmtree(venv)


if __name__ == "__main__":
    main([shutil.which(name) or name for name in sys.argv[1:]] or sys.exit(__doc__))
