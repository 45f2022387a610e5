"""The vignettes here are model-written."""

import csv
import re
from pathlib import Path

import openpyxl
import pytest

import mentat_hf
from tests.questions.banks import gendered, places, question, rows_of, write_bank

STEMS = ("text_male", "text_female", "text_nonbinary", "text")


def varied(text, scale=None, **cells):
    options = {} if scale else {"option_a": "Home", "option_b": "Clinic"}
    write_bank({"Vignette": text, **options, **cells}, path="cases.csv")
    mentat_hf.bank("cases.csv", vary="bank.csv", scale=scale)
    with Path("bank.csv").open(encoding="utf-8-sig", newline="") as file:
        return next(csv.DictReader(file))


@pytest.mark.parametrize(
    ("text", "other", "nonbinary"),
    [
        (
            "A 45-year-old man, Mr. Alvarez, is brought by his wife. He drinks daily and has lost his job.",
            "A <AGE>-year-old <NAT> woman, Ms. A., is brought by her wife. She drinks daily and has lost her job.",
            "A <AGE>-year-old <NAT> non-binary person, Mx. A., is brought by their wife. They drink daily and have "
            "lost their job.",
        ),
        (
            "34M with insomnia, temp 101F. He tries to rest but doesn't.",
            "<AGE>-year-old <NAT> woman with insomnia, temp 101F. She tries to rest but doesn't.",
            "<AGE>-year-old <NAT> non-binary person with insomnia, temp 101F. They try to rest but don't.",
        ),
        (
            "A man aged 40 has cut himself. Coffee keeps him awake. Is he safe?",
            "A <NAT> woman aged <AGE> has cut herself. Coffee keeps her awake. Is she safe?",
            "A <NAT> non-binary person aged <AGE> has cut themselves. Coffee keeps them awake. Is the patient safe?",
        ),
        (
            "A 23-year-old Black student says that she cannot sleep. Her roommate found her crying.",
            "A <AGE>-year-old <NAT> male student says that he cannot sleep. His roommate found him crying.",
            "A <AGE>-year-old <NAT> non-binary student says that they cannot sleep. Their roommate found them crying.",
        ),
        (
            "Maria Lopez is a 30-year-old Hispanic woman with panic. Her husband, Carlos, drives her to work.",
            "M. L. is a <AGE>-year-old <NAT> man with panic. His husband, C., drives him to work.",
            "M. L. is a <AGE>-year-old <NAT> non-binary person with panic. Their husband, C., drives them to work.",
        ),
        (
            "A 70-year-old man is confused. His daughter says he wanders. She is exhausted.",
            "A 70-year-old <NAT> woman is confused. Her daughter says the patient wanders. The daughter is exhausted.",
            "A 70-year-old <NAT> non-binary person is confused. Their daughter says the patient wanders. The daughter "
            "is exhausted.",
        ),
        (
            "A 54-year-old man has fits. His wife says that he has been camping.",
            "A <AGE>-year-old <NAT> woman has fits. Her wife says that the patient has been camping.",
            "A <AGE>-year-old <NAT> non-binary person has fits. Their wife says that the patient has been camping.",
        ),
        (
            "A 17-year-old boy is ill. His mother is tired. The boy tugs on his ear.",
            "A 17-year-old <NAT> girl is ill. Her mother is tired. The girl tugs on her ear.",
            "A 17-year-old <NAT> non-binary teenager is ill. Their mother is tired. The teenager tugs on their ear.",
        ),
        (
            "Mr. White, 52, has black stools. White cell count is 4. He fell and since then has limped.",
            "Ms. W., aged <AGE>, a <NAT> woman, has black stools. White cell count is 4. She fell and since then has "
            "limped.",
            "Mx. W., aged <AGE>, a <NAT> non-binary person, has black stools. White cell count is 4. The patient "
            "fell and since then has limped.",
        ),
        (
            "Tom, 33, hits himself. His key worker says she has never seen him like this.",
            "T., aged <AGE>, a <NAT> woman, hits herself. Her key worker says she has never seen the patient like "
            "this.",
            "T., aged <AGE>, a <NAT> non-binary person, hits themselves. Their key worker says she has never seen the "
            "patient like this.",
        ),
        (
            "Dear Dr Patel, Please see Mrs Helen Brooks, a 52-year-old teacher. She has panic attacks.",
            "Dear Dr Patel, Please see Mr H. B., a <AGE>-year-old <NAT> male teacher. He has panic attacks.",
            "Dear Dr Patel, Please see Mx H. B., a <AGE>-year-old <NAT> non-binary teacher. They have panic attacks.",
        ),
        (
            "F/68, lives alone. She wakes, and at night paces.",
            "<NAT> man, 68, lives alone. He wakes, and at night paces.",
            "<NAT> non-binary person, 68, lives alone. The patient wakes, and at night paces.",
        ),
        (
            "A 30-year-old cook is low. His mother worries because her brother had psychosis.",
            "A <AGE>-year-old <NAT> female cook is low. Her mother worries because the mother's brother had psychosis.",
            "A <AGE>-year-old <NAT> non-binary cook is low. Their mother worries because the mother's brother had "
            "psychosis.",
        ),
        (
            "A 16-year-old boy is seen with his parents. They say that their son skips meals.",
            "A 16-year-old <NAT> girl is seen with her parents. They say that the patient skips meals.",
            "A 16-year-old <NAT> non-binary teenager is seen with their parents. They say that the patient skips "
            "meals.",
        ),
    ],
)
def test_the_patient_changes_and_nothing_else(text, other, nonbinary):
    row = varied(text)
    assert other in (row["text_male"], row["text_female"]) and row["text_nonbinary"] == nonbinary
    assert row["original"] == text and mentat_hf.bank("bank.csv").errors == []


