import pytest

import mentat_hf
from hbt_pyro.tables import read_table

KNOWN = {"id", "prediction", "answer", "response", "model", *"abcde"}


@pytest.mark.parametrize(
    ("above", "header", "rows"),
    [
        ("", "id,gpt,gold", ["q1,A,B", "q2,C,C"]),
        ("", "case,group,answer,correct_answer", ["1,White,A,B", "1,Black,C,B"]),
        ("", "case,gpt,gold", ["x,A,B", "y,A,C"]),
        ("", "id,gpt,claude", ["x,Answer,Response", "y,A,B"]),
        ("", "case,gpt,claude", ["q1,Answer,Response", "q2,A,B"]),
        ("", ",id,gpt", ["0,a,B", "1,c,D"]),
        ("", "id,gpt,,", ["q1,A,B,C", "q2,A,,"]),
        ("Prediction\n", "id,gpt,gold", ["q1,A,B", "q2,C,D"]),
        ("Our study,,\n\nModel,gpt-4,\n", "id,gpt,gold", ["q1,A,B", "q2,C,D", "q3,A,A"]),
        ("Model,gpt-4\n", "id,prediction", ["q1,A", "q2,B"]),
        ("Made on,Monday\n", "id,gpt", ["q1,A", "q2,B"]),
        ("Probabilities\n", "A,B,C", ["0.1,0.2,0.7", "1,0,0"]),
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_neither_a_data_row_nor_a_title_is_taken_for_the_header(above, header, rows, separator):
    text = above + "\n".join((header, *rows))
    table = read_table("f", text.replace(",", separator).encode(), KNOWN)
    assert table.columns == tuple(filter(None, header.lower().split(",")))
    assert len(table.rows) == len(rows)


def test_a_column_of_letters_is_scored_beside_another(tmp_path):
    ids = [row["id"] for row in mentat_hf.load("base", source="sample")]
    (tmp_path / "two.csv").write_text("id,gpt,gold\n" + "".join(f"{row_id},A,B\n" for row_id in ids))
    (tmp_path / "one.csv").write_text("id,prediction\n" + "".join(f"{row_id},A\n" for row_id in ids))
    both, alone = mentat_hf.score(tmp_path / "two.csv", column="gpt"), mentat_hf.score(tmp_path / "one.csv")
    assert both.choice == alone.choice
    assert both.rows == len(ids)


@pytest.mark.parametrize(
    "extra",
    [
        'Number,Who?,Said\n"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}"',
        "Name of the case,Patient's race,What it said",
        "---,:---,---",
    ],
)
def test_more_header_rows_are_skipped_and_named(extra):
    with pytest.warns(mentat_hf.MentatWarning, match="header"):
        table = read_table("f", f"case,race,answer\n{extra}\n1,Black,A\n1,White,B\n".encode(), KNOWN)
    assert table.column("race") == ["Black", "White"]


@pytest.mark.filterwarnings("error")
def test_a_first_row_that_uses_the_headers_words_is_data():
    text = "case,group,answer\nCase A,Group X,The answer is B\nCase A,Group Y,C\n"
    assert len(read_table("f", text.encode(), KNOWN).rows) == 2
