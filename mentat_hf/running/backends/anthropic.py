"""Anthropic's Messages API. It gives no log-probabilities, so replies are read as text."""

from typing import Any

from mentat_hf.errors import RunError
from mentat_hf.records.responses import Response, RunEntry
from mentat_hf.running.backend import Decoding, Request
from mentat_hf.running.backends.remote import Connection, RemoteBackend, token_count, without

_MAX_TOKENS = 4096


class AnthropicBackend(RemoteBackend):
    def __init__(self, model: str, decoding: Decoding, connection: Connection) -> None:
        parameters = {"temperature": decoding.temperature, "max_tokens": decoding.max_tokens or _MAX_TOKENS}
        super().__init__("anthropic", model, connection, parameters)

    def connect(self, **options: Any) -> Any:
        client = self.sdk.Anthropic(**options)
        if not (client.api_key or client.auth_token or getattr(client, "credentials", None)):
            raise RunError("Set ANTHROPIC_API_KEY to use anthropic: models.")
        return client

    def send(self, request: Request, parameters: dict[str, Any], adapted: tuple[str, ...]) -> RunEntry | None:
        body = self.client.messages.with_raw_response.create(
            model=self.model,
            messages=[{"role": "user", "content": request.prompt}],
            max_tokens=parameters["max_tokens"],
            # The SDK has no argument for temperature. Models that reject it are adapted to.
            extra_body=without(parameters, "max_tokens"),
        ).http_response.json()
        try:
            text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        except (KeyError, TypeError):
            return None
        reason = body.get("stop_reason")
        return request.reply(
            Response(
                text,
                truncated=reason in ("max_tokens", "model_context_window_exceeded"),
                refused=reason == "refusal",
            ),
            input_tokens=token_count(body, "input_tokens"),
            output_tokens=token_count(body, "output_tokens"),
            served_by=str(body.get("model") or "") or None,
            adapted=adapted,
        )
