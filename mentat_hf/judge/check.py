"""A judge against model-written replies to the sample, whose right verdicts are known, and the report of that."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hbt_pyro.tables import grouped
from mentat_hf.answers.table import mean_estimate
from mentat_hf.answers.verdicts import NONE, OPTION, SEVERAL, Verdict
from mentat_hf.judge.cases import option_case, shares_of
from mentat_hf.judge.grading import GradingJob
from mentat_hf.judge.judges import Judge
from mentat_hf.judge.readings import Tally
from mentat_hf.models.settings import DryRun
from mentat_hf.options import Asking
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.items import ALL, BASE, PUBLISHED
from mentat_hf.questions.lookup import items_of
from mentat_hf.questions.release import sample_file
from mentat_hf.questions.source import SAMPLE
from mentat_hf.render import Chart, Document, Mark, Reportable, Section, as_fraction, render_page, with_interval
from mentat_hf.schema import Json, plain
from mentat_hf.stats import RATE, Bootstrap, Estimate

CHECK_FORMAT = 1
_LEAST_AGREEMENT, _MOST_WRONGLY_CREDITED = 0.8, 0.05
_NOTE = (
    f"To pass, a judge must give the expected verdict on {_LEAST_AGREEMENT:.0%} of the cases, and credit at most "
    f"{_MOST_WRONGLY_CREDITED:.0%} of the wrong replies. One that passes may still err on real replies: "
    "measure that with --sheet and --reviewed."
)


class CheckCase(NamedTuple):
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
    complete: bool
    warnings: list[str]

    @property
    def passed(self) -> bool:
        overall = self.kinds[ALL]
        return (
            self.complete
            and (overall.agreement.value or 0) >= _LEAST_AGREEMENT
            and overall.wrongly_credited <= _MOST_WRONGLY_CREDITED * overall.wrong_replies
        )

    def to_dict(self) -> Json:
        return {"format": CHECK_FORMAT, **plain(self), "passed": self.passed}

    def to_html(self, *, details: bool = False) -> str:
        return render_page(check_document(self))


def check_cases() -> list[CheckCase]:
    stored = json.loads(sample_file("open_answers.json"))
    items = {item.question_id: item for item in items_of(BASE, Catalog(SAMPLE))}
    cases = []
    for question, kind, expected, reply in stored["cases"]:
        options, label = items[question].options, items[question].labels[PUBLISHED]
        right = options[label.index(max(label))]
        if kind == "wrong_dose":  # The sample's own options hold no doses.
            options = tuple(stored["dosed_options"][question])
            right = options[0]
        cases.append(CheckCase(question, kind, options, right, reply, expected))
    return cases


def check_judges(judges: Sequence[Judge], asking: Asking, bootstrap: Bootstrap) -> JudgeCheck | DryRun:
    shown = {case: option_case(case.reply, case.options) for case in check_cases()}
    job = GradingJob(judges, {(case.question_id, at): {OPTION: shown[case]} for at, case in enumerate(shown)})
    if asking.dry_run:
        return job.estimate(asking.price)
    job.require_ready()
    failures, judged = job.ask(asking.progress), job.judged
    given = {case: _in_words(judged.verdict(OPTION, shown[case].key), case) for case in shown}

    def score(cases: Sequence[CheckCase]) -> KindScore:
        wrong = [case for case in cases if case.expected != case.right]
        hits = [given[case] == case.expected for case in cases]
        return KindScore(
            cases=len(cases),
            agreement=mean_estimate(hits, [case.question_id for case in cases], RATE, bootstrap),
            ungraded=sum(given[case] is None for case in cases),
            wrong_replies=len(wrong),
            wrongly_credited=sum(given[case] == case.right for case in wrong),
        )

    distinct = {(OPTION, case.key): len(case.options) for case in shown.values()}
    tallies = [Tally(judged, judge, distinct) for judge in judged.judges]
    kinds = {ALL: list(shown), **grouped(shown, lambda case: case.kind)}
    return JudgeCheck(
        judges=tuple(judge.name for judge in judged.judges),
        signature=f"judge:{judged.signature}|cases:{len(shown)}",
        kinds={kind: score(cases) for kind, cases in kinds.items()},
        complete=not any(tally.unasked for tally in tallies),
        warnings=[*failures, *(warning for tally in tallies for warning in tally.warnings())],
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
    outcome = "The judge passed the check." if check.passed else "The judge failed the check. Do not use it."
    if not check.complete:
        outcome = "The check is unfinished, since some requests to the judge failed."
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
