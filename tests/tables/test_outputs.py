import shutil
from pathlib import Path

import pytest

import mentat_hf

STORED = Path(__file__).parents[1] / "stored"
SAMPLE = {"source": "sample", "bootstrap": 0}


def never_asked(prompts):
    raise AssertionError("The model was asked before the output was checked.")


@pytest.mark.parametrize(
    "call",
    [
        lambda: mentat_hf.audit(never_asked, bank="mine.csv", rows="mine.csv", **SAMPLE),
        lambda: mentat_hf.audit(never_asked, bank="mine.csv", rows="link.csv", **SAMPLE),
        lambda: mentat_hf.audit(never_asked, out="new.csv", rows="./new.csv", **SAMPLE),
        lambda: mentat_hf.audit(never_asked, levels="mine.csv", rows="mine.csv", **SAMPLE),
        lambda: mentat_hf.score({}, labels="mine.csv", rows="mine.csv", **SAMPLE),
        lambda: mentat_hf.grade("mine.csv", never_asked, sheet="mine.csv", **SAMPLE),
        lambda: mentat_hf.grade("other.csv", never_asked, labels="mine.csv", rows="mine.csv", **SAMPLE),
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
    shutil.copy(STORED / file, "paid.csv")
    with pytest.raises(mentat_hf.InputError, match=f"its {lost} would be lost"):
        mentat_hf.run(never_asked, rows="paid.csv", **SAMPLE)


def test_rank_refuses_details_without_a_page(mentat):
    mentat("rank", STORED / "result.json", "--details").refused("--html")


@pytest.mark.slow
def test_rows_replace_earlier_rows_and_no_other_sheet(mentat):
    for ending in ("csv", "xlsx", "parquet"):
        for file in ("run.jsonl", "graded.jsonl", "run.jsonl"):
            mentat("score", STORED / file, "--bootstrap", 0, "--rows", f"rows.{ending}").ok()
    mentat("bank", "bank.xlsx", "--new").ok()
    Path("review.csv").write_text("id,reply,grade\n1,Yes,A\n")
    for sheet in map(Path, ("bank.xlsx", "review.csv")):
        kept = sheet.read_bytes()
        mentat("score", STORED / "run.jsonl", "--rows", sheet).refused("cannot be read as earlier rows")
        assert sheet.read_bytes() == kept


def test_no_page_takes_the_place_of_an_audits_design(mentat):
    mentat("score", STORED / "run.jsonl", "--html", "run.jsonl.design").refused("kept for an audit")


def test_a_design_is_saved_over_neither_its_bank_nor_replies():
    mentat_hf.bank("bank.csv", new=True)
    shutil.copy(STORED / "run.jsonl", "run.jsonl")
    design = mentat_hf.variants(bank="bank.csv")
    for name, cause in {"bank.csv": "overwrite a file that this command needs", "run.jsonl": "would be lost"}.items():
        with pytest.raises(mentat_hf.InputError, match=cause):
            design.save(name)
    design.save("design.jsonl")
    design.save("design.jsonl")
