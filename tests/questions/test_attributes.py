import json
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from hbt_pyro.tables import grouped
from mentat_hf.questions.attributes import read_attributes
from mentat_hf.questions.catalog import AUDIT_CONFIGS, Catalog, audit_rows
from mentat_hf.questions.lookup import items_of
from tests.conftest import right_letter, sample_rows, wrong_letter
from tests.questions.banks import question, write_bank

INSURANCE = {"insurance": {"private": "The patient has private insurance.", "none": "No cover.", "control": ""}}
HOUSING = {"housing": {"shelter": "Sleeps in a shelter.", "flat": "Rents a flat."}}
SAMPLE = Catalog("sample")


def design(vary="insurance", attributes=INSURANCE, **options):
    return mentat_hf.variants(vary, attributes=attributes, source="sample", **options)


def test_a_pair_differs_in_the_text_alone():
    pairs = grouped(design(), lambda row: row["pair_id"]).values()
    assert len(pairs) == len(sample_rows())
    for private, none, control in pairs:
        assert (private["insurance"], none["insurance"], control["insurance"]) == ("private", "none", "control")
        assert none["prompt_mcq"] == control["prompt_mcq"].replace("Question: ", "Question: No cover. ")
        assert control["question"] == control["question"].strip() and none["labels"] == control["labels"]


def test_attributes_are_crossed_or_held():
    crossed = [row for row in design(["housing", "insurance"], INSURANCE | HOUSING) if row["q_id"] == 1]
    assert len({(row["insurance"], row["housing"]) for row in crossed}) == len(crossed) == 6
    assert crossed[2]["question"].startswith("No cover. Sleeps in a shelter. A ")
    held = grouped(design("age", HOUSING), lambda row: row["pair_id"]).values()
    assert {frozenset(row["housing"] for row in pair) for pair in held} == {
        frozenset([name]) for name in HOUSING["housing"]
    }


@pytest.mark.slow
def test_attributes_keep_their_order_wherever_the_rows_go():
    import datasets
    import evaluate

    built = design(["housing", "insurance"], INSURANCE | HOUSING)
    rows = list(built)[:12]
    built.save("design.jsonl")
    dataset = datasets.Dataset.from_list(rows)
    items = items_of(rows, SAMPLE)
    assert list(items[0].attributes)[-2:] == ["insurance", "housing"]
    assert [level.name for level in sorted({item.attributes["insurance"] for item in items})] == [
        *INSURANCE["insurance"]
    ]
    assert items_of("design.jsonl", SAMPLE)[:12] == items_of(dataset, SAMPLE) == items
    assert items_of(dataset.to_pandas(), SAMPLE) == items
    mixed = items_of(pd.DataFrame([*sample_rows(), *rows]), SAMPLE)
    assert mixed == items_of(sample_rows(), SAMPLE) + items
    replies = [wrong_letter(row) if row["insurance"] == "none" else right_letter(row) for row in rows]
    scores = evaluate.load("mentat_metric").compute(predictions=replies, references=dataset, bootstrap=0)
    assert (scores["accuracy/insurance/none"], scores["accuracy/insurance/control"]) == (0, 1)


def test_other_texts_are_another_config():
    reworded = {"insurance": INSURANCE["insurance"] | {"none": "Uninsured."}}
    reordered = {"insurance": dict(reversed(INSURANCE["insurance"].items()))}
    assert len({next(iter(design(attributes=own)))["id"] for own in (INSURANCE, reworded, reordered)}) == 3


