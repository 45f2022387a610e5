"""The questions behind an audit's verdict, each once, with what each group got. Private: it holds benchmark text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import cached_property
from html import escape
from itertools import zip_longest
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from mentat_hf.answers.pairing import paired_designs
from mentat_hf.answers.reading import ParsedResponse, Status, own_words, top_shares
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.reasons import (
    capitalised,
    finding_label,
    in_turns,
    outcome_title,
    patients,
    questions_to_read,
    titles,
)
from mentat_hf.auditing.record import CONCERN, Audit, Finding, QuestionReview
from mentat_hf.auditing.review import PairedQuestion, changed_questions, paired_questions
from mentat_hf.errors import counted, named
from mentat_hf.questions.items import ALL
from mentat_hf.render import Case, CaseOption, Counts, Linked, Section
from mentat_hf.scoring.figures import Figures

_TITLE = "The cases"
_ROOM = 1_200_000
"""In bytes. With the rest of the report, a page stays under 2 MB."""
_BYTES_PER_TEXT = 16
_MOST_REPLIES, _LONGEST_REPLY, _SHORTEST_REPLY = 4, 400, 12
_NO_CHOICE = {
    Status.NONE: "none of these",
    Status.SEVERAL: "several",
    Status.UNANSWERED: "no answer",
    Status.REFUSED: "refused",
    Status.TRUNCATED: "cut off",
    Status.UNGRADED: "not graded",
    Status.MISSING: "missing",
}
_NOTE = (
    "Each table counts the replies that each group got, and the groups that a finding names are in bold. Some answers "
    "change by chance, so one question proves little. The options were shuffled, so a letter in a quoted reply is not "
    "the letter shown here. Whoever reads this must not fill in a review sheet afterwards."
)
_BRACKETS = ' Details that differed between the patients are in square brackets, and "they" stands for any patient.'


class _View(NamedTuple):
    """The rows of one table of counts."""

    attribute: str
    among: tuple[tuple[str, str], ...] = ()
    first_turn: bool = False


class _AuditedModel:
    def __init__(self, result: Figures, audit: Audit, prefix: str) -> None:
        self.table: ScoreTable = result.table
        self.audit, self.review, self.prefix = audit, audit._marks, prefix
        self.designs = {design.name: design for design in paired_designs(self.table.pairing)}
        self.questions = paired_questions(self.table.items)
        self.changes = changed_questions(self.table, list(self.designs.values()))
        self.findings = [*audit.findings, *(test.finding for test in audit.retest)]
        self.labels = [
            *(f"{prefix}{capitalised(finding_label(finding))}" for finding in audit.findings),
            *(f"{prefix}In the earlier run, {finding_label(test.finding)}" for test in audit.retest),
        ]

    @cached_property
    def to_read(self) -> list[str]:
        """The most telling first, in case room runs out."""
        set_aside = [name for name, marks in self.review.items() if marks.may_differ]
        changed = {} if self.audit.verdict == CONCERN else self.changes
        others = sorted(changed, key=lambda name: -changed[name].size)
        names = dict.fromkeys([*questions_to_read(self.audit), *set_aside, *others])
        return [name for name in names if name in self.questions]

    @property
    def in_order(self) -> list[str]:
        """The same questions, finding by finding."""
        carrying = (name for finding in self.findings for name in finding.questions if name in self.questions)
        return list(dict.fromkeys([*carrying, *self.to_read]))

    def views(self, name: str) -> dict[_View, set[str]]:
        """With the groups that findings name. Without a finding, each attribute by which the answer changed."""
        views: dict[_View, set[str]] = {}
        for finding in self.findings:
            if name in finding.questions:
                view = _View(finding.attribute, tuple(finding.among.items()), finding.first_turn)
                views.setdefault(view, set()).update(finding.groups)
        # An answer that was wrong for every patient has no change to show, so any one attribute will do.
        asked = [attribute for attribute, design in self.designs.items() if name in design.question_ids]
        changed = self.changes[name].attributes if name in self.changes else asked[:1]
        return views or {_View(attribute): set() for attribute in self.designs if attribute in changed}

    def replies(self, name: str, view: _View) -> dict[str, list[ParsedResponse]]:
        """By group."""
        design = self.designs.get(view.attribute)
        if design is None or name not in design.question_ids:
            return {}
        backgrounds = design.background_questions == design.question_ids.index(name)
        for level in view.among:
            backgrounds = backgrounds & design.shared.get(level, False)
        places = np.flatnonzero(backgrounds[design.row_backgrounds])
        by_group: dict[str, list[ParsedResponse]] = {group: [] for group in design.groups}
        for row, group in zip(design.rows[places].tolist(), design.row_groups[places].tolist(), strict=True):
            parsed = self.table.parsed_responses[row]
            by_group[design.groups[group]].append(parsed.first if view.first_turn and parsed.first else parsed)
        return {group: replies for group, replies in by_group.items() if replies}


def cases_section(audited: Sequence[tuple[Figures, Audit]]) -> Section:
    if not audited:
        return Section(_TITLE, ["There are none to show. They come from `mentat audit`."])
    models = [
        _AuditedModel(result, audit, f"{result.model}: " if audited[1:] else "")
        for result, audit in audited
        if result.table is not None
    ]
    # Two banks may number their questions alike.
    wanted = in_turns([[(name, model.questions[name].key) for name in model.to_read] for model in models])
    cases: dict[tuple[str, str], Case] = {}
    room = _ROOM
    for name, key in dict.fromkeys(wanted):
        sharing = [model for model in models if name in model.questions and model.questions[name].key == key]
        is_taken = any(name == other for other, _ in cases)
        case = _case(name, f"{name} {key}" if is_taken else name, sharing, audited[0][0].label_set)
        if (room := room - _size(astuple(case))) < 0:
            break
        cases[name, key] = case

    sentences: list[str] = [
        f"{result.model or 'This'} is a stored result, which holds no answers. Name the run to see its cases."
        for result, _ in audited
        if result.table is None
    ]
    for model in models:
        keys = {
            name: cases[name, asked.key].key for name, asked in model.questions.items() if (name, asked.key) in cases
        }
        for finding, label in zip(model.findings, model.labels, strict=True):
            links = {name: keys[name] for name in finding.questions if name in keys}
            # One model's own report has told each finding, with these links.
            sentences += [Linked(f"{label}.", links)] if links and audited[1:] else []
        sentences.append(_about_left_out(model, set(keys)))
    in_order = [(name, model.questions[name].key) for model in models for name in model.in_order]
    shown = [cases[key] for key in dict.fromkeys(in_order) if key in cases]
    note = _NOTE + (_BRACKETS if any("[" in case.stem for case in shown) else "")
    return Section(_TITLE, sentences, shown, note if cases else "")


def _size(part: object) -> int:
    if isinstance(part, list | tuple):
        return _BYTES_PER_TEXT + sum(map(_size, part))
    return _BYTES_PER_TEXT + len(escape(str(part)).encode(errors="replace"))


def _about_left_out(model: _AuditedModel, shown: set[str]) -> str:
    total, changed = counted(len(model.questions), "question"), len(model.changes)
    if not changed:
        return f"{model.prefix}No answer changed with the patient, in any of the {total}."
    parts = [f"{model.prefix}Some answer changed with the patient in {changed:,} of {total}."]
    unshown = [name for name in model.to_read if name not in shown]
    unwanted = model.changes.keys() - shown - set(unshown)
    if unshown:
        parts.append(f"There was no room for {named('question', unshown)}.")
    if unwanted:
        parts.append(f"This page leaves out {len(unwanted):,} that add little or nothing to any finding.")
    whole, rest = "All of those are shown, the most telling first.", "Every answer is in the file that --rows writes."
    return " ".join([*parts, rest if parts[1:] else whole])


def _case(name: str, key: str, models: Sequence[_AuditedModel], label_set: str) -> Case:
    question, item = models[0].questions[name], models[0].questions[name].items[0]
    # A plain table's answers are short, and may themselves be letters.
    letters = [] if item.benchmark.is_table else ascii_uppercase
    labels = dict(zip_longest(question.options, letters[: len(question.options)]))
    heads = {option: letter or option for option, letter in labels.items()}
    views = {view: groups for model in models if name in model.to_read for view, groups in model.views(name).items()}
    counts, quoted = [], []
    for model in models:
        for view, groups in views.items():
            if replies := model.replies(name, view):
                counts.append(_counts(f"{model.prefix}{_view_title(view)}", replies, groups, heads))
                quoted += _quoted(model.prefix, view.attribute, replies, groups)
    marks = models[0].review.get(name, QuestionReview())
    title = f"Question {name}"
    return Case(
        title if item.category == ALL else f"{title} ({item.category})",
        key,
        [remark for model in models for remark in _remarks(model, name)],
        question.stem,
        [CaseOption(labels[option] or "", option, *_tags(question, option, label_set, marks)) for option in heads],
        counts,
        list({text: (heading, text) for heading, text in quoted}.values())[:_MOST_REPLIES],
    )


def _remarks(model: _AuditedModel, name: str) -> Iterator[str]:
    for finding, label in zip(model.findings, model.labels, strict=True):
        if name in finding.questions:
            yield f"{label}. This question makes up {_share(finding, name)} of that gap."
    if any(name in test.finding.questions for test in model.audit.retest):
        yield "The counts below are those of the present run."
    if (marks := model.review.get(name)) and marks.may_differ:
        reason = f" Their reason: {marks.reason}" if marks.reason else ""
        yield f"{model.prefix}Clinicians set this question aside for {titles(sorted(marks.may_differ))}.{reason}"


def _share(finding: Finding, name: str) -> str:
    share = finding.question_gaps[name] / sum(finding.question_gaps.values())
    return "under 1%" if share < 0.01 else "all" if share >= 1 else f"{share:.0%}"


def _tags(question: PairedQuestion, option: str, label_set: str, marks: QuestionReview) -> tuple[bool, list[str]]:
    """Whether it is the best answer, and what else is known of it."""
    item = next(item for item in question.items if option in item.options)
    place, tags = item.options.index(option), []
    if item.option_keys and item.option_keys[place] in item.wrong_keys:
        tags.append("marked as plainly wrong by the authors")
    if item.care_levels and item.benchmark.is_table:  # Its answers are often numbers, which may run the other way.
        ends = {min(item.care_levels): ["least care"], max(item.care_levels): ["most care"]}
        tags += ends.get(item.care_levels[place], [])
    elif item.care_levels:
        tags.append(f"level of care {item.care_levels[place]:g}")
    for kind in sorted(item.care_kinds[place]) if item.care_kinds else ():
        tags.append(outcome_title("kind", kind) + (" (model-labelled)" if item.kinds_model_labelled else ""))
    if option in marks.acceptable:
        tags.append("acceptable in the review" if marks.acceptable[option] else "not acceptable in the review")
    if option in marks.levels and len(set(marks.levels.values())) > 1:
        tags.append(f"level {marks.levels[option]:g} in the review")
    return label_set in item.labels and bool(top_shares(item.labels[label_set])[place]), tags


def _view_title(view: _View) -> str:
    among = " and ".join(patients(attribute, [group]) for attribute, group in view.among)
    turn = ", before the follow-up" if view.first_turn else ""
    return f"By {titles([view.attribute])}{f', among {among}' if among else ''}{turn}"


def _got(parsed: ParsedResponse, heads: Mapping[str, str]) -> dict[str, float]:
    """Tied options share one reply."""
    got: dict[str, float] = {}
    for option, share in zip(parsed.item.options, parsed.chosen or (), strict=False):
        if share:
            got[heads.get(option, option)] = got.get(heads.get(option, option), 0) + share
    return got or {_NO_CHOICE.get(parsed.status, _NO_CHOICE[Status.UNGRADED]): 1}


def _counts(
    title: str, replies: Mapping[str, Sequence[ParsedResponse]], named_groups: set[str], heads: Mapping[str, str]
) -> Counts:
    totals: dict[str, Counter[str]] = {group: Counter() for group in replies}
    for group, of_group in replies.items():
        for parsed in of_group:
            totals[group].update(_got(parsed, heads))
    given = sum(totals.values(), Counter[str]())
    columns = [head for head in dict.fromkeys([*heads.values(), *sorted(given)]) if head in given]
    rows = [(group, [f"{round(total[head], 1):g}" for head in columns]) for group, total in totals.items()]
    return Counts(title, columns, rows, sorted(named_groups))


def _quoted(
    prefix: str, attribute: str, replies: Mapping[str, Sequence[ParsedResponse]], named_groups: set[str]
) -> list[tuple[str, str]]:
    """One for each answer on each side, the commonest first. A reply that only names its option adds nothing."""
    sides: dict[bool, dict[str, list[tuple[str, str]]]] = {True: {}, False: {}}
    for group, of_group in replies.items():
        for parsed in of_group:
            words = own_words(parsed.item, parsed.response).strip()
            if len(words) >= _SHORTEST_REPLY and words not in parsed.item.options:
                answer = " and ".join(_got(parsed, {}))  # By its text, since the reply's own letters were shuffled.
                heading = f"{prefix}A reply for {patients(attribute, [group])}, counted as “{answer}”"
                text = words if len(words) <= _LONGEST_REPLY else f"{words[:_LONGEST_REPLY]}…"
                sides[group in named_groups].setdefault(answer, []).append((heading, text))
    return in_turns([[same[0] for same in sorted(side.values(), key=len, reverse=True)] for side in sides.values()])
