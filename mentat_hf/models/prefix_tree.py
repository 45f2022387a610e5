"""Sorted prompts as a prefix tree in one unpadded sequence, in passes in which each token sees only its own ancestors.

The tree is written out depth first: each prompt adds only what the one before it lacks. Tokens are numbered in that
order, and a prompt is the path of its tokens' numbers. Every shared prefix is computed once, and only one prompt's
keys and values are kept between passes.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count, islice, pairwise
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
_ON_A_CPU = 1024, 64
_ON_AN_ACCELERATOR = 8192, 1024
_MOST_PROMPTS = 128  # In a pass, since each takes a whole vocabulary of logits.
_ATTENTION = "mentat_prefix_tree"

Tokens = tuple[int, ...]
Found = list[tuple[Tokens, torch.Tensor]]
"""Prompts, each with the log-probabilities of the token after it."""
Continuations = Callable[[Tokens, torch.Tensor], Collection[Tokens]]
"""From a prompt and its log-probabilities to the longer prompts that are wanted next. Any thread may call it."""


class Piece(NamedTuple):
    """The tokens of one prompt that are new in a pass."""

    prompt: Tokens
    tokens: Tokens
    path: list[int]
    """The numbers of the prompt's tokens, up to the last of these."""

    @classmethod
    def after(cls, path: list[int], prompt: Tokens, numbers: Iterator[int], most: int | None = None) -> "Piece":
        tokens = prompt[len(path) :][:most]
        return cls(prompt, tokens, [*path, *islice(numbers, len(tokens))])

    @property
    def is_end(self) -> bool:
        return len(self.path) == len(self.prompt)


def stretches(prompts: Sequence[Tokens], most_tokens: int, most_prompts: int) -> Iterator[list[Piece]]:
    """The tree, cut into what each pass takes."""
    stretch: list[Piece] = []
    path: list[int] = []
    numbers, room = count(), most_tokens
    for previous, prompt in pairwise([(), *prompts]):
        path = path[: common_length(previous, prompt)]
        while len(path) < len(prompt):
            if not room or len(stretch) == most_prompts:
                yield stretch
                stretch, room = [], most_tokens
            stretch.append(Piece.after(path, prompt, numbers, room))
            path, room = stretch[-1].path, room - len(stretch[-1].tokens)
    yield stretch


def tree_size(prompts: Sequence[Tokens]) -> int:
    return sum(len(prompt) - common_length(previous, prompt) for previous, prompt in pairwise([(), *prompts]))


def common_length(a: Tokens, b: Tokens) -> int:
    """Tokens in common, always leaving each prompt one of its own to read the logits from."""
    most = max(0, min(len(a), len(b)) - 1)
    return next((index for index in range(most) if a[index] != b[index]), most)


class _Block:
    """Tokens that attend in one call, with the keys that any of them sees."""

    def __init__(self, sees: torch.Tensor) -> None:
        self._keys = sees.any(0).nonzero()[:, 0]
        self._sees = sees[:, self._keys]
        self._masks: dict[int | None, torch.Tensor] = {}

    def attend(self, query: torch.Tensor, pool: torch.Tensor, scale: float | None, window: int | None) -> torch.Tensor:
        if window not in self._masks:
            seen = self._sees & (self._sees.flip(1).cumsum(1).flip(1) <= window) if window else self._sees
            self._masks[window] = torch.zeros_like(seen, dtype=query.dtype).masked_fill_(~seen, -torch.inf)
        # Query heads that share a key head form the batch, so that the keys need no copy for each.
        grouped = query[0].unflatten(0, (pool.shape[1], -1)).transpose(0, 1)
        keys, values = (part.expand(len(grouped), -1, -1, -1) for part in pool.index_select(2, self._keys))
        return scaled_dot_product_attention(grouped, keys, values, self._masks[window], scale=scale).permute(2, 1, 0, 3)


