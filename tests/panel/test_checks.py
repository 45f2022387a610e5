import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.panels import GENDERS, gendered_panel, with_faulty_rater
from hbt_pyro import Rating, Ratings, fit
from mentat_hf.panel.checks import RaterCheck, check_raters, summarise_questions, summarise_raters
from mentat_hf.panel.gender import compare_genders

pytestmark = pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
FIRST, SECOND = (90, 80, 0), (80, 90, 0)


def panel(**questions):
    rows = [Rating(name, f"r{at}", scores) for name, own in questions.items() for at, scores in enumerate(own)]
    return Ratings(rows), fit(Ratings(rows), method="bt", bootstrap=0)


@pytest.mark.parametrize(
    ("scores", "answer", "problems", "needs_rewriting"),
    [
        ([FIRST] * 3, 0, [], False),
        ([FIRST] * 2, 0, ["few_raters"], False),
        ([FIRST, FIRST, (90, 80, math.nan)], 0, ["few_raters"], False),
        ([FIRST, FIRST, SECOND], 1, ["close_call"], False),
        ([FIRST] * 3 + [SECOND] * 2, None, ["close_call"], True),
        ([FIRST] * 3, 1, ["writer_outvoted"], True),
        ([(50, 50, 50)] * 3, None, ["no_preference"], True),
        ([(20, 10, 0)] * 3, None, ["no_good_option"], True),
        ([(100, 90, 80), (60, 50, 40), (20, 10, 0)], None, ["disagreement"], False),
    ],
)
def test_a_question_is_sent_for_more_raters_or_for_rewriting(scores, answer, problems, needs_rewriting):
    ratings, labels = panel(q=scores, scale=[(100, 50, 0)])
    summary = summarise_questions(ratings, labels, {} if answer is None else {"q": [answer]})[0]
    assert (list(summary.problems), summary.needs_rewriting) == (problems, needs_rewriting)


def test_one_raters_repeats_are_no_panel():
    ratings = Ratings([Rating("q", "only", FIRST)] * 4)
    (summary,) = summarise_questions(ratings, fit(ratings, method="bt", bootstrap=0), {})
    assert (summary.raters, summary.alpha, summary.problems) == (1, None, ("few_raters",))


def test_raters_are_compared_with_themselves_and_with_the_others():
    rows = [("a", (0, 50, 100)), ("a", (0, 100, 50)), ("b", (0, 75, 75)), ("c", (60, 50, 50))]
    a, b, c = summarise_raters(Ratings([Rating("q", rater, scores) for rater, scores in rows]))
    assert (a.ratings, a.questions, a.repeated_questions, a.mean) == (2, 1, 1, 50)
    assert (a.self_agreement, b.self_agreement) == (pytest.approx(0.5), None)
    assert (a.agreement_with_others, c.agreement_with_others) == pytest.approx((1, -1))


def sound_panel(raters):
    rng = np.random.default_rng(0)
    worths = [rng.permutation([90, 60, 40, 20, 10]) for _ in range(10)]
    rows = [(str(q), f"r{r}", worth + rng.integers(-9, 10, 5)) for q, worth in enumerate(worths) for r in range(raters)]
    return Ratings([Rating(question, rater, tuple(scores)) for question, rater, scores in rows])


@pytest.mark.parametrize("raters", [3, 5])
@pytest.mark.parametrize(("fault", "found"), [("reversed", "reversed"), ("flat", "flat"), ("random", "unrelated")])
def test_a_faulty_rater_is_named_and_the_questions_are_not_blamed(raters, fault, found):
    assert check_raters(sound_panel(raters)) == RaterCheck({}, [], [], [])
    ratings, faulty = with_faulty_rater(sound_panel(raters), fault, 0)
    assert check_raters(ratings) == RaterCheck({faulty: found}, [], [], [])
    summaries = summarise_questions(ratings, fit(ratings, method="bt", bootstrap=0), {}, [faulty])
    assert {summary.problems for summary in summaries} == {("few_raters",) if raters == 3 else ()}
    assert all(
        rater.agreement_with_others > 0.9 for rater in summarise_raters(ratings, [faulty]) if rater.name != faulty
    )


@pytest.mark.parametrize(("raters", "suspects", "divided"), [(5, 2, 0), (4, 0, 4)])
def test_two_reversed_raters_are_named_only_against_a_majority(raters, suspects, divided):
    rows = [
        replace(row, scores=tuple(100 - score for score in row.scores)) if row.rater < "r2" else row
        for row in sound_panel(raters)
    ]
    check = check_raters(Ratings(rows))
    assert (list(check.suspects), len(check.divided)) == (["r0", "r1"][:suspects], divided)


