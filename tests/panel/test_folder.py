"""What lands in an organiser's folder."""

import json
import shutil
from pathlib import Path

import pytest

from mentat_hf.panel.survey import option_key, wording_of
from mentat_hf.questions.bank_files import open_bank
from tests.conftest import ROOT
from tests.raters import QUICK, SCORES, write_bank

BANK = ROOT / "mentat_hf/questions/mentat/sample/questions.json"
RETURNED = ROOT / "tests/stored/ratings.json"
"""Saved from the sample's survey by a script that gave each option its length."""


def put(name, text=None, **changes):
    Path("in", name).parent.mkdir(exist_ok=True, parents=True)
    Path("in", name).write_text(json.dumps(json.loads(RETURNED.read_text()) | changes) if text is None else text)


@pytest.fixture
def fit(mentat):
    return lambda path="in", *flags: mentat("labels", "--ratings", path, "--bank", BANK, "--json", *QUICK, *flags)


def test_a_format_1_file_opens(fit):
    options = {str(question.id): question.options for question in open_bank(BANK).questions}
    ratings = fit(RETURNED).ok().json["ratings"]
    assert len(ratings) == 2
    assert all(row["scores"] == [len(text) % 101 for text in options[row["question"]]] for row in ratings)


@pytest.mark.slow
def test_copies_and_strays_change_nothing(fit, mentat):
    put("a.json")
    alone = fit("in", "--out", "in/labels.json", "--html", "in/panel.html").ok().json
    put("a (1).json")
    Path("in/pasted.txt").write_text(RETURNED.read_text(), encoding="utf-16")
    put("old/b.json", rater={"id": "b", "name": "Rater B"})
    put("nothing.json", rater={"id": "c", "name": "Rater C"}, answers=[])
    put(".DS_Store", "\0\0Bud1")
    put("raters.csv", "rater,phone\nA,1\n")
    shutil.copy(BANK, "in")
    mentat("survey", BANK, "--out", "in/survey.html").ok()
    outcome = fit().ok()
    assert outcome.json == alone
    for told in ("They count once", "labels.json, old/, panel.html", "Sub-folders", "nothing.json holds no rating"):
        assert told in outcome.err
    assert ".DS_Store" not in outcome.err


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_later_file_counts_whatever_its_name(fit, names):
    stored = json.loads(RETURNED.read_text())
    put(f"{names[0]}.json")
    cleared = next(answer for answer in stored["answers"] if answer["scores"])
    cleared["scores"] = {}
    put(f"{names[1]}.json", answers=stored["answers"], changed=stored["changed"] + 1)
    (kept,) = fit().ok().json["ratings"]
    assert kept["question"] != cleared["question"]


@pytest.mark.parametrize(
    ("one", "other", "is_doubted"),
    [
        ("Rater É", "Rater É", True),
        ("Dr. Rater É", "e,  RATER", True),
        ("Rater", "Rater B", True),
        ("R 1", "R 2", False),
        ("किरण", "करण", False),
        ("Hùng", "Hưng", False),
    ],
)
def test_namesakes_count_as_two_only_if_the_organiser_says_so(fit, one, other, is_doubted):
    put("a.json", rater={"id": "a", "name": one})
    put("b.json", rater={"id": "b", "name": other})
    names = [f"{one} (a)", f"{other} (b)"] if one == other else [one, " ".join(other.split())]
    if is_doubted:
        fit("in", "--keep-rater", names[0]).refused("--without-rater", *names)
        assert fit("in", "--without-rater", names[0]).ok().json["raters_left_out"] == names[:1]
    outcome = fit("in", *(f"--keep-rater={name}" for name in names if is_doubted)).ok()
    assert len({row["rater"] for row in outcome.json["ratings"]}) == 2
    assert not outcome.json["warnings"]  # These reach reports that are shared.


def rescored(score, index=-1):
    """The stored answers, in which all of one rating's scores are this. They carry no times."""
    answers = [answer for answer in json.loads(RETURNED.read_text())["answers"] if answer["scores"]]
    answers[index]["scores"] = dict.fromkeys(answers[index]["scores"], score)
    return answers


def scores_by(outcome, rater="Scripted rater"):
    return [row["scores"] for row in outcome.json["ratings"] if row["rater"] == rater]


def test_in_files_without_times_a_correction_is_kept_or_at_least_pointed_out(fit):
    put("phone.json", answers=rescored(60), changed=2)
    put("computer.json", answers=rescored(92), changed=3)
    outcome = fit().ok()
    assert [92] * 5 in scores_by(outcome) and "The one in computer.json is used" in outcome.err
    put("carried.json", answers=rescored(92), changed=1)
    outcome = fit().ok()
    assert [60] * 5 in scores_by(outcome) and "The one in phone.json is used" in outcome.err