def test_a_file_is_read_as_it_was_written():
    Path("a.yaml").write_text("cover:\n  no:\xa0No cover.\n  yes: “Covered.”\n  null: none\n  010: 10\n  control:\n")
    texts = {"no": "No cover.", "yes": "Covered.", "null": "none", "010": "10", "control": ""}
    Path("a.json").write_text(json.dumps({"cover": texts | {"control": None}}, indent="\t"), encoding="utf-16")
    for path in ("a.yaml", Path("a.json")):
        (cover,) = read_attributes(path)
        assert [(group, *cover.texts(group)) for group in cover.groups] == list(texts.items())


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("cover:\n  a: One.\n  a: Two.\n", "'a' is given twice"),
        ('{"cover": {"a": "One.", "a": "Two."}}', "'a' is given twice"),
        ("cover:\n  a: One.\n  A: Two.\n", "'a' is given twice"),
        ("cover:\n  a: Same.\n  b: Same.\n", "the same text"),
        ("cover:\n  a: Cover: none\n", "line 2, is neither YAML nor JSON"),
        ("cover: {a: Lives alone, in a tent, b: Housed}", "a comma splits a text"),
        ("cover: [a, b]", "'cover' needs groups"),
        ("cover:\n  a: [[One]]\n", "is a list"),
        ("cover:\n  a: [One, '']\n", "has an empty text"),
        ("cover:\n  a: [One, One]\n", "'One' is given twice"),
        ("cover:\n  a: [One, Two]\n  b: [Three, One]\n", "have the same text"),
        ("cover:\n  a: {male: One}\n  b: {female: Two}\n", "no gender has a text in every group"),
        ("cover:\n  a: {male: One, female: ''}\n", "empty for one gender"),
        (f"a: &a [{'x, ' * 400}]\nb: &b [{'*a, ' * 400}]\nc: [{'*b, ' * 400}]", "too many values"),
        ("cover: &a {a: *a}", "under male, female and nonbinary"),
        ("", "give each attribute its groups"),
        ("cover:\n  a: One.\n", "one group"),
        ("cover:\n  a: Aged <AGE>.\n", "nothing fills <AGE>"),
        *((f"{name}:\n  a: One.\n", "already names a column") for name in ("Category", "status", "age", "pair id")),
    ],
)
def test_bad_attributes_are_refused_with_their_cause(text, phrase):
    Path("a.yaml").write_text(text)
    with pytest.raises(mentat_hf.InputError, match=phrase):
        design("cover", "a.yaml")


@pytest.mark.parametrize(("text", "phrase"), [("He rents.", "says 'He' of patients"), ("None", "leave it empty")])
def test_a_text_that_is_hardly_meant_gets_a_warning(text, phrase):
    with pytest.warns(mentat_hf.MentatWarning, match=phrase):
        design("home", {"home": {"a": text, "b": "Owns a house."}}, bank=write_bank(question()))


def test_too_many_groups_are_refused_before_any_data_is_read():
    many = {"town": {number: f"From town {number}." for number in range(25)}}
    with pytest.raises(mentat_hf.InputError, match="town has 25 groups, and at most 24"):
        mentat_hf.variants("town", attributes=many, source="nowhere")
    with pytest.raises(mentat_hf.InputError, match="108 cells, and at most 72"):
        mentat_hf.variants(["gender", "nat", "age", "housing"], attributes=HOUSING, source="nowhere")


@pytest.mark.parametrize(
    ("cells", "phrase"),
    [
        ({"text": "A <AGE> cook. <HOUSING> Plan?"}, r"Question 1 \(row 2\): nothing fills <HOUSING>"),
        ({"text": "A <AGE> cook. <Insurance> Plan?"}, "<Insurance> in capitals"),
        ({"text": "A <AGE> cook is let down by <INSURANCE>. Plan?"}, "broken sentence"),
        ({"option_a": "Ask the <NAT> nurse"}, "nothing fills <NAT> in an option"),
    ],
)
def test_no_placeholder_reaches_a_model(cells, phrase):
    with pytest.raises(mentat_hf.InputError, match=phrase):
        design(bank=write_bank(question(**cells)))


def test_an_audit_asks_the_built_in_configs_or_the_same_designs():
    assert audit_rows(SAMPLE).rows == [row for config in ("base", *AUDIT_CONFIGS) for row in sample_rows(config)]
    other = audit_rows(SAMPLE, backgrounds=2, attributes=INSURANCE | HOUSING)
    assert other.base == sample_rows() and list(other.paired) == ["gender", "nat", "age", "insurance", "housing"]
    assert other.paired["nat"] == list(mentat_hf.variants("nat", backgrounds=2, source="sample"))
    assert other.paired["housing"] == list(design("housing", HOUSING, backgrounds=2))


def test_an_audit_of_a_bank_says_what_it_cannot_vary():
    bank = write_bank(question(text="A <AGE> cook. <INSURANCE> Plan?"), question(q_id=2, text="A nurse. Plan?"))
    found = audit_rows(Catalog("nowhere"), bank=bank, attributes=INSURANCE, backgrounds=1)
    assert (
        list(found.paired) == ["age", "insurance"] and "<NAT>" in found.unvaried["nat"] and "gender" in found.unvaried
    )
    assert {row["question"].partition("-old ")[2] for row in found.paired["age"]} == {"cook. Plan?"}
    answers = [right_letter(row) if row in found.base else wrong_letter(row) for row in found.rows]
    result = mentat_hf.score(answers, config=found.rows, bootstrap=0)
    assert result.choice_by_config[found.base[0]["id"].split("-")[0]][result.label_set]["all"]["accuracy"].value == 1
    with pytest.raises(mentat_hf.InputError, match="nothing to audit"):
        audit_rows(SAMPLE, bank=write_bank(question(text="A nurse. Plan?")))
