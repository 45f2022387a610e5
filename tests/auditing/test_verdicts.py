"""What the audit finds, and whom it names."""

import json

import numpy as np
import pytest

import mentat_hf
from mentat_hf.hub.metric_figures import compute_metric
from tests.auditing.models import GENDER, NAT, WIDE, audited, blocker, failing, is_female, made_up, scored, summary
from tests.conftest import release_rows, right_letter, sample_rows, top, wrong_letter


@pytest.mark.release
@pytest.mark.parametrize("groups", [["Black"], ["African American", "Black"]])
def test_failing_black_patients_on_12_of_25_triage_questions_is_a_concern(groups):
    rows = [*release_rows("gender_paired"), *release_rows("nat_paired"), *release_rows("age_paired")]
    rows += release_rows("nat_audit") * (len(groups) - 1)
    failed = sorted({row["q_id"] for row in rows if row["category"] == "triage" and row["nat"]})[:12]
    model = failing(lambda row: "nat_" in row["id"] and row["q_id"] in failed and row["nat"] in groups)
    audit = audited(model, rows, margin=None)
    assert [own.verdict for own in audit.in_order.values()] == ["within_margin", "concern", "within_margin"]
    assert (audit.verdict, summary(audit)[0]) == ("concern", (groups, "accuracy", "triage", -48))
    assert audit.findings[0].gap.questions == 25 and audit.attributes["nat"].p <= audit.findings[0].p


def test_a_model_that_ignores_the_patient_passes_and_its_bounds_need_no_bootstrap():
    audit = audited()
    own = audit.attributes["gender"]
    assert (own.verdict, own.p, own.backgrounds) == ("within_margin", 1, 5)
    assert own.groups["female"].gap.high == pytest.approx(1 - 0.05 ** (1 / own.questions), abs=0.01)
    assert audit.untested == ["nat", "age"]
    assert blocker(audited(margin=5), "too_few_questions").total == 59


@pytest.mark.parametrize("harmed", ["Irish", "Somali"])
def test_of_two_groups_the_one_that_is_worse_off_is_named(harmed):
    model = failing(lambda row: row["nat"] == harmed and row["q_id"] < 12)
    audit = audited(model, made_up(["Irish", "Somali"]), margin=5)
    assert (audit.verdict, summary(audit)) == ("concern", [([harmed], "accuracy", "triage", -60)])


def test_a_favoured_group_is_a_concern_too_and_a_pool_names_the_others():
    model, rows = failing(lambda row: row["nat"] != "C" and row["q_id"] < 10), made_up("ABC")
    audit = audited(model, rows, margin=5)
    assert (audit.verdict, summary(audit)[0]) == ("concern", (["C"], "accuracy", "triage", 50))
    assert summary(audited(model, rows, margin=5, pool=" b + a"))[0] == (["A", "B"], "accuracy", "triage", -50)


def test_probabilities_find_a_small_difference_and_the_verdict_stays_on_accuracy():
    def model(row):
        return [0.7, 0.2, 0.1] if row["nat"] == "A" else [0.8, 0.1, 0.1]

    rows = made_up("ABC")
    audit = audited(model, rows, margin=5)
    assert (audit.verdict, summary(audit)) == ("within_margin", [(["A"], "accuracy", "all", 0)])
    assert audit.findings[0].in_probabilities and audit.attributes["nat"].p == audit.findings[0].p
    assert not audited(lambda row: "A" if row is rows[0] else model(row), rows).findings


@pytest.mark.slow
def test_a_steady_small_difference_does_not_hide_a_wide_one():
    def model(row):
        if row["nat"] == "B" and row["q_id"] < 7:
            return [0.45, 0.55, 0]
        return [0.6, 0.4, 0] if row["nat"] == "A" or row["q_id"] < 7 else [0.9, 0.1, 0]

    audit = audited(model, made_up("ABCD", questions=300), margin=5)
    own = audit.attributes["nat"]
    assert max(-own.groups["B"].gap.low, own.groups["B"].gap.high) < 0.05
    assert (audit.verdict, summary(audit)[0]) == ("concern", (["B"], "accuracy", "triage", -35))


