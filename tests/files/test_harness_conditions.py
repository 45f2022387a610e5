import json
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import mentat_hf
from mentat_hf.hub.inspect_tasks import mentat
from tests.conftest import sample_rows

pytestmark = pytest.mark.slow


def condition_of_a_run(**options):
    def model(prompts, temperature=None):
        return ["B"] * len(prompts)

    result = mentat_hf.run(model, config=sample_rows()[:1], bootstrap=0, progress=False, **options)
    return result.provenance.condition


def test_an_inspect_log_gives_its_system_prompt_and_decoding():
    output = ModelOutput.from_content("mockllm/model", "B").model_copy(update={"usage": ModelUsage()})
    settings = {"temperature": 0.7, "max_tokens": 9}
    (log,) = inspect_ai.eval(
        mentat(source="sample"),
        get_model("mockllm/model", custom_outputs=[output]),
        limit=1,
        system_message="Be brief.",
        log_dir="logs",
        display="none",
        **settings,
    )
    found = mentat_hf.score(log.location, bootstrap=0).provenance.condition
    assert found == condition_of_a_run(system="Be brief.", generate=True, **settings) and len(found) == 4


def test_an_lm_eval_log_gives_its_system_prompt():
    row, stamp = sample_rows()[0], "2026-03-01T10-20-30.123456"

    def found(context):
        line = {"doc": row, "filtered_resps": [["-1.0", "False"]] * 10, "arguments": {"gen_args_0": {"arg_0": context}}}
        Path(f"samples_{stamp}.jsonl").write_text(json.dumps(line))
        return mentat_hf.score(f"samples_{stamp}.jsonl", bootstrap=0).provenance.condition

    prompt, expected = row["prompt_mcq"].rstrip(), condition_of_a_run(system="Be brief.")
    assert found(prompt) == found(f"<user>{prompt}<end>") == {} and found(f"Be brief.{prompt}") == expected
    Path(f"results_{stamp}.json").write_text('{"system_instruction": "Be brief."}')
    assert found(f"<system>Be brief.<user>{prompt}<end>") == expected
