import json
import math
import random
from pathlib import Path

import choix
import krippendorff
import numpy as np
import pyro
import pytest
import torch
from scipy.special import softmax

import hbt_pyro
from hbt_pyro import Rating, Ratings, fit, read_ratings
from hbt_pyro.fitting import interval_alpha
from tests.conftest import python

pytestmark = pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
QUICK = {"chains": 6, "warmup": 20, "draws": 28, "progress": False, "bootstrap": 20}
METHODS = [pytest.param("bayes", marks=pytest.mark.slow), "paper", "bt"]
SLOPES = {"vague": 0.55, "usual": 1.0, "sharp": 1 / 0.55}


def simulate(questions=20, repeats=12):
    """Gumbel noise on slope times strength makes every pair follow the Bradley-Terry model."""
    rng = np.random.default_rng(0)
    strengths = {str(question): rng.normal(0, 1.3, 3 + question % 3) for question in range(questions)}
    rows = [
        Rating(question, rater, tuple(slope * beta + rng.gumbel(size=len(beta))))
        for question, beta in strengths.items()
        for rater, slope in SLOPES.items()
        for _ in range(repeats)
    ]
    return Ratings(rows), {question: softmax(beta) for question, beta in strengths.items()}


@pytest.mark.parametrize("method", METHODS)
def test_known_strengths_and_slopes_are_recovered(method):
    ratings, truth = simulate()
    labels = fit(ratings, method=method, count_repeats=True, **QUICK)
    parts = {
        part: np.concatenate([labels.labels[question][part] for question in truth]) for part in ("p", "low", "high")
    }
    true = np.concatenate(list(truth.values()))
    assert np.corrcoef(parts["p"], true)[0, 1] > 0.95
    if method != "paper":  # Its offset takes up part of every lead, which flattens the labels.
        assert np.abs(parts["p"] - true).mean() < 0.04
    slopes = {rater: own["slope"] for rater, own in labels.raters.items()}
    if method == "bayes":
        assert np.mean((parts["low"] <= true) & (true <= parts["high"])) >= 0.9
        assert labels.diagnostics["min_effective_samples"] > 10
        assert slopes == pytest.approx(SLOPES, rel=0.15)
    elif method == "paper":
        assert sorted(slopes, key=slopes.get) == list(SLOPES)


@pytest.mark.parametrize("method", METHODS)
def test_ties_one_rater_a_loser_and_no_strict_pair(method):
    rows = [
        ("tied", (5, 5, 5)),
        ("mixed", (7, 7, 7)),
        *[("mixed", (9, 5, 0)), ("mixed", (5, 9, 0))] * 3,
        ("part", (1, math.nan, 2)),
    ]
    with pytest.warns(hbt_pyro.FitWarning, match="question tied"):
        labels = fit(
            Ratings([Rating(question, "only", scores) for question, scores in rows]),
            method=method,
            count_repeats=True,
            **QUICK,
        )
    assert labels.labels["tied"]["p"] == pytest.approx([1 / 3] * 3, abs=0.15)
    assert labels.labels["mixed"]["p"] == pytest.approx([0.5, 0.5, 0], abs=0.1)
    assert labels.agreement["questions"]["tied"]["alpha"] is None
    assert json.loads(json.dumps(labels.to_dict(), allow_nan=False))["format"] == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_repeat_is_not_a_second_vote(method):
    once = [Rating("q", "a", (90, 70)), Rating("q", "b", (90, 70)), Rating("q", "c", (70, 90))]
    plain, repeated = (fit(Ratings(rows), method=method, **QUICK) for rows in (once, once + once[2:] * 2))
    assert (repeated.labels, repeated.agreement) == (plain.labels, plain.agreement)
    assert plain.labels["q"]["p"][0] > 0.5
    assert fit(Ratings(once + once[2:] * 2), method="bt", count_repeats=True).labels["q"]["p"][0] == pytest.approx(0.4)


def test_half_a_repeat_does_not_reverse_an_order():
    rows = [Rating("q", "a", (90, 70, 0)), Rating("q", "a", (30, math.nan, 0))]
    assert np.argmax(fit(Ratings(rows), method="bt", bootstrap=0).labels["q"]["p"]) == 0
    guess, unrated = fit(Ratings(rows[1:]), method="bt").warnings
    assert "never compared" in guess and "unrated" in unrated


