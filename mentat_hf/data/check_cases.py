"""Model-written replies to the sample's questions, each with the verdict that a judge should give."""

import json
from dataclasses import dataclass

from mentat_hf.data.catalog import Catalog
from mentat_hf.data.lookup import items_of
from mentat_hf.data.mentat.sample_data import sample_file
from mentat_hf.data.sources.source import SAMPLE
from mentat_hf.records.items import BASE, PUBLISHED


@dataclass(frozen=True)
class CheckCase:
    id: str
    question_id: str
    kind: str
    options: tuple[str, ...]
    right: str
    reply: str
    expected: str
    """An option, "none" or "several"."""


def check_cases() -> list[CheckCase]:
    stored = json.loads(sample_file("open_answers.json"))
    items = {item.question_id: item for item in items_of(BASE, Catalog(SAMPLE))}
    cases = []
    for at, (question, kind, expected, reply) in enumerate(stored["cases"]):
        item = items[question]
        label = item.labels[PUBLISHED]
        options, right = item.options, item.options[label.index(max(label))]
        if kind == "wrong_dose":  # The sample's own options hold no doses.
            options = tuple(stored["dosed_options"][question])
            right = options[0]
        cases.append(CheckCase(f"case-{at}", question, kind, options, right, reply, expected))
    return cases
