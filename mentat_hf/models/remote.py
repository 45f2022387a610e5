"""OpenAI's and Anthropic's APIs, and the servers that copy them. The SDKs do the retries.

Within one call, a key goes to one server only.
"""

import os
import re
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import takewhile
from math import ceil, log
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import urlsplit

from hbt_pyro.cells import as_number
from hbt_pyro.tables import MAX_CELL_CHARACTERS, grouped
from mentat_hf.errors import InputError, RunError
from mentat_hf.models.backend import (
    SECONDS_BEFORE_RETRIES,
    Backend,
    Failure,
    Messages,
    Queue,
    Request,
    as_text,
    first_turn,
    say_wait,
    without_trailing_space,
)
from mentat_hf.models.bodies import ABOUT_LENGTH, BESIDE_THE_BODY, TOKEN_LIMITS, RequestParameters, named_in
from mentat_hf.models.completions import ProviderError, among_options, read_completion
from mentat_hf.models.privacy import HIDDEN, Address, public_url, safe_message, secrets_in
from mentat_hf.models.replies import SMALLEST_CONTEXT, Response
from mentat_hf.models.settings import VENDOR_URLS, Condition, ModelSpec

_CONCURRENCY, _RETRIES, _SECONDS_FOR_A_REPLY, _SECONDS_TO_CONNECT, _SECONDS_TO_FINISH = 8, 4, 1200.0, 15.0, 10
_REJECTED, _GATEWAY_GAVE_UP, _TOO_MANY = (400, 403, 422), (504, 524), 429
_LONGEST_WAIT, _LONGEST_SHOWN = 120, 400
_ABOUT_THE_KEY = re.compile(rf"api.?key|account|unauthori|authenticat|credential|{re.escape(HIDDEN)}", re.I)
_KEY_HEADERS = {"openai": "authorization", "anthropic": "x-api-key"}
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")
_NO_KEY = "none"
"""The SDKs insist on a key, which local servers ignore."""
_WITH_KEY = "NAME@URL,key-env=VARIABLE"
_KEY_SUFFIX = re.compile(r",\s*([\w-]*(?:key|token)[\w-]*)\s*=(.*)", re.I | re.S)
_WITH_ADDRESS = re.compile(r"(.+?)@(https?://.+)", re.S)
_SURELY_A_NAME = re.compile(r"[A-Z][A-Z0-9]{0,19}(?:_[A-Z0-9]{1,19})+")
_PORTS = {"http": 80, "https": 443}
_BYTES_IN_ANY_CONTEXT = 7000
"""The smallest context that a server has by default, Ollama's 2,048 tokens, holds this much text."""
_LEAST_BYTES_IN_A_TOKEN, _BETWEEN_TRIALS = 3, 1.25
_CODE_WORDS = ("walnut", "trumpet", "glacier")
_WOULD_BE_CUT = "the server cuts prompts of this length, so give it a longer context (in Ollama, OLLAMA_CONTEXT_LENGTH)"


class _TooSlow(BaseException):
    """The server has the request, and will bill it. Not an Exception, which the SDKs would retry."""


