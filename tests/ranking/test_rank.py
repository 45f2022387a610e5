import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.models.settings import Provenance
from tests.conftest import RELEASE_FOLDER, release_rows, right_letter, sample_rows, write_predictions, wrong_letter

QUICK = ("--bootstrap", 200, "--labels", "published")


def misses(count):
    return lambda row: (wrong_letter if row["q_id"] <= count else right_letter)(row)


def scored(predict, rows, name):
    if rows[-1].get("pair_id"):
        return mentat_hf.audit(
            answers=list(map(predict, rows)), config=rows, name=name, bootstrap=200, labels="published"
        )
    return mentat_hf.score(list(map(predict, rows)), config=rows, model=name, bootstrap=200, labels="published")


@pytest.fixture
def folder():
    Path("runs").mkdir()
    for name, count in {"good": 1, "near": 2, "twin": 2, "poor": 18}.items():
        write_predictions(f"runs/{name}.jsonl", sample_rows(), misses(count))
    Path("runs/notes.txt").write_text("Not a run.")
    return "runs"


def test_a_folder_gives_one_table_best_first(mentat, folder):
    ranking = mentat("rank", folder, "runs/good.jsonl", "--json", *QUICK).ok().json
    assert (ranking["format"], ranking["config"], ranking["pooled_gaps"]) == (1, "base", [])
    assert [(model["model"], *list(model["rank"].values())[:3]) for model in ranking["models"]] == [
        ("good", 1, 1, 3),
        ("near", 2, 1, 3),
        ("twin", 2, 1, 3),
        ("poor", 4, 4, 4),
    ]
    assert [own["question_id"] for own in ranking["missed_by_all"]] == ["1"]
    assert {own["question_id"] for own in ranking["separating"]} == set(map(str, range(2, 19)))
    printed = mentat("rank", folder, "--html", "r.html", *QUICK).ok().out
    assert "It could be good, near or twin." in printed and "One clinician against the rest" in printed
    assert printed.count("\n") < 42
    text = sample_rows()[0]["question"][-40:]
    assert text not in printed + Path("r.html").read_text() + json.dumps(ranking)
    mentat("rank", folder, "--details", "--html", "r.html", *QUICK).ok()
    assert text in Path("r.html").read_text()


def test_an_incomplete_run_is_marked_and_not_ranked(folder):
    write_predictions("runs/begun.jsonl", sample_rows()[:5])
    ranking = mentat_hf.rank(folder, bootstrap=0)
    last = ranking.models[-1]
    assert (last.model, last.accuracy.value, last.rank, last.complete) == ("begun", 1, None, False)
    assert ranking.models[-2].rank.worst == 4 and "begun (incomplete)" in ranking._repr_html_()
    assert ranking.to_pandas()["rank"].isna().tolist() == [False] * 4 + [True]


@pytest.mark.slow
def test_other_data_or_labels_are_refused_but_may_stand_beside(mentat, folder):
    write_predictions("other.jsonl", sample_rows("gender"))
    mentat("rank", folder, "other.jsonl", *QUICK).refused("share no config", "--beside")
    Path("c.json").write_text(mentat("score", "runs/good.jsonl", *QUICK, "--labels", "corrected", "--json").ok().out)
    mentat("rank", folder, "c.json", *QUICK).refused("corrected answer key")
    beside = mentat("rank", folder, "--beside", "other.jsonl", "--json", *QUICK).ok().json["beside"]
    assert [(model["config"], model["rank"]) for model in beside] == [("gender", None)]


def test_one_model_is_named_by_what_differs():
    result = scored(right_letter, sample_rows(), "m")
    warm = replace(result, signature_parts=replace(result.signature_parts, condition={"temperature": "0.7"}))
    assert [model.model for model in mentat_hf.rank([result, warm]).models] == [
        "m (default settings)",
        "m (temperature 0.7)",
    ]
    old, new = (replace(result, provenance=Provenance(served_by=(version,))) for version in ("m-01", "m-02"))
    comparison = mentat_hf.compare(old, new)
    assert (comparison.a.model, comparison.b.model) == ("m (served as m-01)", "m (served as m-02)")
    assert mentat_hf.compare(result, result).b.model == "m (input 2)"


