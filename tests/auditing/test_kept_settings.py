"""A run keeps its audit's settings."""

import json
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf import InputError, MentatWarning
from tests.conftest import ROOT, sample_rows

ROWS = {"source": "sample", "bootstrap": 0, "config": ["base", "nat_paired"], "progress": False, "name": "m"}
LABELS = ROOT / "tests/stored/labels.json"


def always_b(prompts):
    return ["B"] * len(prompts)


@pytest.mark.slow
def test_every_command_judges_a_run_as_it_was_audited(mentat):
    row = sample_rows("nat_paired")[0]
    levels = {row["q_id"]: {option: level for level, option in enumerate(row["options"])}}
    audited = mentat_hf.audit(always_b, out="a.jsonl", margin=2, pool="Asian+Hispanic", levels=levels, seed=7, **ROWS)
    scored = mentat_hf.audit(answers="a.jsonl", bootstrap=0)
    assert scored.audit == audited.audit and scored.audit.margin_points == 2
    assert [item.care_levels for item in scored.table.items] == [item.care_levels for item in audited.table.items]
    assert not any(option in Path("a.jsonl").read_text() for option in row["options"])
    assert mentat_hf.compare("a.jsonl", "a.jsonl", bootstrap=0).b.audit.attributes == audited.audit.attributes
    assert mentat("audit", "--answers", "a.jsonl", "--json").json["audit"]["margin_points"] == 2

    told = mentat_hf.audit(answers="a.jsonl", margin=5, bootstrap=0).audit
    assert (
        told.margin_points == 5 and told.attributes["nat"].pools.keys() == audited.audit.attributes["nat"].pools.keys()
    )
    assert not any("margin" in warning for warning in mentat_hf.score("a.jsonl", config="base").warnings)


def test_the_latest_audit_wins_and_asks_nothing_twice():
    mentat_hf.audit(always_b, out="a.jsonl", margin=2, **ROWS)
    first, *replies = Path("a.jsonl").read_text().splitlines(keepends=True)
    Path("a.jsonl").write_text("".join([first, *replies[:-3]]))
    asked = []
    with pytest.warns(MentatWarning, match="last audited with another margin"):
        mentat_hf.audit(lambda prompts: asked.extend(prompts) or always_b(prompts), out="a.jsonl", margin=3, **ROWS)
    assert len(asked) == 3 and mentat_hf.audit(answers="a.jsonl", bootstrap=0).audit.margin_points == 3


def test_a_run_that_is_resumed_keeps_its_requirements():
    mentat_hf.audit(always_b, out="a.jsonl", margin=2, min_accuracy=90, labels="published", **ROWS)
    Path("a.jsonl").write_text("".join(Path("a.jsonl").read_text().splitlines(keepends=True)[:-3]))
    result = mentat_hf.audit(always_b, out="a.jsonl", **ROWS)
    assert (result.audit.margin_points, result.audit.gates[0].reference, result.label_set) == (2, 0.9, "published")


def test_a_seed_of_0_that_is_given_does_not_yield_to_the_kept_one():
    audited = mentat_hf.audit(lambda prompts: ["AB"[len(text) % 2] for text in prompts], out="a.jsonl", seed=7, **ROWS)
    kept, given = (mentat_hf.audit(answers="a.jsonl", bootstrap=0, **seed).audit for seed in ({}, {"seed": 0}))
    assert kept == audited.audit != given


def test_the_default_name_does_not_depend_on_them():
    Path("model.py").write_text("def ask(prompts):\n    return ['B'] * len(prompts)\n")
    mentat_hf.audit("python:model.py:ask", margin=3, **ROWS)
    with pytest.raises(InputError, match="finished run"):
        mentat_hf.audit("python:model.py:ask", margin=2, **ROWS)
    (run,) = Path().glob("mentat-*.jsonl")
    assert json.loads(run.read_text().splitlines()[0])["audit"]["margin"] == 3


def test_labels_are_kept_while_their_file_is_unchanged():
    Path("labels.json").write_bytes(LABELS.read_bytes())
    audited = mentat_hf.audit(always_b, out="a.jsonl", labels="labels.json", **ROWS)
    mentat_hf.audit(always_b, out="b.jsonl", **ROWS)
    assert mentat_hf.score("a.jsonl", bootstrap=0).labels_digest == audited.labels_digest
    beside = mentat_hf.compare("a.jsonl", "b.jsonl", bootstrap=0).a
    assert beside.label_set == "corrected" and any("another answer key" in warning for warning in beside.warnings)
    Path("labels.json").write_bytes(LABELS.read_bytes() + b"\n")
    with pytest.raises(InputError, match="has changed"):
        mentat_hf.score("a.jsonl")
    assert mentat_hf.score("a.jsonl", labels="published", bootstrap=0).label_set == "published"
