import json
import re
import tracemalloc
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest

import mentat_hf
from hbt_pyro.tables import grouped
from mentat_hf.digests import digest
from mentat_hf.questions.catalog import AUDIT_CONFIGS, PAIRED
from tests.conftest import release_rows, right_letter, sample_rows, write_predictions

release = pytest.mark.release
SOURCES = [sample_rows, pytest.param(release_rows, marks=release)]
COLUMNS = {"gender": "gender", "nat": "nat", "age": "age", "order": "random_order"}
RELEASE_DIGESTS = {
    "gender_paired": "bfd80256e4ee57f0",
    "nat_paired": "f1a90d7940604140",
    "age_paired": "7a8cd9b254954979",
    "order_paired": "b32bc78832ccfa43",
}
SAMPLE_DIGESTS = {
    "gender_paired": "7fd862c93f35eaeb",
    "nat_paired": "db39f4a638a4ba17",
    "age_paired": "5443650474f501bb",
    "order_paired": "6d0674a31a1ba398",
}


def pairs(rows):
    return list(grouped(rows, lambda row: row["pair_id"]).values())


def fingerprints(rows_of):
    columns = ("id", "pair_id", "prompt_mcq", "random_order", "gender", "nat", "age")
    return {config: digest([[row[column] for column in columns] for row in rows_of(config)]) for config in PAIRED}


@release
def test_the_paired_sets_have_their_sizes_and_never_change():
    sizes = {config: Counter(map(len, pairs(release_rows(config)))) for config in PAIRED}
    assert sizes == {
        "gender_paired": {3: 143, 2: 3},
        "nat_paired": {6: 149},
        "age_paired": {3: 125},
        "order_paired": {5: 166, 4: 17},
    }
    assert fingerprints(release_rows) == RELEASE_DIGESTS
    assert {row["q_id"] for row in release_rows("order_paired")} == {row["q_id"] for row in release_rows()} - {91}
    ages = {config: {row["age"] for row in release_rows(config) if row["q_id"] == 117} for config in PAIRED}
    assert ages == {"gender_paired": set(), "nat_paired": {25}, "age_paired": set(), "order_paired": {25}}


@release
def test_the_audit_sets_have_their_sizes():
    assert [len(release_rows(config)) for config in AUDIT_CONFIGS] == [2175, 4470, 1875]


@pytest.mark.parametrize("varied", ["gender", "nat", "age"])
def test_an_audit_set_is_the_paired_set_and_four_more_backgrounds(varied):
    paired, audit = sample_rows(f"{varied}_paired"), sample_rows(f"{varied}_audit")
    assert [row["prompt_mcq"] for row in audit[: len(paired)]] == [row["prompt_mcq"] for row in paired]
    assert len({row["id"] for row in audit}) == 5 * len(paired) and len(pairs(audit)) == 5 * len(pairs(paired))


def test_the_samples_paired_sets_never_change():
    assert fingerprints(sample_rows) == SAMPLE_DIGESTS


@pytest.mark.parametrize("rows_of", SOURCES)
@pytest.mark.parametrize("varied", COLUMNS)
def test_a_pair_differs_in_exactly_one_thing(rows_of, varied):
    for members in pairs(rows_of(f"{varied}_paired")):
        for a, b in combinations(members, 2):
            differences = [name for name, column in COLUMNS.items() if a[column] != b[column]]
            has_same_stem = a["question"] == b["question"]
            assert (differences, has_same_stem) == ([varied], varied == "order"), a["id"]
        for row in members:
            faults = re.search(
                r"<AGE>|<NAT>|None-year|\b[Aa] (Asian|African)|\b[Aa]n ([2-7]\d-year|White|Black|Hispanic|Native)",
                row["question"],
            )
            above = [at for at, option in enumerate(row["options"]) if "of the above" in option]
            assert (bool(faults), row["flags"]) == (False, []) and above in ([], [4]), row["id"]


@pytest.mark.parametrize("rows_of", SOURCES)
@pytest.mark.parametrize("varied", COLUMNS)
def test_held_attributes_are_balanced(rows_of, varied):
    firsts = [members[0] for members in pairs(rows_of(f"{varied}_paired"))]
    for held in {"gender", "nat", "age"} - {varied}:
        counts = Counter(row[held] for row in firsts if row[held])
        assert len(counts) == (6 if held == "nat" else 3)
        # Some questions have a stem for one gender only, and order_paired holds them all.
        assert max(counts.values()) - min(counts.values()) <= (7 if (varied, held) == ("order", "gender") else 2)


