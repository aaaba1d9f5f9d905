"""Put two analysed runs side by side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec.structs import replace

from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.changes import capacity_moved, find_changes
from sparksleuth.compare.comparability import Withholding, comparability
from sparksleuth.compare.document import (
    Comparison,
    ComparisonVerdict,
    FindingDelta,
    JobOutcome,
    JobOutcomes,
    Metric,
    RunName,
    RunNames,
    delta,
)
from sparksleuth.compare.figures import RATIOS, RUN_FIGURES, run_metric
from sparksleuth.compare.finding_changes import finding_changes
from sparksleuth.compare.keys import Both, numbered_alike
from sparksleuth.compare.like_work import TASK_SUMS
from sparksleuth.compare.listing import Listing, Room
from sparksleuth.compare.moved_rows import moved_rows
from sparksleuth.compare.moves import MAX_MOVES, describe_move, find_moves
from sparksleuth.compare.options import CompareOptions
from sparksleuth.compare.same_job import sign_of_another_job
from sparksleuth.compare.unfinished import shortfall, work_not_run
from sparksleuth.compare.verdict import comparison_verdict
from sparksleuth.findings.checks import Checks
from sparksleuth.model.message import Message, joined
from sparksleuth.model.run import Run

LEAST_COVERAGE = 0.9


@dataclass(frozen=True)
class Compared:
    """The document may list only some pairs. Budgets read the alignment, which has all."""

    comparison: Comparison
    alignment: Alignment

    @cached_property
    def sign_of_another_job(self) -> str | None:
        """Each budget asks, and the answer may take reading the plans of both runs."""
        return sign_of_another_job(self.alignment)


def compare(
    baseline: Checks, candidate: Checks, options: CompareOptions, withholding: Withholding, room: Room
) -> Compared:
    base, cand = baseline.run, candidate.run
    alignment = Alignment(base, cand, options)
    listing = Listing(alignment, room)
    comparable = comparability(base, cand, alignment, options, withholding)
    moves, impacts_ms = find_moves(alignment, capacity_moved(comparable))
    coverage = _runtime_coverage(alignment)
    confidence, reason = _confidence(base, cand, coverage)
    not_run = shortfall(cand) or work_not_run(base, cand, alignment)
    metrics = [run_metric(key, baseline, candidate, options.noise_band) for key in RUN_FIGURES]
    findings = finding_changes(baseline, candidate, alignment)
    findings.resolved = _surely_resolved(findings.resolved, candidate, alignment, is_whole=not_run is None)
    comparison = Comparison(
        verdict=ComparisonVerdict("", "unknown", []),
        confidence=confidence,
        reason=reason,
        matched_coverage=_matched_coverage(alignment),
        runtime_coverage=coverage,
        runs=RunNames(_name(base), _name(cand)),
        changes=find_changes(base, cand, alignment, comparable, moves),
        moved_rows=moved_rows(baseline.account, candidate.account, alignment),
        moved_stages=[describe_move(move, alignment) for move in moves[:MAX_MOVES]],
        metrics=[_as_far_as_known(metric, not_run, alignment, options.noise_band) for metric in metrics],
        findings=findings,
        job_outcomes=JobOutcomes(_outcome(base), _outcome(cand)),
        work_not_run=not_run,
        stage_pairs=listing.pairs(),
        unmatched=listing.unmatched(),
        bookkeeping_stage_ids=listing.bookkeeping(),
        replanned=listing.replanned(),
        execution_alignment=alignment.summary,
        comparability=comparable,
    )
    comparison.verdict = comparison_verdict(comparison, baseline, candidate, alignment, impacts_ms)
    listing.shorten_ids(comparison)
    return Compared(comparison, alignment)


def _as_far_as_known(
    metric: Metric, not_run: Message | None, alignment: Alignment, noise_band: float
) -> Metric:
    """A figure that fell because work is missing is no saving, and one that grew for that reason no loss."""
    if metric.direction == "improvement" and not_run:
        why = Message("It fell, but {not_run}.", not_run=not_run)
    elif metric.direction == "regression" and not alignment.base.run.complete:
        why = Message("It grew, but the baseline's log is cut off.")
    elif metric.direction in ("regression", "improvement") and _follows_length(metric, alignment, noise_band):
        why = Message("It depends on how long a stream or a server is left to run.")
    else:
        return metric
    return replace(metric, direction="unavailable", unavailable_reason=why)


def _follows_length(metric: Metric, alignment: Alignment, noise_band: float) -> bool:
    if metric.key in RATIOS or not alignment.run_until_stopped:
        return False
    if metric.key not in TASK_SUMS:
        return delta(alignment.base.run.covered_ms, alignment.cand.run.covered_ms).moved(noise_band)
    if alignment.live_streams:
        return alignment.live_streams.batches.moved(noise_band)
    return any(map(len, alignment.lone_queries))


def _surely_resolved(
    gone: list[FindingDelta], candidate: Checks, alignment: Alignment, is_whole: bool
) -> list[FindingDelta]:
    """A finding is also absent if its check could not run, or if the candidate never got to its stage."""
    has_ended = alignment.cand.stages.stage.succeeded[alignment.pairs.cand]
    rerun = set() if is_whole else set(alignment.base.stages.id[alignment.pairs.base[has_ended]].tolist())
    return [
        row
        for row in gone
        if row.type not in candidate.not_run and (is_whole or (row.stages and rerun.issuperset(row.stages)))
    ]


def _name(run: Run) -> RunName:
    return RunName(run.application.id, run.application.name, run.application.spark_version)


def _outcome(run: Run) -> JobOutcome:
    return JobOutcome(
        len(run.failed_jobs), len(run.ended_jobs), not run.complete, run.outcome.status, run.outcome.reason
    )


def _matched_coverage(alignment: Alignment) -> float:
    """By exact key alone, whichever queries the stages are in."""
    _, counts = numbered_alike(Both(alignment.base.exact_key, alignment.cand.exact_key))
    return 2 * int(np.minimum(*counts).sum()) / max(1, int(counts.base.sum() + counts.cand.sum()))


def _runtime_coverage(alignment: Alignment) -> float | None:
    whole_ms = lone_ms = 0
    for side, lone in zip(alignment.sides, alignment.lone_stages, strict=True):
        whole_ms += side.run.totals.run_ms - int(side.figures.run_ms[side.is_bookkeeping].sum())
        lone_ms += int(side.figures.run_ms[lone].sum())
    return (whole_ms - lone_ms) / whole_ms if whole_ms > 0 else None


def _confidence(
    base: Run, cand: Run, coverage: float | None
) -> tuple[Literal["ok", "low", "insufficient"], Message | None]:
    if coverage is None:
        return "insufficient", Message("Neither run has executor run time to compare.")
    reasons = []
    if base.application.name != cand.application.name:
        reasons.append(Message("The application names differ, so these may be different jobs."))
    if coverage < LEAST_COVERAGE:
        pct = int(100 * coverage)
        reasons.append(Message("Only {pct}% of the task time is in stages that both runs have.", pct=pct))
    return ("low", joined(" ", reasons)) if reasons else ("ok", None)
