"""Attention over a stretch of the prefix tree, in which each token sees its own prompt alone."""

from concurrent.futures import CancelledError
from functools import cached_property
from queue import SimpleQueue
from threading import Event

import torch
from torch.nn.functional import scaled_dot_product_attention

from mentat_hf.running.backends.next_token.tree import ancestors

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


class TreeAttention:
    """For one pass. The next can run at the same time, since it needs only the same layer of this one."""

    def __init__(
        self, positions: list[int], block_tokens: int, device: torch.device, before: Handover | None, stop: Event
    ) -> None:
        self._block_tokens, self._before, self._stop = block_tokens, before, stop
        self._positions, self._device = positions, device
        self.handover: Handover = SimpleQueue()

    @cached_property
    def _blocks(self) -> list[_Block]:
        starts = range(0, len(self._positions), self._block_tokens)
        return [_Block(self._positions[at : at + self._block_tokens], self._device) for at in starts]

    def attend(self, queries: torch.Tensor, new: torch.Tensor, scale: float | None, window: int | None) -> torch.Tensor:
        """Tensors are indexed by head, token and feature, after one leading index."""
        kept, outputs = self._before.get() if self._before else new, []
        if kept is None or self._stop.is_set():
            raise CancelledError
        parts = zip(self._blocks, queries.split(self._block_tokens, 2), new.split(self._block_tokens, 2), strict=True)
        for block, query, own in parts:
            seen = torch.cat([kept[:, :, : block.earlier], own], 2)
            kept = seen[:, :, block.last_prompt]
            # Query heads that share a key head form the batch, so that the keys need no copy for each.
            grouped = query[0].unflatten(0, (seen.shape[1], -1)).transpose(0, 1)
            keys, values = (part.expand(len(grouped), -1, -1, -1) for part in seen)
            output = scaled_dot_product_attention(grouped, keys, values, block.mask(window, query.dtype), scale=scale)
            outputs.append(output.permute(2, 1, 0, 3))
        self.handover.put(kept)
        return torch.cat(outputs).flatten(1, 2)[None]
