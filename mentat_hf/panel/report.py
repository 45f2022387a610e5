"""The panel's private page, and the summary of a fit for the terminal."""

import math
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from string import ascii_uppercase

from hbt_pyro import Labels, Rating, Ratings
from hbt_pyro.cells import in_natural_order
from hbt_pyro.tables import grouped
from mentat_hf.errors import counted, listed, named
from mentat_hf.panel import checks
from mentat_hf.panel.checks import QuestionSummary, RaterCheck, RaterSummary
from mentat_hf.panel.folder import Panel
from mentat_hf.panel.gender import PERMUTATIONS, GenderTest, compare_genders
from mentat_hf.questions.items import AGES, ALL
from mentat_hf.questions.own_labels import LabelsFile
from mentat_hf.questions.placeholders import bracketed, with_patient
from mentat_hf.questions.rows import Question
from mentat_hf.render import Chart, Grid, Mark, p_value, render
from mentat_hf.stats import SIGNIFICANCE, Estimate

_FAULTS = {
    "flat": "{} gave all options the same score on nearly every question. Ask whether they rated at all.",
    "reversed": "{} scored high what the others scored low. Ask whether they read the scale the other way round.",
    "unrelated": "{} gave scores that have little to do with any other rater's. Ask how they went about it.",
}


def rater_warnings(check: RaterCheck, left_out: Collection[str]) -> Iterator[str]:
    """Who is left out of the answer key, and what the organiser should ask of the raters."""
    for name, fault in check.suspects.items():
        if name in left_out:
            yield (
                f"{name} is left out of the answer key. {_FAULTS[fault].format(name)} If their ratings are meant as "
                f"they are, fit again with --keep-rater {shlex.quote(name)}"
            )
        else:
            yield f"{_FAULTS[fault].format(name)} Their ratings are in the answer key, as --keep-rater asks."
    if check.unchecked:
        yield (
            f"It cannot be told whether {listed(check.unchecked, joint='or')} reversed the scale or rated at random. "
            "That takes ten questions of two options, six of three or four of more, shared with two other raters."
        )
    if check.doubted:
        yield (
            f"On the few that there are, {listed(check.doubted)} scored high what the others scored low, so ask them. "
            "They are in the answer key, but the advice on questions goes by the others."
        )
    if check.divided:
        yield (
            f"{listed(check.divided)} do not all agree with each other, and no majority shows who is off. "
            "Check that all read the scale the same way, or get another rater."
        )


def unsettled(panel: Panel, ratings: Ratings, labels: Labels, check: RaterCheck) -> str:
    """What the page opens with, for somebody who has not opened it."""
    summaries = checks.summarise_questions(ratings, labels, panel.writers_answers, check.doubted)
    thin = {summary.question for summary in summaries if summary.problems and not summary.needs_rewriting}
    needs = {
        "Rewrite or discuss": [summary.question for summary in summaries if summary.needs_rewriting],
        "Get more raters for": in_natural_order(thin | (panel.questions.keys() - labels.labels.keys())),
    }
    said = [f"{need} {named('question', keys)}." for need, keys in needs.items() if keys]
    return " ".join([*said, *_about_writers_answers(summaries, panel.writers_answers)])


def _about_writers_answers(summaries: Sequence[QuestionSummary], answers: checks.Answers) -> Iterator[str]:
    keyed = [own for own in summaries if own.question in answers and "no_preference" not in own.problems]
    if others := [own.question for own in keyed if own.top not in answers[own.question]]:
        yield f"On {named('question', others)}, the panel's best option is not one that the bank accepts."
    if keyed:
        borne_out = len(keyed) - len(others)
        yield f"The panel bears out the bank's answer on {borne_out} of {counted(len(keyed), 'question')}."


def fit_tables(labels: LabelsFile) -> list[Grid]:
    """The fit's diagnostics, and its raters."""
    facts = {"method": labels.method, "questions": len(labels.labels), "mean alpha": labels.agreement["mean_alpha"]}
    shown = [
        [name.replace("_", " "), f"{value:.4f}" if isinstance(value, float) else str(value)]
        for name, value in (facts | labels.diagnostics).items()
        if value is not None
    ]
    rated = Counter(rater for rater, _ in {(rating.rater, rating.question) for rating in labels.ratings})
    names = in_natural_order({*labels.raters, *rated})
    raters = [[name, str(rated[name] or "-"), _bounded(_slope(labels, name), 3)] for name in names]
    raters += [[name, "left out", "-"] for name in labels.raters_left_out]
    return [Grid("Fit", ["", "value"], shown), Grid("Raters", ["rater", "questions", "slope"], raters)]


