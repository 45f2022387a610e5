"""Setting models side by side: two of them, or a ranking of many."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from mentat_hf.api.options import CompareKeywords, CompareRest, RankRest, ScoreKeywords, read_options
from mentat_hf.api.scorer import Scorer, make_scorer
from mentat_hf.api.scores import Opened, named_config, open_files, open_one, results_of
from mentat_hf.data.lookup import Config, ItemFinder, built_in_names
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.files.opening import files_in, is_report, is_stray
from mentat_hf.files.submissions import ReadOptions, joined, parts_by_model
from mentat_hf.keywords import require_known_keywords
from mentat_hf.records.comparison import Comparison
from mentat_hf.records.ranking import Ranking
from mentat_hf.records.responses import Submission
from mentat_hf.records.results import Result
from mentat_hf.scoring.comparison import compare_results, disambiguate
from mentat_hf.scoring.ranking import rank_results, without_copies
from mentat_hf.stats.intervals import DEFAULT_RESAMPLES

_MOST_MODELS = 200


def compare(
    a: Any, b: Any, *, bootstrap: int = DEFAULT_RESAMPLES, seed: int = 0, **options: Unpack[CompareRest]
) -> Comparison:
    """Paired differences, `a` minus `b`, overall and by category.

    Each is a Result, or anything that `score` takes, with `options` passed on. They are compared on `base` if both
    have it, else on a config that they share; `config` names another. Results on different rows or labels are refused.
    """
    require_known_keywords(compare, options, CompareRest.__optional_keys__)
    if isinstance(a, Result) and isinstance(b, Result) and (unusable := [name for name in options if name != "config"]):
        raise InputError(f"Finished results cannot take {', '.join(unusable)}. Pass that to score() for each model.")
    model = options.get("model")
    given: CompareKeywords = {**options, "bootstrap": bootstrap, "seed": seed}
    reading, scorer = read_options(given), make_scorer(given)
    sides = [open_one(side, reading, scorer) for side in (a, b)]
    results = results_of([replace(side, model=model) if model else side for side in sides], scorer)
    first, second = disambiguate(results, [str(side) if isinstance(side, str | os.PathLike) else "" for side in (a, b)])
    return compare_results(first, second, scorer.settings.bootstrap, named_config(reading))


def rank(
    *files: Any,
    config: Config | None = None,
    beside: Any = (),
    tables: PathLike | None = None,
    **options: Unpack[RankRest],
) -> Ranking:
    """Models in one table, best first, with the best and worst rank that the data allow.

    `files` are runs, results, harness logs, graded runs, folders of them, or `Result`s, one by one or in a list. They
    are ranked on `base`, or on the `config` named; other data or labels are refused. Those in `beside` are shown
    without being ranked. `tables` is a folder for a paper's tables and figures. `options` are `score`'s.
    """
    require_known_keywords(rank, options, RankRest.__optional_keys__)
    # No table here shows a wording score, and BERTScore alone would download and run a large model.
    given: ScoreKeywords = {**options, "config": config, "metrics": options.get("metrics") or ()}
    reading, scorer = read_options(given), make_scorer(given)
    # What stands beside is on its own data, whichever config is ranked.
    beside_reading = (
        replace(reading, finder=ItemFinder(None, given.get("source"), given.get("password")))
        if built_in_names(config)
        else reading
    )
    ranked, others = _opened(files, reading, scorer), _opened([beside], beside_reading, scorer)
    if not 0 < len(ranked) <= _MOST_MODELS:
        raise InputError(f"There are {len(ranked)} models to rank. Give from 1 to {_MOST_MODELS}.")
    opened, origins = zip(*ranked, *others, strict=True)
    scored = results_of(opened, scorer, keep_rows=False)
    stored_in = [origin if isinstance(part, Result) else "" for part, origin in ranked]
    kept = without_copies(scored[: len(ranked)], stored_in)
    shown = [*kept, *range(len(ranked), len(scored))]
    results = disambiguate([scored[index] for index in shown], [origins[index] for index in shown])
    ranking = rank_results(results[: len(kept)], results[len(kept) :], scorer.settings.bootstrap, named_config(reading))
    ranking = replace(ranking, _texts=_question_texts(opened[: len(ranked)], ranking.config))
    if tables:
        from mentat_hf.report.paper.tables import write_paper_files

        write_paper_files(tables, ranking)
    return ranking


def _opened(inputs: Iterable[Any], reading: ReadOptions, scorer: Scorer) -> list[tuple[Opened, str]]:
    """Each model's answers or result, with the name of its file."""
    given = [part for own in inputs for part in (own if isinstance(own, Iterable) and _is_many(own) else [own])]
    paths = files_in(part for part in given if isinstance(part, str | os.PathLike))
    opened = [(open_one(part, reading, scorer), "") for part in given if not isinstance(part, str | os.PathLike)]
    opened += _in_files(paths, reading, scorer)
    graded = [part for part, _ in opened if isinstance(part, Submission) and part.judged]
    answers = [entry for entry in opened if isinstance(entry[0], Submission) and not _was_graded(entry[0], graded)]
    submissions = [part for part, _ in answers if isinstance(part, Submission)]
    return [entry for entry in opened if isinstance(entry[0], Result)] + [
        (joined([submissions[at] for at in places]), answers[places[0]][1]) for places in parts_by_model(submissions)
    ]


def _in_files(paths: Mapping[Path, bool], reading: ReadOptions, scorer: Scorer) -> list[tuple[Opened, str]]:
    opened: list[tuple[Opened, str]] = []
    strays = []
    for path, is_named in paths.items():
        if not is_named and is_report(path):
            strays.append(str(path))
            continue
        try:
            opened += [(part, str(path)) for part in open_files([path], reading, scorer, join=False)]
        except InputError:
            if is_named or not is_stray(path):
                raise
            strays.append(str(path))
    if strays:
        warnings.warn(f"Passed over, as no model's answers: {named('file', strays)}.", MentatWarning, stacklevel=4)
    return opened


def _was_graded(run: Submission, graded: Sequence[Submission]) -> bool:
    """`grade` saves its file beside the run, and that file holds the run's replies."""

    def replies(part: Submission) -> dict[str, list[str | None]]:
        return {row_id: [own.text for own in samples if own] for row_id, samples in part.responses.items()}

    return not run.judged and any(own.model == run.model and replies(own) == replies(run) for own in graded)


def _is_many(given: Any) -> bool:
    return not (isinstance(given, str) or hasattr(given, "keys") or hasattr(given, "column_names"))


def _question_texts(opened: Sequence[Opened], config: str) -> dict[str, str]:
    """A stored result holds none."""
    for part in opened:
        items = part.items if isinstance(part, Submission) else part._table.items if part._table else ()
        if texts := {item.question_id: item.question for item in items if item.config == config}:
            return texts
    return {}
