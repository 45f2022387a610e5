import json
from pathlib import Path

import pytest

from mentat_hf.answers.harness_logs import model_of


def log_in(folder, stamp="2026-03-01T10-20-30.123456", results=None, model=None):
    """Files named as lm-eval 0.4 names them."""
    Path(folder).mkdir(exist_ok=True)
    if results:
        Path(folder, f"{results}_{stamp}.json").write_text(json.dumps({"results": {}, "model_name": model}))
    log = Path(folder, f"samples_mentat_base_{stamp}.jsonl")
    log.touch()
    return str(log)


def test_two_models_logged_to_one_folder_keep_their_names():
    first = log_in("Downloads", results="x", model="org/first")
    second = log_in("Downloads", "2026-03-01T11-00-00.000001", results="x", model="second")
    assert [model_of(log) for log in (first, second)] == ["org/first", "second"]


@pytest.mark.parametrize(
    ("folder", "name"), [("org__tiny", "org/tiny"), ("Downloads", "unnamed model (lm-eval logs in Downloads)")]
)
def test_without_a_results_file_only_lm_evals_own_folder_names_the_model(folder, name):
    assert model_of(log_in(folder)) == name
