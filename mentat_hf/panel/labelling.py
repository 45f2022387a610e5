"""Fitting soft labels to ratings, and the panel's private report."""

import json
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from typing_extensions import TypedDict, Unpack

import hbt_pyro
from hbt_pyro.panel.raters import RaterCheck, check_raters
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, MentatWarning, counted
from mentat_hf.panel.folder import holds_returned_files, read_panel
from mentat_hf.panel.names import find_raters
from mentat_hf.panel.page import panel_page, unsettled
from mentat_hf.panel.words import rater_warnings
from mentat_hf.questions.bank import Bank, open_bank
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.mentat import sample_data
from mentat_hf.questions.mentat.label_sets import wrong_options
from mentat_hf.questions.own_labels import LabelsFile, RatedBank, StoredRating
from mentat_hf.questions.sources import pinned
from mentat_hf.tables import read_bytes

_Mask = Mapping[str, Sequence[int]]


class FitOptions(TypedDict, total=False):
    """Passed on to `hbt_pyro.fit`."""

    seed: int
    bootstrap: int
    chains: int
    warmup: int
    draws: int


@dataclass(frozen=True)
class _Job:
    catalog: Catalog
    method: str
    options: FitOptions
    wrong: str | None
    html: PathLike | None
    tell: Callable[[str], None]
    without_raters: Sequence[str]

    def fit(self, ratings: hbt_pyro.Ratings, mask: _Mask, *, is_mentat: bool, has_creators: bool) -> hbt_pyro.Labels:
        """MENTAT's labels, and the sample's, count each repeat as a vote, and must still come out as they ship."""
        is_recipe = has_creators and self.method == "published" and all(row.shown_order for row in ratings)
        creators = self.catalog.benchmark.creator_answers() if is_recipe else None
        return hbt_pyro.fit(
            ratings, method=self.method, mask=mask, creator_answers=creators, count_repeats=is_mentat, **self.options
        )

    def kept(self, ratings: hbt_pyro.Ratings) -> tuple[hbt_pyro.Ratings, list[str]]:
        """The ratings to fit, and the raters who are left out."""
        left_out = find_raters(self.without_raters, {row.rater for row in ratings})
        return replace(ratings, rows=[row for row in ratings if row.rater not in left_out]), sorted(left_out)


def fit_labels(
    catalog: Catalog,
    *,
    method: str = "bayes",
    ratings_path: str | None = None,
    bank_path: PathLike | None = None,
    wrong: str | None = None,
    html: PathLike | None = None,
    without_raters: Sequence[str] = (),
    tell: Callable[[str], None] = lambda _: None,
    **options: Unpack[FitOptions],
) -> LabelsFile:
    """`wrong` is "mentat", "none" or a JSON file. Unset, MENTAT's list applies to MENTAT's survey only."""
    job = _Job(catalog, method, options, wrong, html, tell, without_raters)
    if bank_path:
        return _fit_to_bank(job, open_bank(bank_path), ratings_path)
    if ratings_path:
        return _fit_to_unnamed_bank(job, ratings_path)
    return _fit_to_benchmark(job)


def _fit_to_benchmark(job: _Job) -> LabelsFile:
    data, is_sample = job.catalog.benchmark, job.catalog.is_sample
    ratings, left_out = job.kept(data.ratings)
    mask = _mask(job.wrong) if job.wrong else data.wrong_options()
    labels = job.fit(ratings, mask, is_mentat=True, has_creators=True)
    if is_sample:
        labels.warnings.insert(0, sample_data.NOTICE)
    check = _checked(ratings)
    if job.html:
        name, rated = "The sample" if is_sample else "MENTAT", data.ratings.option_counts()
        bank = [question for question in data.bank if str(question.id) in rated]  # The others need no raters.
        shown = _with_notes(labels, [], left_out)
        write_whole(job.html, panel_page(ratings, shown, name=name, bank=bank, answers=data.creator_answers()))
    return _finished(labels, ratings, RatedBank("sample" if is_sample else "mentat"), check, left_out)


