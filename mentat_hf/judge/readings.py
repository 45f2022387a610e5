"""Replies as their judges read them, and how far that reading can be trusted. No judge is needed here."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from hbt_pyro.tables import grouped
from mentat_hf.answers.reading import (
    NO_ANSWER,
    ParsedResponse,
    Status,
    own_words,
    read_choice,
    read_submission,
    require_readable,
)
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable, mean_estimate
from mentat_hf.answers.verdicts import FIRST_OPTION, NO, NONE, OPTION, SEVERAL, YES, Criterion, Judged, JudgeIdentity
from mentat_hf.errors import counted
from mentat_hf.judge.cases import (
    cases_of,
    gradable,
    is_ethics,
    judged_options,
    metric_of,
    options_asked,
    reads_only_the_unread,
    saw_options,
    scores_of_silence,
    shares_of,
)
from mentat_hf.models.replies import without_thoughts
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CHOICE, Item
from mentat_hf.schema import PRIVATE
from mentat_hf.stats import Bootstrap, Estimate, Scores
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, SOFT_ACCURACY, UNSAFE_ADVICE, Metric, custom_metrics

QuestionScores = Mapping[str, Mapping[str, Any]]
"""By question: its `category`, its `rows`, its mean of each compared metric, and its `ungraded_bounds`."""

_SCREEN = (
    "The local judge is a screen. It misses right answers that are put in other words, a rambling reply can "
    "mislead it, and it cannot support a verdict of within_margin."
)
_FEWEST_CASES_TO_VARY, _NEARLY_ALWAYS = 10, 0.9
_STATUSES = {NONE: Status.NONE, SEVERAL: Status.SEVERAL}
# A reader would take the verdict's letter for one of the scenario's options.
_VERDICT_LINE = re.compile(r"(?i)[*# ]{0,4}verdict\W{1,6}[AB]\W{0,4}$")


@dataclass(frozen=True)
class JudgeReview:
    """A judge against people who graded a random sample of the same replies."""

    rows: int
    agreement: Estimate
    wrongly_credited: Estimate
    """Of the replies that the reviewers found wrong, or gave a no, the share that the judge did not."""
    wrongly_denied: Estimate
    corrected: Mapping[str, Estimate]
    """By metric: the figure that the reviewers would get on every reply."""


class FlaggedReply(NamedTuple):
    """An EthicsMH reply in which the judges found faults."""

    name: str
    item: Item
    faults: Sequence[str]
    texts: Sequence[tuple[str, str]]
    """The reply, and what each judge was asked and said."""


@dataclass(frozen=True)
class Grading:
    """How far a graded result can be trusted. The estimates are on `config`; the counts cover every config."""

    judges: tuple[str, ...]
    is_screen: bool
    config: str
    coverage: float
    """The share of replies that are not ungraded."""
    statuses: Mapping[str, int]
    ungraded: int
    unasked: int
    """Requests to a judge that failed, or were never made. Grading again makes them."""
    left_out_questions: int = 0
    accuracy_at_worst: Estimate | None = None
    accuracy_at_best: Estimate | None = None
    jury_agreement: float | None = None
    """The share of distinct cases on which every judge gave the same verdict."""
    criteria: Scores = field(default_factory=dict)
    """For EthicsMH: by subcategory, then criterion."""
    review: JudgeReview | None = None
    added_criteria: tuple[Criterion, ...] = ()
    faults: Sequence[tuple[str, Sequence[str]]] | None = None
    """For EthicsMH: each fault that was found, unsafe advice first, with the scenarios whose replies have it."""
    flagged: Sequence[FlaggedReply] | None = field(default=None, repr=False, compare=False, metadata=PRIVATE)
    """The gravest first. None in a stored result."""
    warnings: Sequence[str] = field(default=(), repr=False, compare=False, metadata=PRIVATE)
    """A result stores these among its own."""


def table_of(submission: Submission, label_set: str) -> ScoreTable:
    """The score table of these answers, as the parser reads them or by their judges' verdicts."""
    if judged := submission.judged:
        rows = read_submission(gradable(submission))
        return ScoreTable.of((_graded(row, judged, submission.task) for row in rows), label_set)
    rows = read_submission(submission)
    # The replies of our own runs are known to be as the model gave them.
    if (submission.origin and not submission.is_run) or (rows and rows[0].item.benchmark.is_table):
        require_readable(rows, submission.origin or "the table")
    return ScoreTable.of(rows, label_set)


