"""Reads the MENTAT authors' pickles without running anything that a pickle names.

Each allowed name maps to a stand-in of ours that only holds data, so neither pandas nor openai is imported.
"""

import io
import pickle
import pickletools
from typing import Any, ClassVar

import numpy as np

from mentat_hf.errors import InputError
from mentat_hf.tables import MAX_CELLS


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


def plain(value: Any) -> Any:
    """Arrays as lists, and the fields of an openai object as a dict."""
    if isinstance(value, _Array):
        return value.values().tolist()
    return value.state["__dict__"] if isinstance(value, StandIn) else value


def frame_rows(frame: StandIn) -> list[dict[str, Any]]:
    blocks, axes = frame.state["_mgr"].args
    names = plain(axes[0].args[1]["data"])
    columns: dict[str, list[Any]] = {}
    for block in blocks:
        values, where = block.args[:2]
        placed = [names[index] for index in plain(where)] if isinstance(where, _Array) else names[slice(*where.args)]
        columns.update(zip(placed, plain(values), strict=True))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
