import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_probabilities
from benchmarks.measure import Measurement, timed
from mentat_hf.questions.catalog import Catalog


def seconds(*arguments: str) -> float:
    return timed(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), repeats=7)[0]


def measure(folder: str) -> Iterator[Measurement]:
    write_probabilities(predictions := Path(folder, "nat.jsonl"), Catalog().rows("nat"))
    peer = seconds("-c", "import datasets")
    yield Measurement("mentat --help", seconds("-m", "mentat_hf", "--help"), "import datasets", peer, 1 / 3)
    yield Measurement(
        "mentat score on nat", seconds("-m", "mentat_hf", "score", str(predictions)), "import datasets", peer, 2
    )
