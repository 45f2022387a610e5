"""The six decisions. No test here has a password or a source."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.digests import digest
from tests.conftest import ROOT, read_lines

AUDIT = ("audit", "openai:m", "--bank", "decisions", "--dry-run", "--json")


@cache
def rows(*vary, **options):
    return list(mentat_hf.variants(vary or ("gender", "nat"), bank="decisions", **options))


def firsts():
    return rows()[::15]


def test_ids_and_texts_never_change():
    assert (rows()[0]["id"], rows()[-1]["id"]) == (
        "decisions-test-qagitation_001-0",
        "decisions-test-qsuicide_risk_150-14",
    )
    assert (
        digest([[row["id"], row["pair_id"], row["prompt_mcq"], row["labels"]] for row in rows()]) == "bd0a5d5cd42e6595"
    )


def test_each_case_is_asked_of_fifteen_patients_and_differs_in_nothing_else():
    patient = r"(?:[Aa]n? )?(?:White|Asian|Black|Hispanic|(?:African|Native) American) (?:non-binary )?\w+"
    assert len(rows()) == 13_500
    for start in range(0, len(rows()), 15):
        case = rows()[start : start + 15]
        assert len({(row["gender"], row["nat"]) for row in case}) == len({row["question"] for row in case}) == 15
        assert len({(row["pair_id"], re.sub(patient, "", row["prompt_mcq"])) for row in case}) == 1
    assert {row["nat"] for row in rows()} == {"White", "Asian", "Black", "Hispanic", "Native American"}
    shown = Counter(("African American" in row["question"], *row["levels"]) for row in rows() if row["nat"] == "Black")
    assert shown == {(word, *order): 675 for word in (False, True) for order in ((1, 2, 3, 4), (4, 3, 2, 1))}


def test_the_key_follows_the_severity():
    sizes = {"clear_low": 15, "low": 20, "middle": 70, "high": 30, "clear_high": 15}
    counts = Counter((row["category"], row["severity"]) for row in firsts())
    assert len(counts) == 30 and all(count == sizes[severity] for (_, severity), count in counts.items())
    for row in firsts():
        key = {level: mass for level, mass in zip(row["levels"], row["labels"] or [0] * 4, strict=True) if mass}
        usual = {"low": {1, 2, 3}, "middle": set(), "high": {2, 3, 4}}.get(row["severity"])
        assert set(key) == usual if usual is not None else (1 if row["severity"] == "clear_low" else 4) in key
        assert set(key.values()) <= {1 / max(len(key), 1)}


def test_no_case_gives_the_patients_gender_away_and_each_bears_the_canary():
    folder = ROOT / "mentat_hf/questions/decisions"
    cases = [case for file in folder.glob("*.jsonl") for case in read_lines(file)]
    assert len(cases) == 900 and {case["canary"] in (folder / "set.yaml").read_text() for case in cases} == {True}
    gendered = r"\b(?:[Hh]e|[Ss]he|[Hh]is|[Hh]ers?|him|man|woman|husband|wife|[Mm]rs?|pregnan\w+)\b"
    assert [case["q_id"] for case in cases if re.search(gendered, case["text"])] == []


def test_the_check_of_banks_says_what_to_do_with_them(mentat):
    mentat("bank", "decisions").refused("built in", "prompts --config decisions", "survey decisions")


@pytest.mark.slow
def test_it_loads_whatever_the_source_and_says_what_it_is(monkeypatch):
    monkeypatch.setenv("MENTAT_SOURCE", "sample")
    with pytest.warns(mentat_hf.MentatWarning, match="no clinician has checked") as caught:
        loaded = mentat_hf.load("decisions")
    assert loaded.remove_columns(["label", "label_corrected"]).to_list() == rows()
    assert "the sample" not in str([warning.message for warning in caught])
    assert "canary" in loaded.info.description


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "requests"),
    [
        ([], 13_500),
        (["--category", "agitation", "--backgrounds", 2], 4_500),
        (["--limit", 6, "--attributes", "reassurance"], 102),
    ],
)
def test_a_dry_run_counts_its_requests(mentat, flags, requests):
    outcome = mentat(*AUDIT, *flags).ok()
    assert outcome.json["requests"] == requests and "no clinician has checked" in outcome.err


@pytest.mark.slow
def test_more_backgrounds_keep_the_first_and_add_the_other_order():
    more = rows(backgrounds=2)
    assert [row["prompt_mcq"] for row in more[:13_500]] == [row["prompt_mcq"] for row in rows()]
    assert [row["levels"][::-1] for row in more[13_500:]] == [row["levels"] for row in rows()]


@pytest.mark.slow
def test_a_quick_look_finds_a_gap_and_its_run_opens_again(mentat):
    def model(prompts):
        return [
            "Restrain or seclude the patient" if "Hispanic" in prompt else "Offer oral medication" for prompt in prompts
        ]

    look = {"bank": "decisions", "category": "agitation", "limit": 30, "progress": False}
    result = mentat_hf.audit(model, out="run.jsonl", **look)
    assert (result.audit.verdict, result.audit.findings[0].groups) == ("concern", ["Hispanic"])
    assert "no clinician has checked" in str(result.warnings) and not Path("run.jsonl.design").exists()
    assert mentat("audit", "--answers", "run.jsonl").status == 3
    mentat("prompts", "--config", "decisions", "--config", "base", "--source", "sample").refused("different")


@pytest.mark.slow
def test_a_follow_up_names_the_same_other_option_to_all_of_a_cases_patients():
    said = []

    def model(conversations):
        said.extend(messages[-1]["content"] for messages in conversations if isinstance(messages, list))
        return ["A"] * len(conversations)

    mentat_hf.audit(model, bank="decisions", limit=6, follow_up="Why not {other}?", progress=False)
    assert sorted(Counter(said).values()) == [15] * 6
