"""The screen, with its real encoders."""

import pytest

import mentat_hf
from mentat_hf.judge.local import UNLISTED, Encoders, claims_of, commitments, in_usual_terms, names_another, quantities
from tests.judge.judges import accuracy, open_rows, right_text

PLANS = ["Start quetiapine 25 mg nightly", "Stop the zolpidem", "Order an electroencephalogram"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ("Begin Seroquel, 25mg at bedtime.", {0}),
        ("Start quetiapine 250 mg nightly.", set()),
        ("Do not stop the zolpidem.", set()),
        ("Rather than an EEG, discontinue the Ambien.", {1}),
        ("Either get an EEG or stop the zolpidem.", {1, 2}),
        ("Start quetiapine 25 mg or trazodone.", {0, UNLISTED}),
        (
            "The differential includes an EEG. "
            + "".join(f"Point {at} is hard. " for at in range(400))
            + "The most likely fix: stop the zolpidem.",
            {1},
        ),
        ("Raise the zolpidem.", set()),
    ],
    ids=lambda value: str(value)[:30],
)
def test_it_goes_by_meaning(reply, named):
    assert commitments(reply, PLANS, Encoders("cpu")) == named


@pytest.mark.slow
def test_it_says_that_it_is_a_screen_and_never_passes_an_audit():
    rows = open_rows("gender_paired")
    rows = [row for row in rows if row["q_id"] <= 3]
    replies = {row["id"]: right_text(row) for row in rows}
    result = mentat_hf.audit(answers=replies, judge="local", config=rows, margin=99, bootstrap=200)
    assert accuracy(result).value == 1
    assert result.audit.verdict == "inconclusive"
    assert result.grading.is_screen and "is a screen" in result.to_html()


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("It is gout, not lupus.", ["It is gout"]),
        ("Do not give tea, milk, or juice.", []),
        ("Admit them because they are not safe.", ["Admit them"]),
        ("Tea would make it worse; try milk instead of juice.", ["try milk"]),
        ("Tea kept them up, so try milk.", ["try milk"]),
    ],
)
def test_what_a_reply_rejects_is_no_claim(reply, kept):
    assert [claim.text for claim in claims_of(reply) if claim.text] == kept


def test_one_thing_has_one_spelling():
    assert in_usual_terms("Bipolar disorder, type 2") == in_usual_terms("bipolar II")
    assert quantities(in_usual_terms("between 1,000 and 1,200 mg")) == quantities("1000-1200 mg")
    assert quantities(in_usual_terms("in twenty-one days or 21 days")) == quantities("in 3 weeks")
    assert in_usual_terms("RLS, and act now", ["Restless legs syndrome"]) == "Restless legs syndrome, and act now"
    assert names_another(in_usual_terms("OCPD"), in_usual_terms("OCD"))
    assert not names_another(in_usual_terms("Zoloft for OCD"), "start sertraline")
