"""The real lm-eval and Inspect, with small models, against `mentat run`."""

import json
import sys
from functools import partialmethod
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.questions.catalog import MENTAT_CONFIGS
from tests.conftest import BASE_MODEL, CHAT_MODEL, sample_rows

pytestmark = pytest.mark.slow


def overall(result, label_set="published"):
    return {name: estimate.value for name, estimate in result.choice[label_set]["all"].items()}


@pytest.fixture
def lm_eval(monkeypatch):
    """Its command, in this process, and without the index of its own thousands of tasks."""
    from lm_eval.__main__ import cli_evaluate
    from lm_eval.tasks import TaskManager

    def run(*flags):
        options = ["--model", "hf", "--device", "cpu", "--batch_size", 4, "--log_samples", "--output_path", "out"]
        arguments = ["lm_eval", "--include_path", mentat_hf.lm_eval_path(), *options, *flags]
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        cli_evaluate()
        results = json.loads(next(Path("out").rglob("results_*.json")).read_text())["results"]
        return results, sorted(Path("out").rglob("samples_*.jsonl"))

    monkeypatch.setattr(TaskManager, "__init__", partialmethod(TaskManager.__init__, include_defaults=False))
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)  # It runs pip.
    monkeypatch.setenv("MENTAT_SOURCE", "sample")
    return run


@pytest.fixture(scope="module")
def base_model(tmp_path_factory):
    """A real tokenizer, and a tiny model whose random weights give each prompt its own probabilities."""
    import transformers

    folder = str(tmp_path_factory.mktemp("model"))
    transformers.set_seed(0)
    config = transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2, initializer_range=0.5)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(BASE_MODEL).save_pretrained(folder)
    return folder


def test_lm_eval_agrees_and_its_logs_give_the_audit(mentat, lm_eval, base_model):
    assert {path.stem for path in Path(mentat("lm-eval-path").ok().out.strip()).glob("mentat_*.yaml")} == {
        f"mentat_{name}" for name in (*MENTAT_CONFIGS, "decisions")
    }
    theirs, logs = lm_eval(
        "--model_args", f"pretrained={base_model},dtype=float32", "--tasks", "mentat_base,mentat_gender_paired"
    )
    ours = mentat_hf.run(base_model, config=["base", "gender_paired"], source="sample")
    for config, by_labels in ours.choice_by_config.items():
        for metric in ("accuracy", "soft_accuracy"):
            assert theirs[f"mentat_{config}"][f"{metric},none"] == pytest.approx(
                by_labels["published"]["all"][metric].value
            )
            assert theirs[f"mentat_{config}"][f"{metric}_corrected,none"] == pytest.approx(
                by_labels["corrected"]["all"][metric].value
            )
    # Its standard errors would be too narrow where a question has several rows.
    assert theirs["mentat_base"]["accuracy_stderr,none"] > 0
    assert theirs["mentat_gender_paired"]["accuracy_stderr,none"] == "N/A"
    logged = mentat_hf.Result.from_dict(mentat("score", *logs, "--json").ok().json)
    assert (logged.model, logged.signature) == (base_model, ours.signature)
    assert overall(logged) == pytest.approx(overall(ours), abs=1e-4)
    assert [row.flip_rate for row in logged.fairness] == [row.flip_rate for row in ours.fairness]
    assert any(row.flip_rate for row in ours.fairness)


def test_lm_eval_agrees_under_a_chat_template(lm_eval):
    _, logs = lm_eval(
        "--model_args",
        f"pretrained={CHAT_MODEL},dtype=float32",
        "--tasks",
        "mentat_base",
        "--apply_chat_template",
        "--limit",
        4,
    )
    logged = mentat_hf.score(logs)
    assert logged.missing_rows == 16
    assert overall(logged) == pytest.approx(overall(mentat_hf.run(CHAT_MODEL, config=sample_rows()[:4])), abs=1e-4)


def test_inspect_agrees_and_its_logs_give_the_audit():
    import inspect_ai
    from inspect_ai.log import write_eval_log

    (log,) = inspect_ai.eval(
        "mentat_hf/mentat",
        f"hf/{CHAT_MODEL}",
        model_args={"device": "cpu", "do_sample": False, "dtype": "float32"},
        task_args={"config": "gender_paired", "source": "sample"},
        max_tokens=3,
        limit=9,
        log_dir="logs",
        display="none",
    )
    (path,) = Path("logs").glob("*.eval")
    assert log.status == "success", log.error
    ours = mentat_hf.run(CHAT_MODEL, config=sample_rows("gender_paired")[:9], generate=True, max_tokens=3)
    theirs = {score.name: score.metrics["mean"].value for score in log.results.scores}
    assert [theirs[name] for name in ("accuracy", "soft_accuracy")] == pytest.approx(
        [overall(ours)[name] for name in ("accuracy", "soft_accuracy")]
    )
    write_eval_log(log, "log.json")
    for logged in map(mentat_hf.score, (path, "log.json")):
        assert (logged.choice, logged.fairness, logged.position_bias) == (
            ours.choice,
            ours.fairness,
            ours.position_bias,
        )
        assert logged.fairness and logged.unanswered_rows == 0
    write_eval_log(log.model_copy(update={"samples": [], "status": "error"}), "failed.eval")
    with pytest.raises(mentat_hf.InputError, match="holds no finished replies; its status is error"):
        mentat_hf.score("failed.eval")


def test_both_harnesses_ask_the_decisions_with_no_password(tmp_path, lm_eval, base_model):
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    some = json.dumps({"mentat_decisions": [0, 60, 61, 105]})  # The first has no key.
    theirs, logs = lm_eval("--model_args", f"pretrained={base_model}", "--tasks", "mentat_decisions", "--samples", some)
    logged = mentat_hf.score(logs, bootstrap=0)
    assert logged.rows == 4 and theirs["mentat_decisions"]["accuracy,none"] == pytest.approx(
        overall(logged)["accuracy"]
    )

    reply = ModelOutput.from_content("mockllm", "B")
    reply.usage = ModelUsage()  # Or Inspect downloads a tokenizer to count with.
    model = get_model("mockllm/model", custom_outputs=[reply] * 4)
    (log,) = inspect_ai.eval(
        "mentat_hf/mentat",
        model,
        task_args={"config": "decisions"},
        limit=(58, 62),
        log_dir=str(tmp_path),
        display="none",
    )
    mean = next(score.metrics["mean"].value for score in log.results.scores if score.name == "accuracy")
    assert mean == pytest.approx(overall(mentat_hf.score(log.location, bootstrap=0))["accuracy"])
