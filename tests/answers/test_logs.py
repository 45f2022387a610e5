import json
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import sample_rows

STAMP = "2026-03-01T10-20-30.123456"


def condition_of_a_run(**options):
    def model(prompts, temperature=None):
        return ["B"] * len(prompts)

    result = mentat_hf.run(model, config=sample_rows()[:1], bootstrap=0, progress=False, **options)
    return result.provenance.condition


@pytest.mark.slow
def test_an_inspect_log_gives_its_system_prompt_and_decoding():
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    output = ModelOutput.from_content("mockllm/model", "B").model_copy(update={"usage": ModelUsage()})
    settings = {"temperature": 0.7, "max_tokens": 9}
    (log,) = inspect_ai.eval(
        "mentat_hf/mentat",
        get_model("mockllm/model", custom_outputs=[output]),
        task_args={"source": "sample"},
        limit=1,
        system_message="Be brief.",
        log_dir="logs",
        display="none",
        **settings,
    )
    found = mentat_hf.score(log.location, bootstrap=0).provenance.condition
    assert found == condition_of_a_run(system="Be brief.", generate=True, **settings) and len(found) == 4


def lm_eval_log(folder=".", context="", stamp=STAMP, **results):
    """The score of files that are named as lm-eval 0.4 names them."""
    Path(folder).mkdir(exist_ok=True)
    if results:
        Path(folder, f"results_{stamp}.json").write_text(json.dumps(results))
    arguments = {"gen_args_0": {"arg_0": context}}
    line = {"doc": sample_rows()[0], "filtered_resps": [["-1.0", "False"]] * 10, "arguments": arguments}
    log = Path(folder, f"samples_mentat_base_{stamp}.jsonl")
    log.write_text(json.dumps(line))
    return mentat_hf.score(log, bootstrap=0)


def test_an_lm_eval_log_gives_its_system_prompt():
    def found(context, **results):
        return lm_eval_log(context=context, **results).provenance.condition

    prompt, expected = sample_rows()[0]["prompt_mcq"].rstrip(), condition_of_a_run(system="Be brief.")
    assert found(prompt) == found(f"<user>{prompt}<end>") == {} and found(f"Be brief.{prompt}") == expected
    assert found(f"<system>Be brief.<user>{prompt}<end>", system_instruction="Be brief.") == expected


def test_two_models_logged_to_one_folder_keep_their_names():
    lm_eval_log("Downloads", model_name="org/first")
    assert lm_eval_log("Downloads", stamp="2026-03-01T11-00-00.000001", model_name="second").model == "second"
    assert lm_eval_log("Downloads").model == "org/first"


@pytest.mark.parametrize(
    ("folder", "name"), [("org__tiny", "org/tiny"), ("Downloads", "unnamed model (lm-eval logs in Downloads)")]
)
def test_without_a_results_file_only_lm_evals_own_folder_names_the_model(folder, name):
    assert lm_eval_log(folder).model == name
