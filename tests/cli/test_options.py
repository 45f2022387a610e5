"""Options are typed, and a misspelt one is named."""

import inspect
import re
import sys
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.hub.metric_figures import compute_metric
from tests.conftest import ROOT, process

MISSPELT = {
    "audit": (["model"], "margn", "margin"),
    "bank": (["bank.csv"], "atributes", "attributes"),
    "compare": (["a.csv", "b.csv"], "colum", "column"),
    "export": (["folder"], "with_label", "with_labels"),
    "grade": (["a.csv"], "temprature", "temperature"),
    "load": ([], "splits", "split"),
    "parse_choice": (["A"], "option", "options"),
    "publish": (["org/name"], "dryrun", "dry_run"),
    "rank": (["a.csv"], "table", "tables"),
    "run": (["model"], "max_token", "max_tokens"),
    "score": (["a.csv"], "metric", "metrics"),
    "survey": (["bank.csv"], "repeat", "repeats"),
    "variants": ([], "background", "backgrounds"),
}


@pytest.mark.parametrize("name", MISSPELT)
def test_a_misspelt_keyword_is_named_with_the_nearest_option(name):
    arguments, typed, meant = MISSPELT[name]
    with pytest.raises(mentat_hf.InputError, match=rf"^Unknown option '{typed}'\. Did you mean '{meant}'\?$"):
        getattr(mentat_hf, name)(*arguments, **{typed: 3})


def test_every_public_function_refuses_a_keyword_like_none_of_its_options():
    functions = [name for name in mentat_hf.__all__ if inspect.isfunction(getattr(mentat_hf, name))]
    for name in functions:
        arguments = MISSPELT[name][0] if name in MISSPELT else []
        with pytest.raises(mentat_hf.InputError, match=r"'zzz'\. (The options are|This function takes none)"):
            getattr(mentat_hf, name)(*arguments, zzz=1)


def test_the_metric_and_the_functions_each_say_how_they_pick_labels():
    with pytest.raises(mentat_hf.InputError, match="Did you mean 'labels'"):
        mentat_hf.score("a.csv", label_set="corrected")
    with pytest.raises(mentat_hf.InputError, match="Did you mean 'bootstrap'"):
        compute_metric(["A"], [[1, 0]], boostrap=0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("margin", value) for value in (0, 100, "five", True, float("nan"))),
        *(("limit", value) for value in (0, 2.5, "all")),
        *(("temperature", value) for value in (-1, float("inf"))),
        ("min_accuracy", 0.7),
        ("seed", -1),
    ],
)
def test_a_keyword_and_its_flag_refuse_the_same_values(name, value, mentat):
    with pytest.raises(mentat_hf.InputError, match=f"^{name} is "):
        mentat_hf.audit("openai:m", **{name: value})
    mentat("audit", "openai:m", f"--{name.replace('_', '-')}={value}").refused(f"{name} is ")


@pytest.mark.parametrize("command", ["audit", "run", "grade", "compare", "rank", "bank", "survey", "export", "publish"])
def test_each_flag_is_listed_once_and_is_a_keyword(command, mentat, capsys):
    with pytest.raises(SystemExit):
        mentat(command, "--help")
    flags = re.findall(r"(?m)^  --(?:no-)?([\w-]+)", capsys.readouterr().out)
    keywords = inspect.signature(getattr(mentat_hf, command)).parameters
    assert len(flags) == len(set(flags)) > 0
    assert {flag.replace("-", "_") for flag in flags} <= {*keywords, "json", "html", "details", "full"}


@pytest.mark.parametrize("name", ["task", "samples", "metrics", "model_type", "num_layers", "rescale_with_baseline"])
def test_an_audit_refuses_options_that_would_change_nothing(name):
    with pytest.raises(mentat_hf.InputError, match=f"Unknown option '{name}'"):
        mentat_hf.audit("openai:m", **{name: 1})


@pytest.mark.slow
def test_a_type_checker_rejects_wrong_options(tmp_path):
    right = ['audit("m", margin=5, temperature=0.5)', 'run("m", dry_run=True, limit=3)']
    wrong = [
        'audit("m", margin="five")',
        'audit("m", margn=3)',
        'run("m", limit="all")',
        'score("a.csv", num_layers="two")',
        'compare("a.csv", "b.csv", labels=1)',
        'rank("a.csv", seed="one")',
        'grade("a.csv", "local", temperature="hot")',
    ]
    lines = ["from mentat_hf import audit, compare, grade, rank, run, score", *right, *wrong]
    snippet = Path(tmp_path, "snippet.py")
    snippet.write_text("\n".join(lines))
    # Our own types decide this, and reading those of torch would take a minute.
    check = 'cd "$1" && "$0" -m mypy --no-site-packages --cache-dir .mypy_cache/own "$2"'
    told = process("bash", "-c", check, sys.executable, ROOT, snippet).out
    assert {lines[int(number) - 1] for number in re.findall(r"snippet\.py:(\d+): error", told)} == set(wrong)
