"""The machine's other cores: how many this process may use, and how to put one to work."""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen


def usable_cores() -> int:
    """The cores that this process may run on, where the system tells those from the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start_module(name: str, *arguments: str) -> "Popen[bytes]":
    """Run one of our modules, with pipes. `multiprocessing` would fork, or run the caller's script again."""
    from subprocess import DEVNULL, PIPE, Popen

    python_path = os.pathsep.join(map(os.path.abspath, sys.path))
    return Popen(
        [sys.executable, "-S", "-P", "-m", name, *arguments],
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env=os.environ | {"PYTHONPATH": python_path, "OPENBLAS_NUM_THREADS": "1"},
    )
