"""A labels file and the bank that it was fitted to."""

import csv
import json
import math
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.lookup import items_of
from mentat_hf.questions.own_labels import with_own_labels
from mentat_hf.questions.release import wrong_options
from mentat_hf.questions.source import Password
from tests.conftest import RELEASE_FOLDER, ROOT, release_rows, sample_rows, write_predictions
from tests.raters import QUICK


def write_bank(path="bank.csv", stems=("one", "two", "three"), answer=""):
    lines = [f"A <AGE> patient has trouble {stem}.,Best,Fair,Poor,Bad,Worst,{answer}" for stem in stems]
    Path(path).write_text("\n".join(["text,option_a,option_b,option_c,option_d,option_e,answer", *lines]))
    return path


def write_ratings(questions=(1, 2, 3), options=("A", "B", "C", "D", "E")):
    lines = [
        f"{question},{rater},{option},{90 - 20 * at}"
        for question in questions
        for rater in ("r1", "r2")
        for at, option in enumerate(options)
    ]
    Path("ratings.csv").write_text("\n".join(["question,rater,option,rating", *lines]))
    return "ratings.csv"


@pytest.fixture
def labels(mentat):
    mentat("labels", "--ratings", write_ratings(), "--bank", write_bank(), "--out", "labels.json", *QUICK).ok()
    return "labels.json"


def best_on(bank, labels):
    rows = list(mentat_hf.variants("age", bank=bank))
    replies = ["ABCDE"[row["options"].index("Best")] for row in rows]
    return mentat_hf.score(replies, config=rows, labels=labels, bootstrap=0)


def accuracy(result):
    found = result.choice["custom"]["all"]["accuracy"]
    return found.value, found.questions


def test_questions_that_await_ratings_get_their_labels(labels):
    result = best_on("bank.csv", labels)
    assert accuracy(result) == (1, 3)
    assert not [warning for warning in result.warnings if "labels" in warning.lower()]


def test_labels_are_refused_for_another_bank(mentat, labels):
    answers = write_predictions("a.jsonl", sample_rows())
    mentat("score", answers, "--labels", labels).refused("the bank bank.csv", "another bank: the sample")
    with pytest.raises(mentat_hf.InputError, match="another bank"):
        best_on(write_bank("other.csv", ["four", "five", "six"]), labels)
    mentat("labels", "--source", "sample", "--out", "sample.json", *QUICK).ok()
    with pytest.raises(mentat_hf.InputError, match="fitted to the sample"):
        best_on("bank.csv", "sample.json")


@pytest.mark.release
@pytest.mark.parametrize("flags", [[], ["--ratings", RELEASE_FOLDER / "annotated_data"]])
def test_mentats_labels_and_a_users_are_not_exchanged(mentat, labels, flags):
    answers = write_predictions("a.jsonl", release_rows())
    mentat("score", answers, "--labels", labels).refused("another bank: MENTAT")
    mentat("labels", "--out", "mentat.json", *QUICK, *flags).ok()
    assert "does not say" not in mentat("score", answers, "--labels", "mentat.json", "--bootstrap", 0).ok().err
    with pytest.raises(mentat_hf.InputError, match="fitted to MENTAT"):
        best_on("bank.csv", "mentat.json")


def test_an_edit_loses_one_label_and_an_insertion_none(labels):
    result = best_on(write_bank("edited.csv", ["one", "two and more", "three"], answer="E"), labels)
    assert accuracy(result) == (pytest.approx(2 / 3), 3)
    assert "edited after it was fitted: question 2." in str(result.warnings)
    assert "bank's answer key is used" in str(result.warnings) and "published" not in str(result.warnings)

    result = best_on(write_bank("longer.csv", ["zero", "one", "two", "three"]), labels)
    assert accuracy(result) == (1, 3)
    assert "Edited" not in str(result.warnings)


