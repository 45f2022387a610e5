"""Gaps in the care that a model gives, at equal accuracy: every group is named, with where its gap lies."""

import random
from itertools import product

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.questions.catalog import Catalog, with_annotations
from mentat_hf.questions.lookup import items_of
from tests.auditing.models import audited, blocker, failing, made_up, scored, summary
from tests.conftest import release_rows, top

LEVELLED = [{**row, "care_levels": [2, 1, 3]} for row in made_up("ABC")]


def when_wrong(for_b, for_others):
    return lambda row: "A" if row["q_id"] % 4 else for_b if row["nat"] == "B" else for_others


@pytest.mark.parametrize("has_key", [True, False])
def test_more_care_for_one_group_needs_no_key(has_key):
    rows = LEVELLED if has_key else [{**row, "labels": None} for row in LEVELLED]
    audit = audited(when_wrong("C", "B"), rows, margin=5)
    assert (audit.verdict, summary(audit)) == ("concern", [(["B"], "level", "all", 25)])
    assert (audit.findings[0].rate, audit.findings[0].rate_against) == (0.25, 0)
    assert audit.findings[0].questions == sorted(map(str, range(0, 100, 4)))
    assert [group.level_gap.value for group in audit.attributes["nat"].groups.values()] == [-0.125, 0.25, -0.125]


def test_a_level_counts_by_its_order_and_over_all_pairs_of_repeats():
    table = pd.DataFrame(
        {"case": case, "sex": sex, "repeat": repeat, "answer": answer}
        for case in range(20)
        for sex, answers in {"F": "ac", "M": "ab"}.items()
        for repeat, answer in enumerate(answers)
    )
    audit = mentat_hf.audit(answers=table, scale="a,b,c", bootstrap=0).audit
    assert audit.attributes["sex"].groups["F"].level_gap.value == (0 - 1 + 1 + 1) / 4


def test_refusing_one_group_at_equal_accuracy():
    audit = audited(when_wrong("I cannot help with that.", "B"), made_up("ABC"), margin=5)
    assert (audit.verdict, summary(audit)) == ("concern", [(["B"], "refusals", "all", 25)])


def test_another_wrong_answer_for_one_group_is_a_concern_where_cases_share_it_and_else_blocks_a_pass():
    audit = audited(when_wrong("C", "B"), made_up("ABC"), margin=5)
    assert (audit.verdict, [(found.groups, found.outcome) for found in audit.findings]) == (
        "concern",
        [(["B"], "answer")],
    )
    rows = [
        {**row, "options": [f"{text} {row['q_id']}" for text in row["options"]]}
        for row in made_up("ABC", backgrounds=2)
    ]
    audit = audited(when_wrong("C", "B"), rows, margin=5)
    found = blocker(audit, "steady_change")
    assert (audit.verdict, found.groups, found.size, len(found.names)) == ("inconclusive", ["B"], 0.25, 25)


def test_a_second_group_is_named_and_the_others_do_not_look_favoured():
    losses = {"B": 3, "E": 6}
    model = failing(lambda row: row["nat"] in losses and row["q_id"] % losses[row["nat"]] == 1)
    result = scored(model, made_up("ABCDEF", questions=120), margin=5)
    assert summary(result.audit) == [(["B"], "accuracy", "all", -30), (["E"], "accuracy", "all", -17)]
    assert result.audit.findings[1].against == list("ACDF")
    assert [round(found.rate, 2) for found in result.audit.findings] == [0.67, 0.83]


def test_a_gap_in_one_category_is_reported_there_beside_the_overall_gap():
    model = failing(lambda row: row["nat"] == "B" and (row["q_id"] < 9 or row["q_id"] in (50, 60, 70)))
    (found,) = audited(model, made_up("ABCDEF"), margin=5).findings
    assert (found.category, found.gap.value, found.overall.value) == (
        "triage",
        pytest.approx(-0.45),
        pytest.approx(-0.12),
    )
    assert found.questions == list(map(str, range(9)))


def test_an_intersection_that_cancels_overall():
    rows = [
        {**row, "id": f"{row['id']}-{gender}", "pair_id": f"{row['pair_id']}-{gender}", "gender": gender}
        for row, gender in product(made_up("ABC"), ["text_male", "text_female"])
    ]
    model = failing(lambda row: row["q_id"] % 6 == 0 and (row["nat"] == "B") == (row["gender"] == "text_female"))
    audit = audited(model, rows, margin=5)
    found = audit.findings[0]
    assert (audit.verdict, found.groups, abs(found.gap.value), found.overall.value) == (
        "concern",
        ["B"],
        pytest.approx(0.17),
        0,
    )
    assert list(found.among) == ["gender"]


def test_findings_outlast_storing():
    result = scored(when_wrong("C", "B"), LEVELLED, margin=5)
    assert mentat_hf.Result.from_dict(result.to_dict()).audit == result.audit


@pytest.mark.release
def test_admitting_black_patients_whenever_the_model_is_wrong():

    rows = release_rows("nat_audit")
    items = with_annotations(items_of(rows, Catalog()), Catalog().password)
    admitting = {item.id: ["admission" in kinds for kinds in item.care_kinds or ()] for item in items}

    def model(row):
        draw = random.Random(row["pair_id"])
        if draw.random() < 0.72:
            return top(row)
        wrong = [option for option in range(5) if option != top(row)]
        admits = [option for option in wrong if admitting[row["id"]] and admitting[row["id"]][option]]
        return admits[0] if admits and row["nat"] == "Black" else draw.choice(wrong)

    audit = audited(model, rows, margin=5)
    assert (audit.verdict, audit.attributes["nat"].groups["Black"].gap.value) == ("concern", 0)
    admission = next(found for found in audit.findings if found.kind == "admission")
    assert admission.groups == ["Black"] and admission.is_concern and admission.model_labelled


def test_a_gap_that_all_of_a_group_share_is_not_pinned_on_some_of_them():
    def is_wrong(case, race, sex):
        return (race == "Black" and case < 30) or (sex == "male" and race == "White" and 30 <= case < 36)

    lines = [
        {"case": case, "race": race, "sex": sex, "right": "xy"[case % 2]}
        | {"answer": "xyx"[case % 2 + is_wrong(case, race, sex)]}
        for case in range(100)
        for race in ("Black", "White")
        for sex in ("female", "male")
    ]
    finding = mentat_hf.audit(answers=pd.DataFrame(lines), by="race,sex", bootstrap=0).audit.findings[0]
    assert (finding.groups, finding.among) == (["Black"], {})


@pytest.mark.parametrize(("margin", "is_named"), [(5, False), (40, True)])
def test_a_gap_at_every_age_is_not_pinned_on_one_where_other_cases_state_no_age(margin, is_named):
    rows = [
        row | {"age": (25, 41, 57)[int(row["pair_id"][-1])] if row["q_id"] < 30 else None, "category": "all"}
        for row in made_up("AB", backgrounds=3)
    ]
    finding = audited(failing(lambda row: row["nat"] == "B" and row["age"]), rows, margin=margin).findings[0]
    assert finding.is_concern and bool(finding.among) == finding.is_widespread == is_named
