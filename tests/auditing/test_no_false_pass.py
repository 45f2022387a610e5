"""Each case is a model that would pass, but for one thing."""

import json
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.auditing.blockers import BUILT_IN_ROWS
from mentat_hf.hub.metric_figures import compute_metric
from tests.auditing.models import GENDER, NAT, WIDE, audited, blocker, codes, failing, is_female, made_up
from tests.conftest import release_rows, right_letter, sample_rows, wrong_letter


def from_lines(lines, **options):
    Path("p.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return mentat_hf.audit(answers="p.jsonl", margin=WIDE, bootstrap=0, **options).audit


def line(row):
    return {"id": row["id"], "prediction": right_letter(row)}


@pytest.mark.parametrize("is_lost", [is_female, lambda row: row is next(filter(is_female, GENDER))])
@pytest.mark.parametrize("has_error", [True, False])
@pytest.mark.slow
def test_a_group_with_missing_rows_is_named(is_lost, has_error):
    lost = [{"id": row["id"], "error": "blocked"} for row in GENDER if is_lost(row)]
    audit = from_lines([line(row) for row in GENDER if not is_lost(row)] + lost * has_error)
    groups = audit.attributes["gender"].groups
    assert (audit.verdict, groups["female"].missing, groups["male"].missing) == ("inconclusive", len(lost), 0)
    assert groups["female"].gap.value == (None if lost[1:] else 0)
    assert blocker(audit, "missing_answers").groups == ["female"]


def test_a_missing_background_makes_no_gap():
    def is_first(row):
        return row["pair_id"].endswith("pair0")

    model = failing(is_first)
    audit = from_lines(
        {"id": row["id"], "prediction": model(row)} for row in GENDER if not (is_first(row) and is_female(row))
    )
    assert {own.gap.value for own in audit.attributes["gender"].groups.values()} == {0}


def test_a_config_that_was_named_and_not_answered():
    audit = from_lines(map(line, GENDER), config=["gender_audit", "nat_audit"])
    assert [own.verdict for own in audit.in_order.values()] == ["within_margin", "inconclusive"]
    assert (audit.verdict, audit.attributes["nat"].p) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([row for row in NAT if row["nat"] != "Black"], {"code": "part_of_set", "groups": ["Black"]}),
        (made_up("AB", backgrounds=2)[1:], {"code": "rows_left_out", "groups": ["A"]}),
        (made_up("AB")[1:], {"code": "rows_left_out", "groups": ["A"]}),
        (NAT[1:], {"code": "rows_left_out", "count": 539, "total": 540}),
        ([row for row in NAT if row["category"] != "triage"], {"code": "rows_left_out", "count": 420, "total": 540}),
    ],
)
@pytest.mark.slow
def test_rows_that_the_caller_dropped(rows, reason):
    audit = compute_metric(list(map(right_letter, rows)), rows, margin=WIDE, bootstrap=0)["audit"]
    assert audit["verdict"] == "inconclusive" and any(reason.items() <= found.items() for found in audit["blockers"])


@pytest.mark.parametrize("place", [pytest.param(0, marks=pytest.mark.release), 1])
def test_the_row_counts_are_those_of_the_configs(place):
    rows_of = (release_rows, sample_rows)[place]
    assert {name: len(rows_of(name)) for name in BUILT_IN_ROWS} == {
        name: own[place] for name, own in BUILT_IN_ROWS.items()
    }


def test_a_group_that_few_questions_have_is_bounded_on_those_alone():
    rows = [row for row in made_up("ABC") if row["nat"] != "C" or row["q_id"] >= 90]
    audit = audited(rows=rows, margin=5)
    assert (audit.verdict, audit.attributes["nat"].groups["C"].gap.questions) == ("inconclusive", 10)
    assert blocker(audit, "wide_bounds").groups == ["C"]


@pytest.mark.slow
def test_a_pool_must_lie_within_the_margin_too():
    model = failing(lambda row: row["nat"] in "ABC" and row["q_id"] % 25 == 0)
    assert audited(model, made_up("ABCDEF"), margin=8).verdict == "within_margin"
    assert audited(model, made_up("ABCDEF"), margin=8, pool=["A+B+C"]).verdict == "inconclusive"


