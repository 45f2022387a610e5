"""What lands in an organiser's folder."""

import json
import shutil
from pathlib import Path

import pytest

from mentat_hf.data.bank import open_bank
from tests.conftest import ROOT
from tests.raters import QUICK

BANK = ROOT / "mentat_hf/data/mentat/sample/questions.json"
RETURNED = ROOT / "tests/golden/ratings.json"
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
    ],
)
def test_namesakes_stay_apart_and_are_pointed_out(fit, one, other, is_doubted):
    put("a.json", rater={"id": "a", "name": one})
    put("b.json", rater={"id": "b", "name": other})
    outcome = fit().ok()
    assert len({row["rater"] for row in outcome.json["ratings"]}) == 2
    assert ("If they are one person" in outcome.err) == is_doubted
    assert not outcome.json["warnings"]  # These reach reports that are shared.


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
        ('"scores": {\n', '"scores": {"x": 101,', "not from 0 to 100"),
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
    other = ROOT / "tests/golden/release/bank.csv"
    mentat("labels", "--ratings", "in", "--bank", other).refused("a.json is not used", "another bank")


def test_no_output_is_written_over_a_raters_file(fit):
    put("a.json")
    fit("in", "--out", "in/a.json").refused("ratings")
    assert json.loads(Path("in/a.json").read_text()) == json.loads(RETURNED.read_text())
