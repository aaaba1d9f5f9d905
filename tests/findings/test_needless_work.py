"""The verdicts on jobs that really compute, against what their cured twins then took."""

import pytest

import sparksleuth
from tests.support.needs import shared

ACROSS_QUERIES = {
    *("cachingOpportunity", "schemaInference", "actionInLoop", "collectedRows", "largePlan"),
    *("unusedTables", "waitingTasks", "driverGap", "coreLocality"),
}


def analysis_of(name):
    return sparksleuth.analyze(shared(f"workloads/logs/{name}"))


def cure_ms(job):
    as_is, fixed = (sparksleuth.load(shared(f"workloads/logs/{job}-{v}.zstd")) for v in ("asis", "fixed"))
    return as_is.duration_ms - fixed.duration_ms


def test_inference_a_loop_and_a_write_on_one_file_are_one_step():
    verdict = analysis_of("csv_etl-asis.zstd").verdict
    assert verdict.title == "orders.csv.gz is parsed 11 times, by one task"
    lead, *others = verdict.steps
    assert all(part in lead.text for part in ("inference", "count() 9 times", "gzip cannot be split"))
    assert ACROSS_QUERIES.isdisjoint(step.type for step in others)
    assert 0.5 <= lead.saving_ms / cure_ms("csv_etl") <= 2


def test_ml_fits_are_passes_over_their_source():
    analysis = analysis_of("emr-sync.zip")
    text = analysis.verdict.steps[0].text
    assert "text-similarity-train3 (CSV) is parsed 3 times" in text
    assert all(part in text for part in ("149 GiB", "inference", "IDF.fit() 2 times"))
    assert analysis.verdict.time_spent[0].label.startswith("read s3://job-bank/")
    assert "coreLocality" not in [finding.type for finding in analysis.findings]


def test_collected_rows_come_before_a_wide_plan():
    first, second = analysis_of("features-asis.zstd").verdict.steps[:2]
    assert "toPandas() at workloads.py:90 brings 750,000 rows" in first.text
    assert second.type == "largePlan" and "withColumn" in second.text
    assert 0.5 <= (first.saving_ms + second.saving_ms) / cure_ms("features") <= 2


def test_a_slow_commit_names_its_table():
    verdict = sparksleuth.analyze(shared("corpus/logs/databricks-rollover.zip")).verdict
    assert verdict.title == "The driver spends 52 min 35 s finishing the write to default.dec_tbl_a"
    assert "NativeMethodAccessorImpl" not in verdict.steps[0].text


@pytest.mark.parametrize(
    "job",
    ["tpch-asis", "sessions-asis", "csv_etl-fixed", "features-fixed", "export-fixed", "delta_merge-fixed"],
)
def test_a_sound_job_has_none_of_them(job):
    findings = analysis_of(f"{job}.zstd").findings
    assert ACROSS_QUERIES.isdisjoint(finding.type for finding in findings)


def test_tables_that_a_benchmark_opens_and_never_reads_lead():
    verdict = sparksleuth.analyze(shared("corpus/logs/dataproc-gpu-q66.zstd")).verdict
    assert verdict.title == "24 tables are opened, and 6 read"
    assert [str(row.label) for row in verdict.time_spent[:2]] == ["start Spark", "open a table, 24 times"]
