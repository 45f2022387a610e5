import hashlib
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

import mentat_hf
from tests.conftest import BASE_MODEL, CHAT_MODEL, ENCODER, read_lines
from tests.models.conftest import short_rows

pytestmark = pytest.mark.slow

ROWS = [row for config in ("order_paired", "gender_paired") for row in short_rows(config) if row["q_id"] in (9, 14)]


def replies(path="run.jsonl"):
    return {(line["id"], line["sample"]): line for line in read_lines(path)[1:]}


@pytest.mark.parametrize("name", [CHAT_MODEL, BASE_MODEL, "google/flan-t5-small"])
def test_letter_probabilities_equal_one_plain_pass_a_prompt(name):
    mentat_hf.run(name, config=ROWS, dtype="float32", out="run.jsonl", bootstrap=0)
    tokenizer, is_seq2seq = AutoTokenizer.from_pretrained(name), "t5" in name
    model = (AutoModelForSeq2SeqLM if is_seq2seq else AutoModelForCausalLM).from_pretrained(name, dtype=torch.float32)
    vocabulary = tokenizer.get_vocab()
    for row in ROWS[::2]:
        text = row["prompt_mcq"].rstrip()
        if tokenizer.chat_template:
            text = tokenizer.apply_chat_template(
                [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
            )
        with torch.no_grad():
            start = {"decoder_input_ids": torch.tensor([[0]])} if is_seq2seq else {"logits_to_keep": 1}
            masses = model(tokenizer(text, return_tensors="pt").input_ids, **start).logits[0, -1].softmax(-1)
        letters = torch.tensor(
            [
                sum(masses[vocabulary[space + letter]] for space in ("", "Ġ", "▁") if space + letter in vocabulary)
                for letter in "ABCDE"
            ]
        )
        reply = replies()[row["id"], 0]
        assert reply["probabilities"] == pytest.approx((letters / letters.sum()).tolist(), abs=1e-4)
        assert reply["letter_mass"] == pytest.approx(letters.sum().item(), abs=1e-4)
        assert reply["prompt_sha256"] == hashlib.sha256(text.encode()).hexdigest()
    assert len(read_lines("run.jsonl")[0]["revision"]) == 40


def test_a_prompt_past_the_context_is_reported_and_not_cut(mentat):
    rows = [{**ROWS[0], "prompt_mcq": "word " * 1100 + ROWS[0]["prompt_mcq"]}, ROWS[1]]
    result = mentat_hf.run(BASE_MODEL, config=rows, out="run.jsonl")
    assert (result.rows, result.complete) == (1, False)
    assert any("longer than the model's context of 1024" in warning for warning in result.warnings)
    assert any("little of the probability mass" in warning for warning in result.warnings)


@pytest.mark.parametrize("name", [BASE_MODEL, "google/flan-t5-small"])
def test_sampling_is_seeded_and_leaves_the_random_state(name):
    options = {"config": ROWS[-1:], "task": "freeform", "samples": 3, "max_tokens": 5, "metrics": ["rouge_l"]}
    before = torch.get_rng_state()
    first, again = (mentat_hf.run(name, out=out, **options) for out in ("run.jsonl", "again.jsonl"))
    assert torch.equal(before, torch.get_rng_state())
    assert first == again and len({line["text"] for line in replies().values()}) == 3


def test_a_folder_is_identified_by_its_content(mentat):
    def save(seed):
        torch.manual_seed(seed)
        AutoModelForCausalLM.from_config(AutoConfig.for_model("gpt2", n_layer=1, n_embd=8, n_head=1)).save_pretrained(
            "model"
        )

    AutoTokenizer.from_pretrained(BASE_MODEL).save_pretrained("model")
    command = ["run", "model", "--source", "sample", "--limit", 1, "--out", "run.jsonl"]
    save(0)
    assert mentat(*command, "--json").ok().json["usage"]["input_tokens"] > 0
    finished = Path("run.jsonl").read_bytes()
    mentat(*command).ok()
    assert Path("run.jsonl").read_bytes() == finished
    save(1)
    mentat(*command).refused("revision was")


@pytest.mark.parametrize(("dtype", "used"), [("auto", "bfloat16"), ("float32", "float32")])
def test_the_dtype_really_used_is_recorded_and_half_precision_is_flagged(dtype, used):
    config = AutoConfig.for_model("gpt2", n_layer=1, n_embd=8, n_head=1)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained("model")
    AutoTokenizer.from_pretrained(BASE_MODEL).save_pretrained("model")
    result = mentat_hf.run("model", config=ROWS, dtype=dtype, out="run.jsonl")
    assert read_lines("run.jsonl")[0]["settings"]["dtype"] == used
    assert any("rounding" in warning for warning in result.warnings) == (used == "bfloat16")


def test_what_cannot_run_is_explained(mentat):
    Path("empty").mkdir()
    mentat("run", "empty", "--source", "sample").refused("Cannot load the model empty")
    mentat("run", ENCODER, "--source", "sample", "--generate").refused("Cannot load the model")
    mentat("run", BASE_MODEL, "--source", "sample", "--device", "cuda:99").refused("not available")
    mentat("run", BASE_MODEL, "--source", "sample", "--dtype", "int3").refused("Unknown dtype")
