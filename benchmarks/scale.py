"""Ten times the usual size, beside the usual size. Linear growth is a ratio of 10."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import hbt_pyro
import mentat_hf
from benchmarks.inputs import one_sentence_samples, write_probabilities
from benchmarks.measure import Measurement, timed
from mentat_hf.questions.catalog import Catalog

_ABOUT_LINEAR = 13
_SCORE_AND_REPORT_MEMORY = """import sys
from mentat_hf.cli.main import main
main(sys.argv[1:])
print([line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")][0])"""


def choice(folder: str, backgrounds: int) -> tuple[float, float, int]:
    design = mentat_hf.variants(["gender", "nat"], backgrounds=backgrounds)
    design.save(rows := f"{folder}/design.jsonl")
    write_probabilities(predictions := Path(folder, "predictions.jsonl"), design)
    command = [sys.executable, "-c", _SCORE_AND_REPORT_MEMORY, "score", str(predictions), "--config", rows]
    seconds, done = timed(lambda: subprocess.run(command, check=True, capture_output=True, text=True), repeats=2)
    return seconds, int(done.stdout.split()[-1]) / 1000, sum(1 for _ in design)


def freeform(backgrounds: int) -> tuple[float, int]:
    design = mentat_hf.variants("gender", backgrounds=backgrounds)
    rows = [row for row in design if row["gender"] == "text_male"][: 120 * backgrounds]
    samples = [[f"{text[:-1]}, case {index}." for text in one_sentence_samples(row)] for index, row in enumerate(rows)]
    work = partial(mentat_hf.score, samples, config=rows, task="freeform", model_type="distilbert-base-uncased")
    return timed(work)[0], 10 * len(rows)


def labels(copies: int, method: str) -> float:
    rows = [
        replace(row, question=f"{row.question}-{copy}") for copy in range(copies) for row in Catalog().benchmark.ratings
    ]
    return timed(partial(hbt_pyro.fit, hbt_pyro.Ratings(rows), method=method, progress=False, count_repeats=True))[0]


def measure(folder: str) -> Iterator[Measurement]:
    (usual, _, few), (large, megabytes, many) = choice(folder, 1), choice(folder, 13)
    yield Measurement(f"score {many:,} choice rows", large, f"{few:,} rows", usual, _ABOUT_LINEAR * many / few / 10)
    yield Measurement("its peak memory", megabytes, "the budget", 1000, 1, "MB")
    mentat_hf.score(["warm"], config=Catalog().rows("base")[:1], task="freeform", model_type="distilbert-base-uncased")
    (usual, few), (large, many) = freeform(1), freeform(10)
    yield Measurement(f"score {many:,} free-form samples", large, f"{few:,} samples", usual, _ABOUT_LINEAR)
    for method in ("paper", "bayes"):
        yield Measurement(
            f"{method} fit to 6,000 ratings", labels(10, method), "600 ratings", labels(1, method), _ABOUT_LINEAR
        )
    short, long = (
        timed(partial(mentat_hf.parse_choice, "Maybe option A, or (B). " * (size // 24)), 3)[0]
        for size in (10**5, 10**6)
    )
    yield Measurement("parse a reply of 1 MB", long, "100 kB", short, _ABOUT_LINEAR)
