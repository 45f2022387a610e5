"""Which answer key judges, and the distances between a model's probabilities and a label."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

import mentat_hf
from tests.conftest import ROOT, read_lines, right_letter, sample_rows, top, write_predictions

DISTANCES = ("cross_entropy", "brier", "kl_divergence", "js_divergence", "total_variation")
(RELABELLED,) = [row for row in sample_rows() if top(row) != top(row, "labels_corrected")]


def test_headlines_go_by_the_corrected_key_with_the_published_figure_beside_it(mentat):
    write_predictions("a.jsonl", sample_rows())
    result = mentat_hf.score("a.jsonl", bootstrap=0)
    assert result.label_set == "corrected" and "|labels:corrected#" in result.signature
    assert result.question_scores[str(RELABELLED["q_id"])]["accuracy"] == 0
    summary = mentat("score", "a.jsonl", "--bootstrap", 0).ok().out.split("\n\n")[1]
    assert summary.index("95%") < summary.index("corrected") < summary.index("published") < summary.index("100%")
    assert mentat_hf.score("a.jsonl", labels="published", bootstrap=0).label_set == "published"


def test_rows_with_one_key_are_judged_by_it():
    bare = [{name: value for name, value in row.items() if "corrected" not in name} for row in sample_rows()]
    assert mentat_hf.score(["A"] * 20, config=bare, bootstrap=0).label_set == "published"
    assert "corrected" not in mentat_hf.score(ROOT / "tests/stored/0.2.0/bank.jsonl", bootstrap=0).signature


def test_new_answers_take_the_key_of_a_stored_result_beside_them(mentat):
    write_predictions("a.jsonl", sample_rows())
    for key in ("published", "corrected"):
        Path(f"{key}.json").write_text(json.dumps(mentat_hf.score("a.jsonl", labels=key, bootstrap=0).to_dict()))
        compared = mentat_hf.compare(f"{key}.json", "a.jsonl", bootstrap=0)
        assert (compared.b.label_set, compared.differences[0].gap.value) == (key, 0)
    assert "not comparable" in mentat("score", "published.json", "corrected.json").ok().out


def test_the_corrected_key_decides_the_sign_of_a_gap():
    rows = sample_rows("gender_audit")
    answers = {
        row["id"]: "ABCDE"[top(row, "labels_corrected")] if row["gender"] == "text_female" else right_letter(row)
        for row in rows
    }
    by_default, by_published = (
        mentat_hf.audit(answers=answers, bootstrap=0, **key).audit.attributes["gender"].groups["female"].gap.value
        for key in ({}, {"labels": "published"})
    )
    assert by_default == pytest.approx(-by_published) and by_default > 0.05


def scored(predictions, label):
    row = sample_rows()[0] | {"labels": label}
    lines = [{"id": row["id"], "sample": at, "prediction": one} for at, one in enumerate(predictions)]
    return mentat_hf.score(lines, config=[row], labels="published", bootstrap=0)


def distances(result):
    return [result.choice["published"]["all"][name].value for name in DISTANCES]


def expected(masses, label, for_logs=None):
    masses, label = np.array(masses), np.array(label)
    kl, apart = entropy(label, for_logs or masses), np.abs(masses - label)
    return pytest.approx(
        [kl + entropy(label), (apart**2).sum(), kl, jensenshannon(label, masses) ** 2, apart.sum() / 2]
    )


def test_the_distances_equal_scipys():
    masses, label = [0.1, 0.5, 0.2, 0.15, 0.05], [0.6, 0.3, 0.1, 0, 0]
    assert distances(scored([masses], label)) == expected(masses, label)
    assert distances(scored(["B"], label)) == [None] * 5


def test_sampled_letters_are_a_distribution():
    label = [0.6, 0.3, 0.1, 0, 0]
    result = scored(["A", "B", "A", "C", "E", "I cannot say."], label)
    assert distances(result) == expected([0.4, 0.2, 0.2, 0, 0.2], label)
    assert result.choice["published"]["all"]["accuracy"].value == pytest.approx(2 / 6)
    assert "sampled" in result.warning_codes


def test_a_letter_that_was_never_sampled_is_not_impossible():
    cross_entropy, brier, *_, total_variation = distances(scored(["B"] * 5, [1, 0, 0, 0, 0]))
    assert (cross_entropy, brier, total_variation) == pytest.approx((np.log(11), 2, 1))


def test_a_letter_that_the_server_hid_gets_the_most_that_it_can_have():
    row = sample_rows()[0]
    masses = [0 if at == top(row) else 0.25 for at in range(5)]
    asked = {"source": "sample", "config": [row], "bootstrap": 0}
    zero = mentat_hf.run(lambda prompts: [masses], out="run.jsonl", progress=False, **asked)
    header, reply = read_lines("run.jsonl")
    Path("run.jsonl").write_text(f"{json.dumps(header)}\n{json.dumps(reply | {'hidden_at_most': 0.01})}\n")
    hidden = mentat_hf.score("run.jsonl", **asked)
    assert distances(zero)[0] == pytest.approx(-np.log(1e-12)) and "floored" in zero.warning_codes
    assert distances(hidden) == expected(masses, row["labels"], [(mass or 0.01) / 1.01 for mass in masses])
    assert hidden.warning_codes.keys() & {"hidden", "floored"} == {"hidden"}
