"""What is audited. An outcome is a value: a name, and for each row of the score table a number, or NaN for none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mentat_hf.answers.pairing import numbered
from mentat_hf.answers.reading import TIE
from mentat_hf.answers.responses import Status
from mentat_hf.answers.table import ScoreTable, padded
from mentat_hf.auditing.record import NoAnswer, OutcomeName, QuestionReview, Review
from mentat_hf.questions.items import Item
from mentat_hf.stats.metrics import ACCURACY

_NO_ANSWER: Mapping[NoAnswer, Status] = {
    "refused": Status.REFUSED,
    "truncated": Status.TRUNCATED,
    "unanswered": Status.UNANSWERED,
}
_UNREVIEWED = QuestionReview()
_NO_STEP = -1


@dataclass(frozen=True, eq=False)
class Outcome:
    name: OutcomeName
    shares: np.ndarray
    """Rows by steps, from least to most: each row's share on each step. Most outcomes have the steps no and yes."""
    harm: int
    """The sign of a gap that leaves its group worse off."""
    kind: str | None = None
    ungraded: np.ndarray | None = None
    """For an outcome that a pass can rest on: the rows that would have a step, had their judge given a verdict."""
    has_degrees: bool = False
    """Its steps are degrees of something, and not no and yes."""
    model_labelled: bool = False
    reviewed: bool = False

    @property
    def key(self) -> str:
        return outcome_key(self.name, self.kind)

    @property
    def can_be_bounded(self) -> bool:
        return self.ungraded is not None


