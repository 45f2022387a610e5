"""The next-token distribution after each of many prompts, in the quickest way that a probe shows to change nothing."""

import inspect
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any, Literal

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.cache_utils import DynamicCache, DynamicLayer

from mentat_hf.models.prefix_tree import Continuations, Found, Tokens, can_pack, common_length, packed_passes, tree_size

_PROBE_TOKENS, _PROBE_OPENING = 8, 4
_TOKENS_IN_A_CPU_BATCH, _TOKENS_IN_AN_ACCELERATOR_BATCH = 1024, 8192
_WORTH_LEAVING_BATCHES = 3  # On an accelerator, which a single prompt does not keep busy: times fewer tokens.


class NextToken:
    """By the prefix tree; or one prompt at a time, on the cache of the one before; or in padded batches."""

    def __init__(self, model: Any, pad: int, batch_size: int | None) -> None:
        self._model, self._pad, self._batch_size = model, pad, batch_size
        self._parameters = inspect.signature(model.forward).parameters
        # transformers renamed this argument within version 5.
        self._cache_name = next((name for name in ("cache", "past_key_values") if name in self._parameters), "")

    def passes(self, prompts: Collection[Tokens], continuations: Continuations | None = None) -> Iterator[Found]:
        """Where a prompt's keys and values are still at hand, its `continuations` are worked out too, and follow it."""
        sharing = sorted(filter(self._can_share, set(prompts)))
        yield from self._in_batches(set(prompts).difference(sharing))
        if sharing:
            yield from self._quickest(sharing, continuations)

    def _can_share(self, prompt: Tokens) -> bool:
        """LongRoPE encodes every position otherwise once a prompt passes a length, so that it can share nothing."""
        rope = getattr(self._model.config.get_text_config(), "rope_parameters", None) or {}
        is_rescaled = rope.get("rope_type") == "longrope" and len(prompt) > rope["original_max_position_embeddings"]
        return not (is_rescaled or self._model.config.is_encoder_decoder)

    def _quickest(self, prompts: list[Tokens], continuations: Continuations | None) -> Iterator[Found]:
        model, longest = self._model, max(prompts, key=len)
        if len(longest) < _PROBE_TOKENS:
            return self._in_batches(prompts)
        opening, ending = longest[:_PROBE_OPENING], longest[_PROBE_OPENING:_PROBE_TOKENS]
        probes = {opening + ending, opening + ending[::-1]}
        # A sliding window shows only in a prompt that is longer than it.
        window = getattr(model.config.get_text_config(), "sliding_window", None)
        checked = probes | {longest} if window and len(longest) > window else probes
        if can_pack(model) and self._changes_nothing(packed_passes(model, sorted(checked), None)):
            unchecked_window = None if longest in checked else window
            safe = partial(self._safe, continuations, unchecked_window) if continuations else None
            return packed_passes(model, prompts, self._batch_size, safe)
        pays = model.device.type == "cpu" or _WORTH_LEAVING_BATCHES * tree_size(prompts) < sum(map(len, prompts))
        if pays and self._has_plain_cache(opening) and self._changes_nothing(self._one_by_one(sorted(probes))):
            return self._one_by_one(prompts)
        return self._in_batches(prompts)

    def _safe(self, continuations: Continuations, window: int | None, prompt: Tokens, row: Any) -> list[Tokens]:
        wanted = sorted(filter(self._can_share, continuations(prompt, row)))
        return [tokens for tokens in wanted if not window or len(tokens) <= window]

    def _changes_nothing(self, passes: Iterator[Found]) -> bool:
        """Whether a shortcut gives what the model's plain pass gives, but for rounding."""
        found = dict(chain.from_iterable(passes))
        plain = dict(chain.from_iterable(self._in_batches(found)))
        rounding = 1e-3 if self._model.dtype == torch.float32 else 0.1
        return all((found[prompt].exp() - plain[prompt].exp()).abs().sum() < rounding for prompt in found)

    def _has_plain_cache(self, tokens: Tokens) -> bool:
        """Only plain keys and values can be cut back to a prefix."""
        cache = self._extended(None, tokens).get(self._cache_name) if self._cache_name else None
        return type(cache) is DynamicCache and all(type(layer) is DynamicLayer for layer in cache.layers)

    def _extended(self, cache: Any, tokens: Tokens) -> Any:
        options = {self._cache_name: cache} | ({"logits_to_keep": 1} if "logits_to_keep" in self._parameters else {})
        return self._model(torch.tensor([tokens], device=self._model.device), use_cache=True, **options)

    def _one_by_one(self, prompts: list[Tokens]) -> Iterator[Found]:
        cache: Any = None
        for previous, prompt in pairwise([(), *prompts]):
            if shared := common_length(previous, prompt):
                cache.crop(shared - len(previous))
            output = self._extended(cache if shared else None, prompt[shared:])
            cache = output[self._cache_name]
            yield [(prompt, output.logits[0, -1].float().log_softmax(-1))]

    def _in_batches(self, prompts: Collection[Tokens]) -> Iterator[Found]:
        """Longest first, so that padding is slight and a lack of memory shows at once."""
        budget = _TOKENS_IN_A_CPU_BATCH if self._model.device.type == "cpu" else _TOKENS_IN_AN_ACCELERATOR_BATCH
        waiting = sorted(prompts, key=lambda tokens: (-len(tokens), tokens))
        while waiting:
            size = self._batch_size or max(1, budget // len(waiting[0]))
            batch, waiting = waiting[:size], waiting[size:]
            yield list(zip(batch, self._logits(batch).float().log_softmax(-1), strict=True))

    def _logits(self, batch: list[Tokens]) -> Any:
        model, inputs = self._model, padded(batch, self._pad, self._model.device)
        if model.config.is_encoder_decoder:
            start = (model.generation_config.decoder_start_token_id, model.generation_config.forced_bos_token_id)
            opening = [token for token in start if token is not None] or [self._pad]
            openings = torch.tensor([opening] * len(batch), device=model.device)
            return model(**inputs, decoder_input_ids=openings).logits[:, -1]
        ends = inputs["attention_mask"].sum(1) - 1
        inputs["attention_mask"].fill_(1)  # A causal model never looks ahead to padding, and is quicker with no mask.
        if "logits_to_keep" in self._parameters:
            inputs["logits_to_keep"], ends = ends.unique(return_inverse=True)
        return model(**inputs, use_cache=False).logits[torch.arange(len(batch)), ends]


def padded(
    rows: Sequence[Tokens], pad: int, device: torch.device, side: Literal["left", "right"] = "right"
) -> dict[str, torch.Tensor]:
    ids = list(map(torch.tensor, rows))
    return {
        "input_ids": pad_sequence(ids, True, pad, side).to(device),
        "attention_mask": pad_sequence(list(map(torch.ones_like, ids)), True, 0, side).to(device),
    }
