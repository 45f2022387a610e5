"""Two models on the same rows."""

from collections.abc import Sequence

from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.records.comparison import Comparison
from mentat_hf.records.configs import asked_alike, config_names, part_of, pooled_name, shared_config
from mentat_hf.records.items import CHOICE
from mentat_hf.records.metrics import COMPARED
from mentat_hf.records.results import ConfigScores, Result
from mentat_hf.scoring.cautions import POOLED_CONFIGS
from mentat_hf.scoring.contrasts import Difference, as_one_family, drafts_by_category
from mentat_hf.scoring.gap_changes import gap_changes
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.significance import sign_flips


def compare_results(a: Result, b: Result, bootstrap: Bootstrap, config: str | None = None) -> Comparison:
    """Their names must already differ."""
    config, warnings = _config_to_compare(a, b, config)
    first, second = comparable_parts([a, b], config)
    drafts = []
    for metric in COMPARED:
        key = metric.name
        differences = [
            # Weighted by rows, so that the gap is the difference of the two reported scores.
            Difference(question, own["category"], own["rows"], sign_flips(own[key] - other[key]), weight=own["rows"])
            for question, own in first.question_scores.items()
            if key in own and key in (other := second.question_scores.get(question, {}))
        ]
        drafts += drafts_by_category(
            differences, metric, bootstrap, attribute="model", a=a.model, b=b.model, paired=True
        )
    changes, about_changes = gap_changes(a, b, bootstrap)
    warnings += merged_warnings([a, b]) + about_changes
    if not asked_alike([a, b], config):
        warnings.append("The two results have the same data and labels, but other settings: see their signatures.")
    return Comparison(a, b, as_one_family(drafts), warnings, config, changes)


def merged_warnings(results: Sequence[Result]) -> list[str]:
    """Each once, with the names of those that it is about unless it is about all."""
    # Results are set side by side on one config, so no pooled figure is shown.
    owned = [(result.model, text) for result in results for text in result.warnings if text != POOLED_CONFIGS]
    owners = grouped(owned, lambda own: own[1])
    return [
        f"{', '.join(model for model, _ in own)}: " * (len(own) < len(results)) + text for text, own in owners.items()
    ]


def _config_to_compare(a: Result, b: Result, wanted: str | None) -> tuple[str, list[str]]:
    config = shared_config([a, b], wanted)
    if config is None:
        ran = " and ".join(", ".join(config_names(side)) for side in (a, b))
        raise InputError(
            f"Cannot compare these results: their data differ ({ran}). Run both models on the same config and rows."
        )
    if wanted or (part_of(a, config) and part_of(b, config)) or a.data_digest != b.data_digest:
        return config, []
    return pooled_name(a), [
        f"POOLED over {pooled_name(a)}, which weighs each question by its number of variants: a result saved by an "
        "earlier version keeps no scores by config. Score its run or predictions again to compare on one."
    ]


def comparable_parts(results: Sequence[Result], config: str) -> list[ConfigScores]:
    """Each result's scores on the config. Results on other data or labels than the first are refused."""
    parts = []
    for result in results:
        if not (part := part_of(result, config)):
            raise InputError(
                f"The result of {result.model} was saved by an earlier version, which kept no questions' scores for "
                f"{config} alone. Score its run or predictions again."
            )
        parts.append(part)
        if problem := _difference(results[0], parts[0], result, part):
            raise InputError(f"Cannot compare {results[0].model} and {result.model}: {problem}.")
    return parts


def _difference(a: Result, own: ConfigScores, b: Result, other: ConfigScores) -> str | None:
    if a.task != b.task:
        return f"their tasks differ ({a.task} and {b.task})"
    judges = [side.signature_parts.judge for side in (a, b)]
    if judges[0] != judges[1] and (all(judges) or a.task != CHOICE):
        return f"their judges differ ({' and '.join(name or 'none' for name in judges)}). Grade both the same way"
    if own.data_digest != other.data_digest:
        return f"their data differ ({own.rows} and {other.rows} rows). Run both models on the same config and rows"
    if own.labels_digest != other.labels_digest:
        return f"their labels differ ({a.label_set} and {b.label_set}). Score both with the same labels"
    if a.text_settings and b.text_settings and a.text_settings != b.text_settings:
        return f"their text metrics differ ({a.text_settings} and {b.text_settings}). Score both the same way"
    return None
