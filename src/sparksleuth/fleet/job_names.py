"""Recognise the runs of one recurring job by their names, despite the dates and ids in them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from sparksleuth.masking.names import compiled
from sparksleuth.model.app_names import WILDCARD, WORD_END, WORD_START, is_default_name, without_dates_and_ids

if TYPE_CHECKING:
    from sparksleuth.model.run import Run

_DATABRICKS_JOB = r"job-(\d+)-run-\d+(.*)"
# A number after one of these tells one job from another: q7 is not a later run of q6.
_NUMBERED_PART = r"(?:v|version|q|query|step|stage|phase|part|task|tier|level)[ _-]?\d+[a-z]?"
# What is left of a short random id, such as b2456, whose digits were taken for a long number.
_ID_STUB = r"[a-f]\*[a-f]|(?:[a-f]{2}|[a-z])\*|\*(?:[a-f]{2}|[a-z])"
# A word with a digit, or the suffix without vowels that Kubernetes makes up.
_ID_WORD = r"[a-z]*\d[a-z\d]*|[b-df-hj-np-tv-xz]{5}"
_MAYBE_ID = rf"{WORD_START}(?:(?P<kept>{_NUMBERED_PART})|{_ID_STUB}|{_ID_WORD}){WORD_END}"
MOST_RUNS_OF_AN_ID, LEAST_IDS = 2, 3
LEAST_RUNS_OF_AN_OWNER = 8


class UserRuns(NamedTuple):
    """The runs that one user made of one job."""

    job: str
    user: str
    runs: int
    first_ms: int
    last_ms: int


def job_name(run: "Run") -> str:
    name = without_dates_and_ids(run.application.name or "")
    if not is_default_name(name):
        return name
    cluster = run.conf.text("spark.databricks.clusterUsageTags.clusterName") or ""
    if job := re.fullmatch(_DATABRICKS_JOB, cluster):
        return f"Databricks job {job[1]}{job[2]}"
    first_call = without_dates_and_ids(run.jobs[0].name) if run.jobs else "no job"
    return f"{name or 'unnamed'} ({run.application.user or 'no user'}: {first_call})"


def recurring_names(run_counts: Mapping[str, int]) -> dict[str, str]:
    """The job that each `job_name` belongs to, given how many runs have that name.

    One name cannot tell whether the 7 in "load-7" counts runs or names a shard. The fleet can: a counter
    or a random suffix keeps changing, and a shard's number comes back.
    """
    families: dict[str, list[str]] = defaultdict(list)
    maybe_id = compiled(_MAYBE_ID)
    for name, count in run_counts.items():
        if count <= MOST_RUNS_OF_AN_ID:
            families[maybe_id.sub(lambda found: found["kept"] or WILDCARD, name)].append(name)
    jobs = {name: name for name in run_counts}
    for family, names in families.items():
        # Some random ids look like long numbers, and lost their digits when the log was read.
        are_many = len(names) + run_counts.get(family, 0) >= LEAST_IDS
        if are_many and sum(run_counts[name] for name in names) < 2 * len(names):
            jobs |= dict.fromkeys(names, _shared_form(names, family, maybe_id))
    return jobs


def jobs_of_other_users(uses: Iterable[UserRuns]) -> dict[tuple[str, str], str]:
    """By job and user: the name for runs made alongside those of the job's owner.

    A developer's trials of etl.py say nothing of the nightly etl.py. A job that is handed over stays one.
    """
    by_job: dict[str, list[UserRuns]] = defaultdict(list)
    for use in uses:
        by_job[use.job].append(use)
    names = {}
    for job, alike in by_job.items():
        owner, *others = sorted(alike, key=lambda use: (-use.runs, use.user))
        for use in others if owner.runs >= LEAST_RUNS_OF_AN_OWNER else ():
            if use.first_ms <= owner.last_ms and owner.first_ms <= use.last_ms:
                names[job, use.user] = f"{job} ({use.user})"
    return names


def _shared_form(names: list[str], family: str, maybe_id: re.Pattern[str]) -> str:
    """The names with a wildcard only where they differ: the s3 of "s3-load-7" stays."""
    words = [[found[0] for found in maybe_id.finditer(name)] for name in names]
    if len(names) < LEAST_IDS or len(set(map(len, words))) > 1:
        return family
    shared = iter([place[0] if len(set(place)) == 1 else WILDCARD for place in zip(*words, strict=True)])
    return maybe_id.sub(lambda _: next(shared), names[0])