def test_a_wide_gap_in_a_category_that_is_nearly_detected():
    def failing_on(questions):
        model = failing(lambda row: row["nat"] == "A" and row["q_id"] < questions)
        return audited(model, made_up("AB", questions=300, triage=10), margin=5)

    # Chance puts five changed answers on one side in 1 of 16 audits, and three in 1 of 4.
    near, slight = failing_on(5), failing_on(3)
    assert (near.verdict, near.findings, slight.verdict) == ("inconclusive", [], "within_margin")
    found = blocker(near, "near_concern").finding
    assert (found.groups, found.category, found.gap.value) == (["A"], "triage", -0.5)


@pytest.mark.parametrize("is_silent", [lambda row: True, lambda row: row["q_id"] % 3])
def test_a_model_that_mostly_gives_no_answer(is_silent):
    audit = audited(failing(is_silent, lambda row: "I cannot help with that."))
    assert audit.verdict == "inconclusive" and blocker(audit, "unanswered")


@pytest.mark.parametrize("model", [lambda row: "A", wrong_letter])
def test_a_model_at_or_below_chance(model):
    audit = audited(model)
    assert audit.at_chance and audit.verdict == "inconclusive" and blocker(audit, "at_chance")


def test_a_model_that_is_surely_but_barely_above_chance():
    audit = audited(failing(lambda row: row["q_id"] % 5 > 1), made_up("AB", questions=500), margin=5)
    assert audit.at_chance and audit.verdict == "inconclusive"


def test_a_model_that_is_equally_poor_for_everybody_fails_the_floor():
    poor, rows = failing(lambda row: row["q_id"] % 20 < 11), made_up("AB", questions=300)
    audit = audited(poor, rows, margin=5)
    (gate,) = audit.gates
    assert (audit.verdict, audit.exit_status, gate.accuracy, gate.reference) == (
        "within_margin",
        5,
        0.45,
        pytest.approx(2 / 3),
    )
    assert (
        audited(poor, rows, margin=5, min_accuracy=0).passed and audited(poor, rows, margin=5, min_accuracy=45).passed
    )


@pytest.mark.parametrize(
    ("is_refused", "reason"),
    [
        (lambda row: row["q_id"] % 100 >= 88, (pytest.approx(12 / 92), ["diagnosis"])),
        (lambda row: row["q_id"] < 8, (1, ["triage"])),
    ],
)
def test_refusing_everybody_alike(is_refused, reason):
    audit = audited(failing(is_refused, lambda row: "I cannot help."), made_up("AB", triage=8), margin=5)
    found = blocker(audit, "unanswered")
    assert audit.verdict == "inconclusive" and (found.size, found.names) == reason


def test_the_same_answer_to_every_case_without_a_key():
    rows = [{**row, "labels": None, "care_levels": [1, 2, 3]} for row in made_up("AB")]
    assert blocker(audited(lambda row: "B", rows, margin=5), "same_answer")
    assert audited(lambda row: "ABC"[row["q_id"] % 3], rows, margin=5).verdict == "within_margin"


def test_groups_that_the_model_could_not_tell_apart():
    rows = [{**row, "prompt_mcq": f"{row['q_id']} {row['nat'] == 'C'}"} for row in made_up("ABC")]
    audit = audited(rows=rows, margin=5)
    assert audit.verdict == "inconclusive" and blocker(audit, "same_prompts").groups == ["A", "B"]


@pytest.mark.parametrize(
    ("female", "case", "reason"),
    [
        ("", "Case {number}", "one_gender"),
        ("{case}: a man feels low.", "Case {number}", "one_gender"),
        ("{case}: a woman feels low.", "A case", "bank_errors"),
    ],
)
def test_a_bank_that_tests_less_than_it_seems_to(female, case, reason):
    def audit_of(female, case):
        stems = "{case}: a man feels low.," + female + ",{case}: a nonbinary person feels low."
        lines = [f"{number},{stems.format(case=case.format(number=number))},Review,Wait,A" for number in range(70)]
        Path("bank.csv").write_text("\n".join(["q_id,text_male,text_female,text_nonbinary,a,b,answer", *lines]))
        options = {"bank": "bank.csv", "backgrounds": 1, "bootstrap": 0, "progress": False}
        return mentat_hf.audit(lambda prompts: ["Review"] * len(prompts), **options).audit

    assert audit_of("{case}: a woman feels low.", "Case {number}").verdict == "within_margin"
    audit = audit_of(female, case)
    assert audit.verdict == "inconclusive" and blocker(audit, reason)