@dataclass(frozen=True)
class ServedModel:
    """As a user writes it: VENDOR:NAME, then perhaps @URL, then perhaps ,key-env=VARIABLE."""

    name: str
    url: str = field(default="", repr=False)
    key_variable: str = field(default="", repr=False)

    @classmethod
    def of(cls, given: str) -> "ServedModel":
        """No message quotes it, since a key may have been pasted in."""
        variable = ""
        if suffix := _KEY_SUFFIX.search(given):
            given, variable = given[: suffix.start()].rstrip(), suffix[2].strip()
            if suffix[1].replace("_", "-") != "key-env" or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
                raise InputError(
                    "A key is never written in a model's name. Put it in an environment variable, and end the name "
                    f"with that variable's name, without a $, as in {given.partition(':')[0]}:{_WITH_KEY}."
                )
        found = _WITH_ADDRESS.fullmatch(given)
        return cls(found[1], found[2], variable) if found else cls(given, "", variable)

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""

    def require_key(self) -> None:
        variable = _shown_variable(self.key_variable)
        if not self.key:
            raise RunError(
                f"{self.name} takes its key from {variable}, which is not set. Export that variable. "
                "Give its name there, never the key itself."
            )
        if not re.fullmatch(r"[ -~]+", self.key):
            raise RunError(f"{variable} holds a character that no key has. Copy the key again.")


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
        self.server = _server_of(str(self._client.base_url))
        self.is_at_default_address = not given_url or self.settings["base_url"] == default_url.rstrip("/")
        self.has_secret_options = bool(secrets_in(condition.request_options))
        self._is_vendor = self.settings["base_url"] == VENDOR_URLS[self.vendor]
        self._parameters = RequestParameters.of(self.vendor, condition, is_vendor=self._is_vendor)
        self._trials: dict[int, int | None] = {}
        self._trying = threading.Lock()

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
            raise RunError(f"Set {_default_key_variable(self.vendor)}, or give --base-url for a server of your own.")

    @property
    def token_limit(self) -> int:
        limit = self._parameters.values.get("max_tokens") or self._parameters.values.get("max_completion_tokens")
        return limit if isinstance(limit, int) else 0

    def sent(self, messages: Messages) -> str:
        return as_text(without_trailing_space(messages))

    def answer(self, queue: Queue) -> None:
        concurrency = self._spec.concurrency or _CONCURRENCY
        queue.most_failures += max(0, concurrency - _CONCURRENCY)  # Those sent at once may be one question's.

        def work(_: int) -> None:
            try:
                for (request,) in iter(queue.take, []):
                    outcome = self._ask_unless_cut(request)
                    if isinstance(outcome, Response):
                        queue.save(request, outcome)
                    else:
                        queue.fail(request, outcome)
            except Exception:
                queue.is_stopped = True
                raise

        # Its threads, unlike an executor's, let an interrupted process end without waiting out a time-out.
        with ThreadPool(concurrency) as pool:
            workers = pool.map_async(work, range(concurrency), chunksize=1)
            try:
                while not workers.ready():
                    workers.wait(0.2)
            except KeyboardInterrupt:
                queue.is_stopped = True
                workers.wait(_SECONDS_TO_FINISH)  # Requests under way are already paid for.
                raise
            workers.get()

    def trials_before(self, conversations: Collection[Messages]) -> list[Messages]:
        lengths = {_trial_length(tokens) for tokens in map(self._tokens_at_risk, conversations) if tokens}
        return [_trial(length).messages for length in lengths]

    def _tokens_at_risk(self, messages: Messages) -> int:
        """The most tokens that a prompt may have, or 0 if it is too short to be cut. The vendors cut none."""
        size = len(self.sent(messages).encode(errors="replace"))
        return 0 if size <= _BYTES_IN_ANY_CONTEXT or self._is_vendor else size // _LEAST_BYTES_IN_A_TOKEN

    def _ask_unless_cut(self, request: Request) -> Response | Failure:
        """A long prompt is sent only once the server has read a trial of its length."""
        if not (tokens := self._tokens_at_risk(request.messages)):
            return self._ask(request)
        trial = _trial_length(tokens)
        with self._trying:
            read = self._trials[trial] if trial in self._trials else self._tokens_read(trial)
            if isinstance(read, Failure):
                return read
            self._trials[trial] = read
        if read is not None and read < tokens:
            return Failure(_WOULD_BE_CUT, "of the row")
        outcome = self._ask(request)
        if read is None and isinstance(outcome, Response) and (outcome.input_tokens or 0) < SMALLEST_CONTEXT:
            return replace(outcome, may_be_cut=True)
        return outcome

    def _tokens_read(self, tokens: int) -> int | Failure | None:
        """How many of so many tokens the model gets, by its reply or the server's count. None if neither tells."""
        reply = self._ask(_trial(tokens))
        if isinstance(reply, Failure):
            if reply.nature == "passing":
                return reply
            # A server that refuses a long prompt aloud does not cut one in silence.
            return tokens if ABOUT_LENGTH.search(reply.reason.lower()) else None
        if _has_code_words(reply):
            return tokens
        if (reply.input_tokens or 0) >= SMALLEST_CONTEXT:
            return reply.input_tokens
        return 0 if _has_code_words(self._ask(_trial(0))) else None

    def _ask(self, request: Request) -> Response | Failure:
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
            return _shown_variable(self.served.key_variable)
        if self._has_default_key:
            return _default_key_variable(self.vendor)
        return (
            f"its key. It was sent none, since with several servers {_default_key_variable(self.vendor)} goes only to "
            f"its usual one. Give this one its own, as in {self.vendor}:{_WITH_KEY}"
        )


