"""The flags that name logs, budgets and what is shown. Only their spelling is checked here."""

import argparse
from typing import Any

from sparksleuth.cli.values import comma_list, number, whole_number

# flag: its name in `Budgets`, its unit, and its help
ABSOLUTE_BUDGETS = {
    "--max-runtime": ("max_runtime_ms", "MS", "the longest that the application may run"),
    "--max-spill": ("max_spill_gb", "GB", "the most GiB that any stage may spill from memory"),
    "--max-skew": ("max_skew_ratio", "RATIO", "the highest ratio of slowest to median task in any stage"),
    "--max-failed-task-rate": (
        "max_failed_task_rate_pct",
        "PCT",
        "the largest share of task attempts that may fail",
    ),
    "--min-efficiency": ("min_efficiency_pct", "PCT", "the least share of core time that must be busy"),
}


class Once(argparse.Action):
    """Otherwise a second limit would quietly replace the first."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise argparse.ArgumentError(self, "given twice")
        setattr(namespace, self.dest, values)


def _limit(text: str) -> tuple[str, float]:
    metric, colon, pct = text.partition(":")
    if not (colon and metric.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a metric and a percentage, such as gcTime:25")
    return metric, number(pct)


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    """The candidates, as `logs` or from a History Server, and a baseline."""
    parser.add_argument(
        "logs", nargs="*", metavar="LOG", help="an event log: a file, a zip, a rolling folder or an s3:// URL"
    )
    add = parser.add_argument_group("from a History Server, instead of LOG").add_argument
    add("--shs-base-url", action=Once, metavar="URL", help="default: SPARKSLEUTH_SHS_BASE_URL")
    add(
        "--app-id",
        action="append",
        metavar="ID[:ATTEMPT]",
        help="the application to fetch; repeats, with a baseline",
    )
    add("--attempt-id", action=Once, metavar="ID", help="default: the latest")
    add = parser.add_argument_group("a baseline to compare with").add_argument
    add("--baseline", action=Once, metavar="LOG", help="the earlier run's event log")
    add("--baseline-shs-base-url", action=Once, metavar="URL", help="default: the candidate's")
    add("--baseline-app-id", action=Once, metavar="ID", help="fetch the baseline from a History Server")
    add("--baseline-attempt-id", action=Once, metavar="ID", help="default: the latest")


def add_analysis_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--thresholds", action=Once, metavar="FILE", help='JSON such as {"skew": {"ratioWarn": 6}}'
    )
    parser.add_argument(
        "--redact", action="store_true", help="replace names, hosts, paths and SQL with pseudonyms"
    )
    parser.add_argument("--conf-redact-regex", action=Once, metavar="RE", help="withhold these settings too")
    add = parser.add_argument_group("how runs are compared").add_argument
    add(
        "--normalize-path",
        action="append",
        metavar="RE",
        help="plan text that differs from run to run; repeats",
    )
    add("--ignore-conf", action="append", metavar="RE", help="settings that may differ; repeats")
    add(
        "--noise-band-pct",
        action=Once,
        type=number,
        metavar="PCT",
        help="a smaller change is none; default 2",
    )


def add_budget_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("budgets").add_argument
    for flag, (name, unit, meaning) in ABSOLUTE_BUDGETS.items():
        add(flag, action=Once, dest=name, type=number, metavar=unit, help=meaning)
    add = parser.add_argument_group("budgets against the baseline").add_argument
    add(
        "--max-regression-pct",
        action=Once,
        type=number,
        metavar="PCT",
        help="the most that a metric may grow",
    )
    add("--regression-metric", action=Once, metavar="KEY", help="that metric; default wallClock")
    add(
        "--regression-budget", action="append", type=_limit, metavar="KEY:PCT", help="another metric; repeats"
    )
    add("--budgets", action=Once, metavar="FILE", help='JSON such as {"regression": {"gcTime": 25}}')
    add(
        "--stage-regression-budget",
        action="append",
        type=_limit,
        metavar="METRIC:PCT",
        help="the most that any stage may grow, such as executorRunTime:50; repeats",
    )
    add(
        "--stage-quality",
        action="extend",
        type=comma_list,
        metavar="Q,..",
        help="the stage pairs to judge; default exact,structural",
    )
    add(
        "--fail-on-introduced",
        action=Once,
        metavar="BAND|all",
        help="fail on a new finding of this band or a worse one",
    )


def add_filter_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what is shown").add_argument
    add(
        "--impact", dest="bands", type=comma_list, action="extend", metavar="BAND,..", help="only these bands"
    )
    add(
        "--type",
        dest="types",
        type=comma_list,
        action="extend",
        metavar="TYPE,..",
        help="only these findings",
    )
    add(
        "--stage",
        dest="stage_id",
        type=whole_number,
        action=Once,
        metavar="ID",
        help="only this stage's findings",
    )
    add("--conf-keys", type=comma_list, action="extend", metavar="KEY,..", help="only these settings")
