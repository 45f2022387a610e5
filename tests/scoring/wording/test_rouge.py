import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from mentat_hf.scoring.wording import rouge_l

PEER = RougeScorer(["rougeL"])
TEXTS = st.lists(st.sampled_from(["Start", "start", "a", "97", "mg", "lithium", " ", " ", "-", "_", ".\n"])).map(
    "".join
)


@settings(max_examples=200, derandomize=True)
@given(TEXTS, TEXTS)
@pytest.mark.slow
def test_values_equal_rouge_scores(a, b):
    assert rouge_l(a, b) == rouge_l(b, a) == PEER.score(a, b)["rougeL"].fmeasure


@pytest.mark.slow
def test_texts_of_many_machine_words_and_a_large_vocabulary_equal_rouge_scores():
    rng = random.Random(0)
    a, b = (" ".join(f"w{rng.randrange(400)}" for _ in range(length)) for length in (700, 450))
    assert rouge_l(a, b) == PEER.score(a, b)["rougeL"].fmeasure > 0


def test_letters_outside_ascii_count():
    assert rouge_l("α blocker", "β blocker") == 0.5


def test_long_texts():
    text = [f"w{at}" for at in range(6000)]
    assert rouge_l(" ".join(text), " ".join(text[::2] + ["other"] * 3000)) == 0.5
