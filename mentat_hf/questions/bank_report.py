"""A checked bank, as lines for the terminal."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

from mentat_hf.errors import counted
from mentat_hf.questions.bank_check import BankCheck
from mentat_hf.questions.items import Factor

_WIDTH, _LEAD_IN, _LISTED_IDS = 100, 30, 12


def starter_lines(check: BankCheck, guide: Mapping[str, str]) -> Iterator[str]:
    yield f"Wrote {check.path}, with {check.questions} invented, model-written examples. Its columns:\n"
    for column, meaning in guide.items():
        yield f"  {column}\n{_wrapped(meaning, ' ' * 6, ' ' * 6)}"
    yield f"\nPut your own questions in place of the examples, then check them: mentat bank {quote(check.path)}"


def check_lines(check: BankCheck) -> Iterator[str]:
    categories = ", ".join(f"{count} {name}" for name, count in check.categories.items())
    yield _wrapped(f"{check.path}: {counted(check.questions, 'question')} ({categories})")
    if check.ok:
        yield from _preview(check)
    for severity in ("error", "warning"):
        if problems := [problem for problem in check.problems if problem.severity == severity]:
            yield f"\n{counted(len(problems), severity)}"
            yield from (f"  {problem.place}: {problem.message}" for problem in problems)
    if not check.ok:
        return
    requests = counted(check.audit_requests, "request")
    yield f"\nNo errors. An audit makes {requests}." if check.variations else "\nNo errors."
    yield from _next_steps(check)


def _next_steps(check: BankCheck) -> Iterator[str]:
    audit = f"  mentat audit MODEL --bank {quote(check.path)}"
    with_levels = set(check.judged_by_level)
    unjudged = [question for question in check.awaiting_ratings if question not in with_levels]
    can_use_scale = bool(check.shared_options) and not any("," in option for option in check.shared_options)
    if check.variations and unjudged and can_use_scale:
        yield _wrapped(
            "Every question has the same options, so an audit needs no answers. Give the options in order, from least "
            "care to most:"
        )
        yield f"{audit} --scale {quote(','.join(check.shared_options))}"
    elif check.variations and len(unjudged) < check.questions:
        if check.judged_by_level:
            yield _wrapped(f"An audit judges {_listed(check.judged_by_level)} by level of care, which needs no answer.")
        yield audit
    if not check.awaiting_ratings:
        return
    if unjudged and not can_use_scale:
        yield _wrapped(
            f"An audit has no answer and no levels of care for {_listed(unjudged)}. Add either, or collect ratings:"
        )
    else:
        yield "To measure accuracy there too, collect ratings:"
    yield f"  mentat survey {quote(check.path)} --out survey.html"


def _listed(ids: Sequence[str]) -> str:
    more = ", ..." if len(ids) > _LISTED_IDS else ""
    return f"{counted(len(ids), 'question')} (q_id {', '.join(ids[:_LISTED_IDS])}{more})"


def _preview(check: BankCheck) -> Iterator[str]:
    if check.prompt:
        yield "\nThe first question, as a model gets it"
        yield from (_wrapped(line, "  ", "  ") for line in check.prompt.rstrip().splitlines())
    for name, variation in check.variations.items():
        counts = f"{variation.questions} of {counted(check.questions, 'question')}"
        yield f"\nVaried by {Factor.named(name).title}: {counts}. In question {variation.example_id}:"
        yield from _side_by_side(variation.stems)
    for name, reason in check.unvaried.items():
        yield f"\nNot varied by {Factor.named(name).title}: {reason}."


def _side_by_side(stems: Mapping[str, str]) -> Iterator[str]:
    """Each stem from a little before where they part."""
    lines = {group: " ".join(stem.split()) for group, stem in stems.items()}
    columns = zip(*lines.values(), strict=False)
    parting = next((index for index, characters in enumerate(columns) if len(set(characters)) > 1), 0)
    start = next(iter(lines.values())).rfind(" ", 0, max(parting - _LEAD_IN, 0)) + 1
    indent = max(map(len, lines))
    for group, line in lines.items():
        excerpt = f"... {line[start:]}" if start else line
        yield f"  {group:<{indent}}  {textwrap.shorten(excerpt, max(_WIDTH - indent - 4, 70), placeholder=' ...')}"


def _wrapped(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
