"""From findings, each with its own remedy, to one set of settings that agree with each other."""

import re
from dataclasses import dataclass, field

from sparksleuth.advice.document import Advice, AdvisedSetting, CodeFix
from sparksleuth.advice.places import place_of
from sparksleuth.findings import needs
from sparksleuth.findings.checks import Checks
from sparksleuth.findings.faults import CRITICAL_MS, CRITICAL_SHARE
from sparksleuth.model.allowed import CORES, TASK_CPUS, Adjustment, allowed
from sparksleuth.model.arrays import numbered
from sparksleuth.model.finding import FAILURE_TYPES, MAX_LISTED_IDS, Finding
from sparksleuth.model.message import Message, joined
from sparksleuth.model.remedy import Change, sentence
from sparksleuth.model.run import Run
from sparksleuth.units import parse_duration_ms, parse_size

MAX_CODE_FIXES = 20
_SAVES_COST = Message("It saves cost, and may make the run slower.")
_IS_A_CHOICE = {
    "utilization": _SAVES_COST,
    "rightSizing": _SAVES_COST,
    "memoryUtilization": _SAVES_COST,
    "speculationWaste": _SAVES_COST,
    "autoscalingChurn": Message("It holds executors longer, which costs more."),
    "coldStart": Message("It holds executors longer, which costs more."),
    "coreLocality": Message("Waiting for a local core can cost more than it saves."),
    "configAudit": Message("The log does not show what it would gain."),
    "pythonUdf": Message("Arrow converts some types differently, so check the job's results first."),
}
_MEMORY_KEYS = ("spark.executor.memory", "spark.driver.memory")
# With these a stage has more partitions the higher they are. Of two cuts, the smaller is safe for both.
_COUNTS = ("spark.sql.shuffle.partitions", "spark.sql.adaptive.coalescePartitions.initialPartitionNum")
_WRITES = ("SaveIntoDataSource", "WriteToDataSourceV2", "AppendData")
_OTHER_SYSTEM = re.compile("jdbc|kafka|ForeachWrite", re.I)


@dataclass
class _Proposal:
    """Settings that work only together (none for a fix in the code), and who asks for them, largest first."""

    changes: dict[str, Change]
    findings: list[Finding] = field(default_factory=list)
    gain_ms: float = 0
    left_out_because: Message | None = None

    @property
    def stage_ids(self) -> set[int]:
        return {id for finding in self.findings for id in finding.stage_ids}

    @property
    def mends_failure(self) -> bool:
        return any(finding.type in FAILURE_TYPES for finding in self.findings)


def recommend(checks: Checks) -> Advice:
    run = checks.run
    findings = sorted(checks.to_act_on, key=lambda f: -f.saving_ms)
    least_ms = max(CRITICAL_MS, CRITICAL_SHARE * run.busy_ms)
    proposals = _proposals(checks, findings)
    settings, taken = _consistent(checks, proposals, least_ms)
    answered = {_asks(finding) for proposal in taken for finding in proposal.findings}
    gain_ms = _gain_ms(checks, [finding for proposal in taken for finding in proposal.findings])
    fixes = _code_fixes(checks, [finding for finding in findings if _asks(finding) not in answered], least_ms)
    _divide_gains(checks, [*taken, *fixes])
    left_out = {
        key: _advised(checks, key, change, proposal)
        for proposal in reversed(proposals)
        if proposal.left_out_because
        for key, change in proposal.changes.items()
        if key not in settings or proposal.left_out_because not in _IS_A_CHOICE.values()
    }
    first_asked = {key: proposal for proposal in reversed(taken) for key in proposal.changes}
    doubts, notes = _doubts(checks), _notes(checks, settings)
    if unjudged := needs.judged_work(run):  # what was found holds, but there may be more
        (notes if settings or fixes else doubts).append(unjudged)
    return Advice(
        spark_version=run.application.spark_version,
        wall_clock_ms=run.covered_ms,
        expected_gain_ms=round(min(gain_ms, sum(each.gain_ms for each in taken))),
        changes=[_advised(checks, key, change, first_asked[key]) for key, change in settings.items()],
        code_fixes=[_code_fix(checks, fix) for fix in fixes],
        left_out=list(reversed(left_out.values())),
        conclusive=not doubts,
        caveats=[*doubts, *notes],
    )


def _asks(finding: Finding) -> object:
    """A setting that does this for one finding does it for every other on the same stages."""
    return (finding.action_label, *finding.stage_ids) if finding.stage_ids else finding.id


def _gain_ms(checks: Checks, findings: list[Finding]) -> float:
    """Once a failure is mended the run does more work, not less."""
    return checks.savings.overlap.combined_ms(
        each.claim for each in findings if each.type not in FAILURE_TYPES
    )


def _divide_gains(checks: Checks, proposals: list[_Proposal]) -> None:
    gains = checks.savings.overlap.in_turn((list(each.stage_ids), each.gain_ms) for each in proposals)
    for proposal, gain_ms in zip(proposals, gains, strict=True):
        proposal.gain_ms = gain_ms


