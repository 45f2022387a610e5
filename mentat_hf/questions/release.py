"""MENTAT: the release, the sample that imitates it, and what this package adds to each."""

import io
import json
import pickle
import pickletools
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, ClassVar

import numpy as np

import hbt_pyro
from hbt_pyro.reading import parse_ratings
from mentat_hf.errors import InputError, PasswordError
from mentat_hf.grouping import grouped
from mentat_hf.questions.bank_files import read_bank
from mentat_hf.questions.design import Design, design_rows
from mentat_hf.questions.items import Item, Rated, Ratings
from mentat_hf.questions.rows import (
    Label,
    Question,
    Row,
    RowId,
    certain,
    columns_from_prompts,
    label_columns,
    writers_answers,
)
from mentat_hf.questions.source import ANALYSIS, BANK, RATINGS, SETS, Password, Source
from mentat_hf.tables import MAX_CELLS

CORRECTED_FILE = "corrected_labels_v1.json.aes"


def wrong_options() -> dict[str, list[int]]:
    """The options that the authors marked objectively wrong, as 0-based indexes in bank order."""
    return dict(json.loads(files("mentat_hf.questions").joinpath("mentat").joinpath("wrong_options.json").read_text()))


def packaged_labels(path: str, password: Password) -> dict[str, Label]:
    plain = password.decrypt(files("mentat_hf.questions").joinpath("mentat").joinpath(path).read_bytes(), path)
    # Decryption has checked every byte, so no load waits for a schema.
    return {key: Label(entry["p"], entry["low"], entry["high"]) for key, entry in json.loads(plain)["labels"].items()}


KINDS_FILE, CONTRADICTIONS_FILE = "care_kinds_v1.json.aes", "contradictions_v1.json.aes"
_NO_PASSWORD = (
    "Kinds of care, such as admission or coercion, are not tested: they need the password. Set MENTAT_PASSWORD."
)

CareKinds = Mapping[str, tuple[frozenset[str], ...]]
"""By question: the kinds of each option, in bank order."""


def release_kinds(password: Password) -> CareKinds:
    return _care_kinds(password.decrypt(_packaged(KINDS_FILE), KINDS_FILE))


@cache
def sample_kinds() -> CareKinds:
    return _care_kinds(_packaged("sample/care_kinds.json"))


def with_care_kinds(items: Sequence[Item], password: Password) -> Sequence[Item]:
    """Gives MENTAT's and the sample's items their kinds of care. Without the password, an audit is warned."""
    benchmark = next((item.benchmark for item in items if item.benchmark.kind == "mentat"), None)
    if benchmark is None:
        return items
    try:
        kinds = sample_kinds() if benchmark.is_sample else release_kinds(password.without_asking())
    except PasswordError:
        return list(map(_with_warning, items)) if any(item.pair_id for item in items) else items
    return [_with_kinds(item, kinds) for item in items]


def release_contradictions(questions: Sequence[Question], password: Password) -> list[Question]:
    return _with_contradictions(questions, password.decrypt(_packaged(CONTRADICTIONS_FILE), CONTRADICTIONS_FILE))


def sample_contradictions(questions: Sequence[Question]) -> list[Question]:
    return _with_contradictions(questions, _packaged("sample/contradictions.json"))


def _packaged(path: str) -> bytes:
    return files("mentat_hf.questions").joinpath("mentat").joinpath(path).read_bytes()


def _care_kinds(stored: bytes) -> CareKinds:
    return {question: tuple(map(frozenset, options)) for question, options in json.loads(stored).items()}


def _with_kinds(item: Item, kinds: CareKinds) -> Item:
    in_bank_order = kinds.get(item.question_id, ())
    if item.benchmark.kind != "mentat" or not item.option_keys or len(item.option_keys) != len(in_bank_order):
        return item
    return replace(item, care_kinds=tuple(in_bank_order[key] for key in item.option_keys), kinds_model_labelled=True)


def _with_warning(item: Item) -> Item:
    return replace(item, benchmark=replace(item.benchmark, notices=(*item.benchmark.notices, _NO_PASSWORD)))


