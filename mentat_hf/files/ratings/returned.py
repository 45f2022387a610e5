"""The file that a rater sends back from the survey."""

from dataclasses import dataclass

from mentat_hf.data.bank.visible import visible
from mentat_hf.schema import Format

KIND = "mentat-ratings"
LOWEST, HIGHEST = 0, 100


@dataclass(frozen=True)
class Rater:
    id: str
    """Drawn by the browser. It stays when the name is changed, or the rater goes on from a saved file."""
    name: str

    @property
    def plain_name(self) -> str:
        return " ".join(visible(self.name).split())


@dataclass(frozen=True)
class ShownPatient:
    gender: str | None = None


@dataclass(frozen=True)
class Answer:
    question: str
    wording: str
    repeat: int
    scores: dict[str, int]
    """By the option's key. An option that was left alone has no entry."""
    patient: ShownPatient = ShownPatient()
    comment: str = ""


@dataclass(frozen=True)
class Returned:
    rater: Rater
    changed: int
    """When the rater last changed anything, in milliseconds since 1970. It only ever grows."""
    answers: list[Answer]


RETURNED = Format("ratings file", 1, Returned, "Ask the rater to save it again, or move it out of the folder.")


def is_returned(text: str) -> bool:
    """True of one that is cut off too, so that it is named as damaged."""
    return f'"{KIND}"' in text and not text.lstrip().startswith("<")


def parse_returned(text: str, name: str) -> Returned:
    file = RETURNED.read(RETURNED.load(text, name), name)
    if not (file.rater.id and file.rater.plain_name):
        raise RETURNED.damaged(name, "its rater has no name or no id")
    if len({(answer.wording, answer.repeat) for answer in file.answers}) < len(file.answers):
        raise RETURNED.damaged(name, "it holds one answer twice")
    for answer in file.answers:
        if not all(LOWEST <= score <= HIGHEST for score in answer.scores.values()):
            cause = f"a rating of question {answer.question[:60]} is not from {LOWEST} to {HIGHEST}"
            raise RETURNED.damaged(name, cause)
    return file