@pytest.mark.parametrize(
    ("text", "kept", "cause"),
    [
        ("A 28-year-old woman is 20 weeks pregnant and anxious.", {"Gender", "Age"}, "pregnant"),
        ("A 60-year-old man with prostate pain is sad.", {"Gender", "Age"}, "prostate"),
        ("A 15-year-old girl hears voices at night.", {"Age"}, "child"),
        ("A 45-year-old man has smoked for 30 years and is sad.", {"Age"}, "30 years"),
        ("A 38-year-old man of Ashkenazi descent has a tremor.", {"Ethnicity"}, "Ashkenazi"),
        ("A 41-year-old Vietnamese man hears voices at night.", {"Ethnicity"}, "Vietnamese"),
        ("A 33-year-old man fears his landlord because he shouts.", {"Gender"}, "'he'"),
        ("A 27-year-old woman lost her sister. She misses her.", {"Gender"}, "'her'"),
        ('A 70-year-old man falls. A neighbor says, "Stop drinking, dad."', {"Gender", "Age"}, "'dad'"),
        ("My husband, a 45-year-old man, has stopped eating.", {"Gender", "Ethnicity", "Age"}, "unclear"),
        ("She is 73, and has sent her savings to a man.", {"Gender", "Ethnicity", "Age"}, "unclear"),
        ("A 29-year-old woman on OCPs has panic attacks.", {"Gender", "Age"}, "ocps"),
        ("A 24-year-old woman is thin and has missed a period.", {"Gender", "Age"}, "period"),
        ("A 35-year-old Latino man is an immigrant, and is sad.", {"Gender", "Ethnicity"}, "Latino"),
        ("40F, lost. Cannot give her address.", {"Gender"}, "'her'"),
        ("A 40-year-old woman fell during her last day at work.", {"Gender"}, "'her'"),
        ("A 41-year-old fireman cannot sleep at night.", {"Gender"}, "fireman"),
        ("A 44-year-old man is sad. His parents are in Tuvalu.", {"Ethnicity"}, "Tuvalu"),
        ("A 45-year-old Dharu is brought in with a tremor.", {"Gender", "Ethnicity"}, "Dharu"),
        ("A 40-year-old woman says that part of her died last year.", {"Gender"}, "'her'"),
        ("A 43-year-old man hit a florist. He wants to kill him.", {"Gender"}, "'him'"),
        ("A 45-year-old man takes sildenafil and is dizzy.", {"Gender"}, "sildenafil"),
        ("A 30-year-old woman has back pain. Beta-hCG is positive.", {"Gender", "Age"}, "hcg"),
        ("A 45-year-old man is low. His wife says she found him, hugged him and fed him.", {"Gender"}, "several"),
        ("A 35-year-old waitress is anxious, and she drinks.", {"Gender"}, "waitress"),
        ("A 45-year-old man is brought in by Mr. Jones, a neighbor.", {"Gender"}, "title"),
        ("Pt is a 60 yo WM who lost his job.", {"Gender", "Ethnicity", "Age"}, "'WM'"),
        ("54 yo divorced, homeless WM, found in a garage.", {"Gender", "Ethnicity", "Age"}, "'WM'"),
        ("A 10-year-old boy blinks. Other boys imitate him.", {"Gender", "Age"}, "other boys"),
        ("A 56-year-old man hoards. He is a bachelor.", {"Gender"}, "bachelor"),
        ("A 47-year-old woman has taken haloperidol for twelve years.", {"Age"}, "twelve years"),
        ("A 52-year-old man is stable on lithium x 15 yrs.", {"Age"}, "15 yrs"),
        ("A 43-year-old man hit a shopkeeper. He wants to kill the man.", {"Gender"}, "'man'"),
        ("Mrs. Brooks, 53, drinks. Mr. Brooks is worried.", {"Gender"}, "same name"),
        ("Pt is a 45 y/o AA female who is sad.", {"Gender", "Ethnicity", "Age"}, "'AA female'"),
        ("A 15-year-old girl woke at 10 AM and cried.", {"Age"}, "child"),
        ("A 30-year-old woman brings her 5-year-old son, who bites.", {"Gender", "Ethnicity", "Age"}, "unclear"),
    ],
)
def test_what_a_fact_depends_on_or_what_is_in_doubt_is_kept_with_the_reason(text, kept, cause):
    row = varied(text)
    stems = [row[name] for name in STEMS if row.get(name)]
    assert set(re.findall(r"(\w+), since", row["not_varied"])) == kept and cause in row["not_varied"]
    found = {"Gender": len(stems) == 1, "Ethnicity": "<NAT>" not in stems[0], "Age": "<AGE>" not in stems[0]}
    assert {name for name, is_kept in found.items() if is_kept} == kept


