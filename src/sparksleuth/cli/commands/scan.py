"""Read every event log of a folder (also in HDFS), an object-store prefix or a History Server into a store.

A later scan reads only what is new or has changed. A log that cannot be read becomes a row of the
`errors` table, and the others are stored.

Exit status: 0, 2 usage, 3 an event log failed in this scan, 4 the source or all its files are unreadable,
6 internal error.
"""

import argparse
import shlex

from sparksleuth.cli.output import add_format_flag, present, progress_bar, warn
from sparksleuth.cli.values import whole_number
from sparksleuth.masking import printable
from sparksleuth.units import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a folder, s3://, gs://, abfs:// or http(s)://")
    parser.add_argument("--out", dest="store", required=True, metavar="STORE", help="the store's folder")
    parser.add_argument("--tasks", action="store_true", help="keep a row for each task too, from now on")
    parser.add_argument("--thresholds", metavar="FILE", help="as for analyze; the store remembers them")
    parser.add_argument(
        "--reread", action="store_true", help="read unchanged logs again, as after an upgrade"
    )
    parser.add_argument(
        "--engine",
        type=str.lower,
        choices=("local", "spark"),
        default="local",
        help="what reads the logs; default: local",
    )
    parser.add_argument(
        "--workers", type=whole_number, metavar="N", help="local processes; default: one a core"
    )
    parser.add_argument("--master", metavar="URL", help="for --engine spark without spark-submit")
    add_format_flag(parser)
    parser.set_defaults(out=None)


def run(args: argparse.Namespace) -> int:
    from sparksleuth.fleet.scanning.scan import scan_logs

    with progress_bar("Scanning") as progress:
        result = scan_logs(
            args.source,
            args.store,
            tasks=args.tasks,
            thresholds=args.thresholds,
            reread=args.reread,
            engine=args.engine,
            workers=args.workers,
            master=args.master,
            progress=progress,
            on_wait=lambda: warn(f"sparksleuth: waiting for another scan of {args.store} to end."),
        )
    copies = f" Counted once: {counted(result.copies, 'copied log')}." if result.copies else ""
    others = f", {result.other_files:,} of another kind" if result.other_files else ""
    summary = (
        f"{counted(result.found, 'file' if result.errors_in_store else 'log')}: {result.read:,} read, "
        f"{result.unchanged:,} unchanged, {result.failed - result.other_files:,} failed{others}. "
        f"{printable(args.store)} holds {counted(result.runs_in_store, 'run')}.{copies}\n"
    )
    present(args, result, lambda: summary)
    if not result.found:
        warn("sparksleuth: the source holds no log.")
    if result.runs_without_verdicts:
        runs = counted(result.runs_without_verdicts, "run")
        warn(f"sparksleuth: the newer tables lack {runs} of an earlier version, whose logs were not read.")
    if result.errors_in_store:
        files = counted(result.errors_in_store, "file")
        query = shlex.join(["sparksleuth", "sql", args.store, "select location, cause from errors"])
        warn(f"sparksleuth: {files} could not be read as an event log; see: {query}")
    return result.exit_status
