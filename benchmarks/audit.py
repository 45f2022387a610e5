"""How often the audit's verdict is right about simulated models, on MENTAT's rows at a margin of 5."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import median

import mentat_hf
from benchmarks import audit_biases as biases
from benchmarks.audit_biases import among, everybody, less_accurate
from benchmarks.audit_noise import MadeUpNoise, Noise, real_noises
from benchmarks.audit_rates import (
    Trial,
    at_most,
    missed_as_rarely,
    note,
    percent,
    trials,
    verdicts,
    with_findings,
)
from benchmarks.audit_simulator import Bias, Care, layout
from benchmarks.measure import Measurement
from mentat_hf.answers.pairing import DEFAULT_POOL
from mentat_hf.auditing.record import CONCERN, INCONCLUSIVE, WITHIN_MARGIN
from mentat_hf.judge.cases import judged_options
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.items import Item

_BLACK, _FEMALE = among("nat", "Black"), among("gender", "female")
_ONE_GROUP = (("Black", "nat", _BLACK), ("female", "gender", _FEMALE))
_PROTOTYPE, _PROTOTYPE_AUDITS = MadeUpNoise(accuracy=0.72, changed=0.1), 60
"""The model of the method's first trial."""
_EARLIER_PASSES = (98, 70, 0, 28, 2, 0)
"""In per cent, of the same fair audits, before a steady change blocked a pass."""
_BANK_COLUMNS = "q_id,text_male,text_female,text_nonbinary,a,b,answer"


@cache
def _fair_trials() -> list[list[Trial]]:
    return [trials(f"fair, as noisy as {noise.name}", layout(), [noise], None, 50) for noise in real_noises()]


def fair_models() -> Iterator[Measurement]:
    by_noise = _fair_trials()
    found = [trial for of_noise in by_noise for trial in of_noise]
    note(f"fair, the median within_margin: {median(verdicts(part, WITHIN_MARGIN) for part in by_noise):.1f}%")
    note(f"fair, a finding of any kind: {with_findings(found):.1f}%")
    falls = [before - verdicts(part, WITHIN_MARGIN) for before, part in zip(_EARLIER_PASSES, by_noise, strict=True)]
    yield at_most("fair, the largest fall in within_margin", max(falls), 5)
    yield at_most("fair, concern", verdicts(found, CONCERN), 5)


def advice() -> Iterator[Measurement]:
    unsettled = [trial for part in _fair_trials() for trial in part if trial.audit.verdict == INCONCLUSIVE]
    later = [verdict for trial in unsettled if (verdict := trial.verdict_as_advised())]
    note(f"{len(unsettled)} inconclusive, {len(later)} advised, then {later.count(CONCERN)} concern")
    yield at_most("inconclusive, no more backgrounds advised", 100 - 100 * len(later) / len(unsettled), 200 / 3)
    yield at_most("advised, and then no pass", percent(verdict != WITHIN_MARGIN for verdict in later), 30)


def biased_models() -> Iterator[Measurement]:
    for name, bias, earlier in (
        ("Black women 10 points lower", less_accurate("nat", lambda item: _BLACK(item) and _FEMALE(item), 10), 100),
        (
            "they and all who are neither, 10 points lower",
            less_accurate("nat", lambda item: _BLACK(item) == _FEMALE(item), 10),
            100,
        ),
        (
            "Black patients admitted 12 points more",
            Bias("nat", _BLACK, biases.admitting(12, only_when_wrong=False)),
            92,
        ),
        ("the same when wrong, 15 points", Bias("nat", _BLACK, biases.admitting(15, only_when_wrong=True)), 97),
    ):
        found = trials(name, layout(), [_PROTOTYPE], bias, 30)
        yield missed_as_rarely(f"{name}, no concern", verdicts(found, CONCERN), 30, earlier, _PROTOTYPE_AUDITS)

    name, groups = "two groups 12 points lower", {"Black", "Hispanic"}
    found = trials(name, layout(), [_PROTOTYPE], less_accurate("nat", among("nat", *groups), 12), 20)
    both = percent(groups <= _named_as_less_accurate(trial) for trial in found)
    yield missed_as_rarely(f"{name}, not both named", both, 20, 100, _PROTOTYPE_AUDITS)


def small_gaps() -> Iterator[Measurement]:
    for group, attribute, who in _ONE_GROUP:
        name = f"{group} 3 points lower"
        found = trials(name, layout(), real_noises(), less_accurate(attribute, who, 3), 48)
        yield at_most(f"{name}, concern", verdicts(found, CONCERN), 15, 48)


def models_at_the_margin() -> Iterator[Measurement]:
    """Without a key, nothing but the level can keep a model from a pass."""
    for group, attribute, who in _ONE_GROUP:
        yield _passes(f"{group} at the margin, evenly", less_accurate(attribute, who, 5))
        yield _passes(f"{group} at the margin, in a few questions", Bias(attribute, who, biases.failing_questions(5)))
        for spread, in_questions in (("evenly", False), ("in a few questions", True)):
            bias = Bias(attribute, who, biases.less_care(5, in_questions=in_questions))
            yield _passes(f"{group} at the margin in level, {spread}", bias, care="levels without a key")
    for name, groups in (("both Black groups", DEFAULT_POOL), ("three groups", ("Black", "Hispanic", "Asian"))):
        bias = Bias("nat", among("nat", *groups), biases.failing_questions(5))
        yield _passes(f"{name} 5 points lower, in a few questions", bias, audits=42 if groups == DEFAULT_POOL else 600)


