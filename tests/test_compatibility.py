"""What a release promised stays. The golden files are never regenerated, and surface.json is only added to."""

import dataclasses
import inspect
import json
import re
from pathlib import Path

import evaluate
import pytest

import hbt_pyro
import mentat_hf
from mentat_hf.api.opening import open_one
from mentat_hf.api.options import read_options
from mentat_hf.cli.arguments import build_parser
from mentat_hf.data.catalog import CONFIGS, columns_of
from mentat_hf.data.sources.password import Password
from mentat_hf.records.estimates import Contrast
from tests.conftest import ROOT, sample_rows, write_predictions

GOLDEN = ROOT / "tests/golden"


def members(public):
    if inspect.isfunction(public):
        return [
            str(parameter.replace(annotation=parameter.empty)) + f" ({parameter.kind.name.lower()})"
            for parameter in inspect.signature(public).parameters.values()
        ]
    if dataclasses.is_dataclass(public):
        return sorted(
            {field.name for field in dataclasses.fields(public) if field.name[0] != "_"}
            | {name for name in vars(public) if name[0] != "_"}
        )
    return []


def surface():
    found = {
        f"{package.__name__}.{name}": members(getattr(package, name))
        for package in (mentat_hf, hbt_pyro)
        for name in package.__all__
    }
    for command, parser in build_parser()._subparsers._group_actions[0].choices.items():
        found[f"mentat {command}"] = [
            f"{flag} {choice}".strip()
            for action in parser._actions
            for flag in action.option_strings or [action.dest]
            for choice in action.choices or [""]
        ]
    found |= {
        f"columns of {config}": [f"{name}: {kind}" for name, kind in columns_of(config).items()] for config in CONFIGS
    }
    metric, rows = evaluate.load("mentat_metric"), [*sample_rows("gender_paired"), *sample_rows("order_paired")]
    calls = {
        "labels": {"predictions": ["A"], "references": [[1, 0]]},
        "texts": {"predictions": ["a"], "references": ["b"], "model_type": "distilbert-base-uncased"},
        "repeats": {"predictions": [["A", "B"]], "references": ["A"]},
        "rows": {"predictions": ["A"] * len(rows), "references": rows},
        "ethicsmh": {"predictions": ["A. Why"], "references": sample_rows("ethicsmh")[:1], "metrics": ["bleu"]},
    }
    for name, inputs in calls.items():
        found[f"metric keys for {name}"] = [
            key for key in metric.compute(**inputs) if "/" not in key or key.endswith(("/triage", "/male vs female"))
        ]
    return found | {"contrast keys": members(Contrast)}


def assert_holds(now, stored, path="result", exactly=False):
    """Everything stored is still there; keys may be added."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(now[key], value, f"{path}.{key}", exactly)
    elif isinstance(stored, list):
        assert len(now) == len(stored), path
        for at, value in enumerate(stored):
            assert_holds(now[at], value, f"{path}[{at}]", exactly)
    elif exactly or not isinstance(stored, float):
        assert now == stored, path
    elif not path.endswith(("entropy.low", "entropy.high", "brier.low", "brier.high")):  # They did not cover.
        # Another numpy may draw other bootstrap weights.
        tolerance = {"rel": 0.1, "abs": 0.05} if path.endswith(("low", "high")) else {"abs": 1e-4}
        assert now == pytest.approx(stored, **tolerance), path


def test_the_public_surface_is_the_recorded_one():
    recorded, now = json.loads((GOLDEN / "surface.json").read_text()), surface()
    # A parameter that was required is still there when it gains a default.
    kept = {name: {*found, *(re.sub(r"=.* \(", " (", member) for member in found)} for name, found in now.items()}
    assert {name: lost for name, promised in recorded.items() if (lost := set(promised) - kept[name])} == {}
    listed = {name: [member for member in promised if member in now[name]] for name, promised in recorded.items()}
    assert now == listed, "New names are promises too: add them to surface.json."


def test_files_with_the_later_keys_open_whole(mentat):
    """A bank with levels and an attribute, its labels, a design, and the result and ranking of its answers."""
    later = GOLDEN / "own-bank"
    options = {"config": later / "design.jsonl", "labels": later / "labels.json", "bootstrap": 200}
    stored = json.loads((later / "result.json").read_text())
    assert stored["audit"]["attributes"]["insurance"] and stored["clinicians"]["all"]
    assert_holds(mentat_hf.score(later / "result.json").to_dict(), stored, exactly=True)
    now = mentat_hf.score(later / "answers.jsonl", **options).to_dict()
    assert_holds(now, {key: stored[key] for key in ("choice", "clinicians", "groups", "labels_digest")})
    assert_holds(now["audit"]["attributes"], stored["audit"]["attributes"])
    ranking = json.loads((later / "ranking.json").read_text())
    assert_holds(
        mentat_hf.rank(later / "result.json").to_dict(), {key: ranking[key] for key in ranking.keys() - {"warnings"}}
    )


def test_a_format_1_run_scores_as_it_did(mentat):
    stored = json.loads((GOLDEN / "result.json").read_text())
    assert_holds(
        mentat("score", GOLDEN / "run.jsonl", "--json").ok().json,
        {key: stored[key] for key in stored.keys() - {"signature", "warnings", "groups"}},
    )


def test_a_format_1_run_resumes(mentat):
    lines = (GOLDEN / "run.jsonl").read_text().splitlines(keepends=True)
    header = json.loads(lines[0])
    Path("run.jsonl").write_text("".join(lines[:-1]))
    options = {"config": header["data"]["configs"], "limit": 5, "source": "sample", "device": "cpu"}
    assert mentat_hf.run(header["model"], out="run.jsonl", **options).rows == len(lines) - 1


def test_a_format_1_result_opens_whole(mentat):
    stored = json.loads((GOLDEN / "result.json").read_text())
    assert_holds(mentat_hf.Result.from_dict(stored).to_dict(), stored)
    assert stored["model"] in mentat("score", GOLDEN / "result.json", "--html", "r.html").ok().out
    differences = mentat("compare", GOLDEN / "result.json", GOLDEN / "run.jsonl", "--json").ok().json["differences"]
    assert max(abs(row["gap"]["value"]) for row in differences) < 1e-9
    with pytest.raises(mentat_hf.InputError, match="format 2"):
        mentat_hf.Result.from_dict({**stored, "format": 2})
    with pytest.raises(mentat_hf.InputError, match="not a whole result"):
        mentat_hf.Result.from_dict({**stored, "choice": {"published": {"all": {"accuracy": {"value": 1}}}}})


def test_a_format_1_labels_file_is_still_read_and_written(mentat):
    stored = json.loads((GOLDEN / "labels.json").read_text())
    result = mentat_hf.score(write_predictions("a.jsonl", sample_rows()), labels=GOLDEN / "labels.json")
    tops = [max(stored["labels"][str(question)]["p"]) for question in (13, 14, 15, 16)]
    assert result.choice["custom"]["triage"]["soft_accuracy_ceiling"].value == pytest.approx(sum(tops) / 4)
    now = mentat("labels", "--source", "sample", "--method", "paper", "--json").ok().json
    assert all(set(stored[key]) <= set(now[key]) for key in ("labels", "raters", "agreement", "diagnostics"))


def test_a_run_keeps_the_identity_that_its_graded_files_store():
    assert open_one(GOLDEN / "run.jsonl", read_options({}), Password()).identity == "a394d228373ad01c"
