"""The score table: a row for each reply, a column for each metric. Every estimate, test and export reads it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter, ne
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np

from hbt_pyro.tables import grouped
from mentat_hf.answers.pairing import ORDER, MatchedSets, Pairing, first_rows, ranked, ranks
from mentat_hf.answers.reading import TIE, ParsedResponse, Status, chosen_text, top_shares
from mentat_hf.digests import digest
from mentat_hf.models.replies import whole_text
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, Item
from mentat_hf.stats import UNDEFINED, Bootstrap, Clusters, Estimate, Interval, Scale, mean_intervals, metrics
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, SOFT_ACCURACY, Metric

if TYPE_CHECKING:
    import pandas as pd

Values = Sequence[float] | np.ndarray

_QUESTION, _ITEM, _CATEGORY, _CONFIG = range(4)
_SAME_UNDER_ANY_KEY = ("pairing", "items", "questions", "samples", "shown_choices", "_statuses")
_STATUSES = tuple(Status)
_CHOICE_METRICS = (ACCURACY, SOFT_ACCURACY, metrics.CEILING, *metrics.DISTANCES, metrics.UNANSWERED, metrics.CONFIDENCE)


def mean_estimate(
    values: Values,
    questions: Sequence[str] | np.ndarray,
    scale: Scale,
    bootstrap: Bootstrap,
    weights: Values | None = None,
) -> Estimate:
    """The mean, skipping NaN. `weights` says how many rows each value stands for."""
    return mean_estimates([_clusters(values, ranked(list(questions)), scale, weights)], bootstrap)[0]


def _clusters(values: Values, questions: np.ndarray, scale: Scale, weights: Values | None) -> Clusters:
    values = np.asarray(values, dtype=float)
    known = ~np.isnan(values)
    cluster = ranks(questions[known])
    weight = np.ones(len(cluster)) if weights is None else np.asarray(weights, dtype=float)[known]
    return Clusters(np.bincount(cluster, values[known] * weight), np.bincount(cluster, weight).round(9), scale)


def mean_estimates(means: Sequence[Clusters], bootstrap: Bootstrap) -> list[Estimate]:
    """With many questions, this is many times as fast as one mean at a time."""
    return [
        as_estimate(float(totals.sum() / counts.sum()), interval, scale, counts) if len(counts) else UNDEFINED
        for (totals, counts, scale), interval in zip(means, mean_intervals(means, bootstrap), strict=True)
    ]


def as_estimate(value: float, interval: Interval | None, scale: Scale, counts: np.ndarray) -> Estimate:
    """`counts` is each question's rows. The interval is kept within the scale, and around the value."""
    low = high = None
    if interval:
        low, high = float(min(value, max(scale.low, interval[0]))), float(max(value, min(scale.high, interval[1])))
    return Estimate(value, low, high, round(float(counts.sum())), len(counts))


