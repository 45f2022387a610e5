"""OpenAI's and Anthropic's APIs, and the servers that copy them. The SDKs do the retries."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from mentat_hf.errors import RunError
from mentat_hf.files.completions import ProviderError, read_completion, usage_of, version_of
from mentat_hf.files.run_header import Header
from mentat_hf.records.responses import Response, RunEntry
from mentat_hf.records.runs import VENDOR_URLS, Condition, ModelSpec, default_temperature
from mentat_hf.running.backend import Backend, Collector, Request
from mentat_hf.running.backends.adapting import adapted, named_in
from mentat_hf.running.backends.workers import Failure, Workers
from mentat_hf.running.bodies import (
    BESIDE_THE_BODY,
    PLAIN_SAMPLING,
    TOKEN_LIMITS,
    RequestParameters,
    anthropic_parameters,
    body_options,
    openai_parameters,
)
from mentat_hf.running.messages import Messages, as_text
from mentat_hf.running.privacy import Address, public_url, safe_message
from mentat_hf.tables import MAX_CELL_CHARACTERS

_CONCURRENCY, _RETRIES, _SECONDS_FOR_A_REPLY, _SECONDS_TO_CONNECT = 8, 4, 1200.0, 15.0
_REJECTED, _GATEWAY_GAVE_UP = (400, 403, 422), (504, 524)


class _TooSlow(BaseException):
    """The server has the request, and will bill it. Not an Exception, which the SDKs would retry."""


class RemoteBackend(Backend):
    vendor: str
    needs_limit: bool
    """The API wants max_tokens, under that name."""

    def __init__(self, spec: ModelSpec, condition: Condition) -> None:
        self.name, self.condition, self.model = str(spec.model), condition, str(spec.model).partition(":")[2]
        if not self.model:
            raise RunError(f"Name the model, as in {self.vendor}:NAME.")
        variable = f"{self.vendor.upper()}_BASE_URL"
        url = spec.base_url or os.environ.get(variable)
        self.address = Address.of(url, "The base URL" if spec.base_url else variable) if url else None
        try:
            self.sdk = import_module(self.vendor)
        except ImportError:
            raise RunError(
                f"{self.vendor}: models need the `api` extra of mentat-hf: pip install '.[api]' in its folder."
            ) from None
        seconds = spec.timeout or _SECONDS_FOR_A_REPLY
        self.client = self.connect(
            base_url=self.address and self.address.url,
            default_query=self.address and self.address.query,
            max_retries=_RETRIES if spec.retries is None else spec.retries,
            timeout=self.sdk.Timeout(seconds, connect=min(seconds, _SECONDS_TO_CONNECT)),
            http_client=_paying_once(self.sdk),
        )
        self.settings = {"backend": self.vendor, "base_url": public_url(str(self.client.base_url))}
        self._parameters = self.first_parameters(is_vendor=self.settings["base_url"] == VENDOR_URLS[self.vendor])
        self._concurrency = spec.concurrency or _CONCURRENCY

    @abstractmethod
    def connect(self, **options: Any) -> Any: ...

    @abstractmethod
    def first_parameters(self, *, is_vendor: bool) -> RequestParameters: ...

    @abstractmethod
    def post(self, body: dict[str, Any], **options: Any) -> Any:
        """The HTTP response."""

    @property
    def token_limit(self) -> int:
        limit = self._parameters.values.get("max_tokens") or self._parameters.values.get("max_completion_tokens")
        return limit if isinstance(limit, int) else 0

    def sent(self, messages: Messages) -> str:
        return as_text(self._parameters.trimmed(messages))

    def resume(self, header: Header, answered: Iterable[tuple[Request, RunEntry]]) -> bool:
        if header.begun is None:
            self._parameters = replace(self._parameters, keeps_trailing_space=True).without("seed", *PLAIN_SAMPLING)
        return super().resume(header, answered)

    def answer(self, requests: Sequence[Request], collector: Collector) -> None:
        Workers(self._attempt, requests, collector).run(self._concurrency)

    def _attempt(self, request: Request) -> RunEntry | Failure:
        first = parameters = self._parameters
        while isinstance(outcome := self._send(request, parameters), ProviderError):
            if outcome.is_blocked:
                return request.reply(Response("", refused=True), sent=self.sent(request.messages))
            complaint = f"{outcome.parameter} {outcome.message[:2000]}".lower()
            is_rejection = outcome.status in _REJECTED and not outcome.is_out_of_credit
            other = adapted(parameters, complaint, self._given, needs_limit=self.needs_limit) if is_rejection else None
            if other is None:
                return self._failure(outcome, complaint)
            parameters = other
        # Only parameters that worked are kept, so that one bad row changes nothing for the others.
        if isinstance(outcome, RunEntry) and self._parameters is first:
            self._parameters = parameters
        return outcome

    def _send(self, request: Request, parameters: RequestParameters) -> RunEntry | Failure | ProviderError:
        options = {
            name: value for name, value in (self.condition.request_options or {}).items() if name in BESIDE_THE_BODY
        }
        try:
            body = self.post(parameters.body(self.model, request), **options).json()
        except self.sdk.APIStatusError as error:
            return _error_of(error.response)
        except _TooSlow:
            return Failure("timed out: a slow reply is not asked for again in this run; --timeout gives it longer")
        except self.sdk.APIConnectionError:
            return Failure(f"no connection: {self.settings['base_url']}")
        except (ValueError, RecursionError):
            return Failure("the server's answer was not JSON that can be read")
        responses = read_completion(body, request.option_count if parameters.values.get("logprobs") else 0)
        if not responses:
            said = ProviderError.of(200, body)
            is_error = isinstance(body, list) or (isinstance(body, dict) and body.get("type") != "message")
            return said if is_error and said.message else Failure("the server's answer held no reply")
        if len(responses[0].text or "") > MAX_CELL_CHARACTERS:
            return Failure(f"the reply was over the limit of {MAX_CELL_CHARACTERS:,} characters")
        input_tokens, output_tokens = usage_of(body)
        return replace(
            request.reply(responses[0], sent=self.sent(request.messages)),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            served_by=version_of(body),
            adapted=parameters.adapted,
        )

    def _failure(self, error: ProviderError, complaint: str) -> Failure:
        """Raises if no other request can succeed."""
        keys = (self.client.api_key, getattr(self.client, "auth_token", None))
        secrets = [*(key for key in keys if key and len(key) > 7), *(self.address.secrets if self.address else ())]
        said, status = safe_message(error.message, self.condition, secrets), error.status
        rejected = named_in(complaint, [name for name in self._given if name not in ("system", "max_tokens")])
        if error.is_out_of_credit:
            cause = "has no credit left. The replies so far are saved: add credit, and run the same command to go on"
        elif status in _REJECTED and rejected:
            cause = f"does not take this {rejected[0]}. Change it, or leave it out"
        elif status in (401, 403, 404):
            fix = "the model's name and the base URL" if status == 404 else f"{self.vendor.upper()}_API_KEY"
            cause = f"was refused with status {status}. Check {fix}"
        else:
            kind = "the server's answer held an error" if status == 200 else f"status {status}"
            return Failure(f"{kind}: {said}" if said else kind, status in (200, 408, 429) or status >= 500)
        raise RunError(f"{self.name} {cause}. The server said: {said}")

    @property
    def _given(self) -> list[str]:
        """The parameters that are the user's own choice."""
        condition = self.condition
        names = ["system"] if condition.system else []
        if condition.sampling_temperature != default_temperature(condition.task):
            names.append("temperature")
        if condition.max_tokens:
            names += ["max_tokens", "max_completion_tokens"]
        if condition.reasoning_effort:
            names += ["reasoning_effort", "output_config", "effort"]
        return [*names, *body_options(condition)]


