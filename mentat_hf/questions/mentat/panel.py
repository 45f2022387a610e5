"""The clinicians' ratings, correctly ordered. MENTAT's ship encrypted, so that scoring needs no source at hand."""

import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import hbt_pyro
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import Rated, Ratings
from mentat_hf.questions.mentat.sample_data import Sample
from mentat_hf.questions.sources.password import Password

PANEL_FILE = "panel_v1.json.aes"


def by_question(ratings: Iterable[hbt_pyro.Rating]) -> Ratings:
    return {
        question: tuple(Rated(row.rater, row.scores) for row in rows)
        for question, rows in grouped(ratings, lambda row: row.question).items()
    }


def release_ratings(password: Password) -> Ratings:
    sealed = files("mentat_hf.questions.mentat").joinpath(PANEL_FILE).read_bytes()
    stored = json.loads(password.decrypt(sealed, PANEL_FILE))
    return {question: tuple(Rated(rater, tuple(scores)) for rater, scores in rows) for question, rows in stored.items()}


@cache
def sample_ratings() -> Ratings:
    return by_question(Sample().ratings)