@dataclass(frozen=True, eq=False)
class ScoreTable:
    parsed_responses: Sequence[ParsedResponse]
    label_set: str
    columns: Mapping[str, np.ndarray]
    """By the metric's name. NaN marks a row that a metric leaves out, as every metric does a missing one."""
    _numbers: np.ndarray
    """Each row's question, item, category and config as numbers, in their names' order. A part keeps them."""

    @classmethod
    def of(cls, parsed_responses: Iterable[ParsedResponse], label_set: str) -> "ScoreTable":
        # Sorted, so that no figure depends on the order of the rows, down to rounding.
        by_sample = sorted(parsed_responses, key=attrgetter("sample"))
        rows = _with_distinct_questions(sorted(by_sample, key=attrgetter("item.id")))
        items = [row.item for row in rows]
        ids = [item.id for item in items]
        numbers = np.zeros((len(rows), 4), dtype=np.int32)
        numbers[1:, _ITEM] = np.fromiter(map(ne, ids, ids[1:]), int).cumsum()
        for column, name in ((_QUESTION, "question_id"), (_CATEGORY, "category"), (_CONFIG, "config")):
            numbers[:, column] = ranked(list(map(attrgetter(name), items)))
        columns = choice_scores(rows, label_set) | _criteria(rows)
        if any(row.first for row in rows):
            firsts = [row.first or row._replace(chosen=None) for row in rows]
            final = columns[ACCURACY.name]
            first = np.where(np.isnan(final), np.nan, choice_scores(firsts, label_set)[ACCURACY.name])
            columns[metrics.FIRST_ACCURACY.name] = first
            columns[metrics.YIELDED.name] = np.where(first >= 1 - TIE, final < 1 - TIE, np.nan)
        return cls(rows, label_set, columns, numbers)

    def under(self, label_set: str) -> "ScoreTable":
        """The same replies, with the choice metrics against another label set."""
        if label_set == self.label_set:
            return self
        scores = choice_scores(self.parsed_responses, label_set)
        return self._with(scores, label_set)

    def with_columns(self, columns: Mapping[Metric, Values]) -> "ScoreTable":
        added = {metric.name: np.asarray(values, dtype=float) for metric, values in columns.items()}
        return self._with(added, self.label_set) if added else self

    def _with(self, columns: Mapping[str, np.ndarray], label_set: str) -> "ScoreTable":
        table = replace(self, label_set=label_set, columns={**self.columns, **columns})
        vars(table).update({name: known for name, known in vars(self).items() if name in _SAME_UNDER_ANY_KEY})
        return table

    def __len__(self) -> int:
        return len(self.parsed_responses)

    def __contains__(self, metric: Metric) -> bool:
        return metric.name in self.columns

    def __getitem__(self, metric: Metric) -> np.ndarray:
        return self.columns[metric.name]

    def has(self, *statuses: Status) -> np.ndarray:
        """For each row, whether it has one of these statuses."""
        return np.isin(self._statuses, list(map(_STATUSES.index, statuses)))

    @cached_property
    def _statuses(self) -> np.ndarray:
        return np.array([_STATUSES.index(parsed.status) for parsed in self.parsed_responses], dtype=np.int8)

    def take(self, rows: Sequence[int] | np.ndarray) -> "ScoreTable":
        """The table of these rows, which are given by their numbers or as a mask."""
        rows = np.asarray(rows)
        if rows.dtype == bool and rows.all():
            return self
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(int)
        parsed_responses = [self.parsed_responses[index] for index in rows.tolist()]
        columns = {name: column[rows] for name, column in self.columns.items()}
        return ScoreTable(parsed_responses, self.label_set, columns, self._numbers[rows])

    def where(self, keep: Callable[[ParsedResponse], object]) -> "ScoreTable":
        return self.take(np.fromiter(map(bool, map(keep, self.parsed_responses)), bool))

    def known(self, metric: Metric) -> "ScoreTable":
        return self.take(~np.isnan(self[metric]))

    def _parts(self, column: int, field: str) -> dict[str, "ScoreTable"]:
        order = np.argsort(self._numbers[:, column], kind="stable")
        starts = first_rows(self._numbers[order, column])
        parts = [self] if len(starts) == 1 else map(self.take, np.split(order, starts)[1:])
        return {getattr(part.parsed_responses[0].item, field): part for part in parts}

    @cached_property
    def by_category(self) -> dict[str, "ScoreTable"]:
        """All rows, then each category's."""
        return {ALL: self} | {name: rows for name, rows in self._parts(_CATEGORY, "category").items() if name != ALL}

    @cached_property
    def by_config(self) -> dict[str, "ScoreTable"]:
        return self._parts(_CONFIG, "config")

    @cached_property
    def present(self) -> "ScoreTable":
        """The rows that got a reply."""
        return self.take(~self.has(Status.MISSING))

    @cached_property
    def chosen(self) -> "ScoreTable":
        """The rows that were read for a choice, whether or not they hold one."""
        return self.known(metrics.UNANSWERED)

    @cached_property
    def items(self) -> list[Item]:
        """Each once, however many samples it has."""
        return self._first_items(np.sort(first_rows(self._numbers[:, _ITEM])))

    @cached_property
    def questions(self) -> np.ndarray:
        """Each row's question, as its place in `question_ids`."""
        return ranks(self._numbers[:, _QUESTION])

    @cached_property
    def question_ids(self) -> list[str]:
        return [item.question_id for item in self._first_items(first_rows(self.questions))]

    def _first_items(self, rows: np.ndarray) -> list[Item]:
        return [self.parsed_responses[index].item for index in rows.tolist()]

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing([parsed.item for parsed in self.parsed_responses])

    def matched_sets(self, *varied: str) -> MatchedSets:
        """The rows of each pair and sample that differ in each of these and in nothing else."""
        sets = self.pairing.set_numbers(varied, self.samples)
        return list(grouped(np.flatnonzero(sets >= 0).tolist(), sets.tolist().__getitem__).values())

    @cached_property
    def samples(self) -> np.ndarray:
        return np.array([parsed.sample for parsed in self.parsed_responses], dtype=int)

    @cached_property
    def rows_by_item(self) -> MatchedSets:
        """The replies to each prompt."""
        return list(grouped(range(len(self)), self._numbers[:, _ITEM].tolist().__getitem__).values())

    @cached_property
    def shown_choices(self) -> np.ndarray:
        """Each row's share on each letter."""
        return padded([parsed.chosen or () for parsed in self.parsed_responses], self._most_options)

    @cached_property
    def shown_probabilities(self) -> np.ndarray:
        """By letter as well, and all 0 for a row that has none."""
        return padded([parsed.probabilities or () for parsed in self.parsed_responses], self._most_options)

    @cached_property
    def _most_options(self) -> int:
        return max((len(parsed.chosen or parsed.item.options) for parsed in self.parsed_responses), default=0)

    @property  # Not kept, since it is large: read it once.
    def choices(self) -> np.ndarray:
        """Each row's share on each option, wherever it was shown. The last column is for not answering.

        A graded reply that commits to no option, or to several, has a column for that just before it.
        """
        shares = self._by_option(self.shown_choices)
        shares[np.isnan(self[metrics.UNANSWERED])] = np.nan
        shares = np.column_stack([shares, *filter(np.any, (self.has(Status.NONE), self.has(Status.SEVERAL)))])
        return np.column_stack([shares, ~shares.any(axis=1)])

    @cached_property
    def probabilities(self) -> np.ndarray:
        """By option as well, with NaN for a row that has none."""
        masses = self._by_option(self.shown_probabilities)
        masses[~masses.any(axis=1)] = np.nan
        return masses

    def _by_option(self, shown: np.ndarray) -> np.ndarray:
        orders = ranks(self.pairing.values[ORDER])
        distinct = [item.option_keys or range(shown.shape[1]) for item in self._first_items(first_rows(orders))]
        places = {key: index for index, key in enumerate(sorted(set(chain(*distinct))))}
        # A letter that a row does not show goes to a last column, which is dropped.
        columns = padded([[places[key] for key in order] for order in distinct], shown.shape[1], len(places))
        masses = np.zeros((len(self), len(places) + 1))
        np.put_along_axis(masses, columns.astype(np.int16)[orders], shown, axis=1)
        return masses[:, :-1]

    def weights(self, values: np.ndarray) -> np.ndarray:
        """The samples of an item that have a value share its one row of weight."""
        items = self._numbers[:, _ITEM]
        counts = np.bincount(items, ~np.isnan(values))[items]
        return np.where(np.isnan(values), 0, 1 / np.maximum(counts, 1))

    def estimate(self, metric: Metric, bootstrap: Bootstrap) -> Estimate:
        return self.mean(self[metric], metric.scale, bootstrap)

    def mean(self, values: np.ndarray, scale: Scale, bootstrap: Bootstrap) -> Estimate:
        return mean_estimates([self.clusters(values, scale)], bootstrap)[0]

    def clusters(self, values: np.ndarray, scale: Scale) -> Clusters:
        """For the mean of any value for each row: over an item's samples first, then over items."""
        return _clusters(values, self.questions, scale, self.weights(values))

    def question_means(self, metric: Metric) -> dict[str, float]:
        weights = self.weights(self[metric])
        totals = np.bincount(self.questions, np.nan_to_num(self[metric]) * weights)
        counts = np.bincount(self.questions, weights)
        return {
            name: float(totals[index] / counts[index]) for index, name in enumerate(self.question_ids) if counts[index]
        }

    def to_pandas(self) -> "pd.DataFrame":
        """It holds replies and gives answers away, so it is private."""
        import pandas as pd

        parsed_responses, items = self.parsed_responses, [parsed.item for parsed in self.parsed_responses]
        attributes = dict.fromkeys(name for item in items for name in item.attributes)
        labels = [item.labels.get(self.label_set) for item in items]
        columns: dict[str, Any] = {
            "id": [item.id for item in items],
            "sample": [parsed.sample for parsed in parsed_responses],
            "question_id": [item.question_id for item in items],
            "category": [item.category for item in items],
            "config": [item.config for item in items],
            "pair_id": [item.pair_id for item in items],
            **{
                name: [item.attributes[name].name if name in item.attributes else None for item in items]
                for name in attributes
            },
            "status": [parsed.status.value for parsed in parsed_responses],
            "choice": [_letters(parsed.chosen)[:1] for parsed in parsed_responses],
            "tied": [_letters(parsed.chosen)[1:] for parsed in parsed_responses],
            "top_option": [_letters(label and top_shares(label)) for label in labels],
            **self.columns,
        }
        for label_set in dict.fromkeys(name for item in items for name in item.labels):
            other = self.under(label_set)
            columns |= {f"{metric.name}_{label_set}": other[metric] for metric in (ACCURACY, SOFT_ACCURACY)}
        probabilities = [parsed.probabilities or () for parsed in parsed_responses]
        by_letter = padded(probabilities, max(map(len, probabilities), default=0), np.nan).T
        columns |= {f"p_{letter}": column for letter, column in zip(ascii_uppercase, by_letter, strict=False)}
        if any(parsed.first for parsed in parsed_responses):
            firsts = [parsed.first for parsed in parsed_responses]
            columns["first_choice"] = [_letters(first.chosen)[:1] if first else "" for first in firsts]
            columns["first_reply"] = [whole_text(first.response.text or "") if first else "" for first in firsts]
        columns["chosen_option"] = [chosen_text(parsed) for parsed in parsed_responses]
        columns["reply"] = [whole_text(parsed.response.text or "") for parsed in parsed_responses]
        return pd.DataFrame(columns)


