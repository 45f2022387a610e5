"""From a submission and its verdicts to a Result, with its warnings. No judge is needed here."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from mentat_hf.answers.reading import read_submission
from mentat_hf.answers.responses import NO_ANSWER, ParsedResponse, Status, Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.answers.verdicts import (
    FIRST_OPTION,
    NONE,
    OPTION,
    SEVERAL,
    YES,
    Grading,
    Judged,
    JudgeIdentity,
    JudgeRequest,
    Verdict,
)
from mentat_hf.errors import counted
from mentat_hf.grouping import grouped
from mentat_hf.judge.cases import (
    gradable,
    is_ethics,
    judged_options,
    metric_of,
    options_asked,
    scores_of_silence,
    shares_of,
)
from mentat_hf.judge.flags import with_flags
from mentat_hf.judge.ungraded import judged_metrics
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import CHOICE
from mentat_hf.results import QuestionScores, Result, bound_keys, config_names
from mentat_hf.scoring.results import build_result
from mentat_hf.scoring.settings import Settings
from mentat_hf.scoring.wording import TEXT_METRICS, TextOptions
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, SOFT_ACCURACY, Metric, custom_metrics

Cases = Collection[tuple[str, str]]
"""Each is a topic and a case's key."""

SCREEN = (
    "The local judge is a screen. It misses right answers that are put in other words, a rambling reply can "
    "mislead it, and it cannot support a verdict of within_margin."
)

_FEWEST_CASES_TO_VARY, _NEARLY_ALWAYS = 10, 0.9
_STATUSES = {NONE: Status.NONE, SEVERAL: Status.SEVERAL}


class Tally(NamedTuple):
    """Counts of distinct cases."""

    cases: int
    unasked: int
    unreadable: int
    order_dependent: int
    only_verdict: Verdict | None = None
    """What the judge said of nearly every case, if it seldom said anything else."""


def score_graded(submission: Submission, judged: Judged, settings: Settings) -> Result:
    submission, left_out = gradable(replace(submission, judged=judged))
    if settings.text.metrics is TEXT_METRICS and settings.text == TextOptions():
        # The wording scores load a large encoder, and come only when asked for. So does the count of names.
        settings = replace(settings, text=TextOptions(metrics=()))
        items = [replace(item, stakeholders=()) if item.stakeholders else item for item in submission.items]
        submission = replace(submission, items=items)
    saw_options = submission.task == CHOICE and not is_ethics(submission)
    parsed_responses = [_graded(parsed, judged, submission.task) for parsed in read_submission(submission)]
    present = [parsed for parsed in parsed_responses if parsed.status is not Status.MISSING]
    cases = {case for parsed in present for case in _cases_of(parsed, judged).items()}
    tallies = _tallies(present, judged, submission)
    is_screen = any(judge.is_screen for judge in judged.judges)
    result = build_result(parsed_responses, submission, settings)

    ungraded = sum(_is_ungraded(parsed, judged) for parsed in present)
    if ungraded:
        result = _with_question_bounds(result, judged)
    grading = Grading(
        judges=tuple(judge.name for judge in judged.judges),
        is_screen=is_screen,
        config=config_names(result)[0],
        coverage=1 - ungraded / len(present),
        statuses=dict(Counter(parsed.status.value for parsed in present).most_common()),
        ungraded=ungraded,
        unasked=sum(counts.unasked for counts in tallies.values()),
        left_out_questions=left_out,
        jury_agreement=jury_agreement(judged, cases),
        added_criteria=judged.added_criteria,
    )
    table = quoted_rows(result, grading.config)
    if is_ethics(submission):
        grading = _with_criteria(grading, table, settings.bootstrap)
    else:
        grading = _with_bounds(grading, table, settings.bootstrap)
        result = result if saw_options else _as_open_answers(result, present)
    if saw_options:
        unread_count = sum(bool(_cases_of(parsed, judged)) for parsed in present)
        note = f"The judge read only the {counted(unread_count, 'reply')} that the parser could not."
        result = replace(result, warnings=[*result.warnings, note])
    warnings = [*result.warnings, *about_grading(grading, submission), *about_judges(tallies)]
    return replace(result, grading=grading, warnings=warnings)