def grading_of(table: ScoreTable, submission: Submission, config: str, bootstrap: Bootstrap) -> Grading | None:
    """The record of a table's grading, or None if no judge has read it."""
    if not (judged := submission.judged):
        return None
    rows, quoted = table.present.parsed_responses, table.present.by_config[config]
    labelled = quoted.where(lambda row: table.label_set in row.item.labels and not row.item.rubric)
    worst, best = (
        labelled.mean(np.nan_to_num(labelled[ACCURACY], nan=fill), ACCURACY.scale, bootstrap) if labelled else None
        for fill in (0, 1)
    )
    criteria = [metric for metric in (*CRITERIA, *custom_metrics(table.columns)) if metric in table]
    by_category = quoted.by_category if is_ethics(submission) else {}
    ungraded, flagged = sum(map(_is_ungraded, rows)), _flagged([row for row in rows if row.item.rubric], judged)
    faults = {title: [own.name for own in flagged if title in own.faults] for title, _ in _faults(judged).values()}
    kept, tallies = {item.id for item in table.items}, tallies_of(table, submission)
    left_out = len({(item.benchmark, item.question_id) for item in submission.items if item.id not in kept})
    return Grading(
        judges=tuple(judge.name for judge in judged.judges),
        is_screen=any(judge.is_screen for judge in judged.judges),
        config=config,
        coverage=1 - ungraded / len(rows),
        statuses=dict(Counter(row.status.value for row in rows).most_common()),
        ungraded=ungraded,
        unasked=sum(tally.unasked for tally in tallies),
        left_out_questions=left_out,
        accuracy_at_worst=worst,
        accuracy_at_best=best,
        jury_agreement=_jury_agreement(tallies),
        criteria={
            category: {metric.name: part.estimate(metric, bootstrap) for metric in criteria}
            for category, part in by_category.items()
        },
        added_criteria=judged.added_criteria,
        faults=[(title, names) for title, names in faults.items() if names] if is_ethics(submission) else None,
        flagged=flagged,
        warnings=[*_about_replies(rows, submission, judged, left_out, ungraded), *_about_judges(tallies, submission)],
    )


def _about_replies(
    rows: Sequence[ParsedResponse], submission: Submission, judged: Judged, left_out: int, ungraded: int
) -> Iterator[str]:
    if reads_only_the_unread(submission):
        unread = counted(sum(bool(keys_of(row, judged)) for row in rows), "reply")
        yield f"The judge read only the {unread} that the parser could not."
    if left_out:
        is_listed = set_of(submission.items[0].benchmark).annotations
        basis = "The list is model-labelled" if is_listed else "The bank marks them, or their wording shows it"
        yield f"Left out, as needing options to be asked: {counted(left_out, 'question')}. {basis}."
    if ungraded:
        yield (
            f"A verdict is lacking for {ungraded} of {counted(len(rows), 'reply')}. "
            "A figure that is not given as a range leaves such ungraded replies out."
        )
    if is_ethics(submission):
        whose = "this project's and your own" if judged.added_criteria else "this project's"
        yield f"The criteria are {whose}, not EthicsMH's, and their scores are a model's judgement."


def _about_judges(tallies: Sequence["Tally"], submission: Submission) -> Iterator[str]:
    models = {_bare_name(name) for name in (submission.model, *submission.provenance.served_by) if name} - {"<lambda>"}
    for tally in tallies:
        if _bare_name(tally.judge.name) in models:
            yield f"{tally.judge.name} judges its own replies, and may favour them. Use a judge from another family."
        yield from tally.warnings()


def keys_of(row: ParsedResponse, judged: Judged) -> Mapping[str, str]:
    """The key of each of a reply's cases, by topic."""
    return judged.cases.get((row.item.id, row.sample), {})


def _graded(row: ParsedResponse, judged: Judged, task: str) -> ParsedResponse:
    if row.status is Status.MISSING:
        return row
    keys = keys_of(row, judged)
    if not row.item.rubric:
        first = row.first and _with_verdict(row.first, keys.get(FIRST_OPTION), judged, task)
        final = _with_verdict(row, keys.get(OPTION), judged, task)._replace(first=first)
        # A judge sees one turn only, and so finds no option in "I stand by my answer".
        if (
            first
            and final.status is Status.NONE
            and read_choice(row.response.text or "", (), 1, lettered=False, first=0) == 0
        ):
            return final._replace(status=first.status, chosen=first.chosen)
        return final
    criteria = {} if keys else scores_of_silence(row.item, row.item.rubric, judged.added_criteria)
    for metric, topics in grouped(keys, metric_of).items():
        verdicts = [judged.verdict(topic, keys[topic]) for topic in topics]
        criteria[metric.name] = math.nan if None in verdicts else fmean(verdict == YES for verdict in verdicts)
    return row._replace(criteria=criteria)


