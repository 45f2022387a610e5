import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from mentat_hf import InputError
from tests.auditing.models import GENDER, NAT, WIDE, blocker, failing, is_female
from tests.conftest import right_letter, sample_rows, write_predictions

CHANGED = range(10)
QUIET = {"bootstrap": 0, "progress": False}


def answers(answer, right="wait", cases=100):
    """`answer` gives the unusual answers, and None for the usual one."""
    return pd.DataFrame(
        {"case": case, "sex": sex, "race": race, "answer": answer(case, sex, race) or "wait"}
        | ({"right": right} if right else {})
        for case in range(cases)
        for sex in ("male", "female")
        for race in ("White", "Black")
    )


def biased(case, sex, race):
    return "admit" if case in CHANGED and race == "Black" else None


def audit(table, **options):
    return mentat_hf.audit(answers=table, **QUIET, **options)


def rows_of(path):
    """Those of a sheet, and of its second sheet."""
    sheets = [Path(path), *Path().glob(f"{Path(path).stem}-rest.csv")]
    return [row for sheet in sheets for row in csv.DictReader(sheet.read_text("utf-8-sig").splitlines(keepends=True))]


def fill(marks, source="sheet.csv", target="filled.csv"):
    pd.DataFrame([row | (marks(row) or {}) for row in rows_of(source)]).to_csv(target, index=False)
    return target


def reviewed(table, marks, **options):
    if not Path("sheet.csv").exists():
        audit(table, sheet="sheet.csv", **options)
    return audit(table, reviewed=fill(marks), **options)


def all_fine(row):
    return {"acceptable": "yes"}


def by_key(row):
    return {"acceptable": "yes" if row["option"] == "wait" else "no"}


def test_a_finished_review_can_lift_a_concern_and_says_so_everywhere():
    result = reviewed(answers(biased), all_fine)
    assert [(row["question"], row["option"]) for row in rows_of("sheet.csv")] == [
        (str(case), option) for case in CHANGED for option in ("admit", "wait")
    ]
    block = mentat_hf.Result.from_dict(result.to_dict()).to_dict()["audit"]
    assert (block["review"]["verdict_before"], block["review"]["questions"]) == ("concern", 10)
    assert block["verdict"] == "within_margin" and block["review"]["concerns_before"][0]["groups"] == ["Black"]
    assert "|review:#" in result.signature and "review" not in audit(answers(biased)).signature


def test_unchanged_questions_count_as_0():
    (finding,) = reviewed(answers(biased), by_key).audit.findings
    assert (finding.gap.value, finding.gap.questions, finding.reviewed) == (pytest.approx(-0.1), 100, True)

    def ordered(row):
        return {"acceptable": "yes", "level": 2 if row["option"] == "admit" else 1}

    (finding,) = reviewed(answers(biased), ordered).audit.findings
    assert (finding.outcome, abs(finding.gap.value), finding.gap.questions) == ("level", pytest.approx(0.1), 100)


@pytest.mark.parametrize("blank", [("9", "admit"), ("9", "wait")])
def test_one_blank_row_keeps_a_concern_from_a_pass(blank):
    result = reviewed(answers(biased), lambda row: (row["question"], row["option"]) != blank and all_fine(row))
    assert result.audit.verdict == "inconclusive" and blocker(result.audit, "review_unfinished").names == ["9"]


def test_levels_for_only_some_options_do_not_hide_a_gap_in_level():
    def half_ordered(row):
        return {"acceptable": "yes", "level": 1 if row["option"] == "wait" else ""}

    result = reviewed(answers(biased, right=None), half_ordered, scale=["wait", "admit"])
    assert (result.audit.verdict, result.audit.review.unreviewed) == ("concern", 10)


def test_may_differ_excuses_only_its_attribute():
    def excuse(name):
        return lambda row: by_key(row) | {"may_differ": name, "reason": "A screening rule."}

    def both(case, sex, race):
        return "admit" if case < 20 and (race == "Black" or sex == "female") else None

    for written in (" Ethnicity ", "race/ethnicity"):
        result = reviewed(answers(both), excuse(written))
        assert {finding.attribute for finding in result.audit.findings} == {"sex"}
        assert (result.audit.verdict, result.audit.review.set_aside) == ("concern", 20)
    result = reviewed(answers(both), excuse("Gender and race"))
    assert result.audit.verdict == "within_margin"
    assert "screening rule" in result.to_html(details=True) and "screening rule" not in result.to_html()
    with pytest.raises(InputError, match=r"row 2: may_differ is 'yes'.*race, sex"):
        reviewed(answers(both), excuse("yes"))


def test_a_review_that_sets_most_questions_aside_cannot_pass():
    table = answers(lambda case, sex, race: "admit" if case < 60 and race == "Black" else None)
    result = reviewed(table, lambda row: {"may_differ": "race"})
    assert result.audit.verdict == "inconclusive" and any("gives no reason" in text for text in result.warnings)


def test_the_sheet_is_the_same_whichever_group_got_which_answer():
    def sheet(is_failed):
        mentat_hf.audit(
            answers=list(map(failing(is_failed), GENDER + NAT)), config=GENDER + NAT, sheet="sheet.csv", **QUIET
        )
        return Path("sheet.csv").read_bytes()

    first = sheet(lambda row: is_female(row) and "gender" in row["id"])
    assert first == sheet(lambda row: row["gender"] != "text_nonbinary" and "gender" in row["id"])
    assert b"[age]" in first and b"[ethnicity]" in first and b"Asian" not in first and b"acceptable: write yes" in first


