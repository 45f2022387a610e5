import hashlib
from functools import cache
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

import mentat_hf
from mentat_hf.models.checkpoints import Checkpoint
from mentat_hf.models.settings import ModelSpec
from tests.conftest import BASE_MODEL, CHAT_MODEL, ENCODER, read_lines
from tests.models.conftest import short_rows

pytestmark = pytest.mark.slow

ROWS = [
    *[row for row in short_rows("order_paired") if row["q_id"] == 9][:2],
    *[row for row in short_rows("gender_paired") if row["q_id"] == 14][:2],
]


@pytest.fixture(scope="module", autouse=True)
def _each_model_is_loaded_once():
    with pytest.MonkeyPatch.context() as patch:
        for kind in (AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer):
            patch.setattr(kind, "from_pretrained", cache(kind.from_pretrained))
        yield


def replies(path="run.jsonl"):
    return {(line["id"], line["sample"]): line for line in read_lines(path)[1:]}


@pytest.mark.parametrize("name", [CHAT_MODEL, BASE_MODEL, "google/flan-t5-small"])
def test_letter_probabilities_equal_one_plain_pass_a_prompt(name):
    mentat_hf.run(name, config=ROWS, dtype="float32", out="run.jsonl", bootstrap=0)
    checkpoint, is_seq2seq = Checkpoint(ModelSpec(name, dtype="float32")), "t5" in name
    tokenizer, model = checkpoint.tokenizer, checkpoint.model
    assert model.dtype == torch.float32
    vocabulary = tokenizer.get_vocab()
    for row in ROWS:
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
    options = {"config": ROWS[-1:], "task": "freeform", "samples": 3, "max_tokens": 3, "metrics": ["rouge_l"]}
    before = torch.get_rng_state()
    first, again = (mentat_hf.run(name, out=out, **options) for out in ("run.jsonl", "again.jsonl"))
    assert torch.equal(before, torch.get_rng_state())
    assert first == again and len({line["text"] for line in replies().values()}) == 3


def test_what_cannot_run_is_explained(mentat):
    Path("empty").mkdir()
    mentat("run", "empty", "--source", "sample").refused("Cannot load the model empty")
    mentat("run", ENCODER, "--source", "sample", "--generate").refused("Cannot load the model")
    mentat("run", BASE_MODEL, "--source", "sample", "--device", "cuda:99").refused("not available")
    mentat("run", BASE_MODEL, "--source", "sample", "--dtype", "int3").refused("Unknown dtype")
