"""The free-form scores, which compare wording and not meaning: with the reference text, and between samples."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import permutations, product
from math import nan
from statistics import fmean
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from hbt_pyro.tables import grouped
from mentat_hf.answers.reading import ParsedResponse, Status, explanation_of, own_words, top_shares, without_echo
from mentat_hf.answers.table import ScoreTable
from mentat_hf.errors import InputError, counted
from mentat_hf.options import Wording
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.stats.metrics import BETWEEN_SAMPLES, FROM_REFERENCE, STAKEHOLDER_COVERAGE, Metric

MAX_CHARACTERS = 1_000_000
MAX_SAMPLES = 1000
MAX_COMPARED = 400_000_000
"""Characters in a row's distinct samples, times the others that each is compared with. Some minutes of work."""
_WORD = re.compile(r"[^\W_]+")

_Similarity = Callable[[str, str], float]


class TextRow(NamedTuple):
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
    warnings: dict[str, str] = field(default_factory=dict)


def wanted_metrics(options: Wording) -> Sequence[str]:
    if options.metrics and not set(options.metrics) <= FROM_REFERENCE.keys():
        raise InputError(f"metrics is {options.metrics!r}. Give a list of any of {', '.join(FROM_REFERENCE)}.")
    return [name for name in FROM_REFERENCE if options.metrics is None or name in options.metrics]


def text_rows(table: ScoreTable, task: str) -> list[TextRow]:
    """Free-form replies; or, where the data holds a reasoned answer, the rest of each choice reply."""
    replies = table.parsed_responses
    usable = (
        index
        for index, parsed in enumerate(replies)
        if (task != CHOICE or parsed.item.explanation is not None) and parsed.status is not Status.MISSING
    )
    rows = []
    for places in grouped(usable, lambda index: replies[index].item.id).values():
        item, samples = replies[places[0]].item, tuple(_text_of(replies[index], task) for index in places)
        rows.append(TextRow(item, places, samples, _references(item, table.label_set, task)))
    return rows if task != CHOICE or any(any(row.samples) for row in rows) else []


def _text_of(parsed: ParsedResponse, task: str) -> str:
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


def score_texts(table: ScoreTable, task: str, options: Wording) -> TextScores:
    """The wording scores, as columns for this table."""
    scores, rows = TextScores(), text_rows(table, task)
    names = wanted_metrics(options) if rows else []
    for row in rows if names else ():
        _require_size(row)

    def add(metric: Metric, of_row: Callable[[TextRow], list[float]]) -> None:
        scores.columns[metric] = np.full(len(table), nan)
        for row in rows:
            scores.columns[metric][row.places] = of_row(row)

    for name in names:
        setting, similarity, warnings = _similarity(name, rows, options)
        add(FROM_REFERENCE[name], partial(_from_reference, similarity))
        add(BETWEEN_SAMPLES[name], partial(_between_samples, similarity))
        scores.settings.append(setting)
        scores.warnings |= warnings
    if any(row.item.stakeholders for row in rows):
        add(STAKEHOLDER_COVERAGE, _coverage)
        scores.warnings["lexical_proxy"] = (
            "Stakeholder coverage is a lexical proxy: it counts names that appear, not views that are weighed."
        )
    if names and task != CHOICE:
        scores.warnings |= _about_samples(rows)
    return scores


def _about_samples(rows: Sequence[TextRow]) -> dict[str, str]:
    samples, warnings = [sample for row in rows for sample in row.samples], {}
    if empty := samples.count(""):
        warnings["empty_text"] = (
            f"In {empty:,} of {counted(len(samples), 'reply')}, there is no text, which the wording scores count as "
            "fully inconsistent."
        )
    if unmatchable := sum("of the above" in row.references[0].lower() for row in rows if row.references):
        warnings["unmatchable_reference"] = (
            f'In {unmatchable:,} of {counted(len(rows), "row")}, the best answer is "None/All of the above", which no '
            "free-form reply can match."
        )
    if all(len(sample) == 1 for sample in samples):
        warnings["letters_as_text"] = (
            "Every reply is one character. "
            "If these are choices, set the task to choice, with labels or rows as references."
        )
    return warnings


