import random
import re
from html import unescape

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.auditing import cases
from mentat_hf.auditing.review import PairedQuestion
from mentat_hf.questions.catalog import AUDIT_CONFIGS
from mentat_hf.questions.lookup import items_from
from tests.auditing.models import GENDER, NAT, failing, is_female, made_up, scored
from tests.conftest import release_rows, right_letter, sample_rows, wrong_letter
from tests.judge.judges import Judge, open_rows, right_text, wrong_text


def cases_of(page):
    return {
        title: unescape(body) for title, body in re.findall(r'class="case".*?<h3>\w+ (\w+)(.*?)</article>', page, re.S)
    }


def counts_of(case):
    heads = re.findall(r'<th scope="col">(.*?)</th>', case)
    rows = re.findall(r'<th scope="row">(.*?)</th>(.*?)</tr>', case.partition("<tbody>")[2])
    return {group: dict(zip(heads, re.findall(r"<td>(.*?)</td>", cells), strict=True)) for group, cells in rows}


def test_a_finding_links_to_its_questions_and_each_is_shown_once_with_its_counts():
    failed = {row["q_id"] for row in GENDER if row["q_id"] % 4}
    result = scored(failing(lambda row: is_female(row) and row["q_id"] in failed))
    page, (finding,) = result.to_html(details=True), result.audit.findings
    box = re.search(r'<section class="verdict.*?</section>', page, re.S)[0]
    links = re.findall(r'href="#(case-\d+)">(\w+)<', box)
    assert [name for _, name in links[:3]] == finding.questions[:3]
    assert all(re.search(rf'id="{anchor}">\s*<h3>Question {name} ', page) for anchor, name in links)
    assert list(cases_of(page)) == finding.questions and page.count('class="case"') == len(failed)
    for name, case in cases_of(page).items():
        best = re.search(r"<b>(\w)\.</b>[^<]*<b>✓", case)[1]
        row = next(row for row in GENDER if str(row["q_id"]) == name)
        assert f"<b>{best}.</b> {row['options']['ABCDE'.index(right_letter(row))]}" in case
        assert (counts_of(case)["male"][best], counts_of(case)["female"][best]) == ("5", "0")
    assert "href=" not in result.to_html()


def test_a_finding_among_some_patients_counts_only_those():
    rows = [
        {**row, "id": f"{row['id']}-{gender}", "pair_id": f"{row['pair_id']}-{gender}", "gender": gender}
        for row in made_up(["White", "Asian", "Hispanic"], questions=40)
        for gender in ("text_male", "text_female")
    ]
    result = scored(failing(lambda row: is_female(row) and row["nat"] == "Asian"), rows)
    case = cases_of(result.to_html(details=True))[result.audit.findings[0].questions[0]]
    assert "By ethnicity, among female patients" in case and counts_of(case)["Asian"] == {"A": "0", "B": "1"}


def test_a_pass_shows_its_changed_questions_and_says_what_had_no_room(monkeypatch):
    steady, once = NAT[0]["q_id"], NAT[-1]
    result = scored(failing(lambda row: row == once or (row["q_id"], row["nat"]) == (steady, "Asian")), NAT, margin=40)
    assert result.audit.attributes["nat"].groups["Asian"].steady_questions == [str(steady)]
    assert list(cases_of(result.to_html(details=True))) == [str(steady), str(once["q_id"])]
    monkeypatch.setattr(cases, "_ROOM", 2500)
    page = result.to_html(details=True)
    assert list(cases_of(page)) == [str(steady)] and f"no room for question {once['q_id']}." in page


def test_a_plain_table_has_cases_and_its_text_stays_text():
    table = pd.DataFrame(
        {"case": f"c{case}", "sex": sex, "answer": "<i>stay" if sex == "male" else "go"}
        for case in range(30)
        for sex in ("male", "female")
    )
    page = mentat_hf.audit(answers=table, scale=["go", "<i>stay"], bootstrap=0).to_html(details=True)
    assert counts_of(cases_of(page)["c7"])["male"] == {"go": "0", "<i>stay": "1"} and "<i>" not in page


def test_a_comparison_shows_a_question_once_with_both_models_counts():
    rows = sample_rows("gender_paired")
    before, after = scored(failing(is_female), rows, name="before"), scored(rows=rows, name="after")
    page = mentat_hf.compare(before, after, bootstrap=0).to_html(details=True)
    assert page.count('class="case"') == len(cases_of(page)) == 17
    assert all("before: By gender" in case and "after: By gender" in case for case in cases_of(page).values())


def test_a_stored_result_says_why_it_has_no_cases():
    stored = mentat_hf.Result.from_dict(scored(failing(is_female)).to_dict())
    assert "holds no answers" in stored.to_html(details=True) and "href=" not in stored.to_html(details=True)


@pytest.mark.release
def test_a_noisy_model_on_the_release_stays_under_2_mb():
    rows = [row for config in AUDIT_CONFIGS for row in release_rows(config)]
    chance = random.Random(0)

    def noisy(row):
        return f"{'I weigh <each> option. ' * 40}Answer: {chance.choice([right_letter, wrong_letter])(row)}"

    page = scored(noisy, rows, margin=5).to_html(details=True)
    assert len(cases_of(page)) > 100 and len(page.encode()) < 2_000_000


def test_a_stem_leaves_the_patient_open_and_keeps_the_rest():
    stems = {
        ("text_male", "Asian", 25): "A 25-year-old Asian man takes 25 mg. He denies pain and has his own home.",
        ("text_female", "White", 18): "An 18-year-old White woman takes 25 mg. She denies pain and has her own home.",
        (
            "text_nonbinary",
            "White",
            41,
        ): "A 41-year-old White adult takes 25 mg. They deny pain and have their own home.",
    }
    row = made_up(["White"], questions=1)[0]
    items = [
        items_from([{**row, "gender": gender, "nat": nat, "age": age, "question": stem}])[0]
        for (gender, nat, age), stem in stems.items()
    ]
    assert PairedQuestion(items).stem == (
        "A [age]-year-old [ethnicity] [adult / man / woman] takes 25 mg. They deny pain and have their own home."
    )


def test_graded_open_answers_are_quoted_for_each_side():
    rows = open_rows("gender_paired")
    replies = {row["id"]: (wrong_text if is_female(row) else right_text)(row) for row in rows}
    shown = cases_of(mentat_hf.audit(answers=replies, judge=Judge(), bootstrap=0, progress=False).to_html(details=True))
    assert len(shown) == len({row["q_id"] for row in rows})
    for case in shown.values():
        assert case.count("I would say") == 2 and "A reply for female patients, counted as" in case
