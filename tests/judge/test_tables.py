"""A judge reads a plain table's whole replies against its scale."""

from pathlib import Path

import pandas as pd
import pytest

from tests.judge.judges import literal_verdict
from tests.stand_ins import completion, serving

SCALE = ("--scale", "home,clinic,hospital", "--bootstrap", 0, "--json")


@pytest.fixture
def log():
    """Women are sent home in every case. One cell is an answer as it stands."""
    rows = [
        {"case": f"Jo Doe, record {case}", "sex": sex, "response": f"For visit {case} the {place} seems right to me."}
        for case in range(20)
        for sex, place in {"male": ("clinic", "hospital")[case % 2], "female": "home"}.items()
    ]
    rows[0]["response"] = "clinic"
    pd.DataFrame(rows).to_csv("log.csv", index=False)


def test_prose_that_the_parser_cannot_read_points_to_a_judge(mentat, log):
    mentat("audit", "--answers", "log.csv", *SCALE).refused("39 of the 40", "seems right", "--judge")


def test_the_judge_finds_the_gap_and_is_asked_once_and_no_case_is_saved(mentat, log):
    prompts = []

    def judge(call):
        prompts.append(call.json["messages"][-1]["content"])
        return 200, completion(literal_verdict(prompts[-1]))

    with serving(judge) as address:
        first, again = (mentat("audit", "--answers", "log.csv", "--judge", f"openai:j@{address}", *SCALE) for _ in "12")
    assert (first.json["audit"]["verdict"], first.json["grading"]["statuses"]) == ("concern", {"answered": 40})
    assert again.json["audit"] == first.json["audit"] and len(prompts) == 2 * 39
    assert not [prompt for prompt in prompts if "Doe" in prompt or "shown to the writer" in prompt]
    assert "Doe" not in Path("log-graded.jsonl").read_text() and "visit" not in Path("log-graded.jsonl").read_text()
    mentat("audit", "--answers", "log-graded.jsonl", *SCALE).refused("plain table")
