"""What requests would take and cost, without sending them."""

import math
from collections import Counter
from collections.abc import Sequence

from mentat_hf.errors import InputError
from mentat_hf.records.runs import DryRun
from mentat_hf.running.backend import Backend, Request

Price = str | Sequence[float]
"""For a million input tokens and for a million output tokens: "2.5,10" or (2.5, 10)."""


def estimate(backend: Backend, requests: Sequence[Request], price: Price | None = None, saved: int = 0) -> DryRun:
    prompts = Counter(request.prompt for request in requests)
    taken = sum(backend.count_tokens(prompt) * count for prompt, count in prompts.items())
    given = len(requests) * backend.token_limit
    if price is None:
        return DryRun(len(requests), taken, given, saved_replies=saved)
    for_input, for_output = _prices(price)
    cost = (taken * for_input + given * for_output) / 1e6
    return DryRun(len(requests), taken, given, cost, taken * for_input / 1e6, saved)


def require_dry_run(price: Price | None, dry_run: bool) -> None:
    if price is not None and not dry_run:
        raise InputError("A price is for an estimate. Add --dry-run, or leave the price out.")


def _prices(price: Price) -> tuple[float, float]:
    try:
        for_input, for_output = map(float, price.replace("$", "").split(",") if isinstance(price, str) else price)
    except (TypeError, ValueError):
        for_input = for_output = math.nan
    if not (0 <= for_input < math.inf and 0 <= for_output < math.inf):
        raise InputError(
            f"The price is {price!r:.40}. Give two numbers, for a million input and a million output tokens, "
            "as in --price 2.5,10."
        )
    return for_input, for_output
