"""Programs that an example calls and a test may not: they would install, need root or never end.

Each checks what it is given. `.ci/run` and `labs/install.py` do the installing for real.
"""

import os
import re
import subprocess
import sys
import tarfile
import tomllib
from importlib.util import find_spec
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def python(*arguments):
    if arguments[:2] == ("-m", "venv"):
        Path(arguments[2]).mkdir(parents=True, exist_ok=True)
        Path(arguments[2], "bin").symlink_to(os.environ["PATH"].split(os.pathsep)[0])
    elif arguments[:1] == ("-m",) and arguments[1].startswith(("labs.", "benchmarks.")):  # they take minutes
        assert find_spec(arguments[1]), arguments[1]
    else:
        os.execv(sys.executable, [sys.executable, *arguments])


def pip(verb, *arguments):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    [extras] = [found[1] for word in arguments if (found := re.fullmatch(r"\.(?:\[(.*)\])?", word))]
    assert verb == "install" and (
        not extras or set(extras.split(",")) <= set(project["optional-dependencies"])
    )


def pytest(*flags):
    os.chdir(REPOSITORY)
    os.execv(
        sys.executable, [sys.executable, "-m", "pytest", *flags, "--collect-only", "tests/test_settings.py"]
    )


def venv_pack(*arguments):
    flags = dict(zip(arguments[::2], arguments[1::2], strict=True))
    with tarfile.open(flags["-o"], "w:gz", dereference=True) as archive:
        archive.add(Path(flags["-p"], "bin/python"), "bin/python")


def useradd(*arguments):
    Path(arguments[arguments.index("--home-dir") + 1]).mkdir(parents=True, exist_ok=True)


def install(*arguments):
    Path(arguments[-1]).write_bytes(Path(arguments[-2]).read_bytes())


def sudo(flag, user, *command):
    assert (flag, user) == ("-u", "sparksleuth")
    os.execv(command[0], command)


def yarn(*arguments):
    assert arguments[:2] == ("logs", "-applicationId")
    sys.stdout.buffer.write(Path("driver.log").read_bytes())


def gh(*arguments):
    assert arguments[:2] == ("pr", "comment") and os.environ["GH_TOKEN"]
    Path("posted").write_bytes(Path(arguments[arguments.index("--body-file") + 1]).read_bytes())


def server(*arguments):
    """`sparksleuth` with arguments that make it serve HTTP: it runs until a real client has had an answer."""
    from tests.support.mcp import announced_url, over_http

    command = [sys.executable, "-m", "sparksleuth", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            with over_http(announced_url(process), os.environ.get("AGENT_TOKEN")) as agent:
                assert "diagnose_run" in agent.tools()
        finally:
            process.terminate()
    sys.exit(process.returncode)


if __name__ == "__main__":
    sys.path.insert(0, str(REPOSITORY))
    globals()[sys.argv[1]](*sys.argv[2:])
