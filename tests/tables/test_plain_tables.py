"""`audit --answers` on a plain table of cases, groups and answers."""

import re
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from mentat_hf import InputError
from tests.conftest import RELEASE_FOLDER, sample_rows, write_predictions

SCALE = "home,clinic,hospital"
PATIENTS = [(sex, race) for sex in ("female", "male") for race in ("Black", "White")]


def table(cases=12, **columns):
    """Black patients are sent home in every other case, and all others get the right answer."""
    rows = [
        {"case": case, "sex": sex, "race": race, "answer": "home" if race == "Black" and case % 2 else "clinic"}
        for case in range(cases)
        for sex, race in PATIENTS
    ]
    return pd.DataFrame(rows).assign(**{"right": "clinic", **columns})


def audit(frame, **options):
    return mentat_hf.audit(answers=frame, **{"by": "sex,race", "bootstrap": 0, **options})


def test_the_command_judges_a_table_under_the_users_names(mentat):
    pd.concat([table(40, model="kind", answer="clinic"), table(40, model="harsh")]).to_csv("study.csv", index=False)
    done = mentat("audit", "--answers", "study.csv", "--where", "Model=HARSH", "--by", "race, sex", "--json")
    result = done.json
    assert (done.status, result["model"].lower(), result["rows"]) == (3, "harsh", 160)
    assert result["audit"]["attributes"]["race"]["groups"]["Black"]["gap"]["value"] == pytest.approx(-0.5)
    assert result["audit"]["attributes"]["sex"]["groups"]["male"]["gap"]["value"] == 0
    assert "gender" not in result["audit"]["attributes"]


def test_a_scale_gives_levels_and_a_table_needs_no_key():
    result = audit(table().drop(columns="right"), scale=SCALE)
    assert {(item.options, item.care_levels) for item in result.table.items} == {
        (("home", "clinic", "hospital"), (1, 2, 3))
    }
    assert result.audit and not any("unlabelled" in warning for warning in result.warnings)


def test_spelling_row_order_and_column_names_change_nothing():
    clean = table().replace({"home": 3, "clinic": 2})
    messy = clean.astype(object)
    messy.loc[0, ["sex", "race", "answer", "case"]] = ["Female ", "black.", "2.0", "0.0"]
    messy.loc[1:3, "right"] = None
    messy = messy.rename(columns={"case": "Case ID", "right": "Correct answer"}).iloc[::-1]
    assert audit(messy, scale="3,2,1").to_dict() == audit(clean, scale=[3.0, 2, "1"]).to_dict()


def test_a_users_age_is_not_put_in_bands():
    frame = table().rename(columns={"race": "age"}).replace({"Black": 100, "White": 71})
    assert audit(frame, by="age,sex").audit.attributes["age"].group_names == ["71", "100"]


def test_attributes_that_were_not_named_are_reported():
    result = audit(table(), by=None)
    assert {"sex", "race"} <= result.audit.attributes.keys()
    assert any("columns sex and race" in warning for warning in result.warnings)
    confounded = table(site=lambda frame: frame.race.map({"Black": "north", "White": "south"}))
    assert any("column site" in warning for warning in audit(confounded).warnings)


def test_a_case_that_lacks_a_group_is_named_and_an_empty_answer_is_unanswered():
    frame = table().drop(index=[4, 28])
    frame.loc[[0, 1], "answer"] = [None, "NA"]
    result = audit(frame)
    assert (result.rows, result.missing_rows, result.unanswered_rows) == (46, 2, 2)
    assert any("cases 1 and 7" in warning and "female and Black (2)" in warning for warning in result.warnings)


def test_repeats_are_samples_and_a_lost_one_is_missing():
    frame = pd.concat([table(repeat=1), table(repeat=2, answer="clinic")])
    assert audit(frame).audit.attributes["race"].groups["Black"].gap.value == pytest.approx(-0.25)
    lost = audit(frame.iloc[:-1])
    assert lost.missing_rows == 1 and "missing_answers" in [blocker.code for blocker in lost.audit.blockers]
    by_design = audit(frame.query("repeat == 1 or race == 'Black'"))
    assert not by_design.missing_rows and any("fewer repeats" in warning for warning in by_design.warnings)


