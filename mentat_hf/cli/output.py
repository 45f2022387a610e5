"""Results go to standard output; progress and warnings go to standard error."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from mentat_hf.errors import InputError

if TYPE_CHECKING:
    from mentat_hf.render.figures import Document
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
    from mentat_hf.questions.mentat.sample_data import NOTICE

    if Catalog(source).is_sample:
        warn([NOTICE])


def as_json(content: Any) -> str:
    return json.dumps(content, indent=1, allow_nan=False)


def show_results(options: Namespace, results: Sequence["Result"], config: str | None = None) -> int:
    from mentat_hf.pages import results_document

    if options.rows:
        from mentat_hf.answers.exports import write_rows

        write_rows(options.rows, results)
        tell(f"Wrote {options.rows}. It holds replies and answers: keep it private.")
    document = results_document(results, config=config, details=options.details)
    show(
        options,
        document,
        (lambda: [result.to_dict() for result in results]) if len(results) > 1 else results[0].to_dict,
    )
    return status_of(results)


def show(options: Namespace, document: "Document", as_data: Callable[[], Any]) -> None:
    """For --json, --html, --details and --full. The page comes first, so that a closed pipe does not lose it."""
    warn(document.warnings)
    if options.html:
        from mentat_hf.disk import write_whole
        from mentat_hf.render.html import render_page

        write_whole(options.html, render_page(document))
        privacy = " It holds questions and replies: keep it private." if options.details else ""
        tell(f"Wrote {options.html}.{privacy}")
    if options.json:
        print(as_json(as_data()))
    else:
        from mentat_hf.render.terminal import Terminal

        Terminal(full=options.full).document(document)


def status_of(results: Sequence["Result"]) -> int:
    return UNFINISHED if any(map(_is_unfinished, results)) else DONE


def _is_unfinished(result: "Result") -> bool:
    """Its figures say little or nothing of the model, though the command itself went through."""
    if result.grading and (result.grading.unasked or not result.grading.coverage):
        return True
    if result.rows and result.truncated_rows == result.rows:
        return True
    return result.is_run and not result.complete


def check_report(options: Namespace, inputs: Sequence[str | None]) -> None:
    from mentat_hf.answers.exports import require_rows_name
    from mentat_hf.outputs import require_safe_output

    if options.details and not options.html:
        raise InputError("--details adds to the report. Give --html FILE too.")
    needed = [*inputs, options.labels, options.source, options.config, options.levels]
    require_safe_output(options.html, *needed)
    require_rows_name(options.rows, *needed, options.html)


def _printable(message: str) -> str:
    from mentat_hf.render.wording import printable

    return printable(message)
