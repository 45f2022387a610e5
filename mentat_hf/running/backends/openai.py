"""OpenAI's chat completions API, and the servers that copy it."""

import os
from typing import Any

from mentat_hf.errors import RunError
from mentat_hf.running.backends.remote import RemoteBackend
from mentat_hf.running.bodies import Shape, openai_shape


class OpenAIBackend(RemoteBackend):
    vendor, needs_limit = "openai", False

    def connect(self, **options: Any) -> Any:
        # The SDK insists on a key, which local servers ignore.
        return self.sdk.OpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none", **options)

    def require_ready(self) -> None:
        if not (os.environ.get("OPENAI_API_KEY") or self.address):
            raise RunError("Set OPENAI_API_KEY, or give --base-url for a server of your own.")

    def first_shape(self, *, is_vendor: bool) -> Shape:
        return openai_shape(self.condition, is_vendor=is_vendor)

    def post(self, body: dict[str, Any], **options: Any) -> Any:
        named = {name: body.pop(name) for name in ("model", "messages")}
        return self.client.chat.completions.with_raw_response.create(**named, extra_body=body, **options).http_response
