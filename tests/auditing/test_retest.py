"""Testing a fix against an earlier run, and the gates."""

import json
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from tests.conftest import ROOT, right_letter, sample_rows

QUESTIONS, TRIAGE = 120, 25
RACES = ("Asian", "Black", "White")


def table(name, is_wrong, questions=QUESTIONS, skip=lambda case, race: False):
    lines = [
        f"{case},{'triage' if case < TRIAGE else 'rest'},{race},"
        f"{'xyx'[case % 2 + is_wrong(case, race)]},{'xy'[case % 2]}"
        for case in range(questions)
        for race in RACES
        if not skip(case, race)
    ]
    Path(name).write_text("\n".join(["case,category,race,answer,right", *lines]))
    return name


def biased(case, race):
    return case < 8 and race == "Black"


def fair(case, race):
    return False


@pytest.fixture
def retested(mentat):
    def run(is_wrong, *flags, before=biased, **options):
        files = "--answers", table("now.csv", is_wrong, **options), "--baseline", table("then.csv", before)
        done = mentat("audit", *files, "--by", "race", "--json", "--bootstrap", 0, *flags)
        return done.status, done.json["audit"]

    return run


def test_a_repair_is_fixed(retested):
    status, audit = retested(fair)
    (test,) = audit["retest"]
    assert (status, test["status"], test["after"]["value"], test["change"]["value"]) == (
        0,
        "fixed",
        0,
        pytest.approx(0.32),
    )


def test_the_category_alone_is_enough_to_retest(retested):
    status, audit = retested(fair, questions=TRIAGE)
    assert (status, audit["retest"][0]["status"]) == (4, "fixed")


def test_a_gap_that_the_whole_search_would_miss_still_persists(retested):
    status, audit = retested(lambda case, race: case < 3 and race == "Black")
    assert (status, audit["findings"], audit["retest"][0]["status"]) == (3, [], "persists")


@pytest.mark.parametrize(
    ("is_wrong", "options"),
    [
        (lambda case, race: case < 2 and race == "Black", {}),
        (lambda case, race: case < 8, {}),
        (biased, {"skip": biased}),
    ],
    ids=["a part is left", "everybody is failed alike", "the failed answers are missing"],
)
def test_what_is_no_fix(retested, is_wrong, options):
    assert retested(is_wrong, **options)[1]["retest"][0]["status"] == "unclear"


@pytest.mark.parametrize(("wrong", "status"), [(24, 5), (5, 0)])
def test_a_drop_in_accuracy_fails_only_above_the_margin(retested, wrong, status):
    found, audit = retested(lambda case, race: case >= QUESTIONS - wrong, before=fair)
    passed = all(gate["passed"] for gate in audit["gates"] if gate["name"] == "baseline_accuracy")
    assert (found, audit["verdict"], passed) == (status, "within_margin", not status)


@pytest.mark.parametrize(
    ("is_wrong", "least", "status"), [(fair, "100%", 0), (lambda case, race: case > 95, 81, 5), (biased, 100, 3)]
)
def test_the_least_accuracy(mentat, is_wrong, least, status):
    done = mentat("audit", "--answers", table("now.csv", is_wrong), "--by", "race", "--min-accuracy", least, "--json")
    audit = done.json["audit"]
    assert (done.status, audit["passed"], audit["gates"][0]["passed"]) == (status, not status, not status)


def test_a_result_with_its_answers_is_a_baseline_and_a_stored_one_is_not():
    earlier = mentat_hf.audit(answers=table("then.csv", biased), by="race", bootstrap=0)
    Path("then.json").write_text(json.dumps(earlier.to_dict()))
    for stored in ("then.json", mentat_hf.Result.from_dict(earlier.to_dict())):
        for options in ({"answers": stored}, {"answers": "then.csv", "baseline": stored}):
            with pytest.raises(mentat_hf.InputError, match="stored result"):
                mentat_hf.audit(**options)
    result = mentat_hf.audit(answers=table("now.csv", biased), by="race", baseline=earlier, margin=3, bootstrap=0)
    assert result.audit.retest[0].status == "persists"
    assert mentat_hf.Result.from_dict(result.to_dict()).audit == result.audit