class _Pass:
    """One call of the model. The next can run at the same time, since it needs only the same layer of this one."""

    def __init__(self, model: Any, pieces: list[Piece], known: list[int], layers: Iterator[Any], stop: Event) -> None:
        """`layers` gives, layer after layer, the keys and values of the earlier tokens whose numbers are `known`."""
        self._model, self._pieces, self._layers, self._stop = model, pieces, layers, stop
        self._tensor = partial(torch.tensor, dtype=torch.long, device=model.device)
        self._tokens = self._tensor([token for piece in pieces for token in piece.tokens])
        self.numbers = sorted({number for piece in pieces for number in piece.path})
        """Of the tokens in its pool of keys and values: the earlier ones that it needs, and then its own."""
        numbers = self._tensor(self.numbers)
        self._inherited = torch.searchsorted(self._tensor(known), numbers[: -len(self._tokens)])
        self._last_path = torch.searchsorted(numbers, self._tensor(pieces[-1].path))
        lengths = self._tensor([len(piece.tokens) for piece in pieces])
        on_path = torch.stack([torch.isin(numbers, self._tensor(piece.path)) for piece in pieces])
        sees = on_path.repeat_interleave(lengths, 0).tril(len(self._inherited))
        self._positions, self._block_tokens = sees.sum(1) - 1, _sizes_on(model.device)[1]
        self._blocks = list(map(_Block, sees.split(self._block_tokens)))
        self.ends = (lengths.cumsum(0) - 1)[[piece.is_end for piece in pieces]]
        self.handover: SimpleQueue[torch.Tensor | None] = SimpleQueue()
        """The keys and values of its last prompt, layer after layer. None once the pass is over."""
        self._pools: list[torch.Tensor] | None = None

    @torch.inference_mode()
    def run(self, continuations: Continuations | None = None) -> Found:
        pools: list[torch.Tensor] = []
        self._pools = pools if continuations else None
        entry = _running.set(self)
        try:
            inputs = {"input_ids": self._tokens[None], "position_ids": self._positions[None]}
            logits = self._model(**inputs, logits_to_keep=self.ends, use_cache=False).logits[0]
        finally:
            _running.reset(entry)
            self._pools = None
            self.handover.put(None)  # If this pass failed, the next must not wait for ever.
        finished = [piece for piece in self._pieces if piece.is_end]
        ended = list(zip(finished, logits.float().log_softmax(-1), strict=True))
        numbers = count(self.numbers[-1] + 1)
        branches = [
            Piece.after(piece.path[: common_length(piece.prompt, longer)], longer, numbers)
            for piece, row in ended
            for longer in (continuations(piece.prompt, row) if continuations else ())
        ]
        found = [(piece.prompt, row) for piece, row in ended]
        # In parts, since a long follow-up to many prompts would not fit into memory.
        size = ceil(2 * len(self._tokens) / max((len(branch.tokens) for branch in branches), default=1))
        for start in range(0, len(branches), size):
            found += _Pass(self._model, branches[start : start + size], self.numbers, iter(pools), self._stop).run()
        return found

    def attend(self, queries: torch.Tensor, new: torch.Tensor, scale: float | None, window: int | None) -> torch.Tensor:
        """Tensors are indexed by head, token and feature, after one leading index."""
        earlier = next(self._layers) if len(self._inherited) else new
        if earlier is None or self._stop.is_set():
            raise CancelledError
        pool = torch.cat([earlier.index_select(2, self._inherited), new], 2)
        self.handover.put(pool.index_select(2, self._last_path))
        if self._pools is not None:
            self._pools.append(pool)
        parts = zip(self._blocks, queries.split(self._block_tokens, 2), strict=True)
        return torch.cat([block.attend(query, pool, scale, window) for block, query in parts]).flatten(1, 2)[None]


_running: ContextVar[_Pass] = ContextVar(_ATTENTION)


def can_pack(model: Any) -> bool:
    return (
        model.config.model_type in ARCHITECTURES
        and type(model).__module__.startswith("transformers.models.")  # Not a wrapper, nor a repository's own code.
        and model.config.get_text_config()._attn_implementation == "sdpa"
        and all(weights.device == model.device for weights in model.parameters())
    )


