"""Scoring predictions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from mentat_hf.api.joining import can_join, joined
from mentat_hf.api.loading import Config
from mentat_hf.api.submissions import Reader
from mentat_hf.data.own_labels import CUSTOM, with_own_labels
from mentat_hf.data.sources.password import Password
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.records import Item, Result
from mentat_hf.scoring.intervals import DEFAULT_RESAMPLES
from mentat_hf.scoring.results import Settings, Submission, build_result, require_label_set
from mentat_hf.scoring.wording.text import TextOptions

_LABEL_SETS = ("published", "corrected", "stored")


@dataclass(frozen=True)
class Scorer:
    settings: Settings
    labels_file: PathLike | None
    password: Password

    def relabelled(self, items: Sequence[Item]) -> Sequence[Item]:
        return with_own_labels(items, self.labels_file, self.password) if self.labels_file and items else items

    def check(self, items: Sequence[Item]) -> None:
        """Fail before a run, not after it, if these rows lack the labels."""
        require_label_set(self.relabelled(items), self.settings.label_set)

    def result(self, submission: Submission) -> Result:
        items = self.relabelled([item for item, _ in submission.responses])
        responses = [(item, response) for item, (_, response) in zip(items, submission.responses, strict=True)]
        return build_result(replace(submission, responses=responses), self.settings)


def make_scorer(
    labels: PathLike = "published",
    bootstrap: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    password: str | None = None,
    **text_options: Any,
) -> Scorer:
    known = [option.name for option in fields(TextOptions)]
    if "label_set" in text_options:
        raise InputError("Pick the labels with labels=. Only the metric calls it label_set.")
    if unknown := [name for name in text_options if name not in known]:
        raise InputError(f"Unknown option {unknown[0]!r}. The options for text metrics are {', '.join(known)}.")
    is_named = labels in _LABEL_SETS
    if not is_named and not Path(labels).is_file():
        raise InputError(
            f"Unknown labels {str(labels)!r}. Choose published or corrected, or name a file from `mentat labels`."
        )
    text = TextOptions(**{name: value for name, value in text_options.items() if value is not None})
    return Scorer(
        Settings(str(labels) if is_named else CUSTOM, bootstrap, seed, text),
        None if is_named else labels,
        Password(password),
    )


def score(
    predictions: Any,
    *,
    config: Config | None = None,
    task: str | None = None,
    labels: PathLike = "published",
    source: PathLike | None = None,
    password: str | None = None,
    model: str | None = None,
    bootstrap: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    index_base: int | None = None,
    column: str | None = None,
    **text_options: Any,
) -> Result:
    """Score one model.

    `predictions` is a file (predictions, a run, a harness log, an authors' pickle or a stored result), a list of
    `Path`s that together hold one model's answers, a mapping or table of ids and predictions, or one prediction for
    each row of `config`. `config` is a name, dataset rows or a design; where there are ids, it is read from them.
    `labels` is "published", "corrected" or a labels file. `text_options` are the metric's: `metrics`, `model_type`,
    `num_layers`, `rescale_with_baseline` and `lowercase`.
    """
    reader = Reader(config, task, source, password, index_base, column)
    scorer = make_scorer(labels, bootstrap, seed, password, **text_options)
    paths = [predictions] if isinstance(predictions, str | os.PathLike) else predictions
    if (
        isinstance(paths, list | tuple)
        and paths
        and (paths is not predictions or all(isinstance(path, os.PathLike) for path in paths))
    ):
        results = score_files(paths, reader, scorer, join=len(paths) > 1)
    else:
        results = [scorer.result(reader.from_values(predictions))]
    if len(results) > 1:
        raise InputError(f"{predictions} holds {len(results)} results. Open each with Result.from_dict().")
    return replace(results[0], model=model) if model else results[0]


def score_files(paths: Sequence[PathLike], reader: Reader, scorer: Scorer, *, join: bool) -> list[Result]:
    """A result for each file, or one for all when they are the parts of one model's answers."""
    opened = [reader.from_file(path) for path in paths]
    submissions = [part for part in opened if isinstance(part, Submission)]
    if len(submissions) == len(opened) and (join or can_join(submissions)):
        return [scorer.result(joined(submissions))]
    if join:
        raise InputError(
            "A stored result cannot be joined with other files. Name the predictions or run files instead."
        )
    results = []
    for path, part in zip(paths, opened, strict=True):
        if isinstance(part, Submission):
            results.append(scorer.result(part))
        elif scorer.settings.label_set == Settings.label_set or all(
            result.label_set == scorer.settings.label_set for result in part
        ):
            results += part
        else:
            raise InputError(
                f"{path} is a finished result, so its labels cannot be changed. Score the predictions again."
            )
    return results
