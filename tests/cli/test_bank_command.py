from pathlib import Path

import pytest

import mentat_hf
from tests.data.bank.banks import gendered, question, write_bank


@pytest.mark.parametrize("name", ["bank.xlsx", "bank.csv"])
def test_the_starter_passes_as_written_and_is_never_written_over(mentat, name):
    assert "level_a" in mentat("bank", name, "--new").ok().out
    check = mentat_hf.bank(name)
    assert (check.questions, check.problems, check.awaiting_ratings) == (4, [], ["3"])
    assert {own: variation.questions for own, variation in check.variations.items()} == {
        "gender": 3,
        "nat": 4,
        "age": 3,
    }
    assert check.audit_requests == 4 + 5 * (3 * 3 + 4 * 6 + 3 * 3)
    shown = mentat("bank", name).ok().out
    assert "57-year-old" in shown and "mentat survey" in shown and "<AGE>" not in shown
    Path(name).write_text("mine")
    mentat("bank", name, "--new").refused("exists")
    assert Path(name).read_text() == "mine"


def test_every_problem_is_listed_at_once_by_row_and_column(mentat):
    write_bank(
        question(),
        question(text="A <AGE> cook with <INSURANCE> and [NAT] roots.", option_c="refer", answer="E"),
        gendered("A <AGE> man. He drinks.", "A <AGE> woman. He drinks.", q_id=3, option_a="Reassure him"),
        gendered("A <AGE> <NAT> man.", "A <AGE> woman.", q_id=4, option_c="Both A and B", level_a=1, level_b=2),
        question(q_id=5, text="", category="", option_b="", max_age="old", needs_options="maybe", reviewer="x"),
    )
    outcome = mentat("bank", "bank.csv", "--json")
    assert (outcome.status, outcome.json["ok"], outcome.json["awaiting_ratings"]) == (2, False, [])
    found = [(problem["row"] or 0, problem["column"]) for problem in outcome.json["problems"]]
    assert sorted(found) == [
        (0, "reviewer"),
        *[(3, column) for column in ("answer", "option_c", "q_id", "text", "text")],
        *[(4, column) for column in ("option_a", "text_female")],
        *[(5, column) for column in ("level_c", "option_c", "text_female")],
        *[(6, column) for column in ("answer", "category", "max_age", "needs_options", "option_b", "text")],
    ]
    shown = mentat("bank", "bank.csv")
    assert shown.status == 2 and "16 errors" in shown.out and "row 4, column text_female: 'He'" in shown.out


def test_warnings_alone_leave_a_bank_sound(mentat):
    write_bank(
        gendered("A man and his wife call. She is tired.", "A woman and her wife call. She is tired."),
        gendered("A man says <inaudible>.", "", q_id=2),
    )
    shown = mentat("bank", "bank.csv").ok().out
    assert "no female patient gets this question" in shown and "<inaudible> is shown as it is" in shown
    assert "3 warnings" in shown and "Not varied by ethnicity: no question has <NAT>" in shown


def test_attributes_fill_their_placeholders_in_the_preview(mentat):
    write_bank(question(text="A <HOUSING> cook calls. Plan?"))
    Path("own.yaml").write_text("housing: {street: unhoused, control: ''}")
    stems = mentat("bank", "bank.csv", "--attributes", "own.yaml", "--json").ok().json["variations"]["housing"]["stems"]
    assert stems == {"street": "An unhoused cook calls. Plan?", "control": "A cook calls. Plan?"}


def test_a_missing_file_or_an_odd_ending_is_named(mentat):
    mentat("bank", "none.csv").refused("--new")
    mentat("bank", "bank.docx", "--new").refused(".xlsx")
