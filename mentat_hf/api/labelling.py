"""Fitting soft labels to ratings, and the panel's private report."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import hbt_pyro
from hbt_pyro.panel.means import by_question
from hbt_pyro.panel.questions import summarise_questions
from hbt_pyro.ratings import in_natural_order
from mentat_hf.data.bank import Bank, Question, open_bank
from mentat_hf.data.bank.question import writers_answers
from mentat_hf.data.catalog import Catalog
from mentat_hf.data.mentat import sample_data
from mentat_hf.data.mentat.label_sets import wrong_options
from mentat_hf.data.own_labels import RatedBank, StoredRating
from mentat_hf.data.sources import pinned
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, as_input_errors, named
from mentat_hf.files.ratings.folder import holds_returned_files, read_panel
from mentat_hf.report.panel.page import render_panel
from mentat_hf.report.panel.words import QuestionText
from mentat_hf.tables import as_mentat_warnings, read_bytes


@dataclass(frozen=True)
class FittedLabels(hbt_pyro.Labels):
    """All that the labels file holds."""

    bank: dict[str, Any] | None
    ratings: list[dict[str, Any]]


def fit_labels(
    catalog: Catalog,
    *,
    method: str = "bayes",
    ratings_path: str | None = None,
    bank_path: PathLike | None = None,
    wrong: str | None = None,
    html: PathLike | None = None,
    tell: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> FittedLabels:
    """`wrong` is "mentat", "none" or a JSON file. Unset, MENTAT's list applies to MENTAT's own survey only."""
    options["method"] = method
    with as_input_errors():
        if bank_path:
            return _fit_to_bank(open_bank(bank_path), ratings_path, wrong, html, tell, options)
        if ratings_path:
            return _fit_to_unnamed_bank(catalog, ratings_path, wrong, html, tell, options)
        return _fit_to_benchmark(catalog, wrong, html, options)


def _fit_to_benchmark(
    catalog: Catalog, wrong: str | None, html: PathLike | None, options: Mapping[str, Any]
) -> FittedLabels:
    data = catalog.benchmark
    mask = _mask(wrong) if wrong else data.wrong_options()
    labels = hbt_pyro.fit(data.ratings, mask=mask, creator_answers=_creators(catalog, data.ratings, options), **options)
    if catalog.is_sample:
        labels.warnings.insert(0, sample_data.NOTICE)
    if html:
        name = "The sample" if catalog.is_sample else "MENTAT"
        _write_page(html, data.ratings, labels, name=name, bank=data.bank, answers=data.creator_answers())
    return _whole(labels, data.ratings.rows, RatedBank("sample" if catalog.is_sample else "mentat"))


def _fit_to_unnamed_bank(
    catalog: Catalog,
    path: str,
    wrong: str | None,
    html: PathLike | None,
    tell: Callable[[str], None],
    options: Mapping[str, Any],
) -> FittedLabels:
    if holds_returned_files(path):
        raise InputError(f"{path} holds ratings from `mentat survey`. Add --bank FILE, with the bank that was rated.")
    with as_mentat_warnings():
        ratings = hbt_pyro.read_ratings(path)
    is_survey = all(row.shown_order for row in ratings)
    mask = _mask(wrong or ("mentat" if is_survey else "none"))
    if wrong is None and options["method"] != "published" and wrong_options().keys() & ratings.option_counts().keys():
        tell(
            "Read as MENTAT's survey, so its wrong options are zeroed. If it is not, pass --wrong-options none."
            if is_survey
            else "No option is zeroed. If these are MENTAT's questions, pass --wrong-options mentat."
        )
    labels = hbt_pyro.fit(ratings, mask=mask, creator_answers=_creators(catalog, ratings, options), **options)
    if html:  # Their ids may be MENTAT's by chance, so MENTAT's texts are not put beside them.
        _write_page(html, ratings, labels, name=Path(path).resolve().name)
    is_mentats = is_survey and _holds_ratings_of_mentat(Path(path))
    if not is_mentats:
        tell("These labels will not know their bank. If the questions are your own, add --bank FILE.")
    return _whole(labels, ratings.rows, RatedBank("mentat") if is_mentats else None)


def _fit_to_bank(
    bank: Bank,
    path: str | None,
    wrong: str | None,
    html: PathLike | None,
    tell: Callable[[str], None],
    options: Mapping[str, Any],
) -> FittedLabels:

    if not path:
        raise InputError("--bank needs its ratings. Add --ratings, with the folder of the raters' files or a table.")
    if wrong == "mentat":
        raise InputError("MENTAT's wrong options are not this bank's. Leave out --wrong-options, or give a JSON file.")
    panel = read_panel(path, bank)
    labels = hbt_pyro.fit(panel.ratings, mask=_mask(wrong or "none"), **options)
    labels.warnings.extend(panel.cautions)
    name, questions = Path(bank.name).name, {str(question.id): question for question in bank.questions}
    if html:
        with_notes = replace(labels, warnings=[*panel.notes, *labels.warnings])
        _write_page(
            html, hbt_pyro.Ratings([*panel.ratings, *panel.remarks]), with_notes, name=name, bank=bank.questions
        )
    if advice := unsettled(panel.ratings, labels, bank.questions):
        tell(f"{' '.join(advice)} {html or 'The report from --html FILE'} says why.")
    for key, label in labels.labels.items():
        label["options"] = list(questions[key].options)
    return _whole(
        labels, panel.ratings.rows, RatedBank("own", name, {key: own.digest for key, own in questions.items()})
    )


def _whole(labels: hbt_pyro.Labels, rows: Sequence[hbt_pyro.Rating], bank: RatedBank | None) -> FittedLabels:
    stored = (
        StoredRating(row.question, row.rater, [None if math.isnan(score) else score for score in row.scores])
        for row in sorted(rows, key=lambda row: (row.question, row.rater))
    )
    return FittedLabels(**vars(labels), bank=asdict(bank) if bank else None, ratings=list(map(asdict, stored)))


def _creators(catalog: Catalog, ratings: hbt_pyro.Ratings, options: Mapping[str, Any]) -> dict[str, int] | None:
    is_recipe = options["method"] == "published" and all(row.shown_order for row in ratings)
    return catalog.benchmark.creator_answers() if is_recipe else None


def _holds_ratings_of_mentat(path: Path) -> bool:
    files = path.glob("*.csv") if path.is_dir() else [path] * path.is_file()
    return any(pinned.is_ratings_file(read_bytes(file)) for file in files)


def _write_page(path: PathLike, ratings: hbt_pyro.Ratings, labels: hbt_pyro.Labels, **about: Any) -> None:

    write_whole(path, panel_page(ratings, labels, **about))


def _mask(wrong: str) -> dict[str, list[int]]:
    if wrong in ("mentat", "none"):
        return wrong_options() if wrong == "mentat" else {}
    data = read_bytes(wrong)
    try:
        mask = json.loads(data)
    except (ValueError, RecursionError):
        mask = None
    if not isinstance(mask, dict):
        raise InputError(f'{wrong} must be JSON that maps a question to 0-based option indexes, as in {{"7": [0, 3]}}.')
    return mask


_AS_PUBLISHED = (
    "Method published reads shuffled ratings as the MENTAT release did, which by our reading scrambles them, and "
    "counts the writer as a rater. This page shows the ratings as it read them. To judge the questions, use the "
    "default method."
)


def panel_page(
    ratings: hbt_pyro.Ratings,
    labels: hbt_pyro.Labels,
    *,
    name: str,
    bank: Sequence[Question] = (),
    answers: Mapping[str, int] | None = None,
) -> str:
    """One self-contained page. `answers` are the writers' own, by bank position; unset, they are the bank's."""
    cautions = list(labels.warnings)
    if labels.method == "published" and any(row.shown_order for row in ratings):
        ratings = replace(ratings, rows=[row.as_published() for row in ratings])
        cautions.insert(0, _AS_PUBLISHED)
    known = {str(question.id): question for question in bank}
    if answers is None:
        answers = writers_answers(bank)

    texts, mismatched = {}, []
    for key, count in ratings.option_counts().items():
        names, question = ratings.option_names.get(key), known.get(key)
        if question and (positions := _bank_positions(question, names, count)):
            texts[key] = QuestionText(
                letters=tuple(map(_letter, positions)),
                options=tuple(question.options[index] for index in positions),
                stem=next(iter(question.stems.values())),
                category=question.category,
                answer=positions.index(answers[key]) if key in answers else None,
            )
            continue
        mismatched += [key] * bool(question)
        answer = None if question or names else answers.get(key)
        texts[key] = QuestionText(tuple(map(_letter, range(count))), names or ("",) * count, answer=answer)
    if mismatched:
        cautions.append(
            f"The options rated for question {', '.join(mismatched)} are not the bank's, so its texts are not shown."
        )

    awaiting = [key for key, question in known.items() if question.published is None]
    rated = by_question(ratings)
    unrated = in_natural_order({*awaiting, *texts} - rated.keys())
    return render_panel(ratings, labels, texts, name=name, unrated=unrated, cautions=cautions)


def unsettled(ratings: hbt_pyro.Ratings, labels: hbt_pyro.Labels, bank: Sequence[Question]) -> list[str]:
    """What the page opens with, for somebody who has not opened it."""
    summaries = summarise_questions(ratings, labels, writers_answers(bank))
    unrated = {str(question.id) for question in bank if question.published is None} - labels.labels.keys()
    thin = {own.question for own in summaries if own.problems and not own.needs_rewriting}
    needs = {
        "Rewrite or discuss": [own.question for own in summaries if own.needs_rewriting],
        "Get more raters for": in_natural_order(thin | unrated),
    }
    return [f"{need} {named('question', keys)}." for need, keys in needs.items() if keys]


def _bank_positions(question: Question, names: Sequence[str] | None, count: int) -> list[int] | None:
    """Where each rated option stands in the bank. None if they are other options."""
    options = [option.strip() for option in question.options]
    if names is None:
        return list(range(count)) if count == len(options) else None
    return [options.index(name) for name in names] if sorted(names) == sorted(options) else None


def _letter(position: int) -> str:
    return ascii_uppercase[position] if position < len(ascii_uppercase) else str(position + 1)