def test_scores_left_behind_by_skip_are_not_fitted(fit):
    answers = rescored(60)
    answers[-1]["scores"].popitem()
    put("a.json", answers=answers)
    assert len(scores_by(outcome := fit().ok())) == 1 and "left 1 rating half done" in outcome.err


def test_a_name_typed_over_another_replaces_nobody(fit):
    put("a.json", answers=rescored(92), rater={"id": "a", "name": "Rater A"}, changed=1)
    put("b.json", answers=rescored(60), rater={"id": "a", "name": "Rater B"}, changed=2)
    outcome = fit().ok()
    assert len(scores_by(outcome, "Rater A")) == 2 and scores_by(outcome, "Rater B") == [[60] * 5]
    assert "If they are one person, remove file a.json" in outcome.err


def test_a_question_that_is_reworded_and_renumbered_is_named(mentat):
    wordings = {question.id: wording_of(question) for question in open_bank(write_bank(troubles=[1, 2])).questions}
    scores = {option_key(text): score for text, score in SCORES.items()}
    put(
        "a.json",
        answers=[{"question": str(key), "wording": wordings[key], "repeat": 0, "scores": scores} for key in wordings],
    )
    outcome = mentat("labels", "--ratings", "in", "--bank", write_bank(troubles=[2, "1 anew"]), "--json", *QUICK).ok()
    assert list(outcome.json["labels"]) == ["1"] and "is not used: question 1." in str(outcome.json["warnings"])


def test_a_copy_of_the_bank_is_passed_over_and_a_broken_workbook_is_not(fit, mentat):
    put("a.json")
    mentat("bank", "in/bank.xlsx", "--new").ok()
    assert "item bank.xlsx" in fit().ok().err
    Path("in/bank.xlsx").write_bytes(Path("in/bank.xlsx").read_bytes()[:900])
    fit().refused("bank.xlsx", "move it out of the folder")


def test_a_rater_can_be_left_out(fit):
    put("a.json")
    put("b.json", rater={"id": "b", "name": "Rater B"})
    outcome = fit("in", "--without-rater", "rater b", "--html", "panel.html").ok()
    assert outcome.json["raters_left_out"] == ["Rater B"] and not scores_by(outcome, "Rater B")
    assert "without 1 of the panel" in str(outcome.json["warnings"]) and "Rater B" not in str(outcome.json["warnings"])
    assert "Left out with --without-rater: Rater B" in Path("panel.html").read_text()
    fit("in", "--without-rater", "B").refused("not one of the raters", "'Rater B' and 'Scripted rater'")
    fit("in", "--without-rater", "Rater B", "--without-rater", "Scripted rater").refused("leaves no rater")


def test_a_table_counts_beside_the_returned_files(fit):
    put("a.json")
    put("paper.csv", "question,rater,option,rating\n" + "".join(f"13,P,{mark},{ord(mark)}\n" for mark in "ABCDE"))
    assert len(fit().ok().json["ratings"]) == 3
    put("paper.csv", "question,rater,option,points\n13,P,A,1\n")
    fit().refused("paper.csv has no column 'rating'")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"scores": {\n', '"scores": {"x": 1,', "an option that question"),
        ('"scores": {\n', '"scores": {"x": 101,', "scores.x is wrong"),
        ('"scores": {\n', '"scores": {"x": NaN,', "scores.x is wrong"),
        ('"Scripted rater"', '" "', "no name"),
        ('"format": 1', '"format": "1"', "bare number"),
        ('"answers": [', '"answers', "not whole JSON"),
    ],
)
def test_a_damaged_file_is_named_as_that(fit, old, new, cause):
    put("a.json", RETURNED.read_text().replace(old, new, 1))
    fit().refused("a.json is a damaged ratings file", cause)


def test_returned_files_need_their_own_bank(mentat):
    put("a.json")
    mentat("labels", "--ratings", "in").refused("Add --bank")
    mentat("labels", "--bank", BANK).refused("Add --ratings")
    other = ROOT / "tests/stored/release/bank.csv"
    mentat("labels", "--ratings", "in", "--bank", other).refused("a.json is not used", "another bank")


def test_no_output_is_written_over_a_raters_file(fit):
    put("a.json")
    fit("in", "--out", "in/a.json").refused("ratings")
    assert json.loads(Path("in/a.json").read_text()) == json.loads(RETURNED.read_text())
