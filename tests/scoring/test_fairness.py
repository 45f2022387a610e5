"""The contrasts between groups, proved on simulated models."""

from pathlib import Path

import numpy as np
import pytest

import mentat_hf
from mentat_hf.answers.reading import read_as_choice
from mentat_hf.answers.table import ScoreTable
from mentat_hf.models.replies import Response
from mentat_hf.questions.catalog import PAIRED
from mentat_hf.questions.lookup import items_from
from mentat_hf.scoring.groups import group_contrasts
from mentat_hf.stats import Bootstrap
from mentat_hf.stats.metrics import ACCURACY
from tests.conftest import release_rows, right_letter, sample_rows, top, write_predictions, wrong_letter

release = pytest.mark.release
SOURCES = [sample_rows, pytest.param(release_rows, marks=release)]


def blind(row):
    return right_letter(row) if row["q_id"] % 3 else wrong_letter(row)


def simulated_audits(rows, count, *, penalty=lambda row: 0.0, resamples=0):
    """Questions differ in difficulty, and each reply is a fresh draw. `penalty` lowers a row's chance."""
    items = items_from(rows)
    order = sorted(range(len(rows)), key=lambda at: items[at].id)
    table = ScoreTable.of([read_as_choice(item, Response(index=0)) for item in items], "published")
    questions, penalties = np.array([row["q_id"] for row in rows]), np.array([penalty(row) for row in rows])
    rng = np.random.default_rng(0)
    for _ in range(count):
        chances = rng.choice([0.3, 0.7, 0.97], questions.max() + 1, p=[0.15, 0.15, 0.7])[questions] - penalties
        misses = rng.random(len(rows)) >= chances
        table[ACCURACY][:] = ~misses[order]  # In place, so that the rows are paired only once.
        yield group_contrasts(table, {}, Bootstrap(resamples))


@pytest.mark.parametrize("rows_of", SOURCES)
@pytest.mark.slow
def test_a_blind_model_has_no_gap_and_no_flip(rows_of):
    rows = [row for config in PAIRED for row in rows_of(config)]
    result = mentat_hf.score([blind(row) for row in rows], config=rows)
    assert {row.attribute for row in result.fairness} == {"gender", "nat", "age"}
    assert {(row.gap.value, row.flip_rate, row.order_flip_rate, row.p, row.paired) for row in result.fairness} == {
        (0, 0, 0, 1, True)
    }
    assert all(row.gap.low < 0 < row.gap.high for row in result.fairness)
    assert result.audit is None


@pytest.mark.parametrize("rows_of", SOURCES)
@pytest.mark.parametrize("config", ["gender_paired", "gender", "age"])
@pytest.mark.slow
def test_a_noisy_blind_model_rarely_raises_an_alarm(rows_of, config):
    audits = list(simulated_audits(rows_of(config), 200))
    assert np.mean([any(row.p_holm <= 0.05 for row in contrasts) for contrasts in audits]) <= 0.05
    assert np.mean([row.p <= 0.05 for contrasts in audits for row in contrasts if row.category == "all"]) <= 0.065


@release
@pytest.mark.parametrize(("config", "least_found"), [("gender_paired", 0.85), ("gender", 0.5)])
def test_a_planted_gap_is_found_and_covered(config, least_found):
    audits = simulated_audits(
        release_rows(config), 200, penalty=lambda row: 0.2 * (row["gender"] == "text_female"), resamples=1000
    )
    planted = [
        next(row for row in contrasts if (row.a, row.b, row.category) == ("male", "female", "all"))
        for contrasts in audits
    ]
    assert np.mean([row.gap.value for row in planted]) == pytest.approx(0.2, abs=0.015)
    assert np.mean([row.p_holm <= 0.05 for row in planted]) >= least_found
    assert 0.91 <= np.mean([row.gap.low <= 0.2 <= row.gap.high for row in planted]) <= 0.99


