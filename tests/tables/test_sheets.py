import csv
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from hbt_pyro.tables import read_bytes, read_table
from mentat_hf import InputError
from mentat_hf.outputs import write_sheet

TEXTS = ["=1+1", "- item", "+", "@a", "\t=1", "'=1", "'quoted'", " a;=1", "#N/A", "007", "é 日本 😀", '"a",\r\nb']
TEXTS += ["\x1b[1m\x07\x1a", "_x001B_", "_x0041\x1b", "\uffff"]


def read_back(name):
    return [row.cells.get("text") for row in read_table(name, read_bytes(name), {"id", "text"}).rows]


@pytest.mark.parametrize("name", ["s.xlsx", "s.CSV", "s.tsv"])
def test_text_comes_back_as_it_was(name):
    write_sheet(name, ["id", "text"], enumerate([*TEXTS, "\0\ud800"]), help_rows=[["id", "Leave it"], ["text", "Any"]])
    assert read_back(name) == [*TEXTS, "\ufffd\ufffd"]


def test_no_text_becomes_a_formula_and_numbers_stay_numbers():
    rows = [[np.float64(-0.5), text, float("nan")] for text in TEXTS]
    write_sheet("s.xlsx", ["id", "text", "none"], rows, help_rows=[["=Read me"]], title="questions")
    book = openpyxl.load_workbook("s.xlsx")
    assert (book.sheetnames, book.active.freeze_panes) == (["questions", "help"], "A2")
    assert {cell.data_type for cell in (*book.active["B"], book["help"]["A1"])} == {"s"}
    assert [cell.value for cell in book.active[2]] == [-0.5, "=1+1", None]

    write_sheet("s.csv", ["id", "text", "none"], rows)
    with Path("s.csv").open(encoding="utf-8", newline="") as file:
        header, *written = csv.reader(file)
    assert header[0].startswith("\ufeff")
    assert written[0] == ["-0.5", "'=1+1", ""]
    assert not any(text.startswith(tuple("=+-@\t\r")) for _, text, _ in written)


def test_what_cannot_be_written_leaves_the_old_file():
    write_sheet("s.xlsx", ["text"], [["old"]])
    with pytest.raises(InputError, match=r"row 2.*32,767.*\.csv"):
        write_sheet("s.xlsx", ["text"], [["x" * 40_000]])
    assert read_back("s.xlsx") == ["old"]
    with pytest.raises(InputError, match="End the name in"):
        write_sheet("s.ods", ["text"], [])
