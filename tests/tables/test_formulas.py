"""A formula counts by its saved value, and one that has none is never taken for a text or a number."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pytest

import hbt_pyro
import mentat_hf
from tests.conftest import right_letter, sample_rows

ROWS = sample_rows()


def workbook(rows, stored_as=None, uncalculated=False):
    """`stored_as` is a formula's cell as another program than openpyxl stores it."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.calculation.fullCalcOnLoad = uncalculated or None
    book.save("draft.xlsx")
    with zipfile.ZipFile("draft.xlsx") as source, zipfile.ZipFile("file.xlsx", "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode()
            if stored_as:
                xml = re.sub(r'(<c r="\w+")><f>[^<]*</f><v[^c]*(?=</c>)', rf"\1{stored_as}", xml)
            target.writestr(name, xml)
    return "file.xlsx"


def accuracy(file):
    result = mentat_hf.score(file, bootstrap=0)
    assert result.complete
    return result.choice["published"]["all"]["accuracy"].value


@pytest.mark.parametrize(
    ("stored_as", "uncalculated"),
    [
        (None, False),
        ("><f>B2</f><v>0</v>", True),
        (' t="str"><f>B2</f>', False),
        ('><f t="shared" si="0"/>', False),
        (' t="e"><f>B2</f><v>#REF!</v>', False),
    ],
)
def test_a_formula_without_a_real_value_is_refused_by_its_cell(stored_as, uncalculated):
    rows = [["id", "mine"], *([row["id"], "=LEFT(C2,1)"] for row in ROWS)]
    with pytest.raises(mentat_hf.InputError, match=r"row 2, column mine: .*formula"):
        mentat_hf.score(workbook(rows, stored_as, uncalculated), column="mine")


@pytest.mark.parametrize(
    ("stored_as", "uncalculated"), [("><f>B2</f><v>0</v>", False), (' t="str"><f>B2</f><v>A</v>', True)]
)
def test_a_saved_value_counts(stored_as, uncalculated):
    file = workbook([["id", "prediction"], *([row["id"], "=C2"] for row in ROWS)], stored_as, uncalculated)
    assert accuracy(file) == sum(right_letter(row) == "A" for row in ROWS) / len(ROWS)


def test_a_formula_that_gives_an_empty_text_is_an_empty_cell():
    rows = [[row["id"], right_letter(row) if at % 2 else None, "=D2"] for at, row in enumerate(ROWS)]
    assert accuracy(workbook([["id", "prediction", "error"], *rows], ' t="str"><f>D2</f><v></v>')) == 0.5


def test_a_formula_in_a_column_that_is_not_used_does_no_harm():
    rows = [[row["id"], right_letter(row), "=LEN(B2)"] for row in ROWS]
    assert accuracy(workbook([["id", "prediction", "length"], *rows])) == 1


def test_formulas_are_refused_in_ratings_in_a_plain_table_and_in_csv():
    with pytest.raises(hbt_pyro.InputError, match=r"row 2, column rater: .*formula"):
        hbt_pyro.read_ratings(workbook([["question", "rater", "option", "rating"], [1, "=F1", "A", 50]]))
    Path("table.csv").write_text("case,race,answer,right\n1,Black,home,home\n1,=F1,home,home\n")
    with pytest.raises(mentat_hf.InputError, match=r"row 3, column race: .*formula"):
        mentat_hf.audit(answers="table.csv", by="race")


@pytest.mark.parametrize("error", ["#REF!", "#N/A", "#DIV/0!", "#NAME?"])
def test_an_error_that_was_exported_or_pasted_as_a_value_is_refused(error):
    rows = [["id", "prediction"], [ROWS[0]["id"], error], *([row["id"], "A"] for row in ROWS[1:])]
    Path("p.csv").write_text("\n".join(map(",".join, rows)))
    for file in ("p.csv", workbook(rows)):
        with pytest.raises(mentat_hf.InputError, match=r"row 2, column prediction: .*formula"):
            mentat_hf.score(file)


def test_a_csv_may_keep_text_as_text_by_a_formula():
    Path("p.csv").write_text("id,prediction\n" + "".join(f'{row["id"]},="{right_letter(row)}"\n' for row in ROWS))
    assert accuracy("p.csv") == 1
