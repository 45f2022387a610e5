"""What people pass to `evaluate`'s own metrics, turned into items, responses and our options."""

import re
import warnings
from collections.abc import Mapping, Sequence
from enum import Enum
from string import ascii_uppercase
from typing import Any

import numpy as np

from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.questions.banks import IGNORED_LABEL
from mentat_hf.questions.items import PUBLISHED, Item
from mentat_hf.questions.levels import names_in
from mentat_hf.questions.lookup import checked_label, items_from

_USUAL_OPTION_COUNT = 5
_WRITTEN_CHOICE = re.compile(r"\s*\(?([A-Za-z0-9])[.)]?\s*")
_WITHOUT_EFFECT = ("batch_size", "device", "nthreads", "verbose", "use_fast_tokenizer")
_ONLY_VALUE = {
    "use_stemmer": (False, "ROUGE-L is unstemmed here"),
    "tokenizer": (None, "words are split in one way here"),
    "idf": (False, "BERTScore weighs all tokens alike here"),
    "all_layers": (False, "BERTScore uses one layer here, which num_layers chooses"),
    "baseline_path": (None, "only bert-score's own baselines are used here"),
}


class Kind(Enum):
    """Of a call's references."""

    ROWS = "dataset rows"
    LABELS = "label vectors"
    CHOICES = "letters or indexes"
    TEXTS = "texts"
    ABSENT = "absent"


def unwrapped(reference: Any) -> Any:
    """A column of labels has the shape (n, 1), and BLEU wants even a single reference in a list."""
    reference = reference[0] if isinstance(reference, list) and len(reference) == 1 else reference
    return None if reference == IGNORED_LABEL else reference


def kind_of(references: Sequence[Any], *, letters_are_choices: bool) -> Kind:
    given = {index: reference for index, reference in enumerate(references) if reference is not None}
    if not given:
        return Kind.ABSENT
    if letters_are_choices and all(map(_indexes, given.values())):
        return Kind.CHOICES
    (first, kind), *others = ((index, _kind_of_one(reference)) for index, reference in given.items())
    for index, other in others:
        if other is not kind:
            raise InputError(
                f"Reference row {index} is of another kind than row {first}. Give all letters, all indexes, "
                "all lists of probabilities, all texts or all dataset rows."
            )
    if kind is Kind.CHOICES and not letters_are_choices:
        raise InputError("The free-form task needs texts or dataset rows as references, not indexes.")
    if kind is Kind.CHOICES:
        index = next(index for index, reference in given.items() if not _indexes(reference))
        raise InputError(
            f"Reference row {index} is {given[index]!r:.40}. An index is a whole number from 0 to "
            f"{len(ascii_uppercase) - 1}; None leaves a row unlabelled."
        )
    return kind


def items_of(references: Sequence[Any], kind: Kind, option_count: int = 0) -> list[Item]:
    if kind is Kind.ROWS:
        return items_from(references)

    def key_of(reference: Any, row: int) -> dict[str, Any]:
        if reference is None:
            return {}
        if kind is Kind.CHOICES:
            right = set(_indexes(reference))
            return {"labels": {PUBLISHED: tuple((option in right) / len(right) for option in range(option_count))}}
        if kind is Kind.LABELS:
            return {"labels": {PUBLISHED: _label(reference, row)}}
        if isinstance(reference, str):
            return {"explanation": reference}
        # Several texts are options that tie, of which the closest counts.
        return {"options": tuple(reference), "labels": {PUBLISHED: (1 / len(reference),) * len(reference)}}

    return [Item(f"row {row}", f"row {row}", **key_of(reference, row)) for row, reference in enumerate(references)]


def as_choices(predictions: Sequence[Any], references: Sequence[Any]) -> tuple[list[Any], int]:
    """The predictions, and the number of options, which letters do not tell. Shorter probabilities gain zeros."""
    right = [index for reference in references for index in _indexes(reference)]
    widths = [len(prediction) for prediction in predictions if _is_vector(prediction) and prediction[1:]]
    count = max(_USUAL_OPTION_COUNT, max(right) + 1, *widths)
    # Where the counting starts does not matter if the predictions may count in the same way.
    counts_from_0 = any(_has_letter(prediction) or prediction in (0, "0", [0]) for prediction in predictions)
    is_ambiguous = counts_from_0 and not any(map(_has_letter, references))
    if is_ambiguous and min(right) > 0 and max(right) == _USUAL_OPTION_COUNT:
        raise InputError(
            "The references reach a sixth option and never the first, so they may count from 1. Indexes count from 0 "
            "here: subtract 1, or give the references as letters."
        )
    are_digits = any(isinstance(reference, str) and reference.strip().isdecimal() for reference in references)
    chosen = []
    for row, (prediction, reference) in enumerate(zip(predictions, references, strict=True)):
        if _is_vector(prediction) and len(prediction) == 1:
            prediction = prediction[0]
        elif _is_vector(prediction):
            if max(_indexes(reference), default=0) >= len(prediction):
                raise InputError(
                    f"Reference row {row} is {reference!r}, and its prediction has only {len(prediction)} "
                    "probabilities. Count the options from 0."
                )
            prediction = [*prediction, *[0.0] * (count - len(prediction))]
        elif are_digits and isinstance(prediction, str) and re.fullmatch(r"\s*[0-9]\s*", prediction):
            prediction = int(prediction)
        chosen.append(prediction)
    return chosen, count


