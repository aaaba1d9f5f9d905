"""Whatever relayed a log, and however its lines are headed, the answer is that of the plain log."""

import gzip
import itertools
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparksleuth.triage.reading.collectors import without_prefix
from tests.support import needs
from tests.triage import cases

LAB = needs.REPOSITORY / "labs" / "failures" / "runs"
LOGS = {
    name: gzip.decompress((LAB / name / "driver.log.gz").read_bytes()).decode().replace("\r", "")
    for name in ("missing-table", "killed-executor", "handled-errors")
}
PREFIXES = {
    "Airflow's pod operator": "[2024-03-05, 10:00:00 UTC] {{pod_manager.py:468}} INFO - [base] ",
    "Airflow over SSH": "[2024-03-05, 10:00:00 UTC] {{ssh.py:478}} WARNING - ",
    "Python's logging": "2024-03-05 10:00:00,{:03} - runner - INFO - ",
    "Jenkins": "[2024-03-05T10:00:00.{:03}Z] ",
    "journalctl": "Mar 05 10:00:00 edge spark-submit[812]: ",
    "Compose": "nightly  | ",
    "cat -n": "{:6}\t",
    "a mail": "> ",
    "an indented block": "    ",
}
ENVELOPES = {
    "Airflow 3": lambda line: {"level": "info", "event": line.strip(), "logger": "hook"},
    "Google": lambda line: {"severity": "ERROR", "jsonPayload": {"message": line}},
    "Loki": lambda line: {"labels": {}, "line": line},
}
HEADERS = {
    "Glue 5": r"\2\t2024-03-05T\1,100\t37\t\3\t[main]\t",
    "elapsed time": r"37 [main] \2 \3  - ",
    "day first": r"05 Mar 2024 \1 \2 \3: ",
    "logfmt": r"time=2024-03-05T\1Z level=\2 logger=\3 msg=",
}


def answer(text):
    diagnosis = cases.judged({"log": text})
    return diagnosis.outcome, diagnosis.root_cause.category, diagnosis.evidence[0].line


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_a_prefix(name, prefix):
    lines = LOGS[name].split("\n")
    assert answer("\n".join(prefix.format(n) + line for n, line in enumerate(lines))) == answer(LOGS[name])


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("envelope", ENVELOPES.values(), ids=ENVELOPES)
def test_an_envelope(name, envelope):
    assert answer("\n".join(json.dumps(envelope(line)) for line in LOGS[name].split("\n"))) == answer(
        LOGS[name]
    )


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
def test_a_header(name, header):
    assert answer(re.sub(r"(?m)^\d\d/\S+ (\S+) (\w+) ([\w$]+): ", header, LOGS[name])) == answer(LOGS[name])


@pytest.mark.parametrize(("old", "new"), [("\n", "\r"), ("\n", "  \n"), (" ", "\N{NO-BREAK SPACE}")])
def test_as_an_editor_or_a_browser_leaves_it(old, new):
    assert answer(LOGS["missing-table"].replace(old, new)) == answer(LOGS["missing-table"])


@given(st.lists(st.integers(0, 3000)))
def test_the_text_is_the_same_wherever_its_chunks_end(cuts):
    plain = LOGS["missing-table"][:2000].encode()
    data = b"\n".join(b"etl  | " + line for line in plain.split(b"\n"))
    ends = [0, *sorted(cuts), len(data)]
    assert b"".join(without_prefix(data, (data[a:b] for a, b in itertools.pairwise(ends)))) == plain
    assert list(without_prefix(plain, [plain])) == [plain]


@pytest.mark.parametrize("name", ["missing-table", "killed-executor"])
def test_no_start_of_a_failed_run_is_called_healthy(name):
    lines = LOGS[name].splitlines(keepends=True)
    end = next(number for number, line in enumerate(lines) if "SparkContext is stopping" in line)
    for cut in range(1, end, end // 20):
        assert cases.judged({"log": "".join(lines[:cut])}).root_cause.category != "NONE"
