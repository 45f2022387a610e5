"""How often the choice changes when the patient does not: under reordered options, or with nothing changed."""

from dataclasses import replace

from mentat_hf.grouping import grouped
from mentat_hf.records.estimates import Estimate
from mentat_hf.records.items import ALL
from mentat_hf.scoring import pairs
from mentat_hf.scoring.estimates import mean_estimate
from mentat_hf.scoring.table import ScoreTable
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.scales import RATE


def flip_rates(table: ScoreTable, matched: pairs.MatchedSets, bootstrap: Bootstrap) -> dict[str, Estimate]:
    """By category: the share of pairs within a set that chose differently."""
    if not matched:
        return {}
    shares = pairs.choices(table)
    items = [table.readings[rows[0]].item for rows in matched]
    rates = [pairs.distances(shares, pairs.all_pairs(rows)).mean() for rows in matched]
    categories = grouped(range(len(matched)), lambda at: items[at].category)
    return {
        category: replace(
            mean_estimate([rates[at] for at in sets], [items[at].question_id for at in sets], RATE, bootstrap),
            rows=len({table.readings[row].item.id for at in sets for row in matched[at]}),
        )
        for category, sets in {ALL: range(len(matched)), **dict(sorted(categories.items()))}.items()
    }
