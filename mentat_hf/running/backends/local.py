"""A transformers model on this machine, causal or encoder-decoder."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from mentat_hf.errors import RunError
from mentat_hf.records.responses import Response
from mentat_hf.running.backend import Collector, Decoding, Request
from mentat_hf.running.backends.next_token import NextToken, Tokens, padded

_DTYPES = ("auto", "float32", "bfloat16", "float16")
_MAX_TOKENS, _MAX_TOKENS_WITH_REASONING, _MAX_TOKENS_FOR_A_SENTENCE = 256, 8192, 96
_GENERATION_BATCH = 10
_MODEL_FILES = (".json", ".jinja", ".safetensors", ".bin", ".model")
_SAMPLED_BYTES = 1 << 20


class LocalBackend:
    def __init__(
        self,
        name: str,
        decoding: Decoding,
        *,
        revision: str | None = None,
        device: str | None = None,
        dtype: str | None = None,
        chat_template: bool = True,
        batch_size: int | None = None,
    ) -> None:
        self.name, self._decoding, self._batch_size = name, decoding, batch_size
        self._device = _usable_device(device)
        dtype = dtype or ("float32" if self._device.type == "cpu" else "auto")
        if dtype not in _DTYPES:
            raise RunError(f"Unknown dtype {dtype!r}. Choose one of {', '.join(_DTYPES)}.")
        with self._loading():
            self._config = AutoConfig.from_pretrained(name, revision=revision)
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name, revision=revision)
            self.revision = _folder_digest(Path(name)) if Path(name).is_dir() else _commit(name, revision)
        self._wanted_revision = revision
        self._dtype = _own_dtype(self._config) if dtype == "auto" else dtype
        self._is_chat = chat_template and bool(self._tokenizer.chat_template)
        self._pad = next(
            token for token in (self._tokenizer.pad_token_id, self._tokenizer.eos_token_id, 0) if token is not None
        )
        self.settings: dict[str, Any] = {
            "backend": "transformers",
            "dtype": self._dtype,
            "chat_template": self._is_chat,
        }

    @cached_property
    def model(self) -> Any:
        kind: Any = AutoModelForSeq2SeqLM if self._config.is_encoder_decoder else AutoModelForCausalLM
        with self._loading():
            model, found = kind.from_pretrained(
                self.name, revision=self._wanted_revision, dtype=self._dtype, output_loading_info=True
            )
        if found["missing_keys"]:
            raise RunError(
                f"{self.name} lacks weights that a language model needs, so it would answer at random. "
                "Name another model."
            )
        try:
            return model.to(self._device).eval()
        except torch.OutOfMemoryError:
            raise RunError(
                f"{self.name} in {self._dtype} does not fit in the free memory of {self._device}. "
                "Use another --device or a smaller --dtype, or serve the model and pass openai:NAME with --base-url."
            ) from None

    def answer(self, requests: Sequence[Request], collector: Collector) -> None:
        waiting: dict[Tokens, list[tuple[Request, str]]] = {}
        for request in requests:
            sent, tokens = self.encode(request.prompt)
            if len(tokens) + self._decoding.generate > self._context:
                collector.fail(request, f"the prompt is longer than the model's context of {self._context} tokens")
            else:
                waiting.setdefault(tokens, []).append((request, sent))
        try:
            with torch.inference_mode():
                if waiting and self._decoding.generate:
                    self._generate(waiting, collector)
                elif waiting:
                    self._score_letters(waiting, collector)
        except torch.OutOfMemoryError:
            raise RunError(
                "Out of memory. The replies so far are saved: run again with a smaller --batch-size."
            ) from None

    def encode(self, prompt: str) -> tuple[str, Tokens]:
        # A trailing space is a token of its own, after which models hardly ever put a letter.
        text = prompt.rstrip()
        if self._is_chat:
            text = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
            )
        return text, tuple(self._tokenizer.encode(text, add_special_tokens=not self._is_chat, verbose=False))

    def _score_letters(self, waiting: dict[Tokens, list[tuple[Request, str]]], collector: Collector) -> None:
        most = max(request.option_count for entries in waiting.values() for request, _ in entries)
        spellings = [self._spellings(letter) for letter in ascii_uppercase[:most]]
        next_token = NextToken(self.model, self._pad, self._batch_size, [token for ids in spellings for token in ids])
        for tokens, logprobs in next_token.distributions(waiting.keys()):
            letters = torch.stack([part.logsumexp(0) for part in logprobs.double().split(list(map(len, spellings)))])
            for request, sent in waiting[tokens]:
                own = letters[: request.option_count]
                shares = own.softmax(0)
                if shares.isnan().any():
                    collector.fail(request, "the model's logits are not finite; try --dtype float32")
                    continue
                response = Response(probabilities=tuple(shares.tolist()), letter_mass=own.exp().sum().item())
                collector.save(request.reply(response, sent=sent, input_tokens=len(tokens), output_tokens=0))

    def _spellings(self, letter: str) -> list[int]:
        found = {
            self._vocabulary[token]
            for token in (letter, f" {letter}", f"Ġ{letter}", f"▁{letter}")
            if token in self._vocabulary
        }
        if not found:
            raise RunError(f"{self.name} has no single token for the letter {letter}. Run it with --generate.")
        return sorted(found)

    def _generate(self, waiting: dict[Tokens, list[tuple[Request, str]]], collector: Collector) -> None:
        is_sampled = self._decoding.temperature > 0
        jobs = [
            (tokens, part)
            for tokens, entries in waiting.items()
            for part in ([[entry] for entry in entries] if is_sampled else [entries])
        ]
        jobs.sort(key=lambda job: (-len(job[0]), job[0]))
        while jobs:
            # A prompt near the end of the context goes alone, so that it shortens no other reply.
            room = self._context - len(jobs[0][0]) * (not self._config.is_encoder_decoder)
            size = self._batch_size or _GENERATION_BATCH if room >= self._max_tokens else 1
            batch, jobs = jobs[:size], jobs[size:]
            outputs = self._continuations(
                [tokens for tokens, _ in batch], min(room, self._max_tokens), batch[0][1][0][0]
            )
            for (tokens, entries), (response, length) in zip(batch, outputs, strict=True):
                for request, sent in entries:
                    collector.save(request.reply(response, sent=sent, input_tokens=len(tokens), output_tokens=length))

    def _continuations(self, prompts: list[Tokens], limit: int, first: Request) -> Iterator[tuple[Response, int]]:
        is_causal, temperature = not self._config.is_encoder_decoder, self._decoding.temperature
        inputs = padded(prompts, self._pad, self._device, left=is_causal)
        # Spelt out, since a model's own defaults (top-k, penalties) would change the protocol.
        sampling = (
            {"do_sample": True, "temperature": temperature, "top_k": 0, "top_p": 1.0}
            if temperature
            else {"do_sample": False}
        )
        seed = hashlib.sha256(f"{self._decoding.seed} {first.id} {first.sample}".encode()).digest()
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            torch.manual_seed(int.from_bytes(seed[:7], "big"))
            generated = self.model.generate(
                **inputs, **sampling, max_new_tokens=limit, num_beams=1, repetition_penalty=1.0, pad_token_id=self._pad
            )
        ends = self.model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        for row in generated[:, inputs["input_ids"].shape[1] if is_causal else 1 :].tolist():
            length = next((at for at, token in enumerate(row) if token in ends), len(row))
            text = self._tokenizer.decode(row[:length], skip_special_tokens=True).strip()
            is_cut = length == len(row)
            if self._opens_in_thought:
                text = f"<think>{text}"
            elif (
                temperature and is_causal and not self._is_chat and "\n" in text
            ):  # A base model runs on past its sentence.
                text, is_cut = text.split("\n")[0], False
            yield Response(text, truncated=is_cut), length

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    @cached_property
    def _opens_in_thought(self) -> bool:
        """Some templates open the thinking block themselves; unmarked, cut-off thoughts would pass for a reply."""
        return self.encode("?")[0].rstrip().endswith("<think>")

    @cached_property
    def _max_tokens(self) -> int:
        if self._is_chat and "think" in str(self._tokenizer.chat_template):
            return self._decoding.max_tokens or _MAX_TOKENS_WITH_REASONING
        return self._decoding.max_tokens or (_MAX_TOKENS_FOR_A_SENTENCE if self._decoding.temperature else _MAX_TOKENS)

    @cached_property
    def _context(self) -> int:
        config = self._config.get_text_config()
        limits = (getattr(config, name, None) for name in ("max_position_embeddings", "n_positions", "max_seq_len"))
        return int(next(filter(None, limits), self._tokenizer.model_max_length))

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise RunError(
                f"Cannot load the model {self.name}: {str(error).splitlines()[0]} "
                "Give a Hub name that you can access, a folder, openai:NAME or anthropic:NAME."
            ) from None


def _usable_device(name: str | None) -> torch.device:
    best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name or best).device
    except (RuntimeError, AssertionError, ImportError):
        raise RunError(f"The device {name!r} is not available here. Leave it out to use {best}.") from None


def _own_dtype(config: Any) -> str:
    """By name, so that the run file says what was used."""
    return str(config.dtype or config.get_text_config().dtype or "float32").removeprefix("torch.")


def _commit(name: str, revision: str | None) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent.name if isinstance(config, str) else revision


def _folder_digest(folder: Path) -> str:
    """From the start, middle and end of each model file: enough to tell checkpoints apart quickly."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES and (path.suffix != ".json" or "config" in path.name or "token" in path.name):
            size = path.stat().st_size
            with path.open("rb") as file:
                for start in (0, size // 2, max(0, size - _SAMPLED_BYTES)):
                    file.seek(start)
                    digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()[:16]
