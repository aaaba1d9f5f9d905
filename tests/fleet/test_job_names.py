from collections import Counter
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparksleuth.fleet.job_names import job_name, recurring_names
from sparksleuth.model.app_names import without_dates_and_ids
from tests.support.logs import Log

DATE_FORMS = [
    *("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y_%m_%d_%H_%M_%S", "%Y-%m-%dT%H:%M:%S+00:00", "%Y%m%dT%H%M%SZ"),
    *("%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d-%H", "%Y%m%d%H", "%Y%m%d_%H%M", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%Y"),
    *("%B %d, %Y", "%b %d", "%B %Y", "%a %b %d %H:%M:%S UTC %Y", "%A %d %B %Y", "%Y-%m", "%Y-W%W", "%H:%M"),
    *("%y%m%d", "dt=%Y-%m-%d/hr=%H", "%Y-%b-%d", "%d%b%Y"),
]
moments = st.datetimes(datetime(2015, 1, 1), datetime(2035, 1, 1))


def jobs_of(names):
    counts = Counter(map(without_dates_and_ids, names))
    return set(recurring_names(counts).values())


@pytest.mark.parametrize("form", DATE_FORMS)
@given(moments, moments, st.sampled_from(["orders_{}", "{} orders", "orders-{}-v2", "orders [{}]"]))
def test_a_date_in_any_spelling_does_not_split_a_job(form, first, second, name):
    one, other = (without_dates_and_ids(name.format(moment.strftime(form))) for moment in (first, second))
    assert one == other
    assert "orders" in one
    assert one.endswith("v2") == name.endswith("v2")


@given(st.lists(st.uuids(), min_size=2, max_size=2), st.lists(st.integers(0, 10**13), min_size=2, max_size=2))
def test_ids_do_not_either(uuids, numbers):
    for form in (
        "load {uuid}",
        "load_{uuid.hex}",
        "load-run-{number}",
        "load #{number}",
        "load run_id={number}",
    ):
        names = [form.format(uuid=uuid, number=number) for uuid, number in zip(uuids, numbers, strict=True)]
        if "hex" not in form or not any(uuid.hex.isalpha() for uuid in uuids):
            assert len(jobs_of(names)) == 1, names


@pytest.mark.parametrize(
    ("names", "jobs"),
    [
        ([f"s3-load-{number}" for number in range(30)], {"s3-load-*"}),
        ([f"load-{number}" for number in range(990, 1010)], {"load-*"}),
        ([f"load-{number}" for number in range(998, 1010)], {"load-*"}),
        (["pi-x7k2p", "pi-bcdfg", "pi-24567", "pi-9zzq4"], {"pi-*"}),
        (["pi-x7k2p", "pi-bcdfg", "pi-b2456", "pi-2456z", "pi-9zzq4"], {"pi-*"}),
        (["etl-ab12cd", "etl-0f9e8d", "etl-ab1234", "etl-a1234f"], {"etl-*"}),
        (["orders20260101", "items20260101", "users20260101"], {"orders*", "items*", "users*"}),
        (["etl-ab12cd", "etl-0f9e8d", "etl-123456", "etl-77aa01"], {"etl-*"}),
        ([f"load-{shard}" for shard in range(3)] * 5, {"load-0", "load-1", "load-2"}),
        ([f"tpcds q{number}" for number in (1, 2, 3)], {"tpcds q1", "tpcds q2", "tpcds q3"}),
        ([f"etl step {n} 2026-01-0{n}" for n in (1, 2, 3)], {"etl step 1 *", "etl step 2 *", "etl step 3 *"}),
        (["load-orders", "load-items", "load-defaced"], {"load-orders", "load-items", "load-defaced"}),
        (["market 1", "decoder", "separate"], {"market 1", "decoder", "separate"}),
    ],
)
def test_the_fleet_tells_a_counter_from_a_name(names, jobs):
    assert jobs_of(names) == jobs


def test_a_default_name_is_told_apart_by_its_code_or_its_databricks_job():
    names = {
        job_name(Log(name="Spark shell").stage(name=call).load()) for call in ("a at x.py:1", "b at y.py:2")
    }
    assert len(names) == 2
    conf = {"spark.databricks.clusterUsageTags.clusterName": "job-31-run-977"}
    assert job_name(Log(conf, name="Databricks Shell").load()) == "Databricks job 31"