def _proposals(checks: Checks, findings: list[Finding]) -> list[_Proposal]:
    """Findings that move the same settings the same way are one proposal. The most useful comes first."""
    proposals: dict[object, _Proposal] = {}
    writes_unguarded = _writes_to_another_system(checks.run)
    for finding in findings:
        for place, option in enumerate(checks.wording[finding.id].remedy.options):
            changes = {change.setting: change for change in option if change.setting and change.proposed}
            if len(changes) < len(option):
                continue
            because = _IS_A_CHOICE.get(finding.type)
            if finding.evidence.get("direction") == "low":
                because = _SAVES_COST
            elif changes.keys() & {CORES, TASK_CPUS} and not because and finding.type not in FAILURE_TYPES:
                because = Message("Fewer tasks then run at once, which can cost more than it saves.")
            elif "spark.speculation" in changes and writes_unguarded:
                because = Message(
                    "The job writes to another system, where a second copy of a task would write again."
                )
            elif place and not because and not any(key in _MEMORY_KEYS for key in changes):
                because = Message("A change to the code is the safer cure.")
            moves = frozenset((key, change.direction) for key, change in changes.items())
            proposal = proposals.setdefault((moves, because), _Proposal(changes, left_out_because=because))
            # A stage with little at stake must not push the value further than the others need.
            if not proposal.findings or finding.saving_ms >= proposal.findings[0].saving_ms / 10:
                proposal.changes = {
                    key: _serving_both(proposal.changes[key], changes[key]) for key in changes
                }
            proposal.findings.append(finding)
            break
    for proposal in proposals.values():
        proposal.gain_ms = _gain_ms(checks, proposal.findings)
    return sorted(proposals.values(), key=lambda proposal: (not proposal.mends_failure, -proposal.gain_ms))


def _writes_to_another_system(run: Run) -> bool:
    """Spark lets only one copy of a task commit its files, but guards no other write."""
    writing = run.queries[run.queries.writes != 0]
    plans = (query.plan for query in writing[numbered(writing.form)[1]] if query.plan)
    writes = (each.text + plan.command_text for plan in plans for each in plan.named(*_WRITES))
    sends = run.stages.name.satisfies(lambda name: name.startswith(("foreach", "jdbc at")))
    return bool(sends.any()) or any(map(_OTHER_SYSTEM.search, writes))


def _serving_both(first: Change, second: Change) -> Change:
    def amount(change: Change) -> float:
        return parse_size(change.proposed or "") or parse_duration_ms(change.proposed or "") or 0

    key = first.setting or ""
    is_safer_high = key in _COUNTS or "xecutor" in key or key in _MEMORY_KEYS
    return (max if first.direction == "increase" or is_safer_high else min)(first, second, key=amount)


def _consistent(
    checks: Checks, proposals: list[_Proposal], least_ms: float
) -> tuple[dict[str, Change], list[_Proposal]]:
    """Take each proposal that agrees with those taken, and still pays once every other stage is replayed."""
    settings: dict[str, Change] = {}
    taken: list[_Proposal] = []
    cured: set[int] = set()
    harm_ms = 0.0
    for proposal in proposals:
        if proposal.left_out_because and (proposal.findings[0].type in _IS_A_CHOICE or not proposal.gain_ms):
            continue
        if proposal.gain_ms < least_ms and not proposal.mends_failure:
            proposal.left_out_because = None  # not worth a line
        elif proposal.left_out_because:
            continue
        elif any(settings.get(key, new).direction != new.direction for key, new in proposal.changes.items()):
            proposal.left_out_because = Message("Other stages gain more from moving it the other way.")
        else:
            merged = settings | {
                key: _serving_both(settings.get(key, c), c) for key, c in proposal.changes.items()
            }
            if not _fit_together(checks.run, merged):
                proposal.left_out_because = Message("It does not fit the cluster beside the other changes.")
                continue
            values = {key: change.proposed or "" for key, change in merged.items()}
            with_it_ms = max(0.0, checks.savings.replay.resized_ms(values, cured | proposal.stage_ids))
            if with_it_ms - harm_ms > proposal.gain_ms / 2 and not proposal.mends_failure:
                proposal.left_out_because = Message(
                    "It would cost other stages {ms:duration}.", ms=with_it_ms - harm_ms
                )
                continue
            proposal.gain_ms -= max(0.0, with_it_ms - harm_ms)
            settings, harm_ms, cured = merged, with_it_ms, cured | proposal.stage_ids
            taken.append(proposal)
    return settings, taken


def _fit_together(run: Run, settings: dict[str, Change]) -> bool:
    """Each was allowed by itself, as a heap and an overhead may be that together pass the container."""
    moves = {
        key: Adjustment(change.direction or "set", change.proposed)
        for key, change in settings.items()
        if not key.startswith("spark.sql.")  # those were checked against their own session's
    }
    return allowed(run.conf, moves) == moves


