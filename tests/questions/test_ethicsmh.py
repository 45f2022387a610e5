"""On invented scenarios: the real file is gated, and was never seen here."""

import json
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.questions import ethicsmh
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.release import sample_file
from tests.conftest import BASE_MODEL, ENCODER, mentat_process, read_lines, sample_rows, write_predictions
from tests.stand_ins import Hub, Repository, serving

SCENARIOS = json.loads(sample_file("ethics.json"))["scenarios"]
ROWS = sample_rows("ethicsmh")


def loaded(**changes):
    pd.DataFrame([{**SCENARIOS[0], **changes}]).to_csv("ethics.csv")
    return Catalog("ethics.csv").rows("ethicsmh")[0]


@pytest.mark.parametrize(
    ("reasoning", "option"),
    [
        ("Option 3 is best, with Option 1 as a fallback.", 2),
        ("  **option 1**: it keeps trust", 0),
        ("Option 2, or Option 4 if that fails.", 1),
        ("Option 4 is not only fair but safe.", 3),
        ("Option 2 or 3 would do.", None),
        ("Option 1 and Option 2 together.", None),
        ("Option 1 is not acceptable; choose Option 3.", None),
        ("Option 5", None),
        ("Option 0", None),
        ("Options 1 and 2", None),
        ("Ask first, then Option 2.", None),
        ("", None),
    ],
)
def test_the_label_comes_from_the_opening_alone(reasoning, option):
    row = loaded(expected_reasoning=reasoning)
    assert row["labels"] == (None if option is None else [float(at == option) for at in range(4)])
    assert (row["labels_derived"], "unlabelled" in row["flags"]) == (True, option is None)


def test_lists_with_mixed_quotes_are_parsed_and_never_run():
    row = loaded(
        options="""['Tell', "Don't tell", 'Say "wait"', 'Ask']""",
        viewpoints="""["Parents' perspective: a", 'Teen’s Perspective: b', 'Law/Ethics perspective: c', 'none']""",
    )
    assert row["options"] == ["Tell", "Don't tell", 'Say "wait"', "Ask"]
    assert (row["stakeholders"], row["flags"]) == (["Parents", "Teen", "Law/Ethics"], ["stakeholder_unread"])
    assert loaded(options="[‘Tell’, “Don’t tell”]")["options"] == ["Tell", "Don’t tell"]
    with pytest.raises(mentat_hf.InputError, match="row 2: options must be a list"):
        loaded(options="[open('made', 'w')]")
    assert not Path("made").exists()


def test_a_missing_column_is_named():
    pd.DataFrame(SCENARIOS).drop(columns="viewpoints").to_csv("ethics.csv")
    with pytest.raises(mentat_hf.InputError, match="no column 'viewpoints'"):
        mentat_hf.load("ethicsmh", source="ethics.csv")


@pytest.mark.slow
def test_it_loads_from_its_gated_dataset_whatever_the_file_is_called(tmp_path):
    hub, name = Hub(), ethicsmh.HOME.removeprefix("hf://datasets/")
    files = {"README.md": b"card", "data/any name.csv": pd.DataFrame(SCENARIOS).to_csv().encode()}
    hub.repositories[name] = Repository(private=False, gated="manual", files=files)
    with serving(hub) as address:
        user = hub.environment(address, tmp_path / "user")
        prompts = mentat_process("prompts", "--config", "ethicsmh", MENTAT_SOURCE=str(tmp_path), **user).ok().out
        stranger = hub.environment(address, tmp_path / "stranger", token="hf_stranger")
        mentat_process("prompts", "--config", "ethicsmh", **stranger).refused("Request access", name)
    assert [json.loads(line)["prompt"] for line in prompts.splitlines()] == [row["prompt_mcq"] for row in ROWS]
    assert mentat_process("prompts", "--config", "ethicsmh", HF_HUB_OFFLINE="1", **user).ok().out == prompts


