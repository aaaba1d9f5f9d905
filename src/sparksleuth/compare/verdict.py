"""A comparison in a few sentences: how the run moved, which stages did it, and what had changed."""

import math
from collections.abc import Iterator
from typing import LiteralString, cast

from msgspec.structs import replace

from sparksleuth.compare.alignment import Alignment
from sparksleuth.compare.cost import with_cost
from sparksleuth.compare.document import (
    OWN_SHARE,
    Comparison,
    ComparisonVerdict,
    Metric,
    MovedRow,
    MovedStage,
    RunChange,
    Tone,
    delta,
)
from sparksleuth.compare.figures import RUN_FIGURES, format_growth, from_to
from sparksleuth.compare.finding_changes import worsened
from sparksleuth.compare.long_runs import SlowerQuery, Told, of_queries, of_streams, task_sums
from sparksleuth.compare.streams import Streams
from sparksleuth.findings.catalogue import RULES
from sparksleuth.findings.checks import Checks
from sparksleuth.model.arrays import Floats
from sparksleuth.model.message import Location, Message, OwnWords, Quoted, SparkName, joined
from sparksleuth.model.run import Run
from sparksleuth.units import format_duration

SAME_WORK_SHARE = 0.1  # task time moves by this much between runs of one job on one cluster
MOST_FROM_WAITING = 0.25
DRIVER_LEADS_FROM, DRIVER_ROW_TOLD_FROM = 0.5, 0.15  # of the gap
LEAST_DRIVER_MS = 1000  # two runs of one job differ by as much
_OUTSIDE_STAGES: dict[str, LiteralString] = {
    "driver": "mostly on the driver",
    "startup": "mostly in its start-up",
    "idle": "mostly in idle time",
    "unlogged": "mostly in a job that is not logged yet",
}
_PART_DONE = Message("The candidate did not do all the baseline's work")
_STAGES_TOLD, _CHANGES_TOLD, _NAMES_TOLD = 2, 3, 4
_Headline = tuple[Message, Tone, list[str]]  # a title, its tone and the first sentences


def comparison_verdict(
    comparison: Comparison, baseline: Checks, candidate: Checks, alignment: Alignment, impacts_ms: Floats
) -> ComparisonVerdict:
    """`comparison` has everything but its verdict; `impacts_ms` are those of all moves, largest first."""
    base, cand = baseline.run, candidate.run
    metrics = {metric.key: metric for metric in comparison.metrics}
    failure = _failure(comparison, base, cand)
    headline = failure or _headline(comparison, metrics, base, cand)
    verdict = _by_wall_clock(comparison, headline, metrics["wallClock"], alignment, impacts_ms)
    if alignment.streams:
        verdict = _by_batches(comparison, verdict, alignment.streams, alignment, failure is None)
    elif alignment.are_servers:
        verdict = _of_servers(comparison, verdict, alignment, failure is None)
    elif alignment.base.is_long:
        verdict = _by_queries(comparison, verdict, headline[2], alignment, failure is None)
    if failure is None and verdict.tone != "unknown":
        verdict.title, verdict.tone = with_cost(
            cast(Message, verdict.title), verdict.tone, comparison, alignment
        )
    verdict.sentences += _findings(comparison, baseline, candidate)
    if comparison.reason:
        level = OwnWords(comparison.confidence)
        verdict.sentences.append(Message("Confidence is {level}. {why}", level=level, why=comparison.reason))
    return verdict


def _by_wall_clock(
    comparison: Comparison, headline: _Headline, wall: Metric, alignment: Alignment, impacts_ms: Floats
) -> ComparisonVerdict:
    base, cand = alignment.base.run, alignment.cand.run
    title, tone, sentences = headline[0], headline[1], [*headline[2]]
    gap_ms = (wall.delta or 0) if tone in ("better", "worse", "equivalent") else 0
    # In a compacted log, the time of the jobs that it lost shows as the driver's.
    is_whole = not (base.gaps.compacted or cand.gaps.compacted)
    on_driver, share = _on_the_driver(comparison.moved_rows, gap_ms if is_whole else 0, base, cand)
    leading = on_driver[:_STAGES_TOLD] if share >= DRIVER_LEADS_FROM else []
    if leading:
        title = Message("{title}, {where}", title=title, where=Message(_OUTSIDE_STAGES[leading[0].kind]))
        sentences[:0] = map(_row_sentence, leading)
    else:
        sentences += _spread(gap_ms, impacts_ms)
    sentences += _stages(comparison, gap_ms, base)
    if not leading:
        sentences += map(_row_sentence, on_driver[:1])
    sentences += _why(comparison, bool(gap_ms) and tone != "equivalent" and not leading)
    sentences += _costs(comparison.metrics)
    return ComparisonVerdict(title, tone, sentences, leading)


