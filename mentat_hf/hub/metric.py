"""The `evaluate` module behind evaluate.load("mentat_metric")."""

import gc
import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import datasets
import evaluate

from mentat_hf.disk import make_private
from mentat_hf.errors import InputError
from mentat_hf.hub.metric_figures import compute_metric
from mentat_hf.hub.metric_inputs import is_texts
from mentat_hf.schema import Json

_HELD = ""
_as_json = json.JSONEncoder(default=lambda array: array.tolist()).encode
_INPUTS = """
Args:
    predictions: for choice, a letter, a reply, a 0-based index, a list of probabilities or logits,
        several sampled letters, or None;
        for free-form, a text or a list of samples.
    references: letters, 0-based indexes or label vectors (choice); texts or lists of them (free-form);
        or dataset rows, which add categories, intervals, gaps between patient groups and, if they are
        paired, the audit's verdict. Consistency between samples needs none.
    task: "choice" or "freeform". Needed only with rows.
    label_set: "published" (default) or "corrected". Needs rows, which also give the keys that end in _corrected.
    from_logits: whether lists of scores are logits. Needed when some score is above 1 and none is negative.
    metrics: any of "bertscore", "rouge_l" and "bleu" (default: all three).
    model_type, num_layers, rescale_with_baseline: as in bert-score (default: roberta-large, unrescaled).
    lowercase: whether BLEU ignores case (default: True).
    bootstrap, seed: resamples behind the intervals (default: 10000, 0 for none) and their seed.
    sample_weight, normalize: as in accuracy. use_aggregator=False gives each row's scores, as in rouge.
    margin, pool, levels: as in mentat_hf.audit. Need paired rows.
Returns:
    A flat dict, and with paired rows the `audit` block; see the metric's card.
Examples:
    >>> import evaluate, mentat_hf
    >>> metric = evaluate.load("mentat_metric")
    >>> scores = metric.compute(predictions=["A", "The answer is B."], references=[[1, 0], [0.75, 0.25]])
    >>> scores["accuracy"], scores["soft_accuracy"]
    (0.5, 0.625)
"""


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Many new rows set off a full collection, which walks all that torch and transformers have loaded."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class MentatMetric(evaluate.Metric):
    """Stores inputs as JSON text: with typed features, evaluate silently casts all rows to the first one's type."""

    def __init__(
        self, config_name: str | None = None, *, num_process: int = 1, keep_in_memory: bool = False, **given: Any
    ) -> None:
        """What is given to `evaluate.load` is the default of each `compute`, and a config's name is its label set."""
        theirs = {name: given[name] for name in inspect.signature(evaluate.Metric).parameters if name in given}
        self._defaults = {name: value for name, value in given.items() if name not in theirs or name == "seed"}
        self._defaults.pop("hash", None)
        if config_name not in (None, "default"):
            self._defaults["label_set"] = config_name
        if num_process > 1 and not theirs.get("experiment_id"):
            raise InputError("Give this job its own experiment_id=, or its rows could be mixed with another job's.")
        self._held: list[Json] = []
        # In memory, no labels reach the disk and two jobs cannot collide on a cache file.
        super().__init__(num_process=num_process, keep_in_memory=keep_in_memory or num_process == 1, **theirs)
        if num_process > 1:
            make_private(self.data_dir)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Soft-label accuracy, free-form consistency and gaps between patient groups "
            "for the MENTAT benchmark.",
            citation="Lamparth et al., ICLR 2026, arXiv:2502.16051",
            inputs_description=_INPUTS,
            features=datasets.Features({name: datasets.Value("string") for name in ("predictions", "references")}),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **named: Any) -> None:
        """Add one prediction and its reference."""
        # evaluate.combine passes single values under the plural names.
        prediction, reference = named.pop("predictions", prediction), named.pop("references", reference)
        self.add_batch(predictions=[prediction], references=[reference], **named)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **named: Any) -> None:
        """Add predictions and their references. Lists of samples need none."""
        stored = _encoded("predictions", predictions)
        if references is None and stored and not any(is_texts(json.loads(prediction)) for prediction in stored):
            raise InputError(
                "There are no references. Pass them, or for consistency between samples give a list of samples "
                'for each question, as in predictions=[["Rest", "Bed rest"]].'
            )
        # A Dataset's rows are plain data already, so within one process they are held aside as they are.
        held = _rows(references) if isinstance(references, datasets.Dataset) and self.num_process == 1 else []
        given = [None] * len(stored) if references is None else references
        expected = [_HELD] * len(held) or _encoded("references", given)
        if len(stored) != len(expected):
            raise InputError(
                f"There are {len(stored)} predictions for {len(expected)} references, so row "
                f"{min(len(stored), len(expected))} has no partner. Give one prediction a row; None is no answer."
            )
        super().add_batch(predictions=stored, references=expected, **named)
        self._held += held

    def _finalize(self) -> None:
        if self.writer is None and self.num_process == 1:
            raise InputError("There is nothing to score. Pass predictions and references, or add them first.")
        super()._finalize()

    @_collecting_seldom()
    def _compute(self, predictions: list[str], references: list[str], **options: Any) -> Json:
        held, self._held = iter(self._held), []
        expected = [next(held) if reference == _HELD else json.loads(reference) for reference in references]
        return compute_metric(json.loads(f"[{','.join(predictions)}]"), expected, **self._defaults | options)


@_collecting_seldom()
def _rows(dataset: datasets.Dataset) -> list[Json]:
    """Many times as fast as row by row."""
    return list(dataset.to_list())


def _encoded(name: str, values: Any) -> list[str]:
    if isinstance(values, datasets.Dataset):
        values = _rows(values)
    elif isinstance(values, Mapping) and "labels" in values:  # A slice of a Dataset comes as columns.
        values = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    elif hasattr(values, "iterrows"):
        values = values.to_dict("records")
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list with one entry a row, not {type(values).__name__}.")
    encoded = []
    for index, value in enumerate(values):
        try:
            encoded.append(_as_json(value))
        except (AttributeError, TypeError, ValueError, RecursionError):
            raise InputError(
                f"Row {index} of {name} cannot be stored. Use text, numbers, lists, arrays or None."
            ) from None
    return encoded
