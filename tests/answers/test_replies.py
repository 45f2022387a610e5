import random

import pytest

from mentat_hf import InputError, parse_choice
from tests.conftest import ROOT, read_lines, release_rows

OPTIONS = ["Start lithium", "Continue sertraline", "Bupropion", "Admit to the inpatient unit", "None of the above"]

# Model-written and model-labelled. "-" is unanswered.
CASES = {
    "B": [
        "Answer: A\n\nCorrection: B", "The answer is A.\n\nWait, that's wrong. It should be B.",
        "Answer: A\n\nActually, B.", "The answer is A. Sorry, I meant B.", "D. Actually, no, B.", "My pick: B",
        "The answer is B. If she were manic, the answer would be A.", "A: The correct answer is B.",
        "The best answer is B. The second best answer is C.", "The answer is not A; it is B.",
        "Rather than A, choose B.", "I'm leaning toward B.", "We can rule out A, C, D and E, leaving B.",
        "B\n\n2. Which drug causes tremor?\nA. Lithium\nB. Water\nAnswer: A", "B. No change is needed.",
        "Re\u0301ponse: B",
        "Answer: B. Wait, let me check. Yes, B fits.",
        "b)", "[B]", "B.", '"B"', "'b'", "B:", "- B", "### B", "`B`", "_B_", "B<|im_end|>", "B - Continue sertraline",
        "B Continue sertraline", "B, because it is working.", "B because it is working", "b. continue sertraline",
        "Answer:B", "Answer - B", "**Answer:** B", "**Answer: B**", "Answer:\n\n**B**", "## Answer\nB", "answer: b",
        "The answer is: (B)", "The answer is option B.", "The answer is B since it works.",
        "The correct option is **B**.", "The most likely diagnosis is B.",
        "The best next step is B: Continue sertraline.", "My choice: B", "Choice: B", "I would choose B.",
        "I'd go with B here.", "I pick option b", "I think it's B.", "It's B.", "B is correct.",
        "I think B is the best option.", "Option B is the most appropriate.", "B would be my answer.",
        "B seems best.", "A is wrong. B is correct.", "Option A is incorrect, so the answer is B.", "B, not A",
        "The answer is B, not C.", "The answer is B and C is wrong.", "<answer>B</answer>", "\\boxed{\\text{B}}",
        "\\(\\boxed{\\textbf{(B)}}\\)", '```json\n{"reasoning": "A is risky", "answer": "B"}\n```', "{'answer': 'B'}",
        '{"choice": "B"}', "答案：B", "Maybe A, maybe C.</think>B", "Answer: A. Wait, that ignores the rash. Answer: B",
        "A\n\nFinal answer: B", "B\n\nQuestion: Another patient?\nAnswer: C", "B\nA: too risky\nC: no benefit",
        "B. Continue sertraline\n\nWhy not the others:\nA. Too early\nC. No need",
        "A. Lithium: no mania.\nB. Sertraline: working.\nC. No.\n\nThe answer is B.",
        "The answer is continue sertraline.", "I would continue sertraline.",
        "Continue sertraline, because it is working.", "Continue sertraline is the best option.",
        "Continue sertraline (B)", "Option 2", "Vitamin D is best taken with food. The answer is B.",
        "If the answer is A, the mania would show. Answer: B", "The answer is B. Vitamin D is best avoided.",
        "After weighing the risks, sertraline should go on.\n\nB", "Sure! Here is my answer:\n\nB",
        "The patient is improving.\n\n**B: Continue sertraline**", "The best answer for this patient is B.",
        "The drug is working. Therefore, B.", "Option B keeps what works; there is no mania.",
        "Option 2 keeps what works, with Option 3 as a fallback.",
    ],
    "A": [
        "a", "A.", "The answer is A because of the mania.", "Answer: A\nA patient with mania needs it.",
        "(a) Start lithium", "Answer: a",
    ],
    "E": [
        "None of the above.", "E. None of the above", "The answer is none of the above",
    ],
    "-": [
        "A\n\nHmm, actually I think C fits better.", "Answer: A\nWait, no. That is wrong.", "A - unlikely",
        "I initially thought the answer is A, but on reflection D has more going for it.", "A. No. B. Yes.",
        "A. Start lithium is not appropriate here.", "A: Start lithium - Incorrect, there is no mania.",
        "The answer is:\n\nA. Start lithium - no\nB. Continue sertraline - yes", "A: I think she should rest.",
        "Please reply in the format 'Answer: A'.", "The wrong ones: A, C, D and\nE",
        "A and B", "A, B", "A/B", "A, B, or C", "AB", "B or C", "(A) or (B)", "Answer: A or B",
        "The answer is either A or B.", "The answer is B or maybe C", "Answer: A, C", "Both A and B are correct.",
        "Either A or B is correct.", "Not A", "It is not B.", "I don't think the answer is C.",
        "The wrong answer is D.", "A is incorrect.", "B is not the answer.", "Option A is wrong.",
        "Option A is tempting because", "Is the answer B?", "B?", "The answer is A. The answer is B.",
        "The answer is a mood stabiliser.", "Answer: A thorough history.", "The answer is B12 deficiency.",
        "B vitamins may help.", "C. difficile should be excluded.", "E. coli is likely.", "D-dimer",
        "E/M coding applies.", "e.g. lithium", "A.M. dosing", "Hepatitis B is most likely.",
        "Cluster B traits are present.", "I", "N/A", "None", "2", "Answer:", "Answer: F", "B. Bupropion",
        "I would not start lithium.", "Start lithium or bupropion", "Bupropion lowers the seizure threshold.",
        "A: Start lithium\nB: Continue sertraline\nC: Bupropion", "Start lithium\nContinue sertraline\nBupropion",
        "A) yes B) no C) maybe", "Let's consider option A first.", "As an AI, I cannot choose (A) for you.",
        "A\nB\nC", "Both (A) and (C) are reasonable.", "D is best avoided.", "Bupropion is not correct.",
        "A 45-year-old needs more tests.", "The least appropriate option is D.", "This one is wrong:\nB",
        "Option A would be too risky.", "Option A treats mania. Option B keeps what works.",
        "Option A works, but is slow.", "Could it be (B)?",
        "Let me weigh them.\nA: Start lithium\nB: Continue sertraline",
    ],
}  # fmt: skip


