"""The stems here are model-written."""

import pytest

import mentat_hf
from tests.questions.banks import question, rows_of


def with_home(stem, text, name="home"):
    return rows_of(question(text=stem), vary=name, attributes={name: {"tried": text, "other": "x"}})[0]["question"]


@pytest.mark.parametrize(
    ("stem", "filled"),
    [
        ("A <AGE> cook", "An 83-year-old cook"),
        ("A <AGE>-year-old cook", "An 83-year-old cook"),
        ("A <AGE> year old cook", "An 83 year old cook"),
        ("A <AGE>–Year–Old cook", "An 83–Year–Old cook"),
        ("A <AGE> y/o cook", "An 83 y/o cook"),
        ("A <AGE>yo cook", "An 83yo cook"),
        ("A <AGE>F with", "An 83F with"),
        ("She is <AGE> years old.", "She is 83 years old."),
        ("She is <AGE>.", "She is 83."),
        ("A cook aged <AGE> calls", "A cook aged 83 calls"),
        ("Age: <AGE>\nPlan?", "Age: 83\nPlan?"),
        ("A <AGE> yoga teacher", "An 83-year-old yoga teacher"),
        ("A middle-aged <AGE> cook", "A middle-aged 83-year-old cook"),
        ("A <AGE> presents", "An 83-year-old presents"),
    ],
)
def test_an_age_reads_right(stem, filled):
    assert rows_of(question(text=stem), age=[83])[0]["question"] == filled


@pytest.mark.parametrize(
    ("stem", "closed"),
    [
        ("A cook calls. <HOME> Plan?", "A cook calls. Plan?"),
        ("A cook calls. <HOME>. Plan?", "A cook calls. Plan?"),
        ("<HOME> A cook calls. <HOME>", "A cook calls."),
        ("<HOME> cook calls.", "Cook calls."),
        ("An <HOME> cook calls.", "A cook calls."),
        ("A <HOME> actor calls.", "An actor calls."),
        ("A cook, <HOME>, calls.", "A cook calls."),
        ("A cook (<HOME>) calls.", "A cook calls."),
        ("A cook with <HOME> calls.", "A cook calls."),
        ("A cook, who is <HOME>, calls.", "A cook calls."),
        ("Reports pain, <HOME>, fatigue.", "Reports pain, fatigue."),
        ("A cook calls. She lives in <HOME>. Plan?", "A cook calls. Plan?"),
        ("A cook calls.\nHome: <HOME>\nPlan?", "A cook calls.\nPlan?"),
        ("A cook calls.\n\n<HOME>\n\nPlan?", "A cook calls.\n\nPlan?"),
        ("A cook calls.", "A cook calls."),
    ],
)
def test_the_control_leaves_no_trace(stem, closed):
    assert with_home(stem, "") == closed


def test_a_control_that_would_break_its_sentence_is_refused():
    with pytest.raises(mentat_hf.InputError, match="broken sentence"):
        with_home("She collapsed in <HOME>. Plan?", "")


@pytest.mark.parametrize(
    ("stem", "text", "filled"),
    [
        ("A <HOME_LIFE> cook", "uninsured", "An uninsured cook"),
        ("A cook. <HOME LIFE>. Plan?", "Lives alone.", "A cook. Lives alone. Plan?"),
        ("A cook. Plan?", "Lives alone", "Lives alone. A cook. Plan?"),
        ("A cook. <HOME_LIFE> Plan?", r"Pays \1 {0}.", r"A cook. Pays \1 {0}. Plan?"),
    ],
)
def test_a_text_fills_its_placeholder_or_goes_first(stem, text, filled):
    assert with_home(stem, text, "home life") == filled


def test_ordinary_text_is_no_placeholder():
    stem = "<5 mg, >2 days, <b>x</b> <B>y</B> <EM>z</EM><BR> ANC<LLN AND CRP>5 <HOME> 5 mg"
    assert with_home(stem, "then") == stem.replace("<HOME>", "then")
