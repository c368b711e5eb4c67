"""How much of the machine a process may use."""

import os


def usable_cores() -> int:
    """Fewer than the machine has, under `taskset` or in a container that is given some of them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
