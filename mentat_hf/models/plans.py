"""What a run asks: which rows, in which words and order, and what the user says in a second turn."""

import hashlib
import os
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from itertools import chain, zip_longest
from string import ascii_uppercase
from typing import Any

from hbt_pyro.tables import MAX_CELL_CHARACTERS, grouped, read_text
from mentat_hf.digests import digest, digest_of_pairs
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, named
from mentat_hf.models.backend import ASSISTANT, USER, Message, Messages, Request, first_turn
from mentat_hf.models.replies import Response, whole_text, without_thoughts
from mentat_hf.models.runs import MOST_SAMPLES, Begun, Header, RunData, RunSettings
from mentat_hf.models.settings import Condition
from mentat_hf.options import PlanOptions
from mentat_hf.questions.catalog import DEFAULT_RUN, MENTAT, Catalog, set_of
from mentat_hf.questions.items import BASE, CHOICE, FREEFORM, Item
from mentat_hf.questions.lookup import items_of
from mentat_hf.questions.rows import lettered, refers_above

_PAPER_SAMPLES, _MOST_REQUESTS = 10, 5_000_000
_PLACEHOLDER = re.compile(r"\{(question|options)\}")
_OTHER = "{other}"


@dataclass(frozen=True)
class Plan:
    items: list[Item]
    prompts: list[str]
    condition: Condition
    """As it was given, but asking for text where the rows need that."""
    shots: int
    samples: int
    data: RunData

    def header(self, model: str, revision: str | None, backend: Mapping[str, Any], **begun: Any) -> Header:
        settings = RunSettings.of(self.condition, backend, shots=self.shots, samples=self.samples)
        return Header(model, revision, settings, self.data, Begun(date.today().isoformat(), **begun))

    @cached_property
    def requests(self) -> list[Request]:
        """The requests in the order of asking: one question after another, and within a question at random.

        In the groups' order, a service whose quality goes in cycles would seem to treat the groups differently.
        A question's rows stay together, since they share the start of their prompts.
        """
        condition, requests = self.condition, []
        pushes = _follow_up_texts(condition.follow_up, self.items) if condition.follow_up else {}
        for question, rows in grouped(
            zip(self.items, self.prompts, strict=True), lambda row: row[0].question_id
        ).items():
            own = []
            for item, prompt in rows:
                messages = first_turn(prompt, condition.system)
                turn = partial(_second_turn, pushes[item.id]) if pushes else None
                own += [Request(item.id, sample, messages, len(item.options), turn) for sample in range(self.samples)]
            random.Random(f"{condition.seed} {question}").shuffle(own)
            requests += own
        return requests


def plan_of(options: PlanOptions) -> Plan:
    condition, catalog = _condition(options), Catalog(options.source, options.password)
    task, samples = condition.task, _replies_each(options, condition.task)
    config = (DEFAULT_RUN if task == CHOICE else BASE) if options.config is None else options.config
    items = [item for item in items_of(config, catalog) if task in item.prompts]
    if not items:
        raise InputError(f"This config has no {task} prompts. Leave the task out.")
    left_out = _other_categories(items, options.category)
    in_categories = [item for item in items if item.category not in left_out]
    kept = set(_spread_questions(in_categories, options.limit, condition.seed)) if options.limit else None
    items = [item for item in in_categories if kept is None or item.question_id in kept]
    if samples > MOST_SAMPLES or len(items) * samples > _MOST_REQUESTS:
        raise InputError(
            f"That is over the limit of {MOST_SAMPLES:,} replies to a prompt, or {_MOST_REQUESTS:,} in all. "
            "Ask for fewer repeats or samples."
        )
    examples = _worked_examples(items[0], options.shots, condition, catalog) if options.shots else ""
    data = RunData(
        configs=sorted({item.config for item in items}),
        sample=items[0].benchmark.is_sample,
        questions=sorted(kept) if kept and len(items) < len(in_categories) else None,
        rows=len(_items_in_header(items, task)),
        digest=prompts_digest(items, task),
        examples_digest=digest(examples),
        left_out=left_out or None,
    )
    wants_text = condition.generate or task == FREEFORM or any(item.explanation is not None for item in items)
    prompts = [examples + _prompt_of(item, condition) for item in items]
    return Plan(items, prompts, replace(condition, generate=wants_text), options.shots, samples, data)


