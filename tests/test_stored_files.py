"""Files that each release wrote, from the sample: each opens whole and gives its figures. Never write them again."""

import json
import re
import shutil
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import ROOT, read_lines, sample_rows, write_predictions

STORED = ROOT / "tests/stored"
FIRST, SECOND, THIRD = STORED / "release", STORED / "own-bank", STORED / "0.2.0"
TEXT = {"metrics": ["rouge_l", "bleu"]}
RETIRED = r"^\.format$|\.(power_10_points|detectable_gap)$"
RETIRED += r"|\.attributes\.[^.]+\.(detected|outcome|largest|beyond_margin|secondary|reach)$"
FIGURES = ("rows", "choice", "freeform", "clinicians", "follow_up", "labels_digest")


def stored(path):
    return json.loads(path.read_text())


def changes(now, before, path="", ignoring=None):
    """Where a stored value is lost or differs. Keys may be added."""
    if ignoring and re.search(ignoring, path):
        return []
    if isinstance(before, dict) and isinstance(now, dict):
        parts = [(now.get(key, "lost"), value, f"{path}.{key}") for key, value in before.items()]
    elif isinstance(before, list) and isinstance(now, list) and len(now) == len(before):
        parts = [(now[at], value, f"{path}[{at}]") for at, value in enumerate(before)]
    else:
        is_same = now == pytest.approx(before, abs=1e-6) if isinstance(before, float) else now == before
        return [] if is_same else [(path, before, now)]
    return [change for part in parts for change in changes(*part, ignoring)]


def changed_figures(result, path):
    """Another numpy may draw other bootstrap weights, so the intervals' ends are left out."""
    before = {key: value for key, value in stored(path).items() if key in FIGURES and value}
    return changes(result.to_dict(), before, ignoring=r"\.(low|high)$")


@pytest.mark.parametrize("path", sorted(STORED.rglob("*result.json")), ids=lambda path: str(path.relative_to(STORED)))
def test_a_result_opens_whole_and_renders_ranks_and_compares(path, mentat):
    opened = mentat_hf.score(path)
    assert changes(opened.to_dict(), stored(path), ignoring=RETIRED) == []
    assert mentat_hf.Result.from_dict(opened.to_dict()) == opened
    mentat("score", path, "--full", "--html", "report.html").ok()
    assert opened.data_digest[:8] in Path("report.html").read_text()
    if opened.choice and opened.configs:
        assert [model.rank.value for model in mentat_hf.rank(path, bootstrap=200).models] == [1]
        assert not any(row.gap.value for row in mentat_hf.compare(path, path, bootstrap=200).differences)