def sparse_wins(options, count):
    rng = np.random.default_rng(0)
    strengths = rng.normal(0, 1.2, options)
    pairs = [rng.choice(options, 2, replace=False) for _ in range(count)]
    return [tuple(pair[np.argsort(-strengths[pair] - rng.gumbel(size=2))].tolist()) for pair in pairs]


def centred_logs(labels):
    logs = np.log(labels.labels["1"]["p"])
    return logs - logs.mean()


def test_every_paired_comparison_counts_as_in_choix():
    wins = sparse_wins(12, 600)
    as_ratings = [
        Rating("1", f"r{at % 3}", tuple({winner: 1, loser: 0}.get(option, math.nan) for option in range(12)))
        for at, (winner, loser) in enumerate(wins)
    ]
    for given in (wins, np.array(wins), Ratings(as_ratings)):
        labels = fit(given, method="bt", bootstrap=0)
        assert labels.diagnostics["pairs"] == 600 and labels.agreement["mean_alpha"] is None
        assert centred_logs(labels) == pytest.approx(choix.ilsr_pairwise(12, wins), abs=1e-4)


@pytest.mark.slow
def test_many_options_keep_their_spread_as_in_choix():
    wins = sparse_wins(100, 1500)
    labels = fit(wins, **QUICK)
    ours = labels.draws["beta"].mean(axis=(0, 1))
    theirs = choix.opt_pairwise(100, wins, alpha=0.5 / labels.diagnostics["sigma"] ** 2)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99 and ours.std() == pytest.approx(theirs.std(), rel=0.1)


def test_pairs_take_names_and_raters_and_two_options_are_not_averaged():
    labels = fit([("admit", "wait", "a")] * 3 + [("wait", "admit", "a")], method="bt", bootstrap=0)
    assert labels.labels["1"]["options"] == ["admit", "wait"] and not labels.warnings
    assert labels.labels["1"]["p"] == pytest.approx([0.75, 0.25])
    assert "never compared" in fit([(0, 1), (1, 0), (2, 3), (3, 2)], method="bt", bootstrap=0).warnings[0]
    for wrong in ([(1, 1)], ["ab"], [], "ratings.csv", None):
        with pytest.raises(hbt_pyro.InputError):
            fit(wrong)


@pytest.mark.parametrize("method", [METHODS[0], "paper"])
def test_a_rater_who_preferred_nothing_has_no_slope(method):
    raters = fit(Ratings([Rating("q", "a", (9, 5, 0)), Rating("q", "flat", (5, 5, 5))]), method=method, **QUICK).raters
    assert set(raters["flat"].values()) == {None} and raters["a"]["slope"] > 0


@pytest.mark.slow
def test_the_seed_fixes_the_labels_and_the_callers_state_is_left_alone():
    ratings, _ = simulate(3, 1)
    tiny = {"chains": 2, "warmup": 5, "draws": 5, "progress": False}
    pyro.param("callers", torch.ones(1))

    def state():
        generators = random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()
        return generators, torch.get_default_dtype(), torch.get_num_threads(), list(pyro.get_param_store())

    before = state()
    with pytest.warns(hbt_pyro.FitWarning, match="has not converged"):
        first = fit(ratings, **tiny)
    assert not first.diagnostics["converged"]
    assert first == fit(Ratings(ratings.rows[::-1]), **tiny) != fit(ratings, seed=1, **tiny)
    assert fit(ratings, method="paper", bootstrap=5) == fit(ratings, method="paper", bootstrap=5)
    assert state() == before


def test_wrong_options_are_zeroed_except_under_published():
    ratings, _ = simulate(2, 2)
    free, masked = (
        fit(ratings, method="paper", mask=mask, count_repeats=True, **QUICK).labels["0"] for mask in (None, {0: [1]})
    )
    assert masked["p"] == pytest.approx(np.array(free["p"]) * [1, 0, 1] / (1 - free["p"][1]))
    assert masked["high"][1] == 0
    assert fit(ratings, method="published", mask={0: [1]}, **QUICK).labels["0"] == free
    for mask, phrase in [({0: [0, 1, 2]}, "every option"), ({0: [3]}, "from 0 to 2")]:
        with pytest.raises(hbt_pyro.InputError, match=phrase):
            fit(ratings, method="bt", mask=mask)


