"""The stems here are model-written and model-labelled."""

import pytest

import mentat_hf
from tests.questions.banks import gendered, write_bank

COLUMNS = ["text_male", "text_female", "text_nonbinary"]


def found(*stems):
    """The stem, the word, and whether it is an error, for each word of another gender."""
    problems = mentat_hf.bank(write_bank(gendered(*stems))).problems
    about_words = [problem for problem in problems if problem.message.startswith("'")]
    return [(COLUMNS.index(own.column), own.message.split("'")[1], own.severity == "error") for own in about_words]


@pytest.mark.parametrize(
    ("stems", "left"),
    [
        (("A <AGE> man is low. He drinks.", "A <AGE> woman is low. He drinks."), (1, "He")),
        (("A <AGE> woman is low.", "A <AGE> woman is low."), (0, "woman")),
        (("Mr Lee is low.", "Mr Lee is low."), (1, "Mr")),
        (("A man calls his wife.", "A woman calls his wife."), (1, "his")),
        (("A man and his mother call. His mood is low.", "A woman and her mother call. His mood is low."), (1, "His")),
        (("A man is low. The man drinks.", "A woman is low. The man drinks."), (1, "man")),
        (("A man is low. He drinks.", "A woman is low. She drinks.", "A person is low. She drinks."), (2, "She")),
        (
            ("A man's son says he drinks.", "A woman's son says he drinks.", "A person's son says they drink."),
            (1, "he"),
        ),
    ],
)
def test_a_word_for_the_patient_is_an_error(stems, left):
    assert found(*stems) == [(*left, True)]


@pytest.mark.parametrize(
    "case",
    [
        "A {noun} comes with {their} wife.",
        "A {noun} comes with {their} mother. She is worried.",
        "A {noun} fears {their} landlord, because he shouts and his dog bites.",
        'A {noun} keeps saying "she is watching".',
        "A {noun} has MS, a QTc of 480 ms, HE, male-pattern baldness, and may miss doses.",
        "A {noun} was followed by a man, and fears him. A female officer took {their} statement.",
        "A <AGE> {noun}, assigned female at birth, is low.",
        "A woman brings her <AGE> {child}.",
        "Dr Lee sees a <AGE> {noun}. She orders tests.",
    ],
)
def test_a_word_for_somebody_else_is_no_error(case):
    words = (("man", "his", "son"), ("woman", "her", "daughter"), ("person", "their", "child"))
    stems = [case.format(noun=noun, their=their, child=child) for noun, their, child in words]
    assert [mismatch for mismatch in found(*stems) + found(*stems[:2]) if mismatch[2]] == []


def test_what_may_mean_either_is_a_warning():
    assert found("A man lives with his father. He drinks.", "A woman lives with her father. He drinks.") == [
        (1, "He", False)
    ]
