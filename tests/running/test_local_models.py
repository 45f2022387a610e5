import hashlib
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

import mentat_hf
from mentat_hf.running.backends.next_token import NextToken
from tests.conftest import BASE_MODEL, CHAT_MODEL, ENCODER, read_lines, sample_rows

ROWS = [row for config in ("order_paired", "gender_paired") for row in sample_rows(config) if row["q_id"] in (9, 14)]


def replies(path="run.jsonl"):
    return {(line["id"], line["sample"]): line for line in read_lines(path)[1:]}


@pytest.mark.parametrize("name", [CHAT_MODEL, BASE_MODEL, "google/flan-t5-small"])
def test_letter_probabilities_equal_one_plain_pass_a_prompt(name):
    mentat_hf.run(name, config=ROWS, dtype="float32", out="run.jsonl")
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
            start = {"decoder_input_ids": torch.tensor([[0]])} if is_seq2seq else {}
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


@pytest.mark.parametrize(
    ("kind", "options", "shares"),
    [
        ("llama", {}, True),
        ("gpt_neox", {}, True),
        ("opt", {"word_embed_proj_dim": 32, "ffn_dim": 32}, True),
        ("bloom", {}, True),
        ("mistral", {"sliding_window": 16}, False),
        ("mamba", {}, False),
    ],
)
def test_shared_prefixes_change_nothing_in_any_architecture(kind, options, shares):
    torch.manual_seed(0)
    sizes = {
        "vocab_size": 50,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 4,
    }
    model = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(kind, initializer_range=0.3, **sizes, **options)
    ).eval()

    def tokens(count):
        return tuple(torch.randint(3, 50, (count,)).tolist())

    opening, stem = tokens(20), tokens(60)
    prompts = [
        opening + stem,
        opening + stem + tokens(1),
        *(opening + stem + tokens(count) for count in (5, 9)),
        opening + tokens(7),
        opening + tokens(30),
    ]
    passed = []
    hook = model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: passed.append(inputs[0].numel()))
    with torch.inference_mode():
        found = dict(NextToken(model, 0, None, range(50)).distributions(prompts))
        hook.remove()
        for prompt in prompts:
            assert torch.allclose(
                found[prompt].exp(), model(torch.tensor([prompt])).logits[0, -1].softmax(-1), atol=1e-4
            )
    assert (sum(passed) < 0.6 * sum(map(len, prompts))) == shares


def test_a_prompt_past_the_context_is_reported_and_not_cut(mentat):
    rows = [{**ROWS[0], "prompt_mcq": "word " * 1100 + ROWS[0]["prompt_mcq"]}, ROWS[1]]
    result = mentat_hf.run(BASE_MODEL, config=rows, out="run.jsonl")
    assert (result.rows, result.complete) == (1, False)
    assert any("longer than the model's context of 1024" in warning for warning in result.warnings)
    assert any("little of the probability mass" in warning for warning in result.warnings)


@pytest.mark.parametrize("name", [BASE_MODEL, "google/flan-t5-small"])
def test_sampling_is_seeded_and_leaves_the_random_state(name):
    options = {"config": ROWS[-1:], "task": "freeform", "samples": 3, "max_tokens": 8, "metrics": ["rouge_l"]}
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
    assert "input tokens" in mentat(*command).ok().out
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
