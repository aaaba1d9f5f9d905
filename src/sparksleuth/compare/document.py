"""The shape of a comparison. JSON has these fields in this order, with their names in camel case."""

from typing import Annotated, Literal

from msgspec import UNSET, Struct, UnsetType

from sparksleuth.model.code_location import CodeLocation
from sparksleuth.model.finding import Band
from sparksleuth.model.message import AppName, Identifier, Sentence, SettingKey, SparkName
from sparksleuth.model.outcome import Status
from sparksleuth.model.row_kinds import Activity, RowKind

Quality = Literal["exact", "structural", "aligned"]
Tone = Literal["better", "worse", "same", "equivalent", "mixed", "unknown"]
ChangeKind = Literal["setting", "plan", "input", "cluster", "version"]
Direction = Literal["improvement", "regression", "unchanged", "neutral", "unavailable"]

OWN_SHARE = 0.1  # a part of a run has moved if it is off by this much of itself


class ComparisonPart(Struct, rename="camel", gc=False):
    pass


class Delta(ComparisonPart):
    """A figure that a log does not support is None, and so is the difference."""

    baseline: float | None
    candidate: float | None
    delta: float | None

    @property
    def growth(self) -> float:
        """As a share of the baseline."""
        return (self.delta or 0) / (self.baseline or 1)

    def moved(self, share: float) -> bool:
        """Whether it changed by more than that share of the baseline."""
        return self.delta is not None and abs(self.delta) > share * (self.baseline or 0)


def delta(baseline: float | None, candidate: float | None) -> Delta:
    if baseline is None or candidate is None:
        return Delta(baseline, candidate, None)
    difference = candidate - baseline
    return Delta(baseline, candidate, difference if type(difference) is int else round(difference, 9))


class StageDeltas(ComparisonPart):
    executor_run_time: Delta
    executor_cpu_time: Delta
    memory_bytes_spilled: Delta
    disk_bytes_spilled: Delta
    shuffle_read_bytes: Delta
    shuffle_write_bytes: Delta
    input_bytes: Delta
    output_bytes: Delta


class StagePair(ComparisonPart):
    pair_id: Identifier
    base_stage_ids: list[int]
    cand_stage_ids: list[int]
    quality: Quality
    score: float
    name: str
    duration_ms: Delta
    deltas: StageDeltas


class StageIds(ComparisonPart):
    base_stage_ids: list[int]
    cand_stage_ids: list[int]


class Replanned(ComparisonPart):
    """The stages left over in a query that ran a different number of them."""

    base_execution_id: int
    cand_execution_id: int
    base_stage_ids: list[int]
    cand_stage_ids: list[int]
    deltas: StageDeltas


class ExecutionAlignment(ComparisonPart):
    base_executions: int
    cand_executions: int
    paired_executions: int
    agreement: float | None  # None if a run has no query
    accepted: bool
    bounded: bool


class Metric(ComparisonPart):
    key: Identifier
    label: Identifier
    baseline: float | None
    candidate: float | None
    delta: float | None
    direction: Direction
    within_noise: bool
    unavailable_reason: str | UnsetType = UNSET


class FindingDelta(ComparisonPart):
    """`delta` of these came or went; the other count is of those that both runs have."""

    rule: Identifier
    type: Identifier
    impact_band: Band
    base_count: int
    cand_count: int
    delta: int
    stages: list[int]


class BandChange(ComparisonPart):
    rule: Identifier
    type: Identifier
    base_impact_band: Band
    cand_impact_band: Band
    count: int
    stages: list[int]


class FindingChanges(ComparisonPart):
    """`stages` are the candidate's, but the baseline's for what is resolved."""

    introduced: list[FindingDelta]
    resolved: list[FindingDelta]
    changed: list[BandChange]


class JobOutcome(ComparisonPart):
    failed_jobs: int
    total_jobs: int
    incomplete: bool
    status: Status
    reason: str


class JobOutcomes(ComparisonPart):
    baseline: JobOutcome
    candidate: JobOutcome


class ConfDifference(ComparisonPart):
    key: Annotated[str, SettingKey]
    baseline: str | None
    candidate: str | None
    # The candidate's queries, where their session set it.
    sql_execution_ids: list[int] | UnsetType = UNSET


class ConfComparison(ComparisonPart):
    equal: bool | None  # None if a log has no settings
    differences: list[ConfDifference]
    ignored_keys: list[Annotated[str, SettingKey]]
    withheld_keys: list[Annotated[str, SettingKey]]


class PlanComparison(ComparisonPart):
    equal: bool


class Volume(ComparisonPart):
    input_bytes: Delta
    output_rows: Delta
    output_bytes: Delta


class Capacity(ComparisonPart):
    executors_mean: Delta
    executors_peak: Delta
    cores_mean: Delta
    cores_peak: Delta


class Comparability(ComparisonPart):
    conf: ConfComparison
    plan: PlanComparison
    volume: Volume
    capacity: Capacity
    noise_band: float


class MovedStage(ComparisonPart):
    """A pair, a re-planned group or an unmatched stage that made the run longer or shorter."""

    pair_id: Identifier | None
    base_stage_ids: list[int]
    cand_stage_ids: list[int]
    name: str
    change: Literal["slower", "faster", "added", "removed", "replanned"]
    operators: list[Annotated[str, SparkName]]
    duration_ms: Delta
    run_time_ms: Delta
    tasks: Delta
    notes: list[Sentence]


class MovedRow(ComparisonPart):
    """A row of the account in both runs. One that a run lacks took no time there."""

    kind: RowKind
    activity: Activity | None
    label: str
    wall_clock_ms: Delta
    base_query_ids: list[int]
    cand_query_ids: list[int]
    code_location: CodeLocation | None


class RunChange(ComparisonPart):
    kind: ChangeKind
    summary: Sentence
    stage_ids: list[int]  # the candidate's moved stages that it accounts for


class ComparisonVerdict(ComparisonPart):
    title: str
    tone: Tone
    sentences: list[str]
    leading_rows: list[MovedRow] = []  # the driver's, where they are the cause and no stage is


class RunName(ComparisonPart):
    id: Annotated[str, AppName] | None
    name: Annotated[str, AppName] | None
    spark_version: Annotated[str, SparkName] | None


class RunNames(ComparisonPart):
    baseline: RunName
    candidate: RunName


class Comparison(ComparisonPart, kw_only=True):
    verdict: ComparisonVerdict
    confidence: Literal["ok", "low", "insufficient"]
    reason: Sentence | None
    matched_coverage: float
    runtime_coverage: float | None
    runs: RunNames
    changes: list[RunChange]
    moved_rows: list[MovedRow]
    moved_stages: list[MovedStage]
    metrics: list[Metric]
    findings: FindingChanges
    job_outcomes: JobOutcomes
    work_not_run: Sentence | None  # why the candidate's figures are those of only a part of the work
    comparison_schema_version: int = 1
    stage_pairs: list[StagePair] | UnsetType = UNSET
    unmatched: StageIds
    bookkeeping_stage_ids: StageIds
    replanned: list[Replanned]
    execution_alignment: ExecutionAlignment
    comparability: Comparability
    unlisted: dict[Identifier, int] | UnsetType = UNSET  # how many entries its lists lack, by the list's name
