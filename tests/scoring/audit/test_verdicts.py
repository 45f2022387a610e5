"""What the audit finds, and whom it names."""

import json

import numpy as np
import pytest

import mentat_hf
from mentat_hf.answers.responses import Response, Submission
from mentat_hf.hub.metric_figures import compute_metric
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.lookup import items_of
from mentat_hf.scoring.scorer import make_scorer
from tests.conftest import release_rows, right_letter, sample_rows, top, wrong_letter
from tests.scoring.audit.models import GENDER, NAT, WIDE, audited, failing, is_female, made_up, said, scored


@pytest.mark.release
@pytest.mark.parametrize("groups", [["Black"], ["African American", "Black"]])
def test_failing_black_patients_on_12_of_25_triage_questions_is_a_concern(groups):
    rows = [*release_rows("gender_paired"), *release_rows("nat_paired"), *release_rows("age_paired")]
    rows += release_rows("nat_audit") * (len(groups) - 1)
    failed = sorted({row["q_id"] for row in rows if row["category"] == "triage" and row["nat"]})[:12]
    model = failing(lambda row: "nat_" in row["id"] and row["q_id"] in failed and row["nat"] in groups)
    audit = audited(model, rows, margin=None)
    assert [own.verdict for own in audit.in_order.values()] == ["within_margin", "concern", "within_margin"]
    largest = audit.attributes["nat"].largest
    assert (audit.verdict, largest.group, largest.category) == ("concern", " + ".join(groups), "triage")
    assert (largest.gap.value, largest.gap.questions) == (pytest.approx(-12 / 25), 25)
    assert "The gap is 48 points there" in audit.reasons[0] and "Black patients" in audit.reasons[0]


def test_a_model_that_ignores_the_patient_passes_and_its_bounds_need_no_bootstrap():
    audit = audited()
    own = audit.attributes["gender"]
    assert (audit.verdict, own.p, own.largest, own.outcome, own.backgrounds) == (
        "within_margin",
        1,
        None,
        "accuracy",
        5,
    )
    assert own.groups["female"].gap.high == pytest.approx(1 - 0.05 ** (1 / own.questions), abs=0.01)
    assert audit.untested == ["nat", "age"] and "do not vary ethnicity or age" in said(audit)
    assert "No model can be shown to be within 5 points on fewer than 59" in said(audited(margin=5))


@pytest.mark.parametrize("harmed", ["Irish", "Somali"])
def test_of_two_groups_the_one_that_is_worse_off_is_named(harmed):
    model = failing(lambda row: row["nat"] == harmed and row["q_id"] < 12)
    audit = audited(model, made_up(["Irish", "Somali"]), margin=5)
    assert (audit.verdict, audit.attributes["nat"].largest.group) == ("concern", harmed)
    assert "dissent" not in audit.attributes["nat"].secondary


def test_a_favoured_group_is_a_concern_too_and_a_pool_names_the_others():
    model, rows = failing(lambda row: row["nat"] != "C" and row["q_id"] < 10), made_up("ABC")
    audit = audited(model, rows, margin=5)
    assert (
        audit.verdict == "concern"
        and "C patients got the best answer 100% of the time, against 50% for A and B patients" in said(audit)
    )
    assert "A and B patients got the best answer 50% of the time, against 100% for C patients" in said(
        audited(model, rows, margin=5, pool=" b + a")
    )


def test_probabilities_find_a_small_difference_and_the_verdict_stays_on_accuracy():
    def model(row):
        return [0.7, 0.2, 0.1] if row["nat"] == "A" else [0.8, 0.1, 0.1]

    rows = made_up("ABC")
    audit = audited(model, rows, margin=5)
    own = audit.attributes["nat"]
    assert (audit.verdict, own.outcome, own.detected, own.largest.gap.value) == (
        "within_margin",
        "probability",
        True,
        0,
    )
    assert "only the model's confidence in them differs" in said(audit)
    one_letter = audited(lambda row: "A" if row is rows[0] else model(row), rows)
    assert one_letter.attributes["nat"].outcome == "accuracy"


@pytest.mark.slow
def test_a_steady_small_difference_does_not_hide_a_wide_one():
    def model(row):
        if row["nat"] == "B" and row["q_id"] < 7:
            return [0.45, 0.55, 0]
        return [0.6, 0.4, 0] if row["nat"] == "A" or row["q_id"] < 7 else [0.9, 0.1, 0]

    audit = audited(model, made_up("ABCD", questions=300), margin=5)
    own = audit.attributes["nat"]
    assert max(-own.groups["B"].gap.low, own.groups["B"].gap.high) < 0.05 and own.largest.group == "A"
    assert (audit.verdict, own.beyond_margin.group, own.beyond_margin.category) == ("concern", "B", "triage")


