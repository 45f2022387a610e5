import os
from dataclasses import replace
from typing import Any

from mentat_hf.api.scores import named_config, open_one, results_of, split_options
from mentat_hf.errors import InputError
from mentat_hf.records.comparison import Comparison
from mentat_hf.records.results import Result
from mentat_hf.scoring.comparison import compare_results
from mentat_hf.scoring.naming import named_apart
from mentat_hf.stats.intervals import DEFAULT_RESAMPLES


def compare(a: Any, b: Any, *, bootstrap: int = DEFAULT_RESAMPLES, seed: int = 0, **options: Any) -> Comparison:
    """Paired differences, `a` minus `b`, overall and by category.

    Each is a Result, or anything that `score` takes, with `options` passed on. They are compared on `base` if both
    have it, else on a config that they share; `config` names another. Results on different rows or labels are refused.
    """
    if isinstance(a, Result) and isinstance(b, Result) and (unusable := [name for name in options if name != "config"]):
        raise InputError(f"Finished results cannot take {', '.join(unusable)}. Pass that to score() for each model.")
    model = options.pop("model", None)
    reading, settings = split_options(bootstrap=bootstrap, seed=seed, **options)
    sides = [open_one(side, reading, settings) for side in (a, b)]
    results = results_of([replace(side, model=model) if model else side for side in sides], settings)
    first, second = named_apart(results, [str(side) if isinstance(side, str | os.PathLike) else "" for side in (a, b)])
    return compare_results(first, second, settings.bootstrap, named_config(reading))
