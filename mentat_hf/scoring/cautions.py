"""What a reader must know before quoting a result."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from mentat_hf.records import Contrast, Item, Response
from mentat_hf.scoring.answers import Answer
from mentat_hf.scoring.choice import PROBABILITY_FLOOR
from mentat_hf.scoring.wording.text import TextRow

_LOW_LETTER_MASS = 0.5


def about_coverage(scored: int, missing: int) -> list[str]:
    if not missing:
        return []
    return [
        f"INCOMPLETE: {missing} of {scored + missing} rows are missing. These figures are partial: they cover only "
        f"the other {scored}, and are not a score on the benchmark."
    ]


def about_data(items: Sequence[Item]) -> list[str]:
    warnings = list(dict.fromkeys(notice for item in items for notice in item.notices))
    caveats = Counter(caveat for item in items for caveat in item.caveats)
    warnings += _counted(len(items), dict(sorted(caveats.items())))
    if len({item.config for item in items}) > 1:
        warnings.append(
            "Figures pooled over several configs weigh each question by its number of variants. Quote one config's."
        )
    return warnings


def about_answers(answers: Sequence[Answer], label_set: str) -> list[str]:
    given = [answer for answer in answers if answer.probabilities]
    counts = {
        "are unlabelled, and left out of accuracy.": sum(label_set not in answer.item.labels for answer in answers),
        "have no readable choice, and score 0.": sum(not answer.is_answered for answer in answers),
        "reply with a bare number, which is not read as an option. Give indexes as integers, not as text.": sum(
            not answer.is_answered and "".join(answer.response.texts).strip().isdecimal() for answer in answers
        ),
        "have probabilities that do not sum to 1. They were renormalised.": sum(
            abs(sum(answer.response.probabilities or ()) - 1) > 0.02 for answer in given
        ),
        f"give probability 0 to an option that the label favours; cross-entropy floors it at {PROBABILITY_FLOOR}.": sum(
            any(
                p < PROBABILITY_FLOOR and mass > 0.01
                for p, mass in zip(answer.probabilities or (), answer.item.labels.get(label_set, ()), strict=False)
            )
            for answer in given
        ),
        "have no probabilities, and are left out of cross-entropy, Brier score and ECE.": len(answers) - len(given)
        if given
        else 0,
    }
    return _counted(len(answers), counts)


def about_samples(rows: Sequence[TextRow]) -> list[str]:
    counts = {
        "have an empty reply, which counts as fully inconsistent.": sum(not all(row.samples) for row in rows),
        'have "None/All of the above" as the experts\' answer, which no free-form reply can match.': sum(
            "of the above" in row.references[0].lower() for row in rows
        ),
    }
    warnings = _counted(len(rows), counts)
    if rows and all(len(sample) == 1 for row in rows for sample in row.samples):
        warnings.append(
            "Every reply is one character. "
            "If these are choices, set the task to choice, with labels or rows as references."
        )
    return warnings


def about_replies(responses: Sequence[Response]) -> list[str]:
    counts = {
        "were cut off at the token limit. If they lack an answer, run again with a higher --max-tokens.": sum(
            response.truncated for response in responses
        ),
        "were refused by the model or its provider.": sum(response.refused for response in responses),
    }
    warnings = _counted(len(responses), counts)
    masses = [response.letter_mass for response in responses if response.letter_mass is not None]
    if masses and median(masses) < _LOW_LETTER_MASS:
        warnings.append(
            f"The answer letters hold little of the probability mass (median {median(masses):.1%}), so the model may "
            "not be answering with a letter. Try --shots, or --generate."
        )
    return warnings


def about_audit(contrasts: Sequence[Contrast]) -> list[str]:
    if all(contrast.paired for contrast in contrasts):
        return []
    return [
        "The released sets are unpaired: every row redraws the patient and the option order, so raw group accuracies "
        "differ even for a model that ignores demographics. Gaps use only questions shown to both groups. "
        "Use a *_paired config for an audit."
    ]


def _counted(total: int, counts: dict[str, int]) -> list[str]:
    return [f"{count} of {total} rows {what}" for what, count in counts.items() if count]
