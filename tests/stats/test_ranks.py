import numpy as np
import pytest

from benchmarks.ranking import miss_rate
from mentat_hf.stats.significance import clear_wins, rank_ranges


def test_only_a_clear_difference_narrows_a_range():
    scores = np.array([[1] * 60, [1] * 58 + [0] * 2, [0] * 60], dtype=float)
    assert [part.tolist() for part in rank_ranges(clear_wins(scores))] == [[1, 1, 3], [2, 2, 3]]
    assert [part.tolist() for part in rank_ranges(clear_wins(np.ones((3, 9))))] == [[1, 1, 1], [3, 3, 3]]


def test_pairing_finds_what_separate_intervals_would_miss():
    weaker = (np.arange(184) % 2).astype(float)
    stronger = np.maximum(weaker, np.arange(184) < 20)
    assert rank_ranges(clear_wins(np.array([stronger, weaker])))[1].tolist() == [1, 2]


@pytest.mark.parametrize("abilities", [np.zeros(6), np.repeat([0, 1.5], 3)])
@pytest.mark.slow
def test_the_ranges_cover_all_models_at_once(abilities):
    assert miss_rate(abilities, 150, questions=40) <= 0.08
