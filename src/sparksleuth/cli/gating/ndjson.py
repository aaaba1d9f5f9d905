"""Several candidates against one baseline: a line of JSON for each, as soon as it is judged."""

import gc
import os
from pathlib import Path

import msgspec

from sparksleuth.api.analysis import checks_of, read_thresholds, redactor_of
from sparksleuth.api.comparison import RunComparison
from sparksleuth.api.roles import BASELINE
from sparksleuth.cli.gating.printing import warn_of
from sparksleuth.cli.gating.request import Log, Request
from sparksleuth.cli.output import emitting, warn
from sparksleuth.compare.budgets import BudgetResult
from sparksleuth.compare.document import Comparison
from sparksleuth.encoding import to_json
from sparksleuth.errors import SparksleuthError, UsageError
from sparksleuth.masking import clean, mask_text
from sparksleuth.report.document import Report

_STATUSES = {0: "pass", 1: "violation", 3: "inconclusive"}
_BEST_FIRST = (0, 3, 1, 4, 5, 6)


class CandidateLine(msgspec.Struct, rename="camel"):
    log: str
    status: str
    exit_code: int
    error: str | None
    budgets: list[BudgetResult] = []
    candidate: Report | None = None
    comparison: Comparison | None = None


def judge_candidates(request: Request, baseline: Log, out: Path | None) -> int:
    """Returns the worst line's exit status. Only one candidate is in memory at a time."""
    limits = read_thresholds(request.thresholds)
    base = checks_of(baseline.load(BASELINE, request.redact), limits, None)
    redactor = redactor_of(base.run) if request.redact else None

    def judge(log: Log, place: int, label: str) -> CandidateLine:
        try:
            checks = checks_of(log.load(f"Candidate {place}", request.redact), limits, None)
            if redactor:
                redactor.learn(checks.run)
            result = RunComparison(base, checks, request.options, request.budgets, request.view, redactor)
            status, document = result.exit_status, result.document
            details = result.budgets, document.candidate, document.comparison
            return CandidateLine(label, _STATUSES[status], status, None, *details)
        except UsageError:  # it would fail every candidate alike
            raise
        except SparksleuthError as error:
            return CandidateLine(label, "error", error.exit_status, clean(str(error)))
        except Exception as error:
            if os.environ.get("SPARKSLEUTH_TRACEBACK"):
                raise
            return CandidateLine(label, "error", 6, f"Internal error ({type(error).__name__}).")

    worst = 0
    with emitting(out) as write:
        for place, log in enumerate(request.candidates, start=1):
            typed = mask_text(log.name.encode(errors="replace").decode())
            line = judge(log, place, f"candidate-{place}" if request.redact else typed)
            write(to_json(line) + b"\n")
            warn_of(line.budgets, f"{line.log}: ")
            if line.error:
                warn(f"{line.log}: [error] {line.error}")
            worst = max(worst, line.exit_code, key=_BEST_FIRST.index)
            del line
            gc.collect(1)  # a run has cycles, and the command line turns the collector off
    return worst