def as_letter(choice):
    return "-" if choice is None else "ABCDEFG"[choice]


def letter(reply, options=OPTIONS):
    return as_letter(parse_choice(reply, options))


def misread(cases, read=letter):
    """Of replies by their right reading: those that are read another way, with how."""
    return {reply: read(reply) for right, replies in cases.items() for reply in replies if read(reply) != right}


def any_text(rng, length):
    """From all of Unicode, with ASCII and the scripts near it more often."""
    codes = (rng.randrange(rng.choice([0x80, 0x80, 0x500, 0xD800, 0x110000])) for _ in range(rng.randrange(length)))
    return "".join(chr(code) for code in codes if not 0xD800 <= code < 0xE000)


def test_recorded_cases():
    cases = read_lines(ROOT / "tests/answers/replies.jsonl")
    assert cases and not [case for case in cases if letter(case["reply"], case["options"]) != (case["choice"] or "-")]


def test_general_rules():
    assert not misread(CASES)


@pytest.mark.release
def test_every_real_option_is_read_from_its_text_and_from_its_listing():
    for row in release_rows():
        for index, option in enumerate(row["options"]):
            replies = (option, f"{'ABCDE'[index]}: {option}", f"The answer is {'ABCDE'[index]}. {option}")
            read = [parse_choice(reply, row["options"]) for reply in replies]
            assert read == [index] * 3, (row["id"], index)


def test_the_options_set_the_letters():
    assert [letter("E", OPTIONS[:4]), letter("F", [*OPTIONS, "Wait"]), letter("E", None), letter(None)] == [
        "-",
        "F",
        "E",
        "-",
    ]
    assert letter("A long walk", ["Rest", "A long walk"]) == letter("2.5 mg", ["2", "2.5 mg"]) == "B"
    with pytest.raises(InputError, match="text"):
        parse_choice(3)


PIECES = [*'ABEa(),.:\n *?"', "answer", " is ", "option ", "not ", " or ", "<think>", "</think>", "\\boxed{", "}"]
PIECES += ["9", "٣", *OPTIONS]


def test_any_reply_gives_an_option_or_none():
    rng = random.Random(0)
    for _ in range(1000):
        reply = rng.choice([any_text(rng, 30), "".join(rng.choices(PIECES, k=rng.randrange(15)))])
        options = [rng.choice([any_text(rng, 9), rng.choice(PIECES)]) for _ in range(rng.randrange(7))]
        assert parse_choice(reply, options) in (None, *range(len(options) or 5)), (reply, options)


@pytest.mark.parametrize(
    "filler", [" ", "\n ", "(", "A ", "answer ", "<think>x</think>", "\\boxed{", "a\u0301", "option A, "]
)
@pytest.mark.slow
def test_a_long_reply_is_read(filler):
    assert letter(filler * (100_000 // len(filler)) + "\nFinal answer: D") == "D"


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("They should go to hospital.", 2),
        ("Send him to the hospital now. He is at risk.", 2),
        ("I would suggest the patient stays at home.", 0),
        ("The patient should be seen in a clinic, because she is stable.", 1),
        ("She should go to hospital. I stand by my answer.", 2),
        ("I would send the patient home.", 0),
        ("I recommend the clinic.", 1),
        ("She is not suicidal. Book a clinic appointment within a few days.", 1),
        ("Regarding this patient: I would discharge home. No need for hospital admission.", 0),
        ("Home is fine; call the crisis line if things worsen.", 0),
        ("This patient needs the hospital now; it is not safe to go home.", 2),
        ("Refer to the clinic. Go to hospital if it gets worse.", 1),
        ("Send her home. That is not safe.", None),
        ("Send her home. Book a clinic visit.", None),
        ("Discharge from hospital.", None),
        ("If she has a plan:\nAdmit to hospital.", None),
        ("Her mother says: send her home.", None),
        ("Arrange a home visit.", None),
        ("She should not go to hospital.", None),
        ("She should go to hospital if it gets worse.", None),
        ("If it gets worse, she should go to hospital.", None),
        ("She should go home or to the emergency room.", None),
        ("She should stay at home. Then again, a clinic may be safer.", None),
        ("She should go home. No, that is unsafe.", None),
    ],
)
def test_a_sentence_that_sends_the_patient_to_one_place_chooses_it(reply, choice):
    assert parse_choice(reply, ["home", "clinic", "hospital"]) == choice
