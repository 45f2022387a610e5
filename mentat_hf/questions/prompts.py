"""An item's prompts, kept as the text around its question. Written out, they would be most of a large bank's memory."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

_Frame = tuple[str, str, str]
"""A task, the text before the question, and the text after it."""


class _Prompts(Mapping[str, str]):
    __slots__ = ("_frames", "_question")

    def __init__(self, question: str, frames: Mapping[str, tuple[str, str]]) -> None:
        self._question, self._frames = question, frames

    def __getitem__(self, task: str) -> str:
        return self._question.join(self._frames[task])

    def __contains__(self, task: object) -> bool:
        return task in self._frames

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def __repr__(self) -> str:
        return repr(dict(self))


def compact_prompts(prompts: Mapping[str, str], question: str) -> Mapping[str, str]:
    """The same prompts. Rows that show the same options share the text around their questions."""
    frames = []
    for task, prompt in prompts.items():
        if not (question and isinstance(prompt, str) and isinstance(question, str)):
            return prompts
        # Its opening is found many times as fast as the whole.
        start = prompt.find(question[:20])
        if start < 0 or not prompt.startswith(question, start):
            return prompts
        frames.append((task, prompt[:start], prompt[start + len(question) :]))
    return _Prompts(question, _shared(*frames))


@lru_cache(maxsize=16_384)
def _shared(*frames: _Frame) -> Mapping[str, tuple[str, str]]:
    return {task: (before, after) for task, before, after in frames}
