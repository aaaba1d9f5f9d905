"""The rules on work that several actions repeat, or that is left to the driver."""

import json

from tests.findings.cases import Cases, no_plan, one_query, one_stage, task_ends_dropped, unfinished
from tests.support.logs import MIB, Log, merge_join, node, scan, shuffled

JOIN = merge_join(shuffled(scan("a")), shuffled(scan("b")))
PASS = {"input_mb": 100}
COUNT, COLLECT = "count at job.py:5", "collect at job.py:7"
READER = "org.apache.spark.sql.DataFrameReader.csv(DataFrameReader.scala:1)"


def queries(*plans, gap_s=0, stage=None, **options):
    log = Log()
    for plan in plans:
        log.query(plan, stage or {}, **options).idle(gap_s)
    return log.end()


def file_scan(format="csv", path="s3://lake/orders", columns="id#1L", rows=10):
    metrics = {"size of files read": 800 * MIB} | ({"number of output rows": rows} if rows else {})
    text, metadata = f"FileScan {format} [{columns}]", {"Location": f"InMemoryFileIndex(1 paths)[{path}]"}
    return node(f"Scan {format} ", text, metadata=metadata, metrics=metrics)


def rdd_scan(format="csv"):
    return [
        {
            "RDD ID": 1,
            "Name": "FileScanRDD",
            "Scope": json.dumps({"name": f"Scan {format} "}, separators=",:"),
        }
    ]


def inferring(seconds=10):
    return Log().stage([seconds] * 8, name="csv at job.py:3", details=READER, rdds=rdd_scan("text"), **PASS)


def opening(tables, read, seconds=2, log=None):
    log = log or Log()
    for _ in range(tables):
        log.stage([seconds], name="parquet at job.py:3", details=READER.replace("csv", "parquet"))
    for number in range(read):
        log.query(file_scan("parquet", f"s3://lake/events/day={number}"), PASS)
    return log


def fitted(*rdds):
    log = Log()
    for line in (4, 5, 6):
        log.stage(name=f"treeAggregate at IDF.scala:{line}", rdds=[*rdd_scan(), *rdds], **PASS)
    return log.end()


def aggregate(function, child, keys=""):
    text = f"HashAggregate(keys=[{keys}], functions=[{function}])"
    return node("HashAggregate", text, child, metrics={"number of output rows": 1})


def where(condition, child):
    return node("Filter", f"Filter ({condition})", child, metrics={"number of output rows": 1})


def cached():
    return node(
        "InMemoryTableScan", "InMemoryTableScan [id#1L]", scan(), metrics={"number of output rows": 10}
    )


def nearest(centre):
    assigned = node("Project", f"Project [id#1L, (id#1L > {centre}) AS side#2]", cached())
    return aggregate("avg(id#1L)", assigned, "side#2")


def for_each_value(rounds, source=scan, **options):
    plans = [aggregate("count(1)", where(f"id#1L = {value}", source())) for value in range(rounds)]
    return queries(*plans, **options)


def writing(target, child):
    name = "Execute InsertIntoHadoopFsRelationCommand"
    return node(name, f"{name} s3://lake/{target}, false, Parquet, Append", child)


def collecting(rows, seconds, **cluster):
    plan = scan(number_of_output_rows=rows)
    return Log(**cluster).query(plan, description="toPandas at job.py:4").idle(seconds).end()


def built(plan, seconds):
    return Log().query(scan("first")).idle(seconds).query(plan).end()


def wide(columns):
    shown = ", ".join(f"(id#1L * {number}) AS f{number}#{number + 2}L" for number in range(25))
    return node("Project", f"Project [{shown}, ... {columns - 25} more fields]", scan())


def union(branches):
    return node("Union", None, *[where(f"id#1L = {value}", scan()) for value in range(branches)])


def iterating(seconds):
    log, plan = Log(), scan()
    for each in seconds:
        plan = merge_join(plan, scan())
        log.query(plan, {"task_s": [each] * 8}, description=COUNT)
    return log.end()


