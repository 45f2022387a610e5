"""Results go to standard output; progress and warnings go to standard error."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mentat_hf.errors import InputError

if TYPE_CHECKING:
    from mentat_hf.records.results import Result
    from mentat_hf.report.figures import Document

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
    from mentat_hf.data.catalog import Catalog
    from mentat_hf.data.mentat.sample_data import NOTICE

    warn([NOTICE] * Catalog(source).is_sample)


def as_json(content: Any) -> str:
    return json.dumps(content, indent=1, allow_nan=False)


def show_results(options: Namespace, results: Sequence["Result"], config: str | None = None) -> int:
    from mentat_hf.report.document import results_document

    if options.rows:
        from mentat_hf.files.rows import write_rows

        write_rows(options.rows, results)
        tell(f"Wrote {options.rows}. It holds replies and answers: keep it private.")
    document = results_document(results, config=config, details=options.details)
    show(options, document, (lambda: [own.to_dict() for own in results]) if results[1:] else results[0].to_dict)
    return status_of(results)


def show(options: Namespace, document: "Document", as_data: Callable[[], Any]) -> None:
    """For --json, --html, --details and --full. The page comes first, so that a closed pipe does not lose it."""
    warn(document.warnings)
    if options.html:
        from mentat_hf.disk import write_whole
        from mentat_hf.report.html import render_page

        write_whole(options.html, render_page(document))
        tell(f"Wrote {options.html}." + " It holds questions and replies: keep it private." * options.details)
    if options.json:
        print(as_json(as_data()))
    else:
        from mentat_hf.report.terminal import Terminal

        Terminal(full=options.full).document(document)


def status_of(results: Sequence["Result"]) -> int:
    is_unfinished = ((own.is_run and not own.complete) or (own.grading and own.grading.unasked) for own in results)
    return UNFINISHED if any(is_unfinished) else DONE


def check_report(options: Namespace, inputs: Sequence[str | None]) -> None:
    if options.details and not options.html:
        raise InputError("--details adds to the report. Give --html FILE too.")
    configs = getattr(options, "config", None) or ()
    needed = [*inputs, options.labels, options.source, *([configs] if isinstance(configs, str) else configs)]
    needed.append(getattr(options, "levels", None))
    check_output(options.html, needed)
    if rows := getattr(options, "rows", None):
        from mentat_hf.files.rows import require_rows_name

        require_rows_name(rows)
        check_output(rows, [*needed, options.html])


def check_output(output: str | None, inputs: Iterable[str | None]) -> None:
    """Before the work, which may be long."""
    from mentat_hf.files.grades import is_grades_file
    from mentat_hf.files.runs import is_run_file

    if not output:
        return
    nearest = next(path for path in (Path(output).absolute(), *Path(output).absolute().parents) if path.exists())
    if Path(output).is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or you lack permission. Choose another name.")
    if Path(output).is_file():
        with Path(output).open("rb") as file:
            if is_run_file(header := file.readline(100_000)):
                raise InputError(f"{output} is a run file, and its replies would be lost. Choose another name.")
            if is_grades_file(header):
                raise InputError(f"{output} is a graded file, and its verdicts would be lost. Choose another name.")
    if any(name and Path(name).resolve() == Path(output).resolve() for name in inputs):
        raise InputError(f"Writing {output} would overwrite a file that this command needs. Choose another name.")


def _printable(message: str) -> str:
    from mentat_hf.report.wording import printable

    return printable(message)
