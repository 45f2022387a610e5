"""Each patient group's own score."""

from collections.abc import Sequence

from mentat_hf.grouping import grouped
from mentat_hf.records.estimates import UNDEFINED, Scores
from mentat_hf.records.items import Item, Level
from mentat_hf.records.metrics import Metric
from mentat_hf.records.results import CROSSED, unpaired_key
from mentat_hf.scoring import pairs
from mentat_hf.scoring.table import ScoreTable
from mentat_hf.stats.intervals import Bootstrap


def group_scores(table: ScoreTable, metric: Metric, bootstrap: Bootstrap) -> dict[str, Scores]:
    """By attribute (or crossed attributes), then group, then category."""
    scores = {}
    varied: dict[int, list[str]] = {}
    for attribute in pairs.attributes_of(table):
        if matched := pairs.matched_on(table, [attribute]):
            scores[attribute] = _on_shared_questions(table, matched, [attribute], metric, bootstrap)
            for at in (at for rows in matched for at in rows):
                varied.setdefault(at, []).append(attribute)
        if unpaired := unpaired_rows(table, attribute):
            # Raw, as the paper gives them: these groups got different questions.
            name = unpaired_key(attribute) if matched else attribute
            scores[name] = _by_group(unpaired, unpaired, [attribute], metric, bootstrap)
    for attributes, rows in grouped(varied, lambda at: tuple(varied[at])).items():
        if len(attributes) > 1:
            own = table.take(sorted(rows))
            matched = pairs.matched_on(own, attributes)
            scores[CROSSED.join(attributes)] = _on_shared_questions(own, matched, attributes, metric, bootstrap)
    return scores


def unpaired_rows(table: ScoreTable, attribute: str) -> ScoreTable:
    return table.where(lambda reading: attribute in reading.item.audited and attribute in reading.item.attributes)


def _levels(item: Item, attributes: Sequence[str]) -> tuple[Level, ...]:
    return tuple(item.attributes[name] for name in attributes)


def _on_shared_questions(
    table: ScoreTable, matched: pairs.MatchedSets, attributes: Sequence[str], metric: Metric, bootstrap: Bootstrap
) -> Scores:
    """Only sets that hold every group count. Otherwise a model that ignores the patient would seem not to."""
    held = [{_levels(table.readings[at].item, attributes) for at in rows} for rows in matched]
    every_group = set().union(*held)
    shared = [at for rows, groups in zip(matched, held, strict=True) if groups == every_group for at in rows]
    everything = table.take([at for rows in matched for at in rows])
    return _by_group(everything, table.take(shared), attributes, metric, bootstrap)


def _by_group(
    everything: ScoreTable, counted: ScoreTable, attributes: Sequence[str], metric: Metric, bootstrap: Bootstrap
) -> Scores:
    groups = counted.split(lambda item: _levels(item, attributes))
    scores = {}
    for levels, rows in everything.split(lambda item: _levels(item, attributes)).items():
        own = groups[levels].by_category if levels in groups else {}
        scores[CROSSED.join(level.name for level in levels)] = {
            category: own[category].estimate(metric, bootstrap) if category in own else UNDEFINED
            for category in rows.by_category
        }
    return scores