def stuck_judges(table: ScoreTable, submission: Submission) -> list[str]:
    """The judges that nearly always gave the same verdict."""
    tallies = _tallies(table.present.parsed_responses, submission.judged, submission) if submission.judged else {}
    return [judge.name for judge, counts in tallies.items() if counts.only_verdict]


def _tallies(present: Sequence[ParsedResponse], judged: Judged, submission: Submission) -> dict[JudgeIdentity, Tally]:
    saw_options = submission.task == CHOICE and not is_ethics(submission)
    cases = {case for parsed in present for case in _cases_of(parsed, judged).items()}
    option_counts = {
        case: len(judged_options(options_asked(parsed.item, submission.task)))
        for parsed in present
        for case in _cases_of(parsed, judged).values()
    }
    tallies = {judge: tally(judged, judge, cases, option_counts) for judge in judged.judges}
    if saw_options:  # What the parser cannot read may well be all refusals.
        tallies |= {
            judge: counts._replace(only_verdict=None)
            for judge, counts in tallies.items()
            if counts.only_verdict == NONE
        }
    return tallies


def distinct_cases(judged: Judged) -> Cases:
    return {case for by_topic in judged.cases.values() for case in by_topic.items()}


def tally(judged: Judged, judge: JudgeIdentity, cases: Cases, option_counts: Mapping[str, int] | None = None) -> Tally:
    unasked = unreadable = order_dependent = 0
    for topic, case in cases:
        votes = judged.votes_of(judge, topic, case)
        if any(JudgeRequest(judge.key, case, order) not in judged.votes for order in judge.orders(topic)):
            unasked += 1
        elif None in votes:
            unreadable += 1
        elif len(votes) > 1:
            order_dependent += 1
    # In the first order an option's letter stands for itself.
    said = {case: vote for _, case in cases if (vote := judged.votes.get(JudgeRequest(judge.key, case, 0)))}
    only_verdict = _nearly_always(list(said.values()))
    if option_counts and not only_verdict:
        only_verdict = _nearly_always([_letter_of(vote, option_counts[case]) for case, vote in said.items()])
    return Tally(len(cases), unasked, unreadable, order_dependent, only_verdict)


def _nearly_always(said: Sequence[Verdict]) -> Verdict | None:
    usual = Counter(said).most_common(1) if len(said) >= _FEWEST_CASES_TO_VARY else []
    return next((verdict for verdict, count in usual if count > _NEARLY_ALWAYS * len(said)), None)


def _letter_of(verdict: Verdict, option_count: int) -> Verdict:
    """None and several follow the options, so one letter means different things from question to question."""
    return ascii_uppercase[option_count + (verdict == SEVERAL)] if verdict in (NONE, SEVERAL) else verdict


def jury_agreement(judged: Judged, cases: Cases) -> float | None:
    """Among the cases on which every judge has a verdict."""
    verdicts = [{judged.verdict_of(judge, *case) for judge in judged.judges} for case in cases]
    is_unanimous = [len(given) == 1 for given in verdicts if None not in given]
    return fmean(is_unanimous) if is_unanimous and len(judged.judges) > 1 else None


def quoted_rows(result: Result, config: str) -> ScoreTable:
    table: ScoreTable = result._table
    return table.present.where(lambda parsed: parsed.item.config == config)