def _by_batches(
    comparison: Comparison, usual: ComparisonVerdict, streams: Streams, alignment: Alignment, is_sound: bool
) -> ComparisonVerdict:
    """A stream's totals grow with its length, so they are told for a batch."""
    wall = next(metric for metric in comparison.metrics if metric.key == "wallClock")
    told = of_streams(streams, alignment, wall, comparison.comparability.noise_band)
    if told.title is None:
        return replace(usual, sentences=[*usual.sentences[:1], *told.sentences, *usual.sentences[1:]])
    sentences = [*told.sentences, *_why(comparison, told.tone != "same")]
    sentences += _costs(task_sums(comparison, alignment), " for a batch")
    verdict = ComparisonVerdict(told.title, told.tone, sentences)
    return _unless_in_doubt(comparison, verdict, usual, alignment, is_sound)


def _of_servers(
    comparison: Comparison, usual: ComparisonVerdict, alignment: Alignment, is_sound: bool
) -> ComparisonVerdict:
    told, query = of_queries(alignment)
    how = Message(
        "A server runs until it is stopped, so it is judged by the queries that both runs have. "
        "The baseline ran {before:,} and the candidate {after:,}.",
        before=comparison.execution_alignment.base_executions,
        after=comparison.execution_alignment.cand_executions,
    )
    sentences = [*_with_its_stage(comparison, told, query, alignment), how]
    sentences += _why(comparison, told.tone != "same")
    sentences += _costs(task_sums(comparison, alignment), " in the queries of both")
    title = told.title or Message("No change in the queries' time beyond {share:.0%}", share=OWN_SHARE)
    return _unless_in_doubt(
        comparison, ComparisonVerdict(title, told.tone, sentences), usual, alignment, is_sound
    )


def _unless_in_doubt(
    comparison: Comparison,
    verdict: ComparisonVerdict,
    usual: ComparisonVerdict,
    alignment: Alignment,
    is_sound: bool,
) -> ComparisonVerdict:
    """A failure or a log that is cut off leads the verdict on a stream or a server as on any run."""
    if not is_sound or None in (side.run.duration_ms for side in alignment.sides):
        return ComparisonVerdict(usual.title, usual.tone, [*usual.sentences[:1], *verdict.sentences])
    if not (why := comparison.work_not_run or alignment.doubt):
        return verdict
    sentences = [Message("{why}.", why=why).capitalized(), *verdict.sentences]
    if verdict.tone == "worse":
        return replace(verdict, sentences=sentences)
    title = (
        _PART_DONE if comparison.work_not_run else Message("The runs have too little in common to compare")
    )
    return ComparisonVerdict(title, "unknown", sentences)


def _with_its_stage(
    comparison: Comparison, told: Told, query: SlowerQuery | None, alignment: Alignment
) -> list[str]:
    own = set(alignment.cand.run.queries[query.place].stage_ids if query else ())
    stages = [_stage_sentence(each) for each in comparison.moved_stages if own & set(each.cand_stage_ids)]
    return [*told.sentences[:1], *stages[:1], *told.sentences[1:]]


def _by_queries(
    comparison: Comparison, usual: ComparisonVerdict, opening: list[str], alignment: Alignment, is_sound: bool
) -> ComparisonVerdict:
    """So many queries may be an unrecognised server's, so they decide if the wall clock is the same."""
    told, query = of_queries(alignment)
    said = _with_its_stage(comparison, told, query, alignment)
    rest = [sentence for sentence in usual.sentences if sentence not in (*opening, *said)]
    has_ended = is_sound and alignment.base.run.complete and alignment.cand.run.complete
    if told.title and has_ended and (usual.tone == "same" or (usual.tone, told.tone) == ("unknown", "worse")):
        return ComparisonVerdict(told.title, told.tone, [*said, *opening, *rest])
    if told.title and has_ended and (usual.tone, told.tone) == ("better", "worse"):
        title = Message("{title}, though the run is shorter", title=told.title)
        return ComparisonVerdict(title, "mixed", [*said, *opening, *rest])
    if usual.leading_rows:
        return replace(usual, sentences=[*usual.sentences, *told.sentences])
    return replace(usual, sentences=[*opening, *said, *rest])


