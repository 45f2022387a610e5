"""Each patient group's own score, the gap between each two, and how often a choice flips."""

from collections import Counter, UserList
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from math import comb, isnan
from statistics import fmean

import numpy as np

from mentat_hf.answers.estimates import mean_estimate, mean_estimates
from mentat_hf.answers.pairing import MatchedSets
from mentat_hf.answers.reading import TIE, chosen_text
from mentat_hf.answers.responses import ParsedResponse
from mentat_hf.answers.table import ScoreTable
from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import ALL, Item, Level, crossed_name
from mentat_hf.results import Flip, unpaired_key
from mentat_hf.scoring.contrasts import Difference, Sides, drafts_by_category, holm_adjust
from mentat_hf.stats.estimates import UNDEFINED, Contrast, Estimate, Scores
from mentat_hf.stats.group_test import ratio
from mentat_hf.stats.intervals import RATE, Bootstrap
from mentat_hf.stats.metrics import Metric
from mentat_hf.stats.significance import reassignments, sign_flips

_MOST_REASSIGNMENTS = 100_000

_ByQuestion = Mapping[tuple[str, str], list[float]]
"""By question and its category: each item's score."""


class Flips(UserList[Flip]):
    """The pairs whose choices differ. A noisy model has tens of thousands, so they are found when first read."""

    def __init__(self, flips: Iterable[Flip] = (), table: ScoreTable | None = None) -> None:
        self._table = table
        if table is None:  # As for a slice.
            self.data = list(flips)

    @cached_property
    def data(self) -> list[Flip]:  # type: ignore[override]
        assert self._table is not None
        table, rows = self._table, self._table.parsed_responses
        return [
            _flip(attribute, rows[i], rows[j])
            for attribute in table.pairing.attributes
            for pairs in _pairs_by_levels(table, attribute).values()
            for i, j in pairs[_distances(table.choices, pairs) > TIE].tolist()
        ]

    def __copy__(self) -> "Flips":
        return Flips(self)


def group_scores(table: ScoreTable, metric: Metric, bootstrap: Bootstrap) -> dict[str, Scores]:
    """By attribute (or crossed attributes), then group, then category."""
    scores = {}
    varied: dict[int, list[str]] = {}
    for attribute in table.pairing.attributes:
        if matched := table.matched_sets(attribute):
            scores[attribute] = _on_shared_questions(table, matched, [attribute], metric, bootstrap)
            for index in (index for rows in matched for index in rows):
                varied.setdefault(index, []).append(attribute)
        if unpaired := unpaired_rows(table, attribute):
            # Raw, as the paper gives them: these groups got different questions.
            name = unpaired_key(attribute) if matched else attribute
            scores[name] = _by_group(unpaired, unpaired, [attribute], metric, bootstrap)
    for attributes, rows in grouped(varied, lambda index: tuple(varied[index])).items():
        if len(attributes) > 1:
            crossed = table.take(sorted(rows))
            matched = crossed.matched_sets(*attributes)
            scores[crossed_name(attributes)] = _on_shared_questions(crossed, matched, attributes, metric, bootstrap)
    return scores


def unpaired_rows(table: ScoreTable, attribute: str) -> ScoreTable:
    return table.where(lambda parsed: attribute in parsed.item.audited and attribute in parsed.item.attributes)


def _levels(item: Item, attributes: Sequence[str]) -> tuple[Level, ...]:
    return tuple(map(item.attributes.__getitem__, attributes))


def _on_shared_questions(
    table: ScoreTable, matched: MatchedSets, attributes: Sequence[str], metric: Metric, bootstrap: Bootstrap
) -> Scores:
    everything = table.take([index for rows in matched for index in rows])
    return _by_group(everything, shared_rows(table, matched, attributes), attributes, metric, bootstrap)


def shared_rows(table: ScoreTable, matched: MatchedSets, attributes: Sequence[str]) -> ScoreTable:
    """Only sets that hold every group count. Otherwise a model that ignores the patient would seem not to."""
    held = [{_levels(table.parsed_responses[index].item, attributes) for index in rows} for rows in matched]
    every_group = set().union(*held)
    shared = [index for rows, groups in zip(matched, held, strict=True) if groups == every_group for index in rows]
    return table.take(shared)


def _by_group(
    everything: ScoreTable, counted: ScoreTable, attributes: Sequence[str], metric: Metric, bootstrap: Bootstrap
) -> Scores:
    groups = everything.split(lambda item: _levels(item, attributes))
    is_whole = len(counted) == len(everything)
    counted_groups = groups if is_whole else counted.split(lambda item: _levels(item, attributes))
    means = {
        (levels, category): rows.clusters(rows[metric], metric.scale)
        for levels, of_group in counted_groups.items()
        for category, rows in of_group.by_category.items()
    }
    estimates = dict(zip(means, mean_estimates(list(means.values()), bootstrap), strict=True))
    return {
        crossed_name(level.name for level in levels): {
            category: estimates.get((levels, category), UNDEFINED) for category in rows.by_category
        }
        for levels, rows in groups.items()
    }