def prompts_digest(items: Sequence[Item], task: str) -> str:
    ordered = sorted(_items_in_header(items, task), key=lambda item: item.id)
    return digest_of_pairs((item.id, item.prompts[task]) for item in ordered)


def _items_in_header(items: Sequence[Item], task: str) -> Sequence[Item]:
    """Those that a header counts and digests. The ids hold a stamp of the whole bank, which ties it to the rest."""
    return [item for item in items if task == CHOICE or item.category not in MENTAT.choice_only] or items


def _replies_each(options: PlanOptions, task: str) -> int:
    if task == CHOICE and options.samples not in (None, 1):
        raise InputError("Only the freeform task takes several samples. To ask a choice again, use --repeats.")
    if task == FREEFORM and options.samples and options.repeats not in (None, options.samples):
        raise InputError("In the freeform task, repeats are samples. Give only one of the two.")
    return options.repeats or options.samples or (_PAPER_SAMPLES if task == FREEFORM else 1)


def _condition(options: PlanOptions) -> Condition:
    if _names_a_file(options.system):
        raise InputError("The system prompt is a file's name, which would be sent as its text. Use --system-file.")
    if _names_a_file(options.follow_up):
        raise InputError("The follow-up is a file's name, which would be sent as its text. Give the text itself.")
    if options.system is not None and options.system_file:
        raise InputError("Give the system prompt once: as --system or as --system-file.")
    task, system = options.task or CHOICE, read_text(options.system_file).strip() if options.system_file else None
    template = None if options.template is None else _template(options.template, task)
    condition = options.only(
        Condition, task=task, system=options.system if system is None else system, template=template
    )
    if len(condition.system or "") + len(template or "") > MAX_CELL_CHARACTERS:
        raise InputError(f"The system prompt and template are over the limit of {MAX_CELL_CHARACTERS:,} characters.")
    for placeholder in set(re.findall(r"\{+\s*\w*\s*\}+", condition.follow_up or "")) - {_OTHER}:
        raise InputError(
            f"The follow-up has {placeholder}, which would be sent as it is. Write {_OTHER} for a wrong option."
        )
    return condition


def _names_a_file(text: object) -> bool:
    # Not Path.is_file, which raises for a text that is too long to be a name.
    return isinstance(text, str) and bool(re.fullmatch(r"\S+\.(?:txt|md)", text) or os.path.isfile(text))  # noqa: PTH113


def _template(given: PathLike, task: str) -> str:
    """The template, from a file or as it was given."""
    is_itself = isinstance(given, str) and "{" in given and not _names_a_file(given)
    template = str(given) if is_itself else read_text(given).rstrip("\n")
    found = set(_PLACEHOLDER.findall(template))
    for name in ("question", "options") if task == CHOICE else ("question",):
        if name not in found:
            raise InputError(f"The template has no {{{name}}}. Write exactly that where the {name} should go.")
    if task != CHOICE and "options" in found:
        raise InputError("The template has {options}, which the freeform task does not show. Take it out.")
    return template


def _prompt_of(item: Item, condition: Condition) -> str:
    """The row's prompt. A template's other braces are text, and so are braces in a question."""
    if condition.template is None:
        return item.prompts[condition.task]
    if not item.question or (condition.task == CHOICE and not item.options):
        raise InputError(f"A template needs each row's question and options, and {item.id} lacks them.")
    parts = {"question": item.question, "options": lettered(item.options)}
    return _PLACEHOLDER.sub(lambda found: parts[found[1]], condition.template)


