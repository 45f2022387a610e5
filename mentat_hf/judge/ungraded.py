"""The lowest and highest that a graded score can be, whatever its ungraded replies turn out to be."""

from dataclasses import replace
from typing import NamedTuple

from mentat_hf.answers.estimates import mean_estimate
from mentat_hf.questions.items import ALL, CHOICE
from mentat_hf.results import Result, bound_keys, part_of, whole_of
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, SOFT_ACCURACY, Metric


class QuestionRange(NamedTuple):
    """One question's mean score. The ends are equal where all its replies are graded."""

    category: str
    rows: int
    lowest: float
    highest: float


class ScoreRange(NamedTuple):
    lowest: Estimate
    highest: Estimate

    @property
    def at_least(self) -> Estimate:
        """The lower end, with an interval that holds whatever the ungraded replies are."""
        return replace(self.lowest, high=self.highest.high)


def judged_metrics(task: str) -> tuple[Metric, ...]:
    """A reply with a choice is judged only for its reasoning."""
    return CRITERIA if task == CHOICE else (ACCURACY, SOFT_ACCURACY)


def question_ranges(result: Result, config: str, metric: Metric = ACCURACY) -> dict[str, QuestionRange]:
    questions = (part_of(result, config) or whole_of(result)).question_scores
    ungraded = result.grading.ungraded if result.grading and metric in judged_metrics(result.task) else 0
    lacks_bounds = ungraded and not any(
        bound_keys(judged)[0] in scores
        for scores in result.question_scores.values()
        for judged in judged_metrics(result.task)
    )
    lowest_key, highest_key = bound_keys(metric)
    ranges = {}
    for question, scores in questions.items():
        mean = scores.get(metric.name)
        if lacks_bounds:
            # An early stored result does not say where its ungraded replies lie, so they may all be on any question.
            replies = scores["rows"] * max((1, *result.signature_parts.samples))
            graded = 0 if mean is None else max(1, replies - ungraded) / replies
            lowest = (mean or 0) * graded
            highest = lowest + 1 - graded
        else:
            lowest, highest = scores.get(lowest_key, mean), scores.get(highest_key, mean)
        if lowest is not None:
            ranges[question] = QuestionRange(scores["category"], scores["rows"], lowest, highest)
    return ranges


def score_range(result: Result, config: str, category: str = ALL, metric: Metric = ACCURACY) -> ScoreRange | None:
    """None where no ungraded reply could move the score."""
    ranges = {
        question: scores
        for question, scores in question_ranges(result, config, metric).items()
        if category in (ALL, scores.category)
    }
    if all(scores.lowest == scores.highest for scores in ranges.values()):
        return None
    bootstrap = Bootstrap(result.signature_parts.bootstrap, result.signature_parts.seed)
    _, rows, lowest, highest = zip(*ranges.values(), strict=True)
    return ScoreRange(*(mean_estimate(end, list(ranges), metric.scale, bootstrap, rows) for end in (lowest, highest)))


def is_half_graded(result: Result) -> bool:
    """The judge has yet to be asked about some replies, or gave no verdict on most of them."""
    grading = result.grading
    if not grading or not grading.ungraded or ACCURACY not in judged_metrics(result.task):
        return False
    return bool(grading.unasked) or grading.coverage < 0.5
