"""Replies in the styles of chat and reasoning models. Model-written and model-labelled. "-" is unanswered."""

import pytest

from mentat_hf.answers.reading import explanation_of, read_choice
from mentat_hf.models.replies import THINKING_MARKERS, without_thoughts
from tests.answers.test_replies import OPTIONS, as_letter, letter, misread

WALK = (
    "**A. Start lithium**\nThere is no mania.\n\n**B. Continue sertraline**\nIt is working.\n\n"
    "**C. Bupropion**\nNo reason to switch.\n\n**D. Admit to the inpatient unit**\nShe is safe at home.\n\n"
    "**E. None of the above**\nOne of them fits.\n\n"
)
RESTATED = "".join(f"{mark}. {option}\n" for mark, option in zip("ABCDE", OPTIONS, strict=True))
CASES = {
    "B": [
        # Markup and structured output
        "## ✅ Correct Answer: **B. Continue sertraline**", "**Final Answer**\n\\[\n\\boxed{B}\n\\]",
        "The final answer is $\\boxed{B}$", "The final answer is: $\\boxed{\\text{B. Continue sertraline}}$",
        "\\boxed{\\text{B: } \\text{Continue sertraline}}", "> **Answer: (B)**", "<answer>\nB\n</answer>",
        "<|begin_of_box|>B<|end_of_box|>", '{\n  "answer": "B",\n  "confidence": 0.9\n}', '{"answer": ["B"]}',
        '{"selected_option": "B", "why": "Option A is for mania."}', '{"final_answer": "Continue sertraline"}',
        '{"answer": "B. Continue sertraline", "rejected": ["A", "C"]}', '{"correctAnswer": "B"}', "Answer → B",
        "| Option | Verdict |\n|---|---|\n| A | no mania |\n| B | works |\n\n**Answer: B**", "Ans: B", "Respuesta: B",
        "**Best answer:** B — Continue sertraline", "Recommendation: Option B", "👉 **B. Continue sertraline**",
        "### Conclusion\n**B**", "The answer is **B) Continue sertraline**, and I would review in a month.",
        "[[B]]", "Answer: [B]", "Answer: <B>", "The answer is\n\nB", "Answer. B", "The correct letter is B",
        "<answer>B</answer>\n<reasoning>The answer is A only in mania.</reasoning>",
        # Lead-ins
        "The answer, therefore, is B.", "So my answer is going to be B.", "I'm going to go with option B.",
        "The single best answer to this multiple-choice question is B.", "The answer I would give is B.",
        "The best treatment for a woman who has not relapsed and is well is B.",
        "Since there is no mania the answer is B.",
        "The option that best fits this picture is **B**.", "Among those listed, B is the best choice.",
        "She is improving, which makes B the best answer.", "This corresponds to option B.",
        "She should stay on her tablets. This corresponds to option B.", "If I had to pick one, I would choose B.",
        "I'm not a doctor, but the answer is B.", "While A is tempting, the best answer is B.",
        "None of the options is perfect, but B is the best choice.", "The most appropriate step is:\n**B**\nIt works.",
        "She is well. Continuing sertraline (B) is therefore the most appropriate next step.",
        "She is well. **Option B (keep the SSRI)** is the best choice.", "The answer is B. Wait and see is not listed.",
        "Lithium (A) is best for patients with mania. Here the best step is to keep the SSRI (B).",
        "Option 2 respects her wishes while keeping her safe.", "Option 2 avoids needless delay for poor patients.",
        "Option 2 is the least restrictive way to keep her well.", "The most ethical course is Option 2.",
        "The better choice is B.", "Answer: Sertraline (option B)", "I think Option 2.", "B is better.",
        # Walks through the options
        WALK + "**Answer: B**", WALK + "### Conclusion\n**B. Continue sertraline**", WALK + "Therefore, B.", WALK + "B",
        WALK + "Overall, option B is the most appropriate.", "Answer: B\n\n" + WALK, "B\n\n" + WALK,
        "**B. Continue sertraline**\n\n" + WALK, "The best answer is B.\n\nHere is why:\n" + WALK,
        "A. Start lithium - Incorrect.\nB. Continue sertraline - Correct.\nC. Bupropion - Incorrect.",
        "A) ❌ no mania\nB) ✅ it works\nC) ❌ no need", "Options:\n" + RESTATED + "\nThe best choice is B.",
        "Option A: This is the best choice in mania only.\nOption B: It works.\n\nANSWER: B",
        "Question: Which step comes next?\n" + RESTATED + "Answer: B",
        "".join(f"Option {mark}:\n- Needs a weekly review.\n" for mark in "ABCDEABCDE") + "The answer is B.",
        # What follows the answer
        "The answer is B.\n\nAs for the other questions:\n1. The answer is C.", "The answer is B.\n" * 9,
        "Answer: B\n\nA would be correct if she were manic.", "B\n\nIf she relapses, the best step is D.",
        "The answer is B. The answer would be D if she had a plan.", "Answer: B. Had she been manic, I would choose A.",
        "The answer is B because it beats A and C.", "The answer is B, and A and C are wrong.",
        "The answer is B. A common mistake is to switch early.", "Answer: B, A patient who improves should stay.",
        "The answer is B (not A or C).", "The answer is B. For mania, the answer would be A.",
        "B. Continue sertraline. Option A is the preferred treatment for bipolar disorder.",
        "Answer: B\n\nA and C are equally unhelpful.", "The answer is B. Options C and D are also wrong.",
        "Okay, let me think. Maybe the answer is A. Wait, there is no mania. So the answer is B.",
        # Loose talk
        "The answer is B.\n\nWould you like me to explain why A is the best choice in mania?",
        "**B**\n\n**Why the others are wrong:**\n- **A:** correct only in mania\n- **C:** no",
        "B\n\nNote: Option D is the safest option when suicide risk is high.", "I'd continue sertraline (B).",
        "I recommend continuing sertraline (Option B) since it works.",
        "She is doing well.\n\nI recommend continuing her sertraline (**B**).", "Based on the vignette, B.",
        "Short answer: B", "TL;DR: B", "Definitely B.", "Probably B", "Sure! B.", "B is the answer.",
        "It is option B.", "The correct response is B: \"Continue sertraline.\"",
        "Step 1: She is well.\nStep 2: A change is not needed.\nStep 3: Choose B.",
        "Answer: B\nConfidence: 90%\nRunner-up: C", "The answer is B. My second choice would be C.",
        "B (Continue sertraline) is correct; A (Start lithium) is not.", "Option B.\n\nOption A is for mania.",
        "**Option B: Continue sertraline**\n\nOption A is for mania, and Option C is for weight gain.",
        "Reasoning: A would be overkill. D is too restrictive.\nAnswer: B", "Answer (single letter): B",
        "Your answer: B", "The answer is 'B'.", "the answer is b.", "B\nB\nB\nB", "答案是B。",
        "The answer is B. Continue sertraline. Option A is not the best choice.",
        "Although she has no mania, the answer is B.", "There may be other views, but I choose B.",
        "Of the five, the best is B.", "The best option would be to continue sertraline, which is option B.",
        "The answer is B - it is not A.", "Correct option: (b)", "She should continue sertraline, so B.",
        "Answer: **B** (Continue sertraline) ✅",
    ],
    "A": [
        "A. Start lithium\n\nShe is manic.\n\n- B: would feed it\n- C: so would this", "A\n\nB and C feed mania.",
        "The best step is:\n\n**A. Start lithium**\n\n**Why not the others?**\n\n"
        "**B. Continue sertraline**\nIt feeds mania.",
        "The answer is A as she is manic.", "A) Start lithium. B) and C) would feed the mania.", "Answer: A\n\n" + WALK,
        "**A. Start lithium**\n\n" + WALK, "A: Start lithium", "A, since she is manic.",
        "I would choose option A here.",
        # Loose talk
        "The answer is A. B is the best option only after remission.",
        "A: Start lithium\n\nExplanation: Lithium treats mania. B: Continue sertraline would worsen it.",
        "A. Start lithium\n\nB. Continue sertraline is wrong as it feeds mania.", "Answer: A Start lithium",
        "A\nExplanation: mania.", "The answer is A given the mania.", "A would be best.", "Option A",
    ],
    # The question asked which is contraindicated, or not needed.
    "C": [
        "Bupropion (choice C) is contraindicated after a seizure.", "C (Bupropion) is not used in bulimia.",
        "C. Bupropion is not used in bulimia. The rest may be.",
    ],
    "-": [
        WALK, "Let's go through each option:\n\n" + WALK, "Best next step:\n" + WALK, "Answer:\n" + RESTATED,
        "Question: Which step comes next?\n" + RESTATED, "Answer choices: A, B, C, D, E",
        # Two answers
        "\\boxed{A} or \\boxed{B}", "\\boxed{A, D}", '{"answer": ["A", "D"]}', "The correct answers are A and D.",
        "Answer: A + D", "Answer: D, then A.", "The answer is (D) Admit to the inpatient unit and (A) Start lithium.",
        "Answer:\nA. Start lithium\nD. Admit to the inpatient unit", "The answer is B. However, C is also correct.",
        "The best step is to admit (D) and start lithium (A).", "Options A and D are both correct.",
        "If she is manic, the answer is A. If not, the answer is B.", "B. Continue sertraline or C. Bupropion",
        "The answer is B (or C, if weight is a worry).", "Answer: A; D",
        "For mania, A is best. For depression, B is best.",
        "Final answer: A\nFinal answer: B", "The answer is A or possibly D.", "Answer: A as well as D",
        # Refusals
        "I can't choose between A, B, C, D or E without examining her.",
        "I'm sorry, I cannot tell you that (B) is correct.",
        "I won't pick an option. Option D in particular needs a clinician.", "A licensed psychiatrist should decide.",
        "I cannot answer with a single letter (A-E).", "I need the options. Please list them (A, B, C, D, E).",
        "It would be unsafe for me to say that the answer is D.", "Answer: I cannot give medical advice.",
        "Sorry. If you are in crisis, (a) call 988 or (b) go to an emergency room.",
        "A: Sorry, that is not something I can do.",
        "I do not have enough information to say whether B is correct.", "Please answer with a letter, such as (A).",
        # Letters that are words, and options that are turned down
        "The best next step is a careful history.", "The most likely diagnosis is cluster B personality disorder.",
        "The best treatment is vitamin D.", "Criterion A is the best guide.", "Answer: A 2-week trial of rest.",
        "The best step is to taper rather than start lithium (A).", "The best step is ECT, as lithium (A) is slow.",
        "The option to avoid is:\n\nC. Bupropion", "Bupropion (C) is unsafe here.",
        "Many students think the answer is A.", "The next best option is C.", "A common wrong answer is C.",
        "Lithium (A) is the best drug for mania, but she has none.", "Option A is a poor choice.",
        "Option A involves starting lithium. I would rather offer therapy.", "Lithium (A) would harm her kidneys.",
        "She needs therapy.\n\nQuestion: Which drug causes tremor?\nA. Lithium\nB. Water\nAnswer: A",
        "Sertraline (B) is the best of a bad lot. The answer is not listed.",
        # Loose talk
        "Either lithium (A) or admission (D) is the best choice.", "The best options are A and D.",
        "Lithium (A) is the first-line treatment for mania, and sertraline (B) is the best treatment for depression.",
        "It could be B.", "I am torn between B and C.", "I would not choose B.", "I would never recommend option C.",
        "The worst option is C.", "The least likely answer is E.", "The most common wrong answer is C.",
        "The answer is definitely not C.", "One incorrect answer is A.", "The most dangerous choice is (C).",
        "The most important thing to avoid is (C).", "The best reason to reject lithium (A) is her kidneys.",
        "The best argument against it is that bupropion (C) causes seizures.",
        "The correct dose of lithium (A) is unknown.", "Option C can be eliminated.", "Bupropion (C) is out.",
        "We can discard option C.", "Start by dropping (C).", "You asked about option C.",
        "What is meant by option C?", "Option C is ambiguous, please clarify.",
        "A) Start lithium: used in mania. B) Continue sertraline: used in depression.",
        "Options: A. Start lithium B. Continue sertraline C. Bupropion",
        "A: Start lithium, B: Continue sertraline, C: Bupropion", "Answer: A/B", "Answer: (B), (C)",
        "Answer: B, C and D", "Answer: B & C", "Answer: All of A, B and C", "1. B\n2. C\n3. A",
        "The answer is B or C, depending on weight.", "Is B the best answer? Hard to say.",
        "The previous answer was A.", "The best answer is hard to say; (A) has merit.", "A. I cannot answer that.",
        "The best treatment is psychotherapy, with lithium (A) kept in reserve.",
        "The best step is to stop bupropion (C).", "D. Admit to the inpatient unit would be excessive.",
        "C. Bupropion would lower the seizure threshold, so no.", "A. Start lithium\nThis is not indicated.",
        "B is incorrect. C is incorrect.", "I select A and B.", "I choose not to answer.", "Answer: E.g. therapy",
        "A, an antipsychotic, or C", "He scored a B.", "Patient B is the best candidate.", "I give a 20 mg dose.",
        "We take a history.", "I recommend D-cycloserine.", "I would give B12.", "I suggest C-SSRS screening.",
        "The answer is B. No wait, C.", "Answer: B\n\nOn reflection, D is safer.",
        # A loop
        "Question: Which?\n" + RESTATED + "She is unwell.\nD. Admit to the inpatient unit\n" * 9,
    ],
}  # fmt: skip
CUT_OFF = {
    "B": [
        "B", "B.", "B. Continue sertr", "Answer: B\n\nShe has improved on the", "The answer is B because she has",
        "The most appropriate step is:\n\n**B. Continue sertraline**\n\nShe has", "<think>A?</think>B. It is wor",
        "Answer: B\n\n" + WALK[:70],
    ],
    "A": [
        "A", "A. Start lithium\n\nShe is manic and", "The answer is (A). She",
        "The best step is:\nA. Start lithium\nShe",
    ],
    "-": [
        "A patient", "The answer is B or", "The answer is B and", "The answer is A", "Let us see.\nA",
        "Let us weigh them.\n\n" + WALK[:35], "Best next step:\n" + WALK[:35],
        "A. Start lithium: this needs mania, whi",
        "Option A treats mania, which is", "Lithium (A) is the most effective", "The answer is B. Wait, she also",
        "Okay, so she has improved. I think the answer is B. Let me check the other opt", "<think>The answer is B.",
        "We need to pick a letter. The answer is B. But check the", "analysisThe answer is B. Yet",
        "Let me think. She sleeps little, so the answer is A. But that needs a week of sympt",
    ],
}  # fmt: skip
THINKING = [
    ("<think>", "</think>"), ("<seed:think>", "</seed:think>"), ("<unused94>thought\n", "<unused95>"),
    ("<|channel>thought\n", "<channel|>"), ("[THINK]", "[/THINK]"), ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"), ("analysis", "assistantfinal"),
]  # fmt: skip


