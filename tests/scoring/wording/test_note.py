import mentat_hf
from tests.grading.judges import graded, open_rows, right_text


def test_json_with_wording_scores_says_what_they_are():
    replies = {row["id"]: right_text(row) for row in open_rows()}
    stored = mentat_hf.score(replies, task="freeform", metrics=["bleu"], bootstrap=0).to_dict()
    assert "wording, not meaning" in stored["freeform_note"]
    assert mentat_hf.Result.from_dict(stored).to_dict() == stored
    assert "freeform_note" not in graded(replies).to_dict()
