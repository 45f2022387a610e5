"""The commands. Each passes its flags on, prints what comes back, and gives the exit status.

All are imported for --help, so each imports what is heavy inside its function.
"""

import shlex
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import mentat_hf
from mentat_hf import options
from mentat_hf.cli import output
from mentat_hf.errors import InputError, counted
from mentat_hf.keywords import Options, flag_of
from mentat_hf.options import Decoding, Json, PromptsOptions, Showing

Keywords = Mapping[str, Any]
"""The flags that were given, as the keywords of the command's function."""

_VERDICT_STATUSES = {"within_margin": output.DONE, "concern": 3, "inconclusive": 4}
_GATE_FAILED = 5


class Command(NamedTuple):
    name: str
    purpose: str
    main: Callable[[Keywords, Showing], int]
    options: type[Options] = Options
    showing: type[Options] = Options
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
    if status or not (audit := result.audit):
        return status
    has_failed = audit.verdict != "concern" and not all(gate.passed for gate in audit.gates)
    return _GATE_FAILED if has_failed else _VERDICT_STATUSES[audit.verdict]


def _run(keywords: Keywords, showing: Showing) -> int:
    result = mentat_hf.run(**keywords)
    if isinstance(result, mentat_hf.DryRun):
        return output.show_dry_run(result, showing)
    return output.show_results([result], showing, keywords)