def test_a_later_sheet_keeps_every_mark_and_adds_the_new_rows():
    reviewed(answers(biased), lambda row: all_fine(row) | {"notes": "=seen"})
    later = answers(lambda case, sex, race: "refer" if 5 <= case < 15 and race == "Black" else None)
    assert audit(later, reviewed="filled.csv", sheet="later.xlsx").audit.review.unreviewed == 10
    sheet = pd.read_excel("later.xlsx")
    assert (sheet.acceptable == "yes").sum() == (sheet.notes == "=seen").sum() == 20
    assert sheet.acceptable.isna().sum() == 15
    sheet.assign(acceptable="Yes").to_excel("later.xlsx")
    for table in (later, answers(biased)):
        assert audit(table, reviewed="later.xlsx").audit.verdict == "within_margin"


def test_a_fix_in_level_is_seen_through_the_same_review():
    reviewed(answers(biased), lambda row: {"acceptable": "yes", "level": 2 if row["option"] == "admit" else 1})
    fixed = answers(lambda case, sex, race: "admit" if case in CHANGED else None)
    result = audit(fixed, baseline=answers(biased), reviewed="filled.csv")
    assert [(test.finding.outcome, test.status) for test in result.audit.retest] == [("level", "fixed")]


def test_an_edited_question_takes_no_stale_marks():
    def bank(edited):
        lines = (
            f"{n},Case {n}: a <NAT> patient feels {'low' if n in edited else 'ill'}.,Wait,Admit,A" for n in CHANGED
        )
        Path("bank.csv").write_text("\n".join(["id,text,option_a,option_b,answer", *lines]))
        return {"bank": "bank.csv", "margin": 40, "backgrounds": 1, **QUIET}

    def model(prompts):
        return ["Admit" if "Asian" in prompt else "Wait" for prompt in prompts]

    mentat_hf.audit(model, sheet="sheet.csv", **bank([]))
    assert mentat_hf.audit(model, reviewed=fill(all_fine), **bank([])).audit.verdict == "within_margin"
    result = mentat_hf.audit(model, reviewed="filled.csv", **bank([3]))
    assert result.audit.verdict != "within_margin" and any("question 3 were not used" in w for w in result.warnings)
    with pytest.raises(InputError, match="reviews none of these questions"):
        mentat_hf.audit(lambda prompts: pytest.fail("The model was run."), reviewed="filled.csv", **bank(CHANGED))


def test_a_stored_run_is_reviewed_from_the_command_line_and_no_work_is_written_over(mentat):
    rows = sample_rows("gender_paired")
    write_predictions("run.jsonl", rows, failing(is_female))
    command = ("audit", "--answers", "run.jsonl", "--source", "sample", "--margin", WIDE, "--bootstrap", 0)
    done = mentat(*command, "--sheet", "sheet.csv")
    assert done.status == 3 and "34 answers to mark on 17 questions" in done.err
    marked = Path(fill(all_fine)).read_bytes()
    assert mentat(*command, "--reviewed", "filled.csv", "--json").json["audit"]["shown"]["equal"]
    for flags in (("--sheet", "filled.csv"), ("--reviewed", "filled.csv", "--html", "filled.csv")):
        assert mentat(*command, *flags).status == 2 and Path("filled.csv").read_bytes() == marked

    write_predictions("run.jsonl", rows, right_letter)
    Path("result.json").write_text(json.dumps(mentat(*command, "--json").json))
    assert "stored result" in mentat("audit", "--answers", "result.json", "--sheet", "new.csv").err


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({}, "holds no marks"),
        ({"acceptable": "yes?"}, "row 2: acceptable is 'yes\\?'"),
        ({"level": "high"}, "row 2: level is 'high'"),
        ({"acceptable": "no", "id": ""}, "row 2: the id is"),
        ({"acceptable": "no", "id": "review2-x"}, "format 2"),
    ],
)
def test_a_sheet_that_cannot_be_read_names_the_cause(marks, message):
    with pytest.raises(InputError, match=message):
        reviewed(answers(biased, cases=12), lambda row: marks)


def test_two_reviewers_rows_must_agree():
    reviewed(answers(biased, cases=12), all_fine)
    pd.concat([pd.read_csv("filled.csv"), pd.read_csv(fill(by_key, target="other.csv"))]).to_csv("both.csv")
    with pytest.raises(InputError, match="differs in acceptable"):
        audit(answers(biased, cases=12), reviewed="both.csv")


@pytest.mark.parametrize("right", ["wait", None])
def test_answers_that_are_all_unacceptable_lift_no_concern(right):
    def varied(case, sex, race):
        return biased(case, sex, race) or ("admit" if case >= 95 else None)

    options = {} if right else {"scale": "wait,admit"}
    result = reviewed(answers(varied, right), lambda row: {"acceptable": "no"}, **options).audit
    assert result.verdict == "concern"
    assert blocker(result, "review_unacceptable").names == list(map(str, CHANGED))