def panel_page(panel: Panel, ratings: Ratings, labels: LabelsFile, check: RaterCheck) -> str:
    """One self-contained page. `ratings` are those of the panel that were fitted."""
    # Whoever was left out as a suspect stays in the table of raters and among the comments, which show why.
    shown = [row for row in panel.ratings if row.rater not in labels.raters_left_out or row.rater in check.suspects]
    everybody = Ratings(shown)
    is_scrambled = labels.method == "published" and any(row.shown_order for row in ratings)
    if is_scrambled:
        ratings, everybody = ratings.as_published(), everybody.as_published()
    summaries = checks.summarise_questions(ratings, labels, panel.writers_answers, check.doubted)
    raters = checks.summarise_raters(everybody, check.suspects)
    low, high = checks.score_range(ratings)
    functions = (counted, listed, p_value, _number, _share, _letter, _with_a_patient, _gender_grid, _rating_grid)
    return render(
        "panel.html",
        panel=panel,
        labels=labels,
        is_scrambled=is_scrambled,
        rater_warnings=list(rater_warnings(check, labels.raters_left_out)),
        suspects=check.suspects,
        summaries=summaries,
        anchors={summary.question: f"q{index}" for index, summary in enumerate(summaries)},
        unrated=in_natural_order({*panel.questions, *everybody.option_counts()} - labels.labels.keys()),
        comments=grouped((row for row in shown if row.comment), lambda row: row.question),
        raters=raters,
        agreement=_agreement_charts(summaries, panel.questions, labels),
        rater_chart=_rater_chart(raters, labels),
        about_writers_answers=" ".join(_about_writers_answers(summaries, panel.writers_answers)),
        gender=compare_genders(ratings, seed=labels.diagnostics["seed"]),
        score_axis=Chart("", [], [], low=low, high=high if high > low else low + 1, unit=1),
        label_axis=Chart("", [], []),
        rules=checks,
        permutations=PERMUTATIONS,
        significance=SIGNIFICANCE,
        **{function.__name__.lstrip("_"): function for function in functions},
    )


def _with_a_patient(question: Question) -> str:
    """Raters each saw another patient. The page shows one, and names any other detail that varied."""
    stem = with_patient(next(iter(question.stems.values())), "White", min(AGES))
    for placeholder in bracketed(stem):
        if placeholder.isupper():
            stem = stem.replace(placeholder, f"[{placeholder[1:-1].lower().replace('_', ' ')}]")
    return stem


def _agreement_charts(rated: Sequence[QuestionSummary], bank: Mapping[str, Question], labels: Labels) -> list[Chart]:
    alphas = {summary.question: summary.alpha for summary in rated if summary.alpha is not None}
    raters = {summary.question: len(summary.rated.by_rater) for summary in rated}
    categories = grouped(alphas, lambda key: bank[key].category if key in bank else "not in the bank")
    pools = {ALL: list(alphas), **categories} if len(categories) > 1 else {ALL: list(alphas)}

    def mark(name: str, alpha: float | None, low: float | None, high: float | None, count: int) -> Mark:
        estimate = Estimate(alpha, low and max(low, -1), high and min(high, 1), count, count)
        return Mark(name, 0, estimate, [_bounded(estimate), str(count)])

    by_category, by_question = [], []
    for name, keys in pools.items():
        mean = checks.mean_over_questions([alphas[key] for key in keys])
        by_category.append(mark(name, mean.value, mean.low, mean.high, len(keys)))
    for key in sorted(alphas, key=alphas.__getitem__):
        by_question.append(mark(f"Question {key}", **labels.agreement["questions"][key], count=raters[key]))
    lowest = -1.0 if any(alpha < 0 for alpha in alphas.values()) else 0.0
    return [
        Chart("", ["agreement", "questions"], by_category if alphas else [], low=lowest, unit=1),
        Chart("By question, lowest first", ["agreement", "raters"], by_question, low=lowest, unit=1, is_detail=True),
    ]


def _rater_chart(summaries: Sequence[RaterSummary], labels: Labels) -> Chart:
    marks = []
    for rater in summaries:
        slope = _slope(labels, rater.name)
        scores = [_number(rater.mean, 1), _number(rater.agreement_with_others), _number(rater.self_agreement)]
        cells = [_bounded(slope), *scores, str(rater.repeated_questions), str(rater.questions)]
        marks.append(Mark(rater.name, 0, slope, cells, reference=1))
    largest = max((mark.estimate.high or mark.estimate.value or 0 for mark in marks), default=0)
    columns = ["slope", "mean score", "with others", "with self", "repeated", "questions"]
    return Chart("", columns, marks, reference_name="the average slope", high=2 if largest <= 2 else 4, unit=1)


def _gender_grid(test: GenderTest) -> Grid:
    rows = [
        [gap.gender, _bounded(gap.level, 1, signed=True), _bounded(gap.lead, 1, signed=True), str(gap.ratings)]
        for gap in test.gaps
    ]
    return Grid("", ["shown as", "mean score", "lead of the favourite", "ratings"], rows)


def _rating_grid(ratings: Sequence[Rating]) -> Grid:
    names = [f"{row.rater} (patient: {row.shown_as})" if row.shown_as else row.rater for row in ratings]
    scores = [["-" if math.isnan(score) else f"{score:g}" for score in row.scores] for row in ratings]
    rows = [[name, *own] for name, own in zip(names, scores, strict=True)]
    return Grid("Each rating", ["rater", *map(_letter, range(len(scores[0])))], rows, is_detail=True)


def _letter(position: int) -> str:
    return ascii_uppercase[position] if position < len(ascii_uppercase) else str(position + 1)


def _slope(labels: Labels, rater: str) -> Estimate:
    fitted = labels.raters.get(rater, {})
    return Estimate(fitted.get("slope"), fitted.get("slope_low"), fitted.get("slope_high"), 0, 0)


def _number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if value is None:
        return "-"
    rounded = round(value, digits) + 0  # Adding 0 turns -0.0 into 0.0.
    return f"{rounded:+.{digits}f}" if signed else f"{rounded:.{digits}f}"


def _bounded(estimate: Estimate, digits: int = 2, *, signed: bool = False) -> str:
    parts = (estimate.value, estimate.low, estimate.high)
    shown = [_number(part, digits, signed=signed) for part in parts]
    return shown[0] if None in parts else "{} [{}, {}]".format(*shown)


def _share(value: float, low: float | None, high: float | None) -> str:
    return f"{value:.0%}" + ("" if low is None or high is None else f" [{100 * low:.0f}, {100 * high:.0f}]")
