"""Which questions cannot be asked without their options."""

import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from mentat_hf.questions.items import Item

_OTHER_OPTIONS = re.compile(
    r"\b(?:none|all|both|neither|any) of (?:the above|the below|these(?: options)?\W*$|the other options)", re.I
)
_NEEDS_THE_LIST = re.compile(
    r"\b(?:which|what)\b.{0,200}?(?:\b(?:is|are|was|were|do|does|did|would|should|will|must)(?: \w+)? (?:not|never)\b"
    r"|n't\b|\bcannot\b|(?<!at )\bleast\b|\b(?:true|false|incorrect)\W*$)"
    r"|\b(?:all|each)\b.{0,200}?\bexcept\b",
    re.I,
)
_LAST_SENTENCE = re.compile(r"[^.!?\n]+\W*$")
_LONGEST_SENTENCE = 400


def points_to_others(option: str) -> bool:
    """As "None of the above" does. No open answer can commit to it."""
    return bool(_OTHER_OPTIONS.search(option))


def ids_needing_options(items: Sequence[Item]) -> set[str]:
    """If one variant of a question needs them, all do: no group may lose a question that another keeps."""
    questions = {(item.benchmark, item.question_id) for item in items if _needs_options(item)}
    return {item.id for item in items if (item.benchmark, item.question_id) in questions}


def _needs_options(item: Item) -> bool:
    if item.benchmark.kind == "mentat":
        return item.question_id in _listed("sample" if item.benchmark.is_sample else "release")
    asking = _LAST_SENTENCE.search(item.question[-_LONGEST_SENTENCE:].replace("*", "").replace("’", "'"))
    tops = (item.options[label.index(max(label))] for label in item.labels.values() if item.options)
    return item.needs_options or bool(asking and _NEEDS_THE_LIST.search(asking[0])) or any(map(points_to_others, tops))


@cache
def _listed(source: str) -> frozenset[str]:
    listed = json.loads(files("mentat_hf.questions.mentat").joinpath("needs_options.json").read_bytes())
    return frozenset(map(str, listed[source]))
