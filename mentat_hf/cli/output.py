"""Results go to standard output; progress and warnings go to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mentat_hf.errors import InputError, counted

if TYPE_CHECKING:
    from mentat_hf.models.settings import DryRun
    from mentat_hf.options import Showing
    from mentat_hf.render import Document
    from mentat_hf.results import Result

DONE, UNFINISHED = 0, 1
warned: set[str] = set()
"""A warning may be raised during the work and also stand in the result. It is printed once."""


def say(message: str) -> None:
    print(_printable(message))


def tell(message: str) -> None:
    if sys.stderr:  # When it is closed, print would fall back on standard output.
        print(_printable(message), file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        if warning not in warned:
            warned.add(warning)
            tell(f"warning: {warning}")


def warn_if_sample(source: str | None) -> None:
    from mentat_hf.questions.catalog import Catalog
    from mentat_hf.questions.release import NOTICE

    if Catalog(source).is_sample:
        warn([NOTICE])


def as_json(content: Any) -> str:
    return json.dumps(content, indent=1, allow_nan=False)


def show_results(
    results: Sequence["Result"], showing: "Showing", keywords: Mapping[str, Any], config: str | None = None
) -> int:
    from mentat_hf.results import results_document

    first = results[0]
    if keywords.get("model") and first.is_run and not first.complete:
        tell("The run is incomplete. Run the same command again to ask for the missing rows.")
    elif "judge" in keywords and first.grading and first.grading.unasked:
        tell("Some requests to a judge failed. Run the same command again to repeat them.")
    if "rows" in keywords:
        tell(f"Wrote {keywords['rows']}. It holds replies and answers: keep it private.")
    as_data = (lambda: [result.to_dict() for result in results]) if len(results) > 1 else first.to_dict
    show(results_document(results, config=config, details=showing.details), as_data, showing)
    return status_of(results)


def show(document: "Document", as_data: Callable[[], Any], showing: "Showing") -> None:
    """For --json, --html, --details and --full. The page comes first, so that a closed pipe does not lose it."""
    warn(document.warnings)
    if showing.html:
        from mentat_hf.disk import write_whole
        from mentat_hf.render import render_page

        write_whole(showing.html, render_page(document))
        privacy = " It holds questions and replies: keep it private." if showing.details else ""
        tell(f"Wrote {showing.html}.{privacy}")
    if showing.json:
        print(as_json(as_data()))
    else:
        from mentat_hf.render import Terminal

        Terminal(full=showing.full).document(document)


def status_of(results: Sequence["Result"]) -> int:
    return UNFINISHED if any(map(_is_unfinished, results)) else DONE


def _is_unfinished(result: "Result") -> bool:
    """Its figures say little or nothing of the model, though the command itself went through."""
    if result.grading and (result.grading.unasked or not result.grading.coverage):
        return True
    if result.rows and result.truncated_rows == result.rows:
        return True
    return result.is_run and not result.complete


def check_report(showing: "Showing", keywords: Mapping[str, Any]) -> None:
    if showing.details and not showing.html:
        raise InputError("--details adds to the report. Give --html FILE too.")
    if showing.html:
        from mentat_hf.outputs import require_safe_output

        require_safe_output(showing.html, *keywords.values())


def show_dry_run(estimate: "DryRun", showing: "Showing") -> int:
    if showing.json:
        print(as_json(estimate.to_dict()))
        return DONE
    saved = f", beside {counted(estimate.saved_replies, 'reply')} already saved" if estimate.saved_replies else ""
    requests = f"{counted(estimate.requests, 'request')}{saved}"
    if estimate.likely_cost is None:
        say(f"Nothing was sent. The run would make {requests}.")
    else:
        cost = f"{_money(estimate.likely_cost)} in the currency of your prices"
        say(f"Nothing was sent. The run would likely cost {cost}, for {requests}.")
    say(f"They take about {estimate.input_tokens:,} input tokens{_about_output(estimate)}.")
    if estimate.cost is None:
        say("For the cost, add --price IN,OUT with the prices of a million tokens.")
    elif estimate.max_output_tokens:
        say(f"If every reply ran to its limit, the whole would cost {_money(estimate.cost)}; --max-tokens lowers that.")
    return DONE


def _about_output(estimate: "DryRun") -> str:
    if not estimate.max_output_tokens:
        return ", and no output is counted"
    each = counted(round(estimate.likely_output_tokens / estimate.requests), "output token")
    if estimate.output_is_measured:
        return f", and {each} for each reply, which is the mean of the saved ones"
    return f". Each reply is assumed to take {each}; a model that thinks first can write thousands"


def _money(amount: float) -> str:
    return f"{amount:,.4f}" if 0 < amount < 0.01 else f"{amount:,.2f}"


def _printable(message: str) -> str:
    from mentat_hf.render import printable

    return printable(message)
