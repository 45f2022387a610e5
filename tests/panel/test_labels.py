import json
from pathlib import Path

import numpy as np
import pytest

from mentat_hf.questions.catalog import MENTAT_CONFIGS, Catalog
from mentat_hf.questions.release import CORRECTED_FILE, wrong_options
from mentat_hf.questions.source import Password
from scripts.label_evidence import held_out_log_loss, log_loss
from tests.conftest import RELEASE_FOLDER, ROOT, release_rows, sample_rows, top, write_predictions

pytestmark = pytest.mark.slow

release = pytest.mark.release


def largest_difference(fitted, labels):
    assert fitted.keys() == labels.keys()
    return max(np.abs(np.subtract(fitted[question]["p"], label.p)).max() for question, label in labels.items())


@release
@pytest.mark.parametrize("flags", [[], ["--ratings", RELEASE_FOLDER / "annotated_data"]])
def test_published_reproduces_the_authors_labels(mentat, flags):
    fitted = mentat("labels", "--method", "published", "--bootstrap", 0, "--json", *flags).ok().json
    assert len(fitted["labels"]) == 61
    assert largest_difference(fitted["labels"], Catalog().benchmark.published) < 1e-3
    assert fitted["agreement"]["mean_alpha"] == pytest.approx(0.0794, abs=1e-4)
    assert (fitted["diagnostics"]["pairs"], fitted["diagnostics"]["loss"]) == (4162, pytest.approx(506.5278, abs=1e-3))


@release
def test_a_refit_matches_the_shipped_labels(mentat):
    fitted = mentat("labels", "--json").ok().json
    shipped = json.loads(
        Password().decrypt((ROOT / "mentat_hf/questions/mentat" / CORRECTED_FILE).read_bytes(), "labels")
    )
    for labels in (fitted, shipped):
        assert labels["diagnostics"]["max_r_hat"] <= 1.01
        assert labels["diagnostics"]["divergences"] == 0
        assert labels["agreement"]["mean_alpha"] == pytest.approx(0.688, abs=1e-3)
    assert largest_difference(fitted["labels"], Catalog().benchmark.corrected) < 0.03


@release
def test_the_corrected_labels_reach_their_quality():
    data = Catalog().benchmark
    creators = data.creator_answers()
    assert len(creators) == 58
    assert sum(np.argmax(data.corrected[question].p) == answer for question, answer in creators.items()) >= 51
    assert not any(data.corrected[question].p[at] for question, wrong in wrong_options().items() for at in wrong)
    assert log_loss(data.ratings, {question: label.p for question, label in data.published.items()}) == pytest.approx(
        0.558, abs=1e-3
    )


@release
@pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
def test_held_out_log_loss():
    assert held_out_log_loss(Catalog().benchmark.ratings, bootstrap=0, chains=4, warmup=20, draws=35) <= 0.32


@release
@pytest.mark.parametrize("config", MENTAT_CONFIGS)
def test_corrected_columns_are_in_shown_order(config):
    corrected = Catalog().benchmark.corrected
    for row in release_rows(config):
        label = corrected.get(str(row["q_id"]))
        assert (label is not None) == (row["category"] in ("triage", "documentation"))
        for column, part in {
            "labels_corrected": "p",
            "labels_corrected_lower_bound": "low",
            "labels_corrected_upper_bound": "high",
        }.items():
            is_equal = row[column] == (
                [getattr(label, part)[at] for at in row["random_order"]] if label else row["labels"]
            )
            assert is_equal, (row["id"], column)


def test_the_samples_labels_come_from_the_same_code(mentat):
    sample = Catalog("sample").benchmark
    for method, part, tolerance in [("published", "published", 1e-4), ("bayes", "corrected", 0.08)]:
        outcome = mentat(
            "labels", "--source", "sample", "--method", method, "--chains", 8, "--warmup", 25, "--draws", 40, "--json"
        ).ok()
        soft = {
            str(question.id): getattr(question, part)
            for question in sample.bank
            if question.category in ("triage", "documentation")
        }
        assert largest_difference(outcome.json["labels"], soft) < tolerance
        assert "not MENTAT" in outcome.err
    assert "Sampling" in outcome.err


def test_scoring_with_ones_own_labels(mentat):
    rows = sample_rows("gender")
    write_predictions("a.jsonl", rows)
    assert "mean alpha" in mentat("labels", "--source", "sample", "--method", "published", "--out", "own.json").ok().out
    choice = mentat("score", "a.jsonl", "--labels", "own.json", "--json").ok().json["choice"]
    assert list(choice) == ["published", "corrected", "custom"]
    assert choice["custom"]["triage"]["soft_accuracy"] == pytest.approx(
        choice["published"]["triage"]["soft_accuracy"], abs=1e-3
    )

    row = next(row for row in rows if row["category"] == "triage")
    lines = [f"{row['q_id']},r,{text},{9 if at == (top(row) + 1) % 5 else 1}" for at, text in enumerate(row["options"])]
    Path("named.csv").write_text("\n".join(["question,rater,option,rating", *lines]))
    mentat("labels", "--ratings", "named.csv", "--method", "bt", "--out", "named.json").ok()
    outcome = mentat("score", "a.jsonl", "--labels", "named.json", "--json").ok()
    assert outcome.json["choice"]["custom"]["triage"]["accuracy"]["value"] == 0.75
    assert "In 21 of 60 rows, the labels file does not cover the question" in outcome.err


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ({"format": 2, "labels": {}}, "format 2"),
        ({"format": 1, "labels": {"999": {"p": [1, 0]}}}, "none of these questions"),
        ({"format": 1, "labels": {"13": {"p": [1, 0]}}}, "2 probabilities for 5 options"),
        ({"format": 1, "labels": {"13": {"p": [1, 1, 1, 1, 1]}}}, "sum to 1"),
        ([], "not a labels file"),
    ],
)
def test_a_labels_file_that_does_not_fit_is_refused(mentat, content, phrase):
    Path("own.json").write_text(json.dumps(content))
    mentat("score", write_predictions("a.jsonl", sample_rows()), "--labels", "own.json").refused(phrase)


@release
def test_the_samples_labels_are_never_applied_to_the_release(mentat):
    mentat(
        "score", write_predictions("a.jsonl", release_rows()), "--labels", ROOT / "tests/stored/labels.json"
    ).refused("fitted to the sample")