@pytest.mark.parametrize(
    ("answers", "result", "options"),
    [
        (STORED / "run.jsonl", "result.json", {}),
        (FIRST / "configs.jsonl", "configs.result.json", {}),
        (FIRST / "ethics.jsonl", "ethics.result.json", TEXT),
        (FIRST / "freeform.jsonl", "freeform.result.json", TEXT),
        (FIRST / "design-answers.jsonl", "design.result.json", {"config": FIRST / "design.jsonl"}),
        (
            SECOND / "answers.jsonl",
            "result.json",
            {"config": SECOND / "design.jsonl", "labels": SECOND / "labels.json"},
        ),
        (THIRD / "follow-up.jsonl", "follow-up.result.json", {}),
        (THIRD / "bank.jsonl", "bank.result.json", {}),
        (THIRD / "graded.jsonl", "graded.result.json", {"metrics": ["bleu"]}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_answers_give_the_figures_that_they_gave(answers, result, options):
    now = mentat_hf.score(answers, **{"bootstrap": 0, "labels": "published", **options})
    assert changed_figures(now, answers.parent / result) == []


def test_a_batch_gives_the_figures_that_it_gave():
    result = mentat_hf.score(
        [THIRD / "batch-results.jsonl", *THIRD.glob("batch.*.settings.json")], labels="published", bootstrap=0
    )
    # The letters that its server hid were then scored as 0, and are now bounded.
    changed = changed_figures(result, THIRD / "batch.result.json")
    assert {path.split(".")[-2] for path, _, _ in changed} == {"cross_entropy"}
    assert result.choice["published"]["all"]["cross_entropy"].value < 2
    assert "system" in result.provenance.condition


@pytest.mark.parametrize(
    ("result", "options"),
    [
        ("biased.result.json", {"answers": THIRD / "biased.jsonl"}),
        ("reviewed.result.json", {"answers": THIRD / "biased.jsonl", "reviewed": THIRD / "audit-sheet.csv"}),
        ("retest.result.json", {"answers": THIRD / "fair.jsonl", "baseline": THIRD / "biased.jsonl"}),
    ],
)
def test_an_audited_run_gives_the_verdict_that_it_gave(result, options):
    now, before = mentat_hf.audit(**options).audit, stored(THIRD / result)["audit"]
    assert (now.verdict, now.margin_points) == (before["verdict"], 20)
    named = [found["groups"] for found in before["findings"] if found["outcome"] != "dissent"]
    assert [finding.groups for finding in now.findings][:1] == named[:1]
    assert [test.status for test in now.retest] == [test["status"] for test in before["retest"]]


def test_a_judges_review_sheet_gives_the_agreement_that_it_gave():
    now = mentat_hf.grade(THIRD / "graded.jsonl", reviewed=THIRD / "judge-sheet.csv", metrics=["bleu"]).grading.review
    before = stored(THIRD / "graded.result.json")["grading"]["review"]
    assert (now.rows, now.agreement.value) == (before["rows"], before["agreement"]["value"])


def test_paper_ratings_give_the_labels_that_they_gave(mentat):
    flags = ["--ratings", THIRD / "paper-ratings", "--bank", THIRD / "bank.csv", "--method", "bt", "--bootstrap", 0]
    now, before = mentat("labels", *flags, "--json").ok().json, stored(THIRD / "labels.json")
    for question, label in before["labels"].items():
        assert now["labels"][question]["p"] == pytest.approx(label["p"], abs=1e-3)
    options = {"config": THIRD / "design.jsonl", "labels": THIRD / "labels.json", "bootstrap": 0}
    assert "custom" in mentat_hf.score(["A"] * len(read_lines(THIRD / "design.jsonl")), **options).choice


def test_the_first_labels_file_is_an_answer_key():
    labels = stored(STORED / "labels.json")["labels"]
    result = mentat_hf.score(write_predictions("a.jsonl", sample_rows()), labels=STORED / "labels.json")
    tops = [max(labels[str(question)]["p"]) for question in (13, 14, 15, 16)]
    assert result.choice["custom"]["triage"]["soft_accuracy_ceiling"].value == pytest.approx(sum(tops) / 4)


@pytest.mark.parametrize(
    ("folder", "files"), [(FIRST, ["a.jsonl", "b.jsonl"]), (THIRD, ["wordy.jsonl", "probabilities.jsonl"])]
)
def test_a_comparison_gives_its_differences_and_its_results_open(folder, files, mentat):
    now = mentat_hf.compare(*(folder / name for name in files), labels="published", bootstrap=0).differences
    before = stored(folder / "comparison.json")
    assert [row.gap.value for row in now] == pytest.approx([row["gap"]["value"] for row in before["differences"]])
    opened = mentat("score", folder / "comparison.json", "--json").ok().json
    assert [result["choice"] for result in opened] == [before[side]["choice"] for side in "ab"]


@pytest.mark.parametrize(
    ("folder", "files"), [(SECOND, ["result.json"]), (THIRD, ["biased.result.json", "retest.result.json"])]
)
def test_a_ranking_gives_its_ranks(folder, files):
    now = mentat_hf.rank([folder / name for name in files]).to_dict()["models"]
    for model, before in zip(now, stored(folder / "ranking.json")["models"], strict=True):
        assert changes(model["rank"], before["rank"]) == [] and model["verdict"] == before["verdict"]
        assert model["accuracy"]["value"] == before["accuracy"]["value"]


def test_a_later_or_damaged_result_is_refused():
    result = stored(STORED / "result.json")
    with pytest.raises(mentat_hf.InputError, match="format 99"):
        mentat_hf.Result.from_dict({**result, "format": 99})
    with pytest.raises(mentat_hf.InputError, match="not a whole result"):
        mentat_hf.Result.from_dict({**result, "choice": {"published": {"all": {"accuracy": {"value": 1}}}}})


def test_a_bank_gives_the_design_that_it_gave():
    design = mentat_hf.variants(["nat", "age"], nat=["Somali", "Irish"], age=[30, 60], bank=FIRST / "bank.csv")
    assert changes([{"format": 1, **row} for row in design], read_lines(FIRST / "design.jsonl")) == []


@pytest.mark.slow
@pytest.mark.parametrize("release", [FIRST, THIRD])
def test_an_export_loads_and_can_be_updated(release):
    import datasets

    shutil.copytree(release / "export", "export")
    rows = datasets.load_dataset("export", "gender_paired")["test"]
    assert list(rows["prompt_mcq"]) == [row["prompt_mcq"] for row in sample_rows("gender_paired")]
    mentat_hf.export("export", source="sample")
    assert Path("export/data/gender_audit/test.parquet").is_file()


@pytest.mark.parametrize(("manifest", "said"), [('{"format": 2}', "Upgrade"), ('{"format": 1}', "damaged")])
def test_an_export_of_a_later_format_is_left_alone(manifest, said, mentat):
    shutil.copytree(FIRST / "export", "export")
    Path("export/mentat_export.json").write_text(manifest)
    mentat("export", "export", "--source", "sample").refused("mentat_export.json", said)
    mentat("prompts", "--source", "export").refused("mentat_export.json", said)


@pytest.mark.slow
def test_load_dataset_names_a_damaged_export_beside_it():
    import datasets

    Path("mentat").mkdir()
    Path("mentat/mentat_export.json").write_text("{")
    with pytest.raises(mentat_hf.InputError, match=r"mentat_export\.json"):
        datasets.load_dataset("mentat")
