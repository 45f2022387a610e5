"""What a run's replies show about the server that gave them, where that could mislead."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean, median_low
from typing import NamedTuple

from mentat_hf.answers.responses import RunEntry
from mentat_hf.errors import counted
from mentat_hf.grouping import grouped

_SMALLEST_CONTEXT = 128
"""A lower count is a server's placeholder."""
_LEAST_TOKENS_IN_A_WORD = 0.9
_QUESTIONS_AT_ONE_COUNT, _CHARACTERS_APART, _SHARE_AT_CEILING = 4, 80, 0.9
_SHARE_OF_EQUAL_IDS_BY_CHANCE = 0.02
"""Ollama draws its ids from a thousand."""
_MOST_NAMED = 5


class PromptSize(NamedTuple):
    """Of the text that was sent, or of part of it, beside the server's count."""

    question: str
    characters: int
    words: int
    tokens: int

    @classmethod
    def of(cls, question: str, text: str, reply: RunEntry) -> "PromptSize":
        return cls(question, len(text), len(text.split()), reply.input_tokens or 0)


def cut_prompts(sizes: Iterable[PromptSize]) -> list[PromptSize]:
    """Those with fewer tokens than words, and those that share the longest one's count though their lengths differ."""
    known = [size for size in sizes if size.tokens >= _SMALLEST_CONTEXT]
    if not known:
        return []
    longest = max(known, key=lambda size: size.characters)
    alike = [size for size in known if size.tokens == longest.tokens]
    # A few questions can tie by chance, and others of their length then have other counts.
    middle = median_low(size.characters for size in alike)
    is_ceiling = (
        len({size.question for size in alike}) >= _QUESTIONS_AT_ONE_COUNT
        and longest.characters - min(size.characters for size in alike) >= _CHARACTERS_APART
        and fmean(size.tokens == longest.tokens for size in known if size.characters >= middle) >= _SHARE_AT_CEILING
    )
    return [
        size
        for size in known
        if size.tokens < _LEAST_TOKENS_IN_A_WORD * size.words or (is_ceiling and size.tokens == longest.tokens)
    ]


def about_cut_prompts(cut: Sequence[PromptSize]) -> Iterator[str]:
    if cut:
        longest = max(cut, key=lambda size: size.words)
        yield (
            f"The server seems to have cut {counted(len(cut), 'prompt')} to fit its context, so the model may not "
            f"have seen the patient or the system prompt. It counted {longest.tokens:,} input tokens for a prompt of "
            f"{longest.words:,} words or more, and too few or the same for the others. Do not use these figures: give "
            "the server a longer context (in Ollama, OLLAMA_CONTEXT_LENGTH), and ask again with a new --out."
        )


def served_by(replies: Iterable[RunEntry]) -> tuple[str, ...]:
    return tuple(sorted({reply.served_by for reply in replies if reply.served_by}))


def hosts_of(replies: Iterable[RunEntry]) -> tuple[str, ...]:
    return tuple(sorted({reply.host for reply in replies if reply.host}))


def about_entries(replies: Collection[RunEntry]) -> Iterator[str]:
    for change, count in sorted(Counter(change for reply in replies for change in reply.adapted).items()):
        verb = "was" if count == 1 else "were"
        yield f"{counted(count, 'request')} {verb} adapted to what the model or its server accepts: {change}."
    if len(versions := served_by(replies)) > 1:
        yield f"The replies came from several model versions: {', '.join(versions)}."
    if len(hosts := Counter(reply.host for reply in replies if reply.host)) > 1:
        yield (
            f"The replies came from {len(hosts)} hosts or builds, which may answer differently: {_tally(hosts)}. "
            "Behind a router, keep to one provider with --request-options."
        )
    if endings := Counter(reply.unknown_ending for reply in replies if reply.unknown_ending):
        yield (
            f"{counted(endings.total(), 'reply')} ended for a reason that is not known here: {_tally(endings)}. "
            "They were read as whole replies, so check that they are not cut off or blocked (--rows FILE)."
        )
    yield from _about_empty_replies(replies)
    if cached := _count_cached(replies):
        yield (
            f"{counted(cached, 'reply')} came from the server's cache, and not from the model. Repeats and samples "
            "then agree more than the model does, and a re-test shows no change. Turn the cache off, and ask again "
            "with a new --out."
        )


def _about_empty_replies(replies: Collection[RunEntry]) -> Iterator[str]:
    thinking = [reply.thinking for reply in replies if reply.thinking is not None]
    again = "They count as unanswered, and running the same command asks for them again."
    if only_thought := sum(map(bool, thinking)):
        yield (
            f"For {counted(only_thought, 'reply')}, the server put all the text in its field for thinking, and none "
            "in the answer. Its reasoning parser may not fit this model. The run file keeps that text, under "
            f'"thinking". {again}'
        )
    if empty := len(thinking) - only_thought:
        yield (
            f"The server sent {counted(empty, 'reply')} with no text, yet marked as finished. Its chat template or "
            f"its stop tokens may not fit this model. {again}"
        )


def _count_cached(replies: Collection[RunEntry]) -> int:
    """A cache gives two requests one reply's id. So does a server that gives every reply the same id."""
    by_id = grouped((reply for reply in replies if reply.reply_id), lambda reply: reply.reply_id).values()
    copies = sum(len(same) - 1 for same in by_id if len({reply.id for reply in same}) == 1)
    is_telling = len(by_id) > 1 and copies > _SHARE_OF_EQUAL_IDS_BY_CHANCE * len(replies)
    return max(sum(reply.cached for reply in replies), copies if is_telling else 0)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_MOST_NAMED))
