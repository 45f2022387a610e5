"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import io
import json
import math
import zipfile
from contextlib import suppress
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hbt_pyro
import mentat_hf
from hbt_pyro.tables import MAX_CELL_CHARACTERS, MAX_FILE_BYTES
from mentat_hf.questions.release import sample_file
from tests.conftest import ROOT, python, right_letter, sample_rows, top
from tests.stand_ins import completion

ROWS = sample_rows()
REPLIES = [
    "None",
    "NA",
    'Réponse – "final answer": B',
    "C\n\nBecause; of, this",
    "=A",
    "",
    *map(right_letter, ROWS[6:]),
]
MASSES = [[0.6 if at == top(row) else 0.1 for at in range(5)] for row in ROWS]


def predictions(cells, column="prediction"):
    return [{"id": row["id"], column: cell} for row, cell in zip(ROWS, cells, strict=True)]


def scored(path, **options):
    result = mentat_hf.score(path, bootstrap=0, **options)
    return result.choice, result.unanswered_rows, result.complete


def fitted(path):
    return hbt_pyro.fit(hbt_pyro.read_ratings(path), method="bt", bootstrap=0).labels


RATINGS = [
    {**row, "rating": int(row["rating"]) + 0.5}
    for row in csv.DictReader(sample_file("ratings.csv").decode().splitlines()[1:52])
]
KINDS = {
    "replies": (predictions(REPLIES), scored),
    "probability lists": (predictions(MASSES), scored),
    "probability columns": (
        [
            {"id": row["id"], **dict(zip("ABCDE", masses, strict=True))}
            for row, masses in zip(ROWS, MASSES, strict=True)
        ],
        scored,
    ),
    "ratings": (RATINGS, fitted),
    "bank": (
        json.loads(sample_file("questions.json"))["questions"],
        lambda path: list(mentat_hf.variants("nat", bank=path)),
    ),
    "ethics": (
        json.loads(sample_file("ethics.json"))["scenarios"],
        lambda path: {row["id"]: row for row in mentat_hf.load("ethicsmh", source=path)},
    ),
}


def grid(records, number=lambda value: value):
    columns = list(dict.fromkeys(key for record in records for key in record))

    def cell(value):
        return number(value) if isinstance(value, float) else str(value) if isinstance(value, list) else value

    return [columns, *([cell(record.get(column, "")) for column in columns] for record in records)]


