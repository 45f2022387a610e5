from mentat_hf.answers.opening import open_one
from mentat_hf.answers.submissions import ReadOptions
from mentat_hf.questions.lookup import ItemFinder
from mentat_hf.questions.sources.password import Password
from tests.conftest import ROOT


def test_a_stored_run_keeps_the_identity_by_which_its_graded_files_know_it():
    opened = open_one(ROOT / "tests/stored/run.jsonl", ReadOptions(ItemFinder(None, None, None)), Password())
    assert opened.identity == "a394d228373ad01c"
