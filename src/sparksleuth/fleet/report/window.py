"""The temporary table `fleet`, which the report's queries read: each run with its job, cost and verdict."""

import math
from typing import NamedTuple

from sparksleuth.encoding import to_json
from sparksleuth.errors import UsageError
from sparksleuth.fleet.job_names import UserRuns, jobs_of_other_users, recurring_names
from sparksleuth.fleet.sql.database import Connection, literal
from sparksleuth.model.app_names import without_dates_and_ids
from sparksleuth.units import HOUR_MS

MOST_NAMES_TOLD = 5


class FleetRequest(NamedTuple):
    top: int | None
    days: float | None
    price_per_core_hour: float | None
    price_per_gb_hour: float | None
    job: str | None
    verdicts: bool
    redact: bool

    @property
    def is_priced(self) -> bool:
        return bool(self.price_per_core_hour or self.price_per_gb_hour)

    def check(self) -> None:
        figures = self.top, self.days, self.price_per_core_hour, self.price_per_gb_hour
        if not all(each is None or 0 <= each < math.inf for each in figures) or 0 in (self.top, self.days):
            raise UsageError("The number of jobs and of days must be above zero, and a price zero or more.")


def define_fleet(connection: Connection, request: FleetRequest) -> int:
    """Returns the start of the store's newest run, at which the window ends."""
    [(newest_ms,)] = connection.execute("select epoch_ms(max(start_time)) from runs").fetchall()
    in_window = "true"
    if request.days and newest_ms:
        in_window = f"coalesce(start_ms > {max(0, newest_ms - request.days * 24 * HOUR_MS)}, false)"
    jobs = _define_jobs(connection)
    wanted = "true" if request.job is None else f"job = {literal(_job_named(request, jobs))}"
    connection.execute(f"""
        create temporary table fleet as
        select job, epoch_ms(start_time) as start_ms,
            {in_window} as is_in_window, {_cost(request)} as cost,
            coalesce(waste_fix_type, first_fix_type) as fix_type, title is not null as has_verdict,
            run_id, location, is_in_progress, spark_user, queue, status, root_cause, spark_version,
            duration_ms, executor_run_time_ms, input_bytes, input_records, peak_cores,
            columns('_core_hours$')
        from job_runs left join verdicts using (run_id)
        where {wanted}
    """)
    return newest_ms or 0


def _define_jobs(connection: Connection) -> dict[str, str]:
    """The view `job_runs`: each run with its job. Returns the job that each known name stands for."""
    counts = dict(connection.execute("select job_name, count(*) from runs group by 1 order by 1").fetchall())
    jobs = recurring_names(counts)
    renamed = [pair for pair in jobs.items() if pair[0] != pair[1]]
    connection.execute(f"""
        create temporary table renamed as select unnest({json_list(renamed, "varchar[][]")}) as names;
        create temporary view named_runs as
        select coalesce(names[2], job_name) as name, runs.* from runs left join renamed on job_name = names[1]
    """)
    uses = connection.execute(
        "select name, spark_user, count(*), epoch_ms(min(start_time)), epoch_ms(max(start_time)) "
        "from named_runs where spark_user is not null and start_time is not null group by 1, 2"
    )
    apart = [(*use, job) for use, job in jobs_of_other_users(map(UserRuns._make, uses.fetchall())).items()]
    connection.execute(f"""
        create temporary view job_runs as
        with apart as (select unnest({json_list(apart, "varchar[][]")}) as names)
        select coalesce(names[3], name) as job, named_runs.*
        from named_runs left join apart on name = names[1] and spark_user = names[2]
    """)
    return jobs | {job: job for *_, job in apart}


def _cost(request: FleetRequest) -> str:
    if not request.is_priced:
        return "null::double"
    return (
        f"allocated_core_hours * {float(request.price_per_core_hour or 0)}"
        f" + coalesce(allocated_memory_gb_hours, 0) * {float(request.price_per_gb_hour or 0)}"
    )


def _job_named(request: FleetRequest, jobs: dict[str, str]) -> str:
    """By its name, by that of one of its runs, or by a part that no other job's name has."""
    typed, names = (request.job or "").strip(), sorted(set(jobs.values()))
    if typed in names:
        return typed
    if job := jobs.get(without_dates_and_ids(typed)):
        return job
    alike = [name for name in names if typed.casefold() == name.casefold()]
    alike = alike or [name for name in names if typed.casefold() in name.casefold()]
    if len(alike) == 1:
        return alike[0]
    if not alike:
        raise UsageError("No job of the store has that name; leave it out to list them.")
    such_as = "" if request.redact else f" ({'; '.join(alike[:MOST_NAMES_TOLD])})"
    raise UsageError(f"{len(alike):,} jobs have that in their names{such_as}; give more of one.")


def json_list(values: object, kind: str) -> str:
    # DuckDB converts a list parameter one Python object at a time, which takes far longer.
    return f"{literal(to_json(values).decode())}::json::{kind}"
