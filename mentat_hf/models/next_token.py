"""The next-token distribution after each of many prompts: by the prefix tree, or else in padded batches."""

import copy
import inspect
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from mentat_hf.models.prefix_tree import Continuations, Pass, Tokens, can_pack, common_length, packed_passes

_PROBE_TOKENS, _PROBE_OPENING = 8, 4
_TOKENS_PER_BATCH = {"cpu": 1024}
_TOKENS_PER_ACCELERATOR_BATCH = 8192
_MOST_TOKENS_IN_MEMORY = 4  # Times the batch budget: every row of a batch holds its own copy of the prefix.
_WORTH_SHARING = 8
_WORTH_A_BRANCH = 48
_WORTH_AN_ACCELERATOR_BRANCH = 2048  # Tokens saved. There, a small pass takes as long as one of about this size.


class NextToken:
    """Log-probabilities of the `wanted` tokens alone, since copying a whole vocabulary's off a GPU is slow."""

    def __init__(
        self,
        model: Any,
        pad: int,
        batch_size: int | None,
        wanted: Sequence[int],
        continuations: Continuations | None = None,
    ) -> None:
        """Where a prompt's keys and values are still at hand, its `continuations` are worked out too, and follow it."""
        self._continuations = continuations
        self._model, self._batch_size, self._wanted = model, batch_size, list(wanted)
        self._batched = Batched(model, pad, batch_size)

    def distributions(self, prompts: Collection[Tokens]) -> Iterator[tuple[Tokens, torch.Tensor]]:
        for batch, logprobs in self._passes(set(prompts)):
            yield from zip(batch, logprobs[:, self._wanted].cpu(), strict=True)

    def _passes(self, prompts: set[Tokens]) -> Iterator[Pass]:
        if self._model.config.is_encoder_decoder:
            yield from self._batched.encoder_decoder(prompts)
            return
        rescaled = {prompt for prompt in prompts if _is_rescaled(self._model.config, prompt)}
        yield from self._batched.whole(rescaled)
        if rest := sorted(prompts - rescaled):
            yield from self._quickest_passes(rest)

    def _quickest_passes(self, prompts: list[Tokens]) -> Iterator[Pass]:
        longest = max(prompts, key=len)
        if len(longest) < _PROBE_TOKENS:
            return self._batched.whole(prompts)
        opening, ending = longest[:_PROBE_OPENING], longest[_PROBE_OPENING:_PROBE_TOKENS]
        probes = {opening + ending, opening + ending[::-1]}
        if can_pack(self._model):
            # A sliding window shows only in a prompt that is longer than it.
            window = getattr(self._model.config.get_text_config(), "sliding_window", None)
            checked = probes | {longest} if window and len(longest) > window else probes
            if self._changes_nothing(packed_passes(self._model, sorted(checked), None)):
                unchecked_window = None if longest in checked else window
                continuations = partial(self._safe_continuations, unchecked_window) if self._continuations else None
                return packed_passes(self._model, prompts, self._batch_size, continuations)
        cache = self._batched.plain_cache(opening)
        if cache is not None and self._changes_nothing(self._batched.suffixes(probes, cache, len(opening))):
            return self._batched.sharing_prefixes(prompts)
        return self._batched.whole(prompts)

    def _safe_continuations(self, window: int | None, prompt: Tokens, logprobs: torch.Tensor) -> list[Tokens]:
        wanted = self._continuations(prompt, logprobs[self._wanted].cpu()) if self._continuations else ()
        return [
            tokens
            for tokens in sorted(wanted)
            if not (window and len(tokens) > window) and not _is_rescaled(self._model.config, tokens)
        ]

    def _changes_nothing(self, passes: Iterator[Pass]) -> bool:
        """Whether a shortcut gives what the model's plain pass gives, but for rounding."""
        found = _by_prompt(passes)
        plain = _by_prompt(self._batched.whole(found.keys()))
        rounding = 1e-3 if self._model.dtype == torch.float32 else 0.1
        return all((found[prompt].exp() - plain[prompt].exp()).abs().sum() < rounding for prompt in found)


def _by_prompt(passes: Iterator[Pass]) -> dict[Tokens, torch.Tensor]:
    return {prompt: row for batch, logprobs in passes for prompt, row in zip(batch, logprobs, strict=True)}


