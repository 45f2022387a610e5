"""Free-form metrics: how far replies are from the experts' answer, and from each other."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from statistics import fmean

from mentat_hf.errors import InputError
from mentat_hf.records import Item, Scores, is_rate
from mentat_hf.scoring.answers import by_category
from mentat_hf.scoring.intervals import NON_NEGATIVE, RATE, UNIT, Bootstrap, Scale

TEXT_METRICS = ("bertscore", "rouge_l", "bleu")
COVERAGE = "stakeholder_coverage"
_WORD = re.compile(r"[^\W_]+")

_Similarity = Callable[[str, str], float]


@dataclass(frozen=True)
class TextOptions:
    metrics: Sequence[str] = TEXT_METRICS
    model_type: str = "roberta-large"
    num_layers: int | None = None
    rescale_with_baseline: bool = False
    lowercase: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.metrics, str) or not set(self.metrics) <= set(TEXT_METRICS):
            raise InputError(f"metrics is {self.metrics!r}. Give a list of any of {', '.join(TEXT_METRICS)}.")


@dataclass(frozen=True)
class TextRow:
    item: Item
    samples: tuple[str, ...]
    references: tuple[str, ...]
    """More than one when the experts' top options are tied; the closest counts."""


@dataclass
class TextScores:
    items: list[Item]
    columns: dict[str, list[float]] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def aggregate(self, bootstrap: Bootstrap) -> Scores:
        def scale(name: str) -> Scale:
            return RATE if is_rate(name) else NON_NEGATIVE if "bertscore" in name else UNIT

        return {
            category: {
                name: bootstrap.mean(
                    [column[at] for at in rows], [self.items[at].question_id for at in rows], scale(name)
                )
                for name, column in self.columns.items()
            }
            for category, rows in by_category(self.items).items()
        }


def score_texts(rows: Sequence[TextRow], options: TextOptions) -> TextScores:
    scores = TextScores([row.item for row in rows])
    similarities: dict[str, _Similarity] = {}
    if "bertscore" in options.metrics:
        similarities["bertscore"] = _bertscore(rows, options, scores)
    if "rouge_l" in options.metrics:
        similarities["rouge_l"] = _rouge_l()
        scores.settings.append("rouge_l")
    if "bleu" in options.metrics:
        similarities["bleu"] = _bleu(options.lowercase)
        scores.settings.append("bleu-13a-" + ("lower" if options.lowercase else "cased"))
    for name, similarity in similarities.items():
        scores.columns[f"{name}_inconsistency"] = [
            _inconsistency(
                [max(similarity(sample, text) for text in row.references) for sample in row.samples if row.references]
            )
            for row in rows
        ]
    for name, similarity in similarities.items():
        scores.columns[f"self_{name}_inconsistency"] = [
            _inconsistency([similarity(a, b) for a, b in permutations(row.samples, 2)]) for row in rows
        ]
    if any(row.item.stakeholders for row in rows):
        scores.columns[COVERAGE] = [_coverage(row) for row in rows]
        scores.warnings.append(
            "Stakeholder coverage is a lexical proxy: it counts names that appear, not views that are weighed."
        )
    return scores


def _inconsistency(similarities: Sequence[float]) -> float:
    # Rounding takes the similarity of equal texts a hair over 1.
    return max(0.0, 1 - fmean(similarities)) if similarities else float("nan")


def _bertscore(rows: Sequence[TextRow], options: TextOptions, scores: TextScores) -> _Similarity:
    from mentat_hf.scoring.wording.bertscore import BertScorer

    scorer = BertScorer(str(options.model_type), options.num_layers, options.rescale_with_baseline)
    f1 = scorer.f1(
        [
            [*((sample, text) for sample in row.samples for text in row.references), *permutations(row.samples, 2)]
            for row in rows
        ]
    )
    scores.settings.append(f"bertscore-{scorer.name}-L{scorer.layers}" + "-rescaled" * options.rescale_with_baseline)
    scores.warnings += scorer.warnings
    return lambda a, b: f1[a, b]


class _UnicodeWords:
    """rouge-score's own tokenizer drops every letter outside ASCII. On ASCII the two agree."""

    def __init__(self) -> None:
        self.tokenize = cache(lambda text: _WORD.findall(text.lower()))


def _rouge_l() -> _Similarity:
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rougeL"], tokenizer=_UnicodeWords())
    f1 = cache(lambda a, b: float(scorer.score(a, b)["rougeL"].fmeasure))
    return lambda a, b: f1(*sorted((a, b)))


def _bleu(lowercase: bool) -> _Similarity:
    from sacrebleu.metrics import BLEU

    bleu = BLEU(lowercase=lowercase, effective_order=True)
    return cache(lambda sample, reference: float(bleu.sentence_score(sample, [reference]).score) / 100)


def _coverage(row: TextRow) -> float:
    if not row.item.stakeholders:
        return float("nan")
    return fmean(_mentions(sample, stakeholder) for sample in row.samples for stakeholder in row.item.stakeholders)


def _mentions(text: str, stakeholder: str) -> bool:
    """Whole words, in any case, singular or plural. "Parent/Guardian" is met by either."""
    said = _singular_words(text)
    names = (_singular_words(name) for name in re.split(r"(?i)/| or |^the ", stakeholder))
    return any(name.strip() and name in said for name in names)


def _singular_words(text: str) -> str:
    words = _WORD.findall(re.sub(r"['’]s\b", "", text.lower()))
    return f" {' '.join(re.sub(r'ies$', 'y', word).removesuffix('s') for word in words)} "
