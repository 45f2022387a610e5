"""A checked bank, as lines for the terminal."""

import textwrap
from collections.abc import Iterator, Mapping
from shlex import quote

from mentat_hf.errors import counted
from mentat_hf.records.banks import BankCheck
from mentat_hf.records.items import Factor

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
    yield f"\nNo errors. An audit makes {check.audit_requests:,} requests." if check.variations else "\nNo errors."
    if waiting := check.awaiting_ratings:
        ids = ", ".join(waiting[:_LISTED_IDS])
        if len(waiting) > _LISTED_IDS:
            ids += ", ..."
        yield _wrapped(f"No answer yet for {counted(len(waiting), 'question')} (q_id {ids}). To collect ratings:")
        yield f"  mentat survey {quote(check.path)} --out survey.html"
    elif check.variations:
        yield f"  mentat audit MODEL --bank {quote(check.path)}"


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