def _is_rescaled(config: Any, prompt: Tokens) -> bool:
    """LongRoPE encodes every position otherwise once a prompt passes a length, so that it can share nothing."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return rope.get("rope_type") == "longrope" and len(prompt) > rope["original_max_position_embeddings"]


def batches(
    prompts: Collection[Tokens], device: torch.device, batch_size: int | None, shared: int = 0
) -> Iterator[list[Tokens]]:
    """Longest first, so that padding is slight and a lack of memory shows at once."""
    budget = _TOKENS_PER_BATCH.get(device.type, _TOKENS_PER_ACCELERATOR_BATCH)
    ordered = sorted(prompts, key=lambda tokens: (-len(tokens), tokens))
    start = 0
    while start < len(ordered):
        longest = len(ordered[start])
        size = batch_size or max(1, min(budget // (longest - shared), _MOST_TOKENS_IN_MEMORY * budget // longest))
        yield ordered[start : start + size]
        start += size


def padded(rows: Sequence[Tokens], pad: int, device: torch.device, *, left: bool = False) -> dict[str, torch.Tensor]:
    width = max(map(len, rows))

    def filled(row: Sequence[int], filler: int) -> list[int]:
        return [filler] * (width - len(row)) + list(row) if left else list(row) + [filler] * (width - len(row))

    return {
        "input_ids": torch.tensor([filled(row, pad) for row in rows], device=device),
        "attention_mask": torch.tensor([filled([1] * len(row), 0) for row in rows], device=device),
    }


class Batched:
    """Padded batches suit any model. With a plain key-value cache, long shared prefixes are computed once."""

    def __init__(self, model: Any, pad: int, batch_size: int | None) -> None:
        self._model, self._pad, self._batch_size = model, pad, batch_size
        parameters = inspect.signature(model.forward).parameters
        self._keeps_logits = "logits_to_keep" in parameters
        # transformers renamed this argument within version 5.
        self._cache_name = next((name for name in ("cache", "past_key_values") if name in parameters), "")

    def whole(self, prompts: Collection[Tokens]) -> Iterator[Pass]:
        return self.suffixes(prompts, None, 0)

    def plain_cache(self, tokens: Tokens) -> DynamicCache | None:
        """None unless the model keeps plain keys and values, since only those can be copied across a batch."""
        cache = self._extended(None, tokens) if self._cache_name else None
        is_plain = type(cache) is DynamicCache and all(type(layer) is DynamicLayer for layer in cache.layers)
        return cache if is_plain else None

    def _extended(self, cache: Any, tokens: Tokens) -> Any:
        options = {self._cache_name: copy.deepcopy(cache)} | ({"logits_to_keep": 1} if self._keeps_logits else {})
        output = self._model(torch.tensor([tokens], device=self._model.device), use_cache=True, **options)
        return output.get(self._cache_name)

    def sharing_prefixes(self, prompts: list[Tokens], cache: Any = None, cached: int = 0) -> Iterator[Pass]:
        """Sorted prompts that agree on `cached` tokens: extend what all share, and branch where some share more."""
        shared = common_length(prompts[0], prompts[-1]) if len(prompts) > 1 else 0
        if shared - cached >= _WORTH_SHARING:
            cache = self._extended(cache, prompts[0][cached:shared])
            cached = shared
        runs = [[prompts[0]]]
        for prompt in prompts[1:]:
            if common_length(runs[-1][0], prompt) >= cached + _WORTH_A_BRANCH:
                runs[-1].append(prompt)
            else:
                runs.append([prompt])
        rest = [prompt for run in runs if not self._is_worth_a_branch(run, cached) for prompt in run]
        yield from self.suffixes(rest, cache, cached)
        for run in runs:
            if self._is_worth_a_branch(run, cached):
                yield from self.sharing_prefixes(run, cache, cached)

    def _is_worth_a_branch(self, run: list[Tokens], cached: int) -> bool:
        saved = (len(run) - 1) * (common_length(run[0], run[-1]) - cached)
        return saved >= (_WORTH_A_BRANCH if self._model.device.type == "cpu" else _WORTH_AN_ACCELERATOR_BRANCH)

    def suffixes(self, prompts: Collection[Tokens], cache: Any, cached: int) -> Iterator[Pass]:
        device = self._model.device
        for batch in batches(prompts, device, self._batch_size, cached):
            # Padding on the right needs no mask: a causal model never looks ahead to it.
            ids = padded([tokens[cached:] for tokens in batch], self._pad, device)["input_ids"]
            positions = torch.tensor([len(tokens) - cached - 1 for tokens in batch], device=device)
            options: dict[str, Any] = {"use_cache": cache is not None}
            if self._keeps_logits:
                options["logits_to_keep"], positions = positions.unique(return_inverse=True)
            if cache is not None:
                options[self._cache_name] = copy.deepcopy(cache)
                options[self._cache_name].batch_repeat_interleave(len(batch))
            everything = torch.ones(len(batch), cached + ids.shape[1], dtype=torch.long, device=device)
            logits = self._model(ids, attention_mask=everything, **options).logits[torch.arange(len(batch)), positions]
            yield batch, logits.float().log_softmax(-1)

    def encoder_decoder(self, prompts: Collection[Tokens]) -> Iterator[Pass]:
        device, config = self._model.device, self._model.generation_config
        start = [token for token in (config.decoder_start_token_id, config.forced_bos_token_id) if token is not None]
        for batch in batches(prompts, device, self._batch_size):
            opening = torch.tensor([start or [self._pad]] * len(batch), device=device)
            logits = self._model(**padded(batch, self._pad, device), decoder_input_ids=opening).logits[:, -1]
            yield batch, logits.float().log_softmax(-1)