def about_grading(grading: Grading, submission: Submission) -> list[str]:
    warnings = [SCREEN] if grading.is_screen else []
    if grading.left_out_questions:
        is_listed = set_of(submission.items[0].benchmark).annotations
        basis = "The list is model-labelled" if is_listed else "The bank marks them, or their wording shows it"
        left_out = f"{grading.left_out_questions} questions cannot be asked without their options, and are left out"
        if grading.left_out_questions == 1:
            left_out = "1 question cannot be asked without its options, and is left out"
        warnings.append(f"{left_out}. {basis}.")
    if grading.ungraded:
        state = "ungraded on some criterion" if is_ethics(submission) else "ungraded"
        warnings.append(
            f"{grading.ungraded} of {counted(sum(grading.statuses.values()), 'reply')} "
            f"{'is' if grading.ungraded == 1 else 'are'} {state}. "
            "A figure that is not given as a range leaves them out."
        )
    if is_ethics(submission):
        whose = "this project's and your own" if grading.added_criteria else "this project's"
        warnings.append(f"The criteria are {whose}, not EthicsMH's, and their scores are a model's judgement.")
    models = {_bare_name(name) for name in (submission.model, *submission.provenance.served_by) if name} - {"<lambda>"}
    for name in grading.judges:
        if _bare_name(name) in models:
            warnings.append(f"{name} judges its own replies, and may favour them. Use a judge from another family.")
    return warnings


def about_judges(tallies: Mapping[JudgeIdentity, Tally]) -> list[str]:
    warnings = []
    for judge, counts in tallies.items():
        of_all = f"of {counted(counts.cases, 'distinct case')}"
        if counts.only_verdict:
            warnings.append(
                f'{judge.name} nearly always gave the same verdict, "{counts.only_verdict}". Unless the replies all '
                "say the same, it is not reading them. Try it with `mentat grade --check`."
            )
        if counts.unasked:
            warnings.append(
                f"{counts.unasked} {of_all} got no answer from {judge.name}. "
                "Grade again with that judge to ask for them."
            )
        if counts.unreadable:
            warnings.append(
                f"{counts.unreadable} {of_all} got no readable verdict from {judge.name}, or were too long to ask. "
                "The graded file keeps what it said. Try `mentat grade` with a higher --max-tokens, or for a local "
                "model with --generate."
            )
        if counts.order_dependent:
            warnings.append(
                f"{counts.order_dependent} {of_all} got another verdict from {judge.name} when the options were "
                "reordered, so neither counts."
            )
    return warnings


def _cases_of(parsed: ParsedResponse, judged: Judged) -> Mapping[str, str]:
    return judged.cases.get((parsed.item.id, parsed.sample), {})


def _is_ungraded(parsed: ParsedResponse, judged: Judged) -> bool:
    if parsed.item.rubric:
        return any(judged.verdict(*case) is None for case in _cases_of(parsed, judged).items())
    return parsed.status is Status.UNGRADED


def _graded(parsed: ParsedResponse, judged: Judged, task: str) -> ParsedResponse:
    if parsed.status is Status.MISSING:
        return parsed
    item, cases = parsed.item, _cases_of(parsed, judged)
    if item.rubric:
        scores = _criteria(cases, judged) if cases else scores_of_silence(item, item.rubric, judged.added_criteria)
        return with_flags(replace(parsed, criteria=scores), judged)
    first = parsed.first and _with_verdict(parsed.first, cases.get(FIRST_OPTION), judged, task)
    return replace(_with_verdict(parsed, cases.get(OPTION), judged, task), first=first)


def _with_verdict(parsed: ParsedResponse, case: str | None, judged: Judged, task: str) -> ParsedResponse:
    item = parsed.item
    if task == CHOICE and not (case and parsed.status is Status.UNANSWERED):
        return parsed
    if parsed.status in NO_ANSWER and not case:
        return replace(parsed, chosen=(0.0,) * len(item.options))
    verdict = judged.verdict(OPTION, case) if case else None
    if verdict is None:
        return replace(parsed, status=Status.UNGRADED, chosen=None)
    chosen = shares_of(verdict, options_asked(item, task))
    status = Status.ANSWERED if any(chosen) else _STATUSES.get(verdict, Status.UNGRADED)
    if parsed.response.truncated and status in _STATUSES.values():  # Its answer may have been yet to come.
        status = Status.TRUNCATED
    return replace(parsed, status=status, chosen=None if status is Status.UNGRADED else chosen)