def _advised(checks: Checks, key: str, change: Change, proposal: _Proposal) -> AdvisedSetting:
    run, stage_ids = checks.run, sorted(proposal.stage_ids)
    queries = (run.execution_of(run.profiles[id].stage) for id in stage_ids)
    own = run.conf.values.get(key)
    return AdvisedSetting(
        key=key,
        current=change.current,
        suggested=change.proposed or "",
        reason=_reason(checks, proposal.findings),
        expected_gain_ms=round(proposal.gain_ms) if proposal.gain_ms > 0 else None,
        together_with=[other for other in proposal.changes if other != key],
        set_in_code=any(query and query.conf.get(key, own) != own for query in queries),
        stage_ids=stage_ids[:MAX_LISTED_IDS],
        finding_ids=[finding.id for finding in proposal.findings[:MAX_LISTED_IDS]],
        left_out_because=proposal.left_out_because,
    )


def _reason(checks: Checks, findings: list[Finding]) -> Message:
    lead = findings[0]
    others = len({id for finding in findings for id in finding.stage_ids} - set(lead.stage_ids))
    more = Message("The same goes for {count:,} more of the stages.", count=others) if others else Message()
    return joined(" ", (lead.stage_label, checks.wording[lead.id].fact, more))


def _code_fixes(checks: Checks, findings: list[Finding], least_ms: float) -> list[_Proposal]:
    """One for each thing to do at each line of the program, however many stages that line made."""
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        can_matter = finding.saving_ms or finding.impact_band == "critical" or "queryId" in finding.evidence
        # A cold JVM's first tasks are slow whatever the code, and a failed job's cause is its stage's.
        is_warm_up = finding.type == "straggler" and finding.impact_band == "info"
        step = _code_step(checks, finding)
        if step and can_matter and not is_warm_up and finding.type != "jobFailureRate":
            key = finding.type, step.template, place_of(checks.run, finding)
            alike.setdefault(key, []).append(finding)
    fixes = [_Proposal({}, group, _gain_ms(checks, group)) for group in alike.values()]
    urgent = {
        f.id
        for f in findings
        if f.type in FAILURE_TYPES[:-1] or (f.impact_band != "info" and "queryId" in f.evidence)
    }
    kept: dict[object, _Proposal] = {}
    for fix in sorted(fixes, key=lambda fix: (not fix.mends_failure, -fix.gain_ms)):
        if fix.gain_ms >= least_ms or any(finding.id in urgent for finding in fix.findings):
            # Two findings may ask the same of one stage with different figures. The larger gain decides.
            lead = fix.findings[0]
            kept.setdefault(
                (lead.action_label, frozenset(fix.stage_ids), place_of(checks.run, lead).call_site), fix
            )
    return list(kept.values())[:MAX_CODE_FIXES]


def _code_step(checks: Checks, finding: Finding) -> Message:
    """All that the first option with a change to the code asks of the code."""
    options = checks.wording[finding.id].remedy.options
    steps = ([change.step for change in option if not change.setting] for option in options)
    return joined(" and ", next(filter(None, steps), []))


def _code_fix(checks: Checks, fix: _Proposal) -> CodeFix:
    findings = fix.findings
    lead, place = findings[0], place_of(checks.run, findings[0])
    return CodeFix(
        type=lead.type,
        action=lead.name if checks.wording[lead.id].remedy.changes[0].setting else lead.action_label,
        hint=sentence(_code_step(checks, lead)),
        reason=_reason(checks, findings),
        operator=place.operator,
        columns=list(place.columns),
        call_site=place.call_site,
        expected_gain_ms=round(fix.gain_ms) or None,
        stage_ids=sorted(fix.stage_ids)[:MAX_LISTED_IDS],
        finding_ids=[finding.id for finding in findings[:MAX_LISTED_IDS]],
    )


def _doubts(checks: Checks) -> list[Message]:
    run = checks.run
    damage = joined("; ", run.damage)
    doubts = [Message("The advice is from part of the run: {damage}.", damage=damage)] if damage else []
    if run.gaps.compacted:
        doubts.append(Message("The log is compacted: jobs that had finished by then are not in it."))
    if not run.stages.finished.any():
        doubts.append(Message("No stage finished, so there is nothing to judge."))
    if not run.conf.values:
        doubts.append(
            Message("The log holds no Spark properties, so present values are taken to be the defaults.")
        )
    if checks.crashed:
        types = joined(", ", map(Message, checks.crashed))
        doubts.append(Message("These checks failed on this log: {types}.", types=types))
    return doubts


def _notes(checks: Checks, settings: dict[str, Change]) -> list[Message]:
    notes, outcome = [], checks.run.outcome
    if outcome.stopped_early:
        notes.append(
            Message(
                "{reason} Only that is judged; ask again once the run gets through.", reason=outcome.reason
            )
        )
    if any("emory" in key for key in settings):
        notes.append(
            Message("Memory is fixed when the JVM starts: give it to spark-submit, if the machines have it.")
        )
    if "spark.speculation" in settings:
        notes.append(Message("Speculation runs a task twice: leave it off if tasks write to other systems."))
    if checks.run.stream_progress and any(key in _COUNTS for key in settings):
        notes.append(
            Message(
                "A stream with state keeps the partition count of its checkpoint until it gets a new one."
            )
        )
    return notes