def padded(rows: Sequence[Sequence[float]], width: int, filler: float = 0) -> np.ndarray:
    """Rows of any lengths as one array, each filled up or cut to this width."""
    rows = list(rows)
    places = ranks(np.fromiter(map(id, rows), np.intp))  # Most rows share their tuple with many others.
    distinct = [rows[row] for row in first_rows(places).tolist()]
    lengths = np.fromiter(map(len, distinct), int)
    values = np.full((len(distinct), lengths.max(initial=width)), filler, dtype=float)
    values[np.arange(values.shape[1]) < lengths[:, None]] = np.fromiter(chain.from_iterable(distinct), float)
    return values[places, :width]


def _with_distinct_questions(rows: list[ParsedResponse]) -> list[ParsedResponse]:
    """Banks number their questions alike. Where an id stands for several questions, each gets a mark of its own."""

    def origin(item: Item) -> object:
        return "" if set_of(item.benchmark).is_built_in else item.question_digest or tuple(sorted(item.options))

    distinct = {(row.item.question_id, origin(row.item)) for row in rows if not row.item.benchmark.is_table}
    shared = {question for question, count in Counter(question for question, _ in distinct).items() if count > 1}

    if not shared:
        return rows

    def marked(item: Item) -> Item:
        return item.changed(question_id=f"{item.question_id}#{digest(origin(item))[:6]}")

    return [row._replace(item=marked(row.item)) if row.item.question_id in shared else row for row in rows]


