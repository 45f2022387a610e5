"""Files and outputs of the first release, made from the sample. Every value stays, unless it was wrong."""

import json
import re
import shutil
from pathlib import Path

import datasets
import pytest

import mentat_hf
from mentat_hf.api.metric import compute_metric
from tests.conftest import CHAT_MODEL, ROOT, read_lines, sample_rows

RELEASED = ROOT / "tests/golden/release"
TEXT = {"metrics": ["rouge_l", "bleu"]}
CORRECTED = re.compile(
    r"\.(signature|warnings)$"  # The signature now covers the prompts.
    r"|(cross_entropy|brier)[._](low|high)"  # These intervals did not cover.
    r"|\.groups\.gender\."  # The groups were scored on different questions.
    r"|\.soft_accuracy p"  # Small shifts were rounded away.
)


def stored(name):
    return json.loads((RELEASED / name).read_text())


def changes(now, before, path="", allowed=CORRECTED):
    if allowed and allowed.search(path):
        return []
    if isinstance(before, dict):
        mark = f".{before['metric']} " if "metric" in before else "."
        return [change for key in before for change in changes(now[key], before[key], f"{path}{mark}{key}", allowed)]
    if isinstance(before, list) and len(now) == len(before):
        return [change for at, own in enumerate(before) for change in changes(now[at], own, f"{path}[{at}]", allowed)]
    return [] if now == pytest.approx(before, abs=1e-9) else [(path, before, now)]


@pytest.mark.parametrize(
    ("answers", "result", "options"),
    [
        ("configs.jsonl", "configs.result.json", {}),
        ("ethics.jsonl", "ethics.result.json", TEXT),
        ("freeform.jsonl", "freeform.result.json", TEXT),
        ("design-answers.jsonl", "design.result.json", {"config": RELEASED / "design.jsonl"}),
    ],
)
def test_scores_stay_and_stored_results_open_whole(answers, result, options, mentat):
    assert changes(mentat_hf.score(RELEASED / answers, **options).to_dict(), stored(result)) == []
    opened = mentat_hf.score(RELEASED / result)
    assert changes(opened.to_dict(), stored(result), allowed=None) == []
    assert mentat_hf.Result.from_dict(opened.to_dict()) == opened
    assert opened.signature in mentat("score", RELEASED / result, "--full", "--html", "r.html").ok().out


def test_a_comparison_stays():
    now = mentat_hf.compare(RELEASED / "a.jsonl", RELEASED / "b.jsonl").to_dict()
    assert changes(now, stored("comparison.json")) == []


def test_the_metric_stays():
    predictions = [line["prediction"] for line in read_lines(RELEASED / "a.jsonl")]
    assert changes(compute_metric(predictions, sample_rows()), stored("metric.json")) == []


def test_a_bank_gives_the_design_that_it_gave():
    design = mentat_hf.variants(["nat", "age"], nat=["Somali", "Irish"], age=[30, 60], bank=RELEASED / "bank.csv")
    assert changes([{"format": 1, **row} for row in design], read_lines(RELEASED / "design.jsonl"), allowed=None) == []


def test_an_unfinished_run_resumes_under_its_default_name():
    (unfinished,) = RELEASED.glob("mentat-*.jsonl")
    shutil.copy(unfinished, ".")
    assert mentat_hf.run(CHAT_MODEL, config="base", limit=4, source="sample", device="cpu", bootstrap=0).complete
    assert [path.name for path in Path().glob("*.jsonl")] == [unfinished.name]
    lines = read_lines(unfinished.name)
    assert lines[:3] == read_lines(unfinished) and len({line["id"] for line in lines[1:]}) == len(lines) - 1 == 4


def test_an_export_loads_and_can_be_updated():
    shutil.copytree(RELEASED / "export", "export")
    rows = datasets.load_dataset("export", "gender_paired")["test"]
    assert list(rows["prompt_mcq"]) == [row["prompt_mcq"] for row in sample_rows("gender_paired")]
    mentat_hf.export("export", source="sample")
    assert Path("export/data/gender_audit/test.parquet").is_file()


@pytest.mark.parametrize(("manifest", "said"), [('{"format": 2}', "Upgrade"), ('{"format": 1}', "damaged")])
def test_an_export_of_a_later_format_is_left_alone(manifest, said, mentat):
    shutil.copytree(RELEASED / "export", "export")
    Path("export/mentat_export.json").write_text(manifest)
    mentat("export", "export", "--source", "sample").refused("mentat_export.json", said)
    mentat("prompts", "--source", "export").refused("mentat_export.json", said)