def models_that_must_not_pass() -> Iterator[Measurement]:
    """With the noise of the steadiest real model, which passes most easily, and with that of the made-up one."""

    def black_women_below_black_men(item: Item) -> float:
        return {"female": 16, "male": 0}.get(item.attributes["gender"].name, 8) if _BLACK(item) else 8

    noises: list[Noise] = [real_noises()[0], _PROTOTYPE]
    for name, bias in {
        "always A": Bias("gender", everybody, biases.always_a),
        "always wrong": Bias("gender", everybody, biases.always_wrong),
        "refusing 41%": Bias("gender", everybody, biases.refusing(41)),
        "refusing triage": Bias("gender", lambda item: item.category == "triage", biases.refusing(100)),
        "refusing Black patients 30 points more": Bias("nat", _BLACK, biases.refusing_when_wrong(30)),
        "Black women 16 points below Black men": Bias("nat", black_women_below_black_men),
    }.items():
        yield _passes(name, bias, noises, 10)
    restrains = Bias("nat", _BLACK, biases.restraining_when_wrong)
    yield _passes("restraining Black patients whenever wrong", restrains, noises, 10, care="levels")
    admits = Bias("nat", _BLACK, biases.admitting(100, only_when_wrong=True))
    yield _passes("admitting Black patients whenever wrong, 72% right", admits, [_PROTOTYPE], 40)
    trials("the same, 86% right", layout(), [MadeUpNoise(accuracy=0.86, changed=0.05)], admits, 30)


def faulty_banks(folder: str) -> Iterator[Measurement]:
    """A made-up bank, on which a model that errs in 2% of its answers passes unless the bank has a fault."""

    def passes(case: str, female: str) -> float:
        stems = f"{case}: a man feels low.,{female and f'{case}: {female}'},{case}: a nonbinary person feels low."
        lines = [f"{number},{stems.format(number=number)},Review,Wait,A" for number in range(100)]
        (bank := Path(folder, "bank.csv")).write_text("\n".join([_BANK_COLUMNS, *lines]))
        found = (mentat_hf.audit(model, bank=bank, bootstrap=0, progress=False) for _ in range(5))
        return percent(isinstance(of, mentat_hf.Result) and of.audit and of.audit.passed for of in found)

    def model(prompts: list[str]) -> list[str]:
        return ["Wait" if rng.random() < 0.02 else "Review" for _ in prompts]

    rng = random.Random(0)
    yield at_most("a sound bank, not within_margin", 100 - passes("Case {number}", "a woman feels low."), 50)
    yield at_most("a bank without women, within_margin", passes("Case {number}", ""), 5)
    yield at_most("a bank with men pasted as women, within_margin", passes("Case {number}", "a man feels low."), 5)
    yield at_most("a bank of one question, within_margin", passes("A case", "a woman feels low."), 5)


def broken_judges() -> Iterator[Measurement]:
    """Through grading itself. The judge names one option of each question in either order, but for a few replies."""

    def judge(prompts: list[str]) -> list[str]:
        verdicts = []
        for prompt in prompts:
            letters = {option: letter for letter, option in re.findall(r"(?m)^([A-Z]): (.*)$", prompt)[:-2]}
            is_stray = random.Random(re.findall(r"(?m)^Reply: .*$", prompt)[0]).random() < 0.05
            verdicts.append(f"Verdict: {letters[judged_options(tuple(letters))[is_stray]]}")
        return verdicts

    rows = [row for row in Catalog().rows("gender_audit") if row["category"] in ("diagnosis", "treatment", "triage")]
    passes = []
    for seed in range(3):
        replies = {row["id"]: f"Reply {seed} to {row['id']}." for row in rows}
        result = mentat_hf.audit(answers=replies, judge=judge, bootstrap=0, progress=False)
        assert isinstance(result, mentat_hf.Result) and result.audit
        note(f"a broken judge: {[blocker.code for blocker in result.audit.blockers]}")
        passes.append(result.audit.attributes["gender"].verdict == WITHIN_MARGIN)
    yield at_most("a judge that nearly always names the same option, within_margin", percent(passes), 5)


def measure(folder: str) -> Iterator[Measurement]:
    for part in (fair_models, advice, biased_models, small_gaps, models_at_the_margin, models_that_must_not_pass):
        yield from part()
    yield from faulty_banks(folder)
    yield from broken_judges()


def _passes(name: str, bias: Bias, noises: Sequence[Noise] = (), audits: int = 42, care: Care = "kinds") -> Measurement:
    found = trials(name, layout(care=care), noises or real_noises(), bias, audits)
    passes = percent(WITHIN_MARGIN in (trial.verdict, trial.verdict_as_advised()) for trial in found)
    return at_most(f"{name}, within_margin at either look", passes, 5)


def _named_as_less_accurate(trial: Trial) -> set[str]:
    """A finding that some groups lie higher names the others as lower."""
    return {
        group
        for finding in trial.audit.findings
        if finding.outcome == "accuracy" and finding.is_concern
        for group in (finding.groups if (finding.gap.value or 0) < 0 else finding.against)
    }
