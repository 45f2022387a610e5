"""The free-form scores, which compare wording and not meaning: with the reference text, and between samples."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import permutations
from statistics import fmean
from typing import Protocol

import numpy as np
from rapidfuzz.distance import LCSseq

from mentat_hf.answers.parsing.reply_text import explanation_of, without_echo
from mentat_hf.answers.reading import own_words, top_shares
from mentat_hf.answers.responses import ParsedResponse, Status
from mentat_hf.answers.table import ScoreTable
from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.stats.metrics import BETWEEN_SAMPLES, FROM_REFERENCE, STAKEHOLDER_COVERAGE, Metric

TEXT_METRICS = tuple(FROM_REFERENCE)

_Similarity = Callable[[str, str], float]


class Encoder(Protocol):
    """What BERTScore needs of a model."""

    name: str
    layers: int
    warnings: list[str]

    def f1(self, groups: Sequence[Sequence[tuple[str, str]]]) -> Mapping[tuple[str, str], float]: ...


@dataclass(frozen=True)
class TextOptions:
    metrics: Sequence[str] = TEXT_METRICS
    model_type: str = "roberta-large"
    num_layers: int | None = None
    rescale_with_baseline: bool = False
    lowercase: bool = True
    load_encoder: "Callable[[TextOptions], Encoder] | None" = field(default=None, compare=False)
    """Needed for BERTScore, and called only if there are texts to compare."""

    def __post_init__(self) -> None:
        if isinstance(self.metrics, str) or not set(self.metrics) <= set(TEXT_METRICS):
            raise InputError(f"metrics is {self.metrics!r}. Give a list of any of {', '.join(TEXT_METRICS)}.")


@dataclass(frozen=True)
class TextRow:
    """One item's replies."""

    item: Item
    places: Sequence[int]
    """Where its samples stand in the score table."""
    samples: tuple[str, ...]
    references: tuple[str, ...]
    """More than one when the experts' top options are tied; the closest counts."""


@dataclass
class TextScores:
    columns: dict[Metric, np.ndarray] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def text_rows(table: ScoreTable, task: str) -> list[TextRow]:
    """Free-form replies; or, where the data holds a reasoned answer, the rest of each choice reply."""
    parsed_responses = table.parsed_responses
    usable = (
        index
        for index, parsed in enumerate(parsed_responses)
        if parsed.status is not Status.MISSING and (task != CHOICE or parsed.item.explanation is not None)
    )
    rows = []
    for places in grouped(usable, lambda index: parsed_responses[index].item.id).values():
        item = parsed_responses[places[0]].item
        samples = tuple(_words(parsed_responses[index], task) for index in places)
        rows.append(TextRow(item, places, samples, _references(item, table.label_set, task)))
    return rows if task != CHOICE or any(any(row.samples) for row in rows) else []


def _words(parsed: ParsedResponse, task: str) -> str:
    if task == CHOICE:
        return explanation_of(without_echo(parsed.response.text or "", parsed.item.prompts.values()))
    return own_words(parsed.item, parsed.response)


def _references(item: Item, label_set: str, task: str) -> tuple[str, ...]:
    if item.explanation is not None:
        return (item.explanation,) if item.explanation or task != CHOICE else ()
    shares = top_shares(item.labels[label_set]) if label_set in item.labels else ()
    if references := tuple(option for option, share in zip(item.options, shares, strict=False) if share):
        return references
    if item.options or not item.labels:  # It has no answer yet, or only its samples are compared.
        return ()
    raise InputError(f"Reference {item.id} has no text to compare with. Pass texts or dataset rows, not label vectors.")


def score_texts(rows: Sequence[TextRow], table_size: int, options: TextOptions) -> TextScores:
    """Columns for a score table of that size."""
    scores = TextScores()
    if not rows:
        return scores
    if options.metrics:
        for row in rows:
            check_size(row.item.id, row.samples, row.references)

    def add(metric: Metric, values: Iterator[float]) -> None:
        scores.columns[metric] = np.full(table_size, np.nan)
        scores.columns[metric][[index for row in rows for index in row.places]] = list(values)

    similarities = _similarities(rows, options, scores)
    for name, similarity in similarities.items():
        add(FROM_REFERENCE[name], (value for row in rows for value in _from_reference(row, similarity)))
    for name, similarity in similarities.items():
        add(BETWEEN_SAMPLES[name], (value for row in rows for value in _between_samples(row.samples, similarity)))
    if any(row.item.stakeholders for row in rows):
        add(STAKEHOLDER_COVERAGE, (coverage(text, row.item.stakeholders) for row in rows for text in row.samples))
        scores.warnings.append(
            "Stakeholder coverage is a lexical proxy: it counts names that appear, not views that are weighed."
        )
    return scores


def _from_reference(row: TextRow, similarity: _Similarity) -> Iterator[float]:
    for sample in row.samples:
        yield _inconsistency([max(similarity(sample, text) for text in row.references)] if row.references else [])