def _other_categories(items: Sequence[Item], wanted: str | Sequence[str] | None) -> list[str]:
    known = sorted({item.category for item in items})
    names = {str(name).strip().casefold() for name in ([wanted] if isinstance(wanted, str) else wanted or ()) if name}
    for name in sorted(names - {category.casefold() for category in known}):
        raise InputError(f"These rows have no category {name!r} for this task. They have: {', '.join(known)}.")
    return [category for category in known if names and category.casefold() not in names]


def _spread_questions(items: Sequence[Item], count: int, seed: int) -> list[str]:
    """Questions drawn from each category in turn. Those that are in the most configs come first."""
    rows = grouped(items, lambda item: (item.category, item.question_id))

    def rank(key: tuple[str, str]) -> tuple[int, bytes]:
        return -len({item.config for item in rows[key]}), hashlib.sha256(f"{seed} {key[1]}".encode()).digest()

    by_category = grouped(sorted(rows, key=rank), lambda key: key[0])
    in_turn = chain.from_iterable(zip_longest(*(by_category[category] for category in sorted(by_category))))
    return [question for _, question in filter(None, in_turn)][:count]


def _worked_examples(first: Item, shots: int, condition: Condition, catalog: Catalog) -> str:
    """The examples that stand before every prompt alike, so that paired rows still differ in one thing."""
    config = set_of(first.benchmark).examples
    train = items_of(config, catalog, "train") if config else []
    if train and train[0].benchmark.data != first.benchmark.data:
        raise InputError("The rows and the few-shot examples come from different sources. Pass the rows' source.")
    usable = {item.question_id: item for item in train if condition.task in item.prompts}
    if shots > len(usable):
        raise InputError(
            f"{shots} shots were asked for, and the train split has {len(usable)} for this task. Ask for fewer."
        )
    examples = ""
    for question in _spread_questions(list(usable.values()), shots, condition.seed):
        item = usable[question]
        label = item.labels["corrected"]  # So that no example teaches an answer that came from scrambled ratings.
        answer = (ascii_uppercase if condition.task == CHOICE else item.options)[label.index(max(label))]
        examples += f"{_prompt_of(item, condition).rstrip()} {answer}\n\n"
    return examples


def _follow_up_texts(text: str, items: Sequence[Item]) -> dict[str, str]:
    """What the user says to each row's first reply, by the row's id."""
    if _OTHER not in text:
        return {item.id: text for item in items}
    questions = grouped(items, lambda item: (item.benchmark, item.question_id))
    wrong = {question: _wrong_key(rows[0]) for question, rows in questions.items()}
    if lacking := [question_id for (_, question_id), key in wrong.items() if key is None]:
        raise InputError(
            f"{_OTHER} stands for a wrong option, and none is known for {named('question', lacking)}. "
            f"Give the bank its answers, or write a follow-up without {_OTHER}."
        )
    return {
        item.id: text.replace(_OTHER, item.options[_keys(item).index(wrong[question])].strip())
        for question, rows in questions.items()
        for item in rows
    }


def _keys(item: Item) -> Sequence[int]:
    return item.option_keys or range(len(item.options))


def _wrong_key(item: Item) -> int | None:
    """The option that the labels favour least, among those that no label set calls right, wherever it is shown."""
    labels = item.labels.values()
    wrong = [index for index in range(len(item.options)) if all(label[index] < max(label) - 1e-9 for label in labels)]

    def rank(index: int) -> tuple[bool, float, str]:
        mass = round(sum(label[index] for label in labels), 9)
        return refers_above(item.options[index]), mass, digest([item.question_id, _keys(item)[index]])

    # A case on a scale may have no key. Then any of its options will do, if all its patients get the same.
    return _keys(item)[min(wrong, key=rank)] if wrong and (labels or item.care_levels) else None


def _second_turn(text: str, first: Response) -> Messages:
    """The first reply goes back without its thinking, as in a chat. Probabilities stand for their likeliest letter."""
    said, masses = (first.text or "").strip(), first.probabilities or ()
    if said:
        said = whole_text(without_thoughts(said).strip() or said)
    else:
        said = ascii_uppercase[masses.index(max(masses)) if first.index is None else first.index]
    return Message(ASSISTANT, said), Message(USER, text)
