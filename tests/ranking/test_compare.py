"""What `compare` says in words, and what `rank` says of an audit."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.ranking.comparison_report import outcome_section
from tests.conftest import release_rows, right_letter, sample_rows, write_predictions, wrong_letter
from tests.judge.test_ungraded import model as graded_model

QUICK = ("--bootstrap", 200)


def scored(fails, rows, name):
    replies = [(wrong_letter if fails(row) else right_letter)(row) for row in rows]
    if rows[0].get("pair_id"):
        return mentat_hf.audit(answers=replies, config=rows, name=name, bootstrap=200)
    return mentat_hf.score(replies, config=rows, model=name, bootstrap=200)


def stored(result):
    return mentat_hf.Result.from_dict(json.loads(json.dumps(result.to_dict())))


def said(a, b, **options):
    section = outcome_section(mentat_hf.compare(a, b, bootstrap=200, **options))
    return section.title, *section.sentences


def test_an_improvement_reads_as_one_and_the_json_keeps_its_sign(mentat):
    write_predictions(
        "before.jsonl", sample_rows(), lambda row: (wrong_letter if row["q_id"] <= 12 else right_letter)(row)
    )
    write_predictions("after.jsonl", sample_rows())
    printed = mentat("compare", "before.jsonl", "after.jsonl", "--margin", 10, *QUICK).ok()
    assert printed.out.splitlines()[2] == "after did better than before" and "margin" not in printed.err
    assert "Accuracy rose from 40% to 100% on 20 questions, by 60 points (" in printed.out
    assert "more than your margin of 10 points" in printed.out and "+60.0" in printed.out
    assert "before did worse than after" in mentat("compare", "after.jsonl", "before.jsonl", *QUICK).ok().out
    comparison = mentat("compare", "before.jsonl", "after.jsonl", "--json", *QUICK).ok().json
    assert comparison["differences"][0]["gap"]["value"] == pytest.approx(-0.6)


def test_compare_and_rank_agree_on_overall_accuracy():
    worse, better = (scored(lambda row, most=most: row["q_id"] <= most, sample_rows(), f"m{most}") for most in (7, 0))
    assert mentat_hf.compare(worse, better, bootstrap=0).differences[0].p_holm > 0.05
    assert said(worse, better)[0] == "m0 did better than m7" and mentat_hf.rank(worse, better).models[0].rank.worst == 1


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
    title, first, last = said(before, after)
    assert title == "after did better than before" and "have no answer key" in last
    assert first.startswith("Fixed: the gap in level of care for female patients was 50 points")
    assert "not a stored result" in said(stored(before), stored(after))[1]
    with pytest.raises(mentat_hf.InputError, match="no accuracy to rank"):
        mentat_hf.rank(before, after)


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
    title, first, *_ = said(before, after)
    assert title == "after did better than before"
    assert first.startswith("Fixed: the gap in accuracy for Black patients in triage")
    title, first, *_ = said(after, before)
    assert title == "before did worse than after" and first.startswith("New: In triage, Black patients")


def test_the_harmed_one_of_two_groups_is_named_and_levelling_down_is_no_gain():
    rows = [row for row in sample_rows("gender_paired") if row["gender"] != "text_nonbinary"]
    biased = scored(lambda row: row["gender"] == "text_female" and row["q_id"] < 15, rows, "biased")
    fair, levelled = scored(lambda row: False, rows, "fair"), scored(lambda row: row["q_id"] < 15, rows, "levelled")
    assert said(biased, fair)[1].startswith("Fixed: the gap in accuracy for female patients")
    assert "New: Female patients got the best answer" in said(fair, biased)[1]
    title, *sentences = said(biased, levelled)
    assert "better than" not in title and not any(sentence.startswith("Fixed") for sentence in sentences)
    assert "Audit: concern. Female patients: accuracy" in mentat_hf.rank(stored(biased), fair, bootstrap=0).to_html()


def test_ungraded_replies_crown_nobody():
    shy, whole = graded_model("shy", 3, ungraded=9), graded_model("whole", 9)
    title, sentence = said(whole, shy)
    assert title == "Neither is shown to be better" and "went from 75% to between 25% and 100%" in sentence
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