JDBC = node("Scan JDBCRelation(orders) [numPartitions=8]", metrics={"number of output rows": 10})
WAITING = {"cpu_share": 0.05, "gc_share": 0}
PERSISTED = {"RDD ID": 2, "Name": "points", "Storage Level": {"Use Memory": True}}


def through_python(values=((900, 10**6),), input_mb=1000, write_mb=1):
    stage = {"rdds": [{"RDD ID": 1, "Name": "PythonRDD"}], "cpu_share": 0.1, "values": values}
    return one_stage(input_mb=input_mb, write_mb=write_mb, **stage)


CASES = {
    "pythonRdd": Cases(
        fires=[(through_python(), {"value": 8 * 10**6, "impactBand": "critical"})],
        near_miss=[through_python(input_mb=99)],
        look_alike=[through_python(values=()), through_python(write_mb=0)],
        no_evidence=[task_ends_dropped()],
    ),
    "cachingOpportunity": Cases(
        fires=[
            (
                queries(*[scan(size_of_files_read=MIB)] * 2),
                {"value": 2, "relation": "db.orders", "totalReadBytes": 2 * MIB, "impactBand": "info"},
            ),
            (queries(JOIN, JOIN), {"variant": "composite", "operator": "join", "executionIds": [0, 1]}),
            (
                Log().query(JOIN, description=COUNT).query(writing("daily", JOIN)).end(),
                {"stageIds": [0], "impact": "10.0 s"},
            ),
            (
                queries(file_scan(), file_scan(columns="day#2"), file_scan(rows=0), stage=PASS),
                {"variant": "relation", "value": 3, "impactBand": "critical"},
            ),
            (
                inferring().query(file_scan(), PASS).query(file_scan(), PASS).end(),
                {"relation": "s3://lake/orders", "value": 3, "impact": "14.0 s"},
            ),
            (  # a show() neither counts nor caps the saving
                Log()
                .query(file_scan(), {"task_s": [0.1], "input_mb": 1})
                .query(file_scan(), PASS)
                .query(file_scan(), PASS)
                .end(),
                {"value": 2, "impact": "4.0 s"},
            ),
            (queries(*map(nearest, (0.5, 0.5, 0.5))), {"executionIds": [0, 1, 2]}),
            (fitted(), {"value": 3, "format": "csv", "impactBand": "critical"}),
        ],
        near_miss=[queries(scan("a"), scan("b")), inferring().query(file_scan(), PASS).end()],
        look_alike=[
            queries(*[node("InMemoryTableScan", None, scan())] * 2),
            queries(*[scan("t/_delta_log")] * 2),
            queries(file_scan("parquet"), file_scan("parquet", columns="day#2")),
            queries(scan(partition_filters="[day = 1]"), scan(partition_filters="[day = 2]")),
            queries(*[file_scan("parquet", "file:/data/orders")] * 3),
            queries(JOIN, JOIN, description="MERGE operation - scanning files for matches"),
            queries(*[aggregate(f"{name}(id#1L)", cached(), "day#2") for name in ("min", "max")]),
            queries(*map(nearest, (0.5, 0.7, 0.8))),
            queries(*[aggregate(f"sum((id#1L * {weight}))", cached(), "day#2") for weight in (0.5, 0.7)]),
            fitted(PERSISTED),
        ],
        no_evidence=[no_plan()],
    ),
    "schemaInference": Cases(
        fires=[
            (
                inferring().query(file_scan(), PASS).end(),
                {"relation": "s3://lake/orders", "format": "csv", "impact": "10.0 s"},
            )
        ],
        near_miss=[inferring(0.9).query(file_scan(), PASS).end()],
        look_alike=[
            one_query(file_scan("text"), {"details": READER, **PASS}),  # the header
            inferring().query(file_scan(), PASS).query(file_scan(), PASS).end(),  # told as a repeated read
        ],
        no_evidence=[task_ends_dropped()],
    ),
    "unusedTables": Cases(
        fires=[
            (
                opening(10, 2).end(),
                {"value": 8, "tablesOpened": 10, "tablesRead": 2, "impactBand": "critical"},
            ),
            (opening(6, 1).end(), {"value": 5}),
        ],
        near_miss=[opening(6, 2).end(), opening(10, 2, seconds=0.19).end()],
        look_alike=[
            opening(30, 30).end(),
            opening(10, 2).stage(failure="Job aborted").end(),
            opening(10, 1).stage(rdds=rdd_scan("parquet"), **PASS).end(),
            opening(10, 1).query(node("Scan ExistingRDD", metrics={"number of output rows": 10}), PASS).end(),
            opening(6, 6, log=opening(6, 6)).end(),
        ],
        no_evidence=[task_ends_dropped(), no_plan()],
    ),
    "actionInLoop": Cases(
        fires=[
            (for_each_value(10), {"value": 10, "variant": "value", "impactBand": "critical"}),
            (for_each_value(10, cached), {"variant": "value"}),
            (
                queries(*[aggregate(f"max(c{n}#1L)", file_scan(columns=f"c{n}#1L")) for n in range(8)]),
                {"value": 8, "variant": "column"},
            ),
            (
                queries(*[writing("daily", node("LocalTableScan"))] * 20, stage={"task_s": [1]}),
                {"variant": "append"},
            ),
        ],
        near_miss=[for_each_value(4)],
        look_alike=[
            for_each_value(10, description="runId = 1"),
            for_each_value(10, gap_s=60),
            queries(
                *[aggregate(f"max({c}#1L)", file_scan(path=f"s3://{c}", columns=f"{c}#1L")) for c in "ghijkl"]
            ),
            queries(*[aggregate(f"sum((id#1L * 0.{weight}))", cached()) for weight in range(10)]),
            queries(*[writing(name, file_scan("parquet", f"s3://raw/{name}")) for name in "ghijkl"]),
        ],
        no_evidence=[no_plan()],
    ),
    "collectedRows": Cases(
        fires=[
            (collecting(10**6, 20), {"rows": 10**6, "value": 20_000, "impactBand": "critical"}),
            (Log().stage(name=COLLECT, result_mb=50).idle(20).end(), {"resultBytes": 50 * MIB}),
        ],
        near_miss=[collecting(49_999, 20), collecting(10**6, 1)],
        look_alike=[
            collecting(10**6, 20, name="PySparkShell"),
            Log().stage(name="treeAggregate at job.py:7", result_mb=50).idle(20).end(),
        ],
        no_evidence=[unfinished()],
    ),
    "largePlan": Cases(
        fires=[
            (built(wide(300), 20), {"variant": "columns", "value": 300, "impact": "18.5 s"}),
            (built(union(40), 20), {"variant": "union", "value": 40}),
            (iterating([1, 2, 4, 8, 16]), {"variant": "lineage", "impactBand": "critical"}),
        ],
        near_miss=[built(wide(59), 20), built(union(9), 20), iterating([1] * 5)],
        look_alike=[built(wide(300), 3), Log().idle(15).query(wide(300)).end()],
        no_evidence=[no_plan()],
    ),
    "waitingTasks": Cases(
        fires=[
            (one_stage(**WAITING), {"value": 95, "cause": "unknown", "impactBand": "info"}),
            (one_query(JDBC, WAITING), {"cause": "database", "impactBand": "warning"}),
        ],
        near_miss=[one_stage(cpu_share=0.21, gc_share=0)],
        look_alike=[
            one_query(node("PhotonScan parquet"), WAITING),
            one_stage(rdds=[{"RDD ID": 1, "Name": "PythonRDD"}], **WAITING),
            one_stage(wait_s=9, **WAITING),
        ],
        no_evidence=[task_ends_dropped()],
    ),
}
