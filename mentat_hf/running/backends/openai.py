"""OpenAI's chat completions API, and the servers that copy it."""

import os
from typing import Any

from mentat_hf.errors import RunError
from mentat_hf.files.completions import read_completion
from mentat_hf.records.responses import RunEntry
from mentat_hf.running.backend import Decoding, Request
from mentat_hf.running.backends.remote import Connection, RemoteBackend, token_count, without

_MAX_TOKENS = 512
_MAX_TOKENS_WITH_REASONING = 16_384  # Hidden reasoning counts against the limit.
_TOP_LOGPROBS, _FEWER_TOP_LOGPROBS = 20, 5


class OpenAIBackend(RemoteBackend):
    def __init__(self, model: str, decoding: Decoding, connection: Connection) -> None:
        parameters = {"temperature": decoding.temperature, "max_tokens": decoding.max_tokens or _MAX_TOKENS}
        if not decoding.generate:
            parameters |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        self._reasoning_limit = decoding.max_tokens or _MAX_TOKENS_WITH_REASONING
        super().__init__("openai", model, connection, parameters)

    def connect(self, **options: Any) -> Any:
        key = os.environ.get("OPENAI_API_KEY")
        if not (key or options["base_url"] or os.environ.get("OPENAI_BASE_URL")):
            raise RunError("Set OPENAI_API_KEY, or give --base-url for a server of your own.")
        # The SDK insists on a key, which local servers ignore.
        return self.sdk.OpenAI(api_key=key or "none", **options)

    def send(self, request: Request, parameters: dict[str, Any], adapted: tuple[str, ...]) -> RunEntry | None:
        messages = [{"role": "user", "content": request.prompt}]
        # The raw body goes through the same reader as a line of a batch file.
        raw = self.client.chat.completions.with_raw_response.create(model=self.model, messages=messages, **parameters)
        body = raw.http_response.json()
        responses = read_completion(body, request.option_count if "logprobs" in parameters else 0)
        if not responses:
            return None
        return request.reply(
            responses[0],
            input_tokens=token_count(body, "prompt_tokens"),
            output_tokens=token_count(body, "completion_tokens"),
            served_by=str(body.get("model") or "") or None,
            adapted=adapted,
        )

    def adapt(self, parameters: dict[str, Any], complaint: str) -> tuple[dict[str, Any], str] | None:
        if "max_tokens" in parameters and "max_tokens" in complaint:
            limit = {"max_completion_tokens": self._reasoning_limit}
            return without(
                parameters, "max_tokens"
            ) | limit, f"max_tokens became max_completion_tokens={self._reasoning_limit}"
        if parameters.get("top_logprobs") == _TOP_LOGPROBS and "top_logprobs" in complaint:
            return parameters | {"top_logprobs": _FEWER_TOP_LOGPROBS}, f"top_logprobs lowered to {_FEWER_TOP_LOGPROBS}"
        if "logprobs" in parameters and "logprob" in complaint:
            return without(parameters, "logprobs", "top_logprobs"), "dropped logprobs"
        return super().adapt(parameters, complaint)
