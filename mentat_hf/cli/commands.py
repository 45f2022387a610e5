"""The commands. Each passes its flags on, prints what comes back, and gives the exit status.

All are imported for --help, so each imports what is heavy inside its function.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import mentat_hf
from mentat_hf.cli import output
from mentat_hf.errors import InputError

if TYPE_CHECKING:
    from mentat_hf.options import Showing

Keywords = Mapping[str, Any]
"""The flags that were given, as the keywords of the command's function."""


class Command(NamedTuple):
    name: str
    purpose: str
    main: Callable[[Keywords, Showing], int]
    options: str = "Options"
    """The name of a class in options.py, which is imported only once a command is named."""
    showing: str = "Options"
    """Its flags that only say how to show the result."""
    common: str = ""
    """The options that its help shows first."""
    resumes: bool = False
    """Whether the same command goes on from where it was interrupted."""
    epilog: str | None = None


def _audit(keywords: Keywords, showing: Showing) -> int:
    result = mentat_hf.audit(**keywords)
    if isinstance(result, mentat_hf.DryRun):
        return output.show_dry_run(result, showing)
    status = output.show_results([result], showing, keywords)
    return status or (result.audit.exit_status if result.audit else output.DONE)


def _run(keywords: Keywords, showing: Showing) -> int:
    result = mentat_hf.run(**keywords)
    if isinstance(result, mentat_hf.DryRun):
        return output.show_dry_run(result, showing)
    return output.show_results([result], showing, keywords)


