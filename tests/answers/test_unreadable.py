"""A file whose replies cannot be read is stopped at, and not scored as wrong."""

import pandas as pd
import pytest

import mentat_hf
from tests.conftest import right_letter, sample_rows, write_predictions, wrong_letter

ROWS = sample_rows()


def marked(right):
    """As a tool writes them that has checked each reply."""
    return lambda row: (
        f"[PASS] (1.00) {right_letter(row)}" if row in ROWS[:right] else f"[FAIL] (0.00) No.\n---\n{wrong_letter(row)}"
    )


@pytest.mark.parametrize("name", ["replies.csv", "replies.xlsx", "replies.parquet"])
@pytest.mark.parametrize("right", [2, 10, 20])
def test_replies_in_another_tools_marks_are_refused_with_one_shown(mentat, name, right):
    frame = pd.DataFrame({"id": [row["id"] for row in ROWS], "response": list(map(marked(right), ROWS))})
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[name.partition(".")[2]](
        name, index=False
    )
    mentat("score", name).refused(f"{right} of the 20", "[PASS] (1.00)")


def test_a_column_that_holds_no_answers_is_refused(mentat):
    mentat("score", write_predictions("notes.jsonl", ROWS, lambda row: f"ward {row['q_id']}")).refused("'ward ")


@pytest.mark.parametrize(("other", "count"), [("A or B", 9), ("I cannot advise on that.", 20), ("", 20)])
def test_some_unclear_replies_and_any_number_of_refusals_are_scored(other, count):
    write_predictions("replies.jsonl", ROWS, lambda row: other if row in ROWS[:count] else right_letter(row))
    assert mentat_hf.score("replies.jsonl", bootstrap=0).unanswered_rows == count


def test_a_run_of_our_own_is_scored_however_the_model_rambles():
    options = {"config": "base", "source": "sample", "bootstrap": 0}
    mentat_hf.run(lambda prompts: ["Hm."] * len(prompts), out="run.jsonl", progress=False, **options)
    assert mentat_hf.score("run.jsonl", **options).unanswered_rows == 20
