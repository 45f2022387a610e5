"""Whether the ranges of ranks cover, and what ranking many audits costs.

Each simulated field has 184 questions, and its models are equal, in five tiers, or evenly spread.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import write_probabilities
from benchmarks.measure import MENTAT, REPOSITORY, Measurement, compiled, last_release, usage_of
from mentat_hf.questions.catalog import AUDIT_CONFIGS, Catalog
from mentat_hf.stats.significance import clear_wins, rank_ranges

_TRIALS, _QUESTIONS, _MODELS = 400, 184, 25
_FIELDS = {
    "2 equal models": np.zeros(2),
    "5 equal models": np.zeros(5),
    "25 equal models": np.zeros(25),
    "25 models in five tiers": np.repeat(np.linspace(-1, 2.5, 5), 5),
    "25 models, evenly spread": np.linspace(-1, 2.5, 25),
}


def miss_rate(abilities: np.ndarray, trials: int, questions: int = _QUESTIONS) -> float:
    """How often any model's range leaves out a rank that it truly holds. Equal models hold all their shared ranks."""
    rng, missed = np.random.default_rng(0), 0
    best, worst = 1 + (abilities[:, None] < abilities).sum(axis=1), (abilities[:, None] <= abilities).sum(axis=1)
    for trial in range(trials):
        chances = 1 / (1 + np.exp(rng.normal(0, 1.5, questions) - abilities[:, None]))
        low, high = rank_ranges(clear_wins((rng.random(chances.shape) < chances).astype(float), trial))
        missed += bool((low > best).any() or (high < worst).any())
    return missed / trials


def measure(folder: str) -> Iterator[Measurement]:
    allowed = 5 + 200 * np.sqrt(0.05 * 0.95 / _TRIALS)
    for name, abilities in _FIELDS.items():
        missed = 100 * miss_rate(abilities, _TRIALS)
        yield Measurement(f"ranges that miss, {name}", missed, "5% and simulation error", allowed, 1, "%")
    catalog = Catalog()
    rows = [row for config in ("base", *AUDIT_CONFIGS) for row in catalog.rows(config)]
    (runs := Path(folder, "runs")).mkdir()
    for model in range(_MODELS):
        write_probabilities(Path(runs, f"model-{model}.jsonl"), rows, seed=model)
    compiled(REPOSITORY)
    released = usage_of(Path(folder), MENTAT, "rank", "runs", code=last_release(Path(folder)))
    command = usage_of(Path(folder), MENTAT, "rank", "runs")
    in_python = usage_of(Path(folder), "import mentat_hf; mentat_hf.rank('runs').to_dict()")
    for way, ours in {"the command": command, "Python": in_python}.items():
        name = f"rank {_MODELS} whole audits, by {way}"
        yield Measurement(name, ours.seconds, "the last release's command", released.seconds, 1 / 3, "CPU-s")
        yield Measurement("its peak memory", ours.megabytes, "the budget", 2000, 1, "MB")