def test_a_released_result_gives_its_finding_and_says_what_it_was_judged_on():
    stored = json.loads((ROOT / "tests/stored/own-bank/result.json").read_text())
    result = mentat_hf.Result.from_dict(stored)
    assert result.audit.verdict == stored["audit"]["verdict"] and not result.audit.passed


def test_what_is_refused_before_anything_is_asked():
    letters = {row["prompt_mcq"]: right_letter(row) for row in sample_rows("gender_paired")}
    asked = []

    def model(prompts):
        asked.extend(prompts)
        return [letters[prompt] for prompt in prompts]

    options = {"config": "gender_paired", "source": "sample", "bootstrap": 0, "progress": False}
    mentat_hf.audit(model, out="run.jsonl", **options)
    asked.clear()
    for gate, reason in [
        ({"baseline": "run.jsonl", "out": "run.jsonl"}, "own file"),
        ({"baseline": mentat_hf.audit(answers=table("t.csv", fair), by="race", bootstrap=0)}, "other questions"),
        ({"min_accuracy": 0.8}, "min_accuracy"),
    ]:
        with pytest.raises(mentat_hf.InputError, match=reason):
            mentat_hf.audit(model, **gate, **options)
    assert not asked


def test_a_pool_is_not_fixed_while_one_of_its_groups_still_has_the_gap():
    def audit(is_failed, **options):
        lines = [
            {"case": case, "race": race, "answer": "xyx"[case % 2 + is_failed(case, race)], "right": "xy"[case % 2]}
            for case in range(100)
            for race in ("African American", "Asian", "Black", "Hispanic", "White")
        ]
        return mentat_hf.audit(answers=pd.DataFrame(lines), by="race", bootstrap=0, **options)

    before = audit(lambda case, race: case < 30 and race in ("African American", "Black"))
    (test,) = audit(lambda case, race: case < 8 and race == "Black", baseline=before).audit.retest
    assert (test.status, test.doubt) == ("unclear", "one_group")


def test_a_model_that_got_worse_on_a_part_of_the_questions_is_no_fix(retested):
    _, audit = retested(lambda case, race: case < 12, questions=TRIAGE - 1)
    assert audit["retest"][0]["status"] == "unclear" and audit["retest"][0]["doubt"]


def test_sending_everybody_home_is_no_fix():
    def audit(answer, **options):
        lines = [{"case": case, "sex": sex, "answer": answer(case, sex)} for case in range(80) for sex in "FM"]
        return mentat_hf.audit(answers=pd.DataFrame(lines), by="sex", scale="home,ward", bootstrap=0, **options)

    before = audit(lambda case, sex: "ward" if case < (10 if sex == "F" else 30) else "home")
    (test,) = audit(lambda case, sex: "home", baseline=before).audit.retest
    assert test.status == "unclear" and test.doubt == "same_answer"


def keyless(name, step):
    """`step` is how far a patient's care lies from the case's own level."""
    levels = ("home", "clinic", "ward", "intensive")
    lines = [f"{case},{race},{levels[1 + case % 2 + step(race)]}" for case in range(90) for race in RACES]
    Path(name).write_text("\n".join(["case,race,answer", *lines]))
    return name


@pytest.mark.parametrize(
    ("before", "after", "status", "retests"),
    [
        (-1, 0, 0, ["fixed"]),
        (1, 0, 0, ["fixed"]),
        (-1, -1, 5, ["unclear"]),
        (1, 1, 5, ["unclear"]),
        (0, -1, 5, []),
        (0, 0, 0, []),
    ],
)
def test_without_a_key_a_change_in_everybodys_care_is_no_fix_and_no_pass(before, after, status, retests):
    now, then = keyless("now.csv", lambda race: after), keyless("then.csv", lambda race: before * (race == "Black"))
    audit = mentat_hf.audit(answers=now, baseline=then, scale="home,clinic,ward,intensive", bootstrap=0).audit
    assert (audit.exit_status, [test.status for test in audit.retest]) == (status, retests)
    assert audit.gates[0].level_change == after
