"""One function for each command: it passes the arguments on, and prints what comes back."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import mentat_hf
from mentat_hf.data.catalog import Catalog
from mentat_hf.data.mentat import sample_data
from mentat_hf.disk import write_whole
from mentat_hf.errors import InputError
from mentat_hf.files.runs import is_run_file
from mentat_hf.records import Comparison, Result
from mentat_hf.report.terminal import Terminal, printable

DONE, UNFINISHED = 0, 1
_SCORING = ("labels", "bootstrap", "seed", "metrics", "model_type", "num_layers", "rescale_with_baseline")
_READING = ("config", "task", "source", "index_base", "column")
_NOT_PASSED_ON = ("command", "json", "html", "details")


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def prompts(options: Namespace) -> int:
    from mentat_hf.api.prompting import make_plan
    from mentat_hf.files.prompts import as_jsonl, write_prompts

    plan = make_plan(
        options.config or "base", Catalog(options.source), **_pick(options, ("task", "limit", "shots", "seed"))
    )
    rows = [(item.id, prompt) for item, prompt in zip(plan.items, plan.prompts, strict=True)]
    _warn(plan.items[0].notices)
    if options.out:
        _check_output(options.out, [*(options.config or ()), options.source])
        write_prompts(options.out, rows)
        tell(f"Wrote {len(rows)} prompts to {options.out}.")
    else:
        sys.stdout.write(as_jsonl(rows))
    return DONE


def score(options: Namespace) -> int:
    from mentat_hf.api.scores import make_scorer, score_files
    from mentat_hf.api.submissions import Reader

    _check_report(options, options.files)
    reader, scorer = Reader(**_pick(options, _READING)), make_scorer(**_pick(options, _SCORING))
    return _show(options, score_files(options.files, reader, scorer, join=options.join))


def run(options: Namespace) -> int:
    _check_report(options, [options.out])
    result = mentat_hf.run(**{name: value for name, value in vars(options).items() if name not in _NOT_PASSED_ON})
    if not result.complete:
        tell("The run is incomplete. Run the same command again to ask for the missing rows.")
    return _show(options, [result])


def compare(options: Namespace) -> int:
    _check_report(options, [options.a, options.b])
    comparison = mentat_hf.compare(options.a, options.b, **_pick(options, _READING + _SCORING))
    return _show(options, [comparison.a, comparison.b], comparison)


def labels(options: Namespace) -> int:
    from mentat_hf.api.labelling import fit_labels

    _check_output(options.out, [options.ratings])
    settings = {
        name: value
        for name, value in _pick(options, ("method", "bootstrap", "chains", "warmup", "draws", "seed")).items()
        if value is not None
    }
    fitted = fit_labels(
        Catalog(options.source), ratings_path=options.ratings, wrong=options.wrong_options, tell=tell, **settings
    )
    text = _json(fitted.to_dict())
    _warn(fitted.warnings)
    if options.json:
        print(text)
    else:
        Terminal().label_fit(fitted.to_dict())
    if options.out:
        write_whole(options.out, text + "\n")
        tell(f"Wrote {options.out}. Score with it: mentat score FILE --labels {options.out}")
    elif not options.json:
        tell("The labels were not saved. Add --out FILE to keep them.")
    return DONE


def export(options: Namespace) -> int:
    folder = mentat_hf.export(options.folder, with_labels=options.with_labels, source=options.source)
    _warn_if_sample(options)
    print(
        printable(
            f"Exported to {folder}, " + ("with labels: keep it private." if options.with_labels else "without labels.")
        )
    )
    return DONE


def publish(options: Namespace) -> int:
    steps = mentat_hf.publish(
        options.repository, **_pick(options, ("with_labels", "public", "gated", "dry_run", "source"))
    )
    _warn_if_sample(options)
    print("Dry run: nothing was sent. The steps would be:" if options.dry_run else "Done:", *steps, sep="\n  ")
    return DONE


def lm_eval_path(_: Namespace) -> int:
    print(mentat_hf.lm_eval_path())
    return DONE


def _show(options: Namespace, results: Sequence[Result], comparison: Comparison | None = None) -> int:
    _warn(
        comparison.warnings
        if comparison
        else (f"{result.model}: " * (len(results) > 1) + warning for result in results for warning in result.warnings)
    )
    if options.json:
        print(
            _json(
                [result.to_dict() for result in results]
                if len(results) > 1 and not comparison
                else (comparison or results[0]).to_dict()
            )
        )
    elif comparison:
        Terminal().comparison(comparison)
    else:
        Terminal().results(results)
    if options.html:
        from mentat_hf.report.html import render_page

        write_whole(options.html, render_page(results, comparison=comparison, details=options.details))
        tell(f"Wrote {options.html}." + " It holds questions and replies: keep it private." * options.details)
    return UNFINISHED if any(result.is_run and not result.complete for result in results) else DONE


def _check_report(options: Namespace, inputs: Sequence[str | None]) -> None:
    if options.details and not options.html:
        raise InputError("--details adds to the report. Give --html FILE too.")
    _check_output(options.html, [*inputs, options.labels, options.source, *(options.config or ())])


def _check_output(output: str | None, inputs: Iterable[str | None]) -> None:
    """Before the work, which may be long."""
    if not output:
        return
    nearest = next(path for path in (Path(output).absolute(), *Path(output).absolute().parents) if path.exists())
    if Path(output).is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or you lack permission. Choose another name.")
    if Path(output).is_file():
        with Path(output).open("rb") as file:
            if is_run_file(file.readline(100_000)):
                raise InputError(f"{output} is a run file, and its replies would be lost. Choose another name.")
    if any(name and Path(name).resolve() == Path(output).resolve() for name in inputs):
        raise InputError(f"Writing {output} would overwrite a file that this command needs. Choose another name.")


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}")


def _warn_if_sample(options: Namespace) -> None:
    _warn([sample_data.NOTICE] * Catalog(options.source).is_sample)


def _pick(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _json(content: Any) -> str:
    return json.dumps(content, indent=1, allow_nan=False)