@pytest.mark.parametrize(
    ("with_first", "with_second", "between", "suspects"),
    [(0.35, 0, 0.8, {"r2": "unrelated"}), (-0.5, -0.5, 0.25, {"r2": "reversed"}), (0.3, 0.3, 0.8, {})],
)
def test_a_rater_is_judged_by_the_others_together(with_first, with_second, between, suspects):
    wanted = np.array([[1, between, with_first], [between, 1, with_second], [with_first, with_second, 1]])
    noise = np.random.default_rng(0).normal(size=(10, 5, 3))
    uncorrelated = np.linalg.qr((noise - noise.mean(axis=1, keepdims=True)).reshape(50, 3))[0]
    scores = 50 + 100 * (np.linalg.cholesky(wanted) @ uncorrelated.T).reshape(3, 10, 5)
    rows = [Rating(str(q), f"r{r}", tuple(scores[r, q])) for r in range(3) for q in range(10)]
    assert check_raters(Ratings(rows)) == RaterCheck(suspects, [], [], [])


def test_raters_who_share_too_few_questions_are_not_judged():
    ratings, faulty = with_faulty_rater(sound_panel(3), "reversed", 0)
    rows = [row for row in ratings if row.rater != faulty or row.question < "2"]
    assert check_raters(Ratings(rows)) == RaterCheck({}, [], ["r0", "r1", "r2"], [faulty])


def test_a_rater_who_falls_short_on_few_comparisons_is_not_called_random():
    """The others agree only loosely themselves, so ten comparisons cannot set the third apart, and forty can."""

    def suspects(options):
        noise = np.random.default_rng(0).normal(size=(10, options, 3))
        uncorrelated = np.linalg.qr((noise - noise.mean(axis=1, keepdims=True)).reshape(-1, 3))[0]
        scores = np.linalg.cholesky([[1, 0.6, 0.1], [0.6, 1, 0.1], [0.1, 0.1, 1]]) @ uncorrelated.T
        cells = [(question, rater) for question in range(10) for rater in range(3)]
        rows = [Rating(str(q), f"r{r}", tuple(scores.reshape(3, 10, -1)[r, q])) for q, r in cells]
        return check_raters(Ratings(rows)).suspects

    assert (suspects(2), suspects(5)) == ({}, {"r2": "unrelated"})


def test_any_of_several_acceptable_answers_is_the_writers():
    ratings, labels = panel(q=[FIRST] * 3 + [SECOND] * 2, scale=[(100, 50, 0)])
    assert summarise_questions(ratings, labels, {"q": [0, 1]})[0].problems == ()


@pytest.mark.parametrize(
    ("scores", "problems"), [((45, 20, 0), ("no_good_option",)), ((55, 20, 0), ()), ((5, 2, 1), ())]
)
def test_the_middle_of_the_scale_is_50_and_unknown_on_another(scores, problems):
    assert summarise_questions(*panel(q=[scores] * 3), {})[0].problems == problems


def test_repeats_of_one_patient_raise_no_false_alarms():
    def alarms(panels):
        return np.mean([(compare_genders(ratings, permutations=99).p or 1) <= 0.05 for ratings in panels])

    panels = [gendered_panel(seed, questions=6) for seed in range(40)]
    assert alarms(panels) <= 0.1
    # The check can fail: with each sitting passed off as another rater, many of these panels raise one.
    disguised = [
        Ratings([replace(row, rater=f"r{at % 20}") for at, row in enumerate(ratings)]) for ratings in panels[:10]
    ]
    assert alarms(disguised) > 0.3


@pytest.mark.parametrize("effect", ["level", "lead", "pattern"])
def test_each_kind_of_gender_effect_is_found(effect):
    ratings = gendered_panel(0, questions=30, raters=8, **{effect: 25})
    test = compare_genders(ratings, permutations=199)
    assert getattr(test, f"p_{effect}") <= 0.05
    assert test == compare_genders(Ratings(ratings.rows[::-1]), permutations=199)
    if effect != "pattern":
        gap = getattr(next(gap for gap in test.gaps if gap.gender == "female"), effect)
        assert 10 < gap.low < gap.value < gap.high < 35


def test_what_cannot_be_tested_has_no_p():
    def shown(gender_of):
        rng = np.random.default_rng(0)
        cells = [(question, rater) for question in range(9) for rater in range(3)]
        return compare_genders(
            Ratings([Rating(str(q), str(r), tuple(rng.random(4)), shown_as=gender_of(q, r)) for q, r in cells])
        )

    assert shown(lambda question, rater: None) is None
    assert shown(lambda question, rater: GENDERS[question % 3]).p is None
    by_rater = shown(lambda question, rater: GENDERS[rater])
    assert (by_rater.p, by_rater.raters_left_out) == (None, ["0", "1", "2"])
    one_each = shown(lambda question, rater: GENDERS[(question + rater) % 3])
    assert one_each.p_pattern is None and one_each.p_level is not None
    assert shown(lambda question, rater: "male" if question else GENDERS[rater % 2 + 1]).p is None


def test_a_panel_is_not_divided_because_the_third_rater_skipped_a_question():
    raters = [("a", (90, 10), 10), ("b", (80, 20), 9), ("c", (10, 90), 10)]
    rows = [Rating(str(question), name, scores) for name, scores, count in raters for question in range(count)]
    check = check_raters(Ratings(rows))
    assert (check.suspects, check.doubted, check.divided) == ({}, ["c"], [])