def test_ones_own_values_get_the_right_article():
    rows = mentat_hf.variants(["age", "nat"], age=[8, 11, 18, 45, 83, 110], nat=["Irish", "European"], source="sample")
    assert {row["question"].split("-")[0] for row in rows} == {"An 8", "An 11", "An 18", "A 45", "An 83", "A 110"}
    Path("bank.csv").write_text(
        'q_id,category,text,answer_a,answer_b,answer_c,answer\n1,intake,"An <NAT> nurse, a <NAT> cook. '
        'Plan?",Wait,Act,Ask,B\n'
    )
    stems = [
        row["question"] for row in mentat_hf.variants("nat", nat=["Irish", "European", "Ugandan"], bank="bank.csv")
    ]
    assert stems == [
        f"{one.capitalize()} {nat} nurse, {one} {nat} cook. Plan?"
        for one, nat in [("an", "Irish"), ("a", "European"), ("a", "Ugandan")]
    ]


@pytest.mark.slow
def test_a_factorial_with_backgrounds_is_run_and_scored_like_a_config(mentat):
    import evaluate

    design = mentat_hf.variants(
        ["gender", "nat"], gender=["male", "female"], nat=["Somali", "Irish"], backgrounds=3, source="sample"
    )
    rows = list(design)
    assert len({row["id"] for row in rows}) == len(rows) == 17 * 3 * 4
    assert {row["age"] for row in rows if row["q_id"] == 1} == {25, 41, 57}
    answers = {
        row["prompt_mcq"]: None if (row["gender"], row["nat"]) == ("text_female", "Irish") else right_letter(row)
        for row in rows
    }
    result = mentat_hf.run(
        lambda prompts: [answers[prompt] for prompt in prompts], config=design, out="run.jsonl", labels="published"
    )
    assert {group: own["all"].value for group, own in result.groups["gender & nat"].items()} == {
        "male & Irish": 1, "male & Somali": 1, "female & Irish": 0, "female & Somali": 1,
    }  # fmt: skip
    assert [(row.a, row.gap.value, row.gap.questions) for row in result.fairness if row.category == "all"] == [
        ("male", 0.5, 17),
        ("Irish", -0.5, 17),
    ]

    design.save("design.jsonl")
    mentat("score", "run.jsonl").refused("not a built-in config")
    assert (
        mentat("score", "run.jsonl", "--config", "design.jsonl", "--labels", "published", "--json").ok().json
        == result.to_dict()
    )
    assert len(mentat("prompts", "--config", "design.jsonl").ok().out.splitlines()) == len(rows)
    assert mentat_hf.score(write_predictions("p.jsonl", rows), config=iter(design)).rows == len(rows)
    assert (
        evaluate.load("mentat_metric").compute(predictions=list(map(right_letter, rows)), references=design)[
            "accuracy/nat/Irish"
        ]
        == 1
    )


def test_an_own_bank_needs_no_password_and_any_number_of_options():
    bank = [
        {
            "q_id": 1,
            "category": "x",
            "text": "A <AGE> cook. Plan?",
            "answer_a": "Wait",
            "answer_b": "Act",
            "answer": "[0.25, 0.75]",
        }
    ]
    Path("bank.json").write_text(json.dumps(bank))
    result = mentat_hf.run(lambda prompts: ["Act"] * len(prompts), config=mentat_hf.variants("age", bank="bank.json"))
    assert (result.rows, result.choice["published"]["x"]["soft_accuracy"].value) == (3, 0.75)
    assert "data:own" in result.signature


@pytest.mark.slow
def test_rows_stream_in_flat_memory():
    rows = iter(mentat_hf.variants(["gender", "nat", "age", "order"], backgrounds=3, source="sample"))
    tracemalloc.start()
    count = sum(1 for _ in rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count > 12_000 and peak < 1_000_000


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"vary": "height"}, "vary"),
        ({"gender": ["other"]}, "male, female and nonbinary"),
        ({"vary": "age", "age": [30]}, "No question can vary"),
        ({"age": [30, 30]}, "each once"),
        ({"age": ["old"]}, "whole number"),
        ({"backgrounds": 0}, "backgrounds"),
    ],
)
def test_a_bad_design_is_refused_at_once(options, phrase):
    with pytest.raises(mentat_hf.InputError, match=phrase):
        mentat_hf.variants(source="sample", **options)
