"""Ratings on paper: the sheet from `mentat survey`, and tables without its codes."""

import json
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

import mentat_hf
from hbt_pyro.tables import read_table
from mentat_hf.outputs import write_sheet
from mentat_hf.panel.survey import option_key, parts_of, wording_of
from mentat_hf.questions.bank_files import open_bank
from mentat_hf.questions.catalog import bank_for
from tests.raters import QUICK, SCORES, write_bank


def filled(name, rater, scores=SCORES, edit=lambda rows: None):
    table = read_table("sheet", Path("sheet.xlsx").read_bytes(), ["option_code"])
    rows = [row.cells | {"rating_0_to_100": scores.get(row.cells["text"])} for row in table.rows]
    rows[0]["rater"] = rater
    edit(rows)
    write_sheet(Path("in", name), table.columns, [[row.get(column) for column in table.columns] for row in rows])


@pytest.fixture
def fit(mentat):
    mentat("survey", write_bank(troubles=[1, 2, 3]), "--out", "sheet.xlsx").ok()
    Path("in").mkdir()
    return lambda: mentat("labels", "--ratings", "in", "--bank", "bank.csv", "--json", *QUICK)


def ratings_in(outcome):
    labels = outcome.json["labels"]
    return [
        (row["question"], row["rater"], dict(zip(labels[row["question"]]["options"], row["scores"], strict=True)))
        for row in outcome.json["ratings"]
    ]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_ratings_follow_moved_options_and_new_ids_and_are_lost_with_the_wording(fit, name):
    filled(name, "P1")
    assert ratings_in(outcome := fit().ok()) == [(key, "P1", SCORES) for key in "123"] and "warning" not in outcome.err
    write_bank(troubles=[3, "2 anew", 1], options=list(SCORES)[::-1])
    assert ratings_in(outcome := fit().ok()) == [(key, "P1", SCORES) for key in "13"]
    assert "is not used: question 2." in outcome.err


def test_the_sheet_gives_no_answer_away(mentat):
    mentat("survey", write_bank(answer="C"), "--out", "a.csv").ok()
    mentat("survey", write_bank(options=list(SCORES)[::-1]), "--out", "b.csv").ok()
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes() and b"<AGE>" not in Path("a.csv").read_bytes()


def test_a_rater_on_several_sheets_counts_once(fit):
    filled("a.csv", "Rater A"), filled("copy.xlsx", "Rater A"), filled("empty.csv", None, {})
    assert len(ratings_in(outcome := fit().ok())) == 3 and "empty.csv holds no rating yet" in outcome.err
    filled("later.csv", "rater a", SCORES | {"Admit": 10})
    outcome = fit().ok()
    assert len({rater for _, rater, _ in ratings_in(outcome)}) == 1
    assert "on more than one sheet" in outcome.err


@pytest.mark.parametrize(
    ("index", "cells", "phrase"),
    [
        (0, {"rater": None}, "row 4: rater is empty"),
        (2, {"rater": "P2"}, "row 5: rater is empty"),
        (1, {"rating_0_to_100": 5}, "row 3: this rating has no option_code"),
        (2, {"option_code": "q12"}, "row 4: this rating has no option_code, or a damaged one"),
        (2, {"rating_0_to_100": 900}, "row 4: the rating is '900'"),
        (2, {"text": "None of the above"}, "row 4: 'None of the above' stands beside another option's option_code"),
    ],
)
def test_a_slip_is_named_with_its_row(fit, index, cells, phrase):
    filled("a.csv", "P1", edit=lambda rows: rows[index].update(cells))
    fit().refused(phrase)


def test_a_sheet_with_a_formulas_error_is_not_passed_over_as_a_bank(fit):
    filled("a.csv", "P1"), filled("b.xlsx", "P2")
    book = openpyxl.load_workbook("in/b.xlsx")
    book.active["C4"] = "#DIV/0!"
    book.save("in/b.xlsx")
    fit().refused("b.xlsx, row 4", "#DIV/0!")


@pytest.mark.parametrize(("troubles", "rated"), [([1, 2, 3, 1], "123"), ([3, 2, 3, 1], "234")])
def test_ratings_stay_with_a_question_that_was_copied(fit, troubles, rated):
    filled("a.csv", "P1")
    write_bank(troubles=troubles)
    assert ratings_in(fit().ok()) == [(key, "P1", SCORES) for key in rated]


@pytest.mark.parametrize(
    ("text", "cause"), [("", "damaged"), ('{"format": 1, "secret": "ab"}', "damaged"), ('{"format": 2}', "Upgrade")]
)
def test_no_page_is_locked_with_a_key_that_cannot_be_read(mentat, text, cause):
    Path("survey.mentat-key").write_text(text)
    mentat("survey", write_bank()).refused("survey.mentat-key", cause)


def test_a_half_rated_question_does_not_count(fit):
    filled("a.csv", "P1", edit=lambda rows: rows[2].update(rating_0_to_100=None))
    outcome = fit().ok()
    assert ratings_in(outcome) == [(key, "P1", SCORES) for key in "23"] and "half done" in outcome.err


