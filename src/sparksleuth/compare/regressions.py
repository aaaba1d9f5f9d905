"""Limits on how much worse the candidate may be than the baseline. Details hold figures, never log text."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from operator import attrgetter

from sparksleuth.compare.budgets import STAGE_METRICS, Status, plain
from sparksleuth.compare.document import Delta, FindingChanges, Metric, StagePair
from sparksleuth.compare.figures import RUN_FIGURES, from_to, run_metric
from sparksleuth.compare.finding_changes import worsened
from sparksleuth.findings.checks import Checks
from sparksleuth.model.finding import BANDS
from sparksleuth.model.run import Run
from sparksleuth.units import counted, format_bytes, format_duration

WORST_NAMED = 3
# The same code takes 4 ms in one run and 20 ms in the next. Growth under both of these is no regression.
JITTER_MS, JITTER_SHARE = 100, 0.01  # the share is of the baseline's task time
Judged = tuple[Status, str]


def _growth_pct(change: Delta | Metric) -> float:
    """Rounded, so that a figure equal to its limit is not over it by a float's last digit."""
    before, after = change.baseline or 0, change.candidate or 0
    return round(100 * (after - before) / before, 9) if before else math.inf if after else 0


def _growth(pct: float, limit: float) -> str:
    """With the digits that it takes to tell the figure from the limit."""
    if pct == math.inf:
        return "grew from zero"
    digits = next((n for n in range(1, 9) if (round(pct, n) > limit) == (pct > limit)), 9)
    return f"{'grew' if pct > 0 else 'fell'} {abs(pct):.{digits}f}%" if pct else "did not change"


def _new_failure(base: Run, cand: Run) -> str | None:
    if len(cand.failed_jobs) > len(base.failed_jobs):
        return (
            f"more jobs failed in the candidate ({len(cand.failed_jobs):,} against {len(base.failed_jobs):,})"
        )
    # A driver that dies between jobs fails none of them.
    if cand.application.exit_code and not base.application.exit_code:
        return f"the candidate ended with exit code {cand.application.exit_code}"
    return None


def _unless_less_was_done(base: Run, cand: Run, detail: str) -> Judged:
    """A candidate that did only part of the work is within any budget."""
    if failure := _new_failure(base, cand):
        return "inconclusive", f"{detail}, but {failure}."
    if not cand.complete:
        return "inconclusive", f"{detail}, but the candidate's log is cut off."
    if cand.lacks_tasks:
        return "inconclusive", f"{detail}, but the candidate's log lacks some tasks."
    if cand.damage:
        return "inconclusive", f"{detail}, but the candidate's log is damaged."
    return "pass", f"{detail}."


def run_regression(baseline: Checks, candidate: Checks, key: str, limit: float) -> Judged:
    budget = f"budget {plain(limit)}%"
    if key not in RUN_FIGURES:
        return "inconclusive", f"Unknown metric for {budget}; choose from: {', '.join(RUN_FIGURES)}."
    if RUN_FIGURES[key].is_volume:
        return "inconclusive", f"{key} is a volume, and more of it is no regression; {budget} is not checked."
    metric = run_metric(key, baseline, candidate)
    if metric.delta is None:
        return "inconclusive", f"No {key} to check against {budget}. {metric.unavailable_reason}"
    pct = _growth_pct(metric)
    figure = f"{key} {_growth(pct, limit)} ({from_to(metric, RUN_FIGURES[key].format)})"
    if not baseline.run.complete:  # its figures are too low, so growth proves nothing
        return "inconclusive", f"{figure} against {budget}, but the baseline's log is cut off."
    if pct > limit:
        return "violation", f"{figure}, above {budget}."
    if key == "wallClock" and not _new_failure(baseline.run, candidate.run):
        return "pass", f"{figure}, within {budget}."
    return _unless_less_was_done(baseline.run, candidate.run, f"{figure}, within {budget}")