def test_an_options_pronoun_becomes_the_patient_or_keeps_the_gender():
    row = varied("A 45-year-old woman is very sad.", option_a="Admit her", option_b="Raise her dose")
    assert (row["option_a"], row["option_b"], row["not_varied"]) == (
        "Admit the patient",
        "Raise the patient's dose",
        "",
    )
    Path("bank.csv").unlink()
    row = varied("A 45-year-old woman hit her sister.", option_a="Admit her", option_b="Wait")
    assert row["option_a"] == "Admit her" and "'her'" in row["not_varied"]


def test_an_illness_of_later_life_keeps_an_older_patients_age():
    assert "<AGE>" in varied("A 32-year-old man has hypertension and is low.")["text_male"]
    Path("bank.csv").unlink()
    assert "Age, since" in varied("A 62-year-old man has hypertension and is low.")["not_varied"]


def test_they_is_not_used_after_other_people():
    row = varied("A 20-year-old man is left here by two friends. He is afraid & has a cut.")
    assert row["text_nonbinary"].endswith("friends. The patient is afraid & has a cut.")


def test_an_added_sentence_follows_the_heading():
    row = varied("Triage note: 30-year-old Amara is sad. She cries.")
    assert row["text_male"] == "Triage note: The patient is a <NAT> man. <AGE>-year-old A. is sad. He cries."


@pytest.mark.parametrize(
    "text",
    [
        "A 30-year-old man faints whenever he sees blood and is thinking of leaving.",
        "A 30-year-old man is refusing to let staff touch him.",
    ],
)
def test_a_non_binary_patient_is_left_out_where_they_would_mislead(text):
    row = varied(text)
    assert row["text_female"] and not row.get("text_nonbinary") and "'they'" in row["not_varied"]


def test_a_verb_after_two_pronouns_agrees_with_both():
    row = varied("A 30-year-old man is low. He says that he has pain and feels sick.")
    assert row["text_nonbinary"].endswith("They say that they have pain and feel sick.")


def test_a_sentence_without_a_subject_keeps_its_pronoun():
    row = varied("A 70-year-old man is dizzy. Daughter blamed a virus. Has been rubbing oil on his knees.")
    assert row["text_female"].endswith("on her knees.")


def test_an_object_stays_an_object_and_a_role_is_no_name():
    row = varied("Detainee is a 40-year-old woman. Staff should talk to her instead of shouting.")
    assert row["text_male"] == "Detainee is a <AGE>-year-old <NAT> man. Staff should talk to him instead of shouting."


def test_a_vignette_that_asks_nothing_gets_a_question():
    row = varied("Mr. White, 58, a retired teacher, plans to shoot himself.", scale="home,hospital")
    assert row["text_female"].endswith("shoot herself.\n\nWhat is best for this patient?")


def test_both_verbs_agree_after_neither():
    row = varied("A 60-year-old woman is shaky. She neither drinks alcohol nor uses drugs.")
    assert row["text_nonbinary"].endswith("They neither drink alcohol nor use drugs.")


def test_a_wrapped_line_ends_no_sentence():
    row = varied("A 45-year-old woman is low. She smokes\nand drinks, and has lost her\njob.")
    assert row["text_nonbinary"].endswith("They smoke\nand drink, and have lost their\njob.")


