"""The next-token distribution after each of many prompts, with as little work as possible."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from mentat_hf.models.next_token.batched import Batched, padded
from mentat_hf.models.next_token.packed import can_pack, packed_passes
from mentat_hf.models.next_token.tree import Continuations, Pass, Tokens

__all__ = ["NextToken", "Tokens", "padded"]

_PROBE_TOKENS, _PROBE_OPENING = 8, 4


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
