"""The clinicians' own score, and the model's against the same panels. Fitted labels would be circular."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from mentat_hf.answers.estimates import as_estimate
from mentat_hf.answers.reading import top_shares
from mentat_hf.answers.table import ScoreTable
from mentat_hf.errors import counted
from mentat_hf.grouping import grouped
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, Item, Rated, Ratings
from mentat_hf.stats.estimates import Clinicians, Estimate, PanelScores
from mentat_hf.stats.intervals import RATE, RATE_GAP, Bootstrap, Scale, mean_interval
from mentat_hf.stats.raters import FEWEST_RATERS, RaterMatrix, held_out_scores, left_out_means, two_way_interval

# Below either, a normal approximation cannot be trusted alone.
_MANY_QUESTIONS, _MANY_UNLIKE_SCORES = 30, 5


def panel_ratings(table: ScoreTable, packaged: Ratings | None) -> tuple[Ratings, list[str]]:
    """The whole ratings of each question that enough clinicians rated, and any warnings. A labels file's come first."""
    ratings, warnings = _found_ratings(table.items, packaged)
    whole = {
        question: tuple(row for row in rows if not any(map(math.isnan, row.scores)))
        for question, rows in ratings.items()
    }
    enough = {question: rows for question, rows in whole.items() if len({row.rater for row in rows}) >= FEWEST_RATERS}
    if few := len(set(table.question_ids) & whole.keys() - enough.keys()):
        warnings.append(
            f"The clinicians' score leaves out {counted(few, 'rated question')} with fewer than {FEWEST_RATERS} raters."
        )
    return enough, warnings


def _found_ratings(items: Sequence[Item], packaged: Ratings | None) -> tuple[Ratings, list[str]]:
    if rated := {item.question_id: item for item in items if item.ratings}:
        return {
            question: tuple(Rated(row.rater, _in_bank_order(item, row.scores)) for row in item.ratings)
            for question, item in rated.items()
        }, []
    if not any(set_of(item.benchmark).annotations for item in items):
        return {}, []
    if packaged is None:
        return {}, ["The clinicians' own score is left out: it needs the password. Set MENTAT_PASSWORD."]
    # Beside a user's bank, an id may bear a mark after "#".
    annotated = [item for item in items if set_of(item.benchmark).annotations]
    ids = {item.question_id: item.question_id.partition("#")[0] for item in annotated}
    return {question: packaged[bare] for question, bare in ids.items() if bare in packaged}, []


def _in_bank_order(item: Item, shown: Sequence[float]) -> tuple[float, ...]:
    return tuple(value for _, value in sorted(zip(item.option_keys or range(len(shown)), shown, strict=True)))


def clinician_scores(table: ScoreTable, ratings: Ratings, bootstrap: Bootstrap) -> Clinicians | None:
    def is_rated(item: Item) -> bool:
        rows = ratings.get(item.question_id)
        return bool(rows and (item.option_keys or item.ratings) and len(rows[0].scores) == len(item.options))

    table = table.where(lambda parsed: parsed.chosen is not None and is_rated(parsed.item))
    if not table:
        return None
    parsed_responses = grouped(table.parsed_responses, lambda parsed: parsed.item.question_id)
    panel = _panel([ratings[question] for question in parsed_responses])
    model = np.zeros(panel.options.shape)
    for index, replies in enumerate(parsed_responses.values()):
        shares = np.mean([_in_bank_order(parsed.item, parsed.chosen or ()) for parsed in replies], axis=0)
        model[index, : len(shares)] = shares
    counts = np.array([len({parsed.item.id for parsed in replies}) for replies in parsed_responses.values()])
    categories = np.array([replies[0].item.category for replies in parsed_responses.values()])

    def of(rows: np.ndarray) -> PanelScores:
        matrix = RaterMatrix(*(part[rows] for part in panel))
        scores, means = held_out_scores(matrix, model[rows]), left_out_means(matrix, model[rows])
        scales = enumerate((RATE, RATE, RATE_GAP))
        return PanelScores(
            *(_estimate(scores[:, index], means[:, index], counts[rows], scale, bootstrap) for index, scale in scales)
        )

    return {name: of((categories == name) | (name == ALL)) for name in (ALL, *sorted(set(categories.tolist()) - {ALL}))}


def _panel(questions: Sequence[Sequence[Rated]]) -> RaterMatrix:
    raters: Mapping[str, int] = {
        name: index for index, name in enumerate(sorted({r.rater for q in questions for r in q}))
    }
    sizes = np.array([len(rows[0].scores) for rows in questions])
    means, picks = np.zeros((2, len(questions), len(raters), sizes.max()))
    for index, rows in enumerate(questions):
        repeats = Counter(row.rater for row in rows)
        for rater, scores in rows:
            means[index, raters[rater], : sizes[index]] += np.divide(scores, repeats[rater])
            picks[index, raters[rater], : sizes[index]] += np.divide(top_shares(scores), repeats[rater])
    return RaterMatrix(means, picks, np.arange(sizes.max()) < sizes[:, None])


def _estimate(
    values: np.ndarray, left_out: np.ndarray, rows: np.ndarray, scale: Scale, bootstrap: Bootstrap
) -> Estimate:
    interval = two_way_interval(values, left_out) if bootstrap.resamples else None
    unlike = len(values) - max(Counter(values.round(9).tolist()).values())
    if interval and (len(values) < _MANY_QUESTIONS or unlike < _MANY_UNLIKE_SCORES):
        plain = mean_interval(values, np.ones(len(values)), scale, bootstrap) or interval
        interval = min(interval[0], plain[0]), max(interval[1], plain[1])
    return as_estimate(float(values.mean()), interval, scale, rows)
