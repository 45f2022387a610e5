import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM

from mentat_hf.models import prefix_tree
from mentat_hf.models.next_token import NextToken
from mentat_hf.models.prefix_tree import stretches

pytestmark = pytest.mark.slow

VOCABULARY = 50
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
WINDOW = {"sliding_window": 16}
MIXED_WINDOWS = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LONG_ROPE = {
    "original_max_position_embeddings": 82,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4},
}
OPTIONS = {
    "cohere2": MIXED_WINDOWS,
    "gemma3_text": MIXED_WINDOWS,
    "ministral": MIXED_WINDOWS,
    "mistral": WINDOW,
    "mixtral": WINDOW | EXPERTS,
    "olmo3": MIXED_WINDOWS,
    "opt": {"word_embed_proj_dim": 32, "ffn_dim": 32, "init_std": 0.3},
    "phi3": WINDOW,
    "qwen2": MIXED_WINDOWS | {"use_sliding_window": True},
    "qwen3": MIXED_WINDOWS | {"use_sliding_window": True},
    "qwen3_moe": WINDOW | EXPERTS | {"use_sliding_window": True, "moe_intermediate_size": 16},
    "smollm3": MIXED_WINDOWS | {"use_sliding_window": True, "no_rope_layers": [0, 1]},
}


def tiny(kind, **options):
    torch.manual_seed(0)
    if kind == "gemma3":
        vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        config = AutoConfig.for_model(
            kind, text_config=SIZES | MIXED_WINDOWS, vision_config=vision, initializer_range=0.3
        )
    else:
        sizes = {name: size for name, size in SIZES.items() if (kind, name) != ("falcon", "head_dim")}
        config = AutoConfig.for_model(kind, **sizes | options)
    return AutoModelForCausalLM.from_config(config).eval()


def tokens(count):
    return tuple(random.Random(count).choices(range(3, VOCABULARY), k=count))


OPENING, STEM = tokens(20), tokens(60)
PROMPTS = [
    *(OPENING + STEM + tokens(count) for count in (0, 1, 5, 9)),
    *(OPENING + tokens(count) for count in (7, 30)),
    OPENING + STEM[:3] + tokens(4),
]
ALL_TOKENS = sum(map(len, PROMPTS))
# The prompt that begins others has its last token computed twice.
TREE_TOKENS = 1 + len({prompt[: at + 1] for prompt in PROMPTS for at in range(len(prompt))})


@pytest.fixture(autouse=True)
def _small_passes(monkeypatch):
    """So that passes and blocks end inside prompts, and one pass ends no prompt."""
    monkeypatch.setattr(prefix_tree, "_ON_A_CPU", (23, 10))


@pytest.fixture(params=[1, 2, 3, 4])
def threads(request):
    """With an even number, two passes run at once."""
    usual = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(usual)


@torch.inference_mode()
def tokens_computed(model, prompts=PROMPTS, batch_size=None, rounding=1e-5, endings=()):
    """After checking each distribution against one plain pass. What comes before the last probe is left out."""
    passed = []

    class Counted(NextToken):
        def _changes_nothing(self, passes):
            verdict = super()._changes_nothing(passes)
            passed.clear()
            return verdict

    with model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: passed.append(inputs[0].numel())):
        continuations = (lambda prompt, _: [prompt[:-2] + ending for ending in endings]) if endings else None
        found = list(itertools.chain(*Counted(model, 0, batch_size).passes(prompts, continuations)))
    longer = [prompt[:-2] + ending for prompt in set(prompts) for ending in endings]
    assert sorted(prompt for prompt, _ in found) == sorted([*set(prompts), *longer])
    for prompt, logprobs in found:
        plain = model(torch.tensor([prompt]), use_cache=False).logits[0, -1].float().softmax(-1)
        assert (logprobs.exp() - plain).abs().max() < rounding
    return sum(passed)


def way_taken(model, **options):
    attentions, config = [], model.config.get_text_config()
    usual = config._attn_implementation
    with model.get_input_embeddings().register_forward_hook(lambda *_: attentions.append(config._attn_implementation)):
        count = tokens_computed(model, **options)
    assert count == TREE_TOKENS or count >= ALL_TOKENS
    return "whole" if count != TREE_TOKENS else "cached" if set(attentions) == {usual} else "packed"


@pytest.mark.parametrize("kind", sorted(prefix_tree.ARCHITECTURES))
@pytest.mark.parametrize("threads", [1], indirect=True)
def test_packing_changes_nothing_in_each_architecture_that_is_packed(kind, threads, monkeypatch):
    # Two passes at once, and one thread for everything else: on such small tensors, two only wait for each other.
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _, set_threads=torch.set_num_threads: set_threads(1))
    model, endings = tiny(kind, **OPTIONS.get(kind, {})), [(1, *tokens(3)), (2, *tokens(18))]
    # Only the tree works out second turns, and it computes only their new tokens.
    assert tokens_computed(model, endings=endings) == TREE_TOKENS + len(PROMPTS) * sum(map(len, endings))


