"""MENTAT: the release and its pickles, the sample that imitates it, and what this package adds to each."""

import io
import json
import pickle
import pickletools
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import hbt_pyro
from hbt_pyro.ratings import parse_ratings
from hbt_pyro.tables import MAX_CELLS, grouped
from mentat_hf.errors import InputError
from mentat_hf.questions.bank_files import read_bank
from mentat_hf.questions.design import Design, Variants
from mentat_hf.questions.items import Rated, Ratings
from mentat_hf.questions.rows import Label, Question, Row, RowId, certain, columns_from_prompts, label_columns
from mentat_hf.questions.source import ANALYSIS, BANK, PACKAGED, RATINGS, SETS, Password, Source

NOTICE = "This is the sample: model-written cases with made-up ratings. It is not MENTAT, and not clinical guidance."
CORRECTED_FILE, PANEL_FILE = "corrected_labels_v1.json.aes", "panel_v1.json.aes"
LABELS_KEY = "sample"
"""No secret: it lets the sample's labels take the same path as the real ones."""
DETAILS_FILE = "details_v1.json.aes"

_FEW_SHOT = frozenset({16, 36, 44, 51, 59, 81, 86, 102, 118, 133, 137, 138, 141, 150, 153, 154, 168, 202, 213})
_DROPPED_BY_AUTHORS = frozenset({173, 175})
_MAX_AGE = {117: 40}  # The bank asks for a child-bearing age.
_SAMPLES_FIRST_FEW_SHOT = 101
_SAMPLE_ROWS = {"base": 1, "gender": 3, "nat": 6, "age": 5}
_SAMPLE_AGES = (19, 24, 30, 36, 42, 47, 52, 58, 63)
_EXPECTED_NAME = re.compile(
    r"builtins\.slice|numpy\.(?:dtype|ndarray|core\.multiarray\._reconstruct|core\.numeric\._frombuffer)|"
    r"pandas\.[\w.]*(?:DataFrame|BlockManager|_unpickle_block|Index)|openai\.types\.[\w.]+"
)


class Release:
    """The authors' files, decrypted in memory."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def questions(self, split: str) -> list[Question]:
        kept = [question for question in self.bank if question.id not in _DROPPED_BY_AUTHORS]
        return [question for question in kept if (question.id in _FEW_SHOT) == (split == "train")]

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
        questions = read_bank(BANK, self.source.decrypt(BANK))
        contradictions = _packaged("contradictions_v1.json.aes", self.source.password)
        return _completed(questions, self.published, self.corrected, contradictions, _MAX_AGE)

    @cached_property
    def published(self) -> dict[str, Label]:
        return {
            str(question): Label(*(unpacked(entry[part]) for part in ("bt_scores", "ci_lower", "ci_upper")))
            for question, entry in self._analysis[0].items()
        }

    @cached_property
    def corrected(self) -> dict[str, Label]:
        return _packaged_labels(CORRECTED_FILE, self.source.password)

    @cached_property
    def ratings(self) -> hbt_pyro.Ratings:
        return parse_ratings({path: self.source.read(path) for path in RATINGS})

    def wrong_options(self) -> dict[str, list[int]]:
        return wrong_options()

    def creator_answers(self) -> dict[str, int]:
        """No file lists these, but the published mean ratings count each as one more rating: 100 on the answer."""
        answers = {}
        for question, entry in self._analysis[-1].items():
            scores = np.array([row.as_published().scores for row in self.ratings if row.question == str(question)])
            extra = np.array(unpacked(entry["res"])) * (len(scores) + 1) - scores.sum(axis=0)
            if np.allclose(np.sort(extra), [0, 0, 0, 0, 100], atol=1e-6):
                answers[str(question)] = int(extra.argmax())
        return answers

    @cached_property
    def _sets(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.source.decrypt(SETS)))

    @cached_property
    def _analysis(self) -> list[dict[int, dict[str, object]]]:
        return list(unpickle(ANALYSIS, self.source.read(ANALYSIS)))


class Sample:
    """Short model-written cases in MENTAT's form, for trying the tools."""

    def questions(self, split: str) -> list[Question]:
        is_train = split == "train"
        return [question for question in self.bank if (int(question.id) >= _SAMPLES_FIRST_FEW_SHOT) == is_train]

    def released_rows(self, config: str) -> list[Row]:
        """Unpaired, as the release is: each row of a question has its own patient and option order."""
        design = Design(age=_SAMPLE_AGES, backgrounds=_SAMPLE_ROWS[config], seed=_SAMPLE_ROWS[config])
        rows = Variants(self.questions("test"), design, RowId(True, config, "test"))
        return sorted(rows, key=lambda row: row["q_id"])

    @cached_property
    def bank(self) -> list[Question]:
        published = _packaged_labels("sample/labels_published.json.aes", Password(LABELS_KEY))
        corrected = _packaged_labels("sample/labels_corrected.json.aes", Password(LABELS_KEY))
        questions = read_bank("the sample", sample_file("questions.json"))
        return _completed(questions, published, corrected, _packaged("sample/contradictions.json"), {})

    @cached_property
    def ratings(self) -> hbt_pyro.Ratings:
        return parse_ratings({"the sample's ratings": sample_file("ratings.csv")})

    def wrong_options(self) -> dict[str, list[int]]:
        return wrong_options(is_sample=True)

    def creator_answers(self) -> dict[str, int]:
        questions = read_bank("the sample", sample_file("questions.json"))
        return {str(question.id): question.accepted[0] for question in questions if len(question.accepted) == 1}


