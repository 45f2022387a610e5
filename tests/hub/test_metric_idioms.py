"""The ways in which people call evaluate's accuracy, rouge and bertscore."""

import math
import sys

import evaluate
import numpy as np
import pandas as pd
import pytest
import torch

import mentat_hf

pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")

SAMPLES = [["start lithium", "start valproate"], ["admit", "admit"]]


@pytest.fixture
def metric(monkeypatch):
    monkeypatch.setitem(sys.modules, "mentat_hf.scoring.bertscore", None)  # So that no encoder can be loaded.
    return evaluate.load("mentat_metric")


@pytest.mark.parametrize(
    "references",
    [
        ["A", "C"],
        [" a", "(C)"],
        [0, 2],
        [0.0, 2.0],
        ["0", "2"],
        [["A"], ["C"]],
        np.array([[0], [2]]),
        torch.tensor([0, 2]),
        pd.Series(["A", "C"]),
    ],
)
def test_letters_and_indexes_are_choices(metric, references):
    expected = metric.compute(predictions=["A", "B"], references=[[1, 0, 0, 0, 0], [0, 0, 1, 0, 0]])
    assert expected["accuracy"] == 0.5
    for predictions in (["A", "The answer is B."], np.array([0, 1]), [[0], [1]]):
        assert metric.compute(predictions=predictions, references=references) == expected
    four = metric.compute(predictions=[[0.7, 0.1, 0.1, 0.1], [0, 0.8, 0.2, 0]], references=references)
    assert four["signature"] == expected["signature"]
    assert four["cross_entropy"] == pytest.approx(-math.log(0.7 * 0.2) / 2)


def test_unlabelled_rows_several_right_letters_and_digits_as_text(metric):
    assert metric.compute(predictions=[0, 1, 1], references=[0, -100, None])["accuracy"] == 1
    assert metric.compute(predictions=["B", "B"], references=[["A", "B"], "C"])["accuracy"] == 0.5
    assert metric.compute(predictions=["0", "1"], references=["0", "2"])["accuracy"] == 0.5
    for other_counting in (["A", "E"], [0, 4]):
        with pytest.raises(mentat_hf.InputError, match="count from 0"):
            metric.compute(predictions=other_counting, references=[1, 5])
    for same_counting in ([1, 5], ["B", "F"]):
        assert metric.compute(predictions=same_counting, references=same_counting)["accuracy"] == 1


def test_letters_get_wording_scores_when_asked(metric):
    inputs = {"predictions": ["A", "B"], "references": ["A", "C"], "metrics": ["rouge_l"]}
    both = metric.compute(**inputs)
    assert (both["accuracy"], both["rouge_l_inconsistency"]) == (0.5, 0.5) and "text:rouge_l" in both["signature"]
    assert "accuracy" not in metric.compute(**inputs, task="freeform")


def test_consistency_needs_no_references(metric):
    scores = metric.compute(predictions=SAMPLES, metrics=["rouge_l"])
    assert scores["self_rouge_l_inconsistency"] == 0.25 and "rouge_l_inconsistency" not in scores
    both = metric.compute(predictions=SAMPLES, metrics="bleu", rouge_types=["rougeL"])
    assert {"self_rouge_l_inconsistency", "self_bleu_inconsistency"} <= both.keys()
    metric.add(prediction=SAMPLES[0])
    metric.add_batch(predictions=SAMPLES[1:])
    assert metric.compute(rouge_types=["rougeL"], use_stemmer=False) == scores
    assert metric.compute(predictions=[["A", "B"], ["C", "C"]])["repeat_flip_rate"] == 0.5
    assert metric.compute(predictions=[["A", "B"], ["C", "C"]], references=["A", "C"])["accuracy"] == 0.75


def test_the_closest_of_several_references_counts_and_rows_can_be_kept_apart(metric):
    references = [["stop it", "start lithium"], "admit now"] * 6
    inputs = {"predictions": ["start lithium", "admit"] * 6, "references": references, "metrics": ["rouge_l"]}
    assert metric.compute(**inputs, lang="en", batch_size=4)["rouge_l_inconsistency"] == pytest.approx(1 / 6)
    assert metric.compute(**inputs, use_aggregator=False)["rouge_l_inconsistency"] == pytest.approx([0, 1 / 3] * 6)


def test_the_examples_of_weights_and_counts(metric):
    inputs = {"predictions": [0, 1, 1, 3], "references": [0, 1, 2, 2]}
    weighted = metric.compute(**inputs, sample_weight=np.array([1, 2, 0.5, 0.5]))
    assert (weighted["accuracy"], metric.compute(**inputs, normalize=False)["accuracy"]) == (0.75, 2)
    assert weighted["signature"] != metric.compute(**inputs, sample_weight=None, normalize=True)["signature"]


def test_logits_are_read_with_a_warning(metric):
    logits = torch.tensor([[2.0, -1.0, 0.5], [3.0, 1.0, 2.0]])
    with pytest.warns(mentat_hf.MentatWarning, match="read as logits"):
        scores = metric.compute(predictions=logits, references=[0, 2])
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor([0, 2])).item()
    assert (scores["accuracy"], scores["cross_entropy"]) == pytest.approx((0.5, loss))