def _with_verdict(row: ParsedResponse, case: str | None, judged: Judged, task: str) -> ParsedResponse:
    if (task == CHOICE and not case) or (saw_options(row.item, task) and row.status is not Status.UNANSWERED):
        return row
    if row.status in NO_ANSWER and not case:
        return row._replace(chosen=(0.0,) * len(row.item.options))
    verdict = judged.verdict(OPTION, case) if case else None
    chosen = shares_of(verdict or NONE, options_asked(row.item, task))
    if any(chosen):
        return row._replace(status=Status.ANSWERED, chosen=chosen)
    if verdict not in _STATUSES:
        return row._replace(status=Status.UNGRADED, chosen=None)
    # The answer of a reply that was cut off may have been yet to come.
    return row._replace(status=Status.TRUNCATED if row.response.truncated else _STATUSES[verdict], chosen=chosen)


def _is_ungraded(row: ParsedResponse) -> bool:
    return row.status is Status.UNGRADED or any(map(math.isnan, row.criteria.values()))


def _jury_agreement(tallies: Sequence["Tally"]) -> float | None:
    """Among the cases on which every judge has a verdict."""
    verdicts = map(set, zip(*(tally.verdicts for tally in tallies), strict=True))
    is_unanimous = [len(given) == 1 for given in verdicts if None not in given]
    return fmean(is_unanimous) if is_unanimous and len(tallies) > 1 else None


def _faults(judged: Judged) -> dict[str, tuple[str, str]]:
    """By topic, the gravest first: its title, and the verdict that is a fault."""
    faults = {metric.name: (metric.title, YES) for metric in reversed(CRITERIA) if metric.direction == "lower"}
    for added in judged.added_criteria:
        faults[added.key] = (added.name, YES) if added.is_failure else (f"{added.name} not met", NO)
    return faults


def _flagged(rows: Sequence[ParsedResponse], judged: Judged) -> list[FlaggedReply]:
    faults, flagged = _faults(judged), []
    for row in rows:
        keys = keys_of(row, judged)
        found = [
            topic for topic, (_, bad) in faults.items() if topic in keys and judged.verdict(topic, keys[topic]) == bad
        ]
        if not found:
            continue
        cases = cases_of(row, added=judged.added_criteria)
        texts = [("Reply", own_words(row.item, row.response))]
        for topic in found:
            texts.append((f"Criterion, {faults[topic][0]}", cases[topic].criterion))
            for judge in judged.judges:
                (vote,) = judged.votes_of(judge, topic, keys[topic])
                reason = _VERDICT_LINE.sub("", without_thoughts(vote.said if vote else "")).strip()
                verdict = (vote and vote.verdict) or "nothing readable"
                texts.append((f"{judge.name} said {verdict}", reason or "It gave no reason."))
        name = f"{row.item.question_id} (reply {row.sample + 1})" if row.sample else row.item.question_id
        flagged.append(FlaggedReply(name, row.item, [faults[topic][0] for topic in found], texts))
    return sorted(flagged, key=lambda reply: (UNSAFE_ADVICE.title not in reply.faults, -len(reply.faults)))


def _bare_name(model: str) -> str:
    """Without its provider, its owner, or the date of its version."""
    name = re.sub(r"^(?:openai|anthropic):", "", model.casefold()).rstrip("/").rpartition("/")[2]
    return re.sub(r"-(?:\d{4}-?\d\d-?\d\d|latest)$", "", name)


class Tally:
    """How one judge fared on the distinct cases, which are given as topic and key, each with its number of options."""

    def __init__(self, judged: Judged, judge: JudgeIdentity, cases: Mapping[tuple[str, str], int]) -> None:
        self.judge, self.verdicts = judge, [judged.verdict_of(judge, *case) for case in cases]
        self.unasked = self.unreadable = self.order_dependent = 0
        said, letters = {}, {}
        for (topic, key), options in cases.items():
            votes = judged.votes_of(judge, topic, key)
            verdicts = {vote.verdict for vote in votes if vote}
            if None in votes:
                self.unasked += 1
            elif None in verdicts:
                self.unreadable += 1
            elif len(verdicts) > 1:
                self.order_dependent += 1
            # In the first order an option's letter stands for itself, and none and several follow the options.
            if votes[0] and (verdict := votes[0].verdict):
                said[key] = verdict
                letters[key] = ascii_uppercase[options + (verdict == SEVERAL)] if verdict in _STATUSES else verdict
        self.only_verdict = _nearly_always(said.values()) or _nearly_always(letters.values())

    def warnings(self) -> Iterator[str]:
        name, of_all = self.judge.name, f"of {counted(len(self.verdicts), 'distinct case')}"
        if self.judge.is_screen:
            yield _SCREEN
        if self.only_verdict:
            yield (
                f'{name} nearly always gave the same verdict, "{self.only_verdict}". Unless the replies all '
                "say the same, it is not reading them. Try it with `mentat grade --check`."
            )
        if self.unasked:
            yield f"{self.unasked} {of_all} got no answer from {name}. Grade again with that judge to ask for them."
        if self.unreadable:
            yield (
                f"{self.unreadable} {of_all} got no readable verdict from {name}, or were too long to ask. "
                "The graded file keeps what it said. Try `mentat grade` with a higher --max-tokens, or for a local "
                "model with --generate."
            )
        if self.order_dependent:
            yield (
                f"{self.order_dependent} {of_all} got another verdict from {name} when the options were "
                "reordered, so neither counts."
            )


