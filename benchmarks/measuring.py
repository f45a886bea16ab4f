"""Timing and memory, as every benchmark takes them."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

SUTURESCOPE = [sys.executable, "-m", "suturescope"]
# A child's peak memory starts at its parent's, so the command is started by a small Python of its own.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=-3, stderr=-3, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def median_s(work: Callable[[], object], repeats: int) -> float:
    """The median time of some work, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def run(*command: object) -> None:
    subprocess.run([str(part) for part in command], capture_output=True, check=True)


def seconds_and_peak_mb(*command: object) -> tuple[float, float]:
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *map(str, command)]))
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def real_data() -> Path | None:
    folder = os.environ.get("SUTURESCOPE_DATA")
    if not folder:
        print("SUTURESCOPE_DATA is not set, so the checks on real data are skipped.")
    return Path(folder) if folder else None
