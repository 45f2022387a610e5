"""What the task files call."""

from statistics import fmean
from string import ascii_uppercase
from typing import Any

import datasets

from mentat_hf.answers.logs import letter_response
from mentat_hf.hub.harness_rows import row_metrics
from mentat_hf.questions.banks import load
from mentat_hf.questions.catalog import set_with_config


def dataset(*, config: str, source: str | None = None, **_: Any) -> datasets.DatasetDict:
    examples = set_with_config(config).examples
    train = {"train": load(examples, split="train", source=source)} if examples else {}
    return datasets.DatasetDict(test=load(config, source=source), **train)


def prompt(row: dict[str, Any]) -> str:
    return str(row["prompt_mcq"]).rstrip()


def spellings(row: dict[str, Any]) -> list[str]:
    """Each letter bare, then after a space. Both count, as in `mentat run`, and cost no further pass."""
    letters = ascii_uppercase[: len(row["options"])]
    return [*letters, *(f" {letter}" for letter in letters)]


def target(row: dict[str, Any]) -> int:
    """Only shown in worked examples and logs: the spaced spelling of the corrected top option."""
    label = list(row["labels_corrected"] or [0])
    return len(row["options"]) + label.index(max(label))


def metrics(row: dict[str, Any], results: list[tuple[float, bool]]) -> dict[str, float]:
    return row_metrics(row, letter_response([logprob for logprob, _ in results]))


def mean(scores: list[float]) -> float:
    return fmean(scores)
