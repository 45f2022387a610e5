from typing import Any

from mentat_hf.api.scores import make_scorer, score
from mentat_hf.errors import InputError
from mentat_hf.records import Comparison, Result
from mentat_hf.scoring.comparison import compare_results
from mentat_hf.scoring.intervals import DEFAULT_RESAMPLES, Bootstrap


def compare(a: Any, b: Any, *, bootstrap: int = DEFAULT_RESAMPLES, seed: int = 0, **options: Any) -> Comparison:
    """Paired differences, `a` minus `b`, overall and by category.

    Each is a Result, or anything that `score` takes, with `options` passed on. Results on different rows or labels
    are refused.
    """
    settings = make_scorer(bootstrap=bootstrap, seed=seed).settings
    if options and isinstance(a, Result) and isinstance(b, Result):
        raise InputError(f"Finished results cannot take {', '.join(options)}. Pass that to score() for each model.")
    first, second = (
        side if isinstance(side, Result) else score(side, bootstrap=bootstrap, seed=seed, **options) for side in (a, b)
    )
    return compare_results(first, second, Bootstrap(settings.bootstrap, settings.seed))
