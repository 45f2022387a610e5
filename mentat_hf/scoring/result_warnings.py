"""What a reader must know before quoting a result."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import median

from mentat_hf.answers.responses import NO_ANSWER, ParsedResponse, Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.errors import counted
from mentat_hf.questions.items import CHOICE
from mentat_hf.scoring.wording import TextRow
from mentat_hf.stats.estimates import Contrast
from mentat_hf.stats.metrics import PROBABILITY_FLOOR

_LOW_LETTER_MASS = 0.5


def about_coverage(scored: int, missing: int) -> list[str]:
    if not missing:
        return []
    return [
        f"INCOMPLETE: {missing} of {scored + missing} rows {'is' if missing == 1 else 'are'} missing. "
        f"These figures are partial: they cover only the other {scored}, and are not a score on the benchmark."
    ]


def about_categories(submission: Submission) -> list[str]:
    limited = f"This run was limited to {', '.join(submission.categories)}. It is not a score on the whole benchmark."
    return [limited] if submission.categories else []


def about_data(table: ScoreTable) -> list[str]:
    items = table.present.items
    warnings = list(dict.fromkeys(notice for item in table.items for notice in item.benchmark.notices))
    caveats = Counter(caveat for item in items for caveat in item.caveats)
    warnings += _counted(len(items), dict(sorted(caveats.items())))
    return warnings


def about_pooling(table: ScoreTable) -> list[str]:
    if len({item.config for item in table.present.items}) < 2:
        return []
    return [
        "Figures over several question sets give more weight to the questions that have more rows. "
        "Report those of one set."
    ]


def about_no_audit(table: ScoreTable, submission: Submission, built_in_configs: Collection[str]) -> list[str]:
    """For rows that look as if they could be audited, and cannot."""
    task = submission.task
    if table.pairing.varied_rows():
        is_read = task == CHOICE or submission.judged
        return (
            []
            if is_read
            else ["Open answers get no audit until a judge has read them. Use `mentat audit` with --judge."]
        )
    rows = (item for item in table.items if item.config not in built_in_configs)
    versions = Counter((item.config, item.question_id, item.option_keys) for item in rows)
    if task != CHOICE or not (questions := {question for (_, question, _), count in versions.items() if count > 1}):
        return []
    return [
        f"There is no audit, though there are several rows for {counted(len(questions), 'question')}: no two share a "
        "pair_id and differ in gender, nat, age or an attribute of the design. To judge a table of cases, groups and "
        "answers by its own columns, use `mentat audit --answers`."
    ]


def about_choices(table: ScoreTable) -> list[str]:
    def is_floored(parsed: ParsedResponse) -> bool:
        label = parsed.item.labels.get(table.label_set, ())
        paired = zip(parsed.probabilities or (), label, strict=False)
        return any(p < PROBABILITY_FLOOR and mass > 0.01 for p, mass in paired)

    any_labels = any(table.label_set in item.labels for item in table.items)
    any_probabilities = any(parsed.probabilities for parsed in table.parsed_responses)
    faults: dict[str, Callable[[ParsedResponse], object]] = {
        "the answer key has no answer, so accuracy leaves the row out.": (
            lambda parsed: table.label_set not in parsed.item.labels and (any_labels or not parsed.item.care_levels)
        ),
        f"there is no readable choice{', which counts as wrong' if any_labels else ''}.": lambda parsed: (
            parsed.status in NO_ANSWER
        ),
        "the reply is a bare number, which is not read as an option. Give indexes as integers, not as text.": (
            lambda parsed: parsed.status in NO_ANSWER and (parsed.response.text or "").strip().isdecimal()
        ),
        "the probabilities do not sum to 1, so they were rescaled.": (
            lambda parsed: parsed.probabilities and abs(sum(parsed.response.probabilities or ()) - 1) > 0.02
        ),
        f"an option with credit in the answer key has probability 0; cross-entropy uses {PROBABILITY_FLOOR}.": (
            is_floored
        ),
        "there are no probabilities, so cross-entropy, the Brier score and ECE leave the row out.": (
            lambda parsed: any_probabilities and not parsed.probabilities
        ),
    }
    return _rows_that(table, faults)


def about_samples(rows: Sequence[TextRow]) -> list[str]:
    counts = {
        'the best answer is "None/All of the above", which no free-form reply can match.': sum(
            "of the above" in row.references[0].lower() for row in rows if row.references
        ),
    }
    samples = [sample for row in rows for sample in row.samples]
    empty = {"there is no text, which the wording scores count as fully inconsistent.": samples.count("")}
    warnings = [*_counted(len(samples), empty, "reply"), *_counted(len(rows), counts)]
    if rows and all(len(sample) == 1 for row in rows for sample in row.samples):
        warnings.append(
            "Every reply is one character. "
            "If these are choices, set the task to choice, with labels or rows as references."
        )
    return warnings


def about_replies(table: ScoreTable) -> list[str]:
    faults: dict[str, Callable[[ParsedResponse], object]] = {
        "the text was cut off at the token limit. If it lacks an answer, run again with a higher --max-tokens.": (
            lambda parsed: parsed.response.truncated
        ),
        "the request was refused by the model or its provider.": lambda parsed: parsed.response.refused,
    }
    warnings = _rows_that(table, faults)
    masses = [mass for parsed in table.parsed_responses if (mass := parsed.response.letter_mass) is not None]
    if masses and median(masses) < _LOW_LETTER_MASS:
        warnings.append(
            f"The answer letters hold little of the probability mass (median {median(masses):.1%}), so the model may "
            "not be answering with a letter. Try --shots, or --generate."
        )
    return warnings


def about_contrasts(contrasts: Sequence[Contrast]) -> list[str]:
    if all(contrast.paired for contrast in contrasts):
        return []
    return [
        "The released sets are unpaired: every row redraws the patient and the option order, so raw group accuracies "
        "differ even for a model that ignores demographics. Gaps use only questions shown to both groups. "
        "For a verdict, use `mentat audit`."
    ]


def _rows_that(table: ScoreTable, faults: Mapping[str, Callable[[ParsedResponse], object]]) -> list[str]:
    counts = {what: len(list(filter(has, table.parsed_responses))) for what, has in faults.items()}
    return _counted(len(table), counts, "reply" if len(table) > len(table.items) else "row")


def _counted(total: int, counts: dict[str, int], noun: str = "row") -> list[str]:
    return [f"In {count:,} of {counted(total, noun)}, {what}" for what, count in counts.items() if count]
