"""The public dicts are what their types say."""

import json

import pytest
from pydantic import TypeAdapter

import mentat_hf
from mentat_hf.records import dicts
from tests.conftest import ROOT, sample_rows


def assert_is(declared, content):
    assert TypeAdapter(declared).validate_python(content, strict=True) == content


@pytest.mark.parametrize("task", ["choice", "freeform"])
def test_a_result_and_a_comparison(task):
    rows = sample_rows("gender_paired" if task == "choice" else "base")
    result = mentat_hf.score(["A"] * len(rows), config=rows, task=task, metrics=["bleu"], bootstrap=0)
    assert_is(dicts.ResultDict, result.to_dict())
    assert_is(dicts.ComparisonDict, mentat_hf.compare(result, result, bootstrap=0).to_dict())


def test_a_ranking_a_bank_check_and_a_dry_run(tmp_path):
    assert_is(dicts.RankingDict, mentat_hf.rank(ROOT / "tests/golden/own-bank/result.json").to_dict())
    assert_is(dicts.BankCheckDict, mentat_hf.bank(tmp_path / "bank.csv", new=True).to_dict())
    assert_is(dicts.DryRunDict, mentat_hf.run(list, source="sample", config="base", dry_run=True).to_dict())


def test_the_metric_declares_its_fixed_keys():
    surface = json.loads((ROOT / "tests/golden/surface.json").read_text())
    keys = {key for name, keys in surface.items() if name.startswith("metric keys") for key in keys if "/" not in key}
    assert {key for key in keys if not key.endswith(("_low", "_high"))} == dicts.MetricDict.__optional_keys__
