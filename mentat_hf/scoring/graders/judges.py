"""The two kinds of judge: a language model behind any back end, and the local screen."""

from collections.abc import Callable, Mapping, Sequence
from string import ascii_uppercase
from typing import Protocol

from mentat_hf.disk import digest
from mentat_hf.files.grades import Vote
from mentat_hf.records.grading import LOCAL, NONE, SEVERAL, Ballot, Case, Judge
from mentat_hf.records.responses import Response, RunEntry, whole_text
from mentat_hf.running.asking import failure_warnings
from mentat_hf.running.backend import Backend, Request
from mentat_hf.running.backends.function import FunctionBackend
from mentat_hf.running.loop import answer_all, reply_bar
from mentat_hf.scoring.graders.local import matching, models
from mentat_hf.scoring.graders.prompting import PROMPT_VERSION, prompt_for, read_verdict, verdicts_in_order

Waiting = Mapping[Ballot, Case]
Save = Callable[[Vote], None]

_LONGEST_SAID = 2000


class Juror(Protocol):
    judge: Judge
    is_callable: bool

    def require_ready(self) -> None:
        """Raises if it could not vote, before any file is made."""

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        """Saves each vote as it comes, and returns a warning for each kind of failure."""


class ModelJuror:
    def __init__(self, backend: Backend, name: str, place: str = "") -> None:
        """`place` tells apart jurors of one name on different servers."""
        asked = backend.condition
        decoding = [asked.generate, asked.temperature, asked.max_tokens, asked.reasoning_effort, asked.request_options]
        seed = asked.seed if asked.temperature else 0
        key = digest([name, place, backend.revision, dict(backend.settings), decoding, seed, PROMPT_VERSION])
        self.backend, self.judge = backend, Judge(name, key)
        self.is_callable = isinstance(backend, FunctionBackend)

    def require_ready(self) -> None:
        self.backend.require_ready()

    def requests(self, waiting: Waiting) -> list[Request]:
        return [
            Request(
                ballot.case,
                ballot.order,
                prompt_for(case, ballot.order, with_reason=self.backend.condition.generate),
                len(verdicts_in_order(case, ballot.order)),
            )
            for ballot, case in waiting.items()
        ]

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        def store(entry: RunEntry) -> None:
            ballot, response = Ballot(self.judge.key, entry.id, entry.sample), entry.response
            save(Vote(*ballot, read_verdict(response, waiting[ballot], ballot.order), _said(response)))

        return failure_warnings(answer_all(self.backend, self.requests(waiting), store, done=done, progress=progress))


class LocalJuror:
    judge = Judge(LOCAL, digest([models.ENTAILMENT, models.SIMILARITY, matching.VERSION]), is_screen=True)
    is_callable = False

    def __init__(self, device: str | None = None) -> None:
        self._encoders = models.Encoders(device)

    def require_ready(self) -> None:
        self._encoders.load()

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        with reply_bar(len(waiting), done=done, progress=progress) as bar:
            for ballot, case in waiting.items():
                named = matching.commitments(case.reply, case.options, self._encoders)
                verdict = SEVERAL if len(named) > 1 else ascii_uppercase[named.pop()] if named else NONE
                save(Vote(ballot.judge, ballot.case, ballot.order, verdict))
                bar.update()
        return []


def _said(response: Response) -> str:
    if response.text is not None:
        return whole_text(response.text[-_LONGEST_SAID:])
    masses = zip(ascii_uppercase, response.probabilities or (), strict=False)
    return ", ".join(f"{letter} {mass * (response.letter_mass or 1):.2f}" for letter, mass in masses)
