"""OpenAI's and Anthropic's APIs, and the servers that copy them. The SDKs do the retries."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from mentat_hf.answers.responses import Response, RunEntry
from mentat_hf.errors import InputError, RunError
from mentat_hf.models.adapting import adapted, halved_limit, named_in
from mentat_hf.models.backend import Backend, Collector, Request
from mentat_hf.models.bodies import (
    BESIDE_THE_BODY,
    TOKEN_LIMITS,
    RequestParameters,
    anthropic_parameters,
    body_options,
    openai_parameters,
)
from mentat_hf.models.completions import ProviderError, read_completion, why_no_reply, with_server_facts
from mentat_hf.models.keys import WITH_KEY, ServedModel, default_key_variable, server_of, shown_variable
from mentat_hf.models.messages import Messages, as_text
from mentat_hf.models.privacy import Address, public_url, safe_message
from mentat_hf.models.run_header import Header, secrets_in
from mentat_hf.models.settings import PLAIN_SAMPLING, VENDOR_URLS, Condition, ModelSpec, default_temperature
from mentat_hf.models.transport import TooSlow, error_of, http_client, is_from_cache
from mentat_hf.models.workers import Failure, Workers
from mentat_hf.tables import MAX_CELL_CHARACTERS

_CONCURRENCY, _RETRIES, _SECONDS_FOR_A_REPLY, _SECONDS_TO_CONNECT = 8, 4, 1200.0, 15.0
_REJECTED = (400, 403, 422)
_NO_KEY = "none"
"""The SDKs insist on a key, which local servers ignore."""


class RemoteBackend(Backend):
    vendor: str
    needs_limit: bool
    """The API wants max_tokens, under that name."""
    key_header: str
    account_headers: tuple[str, ...] = ()
    """What else the SDK says about the default key's account."""

    def __init__(self, spec: ModelSpec, condition: Condition) -> None:
        self.served = ServedModel.of(str(spec.model))
        self.name, self.condition, self.model = self.served.name, condition, self.served.name.partition(":")[2]
        if not self.model:
            raise RunError(f"Name the model, as in {self.vendor}:NAME.")
        if self.served.url and spec.base_url:
            raise InputError("The server's address is given both after the model's name and as base_url. Give it once.")
        variable, given_url = f"{self.vendor.upper()}_BASE_URL", self.served.url or spec.base_url
        url = given_url or os.environ.get(variable)
        self.address = Address.of(url, "The base URL" if given_url else variable) if url else None
        try:
            self.sdk = import_module(self.vendor)
        except ImportError:
            raise RunError(
                f"{self.vendor}: models need the `api` extra of mentat-hf: pip install '.[api]' in its folder."
            ) from None
        self._spec, self._has_default_key = spec, not self.served.key_variable
        self.client = self._new_client()
        self.settings = {"backend": self.vendor, "base_url": public_url(str(self.client.base_url))}
        self.server = server_of(str(self.client.base_url))
        default_url = os.environ.get(variable) or VENDOR_URLS[self.vendor]
        self.is_at_default_address = not given_url or self.settings["base_url"] == default_url.rstrip("/")
        self.has_secret_options = bool(secrets_in(condition.request_options))
        self._parameters = self.first_parameters(is_vendor=self.settings["base_url"] == VENDOR_URLS[self.vendor])
        self._concurrency = spec.concurrency or _CONCURRENCY

    def withhold_default_key(self) -> None:
        self._has_default_key = False
        self.client = self._new_client()

    def _new_client(self) -> Any:
        lines = os.environ.get(f"{self.vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
        ambient = [*self.account_headers, *(line.partition(":")[0].strip() for line in lines if ":" in line)]
        extra = (self.condition.request_options or {}).get("extra_headers")
        private = [self.key_header, *ambient, *(extra if isinstance(extra, dict) else ())]
        seconds = self._spec.timeout or _SECONDS_FOR_A_REPLY
        options = {
            "base_url": self.address and self.address.url,
            "default_query": self.address and self.address.query,
            "max_retries": _RETRIES if self._spec.retries is None else self._spec.retries,
            "timeout": self.sdk.Timeout(seconds, connect=min(seconds, _SECONDS_TO_CONNECT)),
            "http_client": http_client(self.sdk, private),
        }
        if self._has_default_key:
            return self.connect(None, **options)
        key = self.served.key or _NO_KEY
        key_line = f"Bearer {key}" if self.key_header == "authorization" else key
        headers = {name: key_line if name.lower() == self.key_header else self.sdk.Omit() for name in ambient}
        return self.connect(key, default_headers=headers, **options)

    @abstractmethod
    def connect(self, key: str | None, **options: Any) -> Any:
        """Without a key, the client takes the vendor's default one."""

    def require_ready(self) -> None:
        if self.served.key_variable:
            self.served.require_key()
        elif not self.address and (self.client.api_key == _NO_KEY or not _has_key(self.client)):
            raise RunError(f"Set {default_key_variable(self.vendor)}, or give --base-url for a server of your own.")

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
            other = None
            if outcome.is_over_allowance:
                other = halved_limit(parameters, self._given)
            elif outcome.status in _REJECTED and not outcome.is_out_of_credit:
                other = adapted(parameters, complaint, self._given, needs_limit=self.needs_limit)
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
            answer = self.post(parameters.body(self.model, request), **options)
            body = answer.json()
        except self.sdk.APIStatusError as error:
            return error_of(error.response)
        except TooSlow:
            return Failure("timed out: a slow reply is not asked for again in this run; --timeout gives it longer")
        except self.sdk.APIConnectionError:
            return Failure(f"no connection: {self.settings['base_url']}")
        except (ValueError, RecursionError):
            return Failure("the server's answer was not JSON that can be read")
        responses = read_completion(body, request.option_count if parameters.values.get("logprobs") else 0)
        if not responses:
            said = ProviderError.of(200, body)
            is_error = isinstance(body, list) or (isinstance(body, dict) and body.get("type") != "message")
            return said if is_error and said.message else Failure(why_no_reply(body))
        if len(responses[0].text or "") > MAX_CELL_CHARACTERS:
            return Failure(f"the reply was over the limit of {MAX_CELL_CHARACTERS:,} characters")
        entry = with_server_facts(request.reply(responses[0], sent=self.sent(request.messages)), body)
        return replace(entry, adapted=parameters.adapted, cached=is_from_cache(answer))

    def _failure(self, error: ProviderError, complaint: str) -> Failure:
        """Raises if no other request can succeed."""
        keys = (self.client.api_key, getattr(self.client, "auth_token", None))
        secrets = [*(key for key in keys if key and len(key) > 7), *(self.address.secrets if self.address else ())]
        said, status = safe_message(error.message, self.condition, secrets), error.status
        rejected = named_in(complaint, [name for name in self._given if name not in ("system", "max_tokens")])
        if error.is_over_allowance:
            return Failure(f"over the account's allowance of tokens for a minute, so lower --max-tokens: {said}")
        if error.is_out_of_credit:
            cause = (
                "has no credit left, or has reached its spending cap. The replies so far are saved: add credit or "
                "raise the cap, and run the same command to go on"
            )
        elif status in _REJECTED and rejected:
            cause = f"does not take this {rejected[0]}. Change it, or leave it out"
        elif status in (401, 403, 404):
            fix = "the model's name and the base URL" if status == 404 else self._key_to_check
            cause = f"was refused with status {status}. Check {fix}"
        else:
            kind = "the server's answer held an error" if status == 200 else f"status {status}"
            return Failure(f"{kind}: {said}" if said else kind, status in (200, 408, 429) or status >= 500)
        raise RunError(f"{self.name} {cause}. The server said: {said}")

    @property
    def _key_to_check(self) -> str:
        if self.served.key_variable:
            return shown_variable(self.served.key_variable)
        if self._has_default_key:
            return default_key_variable(self.vendor)
        return (
            f"its key. It was sent none, since with several servers {default_key_variable(self.vendor)} goes only to "
            f"its usual one. Give this one its own, as in {self.vendor}:{WITH_KEY}"
        )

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


class OpenAIBackend(RemoteBackend):
    vendor, needs_limit = "openai", False
    key_header, account_headers = "authorization", ("OpenAI-Organization", "OpenAI-Project")

    def connect(self, key: str | None, **options: Any) -> Any:
        return self.sdk.OpenAI(api_key=key or os.environ.get("OPENAI_API_KEY") or _NO_KEY, **options)

    def first_parameters(self, *, is_vendor: bool) -> RequestParameters:
        return openai_parameters(self.condition, is_vendor=is_vendor)

    def post(self, body: dict[str, Any], **options: Any) -> Any:
        named = {name: body.pop(name) for name in ("model", "messages")}
        return self.client.chat.completions.with_raw_response.create(**named, extra_body=body, **options).http_response


class AnthropicBackend(RemoteBackend):
    vendor, needs_limit = "anthropic", True
    key_header = "x-api-key"

    def connect(self, key: str | None, **options: Any) -> Any:
        client = self.sdk.Anthropic(api_key=key, **options)
        return self.sdk.Anthropic(api_key=_NO_KEY, **options) if self.address and not _has_key(client) else client

    def first_parameters(self, *, is_vendor: bool) -> RequestParameters:
        return anthropic_parameters(self.condition, is_vendor=is_vendor)

    def post(self, body: dict[str, Any], **options: Any) -> Any:
        named = {name: body.pop(name) for name in ("model", "messages")}
        limit = body.pop("max_tokens", TOKEN_LIMITS[self.vendor])
        raw = self.client.messages.with_raw_response.create(**named, max_tokens=limit, extra_body=body, **options)
        return raw.http_response


def _has_key(client: Any) -> bool:
    return bool(client.api_key or client.auth_token or getattr(client, "credentials", None))