def _headline(comparison: Comparison, metrics: dict[str, Metric], base: Run, cand: Run) -> _Headline:
    wall = metrics["wallClock"]
    if wall.delta is None:
        cut = [name for name, run in _named(base, cand) if run.duration_ms is None]
        covered = Message(
            "The baseline's log covers {before:duration} and the candidate's {after:duration}.",
            before=base.covered_ms,
            after=cand.covered_ms,
        )
        title = Message("Both logs are cut off" if cut[1:] else "The {who}'s log is cut off", who=cut[0])
        return title, "unknown", [covered]
    took = Message("Wall clock went from {change}.", change=from_to(wall, format_duration))
    if (why := comparison.work_not_run) and (wall.delta < 0 or wall.within_noise):
        doubt = Message(
            "If that is not meant, its driver ended early: give its output to `sparksleuth triage`."
        )
        return _PART_DONE, "unknown", [Message("{why}.", why=why).capitalized(), doubt, took]
    if wall.within_noise:
        pct = 100 * comparison.comparability.noise_band
        return Message("No change in wall clock beyond the noise band of {pct:g}%", pct=pct), "same", [took]
    way = Message("slower" if wall.delta > 0 else "faster")
    title = Message("The candidate is {gap:duration} {way}", gap=abs(wall.delta), way=way)
    if wall.baseline:
        title = Message("{title} ({share})", title=title, share=format_growth(wall))
    if cause := _outside_cause(comparison, metrics):
        return Message("{title}, doing the same work", title=title), "equivalent", [took, cause]
    return title, "worse" if wall.delta > 0 else "better", [took]


def _named(base: Run, cand: Run) -> list[tuple[Message, Run]]:
    return [(Message("candidate"), cand), (Message("baseline"), base)]


def _failure(comparison: Comparison, base: Run, cand: Run) -> _Headline | None:
    """The runs' outcomes decide, and then the numbers of failed jobs."""
    before, after = comparison.job_outcomes.baseline, comparison.job_outcomes.candidate
    more = cand.outcome.stopped_early - base.outcome.stopped_early or after.failed_jobs - before.failed_jobs
    sides = _named(base, cand)
    stopped = [(who, run) for who, run in sides if run.outcome.stopped_early]
    if not (at_fault := stopped or [(who, run) for who, run in sides if run.failed_jobs]):
        return None
    who, run = at_fault[0]
    told = run.outcome.reason
    if run.outcome.status == "cancelled":
        title = Message("The {who} was stopped before it had finished", who=who)
    elif run.failed_jobs:
        failed, ended = len(run.failed_jobs), len(run.ended_jobs)
        title = Message("{failed:,} of {ended:#job} failed in the {who}", failed=failed, ended=ended, who=who)
        told = Message(
            "Failed jobs went from {old:,} to {new:,}.", old=before.failed_jobs, new=after.failed_jobs
        )
        if before.failed_jobs == after.failed_jobs:
            told = Message("Each run has {count:#failed job}.", count=after.failed_jobs)
    else:
        title = Message("Both runs failed" if stopped[1:] else "The {who} failed", who=who)
    tone: Tone = "worse" if more > 0 else "better" if more < 0 else "same"
    if tone == "better" and comparison.work_not_run:
        tone = "unknown"
    return title, tone, [told, Message("A run that fails does not do all its work, so its time says little.")]


