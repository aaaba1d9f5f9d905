"""How much work may run at once."""

import os


def usable_cores() -> int:
    """The cores that this process may run on, where the system tells those from the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