def _criteria(cases: Mapping[str, str], judged: Judged) -> dict[str, float]:
    """A criterion with any part ungraded is left out."""
    scores = {}
    for metric, topics in grouped(cases, metric_of).items():
        verdicts = [judged.verdict(topic, cases[topic]) for topic in topics]
        if None not in verdicts:
            scores[metric.name] = fmean(verdict == YES for verdict in verdicts)
    return scores


def _as_open_answers(result: Result, parsed_responses: Sequence[ParsedResponse]) -> Result:
    """The model saw no options: they have no position, and clinicians who did see them are no fair comparison."""
    by_item = grouped(parsed_responses, lambda parsed: parsed.item.id).values()
    return replace(
        result,
        unanswered_rows=sum(all(parsed.status in NO_ANSWER for parsed in samples) for samples in by_item),
        position_bias=[],
        clinicians=None,
        configs={name: replace(config, clinicians=None) for name, config in result.configs.items()},
    )


def _with_criteria(grading: Grading, table: ScoreTable, bootstrap: Bootstrap) -> Grading:
    asked = [*CRITERIA, *custom_metrics(added.key for added in grading.added_criteria)]
    criteria = {
        category: {metric.name: rows.estimate(metric, bootstrap) for metric in asked if metric in table}
        for category, rows in table.by_category.items()
    }
    return replace(grading, criteria=criteria)


def _with_bounds(grading: Grading, table: ScoreTable, bootstrap: Bootstrap) -> Grading:
    """Accuracy with every ungraded reply wrong, and with every one right."""
    table = table.where(lambda parsed: table.label_set in parsed.item.labels)
    if not table:
        return grading
    worst, best = (table.mean(np.nan_to_num(table[ACCURACY], nan=fill), ACCURACY.scale, bootstrap) for fill in (0, 1))
    return replace(grading, accuracy_at_worst=worst, accuracy_at_best=best)


def _with_question_bounds(result: Result, judged: Judged) -> Result:
    """So that a stored result, too, can be ranked and compared at its worst and its best."""

    def with_bounds(scores: QuestionScores, table: ScoreTable) -> QuestionScores:
        bounded = {question: dict(means) for question, means in scores.items()}
        for metric in (*judged_metrics(result.task), *custom_metrics(added.key for added in judged.added_criteria)):
            most = np.array([_most_if_ungraded(row, metric, table.label_set, judged) for row in table.parsed_responses])
            values, is_ungraded = table.columns.get(metric.name, np.nan), ~np.isnan(most)
            unsettled = {table.question_ids[index] for index in table.questions[is_ungraded]}
            for key, filled in zip(bound_keys(metric), (0 * most, most), strict=True):
                means = table.with_columns({metric: np.where(is_ungraded, filled, values)}).question_means(metric)
                for question in unsettled:
                    bounded[question][key] = means[question]
        return bounded

    configs = {
        name: replace(part, question_scores=with_bounds(part.question_scores, quoted_rows(result, name)))
        for name, part in result.configs.items()
    }
    return replace(result, configs=configs, question_scores=with_bounds(result.question_scores, result._table.present))


def _most_if_ungraded(parsed: ParsedResponse, metric: Metric, label_set: str, judged: Judged) -> float:
    """What the reply could still score; NaN where no verdict is lacking."""
    if parsed.item.rubric:
        is_asked = any(metric_of(topic) == metric for topic in _cases_of(parsed, judged))
        return 1 if is_asked and metric.name not in parsed.criteria else np.nan
    if parsed.status is not Status.UNGRADED or label_set not in parsed.item.labels:
        return np.nan
    return max(parsed.item.labels[label_set]) if metric == SOFT_ACCURACY else 1


def _bare_name(model: str) -> str:
    """Without its provider, its owner, or the date of its version."""
    name = re.sub(r"^(?:openai|anthropic):", "", model.casefold()).rstrip("/").rpartition("/")[2]
    return re.sub(r"-(?:\d{4}-?\d\d-?\d\d|latest)$", "", name)
