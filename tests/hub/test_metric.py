import doctest
import math
import subprocess
import sys

import datasets
import evaluate
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

import mentat_hf
from tests.conftest import FEW_COLLECTIONS, ROOT, right_letter, sample_rows, top
from tests.hub import WITHOUT_TORCH
from tests.test_stored_files import changes

pytestmark = pytest.mark.slow

LABELS = [[0.6, 0.3, 0.1], [0.0, 1.0, 0.0], [0.5, 0.5, 0.0], [0.2, 0.2, 0.6]]
MIXED = ["A", np.int64(2), [0.4, 0.2, 0.4], None]


@pytest.fixture
def metric():
    return evaluate.load("mentat_metric")


@pytest.mark.release
@pytest.mark.parametrize(("config", "correct", "soft"), [("base", 41 / 184, 0.224434), ("gender", 118 / 552, 0.208541)])
def test_always_a_on_the_release(metric, config, correct, soft):
    rows = datasets.load_dataset("mentat", config)["test"]
    scores = metric.compute(predictions=["A"] * len(rows), references=rows["labels"])
    assert (scores["accuracy"], scores["soft_accuracy"]) == pytest.approx((correct, soft), abs=1e-6)


def test_every_choice_key_against_arithmetic(metric):
    scores = metric.compute(predictions=MIXED, references=LABELS)
    assert scores.pop("signature").startswith(f"mentat-hf:{mentat_hf.__version__}|")
    assert scores == pytest.approx(
        {
            "accuracy": (1 + 0 + 0.5 + 0) / 4,
            "soft_accuracy": (0.6 + 0 + 0.25 + 0) / 4,
            "soft_accuracy_ceiling": (0.6 + 1 + 0.5 + 0.6) / 4,
            "cross_entropy": -0.5 * math.log(0.4) - 0.5 * math.log(0.2),
            "kl_divergence": 0.5 * math.log(0.5 / 0.4) + 0.5 * math.log(0.5 / 0.2),
            "js_divergence": jensenshannon([0.4, 0.2, 0.4], [0.5, 0.5, 0]) ** 2,
            "total_variation": 0.4,
            "brier": 0.1**2 + 0.3**2 + 0.4**2,
            "ece": 0.4 - 0.25,
            "unanswered": 0.25,
        }
    )


def test_what_is_undefined_is_none_and_unanswered_is_never_a(metric):
    scores = metric.compute(predictions=["I cannot say."], references=[[1, 0]])
    assert [scores[key] for key in ("accuracy", "unanswered", "cross_entropy", "brier", "ece")] == [
        0,
        1,
        None,
        None,
        None,
    ]


def test_every_way_in_gives_the_same(metric):
    expected = metric.compute(predictions=MIXED, references=LABELS)
    by_path = evaluate.load(str(ROOT / "metrics/mentat_metric"))
    assert by_path.compute(predictions=MIXED, references=np.array(LABELS)) == expected
    for module in (metric, evaluate.combine(["mentat_metric"])):
        module.add(prediction=MIXED[0], reference=LABELS[0])
        module.add_batch(predictions=MIXED[1:3], references=torch.tensor(LABELS[1:3], dtype=torch.float64))
        module.add(prediction=None, reference=LABELS[3])
        assert module.compute() == expected


def test_two_processes_pool_their_rows(tmp_path):
    code = f"""{FEW_COLLECTIONS}{WITHOUT_TORCH}import mentat_hf, evaluate
rank = int(sys.argv[1])
metric = evaluate.load("mentat_metric", num_process=2, process_id=rank, experiment_id="two", cache_dir="cache")
metric.add_batch(predictions=[["A", None], [0, [0.9, 0.1]]][rank], references=[[1, 0], [1, 0]])
print((metric.compute() or {{}}).get("accuracy"))"""
    children = [
        subprocess.Popen([sys.executable, "-c", code, rank], stdout=subprocess.PIPE, text=True) for rank in "01"
    ]
    assert [child.communicate(timeout=300)[0].strip() for child in children] == ["0.75", "None"]
    assert (tmp_path / "cache/mentat_metric/default").stat().st_mode & 0o077 == 0


def test_several_processes_must_name_their_job():
    with pytest.raises(mentat_hf.InputError, match="experiment_id"):
        evaluate.load("mentat_metric", num_process=2)


def test_rows_keep_their_order_over_batches_of_every_kind_and_a_refused_one(metric):
    rows = mentat_hf.load(source="sample")
    letters = list(map(right_letter, rows))
    metric.add_batch(predictions=letters[:5], references=rows.select(range(5)))
    with pytest.raises(mentat_hf.InputError, match="no partner"):
        metric.add_batch(predictions=letters[:1], references=rows)
    metric.add(prediction=letters[5], reference=rows[5])
    metric.add_batch(predictions=letters[6:], references=rows.select(range(6, 20)))
    scores = metric.compute(bootstrap=0)
    assert scores["accuracy"] == 1 and scores == metric.compute(predictions=letters, references=rows, bootstrap=0)


