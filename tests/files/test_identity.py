from mentat_hf.api.opening import open_one
from mentat_hf.data.lookup import ItemFinder
from mentat_hf.data.sources.password import Password
from mentat_hf.files.submissions import ReadOptions
from tests.conftest import ROOT


def test_a_stored_run_keeps_the_identity_by_which_its_graded_files_know_it():
    opened = open_one(ROOT / "tests/stored/run.jsonl", ReadOptions(ItemFinder(None, None, None)), Password())
    assert opened.identity == "a394d228373ad01c"
