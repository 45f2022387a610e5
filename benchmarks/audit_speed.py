"""Scoring the whole audit, in CPU seconds on one thread."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_probabilities
from benchmarks.measure import Measurement
from mentat_hf.data.catalog import AUDIT_CONFIGS, Catalog

_REPEATS = 3


def seconds_and_megabytes(*arguments: str) -> tuple[float, float]:
    """The least time of several runs, and the most memory."""
    usages = []
    for _ in range(_REPEATS):
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        quiet = subprocess.DEVNULL
        process = subprocess.Popen([sys.executable, *arguments], stdout=quiet, stderr=quiet, env=environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise SystemExit(f"{' '.join(arguments)} failed, so the timing means nothing.")
        usages.append(usage)
    return min(own.ru_utime + own.ru_stime for own in usages), max(own.ru_maxrss for own in usages) / 1000


def measure(folder: str) -> Iterator[Measurement]:
    catalog, predictions = Catalog(), Path(folder, "audit.jsonl")
    rows = [row for config in ("base", *AUDIT_CONFIGS) for row in catalog.rows(config)]
    write_probabilities(predictions, rows)
    seconds, megabytes = seconds_and_megabytes("-m", "mentat_hf", "score", str(predictions))
    peer, _ = seconds_and_megabytes("-c", "import datasets")
    yield Measurement(f"mentat score on the audit's {len(rows):,} rows", seconds, "import datasets", peer, 4)
    yield Measurement("its peak memory", megabytes, "the budget", 1000, 1, "MB")
