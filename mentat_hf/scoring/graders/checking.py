"""A judge against built-in cases whose verdicts are known."""

from collections.abc import Sequence
from dataclasses import dataclass

from mentat_hf.data.check_cases import CheckCase
from mentat_hf.grouping import grouped
from mentat_hf.records.grading import NONE, OPTION, SEVERAL, Judged, Verdict
from mentat_hf.records.items import ALL
from mentat_hf.records.judge_check import JudgeCheck, KindScore
from mentat_hf.scoring.estimates import mean_estimate
from mentat_hf.scoring.graders import cautions
from mentat_hf.scoring.graders.cases import shares_of
from mentat_hf.scoring.graders.tally import distinct_cases, tally
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.scales import RATE


@dataclass(frozen=True)
class _Outcome:
    case: CheckCase
    given: str | None
    """In the form of `CheckCase.expected`."""


def check_of(cases: Sequence[CheckCase], judged: Judged, bootstrap: Bootstrap, warnings: Sequence[str]) -> JudgeCheck:
    """`judged` knows each case by its id."""
    outcomes = [
        _Outcome(case, _in_words(judged.verdict(OPTION, judged.cases[case.id, 0][OPTION]), case)) for case in cases
    ]
    kinds = {ALL: outcomes, **grouped(outcomes, lambda outcome: outcome.case.kind)}
    tallies = {judge: tally(judged, judge, distinct_cases(judged)) for judge in judged.judges}
    screen = [cautions.SCREEN] * any(judge.is_screen for judge in judged.judges)
    return JudgeCheck(
        tuple(judge.name for judge in judged.judges),
        f"judge:{judged.signature}|cases:{len(cases)}",
        {kind: _score(own, bootstrap) for kind, own in kinds.items()},
        complete=not any(own.unasked for own in tallies.values()),
        warnings=[*screen, *warnings, *cautions.about_judges(tallies)],
    )


def _in_words(verdict: Verdict | None, case: CheckCase) -> str | None:
    if verdict is None or verdict in (NONE, SEVERAL):
        return verdict
    return case.options[shares_of(verdict, case.options).index(1)]


def _score(outcomes: Sequence[_Outcome], bootstrap: Bootstrap) -> KindScore:
    wrong = [outcome for outcome in outcomes if outcome.case.expected != outcome.case.right]
    hits = [outcome.given == outcome.case.expected for outcome in outcomes]
    return KindScore(
        cases=len(outcomes),
        agreement=mean_estimate(hits, [outcome.case.question_id for outcome in outcomes], RATE, bootstrap),
        ungraded=sum(outcome.given is None for outcome in outcomes),
        wrong_replies=len(wrong),
        wrongly_credited=sum(outcome.given == outcome.case.right for outcome in wrong),
    )