def _outside_cause(comparison: Comparison, metrics: dict[str, Metric]) -> Message | None:
    """Why the job itself is not to blame for the gap, if the logs show that."""
    same, wall, work, cpu = comparison.comparability, *map(metrics.__getitem__, _TIMES)
    outputs = same.volume.output_rows, same.volume.output_bytes
    if not (same.conf.equal and same.plan.equal and wall.baseline and wall.delta and work.baseline):
        return None
    if work.delta is None or any(output.moved(same.noise_band) for output in outputs):
        return None
    wall_ratio, work_ratio = 1 + wall.delta / wall.baseline, 1 + work.delta / work.baseline
    settings = Message("Settings that are not withheld" if same.conf.withheld_keys else "Settings")
    cores, agree = same.capacity.cores_mean, Message("{settings}, plans and output agree", settings=settings)
    if cores.baseline and cores.candidate and any(change.kind == "cluster" for change in comparison.changes):
        low, high = sorted((1, cores.baseline / cores.candidate))
        if abs(work_ratio - 1) <= SAME_WORK_SHARE and low / 1.1 <= wall_ratio <= high * 1.1:
            return Message("{agree}, and the number of cores accounts for the gap.", agree=agree)
    # The same CPU time in longer tasks is waiting: for storage, the network or a busy machine.
    is_slight = abs(wall_ratio - 1) <= MOST_FROM_WAITING and (work_ratio - 1) / (wall_ratio - 1) >= 0.9
    has_same_faults = not any(row.impact_band != "info" for row in comparison.findings.introduced)
    if cpu.baseline and cpu.within_noise and is_slight and has_same_faults:
        return Message(
            "{agree}, as does CPU time; the time that tasks waited accounts for the gap.", agree=agree
        )
    return None


_TIMES = ("wallClock", "executorRunTime", "executorCpuTime")


def _spread(gap_ms: float, impacts_ms: Floats) -> Iterator[Message]:
    """Naming two stages would mislead where many share the gap."""
    along = abs(impacts_ms[impacts_ms * gap_ms > 0])
    if len(along) > _NAMES_TOLD and along[:_STAGES_TOLD].sum() < along.sum() / 3:
        way = Message("longer" if gap_ms > 0 else "less")
        yield Message(
            "No one stage is the cause: {count:,} took {way}, by {total:duration} in all.",
            count=len(along),
            way=way,
            total=float(along.sum()),
        )


def _on_the_driver(rows: list[MovedRow], gap_ms: float, base: Run, cand: Run) -> tuple[list[MovedRow], float]:
    """The rows with no stage that moved the way the run did, and the driver's share of the gap."""
    if not gap_ms:
        return [], 0
    least_ms = max(LEAST_DRIVER_MS, DRIVER_ROW_TOLD_FROM * abs(gap_ms))
    outside = [row for row in rows if row.kind in _OUTSIDE_STAGES]
    share = _change_ms(outside) / gap_ms  # others of them may have moved as far back
    moved = [row for row in outside if _change_ms([row]) * math.copysign(1, gap_ms) >= least_ms]
    if share < DRIVER_ROW_TOLD_FROM:
        moved = []
    # The account gives many short pauses to their queries, so they are in no row of the driver's.
    pauses = delta(*(max(0, run.covered_ms - run.usage.active_ms) for run in (base, cand)))
    paused_share = (pauses.delta or 0) / gap_ms
    is_telling = (
        paused_share >= (DRIVER_LEADS_FROM if moved else 1 / 3) and abs(pauses.delta or 0) >= least_ms
    )
    if is_telling and not (moved and share >= DRIVER_LEADS_FROM):
        label = Message("do its own work while no stage ran, over the whole run")
        return [MovedRow("driver", None, label, pauses, [], [], None), *moved], paused_share
    return moved, share


def _change_ms(rows: list[MovedRow]) -> float:
    return sum(row.wall_clock_ms.delta or 0 for row in rows)


def _row_sentence(row: MovedRow) -> Message:
    work, time = cast(Message, row.label), row.wall_clock_ms
    if place := row.code_location:
        work = Message("{work} ({file}:{line})", work=work, file=Location(place.file), line=place.line)
    told = "The driver took {after:duration}, against {before:duration} before, to {work}."
    return Message(told, after=time.candidate or 0, before=time.baseline or 0, work=work)


def _stages(comparison: Comparison, gap_ms: float, base: Run) -> Iterator[Message]:
    """The stages that moved the way the run did; if it did not move, those that moved far."""

    def is_telling(stage: MovedStage) -> bool:
        change_ms = stage.duration_ms.delta or 0
        return change_ms * gap_ms > 0 if gap_ms else abs(change_ms) >= 0.05 * base.covered_ms

    stages = list(filter(is_telling, comparison.moved_stages))[:_STAGES_TOLD]
    if stages[1:] and abs(stages[1].duration_ms.delta or 0) < abs(stages[0].duration_ms.delta or 0) / 3:
        stages.pop()
    yield from map(_stage_sentence, stages)


