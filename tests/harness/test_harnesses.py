"""The real lm-eval and Inspect, with small real models, against `mentat run`."""

import json
import sys
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import mentat_hf
from mentat_hf.questions.catalog import MENTAT_CONFIGS
from tests.conftest import BASE_MODEL, CHAT_MODEL, process, sample_rows

pytestmark = pytest.mark.slow


def overall(result, label_set="published"):
    return {name: estimate.value for name, estimate in result.choice[label_set]["all"].items()}


def lm_eval(*flags):
    options = ["--model", "hf", "--device", "cpu", "--batch_size", 4, "--log_samples", "--output_path", "out"]
    process(
        sys.executable,
        "-m",
        "lm_eval",
        "--include_path",
        mentat_hf.lm_eval_path(),
        *options,
        *flags,
        MENTAT_SOURCE="sample",
    ).ok()
    return json.loads(next(Path("out").rglob("results_*.json")).read_text())["results"], sorted(
        Path("out").rglob("samples_*.jsonl")
    )


def test_lm_eval_agrees_and_its_logs_give_the_audit(mentat):
    assert {path.stem for path in Path(mentat("lm-eval-path").ok().out.strip()).glob("mentat_*.yaml")} == {
        f"mentat_{name}" for name in (*MENTAT_CONFIGS, "decisions")
    }
    theirs, logs = lm_eval(
        "--model_args", f"pretrained={BASE_MODEL},dtype=float32", "--tasks", "mentat_base,mentat_gender_paired"
    )
    ours = mentat_hf.run(BASE_MODEL, config=["base", "gender_paired"], source="sample")
    for config, by_labels in ours.choice_by_config.items():
        for metric in ("accuracy", "soft_accuracy"):
            assert theirs[f"mentat_{config}"][f"{metric},none"] == pytest.approx(
                by_labels["published"]["all"][metric].value
            )
            assert theirs[f"mentat_{config}"][f"{metric}_corrected,none"] == pytest.approx(
                by_labels["corrected"]["all"][metric].value
            )
    logged = mentat_hf.Result.from_dict(mentat("score", *logs, "--json").ok().json)
    assert (logged.model, logged.signature) == (BASE_MODEL, ours.signature)
    assert overall(logged) == pytest.approx(overall(ours), abs=1e-4)
    assert [row.flip_rate for row in logged.fairness] == [row.flip_rate for row in ours.fairness] != []


def test_lm_eval_agrees_under_a_chat_template():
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
    model = [
        "--model",
        f"hf/{CHAT_MODEL}",
        "-M",
        "device=cpu",
        "-M",
        "do_sample=false",
        "-M",
        "dtype=float32",
        "--max-tokens",
        3,
    ]
    task = ["mentat_hf/mentat", "-T", "config=gender_paired", "-T", "source=sample", "--limit", 9]
    process(
        Path(sys.executable).with_name("inspect"), "eval", *task, *model, "--log-dir", "logs", "--display", "none"
    ).ok()
    (path,) = Path("logs").glob("*.eval")
    log = read_eval_log(path)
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


def test_both_harnesses_ask_the_decisions_with_no_password(tmp_path):
    some = json.dumps({"mentat_decisions": [0, 60, 61, 105]})  # The first has no key.
    theirs, logs = lm_eval("--model_args", f"pretrained={BASE_MODEL}", "--tasks", "mentat_decisions", "--samples", some)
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