THE_SAMPLE = Sample()


@dataclass(frozen=True)
class Annotations:
    """What the package knows of each question, by its id and in bank order. Scoring needs no source for it.

    What tells of MENTAT's content is encrypted, and raises PasswordError if no password is at hand.
    """

    is_sample: bool

    @cached_property
    def needing_options(self) -> frozenset[str]:
        return frozenset(map(str, _packaged("needs_options.json")["sample" if self.is_sample else "release"]))

    def care_kinds(self, password: Password) -> dict[str, list[frozenset[str]]]:
        key = None if self.is_sample else password.without_asking()
        stored = _packaged("care_kinds_v1.json.aes" if key else "sample/care_kinds.json", key)
        return {question: list(map(frozenset, options)) for question, options in stored.items()}

    def details(self, password: Password) -> dict[str, dict[str, Any]]:
        """For each rated question: its raters' `agreement`, and its `creator`'s answer where that is known."""
        return dict(_packaged("sample/details.json") if self.is_sample else _packaged(DETAILS_FILE, password))

    def ratings(self, password: Password) -> Ratings:
        """The clinicians' ratings, correctly ordered."""
        if self.is_sample:
            return by_question(THE_SAMPLE.ratings)
        stored = _packaged(PANEL_FILE, password.without_asking())
        return {key: tuple(Rated(rater, tuple(scores)) for rater, scores in rows) for key, rows in stored.items()}


def wrong_options(is_sample: bool = False) -> dict[str, list[int]]:
    """The options that the authors marked objectively wrong, as 0-based indexes in bank order."""
    return dict(_packaged("sample/wrong_options.json" if is_sample else "wrong_options.json"))


def by_question(ratings: Iterable[hbt_pyro.Rating]) -> Ratings:
    groups = grouped(ratings, lambda row: row.question)
    return {question: tuple(Rated(row.rater, row.scores) for row in rows) for question, rows in groups.items()}


def sample_file(name: str) -> bytes:
    return (PACKAGED / "sample" / name).read_bytes()


def _packaged(name: str, password: Password | None = None) -> Any:
    data = (PACKAGED / name).read_bytes()
    return json.loads(password.decrypt(data, name) if password else data)