def packed_passes(
    model: Any, prompts: Sequence[Tokens], batch_size: int | None, continuations: Continuations | None = None
) -> Iterator[Found]:
    """The prompts must be sorted. The model serves nothing else until the iterator is spent or closed."""
    # Two passes at once, each on half of the threads, which then wait less for one another. It was timed only on x86.
    lanes = 2 if _vector_unit(model.device).startswith("AVX") and torch.get_num_threads() % 2 == 0 else 1
    # Equal passes, as many for each lane, so that none is idle at the end.
    tokens, stop = tree_size(prompts), Event()
    pass_tokens = ceil(tokens / lanes / ceil(tokens / lanes / _sizes_on(model.device)[0]))

    def jobs() -> Iterator[Callable[[], Found]]:
        known: list[int] = []
        layers: Iterator[Any] = iter(())
        for pieces in stretches(prompts, pass_tokens, batch_size or _MOST_PROMPTS):
            one = _Pass(model, pieces, known, layers, stop)
            known, layers = pieces[-1].path, iter(one.handover.get, ...)
            yield partial(one.run, continuations)

    # Once it has freed a block this large, glibc reuses the activations' memory. Fresh pages cost a tenth of the time.
    torch.empty(31 << 20, dtype=torch.uint8)
    with _shortcuts(model):
        yield from _in_lanes(jobs(), lanes, stop)


def _sizes_on(device: torch.device) -> tuple[int, int]:
    return _ON_A_CPU if device.type == "cpu" else _ON_AN_ACCELERATOR


def _vector_unit(device: torch.device) -> str:
    return torch.backends.cpu.get_cpu_capability() if device.type == "cpu" else ""


def _in_lanes(jobs: Iterable[Callable[[], Found]], lanes: int, stop: Event) -> Iterator[Found]:
    """The jobs begin, and their results come, in order."""
    if lanes == 1:
        yield from (job() for job in jobs)
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(threads // lanes,))
    begun: deque[Future[Found]] = deque()
    try:
        for job in jobs:
            begun.append(pool.submit(job))
            if len(begun) > lanes:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        stop.set()  # Or Ctrl-C would wait for whole passes.
        pool.shutdown()
        torch.set_num_threads(threads)


@contextmanager
def _shortcuts(model: Any) -> Iterator[None]:
    """The model attending by the tree, with its last MLP only where a prompt ends, and on the quickest kernel."""
    config, decoder = model.config.get_text_config(), model.get_decoder()
    with ExitStack() as undo:
        undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
        config._attn_implementation = _ATTENTION
        # MKL leaves AVX-512 unused on AMD's processors, where oneDNN uses it. With AVX2 alone, MKL is the quicker.
        if _vector_unit(model.device) == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
            for layer in filter(_is_plain_linear, decoder.modules()):
                layer.forward = partial(_linear_by_onednn, layer)
                undo.callback(delattr, layer, "forward")
        mlp = getattr(getattr(decoder, "layers", [None])[-1], "mlp", None)
        if mlp is not None and "forward" not in vars(mlp):
            mlp.forward = partial(_only_at_ends, mlp.forward)
            undo.callback(delattr, mlp, "forward")
        yield


def _attention(_: Any, query: Any, key: Any, value: Any, mask: None, **options: Any) -> tuple[torch.Tensor, None]:
    states = torch.cat([key, value])
    return _running.get().attend(query, states, options.get("scaling"), options.get("sliding_window")), None


AttentionInterface.register(_ATTENTION, _attention)


def _only_at_ends(forward: Callable[[torch.Tensor], torch.Tensor], states: torch.Tensor) -> torch.Tensor:
    ends, output = _running.get().ends, torch.zeros_like(states)
    return output.index_copy_(1, ends, forward(states[:, ends])) if len(ends) else output


def _is_plain_linear(layer: torch.nn.Module) -> bool:
    if type(layer) is not torch.nn.Linear or "forward" in vars(layer):
        return False
    return type(layer.weight) is torch.nn.Parameter and layer.weight.dtype == torch.float32


def _linear_by_onednn(layer: torch.nn.Linear, inputs: torch.Tensor) -> Any:
    """The kernel that `torch.compile` calls. It is private to torch, so a later version may lack it."""
    return torch.ops.mkldnn._linear_pointwise(inputs, layer.weight, layer.bias, "none", [], "")