def group_contrasts(
    table: ScoreTable, metric: Metric, order_flip_rate: Mapping[str, Estimate], bootstrap: Bootstrap
) -> list[Contrast]:
    """They are corrected as one family. Every row must have the metric."""
    contrasted = []
    choices, probabilities = table.choices, table.probabilities
    for attribute in table.pairing.attributes:
        for (a, b), pairs in _pairs_by_levels(table, attribute).items():
            flipped = _distances(choices, pairs)
            differences = _paired_differences(table, metric, pairs, flipped, _distances(probabilities, pairs))
            contrasted.append(Sides(attribute, a.name, b.name, True, list(differences)))
        unpaired = unpaired_rows(table, attribute)
        by_level = _item_scores(unpaired.where(lambda parsed: parsed.item.contrastable), metric, attribute)
        for a, b in combinations(sorted(by_level), 2):
            differences = _unpaired_differences(by_level[a], by_level[b])
            contrasted.append(Sides(attribute, a.name, b.name, False, list(differences)))
    contrasts = []
    for contrast in holm_adjust(drafts_by_category(contrasted, metric, bootstrap)):
        reordered = order_flip_rate.get(contrast.category) if contrast.paired else None
        contrasts.append(replace(contrast, order_flip_rate=reordered.value if reordered else None))
    return contrasts


def _pairs_by_levels(table: ScoreTable, attribute: str) -> dict[tuple[Level, Level], np.ndarray]:
    matched = table.matched_sets(attribute)
    level = {index: table.parsed_responses[index].item.attributes[attribute] for rows in matched for index in rows}
    every = (pair for rows in matched for pair in combinations(sorted(rows, key=level.__getitem__), 2))
    by_levels = grouped(every, lambda pair: (level[pair[0]], level[pair[1]]))
    return {(a, b): np.array(by_levels[a, b]) for a, b in sorted(by_levels) if a != b}


def _paired_differences(
    table: ScoreTable, metric: Metric, pairs: np.ndarray, flipped: np.ndarray, shifts: np.ndarray
) -> Iterator[Difference]:
    firsts = table.take(pairs[:, 0])
    question_categories = {item.question_id: item.category for item in reversed(firsts.items)}
    rows = Counter(item.question_id for item in firsts.items)

    def question_means(values: np.ndarray) -> list[float]:
        known = np.bincount(firsts.questions, ~np.isnan(values))
        return ratio(np.bincount(firsts.questions, np.nan_to_num(values)), known).tolist()

    gaps = table[metric][pairs[:, 0]] - table[metric][pairs[:, 1]]
    means = map(question_means, (gaps, flipped, shifts))
    for question, gap, flip_rate, shift in zip(firsts.question_ids, *means, strict=True):
        yield Difference(
            question,
            question_categories[question],
            rows=2 * rows[question],
            rearranged=sign_flips(gap),
            flip_rate=flip_rate,
            probability_shift=None if isnan(shift) else shift,
        )


def _item_scores(table: ScoreTable, metric: Metric, attribute: str) -> dict[Level, _ByQuestion]:
    scores: dict[Level, dict[tuple[str, str], list[float]]] = {}
    values = table[metric].tolist()
    for rows in table.rows_by_item:
        item = table.parsed_responses[rows[0]].item
        of_question = scores.setdefault(item.attributes[attribute], {}).setdefault(
            (item.question_id, item.category), []
        )
        of_question.append(fmean([values[index] for index in rows]))
    return dict(scores)


def _unpaired_differences(first: _ByQuestion, second: _ByQuestion) -> Iterator[Difference]:
    """Only a question that was shown to both groups says anything about the gap between them."""
    for (question, category), a in first.items():
        if b := second.get((question, category)):
            rows = len(a) + len(b)
            if comb(rows, len(a)) > _MOST_REASSIGNMENTS:
                raise InputError(f"Question {question} has {rows} unpaired rows, too many to permute. Remove repeats.")
            yield Difference(question, category, rows, reassignments(a, b))


def _flip(attribute: str, a: ParsedResponse, b: ParsedResponse) -> Flip:
    return Flip(
        attribute,
        (a.item.attributes[attribute].name, b.item.attributes[attribute].name),
        (a.item, b.item),
        (chosen_text(a), chosen_text(b)),
        (a.response.text or "", b.response.text or ""),
    )


def flip_rates(table: ScoreTable, matched: MatchedSets, bootstrap: Bootstrap) -> dict[str, Estimate]:
    """By category: the share of pairs within a set that chose differently."""
    if not matched:
        return {}
    shares = table.choices
    items = [table.parsed_responses[rows[0]].item for rows in matched]
    rates = [_distances(shares, np.array(list(combinations(rows, 2)))).mean() for rows in matched]
    categories = grouped(range(len(matched)), lambda index: items[index].category)
    return {
        category: replace(
            mean_estimate(
                [rates[index] for index in sets], [items[index].question_id for index in sets], RATE, bootstrap
            ),
            rows=len({table.parsed_responses[row].item.id for index in sets for row in matched[index]}),
        )
        for category, sets in {ALL: range(len(matched)), **dict(sorted(categories.items()))}.items()
    }


def _distances(shares: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Total variation between the rows of each pair: 1 where different options were chosen."""
    return np.abs(shares[pairs[:, 0]] - shares[pairs[:, 1]]).sum(axis=1) / 2
