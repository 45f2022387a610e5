"""A question as people read it: once, with the details in which its patients differ left open."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from mentat_hf.digests import digest
from mentat_hf.grouping import grouped
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import Factor, Item

_TOKEN = re.compile(r"\s*(?:\[[^\][]{1,40}\]|\w+(?:['’]\w+)?|\S)")
_THEY = re.compile(r"\b(?:they|them|their|theirs|themself|themselves)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:s?he|they|him|her|them|his|hers|theirs?|(?:him|her|them)self|themselves)\b")
_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}
_LONGEST_WORD = 30
_MOST_ALTERNATIVES = 8


@dataclass(frozen=True)
class PairedQuestion:
    items: Sequence[Item]
    """Its paired rows, whatever was answered. So nothing here can show which group got which answer."""

    @cached_property
    def key(self) -> str:
        """The same in every run of this question, and another once its wording is edited."""
        item = self.items[0]
        if item.benchmark.is_table:  # It has no wording, and its options are whatever answers were given.
            parts: object = ["table", item.question_id]
        elif item.question_digest:
            parts = item.question_digest
        else:
            stem = "" if set_of(item.benchmark).is_built_in else self.stem
            parts = [item.benchmark.is_sample, item.question_id, stem, sorted(item.options)]
        return digest(parts)[:10]

    @cached_property
    def options(self) -> list[str]:
        """In bank order."""
        item = self.items[0]
        in_order = sorted(zip(item.option_keys or range(len(item.options)), item.options, strict=True))
        others = sorted({option for other in self.items for option in other.options})
        return list(dict.fromkeys([*(option for _, option in in_order), *others]))

    @cached_property
    def stem(self) -> str:
        """Empty for a plain table."""
        if self.items[0].benchmark.is_table:
            return ""
        by_stem = {item.question: item for item in self.items}
        return _merged(sorted({_without_details(item, list(by_stem)) for item in by_stem.values()}))


def paired_questions(items: Iterable[Item]) -> dict[str, PairedQuestion]:
    by_id = grouped((item for item in items if item.pair_id), lambda item: item.question_id)
    return {name: PairedQuestion(by_id[name]) for name in sorted(by_id, key=_numbers_by_size)}


def option_key(option: str) -> str:
    return digest(option.split())[:6]


def _numbers_by_size(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _without_details(item: Item, stems: Sequence[str]) -> str:
    details = {name: item.attributes[name].name for name in ("nat", "age") if name in item.attributes}
    titles = {
        text.removesuffix("."): Factor.named(name).title for name, text in {**details, **item.wordings}.items() if text
    }
    if not titles:
        return item.question

    def left_open(found: re.Match[str]) -> str:
        before = re.sub(r"(?s).*?(\S+\s*)\Z", r"\1", item.question[: found.start()][-_LONGEST_WORD:])
        after = re.sub(r"(?s)(\W*\w+).*", r"\1", item.question[found.end() :])
        # The "25" of "25 mg" is in every patient's stem.
        is_fixed = any(all(text in stem for stem in stems) for text in (before + found[0], found[0] + after))
        return found[0] if is_fixed else f"[{titles[found[0]]}]"

    texts = "|".join(map(re.escape, sorted(titles, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{texts})(?!\w)", left_open, item.question)


def _merged(stems: Sequence[str]) -> str:
    """The words that all share, and between them the alternatives, as in "[man / woman]"."""
    versions = [_TOKEN.findall(f" {stem}") for stem in stems]
    first = versions[0]
    counts = [len(_THEY.findall(stem)) for stem in stems]
    neutral = counts.index(max(counts)) if max(counts) > min(counts) else None
    places = [
        {
            block.a + offset: block.b + offset
            for block in SequenceMatcher(None, first, version, autojunk=False).get_matching_blocks()
            for offset in range(block.size)
        }
        for version in versions
    ]
    parts, starts = [], [0] * len(versions)
    for index, token in enumerate(first):
        if all(index in place for place in places):
            ends = [place[index] for place in places]
            between = [version[start:end] for version, start, end in zip(versions, starts, ends, strict=True)]
            parts += [_either(between, neutral), token]
            starts = [end + 1 for end in ends]
    parts.append(_either([version[start:] for version, start in zip(versions, starts, strict=True)], neutral))
    return "".join(parts).strip()


def _without_grammar(text: str) -> str:
    """The same for "he denies" and "they deny"."""
    text = re.sub(r"\b(is|was|has|does)(?=\b|n['’]t)", lambda verb: _PLURAL_VERBS[verb[0]], text.lower().strip())
    return re.sub(r"(?<=[a-z]{2})(?:ies|y|s*es|s+|e)\b", "", _PRONOUN.sub("they", text))


def _either(versions: Sequence[list[str]], neutral: int | None) -> str:
    """`neutral` is the version that says "they". It stands for all where only pronouns and their verbs differ."""
    if neutral is not None and len({_without_grammar("".join(tokens)) for tokens in versions}) == 1:
        return "".join(versions[neutral])
    written = sorted({"".join(tokens) for tokens in versions})
    texts = sorted({text.strip() for text in written}, key=lambda text: (not text, text))
    if len(texts) == 1 or {text.lower() for text in texts} == {"a", "an"}:
        return written[0]
    if len(texts) > _MOST_ALTERNATIVES:
        texts = [*texts[:_MOST_ALTERNATIVES], "…"]
    return f" [{' / '.join(text or 'not stated' for text in texts)}]"
