"""A prompt as a local model gets it, and the tokens that end its turn or mark its thinking."""

import re
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from mentat_hf.answers.responses import THINKING_MARKERS, THINKING_PAIRS
from mentat_hf.errors import InputError, RunError
from mentat_hf.models.backend import SYSTEM_IN_QUESTION, prompt_hash
from mentat_hf.models.messages import (
    ASSISTANT,
    SYSTEM,
    USER,
    Message,
    Messages,
    as_text,
    first_turn,
    with_system_in_question,
    without_trailing_space,
)
from mentat_hf.models.settings import Condition

_PINNED_DAY = date(2026, 1, 1)
"""For templates that insert today's date, so that a model gets the same prompt on any day."""
_DAYS_SEARCHED = 1500
_PROBE = "Xyzzy"
_TODAY = re.compile(r"""strftime_now\(\s*(?:format\s*=\s*)?(["'])(.*?)\1\s*\)""")


class Chat:
    def __init__(self, name: str, tokenizer: Any, condition: Condition, *, use_template: bool) -> None:
        self._name, self._tokenizer, self._condition = name, tokenizer, condition
        template = tokenizer.get_chat_template() if use_template and tokenizer.chat_template else ""
        # A template can be given values, but not another function.
        self._date_formats = [found[2] for found in _TODAY.finditer(template)]
        self._template = _TODAY.sub(lambda found: f"pinned_day[{self._date_formats.index(found[2])}]", template)
        self.has_template, self._day = bool(template), _PINNED_DAY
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

    @property
    def inserts_date(self) -> bool:
        return bool(self._date_formats)

    def pin_to_day_of(self, messages: Messages, sent_hash: str) -> None:
        """The day on which these messages had that hash, if there is one."""
        for back in range(-1, _DAYS_SEARCHED):
            self._day = date.today() - timedelta(days=back)
            if prompt_hash(self.text(messages)) == sent_hash:
                return
        self._day = _PINNED_DAY

    @cached_property
    def turn_ends(self) -> list[int]:
        """The tokenizer's end token, and the special token with which the template closes a reply."""
        ends = [self._tokenizer.eos_token_id]
        if self.has_template:
            try:
                closing = self._rendered((Message(USER, "?"), Message(ASSISTANT, _PROBE))).partition(_PROBE)[2].lstrip()
            except TemplateError:
                closing = ""
            ends += [
                token
                for token in self._tokenizer.encode(closing, add_special_tokens=False)[:1]
                if token in self._hidden
            ]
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
                [message.to_dict() for message in messages],
                tokenize=False,
                add_generation_prompt=messages[-1].role == USER,
                chat_template=self._template,
                pinned_day=list(map(self._day.strftime, self._date_formats)),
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