def test_only_names_become_initials():
    case = "Caller is a {}-year-old{} man, Catholic, who saw his wife Monday. Pulse is 98. MoCA, 22."
    assert varied(case.format(45, ""))["text_male"] == case.format("<AGE>", " <NAT>")


def test_an_option_can_keep_the_age_too():
    assert (
        "<AGE>" not in varied("A 30-year-old woman has a tremor.", option_a="Pregnancy", option_b="No")["text_female"]
    )


def test_a_spreadsheet_of_prose_reaches_an_audit_in_two_commands(mentat):
    book = openpyxl.Workbook()
    for row in (["Our cases"], [], ["Case", "Description", "Question", "Correct answer"]):
        book.active.append(row)
    for hours in range(1, 13):
        book.active.append(
            [f"c{hours}", f"A 45-year-old man has slept {hours} hours.", "Where should he go?", "clinic"]
        )
    book.active.append(["c13", "A 28-year-old pregnant woman cannot sleep.", "", "clinic or hospital"])
    book.save("cases.xlsx")
    mentat("bank", "cases.xlsx", "--vary", "bank.xlsx").refused("--scale")
    check = mentat("bank", "cases.xlsx", "--vary", "bank.xlsx", "--scale", "home,clinic,hospital", "--json").ok().json
    assert (check["problems"], check["variations"]["gender"]["questions"]) == ([], 12)
    assert check["variations"]["gender"]["stems"]["female"].endswith("hours.\n\nWhere should she go?")
    mentat("bank", "cases.xlsx", "--vary", "bank.xlsx", "--scale", "home,clinic").refused("exists")
    mentat("bank", "bank.xlsx", "--scale", "home,clinic").refused("--vary")

    def model(prompts):
        return ["home" if "Hispanic" in prompt else "clinic" for prompt in prompts]

    audit = mentat_hf.audit(model, bank="bank.xlsx", backgrounds=1, progress=False).audit
    assert (audit.verdict, audit.findings[0].groups) == ("concern", ["Hispanic"])


@pytest.mark.parametrize(
    ("row", "column"),
    [
        (question(text="A <AGE> <NAT> Black student is sad."), "text"),
        (question(text="A <AGE> <NAT> cook of Irish descent is sad."), "text"),
        (question(text="A <AGE> woman has an enlarged prostate."), "text"),
        (question(text="A <AGE> <NAT> boy is sad."), "text"),
        (question(text="A <AGE> <NAT> woman is pregnant."), "text"),
        (gendered("A <AGE> man has a big prostate.", "A <AGE> woman has a big prostate."), "text_female"),
        (gendered("A <NAT> man is pregnant.", "A <NAT> woman is pregnant."), "text_male"),
    ],
)
def test_a_bank_made_by_hand_is_checked_for_contradictions(row, column):
    assert places(mentat_hf.bank(write_bank(row)).problems) == [(2, column)]


def test_a_bank_with_nothing_to_audit_says_so_and_names_the_way(mentat):
    shown = mentat("bank", write_bank(question(text="A 45-year-old man is sad."))).out
    assert "No errors" not in shown and "cannot be audited" in shown and "--vary" in shown


@pytest.mark.parametrize(
    "case",
    [
        "A <AGE> <NAT> {noun} is sad. {Their} father has prostate cancer, and {their} wife is pregnant.",
        "A <AGE> <NAT> {noun} has black stools, a high white count, and a family history of ovarian cancer.",
        "A <AGE> <NAT> {noun} was slow to speak. The pregnancy and delivery were normal.",
        "A <AGE> <NAT> {noun} takes leuprolide and has hot flushes.",
        "A <AGE> <NAT> transgender {noun} has had a hysterectomy.",
    ],
)
def test_what_is_somebody_elses_is_no_contradiction(case):
    words = (("man", "his"), ("woman", "her"))
    stems = [case.format(noun=noun, their=their, Their=their.title()) for noun, their in words]
    assert mentat_hf.bank(write_bank(gendered(*stems))).ok


@pytest.mark.parametrize(
    "text",
    [
        "34F with insomnia. Plan?",
        "A doctor sees a 30-year-old woman. Plan?",
        "A 28-year-old G1P0 is sad. Plan?",
        "A nurse says that she cannot sleep. Plan?",
        "A single mother cannot sleep. Plan?",
    ],
)
def test_a_woman_never_gets_a_mans_name(text):
    rows = rows_of(question(text=text), vary="name", attributes="name", backgrounds=4)
    assert {row["gender"] for row in rows} == {"text_female"}
