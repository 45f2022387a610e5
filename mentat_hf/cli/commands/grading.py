"""Grading open answers: `grade`."""

from argparse import ArgumentParser, Namespace

from mentat_hf.cli import flags, output, run_flags
from mentat_hf.cli.commands import Command


def _add_grade_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("file", nargs="?", metavar="FILE", help="free-form or EthicsMH replies, or a graded file")
    parser.add_argument(
        "--judge",
        action="append",
        metavar="MODEL",
        help="local (a screen that needs no key), a Hub name or folder, python:FILE.py:NAME, or openai:NAME or "
        "anthropic:NAME with @URL after it for its own server and ,key-env=VARIABLE for its own key; "
        "several make a jury",
    )
    parser.add_argument("--out", metavar="FILE", help="the graded file (default: FILE's name with -graded.jsonl)")
    parser.add_argument(
        "--criteria", metavar="FILE", help="your own criteria for EthicsMH: a name, a question and yes_is (good or bad)"
    )
    parser.add_argument("--dry-run", action="store_true", help="send nothing; count the requests and tokens")
    parser.add_argument("--price", metavar="IN,OUT", help="of a million tokens, for the cost of a dry run")
    parser.add_argument("--generate", action="store_true", help="let a local language model reason before its verdict")
    group = parser.add_argument_group("trusting the judge")
    group.add_argument("--check", action="store_true", help="try the judge on built-in cases, in place of a FILE")
    group.add_argument("--sheet", metavar="FILE", help="write a blind sample for clinicians, as .xlsx or .csv")
    group.add_argument(
        "--sheet-rows", type=int, default=100, metavar="N", help="the size of that sample (default: 100)"
    )
    group.add_argument("--reviewed", metavar="FILE", help="read the filled sheet, and correct for the judge's errors")
    flags.add_reading(parser, default_task="freeform")
    run_flags.add_decoding(parser, temperature="0")
    run_flags.add_local(parser)
    run_flags.add_remote(parser)
    flags.add_scoring(parser, default_metrics="none")
    flags.add_audit(parser)
    flags.add_output(parser)


def _grade(options: Namespace) -> int:
    from mentat_hf.judge.check import JudgeCheck, check_document
    from mentat_hf.judge.grading import grade
    from mentat_hf.models.settings import DryRun

    output.check_report(options, [options.file, options.out, options.sheet, options.reviewed, options.criteria])
    outcome = grade(**flags.keywords(options))
    if isinstance(outcome, DryRun):
        return run_flags.show_dry_run(options, outcome)
    if isinstance(outcome, JudgeCheck):
        output.show(options, check_document(outcome), outcome.to_dict)
        return output.DONE if outcome.passed else output.UNFINISHED
    if options.sheet:
        output.tell(f"Wrote {options.sheet}. It holds benchmark text: give it only to the reviewers.")
    return output.show_results(options, [outcome])


GRADE = Command(
    "grade",
    "grade open answers by what they mean, with a judge; run it again to resume",
    _add_grade_flags,
    _grade,
    resumes=True,
    common_flags="--judge --check --html --out --dry-run --price --sheet --reviewed --source",
)