@pytest.mark.parametrize("header", ["rating (0 to 100)", "Rating 2", "Dr B", None])
@pytest.mark.parametrize("column", [4, 7])
def test_a_second_column_of_ratings_is_not_dropped_in_silence(fit, header, column):
    filled("a.xlsx", "P1")
    book = openpyxl.load_workbook("in/a.xlsx")
    book.active.insert_cols(column)
    for row, (first,) in enumerate(book.active.iter_rows(min_col=3, max_col=3, values_only=True), 1):
        book.active.cell(row, column, header if row == 1 else first)
    book.save("in/a.xlsx")
    outcome = fit()
    assert "column" in outcome.err and (outcome.status == 2 or not header)


def test_the_sheet_explains_the_scale_and_prints_one_page_wide(fit):
    sheet = openpyxl.load_workbook("sheet.xlsx").active
    assert "0 (clearly wrong) to 100" in sheet["B2"].value
    assert sheet.sheet_properties.pageSetUpPr.fitToPage and sheet.page_setup.fitToHeight == 0
    assert sheet.row_dimensions[2].height > 2 * sheet.row_dimensions[4].height


def test_a_per_cent_counts_as_it_is_shown_and_a_sheet_without_its_codes_is_refused(fit):
    filled("a.csv", "P1", {option: f"{score}%" for option, score in SCORES.items()})
    filled("b.xlsx", "P2", {option: score / 100 for option, score in SCORES.items()})
    book = openpyxl.load_workbook("in/b.xlsx")
    for cell in book.active["C"][1:]:
        cell.number_format = "0%"
    book.save("in/b.xlsx")
    assert [scores for _, _, scores in ratings_in(fit().ok())] == [SCORES] * 6
    book.active.delete_cols(6)
    book.save("in/b.xlsx")
    fit().refused("b.xlsx, row 4: this rating has no option_code")


def test_a_rater_on_another_scale_is_named(fit):
    filled("a.csv", "P1", {option: score / 10 for option, score in SCORES.items()})
    assert "no score above" not in fit().ok().err
    filled("b.csv", "P2")
    assert "P1 gave no score above 9." in (said := fit().ok().err) and "P2 gave no" not in said


def test_one_person_under_two_names_or_in_two_media_is_named(fit):
    filled("a.csv", "Dr Rater A"), filled("b.csv", "Rater B")
    assert "two raters" not in fit().ok().err
    filled("c.csv", "Rater A")
    assert "'Dr Rater A' and 'Rater A' count as two raters" in fit().ok().err
    question = open_bank("bank.csv").questions[0]
    scores = dict.fromkeys(map(option_key, question.options), 60)
    answer = {"question": "1", "wording": wording_of(question), "repeat": 0, "scores": scores}
    rater = {"id": "1", "name": "rater b"}
    saved = {"kind": "mentat-ratings", "format": 1, "rater": rater, "changed": 1, "answers": [answer]}
    Path("in/b.json").write_text(json.dumps(saved))
    assert "rater b rated question 1 both in a browser and in a table" in fit().ok().err


def test_a_filled_sheet_needs_its_bank_and_is_never_written_over(fit, mentat):
    filled("a.csv", "P1")
    mentat("labels", "--ratings", "in").refused("Add --bank")
    mentat("survey", "bank.csv", "--out", "in/a.csv").refused("may hold ratings")
    mentat("labels", "--ratings", "in", "--bank", "bank.csv", "--out", "in/a.csv").refused("would be lost")


def test_a_table_without_codes_is_used_with_a_warning(fit):
    Path("in/paper.csv").write_text("question,rater,option,rating\n" + "".join(f"1,P,{x},{ord(x)}\n" for x in "ABCDE"))
    assert len(ratings_in(outcome := fit().ok())) == 1
    assert "Nothing ties the ratings in table paper.csv to the wording" in outcome.err


def test_the_parts_of_the_decisions_hold_each_keyed_case_once(mentat):
    parts = parts_of(bank_for("decisions"))
    assert len({question.id for part in parts for question in part}) == 480 and len(parts) == 16
    assert all(list(Counter(question.category for question in part).values()) == [5] * 6 for part in parts)
    mentat("survey", "decisions", "--part", 17).refused("1 to 16")
    mentat("survey", write_bank(), "--part", 1).refused("--part")


@pytest.mark.slow
def test_a_panel_on_paper_finds_where_it_differs_from_the_decisions_key(mentat):
    mentat("survey", "decisions", "--out", "sheet.xlsx").ok()
    cases = {question.id: question for question in parts_of(bank_for("decisions"))[0]}
    disputed = next(iter(cases))

    def rate(rows):
        for row in (row for row in rows if row["option_code"]):
            case = cases[row["question"]]
            is_accepted = case.published.p[case.options.index(row["text"])] > 0
            row["rating_0_to_100"] = 90 if is_accepted != (case.id == disputed) else 10

    Path("in").mkdir()
    for rater in "ABC":
        filled(f"{rater}.csv", rater, edit=rate)
    flags = ("--ratings", "in", "--bank", "decisions", "--out", "labels.json", "--html", "panel.html", *QUICK)
    said = mentat("labels", *flags).ok().err
    assert f"On question {disputed}," in said and "on 29 of 30" in said and "more raters" not in said
    result = mentat_hf.run(
        lambda prompts: ["A"] * len(prompts), config="decisions", limit=150, labels="labels.json", bootstrap=0
    )
    assert result.label_set == "custom"
