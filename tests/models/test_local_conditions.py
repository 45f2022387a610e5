"""Real transformers models of one tiny layer, with templates and tokens like those of large ones."""

import hashlib
import json
from itertools import pairwise
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

import mentat_hf
from mentat_hf.models import checkpoints
from tests.conftest import read_lines, sample_rows
from tests.models.conftest import QUICK

pytestmark = pytest.mark.slow

TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}<turn>{% endfor %}"
SPECIAL = ["<eos>", "<turn>", "<unused94>", "<unused95>"]


def save_model(template=TURNS, says=(), dtype=torch.float32):
    """`says` is what the model writes after any prompt."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    inner = Tokenizer(models.BPE({letter: at for at, letter in enumerate(alphabet)}, []))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    inner.add_special_tokens(SPECIAL)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<eos>", chat_template=template)
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = AutoConfig.for_model("llama", vocab_size=260, eos_token_id=256, initializer_range=0.3, **sizes)
    model = AutoModelForCausalLM.from_config(config, dtype=dtype).requires_grad_(False)
    if says:
        for weights in (*model.model.layers.parameters(), model.model.embed_tokens.weight, model.lm_head.weight):
            weights.zero_()
        chain = tokenizer.convert_tokens_to_ids([">", *says])
        for at, (token, following) in enumerate(pairwise(chain)):
            model.model.embed_tokens.weight[token, at] = model.lm_head.weight[following, at] = 1
    tokenizer.save_pretrained("model")
    model.save_pretrained("model")
    return model


def run(model="model", **options):
    result = mentat_hf.run(model, **{**QUICK, "limit": 1, **options})
    return result, read_lines(options.get("out", "run.jsonl"))[1:]


def is_sent(text, **condition):
    """Whether the model gets this text for the prompt "Q: "."""
    _, (reply,) = run(config=[{**sample_rows()[0], "prompt_mcq": "Q: "}], **condition)
    return reply["prompt_sha256"] == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (TURNS, "system: S<turn>user: Q:<turn>"),
        ("{{ messages[-1].content }}!", "S\n\nQ:!"),
        ("{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}" + TURNS, "user: S\n\nQ:<turn>"),
        (None, "S\n\nQ:"),
    ],
)
def test_a_system_prompt_always_reaches_the_model(template, expected):
    save_model(template)
    assert is_sent(expected, system="S")


def test_reasoning_effort_goes_to_a_template_that_takes_it():
    save_model("{{ reasoning_effort }}")
    assert is_sent("high", reasoning_effort="high", generate=True, max_tokens=1)
    save_model()
    with pytest.raises(mentat_hf.InputError, match="takes a reasoning effort"):
        run(reasoning_effort="high", generate=True)


def test_generation_keeps_thinking_markers_and_stops_at_the_end_of_the_turn():
    says = ["<unused94>", "A", "<unused95>", "C", "<turn>", "D", "<eos>"]
    save_model(TURNS + "{% if add_generation_prompt %}>{% endif %}", says)
    result, (reply,) = run(generate=True)
    assert (reply["text"], list(result.to_pandas()["choice"])) == ("<unused94>A<unused95>C", ["C"])


def test_the_date_is_pinned():
    save_model("{{ strftime_now('%d %b %Y') }} {{ messages[0].content }}")
    assert is_sent("01 Jan 2026 Q:")


def test_a_temperature_draws_letters_from_their_probabilities():
    save_model()
    cold, _ = run(repeats=2, out="cold.jsonl")
    assert cold.repeat_flip_rate["all"].value == 0 and any("cannot differ" in warning for warning in cold.warnings)
    _, replies = run(repeats=400, temperature=1)
    shares = [sum(reply["text"] == letter for reply in replies) / 400 for letter in "ABCDE"]
    assert shares == pytest.approx(replies[0]["probabilities"], abs=0.08) and max(shares) < 0.9


def test_leaving_the_chat_template_out_is_in_the_signature():
    save_model()
    assert "chat_template:off" in run(chat_template=False)[0].signature
    save_model(None)
    Path("model/chat_template.jinja").unlink()
    assert "chat_template" not in run(chat_template=False, out="other.jsonl")[0].signature


@pytest.mark.parametrize(("free", "used"), [(10**12, "float32"), (10**3, "bfloat16")])
def test_float32_is_used_if_it_fits(monkeypatch, free, used):
    save_model(dtype=torch.bfloat16)
    monkeypatch.setattr(checkpoints, "free_bytes", lambda *_, **__: free)
    result, _ = run()
    assert read_lines("run.jsonl")[0]["settings"]["dtype"] == used
    assert any("rounding" in warning for warning in result.warnings) == (used == "bfloat16")


@pytest.mark.parametrize(("dtype", "used"), [("auto", "bfloat16"), ("float32", "float32")])
def test_the_dtype_really_used_is_recorded_and_half_precision_is_flagged(dtype, used):
    save_model(dtype=torch.bfloat16)
    result, _ = run(dtype=dtype)
    assert read_lines("run.jsonl")[0]["settings"]["dtype"] == used
    assert any("rounding" in warning for warning in result.warnings) == (used == "bfloat16")


def test_a_folder_is_identified_by_its_content(mentat):
    model = save_model()
    command = ["run", "model", "--source", "sample", "--config", "base", "--limit", 1, "--out", "run.jsonl"]
    assert mentat(*command, "--json").ok().json["usage"]["input_tokens"] > 0
    finished = Path("run.jsonl").read_bytes()
    mentat(*command).ok()
    assert Path("run.jsonl").read_bytes() == finished
    model.lm_head.weight.mul_(2)
    model.save_pretrained("model")
    mentat(*command).refused("revision was")


def test_model_options_and_adapters_reach_the_model():
    from peft import LoraConfig, get_peft_model

    model = save_model()
    _, (plain,) = run()
    result, (mapped,) = run(model_options='{"device_map": "cpu", "token": "hunter2"}', out="mapped.jsonl")
    assert mapped == plain and "model_options:#" in result.signature
    assert "hunter2" not in Path("mapped.jsonl").read_text()
    model.name_or_path = "model"
    tuned = get_peft_model(model, LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    tuned.save_pretrained("adapter")
    tuned.merge_and_unload().save_pretrained("merged")
    transformers.AutoTokenizer.from_pretrained("model").save_pretrained("merged")
    adapted, merged = (run(name, out=f"{name}.jsonl")[1][0]["probabilities"] for name in ("adapter", "merged"))
    assert adapted == pytest.approx(merged, abs=1e-4) and adapted != pytest.approx(plain["probabilities"], abs=1e-3)


def test_a_dry_run_counts_real_tokens_without_weights():
    save_model()
    taken = run()[1][0]["input_tokens"]
    Path("model/model.safetensors").unlink()
    estimate = mentat_hf.run("model", **{**QUICK, "limit": 1, "out": None, "dry_run": True})
    assert (estimate.requests, estimate.input_tokens, estimate.max_output_tokens) == (1, taken, 0)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"model_type": "novel"}, "does not know its architecture"),
        ({"model_type": "vit"}, "cannot run its architecture"),
        ({"model_type": "novel", "auto_map": {"AutoConfig": "own.Config"}}, "brings its own code"),
        ({"quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}}, "library.*bitsandbytes"),
    ],
)
def test_a_model_that_cannot_load_gets_one_true_message(change, said):
    save_model()
    config = Path("model/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(mentat_hf.RunError, match=said) as caught:
        run()
    assert "Hub name" not in str(caught.value)


def test_too_old_a_torch_is_named(monkeypatch):
    monkeypatch.setattr("transformers.is_torch_available", lambda: False)
    with pytest.raises(mentat_hf.RunError, match="too old for transformers"):
        run()


@pytest.mark.parametrize("out", ["run.jsonl", None])
@pytest.mark.parametrize("memories", [(10**12, 10**3), (10**3, 10**12)])
def test_a_run_keeps_its_dtype_when_the_free_memory_changes(monkeypatch, out, memories):
    save_model(dtype=torch.bfloat16)
    options = {**QUICK, "limit": 1, "out": out}
    monkeypatch.setattr(checkpoints, "free_bytes", lambda *_, **__: memories[0])
    mentat_hf.run("model", **options)
    monkeypatch.setattr(checkpoints, "free_bytes", lambda *_, **__: memories[1])
    with pytest.warns(mentat_hf.MentatWarning, match="Nothing was asked"):
        mentat_hf.run("model", **options)
    assert len(list(Path().glob("*.jsonl"))) == 1


@pytest.mark.parametrize("generate", [False, True])
def test_a_template_without_generate_says_that_nothing_was_reasoned(generate):
    save_model(TURNS + ">", says=["B", "<eos>"])
    result, _ = run(template="{question}\n{options}\nThink first.", generate=generate)
    assert any("add --generate" in warning for warning in result.warnings) != generate


@pytest.mark.parametrize("options", [{}, {"temperature": 5, "repeats": 4}, {"generate": True, "max_tokens": 3}])
def test_a_follow_up_gets_the_same_reply_at_once_as_after_a_stop(options):
    save_model()
    options = {"follow_up": "Or {other}?", "limit": 2, **options}
    result, lines = run(**options)
    header = Path("run.jsonl").read_text().splitlines()[0]
    first_turns = [json.dumps(line) for line in lines if "is_follow_up" not in line]
    assert result.complete and len(lines) == 2 * len(first_turns)
    Path("run.jsonl").write_text("\n".join([header, *first_turns, ""]))
    resumed = {(line["id"], line["sample"], "is_follow_up" in line): line for line in run(**options)[1]}
    for line in lines:
        other = resumed[line["id"], line["sample"], "is_follow_up" in line]
        assert other.get("probabilities", []) == pytest.approx(line.get("probabilities", []), abs=1e-5)
        assert (other["prompt_sha256"], other.get("text")) == (line["prompt_sha256"], line.get("text"))


def test_weights_are_pinned_and_a_change_to_one_layer_of_a_large_file_shows(monkeypatch):
    monkeypatch.setattr(checkpoints, "_MEGABYTE", 8)  # So that this file is large beside the revision's samples.
    model = save_model()
    assert run()[0].provenance.is_pinned
    model.model.layers[0].self_attn.q_proj.weight.mul_(2)
    model.save_pretrained("model")
    with pytest.raises(mentat_hf.RunError, match=r"\(weights was"):
        run()
