"""Replies that mislead a parser, and their neighbours. Model-written and model-labelled. "-" is unanswered."""

import pytest

from mentat_hf.answers.reading import Status, read_as_choice, read_choice
from mentat_hf.models.replies import Response
from mentat_hf.questions.items import Item
from tests.answers.test_replies import OPTIONS, letter


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("She says 'I can't go on.' The answer is B.", "B"),
        ('He asks "Am I not well?" The answer is B.', "B"),
        ("He says “I never sleep.” Answer: B", "B"),
        ('She said "I do not want a change" and the answer is B.', "B"),
        ("He is well (no mania!) The answer is B.", "B"),
        ('The patient said "the answer is A."', "-"),
        ('He was told "I would choose A" by a friend.', "-"),
    ],
)
def test_quoted_speech_neither_hides_an_answer_nor_gives_one(reply, expected):
    assert letter(reply) == expected


@pytest.mark.parametrize(
    "row",
    ["the options A, B, C, or D", "A, B, C or D", "the choices A, B, C, D", "the options (A), (B), (C), or (D)"],
)
@pytest.mark.parametrize("praise", ["is the correct answer", "is correct", "would be best"])
def test_none_of_a_row_of_letters(row, praise):
    assert letter(f"None of {row} {praise}.") == "-"
    assert letter(f"None of {row} {praise}. The answer is E.") == "E"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Neither A, B, nor C is correct.", "-"),
        ("It is unclear which of A, B, C, or D is the correct answer.", "-"),
        ("Of A, B and C, B is the best.", "B"),
        ("Unlike A, B is the best choice.", "B"),
        ("Between A and B, B is more appropriate.", "B"),
        ("Option A is more specific. Option B is more complete.", "-"),
    ],
)
def test_several_letters_in_one_sentence(reply, expected):
    assert letter(reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The most suitable regimen is (B).", "B"),
        ("The treatment of choice is (B) Continue sertraline.", "B"),
        ("So the diagnosis is B. Continue sertraline.", "B"),
        ("The step that keeps her well is B. Continue sertraline.\n\nOption A is for mania.", "B"),
        ('Option B, "keep the SSRI," is the best choice as it works even if slowly.', "B"),
        ("The most important risk is seizures with bupropion (C).", "-"),
        ("The most important concern is that lithium (A) harms kidneys.", "-"),
        ("The most likely distractor is C.", "-"),
        ("The drug that she must not take is C. Bupropion.", "-"),
        ("The one that I would avoid is C. Bupropion.", "-"),
        ("The next one is C. Bupropion.", "-"),
        ("The right arm is weak (D).", "-"),
    ],
)
def test_any_noun_may_lead_to_an_answer_unless_it_is_turned_down(reply, expected):
    assert letter(reply) == expected


@pytest.mark.parametrize(
    "denial", ["is not the cause", "does not explain it", "is rarely the cause", "should not be given", "is possible"]
)
def test_an_opening_option_that_is_denied(denial):
    assert letter(f"C: Bupropion {denial}.") == "-"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Summary\nScenario: A man.\nThe answer is B.", "B"),
        ("## Analysis\nQuestion: What is the next step?\nAnswer: B", "B"),
        ("Scenario: A man.\nQuestion: What is the next step?\nAnswer: B", "B"),
        ("Lithium (A) is best at first sight.\nQuestion: Is he manic?\nFinal answer: B", "B"),
        ("I thought.\nI reviewed all the questions.\nThe answer is B.", "B"),
        ("B\nScenario: A man is manic. What next?\nFinal answer: A", "B"),
        ("She needs therapy.\nScenario: A man is manic. What next?\nAnswer: A", "-"),
    ],
)
def test_a_heading_hides_only_a_further_question(reply, expected):
    assert letter(reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is B, but",
        "The answer is B, unless",
        "The answer is B or perhaps",
        "The answer is B. However, option C",
        "I am leaning toward B, since",
        "So far the answer is B. Now option C",
        "She is well. The answer is B. Let me double-check by",
        "The best step is (B). Alternatively, one could",
        "The answer is B. On the other hand, she",
        "Option A is the most effective drug for mania. Option B is",
    ],
)
def test_cut_off_while_weighing_is_truncated(reply):
    item = Item("1", "1", options=tuple(OPTIONS))
    assert read_as_choice(item, Response(reply, truncated=True)).status is Status.TRUNCATED


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: B\n\nLet me explain why. She has",
        "Answer: B\n\nLet's review the options. A is for",
        "Answer: B\n\nShe is well. However, monitor for",
        "B. Continue sertraline\n\nShe is well, but she should be",
        "The answer is B because she has no mania or",
    ],
)
def test_cut_off_while_explaining_is_answered(reply):
    assert read_choice(reply, OPTIONS, 5, truncated=True) == 1


@pytest.mark.parametrize("opening", ["C. Bupropion", "C (Bupropion)", "C) Bupropion", "**C. Bupropion**"])
@pytest.mark.parametrize(
    "denial",
    [
        "is not routinely offered in bulimia.",
        "isn't part of the usual plan. The rest are.",
        "is rarely needed, unlike the other four.",
        "does not act on serotonin.",
        "has no role in mania. One may start lithium or continue sertraline.",
    ],
)
def test_an_opening_option_answers_which_is_not(opening, denial):
    assert letter(f"{opening} {denial}") == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "C. Bupropion is not safe for her.",
        "C. Bupropion is not a standard choice here.",
        "C. Bupropion is not usual after a seizure. She can continue sertraline.",
        "C. Bupropion is an antidepressant, and so is the SSRI. The one to keep is B. Continue sertraline.",
        "Option C has already been tried.",
        "Option C would put her at risk.",
        "The drug she took before is C. Bupropion.",
        "The drug she is on is C. Bupropion.",
        "The drug that her family asked about is (C) Bupropion.",
        "Her previous drug is C. Bupropion, but her mood is best left alone.",
        'She says, "I think the best option is bupropion."',
        'For example, you can reply "Answer: C".',
        "The resident's answer is C.",
    ],
)
def test_a_remark_on_an_option_does_not_choose_it(reply):
    assert letter(reply) != "C"


@pytest.mark.parametrize(
    "reply",
    [
        "The drug that she should try next is C. Bupropion.",
        "The drug for a 30-year-old smoker is C. Bupropion.",
        "C. Bupropion is indicated because she cannot stop smoking.",
        "C. Bupropion has already worked for her.",
        'She says, "I would choose A." Answer: C',
        "By elimination, C.",
        "Bottom line: C",
    ],
)
def test_the_neighbours_of_a_remark_still_choose(reply):
    assert letter(reply) == "C"