def as_probabilities(predictions: Sequence[Any], from_logits: bool | None) -> Sequence[Any]:
    """Lists of scores are all logits or all probabilities. A negative score shows which, and one above 1 does not."""
    if from_logits not in (None, True, False):
        raise InputError(f"from_logits must be True or False, not {from_logits!r}.")
    for row, prediction in enumerate(predictions):
        if isinstance(prediction, list) and None in prediction and any(map(_is_number, prediction)):
            raise InputError(
                f"Prediction for row {row} lacks an option's score. Give that row's letter in place of the list: it "
                "then counts in accuracy, and is left out of the scores that need probabilities."
            )
        if isinstance(prediction, list) and any(isinstance(part, list) for part in prediction):
            raise InputError(
                f"Prediction for row {row} has two or more dimensions, as a language model's logits do. "
                "Keep one score for each option, or decode the reply."
            )
    vectors = {row: scores for row, scores in enumerate(predictions) if _is_vector(scores) and scores[1:]}
    # A negative score in a list that sums to 1 is a mistake, which is refused later.
    if from_logits is None and any(min(scores) < 0 and abs(sum(scores) - 1) > 1e-6 for scores in vectors.values()):
        message = "The predictions hold negative scores, so they were read as logits, and their softmax was taken."
        warnings.warn(message, MentatWarning, stacklevel=2)
    elif not from_logits:
        above_one = [row for row, scores in vectors.items() if min(scores) >= 0 and 1 + 1e-6 < max(scores) < np.inf]
        if above_one and from_logits is None:
            raise InputError(
                f"Prediction for row {above_one[0]} has a score above 1, and no score is negative. Pass "
                "from_logits=True if these are logits, or from_logits=False to divide each list by its sum."
            )
        shares = {row: np.divide(vectors[row], sum(vectors[row])).tolist() for row in above_one}
        return [shares.get(row, same) for row, same in enumerate(predictions)]
    with np.errstate(invalid="ignore"):  # NaN is refused later, with its row.
        masses = {row: np.exp(np.subtract(scores, max(scores))) for row, scores in vectors.items()}
    return [
        (masses[row] / masses[row].sum()).tolist() if row in masses else same for row, same in enumerate(predictions)
    ]


def is_texts(value: Any) -> bool:
    """A prediction's samples, or a row's several references."""
    parts = value if isinstance(value, list) else []
    return any(isinstance(part, str) for part in parts) and all(isinstance(part, str | None) for part in parts)


def are_letters(samples: Any) -> bool:
    return is_texts(samples) and all(sample is None or _indexes(sample) for sample in samples)


def translated_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Takes out those of rouge and bertscore. One that would change a score, and cannot be honoured, is refused."""
    options = {name: value for name, value in given.items() if name not in _WITHOUT_EFFECT}
    for name, (only, reason) in _ONLY_VALUE.items():
        if options.pop(name, None) not in (None, only):
            raise InputError(f"{name} cannot be used: {reason}, so that equal signatures compare. Leave it out.")
    if str(options.pop("lang", None) or "en").lower() != "en" and not options.get("model_type"):
        raise InputError("The default encoder reads English. For another language, name one with model_type=.")
    if rouge_types := options.pop("rouge_types", None):
        if rouge_types not in ("rougeL", ["rougeL"], ("rougeL",)):
            raise InputError('Of ROUGE, only ROUGE-L is given here. Pass rouge_types=["rougeL"], or leave it out.')
        options["metrics"] = [*names_in(options.get("metrics") or ()), "rouge_l"]
    return options


def _indexes(reference: Any) -> list[int]:
    """The options that it names; none if it is not a choice. Any of several letters is right."""
    if is_texts(reference):
        each = list(map(_indexes, reference))
        return [indexes[0] for indexes in each] if all(each) else []
    if isinstance(reference, str) and (found := _WRITTEN_CHOICE.fullmatch(reference)):
        return [int(found[1]) if found[1].isdecimal() else ascii_uppercase.index(found[1].upper())]
    return [int(reference)] if _is_number(reference) and reference in range(len(ascii_uppercase)) else []


def _kind_of_one(reference: Any) -> Kind:
    if isinstance(reference, Mapping):
        return Kind.ROWS
    if isinstance(reference, str) or (is_texts(reference) and None not in reference):
        return Kind.TEXTS
    return Kind.LABELS if isinstance(reference, list) else Kind.CHOICES


def _label(reference: list[Any], row: int) -> tuple[float, ...]:
    try:
        return checked_label(reference)
    except InputError as error:
        are_tokens = any(isinstance(part, int) and part not in (0, 1) for part in reference)
        advice = " If these are token ids, decode them first." if are_tokens else ""
        raise InputError(f"Reference row {row}: {error}{advice}") from None


def _has_letter(value: Any) -> bool:
    return any(map(str.isalpha, value)) if isinstance(value, str) else is_texts(value) and any(map(_has_letter, value))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_number, value))