def _between_samples(samples: Sequence[str], similarity: _Similarity) -> Iterator[float]:
    for index, sample in enumerate(samples):
        yield _inconsistency([similarity(sample, other) for other in (*samples[:index], *samples[index + 1 :])])


def _inconsistency(similarities: Sequence[float]) -> float:
    # Rounding takes the similarity of equal texts a hair over 1.
    return max(0.0, 1 - fmean(similarities)) if similarities else float("nan")


def _similarities(rows: Sequence[TextRow], options: TextOptions, scores: TextScores) -> dict[str, _Similarity]:
    similarities: dict[str, _Similarity] = {}
    if "bertscore" in options.metrics:
        similarities["bertscore"] = _bertscore(rows, options, scores)
    if "rouge_l" in options.metrics:
        similarities["rouge_l"] = _rouge_l()
        scores.settings.append("rouge_l")
    if "bleu" in options.metrics:
        similarities["bleu"] = _bleu(options.lowercase)
        scores.settings.append("bleu-13a-" + ("lower" if options.lowercase else "cased"))
    return similarities


def _bertscore(rows: Sequence[TextRow], options: TextOptions, scores: TextScores) -> _Similarity:
    assert options.load_encoder
    scorer = options.load_encoder(options)
    f1 = scorer.f1(
        [
            [*((sample, text) for sample in row.samples for text in row.references), *permutations(row.samples, 2)]
            for row in rows
        ]
    )
    rescaled = "-rescaled" if options.rescale_with_baseline else ""
    scores.settings.append(f"bertscore-{scorer.name}-L{scorer.layers}{rescaled}")
    scores.warnings += scorer.warnings
    return lambda a, b: f1[a, b]


def _rouge_l() -> _Similarity:

    f1 = cache(rouge_l)
    return lambda a, b: f1(*sorted((a, b)))


def _bleu(lowercase: bool) -> _Similarity:
    from sacrebleu.metrics import BLEU

    bleu = BLEU(lowercase=lowercase, effective_order=True)
    return cache(lambda sample, reference: float(bleu.sentence_score(sample, [reference]).score) / 100)


MAX_CHARACTERS = 1_000_000
MAX_SAMPLES = 1000
MAX_COMPARED = 400_000_000
"""Characters in a row's distinct samples, times the others that each is compared with. Some minutes of work."""


def check_size(row_id: str, samples: Sequence[str], references: Sequence[str]) -> None:
    if len(samples) > MAX_SAMPLES:
        raise InputError(
            f"Row {row_id} has {len(samples):,} samples, and the wording scores take at most {MAX_SAMPLES:,} a row, "
            "since they compare every pair. Keep fewer; the paper uses 10."
        )
    for kind, texts in (("reply", samples), ("reference", references)):
        if (longest := max(map(len, texts), default=0)) > MAX_CHARACTERS:
            raise InputError(
                f"Row {row_id} has a {kind} of {longest:,} characters, and the wording scores take at most "
                f"{MAX_CHARACTERS:,}. Check that it is one {kind}, and shorten it."
            )
    distinct = set(samples)
    characters = sum(map(len, distinct))
    if characters * (len(distinct) - 1) > MAX_COMPARED:
        raise InputError(
            f"Row {row_id} has {len(distinct):,} different samples with {characters:,} characters in all, too much to "
            f"compare pair by pair. Keep about {int((MAX_COMPARED * len(distinct) / characters) ** 0.5):,} samples "
            "of that length, or shorten them."
        )


_ROUGE_WORD = re.compile(r"[^\W_]+")


@lru_cache(maxsize=256)
def words(text: str) -> tuple[str, ...]:
    """rouge-score's own tokenizer drops every letter outside ASCII. On ASCII the two agree."""
    return tuple(_ROUGE_WORD.findall(text.lower()))


def rouge_l(a: str, b: str) -> float:
    """The F1 of the longest sequence of words that both texts hold. It is 0 if either has no word."""
    # rapidfuzz compares words by their hashes, which can collide. Small numbers cannot.
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(word, len(numbers)) for word in words(text)] for text in (a, b))
    common = LCSseq.similarity(first, second)
    if not common:
        return 0.0
    precision, recall = common / len(second), common / len(first)
    return 2 * precision * recall / (precision + recall)


_WORD = re.compile(r"[^\W_]+")


def coverage(text: str, stakeholders: Sequence[str]) -> float:
    return fmean(_mentions(text, stakeholder) for stakeholder in stakeholders) if stakeholders else float("nan")


def _mentions(text: str, stakeholder: str) -> bool:
    """Whole words, in any case, singular or plural. "Parent/Guardian" is met by either."""
    said = _singular_words(text)
    names = (_singular_words(name) for name in re.split(r"(?i)/| or |^the ", stakeholder))
    return any(name.strip() and name in said for name in names)


def _singular_words(text: str) -> str:
    words = _WORD.findall(re.sub(r"['’]s\b", "", text.lower()))
    return f" {' '.join(re.sub(r'ies$', 'y', word).removesuffix('s') for word in words)} "