def _score(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.functions import score_files

    results, config = score_files(options.ScoreFilesOptions.checked(keywords))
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
    from mentat_hf.pages import comparison_document

    comparison = mentat_hf.compare(**keywords)
    output.show(comparison_document(comparison, details=showing.details), comparison.to_dict, showing)
    return output.status_of([comparison.a, comparison.b])


def _rank(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.ranking.report import ranking_document

    ranking = mentat_hf.rank(**keywords)
    output.show(ranking_document(ranking, details=showing.details), ranking.to_dict, showing)
    if "tables" in keywords:
        output.tell(f"Wrote the tables and figures to {keywords['tables']}.")
    return output.DONE


def _prompts(keywords: Keywords, _: Showing) -> int:
    from mentat_hf.models.plans import plan_of
    from mentat_hf.outputs import require_safe_output

    given = PromptsOptions.checked({"config": "base", **keywords})
    if given.follow_up is not None:
        raise InputError(
            "A follow-up depends on the model's first reply, so a batch file or a file of prompts cannot hold it. "
            "Use `mentat run` or `mentat audit`, or leave out --follow-up."
        )
    if given.format and not given.model:
        raise InputError("Each request names its model. Add --model NAME.")
    for_requests = [name for name in ("model", *given.part(Decoding).changed()) if name in keywords]
    if not given.format and (unused := [name for name in for_requests if name != "generate"]):
        raise InputError(f"{flag_of(unused[0])} goes into the requests of a batch file. Add --format.")
    require_safe_output(given.out, *given.others("out"))
    plan = plan_of(given)
    output.warn(plan.items[0].benchmark.notices)
    (_write_requests if given.format else _write_prompts)(given, plan)
    return output.DONE


def _write_prompts(given: PromptsOptions, plan: Any) -> None:
    from mentat_hf.answers.exports import as_jsonl, prompt_records, write_prompts

    rows = [(item.id, prompt) for item, prompt in zip(plan.items, plan.prompts, strict=True)]
    system = plan.condition.system
    samples = plan.samples if given.samples or given.repeats else 1
    if given.out:
        write_prompts(given.out, rows, system, samples)
        output.tell(f"Wrote {counted(len(rows) * samples, 'prompt')} to {given.out}.")
    else:
        sys.stdout.write(as_jsonl(prompt_records(rows, system, samples)))
    if plan.condition.system or plan.condition.template:
        output.warn(["A file of predictions does not record a system prompt or a template. State it with the score."])


def _write_requests(given: PromptsOptions, plan: Any) -> None:
    from datetime import date

    from mentat_hf.models import batches
    from mentat_hf.models.run_header import Begun, Header, RunSettings

    kind = str(given.format)
    vendor = kind.removesuffix("-batch")
    model = str(given.model).removeprefix(f"{vendor}:")
    texts = batches.in_batches(kind, batches.request_lines(kind, model, plan.requests, plan.condition))
    if given.out:
        settings = RunSettings.of(plan.condition, {"backend": kind}, shots=plan.shots, samples=plan.samples)
        begun = Begun(date.today().isoformat(), server_temperature=not batches.sets_temperature(kind, plan.condition))
        header = Header(f"{vendor}:{model}", None, settings, plan.data, begun)
        files, saved = batches.write_batches(given.out, texts, header)
        output.tell(f"Wrote {counted(len(plan.items) * plan.samples, 'request')} to {', '.join(map(str, files))}.")
        output.tell(f"Score the results with their settings: mentat score {saved} RESULTS...")
    elif len(texts) > 1:
        raise InputError(f"These requests are over the limit of one batch. Give --out, to write {len(texts)} files.")
    else:
        sys.stdout.write(texts[0])
    if kind == batches.OPENAI and given.temperature is None and batches.sets_temperature(kind, plan.condition):
        output.tell("A reasoning model rejects the temperature and logprobs in these. For one, add --reasoning-effort.")


def _bank(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.questions.bank_check import check_lines, starter_lines

    check = mentat_hf.bank(**keywords)
    if showing.json:
        print(output.as_json(check.to_dict()))
    else:
        output.say("\n".join(starter_lines(check) if "new" in keywords else check_lines(check)))
    if check.errors:
        raise InputError(f"{check.path} cannot be used as it is. Put the errors right, and check it again.")
    return output.DONE


def _survey(keywords: Keywords, _: Showing) -> int:
    out = mentat_hf.survey(**keywords)
    how = "Send it to each rater, put the files that they send back"
    if out.suffix.lower() not in (".html", ".htm"):
        how = "Fill in a copy for each rater, with their name in the rater column. Put the copies"
    output.tell(
        f"Wrote {out}. It holds your questions, and no answers. {how} in one folder, and run:\n"
        f"mentat labels --ratings FOLDER --bank {shlex.quote(keywords['bank'])} --out labels.json --html panel.html"
    )
    return output.DONE


def _labels(keywords: Keywords, showing: Showing) -> int:
    from mentat_hf.panel.labelling import fit_labels
    from mentat_hf.panel.report import fit_tables
    from mentat_hf.render.terminal import Terminal

    given = options.LabelsOptions.checked(keywords)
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
        options.AuditOptions,
        Showing,
        common="margin html details out dry_run price bank answers system_file baseline source",
        resumes=True,
        epilog="Exit status: 0 within the margin, 3 concern, 4 inconclusive, 5 --min-accuracy or --baseline not met, "
        "1 unfinished run, 2 bad input.",
    ),
    Command(
        "run",
        "run a model, save its replies and score them; run it again to resume",
        _run,
        options.RunOptions,
        Showing,
        common="out html dry_run price config task limit base_url source",
        resumes=True,
    ),
    Command(
        "score",
        "score predictions, run files, harness logs or the authors' result pickles",
        _score,
        options.ScoreFilesOptions,
        Showing,
        common="html full json labels join source",
    ),
    Command(
        "grade",
        "grade open answers by what they mean, with a judge; run it again to resume",
        _grade,
        options.GradeOptions,
        Showing,
        common="judge check html out dry_run price sheet reviewed source",
        resumes=True,
    ),
    Command(
        "compare",
        "say which of two models or runs is better, and by how much",
        _compare,
        options.CompareOptions,
        Showing,
        common="margin html full json source",
    ),
    Command(
        "rank",
        "rank any number of models in one table, beside the clinicians",
        _rank,
        options.RankOptions,
        Showing,
        common="html tables beside config json source",
    ),
    Command(
        "prompts",
        "write ids and prompts for your own inference, or the requests for a batch API",
        _prompts,
        PromptsOptions,
        common="out config task format model source",
    ),
    Command(
        "bank",
        "check a file of your own questions and preview how they vary, or write a starter",
        _bank,
        options.BankOptions,
        Json,
    ),
    Command(
        "survey",
        "write a page in which clinicians rate your own questions, with no server or network",
        _survey,
        options.SurveyOptions,
    ),
    Command(
        "labels",
        "make an answer key, with partial credit, from clinicians' ratings",
        _labels,
        options.LabelsOptions,
        Json,
        common="ratings bank out html without_rater",
    ),
    Command("export", "write a dataset repository for the Hugging Face Hub", _export, options.ExportOptions),
    Command("publish", "upload a private, gated dataset repository", _publish, options.PublishOptions),
    Command("lm-eval-path", "print the folder to pass to lm-eval as --include_path", _lm_eval_path),
)
