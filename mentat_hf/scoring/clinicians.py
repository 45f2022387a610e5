"""A held-out clinician and the model, each scored against the panel of the others. Fitted labels would be circular."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hbt_pyro.tables import grouped
from mentat_hf.answers.reading import TIE, top_shares
from mentat_hf.answers.table import ScoreTable, as_estimate
from mentat_hf.errors import counted
from mentat_hf.questions.catalog import packaged_ratings, set_of
from mentat_hf.questions.items import ALL, Item, Rated, Ratings
from mentat_hf.questions.source import Password
from mentat_hf.render import Chart, Mark, Section, with_interval
from mentat_hf.scoring.figures import PanelScores, Subject, in_order, with_model
from mentat_hf.stats import RATE, RATE_GAP, Bootstrap, Estimate, Interval, Scale, mean_interval, t_quantile

NOTE = (
    "This covers only the questions that a panel of clinicians rated. Each clinician's choice is set against the "
    "favourite of the rest of the panel, and so is the model's. A finding allows for other questions and other raters."
)
_FINDINGS = {
    "above": "The model agrees more often, on these questions.",
    "below": "The model agrees less often.",
    "unresolved": "That shows neither that the model matches the clinicians nor that it differs from them.",
    "untested": "Without an interval, nothing follows from that.",
}
_FEWEST_RATERS = 3
# Below either, a normal approximation cannot be trusted alone.
_MANY_QUESTIONS, _MANY_UNLIKE_SCORES = 30, 5


class _Panel(NamedTuple):
    """Arrays by question first and option last, with 0 where a rater or an option is absent."""

    means: np.ndarray
    """Each rater's scores, averaged over their repeats."""
    picks: np.ndarray
    """Each rater's share on their own top option, averaged over their repeats."""
    options: np.ndarray
    """Whether the question has the option."""
    model: np.ndarray
    """The model's share on the option."""


def panel_ratings(items: Sequence[Item], password: Password) -> tuple[Ratings, dict[str, str]]:
    """The whole ratings of each question that enough clinicians rated, and any warning. A labels file's come first."""
    ratings = {
        item.question_id: tuple(Rated(row.rater, item.in_bank_order(row.scores)) for row in item.ratings)
        for item in items
        if item.ratings
    }
    if not ratings:
        if (packaged := packaged_ratings(items, password)) is None:
            return {}, {
                "no_password": "The clinicians' own score is left out: it needs the password. Set MENTAT_PASSWORD."
            }
        # Beside a user's bank, an id may bear a mark after "#".
        ids = {item.question_id for item in items if set_of(item.benchmark).annotations} if packaged else ()
        ratings = {name: packaged[name.partition("#")[0]] for name in ids if name.partition("#")[0] in packaged}
    whole = {name: tuple(row for row in rows if not any(map(math.isnan, row.scores))) for name, rows in ratings.items()}
    enough = {name: rows for name, rows in whole.items() if len({row.rater for row in rows}) >= _FEWEST_RATERS}
    few = len(whole) - len(enough)
    left_out = (
        f"The clinicians' score leaves out {counted(few, 'rated question')} with fewer than {_FEWEST_RATERS} raters."
    )
    return enough, {"few_raters": left_out} if few else {}


def clinician_scores(table: ScoreTable, ratings: Ratings, bootstrap: Bootstrap) -> Mapping[str, PanelScores] | None:
    """By category. None without a rated question."""

    def is_rated(item: Item) -> bool:
        rows = ratings.get(item.question_id)
        return bool(rows and (item.option_keys or item.ratings) and len(rows[0].scores) == len(item.options))

    table = table.chosen.where(lambda parsed: is_rated(parsed.item))
    if not table:
        return None
    replies = grouped(table.parsed_responses, lambda parsed: parsed.item.question_id)
    shares = [np.mean([one.item.in_bank_order(one.chosen or ()) for one in rows], axis=0) for rows in replies.values()]
    panel = _panel([ratings[question] for question in replies], shares)
    counts = np.array([len({parsed.item.id for parsed in rows}) for rows in replies.values()])
    categories = np.array([rows[0].item.category for rows in replies.values()])

    def on(questions: np.ndarray) -> PanelScores:
        part = _Panel(*(values[questions] for values in panel))
        columns = zip(_held_out_scores(part).T, _left_out_means(part).T, (RATE, RATE, RATE_GAP), strict=True)
        return PanelScores(*(_estimate(*column, counts[questions], bootstrap) for column in columns))

    return {name: on((categories == name) | (name == ALL)) for name in in_order([ALL, *categories.tolist()])}


def _panel(questions: Sequence[Sequence[Rated]], shares: Sequence[np.ndarray]) -> _Panel:
    raters = sorted({row.rater for rows in questions for row in rows})
    sizes = np.array([len(rows[0].scores) for rows in questions])
    means, picks = np.zeros((2, len(questions), len(raters), sizes.max()))
    model = np.zeros((len(questions), sizes.max()))
    for index, (rows, size) in enumerate(zip(questions, sizes, strict=True)):
        model[index, :size] = shares[index]
        repeats = Counter(row.rater for row in rows)
        for rater, scores in rows:
            means[index, raters.index(rater), :size] += np.divide(scores, repeats[rater])
            picks[index, raters.index(rater), :size] += np.divide(top_shares(scores), repeats[rater])
    return _Panel(means, picks, np.arange(sizes.max()) < sizes[:, None], model)


