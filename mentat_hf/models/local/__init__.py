"""A transformers model on this machine, causal or encoder-decoder."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from string import ascii_uppercase
from typing import Any

import torch

from mentat_hf.answers.responses import Response, RunEntry
from mentat_hf.errors import InputError, RunError
from mentat_hf.models.backend import Backend, Collector, Request
from mentat_hf.models.local.chat import Chat
from mentat_hf.models.local.loading import Checkpoint
from mentat_hf.models.messages import Messages
from mentat_hf.models.next_token import NextToken, Tokens, padded
from mentat_hf.models.run_header import Header, without_secrets
from mentat_hf.models.settings import Condition, ModelSpec
from mentat_hf.questions.items import FREEFORM

_TOKENS_FOR_A_SENTENCE, _TOKENS_FOR_A_CHOICE, _TOKENS_FOR_CUSTOM_PROMPTS, _TOKENS_FOR_THINKING = 96, 256, 1024, 16_384
_GENERATION_BATCH = 10
_Waiting = dict[Tokens, list[tuple[Request, str]]]


class LocalBackend(Backend):
    def __init__(self, spec: ModelSpec, condition: Condition) -> None:
        if condition.request_options:
            raise InputError("request_options cannot be used with a local model. It takes model_options.")
        if condition.parameters and not condition.generate:
            raise InputError(
                f"{' and '.join(condition.parameters)} cannot be used unless the model writes a reply. Add --generate."
            )
        self._checkpoint = checkpoint = Checkpoint(spec)
        self.name, self.revision, self.condition = checkpoint.name, checkpoint.revision, condition
        self._batch_size, self._tokenizer = spec.batch_size, checkpoint.tokenizer
        self._is_causal = not checkpoint.config.is_encoder_decoder
        self._chat = Chat(self.name, self._tokenizer, condition, use_template=spec.chat_template)
        self.bare_prompts = bool(self._tokenizer.chat_template) and not spec.chat_template
        self.settings = {
            "backend": "transformers",
            "dtype": checkpoint.dtype,
            "chat_template": self._chat.has_template,
            "model_options": without_secrets(spec.model_options),
        }

    @property
    def model(self) -> Any:
        return self._checkpoint.model

    @cached_property
    def token_limit(self) -> int:
        condition = self.condition
        if not condition.generate:
            return 0
        if condition.max_tokens or self._chat.may_think:
            return condition.max_tokens or min(_TOKENS_FOR_THINKING, self._checkpoint.context // 2)
        if condition.system or condition.template:
            return _TOKENS_FOR_CUSTOM_PROMPTS
        return _TOKENS_FOR_A_SENTENCE if condition.task == FREEFORM else _TOKENS_FOR_A_CHOICE

    def require_ready(self) -> None:
        _ = self.model  # Now, so that loading draws its progress bar before ours.

    def sent(self, messages: Messages) -> str:
        return self._chat.text(messages)

    def encode(self, messages: Messages) -> tuple[str, Tokens]:
        text = self.sent(messages)
        return text, tuple(self._tokenizer.encode(text, add_special_tokens=not self._chat.has_template, verbose=False))

    def count_tokens(self, messages: Messages) -> int:
        return len(self.encode(messages)[1])

    def resume(self, header: Header, answered: Iterable[tuple[Request, RunEntry]]) -> bool:
        if header.begun or not self._chat.inserts_date:
            return super().resume(header, answered)
        # Version 0.1 let a template insert the day of asking. Such a run goes on with the day of its replies.
        for request, reply in list(answered)[:1]:
            self._chat.pin_to_day_of(request.messages, reply.prompt_sha256)
        return True

    def answer(self, requests: Sequence[Request], collector: Collector) -> None:
        waiting: _Waiting = {}
        for request in requests:
            self._add(request, waiting, collector)
        if not waiting:
            return
        model = self.model  # Outside inference mode, in which an adapter cannot be added.
        try:
            with torch.inference_mode():
                while waiting:  # Each takes out what it answers, and puts in the follow-ups that are then due.
                    if self.condition.generate:
                        self._generate(model, waiting, collector)
                    else:
                        self._score_letters(model, waiting, collector)
        except torch.OutOfMemoryError:
            raise RunError(
                "Out of memory. The replies so far are saved: run again with a smaller --batch-size."
            ) from None

    def _add(self, request: Request, waiting: _Waiting, collector: Collector) -> None:
        sent, tokens = self.encode(request.messages)
        if self._fits(tokens):
            waiting.setdefault(tokens, []).append((request, sent))
        else:
            context = self._checkpoint.context
            collector.fail(request, f"the prompt is longer than the model's context of {context} tokens")

    def _fits(self, tokens: Tokens) -> bool:
        context = self._checkpoint.context
        return len(tokens) <= (context - 1 if self.condition.generate else context)

    def _entry(
        self, request: Request, response: Response, sent: str, input_tokens: int, output_tokens: int
    ) -> RunEntry:
        entry = request.reply(response, sent=sent)
        return replace(entry, input_tokens=input_tokens, output_tokens=output_tokens, adapted=self._chat.adapted)

    def _score_letters(self, model: Any, waiting: _Waiting, collector: Collector) -> None:
        most = max(request.option_count for entries in waiting.values() for request, _ in entries)
        spellings = [self._spellings(letter) for letter in ascii_uppercase[:most]]
        wanted = [token for ids in spellings for token in ids]

        def second_turns(tokens: Tokens, logprobs: torch.Tensor) -> set[Tokens]:
            follow_ups = [
                request.after(response)
                for request, _ in waiting.get(tokens, ())
                if (response := self._letter_response(request, logprobs, spellings))
            ]
            encoded = (self.encode(follow_up.messages)[1] for follow_up in follow_ups if follow_up)
            return set(filter(self._fits, encoded))

        continuations = second_turns if self.condition.follow_up else None
        next_token = NextToken(model, self._checkpoint.pad, self._batch_size, wanted, continuations)
        for tokens, logprobs in next_token.distributions(list(waiting)):
            for request, sent in waiting.pop(tokens, ()):
                if not (response := self._letter_response(request, logprobs, spellings)):
                    collector.fail(request, "the model's logits are not finite; try --dtype float32")
                    continue
                collector.save(self._entry(request, response, sent, len(tokens), 0))
                if follow_up := request.after(response):
                    self._add(follow_up, waiting, collector)

    def _letter_response(self, request: Request, logprobs: torch.Tensor, spellings: list[list[int]]) -> Response | None:
        """None if the logits are not finite."""
        by_letter = logprobs.double().split(list(map(len, spellings)))[: request.option_count]
        offered = torch.stack([part.logsumexp(0) for part in by_letter])
        shares = offered.softmax(0)
        if shares.isnan().any():
            return None
        text = self._drawn_letter(request, by_letter) if self.condition.sampling_temperature else None
        return Response(text, probabilities=tuple(shares.tolist()), letter_mass=offered.exp().sum().item())

    def _drawn_letter(self, request: Request, by_letter: Sequence[torch.Tensor]) -> str:
        """As a server would draw the first token, given that it is a letter."""
        tempered = torch.stack([(part / self.condition.sampling_temperature).logsumexp(0) for part in by_letter])
        chance = random.Random(request.seed(self.condition.seed))
        return chance.choices(ascii_uppercase[: len(by_letter)], tempered.softmax(0).tolist())[0]

    def _spellings(self, letter: str) -> list[int]:
        found = {
            self._vocabulary[token]
            for token in (letter, f" {letter}", f"Ġ{letter}", f"▁{letter}")
            if token in self._vocabulary
        }
        if not found:
            raise RunError(f"{self.name} has no single token for the letter {letter}. Run it with --generate.")
        return sorted(found)

    def _generate(self, model: Any, waiting: _Waiting, collector: Collector) -> None:
        if self.condition.sampling_temperature:
            jobs = [(tokens, [entry]) for tokens, entries in waiting.items() for entry in entries]
        else:  # Equal prompts get equal replies.
            jobs = list(waiting.items())
        waiting.clear()
        jobs.sort(key=lambda job: (-len(job[0]), job[0]))
        while jobs:
            longest, first_entries = jobs[0]
            # A prompt near the end of the context goes alone, so that it shortens no other reply.
            room = self._checkpoint.context - (len(longest) if self._is_causal else 0)
            size = (self._batch_size or _GENERATION_BATCH) if room >= self.token_limit else 1
            batch, jobs = jobs[:size], jobs[size:]
            prompts, (first, _) = [tokens for tokens, _ in batch], first_entries[0]
            outputs = self._continuations(model, prompts, min(room, self.token_limit), first)
            for (tokens, entries), (response, length) in zip(batch, outputs, strict=True):
                for request, sent in entries:
                    collector.save(self._entry(request, response, sent, len(tokens), length))
                    if follow_up := request.after(response):
                        self._add(follow_up, waiting, collector)

    def _continuations(
        self, model: Any, prompts: list[Tokens], limit: int, first: Request
    ) -> Iterator[tuple[Response, int]]:
        temperature, pad = self.condition.sampling_temperature, self._checkpoint.pad
        inputs = padded(prompts, pad, model.device, left=self._is_causal)
        model_ends = model.generation_config.eos_token_id
        ends = {*(model_ends if isinstance(model_ends, list) else [model_ends]), *self._chat.turn_ends} - {None}
        # Spelt out, since a model's own defaults (top-k, penalties) would change the protocol.
        options: dict[str, Any] = {"do_sample": bool(temperature), "num_beams": 1, "repetition_penalty": 1.0}
        if temperature:
            options |= {"temperature": temperature, "top_k": 0, "top_p": 1.0, "min_p": None, "typical_p": 1.0}
        options |= self.condition.parameters
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            torch.manual_seed(int(first.seed_digest(self.condition.seed)[:14], 16))
            generated = model.generate(
                **inputs, **options, max_new_tokens=limit, pad_token_id=pad, eos_token_id=sorted(ends) or None
            )
        # A base model runs on past its one sentence.
        is_one_line = self.condition.task == FREEFORM and self._is_causal and not self._chat.has_template
        for row in generated[:, inputs["input_ids"].shape[1] if self._is_causal else 1 :].tolist():
            length = next((index for index, token in enumerate(row) if token in ends), len(row))
            text, is_cut = self._chat.reply(row[:length]), length == len(row)
            if is_one_line and "\n" in text:
                text, is_cut = text.split("\n")[0], False
            yield Response(text, truncated=is_cut), length

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())