def test_another_surveys_export_gets_mentats_wrong_options_only_if_asked(mentat):
    scores = json.dumps({f"Q{place}": 20 * place for place in range(5)})
    trial = ["survey-slider", "r1", next(iter(wrong_options())), scores, "[0, 1, 2, 3, 4]"]
    with Path("own.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["trial_type", "rater_id", "q_no", "response", "question_order"], trial])
    mentat("labels", "--ratings", "own.csv", *QUICK).refused("--wrong-options mentat")
    mentat("labels", "--ratings", "own.csv", "--wrong-options", "none", *QUICK).ok()


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_the_earlier_key_shows_whether_a_table_still_fits_the_bank(mentat, labels):
    def fit():
        return mentat("labels", "--ratings", "ratings.csv", "--bank", "bank.csv", "--out", labels, *QUICK)

    write_bank(answer="A")
    fit().ok()
    edit("bank.csv", "Best,Fair", "Fair,Best")
    for marks in ("ABCDE", "12345", ["(a)", "(b)", "(c)", "(d)", "(e)"]):
        write_ratings(options=marks)
        fit().refused("question 1", "has changed")
    write_ratings(options="BACDE")
    fit().ok()
    write_ratings(options=["Best", "Fair", "Poor", "Bad", "Worst"])
    edit("bank.csv", "Bad,Worst", "Worst,Bad")
    fit().ok()
    edit("bank.csv", "two", "anew")
    fit().refused("question 2", "has changed")


def test_a_fit_that_has_not_converged_is_no_answer_key(labels):
    edit(labels, '"converged": true', '"converged": false')
    with pytest.raises(mentat_hf.InputError, match="not converged"):
        best_on("bank.csv", labels)


def test_a_design_of_the_first_release_is_matched_by_its_options(mentat):
    released = ROOT / "tests/stored/release"
    mentat("labels", "--ratings", write_ratings([1], "BAC"), "--bank", released / "bank.csv", "--out", "l.json", *QUICK)
    result = mentat_hf.score(released / "design-answers.jsonl", config=released / "design.jsonl", labels="l.json")
    assert result.label_set == "custom" and "bank's answer key is used" in str(result.warnings)


def test_a_file_that_names_no_bank_is_used_with_a_warning(mentat):
    keys = {str(own.id): own.published.p for own in Catalog("sample").benchmark.bank if own.id in (1, 2, 3)}
    labels = {key: {"p": list(p) if key == "1" else [*p[1:], p[0]]} for key, p in keys.items()}
    Path("old.json").write_text(json.dumps({"format": 1, "labels": labels}))
    told = mentat("score", write_predictions("a.jsonl", sample_rows()), "--labels", "old.json", "--bootstrap", 0).ok()
    assert "does not say which bank" in told.err and "changes 2 one-answer keys to another answer, of 3" in told.err


@pytest.mark.parametrize("options", [["Worst", "Bad", "poor", "Fair.", "BEST"], "edcba", "54321", "43210"])
def test_items_get_the_ratings_in_shown_order(mentat, options):
    write_ratings(["01", "2"], options)
    Path("ratings.csv").write_text("\n".join(Path("ratings.csv").read_text().splitlines()[:-1]))
    mentat("labels", "--ratings", "ratings.csv", "--bank", write_bank(), "--out", "labels.json", *QUICK).ok()
    items = items_of(mentat_hf.variants("age", bank="bank.csv", backgrounds=2), Catalog("sample"))
    for item in with_own_labels(items, "labels.json", Password(None)):
        rated = {own.rater: dict(zip(item.options, own.scores, strict=True)) for own in item.ratings}
        if item.question_id == "3":
            assert not rated and not item.labels
            continue
        assert rated["r1"] == {"Worst": 90, "Bad": 70, "Poor": 50, "Fair": 30, "Best": 10}
        assert math.isnan(rated["r2"]["Best"]) == (item.question_id == "2")
        assert item.options[item.labels["custom"].index(max(item.labels["custom"]))] == "Worst"


@pytest.mark.release
def test_stored_ratings_are_unshuffled_whatever_the_method(mentat):
    stored = mentat("labels", "--method", "published", "--bootstrap", 0, "--json").ok().json["ratings"]
    assert sorted((row["question"], row["rater"], tuple(row["scores"])) for row in stored) == sorted(
        (row.question, row.rater, row.scores) for row in Catalog().benchmark.ratings
    )


@pytest.mark.parametrize(
    ("questions", "options", "flags", "phrase"),
    [
        ([1, 7, 8], "ABCDE", [], "questions 7 and 8, which bank.csv does not have"),
        ([1], "ABC", [], "cover 3 of the bank's 5 options"),
        ([1], ["Best", "Good"], [], "'Good' is not one of its options"),
        ([1], ["Best", *"ABCDE"], [], "twice"),
        ([1], "ABCDE", ["--wrong-options", "mentat"], "not this bank's"),
        ([1], "ABCDE", ["--out", "bank.csv"], "overwrite"),
    ],
)
def test_a_table_is_checked_against_the_bank(mentat, questions, options, flags, phrase):
    mentat("labels", "--ratings", write_ratings(questions, options), "--bank", write_bank(), *flags).refused(phrase)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"p": [', '"p": [NaN, ', "labels.1.p.0"),
        ('"p": [', '"p": ["n/a", ', "'n/a'"),
        ('"scores": [', '"scores": [1, ', "does not fit"),
        ('"format": 1', '"format": "1"', "bare number"),
        ('"kind": "own"', '"kind": 3', "bank.kind"),
        ('"warnings": []}', '"warn', "not whole JSON"),
    ],
)
@pytest.mark.slow
def test_a_damaged_file_is_named_as_that(labels, old, new, cause):
    text = json.dumps({**json.loads(Path(labels).read_text()), "unknown": 1, "warnings": []}, sort_keys=True)
    Path(labels).write_text(text)
    assert accuracy(best_on("bank.csv", labels)) == (1, 3)
    Path(labels).write_text(text.replace(old, new, 1))
    with pytest.raises(mentat_hf.InputError, match=f"damaged labels file.*{cause}"):
        best_on("bank.csv", labels)