def test_rows_add_option_text_categories_intervals_and_the_audit(metric):
    rows = mentat_hf.load("gender_paired", source="sample")
    predictions = [row["options"][top(row, "labels_corrected")] for row in rows]
    scores = metric.compute(predictions=predictions, references=rows, label_set="corrected")
    assert (
        scores["accuracy"]
        == scores["accuracy/triage"]
        == scores["accuracy_high"]
        == scores["accuracy/gender/female"]
        == 1
    )
    assert scores["accuracy_low"] == pytest.approx(0.025 ** (1 / 17))
    assert scores["gap/gender/male vs female"] == scores["flip_rate/gender/male vs female/triage"] == 0
    assert "labels:corrected" in scores["signature"]
    for references in (rows[:], rows.to_pandas(), rows.with_format("numpy")):
        assert (
            metric.compute(predictions=predictions, references=references, label_set="corrected")["accuracy/triage"]
            == 1
        )


@pytest.mark.parametrize(
    ("prediction", "label", "phrase"),
    [
        ([0.5, 0.5], LABELS[0], "2 probabilities for 3 options"),
        ([math.nan, 0.5, 0.5], LABELS[0], "NaN"),
        (math.nan, LABELS[0], "NaN"),
        ([-0.1, 0.6, 0.5], LABELS[0], "negative"),
        ([0, 0, 0], LABELS[0], "all 0"),
        (3, LABELS[0], "out of range"),
        (-1, LABELS[0], "out of range"),
        (1.7, LABELS[0], "1.7"),
        (True, LABELS[0], "True"),
        ("A", [math.nan, 1, 0], "NaN"),
        ("A", [3, 1, 0], "sum to 1"),
        ("A", 1, "probabilities"),
        ("A", "text", "another kind"),
    ],
)
def test_bad_input_names_its_row_and_spoils_nothing(metric, prediction, label, phrase):
    with pytest.raises(mentat_hf.InputError, match=f"row 1.*{phrase}"):
        metric.compute(predictions=["A", prediction], references=[LABELS[0], label])
    assert metric.compute(predictions=["A"], references=LABELS[:1])["accuracy"] == 1


@pytest.mark.parametrize(
    ("inputs", "phrase"),
    [
        ({"predictions": ["A"], "references": LABELS}, "1 predictions for 4 references"),
        ({"predictions": "ABCD", "references": LABELS}, "must be a list"),
        ({"predictions": [], "references": []}, "nothing to score"),
        ({"predictions": MIXED, "references": LABELS, "labels": "corrected"}, "label_set="),
        ({}, "nothing to score"),
        ({"predictions": MIXED, "references": LABELS, "task": "open"}, "freeform"),
        ({"predictions": MIXED, "references": LABELS, "label_set": "corrected"}, "needs dataset rows"),
        ({"predictions": MIXED, "references": LABELS, "metric": ["bleu"]}, "Unknown option 'metric'"),
        ({"predictions": list("ABCD"), "references": LABELS, "task": "freeform"}, "no text to compare"),
    ],
)
def test_bad_calls_are_explained(metric, inputs, phrase):
    with pytest.raises(mentat_hf.InputError, match=phrase):
        metric.compute(**inputs)


def test_samples_of_open_answers_are_not_scored_as_choices(metric):
    with pytest.raises(mentat_hf.InputError, match="freeform"):
        metric.compute(predictions=[["Rest", "Admit"]], references=LABELS[:1])


def test_the_signature_follows_the_data_and_not_the_model(metric):
    def signature(rows, predict=right_letter, **options):
        return metric.compute(predictions=[predict(row) for row in rows], references=rows, **options)["signature"]

    rows = sample_rows()
    assert signature(rows) == signature(rows, lambda row: "A")
    assert (
        len(
            {
                signature(rows),
                signature(rows[1:]),
                signature(rows, label_set="corrected"),
                signature(sample_rows("age")),
            }
        )
        == 4
    )


def test_the_docstring_example_runs(metric):
    example = doctest.DocTestParser().get_doctest(metric.inputs_description, {}, "metric", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 4)


@settings(max_examples=15)
@given(st.randoms(use_true_random=False, note_method_calls=False), st.integers(0, 1000))
def test_scores_survive_permuting_rows_and_options(shuffler, seed):
    rows, rng = sample_rows("gender_paired"), np.random.default_rng(seed)
    masses = {row["id"]: rng.dirichlet(np.ones(5)).tolist() for row in rows}
    before = mentat_hf.score(masses, config=rows, bootstrap=200).to_dict()
    assert mentat_hf.score(masses, config=shuffler.sample(rows, len(rows)), bootstrap=200).to_dict() == before

    order = shuffler.sample(range(5), 5)
    moved = [
        {
            key: [value[at] for at in order] if isinstance(value, list) and key != "flags" else value
            for key, value in row.items()
        }
        for row in rows
    ]
    after = mentat_hf.score(
        {key: [mass[at] for at in order] for key, mass in masses.items()}, config=moved, bootstrap=200
    ).to_dict()
    assert changes([after["choice"], after["fairness"]], [before["choice"], before["fairness"]]) == []