def delimited(rows, delimiter=",", end="\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=end).writerows(rows)
    return text.getvalue()


def workbook(rows, cover=False):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"] * cover)
    sheet = book.create_sheet("data") if cover else book.active
    for row in rows:
        sheet.append(row)
    book.save(packed := io.BytesIO())
    return packed.getvalue()


SAVINGS = {
    "csv": lambda records: delimited(grid(records)).encode(),
    "tsv": lambda records: delimited(grid(records), "\t").encode(),
    "bom and crlf": lambda records: delimited(grid(records), end="\r\n").encode("utf-8-sig"),
    "utf-16": lambda records: delimited(grid(records), "\t", "\r\n").encode("utf-16"),
    "windows-1252": lambda records: delimited(grid(records)).encode("cp1252"),
    "semicolons": lambda records: delimited(grid(records, lambda value: str(value).replace(".", ",")), ";").encode(),
    "title and blanks": lambda records: delimited(
        [["Results, May"], [], *grid(records)[:3], ["", ""], *grid(records)[3:], []]
    ).encode(),
    "headers": lambda records: delimited(
        [[f" {name.replace('_', ' ').title()} " for name in grid(records)[0]], *grid(records)[1:]]
    ).encode(),
    "reversed": lambda records: delimited(grid(records[::-1])).encode(),
    "fenced csv": lambda records: f"```csv\n{delimited(grid(records))}```\n".encode(),
    "commented json": lambda records: f"// Results\n{json.dumps(records)}".encode(),
    "full-width digits": lambda records: delimited(grid(records, lambda value: str(value).replace("1", "１"))).encode(),
    "pandas index": lambda records: pd.DataFrame(records).to_csv().encode(),
    "xlsx": lambda records: workbook(grid(records)),
    "xlsx with a cover": lambda records: workbook([["Title"], [], *grid(records)], cover=True),
    "json": lambda records: json.dumps(records, indent=2).encode(),
    "keys in two cases": lambda records: json.dumps(
        [{name.upper(): cell for name, cell in records[0].items()}, *records[1:]]
    ).encode(),
    "json wrapped, utf-16": lambda records: json.dumps({"data": records}).encode("utf-16"),
    "json by column": lambda records: pd.DataFrame(records).to_json().encode(),
    "json split": lambda records: pd.DataFrame(records).to_json(orient="split").encode(),
    "parquet": lambda records: pd.DataFrame(records).to_parquet(),
}


def saved(content, name="file"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def as_lines(records):
    return saved("".join(json.dumps(record) + "\n" for record in records), "clean.jsonl")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_every_saving_gives_the_clean_result(kind):
    records, read = KINDS[kind]
    clean = read(as_lines(records))
    assert [name for name, saving in SAVINGS.items() if read(saved(saving(records))) != clean] == []


@pytest.mark.slow
def test_files_give_what_python_values_give():
    assert scored(as_lines(predictions(REPLIES))) == scored(REPLIES, config=ROWS)
    assert scored(saved(json.dumps({row["id"]: reply for row, reply in zip(ROWS, REPLIES, strict=True)}))) == scored(
        REPLIES, config=ROWS
    )
    for column in ("answer", "response", "Model Output"):
        assert scored(as_lines(predictions(REPLIES, column))) == scored(REPLIES, config=ROWS)
    spellings = [
        str,
        lambda masses: str(masses).replace(",", ""),
        lambda masses: "; ".join(map(str, masses)).replace(".", ","),
        lambda masses: dict(zip("ABCDE", masses, strict=True)),
    ]
    for spell in spellings:
        assert scored(as_lines(predictions(map(spell, MASSES)))) == scored(MASSES, config=ROWS)


@pytest.mark.parametrize(("kind", "column"), [("ratings", "rater"), ("bank", "category")])
def test_a_name_typed_another_way_is_the_same_name(kind, column):
    records, read = KINDS[kind]
    retyped = [{**records[0], column: records[0][column].upper() + "."}, *records[1:]]
    assert read(saved(json.dumps(retyped))) == read(as_lines(records))


@pytest.mark.slow
def test_tables_in_memory_are_matched_by_id_not_by_position():
    frame, clean = pd.DataFrame(predictions(REPLIES)[::-1]), scored(REPLIES, config=ROWS)
    for table in (
        frame,
        frame.set_index("id")["prediction"],
        frame.to_dict("records"),
        datasets.Dataset.from_pandas(frame),
    ):
        assert scored(table, config="base") == clean
    assert scored(pd.Series(REPLIES), config=mentat_hf.load(source="sample").to_pandas()) == clean


def test_lists_and_dicts_written_as_text():
    samples = [[row["options"][top(row)], 'It\'s "this"'] for row in ROWS]
    datasets.Dataset.from_list(predictions(samples)).to_csv("numpy.csv")
    options = {"task": "freeform", "metrics": ["rouge_l"]}
    assert mentat_hf.score("numpy.csv", **options).freeform == mentat_hf.score(samples, config=ROWS, **options).freeform
    assert scored(as_lines(predictions(str(dict(zip("ABCDE", masses, strict=True))) for masses in MASSES))) == scored(
        MASSES, config=ROWS
    )
    assert scored(as_lines(predictions(["['B']"] * 20))) == scored(["B"] * 20, config=ROWS)


def test_a_guessed_column_is_named_when_others_are_ignored(mentat):
    records = predictions(map(right_letter, ROWS), "answer")
    assert "Column 'answer'" in mentat("score", as_lines([{**record, "mine": "A"} for record in records])).ok().err
    mentat("score", as_lines([{**record, "generated_text": "A"} for record in records])).refused(
        "two candidate columns"
    )


def test_none_and_na_stay_text():
    rows = [
        {
            **row,
            "options": ["None", "NA", "99213", "null", "nan"],
            "labels": [float(at == number % 5) for at in range(5)],
        }
        for number, row in enumerate(ROWS)
    ]
    file = saved(delimited(grid(predictions([row["options"][top(row)] for row in rows]))))
    assert mentat_hf.score(file, config=rows).choice["published"]["all"]["accuracy"].value == 1


def test_an_openai_batch_file_with_failures():
    lines = [
        {
            "id": f"batch_req_{at}",
            "custom_id": row["id"],
            "error": None,
            "response": {"status_code": 200, "body": completion(right_letter(row))},
        }
        for at, row in enumerate(ROWS)
    ]
    lines[0] |= {"response": None, "error": {"code": "batch_expired"}}
    lines[1]["response"] = {"status_code": 500, "body": {}}
    lines[2]["response"]["body"] = completion("C", logprobs=[{"C": math.log(0.8), " A": math.log(0.2)}])
    result = mentat_hf.score(as_lines(lines))
    assert (result.rows, result.missing_rows, result.unanswered_rows) == (18, 2, 0)
    assert result.choice["published"]["all"]["brier"].rows == 1


@pytest.mark.slow
def test_numeric_answers(mentat):
    indexes = [top(row) for row in ROWS]
    assert {0, 4} <= set(indexes)
    clean = scored(indexes, config=ROWS)
    assert scored(saved(delimited(grid(predictions(indexes))))) == clean
    assert scored(as_lines(predictions([index + 1.0 for index in indexes]))) == clean
    unclear = saved(delimited(grid(predictions([1, 2, 3, 4] * 5))))
    mentat("score", unclear).refused("0-based or 1-based", "--index-base")
    assert scored(unclear, index_base=1) == scored(list("ABCD") * 5, config=ROWS)
    mentat("score", as_lines(predictions([0, 5] * 10))).refused("row 2", "out of range")


def test_what_is_ambiguous_names_its_cause(mentat):
    clean = predictions(REPLIES)
    mentat("score", as_lines([*clean, clean[3]])).refused("row 21", "duplicate id", "row 4")
    mentat("score", as_lines(clean), "--config", "gender").refused("belongs to config 'base'")
    mentat("score", as_lines([{"id": 7, "prediction": "A"}])).refused("no row has the id '7'")
    mentat("score", as_lines([{"prediction": "A"}])).refused("no column 'id'")
    both = as_lines([{**record, "answer": "A"} for record in clean])
    mentat("score", both).refused("two candidate columns", "'prediction'", "'answer'")
    assert scored(both, column="Answer") == scored(["A"] * 20, config=ROWS)
    mentat("score", saved(f"id,prediction,prediction\n{ROWS[0]['id']},A,B")).refused("two candidate columns")
    mentat("score", as_lines([{**record, "prediction": "A"} for record in KINDS["probability columns"][0]])).refused(
        "two candidate columns"
    )
    mentat("score", saved(f"id,prediction\n{ROWS[0]['id']},A, or B\n")).refused("row 2 has 3 cells")
    mentat("score", saved(f'id,prediction\n{ROWS[0]["id"]},"A\n{ROWS[1]["id"]},B\n')).refused("row 2", "never closed")
    mentat("score", saved(json.dumps(clean[0]) + '\n{"id": "sample')).refused("row 2", "cut off")
    mentat("score", saved("")).refused("empty")


def too_big():
    with Path("file").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)


def unpacks_too_big():
    with zipfile.ZipFile("file", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.filelist[0].file_size = MAX_FILE_BYTES + 1


def repeats_one_long_value():
    replies = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 1_000_000])
    pq.write_table(
        pa.table({"id": range(100_000), "prediction": replies}),
        "file",
        store_schema=False,
        dictionary_pagesize_limit=10**8,
    )