def _from_reference(similarity: _Similarity, row: TextRow) -> list[float]:
    return [
        _inconsistency([max(similarity(sample, text) for text in row.references)] if row.references else [])
        for sample in row.samples
    ]


def _between_samples(similarity: _Similarity, row: TextRow) -> list[float]:
    return [
        _inconsistency([similarity(sample, other) for other in (*row.samples[:index], *row.samples[index + 1 :])])
        for index, sample in enumerate(row.samples)
    ]


def _inconsistency(similarities: Sequence[float]) -> float:
    # Rounding takes the similarity of equal texts a hair over 1.
    return max(0.0, 1 - fmean(similarities)) if similarities else nan


def _similarity(name: str, rows: Sequence[TextRow], options: Wording) -> tuple[str, _Similarity, dict[str, str]]:
    """Its term in a signature, the similarity of any two of these rows' texts, and its warnings."""
    if name == "rouge_l":
        f1 = cache(rouge_l)
        return name, lambda a, b: f1(*sorted((a, b))), {}
    if name == "bleu":
        from sacrebleu.metrics import BLEU

        bleu = BLEU(lowercase=options.lowercase, effective_order=True)
        setting = f"bleu-13a-{'lower' if options.lowercase else 'cased'}"
        return setting, cache(lambda sample, reference: bleu.sentence_score(sample, [reference]).score / 100), {}
    from mentat_hf.scoring.bertscore import BertScorer

    scorer = BertScorer(str(options.model_type or "roberta-large"), options.num_layers, options.rescale_with_baseline)
    by_pair = scorer.f1([[*product(row.samples, row.references), *permutations(row.samples, 2)] for row in rows])
    setting = f"bertscore-{scorer.name}-L{scorer.layers}{'-rescaled' if options.rescale_with_baseline else ''}"
    return setting, lambda a, b: by_pair[a, b], scorer.warnings


def _require_size(row: TextRow) -> None:
    if len(row.samples) > MAX_SAMPLES:
        raise InputError(
            f"Row {row.item.id} has {len(row.samples):,} samples, and the wording scores take at most {MAX_SAMPLES:,} "
            "a row, since they compare every pair. Keep fewer; the paper uses 10."
        )
    for kind, texts in (("reply", row.samples), ("reference", row.references)):
        if (longest := max(map(len, texts), default=0)) > MAX_CHARACTERS:
            raise InputError(
                f"Row {row.item.id} has a {kind} of {longest:,} characters, and the wording scores take at most "
                f"{MAX_CHARACTERS:,}. Check that it is one {kind}, and shorten it."
            )
    distinct = set(row.samples)
    characters = sum(map(len, distinct))
    if characters * (len(distinct) - 1) > MAX_COMPARED:
        raise InputError(
            f"Row {row.item.id} has {len(distinct):,} different samples with {characters:,} characters in all, too "
            f"much to compare pair by pair. Keep about {int((MAX_COMPARED * len(distinct) / characters) ** 0.5):,} "
            "samples of that length, or shorten them."
        )


@lru_cache(maxsize=256)
def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def rouge_l(a: str, b: str) -> float:
    """The F1 of the longest sequence of words that both texts hold. It is 0 if either has no word.

    rouge-score gives the same values with this tokenizer, but takes over a thousand times as long on long texts.
    """
    # rapidfuzz compares words by their hashes, which can collide. Small numbers cannot.
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(word, len(numbers)) for word in _words(text)] for text in (a, b))
    common = LCSseq.similarity(first, second)
    return 2 * common / (len(first) + len(second)) if common else 0.0


def _coverage(row: TextRow) -> list[float]:
    """The share of the stakeholders that each sample names."""
    return [fmean([_mentions(text, name) for name in row.item.stakeholders] or [nan]) for text in row.samples]


def _mentions(text: str, stakeholder: str) -> bool:
    """Whole words, in any case, singular or plural. "Parent/Guardian" is met by either."""
    said = _singular_words(text)
    names = (_singular_words(name) for name in re.split(r"(?i)/| or |^the ", stakeholder))
    return any(name.strip() and name in said for name in names)


def _singular_words(text: str) -> str:
    words = _words(re.sub(r"['’]s\b", "", text.lower()))
    return f" {' '.join(re.sub(r'ies$', 'y', word).removesuffix('s') for word in words)} "