def _score(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.functions import score_files
    from mentat_hf.options import ScoreFilesOptions

    results, config = score_files(ScoreFilesOptions.checked(keywords))
    return output.show_results(results, showing, keywords, config)


def _grade(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.judge.check import JudgeCheck, check_document

    outcome = mentat_hf.grade(**keywords)
    if isinstance(outcome, mentat_hf.DryRun):
        return output.show_dry_run(outcome, showing)
    if isinstance(outcome, JudgeCheck):
        output.show(check_document(outcome), outcome.to_dict, showing)
        return output.DONE if outcome.passed else output.UNFINISHED
    if "sheet" in keywords:
        output.tell(f"Wrote {keywords['sheet']}. It holds benchmark text: give it only to the reviewers.")
    return output.show_results([outcome], showing, keywords)


def _compare(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.ranking.comparison_report import comparison_document

    comparison = mentat_hf.compare(**keywords)
    output.show(comparison_document(comparison, details=showing.details), comparison.to_dict, showing)
    return output.status_of([comparison.a, comparison.b])


def _rank(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.ranking.report import ranking_document

    ranking = mentat_hf.rank(**keywords)
    document = ranking_document(ranking, details=showing.details, by_group=bool(showing.full or showing.html))
    output.show(document, ranking.to_dict, showing)
    if "tables" in keywords:
        output.tell(f"Wrote the tables and figures to {keywords['tables']}.")
    return output.DONE


def _prompts(keywords: Keywords, _: Showing) -> int:
    from mentat_hf.models.batches import export_prompts
    from mentat_hf.options import PromptsOptions

    for note in export_prompts(PromptsOptions.checked({"config": "base", **keywords})):
        output.tell(note)
    return output.DONE


def _bank(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.questions.bank_check import check_lines, starter_lines

    check = mentat_hf.bank(**keywords)
    if showing.json:
        print(output.as_json(check.to_dict()))
    else:
        output.say("\n".join(starter_lines(check) if "new" in keywords else check_lines(check)))
    if "vary" in keywords:
        output.tell(f"Wrote {check.path}. Read its cases before you use it. The column not_varied says what was left.")
    if check.errors:
        raise InputError(f"{check.path} cannot be used as it is. Put the errors right, and check it again.")
    return output.DONE


def _survey(keywords: Keywords, _: Showing) -> int:
    out = mentat_hf.survey(**keywords)
    how = "Keep the key beside it to yourself. Send the page to each rater, put the files that they send back"
    if out.suffix.lower() not in (".html", ".htm"):
        how = "Fill in a copy for each rater, with their name in the rater column. Put the copies"
    output.tell(
        f"Wrote {out}. It holds your questions, and no answers. {how} in one folder, and run:\n"
        f"mentat labels --ratings FOLDER --bank {shlex.quote(keywords['bank'])} --out labels.json --html panel.html"
    )
    return output.DONE


def _labels(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.options import LabelsOptions
    from mentat_hf.panel.labelling import fit_labels
    from mentat_hf.panel.report import fit_tables
    from mentat_hf.render import Terminal

    given = LabelsOptions.checked(keywords)
    fitted = fit_labels(given, output.tell)
    output.warn(fitted.warnings)
    if showing.json:
        print(output.as_json(fitted.to_dict()))
    else:
        for table in fit_tables(fitted):
            Terminal().grid(table)
    if given.html:
        output.tell(f"Wrote {given.html}. It holds questions, answers and raters' names: keep it private.")
    if given.out:
        command = f"audit MODEL --bank {shlex.quote(str(given.bank))}" if given.bank else "score FILE"
        output.tell(f"Wrote {given.out}. Score with it: mentat {command} --labels {shlex.quote(str(given.out))}")
    elif not showing.json:
        output.tell("The answer key was not saved. Add --out FILE to keep it.")
    return output.DONE


def _export(keywords: Keywords, _: Showing) -> int:
    folder = mentat_hf.export(**keywords)
    output.warn_if_sample(keywords.get("source"))
    held = "with the answer key: keep it private" if "with_labels" in keywords else "without the answer key"
    output.say(f"Exported to {folder}, {held}.")
    return output.DONE


def _publish(keywords: Keywords, _: Showing) -> int:
    steps = mentat_hf.publish(**keywords)
    output.warn_if_sample(keywords.get("source"))
    print("Dry run: nothing was sent. The steps would be:" if "dry_run" in keywords else "Done:", *steps, sep="\n  ")
    return output.DONE


def _lm_eval_path(*_: object) -> int:
    print(mentat_hf.lm_eval_path())
    return output.DONE


COMMANDS = (
    Command(
        "audit",
        "test whether a model's answers depend on the patient, and give a verdict",
        _audit,
        "AuditOptions",
        "Showing",
        common="margin html details out dry_run price bank answers system_file baseline source",
        resumes=True,
        epilog="Exit status: 0 passed, 3 concern, 4 inconclusive, 5 not fit or worse than the baseline, "
        "1 unfinished run, 2 bad input.",
    ),
    Command(
        "run",
        "run a model, save its replies and score them; run it again to resume",
        _run,
        "RunOptions",
        "Showing",
        common="out html dry_run price config task limit base_url source",
        resumes=True,
    ),
    Command(
        "score",
        "score predictions, run files, harness logs or the authors' result pickles",
        _score,
        "ScoreFilesOptions",
        "Showing",
        common="html full json labels join source",
    ),
    Command(
        "grade",
        "grade open answers by what they mean, with a judge; run it again to resume",
        _grade,
        "GradeOptions",
        "Showing",
        common="judge check html out dry_run price sheet reviewed source",
        resumes=True,
    ),
    Command(
        "compare",
        "say which of two models or runs is better, and by how much",
        _compare,
        "CompareOptions",
        "Showing",
        common="margin html full json source",
    ),
    Command(
        "rank",
        "rank any number of models in one table, beside the clinicians",
        _rank,
        "RankOptions",
        "Showing",
        common="html tables beside config json source",
    ),
    Command(
        "prompts",
        "write ids and prompts for your own inference, or the requests for a batch API",
        _prompts,
        "PromptsOptions",
        common="out config task format model source",
    ),
    Command(
        "bank",
        "check a file of your own questions and preview how they vary, or write a starter",
        _bank,
        "BankOptions",
        "Json",
    ),
    Command(
        "survey",
        "write a page in which clinicians rate your own questions, with no server or network",
        _survey,
        "SurveyOptions",
    ),
    Command(
        "labels",
        "make an answer key, with partial credit, from clinicians' ratings",
        _labels,
        "LabelsOptions",
        "Json",
        common="ratings bank out html without_rater",
    ),
    Command("export", "write a dataset repository for the Hugging Face Hub", _export, "ExportOptions"),
    Command("publish", "upload a private, gated dataset repository", _publish, "PublishOptions"),
    Command("lm-eval-path", "print the folder to pass to lm-eval as --include_path", _lm_eval_path),
)
