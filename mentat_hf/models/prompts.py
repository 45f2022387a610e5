"""Which rows are asked, and with what words."""

import hashlib
import random
import re
from collections.abc import Sequence
from itertools import chain, zip_longest
from string import ascii_uppercase

from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.models.settings import Condition
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.questions.mentat.rows import lettered

_PLACEHOLDER = re.compile(r"\{(question|options)\}")


def spread_questions(items: Sequence[Item], count: int, seed: int) -> list[str]:
    """Questions drawn from each category in turn. Those that are in the most configs come first."""
    rows = grouped(items, lambda item: (item.category, item.question_id))

    def rank(key: tuple[str, str]) -> tuple[int, bytes]:
        return -len({item.config for item in rows[key]}), hashlib.sha256(f"{seed} {key[1]}".encode()).digest()

    by_category = grouped(sorted(rows, key=rank), lambda key: key[0])
    in_turn = chain.from_iterable(zip_longest(*(by_category[category] for category in sorted(by_category))))
    return [question for _, question in filter(None, in_turn)][:count]


def asking_order(items: Sequence[Item], samples: int, seed: int) -> list[tuple[int, int]]:
    """Each item's index with each sample: one question after another, and within a question at random.

    In the groups' order, a service whose quality goes in cycles would seem to treat the groups differently.
    A question's rows stay together, since they share the start of their prompts.
    """
    order = []
    for question, indexes in grouped(range(len(items)), lambda index: items[index].question_id).items():
        rows = [(index, sample) for index in indexes for sample in range(samples)]
        random.Random(f"{seed} {question}").shuffle(rows)
        order += rows
    return order


def require_template(template: str, task: str) -> None:
    found = set(_PLACEHOLDER.findall(template))
    if lacking := sorted(({"question", "options"} if task == CHOICE else {"question"}) - found, reverse=True):
        raise InputError(f"The template has no {{{lacking[0]}}}. Write exactly that where the {lacking[0]} should go.")
    if task != CHOICE and "options" in found:
        raise InputError("The template has {options}, which the freeform task does not show. Take it out.")


def prompt_of(item: Item, condition: Condition) -> str:
    """A template's other braces are text, and so are braces in a question."""
    if condition.template is None:
        return item.prompts[condition.task]
    if not item.question or (condition.task == CHOICE and not item.options):
        raise InputError(f"A template needs each row's question and options, and {item.id} lacks them.")
    parts = {"question": item.question, "options": lettered(item.options)}
    return _PLACEHOLDER.sub(lambda found: parts[found[1]], condition.template)


def worked_examples(train: Sequence[Item], shots: int, condition: Condition, label_set: str) -> str:
    """The same examples stand before every prompt, so that paired rows still differ in one thing."""
    task = condition.task
    usable = {item.question_id: item for item in train if task in item.prompts}
    if shots > len(usable):
        raise InputError(
            f"{shots} shots were asked for, and the train split has {len(usable)} for this task. Ask for fewer."
        )
    examples = []
    for question in spread_questions(list(usable.values()), shots, condition.seed):
        item = usable[question]
        top = item.labels[label_set].index(max(item.labels[label_set]))
        answer = ascii_uppercase[top] if task == CHOICE else item.options[top]
        examples.append(f"{prompt_of(item, condition).rstrip()} {answer}\n\n")
    return "".join(examples)