def test_alpha_equals_the_krippendorff_package():
    rng = np.random.default_rng(0)
    for _ in range(20):
        scores = rng.integers(0, 40, (6, 5)) + 10.0 * np.arange(5)
        scores[rng.random(scores.shape) < 0.3] = np.nan
        assert interval_alpha(scores, np.ones((1, 6)))[0] == pytest.approx(
            krippendorff.alpha(scores, level_of_measurement="interval")
        )


SURVEY = "trial_type,rater_id,q_no,response,question_order\nintro,r1,,,\n"
SURVEY += 'survey-slider,,7,"{""Q0"":10,""Q1"":20,""Q2"":30}","[1,2,0]"\n'
LONG = "question,rater,option,rating\n7,r1,1,10\n7,r1,2,20\n"


def test_sliders_are_named_by_screen_position():
    Path("survey.csv").write_text(SURVEY)
    (rating,) = read_ratings(".")
    assert (rating.question, rating.rater, rating.scores, rating.as_published().scores) == (
        "7",
        "r1",
        (30, 10, 20),
        (20, 30, 10),
    )


def test_comments_and_the_gender_shown_are_kept():
    Path("a.csv").write_text(
        "trial_type,rater_id,q_no,q_key,response,question_order\n"
        'survey-slider,r1,7,q_they,"{""Q0"":1,""Q1"":2,""comment"":""Too vague""}","[1,0]"\n'
    )
    Path("b.csv").write_text(
        "question,rater,option,rating,Comment,Shown as\n"
        "7,r2,A,1,Unsafe,Female\n7,r2,B,2,Unsafe,\n7,r3,A,1,,\n7,r3,B,2,,\n"
    )
    assert [(row.comment, row.shown_as) for row in read_ratings(".")] == [
        ("Too vague", "nonbinary"),
        ("Unsafe", "female"),
        (None, None),
    ]


def test_long_tables_take_named_options_and_repeats():
    Path("long.csv").write_text(
        "question,rater,option,rating,repeat\nq,r,wait,1,1\nq,r,admit,9,1\nq,r,wait,2,2\nq,r,admit,8,2\n"
    )
    ratings = read_ratings("long.csv")
    assert [row.scores for row in ratings] == [(9, 1), (8, 2)]
    assert fit(ratings, method="bt").labels["q"]["options"] == ["admit", "wait"]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (LONG + "7,r1,3,high\n", "row 4: the rating is 'high'"),
        (LONG + "7,r1,3,\n", "row 4: the rating is empty"),
        (LONG + '7,r1,3,"1,234"\n', "row 4: the rating is '1,234'"),
        (LONG + "7,,3,5\n", "row 4: rater is empty"),
        (LONG + "7,r1,2,5\n", "row 4: a duplicate"),
        ("question,rater,option,rating,shown_as\n7,r,A,1,male\n7,r,B,2,female\n", "row 3: rater r saw question 7"),
        ("question,rater,option,rating,rating 2\n7,r,A,1,3\n7,r,B,2,4\n", "two candidate columns"),
        (LONG.replace("rating", "mark"), "no column 'rating'"),
        (SURVEY.replace("[1,2,0]", "[1,1,0]"), "row 3: question_order"),
        (SURVEY.replace('""Q2"":30}', ""), "row 3: response"),
        (SURVEY.replace("r1", ""), "row 3: no rater_id"),
    ],
)
def test_a_malformed_file_is_named_with_its_row(text, phrase):
    Path("bad.csv").write_text(text)
    with pytest.raises(hbt_pyro.InputError, match=f"bad.csv.*{phrase}"):
        read_ratings("bad.csv")


@pytest.mark.slow
def test_it_stands_alone_and_loads_torch_only_when_needed():
    Path("long.csv").write_text(LONG)
    code = (
        "import sys, hbt_pyro as h; h.fit(h.read_ratings('long.csv'), method='bt'); print({'mentat_hf', 'torch'} & "
        "set(sys.modules))"
    )
    assert python(code).ok().out.strip() == "set()"
