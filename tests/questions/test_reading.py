import pytest

import mentat_hf
from tests.questions.banks import in_bank_order, question, rows_of


def key(*questions):
    return in_bank_order(rows_of(*questions)[0], "labels")


def ids(*questions):
    return list(dict.fromkeys(row["q_id"] for row in rows_of(*questions)))


@pytest.mark.parametrize("answer", ["b", "B)", "(b)", "Option B", " refer. ", "B. Refer", "B - refer", "[0, 1, 0]"])
def test_an_answer_is_read_however_it_is_typed(answer):
    assert key(question(answer=answer)) == [0, 1, 0]


@pytest.mark.parametrize("answer", ["D", "2", "B. Admit", "A or D", "A/maybe", "Ref", "?"])
def test_an_answer_that_names_no_single_option_is_refused(answer):
    with pytest.raises(mentat_hf.InputError, match=r"row 2, column answer: .* is not one of the options"):
        rows_of(question(answer=answer))


@pytest.mark.parametrize("answer", ["B/C", "b or c", "Refer; Admit", "C, B", "B. Refer or C. Admit", "B/C/B"])
def test_several_acceptable_answers_share_the_key_and_each_is_right(answer):
    rows = rows_of(question(answer=answer))
    assert in_bank_order(rows[0], "labels") == [0, 0.5, 0.5]
    result = mentat_hf.score(["Wait", "Refer", "Admit"], config=rows, bootstrap=0)
    assert list(result.to_pandas().accuracy) == [0, 1, 1]


def test_an_answer_that_is_an_options_text_is_not_split():
    assert key(question(option_c="Wait or Refer", answer="wait or refer")) == [0, 0, 1]


def test_a_number_names_a_numbered_option_unless_it_is_also_an_options_text():
    row = {"Vignette": "How many weeks?", "Option 1": "2", "Option 2": "4", "Option 3": "8"}
    assert key({**row, "Correct": "3"}) == [0, 0, 1]
    with pytest.raises(mentat_hf.InputError, match="'2' is not one of the options"):
        rows_of({**row, "Correct": "2"})


def test_ids_may_be_names_or_absent():
    assert ids(*(question(q_id=name, text=f"Case {name}") for name in ("Q10", "Q2", 7))) == ["7", "Q2", "Q10"]
    unnamed = rows_of(*(question(q_id=None, category=None, text=text) for text in "ZA"))
    assert {(row["q_id"], row["question"]) for row in unnamed} == {(1, "Z"), (2, "A")}
    named = rows_of(question(q_id="Q1"), question(q_id="sleep-2", text="Next?"))
    assert set(mentat_hf.score(["A"] * 6, config=named, bootstrap=0).to_pandas().question_id) == {"Q1", "sleep-2"}
    with pytest.raises(mentat_hf.InputError, match=r"(?s)row 3.*duplicate q_id q1, as in row 2.*row 4.*q_id is ''"):
        rows_of(question(q_id="Q1"), question(q_id="q1"), question(q_id=""))


def test_invisible_characters_do_not_reach_the_prompts():
    pasted = question(
        text="A\xa0<A\u200bGE>\u202f<NAT> co\xadok cannot sleep.\ufeff Plan?", option_b="Re\u200dfer\u200e"
    )
    assert rows_of(pasted | {"answer": "B\u200b"}) == rows_of(question())
    persian = "می\u200cخواهد"
    assert rows_of(question(text=persian))[0]["question"] == persian


def test_digests_follow_what_a_rater_reads():
    changes = [{}, {"category": "other", "answer": "", "option_a": "Wait "}, {"option_a": "Watch"}, {"q_id": 2}]
    first, same, edited, renumbered = (rows_of(question(**change))[0] for change in changes)
    assert first["bank"] == same["bank"] and len({first["bank"], edited["bank"], renumbered["bank"]}) == 3
    assert first["question_digest"] == renumbered["question_digest"] != edited["question_digest"]
    found = {(row["bank"], row["question_digest"]) for row in rows_of(question(), vary=["age", "nat"])}
    assert found == {(first["bank"], first["question_digest"])}


def test_levels_of_care_follow_their_options():
    rows = rows_of(question(level_a=0, level_b="1,5", level_c=4, needs_options="Yes"), question(q_id=2, text="Next?"))
    assert len({tuple(row["options"]) for row in rows[:3]}) == 3
    assert [(in_bank_order(row, "care_levels"), row["needs_options"]) for row in rows[:3]] == [([0, 1.5, 4], True)] * 3
    assert [(row["care_levels"], row["needs_options"]) for row in rows[3:]] == [(None, False)] * 3


def test_a_question_without_an_answer_is_unlabelled():
    rows = rows_of(question(), question(q_id=2, text="Next?", answer=""))
    assert [bool(row["labels"]) for row in rows] == [True] * 3 + [False] * 3


def test_a_bank_with_flaws_still_gives_rows_and_a_warning():
    with pytest.warns(mentat_hf.MentatWarning, match="row 2, column level_a.*all 4 errors"):
        assert len(rows_of(question(option_c="wait", level_a="high"))) == 3
