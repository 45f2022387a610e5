"""The metric and `load_dataset`, in CPU seconds on one thread, after the libraries have been imported."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import REPOSITORY, Measurement, last_release, usage_of

_REPEATS = 3
_LARGE, _DECISIONS = "the metric on 10,000 paired rows", "load_dataset of decisions"

# It runs on the last release too. The large input comes first, so that nothing is warm.
_TIME_EACH = """import json, random, tempfile, time
import datasets, evaluate, mentat_hf

def timed(name, work):
    start = time.process_time()
    work()
    seconds[name] = time.process_time() - start

def joined(*configs):
    return datasets.concatenate_datasets([mentat_hf.load(config) for config in configs])

seconds, rng, metric = {}, random.Random(0), evaluate.load("mentat_metric")
paired = joined(*(f"{name}_{kind}" for kind in ("audit", "paired") for name in ("nat", "gender", "age")))
for name, rows in {
    "10,000 paired rows": paired.select(range(10_000)),
    "the 2,760 released rows": joined("base", "gender", "nat", "age"),
    "base": mentat_hf.load("base"),
}.items():
    letters = ["ABCDE"[p.index(max(p)) if rng.random() < 0.7 else rng.randrange(5)] for p in rows["labels"]]
    timed(f"the metric on {name}", lambda: metric.compute(predictions=letters, references=rows))
for config in ("base", "nat_audit", "decisions"):
    if config in datasets.get_dataset_config_names("mentat"):
        with tempfile.TemporaryDirectory() as cache:
            timed(f"load_dataset of {config}", lambda: datasets.load_dataset("mentat", config, cache_dir=cache))
json.dump(seconds, open("seconds.json", "w"))"""


def _seconds(folder: Path, code: Path) -> dict[str, float]:
    usage_of(folder, _TIME_EACH, code=code)
    return dict(json.loads((folder / "seconds.json").read_text()))


def measure(name: str) -> Iterator[Measurement]:
    folder = Path(name)
    release = last_release(folder)
    in_turns = [(_seconds(folder, REPOSITORY), _seconds(folder, release)) for _ in range(_REPEATS)]
    ours, theirs = ({work: min(run[work] for run in runs) for work in runs[0]} for runs in zip(*in_turns, strict=True))
    for work in theirs:
        yield Measurement(work, ours[work], "the last release", theirs[work], 1 / 3 if work == _LARGE else 1)
    yield Measurement(_DECISIONS, ours[_DECISIONS], "import datasets", usage_of(folder, "import datasets").seconds, 1)