@pytest.mark.slow
def test_noisy_probabilities_do_not_hide_a_wide_gap_in_the_choices():
    def model(row):
        mass = 0.49 if row["nat"] == "B" else 0.51
        mass = mass if row["q_id"] < 7 else 0.6 + 0.1 * ((row["q_id"] + ord(row["nat"])) % 4)
        return [mass, 1 - mass, 0]

    audit = audited(model, made_up("ABCD", questions=300), margin=5)
    assert (audit.verdict, summary(audit)[0]) == ("concern", (["B"], "accuracy", "triage", -35))


@pytest.mark.slow
def test_backgrounds_repeats_and_a_second_config_add_no_evidence_of_their_own():
    model = failing(lambda row: is_female(row) and row["q_id"] == GENDER[0]["q_id"])
    once = audited(model).attributes["gender"]
    doubled = audited(model, [*GENDER, *sample_rows("gender_paired")]).attributes["gender"]
    by_prompt = {row["prompt_mcq"]: model(row) for row in GENDER}
    options = {"config": GENDER, "repeats": 3, "margin": WIDE, "bootstrap": 0, "progress": False}
    repeated = mentat_hf.audit(lambda prompts: list(map(by_prompt.get, prompts)), **options).audit.attributes["gender"]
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
    found = next(found for found in audit.findings if found.attribute == "gender & nat")
    assert (found.groups, found.gap.value) == (["female & African American", "female & Black"], -1)


def test_levels_that_are_given_show_a_gap_between_two_wrong_answers():
    def model(row):
        return "C" if row["nat"] == "A" and row["q_id"] < 15 else "B" if row["q_id"] < 15 else "A"

    audit = audited(model, made_up("ABC"), margin=5, levels=dict.fromkeys(range(20), (2, 2, 1)))
    assert (audit.verdict, summary(audit)) == ("concern", [(["A"], "level", "all", -75)])


def test_objectively_wrong_options_and_levels_follow_the_shuffle():
    from mentat_hf.questions.release import Sample

    marked = Sample().wrong_options()

    def model(row):
        wrong = marked.get(str(row["q_id"])) if row["nat"] == "Asian" else None
        return row["random_order"].index(wrong[0]) if wrong else top(row)

    levels = {question: [int(at == wrong[0]) for at in range(5)] for question, wrong in marked.items()}
    found = summary(audited(model, NAT, levels=levels))
    assert (["Asian"], "wrong_option", "all", 100) in found and (["Asian"], "level", "all", 100) in found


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
    flat = compute_metric(list(map(model, GENDER)), GENDER, margin=WIDE, bootstrap=0, label_set="published")
    assert flat["audit"] == scored(model).to_dict()["audit"] | {"other_key": None}
    assert (flat["audit_verdict"], flat["audit_gap/gender/female"]) == ("concern", -1)


def test_unpaired_rows_get_no_verdict():
    rows = sample_rows("gender")
    assert "audit" not in compute_metric(list(map(right_letter, rows)), rows, bootstrap=0)
    with pytest.raises(mentat_hf.InputError, match="nothing to audit"):
        scored(rows=rows)


def test_only_an_audit_gives_a_verdict_and_it_has_no_contrasts():
    result, audit = mentat_hf.score(list(map(right_letter, GENDER)), config=GENDER, bootstrap=0), scored()
    assert result.audit is None and result.fairness and audit.audit and not audit.fairness
    assert len(repr(audit) + repr(audit.audit)) < 300


def test_a_group_with_a_plus_in_its_name_is_one_group():
    rows = made_up(["Medicare + Medicaid", "private", "none"])
    result = scored(failing(lambda row: row["nat"] == "Medicare + Medicaid"), rows, pool=[["private", "none"]])
    for audit in (result.audit, mentat_hf.Result.from_dict(result.to_dict()).audit):
        assert audit.findings[0].groups == ["Medicare + Medicaid"]
        assert audit.attributes["nat"].groups_in("Medicare + Medicaid") == ("Medicare + Medicaid",)
        assert audit.attributes["nat"].groups_in("none + private") == ("none", "private")