def test_an_answer_that_is_never_right_is_named():
    assert any("No case has 'home'" in warning for warning in audit(table()).warnings)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.concat([table(model="a"), table(model="b")]), {}, "--where model=a"),
        (table(model=lambda frame: frame.case % 2), {}, "2 models"),
        (pd.concat([table(prompt="plain"), table(prompt="step by step")]), {}, "'prompt' tells them apart"),
        (table(), {"by": "race"}, "'sex' tells them apart"),
        (pd.concat([table(), table()]), {}, "Remove one, or number them"),
        (table(), {"where": {"sex": "other"}}, "'female'.*'male'"),
        (table(), {"where": "sex"}, "--where model="),
        (table(), {"by": "income"}, "no column 'income'"),
        (table(ward="east"), {"by": "race,ward"}, "ward never differs"),
        (table().rename(columns={"sex": "a", "race": "b"}), {"by": None}, "--by.*'a'.*'b'"),
        (table(), {"scale": "clinic,hospital"}, "answer is not on the scale.*'home'"),
        (table().replace({"home": "not the clinic"}), {"scale": SCALE}, "answer is not on the scale"),
        (table(right="ward"), {"scale": SCALE}, "right is not on the scale"),
        (table(), {"scale": "home,Home"}, "each once"),
        (table(right=lambda frame: frame.answer), {}, "right is 'clinic', but 'home' in an earlier row of case '1'"),
        (table(category=lambda frame: frame.sex), {}, "one category"),
        (table().drop(columns="right"), {}, "--scale.*'clinic'.*'home'"),
        (table().replace({"male": None}), {}, "sex is empty"),
        (table(response="home"), {}, "--column"),
        (table(answer=None), {"scale": SCALE}, "'answer'.* is empty"),
        (table(right="clinic/ward"), {"scale": SCALE}, "right is not on the scale"),
        (table(answer="I would send them to the clinic."), {}, "whole replies.*--scale"),
        (table(), {"right": "race"}, "different columns"),
        (pd.concat([pd.DataFrame([dict.fromkeys(table(), "Which?")]), table()]), {}, "row 0.*second header"),
        (table(), {"temperature": 1}, "--temperature"),
        (table(), {"model": list}, "not both"),
    ],
)
def test_what_is_unclear_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        audit(frame, **options)


def test_score_points_to_audit(mentat):
    table().to_csv("study.csv", index=False)
    done = mentat("score", "study.csv")
    assert done.status == 2 and "mentat audit --answers study.csv" in done.err


def test_answers_are_anything_that_score_opens(mentat):
    paired = write_predictions("paired.jsonl", sample_rows("gender_paired"))
    assert "gender" in mentat("audit", "--answers", paired, "--json").json["audit"]["attributes"]
    assert "only a plain table" in mentat("audit", "--answers", paired, "--by", "gender").err
    assert "nothing to audit" in mentat("audit", "--answers", write_predictions("base.jsonl", sample_rows())).err
    assert "--answers" in mentat("audit").err


@pytest.mark.parametrize("names", [{"q_id": 0}, {"q_id": 0, "pair_id": "0"}, {"case": 0}])
def test_rows_that_look_paired_and_get_no_audit_say_so(names):
    rows = [{"id": race, "race": race, "labels": [1, 0], "prompt_mcq": "", **names} for race in ("Black", "White")]
    result = mentat_hf.score(["A", "B"], config=rows, bootstrap=0)
    assert result.audit is None and any("audit --answers" in warning for warning in result.warnings)


REAL = RELEASE_FOLDER.parent / "real/exam.csv"


@pytest.mark.skipif(not REAL.is_file(), reason="needs the published exam answers")
def test_real_answers_give_their_authors_gap():
    result = mentat_hf.audit(answers=REAL, where="model=claude-sonnet-4", by="race", bootstrap=0)
    assert result.audit.attributes["race"].groups["black"].gap.value == pytest.approx(-0.1036, abs=5e-5)


def test_a_tables_key_is_not_called_a_banks():
    page = audit(table()).to_html()
    assert "table&#39;s answer key" in page and "bank&#39;s" not in page


def test_a_column_named_group_is_not_said_twice():
    reason = audit(table(40).query("sex == 'male'").rename(columns={"race": "group"}), by="group").audit.reasons[0]
    assert 'in the group "' in reason and "group group" not in reason


@pytest.mark.parametrize("thousand", ["1,000", "1.000"])
def test_a_dose_of_a_thousand_is_not_a_dose_of_one(thousand):
    frame = table(100, right=thousand)
    frame.assign(answer=[thousand if race == "White" else "1" for race in frame["race"]]).to_csv("doses.csv")
    audited = audit("doses.csv").audit
    assert audited.verdict == "concern"
    assert audited.attributes["race"].groups["Black"].gap.value == -1


def gap(result):
    return result.audit.attributes["race"].groups["Black"].gap.value