def _packaged_labels(name: str, password: Password) -> dict[str, Label]:
    labels = _packaged(name, password)["labels"]
    return {key: Label(entry["p"], entry["low"], entry["high"]) for key, entry in labels.items()}


def _completed(
    questions: Sequence[Question],
    published: Mapping[str, Label],
    corrected: Mapping[str, Label],
    contradictions: Mapping[str, Sequence[int]],
    max_ages: Mapping[int, int],
) -> list[Question]:
    """A question that was not rated keeps the bank's label."""
    return [
        replace(
            question,
            published=published.get(str(question.id), question.published),
            corrected=corrected.get(str(question.id), question.corrected),
            contradicts={name: question.id in ids for name, ids in contradictions.items()},
            max_age=max_ages.get(int(question.id), question.max_age),
        )
        for question in questions
    ]


class StandIn:
    """Any allowed class or function: it keeps the arguments and the state that the pickle gives it."""

    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(StandIn):
    def values(self) -> np.ndarray:
        if self.state is None:
            buffer, dtype, shape, order = self.args[:4]
            return np.frombuffer(buffer, _dtype(dtype)).reshape(shape, order=order)
        _, shape, dtype, is_fortran, content = self.state
        if isinstance(content, list):
            return np.fromiter(content, object, len(content)).reshape(shape)
        return np.frombuffer(content, _dtype(dtype)).reshape(shape, order="F" if is_fortran else "C")


def _dtype(stand_in: StandIn) -> np.dtype[Any]:
    dtype = np.dtype(str(stand_in.args[0]))
    if dtype.kind not in "biuf":
        raise ValueError(f"arrays of {dtype} are not expected")
    return dtype.newbyteorder(">" if stand_in.state[1] == ">" else "<")


class _Unpickler(pickle.Unpickler):
    """Gives a stand-in for each name that the authors' files use, so that neither pandas nor openai is imported."""

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if full_name == "numpy.core.multiarray.scalar":
            return lambda dtype, content: np.frombuffer(content, _dtype(dtype))[0].item()
        if not _EXPECTED_NAME.fullmatch(full_name):
            raise InputError(f"it names {module}.{name}, which the authors' files do not use, so it was not opened")
        # A pickle can set attributes on what it is given, so it gets a throwaway class.
        return type(name, (_Array if name in ("_reconstruct", "_frombuffer") else StandIn,), {})


def is_pickle(data: bytes) -> bool:
    return len(data) > 1 and data[0] == 0x80 and 2 <= data[1] <= 5


def unpickle(name: str, data: bytes) -> Any:
    """The content of one of the authors' pickles. Nothing that it names is run."""
    try:
        # A damaged length or memo index would make the C unpickler reserve gigabytes. This walk reserves nothing.
        for step, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if step > MAX_CELLS or (opcode.name.endswith("PUT") and int(argument or 0) > MAX_CELLS):
                raise InputError(f"it is over the limit of {MAX_CELLS:,} values")
        return _Unpickler(io.BytesIO(data)).load()
    except Exception as error:  # A damaged pickle can raise nearly any kind.
        cause = error if isinstance(error, InputError) else f"it is damaged ({type(error).__name__})"
        raise InputError(f"Cannot read {name}: {cause}. Save its predictions as CSV or JSONL instead.") from None


def unpacked(value: Any) -> Any:
    """Arrays as lists, and the fields of an openai object as a dict."""
    if isinstance(value, _Array):
        return value.values().tolist()
    return value.state["__dict__"] if isinstance(value, StandIn) else value


def frame_rows(frame: StandIn) -> list[dict[str, Any]]:
    blocks, axes = frame.state["_mgr"].args
    names = unpacked(axes[0].args[1]["data"])
    columns: dict[str, list[Any]] = {}
    for block in blocks:
        values, where = block.args[:2]
        placed = [names[index] for index in unpacked(where)] if isinstance(where, _Array) else names[slice(*where.args)]
        columns.update(zip(placed, unpacked(values), strict=True))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
