import pytest

import mentat_hf
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.lookup import items_of
from tests.questions.banks import gendered, question, write_bank

MAN, WOMAN, ANYBODY = (f"A <AGE> {noun} is sad. Plan?" for noun in ("man", "woman", "cook"))
SOUND = gendered("A <AGE> man is tired.", "A <AGE> woman is tired.", "A <AGE> person is tired.", q_id=9)


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ([gendered(MAN, "", ANYBODY)], "no female patient gets these questions"),
        ([gendered(ANYBODY, ANYBODY, "A <AGE> person is sad. Plan?")], "a copy of text_male"),
        ([gendered(ANYBODY, ANYBODY.replace(" is", "  Is"))], "a copy of text_male"),
        ([SOUND, gendered(ANYBODY, ANYBODY, "A <AGE> person is sad. Plan?")], "the same as text_male"),
        ([question(text=ANYBODY), question(q_id=2, text=ANYBODY)], "same as that in row 2"),
        ([question(text=ANYBODY), question(q_id=2, text="a <AGE>  Cook is sad.plan")], "same as that in row 2"),
        ([question(), question(q_id=2, option_a="admit.", option_c="Wait")], "same as that in row 2"),
        ([gendered(MAN, WOMAN, ANYBODY), gendered(MAN, WOMAN, "", q_id=2)], "same as that in row 2"),
    ],
)
def test_an_error_stays_with_the_rows_and_their_saved_design(questions, cause):
    bank = write_bank(*questions)
    assert any(cause in error.message for error in mentat_hf.bank(bank).errors)
    with pytest.warns(mentat_hf.MentatWarning, match="cannot pass"):
        mentat_hf.variants("age", bank=bank).save("design.jsonl")
    assert all(item.bank_errors for item in items_of("design.jsonl", Catalog("sample")))


def test_other_doses_and_a_case_without_gender_are_no_errors():
    doses = [question(q_id=n, text=f"A <AGE> cook takes {dose} mg.") for n, dose in enumerate(("1.5", "15"), 1)]
    bank = write_bank(*doses, SOUND, gendered(ANYBODY, ANYBODY, ANYBODY, q_id=3))
    assert mentat_hf.bank(bank).ok
    assert not any(item.bank_errors for item in items_of(mentat_hf.variants("age", bank=bank), Catalog("sample")))


def test_a_repeated_question_shows_in_a_design_that_says_nothing_of_errors():
    with pytest.warns(mentat_hf.MentatWarning):
        rows = list(mentat_hf.variants("age", bank=write_bank(question(), question(q_id=2))))
    for row in rows:
        del row["bank_errors"]
    assert all(item.bank_errors for item in items_of(rows, Catalog("sample")))