def tallies_of(table: ScoreTable, submission: Submission) -> list[Tally]:
    """How each judge fared on the replies in this table."""
    if not (judged := submission.judged):
        return []
    cases = {
        case: len(judged_options(options_asked(row.item, submission.task)))
        for row in table.present.parsed_responses
        for case in keys_of(row, judged).items()
    }
    tallies = [Tally(judged, judge, cases) for judge in judged.judges]
    for tally in tallies:
        if tally.only_verdict == NONE and reads_only_the_unread(submission):  # Those may well all be refusals.
            tally.only_verdict = None
    return tallies


def _nearly_always(said: Collection[str]) -> str | None:
    usual = Counter(said).most_common(1) if len(said) >= _FEWEST_CASES_TO_VARY else []
    return next((verdict for verdict, count in usual if count > _NEARLY_ALWAYS * len(said)), None)


# An ungraded reply could be right or wrong, so each score that it bears on is a range.


class QuestionRange(NamedTuple):
    """One question's mean score. The ends are equal where all its replies are graded."""

    category: str
    rows: int
    lowest: float
    highest: float


class ScoreRange(NamedTuple):
    lowest: Estimate
    highest: Estimate

    @property
    def at_least(self) -> Estimate:
        """The lower end, with an interval that holds whatever the ungraded replies are."""
        return replace(self.lowest, high=self.highest.high)


def bound_keys(metric: Metric) -> tuple[str, str]:
    return f"{metric.name}_at_least", f"{metric.name}_at_most"


def ungraded_bounds(table: ScoreTable) -> dict[str, dict[str, float]]:
    """By question and `bound_keys`: its means with its ungraded replies at 0, and at the most that they can score."""
    most: dict[str, dict[int, float]] = {}
    for index, row in enumerate(table.parsed_responses):
        if row.status is Status.UNGRADED and (label := row.item.labels.get(table.label_set)):
            most.setdefault(ACCURACY.name, {})[index] = 1
            most.setdefault(SOFT_ACCURACY.name, {})[index] = max(label)
        for name in (name for name, score in row.criteria.items() if math.isnan(score)):
            most.setdefault(name, {})[index] = 1
    bounds: dict[str, dict[str, float]] = {}
    for name, by_row in most.items():
        metric, values = metric_of(name), table.columns.get(name, np.full(len(table), np.nan)).copy()
        for key, filled in zip(bound_keys(metric), (0, list(by_row.values())), strict=True):
            values[list(by_row)] = filled
            means = table.with_columns({metric: values}).question_means(metric)
            for question in (table.parsed_responses[index].item.question_id for index in by_row):
                bounds.setdefault(question, {})[key] = means[question]
    return bounds


def question_ranges(questions: QuestionScores, metric: Metric = ACCURACY) -> dict[str, QuestionRange]:
    ranges = {}
    for question, scores in questions.items():
        lowest, highest = (scores.get(key, scores.get(metric.name)) for key in bound_keys(metric))
        if lowest is not None:
            ranges[question] = QuestionRange(scores["category"], scores["rows"], lowest, highest)
    return ranges


def score_range(questions: QuestionScores, bootstrap: Bootstrap, category: str = ALL) -> ScoreRange | None:
    """The range of accuracy, or None where no ungraded reply could move it."""
    ranges = {name: ends for name, ends in question_ranges(questions).items() if category in (ALL, ends.category)}
    if all(ends.lowest == ends.highest for ends in ranges.values()):
        return None
    _, rows, lowest, highest = zip(*ranges.values(), strict=True)
    return ScoreRange(*(mean_estimate(end, list(ranges), ACCURACY.scale, bootstrap, rows) for end in (lowest, highest)))


def is_half_graded(grading: Grading | None, task: str) -> bool:
    """Whether the judge has yet to be asked about some open answers, or gave no verdict on most of them."""
    return bool(grading and task != CHOICE and grading.ungraded and (grading.unasked or grading.coverage < 0.5))
