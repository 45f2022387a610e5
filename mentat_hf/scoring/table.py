"""The score table: a row for each reply, a column for each metric. Every estimate, test and export reads it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np

from mentat_hf.digests import digest
from mentat_hf.grouping import grouped
from mentat_hf.records import metrics
from mentat_hf.records.estimates import Estimate
from mentat_hf.records.items import ALL, Item
from mentat_hf.records.metrics import ACCURACY, CRITERIA, SOFT_ACCURACY, Metric
from mentat_hf.records.responses import ParsedResponse, Status, whole_text
from mentat_hf.scoring.estimates import Values, mean_estimate
from mentat_hf.scoring.pairing import MatchedSets, Pairing
from mentat_hf.scoring.responses import TIE, chosen_text, top_shares
from mentat_hf.stats.intervals import Bootstrap, Scale

if TYPE_CHECKING:
    import pandas as pd


ROW_METRICS = (
    metrics.ACCURACY,
    metrics.SOFT_ACCURACY,
    metrics.CEILING,
    metrics.CROSS_ENTROPY,
    metrics.BRIER,
    metrics.UNANSWERED,
    metrics.CONFIDENCE,
)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    parsed_responses: Sequence[ParsedResponse]
    label_set: str
    columns: Mapping[str, np.ndarray]
    """By the metric's name. NaN marks a row that a metric leaves out, as every metric does a missing one."""
    _numbers: np.ndarray
    """Each row's question and item as two numbers, in the order of their ids. A part of the table keeps them."""

    @classmethod
    def of(cls, parsed_responses: Iterable[ParsedResponse], label_set: str) -> "ScoreTable":
        # Sorted, so that no figure depends on the order of the rows, down to rounding.
        ordered = sorted(parsed_responses, key=lambda parsed: (parsed.item.id, parsed.sample))
        criteria = {
            metric: [parsed.criteria.get(metric.name, np.nan) for parsed in ordered]
            for metric in CRITERIA
            if any(metric.name in parsed.criteria for parsed in ordered)
        }
        ordered = _with_distinct_questions(ordered)
        ids = [row.item.question_id for row in ordered], [row.item.id for row in ordered]
        return cls(ordered, "", {}, np.column_stack(list(map(_numbered, ids)))).under(label_set).with_columns(criteria)

    def under(self, label_set: str) -> "ScoreTable":
        """The same replies, with the choice metrics against another label set."""
        if label_set == self.label_set:
            return self
        # Label sets differ on the rated questions only.
        changed = [
            index
            for index, parsed in enumerate(self.parsed_responses)
            if not self.columns or parsed.item.labels.get(label_set) != parsed.item.labels.get(self.label_set)
        ]
        rows = [row_scores(self.parsed_responses[index], label_set) for index in changed]
        columns = {metric.name: self.columns.get(metric.name, np.empty(len(self))).copy() for metric in ROW_METRICS}
        for name, column in columns.items():
            column[changed] = [row.get(name, np.nan) for row in rows]
        return replace(self, label_set=label_set, columns={**self.columns, **columns})

    def with_columns(self, columns: Mapping[Metric, Values]) -> "ScoreTable":
        added = {metric.name: np.asarray(values, dtype=float) for metric, values in columns.items()}
        return replace(self, columns={**self.columns, **added})

    def __len__(self) -> int:
        return len(self.parsed_responses)

    def __contains__(self, metric: Metric) -> bool:
        return metric.name in self.columns

    def __getitem__(self, metric: Metric) -> np.ndarray:
        return self.columns[metric.name]

    def take(self, rows: Sequence[int] | np.ndarray) -> "ScoreTable":
        rows = np.asarray(rows, dtype=int)
        parsed_responses = [self.parsed_responses[index] for index in rows.tolist()]
        columns = {name: column[rows] for name, column in self.columns.items()}
        return ScoreTable(parsed_responses, self.label_set, columns, self._numbers[rows])

    def where(self, keep: Callable[[ParsedResponse], object]) -> "ScoreTable":
        rows = [index for index, parsed in enumerate(self.parsed_responses) if keep(parsed)]
        return self if len(rows) == len(self) else self.take(rows)

    def known(self, metric: Metric) -> "ScoreTable":
        rows = np.flatnonzero(~np.isnan(self[metric]))
        return self if len(rows) == len(self) else self.take(rows)

    def split(self, key: Callable[[Item], Any]) -> dict[Any, "ScoreTable"]:
        """A table for each value of the key, in the keys' order."""
        groups = grouped(range(len(self)), lambda index: key(self.parsed_responses[index].item))
        return {value: self if len(groups) == 1 else self.take(groups[value]) for value in sorted(groups)}

    @cached_property
    def by_category(self) -> dict[str, "ScoreTable"]:
        """All rows, then each category's."""
        return {ALL: self} | {
            name: rows for name, rows in self.split(lambda item: item.category).items() if name != ALL
        }

    @cached_property
    def present(self) -> "ScoreTable":
        """The rows that got a reply."""
        return self.where(lambda parsed: parsed.status is not Status.MISSING)

    @cached_property
    def items(self) -> list[Item]:
        """Each once, however many samples it has."""
        return list({parsed.item.id: parsed.item for parsed in self.parsed_responses}.values())

    @cached_property
    def questions(self) -> np.ndarray:
        """Each row's question, as its place in `question_ids`."""
        return np.unique(self._numbers[:, 0], return_inverse=True)[1]

    @cached_property
    def question_ids(self) -> list[str]:
        return sorted({parsed.item.question_id for parsed in self.parsed_responses})

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing([parsed.item for parsed in self.parsed_responses])

    def matched_sets(self, *varied: str) -> MatchedSets:
        return self.pairing.matched_sets(
            varied, np.array([parsed.sample for parsed in self.parsed_responses], dtype=int)
        )

    @cached_property
    def rows_by_item(self) -> MatchedSets:
        """The replies to each prompt."""
        return list(grouped(range(len(self)), self._numbers[:, 1].tolist().__getitem__).values())

    @cached_property
    def choices(self) -> np.ndarray:
        """Each row's share on each option, wherever it was shown. The last column is for not answering.

        A graded reply that commits to no option, or to several, has a column for that just before it.
        """
        shares = self._by_option([parsed.chosen for parsed in self.parsed_responses])
        for status in (Status.NONE, Status.SEVERAL):
            has_status = np.array([parsed.status is status for parsed in self.parsed_responses])
            if has_status.any():
                shares = np.column_stack([shares, has_status])
        return np.column_stack([shares, ~shares.any(axis=1)])

    @cached_property
    def probabilities(self) -> np.ndarray:
        """By option as well, with NaN for a row that has none."""
        return self._by_option([parsed.probabilities for parsed in self.parsed_responses])

    def _by_option(self, shown_masses: Sequence[Sequence[float] | None]) -> np.ndarray:
        orders = [parsed.item.option_keys or range(len(parsed.chosen or ())) for parsed in self.parsed_responses]
        places = {key: index for index, key in enumerate(sorted({key for order in set(orders) for key in order}))}
        rows = []
        for masses, order in zip(shown_masses, orders, strict=True):
            row = [0.0 if masses else np.nan] * len(places)
            for key, mass in zip(order, masses or (), strict=False):
                row[places[key]] = mass
            rows.append(row)
        return np.array(rows).reshape(len(self), len(places))

    def weights(self, values: np.ndarray) -> np.ndarray:
        """The samples of an item that have a value share its one row of weight."""
        items = self._numbers[:, 1]
        counts = np.bincount(items, ~np.isnan(values))[items]
        return np.where(np.isnan(values), 0, 1 / np.maximum(counts, 1))

    def estimate(self, metric: Metric, bootstrap: Bootstrap) -> Estimate:
        return self.mean(self[metric], metric.scale, bootstrap)

    def mean(self, values: np.ndarray, scale: Scale, bootstrap: Bootstrap) -> Estimate:
        """Of any value for each row: over an item's samples first, then over items."""
        return mean_estimate(values, self.questions, scale, bootstrap, self.weights(values))

    def question_means(self, metric: Metric) -> dict[str, float]:
        weights = self.weights(self[metric])
        totals = np.bincount(self.questions, np.nan_to_num(self[metric]) * weights)
        counts = np.bincount(self.questions, weights)
        return {
            name: float(totals[index] / counts[index]) for index, name in enumerate(self.question_ids) if counts[index]
        }

    def to_pandas(self) -> "pd.DataFrame":
        return _as_frame(self)