def choice_scores(rows: Sequence[ParsedResponse], label_set: str) -> dict[str, np.ndarray]:
    """Each choice metric's value for each row, or NaN."""
    choices = [row.chosen or () for row in rows]
    width = max(map(len, choices), default=0) or 1
    chosen, labels = padded(choices, width), padded([row.item.labels.get(label_set, ()) for row in rows], width)
    is_read, top = np.array([row.chosen is not None for row in rows], dtype=bool), labels.max(axis=1)
    is_scored = is_read & (top > 0)
    scores = {
        ACCURACY: np.where(is_scored, (chosen * (labels >= top[:, None] - TIE)).sum(axis=1), np.nan),
        SOFT_ACCURACY: np.where(is_scored, (chosen * labels).sum(axis=1), np.nan),
        metrics.CEILING: np.where(is_scored, top, np.nan),
        metrics.UNANSWERED: np.where(is_read, ~chosen.any(axis=1), np.nan),
    }
    if any(row.probabilities or row.sample for row in rows):
        probabilities, filled = _distributions(rows, chosen, labels)
        middle = (probabilities + labels) / 2
        by_probabilities = {
            metrics.CROSS_ENTROPY: -(labels * _log(filled)).sum(axis=1),
            metrics.BRIER: ((probabilities - labels) ** 2).sum(axis=1),
            metrics.KL_DIVERGENCE: _divergence(labels, filled),
            metrics.JS_DIVERGENCE: (_divergence(labels, middle) + _divergence(probabilities, middle)) / 2,
            metrics.TOTAL_VARIATION: np.abs(probabilities - labels).sum(axis=1) / 2,
            metrics.CONFIDENCE: np.where(chosen.any(axis=1), (probabilities * (chosen > 0)).max(axis=1), np.nan),
        }
        applies = is_scored & probabilities.any(axis=1)
        scores |= {metric: np.where(applies, values, np.nan) for metric, values in by_probabilities.items()}
    nothing = np.broadcast_to(np.nan, len(rows))  # It takes no memory.
    return {metric.name: scores.get(metric, nothing) for metric in _CHOICE_METRICS}