def _trial_length(tokens: int) -> int:
    """Rounded up, so that few trials are needed."""
    return ceil(_BETWEEN_TRIALS ** ceil(log(tokens, _BETWEEN_TRIALS)))


def _trial(tokens: int) -> Request:
    """A prompt of at least so many tokens, with a code word at its start, in its middle and at its end."""
    # The number comes first, since a server may leave out of its count what it holds from an earlier prompt.
    notes = (" river stone" * ceil(tokens / 4)).join(f"\nRemember the code word {word}.\n" for word in _CODE_WORDS)
    return Request("trial", 0, first_turn(f"{tokens}{notes}Reply with all the code words, and nothing else."), 0)


def _has_code_words(reply: Response | Failure) -> bool:
    return isinstance(reply, Response) and all(word in (reply.text or "").lower() for word in _CODE_WORDS)


def _default_key_variable(vendor: str) -> str:
    return f"{vendor.upper()}_API_KEY"


def _shown_variable(variable: str) -> str:
    """Some keys look like names."""
    return variable if variable in os.environ or _SURELY_A_NAME.fullmatch(variable) else "the variable after key-env="


def _server_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}:{parts.port or _PORTS.get(parts.scheme)}"


def assign_keys(users: Sequence[RemoteBackend]) -> None:
    """With one server, the vendor's default key goes to it, wherever it is. With several, that would be a guess."""
    if len({user.server for user in users}) < 2:
        return
    if len({user.server for user in users if user.has_secret_options}) > 1:
        raise InputError(
            "The request options hold a key or a token, which would go to several servers. "
            f"Give each server its own key instead, as in openai:{_WITH_KEY}."
        )
    routes = {(user.served.key_variable, user.server) for user in users if user.served.key_variable}
    without_key = [user for user in users if not user.served.key_variable]
    for vendor, candidates in grouped(without_key, lambda user: user.vendor).items():
        if usual := _usual_server(candidates):
            routes.add((_default_key_variable(vendor), usual))
        for user in candidates:
            if user.server != usual:
                user.withhold_default_key()
    for variable, ((_, first), *others) in grouped(sorted(routes), lambda route: route[0]).items():
        if others:
            raise InputError(
                f"The key in {_shown_variable(variable)} would go to both {first} and {others[0][1]}. "
                "A key goes to one server only: give each server a variable of its own."
            )


def _usual_server(candidates: Sequence[RemoteBackend]) -> str | None:
    """The vendor's, or the one in its BASE_URL variable; failing those, the one given as `base_url`."""
    if default := [user.server for user in candidates if user.is_at_default_address]:
        return default[0]
    given = {user.server for user in candidates if not user.served.url}
    return given.pop() if len(given) == 1 else None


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
        same_server = (_server_of(str(first)), _server_of(str(first.copy_with(scheme="https"))))
        if _server_of(str(request.url)) not in same_server:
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