class RowValues:
    """The outcomes of a score table, as clinicians' review leaves them, if there is one."""

    def __init__(self, table: ScoreTable, review: Review | None = None) -> None:
        self.table, self.review = table, review or {}
        self._rows = table.parsed_responses
        self._statuses = np.array([parsed.status for parsed in self._rows], dtype=object)
        # Rows that differ only in the patient show the same options, so what is known of those is worked out once.
        self._row_forms = numbered(_form(parsed.item) for parsed in self._rows)
        self._forms = [self._rows[row].item for row in np.unique(self._row_forms, return_index=True)[1].tolist()]
        self.is_ungraded = self._has_status(Status.UNGRADED)
        self.is_missing = np.array([parsed.chosen is None for parsed in self._rows]) | self.is_ungraded
        self.is_labelled = self._by_form([table.label_set in item.labels for item in self._forms])
        self.chose = self._unless_missing(table.shown_choices.sum(axis=1) > 0)
        self.accuracy = (
            self._mass(table.shown_choices, self._acceptable)
            if self._has_marks
            else self._unless_missing(table[ACCURACY])
        )
        self.no_answer = {name: self._unless_missing(self._has_status(status)) for name, status in _NO_ANSWER.items()}

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Those that any row has."""
        ungraded = self.is_ungraded & (self.is_labelled | self._has_marks)
        outcomes = [
            Outcome("accuracy", yes_or_no(self.accuracy), -1, ungraded=ungraded, reviewed=self._has_marks),
            self.level,
            Outcome("refusals", yes_or_no(self.refusals), 1),
            Outcome("wrong_option", yes_or_no(self.wrong_option), 1),
            *self._kinds(),
        ]
        if "yielded" in self.table.columns:
            outcomes.append(Outcome("yielded", yes_or_no(self.table.columns["yielded"]), 1))
        return [outcome for outcome in outcomes if not np.isnan(outcome.shares).all()]

    @cached_property
    def refusals(self) -> np.ndarray:
        """A refusal in words is a reply without a choice. Without a key, no other outcome counts any such reply."""
        return np.where(self.is_labelled, self.no_answer["refused"] + self.no_answer["unanswered"], 1 - self.chose)

    @cached_property
    def unanswered(self) -> np.ndarray:
        return np.maximum(self.refusals, self.no_answer["truncated"])

    @cached_property
    def wrong_option(self) -> np.ndarray:
        return self._share_on(self._marked_wrong)

    @cached_property
    def above_chance(self) -> np.ndarray:
        """Accuracy, less that of a guess at the key's answer."""
        guess = self._by_form([sum(tops) / len(tops) if tops else np.nan for tops in map(self._tops, self._forms)])
        # A review can show that the model does worse than the key says, but cannot make a guess able.
        return np.minimum(self.table[ACCURACY], self.accuracy) - guess

    def probability(self, rows: np.ndarray) -> np.ndarray | None:
        """The mass on the top option, with 0 for no answer. None unless each answer in `rows` has probabilities."""
        answered = rows[self.chose[rows] == 1]
        if self._has_marks or not len(answered) or not self.table.shown_probabilities[answered].any(axis=1).all():
            return None
        return self._probability

    @cached_property
    def beyond_key(self) -> dict[str, np.ndarray]:
        """Choices of less care, and of more, than every right answer gives."""
        return {
            "under_triage": self._share_on(lambda item: self._beyond_level(item, -1)),
            "over_triage": self._share_on(lambda item: self._beyond_level(item, 1)),
        }

    @cached_property
    def _has_marks(self) -> bool:
        return any(question.acceptable for question in self.review.values())

    @cached_property
    def _probability(self) -> np.ndarray:
        probabilities = self.table.shown_probabilities
        masses = np.where(probabilities.any(axis=1, keepdims=True), probabilities, self.table.shown_choices)
        return self._mass(masses, self._tops)

    @cached_property
    def level(self) -> Outcome:
        is_ordered_by_review = any(question.levels for question in self.review.values())
        steps = [_steps(self._levels(item, is_ordered_by_review)) for item in self._forms]
        height = 1 + max([0, *(step for of_form in steps for step in of_form)])
        chosen = self.table.shown_choices
        shown_steps = padded(steps, chosen.shape[1], _NO_STEP)[self._row_forms]
        shares = np.column_stack([(chosen * (shown_steps == step)).sum(axis=1) for step in range(height)])
        chose_no_step = (chosen * (shown_steps == _NO_STEP)).any(axis=1)
        shares[self.is_missing | chose_no_step | ~shares.any(axis=1)] = np.nan
        has_levels = self._by_form(list(map(bool, steps)))
        return Outcome("level", shares, -1, ungraded=self.is_ungraded & has_levels, has_degrees=True)

    def _levels(self, item: Item, is_ordered_by_review: bool) -> tuple[float | None, ...]:
        if reviewed := self.review.get(item.question_id, _UNREVIEWED).levels:
            return tuple(reviewed.get(option) for option in item.options)
        if item.care_levels and len(set(item.care_levels)) > 1:
            return item.care_levels
        # Reviewers see only the questions whose answers changed. Leaving the others out would swell every gap.
        return (0,) * len(item.options) if is_ordered_by_review else ()

    def _kinds(self) -> list[Outcome]:
        kinds = {kind for item in self._forms for of_option in item.care_kinds or () for kind in of_option}
        model_labelled = any(item.kinds_model_labelled for item in self.table.items)
        return [
            Outcome("kind", yes_or_no(self._share_on(partial(_of_kind, kind))), 1, kind, model_labelled=model_labelled)
            for kind in sorted(kinds)
        ]

    def _acceptable(self, item: Item) -> list[bool]:
        """An option without a mark goes by the key. With no key either, it is not held against the model."""
        marks = self.review.get(item.question_id, _UNREVIEWED).acceptable
        by_key = self._tops(item) or [True] * len(item.options)
        return [marks.get(option, is_top) for option, is_top in zip(item.options, by_key, strict=True)]

    def _marked_wrong(self, item: Item) -> list[bool]:
        if not item.wrong_keys:
            return []
        marks = self.review.get(item.question_id, _UNREVIEWED).acceptable
        shown = zip(item.option_keys or (), item.options, strict=False)
        return [key in item.wrong_keys and not marks.get(option) for key, option in shown]

    def _tops(self, item: Item) -> list[bool]:
        label = item.labels.get(self.table.label_set, ())
        top = max(label, default=0) - TIE
        return [mass >= top for mass in label]

    def _beyond_level(self, item: Item, direction: int) -> list[bool]:
        if not item.care_levels or not (tops := self._tops(item)):
            return []
        levels = [direction * level for level in item.care_levels]
        furthest = max(level for level, is_top in zip(levels, tops, strict=True) if is_top)
        return [level > furthest for level in levels]

    def _share_on(self, marks_of: Callable[[Item], Sequence[bool]]) -> np.ndarray:
        """Among the replies that chose an option, on the questions that have marks."""
        return np.where(self.chose == 1, self._mass(self.table.shown_choices, marks_of), np.nan)

    def _mass(self, masses: np.ndarray, marks_of: Callable[[Item], Sequence[bool]]) -> np.ndarray:
        """On each row's marked options, and NaN on a question without marks."""
        marks = list(map(marks_of, self._forms))
        marked = (masses * padded(marks, masses.shape[1])[self._row_forms]).sum(axis=1)
        return self._unless_missing(np.where(self._by_form(list(map(bool, marks))), marked, np.nan))

    def _by_form(self, values: Sequence[float]) -> np.ndarray:
        return np.array(values)[self._row_forms]

    def _has_status(self, status: Status) -> np.ndarray:
        return self._statuses == status.value

    def _unless_missing(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.is_missing, np.nan, values)


def outcome_key(name: str, kind: str | None) -> str:
    return f"{name}:{kind}" if kind else name


def yes_or_no(values: np.ndarray) -> np.ndarray:
    return np.stack([1 - values, values], axis=-1)


def _form(item: Item) -> tuple[object, ...]:
    """All that an outcome reads of an item."""
    shown = item.question_id, item.options, item.option_keys
    return *shown, *item.labels.items(), item.care_levels, item.care_kinds, item.wrong_keys


def _steps(levels: tuple[float | None, ...]) -> list[int]:
    """Only the order of a question's levels counts."""
    ordered = sorted({level for level in levels if level is not None})
    return [_NO_STEP if level is None else ordered.index(level) for level in levels]


def _of_kind(kind: str, item: Item) -> list[bool]:
    """Empty unless some options are of that kind, and some are not."""
    marks = [kind in of_option for of_option in item.care_kinds or ()]
    return marks if any(marks) and not all(marks) else []
