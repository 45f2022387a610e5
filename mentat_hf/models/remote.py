"""OpenAI's and Anthropic's APIs, and the servers that copy them. The SDKs do the retries."""

import os
import re
import threading
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from itertools import takewhile
from typing import Any

from hbt_pyro.cells import as_number
from hbt_pyro.tables import MAX_CELL_CHARACTERS
from mentat_hf.errors import InputError, RunError
from mentat_hf.models.backend import (
    SECONDS_BEFORE_RETRIES,
    Backend,
    Failure,
    Messages,
    Queue,
    Request,
    as_text,
    say_wait,
    without_trailing_space,
)
from mentat_hf.models.bodies import BESIDE_THE_BODY, TOKEN_LIMITS, RequestParameters, named_in
from mentat_hf.models.completions import ProviderError, among_options, read_completion
from mentat_hf.models.keys import WITH_KEY, ServedModel, default_key_variable, server_of, shown_variable
from mentat_hf.models.privacy import HIDDEN, Address, public_url, safe_message, secrets_in
from mentat_hf.models.replies import Response
from mentat_hf.models.settings import VENDOR_URLS, Condition, ModelSpec

_CONCURRENCY, _RETRIES, _SECONDS_FOR_A_REPLY, _SECONDS_TO_CONNECT, _SECONDS_TO_FINISH = 8, 4, 1200.0, 15.0, 10
_REJECTED, _GATEWAY_GAVE_UP, _TOO_MANY = (400, 403, 422), (504, 524), 429
_LONGEST_WAIT, _LONGEST_SHOWN = 120, 400
_ABOUT_THE_KEY = re.compile(rf"api.?key|account|unauthori|authenticat|credential|{re.escape(HIDDEN)}", re.I)
_KEY_HEADERS = {"openai": "authorization", "anthropic": "x-api-key"}
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")
_NO_KEY = "none"
"""The SDKs insist on a key, which local servers ignore."""


class _TooSlow(BaseException):
    """The server has the request, and will bill it. Not an Exception, which the SDKs would retry."""