def stage_label(stage: MovedStage) -> OwnWords:
    """By the candidate's ids, where it has the stage."""
    listed = stage_list(stage.cand_stage_ids or stage.base_stage_ids)
    return OwnWords(listed.capitalize() if stage.cand_stage_ids else f"Baseline {listed}")


def stage_list(ids: list[int]) -> OwnWords:
    return OwnWords(f"{'stage' if len(ids) == 1 else 'stages'} {_first_few(list(map(str, ids)))}")


def _first_few(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_TOLD:,} more" if len(names) > _NAMES_TOLD else ""
    return ", ".join(names[:_NAMES_TOLD]) + more


def _stage_sentence(stage: MovedStage) -> Message:
    time = stage.duration_ms
    what = joined(", ", map(SparkName, stage.operators[:_NAMES_TOLD])) or Quoted(stage.name[:80])
    subject = Message("{label} ({what})" if what else "{label}", label=stage_label(stage), what=what)
    if stage.change in ("added", "removed"):
        who = Message("candidate" if stage.change == "added" else "baseline")
        ms = time.candidate or time.baseline or 0
        return Message("{subject} ran only in the {who}, for {ms:duration}.", subject=subject, who=who, ms=ms)
    if stage.base_stage_ids != stage.cand_stage_ids:
        subject = Message("{subject}, {was} before,", subject=subject, was=stage_list(stage.base_stage_ids))
    change = joined(": ", [from_to(time, format_duration), joined("; ", stage.notes[:3])])
    return Message("{subject} went from {change}.", subject=subject, change=change)


def _why(comparison: Comparison, needs_cause: bool) -> Iterator[Message]:
    yield from map(change_sentence, comparison.changes[:_CHANGES_TOLD])
    same = comparison.comparability
    if needs_cause and not comparison.changes and same.conf.equal and same.plan.equal:
        yield Message(
            "The logs show no change in settings, plans, input size or cluster size; "
            "that leaves code outside the plans, the data's content, and the machines."
        )
        if same.conf.withheld_keys:
            yield Message("Withheld settings were not compared.")


def change_sentence(change: RunChange) -> Message:
    if not change.stage_ids:
        return Message("{what}.", what=change.summary)
    return Message(
        "{what}, which shows in {stages}.", what=change.summary, stages=stage_list(change.stage_ids)
    )


def _costs(metrics: list[Metric], unit: str = "") -> Iterator[Message]:
    for direction, word in (("regression", "Up"), ("improvement", "Down")):
        moved = [
            f"{m.label if m.label[1].isupper() else m.label.lower()} "
            f"{format_growth(m) or 'from ' + from_to(m, RUN_FIGURES[m.key].format)}"
            for m in metrics
            if m.direction == direction and not m.within_noise and m.key != "wallClock"
        ]
        if moved:
            yield Message("{way}: {figures}.", way=OwnWords(word + unit), figures=OwnWords(", ".join(moved)))


def _findings(comparison: Comparison, baseline: Checks, candidate: Checks) -> Iterator[Message]:
    findings = comparison.findings
    # A note on missing evidence is no fault, and a check that could not run shows no coming or going.
    old, now = (
        {finding.type for finding in checks.findings if finding.is_actionable} - set(other.not_run)
        for checks, other in ((baseline, candidate), (candidate, baseline))
    )
    new = [row.type for row in findings.introduced if row.type in now]
    gone = [row.type for row in findings.resolved if row.type in old]
    told: set[str] = set()  # a name is told once, with the worst that became of it
    for words, types in (
        ("New findings", new),
        ("Worse findings", [row.type for row in findings.changed if worsened(row)]),
        ("Milder findings", [row.type for row in findings.changed if not worsened(row)]),
        ("Resolved findings", gone),
    ):
        if names := list(dict.fromkeys(RULES[type].name for type in types if type not in told)):
            yield Message("{which}: {names}.", which=OwnWords(words), names=OwnWords(_first_few(names)))
        told.update(types)
