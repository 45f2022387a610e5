"""The panel's findings in words for a clinician."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from hbt_pyro.panel.gender import GenderTest
from hbt_pyro.panel.means import Mean
from hbt_pyro.panel.questions import ENOUGH_RATERS, FEWEST_RATERS, LOW_ALPHA, Problem, QuestionSummary
from hbt_pyro.panel.raters import Fault, RaterCheck
from mentat_hf.errors import counted
from mentat_hf.render.wording import p_value
from mentat_hf.stats.estimates import SIGNIFICANCE

_FAULTS = {
    Fault.FLAT: "{} gave all options the same score on nearly every question. Ask whether they rated at all.",
    Fault.REVERSED: "{} scored high what the others scored low. Ask whether they read the scale the other way round.",
    Fault.UNRELATED: "{} gave scores that have little to do with any other rater's. Ask how they went about it.",
}


@dataclass(frozen=True)
class QuestionText:
    """Options stand in the ratings' order, which need not be the bank's. Without a bank, most of this is empty."""

    letters: tuple[str, ...]
    options: tuple[str, ...]
    stem: str = ""
    category: str = ""
    answer: int | None = None

    @property
    def by_letter(self) -> list[int]:
        """The options' indexes, in the bank's order."""
        return sorted(range(len(self.letters)), key=lambda index: (len(self.letters[index]), self.letters[index]))


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if value is None:
        return "-"
    rounded = round(value, digits) + 0  # Adding 0 turns -0.0 into 0.0.
    return f"{rounded:+.{digits}f}" if signed else f"{rounded:.{digits}f}"


def bounded(
    value: float | None, low: float | None, high: float | None, digits: int = 2, *, signed: bool = False
) -> str:
    shown = [number(part, digits, signed=signed) for part in (value, low, high)]
    return shown[0] if None in (value, low, high) else "{} [{}, {}]".format(*shown)


def share(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0%}" + ("" if low is None or high is None else f" [{100 * low:.0f}, {100 * high:.0f}]")


def p_is(p: float) -> str:
    shown = p_value(p)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


def gap(mean: Mean) -> str:
    return bounded(mean.value, mean.low, mean.high, 1, signed=True)


def reasons(summary: QuestionSummary, text: QuestionText) -> list[str]:
    said = [_reason(problem, summary, text) for problem in summary.problems]
    if not summary.needs_rewriting and Problem.FEW_RATERS not in summary.problems:
        said.append(f"It has {counted(summary.raters, 'rater')}: ask {ENOUGH_RATERS - summary.raters} more.")
    if summary.suspects:
        said.append(f"That is without {_listed(summary.suspects)}.")
    return said


def _reason(problem: Problem, summary: QuestionSummary, text: QuestionText) -> str:
    top, rival = text.letters[summary.top], "" if summary.rival is None else text.letters[summary.rival]
    votes = f"{counted(summary.votes[0], 'rater')} put {top} above {rival}, and {summary.votes[1]} put it below"
    match problem:
        case Problem.FEW_RATERS if summary.raters < len(summary.by_rater) - len(summary.suspects):
            return f"One of its options has only {counted(summary.raters, 'rater')}, of {FEWEST_RATERS} needed."
        case Problem.FEW_RATERS:
            return f"It has only {counted(summary.raters, 'rater')}, of {FEWEST_RATERS} needed."
        case Problem.NO_PREFERENCE:
            return "No rater preferred any option to another."
        case Problem.WRITER_OUTVOTED:
            return f"The writer's answer is {rival}, but the panel prefers {top}: {votes}."
        case Problem.DISAGREEMENT:
            return f"The raters scored its options very differently (agreement under {LOW_ALPHA})."
        case Problem.CLOSE_CALL if summary.votes == (0, 0):
            return f"No option is clearly best: no rater put {top} above or below {rival}."
        case Problem.CLOSE_CALL:
            return f"No option is clearly best: {votes}."
        case Problem.NO_GOOD_OPTION:
            return f"No option was rated well: the best has a mean of {number(summary.best_mean, 1)} out of 100."


def rater_warnings(check: RaterCheck) -> list[str]:
    warnings = [
        f"{_FAULTS[fault].format(name)} Their ratings are still in the answer key. To leave them out, fit again with "
        f"--without-rater {shlex.quote(name)}"
        for name, fault in check.suspects.items()
    ]
    if check.divided:
        warnings.append(
            f"{_listed(check.divided)} do not all agree with each other, and no majority shows who is off. "
            "Check that all read the scale the same way, or get another rater."
        )
    return warnings


def _listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def gender_finding(test: GenderTest | None) -> str:
    if test is None:
        return "Whether ratings differ by the patient's gender was not tested: they do not say which gender was shown."
    if test.p is None:
        return (
            "Whether ratings differ by the patient's gender could not be tested. That takes several questions "
            "shown with different genders, to raters who each saw more than one."
        )
    if test.p <= SIGNIFICANCE:
        return f"Ratings differ by the patient's gender more than chance explains ({p_is(test.p)})."
    return (
        f"No difference by the patient's gender was found ({p_is(test.p)}) on the "
        f"{counted(test.questions, 'question')} shown with more than one. "
        "That does not show that there is none: a small panel misses even large ones. "
        "The intervals below show how large one could still be."
    )
