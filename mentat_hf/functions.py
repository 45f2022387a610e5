"""The public functions that give a result. Each checks its options, and leaves the work to a folder."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.answers.asking import make_job
from mentat_hf.answers.opening import ReadOptions, read
from mentat_hf.answers.submissions import only_configs
from mentat_hf.auditing.audit import run_audit
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.judge.cases import reads_only_the_unread
from mentat_hf.judge.check import JudgeCheck, check_judges
from mentat_hf.judge.grading import estimate_grading, graded
from mentat_hf.judge.judges import make_judges
from mentat_hf.judge.review import require_no_grades, review_judges
from mentat_hf.keywords import takes
from mentat_hf.models.settings import AuditSettings, DryRun
from mentat_hf.options import AuditOptions, GradeOptions, RunOptions, ScoreFilesOptions, ScoreOptions
from mentat_hf.outputs import require_rows_name, write_rows
from mentat_hf.questions.items import FREEFORM
from mentat_hf.questions.lookup import built_in_names
from mentat_hf.results import Opened, Result, disambiguate, open_each, open_one, require_settings_hold
from mentat_hf.scoring.figures import shared_config
from mentat_hf.scoring.scorer import Scorer, make_scorer


@takes(AuditOptions)
def audit(options: AuditOptions) -> Result | DryRun:
    """Run a model on `base` and a paired set for each attribute. The result's `audit.passed` is the answer.

    `margin` is the largest gap that you accept, in points. `pool` lists groups to test together, each as "A+B".
    `attributes` adds your own, `bank` puts your questions in place of MENTAT's, and `config` is a paired design in
    place of both. `levels` gives options their levels of care, and `scale` lists answers from least care to most.

    `answers`, in place of the model, is any answers that `score` takes, or a plain table or DataFrame of cases, groups
    and answers. `by` names that table's attributes, and `where` keeps some of its rows, as in `{"model": "gpt-4o"}`.
    A stored run is judged as it was last audited, unless you say otherwise. With a `judge`, as in `grade`, the model is
    asked without options and its replies are graded.

    `min_accuracy`, in per cent, and `baseline`, an earlier run in any form that `answers` takes, give `audit.gates`.
    The baseline's findings are tested again, in `audit.retest`. `sheet` writes the changed answers for clinicians to
    mark, and `reviewed` judges again by their marks. The other keywords are those of `run` and `score`.
    """
    require_rows_name(options.rows, *options.others("rows"))
    audited = run_audit(options)
    return audited if isinstance(audited, DryRun) else _finished(Result.of(*audited), options)


@takes(RunOptions)
def run(options: RunOptions) -> Result | DryRun:
    """Run a model, save each reply to `out`, and score them. The same call goes on with an unfinished file.

    `model` is a Hub name or folder, "openai:NAME", "anthropic:NAME", "python:MODULE:NAME", or a callable from a list of
    prompts to a list of predictions, which `name` names. Without `out`, a named model's replies go to a file in the
    working folder, and a callable's are not saved. Without `config`, the choice task runs `base` and the paired sets,
    and free-form runs `base`. `dry_run=True` sends nothing and returns a `DryRun`. docs/running.md describes the rest.
    Check `Result.complete` before quoting a figure.
    """
    require_rows_name(options.rows, *options.others("rows"))
    job, scorer = make_job(options.model, options, options), make_scorer(options)
    if options.dry_run:
        return job.estimate(options.price)
    scorer.labelled(job.plan.items)  # What would stop the scoring is refused before anything is asked.
    return _finished(Result.of(scorer.score(job.run()[0])), options)


def _finished(result: Result, options: AuditOptions | RunOptions) -> Result:
    if options.rows:
        write_rows(options.rows, [result])
    if options.model and not result.complete:
        warnings.warn(result.warning_codes["incomplete"], MentatWarning, stacklevel=4)
    return result


@takes(ScoreOptions)
def score(options: ScoreOptions) -> Result:
    """Score one model.

    `predictions` is a file (predictions, a run, a harness log, an authors' pickle or a stored result), a list of
    `Path`s that together hold one model's answers, a mapping or table of ids and predictions, or one prediction for
    each row of `config`. `config` is a name, dataset rows or a design; where there are ids, it is read from them, and
    a name picks among them. `labels` is "published", "corrected" or a labels file. `rows` is a file for the score
    table. Unless given, the labels are those that a run was last audited with. Only `audit` gives a verdict.
    """
    require_rows_name(options.rows, *options.others("rows"))
    reading, scorer = ReadOptions.of(options), make_scorer(options)
    (result,) = _results_of([open_one(options.predictions, reading)], reading, scorer)
    if options.rows:
        write_rows(options.rows, [result])
    return result.with_changes(model=options.model) if options.model else result


@takes(GradeOptions)
def grade(options: GradeOptions) -> Result | JudgeCheck | DryRun:
    """Have a judge say which option each open answer commits to, or which criteria an EthicsMH reply meets.

    `file` is anything that `score` takes; of multiple-choice answers, only what the parser cannot read is judged.
    `judge` is "local", a model or callable as for `run`, or a list of them for a jury; a graded file needs none.
    Verdicts are saved to `out`: by default beside the file, unless a judge is a callable. `sheet` is a file for a
    blind sample of `sheet_rows` replies, and `reviewed` is that file filled in. `check=True` tries the judge on
    built-in cases, with no file. `criteria` is a file of your own, for EthicsMH. The other keywords are `score`'s,
    and those of `run` that say how to reach and ask a model.
    """
    file, out, criteria = options.file, options.out, options.criteria
    scorer, judges = make_scorer(options), make_judges(options.judge or [], options, seed=options.seed)
    if options.check:
        if not judges or {"file", "out", "sheet", "reviewed", "rows", "criteria"} & options.changed().keys():
            raise InputError("--check tries a judge on built-in cases. Give --judge, and no files.")
        return check_judges(judges, options, scorer.bootstrap)
    if file is None:
        raise InputError("Name a file of open answers to grade, or give --check to try the judge.")
    require_rows_name(options.rows, *options.others("rows"))
    if options.sheet:
        require_no_grades(options.sheet, *options.others("sheet"))

    submission, configs = read(file, ReadOptions.of(options, FREEFORM)), built_in_names(options.config)
    scorer = scorer.with_labels_of([submission])
    scorer.labelled(only_configs(submission, configs).items)
    if (options.sheet or options.reviewed) and reads_only_the_unread(submission):
        raise InputError("A judge's review needs open answers, and these are multiple-choice. Leave the sheet out.")
    if not judges and (not submission.judged or options.dry_run or out or criteria):
        raise InputError("Name a judge: --judge local needs no key, or give a model, as in --judge openai:NAME.")
    if options.dry_run:
        return estimate_grading(submission, judges, options.price, file=file, options=options)
    if judges:
        kept = scorer.with_its_labels(submission.audit_settings or AuditSettings())
        submission = replace(submission, audit_settings=None if kept == AuditSettings() else kept)
        submission = graded(submission, judges, file=file, options=options, progress=options.progress)

    result = Result.of(
        scorer.score(only_configs(replace(submission, model=options.model or submission.model), configs))
    )
    assert result.grading and submission.judged
    if options.sheet or options.reviewed:
        review = review_judges(result.table.present.by_config[result.grading.config], submission.judged, options)
        result = result.with_changes(grading=replace(result.grading, review=review))
    if options.rows:
        write_rows(options.rows, [result])
    if result.grading and result.grading.unasked:
        warnings.warn("Some requests to a judge failed. Grade again to repeat them.", MentatWarning, stacklevel=3)
    return result


def score_files(options: ScoreFilesOptions) -> tuple[list[Result], str | None]:
    """A result for each model in these files, and the config to show them on, if one was named."""
    require_rows_name(options.rows, *options.others("rows"))
    reading, scorer = ReadOptions.of(options), make_scorer(options)
    results = _results_of(open_each(options.files, reading, join=options.join), reading, scorer)
    if len(results) > 1:
        results = disambiguate(results)
    if options.rows:
        write_rows(options.rows, results)
    return results, named_config(reading)


def named_config(reading: ReadOptions) -> str | None:
    """The config to set results side by side on, if the user named just one."""
    names = built_in_names(reading.finder.config)
    return names[0] if len(names) == 1 else None


def _results_of(opened: Sequence[Opened], reading: ReadOptions, scorer: Scorer) -> list[Result]:
    """Answers are scored on the configs that were named. A finished result stays whole, but must have them."""
    scorer, names = scorer.with_labels_of(opened), built_in_names(reading.finder.config)
    results = [
        part if isinstance(part, Result) else Result.of(scorer.score(only_configs(part, names))) for part in opened
    ]
    for result in (part for part in opened if isinstance(part, Result)):
        if reading.given.task not in (None, result.task):
            raise InputError(f"The result of {result.model} is of the {result.task} task. Leave the task out.")
        for name in names:
            shared_config([result], name)
    require_settings_hold(opened, results, scorer)
    return results
