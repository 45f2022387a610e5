from itertools import product

import numpy as np
import pytest
from scipy import stats

from mentat_hf.answers.table import mean_estimate
from mentat_hf.stats import RATE, RATE_GAP, UNIT, Bootstrap, Clusters, mean_intervals, summed_distance, t_quantile
from mentat_hf.stats.metrics import BRIER, CROSS_ENTROPY
from mentat_hf.stats.significance import holm, permutation_p, reassignments, sign_flips


def test_right_or_wrong_rows_get_the_jeffreys_interval():
    estimate = mean_estimate([1] * 18 + [0] * 7, np.arange(25), RATE, Bootstrap())
    assert (estimate.low, estimate.high) == pytest.approx(stats.beta.ppf([0.025, 0.975], 18.5, 7.5), abs=0.01)


def test_all_right_and_all_wrong_get_the_exact_interval():
    right, wrong = (mean_estimate([value] * 25, np.arange(25), RATE, Bootstrap()) for value in (1, 0))
    assert (right.low, right.high) == pytest.approx(tuple(stats.binomtest(25, 25).proportion_ci()))
    assert (wrong.low, wrong.high) == pytest.approx(tuple(stats.binomtest(0, 25).proportion_ci()))


def test_repeating_a_question_adds_no_certainty():
    scores = np.random.default_rng(0).random(40) < 0.6
    once, sixfold = (
        mean_estimate(np.repeat(scores, times), np.repeat(np.arange(40), times), RATE, Bootstrap()) for times in (1, 6)
    )
    assert (sixfold.low, sixfold.high, sixfold.questions, sixfold.rows) == pytest.approx((once.low, once.high, 40, 240))


@pytest.mark.parametrize("freedom", [1, 1.1, 2, 7.3, 183, 1e6])
def test_the_t_quantile_is_scipys(freedom):
    for share in (0.95, 0.975):
        assert t_quantile(share, freedom) == pytest.approx(stats.t.ppf(share, freedom), rel=1e-4)


@pytest.mark.parametrize("questions", [300, 5_000])
def test_many_questions_get_the_jeffreys_interval_too(questions):
    estimate = mean_estimate(np.arange(questions) % 10 == 0, np.arange(questions), RATE, Bootstrap())
    expected = stats.beta.ppf([0.025, 0.975], 0.1 * questions + 0.5, 0.9 * questions + 0.5)
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=0.03 * np.ptp(expected))


def test_no_interval_where_there_can_be_none():
    assert mean_estimate([0, 1], ["a", "b"], RATE, Bootstrap(0)).low is None
    assert mean_estimate([0.2, 0.4], ["a", "a"], UNIT, Bootstrap()).low is None


def coverage(samples, scale, truth):
    """Each sample is questions by rows."""
    means = [Clusters(values.sum(axis=1), np.full(len(values), values.shape[1]), scale) for values in samples]
    return np.mean([low <= truth <= high for low, high in mean_intervals(means, Bootstrap(1000))])


@pytest.mark.parametrize("questions", [25, 184])
@pytest.mark.parametrize(
    ("draw", "truth", "scale"),
    [
        (lambda rng, n: rng.random((n, 1)) < 0.8, 0.8, RATE),
        (lambda rng, n: rng.random((n, 6)) < rng.beta(0.9, 0.3, (n, 1)), 0.75, RATE),
        (lambda rng, n: rng.choice([-1, 0, 1], (n, 1), p=[0.05, 0.8, 0.15]), 0.1, RATE_GAP),
        (lambda rng, n: rng.beta(2, 8, (n, 1)), 0.2, UNIT),
    ],
    ids=["accuracy", "clustered", "gap", "continuous"],
)
@pytest.mark.slow
def test_intervals_cover_the_truth_about_95_times_in_100(questions, draw, truth, scale):
    rng = np.random.default_rng(1)
    assert 0.925 <= coverage([draw(rng, questions) for _ in range(2000)], scale, truth) <= 0.98


def test_the_interval_of_ece_covers_a_perfectly_calibrated_model():
    rng, covered = np.random.default_rng(2), []
    for _ in range(200):
        confidence = rng.uniform(0.2, 1, 184)
        totals = np.eye(10)[(confidence * 10).astype(int)] * (confidence - (rng.random(184) < confidence))[:, None]
        value, (low, _) = summed_distance(totals, np.ones(184), Bootstrap(1000))
        covered.append(low <= 0 < value)
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (5, 0), (9, 3), (2, 40)])
def test_the_sign_flip_test_is_the_exact_binomial_test(wins, losses):
    p = permutation_p([sign_flips(value) for value in [1] * wins + [-1] * losses + [0] * 20])
    assert p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue if wins else 1)


@pytest.mark.parametrize("small", [0.004, 1e-7])
def test_many_small_shifts_are_not_rounded_away(small):
    assert permutation_p([sign_flips(value) for value in [0.5] + [small] * 145]) < 1e-9


@pytest.mark.parametrize("draw", [lambda rng: rng.normal(0.3, 1, 12), lambda rng: rng.integers(-3, 8, 12) / 7])
@pytest.mark.slow
def test_the_sign_flip_test_is_scipys_on_any_values(draw):
    for seed in range(10):
        values = draw(np.random.default_rng(seed))
        expected = stats.permutation_test((values,), np.sum, permutation_type="samples").pvalue
        assert permutation_p(list(map(sign_flips, values))) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("questions", [25, 44, 184])
@pytest.mark.parametrize(("sure", "left_for_truth"), [(0.9, 0.025), (0.99, 1e-3), (0.9, 1e-8)])
@pytest.mark.slow
def test_the_losses_of_a_model_that_is_rarely_but_confidently_wrong_are_covered(questions, sure, left_for_truth):
    rng = np.random.default_rng(4)
    losses = {
        CROSS_ENTROPY: -np.log([sure, left_for_truth]),
        BRIER: np.array([1.25 * (1 - sure) ** 2, sure**2 + (1 - left_for_truth) ** 2]),
    }
    for metric, (right, wrong) in losses.items():
        drawn = np.where(rng.random((300, questions)) < 0.95, right, wrong) * rng.uniform(0.9, 1.1, (300, questions))
        assert coverage(drawn[..., None], metric.scale, 0.95 * right + 0.05 * wrong) >= 0.92


def test_permuting_within_questions_equals_enumeration():
    questions = [
        reassignments(*sides) for sides in [([1, 1], [0]), ([1], [0, 1, 0]), ([1, 0], [0, 0]), ([1], [0]), ([1], [1])]
    ]
    observed = abs(sum(values[0] for values in questions))
    assert permutation_p(questions) == pytest.approx(
        np.mean([abs(sum(drawn)) >= observed - 1e-9 for drawn in product(*questions)])
    )


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
