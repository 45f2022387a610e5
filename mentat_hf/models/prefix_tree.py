"""Sorted prompts as a prefix tree in one unpadded sequence, in passes in which each token sees only its own ancestors.

The tree is written out depth first: each prompt adds only what the one before it lacks. A token's position in its
prompt is its depth, so the positions alone say which tokens stand before which. Every shared prefix is computed once,
and only one prompt's keys and values are kept between passes.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import ceil
from queue import SimpleQueue
from threading import Event
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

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
Tokens = tuple[int, ...]
Pass = tuple[list[Tokens], torch.Tensor]
"""Prompts, and the log-probabilities of the token after each."""
Continuations = Callable[[Tokens, torch.Tensor], Collection[Tokens]]
"""From a prompt and its log-probabilities to the longer prompts that are wanted next. Any thread may call it."""


@dataclass
class Stretch:
    """Consecutive tokens of the tree, and the prompts that end among them."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    prompts: list[Tokens] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)


def stretches(prompts: Sequence[Tokens], most_tokens: int, most_prompts: int) -> Iterator[Stretch]:
    stretch = Stretch()
    for previous, prompt in zip([(), *prompts], prompts, strict=False):
        for position in range(common_length(previous, prompt), len(prompt)):
            if len(stretch.tokens) == most_tokens or len(stretch.prompts) == most_prompts:
                yield stretch
                stretch = Stretch()
            stretch.tokens.append(prompt[position])
            stretch.positions.append(position)
        stretch.prompts.append(prompt)
        stretch.ends.append(len(stretch.tokens) - 1)
    yield stretch


def tree_size(prompts: Sequence[Tokens]) -> int:
    pairs = zip([(), *prompts], prompts, strict=False)
    return sum(len(prompt) - common_length(previous, prompt) for previous, prompt in pairs)


def ancestors(positions: torch.Tensor, earlier: int) -> torch.Tensor:
    """For each token from `earlier` on, which tokens are of its own prompt, up to and including itself."""
    order = torch.arange(len(positions), device=positions.device)
    after = order[earlier:, None] - order
    # A token's branch is over at the next token that is no deeper.
    is_over = ((after > 0) & (positions[earlier:, None] <= positions)).cumsum(0, dtype=torch.int32) > 0
    return (after >= 0) & ~is_over


def paths(positions: Sequence[int], ends: Sequence[int]) -> Iterator[list[int]]:
    """For each end, where its prompt's tokens are, counting first those that stand before the stretch."""
    earlier, is_end = positions[0], set(ends)
    path = list(range(earlier))
    for index, position in enumerate(positions):
        path[position:] = [earlier + index]
        if index in is_end:
            yield path.copy()


def common_length(a: Tokens, b: Tokens) -> int:
    """Tokens in common, always leaving each prompt one of its own to read the logits from."""
    most = max(0, min(len(a), len(b)) - 1)
    return next((index for index in range(most) if a[index] != b[index]), most)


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


def _is_x86(device: torch.device) -> bool:
    """Whether the lanes and oneDNN apply. Neither was measured on another kind of processor."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def lanes_on(device: torch.device) -> int:
    """Two passes at once, each on half of the threads, which then wait less for one another."""
    return 2 if _is_x86(device) and torch.get_num_threads() % 2 == 0 else 1


def in_lanes(jobs: Iterable[Callable[[], Pass]], lanes: int, stop: Callable[[], None]) -> Iterator[Pass]:
    """The jobs begin, and their results come, in order."""
    if lanes == 1:
        yield from (job() for job in jobs)
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(threads // lanes,))
    begun: deque[Future[Pass]] = deque()
    try:
        for job in jobs:
            begun.append(pool.submit(job))
            if len(begun) > lanes:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        stop()  # Or Ctrl-C would wait for whole passes.
        pool.shutdown()
        torch.set_num_threads(threads)


@contextmanager
def multiplying_by_onednn(model: Any) -> Iterator[None]:
    """The kernel that `torch.compile` calls. It is private to torch, so a later version may lack it."""
    can = _is_x86(model.device) and torch.backends.mkldnn.enabled and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    layers = [layer for layer in model.get_decoder().modules() if can and _is_plain_linear(layer)]
    for layer in layers:
        layer.forward = partial(_linear, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _is_plain_linear(layer: torch.nn.Module) -> bool:
    if type(layer) is not torch.nn.Linear or "forward" in vars(layer):
        return False
    return type(layer.weight) is torch.nn.Parameter and layer.weight.dtype == torch.float32


def _linear(layer: torch.nn.Linear, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, layer.weight, layer.bias, "none", [], "")
