from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import beta

from mentat_hf.stats import fewest_questions, gaffke_bounds
from mentat_hf.stats.group_test import Candidates, SharedShuffle, from_the_rest, set_gaps

NAN = np.nan


def candidates(groups, categories, pools=()):
    members = [np.isin(range(groups), own) for own in (*range(groups), *pools)]
    return Candidates(np.array(members), np.array(categories))


def largest_by_definition(differences, members, categories):
    sizes = []
    for scope, own in product([categories >= 0, *(categories == at for at in set(categories))], members):
        part, k, groups = np.nan_to_num(differences[scope]), own.sum(), len(own)
        sizes.append(abs(part[:, own].sum()) / np.sqrt((part**2).sum() / groups * k * (groups - k) / (groups - 1)))
    return max(sizes)


@pytest.mark.slow
def test_p_is_that_of_every_possible_shuffle():
    scores = np.array([[0, 0.2, 1, 0.9], [0.1, 0.4, 0.8, NAN], [0.3, NAN, NAN, 1], [0.2, 0, 0.7, NAN]])
    differences, where = from_the_rest(scores), candidates(4, [0, 0, 1, 1], [(0, 1)])
    has = ~np.isnan(differences)
    every = []
    for orders in product(*(permutations(row[own]) for row, own in zip(differences, has, strict=True))):
        shuffled = differences.copy()
        shuffled[has] = np.concatenate(orders)
        every.append(largest_by_definition(shuffled, where.members, where.categories))
    test = SharedShuffle([differences], where, seed=0)
    assert np.abs(test.statistics).max() == pytest.approx(every[0])
    assert test.p(every[0]) == pytest.approx(np.mean(np.array(every) >= every[0] - 1e-9), abs=0.01)


@pytest.mark.parametrize("groups", [2, 3, 8])
@pytest.mark.slow
def test_false_alarms_keep_to_their_level(groups):
    rng, where = np.random.default_rng(groups), candidates(groups, np.arange(12) % 2)
    tests = (SharedShuffle([from_the_rest(rng.random((12, groups)))], where, seed) for seed in range(200))
    assert 0.05 < np.mean([test.p(np.abs(test.statistics).max(), 0.1) <= 0.1 for test in tests]) < 0.16


def test_many_questions_are_shuffled_in_blocks_and_a_small_category_keeps_its_own():
    rng, categories = np.random.default_rng(0), np.arange(20_000) < 25
    scores = rng.random((20_000, 2)) < 0.5
    scores[:25] = [True, False]
    test = SharedShuffle([from_the_rest(scores.astype(float))], candidates(2, categories.astype(int)), seed=0)
    assert (test.p(test.statistics[0, :, 0], 0.01) <= 0.01).tolist() == [False, False, True]


def test_bounds_on_many_questions_have_the_same_closed_form():
    values = np.zeros((5_000, 2))
    values[:100, 0], values[2_000:, 1] = -1, NAN
    assert -gaffke_bounds(values, seed=0)[0] == pytest.approx(beta.ppf(0.95, [101, 1], [4_900, 2_000]), rel=0.01)


def test_a_pool_is_set_against_the_groups_outside_it():
    differences = from_the_rest(np.array([[0, 0, 1, 1], [0, NAN, 1, 0.5], [1, 1, NAN, NAN]]))
    gaps = set_gaps(differences, candidates(4, [0], [(0, 1)]).members)
    np.testing.assert_allclose(gaps[:, 4], [-1, -0.75, NAN])
    np.testing.assert_allclose(gaps[:, :4], differences)


def test_bounds_have_their_closed_form_and_skip_what_is_unknown():
    values = np.zeros((149, 3))
    values[:5, 1], values[25:, 2] = -1, NAN
    low, high = gaffke_bounds(values, seed=0)
    assert -low == pytest.approx([beta.ppf(0.95, 1, 149), beta.ppf(0.95, 6, 144), beta.ppf(0.95, 1, 25)], rel=0.04)
    assert high[0] == pytest.approx(-low[0])
    assert beta.ppf(0.95, 1, fewest_questions(0.05)) < 0.05 < beta.ppf(0.95, 1, fewest_questions(0.05) - 1)


@pytest.mark.parametrize("questions", [100, 2_000])
def test_the_bounds_of_two_groups_mirror_each_other(questions):
    gaps = np.random.default_rng(0).integers(-1, 2, questions) / 2
    low, high = gaffke_bounds(np.column_stack([gaps, -gaps]), seed=0)
    assert low == pytest.approx(-high[::-1])


@pytest.mark.parametrize("seed", range(5))
def test_the_fewest_questions_are_enough_with_any_seed(seed):
    enough, too_few = (gaffke_bounds(np.zeros((fewest_questions(0.05) - less, 1)), seed)[1] for less in (0, 1))
    assert enough < 0.05 < too_few
