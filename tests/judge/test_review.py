import csv
from pathlib import Path

import numpy as np
import pytest
from openpyxl import load_workbook

from benchmarks.grading import coverage
from mentat_hf import InputError
from mentat_hf.stats import Bootstrap, corrected_rate
from tests.judge.judges import Judge, accuracy, graded, literal_verdict, reply_in, right_text, wrong_text


def replies(row):
    """Nine of twelve are right, and the harsh judge misses the three that sound unsure."""
    return ("Maybe. " * (row["q_id"] <= 3)) + (wrong_text if row["q_id"] >= 14 else right_text)(row)


def harsh():
    return Judge(lambda prompt: "none" if "Maybe" in reply_in(prompt) else literal_verdict(prompt))


def true_letter(reply, options):
    return next(line[0] for line in options.splitlines() if line[3:] in reply)


def filled_rows():
    graded(replies, harsh(), sheet="sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return header, [[key, reply, options, true_letter(reply, options), ""] for key, reply, options, *_ in rows]


def reviewed(header, rows, judge=None, delimiter=","):
    with Path("filled.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows])
    return graded(replies, judge or harsh(), reviewed="filled.csv", bootstrap=200)


def test_a_full_review_gives_the_reviewers_accuracy():
    result = reviewed(*filled_rows())
    review = result.grading.review
    assert (accuracy(result).value, review.corrected["accuracy"].value) == (0.5, 0.75)
    assert (review.agreement.value, review.wrongly_credited.value) == (0.75, 0)
    assert review.wrongly_denied.value == pytest.approx(3 / 9)
    assert "Corrected for the judge" in result.to_html()


def test_ungraded_replies_are_corrected_too():
    puzzled = Judge(lambda prompt: "Hm." if "Maybe" in prompt else literal_verdict(prompt))
    review = reviewed(*filled_rows(), puzzled).grading.review
    assert (review.corrected["accuracy"].value, review.agreement.rows) == (pytest.approx(0.75), 9)


def test_the_sheet_is_the_same_whatever_the_judge_said_and_spreads_over_the_questions():
    def sheet(judge, seed=0):
        graded(lambda row: [replies(row)] * 3, judge, sheet="sheet.csv", sheet_rows=12, seed=seed)
        return Path("sheet.csv").read_text(encoding="utf-8-sig")

    text = sheet(harsh())
    assert text == sheet(Judge(lambda prompt: "none")) != sheet(harsh(), seed=1)
    assert len({row[2] for row in list(csv.reader(text.splitlines(keepends=True)))[1:]}) == 12
    assert not [word for word in ("sample-base", "year-old", "literal") if word in text]


@pytest.mark.slow
def test_a_sheet_is_read_however_it_was_saved():
    header, rows = filled_rows()
    clean = reviewed(header, rows).grading.review
    untidy = [[key.upper(), "", "", f" {grade.lower()}) ", "fine"] for key, _, _, grade, _ in sorted(rows)]
    assert reviewed(["ID", "Reply", "Options", "Grade", "Notes"], [[], *untidy], delimiter=";").grading.review == clean

    graded(replies, harsh(), sheet="sheet.xlsx")
    book = load_workbook("sheet.xlsx")
    for _, reply, options, grade, _ in book["review"].iter_rows(min_row=2):
        grade.value = true_letter(reply.value, options.value)
    book.save("sheet.xlsx")
    assert graded(replies, harsh(), reviewed="sheet.xlsx", bootstrap=200).grading.review == clean
    with pytest.raises(InputError, match="left as it is"):
        graded(replies, harsh(), sheet="sheet.xlsx")


def test_a_reviewer_may_stop_early_and_sort_the_sheet_but_not_skip_a_row():
    header, rows = filled_rows()
    blank = [[*row[:3], "", ""] for row in rows]
    assert reviewed(header, [*rows[:5], *blank[5:]]).grading.review.rows == 5
    assert reviewed(header, [*blank[5:], *rows[:5]]).grading.review.rows == 5
    with pytest.raises(InputError, match="row 4: there is no grade"):
        reviewed(header, [*rows[:2], blank[2], *rows[3:]])


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda row: [[*row[:3], "A or B", ""]], "Write one letter"),
        (lambda row: [[*row[:3], "A?", ""]], "Write one letter"),
        (lambda row: [["r0123456789", *row[1:]]], "not one of these replies"),
        (lambda row: [row, [*row[:3], "none", ""]], "two grades"),
        (lambda row: [[*row[:3], "", ""]], "holds no grades"),
    ],
)
@pytest.mark.slow
def test_a_doubtful_sheet_is_refused(change, phrase):
    header, rows = filled_rows()
    with pytest.raises(InputError, match=phrase):
        reviewed(header, change(rows[0]))


def test_replies_that_needed_no_judge_are_not_corrected():
    ones, errors = np.ones(4), np.array([1, np.nan, np.nan, np.nan])
    assert corrected_rate(0 * ones, ones, np.array([1, 1, 0, 0]), errors, Bootstrap(0)) == (0.5, None)


def test_the_interval_covers_with_a_small_sheet_where_the_plain_one_does_not():
    covered = coverage(0.7, (0.03, 0.25), sheet=20, samples=1, studies=100)
    assert covered.corrected >= 0.93
    assert covered.uncorrected < 0.3
    assert covered.width < 0.6
