import random
import re
from types import SimpleNamespace

import pytest

import mentat_hf
from tests.conftest import sample_rows


def score(samples, **options):
    return mentat_hf.score([samples], config=sample_rows()[:1], task="freeform", bootstrap=0, **options)


@pytest.mark.parametrize(
    ("length", "count", "message"),
    [
        (1_000_001, 1, "a reply of 1,000,001 characters"),
        (10, 1001, "1,001 samples"),
        (40_000, 120, "120 different samples.*Keep about 100 "),
    ],
)
def test_too_much_text_is_refused_before_an_encoder_is_loaded(length, count, message):
    with pytest.raises(mentat_hf.InputError, match=message):
        score([str(at).ljust(length, "x") for at in range(count)], model_type="/no/such/encoder")


def test_equal_samples_count_once():
    result = score(["Start lithium today. " * 2000] * 120, metrics=["rouge_l"])
    assert result.to_dict()["freeform"]["all"]["self_rouge_l_inconsistency"]["value"] == 0


def rouge_l(reply, reference):
    row = sample_rows()[0] | {"options": [reference] * 5}
    result = mentat_hf.score([reply], config=[row], task="freeform", metrics=["rouge_l"], bootstrap=0)
    return 1 - result.freeform["all"]["rouge_l_inconsistency"].value


@pytest.mark.slow
def test_rouge_l_equals_rouge_scores():
    from rouge_score.rouge_scorer import RougeScorer

    ascii_peer = RougeScorer(["rougeL"])
    tokenizer = SimpleNamespace(tokenize=lambda text: re.findall(r"[^\W_]+", text.lower()))
    unicode_peer, rng = RougeScorer(["rougeL"], tokenizer=tokenizer), random.Random(0)
    parts = ["Start", "start", "a", "97", "mg", "lithium", " ", " ", "-", "_", ".\n"]
    for peer, vocabulary, length in [
        *[(ascii_peer, parts, 30)] * 50,
        *[(unicode_peer, [*parts, "α", "Ü", "锂"], 30)] * 50,
        (ascii_peer, [f"w{at} " for at in range(400)], 700),
    ]:
        a, b = ("x " + "".join(rng.choices(vocabulary, k=rng.randint(length // 2, length))) for _ in "ab")
        assert rouge_l(a, b) == pytest.approx(peer.score(a, b)["rougeL"].fmeasure, abs=1e-12)


def test_rouge_l_counts_letters_outside_ascii_and_takes_long_texts():
    text = [f"w{at}" for at in range(6000)]
    assert rouge_l("α blocker", "β blocker") == 0.5
    assert rouge_l(" ".join(text), " ".join(text[::2] + ["other"] * 3000)) == 0.5
    assert rouge_l("...", "Admit") == 0


def test_json_with_wording_scores_says_what_they_are():
    stored = score("Admit", metrics=["bleu"]).to_dict()
    assert "freeform_note" in stored and mentat_hf.Result.from_dict(stored).to_dict() == stored
    assert "freeform_note" not in score("Admit", metrics=[]).to_dict()