def _numbered(ids: Sequence[str]) -> np.ndarray:
    places = {name: index for index, name in enumerate(sorted(set(ids)))}
    return np.array([places[name] for name in ids], dtype=int)


def _with_distinct_questions(parsed_responses: list[ParsedResponse]) -> list[ParsedResponse]:
    """Banks number their questions alike. Where an id stands for several questions, each gets a mark of its own."""

    def origin(item: Item) -> object:
        return (item.question_digest or tuple(sorted(item.options))) if item.benchmark.kind == "own" else ""

    origins = grouped(
        {(parsed.item.question_id, origin(parsed.item)) for parsed in parsed_responses}, lambda key: key[0]
    )

    def marked(item: Item) -> Item:
        return replace(item, question_id=f"{item.question_id}#{digest(origin(item))[:6]}")

    return [
        replace(parsed, item=marked(parsed.item)) if len(origins[parsed.item.question_id]) > 1 else parsed
        for parsed in parsed_responses
    ]


def row_scores(parsed: ParsedResponse, label_set: str) -> dict[str, float]:
    chosen, probabilities = parsed.chosen, parsed.probabilities
    if chosen is None:
        return {}
    scores = {metrics.UNANSWERED.name: float(not any(chosen))}
    if (label := parsed.item.labels.get(label_set)) is None:
        return scores
    top = max(label)
    picked = [(share, mass) for share, mass in zip(chosen, label, strict=True) if share]
    scores[metrics.ACCURACY.name] = math.fsum(share for share, mass in picked if mass >= top - TIE)
    scores[metrics.SOFT_ACCURACY.name] = math.fsum(share * mass for share, mass in picked)
    scores[metrics.CEILING.name] = top
    if probabilities:
        paired = list(zip(probabilities, label, strict=True))
        floor = metrics.PROBABILITY_FLOOR
        scores[metrics.CROSS_ENTROPY.name] = math.fsum(-mass * math.log(max(p, floor)) for p, mass in paired if mass)
        scores[metrics.BRIER.name] = math.fsum((p - mass) ** 2 for p, mass in paired)
        scores[metrics.CONFIDENCE.name] = max(p for p, share in zip(probabilities, chosen, strict=True) if share)
    return scores


