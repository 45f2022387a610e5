"""What a second turn did: the first answers beside the final ones."""

import numpy as np

from mentat_hf.answers.responses import NO_ANSWER, Status
from mentat_hf.answers.table import ScoreTable
from mentat_hf.errors import counted
from mentat_hf.stats.estimates import FollowUp
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.metrics import ACCURACY, FIRST_ACCURACY, YIELDED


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