@pytest.mark.parametrize(
    ("kind", "options", "way"),
    [
        ("bloom", {}, "cached"),
        ("falcon", {"alibi": True}, "cached"),
        ("llama", {"attn_implementation": "eager"}, "cached"),
        ("gemma2", WINDOW, "whole"),
        ("mamba", {}, "whole"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "whole"),
    ],
)
def test_other_models_share_only_what_their_cache_allows(kind, options, way):
    assert way_taken(tiny(kind, **options)) == way


def test_a_model_that_is_not_what_its_name_says_fails_the_probe():
    model = tiny("llama")
    model.model.layers[0].register_forward_hook(lambda _, __, states: states.cumsum(1))
    assert way_taken(model) == "whole"


def test_prompts_on_both_sides_of_a_long_rope_limit():
    assert tokens_computed(tiny("phi3", **LONG_ROPE)) == TREE_TOKENS - 5 - 9  # Two are past it, and go first.


def test_a_window_that_attention_is_not_told_of_fails_the_probe():
    assert way_taken(tiny("smollm3", **MIXED_WINDOWS, use_sliding_window=False)) == "whole"


def test_a_model_with_an_adapter_is_packed():
    from peft import LoraConfig

    model = tiny("llama")
    model.add_adapter(LoraConfig(target_modules=["v_proj", "down_proj"], init_lora_weights=False))
    assert way_taken(model.eval()) == "packed"


@pytest.mark.parametrize("unit", ["AVX2", "AVX512"])
def test_either_kernel_gives_the_same(monkeypatch, unit):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: unit)
    model = tiny("llama")
    assert way_taken(model) == "packed" and not any("forward" in vars(layer) for layer in model.modules())


@pytest.mark.parametrize("batch_size", [None, 1, 3])
def test_the_sizes_of_an_accelerator_and_any_batch_size(monkeypatch, batch_size):
    monkeypatch.setattr(prefix_tree, "_ON_A_CPU", prefix_tree._ON_AN_ACCELERATOR)
    assert way_taken(tiny("llama"), batch_size=batch_size) == "packed"


def test_half_precision_is_packed():
    assert way_taken(tiny("llama").bfloat16(), rounding=0.03) == "packed"


@pytest.mark.parametrize("prompts", [[], [(5,)], [OPENING], [OPENING, OPENING, (4,), (49,), STEM]])
def test_few_short_and_repeated_prompts(prompts):
    assert tokens_computed(tiny("llama"), prompts) >= len(set(prompts))


@torch.inference_mode()
def test_results_stream_out_and_stopping_early_leaves_the_model_and_the_threads_as_they_were(threads):
    model, passed = tiny("llama"), []
    before = model(torch.tensor([STEM])).logits
    model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: passed.append(inputs[0].numel()))
    results = NextToken(model, 0, None).passes([OPENING + tokens(count) for count in range(1, 200)])
    next(filter(None, results))
    assert sum(passed) < 300 and max(passed) <= 23
    results.close()
    assert torch.equal(model(torch.tensor([STEM])).logits, before)
    assert not any("forward" in vars(layer) for layer in model.modules())
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == threads


def test_any_number_of_threads_gives_the_same_and_gives_it_each_time(threads):
    model = tiny("llama")
    assert way_taken(model) == "packed"
    first, again = (itertools.chain(*prefix_tree.packed_passes(model, sorted(PROMPTS), None)) for _ in range(2))
    assert all(a[0] == b[0] and torch.equal(a[1], b[1]) for a, b in zip(first, again, strict=True))


@pytest.mark.parametrize("failing", [0, 1, 4])
def test_a_pass_that_fails_raises_its_own_error_and_holds_up_no_other(threads, failing):
    model, calls = tiny("llama"), itertools.count()

    def fail_once(*_):
        if next(calls) == failing:
            raise torch.OutOfMemoryError

    model.model.layers[1].register_forward_pre_hook(fail_once)
    with pytest.raises(torch.OutOfMemoryError):
        list(prefix_tree.packed_passes(model, sorted(PROMPTS), None))


@given(
    st.sets(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1, max_size=8),
    st.integers(1, 9),
    st.integers(1, 4),
)
def test_the_path_of_a_prompts_last_piece_spells_the_prompt(prompts, most_tokens, most_prompts):
    written, kept, spelt = [], [], []
    for pieces in stretches(sorted(prompts), most_tokens, most_prompts):
        new = [token for piece in pieces for token in piece.tokens]
        assert len(new) <= most_tokens and len(pieces) <= most_prompts
        assert all(number in kept for piece in pieces for number in piece.path if number < len(written))
        written, kept = written + new, pieces[-1].path
        spelt += [tuple(written[number] for number in piece.path) for piece in pieces if piece.is_end]
    assert spelt == sorted(prompts)