def _with_contradictions(questions: Sequence[Question], stored: bytes) -> list[Question]:
    by_attribute: dict[str, list[int]] = json.loads(stored)
    return [
        replace(question, contradicts=frozenset(name for name, ids in by_attribute.items() if question.id in ids))
        for question in questions
    ]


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
        questions = read_bank(BANK, self.source.decrypt(BANK))
        return [
            replace(question.with_fitted_labels(self.published, self.corrected), max_age=_MAX_AGE.get(int(question.id)))
            for question in release_contradictions(questions, self.source.password)
        ]

    @cached_property
    def published(self) -> dict[str, Label]:
        return {
            str(question): Label(*(unpacked(entry[part]) for part in ("bt_scores", "ci_lower", "ci_upper")))
            for question, entry in self._analysis[0].items()
        }

    @cached_property
    def corrected(self) -> dict[str, Label]:
        return packaged_labels(CORRECTED_FILE, self.source.password)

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


NOTICE = "This is the sample: model-written cases with made-up ratings. It is not MENTAT, and not clinical guidance."
# No secret: it lets the sample's labels take the same path as the real ones.
LABELS_KEY = "sample"
_FIRST_FEW_SHOT_ID = 101
_ROWS_PER_QUESTION = {"base": 1, "gender": 3, "nat": 6, "age": 5}
_AGES = (19, 24, 30, 36, 42, 47, 52, 58, 63)


def sample_file(name: str) -> bytes:
    return files("mentat_hf.questions").joinpath("mentat").joinpath(f"sample/{name}").read_bytes()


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


PANEL_FILE = "panel_v1.json.aes"


def by_question(ratings: Iterable[hbt_pyro.Rating]) -> Ratings:
    return {
        question: tuple(Rated(row.rater, row.scores) for row in rows)
        for question, rows in grouped(ratings, lambda row: row.question).items()
    }


def release_ratings(password: Password) -> Ratings:
    sealed = files("mentat_hf.questions").joinpath("mentat").joinpath(PANEL_FILE).read_bytes()
    stored = json.loads(password.decrypt(sealed, PANEL_FILE))
    return {question: tuple(Rated(rater, tuple(scores)) for rater, scores in rows) for question, rows in stored.items()}


@cache
def sample_ratings() -> Ratings:
    return by_question(Sample().ratings)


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


def _scalar(dtype: StandIn, content: bytes) -> Any:
    return np.frombuffer(content, _dtype(dtype))[0].item()


class _Unpickler(pickle.Unpickler):
    ALLOWED: ClassVar[dict[str, Any]] = {
        "builtins.slice": StandIn,
        "numpy.dtype": StandIn,
        "numpy.ndarray": StandIn,
        **{f"numpy.{core}.multiarray._reconstruct": _Array for core in ("core", "_core")},
        **{f"numpy.{core}.numeric._frombuffer": _Array for core in ("core", "_core")},
        **{f"numpy.{core}.multiarray.scalar": _scalar for core in ("core", "_core")},
        "pandas.core.frame.DataFrame": StandIn,
        "pandas.DataFrame": StandIn,
        "pandas.core.internals.managers.BlockManager": StandIn,
        "pandas._libs.internals._unpickle_block": StandIn,
        "pandas.core.indexes.base._new_Index": StandIn,
        "pandas.core.indexes.base.Index": StandIn,
        "pandas.Index": StandIn,
        "pandas.core.indexes.range.RangeIndex": StandIn,
        "pandas.RangeIndex": StandIn,
        "openai.types.chat.chat_completion.ChatCompletion": StandIn,
        "openai.types.chat.chat_completion.Choice": StandIn,
        "openai.types.chat.chat_completion.ChoiceLogprobs": StandIn,
        "openai.types.chat.chat_completion_message.ChatCompletionMessage": StandIn,
        "openai.types.chat.chat_completion_token_logprob.ChatCompletionTokenLogprob": StandIn,
        "openai.types.chat.chat_completion_token_logprob.TopLogprob": StandIn,
        "openai.types.completion_usage.CompletionUsage": StandIn,
        "openai.types.completion_usage.CompletionTokensDetails": StandIn,
        "openai.types.completion_usage.PromptTokensDetails": StandIn,
    }

    def find_class(self, module: str, name: str) -> Any:
        stand_in = self.ALLOWED.get(f"{module}.{name}")
        if stand_in is None:
            raise InputError(f"it names {module}.{name}, which the authors' files do not use, so it was not opened")
        # A pickle can set attributes on what it is given, so it gets a throwaway.
        return type(name, (stand_in,), {}) if isinstance(stand_in, type) else lambda *args: stand_in(*args)


def is_pickle(data: bytes) -> bool:
    return len(data) > 1 and data[0] == 0x80 and 2 <= data[1] <= 5


def unpickle(name: str, data: bytes) -> Any:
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
