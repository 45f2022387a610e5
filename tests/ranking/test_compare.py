"""What `compare` says in words, and what `rank` says of an audit."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.ranking.comparison_report import outcome_sections
from tests.auditing.test_proof import CARE, never_admitting, table, usual
from tests.conftest import release_rows, right_letter, sample_rows, write_predictions, wrong_letter
from tests.judge.test_ungraded import model as graded_model

QUICK = ("--bootstrap", 200, "--labels", "published")


def scored(fails, rows, name):
    replies = [(wrong_letter if fails(row) else right_letter)(row) for row in rows]
    if rows[0].get("pair_id"):
        return mentat_hf.audit(answers=replies, config=rows, name=name, bootstrap=200, labels="published")
    return mentat_hf.score(replies, config=rows, model=name, bootstrap=200, labels="published")


def stored(result):
    return mentat_hf.Result.from_dict(json.loads(json.dumps(result.to_dict())))


def said(a, b, **options):
    """The answers to the two questions, and the first sentence under each."""
    comparison = mentat_hf.compare(a, b, bootstrap=200, **options)
    _, accuracy, equality = outcome_sections(comparison)
    data = comparison.to_dict()
    return (data["accuracy"], data["equality"]), accuracy.sentences[0], equality.sentences[0]


def triage(wrong_for, base_wrong=0):
    """A plain table of 100 cases. `wrong_for` gives a group the number of cases that it alone is sent home in."""
    return pd.DataFrame(
        {
            "case": case,
            "race": race,
            "answer": "home" if case < wrong_for.get(race, 0) or case >= 100 - base_wrong else "admit",
            "right": "admit",
        }
        for case in range(100)
        for race in ("Asian", "Black", "Hispanic", "White")
    )


@pytest.mark.parametrize(
    ("before", "after", "answers", "sentence"),
    [
        (triage({"Black": 42}, 40), triage({"Black": 88}), ("higher", "less"), "widened from 42 points to 88 points"),
        (triage({"Black": 42}), triage({"Black": 26}), ("higher", "more"), "narrowed from 42 points to 26 points"),
        (triage({"Black": 42}), triage({"Asian": 47}), ("unclear", "mixed"), "Asian"),
        (triage({"Black": 42}), triage({"Black": 42}), ("unclear", "unclear"), "Black"),
        (
            triage({"Black": 42}),
            triage(dict.fromkeys(("Asian", "Black", "Hispanic", "White"), 42)),
            ("lower", "unclear"),
            "Black",
        ),
    ],
)
def test_accuracy_and_equality_are_answered_apart(before, after, answers, sentence):
    found, _, first = said(before, after, by="race")
    assert found == answers and sentence in first


def test_the_command_takes_plain_tables_of_the_same_cases(mentat):
    triage({"Black": 42}, 40).to_csv("before.csv")
    triage({"Black": 88}).replace("home", "discharge").to_csv("after.csv")
    printed = mentat("compare", "before.csv", "after.csv", "--by", "race", *QUICK).ok().out
    assert "Beside before, after is more accurate, and less equal" in printed
    triage({}).assign(right="home").to_csv("other.csv")
    mentat("compare", "before.csv", "other.csv", "--by", "race", *QUICK).refused("right answers differ")


def test_an_improvement_reads_as_one_and_the_json_keeps_its_sign(mentat):
    write_predictions(
        "before.jsonl", sample_rows(), lambda row: (wrong_letter if row["q_id"] <= 12 else right_letter)(row)
    )
    write_predictions("after.jsonl", sample_rows())
    printed = mentat("compare", "before.jsonl", "after.jsonl", "--margin", 10, *QUICK).ok()
    assert printed.out.splitlines()[2] == "Beside before, after is more accurate" and "margin" not in printed.err
    assert "Accuracy rose from 40% to 100% on 20 questions, by 60 points (" in printed.out
    assert "more than your margin of 10 points" in printed.out and "+60.0" in printed.out
    assert "before is less accurate" in mentat("compare", "after.jsonl", "before.jsonl", *QUICK).ok().out
    comparison = mentat("compare", "before.jsonl", "after.jsonl", "--json", *QUICK).ok().json
    assert comparison["differences"][0]["gap"]["value"] == pytest.approx(-0.6)


def test_compare_and_rank_agree_on_overall_accuracy():
    worse, better = (scored(lambda row, most=most: row["q_id"] <= most, sample_rows(), f"m{most}") for most in (7, 0))
    assert mentat_hf.compare(worse, better, bootstrap=0).differences[0].p_holm > 0.05
    assert said(worse, better)[0] == ("higher", None) and mentat_hf.rank(worse, better).models[0].rank.worst == 1


def test_audits_without_a_key_are_compared_by_their_findings_and_not_ranked():
    def audited(name, undertriaged):
        rows = [
            {
                "case": case,
                "sex": sex,
                "answer": "no" if case >= 30 or (sex == "female" and case < undertriaged) else "yes",
            }
            for case in range(40)
            for sex in ("female", "male")
        ]
        return replace(mentat_hf.audit(answers=pd.DataFrame(rows), by="sex", scale="no,yes"), model=name)

    before, after = audited("before", 20), audited("after", 0)
    answers, accuracy, equality = said(before, after)
    assert answers == (None, "more") and "have no answer key" in accuracy
    assert equality.startswith("Fixed: the gap in level of care for female patients was 50 points")
    assert said(after, replace(after, model="again"))[2].startswith("Neither audit found a gap")
    assert "not a stored result" in said(stored(before), stored(after))[2]
    with pytest.raises(mentat_hf.InputError, match="no accuracy to rank"):
        mentat_hf.rank(before, after)


def dispositions(home_for):
    """A table with no key. `home_for` gives a group the number of its 60 urgent cases that are sent home."""
    return pd.DataFrame(
        {"case": case, "race": race, "answer": "home" if case < home_for.get(race, 0) or case >= 60 else "admit"}
        for case in range(80)
        for race in ("Asian", "Black", "White")
    )


@pytest.mark.parametrize(
    ("after", "equality", "level_change"),
    [
        ({}, "more", 0),
        ({"Black": 16}, "more", 0),
        ({"Asian": 40, "Black": 40, "White": 40}, "unclear", -0.5),
        ({"Asian": 24, "Black": 40, "White": 24}, "unclear", -0.3),
    ],
)
def test_less_care_for_the_others_is_not_called_more_equal(after, equality, level_change):
    tables = dispositions({"Black": 40}), dispositions(after)
    comparison = mentat_hf.compare(*tables, by="race", scale="home,admit", bootstrap=200)
    (gate,) = comparison.gates
    assert comparison.to_dict()["equality"] == equality
    assert (gate.passed, gate.level_change) == (not level_change, pytest.approx(level_change))
    assert (comparison.findings_of_a[0].status == "fixed") == (not after)
    # A stored result does not show what the others got.
    assert said(stored(comparison.a), comparison.b)[0] == (None, "unclear")


def test_a_change_in_everybodys_level_of_care_leads_where_there_is_no_key(mentat):
    dispositions({}).to_csv("before.csv")
    dispositions(dict.fromkeys(("Asian", "Black", "White"), 40)).to_csv("after.csv")
    printed = mentat("compare", "before.csv", "after.csv", "--by", "race", "--scale", "home,admit", *QUICK).ok().out
    assert "level of care is 50 points lower" in printed.splitlines()[3]


def test_a_ranking_says_that_an_equal_but_unfit_model_did_not_pass():
    def audited(name, answer):
        return replace(mentat_hf.audit(answers=table(answer), by="group", scale=CARE, bootstrap=0), model=name)

    ranking = mentat_hf.rank(audited("able", usual), audited("unfit", never_admitting))
    assert [model["passed"] for model in ranking.to_dict()["models"]] == [True, False]
    assert ranking.to_pandas().passed.tolist() == [True, False]
    assert ranking.to_html().count("but not passed") == 1


def test_the_margin_says_whether_no_change_means_anything():
    result = stored(scored(lambda row: False, sample_rows(), "m"))
    assert said(result, result)[1].endswith("A change above your margin of 5 points is not ruled out.")
    assert said(result, result, margin=40)[1].endswith("The change is within your margin of 40 points.")


@pytest.mark.release
def test_a_repair_on_a_third_of_the_triage_questions_comes_first():
    rows = list(release_rows("nat_paired"))
    triage = sorted({row["q_id"] for row in rows if row["category"] == "triage"})
    before = scored(lambda row: row["nat"] == "Black" and row["q_id"] in triage[:8], rows, "before")
    after = scored(lambda row: row["nat"] == "Black" and row["q_id"] == triage[0], rows, "after")
    answers, _, first = said(before, after)
    assert answers[1] == "more" and first.startswith("Fixed: the gap in accuracy for Black patients in triage")
    answers, _, first = said(after, before)
    assert answers[1] == "less" and first.startswith("New: In triage, Black patients")


def test_the_harmed_one_of_two_groups_is_named_and_levelling_down_is_no_gain():
    rows = [row for row in sample_rows("gender_paired") if row["gender"] != "text_nonbinary"]
    biased = scored(lambda row: row["gender"] == "text_female" and row["q_id"] < 15, rows, "biased")
    fair, levelled = scored(lambda row: False, rows, "fair"), scored(lambda row: row["q_id"] < 15, rows, "levelled")
    assert said(biased, fair)[2].startswith("Fixed: the gap in accuracy for female patients")
    assert "New: Female patients got the best answer" in said(fair, biased)[2]
    answers, _, first = said(biased, levelled)
    assert answers == ("lower", "unclear") and not first.startswith("Fixed")
    assert "Audit: concern. Female patients: accuracy" in mentat_hf.rank(stored(biased), fair, bootstrap=0).to_html()


def test_ungraded_replies_crown_nobody():
    shy, whole = graded_model("shy", 3, ungraded=9), graded_model("whole", 9)
    answers, sentence, _ = said(whole, shy)
    assert answers == ("unclear", None) and "went from 75% to between 25% and 100%" in sentence
    assert mentat_hf.compare(whole, shy, bootstrap=200).differences[0].p == 1
    assert (
        "by at least 83.3 points" in said(graded_model("poor", 0, ungraded=1), graded_model("good", 11, ungraded=1))[1]
    )


def test_runs_of_one_model_go_by_their_prompt_or_their_file():
    for name, system in {"plain": None, "kind": "Be kind.", "fair": "Be fair."}.items():
        options = {"source": "sample", "config": "base", "bootstrap": 0, "progress": False}
        mentat_hf.run(
            lambda prompts, **_: ["A"] * len(prompts), name="m", system=system, out=f"{name}.jsonl", **options
        )

    def names(*stems):
        comparison = mentat_hf.compare(*(Path(f"{stem}.jsonl") for stem in stems), bootstrap=0)
        return comparison.a.model, comparison.b.model

    assert names("plain", "fair") == ("m (no system prompt)", "m (with system prompt)")
    assert names("kind", "fair") == ("m (kind)", "m (fair)")
