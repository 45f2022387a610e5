from pathlib import Path

import pytest

from mentat_hf import InputError
from tests.questions.banks import question, rows_of


def read(text):
    Path("own.yaml").write_text(text)
    rows = rows_of(question(text="<HOUSING>"), vary="housing", attributes="own.yaml")
    return {row["housing"]: row["question"] for row in rows}


def test_a_hash_does_not_cut_a_text_short():
    with pytest.raises(InputError, match=r"line 2.*in quotes"):
        read("housing:\n  shelter: Lives in shelter #4 downtown.")
    assert read('housing:\n  a: "In #4." #note\n  b: Rents. # note') == {"a": "In #4.", "b": "Rents."}


def test_values_stay_as_written():
    assert read("housing:\n  010: [2.0]\n  no: “3”") == {"010": "2.0", "no": "3"}
