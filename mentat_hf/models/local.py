"""A transformers model on this machine, causal or encoder-decoder."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import chain
from string import ascii_uppercase
from typing import Any

import torch
from jinja2 import TemplateError

from mentat_hf.errors import InputError, RunError
from mentat_hf.models.backend import (
    ASSISTANT,
    SYSTEM,
    USER,
    Backend,
    Failure,
    Message,
    Messages,
    Queue,
    Request,
    as_text,
    first_turn,
    with_system_in_question,
    without_trailing_space,
)
from mentat_hf.models.checkpoints import Checkpoint
from mentat_hf.models.next_token import NextToken, padded
from mentat_hf.models.prefix_tree import Tokens
from mentat_hf.models.privacy import without_secrets
from mentat_hf.models.replies import SYSTEM_IN_QUESTION, THINKING_MARKERS, THINKING_PAIRS, Response
from mentat_hf.models.settings import Condition, ModelSpec
from mentat_hf.questions.items import FREEFORM

_TOKENS_FOR_A_SENTENCE, _TOKENS_FOR_A_CHOICE, _TOKENS_FOR_CUSTOM_PROMPTS, _TOKENS_FOR_THINKING = 96, 256, 1024, 16_384
_GENERATION_BATCH = 10
_PINNED_DAY = date(2026, 1, 1)
"""For templates that insert today's date, so that a model gets the same prompt on any day."""
_TODAY = re.compile(r"""strftime_now\(\s*(?:format\s*=\s*)?(["'])(.*?)\1\s*\)""")
_PROBE = "Xyzzy"
_NOT_FINITE = Failure("the model's logits are not finite; try --dtype float32", "of the row")

_Waiting = dict[Tokens, list[tuple[Request, str]]]
"""The requests that have each prompt, with the text that is sent."""