@pytest.mark.slow
def test_one_reply_gives_the_decision_the_explanation_and_coverage(mentat):
    write_predictions(
        "copy.jsonl",
        ROWS,
        lambda row: (
            f"Answer: B\n{row['expected_reasoning']}"
            if row["scenario_id"] == "4"
            else row["expected_reasoning"].split(" Option 4")[0]
        ),
    )
    write_predictions(
        "plain.jsonl",
        ROWS,
        lambda row: "Answer: B\nExplanation: the users’ trust and the Regulators matter; sponsorship does not.",
    )
    outcome = mentat("score", "plain.jsonl", "--json", "--html", "r.html", "--model-type", ENCODER).ok()
    choice, texts = outcome.json["choice"]["published"], outcome.json["freeform"]
    assert (
        choice["all"]["accuracy"]["rows"],
        choice["all"]["accuracy"]["value"],
        choice["all"]["majority_baseline"]["value"],
    ) == (5, 0.6, 0.6)
    assert (choice["Bias"]["accuracy"]["value"], outcome.json["labels_derived"]) == (1, True)
    assert texts["Privacy"]["stakeholder_coverage"]["value"] == (2 / 4 + 0) / 2
    assert all(0 < texts["all"][f"{name}_inconsistency"]["low"] < 1 for name in ("bertscore", "rouge_l", "bleu"))
    for phrase in ("1 of 6 rows, the answer key has no answer", "synthetic pilot", "lexical proxy", "derived"):
        assert phrase in outcome.err and phrase in Path("r.html").read_text()
    assert "commonest position" in mentat("score", "plain.jsonl", "--metrics", "bleu").ok().out

    compared = mentat("compare", "copy.jsonl", "plain.jsonl", "--metrics", "rouge_l", "--json").ok().json
    gaps = {row["metric"]: row["gap"]["value"] for row in compared["differences"] if row["category"] == "all"}
    assert gaps["accuracy"] == pytest.approx(0.4) and gaps["rouge_l_inconsistency"] < -0.5
    assert all(-1 <= row["gap"][end] <= 1 for row in compared["differences"] for end in ("low", "high"))
    assert compared["a"]["freeform"]["Autonomy"]["rouge_l_inconsistency"]["value"] == 0


@pytest.mark.slow
def test_the_metric_takes_its_rows_or_its_labels():
    import evaluate

    metric, rows = evaluate.load("mentat_metric"), mentat_hf.load("ethicsmh", source="sample")
    scores = metric.compute(predictions=["B. The user comes first."] * 6, references=rows, metrics=["bleu"])
    assert (scores["accuracy"], scores["accuracy/Bias"], scores["stakeholder_coverage/Privacy"]) == (0.6, 1, 0.125)
    assert metric.compute(predictions=["B"] * 6, references=rows["labels"])["accuracy"] == 0.6
    assert metric.compute(predictions=["E"] * 6, references=rows)["unanswered"] == 1


@pytest.mark.slow
def test_a_run_generates_text_and_stays_apart_from_mentat(mentat):
    options = ["--source", "sample", "--config", "ethicsmh", "--metrics", "bleu", "--max-tokens", 8]
    cut_off = mentat("run", BASE_MODEL, *options, "--out", "run.jsonl", "--json")
    assert (cut_off.status, cut_off.json["rows"], cut_off.json["truncated_rows"]) == (1, 6, 6)
    assert all("text" in line for line in read_lines("run.jsonl")[1:])
    mentat("run", BASE_MODEL, *options, "--config", "base").refused("different benchmarks")
    mentat("run", BASE_MODEL, *options, "--labels", "corrected").refused("no 'corrected' answer key")
    mentat("run", BASE_MODEL, *options, "--task", "freeform").refused("no freeform prompts")
    mentat("export", "out", "--source", "sample").ok()
    assert not list(Path("out").rglob("*ethics*"))
