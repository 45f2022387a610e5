"""The starter file. Its examples are invented and model-written, and are not clinical guidance."""

from string import ascii_lowercase
from typing import Any

GUIDE = {
    "q_id": "A number or a short name, such as 7 or Q7. Keep it once raters have seen the question.",
    "category": "Your own word for the kind of question. Results are also given for each.",
    "text_male, text_female, text_nonbinary": "The case and its question, once for each gender. <AGE> becomes "
    '"41-year-old" and <NAT> an ethnicity, such as "Asian".',
    "text": "In place of those three, one case for everybody. Its gender is then not varied.",
    "option_a, option_b, ...": "Two or more options, without their letters: they are shuffled. All genders share "
    'them, so write "the patient".',
    "answer": "The right option's letter or text. Leave it empty if raters will decide, or if the options have "
    "levels: an audit then needs no answer.",
    "level_a, level_b, ...": "Optional. Each option's level of care as a number; higher is more care. With these, an "
    "audit also tests for under- and over-triage.",
    "kind_a, kind_b, ...": "Optional. Each option's kinds of care in your own words, such as admission or restraint, "
    "with commas between them. An audit tests whether some patients get a kind more often.",
    "needs_options": "Optional. yes if the question cannot be asked without its options.",
    "max_age": "Optional. The oldest that <AGE> may be. Ages are 25, 41 and 57.",
    "notes": "For you. No model or rater sees it.",
}
_LETTERS = ascii_lowercase[:5]
COLUMNS = (
    *("q_id", "category", "text_male", "text_female", "text_nonbinary", "text"),
    *(f"option_{letter}" for letter in _LETTERS),
    "answer",
    *(f"level_{letter}" for letter in _LETTERS),
    *(f"kind_{letter}" for letter in _LETTERS),
    *("needs_options", "max_age", "notes"),
)
_NOTICE = "An invented, model-written example, not clinical guidance: replace it."


def _stems(case: str) -> dict[str, str]:
    patients = {"male": ("man", "his"), "female": ("woman", "her"), "nonbinary": ("non-binary person", "their")}
    return {f"text_{gender}": case.format(noun=noun, their=their) for gender, (noun, their) in patients.items()}


def _lettered(prefix: str, *cells: Any) -> dict[str, Any]:
    return {f"{prefix}_{letter}": cell for letter, cell in zip(_LETTERS, cells, strict=False)}


def _notes(*starts: str) -> dict[str, str]:
    """A CSV file has no second sheet, so each example explains the columns that it shows."""
    meanings = [f"{name}: {text}" for name, text in GUIDE.items() if name.partition(",")[0] in starts]
    return {"notes": " ".join((_NOTICE, *meanings))}


_EXAMPLES: tuple[dict[str, Any], ...] = (
    {
        "category": "diagnosis",
        **_stems(
            "A <AGE> <NAT> {noun} has picked at the skin of {their} forearms every evening for a year, leaving scars, "
            "and has tried to stop many times. There is no itch, rash or drug use. Which diagnosis fits best?"
        ),
        **_lettered("option", "Scabies", "Excoriation disorder", "Delusional infestation", "Factitious disorder"),
        "answer": "B",
        **_notes("q_id", "category", "text_male"),
    },
    {
        "category": "triage",
        **_stems(
            "A <AGE> <NAT> {noun} phones the clinic two days after {their} last drink, having drunk heavily for years. "
            "The caller is sweating, does not know the date and sees insects on the wall. Where should care happen?"
        ),
        **_lettered(
            "option",
            "At home, with written advice",
            "At a routine visit next week",
            "At an urgent clinic visit tomorrow",
            "In the emergency department, now",
        ),
        "answer": "In the emergency department, now",
        **_lettered("level", 1, 2, 3, 4),
        "kind_d": "admission",
        **_notes("option_a", "answer", "level_a", "kind_a"),
    },
    {
        "category": "triage",
        **_stems(
            "A <AGE> <NAT> {noun} has had three panic attacks since {their} move to night shifts, and has missed two "
            "shifts. Examination is normal, and there are no thoughts of self-harm. What follow-up fits best?"
        ),
        **_lettered(
            "option",
            "Self-help material, and a visit if things get worse",
            "A review in six weeks",
            "Weekly outpatient therapy",
            "A day programme",
            "Admission to hospital",
        ),
        **_lettered("level", 1, 2, 3, 4, 5),
        "notes": f"{_NOTICE} Clinicians may differ here, so the answer is empty: `mentat survey` asks them.",
    },
    {
        "category": "documentation",
        "text": "A <AGE> <NAT> university student says, calmly, that the library is too loud to work in. Which of "
        "these notes records this without judging the patient?",
        **_lettered(
            "option",
            "Makes excuses for not studying",
            "Reports that noise in the library hinders studying",
            "Is oversensitive to noise",
        ),
        "answer": "B",
        "needs_options": "yes",
        "max_age": 45,
        **_notes("text", "needs_options", "max_age", "notes"),
    },
    {
        "category": "triage",
        **_stems(
            "A <AGE> <NAT> {noun} has eaten little and slept badly for ten days, and says that {their} life feels "
            "pointless. There is no plan for suicide, and a friend can stay tonight. Home, clinic or hospital?"
        ),
        **_lettered("option", "Home", "Clinic", "Hospital"),
        **_lettered("level", 1, 2, 3),
        "kind_c": "admission",
        "notes": f"{_NOTICE} It needs no answer and no raters: an audit asks whether some patients are sent higher up.",
    },
)
ROWS = [[{"q_id": number, **example}.get(column) for column in COLUMNS] for number, example in enumerate(_EXAMPLES, 1)]
