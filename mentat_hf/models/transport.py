"""The SDKs' own HTTP client, told what not to retry, how long to wait, and where a key may go."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from mentat_hf.models.completions import ProviderError
from mentat_hf.models.keys import server_of

_GATEWAY_GAVE_UP, _TOO_MANY = (504, 524), 429
_SECONDS_BEFORE_RETRIES = (2, 10, 30, 45)
"""Where a server names no wait. Together they outlast a limit for each minute, as the SDKs' 8 seconds do not."""


class TooSlow(BaseException):
    """The server has the request, and will bill it. Not an Exception, which the SDKs would retry."""


def error_of(response: Any) -> ProviderError:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        body = response.text
    error = ProviderError.of(response.status_code, body)
    return error if error.message else replace(error, message=response.text[:2000])


def is_from_cache(response: Any) -> bool:
    """Gateways say so in headers such as cf-aig-cache-status and helicone-cache. LiteLLM names the entry."""
    said = (value.lower() for name, value in response.headers.items() if "cache" in name.lower())
    return any("hit" in value.split() for value in said) or "x-litellm-cache-key" in response.headers


def http_client(sdk: Any, private_headers: Collection[str]) -> Any:
    """`private_headers` follow no redirect to another server."""

    class Client(sdk.DefaultHttpxClient):
        def send(self, request: Any, **options: Any) -> Any:
            request.extensions = {**request.extensions, "first_url": request.url}
            try:
                response = super().send(request, **options)
                if response.status_code == _TOO_MANY:
                    response.read()
            except Exception as error:
                if type(error).__name__ == "ReadTimeout":  # By name: the SDKs differ in their HTTP library.
                    raise TooSlow from None
                raise
            _advise_on_retrying(response, int(request.headers.get("x-stainless-retry-count", 0)))
            return response

    def strip_if_redirected(request: Any) -> None:
        first = request.extensions["first_url"]
        if server_of(str(request.url)) not in (server_of(str(first)), server_of(str(first.copy_with(scheme="https")))):
            for name in private_headers:
                request.headers.pop(name, None)

    return Client(event_hooks={"request": [strip_if_redirected]})


def _advise_on_retrying(response: Any, retries_so_far: int) -> None:
    if response.status_code in _GATEWAY_GAVE_UP:
        response.headers["x-should-retry"] = "false"
    elif response.status_code == _TOO_MANY:
        error = error_of(response)
        if error.is_out_of_credit or error.is_over_allowance:
            response.headers["x-should-retry"] = "false"
        elif "retry-after" not in response.headers and "retry-after-ms" not in response.headers:
            waits = _SECONDS_BEFORE_RETRIES
            response.headers["retry-after"] = str(waits[min(retries_so_far, len(waits) - 1)])
