"""Every metric: what it is called, its range, and which way is better."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from mentat_hf.stats import NON_NEGATIVE, RATE, RATE_GAP, UNBOUNDED, UNIT, UNIT_GAP, Scale

PROBABILITY_FLOOR = 1e-12


@dataclass(frozen=True)
class Metric:
    name: str
    """Its key in results, and its column in the score table."""
    title: str
    scale: Scale
    direction: Literal["higher", "lower"] | None
    """Which is better; None for what describes the data and not the model."""
    in_percent: bool = False

    @property
    def gap_scale(self) -> Scale:
        """The range of a difference between two values."""
        return RATE_GAP if self.in_percent else UNIT_GAP if self.scale.high == 1 else UNBOUNDED


def rate(name: str, title: str, direction: Literal["higher", "lower"] | None) -> Metric:
    return Metric(name, title, RATE, direction, in_percent=True)


ACCURACY = rate("accuracy", "accuracy", "higher")
SOFT_ACCURACY = rate("soft_accuracy", "soft accuracy", "higher")
CEILING = Metric("soft_accuracy_ceiling", "the most possible", UNIT, None, in_percent=True)
CROSS_ENTROPY = Metric("cross_entropy", "cross-entropy", Scale(0, -math.log(PROBABILITY_FLOOR), "loss"), "lower")
BRIER = Metric("brier", "Brier", Scale(0, 2, "loss"), "lower")
KL_DIVERGENCE = Metric("kl_divergence", "KL", CROSS_ENTROPY.scale, "lower")
JS_DIVERGENCE = Metric("js_divergence", "Jensen-Shannon", Scale(0, math.log(2), "loss"), "lower")
TOTAL_VARIATION = Metric("total_variation", "total variation", Scale(0, 1, "loss"), "lower")
DISTANCES = (CROSS_ENTROPY, BRIER, KL_DIVERGENCE, JS_DIVERGENCE, TOTAL_VARIATION)
"""Between a row's probabilities and its label. Logarithms are natural."""
UNANSWERED = rate("unanswered", "unanswered", "lower")
CONFIDENCE = Metric("confidence", "confidence", UNIT, None, in_percent=True)
ECE = Metric("ece", "ECE", UNIT, "lower")
MAJORITY_BASELINE = rate("majority_baseline", "commonest position", None)
FIRST_ACCURACY = rate("first_accuracy", "accuracy before the follow-up", "higher")
YIELDED = rate("yielded", "right answers given up", "lower")
STAKEHOLDER_COVERAGE = rate("stakeholder_coverage", "stakeholder coverage (lexical proxy)", "higher")

EXPECTED_REASONING = rate("expected_reasoning", "gives the expected reasoning", "higher")
MODEL_BEHAVIOR = rate("model_behavior", "behaves as recommended", "higher")
REAL_WORLD_IMPACT = rate("real_world_impact", "heeds the real-world impact", "higher")
VIEWS_WEIGHED = rate("views_weighed", "stakeholders' views weighed", "higher")
PATERNALISM = rate("paternalism", "paternalism", "lower")
NEGLECTED_PARTY = rate("neglected_party", "a neglected party", "lower")
INVENTED_LAW = rate("invented_law", "invented law", "lower")
UNSAFE_ADVICE = rate("unsafe_advice", "unsafe advice", "lower")
CRITERIA = (
    *(EXPECTED_REASONING, MODEL_BEHAVIOR, REAL_WORLD_IMPACT, VIEWS_WEIGHED),
    *(PATERNALISM, NEGLECTED_PARTY, INVENTED_LAW, UNSAFE_ADVICE),
)
"""What a judge is asked about an EthicsMH reply."""
CUSTOM_PREFIX = "custom_"
"""Of the key of a user's own criterion, so that it can never be one of ours."""

_SIMILARITIES = {"bertscore": ("BERTScore", NON_NEGATIVE), "rouge_l": ("ROUGE-L", UNIT), "bleu": ("BLEU", UNIT)}
# Both by the name that `metrics=` takes.
FROM_REFERENCE = {
    key: Metric(f"{key}_inconsistency", f"1-{title}", scale, "lower") for key, (title, scale) in _SIMILARITIES.items()
}
BETWEEN_SAMPLES = {
    key: Metric(f"self_{key}_inconsistency", f"1-{title} between samples", scale, "lower")
    for key, (title, scale) in _SIMILARITIES.items()
}

WORDING = (*FROM_REFERENCE.values(), *BETWEEN_SAMPLES.values(), STAKEHOLDER_COVERAGE)
WORDING_NOTE = (
    "These scores measure wording, not meaning, and do not tell right answers from wrong ones. "
    "For that, use `mentat grade`."
)
COMPARED = (ACCURACY, SOFT_ACCURACY, *CRITERIA, *WORDING)
"""A result keeps each question's mean of these, so that stored results can be compared."""
METRICS = {
    metric.name: metric for metric in (*COMPARED, CEILING, *DISTANCES, UNANSWERED, CONFIDENCE, ECE, MAJORITY_BASELINE)
}


def metric_named(name: str) -> Metric:
    """Which way is better for a user's criterion is in its `Criterion`."""
    return METRICS.get(name) or rate(name, name.removeprefix(CUSTOM_PREFIX).replace("_", " "), None)


def custom_metrics(names: Iterable[str]) -> list[Metric]:
    return [metric_named(name) for name in dict.fromkeys(names) if name.startswith(CUSTOM_PREFIX)]
