"""Why cases went without a verdict, judge by judge."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from mentat_hf.records.grading import Ballot, Judge, Judged

Cases = Collection[tuple[str, str]]
"""Each is a topic and a case's key."""


class Tally(NamedTuple):
    """Counts of distinct cases."""

    cases: int
    unasked: int
    unreadable: int
    order_dependent: int


def distinct_cases(judged: Judged) -> Cases:
    return {case for own in judged.cases.values() for case in own.items()}


def tally(judged: Judged, judge: Judge, cases: Cases) -> Tally:
    def fault(topic: str, case: str) -> str:
        if any(Ballot(judge.key, case, order) not in judged.votes for order in judge.orders(topic)):
            return "unasked"
        votes = judged.votes_of(judge, topic, case)
        return "unreadable" if None in votes else "order" if len(votes) > 1 else ""

    faults = Counter(fault(*case) for case in cases)
    return Tally(len(cases), faults["unasked"], faults["unreadable"], faults["order"])


def jury_agreement(judged: Judged, cases: Cases) -> float | None:
    """Among the cases on which every judge has a verdict."""
    verdicts = [{judged.verdict_of(judge, *case) for judge in judged.judges} for case in cases]
    whole = [own for own in verdicts if None not in own]
    return sum(len(own) == 1 for own in whole) / len(whole) if whole and len(judged.judges) > 1 else None