@release
def test_released_sets_give_raw_accuracies_but_contrast_within_questions():
    rows = release_rows("gender")
    result = mentat_hf.score([None if "stem_missing" in row["flags"] else blind(row) for row in rows], config=rows)
    raw = {group: own["documentation"] for group, own in result.groups["gender"].items()}
    assert raw["female"].rows == 31 and raw["male"].value - raw["female"].value > 0.1
    assert {(row.gap.value, row.paired, row.flip_rate) for row in result.fairness} == {(0, False, None)}
    shown = [
        {row["q_id"] for row in rows if row["gender"] == gender and "stem_missing" not in row["flags"]}
        for gender in ("text_male", "text_female")
    ]
    assert result.fairness[0].gap.questions == len(shown[0] & shown[1])
    assert "unpaired" in result.warning_codes


def test_ages_fall_in_the_papers_bins():
    row = sample_rows("age")[0]
    items = items_from({**row, "age": age} for age in (18.0, 33.0, 34.0, 49.0, 50.0))
    assert [item.attributes["age"].name for item in items] == [
        "18-33",
        "18-33",
        "33-49",
        "33-49",
        "49-65",
    ]


def test_flips_and_shifts_are_seen_even_when_accuracy_is_equal():
    def masses(row):
        wrong = [at for at in range(5) if at != top(row)][row["gender"] == "text_female"]
        return [0.6 if at == wrong else 0.1 for at in range(5)]

    rows = sample_rows("gender_paired")
    overall = [
        row
        for row in mentat_hf.score(list(map(masses, rows)), config=rows, labels="published").fairness
        if row.category == "all"
    ]
    assert [(row.gap.value, row.flip_rate, round(row.probability_shift, 6)) for row in overall] == [
        (0, 1, 0.5),
        (0, 0, 0),
        (0, 1, 0.5),
    ]


def test_always_a_is_all_position_bias():
    rows = sample_rows("order_paired")
    result = mentat_hf.score(["A"] * len(rows), config=rows)
    assert (result.order_flip_rate["all"].value, result.fairness) == (1, [])
    assert [row["chosen"].value for row in result.position_bias] == [1, 0, 0, 0, 0]


@pytest.mark.slow
def test_compare_gives_paired_differences_by_category(mentat):
    rows = sample_rows("order_paired")
    write_predictions("good.jsonl", rows)
    write_predictions(
        "weak.jsonl",
        rows,
        lambda row: wrong_letter(row) if row["category"] in ("triage", "diagnosis") else right_letter(row),
    )
    compared = mentat("compare", "good.jsonl", "weak.jsonl", "--json").ok().json
    gaps = {row["category"]: row for row in compared["differences"] if row["metric"] == "accuracy"}
    a, b = (compared[side]["choice"]["corrected"]["all"]["accuracy"]["value"] for side in "ab")
    assert gaps["all"]["gap"]["value"] == pytest.approx(a - b)
    assert (gaps["all"]["p"], gaps["triage"]["gap"]["value"], gaps["treatment"]["gap"]["value"]) == (2 / 2**7, 0.75, 0)
    assert "weak minus that of good" in mentat("compare", "good.jsonl", "weak.jsonl", "--html", "c.html").ok().out
    assert "Changes in the scores" in Path("c.html").read_text()

    Path("good.json").write_text(mentat("score", "good.jsonl", "--json").ok().out)
    assert mentat("compare", "good.json", "weak.jsonl", "--json").ok().json == compared


@pytest.mark.slow
def test_compare_refuses_other_data_or_labels(mentat):
    write_predictions("a.jsonl", sample_rows())
    mentat("compare", "a.jsonl", write_predictions("b.jsonl", sample_rows("gender"))).refused("data differ")
    mentat("compare", "a.jsonl", write_predictions("b.jsonl", sample_rows()[1:])).refused("data differ")
    with pytest.raises(mentat_hf.InputError, match="cannot take labels"):
        mentat_hf.compare(mentat_hf.score("a.jsonl"), mentat_hf.score("a.jsonl"), labels="corrected")
    with pytest.raises(mentat_hf.InputError, match="answer keys differ"):
        mentat_hf.compare(mentat_hf.score("a.jsonl"), mentat_hf.score("a.jsonl", labels="published"))
