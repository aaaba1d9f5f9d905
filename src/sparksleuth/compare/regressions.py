"""Limits on how much worse the candidate may be than the baseline. Details hold figures, never log text."""

import math
from collections import Counter

from sparksleuth.compare.budgets import Status, plain
from sparksleuth.compare.comparison import Compared
from sparksleuth.compare.document import OWN_SHARE, Delta, Metric
from sparksleuth.compare.figures import RATIOS, RUN_FIGURES, format_growth, from_to, run_metric
from sparksleuth.compare.finding_changes import worsened
from sparksleuth.compare.like_work import LikeWork, over_like_work
from sparksleuth.findings.checks import Checks
from sparksleuth.model.finding import BANDS
from sparksleuth.units import counted

WORST_NAMED = 3
Judged = tuple[Status, str]
_ENDED_EARLY = {"failed": "failed", "cancelled": "was stopped before it had finished"}


def growth_pct(change: Delta | Metric) -> float:
    """Rounded, so that a figure equal to its limit is not over it by a float's last digit."""
    before, after = change.baseline or 0, change.candidate or 0
    return round(100 * (after - before) / before, 9) if before else math.inf if after else 0


def growth_words(pct: float, limit: float) -> str:
    """With the digits that it takes to tell the figure from the limit."""
    if pct == math.inf:
        return "grew from zero"
    digits = next((n for n in range(1, 9) if (round(pct, n) > limit) == (pct > limit)), 9)
    return f"{'grew' if pct > 0 else 'fell'} {abs(pct):.{digits}f}%" if pct else "did not change"


def unless_less_was_done(compared: Compared, detail: str) -> Judged:
    """A candidate that did only part of the work is within any budget."""
    base, cand = compared.alignment.base.run, compared.alignment.cand.run
    before, after = len(base.failed_jobs), len(cand.failed_jobs)
    if after > before:
        return (
            "inconclusive",
            f"{detail}, but more jobs failed in the candidate ({after:,} against {before:,}).",
        )
    if sign := compared.sign_of_another_job:
        return "inconclusive", f"{detail}, but the baseline may be of another job: {sign}."
    if why := compared.comparison.work_not_run or compared.alignment.doubt:
        return "inconclusive", f"{detail}, but {why}."
    if len(cand.outcome.failures) > len(base.outcome.failures):
        return "inconclusive", f"{detail}, but more queries failed in the candidate."
    if cand.lacks_tasks:
        return "inconclusive", f"{detail}, but the candidate's log lacks some tasks."
    if cand.damage:
        return "inconclusive", f"{detail}, but the candidate's log is damaged."
    return "pass", f"{detail}."


def run_regression(baseline: Checks, candidate: Checks, compared: Compared, key: str, limit: float) -> Judged:
    budget = f"budget {plain(limit)}%"
    if key not in RUN_FIGURES:
        return "inconclusive", f"Unknown metric for {budget}; choose from: {', '.join(RUN_FIGURES)}."
    if RUN_FIGURES[key].is_volume:
        return "inconclusive", f"{key} is a volume, and more of it is no regression; {budget} is not checked."
    metric = run_metric(key, baseline, candidate)
    is_open_ended = compared.alignment.run_until_stopped and key not in RATIOS
    # A batch or a query has its time also in a log with no end.
    if metric.delta is None and not (is_open_ended and key == "wallClock"):
        return "inconclusive", f"No {key} to check against {budget}. {metric.unavailable_reason}"
    if is_open_ended:
        status, figure = _by_like_work(compared, key, limit)
    else:
        pct = growth_pct(metric)
        status = "violation" if pct > limit else "pass"
        figure = f"{key} {growth_words(pct, limit)} ({from_to(metric, RUN_FIGURES[key].format)})"
    if not baseline.run.complete:  # its figures are too low, so growth proves nothing
        return "inconclusive", f"{figure} against {budget}, but the baseline's log is cut off."
    # It did only part of its work, and may have spent any time on retries or hanging.
    if not is_open_ended and (ended := _ENDED_EARLY.get(baseline.run.outcome.status)):
        return "inconclusive", f"{figure} against {budget}, but the baseline {ended}."
    if status == "inconclusive":
        return status, f"{figure}, so {budget} is not checked."
    if status == "violation":
        return status, f"{figure}, above {budget}."
    within = f"{figure}, within {budget}"
    if key == "wallClock" and not is_open_ended and (slower := _slower_queries(compared, metric, limit)):
        return "inconclusive", f"{within}, but this may be a server, and {slower}."
    return unless_less_was_done(compared, within)


def _slower_queries(compared: Compared, wall: Metric, limit: float) -> str | None:
    """Two runs of thousands of queries that end at the same age may have been stopped by the clock."""
    alignment = compared.alignment
    is_as_long = abs(growth_pct(wall)) <= 100 * compared.comparison.comparability.noise_band
    if alignment.streams or not (alignment.base.is_long and is_as_long):
        return None
    status, figure = _by_like_work(compared, "wallClock", max(limit, 100 * OWN_SHARE))
    return figure if status == "violation" else None


def _by_like_work(compared: Compared, key: str, limit: float) -> Judged:
    """The worst result among the ways to take the figure."""
    if doubt := compared.alignment.doubt:
        return "inconclusive", f"{key} grows until a stream or a server is stopped, and {doubt}"
    results = [_for_like_input(key, work, limit) for work in over_like_work(key, compared.alignment)]
    return min(results, key=lambda judged: ("violation", "inconclusive", "pass").index(judged[0]))


def _for_like_input(key: str, work: LikeWork, limit: float) -> Judged:
    """Only a part of the work grows with the input, so the figure must say the same whole and for a row."""
    pct = growth_pct(work.figure)
    figure = f"{key}, as {work.what}, {growth_words(pct, limit)} ({from_to(work.figure, work.format)})"
    before, after = work.input.baseline or 0, work.input.candidate or 0
    if before and work.input.moved(OWN_SHARE):
        figure = f"{figure} on other input ({format_growth(work.input)})"
        is_over_for_a_row = (100 + pct) * before > (100 + limit) * after
        if work.figure.candidate and is_over_for_a_row != (pct > limit):
            return "inconclusive", figure
    return "violation" if pct > limit else "pass", figure


def introduced_findings(baseline: Checks, candidate: Checks, compared: Compared, band: str) -> Judged:
    if band != "all" and band not in BANDS:
        return "inconclusive", f"Unknown impact band; choose from: {', '.join(BANDS)}, all."
    barred = [known for place, known in enumerate(BANDS) if band not in BANDS[:place]]
    changes = compared.comparison.findings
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
    status, detail = unless_less_was_done(compared, f"No finding {how}")
    if status == "pass" and unchecked:
        lost = _first_few(unchecked)
        return "inconclusive", f"No finding {how}, but only the baseline could be checked for {lost}."
    return status, detail


def _caveats(checks: Checks) -> Counter[tuple[str, str]]:
    """A caveat says that a check lacked its evidence, which is no fault of the run."""
    return Counter((finding.type, finding.impact_band) for finding in checks.findings if finding.is_caveat)


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:WORST_NAMED]) + (" and others" if names[WORST_NAMED:] else "")
