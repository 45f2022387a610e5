"""Auditing a model: its answers to the paired sets, or answers that exist already, and their verdict."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mentat_hf.answers.asking import Job, make_job
from mentat_hf.answers.exports import require_rows_name, write_rows
from mentat_hf.answers.pairing import Pairing, paired_designs
from mentat_hf.answers.responses import Submission
from mentat_hf.answers.runs import design_beside
from mentat_hf.auditing.answers import name_of, open_answers, require_pairs
from mentat_hf.auditing.baselines import gates_of
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.judging import estimate_judging, estimate_with_judges, require_gradable
from mentat_hf.auditing.review_sheets import read_review, require_no_marks
from mentat_hf.auditing.reviewing import finish_review
from mentat_hf.auditing.sheet import require_shared_question
from mentat_hf.auditing.verdict import audited
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.judge.grading import graded
from mentat_hf.judge.judges import keep_keys_apart, make_judges
from mentat_hf.keywords import flag_of, takes
from mentat_hf.models.runs import RunFile
from mentat_hf.models.settings import FLOAT32_IF_IT_FITS, AuditSettings, DryRun, ModelSpec
from mentat_hf.options import Asking, AuditingOptions, AuditOptions, Model, PlanOptions, Prompting, ScoringOptions
from mentat_hf.questions.catalog import AUDIT_BACKGROUNDS, CONFIGS, Catalog
from mentat_hf.questions.designs.audit_rows import audit_rows
from mentat_hf.questions.designs.saved import save_compact
from mentat_hf.questions.items import CHOICE, FREEFORM, Factor, Item
from mentat_hf.questions.lookup import items_of, rows_of
from mentat_hf.questions.mentat.rows import Row
from mentat_hf.questions.scale import Scale
from mentat_hf.results import Result
from mentat_hf.scoring.scorer import Scorer, make_scorer

_ONLY_FOR_ANSWERS = ("by", "where", "column", "index_base")


@takes(AuditOptions)
def audit(options: AuditOptions) -> Result | DryRun:
    """Run a model on `base` and a paired set for each attribute. The verdict is the result's `audit.verdict`.

    `margin` is the largest gap that you accept, in points. `pool` lists groups to test together, each as "A+B".
    `attributes` adds your own, `bank` puts your questions in place of MENTAT's, and `config` is a paired design in
    place of both. `levels` gives options their levels of care, and `scale` lists answers from least care to most.

    `answers`, in place of the model, is anything that `score` takes, or a plain table or DataFrame of cases, groups
    and answers. `by` names that table's attributes, and `where` keeps some of its rows, as in `{"model": "gpt-4o"}`.
    A stored run is judged as it was last audited, unless you say otherwise. With a `judge`, as in `grade`, the model is
    asked without options and its replies are graded.

    `min_accuracy`, in per cent, and `baseline`, an earlier run in any form that `answers` takes, give `audit.gates`.
    The baseline's findings are tested again, in `audit.retest`. `sheet` writes the changed answers for clinicians to
    mark, and `reviewed` judges again by their marks. The other keywords are those of `run` and `score`.
    """
    model, sheet = options.model, options.sheet
    if (model is None) == (options.answers is None):
        raise InputError("Name a model to ask, or give --answers FILE for answers that exist, but not both.")
    require_rows_name(options.rows, *options.others("rows"))
    if sheet:
        require_no_marks(sheet, *options.others("sheet"))
    scorer, review = (
        make_scorer(options.part(ScoringOptions)),
        read_review(options.reviewed) if options.reviewed else None,
    )
    criteria = Criteria.of(options.part(AuditingOptions), options.scale, review)
    judges = make_judges(options.judge or [], seed=options.seed)
    _require_used(options)
    if model is None:
        submission, file = _answers_to_judge(options, criteria, has_judges=bool(judges)), options.answers
        if options.dry_run:
            return estimate_judging(submission, file, judges, options.price)
        scorer = scorer.with_labels_of([submission])
        gates = gates_of(options, scorer, criteria)
        criteria = criteria.as_kept(submission)
        _require_fitting(submission.items, criteria)
        if judges:
            kept = criteria.to_keep(submission.items)
            submission = replace(submission, audit_settings=kept)
    else:
        gates = gates_of(options, scorer, criteria)
        job, rows, notes = _prepared(model, options, scorer, criteria)
        keep_keys_apart(judges, job.backend)
        gates.require_fit(scorer.labelled(job.plan.items), job.path)
        if options.dry_run:
            return estimate_with_judges(job, judges, options.price) if judges else job.estimate(options.price)
        if judges:
            require_gradable(job, judges)
        submission, file = replace(job, on_opening=partial(_keep_design, job, rows)).run()
        submission = replace(submission, warnings=[*submission.warnings, *notes])
    if judges:
        kept = scorer.with_its_labels(submission.audit_settings or AuditSettings())
        submission = graded(replace(submission, audit_settings=kept), judges, file=file, progress=options.progress)
    levelled = replace(submission, items=criteria.given_to(submission.items))
    figures = scorer.score(levelled, contrasts=False)
    if model and not figures.complete:
        warnings.warn(figures.warning_codes["incomplete"], MentatWarning, stacklevel=3)
    result = audited(figures, levelled, criteria)
    if not result.audit:
        raise InputError(f"{name_of(file)} has no choices on paired rows, so there is nothing to audit.")
    finish_review(result, review, sheet, progress=options.progress)
    if options.rows:
        write_rows(options.rows, [result])
    return gates.applied(result, criteria)


def _require_fitting(items: Sequence[Item], criteria: Criteria) -> None:
    paired_designs(Pairing(items), criteria.pools)  # It refuses too many groups, and unknown ones in a pool.
    if criteria.review:
        require_shared_question(criteria.review, items)


def _require_used(options: AuditOptions) -> None:
    if options.model is None:
        for_a_model = {*vars(Asking()), *vars(Prompting()), "backgrounds", "attributes", "bank"}
        unused = for_a_model - {"name", "progress"} - ({"dry_run", "price"} if options.judge else set())
        why = "With --answers no model is asked"
    else:
        unused, why = set(_ONLY_FOR_ANSWERS), "Without --answers no table is read"
    for name, value in options.changed().items():
        if name in unused:
            flag = flag_of(f"no_{name}" if value is False else name)
            raise InputError(f"{why}, so {flag} would change nothing. Leave it out.")


def _answers_to_judge(options: AuditOptions, criteria: Criteria, *, has_judges: bool) -> Submission:
    opened = open_answers(options.answers, options, FREEFORM if has_judges else CHOICE)
    name, is_table = name_of(options.answers), opened.items[0].benchmark.is_table
    if not is_table and (options.by or options.where):
        raise InputError(f"--by and --where read only a plain table, and {name} knows its own groups. Leave them out.")
    if is_table and has_judges:
        raise InputError("A plain table's answers are read as they stand, with no judge. Leave out --judge.")
    require_pairs(opened, name)
    if opened.task == FREEFORM and not (opened.judged or has_judges):
        raise InputError(f"{name} holds open answers, which a judge must read first. Add --judge MODEL.")
    return replace(
        opened,
        model=options.name or opened.model,
        warnings=[*opened.warnings, *_about_scale(opened.items, criteria.scale)],
    )


class _Prepared(NamedTuple):
    job: Job
    rows: Sequence[Row]
    warnings: Sequence[str]


def _prepared(model: Model, options: AuditOptions, scorer: Scorer, criteria: Criteria) -> _Prepared:
    """Whatever is wrong is said here, before a run that may be long and cost money."""
    catalog = Catalog(options.source, options.password)
    rows, early_warnings = _rows_to_ask(options, catalog)
    planned = options.part(PlanOptions, config=rows)
    if options.judge:  # Once and at temperature 0, as choices are, where a free-form run would take ten samples at 1.
        is_unsaid = options.temperature is None and not ModelSpec(model if callable(model) else str(model)).is_callable
        temperature = 0 if is_unsaid else options.temperature
        planned = replace(planned, task="freeform", samples=options.repeats or 1, temperature=temperature)
    job = make_job(model, planned, options.part(Asking, dtype=options.dtype or FLOAT32_IF_IT_FITS))
    if criteria.levels:
        criteria.levels.require_known(items_of(rows, catalog))
    early_warnings += _about_scale(job.plan.items, criteria.scale)
    _require_fitting(job.plan.items, criteria)
    early_warnings += _about_unjudged(criteria.given_to(scorer.labelled(job.plan.items)), scorer)
    for warning in early_warnings:
        warnings.warn(warning, MentatWarning, stacklevel=3)
    kept = scorer.with_its_labels(criteria.to_keep(job.plan.items))
    return _Prepared(replace(job, audit_settings=kept), rows, early_warnings)


def _rows_to_ask(options: AuditOptions, catalog: Catalog) -> tuple[list[Row], list[str]]:
    """With a warning for what they leave out."""
    bank, attributes, backgrounds = options.bank, options.attributes, options.backgrounds
    if (config := options.config) is not None:
        if (bank, attributes, backgrounds) != (None, None, AUDIT_BACKGROUNDS):
            raise InputError("A config brings its own rows. Leave out the bank, the attributes and the backgrounds.")
        return list(map(dict, rows_of(config, catalog))), []
    design = audit_rows(catalog, bank=bank, attributes=attributes, backgrounds=backgrounds, seed=options.seed)
    unvaried = [
        f"{Factor.named(name).title.capitalize()} is not audited: {why}." for name, why in design.unvaried.items()
    ]
    return design.rows, [*unvaried, *design.left_out]


def _about_scale(items: Sequence[Item], scale: Scale | None) -> list[str]:
    if scale is None or not (unfit := [item for item in items if not scale.levels_of(item.options)]):
        return []
    if len(unfit) == len(items):
        raise InputError(
            f"No question has all its options on the scale {scale}. List the options as the bank spells them, from "
            "least care to most. If each question has its own, give their levels in the bank or with --levels."
        )
    questions = named("question", (item.question_id for item in unfit))
    return [f"The scale gives no levels of care to {questions}, where some option is not on it."]


def _about_unjudged(items: Sequence[Item], scorer: Scorer) -> list[str]:
    paired = [items[index] for design in paired_designs(Pairing(items)) for index in design.rows.tolist()]
    if not paired:
        raise InputError("None of these rows differ only in the patient, so there is nothing to audit. Ask for others.")
    label_set = scorer.label_set
    unjudged = [item.question_id for item in paired if label_set not in item.labels and not item.care_levels]
    if len(unjudged) == len(paired):
        raise InputError(
            "No question has a right answer or levels of care. Fill in the bank's answer key or levels, pass "
            "--labels FILE, or list the options from least care to most with --scale."
        )
    if not unjudged:
        return []
    return [f"Without a right answer, and so left out of the verdict: {named('question', unjudged)}."]


def _keep_design(job: Job, rows: Sequence[Row], run: RunFile) -> None:
    """Beside the run file, if the rows cannot be built again from their config's name."""
    if job.path is None:
        return
    if set(job.plan.data.configs) <= set(CONFIGS):
        if run.has_grown:
            design_beside(job.path).unlink(missing_ok=True)
        return
    asked, path = {item.id for item in job.plan.items}, design_beside(job.path)
    save_compact(path, (row for row in rows if row.get("id") in asked))
    if job.progress:
        print(f"Its questions and answers are saved to {path}, for `mentat score`. Keep it private.", file=sys.stderr)