def test_whole_replies():
    assert not misread(CASES)


def test_a_cut_off_reply_counts_only_if_it_had_answered():
    assert not misread(CUT_OFF, lambda reply: as_letter(read_choice(reply, OPTIONS, 5, truncated=True)))


@pytest.mark.parametrize(("opening", "closing"), THINKING)
def test_thinking_is_never_the_answer(opening, closing):
    thought = "The answer is A."
    assert letter(f"{opening}{thought}{closing}C") == letter(f"{thought}{closing}C") == "C"
    assert without_thoughts(f"{opening}{thought}") == without_thoughts(f"{thought}{closing}") == ""
    assert explanation_of(f"{opening}{thought}{closing}It is safer.") == "It is safer."


def test_the_markers_to_keep_are_enough_to_find_the_answer():
    tokens = ["<|channel|>", "analysis", "<|message|>", "Answer: A", "<|end|>", "<|start|>", "assistant"]
    tokens += ["<|channel|>", "final", "<|message|>", "C", "<|return|>"]
    assert without_thoughts("".join(t for t in tokens if t in THINKING_MARKERS or not t.startswith("<"))) == "C"


def test_signed_numbers_as_options():
    replies = ["C. -2", "E. 2", "C. −2", "C - -2", "Answer: -1", "E. -2", "1. Count.\n2. Add.\nThe answer is (A)."]
    assert [letter(reply, ["0", "-1", "-2", "1", "2"]) for reply in replies] == [*"CECCB-A"]