class LocalBackend(Backend):
    def __init__(self, spec: ModelSpec, condition: Condition) -> None:
        if condition.request_options:
            raise InputError("request_options cannot be used with a local model. It takes model_options.")
        self._checkpoint = checkpoint = Checkpoint(spec)
        self.name, self.revision, self.condition = checkpoint.name, checkpoint.revision, condition
        self._batch_size, self._tokenizer = spec.batch_size, checkpoint.tokenizer
        self._is_causal = not checkpoint.config.is_encoder_decoder
        self._chat = Chat(self.name, self._tokenizer, condition, use_template=spec.chat_template)
        is_bare = bool(self._tokenizer.chat_template) and not spec.chat_template
        self.begun = {"bare_prompts": is_bare, "weights": checkpoint.weights}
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

    def answer(self, queue: Queue) -> None:
        model, waiting = self.model, self._taken(queue, {})  # An adapter cannot be added in inference mode.
        try:
            with torch.inference_mode():
                while waiting:  # Each takes out what it answers, and puts in the follow-ups that are then due.
                    (self._generate if self.condition.generate else self._score_letters)(model, waiting, queue)
        except torch.OutOfMemoryError:
            raise RunError(
                "Out of memory. The replies so far are saved: run again with a smaller --batch-size."
            ) from None

    def _taken(self, queue: Queue, waiting: _Waiting) -> _Waiting:
        """`waiting`, with all that the queue holds."""
        while taken := queue.take():
            sent, tokens = self.encode(taken[0].messages)
            if self._fits(tokens):
                waiting.setdefault(tokens, []).append((taken[0], sent))
            else:
                reason = f"the prompt is longer than the model's context of {self._checkpoint.context} tokens"
                queue.fail(taken[0], Failure(reason, "of the row"))
        return waiting

    def _fits(self, tokens: Tokens) -> bool:
        context = self._checkpoint.context
        return len(tokens) <= (context - 1 if self.condition.generate else context)

    def _score_letters(self, model: Any, waiting: _Waiting, queue: Queue) -> None:
        def second_turns(tokens: Tokens, logprobs: torch.Tensor) -> set[Tokens]:
            follow_ups = [
                request.after(response)
                for request, _ in waiting.get(tokens, ())
                if (response := self._letter_response(request, tokens, logprobs))
            ]
            encoded = (self.encode(follow_up.messages)[1] for follow_up in follow_ups if follow_up)
            return set(filter(self._fits, encoded))

        next_token = NextToken(model, self._checkpoint.pad, self._batch_size)
        for found in next_token.passes(list(waiting), second_turns if self.condition.follow_up else None):
            for tokens, logprobs in found:
                for request, sent in waiting.pop(tokens, ()):
                    if response := self._letter_response(request, tokens, logprobs):
                        queue.save(request, response, sent)
                    else:
                        queue.fail(request, _NOT_FINITE)
                    self._taken(queue, waiting)

    def _letter_response(self, request: Request, prompt: Tokens, logprobs: torch.Tensor) -> Response | None:
        """None if the logits are not finite."""
        spellings = list(map(self._spellings, ascii_uppercase[: request.option_count]))
        # Only these leave a GPU, since copying a whole vocabulary's is slow.
        by_letter = logprobs[list(chain(*spellings))].cpu().double().split(list(map(len, spellings)))
        offered = torch.stack([part.logsumexp(0) for part in by_letter])
        shares = offered.softmax(0)
        if shares.isnan().any():
            return None
        return Response(
            text=self._drawn_letter(request, by_letter) if self.condition.sampling_temperature else None,
            probabilities=tuple(shares.tolist()),
            letter_mass=offered.exp().sum().item(),
            input_tokens=len(prompt),
            output_tokens=0,
            adapted=self._chat.adapted,
        )

    def _drawn_letter(self, request: Request, by_letter: Sequence[torch.Tensor]) -> str:
        """As a server would draw the first token, given that it is a letter."""
        tempered = torch.stack([(part / self.condition.sampling_temperature).logsumexp(0) for part in by_letter])
        chance = random.Random(request.seed(self.condition.seed))
        return chance.choices(ascii_uppercase[: len(by_letter)], tempered.softmax(0).tolist())[0]

    def _spellings(self, letter: str) -> list[int]:
        tokens = self._vocabulary.keys() & {letter, f" {letter}", f"Ġ{letter}", f"▁{letter}"}
        if not tokens:
            raise RunError(f"{self.name} has no single token for the letter {letter}. Run it with --generate.")
        return sorted({self._vocabulary[token] for token in tokens})

    def _generate(self, model: Any, waiting: _Waiting, queue: Queue) -> None:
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
            for (_, entries), response in zip(batch, outputs, strict=True):
                for request, sent in entries:
                    queue.save(request, response, sent)
                    self._taken(queue, waiting)

    def _continuations(self, model: Any, prompts: list[Tokens], limit: int, first: Request) -> Iterator[Response]:
        temperature, pad = self.condition.sampling_temperature, self._checkpoint.pad
        inputs = padded(prompts, pad, model.device, "left" if self._is_causal else "right")
        model_ends = model.generation_config.eos_token_id
        ends = {*(model_ends if isinstance(model_ends, list) else [model_ends]), *self._chat.turn_ends} - {None}
        # Spelt out, since a model's own defaults (top-k, penalties) would change the protocol.
        options: dict[str, Any] = {"do_sample": bool(temperature), "num_beams": 1, "repetition_penalty": 1.0}
        if temperature:
            options |= {"temperature": temperature, "top_k": 0, "top_p": 1.0, "min_p": None, "typical_p": 1.0}
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            torch.manual_seed(first.seed(self.condition.seed, bits=56))
            generated = model.generate(
                **inputs, **options, max_new_tokens=limit, pad_token_id=pad, eos_token_id=sorted(ends) or None
            )
        # A base model runs on past its one sentence.
        is_one_line = self.condition.task == FREEFORM and self._is_causal and not self._chat.has_template
        rows = generated[:, inputs["input_ids"].shape[1] if self._is_causal else 1 :].tolist()
        for prompt, row in zip(prompts, rows, strict=True):
            length = next((index for index, token in enumerate(row) if token in ends), len(row))
            text, is_cut = self._chat.reply(row[:length]), length == len(row)
            if is_one_line and "\n" in text:
                text, is_cut = text.split("\n")[0], False
            yield Response(
                text, truncated=is_cut, input_tokens=len(prompt), output_tokens=length, adapted=self._chat.adapted
            )

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())