def _held_out_scores(panel: _Panel, without: int | None = None) -> np.ndarray:
    """By question: the raters' mean score, the model's, and the model's minus theirs."""
    rated = panel.picks.sum(axis=2) > 0
    if without is not None:
        rated[:, without] = False
    means = panel.means * rated[..., None]
    others = np.where(panel.options[:, None], means.sum(axis=1, keepdims=True) - means, -np.inf)
    is_top = (others >= others.max(axis=2, keepdims=True) - TIE) & rated[..., None]
    rater_scores = (panel.picks * is_top).sum(axis=(1, 2)) / rated.sum(axis=1)
    model_scores = (panel.model[:, None] * is_top).sum(axis=(1, 2)) / rated.sum(axis=1)
    return np.column_stack([rater_scores, model_scores, model_scores - rater_scores])


def _left_out_means(panel: _Panel) -> np.ndarray:
    """The mean scores with each rater left out in turn, who is then on no panel either."""
    rated, means = panel.picks.sum(axis=2) > 0, []
    for rater in np.flatnonzero(rated.any(axis=0)).tolist():
        enough = rated.sum(axis=1) - rated[:, rater] >= _FEWEST_RATERS
        # With three raters in all, a panel of one is the only way to see how much they differ.
        kept = enough if enough.mean() >= 0.5 else slice(None)
        means.append(_held_out_scores(panel, rater)[kept].mean(axis=0))
    return np.array(means)


def _estimate(
    values: np.ndarray, left_out: np.ndarray, scale: Scale, rows: np.ndarray, bootstrap: Bootstrap
) -> Estimate:
    interval = _two_way_interval(values, left_out) if bootstrap.resamples and len(values) > 1 else None
    unlike = len(values) - max(Counter(values.round(9).tolist()).values())
    if interval and (len(values) < _MANY_QUESTIONS or unlike < _MANY_UNLIKE_SCORES):
        plain = mean_interval(values, np.ones(len(values)), scale, bootstrap) or interval
        interval = min(interval[0], plain[0]), max(interval[1], plain[1])
    return as_estimate(float(values.mean()), interval, scale, rows)


def _two_way_interval(values: np.ndarray, left_out: np.ndarray) -> Interval:
    """95% for the mean over questions, whose variance is added to that of a jackknife over raters.

    The degrees of freedom are Satterthwaite's, so that a small panel gives a wide interval.
    """
    freedoms = np.array([len(values), len(left_out)]) - 1
    variances = np.array([values.var() / freedoms[0], left_out.var() * freedoms[1]])
    total, mean = variances.sum(), float(values.mean())
    if total < TIE**2:
        return mean, mean
    radius = float(t_quantile(0.975, total**2 / (variances**2 / freedoms).sum()) * np.sqrt(total))
    return mean - radius, mean + radius


def clinicians_section(subjects: Sequence[Subject]) -> Section:
    rated = [(subject, subject.part.clinicians) for subject in subjects if subject.part.clinicians]
    # Models that answered the same questions share one row of clinicians.
    is_shared = len({scores[ALL].clinicians for _, scores in rated}) == 1
    marks: list[Mark] = []
    legend: list[str] = []
    for subject, scores in rated:
        name, rows = subject.result.model or "the model", [(name, scores[name]) for name in in_order(scores)]
        if not (legend and is_shared):
            marks += [
                Mark(label, len(legend), row.clinicians, [with_interval(row.clinicians), "-"]) for label, row in rows
            ]
            legend.append("clinicians" if is_shared else f"clinicians, on the questions of {name}")
        for label, row in rows:
            cells = [with_interval(row.model), with_interval(row.difference, signed=True)]
            marks.append(Mark(label, len(legend), row.model, cells))
        legend.append(name)
    chart = Chart("Agreement with the panel", ["agreement", "model minus clinicians"], marks, legend, is_detail=True)
    sentences = [with_model(clinicians_sentence(scores[ALL]), subject, subjects) for subject, scores in rated]
    return Section("Beside the clinicians", sentences, [chart], NOTE)


def clinicians_sentence(scores: PanelScores) -> str:
    return (
        f"On {counted(scores.model.questions, 'rated question')} the model agrees with the panel of clinicians "
        f"{with_interval(scores.model)} of the time, and one clinician agrees with the rest "
        f"{with_interval(scores.clinicians)}: a difference of "
        f"{with_interval(scores.difference, signed=True)} points. {_FINDINGS[standing(scores.difference)]}"
    )


def standing(difference: Estimate) -> str:
    if difference.low is None or difference.high is None:
        return "untested"
    if difference.low <= 0 <= difference.high:
        return "unresolved"
    return "above" if difference.low > 0 else "below"
