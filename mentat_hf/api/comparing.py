import os
from dataclasses import replace
from typing import Any

from mentat_hf.api.scores import open_one, results_of
from mentat_hf.data.lookup import ItemFinder, built_in_names
from mentat_hf.errors import InputError
from mentat_hf.files.submissions import ReadOptions
from mentat_hf.records.comparison import Comparison
from mentat_hf.records.results import Result
from mentat_hf.scoring.comparison import compare_results
from mentat_hf.scoring.naming import named_apart
from mentat_hf.scoring.settings import Settings, make_settings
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


def split_options(
    *,
    config: Any = None,
    task: str | None = None,
    source: Any = None,
    password: str | None = None,
    index_base: int | None = None,
    column: str | None = None,
    **scoring: Any,
) -> tuple[ReadOptions, Settings]:
    """`score`'s keywords, as how to read and how to score."""
    reading = ReadOptions(ItemFinder(config, source, password), task, index_base, column)
    return reading, make_settings(password=password, **scoring)


def named_config(reading: ReadOptions) -> str | None:
    """The config to set results side by side on, if the user named just one."""
    names = built_in_names(reading.finder.config)
    return names[0] if len(names) == 1 else None
