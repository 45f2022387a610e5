"""The prefix tree as one unpadded sequence, in passes in which each token sees only its own ancestors.

Every shared prefix is computed once, and only one prompt's keys and values are kept between passes.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from queue import SimpleQueue
from threading import Event
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from mentat_hf.models.next_token.cpu import in_lanes, lanes_on, multiplying_by_onednn
from mentat_hf.models.next_token.tree import (
    Continuations,
    Pass,
    Stretch,
    Tokens,
    ancestors,
    common_length,
    paths,
    stretches,
    tree_size,
)

# In these, tokens meet only in softmax attention and positions come only from `position_ids`. Each is tested.
ARCHITECTURES = frozenset({
    "cohere", "cohere2", "gemma", "gemma3", "gemma3_text", "glm4", "gpt2", "gpt_neox", "granite", "llama", "ministral",
    "mistral", "mixtral", "olmo", "olmo2", "olmo3", "opt", "phi", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3",
    "stablelm",
})  # fmt: skip
# Tokens in a pass, and in one call of attention. Small calls waste less on masked pairs; large ones keep a GPU busy.
_ON_A_CPU = 512, 64
_ON_AN_ACCELERATOR = 8192, 1024
_MOST_PROMPTS = 128  # In a pass, since each takes a whole vocabulary of logits.
_ATTENTION = "mentat_prefix_tree"


Handover = SimpleQueue[torch.Tensor | None]
"""The keys and values of a pass's last prompt, stacked, layer after layer. None once the pass is over."""


class _Block:
    """Tokens that attend in one call: to one another, and to those before the first of them in its prompt."""

    def __init__(self, positions: list[int], device: torch.device) -> None:
        self.earlier = positions[0]
        self._positions = torch.tensor([*range(self.earlier), *positions], device=device)
        self._ancestors = ancestors(self._positions, self.earlier)
        is_one_prompt = positions == list(range(self.earlier, self.earlier + len(positions)))
        self.last_prompt = slice(None) if is_one_prompt else self._ancestors[-1].nonzero()[:, 0]
        self._masks: dict[int | None, torch.Tensor] = {}

    def mask(self, window: int | None, dtype: torch.dtype) -> torch.Tensor:
        if window not in self._masks:
            seen = self._ancestors
            if window:
                seen = seen & (self._positions[self.earlier :, None] - self._positions < window)
            self._masks[window] = torch.zeros_like(seen, dtype=dtype).masked_fill_(~seen, -torch.inf)
        return self._masks[window]

    def attend(self, query: torch.Tensor, seen: torch.Tensor, scale: float | None, window: int | None) -> torch.Tensor:
        # Query heads that share a key head form the batch, so that the keys need no copy for each.
        grouped = query[0].unflatten(0, (seen.shape[1], -1)).transpose(0, 1)
        keys, values = (part.expand(len(grouped), -1, -1, -1) for part in seen)
        output = scaled_dot_product_attention(grouped, keys, values, self.mask(window, query.dtype), scale=scale)
        return output.permute(2, 1, 0, 3)


class TreeAttention:
    """For one pass. The next can run at the same time, since it needs only the same layer of this one."""

    def __init__(
        self, positions: list[int], block_tokens: int, device: torch.device, before: Handover | None, stop: Event
    ) -> None:
        self._block_tokens, self._before, self._stop = block_tokens, before, stop
        self._positions, self._device = positions, device
        self.handover: Handover = SimpleQueue()
        self.layers: list[torch.Tensor] | None = None
        """If it is a list, it gets each layer's keys and values: of the tokens before the pass, then of the pass."""

    @cached_property
    def _blocks(self) -> list[_Block]:
        starts = range(0, len(self._positions), self._block_tokens)
        return [_Block(self._positions[start : start + self._block_tokens], self._device) for start in starts]

    def attend(self, queries: torch.Tensor, new: torch.Tensor, scale: float | None, window: int | None) -> torch.Tensor:
        """Tensors are indexed by head, token and feature, after one leading index."""
        kept, outputs = self._before.get() if self._before else new, []
        if kept is None or self._stop.is_set():
            raise CancelledError
        if self.layers is not None:
            self.layers.append(torch.cat([kept[:, :, : self._positions[0]], new], 2))
        parts = zip(self._blocks, queries.split(self._block_tokens, 2), new.split(self._block_tokens, 2), strict=True)
        for block, query, block_states in parts:
            seen = torch.cat([kept[:, :, : block.earlier], block_states], 2)
            kept = seen[:, :, block.last_prompt]
            outputs.append(block.attend(query, seen, scale, window))
        self.handover.put(kept)
        return torch.cat(outputs).flatten(1, 2)[None]


class _Branch(NamedTuple):
    """A prompt that goes on from one of a finished pass."""

    prompt: Tokens
    shared: list[int]
    """Where its first tokens are among that pass's keys and values."""


class BranchAttention:
    """For a pass of branches, each of which sees its shared tokens and itself."""

    def __init__(self, branches: Sequence[_Branch], layers: list[torch.Tensor], device: torch.device) -> None:
        self._layers = iter(layers)
        self._shared = [torch.tensor(branch.shared, dtype=torch.long, device=device) for branch in branches]
        self._blocks = [_Block(list(range(len(shared), len(prompt))), device) for prompt, shared in branches]
        self._lengths = [len(prompt) - len(shared) for prompt, shared in branches]

    def attend(self, queries: torch.Tensor, new: torch.Tensor, scale: float | None, window: int | None) -> torch.Tensor:
        earlier = next(self._layers)
        parts = zip(
            self._blocks, self._shared, queries.split(self._lengths, 2), new.split(self._lengths, 2), strict=True
        )
        outputs = [
            block.attend(query, torch.cat([earlier.index_select(2, shared), states], 2), scale, window)
            for block, shared, query, states in parts
        ]
        return torch.cat(outputs).flatten(1, 2)[None]


