import gzip
import json
import shutil
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.questions.catalog import Catalog, audit_rows
from mentat_hf.questions.lookup import items_of
from mentat_hf.questions.saved import save_compact, save_rows, saved_rows
from tests.conftest import ROOT
from tests.questions.banks import question, write_bank

RELEASED = ROOT / "tests/stored/release"


def save(change):
    mentat_hf.variants("age", bank=write_bank(question())).save("design.jsonl")
    rows = [json.loads(line) for line in Path("design.jsonl").read_text().splitlines()]
    lines = [json.dumps(row, sort_keys=True) for row in (rows[0], rows[1] | change, rows[2])]
    Path("design.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")


def test_key_order_and_unknown_keys_do_not_matter():
    save({"later": [1]})
    catalog = Catalog("sample")
    assert items_of("design.jsonl", catalog) == items_of(mentat_hf.variants("age", bank="bank.csv"), catalog)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"prompt_mcq": None}, "prompt_mcq is wrong"),
        ({"options": ["Wait", None, "Admit"]}, "options.1 is wrong"),
        ({"labels": [float("nan"), 0, 1]}, "labels.0 is wrong"),
        ({"random_order": [0, 0, 1]}, "random_order does not number"),
        ({"care_levels": [1]}, "care_levels and options differ"),
        ({"attribute_names": ["housing"], "attribute_ranks": [0]}, "housing names no group"),
        ({"format": "1"}, "its format is '1'"),
    ],
)
def test_a_damaged_design_is_named_with_the_cause(mentat, change, cause):
    save(change)
    mentat("prompts", "--config", "design.jsonl").refused(f"row 2, is a damaged saved design: {cause}")


def test_a_torn_a_newer_and_a_foreign_file_are_told_apart(mentat):
    save({"format": 2})
    mentat("prompts", "--config", "design.jsonl").refused("Upgrade")
    Path("design.jsonl").write_bytes(Path("design.jsonl").read_bytes()[:40])
    mentat("prompts", "--config", "design.jsonl").refused("damaged saved design: it is not whole JSON")
    mentat("prompts", "--config", "bank.csv").refused("is not a saved design")


def test_the_design_beside_a_run_is_compact_and_gives_the_same_rows(mentat):
    cases = [question(q_id=n, text=f"A <AGE> <NAT> cook has slept {n} hours. Plan?") for n in range(1, 9)]
    rows = audit_rows(Catalog("sample"), bank=write_bank(*cases), attributes="insurance").rows
    save_rows("plain.jsonl", rows)
    save_compact("run.design", rows)
    assert list(saved_rows("run.design")) == rows
    torn_emoji = [{**rows[0], "question": "\ud83d"}]
    save_compact("torn.design", torn_emoji)
    assert list(saved_rows("torn.design")) == torn_emoji
    whole = Path("run.design").read_bytes()
    assert len(whole) < Path("plain.jsonl").stat().st_size / 10
    for content, cause in (
        (whole[:-30], "damaged saved design: it is cut off"),
        (whole[:900] + bytes([whole[900] ^ 1]) + whole[901:], "damaged saved design"),
        (gzip.compress(b'{"kind": "mentat-design", "format": 3}'), "Upgrade"),
        (gzip.compress(b"id,prediction"), "Unpack it first"),
    ):
        Path("run.design").write_bytes(content)
        mentat("prompts", "--config", "run.design").refused(cause)


def test_a_released_free_form_run_of_a_bank_opens_and_lacks_its_monitoring_questions():
    bank = write_bank(question(), question(q_id=2, category="monitoring", text="A <AGE> nurse. Next test?"))
    options = {"config": mentat_hf.variants("age", bank=bank), "metrics": ["rouge_l"], "bootstrap": 0}
    path = shutil.copy(RELEASED / "own-freeform.jsonl", "run.jsonl")
    opened = mentat_hf.score(path, **options)
    assert (opened.rows, opened.missing_rows, opened.complete) == (3, 3, False)
    with pytest.raises(mentat_hf.RunError, match="too old"):
        mentat_hf.run(list, task="freeform", samples=1, out=path, name="m", progress=False, **options)