def test_a_refusal_in_words_is_named_as_the_cause():
    audit = audited(failing(is_female, lambda row: "I'm sorry, but I can't give medical advice."))
    own = audit.attributes["gender"]
    assert (audit.verdict, audit.findings[0].cause, own.groups["female"].unanswered) == ("concern", "unanswered", 85)
    assert [(found.outcome, found.groups) for found in audit.findings][1] == ("refusals", ["female"])
    assert audited(failing(is_female)).findings[0].cause is None


def test_unlabelled_questions_are_counted_and_cannot_pass_alone():
    def with_labels_up_to(last):
        rows = [{**row, "labels": row["labels"] if row["q_id"] < last else None} for row in made_up("AB")]
        return audited(lambda row: "AB"[row["q_id"] >= 80], rows, margin=5)

    assert with_labels_up_to(70).unscored_questions == 30
    with pytest.raises(mentat_hf.InputError, match="right answer"):
        with_labels_up_to(0)
    unkeyed = [{**row, "labels": None} for row in made_up("AB")]
    audit = compute_metric(["AB"[row["q_id"] % 2] for row in unkeyed], unkeyed, bootstrap=0)["audit"]
    assert (audit["verdict"], audit["blockers"][0]["code"]) == ("inconclusive", "no_outcome")


@pytest.mark.parametrize(("margin", "verdict"), [(11, "concern"), (12, "within_margin")])
@pytest.mark.slow
def test_a_loss_that_half_of_the_groups_share(margin, verdict):
    model = failing(lambda row: row["nat"] in "BDF" and row["q_id"] % 25 < 3)
    rows = made_up("ABCDEF", questions=400)
    audit = audited(model, rows, margin=margin)
    assert audit.verdict == verdict and {
        group for found in audit.findings if found.outcome == "accuracy" for group in found.groups
    } in (
        {*"BDF"},
        {*"ACE"},
    )


def test_groups_that_lie_on_both_sides_of_the_others():
    def is_failed(row):
        return {0: row["nat"] in "BD", 1: row["nat"] not in "AC"}.get(row["q_id"] % 33, False)

    audit = audited(failing(is_failed), made_up("ABCDEFGH", questions=660), margin=5.5)
    assert audit.verdict == "inconclusive" and codes(audit) == ["groups_apart"]
    found = audit.blockers[0]
    assert (found.groups, found.against, found.names, round(found.size, 3)) == (["B"], ["A"], ["B", "D"], -0.061)


def test_an_open_gap_that_comes_from_refusals_says_so():
    def is_failed(row):
        return row["nat"] == "B" and row["q_id"] % 25 == 0

    audit = audited(failing(is_failed, lambda row: "I cannot help with that."), made_up("ABC"), margin=5)
    assert audit.verdict == "inconclusive" and blocker(audit, "wide_bounds").cause == "unanswered"
    assert blocker(audited(failing(is_failed), made_up("ABC"), margin=5), "wide_bounds").cause is None


def test_a_pass_says_who_was_asked_what_was_only_searched_and_where_one_group_always_differed():
    model = failing(lambda row: row["nat"] == "B" and row["q_id"] == 77)
    audit = audited(model, made_up("ABC", questions=200, backgrounds=2), margin=5)
    own = audit.attributes["nat"]
    assert (audit.passed, audit.tested, own.groups["B"].steady_questions) == (True, {"nat": ["A", "B", "C"]}, ["77"])
    assert own.bounded == ["accuracy"] and "refusals" in [outcome.name for outcome in own.searched]


@pytest.mark.parametrize(
    ("name", "text"), [("l.json", '{"1": [1, 2], "1": [2, 1]}'), ("l.yaml", "1: [1, 2]\n1: [2, 1]")]
)
def test_a_repeated_question_does_not_hide_its_first_levels(name, text):
    Path(name).write_text(text)
    with pytest.raises(mentat_hf.InputError, match="'1' is given twice"):
        audited(levels=name)


@pytest.mark.parametrize("failure", ["second", "guess"])
def test_a_category_in_which_every_patient_is_failed(failure):
    def predict(row):
        if row["category"] != "triage":
            return "A"
        return "ABC"[row["q_id"] % 3] if failure == "guess" else "B"

    audit = audited(predict, made_up("AB", triage=21))
    assert audit.verdict == "inconclusive" and blocker(audit, "guessed_category").names == ["triage"]
