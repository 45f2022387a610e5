"""Sorted prompts as a prefix tree, written out depth first: each prompt adds only what the one before it lacks.

A token's position in its prompt is its depth, so the positions alone say which tokens stand before which.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import torch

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
