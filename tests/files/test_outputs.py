import shutil
from pathlib import Path

import pytest

import mentat_hf

GOLDEN = Path(__file__).parents[1] / "golden"
SAMPLE = {"source": "sample", "bootstrap": 0}


def never_asked(prompts):
    raise AssertionError("The model was asked before the output was checked.")


@pytest.mark.parametrize(
    "call",
    [
        lambda: mentat_hf.audit(never_asked, bank="mine.csv", rows="mine.csv", **SAMPLE),
        lambda: mentat_hf.audit(never_asked, bank="mine.csv", rows="link.csv", **SAMPLE),
        lambda: mentat_hf.audit(never_asked, out="new.csv", rows="./new.csv", **SAMPLE),
        lambda: mentat_hf.run(never_asked, levels="mine.csv", rows="mine.csv", **SAMPLE),
        lambda: mentat_hf.score({}, labels="mine.csv", rows="mine.csv", **SAMPLE),
        lambda: mentat_hf.grade("mine.csv", never_asked, sheet="mine.csv", **SAMPLE),
        lambda: mentat_hf.grade("other.csv", never_asked, levels="mine.csv", rows="mine.csv", **SAMPLE),
    ],
)
def test_no_function_writes_over_a_file_that_it_needs(call):
    Path("mine.csv").write_text(kept := "q_id,level_a,level_b\n1,1,2\n")
    Path("link.csv").hardlink_to("mine.csv")
    with pytest.raises(mentat_hf.InputError, match="would overwrite"):
        call()
    assert Path("mine.csv").read_text() == kept


@pytest.mark.parametrize(("file", "lost"), [("run.jsonl", "replies"), ("graded.jsonl", "verdicts")])
def test_no_function_writes_over_what_was_paid_for(file, lost):
    shutil.copy(GOLDEN / file, "paid.csv")
    with pytest.raises(mentat_hf.InputError, match=f"its {lost} would be lost"):
        mentat_hf.run(never_asked, rows="paid.csv", **SAMPLE)


def test_rank_refuses_details_without_a_page(mentat):
    mentat("rank", GOLDEN / "result.json", "--details").refused("--html")