def _fit_to_unnamed_bank(job: _Job, path: str) -> LabelsFile:
    if holds_returned_files(path):
        raise InputError(f"{path} holds ratings from `mentat survey`. Add --bank FILE, with the bank that was rated.")
    ratings, left_out = job.kept(hbt_pyro.read_ratings(path))
    is_survey = all(row.shown_order for row in ratings)
    mask = _mask(job.wrong or ("mentat" if is_survey else "none"))
    if job.wrong is None and job.method != "published" and wrong_options().keys() & ratings.option_counts().keys():
        job.tell(
            "Read as MENTAT's survey, so its wrong options are zeroed. If it is not, pass --wrong-options none."
            if is_survey
            else "No option is zeroed. If these are MENTAT's questions, pass --wrong-options mentat."
        )
    is_mentats = is_survey and _holds_ratings_of_mentat(Path(path))
    labels = job.fit(ratings, mask, is_mentat=is_mentats, has_creators=True)
    check = _checked(ratings)
    if job.html:  # Their ids may be MENTAT's by chance, so MENTAT's texts are not put beside them.
        write_whole(job.html, panel_page(ratings, _with_notes(labels, [], left_out), name=Path(path).resolve().name))
    if not is_mentats:
        job.tell("This answer key will not name its bank. If the questions are your own, add --bank FILE.")
    return _finished(labels, ratings, RatedBank("mentat") if is_mentats else None, check, left_out)


def _fit_to_bank(job: _Job, bank: Bank, path: str | None) -> LabelsFile:
    if not path:
        raise InputError("--bank needs its ratings. Add --ratings, with the folder of the raters' files or a table.")
    if job.wrong == "mentat":
        raise InputError("MENTAT's wrong options are not this bank's. Leave out --wrong-options, or give a JSON file.")
    collected = read_panel(path, bank, job.without_raters)
    labels = job.fit(collected.ratings, _mask(job.wrong or "none"), is_mentat=False, has_creators=False)
    check = _checked(collected.ratings)
    labels.warnings.extend(collected.warnings)
    name, questions = Path(bank.name).name, {str(question.id): question for question in bank.questions}
    if job.html:
        with_notes = _with_notes(labels, collected.notes, collected.left_out)
        with_remarks = hbt_pyro.Ratings([*collected.ratings, *collected.remarks])
        write_whole(job.html, panel_page(with_remarks, with_notes, name=name, bank=bank.questions))
    if advice := unsettled(collected.ratings, labels, bank.questions, check):
        job.tell(f"{' '.join(advice)} {job.html or 'The report from --html FILE'} says why.")
    for key, label in labels.labels.items():
        label["options"] = list(questions[key].options)
    digests = {key: question.digest for key, question in questions.items()}
    return _finished(labels, collected.ratings, RatedBank("own", name, digests), check, collected.left_out)


def _checked(ratings: hbt_pyro.Ratings) -> RaterCheck:
    check = check_raters(ratings)
    for warning in rater_warnings(check):
        warnings.warn(warning, MentatWarning, stacklevel=2)
    return check


def _with_notes(labels: hbt_pyro.Labels, notes: Sequence[str], left_out: Sequence[str]) -> hbt_pyro.Labels:
    """For the page, which may name raters. The labels' warnings do not, since they reach reports that are shared."""
    dropped = [f"Left out with --without-rater: {', '.join(left_out)}."] if left_out else []
    return replace(labels, warnings=[*dropped, *notes, *labels.warnings])


def _finished(
    labels: hbt_pyro.Labels, ratings: hbt_pyro.Ratings, bank: RatedBank | None, check: RaterCheck, left_out: list[str]
) -> LabelsFile:
    messages = list(labels.warnings)
    if check.suspects:
        messages.append(f"This answer key includes {counted(len(check.suspects), 'rater')} whose scores look unsound.")
    if left_out:
        messages.append(f"This answer key was fitted without {len(left_out)} of the panel's raters.")
    stored = [
        StoredRating(row.question, row.rater, [None if math.isnan(score) else score for score in row.scores])
        for row in sorted(ratings, key=lambda row: (row.question, row.rater))
    ]
    return LabelsFile(**vars(labels) | {"warnings": messages}, bank=bank, ratings=stored, raters_left_out=left_out)


def _holds_ratings_of_mentat(path: Path) -> bool:
    files = path.glob("*.csv") if path.is_dir() else [path]
    return any(pinned.is_ratings_file(read_bytes(file)) for file in files if file.is_file())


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