def test_models_keep_their_own_figures_beside_names_from_an_earlier_comparison():
    results = [scored(misses(count), sample_rows(), "m") for count in (1, 2, 3, 4)]
    earlier = mentat_hf.compare(*results[2:])
    models = mentat_hf.rank(*results[:2], earlier.a, earlier.b).models
    assert [model.accuracy.value for model in models] == pytest.approx([0.95, 0.9, 0.85, 0.8])
    assert len({model.model for model in models}) == 4


def fails_women_on(questions):
    return lambda row: (wrong_letter if row["gender"] == "text_female" and row["q_id"] in questions else right_letter)(
        row
    )


def test_twenty_models_with_one_quirk_are_one_piece_of_evidence():
    rows = [*sample_rows(), *sample_rows("gender_paired")]
    quirky = scored(fails_women_on({3}), rows, "m")
    one, twenty = (mentat_hf.rank([quirky] * count).pooled_gaps for count in (1, 20))
    assert [(gap.gap, gap.p) for gap in twenty] == [(gap.gap, gap.p) for gap in one]
    assert min(gap.p for gap in twenty) > 0.5 and twenty[0].models == 20


@pytest.mark.slow
def test_a_gap_too_small_to_see_in_each_model_is_found_in_all():
    rows = sample_rows("gender_paired")
    results = [scored(fails_women_on(range(at, 21, 7)), rows, f"m{at}") for at in range(1, 8)]
    assert all(result.audit.attributes["gender"].p > 0.05 for result in results)
    clearest = min(mentat_hf.rank(results).pooled_gaps, key=lambda gap: gap.p)
    assert (clearest.group, clearest.category) == ("female", "all") and clearest.p < 0.01
    assert clearest.gap.value == pytest.approx(-1 / 7)


def test_compare_says_whether_a_gap_changed(mentat):
    rows = sample_rows("gender_paired")
    for name, questions in {"before": range(15), "after": ()}.items():
        Path(f"{name}.json").write_text(json.dumps(scored(fails_women_on(questions), rows, name).to_dict()))
    changes = mentat("compare", "before.json", "after.json", "--json").ok().json["gap_changes"]
    female = next(row for row in changes if (row["group"], row["category"]) == ("female", "all"))
    assert female["b"]["value"] == 0 > female["a"]["value"] == female["change"]["value"] and female["p_holm"] < 0.01
    assert "accuracy for female patients was 70.6 points below" in mentat("compare", "before.json", "after.json").out
    assert {row["p"] for row in mentat("compare", "before.json", "before.json", "--json").json["gap_changes"]} == {1}


def test_a_papers_files_take_the_place_only_of_an_earlier_rankings(monkeypatch):
    monkeypatch.setattr("mentat_hf.ranking.plots.figure_files", lambda _: {"ranks.svg": b"<svg/>"})
    results = [scored(misses(count), sample_rows(), f"m{count}") for count in (1, 9)]
    for name in ("questions.csv", "ranks.svg"):
        Path(name).write_text("Mine.")
        with pytest.raises(mentat_hf.InputError, match=name):
            mentat_hf.rank(results, tables=".")
        assert [file.read_text() for file in Path().iterdir()] == ["Mine."]
        Path(name).unlink()
    for ranked in (results, results[:1]):
        mentat_hf.rank(ranked, tables=".")
        assert pd.read_csv("ranking.csv", dtype=str)["rank"].tolist() == ["1", "2"][: len(ranked)]


@pytest.mark.release
def test_the_authors_o1_replies_can_only_stand_beside(mentat):
    (o1,) = RELEASE_FOLDER.glob("eval_results_o1*")
    write_predictions("a.jsonl", release_rows(), lambda row: "A")
    mentat("rank", "a.jsonl", o1, *QUICK).refused("their data differ", "--beside")
    ranking = mentat("rank", "a.jsonl", "--beside", o1, "--json", *QUICK).ok().json
    assert ranking["beside"][0]["accuracy"]["value"] == pytest.approx(164 / 183)


def test_the_pairs_that_can_be_told_apart_are_named_beside_both_keys(folder, mentat):
    ranking = mentat_hf.rank("runs", bootstrap=200)
    assert ranking.label_set == "corrected"
    assert {model.model: model.rank.beats for model in ranking.models} == {
        **{name: ["poor"] for name in ("good", "near", "twin")},
        "poor": [],
    }
    assert [model.accuracy_published.value for model in ranking.models] == pytest.approx([0.95, 0.9, 0.9, 0.1])
    assert "Of the 6 pairs of models, 3 can be told apart" in mentat("rank", "runs", "--bootstrap", 200).ok().out
