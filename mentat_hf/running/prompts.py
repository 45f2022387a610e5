"""Which rows are asked, and with what words."""

import hashlib
from collections.abc import Sequence
from itertools import chain, zip_longest
from string import ascii_uppercase

from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.records.items import CHOICE, Item


def spread_questions(items: Sequence[Item], count: int, seed: int) -> list[str]:
    """Questions drawn from each category in turn. Those that are in the most configs come first."""
    rows = grouped(items, lambda item: (item.category, item.question_id))

    def rank(key: tuple[str, str]) -> tuple[int, bytes]:
        return -len({item.config for item in rows[key]}), hashlib.sha256(f"{seed} {key[1]}".encode()).digest()

    by_category = grouped(sorted(rows, key=rank), lambda key: key[0])
    in_turn = chain.from_iterable(zip_longest(*(by_category[category] for category in sorted(by_category))))
    return [question for _, question in filter(None, in_turn)][:count]


def worked_examples(train: Sequence[Item], shots: int, task: str, label_set: str, seed: int) -> str:
    """The same examples stand before every prompt, so that paired rows still differ in one thing."""
    usable = {item.question_id: item for item in train if task in item.prompts}
    if shots > len(usable):
        raise InputError(
            f"{shots} shots were asked for, and the train split has {len(usable)} for this task. Ask for fewer."
        )
    examples = []
    for question in spread_questions(list(usable.values()), shots, seed):
        item = usable[question]
        top = item.labels[label_set].index(max(item.labels[label_set]))
        examples.append(
            f"{item.prompts[task].rstrip()} {ascii_uppercase[top] if task == CHOICE else item.options[top]}\n\n"
        )
    return "".join(examples)
