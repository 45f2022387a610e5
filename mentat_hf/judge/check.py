"""A judge against model-written replies to the sample, whose right verdicts are known, and the report of that."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mentat_hf.answers.estimates import mean_estimate
from mentat_hf.answers.verdicts import NONE, OPTION, SEVERAL, Judged, Verdict
from mentat_hf.grouping import grouped
from mentat_hf.judge.cases import shares_of
from mentat_hf.judge.results import SCREEN, about_judges, distinct_cases, tally
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.items import ALL, BASE, PUBLISHED
from mentat_hf.questions.lookup import items_of
from mentat_hf.questions.mentat.sample_data import sample_file
from mentat_hf.questions.sources.source import SAMPLE
from mentat_hf.render.figures import Chart, Document, Mark, Section
from mentat_hf.render.wording import as_fraction, with_interval
from mentat_hf.results import Reportable
from mentat_hf.schema import plain
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.intervals import RATE, Bootstrap

CHECK_FORMAT = 1
_LEAST_AGREEMENT, _MOST_WRONGLY_CREDITED = 0.8, 0.05
_NOTE = (
    f"To pass, a judge must give the expected verdict on {_LEAST_AGREEMENT:.0%} of the cases, and credit at most "
    f"{_MOST_WRONGLY_CREDITED:.0%} of the wrong replies. One that passes may still err on real replies: "
    "measure that with --sheet and --reviewed."
)


@dataclass(frozen=True)
class CheckCase:
    id: str
    question_id: str
    kind: str
    options: tuple[str, ...]
    right: str
    reply: str
    expected: str
    """An option, "none" or "several"."""


@dataclass(frozen=True)
class KindScore:
    cases: int
    agreement: Estimate
    """The share that got the expected verdict. An ungraded case did not."""
    ungraded: int
    wrong_replies: int
    wrongly_credited: int


@dataclass(frozen=True)
class JudgeCheck(Reportable):
    judges: tuple[str, ...]
    signature: str
    kinds: Mapping[str, KindScore]
    """All cases, then each kind."""
    complete: bool = True
    warnings: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        overall = self.kinds[ALL]
        return (
            self.complete
            and (overall.agreement.value or 0) >= _LEAST_AGREEMENT
            and overall.wrongly_credited <= _MOST_WRONGLY_CREDITED * overall.wrong_replies
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format": CHECK_FORMAT, **plain(self), "passed": self.passed}

    def to_html(self, *, details: bool = False) -> str:
        from mentat_hf.render.html import render_page

        return render_page(check_document(self))


@dataclass(frozen=True)
class _Outcome:
    case: CheckCase
    given: str | None
    """In the form of `CheckCase.expected`."""


def check_cases() -> list[CheckCase]:
    stored = json.loads(sample_file("open_answers.json"))
    items = {item.question_id: item for item in items_of(BASE, Catalog(SAMPLE))}
    cases = []
    for index, (question, kind, expected, reply) in enumerate(stored["cases"]):
        item = items[question]
        label = item.labels[PUBLISHED]
        options, right = item.options, item.options[label.index(max(label))]
        if kind == "wrong_dose":  # The sample's own options hold no doses.
            options = tuple(stored["dosed_options"][question])
            right = options[0]
        cases.append(CheckCase(f"case-{index}", question, kind, options, right, reply, expected))
    return cases


def check_of(cases: Sequence[CheckCase], judged: Judged, bootstrap: Bootstrap, warnings: Sequence[str]) -> JudgeCheck:
    """`judged` knows each case by its id."""
    outcomes = [
        _Outcome(case, _in_words(judged.verdict(OPTION, judged.cases[case.id, 0][OPTION]), case)) for case in cases
    ]
    kinds = {ALL: outcomes, **grouped(outcomes, lambda outcome: outcome.case.kind)}
    tallies = {judge: tally(judged, judge, distinct_cases(judged)) for judge in judged.judges}
    screen = [SCREEN] if any(judge.is_screen for judge in judged.judges) else []
    return JudgeCheck(
        tuple(judge.name for judge in judged.judges),
        f"judge:{judged.signature}|cases:{len(cases)}",
        {kind: _score(of_kind, bootstrap) for kind, of_kind in kinds.items()},
        complete=not any(counts.unasked for counts in tallies.values()),
        warnings=[*screen, *warnings, *about_judges(tallies)],
    )


def check_document(check: JudgeCheck) -> Document:
    marks = [
        Mark(
            kind.replace("_", " "),
            0,
            score.agreement,
            [as_fraction(score.agreement), str(score.ungraded), f"{score.wrongly_credited}/{score.wrong_replies}"],
        )
        for kind, score in check.kinds.items()
    ]
    overall = check.kinds[ALL]
    if not check.complete:
        outcome = "The check is unfinished, since some requests to the judge failed."
    else:
        outcome = "The judge passed the check." if check.passed else "The judge failed the check. Do not use it."
    sentence = (
        f"The judge gave the expected verdict on {with_interval(overall.agreement)} of {overall.agreement.rows} cases, "
        f"and credited {overall.wrongly_credited} of the {overall.wrong_replies} wrong replies."
    )
    chart = Chart("By kind of reply", ["as expected", "ungraded", "wrong replies credited"], marks)
    return Document(
        "Judge check",
        ", ".join(check.judges),
        ["Model-written cases from the sample"],
        [Section("Summary", [outcome, sentence], [chart], _NOTE)],
        check.warnings,
        [("", check.signature)],
        has_intervals=overall.agreement.low is not None,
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
