"""The command line: arguments in, errors mapped once to exit statuses, no analysis.

A command is a module in `commands/` with `configure(parser)` and `run(args) -> int`; its docstring is
its help. Only the chosen one is imported, because start-up is half the time on a usual log.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from sparksleuth.cli.output import refuse_overwriting_input, warn
from sparksleuth.cli.process import as_process, exit_without_teardown, stopped_by, tune_numpy
from sparksleuth.errors import SparksleuthError, UsageError
from sparksleuth.version import __version__

COMMANDS = {
    "analyze": "say what to fix first in a run, and check budgets",
    "profile": "say where a run's time went, and show a query's plan",
    "run": "run a Spark job on this machine, and end with its verdict",
    "show": "print the History Server's tables for a log",
    "compare": "say what changed between two runs",
    "watch": "say whether a running application is stuck",
    "diagnose": "say why an application failed, is slow or is stuck, from its id",
    "triage": "name the root cause of a failed run",
    "advise": "list the settings to change",
    "whatif": "predict a run on more or fewer cores",
    "view": "open a run's dashboard in the browser",
    "detectors": "list the finding types and their thresholds",
    "scan": "read many logs into a store",
    "sql": "query a store or a log",
    "fleet": "rank recurring jobs by waste and regression",
    "yarn": "list, inspect, diagnose and kill YARN applications; show the audit",
    "clusters": "manage the known YARN clusters",
    "investigate": "investigate an Amazon EMR job",
    "investigation": "read a stored investigation",
    "mcp": "serve the tools to an agent",
    "serve": "run the shared server, with tokens and the admin API",
}
# These hold no database open.
_ONLY_READ_LOGS = {"analyze", "run", "profile", "show", "compare", "triage", "advise", "whatif"}
INTERNAL_ERROR, INTERRUPTED = 6, 130


class _BadArgumentsError(UsageError):
    """Its message begins with the command."""


class _Parser(argparse.ArgumentParser):
    """Also the class of every command's parser, and of its actions'."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        """Print only the error: a screen of usage above it would hide it."""
        raise _BadArgumentsError(f"{self.prog}: error: {message}\nSee `{self.prog} --help`.")


def build_parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that knows the flags of the `chosen` commands. With none, it lists them all."""
    description = "Why a Spark run was slow, why it failed, what changed and what to set."
    parser = _Parser(prog="sparksleuth", description=description)
    parser.add_argument("--version", action="version", version=f"sparksleuth {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [name for name in COMMANDS if name in chosen] or COMMANDS:
        command = commands.add_parser(name, help=COMMANDS[name])
        if name in chosen:
            module = import_module(f"sparksleuth.cli.commands.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.configure(command)
    return parser


def entry() -> int:
    """`main` for a process that does nothing else."""
    statuses: list[int] = []
    if not _ONLY_READ_LOGS.isdisjoint(sys.argv[1:2]):
        gc.disable()  # their cycles are the runs, which they need to the end
        atexit.register(exit_without_teardown, statuses)  # registered first, so it runs last
    statuses.append(as_process(main))
    gc.freeze()  # or the collector would walk the whole run on the way out
    return statuses[0]


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else list(argv)
    if arguments[:1] != ["run"]:  # its job would inherit this
        tune_numpy()
    try:
        args = build_parser(arguments[:1]).parse_args(arguments)
        refuse_overwriting_input(args)
        if env_file := getattr(args, "env_file", None):
            from sparksleuth.settings import load_env_file

            load_env_file(env_file)
        status: int = args.run(args)
    except SystemExit as stop:  # argparse has printed the help
        return stop.code if isinstance(stop.code, int) else INTERNAL_ERROR
    except SparksleuthError as error:
        if not stopped_by:  # a library may turn an interruption into an error of its own
            warn(_message(error, arguments))
        return error.exit_status
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:  # Python's own status would be 1, which means a violated budget
        if stopped_by:
            return INTERRUPTED
        if os.environ.get("SPARKSLEUTH_TRACEBACK"):
            raise
        hint = "Set SPARKSLEUTH_TRACEBACK=1 to see where."
        warn(f"sparksleuth: internal error ({type(error).__name__}). {hint}")
        return INTERNAL_ERROR
    return status


def _message(error: SparksleuthError, arguments: list[str]) -> str:
    message = str(error) if isinstance(error, _BadArgumentsError) else f"sparksleuth: {error}"
    if "--redact" not in arguments:
        return message
    from sparksleuth.report.redaction import without_typed

    return without_typed(message, [argument for argument in arguments if argument not in COMMANDS])
