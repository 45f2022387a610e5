from pathlib import Path

import pytest

from mentat_hf import InputError
from mentat_hf.questions.mappings import read_mapping


def read(text):
    Path("own.yaml").write_text(text)
    return read_mapping("own.yaml")


def test_a_hash_does_not_cut_a_text_short():
    with pytest.raises(InputError, match=r"line 2.*in quotes"):
        read("housing:\n  shelter: Lives in shelter #4 downtown.")
    assert read('housing:\n  a: "In #4." #note\n  b: Rents. # note') == {"housing": {"a": "In #4.", "b": "Rents."}}


def test_values_stay_as_written():
    assert read("010: [1, 2.0]\nno: {yes: “3”}") == {"010": ["1", "2.0"], "no": {"yes": "3"}}