def _distributions(
    rows: Sequence[ParsedResponse], chosen: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's probabilities, all 0 if it has none; and the same for logarithms, where an unknown must not be 0.

    The answers to one prompt stand in for probabilities, if there are several. A letter that was never among them, or
    that a server hid, gets what suits the label best, up to half an answer or the most that the server leaves it.
    """
    given = padded([row.probabilities or () for row in rows], chosen.shape[1])
    at_most = np.array([_hidden_share(row) for row in rows], dtype=float)
    is_sampled = np.zeros(len(rows), dtype=bool)
    if any(row.sample for row in rows):
        items = ranked([row.item.id for row in rows])
        counts = np.column_stack([np.bincount(items, shares) for shares in chosen.T])[items]
        answers = np.maximum(counts.sum(axis=1), 1)
        is_sampled = (answers > 1 + TIE) & (np.bincount(items, given.any(axis=1))[items] == 0)
        given = np.where(is_sampled[:, None], counts / answers[:, None], given)
        at_most = np.where(is_sampled, 0.5 / answers, at_most)
    known_credit = (labels * (given > 0)).sum(axis=1, keepdims=True)
    added = np.where(given > 0, 0, np.minimum(at_most[:, None], labels / np.maximum(known_credit, TIE)))
    return given, (given + added) / (1 + added.sum(axis=1, keepdims=True))


def _hidden_share(row: ParsedResponse) -> float:
    if not (row.probabilities and row.response.hidden_at_most):
        return 0
    return row.response.hidden_at_most / sum(row.response.probabilities or ())


def _log(masses: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(masses, metrics.PROBABILITY_FLOOR))


def _divergence(masses: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Kullback and Leibler's, by row. Rounding can take that of equal masses a hair under 0."""
    return np.maximum((masses * (_log(masses) - _log(others))).sum(axis=1), 0)


def row_scores(parsed: ParsedResponse, label_set: str) -> dict[str, float]:
    return {name: float(column[0]) for name, column in choice_scores([parsed], label_set).items()}


def _criteria(rows: Sequence[ParsedResponse]) -> dict[str, np.ndarray]:
    """A column for each criterion on which any reply has a verdict."""
    judged = (row.criteria for row in rows if row.criteria)
    found = dict.fromkeys(name for scores in judged for name, score in scores.items() if not math.isnan(score))
    names = [metric.name for metric in (*CRITERIA, *metrics.custom_metrics(found)) if metric.name in found]
    return {name: np.array([row.criteria.get(name, np.nan) for row in rows]) for name in names}


def _letters(shares: Sequence[float] | None) -> str:
    return "".join(letter for letter, share in zip(ascii_uppercase, shares or (), strict=False) if share)
