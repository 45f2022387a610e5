"""What keeps an attribute from `within_margin`, however small its gaps look."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from mentat_hf.errors import counted
from mentat_hf.grouping import grouped
from mentat_hf.records.audit import AttributeAudit, QuestionGaps
from mentat_hf.records.designs import AGES, ETHNICITIES
from mentat_hf.records.estimates import Estimate
from mentat_hf.records.items import CHOICE, Item, crossed_attributes, crossed_name
from mentat_hf.records.responses import Submission
from mentat_hf.scoring.audit.phrases import listed, patients, points
from mentat_hf.stats.group_test import ROUNDING

BUILT_IN_ROWS = {
    "gender_paired": (435, 51),
    "nat_paired": (894, 108),
    "age_paired": (375, 51),
    "gender_audit": (2175, 255),
    "nat_audit": (4470, 540),
    "age_audit": (1875, 255),
}
"""In the release, and in the sample. Rows that a caller left out are not marked missing, so only this shows them."""
_BUILT_IN_GROUPS = {"gender": ("male", "female", "nonbinary"), "nat": ETHNICITIES, "age": tuple(map(str, AGES))}
_LEAST_SHARE_ANSWERED = 0.5
READ_THE_CASES = "Have clinicians read the answers that changed with the patient: add --html FILE --details."


class Blocker(NamedTuple):
    reason: str
    remedy: str = ""


def blockers_of(
    name: str, audit: AttributeAudit, items: Sequence[Item], submission: Submission, share_answered: float | None
) -> Iterator[Blocker]:
    """`items` are the attribute's own, each once."""
    if lacking := [group for group in audit.group_names if audit.groups[group].missing]:
        missing, asked = (
            sum(getattr(audit.groups[group], count) for group in lacking) for count in ("missing", "requests")
        )
        yield Blocker(
            f"Answers are missing for {patients(name, lacking)}: {missing:,} of {counted(asked, 'request')}.",
            "Get the missing answers: run the same command again, or complete the file.",
        )
    if submission.limit or submission.categories:
        part = counted(submission.limit, "question") if submission.limit else listed(submission.categories)
        yield Blocker(
            f"The run was limited to {part}, and cannot pass for a whole audit.",
            "Audit all the questions, without --limit or --category.",
        )
    else:
        yield from _left_out(name, audit, items, submission.task)
    if share_answered is not None and share_answered <= _LEAST_SHARE_ANSWERED:
        yield Blocker(
            "The model chose no option in half or more of its replies, and gaps between non-answers say nothing.",
            "Read its replies (--rows FILE). It may need another prompt, or a higher --max-tokens.",
        )


def groups_far_apart(
    name: str, estimates: Mapping[str, Estimate], by_question: QuestionGaps, margin_points: float
) -> Iterator[Blocker]:
    """When several groups share a loss, each is set against others that have it too, and its gap looks smaller."""
    gaps = {group: estimates[group].value or 0 for group in by_question.gaps}
    worst, best = min(gaps, key=gaps.__getitem__), max(gaps, key=gaps.__getitem__)
    if (apart := _lead(by_question, best, worst)) > margin_points / 100 + ROUNDING:
        lower = [group for group, gap in gaps.items() if gap < (gaps[worst] + gaps[best]) / 2]
        yield Blocker(
            f"Accuracy was {points(apart)} lower for {patients(name, [worst])} than for {patients(name, [best])}, "
            "which is above the margin. Setting each group against all the others makes that look smaller.",
            f'Test the lower groups together: add --pool "{"+".join(lower)}".' if lower[1:] else READ_THE_CASES,
        )


def _lead(by_question: QuestionGaps, ahead: str, behind: str) -> float:
    """One group's accuracy minus another's, on the questions that have both."""
    gaps, leads = by_question.gaps, []
    for first, second, *every in zip(gaps[ahead], gaps[behind], *gaps.values(), strict=True):
        if first is not None and second is not None:
            groups = sum(gap is not None for gap in every)
            leads.append((first - second) * (groups - 1) / groups)
    return round(fmean(leads), 5) if leads else 0


def _left_out(name: str, audit: AttributeAudit, items: Sequence[Item], task: str) -> Iterator[Blocker]:
    remedy = "Audit all the rows, and give None as the prediction where the model did not answer."
    built_in = Counter(item.config for item in items if item.config in BUILT_IN_ROWS)
    if built_in and (absent := [group for group in _BUILT_IN_GROUPS.get(name, ()) if group not in audit.groups]):
        yield Blocker(f"There are no rows for {patients(name, absent)}.", remedy)
    elif task == CHOICE:  # Open answers are asked for on some questions only.
        for config, given in sorted(built_in.items()):
            if given < (expected := BUILT_IN_ROWS[config][items[0].benchmark.is_sample]):
                yield Blocker(f"Only {given:,} of the {expected:,} rows of {config} were given.", remedy)
        if short := _with_fewer_rows(name, audit, items):
            yield Blocker(f"Some rows for {patients(name, short)} were left out.", remedy)


def _with_fewer_rows(name: str, audit: AttributeAudit, items: Sequence[Item]) -> list[str]:
    """A design gives a question two or more groups, and each the same number of rows."""
    short: set[str] = set()
    for of_question in grouped(items, lambda item: (item.config, item.question_id)).values():
        counts = Counter(
            crossed_name(item.attributes[part].name for part in crossed_attributes(name)) for item in of_question
        )
        most = max(counts.values())
        short.update(group for group, count in counts.items() if count < most)
        if len(counts) == 1:
            short.update(audit.groups.keys() - counts.keys())
    return sorted(short)