PAST_A_LIMIT = [
    (too_big, "2,000,000,000 bytes"),
    (unpacks_too_big, "when unpacked"),
    (repeats_one_long_value, "when unpacked"),
    (lambda: saved("id,prediction\nx," + "A" * (MAX_CELL_CHARACTERS + 5)), "characters in one cell"),
    (lambda: as_lines([{"id": "x", "prediction": "A" * (MAX_CELL_CHARACTERS + 1)}]), "characters in one cell"),
    (lambda: saved("[" * 100_000), "nesting"),
    (lambda: saved("[" * 40 + "]" * 40), "nesting"),
    (lambda: saved("[" + "[]," * 20_000_000 + "[]]"), "JSON values"),
    (lambda: saved("id" + "," * 20_000_001), "cells"),
]


@pytest.mark.slow
def test_past_a_limit_the_refusal_takes_little_memory():
    for number, (write, _) in enumerate(PAST_A_LIMIT):
        Path(write() or "file").rename(str(number))
    code = f"""from mentat_hf.cli.main import main
assert {{main(["score", str(number)]) for number in range({len(PAST_A_LIMIT)})}} == {{2}}
print(*[line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")])"""
    done = python(code).ok()
    for (_, phrase), message in zip(PAST_A_LIMIT, done.err.splitlines(), strict=True):
        assert "over the limit" in message and phrase in message
    assert int(done.out) < 600_000


