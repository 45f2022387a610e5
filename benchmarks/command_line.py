"""The waits for small work, through the command and through Python, in CPU seconds on one thread."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_probabilities
from benchmarks.measure import MENTAT, REPOSITORY, Measurement, compiled, usage_of
from mentat_hf.questions.catalog import Catalog

_REPEATS = 3


def measure(folder: str) -> Iterator[Measurement]:
    def seconds(script: str, *arguments: str) -> float:
        return min(usage_of(Path(folder), script, *arguments).seconds for _ in range(_REPEATS))

    compiled(REPOSITORY)
    files = "a.jsonl", "b.jsonl"
    for seed, name in enumerate(files):
        write_probabilities(Path(folder, name), Catalog().rows("nat"), seed)
    peer = seconds("import datasets")
    yield Measurement("mentat --help", seconds(MENTAT, "--help"), "import datasets", peer, 1 / 3, "CPU-s")
    for name, given in {"score": files[:1], "compare": files, "rank": files}.items():
        in_python = f"import mentat_hf; mentat_hf.{name}(*{given}).to_dict()"
        for way, ours in {"the command": seconds(MENTAT, name, *given), "Python": seconds(in_python)}.items():
            yield Measurement(f"{name} on nat, by {way}", ours, "import datasets", peer, 2 * len(given), "CPU-s")