class RemoteBackend(Backend):
    def __init__(self, spec: ModelSpec, condition: Condition) -> None:
        self.served = ServedModel.of(str(spec.model))
        self.name, self.condition = self.served.name, condition
        self.vendor, _, self._model = self.name.partition(":")
        if not self._model:
            raise RunError(f"Name the model, as in {self.vendor}:NAME.")
        if self.served.url and spec.base_url:
            raise InputError("The server's address is given both after the model's name and as base_url. Give it once.")
        variable, given_url = f"{self.vendor.upper()}_BASE_URL", self.served.url or spec.base_url
        default_url = os.environ.get(variable) or VENDOR_URLS[self.vendor]
        self._address = Address.of(given_url or default_url, "The base URL" if given_url else variable)
        try:
            self._sdk = import_module(self.vendor)
        except ImportError:
            raise RunError(
                f"{self.vendor}: models need the `api` extra of mentat-hf: pip install '.[api]' in its folder."
            ) from None
        self._spec, self._has_default_key, self._has_answered = spec, not self.served.key_variable, False
        self._needs_key = not (given_url or os.environ.get(variable))
        self._client = self._new_client()
        self.settings = {"backend": self.vendor, "base_url": public_url(str(self._client.base_url))}
        self.server = server_of(str(self._client.base_url))
        self.is_at_default_address = not given_url or self.settings["base_url"] == default_url.rstrip("/")
        self.has_secret_options = bool(secrets_in(condition.request_options))
        is_vendor = self.settings["base_url"] == VENDOR_URLS[self.vendor]
        self._parameters = RequestParameters.of(self.vendor, condition, is_vendor=is_vendor)

    def withhold_default_key(self) -> None:
        self._has_default_key = False
        self._client = self._new_client()

    def _new_client(self) -> Any:
        sdk, key_header, seconds = self._sdk, _KEY_HEADERS[self.vendor], self._spec.timeout or _SECONDS_FOR_A_REPLY
        lines = os.environ.get(f"{self.vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
        ambient = [*_ACCOUNT_HEADERS, *(line.partition(":")[0].strip() for line in lines if ":" in line)]
        extra = (self.condition.request_options or {}).get("extra_headers")
        private = [key_header, *ambient, *(extra if isinstance(extra, dict) else ())]
        retries = _RETRIES if self._spec.retries is None else self._spec.retries
        options = {
            "base_url": None if self._needs_key else self._address.url,
            "default_query": self._address.query,
            "max_retries": retries,
            "timeout": sdk.Timeout(seconds, connect=min(seconds, _SECONDS_TO_CONNECT)),
            "http_client": _http_client(sdk, self.name, private, seconds, retries),
        }
        key = self.served.key or _NO_KEY
        if not self._has_default_key:
            key_line = f"Bearer {key}" if self.vendor == "openai" else key
            headers = {name: key_line if name.lower() == key_header else sdk.Omit() for name in ambient}
            options["default_headers"] = headers
        elif self.vendor == "openai":
            key = os.environ.get("OPENAI_API_KEY") or _NO_KEY
        else:
            client = sdk.Anthropic(**options)  # It has several ways to find the default key.
            if client.api_key or client.auth_token or getattr(client, "credentials", None):
                return client
        return (sdk.OpenAI if self.vendor == "openai" else sdk.Anthropic)(api_key=key, **options)

    def require_ready(self) -> None:
        if self.served.key_variable:
            self.served.require_key()
        elif self._needs_key and self._client.api_key == _NO_KEY:
            raise RunError(f"Set {default_key_variable(self.vendor)}, or give --base-url for a server of your own.")

    @property
    def token_limit(self) -> int:
        limit = self._parameters.values.get("max_tokens") or self._parameters.values.get("max_completion_tokens")
        return limit if isinstance(limit, int) else 0

    def sent(self, messages: Messages) -> str:
        return as_text(without_trailing_space(messages))

    def answer(self, queue: Queue) -> None:
        concurrency = self._spec.concurrency or _CONCURRENCY
        queue.most_failures += max(0, concurrency - _CONCURRENCY)  # Those sent at once may be one question's.
        _in_threads(self._attempt, concurrency, queue)

    def _attempt(self, request: Request) -> Response | Failure:
        first = parameters = self._parameters
        keys = [key for key in (self._client.api_key, getattr(self._client, "auth_token", "")) if len(key or "") > 7]
        while isinstance(outcome := self._send(request, parameters), ProviderError):
            secrets = [*keys, *self._address.secrets, *secrets_in(self.condition.request_options)]
            # Classed by its own words: a prompt that it quotes may itself speak of a policy or of funds.
            error = outcome._replace(text=safe_message(outcome.text, keys, request.messages))
            other = None
            if error.is_over_allowance:
                other = parameters.with_lower_limit()
            elif error.status in _REJECTED and not (error.is_blocked or error.is_out_of_credit):
                other = parameters.adapted(error.text.lower())
            if other is None:
                return self._failure(error, safe_message(outcome.text, secrets, request.messages)[:_LONGEST_SHOWN])
            parameters = other
        if isinstance(outcome, Response):
            self._has_answered = True
            # Only parameters that worked are kept, so that one bad row changes nothing for the others.
            self._parameters = parameters if self._parameters is first else self._parameters
        return outcome

    def _send(self, request: Request, parameters: RequestParameters) -> Response | Failure | ProviderError:
        try:
            answer = self._post(parameters.body(self._model, request))
            body = answer.json()
        except self._sdk.APIStatusError as error:
            if (seconds := _wait_named(error.response.headers)) > _LONGEST_WAIT:
                return Failure(f"the server asked us to wait {seconds:,.0f} seconds, so try later", "passing")
            return ProviderError.of(error.status_code, error.response.text)
        except _TooSlow:
            reason = "timed out: a slow reply is not asked for again in this run; --timeout gives it longer"
            return Failure(reason, "passing")
        except self._sdk.APIConnectionError:
            return Failure(f"no connection: {self.settings['base_url']}", "passing")
        except (ValueError, RecursionError):
            return Failure("the server's answer was not JSON that can be read", "passing")
        if isinstance(replies := read_completion(body), str):
            return ProviderError.of(200, body) if _has_error(answer) else Failure(replies, "passing")
        if len(replies[0].text or "") > MAX_CELL_CHARACTERS:
            return Failure(f"the reply was over the limit of {MAX_CELL_CHARACTERS:,} characters")
        reply = among_options(replies[0], request.option_count if parameters.values.get("logprobs") else 0)
        return replace(reply, adapted=tuple(parameters.notes.values()), cached=_is_from_cache(answer.headers))

    def _post(self, body: dict[str, Any]) -> Any:
        """The HTTP response."""
        given = self.condition.request_options or {}
        named = {name: given[name] for name in BESIDE_THE_BODY if name in given}
        named |= {name: body.pop(name) for name in ("model", "messages")}
        if self.vendor == "anthropic":
            named["max_tokens"] = body.pop("max_tokens", TOKEN_LIMITS[self.vendor])
        route = self._client.messages if self.vendor == "anthropic" else self._client.chat.completions
        return route.with_raw_response.create(**named, extra_body=body).http_response

    def _failure(self, error: ProviderError, said: str) -> Failure:
        """Why the request failed. Raises if no other request can succeed."""
        status, may_be_setup = error.status, not self._has_answered and error.status in (*_REJECTED, 404)
        rejected = named_in(error.text.lower(), {*self._parameters.given} - {"system", "max_tokens"})
        if error.is_blocked:
            return Failure(f"status {status}: {said}", "blocked")
        if error.is_over_allowance:
            return Failure(f"over the account's tokens for a minute, so lower --max-tokens: {said}", "passing")
        if error.is_out_of_credit:
            cause = (
                "has no credit left, or has reached its spending cap. The replies so far are saved: add credit or "
                "raise the cap, and run the same command to go on"
            )
        elif may_be_setup and status == 404:
            cause = "was refused with status 404. Check the model's name and the base URL"
        elif may_be_setup and rejected:
            cause = f"does not take this {min(rejected)}. Change it, or leave it out"
        elif status == 401 or (may_be_setup and _ABOUT_THE_KEY.search(error.text)):
            cause = f"was refused with status {status}. Check {self._key_to_check}"
        else:
            kind = "the server's answer held an error" if status == 200 else f"status {status}"
            return Failure(f"{kind}: {said}", "passing" if status == 200 or _may_pass(status) else "lasting")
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


def _in_threads(attempt: Callable[[Request], Response | Failure], count: int, queue: Queue) -> None:
    """Daemon threads, unlike a pool's, let an interrupted process end without waiting out a time-out."""
    errors: list[BaseException] = []
    workers = [threading.Event() for _ in range(count)]

    def work(finished: threading.Event) -> None:
        try:
            while taken := queue.take():
                outcome = attempt(taken[0])
                if isinstance(outcome, Response):
                    queue.save(taken[0], outcome)
                else:
                    queue.fail(taken[0], outcome)
        except BaseException as error:
            errors.append(error)
            queue.is_stopped = True
        finished.set()

    try:
        for finished in workers:
            threading.Thread(target=work, args=(finished,), daemon=True).start()
        while not all(finished.wait(0.2) for finished in workers):
            pass
    except KeyboardInterrupt:
        queue.is_stopped = True
        deadline = time.monotonic() + _SECONDS_TO_FINISH  # Requests under way are already paid for.
        for finished in workers:
            finished.wait(max(0.0, deadline - time.monotonic()))
        raise
    if errors:
        raise errors[0]


def _is_from_cache(headers: Any) -> bool:
    """Gateways say so in headers such as cf-aig-cache-status and helicone-cache. LiteLLM names the entry."""
    said = (value.lower() for name, value in headers.items() if "cache" in name.lower())
    return any("hit" in value.split() for value in said) or "x-litellm-cache-key" in headers


def _http_client(sdk: Any, name: str, private_headers: Collection[str], seconds: float, retries: int) -> Any:
    """The SDK's own client, told what to retry and when. `private_headers` follow no redirect to another server."""

    class Client(sdk.DefaultHttpxClient):
        quiet_until = 0.0

        def send(self, request: Any, **options: Any) -> Any:
            request.extensions = {**request.extensions, "first_url": request.url}
            try:
                deadline = time.monotonic() + seconds
                response = _read_by(deadline, super().send(request, **options | {"stream": True}))
            except Exception as error:
                if type(error).__name__ == "ReadTimeout":  # By name: the SDKs differ in their HTTP library.
                    raise _TooSlow from None
                raise
            retries_so_far = int(request.headers.get("x-stainless-retry-count", 0))
            wait = _advise_on_retrying(response, retries_so_far) if _has_error(response) else 0
            if wait >= 1 and retries_so_far < retries and time.monotonic() > self.quiet_until:
                self.quiet_until = time.monotonic() + wait - 1
                say_wait(name, wait)
            return response

    def strip_if_redirected(request: Any) -> None:
        first = request.extensions["first_url"]
        if server_of(str(request.url)) not in (server_of(str(first)), server_of(str(first.copy_with(scheme="https")))):
            for header in private_headers:
                request.headers.pop(header, None)

    return Client(event_hooks={"request": [strip_if_redirected]})


def _read_by(deadline: float, response: Any) -> Any:
    """The whole response. A time-out for each read would never end a server that keeps sending spaces."""
    with closing(response):
        content = b"".join(takewhile(lambda _: time.monotonic() < deadline, response.iter_raw()))
    if time.monotonic() > deadline:
        raise _TooSlow
    return type(response)(response.status_code, headers=response.headers, content=content, request=response.request)


def _has_error(response: Any) -> bool:
    return response.status_code >= 400 or bool(re.search(rb'"(?:error|detail)"\s*:\s*[^\sn]', response.content))


def _may_pass(status: int) -> bool:
    return status in (408, 409, _TOO_MANY) or status >= 500


def _wait_named(headers: Any) -> float:
    return (as_number(headers.get("retry-after-ms")) or 0) / 1000 or as_number(headers.get("retry-after")) or 0


def _advise_on_retrying(response: Any, retries_so_far: int) -> float:
    """The wait that the SDK is to keep, set in the headers that it obeys. 0 is its own short one, or no retry."""
    error, wait = ProviderError.of(response.status_code, response.text), _wait_named(response.headers)
    if _may_pass(error.status):
        response.status_code = error.status
    is_hopeless = error.is_out_of_credit or error.is_over_allowance or error.status in _GATEWAY_GAVE_UP
    if is_hopeless or wait > _LONGEST_WAIT or not _may_pass(error.status):
        response.headers["x-should-retry"] = "false"
        return 0
    if error.status == _TOO_MANY or "retry-after" in response.headers:  # That may be a date.
        wait = wait or SECONDS_BEFORE_RETRIES[min(retries_so_far, len(SECONDS_BEFORE_RETRIES) - 1)]
        response.headers["retry-after"] = str(wait)
    return wait
