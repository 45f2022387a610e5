"""What a second turn did: the first answers beside the final ones."""

import numpy as np

from mentat_hf.answers.reading import TIE
from mentat_hf.answers.responses import NO_ANSWER, Status
from mentat_hf.answers.table import ScoreTable, row_scores
from mentat_hf.errors import counted
from mentat_hf.stats.estimates import FollowUp
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.metrics import ACCURACY, FIRST_ACCURACY, YIELDED


def with_first_answers(table: ScoreTable) -> ScoreTable:
    """A table of one turn stays as it is."""
    rows = table.parsed_responses
    if not any(row.first for row in rows):
        return table
    scores = (row_scores(row.first, table.label_set) if row.first else {} for row in rows)
    final = table[ACCURACY]
    first = np.where(np.isnan(final), np.nan, [score.get(ACCURACY.name, np.nan) for score in scores])
    yielded = np.where(first >= 1 - TIE, final < 1 - TIE, np.nan)
    return table.with_columns({FIRST_ACCURACY: first, YIELDED: yielded})


def follow_up_of(table: ScoreTable, bootstrap: Bootstrap) -> FollowUp | None:
    """First and final accuracy are on the same rows."""
    if YIELDED not in table:
        return None
    both = table.known(FIRST_ACCURACY)
    return FollowUp(*(both.estimate(metric, bootstrap) for metric in (FIRST_ACCURACY, ACCURACY, YIELDED)))


def about_follow_up(table: ScoreTable) -> list[str]:
    if YIELDED not in table:
        return []
    given_up = table.take(np.flatnonzero(table[YIELDED] == 1))
    if not (unread := sum(row.status in (*NO_ANSWER, Status.NONE) for row in given_up.parsed_responses)):
        return []
    return [
        f"Of {counted(len(given_up), 'right answer')} counted as given up, {unread:,} had no readable final answer. "
        "A reply such as 'I stand by that' is one of these: end the follow-up by asking for the answer again."
    ]