def stage_regression(
    base: Run, cand: Run, pairs: Sequence[StagePair], qualities: Collection[str], key: str, limit: float
) -> Judged:
    budget = f"budget {plain(limit)}%"
    if key not in STAGE_METRICS:
        return "inconclusive", f"Unknown metric for {budget}; choose from: {', '.join(STAGE_METRICS)}."
    read = attrgetter(f"deltas.{STAGE_METRICS[key]}")
    # A stage that the baseline's log does not see to its end has figures that are too low.
    eligible = [
        pair
        for pair in pairs
        if pair.quality in qualities and base.profiles[pair.base_stage_ids[0]].stage.finished
    ]
    if not eligible:
        return "inconclusive", f"No {' or '.join(qualities)} pair of stages to check against {budget}."
    measured = [(_growth_pct(read(pair)), pair) for pair in eligible if read(pair).delta is not None]
    if not measured:
        return "inconclusive", f"No pair of stages has {key} to check against {budget}."
    jitter_ms = min(JITTER_MS, JITTER_SHARE * base.totals.run_ms) if key.endswith("Time") else 0
    above = [row for row in measured if row[0] > limit]
    over = [row for row in above if read(row[1]).delta >= jitter_ms]
    over.sort(key=lambda row: (-row[0], -read(row[1]).delta))
    checked = counted(len(measured), "stage pair")
    if over:
        format = format_duration if key.endswith("Time") else format_bytes
        worst = ", ".join(
            f"{pair.pair_id} {_growth(pct, limit)} ({from_to(read(pair), format)})"
            for pct, pair in over[:WORST_NAMED]
        )
        return "violation", f"{key} is above {budget} in {len(over):,} of {checked}: {worst}."
    notes = []
    if within := [row for row in measured if row[0] <= limit]:
        pct, pair = max(within, key=lambda row: row[0])
        notes.append(f"at worst {pair.pair_id} {_growth(pct, limit)}")
    if above:
        notes.append(f"{len(above):,} grew more, but by under {format_duration(jitter_ms)}")
    if unchecked := len(cand.profiles) - len(measured):
        notes.append(f"{counted(unchecked, 'stage')} not checked")
    detail = f"{key} is within {budget} in {checked} ({'; '.join(notes)})"
    if len(measured) < len(eligible) and base.lacks_tasks:
        return "inconclusive", f"{detail}, but the baseline's log lacks some tasks."
    return _unless_less_was_done(base, cand, detail)


def introduced_findings(baseline: Checks, candidate: Checks, changes: FindingChanges, band: str) -> Judged:
    if band != "all" and band not in BANDS:
        return "inconclusive", f"Unknown impact band; choose from: {', '.join(BANDS)}, all."
    barred = [known for place, known in enumerate(BANDS) if band not in BANDS[:place]]
    found: Counter[tuple[str, str]] = Counter()
    for row in changes.introduced:
        found[row.type, row.impact_band] += row.delta
    found -= _caveats(candidate) - _caveats(baseline)
    how = "introduced"
    if band != "all":
        how = f"introduced at, or worsened to, {band}{' or worse' * (band != BANDS[0])}"
        for change in filter(worsened, changes.changed):
            found[change.type, change.cand_impact_band] += change.count
    if counts := {f"{type} ({its_band})": n for (type, its_band), n in found.items() if its_band in barred}:
        return "violation", f"{counted(sum(counts.values()), 'finding')} {how}: {_first_few(list(counts))}."
    if "run_ms" not in candidate.run.logged_metrics:
        return "inconclusive", f"No finding {how}, but the candidate's log holds no task metrics."
    unchecked = [type for type in candidate.not_run if type not in baseline.not_run]
    if band == "critical":  # no check that rests on optional logging goes above a warning
        unchecked = [type for type in unchecked if (type, "info") not in _caveats(candidate)]
    status, detail = _unless_less_was_done(baseline.run, candidate.run, f"No finding {how}")
    if status == "pass" and unchecked:
        lost = _first_few(unchecked)
        return "inconclusive", f"No finding {how}, but only the baseline could be checked for {lost}."
    return status, detail


def _caveats(checks: Checks) -> Counter[tuple[str, str]]:
    """A caveat says that a check lacked its evidence, which is no fault of the run."""
    return Counter((finding.type, finding.impact_band) for finding in checks.findings if finding.is_caveat)


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:WORST_NAMED]) + (" and others" if names[WORST_NAMED:] else "")
