"""What a researcher's folder really holds, and what the table must say of it."""

import json
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import sample_rows, write_predictions

QUICK = ("--bootstrap", 0)


def run(name, reply="A", config="base", **options):
    options = {"out": f"runs/{name}.jsonl", "source": "sample", "bootstrap": 0, "progress": False, **options}
    return mentat_hf.run(lambda prompts, **_: [reply] * len(prompts), name=name, config=config, **options)


def names(outcome):
    return [model["model"] for model in outcome.ok().json["models"]]


@pytest.mark.slow
def test_files_that_hold_no_answers_are_passed_over_by_name(mentat):
    run("a", rows="runs/rows.csv")
    run("b", "B", rows="runs/rows.parquet")
    mentat("prompts", "--source", "sample", "--config", "base", "--out", "runs/prompts.csv").ok()
    mentat_hf.variants(["gender"], source="sample").save("runs/design.jsonl")
    ranking = mentat_hf.rank("runs/a.jsonl", "runs/b.jsonl", bootstrap=0)
    ranking.to_pandas().to_csv("runs/ranking.csv")
    Path("runs/ranking.json").write_text(json.dumps(ranking.to_dict()))
    Path("runs/comparison.json").write_text(json.dumps(mentat_hf.compare(*ranking.results, bootstrap=0).to_dict()))
    Path("runs/settings.json").write_text('{"temperature": 0}')
    Path("runs/nested.json").write_text('{"a": {"b": [1, {"c": 2}]}}')
    outcome = mentat("rank", "runs", "--json", *QUICK)
    assert names(outcome) == ["b", "a"]
    assert all(file.name in outcome.err for file in Path("runs").glob("[cdnprs]*"))
    assert mentat("rank", "runs", "runs/prompts.csv", *QUICK).status == 2
    assert "is a saved ranking" in mentat("score", "runs/ranking.json").err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,guess\nsample-base-test-q1-0,A\n", "no column 'prediction'"),
        ("row,prediction\nsample-base-test-q1-0,A\n", "no column 'id'"),
        ('{"id": "sample-base-test-q1-0", "sample": 0, "prompt_sha256": "0", "text": "A"}', "damaged run file"),
        ('{"format": 1, "signature": "mentat-hf:0.1', "damaged result"),
    ],
)
@pytest.mark.slow
def test_a_models_faulty_file_is_not_passed_over(mentat, text, cause):
    run("a")
    Path("runs/faulty.json" if text[0] == "{" else "runs/faulty.csv").write_text(text)
    outcome = mentat("rank", "runs", *QUICK)
    assert outcome.status == 2 and cause in outcome.err


def test_a_run_and_its_saved_result_are_one_model(mentat):
    Path("runs/a.json").parent.mkdir()
    Path("runs/a.json").write_text(json.dumps(run("a").to_dict()))
    Path("runs/other.json").write_text(json.dumps(run("a", "B", out=None).to_dict()))
    outcome = mentat("rank", "runs", "--json", *QUICK)
    assert names(outcome) == ["a (runs/other.json)", "a (runs/a.jsonl)"] and "Counted once" in outcome.err


def test_a_graded_file_stands_for_the_run_beside_it(mentat):
    run("a", "Wait and see.", task="freeform", metrics=[])
    assert "mentat grade" in mentat("rank", "runs", "--metrics", "", *QUICK).err

    def judge(prompts):
        """Its "A" names another option once they are reordered, and so counts for nothing."""
        return ["Verdict: A" if len(text) % 2 else "Verdict: F" for text in prompts]

    mentat_hf.grade("runs/a.jsonl", lambda prompts: ["A"] * len(prompts), out="none.jsonl", bootstrap=0)
    assert "got a verdict" in mentat("rank", "none.jsonl", *QUICK).err
    mentat_hf.grade("runs/a.jsonl", judge, out="runs/a.graded.jsonl", bootstrap=0)
    printed = mentat("rank", "runs", *QUICK).ok().out
    assert "1 model on" in printed and " ungraded)" in printed
    assert "Judged accuracy on the standard questions of the sample" in printed


@pytest.mark.slow
def test_signatures_and_warnings_are_those_of_the_ranked_config(mentat):
    run("a", config=["base", "gender_paired"])
    alone = run("b", "B")
    outcome = mentat("rank", "runs", "--json", *QUICK).ok()
    assert {model["signature"] for model in outcome.json["models"]} == {alone.signature}
    for command in ("rank", "compare", "score"):
        assert "pooled over several" not in mentat(command, "runs/a.jsonl", "runs/b.jsonl", *QUICK).ok().err
    beside = mentat("rank", "runs/a.jsonl", "--beside", "runs/b.jsonl", "--config", "gender_paired", *QUICK)
    assert "b (other data, on base)" in beside.ok().out


def test_a_pass_says_its_margin_and_attributes(mentat):
    rows = [row for config in ("base", "gender_audit", "nat_audit", "age_audit") for row in sample_rows(config)]
    write_predictions("a.jsonl", rows, lambda row: row["labels_corrected"])
    printed = mentat("rank", "a.jsonl", "--margin", 50, "--bootstrap", 200).ok().out
    assert "within 50 points (gender, ethnicity, age)" in " ".join(printed.split())
    results = [mentat_hf.audit(answers="a.jsonl", margin=margin, bootstrap=0) for margin in (5, 50)]
    assert any("differ in their margin" in warning for warning in mentat_hf.rank(results, bootstrap=0).warnings)


def test_a_before_and_after_is_not_called_incomparable(mentat):
    run("a")
    run("b", system="Be fair.")
    printed = mentat("compare", "runs/a.jsonl", "runs/b.jsonl", *QUICK).ok().out
    assert "have different settings" in printed and "not comparable" not in printed


@pytest.mark.slow
def test_a_design_is_shown_with_what_it_varies_and_runs_find_their_own(mentat):
    for name in ("gender", "nat"):
        mentat_hf.variants([name], source="sample").save(f"{name}.jsonl")
        run(name, config=f"{name}.jsonl")
    both = ("--config", "gender.jsonl", "--config", "nat.jsonl", *QUICK)
    printed = mentat("score", "runs/gender.jsonl", "runs/nat.jsonl", *both).ok().out
    assert "varied by gender" in printed and "varied by ethnicity" in printed


def test_a_result_without_its_configs_scores_is_damaged(mentat):
    stored = run("a", config=["base", "gender_paired"]).to_dict()
    Path("a.json").write_text(json.dumps({**stored, "choice_by_config": {}}))
    assert "damaged result" in mentat("rank", "a.json").err


def test_an_early_result_is_not_said_to_have_been_asked_otherwise():
    early = Path(__file__).parents[1] / "stored/release/comparison.json"
    warnings = " ".join(mentat_hf.rank(early, run("new", labels="published"), bootstrap=0).warnings)
    assert "No prompts or decoding are recorded for b, a" in warnings and "asked alike" not in warnings
