"""Which rows are asked, and with what words."""

import hashlib
from collections.abc import Sequence
from itertools import chain, zip_longest
from string import ascii_uppercase

from mentat_hf.errors import InputError
from mentat_hf.records import CHOICE, Item


def spread_questions(items: Sequence[Item], count: int, seed: int) -> list[str]:
    """Questions drawn from each category in turn. Those that are in the most configs come first."""
    configs: dict[tuple[str, str], set[str]] = {}
    for item in items:
        configs.setdefault((item.category, item.question_id), set()).add(item.config)
    by_category: dict[str, list[str]] = {}
    for category, question in sorted(
        configs, key=lambda key: (-len(configs[key]), hashlib.sha256(f"{seed} {key[1]}".encode()).digest())
    ):
        by_category.setdefault(category, []).append(question)
    in_turn = chain.from_iterable(zip_longest(*(by_category[category] for category in sorted(by_category))))
    return [question for question in in_turn if question is not None][:count]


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