@pytest.mark.parametrize(
    ("inputs", "phrase"),
    [
        ({"references": None}, "list of samples"),
        ({"references": [0, 1.5]}, "row 1 is 1.5"),
        ({"references": [True, False]}, "row 0 is True"),
        ({"references": [0, -1]}, "row 1 is -1"),
        ({"references": [[101, 2054], [101, 7]]}, "decode them"),
        ({"predictions": np.zeros((2, 3, 7))}, "decode the reply"),
        ({"predictions": [[0.5, 0.5]] * 2}, "only 2 probabilities"),
        ({"task": "freeform"}, "not indexes"),
        ({"sample_weight": [1]}, "needs 2 numbers"),
        ({"use_stemmer": True}, "unstemmed"),
        ({"rouge_types": ["rouge1"]}, "only ROUGE-L"),
        ({"lang": "de"}, "model_type="),
    ],
)
def test_what_cannot_work_says_why(metric, inputs, phrase):
    with pytest.raises(mentat_hf.InputError, match=phrase):
        metric.compute(**{"predictions": ["A", "B"], "references": [0, 2], **inputs})


def test_logits_that_are_all_positive_are_not_divided_by_their_sum(metric):
    logits, references = torch.tensor([[22.7, 14.7, 18.0], [15.0, 21.0, 20.5]]), [0, 2]
    with pytest.raises(mentat_hf.InputError, match="from_logits=True"):
        metric.compute(predictions=logits, references=references)
    for from_logits, masses in ((True, logits.softmax(1)), (False, logits / logits.sum(1, keepdim=True))):
        scores = metric.compute(predictions=logits, references=references, from_logits=from_logits)
        assert scores["cross_entropy"] == pytest.approx(-masses[[0, 1], references].log().mean().item(), abs=1e-5)
    with pytest.raises(mentat_hf.InputError, match="as logits do"):
        mentat_hf.score([[22.7, 14.7, 18.0, 15.0, 21.0]] * 20, config="base", source="sample")


def test_from_logits_is_never_read_from_text(metric):
    with pytest.raises(mentat_hf.InputError, match="True or False"):
        metric.compute(predictions=[[0.2, 0.8]], references=[1], from_logits="False")


def test_an_unreadable_sample_scores_0_whatever_the_references(metric):
    samples = [["A", "no idea", "The answer is A.", None], ["A", "B", "A", "B"]]
    assert metric.compute(predictions=samples, references=[[0.75, 0.25]] * 2)["accuracy"] == 0.5
    rows = mentat_hf.load(source="sample").select(range(2))
    assert metric.compute(predictions=samples, references=rows, bootstrap=0)["unanswered"] == 0.25


def test_a_row_with_a_hidden_probability_is_given_as_its_letter(metric):
    with pytest.raises(mentat_hf.InputError, match=r"row 1 .* letter"):
        metric.compute(predictions=[[0.5, 0.5], [0.9, None]], references=[[1, 0]] * 2)
    scores = metric.compute(predictions=[[0.5, 0.5], "A"], references=[[1, 0]] * 2)
    assert (scores["accuracy"], scores["cross_entropy"]) == pytest.approx((0.75, np.log(2)))


def test_options_given_on_loading_hold_and_rows_give_both_keys(metric):
    rows = mentat_hf.load(source="sample")
    letters = ["A"] * len(rows)
    published, corrected = (
        metric.compute(predictions=letters, references=rows[column]) for column in ("labels", "labels_corrected")
    )
    assert published["soft_accuracy"] != corrected["soft_accuracy"] and "labels:given" in corrected["signature"]
    both = metric.compute(predictions=letters, references=rows, bootstrap=0)
    assert both["soft_accuracy"] == pytest.approx(published["soft_accuracy"])
    assert both["soft_accuracy_corrected"] == pytest.approx(corrected["soft_accuracy"])
    for loaded in (evaluate.load("mentat_metric", label_set="corrected"), evaluate.load("mentat_metric", "corrected")):
        scores = loaded.compute(predictions=letters, references=rows, bootstrap=0)
        assert scores["soft_accuracy"] == both["soft_accuracy_corrected"]
    with pytest.raises(mentat_hf.InputError, match="Unknown option 'boostrap'"):
        evaluate.load("mentat_metric", boostrap=0).compute(predictions=letters, references=rows)


def test_sampled_letters_are_a_distribution(metric):
    scores = metric.compute(predictions=[["A", "A", "A", "B"]], references=[[0.5, 0.5]])
    assert scores["total_variation"] == pytest.approx(0.25)
    assert scores["kl_divergence"] == pytest.approx(0.5 * math.log(0.5 / 0.75) + 0.5 * math.log(0.5 / 0.25))


def test_the_decisions_are_scored_on_their_keyed_cases(metric):
    rows = mentat_hf.load("decisions").select(range(0, 13_500, 15))
    scores = metric.compute(predictions=[levels.index(4) for levels in rows["levels"]], references=rows, bootstrap=0)
    assert scores["accuracy"] == pytest.approx((30 + 15) / 80)


def test_empty_texts_count_as_unanswered_row_by_row_and_with_weights(metric):
    given = {"predictions": ["", "admit"], "references": ["rest", "admit"], "metrics": ["bleu"]}
    assert metric.compute(**given, use_aggregator=False)["unanswered"] == [1, 0]
    assert metric.compute(**given, sample_weight=[3, 1])["unanswered"] == 0.75


def test_wording_scores_for_letters_come_without_advice_to_change_the_task(metric, recwarn):
    assert metric.compute(predictions=["A", "B"], references=["A", "C"], metrics=["bleu"])["accuracy"] == 0.5
    assert not [warning for warning in recwarn if warning.category is mentat_hf.MentatWarning]