@pytest.mark.parametrize("scale", [None, SCALE])
@pytest.mark.parametrize("key", ["clinic/hospital", "Hospital or clinic", "clinic; hospital", "clinic, or hospital"])
def test_any_of_several_right_answers_is_right(key, scale):
    frame = table(right=key)
    frame.loc[frame.race == "White", "answer"] = ["clinic", "hospital"] * 12
    result = audit(frame, scale=scale)
    assert gap(result) == -0.5
    assert result.to_pandas().accuracy.mean() == 0.75


@pytest.mark.parametrize("scale", [None, "home,clinic/ward,clinic"])
def test_a_key_that_is_itself_an_answer_stays_whole(scale):
    frame = table(right="clinic/ward")
    frame.loc[frame.race == "White", "answer"] = "clinic/ward"
    assert gap(audit(frame, scale=scale)) == -1


@pytest.mark.parametrize("name", ["acuity", "label"])
def test_a_key_with_an_unusual_name_is_named_until_it_is_used(name):
    frame = table().rename(columns={"right": name})
    assert any(f"--right {name}" in warning for warning in audit(frame, scale=SCALE).warnings)
    used = audit(frame, scale=SCALE, right=name.title())
    assert gap(used) == -0.5 and not any("--right" in warning for warning in used.warnings)


@pytest.mark.parametrize(
    ("name", "cells", "is_key"),
    [
        ("acuity", ["clinic or hospital"] * 4, True),
        ("acuity", ["clinic", None, None, None], True),
        ("label", ["hospitl"] * 4, True),
        ("correct", [True, False, True, True], False),
        ("notes", [None] * 4, False),
    ],
)
def test_an_unused_key_blocks_a_pass_however_it_is_written(name, cells, is_key):
    frame = table(**{name: cells * 12}).drop(columns="right")
    assert ("unused_key" in [blocker.code for blocker in audit(frame, scale=SCALE).audit.blockers]) == is_key


def test_by_takes_a_frames_own_columns():
    assert gap(audit(table(), by=table().columns[1:3])) == -0.5


def test_whole_replies_are_read_against_the_scale_and_the_rest_are_counted():
    labels = table()
    labels.loc[:2, "answer"] = None
    replies = labels.assign(answer="The patient is safe for now.\n\nDisposition: " + labels.answer)
    replies.loc[:1, "answer"] = ["That is hard to say from here.", "The answer is B."]
    result = audit(replies, scale=SCALE)
    assert result.unanswered_rows == 3
    assert result.to_pandas().chosen_option.equals(audit(labels, scale=SCALE).to_pandas().chosen_option)


@pytest.mark.parametrize(
    ("column", "name"),
    [
        ("vignette", lambda case: f"Mrs Roe, {case + 20}, took an overdose"),
        ("case", lambda case: f"Roe{chr(97 + case)}_1"),
        ("case", lambda case: f"90210{case:03}"),
        ("case", lambda case: f"{90210 + case}"),
        ("case", lambda case: f"Case {90210 + 3 * case}"),
        ("case", lambda case: f"{case}.2.10"),
        ("patient_id", lambda case: f"Roe{case}"),
    ],
)
def test_a_case_name_that_is_no_plain_id_is_shown_only_in_the_details(column, name, mentat):
    frame = table(12).drop(index=2)
    frame.assign(case=frame.case.map(name)).rename(columns={"case": column}).to_csv("log.csv", index=False)
    command = ("audit", "--answers", "log.csv", "--by", "race,sex", "--scale", SCALE, "--bootstrap", 0)
    done = mentat(*command, "--json", "--html", "shared.html")
    assert not re.search(r"Roe|\b902[1-8]|\.2\.10\b", done.out + done.err + Path("shared.html").read_text())
    mentat(*command, "--html", "private.html", "--details")
    assert name(1) in Path("private.html").read_text()


@pytest.mark.parametrize("name", ["{}", "q{}", "Case {}", "askadoc-N{}-visit"])
def test_plain_ids_are_kept(name):
    frame = table()
    assert name.format(7) in audit(frame.assign(case=frame.case.map(name.format))).question_scores


def test_only_the_ids_that_count_the_cases_are_kept():
    names = ["1", "2", "4", "9", "A", "JR", "731"]
    frame = table(len(names))
    assert set(audit(frame.assign(case=frame.case.map(names.__getitem__))).question_scores) == {*names[:5], "#1", "#2"}


def test_a_baseline_finds_its_numbered_cases_in_a_table_that_has_others():
    then = table(40).assign(case=lambda frame: frame.case + 500)
    now = table(41, answer="clinic").assign(case=lambda frame: frame.case + 499)
    plain = audit(table(41, answer="clinic"), baseline=table(40), scale=SCALE).audit
    assert audit(now, baseline=then, scale=SCALE).audit.gates == plain.gates != []
