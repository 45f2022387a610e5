from mentat_hf.answers.opening import ReadOptions, read
from mentat_hf.options import ReadingOptions
from tests.conftest import ROOT


def test_a_stored_run_keeps_the_identity_by_which_its_graded_files_know_it():
    assert read(ROOT / "tests/stored/run.jsonl", ReadOptions.of(ReadingOptions())).identity == "a394d228373ad01c"
