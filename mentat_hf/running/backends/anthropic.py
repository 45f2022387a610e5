"""Anthropic's Messages API. It gives no log-probabilities, so replies are read as text."""

from typing import Any

from mentat_hf.errors import RunError
from mentat_hf.running.backends.remote import RemoteBackend
from mentat_hf.running.bodies import TOKEN_LIMITS, Shape, anthropic_shape


class AnthropicBackend(RemoteBackend):
    vendor, needs_limit = "anthropic", True

    def connect(self, **options: Any) -> Any:
        client = self.sdk.Anthropic(**options)
        # The SDK insists on a key, which local servers ignore.
        return self.sdk.Anthropic(api_key="none", **options) if self.address and not _has_key(client) else client

    def require_ready(self) -> None:
        if not _has_key(self.client):
            raise RunError("Set ANTHROPIC_API_KEY, or give --base-url for a server of your own.")

    def first_shape(self, *, is_vendor: bool) -> Shape:
        return anthropic_shape(self.condition, is_vendor=is_vendor)

    def post(self, body: dict[str, Any], **options: Any) -> Any:
        named = {name: body.pop(name) for name in ("model", "messages")}
        limit = body.pop("max_tokens", TOKEN_LIMITS[self.vendor])
        raw = self.client.messages.with_raw_response.create(**named, max_tokens=limit, extra_body=body, **options)
        return raw.http_response


def _has_key(client: Any) -> bool:
    return bool(client.api_key or client.auth_token or getattr(client, "credentials", None))