@dataclass(frozen=True)
class _Running:
    attention: TreeAttention | BranchAttention
    ends: torch.Tensor
    tokens: int


_running: ContextVar[_Running] = ContextVar(_ATTENTION)


def can_pack(model: Any) -> bool:
    return (
        model.config.model_type in ARCHITECTURES
        and type(model).__module__.startswith("transformers.models.")  # Not a wrapper, nor a repository's own code.
        and model.config.get_text_config()._attn_implementation == "sdpa"
        and not getattr(model, "peft_config", None)
        and all(weights.device == model.device for weights in model.parameters())
    )


def packed_passes(
    model: Any, prompts: Sequence[Tokens], batch_size: int | None, continuations: Continuations | None = None
) -> Iterator[Pass]:
    """The prompts must be sorted. The model serves nothing else until the iterator is spent or closed."""
    pass_tokens, block_tokens = _ON_A_CPU if model.device.type == "cpu" else _ON_AN_ACCELERATOR
    lanes, stop = lanes_on(model.device), Event()
    # Equal passes, as many for each lane, so that none is idle at the end.
    tokens = tree_size(prompts)
    pass_tokens = ceil(tokens / lanes / ceil(tokens / lanes / pass_tokens))

    def jobs() -> Iterator[Callable[[], Pass]]:
        before = None
        for stretch in stretches(prompts, pass_tokens, batch_size or _MOST_PROMPTS):
            attention = TreeAttention(stretch.positions, block_tokens, model.device, before, stop)
            before = attention.handover
            yield partial(_tree_pass, model, stretch, attention, continuations)

    # Once it has freed a block this large, glibc reuses the activations' memory. Fresh pages cost a tenth of the time.
    torch.empty(31 << 20, dtype=torch.uint8)
    with _attending_by_tree(model), _last_mlp_only_at_ends(model), multiplying_by_onednn(model):
        yield from in_lanes(jobs(), lanes, stop.set)


@torch.inference_mode()
def _tree_pass(model: Any, stretch: Stretch, attention: TreeAttention, continuations: Continuations | None) -> Pass:
    layers: list[torch.Tensor] = []
    attention.layers = layers if continuations and stretch.prompts else None
    try:
        logprobs = _logprobs(model, stretch, attention)
    finally:
        attention.layers = None
        attention.handover.put(None)  # If this pass failed, the next must not wait for ever.
    if not continuations:
        return stretch.prompts, logprobs
    branches = [
        _Branch(longer, path[: common_length(prompt, longer)])
        for prompt, row, path in zip(stretch.prompts, logprobs, paths(stretch.positions, stretch.ends), strict=True)
        for longer in continuations(prompt, row)
    ]
    found = [logprobs]
    for some in _within(branches, 2 * len(stretch.tokens)):
        found.append(_logprobs(model, _stretch_of(some), BranchAttention(some, layers, model.device)))
    return [*stretch.prompts, *(branch.prompt for branch in branches)], torch.cat(found)


def _within(branches: Sequence[_Branch], most_tokens: int) -> Iterator[list[_Branch]]:
    """In parts, since a long follow-up to many prompts would not fit into memory."""
    some: list[_Branch] = []
    for branch in branches:
        if sum(len(prompt) - len(shared) for prompt, shared in some) >= most_tokens:
            yield some
            some = []
        some.append(branch)
    if some:
        yield some


def _stretch_of(branches: Sequence[_Branch]) -> Stretch:
    stretch = Stretch()
    for prompt, shared in branches:
        stretch.tokens += prompt[len(shared) :]
        stretch.positions += range(len(shared), len(prompt))
        stretch.ends.append(len(stretch.tokens) - 1)
    return stretch


def _logprobs(model: Any, stretch: Stretch, attention: TreeAttention | BranchAttention) -> torch.Tensor:
    ends = torch.tensor(stretch.ends, dtype=torch.long, device=model.device)
    entry = _running.set(_Running(attention, ends, len(stretch.tokens)))
    try:
        logits = model(
            torch.tensor([stretch.tokens], device=model.device),
            position_ids=torch.tensor([stretch.positions], device=model.device),
            logits_to_keep=ends,
            use_cache=False,
        ).logits[0]
    finally:
        _running.reset(entry)
    return logits.float().log_softmax(-1)


def _attention_forward(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    return _running.get().attention.attend(query, torch.cat([key, value]), scaling, sliding_window), None


AttentionInterface.register(_ATTENTION, _attention_forward)


@contextmanager
def _attending_by_tree(model: Any) -> Iterator[None]:
    config = model.config.get_text_config()
    usual, config._attn_implementation = config._attn_implementation, _ATTENTION
    try:
        yield
    finally:
        config._attn_implementation = usual


@contextmanager
def _last_mlp_only_at_ends(model: Any) -> Iterator[None]:
    """Nothing reads its output for other tokens."""
    layers = getattr(model.get_decoder(), "layers", [None])
    with ExitStack() as hooks:
        if (mlp := getattr(layers[-1], "mlp", None)) is not None:
            hooks.enter_context(mlp.register_forward_pre_hook(_narrowed))
            hooks.enter_context(mlp.register_forward_hook(_widened))
        yield


def _narrowed(_: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    ends = _running.get().ends
    return inputs[0][:, ends] if len(ends) else inputs[0][:, :1]  # Not every MLP takes no tokens.


def _widened(_: Any, __: Any, output: torch.Tensor) -> torch.Tensor:
    running = _running.get()
    widened = output.new_zeros(1, running.tokens, output.shape[-1])
    return widened.index_copy_(1, running.ends, output[:, : len(running.ends)])
