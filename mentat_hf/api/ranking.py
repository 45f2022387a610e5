"""Ranking many models."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from mentat_hf.api.comparing import named_config, split_options
from mentat_hf.api.scores import Opened, open_files, open_one, results_of
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.files.folders import files_in
from mentat_hf.files.joining import joined, parts_by_model
from mentat_hf.files.submissions import ReadOptions
from mentat_hf.records.ranking import Ranking
from mentat_hf.records.responses import Submission
from mentat_hf.records.results import Result
from mentat_hf.scoring.naming import named_apart
from mentat_hf.scoring.ranking.ranks import rank_results
from mentat_hf.scoring.settings import Settings

_MOST_MODELS = 200


def rank(*files: Any, config: Any = None, beside: Any = (), tables: PathLike | None = None, **options: Any) -> Ranking:
    """Models in one table, best first, with the best and worst rank that the data allow.

    `files` are runs, results, harness logs, graded runs, folders of them, or `Result`s, one by one or in a list. They
    are ranked on `base`, or on the `config` named; other data or labels are refused. Those in `beside` are shown
    without being ranked. `tables` is a folder for a paper's tables and figures. `options` are `score`'s.
    """
    reading, settings = split_options(config=config, **options)
    ranked, others = (_opened(inputs, reading, settings) for inputs in (files, [beside]))
    if not 0 < len(ranked) <= _MOST_MODELS:
        raise InputError(f"There are {len(ranked)} models to rank. Give from 1 to {_MOST_MODELS}.")
    opened, origins = zip(*ranked, *others, strict=True)
    results = named_apart(results_of(opened, settings, keep_rows=False), origins)
    ranking = rank_results(results[: len(ranked)], results[len(ranked) :], settings.bootstrap, named_config(reading))
    ranking = replace(ranking, _texts=_question_texts(opened[: len(ranked)], ranking.config))
    if tables:
        from mentat_hf.report.paper.writing import write_paper_files

        write_paper_files(tables, ranking)
    return ranking


def _opened(inputs: Iterable[Any], reading: ReadOptions, settings: Settings) -> list[tuple[Opened, str]]:
    """Each model's answers or result, with the name of its file."""
    given = [part for own in inputs for part in (own if isinstance(own, Iterable) and _is_many(own) else [own])]
    paths = files_in(part for part in given if isinstance(part, str | os.PathLike))
    opened = [(open_one(part, reading, settings), "") for part in given if not isinstance(part, str | os.PathLike)]
    opened += [(part, str(path)) for path in paths for part in open_files([path], reading, settings, join=False)]
    answers = [entry for entry in opened if isinstance(entry[0], Submission)]
    submissions = [part for part, _ in answers if isinstance(part, Submission)]
    return [entry for entry in opened if isinstance(entry[0], Result)] + [
        (joined([submissions[at] for at in places]), answers[places[0]][1]) for places in parts_by_model(submissions)
    ]


def _is_many(given: Any) -> bool:
    return not (isinstance(given, str) or hasattr(given, "keys") or hasattr(given, "column_names"))


def _question_texts(opened: Sequence[Opened], config: str) -> dict[str, str]:
    """A stored result holds none."""
    for part in opened:
        items = part.items if isinstance(part, Submission) else part._table.items if part._table else ()
        if texts := {item.question_id: item.question for item in items if item.config == config}:
            return texts
    return {}
