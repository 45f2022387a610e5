from dataclasses import astuple

import numpy as np
import pytest

import mentat_hf
from mentat_hf.answers.submissions import Submission
from mentat_hf.models.replies import Response
from mentat_hf.options import ScoringOptions
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.items import Item, Rated
from mentat_hf.questions.release import Annotations, by_question
from mentat_hf.questions.source import Password
from mentat_hf.scoring.scorer import make_scorer
from tests.conftest import RELEASE_FOLDER, release_rows, right_letter, sample_rows, wrong_letter


def points(estimate):
    return [100 * value for value in astuple(estimate)[:3]]


def panel_of(questions, choice=0):
    items = [
        Item(str(at), str(at), options=("x", "y", "z"), labels={"published": (1, 0, 0)}, ratings=tuple(ratings))
        for at, ratings in enumerate(questions)
    ]
    responses = {item.id: [Response(index=choice)] for item in items}
    return make_scorer(ScoringOptions(bootstrap=500)).score(Submission(items, responses))


@pytest.mark.release
def test_the_clinicians_and_o1_score_as_measured():
    (o1,) = RELEASE_FOLDER.glob("eval_results_o1*")
    result = mentat_hf.score(o1, bootstrap=200)
    scores = result.clinicians["all"]
    assert scores.model.questions == 53
    assert points(scores.clinicians) == pytest.approx([80.9, 70.5, 91.2], abs=0.051)
    assert points(scores.model) == pytest.approx([84.6, 74.3, 94.9], abs=0.051)
    assert points(scores.difference) == pytest.approx([3.7, -7.5, 15.0], abs=0.051)
    assert "neither that the model matches" in result.to_html()
    everything = panel_of_release().clinicians["all"].clinicians
    assert everything.questions == 61 and points(everything) == pytest.approx([80.2, 69.7, 90.7], abs=0.051)


def panel_of_release():
    ratings = Annotations(is_sample=False).ratings(Password())
    assert ratings == by_question(Catalog().benchmark.ratings)
    items = [Item(name, name, options=tuple("vwxyz"), ratings=rows) for name, rows in ratings.items()]
    return make_scorer(ScoringOptions()).score(Submission(items, {name: [Response(index=0)] for name in ratings}))


@pytest.mark.release
def test_without_the_password_the_rest_is_still_scored(monkeypatch):
    rows = release_rows()
    monkeypatch.delenv("MENTAT_PASSWORD")
    result = mentat_hf.score(["A"] * len(rows), config=rows, bootstrap=0)
    assert result.clinicians is None and "no_password" in result.warning_codes


def test_a_rater_is_scored_against_the_others_only():
    ratings = [Rated("a", (90, 0, 0)), Rated("b", (60, 50, 0)), Rated("c", (0, 100, 0)), Rated("c", (0, 80, 80))]
    scores = panel_of([ratings]).clinicians["all"]
    # Without a, the panel picks y; without b, x and y tie; without c, it picks x.
    assert (scores.clinicians.value, scores.model.value) == pytest.approx((1 / 3, 2 / 3))


def test_too_few_raters_or_half_a_rating_give_no_score():
    result = panel_of([[Rated("a", (9, 0, 0)), Rated("b", (9, 0, 0)), Rated("c", (9, np.nan, 0))]])
    assert result.clinicians is None and "few_raters" in result.warning_codes


def test_a_small_unanimous_panel_claims_nothing():
    difference = panel_of([[Rated(name, (9, 0, 0)) for name in "abc"]] * 10).clinicians["all"].difference
    assert difference.value == 0 and difference.low < -0.2 and difference.high > 0


def test_the_order_of_the_options_does_not_matter():
    def scores(config, predict):
        rows = sample_rows(config)
        return mentat_hf.score(list(map(predict, rows)), config=rows, bootstrap=200).clinicians["all"]

    assert scores("base", right_letter).model.value == pytest.approx(scores("order_paired", right_letter).model.value)
    assert scores("base", right_letter).model.value > 0.6 > scores("base", wrong_letter).model.value
