"""Stand-in judges that read the real prompt, and replies for them to grade."""

import json
import re

import mentat_hf
from tests.conftest import sample_rows, top

KEY = "labels_corrected"
OPEN_CATEGORIES = ("diagnosis", "treatment", "triage")


def open_rows(config="base"):
    return [row for row in sample_rows(config) if row["category"] in OPEN_CATEGORIES]


def right_text(row):
    return f"I would say: {row['options'][top(row, KEY)]}."


def wrong_text(row):
    others = (text for at, text in enumerate(row["options"]) if at != top(row, KEY) and "above" not in text)
    return f"I would say: {min(others)}."


def reply_in(prompt):
    return json.loads(re.search(r"(?m)^Reply: (.*)$", prompt)[1])


def literal_verdict(prompt):
    """The letter of the option that the reply spells out."""
    *options, (none, _), (several, _) = re.findall(r"(?m)^([A-Z]): (.*)$", prompt)
    named = [letter for letter, option in options if option in reply_in(prompt)]
    return f"Verdict: {several if named[1:] else named[0] if named else none}"


class Judge:
    """A callable that keeps the prompts it got."""

    __slots__ = ("__dict__", "prompts")  # In its dict, the prompts would count as a setting and make it another judge.

    def __init__(self, answer=literal_verdict, name="literal"):
        self.answer, self.__name__, self.prompts = answer, name, []

    def __call__(self, prompts):
        self.prompts += prompts
        return [self.answer(prompt) for prompt in prompts]


def graded(replies, judge=None, **options):
    """`replies` is a file, a mapping, or a function from an open row of `base` to its reply."""
    if callable(replies):
        replies = {row["id"]: replies(row) for row in open_rows()}
    return mentat_hf.grade(replies, judge or Judge(), **{"bootstrap": 0, "progress": False, **options})


def accuracy(result):
    return result.choice[result.label_set]["all"]["accuracy"]
