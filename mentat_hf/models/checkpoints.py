"""Finding a transformers model and loading it, with one true message for whatever stands in the way."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
import torch
from huggingface_hub import try_to_load_from_cache
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import cached_file

from mentat_hf.digests import digest
from mentat_hf.errors import InputError, RunError
from mentat_hf.models.privacy import safe_message, secrets_in
from mentat_hf.models.settings import ModelSpec

_DTYPES = ("auto", "float32", "bfloat16", "float16")
_HAVE_A_FLAG = {"dtype": "--dtype", "torch_dtype": "--dtype", "revision": "--revision", "device": "--device"}
_FOR_FILES = ("token", "cache_dir", "subfolder", "local_files_only")
_FOR_CODE = ("trust_remote_code", "code_revision", "gguf_file")
_ADAPTER = "adapter_config.json"
_MODEL_FILES = (".json", ".jinja", ".safetensors", ".bin", ".model")
_MEGABYTE, _SAMPLES_OF_A_FILE = 1 << 20, 2000
_CONTEXT_WITH_RELATIVE_POSITIONS = 4096
_ROOM_BESIDE_WEIGHTS, _BYTES_FOR_A_PASS = 1.1, 1 << 29
_SERVE = "serve it, and pass openai:NAME with --base-url"


class Checkpoint:
    """A model's configuration and tokenizer at once, and its weights when they are first needed."""

    def __init__(self, spec: ModelSpec) -> None:
        self.name, self._wanted_revision = str(spec.model), spec.revision
        self._options = {"trust_remote_code": False, **(spec.model_options or {})}
        for name in self._options.keys() & _HAVE_A_FLAG.keys():
            raise InputError(f"{name} cannot be a model option. Use {_HAVE_A_FLAG[name]}.")
        if spec.device and "device_map" in self._options:
            raise InputError("device and device_map both say where the model goes. Give one of them.")
        if spec.dtype not in (None, *_DTYPES):
            raise RunError(f"Unknown dtype {spec.dtype!r}. Choose one of {', '.join(_DTYPES)}.")
        self._device = usable_device(spec.device)
        with self._loading():
            base = self._base_of_adapter()
            named = self.name, self._reading(*_FOR_CODE)
            inherited = (base, {**named[1], "revision": None, "subfolder": ""}) if base else named
            self.config: Any = AutoConfig.from_pretrained(inherited[0], **inherited[1])
            source = named if not base or self._file("tokenizer_config.json") else inherited
            self.tokenizer: Any = AutoTokenizer.from_pretrained(source[0], **source[1])
            self.dtype = self._dtype(spec.dtype)
            self.revision = self._revision(_ADAPTER if base else "config.json")
            folders = [Path(self.name, self._options.get("subfolder") or "")]
            folders += [Path(str(cached_file(base, "config.json", **inherited[1]))).parent] if base else []
            self.weights = digest([_fine_digest(folder) for folder in folders if folder.is_dir()])
            """Finer than the revision: it shows a change to a few layers of a folder, or to an adapter's base."""

    @cached_property
    def model(self) -> Any:
        # A quantised model cannot be moved once it is loaded.
        options = ({"device_map": self._device} if self._is_quantised else {}) | self._options
        with self._loading():
            model, found = self._kind.from_pretrained(
                self.name, revision=self._wanted_revision, dtype=self.dtype, output_loading_info=True, **options
            )
            if found["missing_keys"]:
                fix = f"Its quantisation may be unknown here: {_SERVE}" if self._is_quantised else "Name another model"
                raise RunError(f"{self.name} lacks weights that it needs, so it would answer at random. {fix}.")
            return (model if "device_map" in options else model.to(self._device)).eval()

    @cached_property
    def context(self) -> int:
        config = self.config.get_text_config()
        if getattr(config, "relative_attention_num_buckets", None):  # As in T5: no position is out of range.
            return _CONTEXT_WITH_RELATIVE_POSITIONS
        limits = (getattr(config, name, None) for name in ("max_position_embeddings", "n_positions", "max_seq_len"))
        return int(next(filter(None, limits), self.tokenizer.model_max_length))

    @cached_property
    def pad(self) -> int:
        tokens = (self.tokenizer.pad_token_id, self.tokenizer.eos_token_id, 0)
        return int(next(token for token in tokens if token is not None))

    @property
    def _kind(self) -> Any:
        return AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModelForCausalLM

    @property
    def _is_quantised(self) -> bool:
        return bool(getattr(self.config, "quantization_config", None) or self._options.get("quantization_config"))

    def _reading(self, *more: str) -> dict[str, Any]:
        given = {name: self._options[name] for name in (*_FOR_FILES, *more) if name in self._options}
        return {"revision": self._wanted_revision, **given}

    def _file(self, name: str) -> str | None:
        try:
            return cached_file(self.name, name, **self._reading())
        except OSError:
            return None

    def _base_of_adapter(self) -> str | None:
        if self._file("config.json") or not (adapter := self._file(_ADAPTER)):
            return None
        if not find_spec("peft"):
            raise RunError(f"{self.name} is an adapter, which needs another library: pip install peft")
        return str(json.loads(Path(adapter).read_bytes())["base_model_name_or_path"])

    def _revision(self, file: str) -> str | None:
        inner = Path(self._options.get("subfolder") or "")
        if Path(self.name).is_dir():
            return _folder_digest(self.name / inner, _MEGABYTE, lambda size: (0, size // 2, max(0, size - _MEGABYTE)))
        folder = self._options.get("cache_dir")
        cached = try_to_load_from_cache(self.name, (inner / file).as_posix(), folder, self._wanted_revision)
        return Path(cached).parents[len(inner.parts)].name if isinstance(cached, str) else self._wanted_revision

    def _dtype(self, wanted: str | None) -> str:
        """By name, so that the run file says what was used."""
        native = str(self.config.dtype or self.config.get_text_config().dtype or "float32").removeprefix("torch.")
        if wanted is None:  # Half precision can change close choices.
            return "float32" if native == "float32" or (not self._is_quantised and self._fits_in_float32()) else native
        return native if wanted == "auto" else wanted

    def _fits_in_float32(self) -> bool:
        with torch.device("meta"):
            empty = self._kind.from_config(self.config, trust_remote_code=self._options["trust_remote_code"])
        needed = 4 * empty.num_parameters() * _ROOM_BESIDE_WEIGHTS + _BYTES_FOR_A_PASS
        return bool(needed < free_bytes(self._device, is_spread="device_map" in self._options))

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise RunError(
                f"{self.name} in {self.dtype} does not fit in the free memory of {self._device}. "
                f"Use another --device or a smaller --dtype, or {_SERVE}."
            ) from None
        except RunError:
            raise
        except Exception as error:  # Each quantiser and architecture raises what it likes.
            first = next(iter(str(error).strip().splitlines()), type(error).__name__)
            said = safe_message(first, secrets_in(self._options))[:300].rstrip(". ")
            raise RunError(f"Cannot load the model {self.name}: {self._explained(error, said)}.") from None

    def _explained(self, error: Exception, said: str) -> str:
        whole = str(error)
        if "trust_remote_code" in whole:
            option = "--model-options '{\"trust_remote_code\": true}'"
            return f"it brings its own code, which is run only if you ask. If you trust it, add {option}"
        if "does not recognize this architecture" in whole:
            return f"this transformers does not know its architecture. Upgrade transformers, or {_SERVE}"
        if "Unrecognized configuration class" in whole:
            return f"transformers cannot run its architecture as a language model. Name another model, or {_SERVE}"
        if isinstance(error, ImportError) or "pip install" in whole:
            return f"it needs a library that is missing or too old. {said}"
        if isinstance(error, TypeError) and any(name in whole for name in self._options):
            return f"{said}. Check the model options"
        if not hasattr(self, "config"):
            return f"{said}. Give a Hub name that you can access, a folder, openai:NAME or anthropic:NAME"
        return f"{said}. Check its files and the model options, or {_SERVE}"


def free_bytes(device: torch.device, *, is_spread: bool) -> int:
    if device.type != "cuda":
        return int(psutil.virtual_memory().available)
    devices: Any = range(torch.cuda.device_count()) if is_spread else [device]
    return sum(torch.cuda.mem_get_info(gpu)[0] for gpu in devices)


def usable_device(name: str | None) -> torch.device:
    """The device of that name, or else the best at hand."""
    best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name or best).device
    except (RuntimeError, AssertionError, ImportError):
        raise RunError(f"The device {name!r} is not available here. Leave it out to use {best}.") from None


def _fine_digest(folder: Path) -> str:
    if folder.parent.name == "snapshots":  # The Hub's cache names it by its commit, and fills it later.
        return folder.name
    return _folder_digest(folder, 1024, lambda size: range(0, size, max(1024, size // _SAMPLES_OF_A_FILE)))


def _folder_digest(folder: Path, length: int, starts: Callable[[int], Iterable[int]]) -> str:
    """A digest of samples from each model file, since reading them whole would take minutes."""
    hashed = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES and (path.suffix != ".json" or "config" in path.name or "token" in path.name):
            with path.open("rb") as file:
                for start in starts(path.stat().st_size):
                    file.seek(start)
                    hashed.update(file.read(length))
    return hashed.hexdigest()[:16]
