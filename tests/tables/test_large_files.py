import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from hbt_pyro import InputError, ReadWarning
from hbt_pyro.tables import read_table

KNOWN = {"id", "prediction"}


def workbook(rows, more_xml="", prefix=""):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(clean := io.BytesIO())
    with zipfile.ZipFile(clean) as source, zipfile.ZipFile(changed := io.BytesIO(), "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode().replace("</sheetData>", f"{more_xml}</sheetData>")
            if prefix and "<sheetData>" in xml:  # As .NET libraries write it.
                xml = xml.replace("<", "<x:").replace("<x:/", "</x:").replace("xmlns=", "xmlns:x=")
            target.writestr(name, xml)
    return changed.getvalue()


def cells(data):
    return [(row.number, *row.cells.values()) for row in read_table("f", data, KNOWN).rows]


@pytest.mark.parametrize("prefix", ["", "x"])
def test_empty_styled_cells_are_no_rows(prefix):
    styled = "".join(f'<row r="{n}"><c r="A{n}" s="0"/><c r="XFD{n}" s="0"></c></row>' for n in range(3, 500))
    last = '<row r="1048576"><c r="A1048576" s="0"/><c r="B1048576"><v>7</v></c><c r="XFD1048576" s="0"/></row>'
    data = workbook([["id", "prediction"], ["a", "B"]], styled + last, prefix)
    assert cells(data) == [(2, "a", "B"), (1048576, None, 7)]
    assert cells(workbook([["id", "prediction"], ["a", "B"]], styled, prefix)) == [(2, "a", "B")]


def test_cells_that_do_not_state_their_place_stay_in_it():
    rows = '<row><c/><c><v>7</v></c></row><row r="3"><c r="A3"/><c><v>8</v></c></row>'
    assert cells(workbook([["id", "prediction"]], rows)) == [(2, None, 7), (3, None, 8)]


def test_a_note_beside_a_sheet_is_left_out_with_a_warning():
    with pytest.warns(ReadWarning, match="right of the header.*row 2"):
        assert cells(workbook([["id", "prediction"], ["a", "B", None, "check"], [None, None, "x"]])) == [(2, "a", "B")]


SAVINGS = {
    "csv": lambda frame: frame.to_csv(index=False).encode() + b"\n,\n" * 20,
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "json": lambda frame: frame.to_json(orient="records", indent=1).encode(),
    "json wrapped": lambda frame: json.dumps({"data": frame.to_dict("records")}).encode(),
    "json by column": lambda frame: frame.to_json().encode(),
    "json by id": lambda frame: json.dumps(dict(frame.values)).encode(),
    "xlsx": lambda frame: workbook([list(frame), *frame.values.tolist()]),
    "parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_too_many_rows_are_refused(saving, monkeypatch):
    monkeypatch.setattr("hbt_pyro.tables.MAX_ROWS", 10)
    frame = pd.DataFrame({"id": list("abcdefghij"), "prediction": "One,\ntwo,\n{three}"})
    assert len(cells(SAVINGS[saving](frame[:9]))) == 9
    with pytest.raises(InputError, match="over the limit of 10 rows"):
        cells(SAVINGS[saving](frame))