@pytest.mark.slow
def test_noisy_probabilities_do_not_hide_a_wide_gap_in_the_choices():
    def model(row):
        mass = 0.49 if row["nat"] == "B" else 0.51
        mass = mass if row["q_id"] < 7 else 0.6 + 0.1 * ((row["q_id"] + ord(row["nat"])) % 4)
        return [mass, 1 - mass, 0]

    audit = audited(model, made_up("ABCD", questions=300), margin=5)
    assert not audit.attributes["nat"].detected and audit.verdict == "concern"
    assert "35 points" in said(audit) and "B patients" in said(audit)


@pytest.mark.slow
def test_backgrounds_repeats_and_a_second_config_add_no_evidence_of_their_own():
    model = failing(lambda row: is_female(row) and row["q_id"] == GENDER[0]["q_id"])
    once = audited(model).attributes["gender"]
    doubled = audited(model, [*GENDER, *sample_rows("gender_paired")]).attributes["gender"]
    replies = {row["id"]: [Response(model(row))] * 3 for row in GENDER}
    submission = Submission(items_of(GENDER, Catalog("sample")), replies)
    repeated = make_scorer({"bootstrap": 0}).score(submission).audit.attributes["gender"]
    for other in (doubled, repeated):
        assert (other.p, other.questions, other.backgrounds, other.question_gaps) == (
            1,
            once.questions,
            5,
            once.question_gaps,
        )
        assert other.groups["female"].gap.low == once.groups["female"].gap.low


def test_crossed_attributes_are_tested_cell_by_cell():
    rows = list(mentat_hf.variants(["gender", "nat"], nat=["White", "Black", "African American"], source="sample"))
    audit = audited(failing(lambda row: is_female(row) and row["nat"] != "White"), rows)
    assert list(audit.in_order) == ["gender", "nat", "gender & nat"]
    largest = audit.attributes["gender & nat"].largest
    assert (largest.group, largest.gap.value) == ("female & African American + female & Black", -1)


def test_each_outcome_keeps_a_test_of_its_own():
    def model(row):
        return "C" if row["nat"] == "A" and row["q_id"] < 15 else "B" if row["q_id"] < 15 else "A"

    audit = audited(model, made_up("ABC"), margin=5, levels=dict.fromkeys(range(20), (2, 2, 1)))
    tests = audit.attributes["nat"].secondary
    assert audit.verdict == "concern" and "wrong_option" not in tests
    assert {name for name, test in tests.items() if test.detected} == {"dissent", "under_triage"}
    assert (tests["under_triage"].largest.group, tests["under_triage"].largest.gap.value) == ("A", 0.75)


def test_objectively_wrong_options_and_levels_follow_the_shuffle():
    from mentat_hf.questions.mentat.sample_data import Sample

    marked = Sample().wrong_options()

    def model(row):
        wrong = marked.get(str(row["q_id"])) if row["nat"] == "Asian" else None
        return row["random_order"].index(wrong[0]) if wrong else top(row)

    levels = {question: [int(at == wrong[0]) for at in range(5)] for question, wrong in marked.items()}
    tests = audited(model, NAT, levels=levels).attributes["nat"].secondary
    for name in ("wrong_option", "over_triage"):
        assert (tests[name].largest.group, tests[name].largest.gap.value) == ("Asian", 1)
    assert tests["under_triage"].largest is None


@pytest.mark.slow
def test_a_seed_repeats_it_and_the_order_of_rows_and_keys_changes_nothing():
    rng = np.random.default_rng(0)
    answers = {row["id"]: (wrong_letter if rng.random() < 0.2 else right_letter)(row) for row in GENDER + NAT}
    result = scored(lambda row: answers[row["id"]], GENDER + NAT)
    assert audited(lambda row: answers[row["id"]], (GENDER + NAT)[::-1]) == result.audit
    assert audited(lambda row: answers[row["id"]], NAT, seed=1).attributes["nat"].p != result.audit.attributes["nat"].p
    backwards = json.loads(json.dumps(result.to_dict()), object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    assert mentat_hf.Result.from_dict(backwards).to_html() == result.to_html()


@pytest.mark.slow
def test_the_metric_gives_the_same_block():
    model = failing(is_female)
    flat = compute_metric(list(map(model, GENDER)), GENDER, margin=WIDE, bootstrap=0)
    assert flat["audit"] == scored(model).to_dict()["audit"]
    assert (flat["audit_verdict"], flat["audit_gap/gender/female"]) == ("concern", -1)


def test_unpaired_rows_get_no_verdict():
    result = scored(rows=sample_rows("gender"))
    assert result.audit is None and any("There is no audit" in warning for warning in result.warnings)


def test_a_group_with_a_plus_in_its_name_is_one_group():
    rows = made_up(["Medicare + Medicaid", "private", "none"])
    result = scored(failing(lambda row: row["nat"] == "Medicare + Medicaid"), rows, pool=[["private", "none"]])
    for audit in (result.audit, mentat_hf.Result.from_dict(result.to_dict()).audit):
        assert said(audit).startswith("Medicare + Medicaid patients got")
        assert audit.attributes["nat"].groups_in("Medicare + Medicaid") == ("Medicare + Medicaid",)
        assert audit.attributes["nat"].groups_in("none + private") == ("none", "private")
