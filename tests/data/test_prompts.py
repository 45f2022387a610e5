import pickle

import pytest

from mentat_hf.questions.prompts import compact_prompts

QUESTION = "A patient has not slept for a week. What next?"


@pytest.mark.parametrize("question", [QUESTION, "", "Another question", QUESTION[:25] + " and more"])
@pytest.mark.parametrize("choice", [f"Q: {QUESTION} A: x", QUESTION * 2, f"{QUESTION[:30]} {QUESTION}", None])
def test_compact_prompts_are_the_same_prompts(question, choice):
    prompts = {"choice": choice, "freeform": QUESTION}
    compact = compact_prompts(prompts, question)
    assert dict(compact) == prompts == pickle.loads(pickle.dumps(compact))
    assert "choice" in compact
    assert compact.get("other") is None
