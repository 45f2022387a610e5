"""A run and its saved result are one model, and would otherwise take two ranks and count twice in the pooled gaps."""

import warnings
from collections.abc import Sequence

from mentat_hf.errors import MentatWarning, named
from mentat_hf.records.metrics import ACCURACY
from mentat_hf.records.results import Result


def without_copies(results: Sequence[Result], stored_in: Sequence[str]) -> list[int]:
    """The places to keep. `stored_in` is each one's file if it is a stored result: only those can be copies."""
    kept = [at for at, file in enumerate(stored_in) if not file]
    copies = []
    for at, file in enumerate(stored_in):
        if file and any(_facts(results[at]) == _facts(results[other]) for other in kept):
            copies.append(file)
        elif file:
            kept.append(at)
    if copies:
        message = f"Counted once, since another input has the same model and scores: {named('file', copies)}."
        warnings.warn(message, MentatWarning, stacklevel=3)
    return sorted(kept)


def _facts(result: Result) -> tuple[object, ...]:
    scores = {question: own.get(ACCURACY.name) for question, own in result.question_scores.items()}
    run, signature = result.provenance, result.signature_parts
    asked = dict(run.condition), list(run.served_by), signature.shots, signature.judge
    return result.model, result.data_digest, result.labels_digest, asked, scores
