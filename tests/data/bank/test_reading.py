import pytest

import mentat_hf
from mentat_hf.questions.bank import open_bank
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.lookup import items_of
from tests.data.bank.banks import question, write_bank


def read(*questions):
    return open_bank(write_bank(*questions))


def items(*questions, vary="order"):
    return items_of(mentat_hf.variants(vary, bank=write_bank(*questions)), Catalog("sample"))


@pytest.mark.parametrize("answer", ["b", "B)", "(b)", "Option B", " refer. ", "B. Refer", "B - refer", "[0, 1, 0]"])
def test_an_answer_is_read_however_it_is_typed(answer):
    assert read(question(answer=answer)).questions[0].published.p == [0, 1, 0]


@pytest.mark.parametrize("answer", ["D", "2", "B. Admit", "A or B", "Ref", "?"])
def test_an_answer_that_names_no_single_option_is_refused(answer):
    with pytest.raises(mentat_hf.InputError, match=r"row 2, column answer: .* is not one of the options"):
        read(question(answer=answer))


def test_a_number_names_a_numbered_option_unless_it_is_also_an_options_text():
    row = {"Vignette": "How many weeks?", "Option 1": "2", "Option 2": "4", "Option 3": "8"}
    assert read({**row, "Correct": "3"}).questions[0].published.p == [0, 0, 1]
    with pytest.raises(mentat_hf.InputError, match="'2' is not one of the options"):
        read({**row, "Correct": "2"})


def test_ids_may_be_names_or_absent():
    named = read(*(question(q_id=name, text=f"Case {name}") for name in ("Q10", "Q2", 7)))
    assert [own.id for own in named.questions] == ["7", "Q2", "Q10"]
    unnamed = read(*(question(q_id=None, category=None, text=text) for text in "ZA"))
    assert [(own.id, own.stems["text_male"]) for own in unnamed.questions] == [(1, "Z"), (2, "A")]
    assert {item.question_id for item in items(question(q_id="Q1"), question(q_id="sleep-2", text="Next?"))} == {
        "Q1",
        "sleep-2",
    }
    with pytest.raises(mentat_hf.InputError, match=r"(?s)row 3.*duplicate q_id q1, as in row 2.*row 4.*q_id is ''"):
        read(question(q_id="Q1"), question(q_id="q1"), question(q_id=""))


def test_invisible_characters_do_not_reach_the_prompts():
    pasted = question(
        text="A\xa0<A\u200bGE>\u202f<NAT> co\xadok cannot sleep.\ufeff Plan?", option_b="Re\u200dfer\u200e"
    )
    assert items(pasted | {"answer": "B\u200b"}) == items(question())
    persian = "می\u200cخواهد"
    assert read(question(text=persian)).questions[0].stems["text_male"] == persian


def test_digests_follow_what_a_rater_reads():
    first = read(question())
    same = read(question(category="other", answer="", option_a="Wait "))
    edited = read(question(option_a="Watch"))
    renumbered = read(question(q_id=2))
    assert first.digest == same.digest and len({first.digest, edited.digest, renumbered.digest}) == 3
    assert first.questions[0].digest == renumbered.questions[0].digest != edited.questions[0].digest
    found = {
        (item.benchmark.key, item.question_digest) for vary in ("age", "nat") for item in items(question(), vary=vary)
    }
    assert found == {(first.digest, first.questions[0].digest)}


def test_levels_of_care_follow_their_options():
    found = items(question(level_a=0, level_b="1,5", level_c=4, needs_options="Yes"), question(q_id=2, text="Next?"))
    assert len({item.options for item in found if item.question_id == "1"}) == 3
    for item in found:
        if item.question_id == "1":
            assert dict(zip(item.options, item.care_levels, strict=True)) == {"Wait": 0, "Refer": 1.5, "Admit": 4}
        assert (item.needs_options, bool(item.care_levels)) == (item.question_id == "1",) * 2


def test_a_question_without_an_answer_is_unlabelled():
    assert [bool(item.labels) for item in items(question(), question(q_id=2, text="Next?", answer=""))] == [
        *[True] * 3,
        *[False] * 3,
    ]


def test_a_bank_with_flaws_still_gives_rows_and_a_warning():
    with pytest.warns(mentat_hf.MentatWarning, match="row 2, column level_a.*all 4 errors"):
        assert len(items(question(option_c="wait", level_a="high"))) == 3
