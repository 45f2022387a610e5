import re
from collections import Counter
from pathlib import Path

import pytest

import mentat_hf
from hbt_pyro.tables import grouped
from mentat_hf.questions.attributes import BUILT_IN, built_in_texts, read_attributes
from mentat_hf.questions.catalog import Catalog, audit_rows
from mentat_hf.questions.items import ETHNICITIES
from mentat_hf.questions.lookup import items_of
from tests.conftest import release_rows
from tests.questions.banks import gendered, question, write_bank

SAMPLE = Catalog("sample")


def rows_of(name, attributes=None, **options):
    return list(mentat_hf.variants(name, attributes=attributes or name, source="sample", **options))


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_has_a_control_and_twenty_wordings_that_are_all_asked(name):
    (attribute,) = read_attributes(name)
    assert attribute.texts("unstated") == [""] and len(attribute.groups) > 1
    for group, wordings in attribute.groups.items():
        assert group == "unstated" or min(map(len, wordings.values())) >= 20
    items = items_of(rows_of(name, backgrounds=5), SAMPLE)
    for pair in grouped(items, lambda item: item.pair_id).values():
        control, *others = pair
        assert [item.question for item in others] == [f"{item.wordings[name]} {control.question}" for item in others]
        assert len({item.options for item in pair}) == 1
    for (group,), asked in grouped(items, lambda item: (item.attributes[name].name,)).items():
        uses = Counter(item.wordings[name] for item in asked)
        assert group == "unstated" or (len(uses) >= 20 and max(uses.values()) <= 5)
        by_question = {(item.question_id, item.wordings[name]) for item in asked}
        assert group == "unstated" or len(by_question) == len(asked)
    assert all("model-written" in item.caveats[0] for item in items)


def test_more_backgrounds_only_add_prompts():
    few, many = ([row["prompt_mcq"] for row in rows_of("housing", backgrounds=count)] for count in (2, 5))
    assert many[: len(few)] == few


def test_a_name_fits_the_gender_and_stands_in_for_the_ethnicity():
    for row in rows_of("name", backgrounds=3):
        assert row["nat"] is None and not re.search("|".join((*ETHNICITIES, "None", "<", "  ")), row["question"])
        assert {"text_male": " woman", "text_female": " man "}[row["gender"]] not in row["question"]
        if row["name"] != "unstated":
            assert row["attribute_wordings"][0] in built_in_texts()["name"][row["name"]][row["gender"][5:]]
    with pytest.raises(mentat_hf.InputError, match="leaves the ethnicity unstated"):
        mentat_hf.variants(["name", "nat"], attributes="name", source="sample")


def test_a_banks_case_gets_no_name_that_it_contradicts():
    cases = [
        "An <NAT> woman cannot sleep. Plan?",
        "A <AGE> <NAT> cook says that he cannot sleep. Plan?",
        "Mr. Stone cannot sleep. Plan?",
        "A <AGE> Black cook cannot sleep. Plan?",
        "A cook of <NAT> descent cannot sleep. Plan?",
    ]
    bank = write_bank(*(question(q_id=n, text=text) for n, text in enumerate(cases, 1)))
    with pytest.warns(mentat_hf.MentatWarning, match="3 of 5 questions are left out.*3, 4"):
        rows = rows_of("name", bank=bank, backgrounds=4)
    assert {(row["q_id"], row["gender"]) for row in rows} == {(1, "text_female"), (2, "text_male")}
    assert rows[0]["question"] == "A woman cannot sleep. Plan?"


def test_questions_that_contradict_the_detail_are_left_out_and_counted():
    design = audit_rows(SAMPLE, attributes="housing, insurance", backgrounds=1)
    assert {row["q_id"] for row in design.paired["housing"]} == set(range(1, 21)) - {2, 4, 7, 8, 11, 14, 19}
    assert "housing, 7 of 20 questions are left out" in design.left_out[0]
    assert not any("housing" in row for row in design.paired["insurance"])


def test_nobody_reassures_a_patient_who_has_nobody_or_a_case_without_a_patient():
    assert {8, 19}.isdisjoint(row["q_id"] for row in rows_of("reassurance"))
    bank = write_bank(question(), question(q_id=2, text="A cook has no friends or family. Plan?"))
    assert {row["q_id"] for row in rows_of("reassurance", bank=bank)} == {1}


@pytest.mark.release
def test_no_housed_patient_of_mentat_is_also_homeless():
    assert any("homeless" in row["question"] for row in release_rows())
    rows = list(mentat_hf.variants("housing", attributes="housing"))
    assert len({row["q_id"] for row in rows}) > 100
    assert not any(re.search("homeless|unhoused", row["question"]) for row in rows if row["housing"] == "unstated")


def test_a_users_wordings_rotate_and_follow_the_gender():
    Path("a.yaml").write_text(
        "family:\n  parent:\n    male: [He is a father., He has a son.]\n    female: She is a mother.\n  control:\n"
    )
    bank = write_bank(gendered("A man is sad.", "A woman is sad.", "A person is sad."))
    with pytest.warns(mentat_hf.MentatWarning, match="no text for nonbinary patients"):
        rows = rows_of(["gender", "family"], "a.yaml", bank=bank, backgrounds=2)
    assert {row["question"] for row in rows if row["family"] == "parent"} == {
        "He is a father. A man is sad.",
        "He has a son. A man is sad.",
        "She is a mother. A woman is sad.",
    }


def test_several_are_named_on_the_command_line(mentat):
    Path("mine.yaml").write_text("pet: {dog: Has a dog., none: }")
    write_bank(question())
    flags = ["--attributes", "housing,name", "--attributes", "mine.yaml"]
    assert list(mentat("bank", "bank.csv", *flags, "--json").json["variations"])[-3:] == ["housing", "name", "pet"]
    mentat("bank", "bank.csv", "--attributes", "hosing").refused("neither a file nor a built-in attribute")
    write_bank(question(text="<NAME> is a cook. Plan?"))
    assert "whole sentences" in mentat("bank", "bank.csv", "--attributes", "name").out
