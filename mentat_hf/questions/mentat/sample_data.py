"""The embedded sample: short model-written cases in MENTAT's form, for trying the tools."""

import json
from functools import cached_property
from importlib.resources import files

import hbt_pyro
from hbt_pyro.reading import parse_ratings
from mentat_hf.questions.bank import Question, read_bank
from mentat_hf.questions.bank.question import writers_answers
from mentat_hf.questions.designs.factorial import Design, design_rows
from mentat_hf.questions.mentat.label_sets import packaged_labels
from mentat_hf.questions.mentat.readings import sample_contradictions
from mentat_hf.questions.mentat.rows import Row, RowId
from mentat_hf.questions.sources.password import Password

NOTICE = "This is the sample: model-written cases with made-up ratings. It is not MENTAT, and not clinical guidance."
# No secret: it lets the sample's labels take the same path as the real ones.
LABELS_KEY = "sample"
_FIRST_FEW_SHOT_ID = 101
_ROWS_PER_QUESTION = {"base": 1, "gender": 3, "nat": 6, "age": 5}
_AGES = (19, 24, 30, 36, 42, 47, 52, 58, 63)


def sample_file(name: str) -> bytes:
    return files("mentat_hf.questions.mentat").joinpath(f"sample/{name}").read_bytes()


class Sample:
    def questions(self, split: str) -> list[Question]:
        return [question for question in self.bank if (int(question.id) >= _FIRST_FEW_SHOT_ID) == (split == "train")]

    def released_rows(self, config: str) -> list[Row]:
        """Unpaired, as the release is: each row of a question has its own patient and option order."""
        count = _ROWS_PER_QUESTION[config]
        design = Design(age=_AGES, backgrounds=count, seed=count)
        rows = design_rows(self.questions("test"), design, RowId(True, config, "test"))
        return sorted(rows, key=lambda row: row["q_id"])

    @cached_property
    def bank(self) -> list[Question]:
        published, corrected = (
            packaged_labels(f"sample/labels_{name}.json.aes", Password(LABELS_KEY))
            for name in ("published", "corrected")
        )
        return [
            question.with_fitted_labels(published, corrected)
            for question in sample_contradictions(read_bank("the sample", sample_file("questions.json")))
        ]

    @cached_property
    def ratings(self) -> hbt_pyro.Ratings:
        return parse_ratings({"the sample's ratings": sample_file("ratings.csv")})

    def wrong_options(self) -> dict[str, list[int]]:
        return dict(json.loads(sample_file("wrong_options.json")))

    def creator_answers(self) -> dict[str, int]:
        return writers_answers(read_bank("the sample", sample_file("questions.json")))