def _error_of(response: Any) -> ProviderError:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        body = response.text
    error = ProviderError.of(response.status_code, body)
    return error if error.message else replace(error, message=response.text[:2000])


def _paying_once(sdk: Any) -> Any:
    """The SDK's own HTTP client, but for what a retry would pay for again, or cannot mend."""

    class Client(sdk.DefaultHttpxClient):
        def send(self, request: Any, **options: Any) -> Any:
            try:
                response = super().send(request, **options)
                if response.status_code == 429:
                    response.read()
            except Exception as error:
                if type(error).__name__ == "ReadTimeout":  # By name: the SDKs differ in their HTTP library.
                    raise _TooSlow from None
                raise
            status = response.status_code
            if status in _GATEWAY_GAVE_UP or (status == 429 and _error_of(response).is_out_of_credit):
                response.headers["x-should-retry"] = "false"
            return response

    return Client()


class OpenAIBackend(RemoteBackend):
    vendor, needs_limit = "openai", False

    def connect(self, **options: Any) -> Any:
        # The SDK insists on a key, which local servers ignore.
        return self.sdk.OpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none", **options)

    def require_ready(self) -> None:
        if not (os.environ.get("OPENAI_API_KEY") or self.address):
            raise RunError("Set OPENAI_API_KEY, or give --base-url for a server of your own.")

    def first_parameters(self, *, is_vendor: bool) -> RequestParameters:
        return openai_parameters(self.condition, is_vendor=is_vendor)

    def post(self, body: dict[str, Any], **options: Any) -> Any:
        named = {name: body.pop(name) for name in ("model", "messages")}
        return self.client.chat.completions.with_raw_response.create(**named, extra_body=body, **options).http_response


class AnthropicBackend(RemoteBackend):
    vendor, needs_limit = "anthropic", True

    def connect(self, **options: Any) -> Any:
        client = self.sdk.Anthropic(**options)
        # The SDK insists on a key, which local servers ignore.
        return self.sdk.Anthropic(api_key="none", **options) if self.address and not _has_key(client) else client

    def require_ready(self) -> None:
        if not _has_key(self.client):
            raise RunError("Set ANTHROPIC_API_KEY, or give --base-url for a server of your own.")

    def first_parameters(self, *, is_vendor: bool) -> RequestParameters:
        return anthropic_parameters(self.condition, is_vendor=is_vendor)

    def post(self, body: dict[str, Any], **options: Any) -> Any:
        named = {name: body.pop(name) for name in ("model", "messages")}
        limit = body.pop("max_tokens", TOKEN_LIMITS[self.vendor])
        raw = self.client.messages.with_raw_response.create(**named, max_tokens=limit, extra_body=body, **options)
        return raw.http_response


def _has_key(client: Any) -> bool:
    return bool(client.api_key or client.auth_token or getattr(client, "credentials", None))