def _as_frame(table: ScoreTable) -> "pd.DataFrame":
    """It holds replies and gives answers away, so it is private."""
    import pandas as pd

    parsed_responses, items = table.parsed_responses, [parsed.item for parsed in table.parsed_responses]
    attributes = dict.fromkeys(name for item in items for name in item.attributes)
    labels = [item.labels.get(table.label_set) for item in items]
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
        **table.columns,
    }
    for label_set in dict.fromkeys(name for item in items for name in item.labels):
        other = table.under(label_set)
        columns |= {f"{metric.name}_{label_set}": other[metric] for metric in (ACCURACY, SOFT_ACCURACY)}
    for index in range(max((len(parsed.probabilities or ()) for parsed in parsed_responses), default=0)):
        columns[f"p_{ascii_uppercase[index]}"] = [_probability(parsed, index) for parsed in parsed_responses]
    if any(parsed.first for parsed in parsed_responses):
        firsts = [parsed.first for parsed in parsed_responses]
        columns["first_choice"] = [_letters(first.chosen)[:1] if first else "" for first in firsts]
        columns["first_reply"] = [whole_text(first.response.text or "") if first else "" for first in firsts]
    columns["chosen_option"] = [chosen_text(parsed) for parsed in parsed_responses]
    columns["reply"] = [whole_text(parsed.response.text or "") for parsed in parsed_responses]
    return pd.DataFrame(columns)


def _letters(shares: Sequence[float] | None) -> str:
    return "".join(letter for letter, share in zip(ascii_uppercase, shares or (), strict=False) if share)


def _probability(parsed: ParsedResponse, index: int) -> float:
    return parsed.probabilities[index] if parsed.probabilities and index < len(parsed.probabilities) else float("nan")
