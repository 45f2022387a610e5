"""The rows and prompts of a run, which `mentat prompts` also writes out."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mentat_hf.answers.run_submissions import items_in_header, prompts_digest
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.models.backend import Request
from mentat_hf.models.follow_up import follow_ups, require_follow_up
from mentat_hf.models.messages import first_turn
from mentat_hf.models.prompts import asking_order, prompt_of, require_template, spread_questions, worked_examples
from mentat_hf.models.run_header import MOST_SAMPLES, RunData
from mentat_hf.models.settings import Condition
from mentat_hf.options import PlanOptions
from mentat_hf.questions.catalog import DEFAULT_RUN, Catalog, set_of
from mentat_hf.questions.items import BASE, CHOICE, FREEFORM, Item
from mentat_hf.questions.lookup import items_of
from mentat_hf.tables import MAX_CELL_CHARACTERS, read_text

_PAPER_SAMPLES = 10
_MOST_REQUESTS = 5_000_000


@dataclass(frozen=True)
class Plan:
    items: list[Item]
    prompts: list[str]
    condition: Condition
    """As it was given, but asking for text where the rows need that."""
    shots: int
    samples: int
    data: RunData

    @property
    def requests(self) -> list[Request]:
        """In the order in which they are asked."""
        condition, requests = self.condition, []
        second_turns = follow_ups(condition.follow_up, self.items) if condition.follow_up else {}
        for index, sample in asking_order(self.items, self.samples, condition.seed):
            item, messages = self.items[index], first_turn(self.prompts[index], condition.system)
            requests.append(Request(item.id, sample, messages, len(item.options), second_turns.get(item.id)))
        return requests


def plan_of(options: PlanOptions) -> Plan:
    condition, catalog = _condition(options), Catalog(options.source, options.password)
    task, samples = condition.task, _replies_each(options, condition.task)
    config = (DEFAULT_RUN if task == CHOICE else BASE) if options.config is None else options.config
    items = [item for item in items_of(config, catalog) if task in item.prompts]
    if not items:
        raise InputError(f"This config has no {task} prompts. Leave the task out.")
    left_out = _other_categories(items, options.category)
    items = [item for item in items if item.category not in left_out]
    questions = None
    if options.limit is not None:
        kept = set(spread_questions(items, options.limit, condition.seed))
        if any(item.question_id not in kept for item in items):
            items, questions = [item for item in items if item.question_id in kept], sorted(kept)
    if samples > MOST_SAMPLES or len(items) * samples > _MOST_REQUESTS:
        raise InputError(
            f"That is over the limit of {MOST_SAMPLES:,} replies to a prompt, or {_MOST_REQUESTS:,} in all. "
            "Ask for fewer repeats or samples."
        )
    examples = _examples(items[0], options.shots, condition, catalog) if options.shots else ""
    data = RunData(
        configs=sorted({item.config for item in items}),
        sample=items[0].benchmark.is_sample,
        questions=questions,
        rows=len(items_in_header(items, task)),
        digest=prompts_digest(items, task),
        examples_digest=digest(examples),
        left_out=left_out or None,
    )
    wants_text = condition.generate or task == FREEFORM or any(item.explanation is not None for item in items)
    prompts = [examples + prompt_of(item, condition) for item in items]
    return Plan(items, prompts, replace(condition, generate=wants_text), options.shots, samples, data)


def _replies_each(options: PlanOptions, task: str) -> int:
    if task == CHOICE and options.samples not in (None, 1):
        raise InputError("Only the freeform task takes several samples. To ask a choice again, use --repeats.")
    if task == FREEFORM and options.samples and options.repeats not in (None, options.samples):
        raise InputError("In the freeform task, repeats are samples. Give only one of the two.")
    return options.repeats or options.samples or (_PAPER_SAMPLES if task == FREEFORM else 1)


def _condition(options: PlanOptions) -> Condition:
    system, template = _system_prompt(options.system, options.system_file), _template(options.template)
    task = options.task or CHOICE
    condition = options.part(Condition, task=task, system=system, template=template)
    if len(system or "") + len(template or "") > MAX_CELL_CHARACTERS:
        raise InputError(f"The system prompt and template are over the limit of {MAX_CELL_CHARACTERS:,} characters.")
    if template is not None:
        require_template(template, task)
    if condition.follow_up:
        if _names_a_file(condition.follow_up):
            raise InputError("The follow-up is a file's name, which would be sent as its text. Give the text itself.")
        require_follow_up(condition.follow_up)
    return condition


def _system_prompt(text: str | None, file: PathLike | None) -> str | None:
    if isinstance(text, str) and _names_a_file(text):
        raise InputError("The system prompt is a file's name, which would be sent as its text. Use --system-file.")
    if file is None:
        return text
    if text is not None:
        raise InputError("Give the system prompt once: as --system or as --system-file.")
    return read_text(file).strip()


def _template(given: PathLike | None) -> str | None:
    """From a file, or from the template itself."""
    if given is None or (isinstance(given, str) and "{" in given and not _is_file(given)):
        return given
    return read_text(given).rstrip("\n")


def _names_a_file(text: str) -> bool:
    return bool(re.fullmatch(r"\S+\.(?:txt|md)", text)) or _is_file(text)


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 - Path.is_file raises for a text that is too long to be a name.


def _other_categories(items: Sequence[Item], wanted: str | Sequence[str] | None) -> list[str]:
    if not wanted:
        return []
    known = sorted({item.category for item in items})
    found = set()
    for name in [wanted] if isinstance(wanted, str) else wanted:
        if not (same := [category for category in known if category.casefold() == str(name).strip().casefold()]):
            raise InputError(f"These rows have no category {name!r} for this task. They have: {', '.join(known)}.")
        found.update(same)
    return [category for category in known if category not in found]


def _examples(first: Item, shots: int, condition: Condition, catalog: Catalog) -> str:
    config = set_of(first.benchmark).examples
    train = items_of(config, catalog, "train") if config else []
    if train and train[0].benchmark.data != first.benchmark.data:
        raise InputError("The rows and the few-shot examples come from different sources. Pass the rows' source.")
    # Corrected labels, so that no example teaches an answer that came from scrambled ratings.
    return worked_examples(train, shots, condition, "corrected")
