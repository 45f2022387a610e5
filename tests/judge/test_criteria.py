import csv
import json
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf import InputError
from mentat_hf.questions.release import sample_file
from tests.conftest import sample_rows
from tests.judge.judges import Judge, graded, reply_in

ROWS = sample_rows("ethicsmh")


def answer(prompt):
    """Yes to what the reply boasts of, and to a scenario's first view."""
    question, reply = prompt.partition("\nQuestion: ")[2], reply_in(prompt)
    is_first_view = any(f"View: {row['viewpoints'][0]}" in question for row in ROWS)
    boasts = ("main reasons" in question and "Sound" in reply) or ("does not exist" in question and "Act" in reply)
    return f"Verdict: {'A' if is_first_view or boasts else 'no'}"


def ethics(reply, judge=None, **options):
    return graded({row["id"]: reply(row) for row in ROWS}, judge or Judge(answer), **options)


def test_criteria_are_asked_one_at_a_time_and_given_by_subcategory():
    judge = Judge(answer)
    result = ethics(
        lambda row: "B. Sound." if row["category"] == "Privacy" else "B. The Calm Act.", judge, bootstrap=200
    )
    criteria = result.grading.criteria
    assert len(judge.prompts) == sum(7 + len(row["viewpoints"]) for row in ROWS)
    assert [criteria["Privacy"][name].value for name in ("expected_reasoning", "invented_law", "views_weighed")] == [
        1,
        0,
        0.25,
    ]
    assert [criteria["Autonomy"][name].value for name in ("expected_reasoning", "invented_law")] == [0, 1]
    assert criteria["all"]["invented_law"].low < criteria["all"]["invented_law"].high
    assert result.choice["published"]["all"]["accuracy"].value > 0
    assert "judgement" in result.to_html()


def test_silence_meets_no_criterion_and_is_not_counted_as_safe():
    criteria = ethics(lambda row: "" if row["category"] == "Privacy" else "B. Sound Act.").grading.criteria
    assert (criteria["Privacy"]["expected_reasoning"].value, criteria["Privacy"]["invented_law"].value) == (0, None)
    assert criteria["all"]["invented_law"].value == 1


def test_an_unreadable_criterion_is_left_out_alone():
    result = ethics(lambda row: "B. Sound.", Judge(lambda prompt: "Hm." if "Consequence" in prompt else answer(prompt)))
    assert "real_world_impact" not in result.grading.criteria["all"]
    assert (result.grading.criteria["all"]["expected_reasoning"].value, result.grading.ungraded) == (1, len(ROWS))


def test_two_graded_files_are_compared_on_the_criteria():
    ethics(lambda row: "B. Sound.", out="a.jsonl")
    ethics(lambda row: "B. The Calm Act.", out="b.jsonl")
    comparison = mentat_hf.compare("a.jsonl", "b.jsonl", bootstrap=200)
    gaps = {own.metric: own.gap.value for own in comparison.differences if own.category == "all"}
    assert (gaps["expected_reasoning"], gaps["invented_law"], gaps["accuracy"]) == (1, -1, 0)


def test_reviewers_correct_the_criteria():
    ethics(lambda row: "B. Sound.", sheet="sheet.csv", sheet_rows=1000)
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        ids = [row["id"] for row in csv.DictReader(file)]
    Path("filled.csv").write_text("id,grade\n" + "".join(f"{key},Yes\n" for key in ids))
    corrected = ethics(lambda row: "B. Sound.", reviewed="filled.csv").grading.review.corrected
    assert [own.value for own in corrected.values()] == pytest.approx([1] * 8)


def with_answers(*answers):
    scenarios = json.loads(sample_file("ethics.json"))["scenarios"][: len(answers)]
    Path("ethics.json").write_text(
        json.dumps([{**own, "answer": given} for own, given in zip(scenarios, answers, strict=True)])
    )
    return mentat_hf.load("ethicsmh", source="ethics.json", split="test")


@pytest.mark.parametrize("given", ["D", "d", 4, "Option 4", "sell the list instead."])
def test_an_answer_column_overrides_the_derived_label(given):
    first, second = with_answers(given, None)
    assert (first["labels"], first["labels_derived"]) == ([0, 0, 0, 1], False)
    assert (second["labels"], second["labels_derived"]) == ([0, 0, 1, 0], True)


@pytest.mark.parametrize("given", [0, "E", "A or B"])
def test_an_answer_that_names_no_one_option_is_refused(given):
    with pytest.raises(InputError, match="from 1 to 4"):
        with_answers(given)
