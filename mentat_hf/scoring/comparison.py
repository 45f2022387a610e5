"""Two models on the same rows."""

from dataclasses import replace

from mentat_hf.errors import InputError
from mentat_hf.records import Comparison, Result, is_rate
from mentat_hf.scoring.contrasts import Difference, as_one_family, drafts_by_category, sign_flips
from mentat_hf.scoring.intervals import RATE_GAP, UNBOUNDED, Bootstrap, Scale

_NOT_METRICS = ("category", "rows")


def compare_results(a: Result, b: Result, bootstrap: Bootstrap) -> Comparison:
    _require_comparable(a, b)
    if a.model == b.model or not (a.model and b.model):
        a, b = replace(a, model=f"{a.model} (A)".strip()), replace(b, model=f"{b.model} (B)".strip())
    drafts = []
    for metric in dict.fromkeys(
        name for scores in a.question_scores.values() for name in scores if name not in _NOT_METRICS
    ):
        differences = [
            # Weighted by rows, so that the gap is the difference of the two reported scores.
            Difference(
                question, own["category"], own["rows"], sign_flips(own[metric] - other[metric]), weight=own["rows"]
            )
            for question, own in a.question_scores.items()
            if metric in own and metric in (other := b.question_scores[question])
        ]
        scale = RATE_GAP if is_rate(metric) else UNBOUNDED if "bertscore" in metric else Scale(-1, 1)
        drafts += drafts_by_category(
            differences, bootstrap, scale, attribute="model", a=a.model, b=b.model, paired=True, metric=metric
        )
    warnings = [warning for warning in a.warnings if warning in b.warnings]
    warnings += [
        f"{result.model}: {warning}" for result in (a, b) for warning in result.warnings if warning not in warnings
    ]
    if a.signature != b.signature:
        warnings.append("The two results have the same data and labels, but other settings: see their signatures.")
    return Comparison(a, b, as_one_family(drafts), warnings)


def _require_comparable(a: Result, b: Result) -> None:
    if a.task != b.task:
        problem = f"their tasks differ ({a.task} and {b.task})"
    elif a.data_digest != b.data_digest:
        problem = f"their data differ ({a.rows} and {b.rows} rows). Run both models on the same config and rows"
    elif a.labels_digest != b.labels_digest:
        problem = f"their labels differ ({a.label_set} and {b.label_set}). Score both with the same labels"
    elif a.text_settings and b.text_settings and a.text_settings != b.text_settings:
        problem = f"their text metrics differ ({a.text_settings} and {b.text_settings}). Score both the same way"
    else:
        return
    raise InputError(f"Cannot compare these results: {problem}.")
