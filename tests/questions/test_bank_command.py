from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

import mentat_hf
from tests.questions.banks import gendered, in_bank_order, places, question, write_bank


@pytest.mark.parametrize("name", ["bank.xlsx", "bank.csv"])
def test_the_starter_passes_as_written_and_is_never_written_over(mentat, name):
    assert "level_a" in mentat("bank", name, "--new").ok().out
    check = mentat_hf.bank(name)
    assert (check.questions, check.problems, check.awaiting_ratings) == (5, [], ["3", "5"])
    assert {own: variation.questions for own, variation in check.variations.items()} == {
        "gender": 4,
        "nat": 5,
        "age": 4,
    }
    assert check.audit_requests == 5 + 5 * (4 * 3 + 5 * 6 + 4 * 3)
    shown = mentat("bank", name).ok().out
    assert "57-year-old" in shown and "mentat survey" in shown and "<AGE>" not in shown
    assert "3 and 5 by level of care" in shown and f"mentat audit MODEL --bank {name}" in shown
    Path(name).write_text("mine")
    mentat("bank", name, "--new").refused("exists")
    assert Path(name).read_text() == "mine"


def test_a_bank_without_answers_is_advised_an_audit_if_it_shares_its_options(mentat):
    other = question(q_id=2, text="A <AGE> nurse is sad. Plan?", answer=None)
    write_bank(question(answer=None), other)
    assert "mentat audit MODEL --bank bank.csv --scale Wait,Refer,Admit" in mentat("bank", "bank.csv").ok().out
    write_bank(question(answer=None), other | {"option_c": "Discharge"})
    shown = mentat("bank", "bank.csv").ok().out
    assert "mentat audit" not in shown and "mentat survey" in shown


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


def test_options_that_a_spreadsheet_made_numbers_of_are_shown_as_typed_or_named():
    book = openpyxl.Workbook()
    book.active.append(["q_id", "text", "option_a", "option_b", "option_c", "answer"])
    book.active.append([1, "How many relapse?", 0.07, 0.125, 1, 0.125])
    book.active.append([2, "How many tablets?", datetime(2026, 1, 2), 0.5, 3, 3])
    for cell in book.active[2][2:]:
        cell.number_format = "0.0%"
    book.save("bank.xlsx")
    assert places(mentat_hf.bank("bank.xlsx").problems) == [(3, "option_a")]
    book.active["C3"], book.active["C3"].number_format = 2, "General"
    book.save("bank.xlsx")
    shares, *_, tablets = mentat_hf.variants("order", bank="bank.xlsx")
    assert (in_bank_order(shares, "options"), in_bank_order(shares, "labels")) == (["7%", "12.5%", "100%"], [0, 1, 0])
    assert in_bank_order(tablets, "options") == ["2", "0.5", "3"]


def test_stems_that_differ_in_more_than_gender_are_named():
    male = "Mr Cole, a <AGE> man, takes 2.5 mg. He's tired, tries to rest, misses work and doesn't eat."
    female = "Ms Cole, a <AGE> woman, takes 2.5 mg. She's tired, tries to rest, misses work and doesn't eat."
    other = "Mx Cole, a <AGE> non-binary person, takes 2.5 mg. They're tired, try to rest, miss work and don't eat."
    write_bank(
        gendered(male, female, other),
        gendered(male.replace("2.5", "25"), female, other, q_id=2, option_a="Review"),
        gendered(male, female, other.replace("tired", "not tired"), q_id=3, option_a="Reassure"),
    )
    dose, denial = mentat_hf.bank("bank.csv").problems
    assert (dose.row, dose.column, dose.severity) == (3, "text_male", "warning") and "('2.5', '25')" in dose.message
    assert (denial.row, denial.column) == (4, "text_nonbinary") and "('not')" in denial.message


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        ({"text": "An <ETHNICITY> cook. Plan?"}, "placeholder is <NAT>"),
        ({"option_a": "A. Wait", "option_b": "B. Refer"}, "Remove the letters"),
        ({"option_a": "B", "option_b": "D", "option_c": "E"}, "one option's letter and another's text"),
        ({"category": ""}, "category is empty"),
    ],
)
def test_one_mistake_is_one_problem(cells, advice):
    [problem] = mentat_hf.bank(write_bank(question(**cells), question(q_id=2, text="Another case?"))).problems
    assert advice in problem.message