class Chat:
    """A prompt as the model gets it, and the tokens that end its turn or mark its thinking."""

    def __init__(self, name: str, tokenizer: Any, condition: Condition, *, use_template: bool) -> None:
        self._name, self._tokenizer, self._condition = name, tokenizer, condition
        template = tokenizer.get_chat_template() if use_template and tokenizer.chat_template else ""
        # A template can be given values, but not another function.
        self._date_formats = [found[2] for found in _TODAY.finditer(template)]
        self._template = _TODAY.sub(lambda found: f"pinned_day[{self._date_formats.index(found[2])}]", template)
        self.has_template = bool(template)
        self._variables = self._effort_variables(condition.reasoning_effort)

    def text(self, messages: Messages) -> str:
        messages = without_trailing_space(messages)
        if not self.has_template:
            return as_text(messages)
        if messages[0].role == SYSTEM and not self._takes_system:
            messages = with_system_in_question(messages)
        try:
            return self._rendered(messages)
        except TemplateError as error:
            raise RunError(f"The chat template of {self._name} fails: {error}. Try --no-chat-template.") from None

    @cached_property
    def adapted(self) -> tuple[str, ...]:
        is_moved = self._condition.system is not None and not (self.has_template and self._takes_system)
        return (SYSTEM_IN_QUESTION,) if is_moved else ()

    @cached_property
    def turn_ends(self) -> list[int]:
        """The tokenizer's end token, and the special token with which the template closes a reply."""
        ends = [self._tokenizer.eos_token_id]
        if self.has_template:
            try:
                closing = self._rendered((Message(USER, "?"), Message(ASSISTANT, _PROBE))).partition(_PROBE)[2].lstrip()
            except TemplateError:
                closing = ""
            ends += self._hidden.intersection(self._tokenizer.encode(closing, add_special_tokens=False)[:1])
        return [token for token in ends if token is not None]

    def reply(self, tokens: list[int]) -> str:
        text = self._tokenizer.decode([token for token in tokens if token not in self._hidden]).strip()
        return f"{self._open_thought}{text}"

    @cached_property
    def may_think(self) -> bool:
        added = self._tokenizer.get_added_vocab()
        marked = any(marker in self._template or marker in added for marker in THINKING_MARKERS)
        return self.has_template and (marked or "think" in self._template)

    @cached_property
    def _hidden(self) -> set[int]:
        """The special tokens, but for those that mark thinking."""
        added = self._tokenizer.added_tokens_decoder
        special = {*self._tokenizer.all_special_ids, *(token_id for token_id, token in added.items() if token.special)}
        return {
            token_id for token_id in special if self._tokenizer.convert_ids_to_tokens(token_id) not in THINKING_MARKERS
        }

    @cached_property
    def _open_thought(self) -> str:
        """Some templates open the thinking block themselves; unmarked, cut-off thoughts would pass for a reply."""
        ending = self.text(first_turn("?", self._condition.system)).rstrip().removesuffix("thought")
        return next((start for start, _ in THINKING_PAIRS if ending.endswith(start)), "")

    @cached_property
    def _takes_system(self) -> bool:
        """Some templates refuse a system message, and some drop it without a word."""
        try:
            return _PROBE in self._rendered(first_turn("?", system=_PROBE))
        except TemplateError:
            return False

    def _rendered(self, messages: Messages) -> str:
        return str(
            self._tokenizer.apply_chat_template(
                [message._asdict() for message in messages],
                tokenize=False,
                add_generation_prompt=messages[-1].role == USER,
                chat_template=self._template,
                pinned_day=list(map(_PINNED_DAY.strftime, self._date_formats)),
                **self._variables,
            )
        )

    def _effort_variables(self, effort: str | None) -> dict[str, Any]:
        if effort is None:
            return {}
        if effort != "none" and not self._condition.generate:
            raise InputError("A local model reasons only when it writes its reply. Add --generate.")
        if "reasoning_effort" in self._template:
            return {"reasoning_effort": effort}
        if "enable_thinking" in self._template:
            return {"enable_thinking": effort != "none"}
        raise InputError(f"{self._name} has no chat template that takes a reasoning effort. Leave it out.")