CLEAN_FILES = [
    SAVINGS[saving](KINDS[kind][0][:6]) for kind in KINDS for saving in ("csv", "json", "xlsx", "parquet", "utf-16")
]
CLEAN_FILES += [(ROOT / "tests/stored" / name).read_bytes()[:3000] for name in ("run.jsonl", "result.json")]
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["A", "", "[1, 0]", "sample-base-test-q1-0"]),
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(
            st.sampled_from(
                sorted(
                    {
                        "custom_id",
                        "response",
                        "data",
                        "columns",
                        *(key for records, _ in KINDS.values() for key in records[0]),
                    }
                )
            ),
            inner,
            max_size=4,
        )
    ),
)


@st.composite
def damaged_files(draw):
    data = draw(st.sampled_from(CLEAN_FILES))
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.sampled_from([0, 1, 20, 10**6])) :]


@st.composite
def odd_cells(draw):
    records = [dict(record) for record in draw(st.sampled_from([records for records, _ in KINDS.values()]))[:5]]
    records[0][draw(st.sampled_from(list(records[0])))] = draw(JSON_VALUES)
    return json.dumps(records).encode()


@settings(max_examples=200, derandomize=True)
@given(st.binary() | damaged_files() | odd_cells() | JSON_VALUES.map(lambda value: json.dumps(value).encode()))
@pytest.mark.slow
def test_any_file_gives_a_result_or_our_error(data):
    file = saved(data)
    with suppress(mentat_hf.MentatError):
        json.dumps(mentat_hf.score(file, source="sample", bootstrap=0).to_dict(), allow_nan=False)
    with suppress(mentat_hf.MentatError):
        assert all(row["options"] for row in mentat_hf.variants("order", bank=file))
    with suppress(mentat_hf.MentatError):
        assert mentat_hf.load("ethicsmh", source=file)["id"][0].startswith("ethicsmh-")
    with suppress(hbt_pyro.InputError):
        assert len(hbt_pyro.read_ratings(file)) > 0


def test_a_json_row_that_is_longer_than_its_header_is_refused():
    Path("rows.json").write_text(json.dumps([["id", "prediction"], [sample_rows()[0]["id"], "A", "B"]]))
    with pytest.raises(mentat_hf.InputError, match="3 cells"):
        mentat_hf.score("rows.json")


def test_probabilities_beside_an_empty_reply_are_not_passed_over():
    result = mentat_hf.score({row["id"]: row["labels"] for row in sample_rows()}, bootstrap=0)
    rows = result.to_pandas().drop(columns="choice")
    with pytest.raises(mentat_hf.InputError, match="--column p_a"):
        mentat_hf.score(rows)
    again = mentat_hf.score(rows, column="p_A", bootstrap=0).to_pandas()
    assert list(again.brier) == pytest.approx(list(rows.brier))
