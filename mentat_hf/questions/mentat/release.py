"""The MENTAT release, decrypted in memory."""

import io
import zipfile
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

import hbt_pyro
from hbt_pyro.reading import parse_ratings
from mentat_hf.questions.bank import Question, read_bank
from mentat_hf.questions.mentat.label_sets import CORRECTED_FILE, Label, certain, packaged_labels, wrong_options
from mentat_hf.questions.mentat.readings import release_contradictions
from mentat_hf.questions.mentat.rows import Row, RowId, columns_from_prompts, label_columns
from mentat_hf.questions.sources import pinned
from mentat_hf.questions.sources.source import Source
from mentat_hf.questions.unpickling import plain, unpickle

_FEW_SHOT = frozenset({16, 36, 44, 51, 59, 81, 86, 102, 118, 133, 137, 138, 141, 150, 153, 154, 168, 202, 213})
_DROPPED_BY_AUTHORS = frozenset({173, 175})
_MAX_AGE = {117: 40}  # The bank asks for a child-bearing age.


class Release:
    def __init__(self, source: Source) -> None:
        self.source = source

    def questions(self, split: str) -> list[Question]:
        return [
            question
            for question in self.bank
            if question.id not in _DROPPED_BY_AUTHORS and (question.id in _FEW_SHOT) == (split == "train")
        ]

    def released_rows(self, config: str) -> list[Row]:
        import pyarrow as pa

        arrow = self._sets.read(f"eval_data/mentat_data_{config}/data-00000-of-00001.arrow")
        rows: list[Row] = pa.ipc.open_stream(arrow).read_all().to_pylist()
        seen: Counter[int] = Counter()
        for row in rows:
            question = row["q_id"]
            row["id"] = RowId(False, config, "test").of(f"q{question}-{seen[question]}")
            seen[question] += 1
            row.update(columns_from_prompts(row))
            if corrected := self.corrected.get(str(question)):
                row.update(label_columns("labels_corrected", corrected, row["random_order"]))
            else:
                row.update(label_columns("labels_corrected", certain(row["labels"]), range(len(row["labels"]))))
        return rows

    @cached_property
    def bank(self) -> list[Question]:
        # For rated questions the bank's own `creator_truth` is an older fit, so the labels come from elsewhere.
        questions = read_bank(pinned.BANK, self.source.decrypt(pinned.BANK))
        return [
            replace(question.with_fitted_labels(self.published, self.corrected), max_age=_MAX_AGE.get(int(question.id)))
            for question in release_contradictions(questions, self.source.password)
        ]

    @cached_property
    def published(self) -> dict[str, Label]:
        return {
            str(question): Label(*(plain(entry[part]) for part in ("bt_scores", "ci_lower", "ci_upper")))
            for question, entry in self._analysis[0].items()
        }

    @cached_property
    def corrected(self) -> dict[str, Label]:
        return packaged_labels(CORRECTED_FILE, self.source.password)

    @cached_property
    def ratings(self) -> hbt_pyro.Ratings:
        return parse_ratings({path: self.source.read(path) for path in pinned.RATINGS})

    def wrong_options(self) -> dict[str, list[int]]:
        return wrong_options()

    def creator_answers(self) -> dict[str, int]:
        """No file lists these, but the published mean ratings count each as one more rating: 100 on the answer."""
        answers = {}
        for question, entry in self._analysis[-1].items():
            scores = np.array([row.as_published().scores for row in self.ratings if row.question == str(question)])
            extra = np.array(plain(entry["res"])) * (len(scores) + 1) - scores.sum(axis=0)
            if np.allclose(np.sort(extra), [0, 0, 0, 0, 100], atol=1e-6):
                answers[str(question)] = int(extra.argmax())
        return answers

    @cached_property
    def _sets(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.source.decrypt(pinned.SETS)))

    @cached_property
    def _analysis(self) -> list[dict[int, dict[str, object]]]:
        return list(unpickle(pinned.ANALYSIS, self.source.read(pinned.ANALYSIS)))
