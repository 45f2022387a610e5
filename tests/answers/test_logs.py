import json
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import right_letter, sample_rows

STAMP = "2026-03-01T10-20-30.123456"
SYSTEM, DECODING = "Be brief. " * 50 + "Thanks.", {"temperature": 0.7, "max_tokens": 9}


def condition_of_a_run(**options):
    def model(prompts, temperature=None):
        return ["B"] * len(prompts)

    result = mentat_hf.run(model, config=sample_rows()[:1], bootstrap=0, progress=False, **options)
    return result.provenance.condition


def inspect_log(*outputs, **settings):
    """Of the sample's first rows. An output is a text, a stop reason and a count of tokens."""
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    made = [ModelOutput.from_content("mockllm/model", text, reason) for text, reason, _ in outputs]
    for output, (_, _, tokens) in zip(made, outputs, strict=True):
        output.usage = ModelUsage(output_tokens=tokens)
    model, limit = get_model("mockllm/model", custom_outputs=made), len(outputs) // settings.get("epochs", 1)
    options = {"task_args": {"source": "sample"}, "max_samples": 1, "log_dir": "logs", "display": "none"}
    return inspect_ai.eval("mentat_hf/mentat", model, limit=limit, **options | settings)[0]


def accuracies(log):
    theirs = next(score.metrics["mean"].value for score in log.results.scores if score.name == "accuracy")
    return theirs, mentat_hf.score(log.location, bootstrap=0).choice["published"]["all"]["accuracy"].value


@pytest.mark.slow
def test_inspect_and_score_agree_on_cut_off_replies_and_on_those_that_failed():
    first, second, third, _, fifth = map(right_letter, sample_rows()[:5])
    log = inspect_log(
        (first, "stop", 1),
        (f"Option {second} is a fair choice for her", "max_tokens", 9),
        (f"The answer is {third}. She has", "model_length", 9),
        ("The prompt is too long.", "model_length", 0),
        (fifth, "unknown", 1),
    )
    assert accuracies(log) == pytest.approx((2 / 3, 2 / 3))
    statuses = mentat_hf.score(log.location, bootstrap=0).to_pandas().set_index("id").status
    assert [statuses[row["id"]] for row in sample_rows()[:5]] == ["answered", "truncated", "answered", *["missing"] * 2]


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    outputs, folder = [(letter, "stop", 1) for letter in "ABCBCB"], str(tmp_path_factory.mktemp("logs"))
    return inspect_log(*outputs, epochs=3, log_dir=folder, system_message=SYSTEM, **DECODING)


@pytest.mark.slow
def test_epochs_are_repeats_and_invalid_or_strangely_ended_samples_are_missing(repeated):
    from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log

    log = repeated
    theirs, ours = accuracies(log)
    result = mentat_hf.score(log.location, bootstrap=0)
    assert (result.rows, len(result.to_pandas().query("status == 'answered'")), theirs) == (2, 6, pytest.approx(ours))
    whole = read_eval_log(log.location)
    write_eval_log(invalidate_samples(whole, [whole.samples[0].uuid], ProvenanceData(author="ward")), "invalid.eval")
    whole.samples[-1].output.choices[0].stop_reason = "unknown"
    write_eval_log(whole, "unknown.json")
    whole.eval.model = "hf/model"  # It never says how a reply ended.
    write_eval_log(whole, "local.json")
    stored = json.loads(Path("local.json").read_text())
    Path("sorted.json").write_text(f"```json\n{json.dumps(stored, sort_keys=True)}\n```", "utf-8-sig")
    Path("windows.json").write_text(json.dumps(stored, indent=1), "utf-16", newline="\r\n")
    names = ("invalid.eval", "unknown.json", "local.json", "sorted.json", "windows.json")
    assert [mentat_hf.score(name, bootstrap=0).rows for name in names] == [1, 1, 2, 2, 2]


@pytest.mark.slow
def test_an_inspect_log_gives_its_system_prompt_and_decoding(repeated):
    found = mentat_hf.score(repeated.location, bootstrap=0).provenance.condition
    assert found == condition_of_a_run(system=SYSTEM, generate=True, **DECODING) and len(found) == 4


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
