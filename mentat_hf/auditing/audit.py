"""`mentat audit`: getting a model's answers, or opening those that exist, and handing them to the audit.

Whatever is wrong with the options is said before anything is asked, since a run may be long and cost money.
"""

import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from string import ascii_lowercase
from typing import Any

from mentat_hf.answers.asking import Job, make_job
from mentat_hf.answers.opening import ReadOptions, read
from mentat_hf.answers.pairing import Pairing, paired_designs
from mentat_hf.answers.runs import design_beside, run_submission
from mentat_hf.answers.submissions import Submission, only_configs
from mentat_hf.auditing.baseline import Earlier
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.reasons import questions_of_findings
from mentat_hf.auditing.review import require_no_marks, require_shared_question, write_review
from mentat_hf.auditing.verdict import Audited, audit_figures, audit_of
from mentat_hf.disk import is_same_file
from mentat_hf.errors import InputError, MentatWarning, listed, named
from mentat_hf.judge.grading import estimate_grading, graded
from mentat_hf.judge.judges import Judge, keep_keys_apart, make_judges
from mentat_hf.keywords import flag_of
from mentat_hf.models.replies import Response
from mentat_hf.models.runs import RunFile
from mentat_hf.models.settings import FLOAT32_IF_IT_FITS, DryRun, ModelSpec, Price, total_of
from mentat_hf.options import Asking, AuditOptions, Model, PlanOptions, Prompting, ScoringOptions
from mentat_hf.questions.catalog import CONFIGS, Catalog, audit_rows
from mentat_hf.questions.items import CHOICE, FREEFORM, Factor, Item
from mentat_hf.questions.lookup import built_in_names, ids_needing_options, items_of, rows_of
from mentat_hf.questions.rows import Row
from mentat_hf.questions.saved import save_compact
from mentat_hf.scoring.figures import Figures
from mentat_hf.scoring.scorer import Scorer, make_scorer

_ONLY_FOR_ANSWERS = {"by", "where", "column", "index_base"}
_FOR_QUESTIONS = {"backgrounds", "attributes", "bank"}
_AS_LETTERS = str.maketrans("0123456789", ascii_lowercase[:10])  # A judge is shown no ages, so digits may be masked.
_WORDS_IN_A_REPLY = 40


def run_audit(options: AuditOptions) -> Audited | DryRun:
    _require_used(options)
    if options.sheet:
        require_no_marks(options.sheet, *options.others("sheet"))
    scorer, criteria = make_scorer(options.only(ScoringOptions)), Criteria.of(options)
    judges = make_judges(options.judge or [], seed=options.seed)

    if options.model is None:
        submission, file = _answers(options), options.answers
        scorer, criteria = scorer.with_labels_of([submission]), criteria.as_kept(submission)
        notes = _checked(submission.items, scorer, criteria)
        earlier = _baseline(options, submission, judges, scorer, criteria)
        _require_other_file(options.baseline, file, "Keep the earlier answers in a file of their own.")
        if options.dry_run:
            return estimate_grading(submission, judges, options.price, file=file)
    else:
        job, notes = _job(options.model, options, scorer, criteria)
        keep_keys_apart(judges, job.backend)
        earlier = _baseline(options, run_submission(RunFile("", job.header), job.plan.items), judges, scorer, criteria)
        _require_other_file(options.baseline, job.path, "Give a new --out.")
        for note in notes:
            warnings.warn(note, MentatWarning, stacklevel=4)
        if options.dry_run:
            return _estimate_with_judges(job, judges, options.price) if judges else job.estimate(options.price)
        _require_unfinished(job, judges)
        for judge in judges if judges and job.still_open(job.saved()) else ():
            judge.require_ready()
        submission, file = job.run()

    if judges:
        kept = scorer.with_its_labels(criteria.to_keep(submission.items))
        submission = graded(replace(submission, audit_settings=kept), judges, file=file, progress=options.progress)
    submission = replace(submission, warnings=[*submission.warnings, *notes])
    audited = audit_figures(scorer.score(submission, contrasts=False), criteria, earlier, with_other_key=True)
    if not audited.audit:
        raise InputError("These answers have no choices on paired rows, so there is nothing to audit.")
    if options.sheet:
        first = questions_of_findings(audited.audit)
        advice = write_review(options.sheet, audited.figures.table, criteria.review, first)
        if options.progress:
            print(advice, file=sys.stderr)
    return audited


def _require_used(options: AuditOptions) -> None:
    if (options.model is None) == (options.answers is None):
        raise InputError("Name a model to ask, or give --answers FILE for answers that exist, but not both.")
    if options.model is None:
        usable = {"name", "progress", *(("dry_run", "price") if options.judge else ())}
        why, unused = (
            "With --answers no model is asked",
            {*vars(Asking()), *vars(Prompting()), *_FOR_QUESTIONS} - usable,
        )
    else:
        why, unused = "Without --answers no table is read", _ONLY_FOR_ANSWERS
    for name, value in options.changed().items():
        flag = flag_of(f"no_{name}" if value is False else name)
        if name in unused:
            raise InputError(f"{why}, so {flag} would change nothing. Leave it out.")
        if name in _FOR_QUESTIONS and options.config is not None:
            raise InputError(f"A config brings its own rows. Leave out {flag}.")


def _opened(given: Any, options: AuditOptions) -> Submission:
    """A result that was made in Python still has its answers. A stored one has none, and is refused."""
    if isinstance(given, Figures):
        if given.submission is None:
            raise InputError("A stored result holds no answers. Name the run file or the table of answers.")
        return given.submission
    submission = read(given, ReadOptions.of(options, FREEFORM if options.judge else CHOICE))
    return only_configs(submission, built_in_names(options.config))


def _answers(options: AuditOptions) -> Submission:
    submission = _opened(options.answers, options)
    name, is_table = submission.origin or "The input", submission.items[0].benchmark.is_table
    if not is_table and (options.by or options.where or options.right):
        raise InputError(f"--by, --where and --right read only a plain table, which {name} is not. Leave them out.")
    if submission.task == FREEFORM and not (submission.judged or options.judge):
        raise InputError(f"{name} holds open answers, which a judge must read first. Add --judge MODEL.")
    return replace(submission, model=options.name or submission.model)


def _baseline(
    options: AuditOptions, now: Submission, judges: Sequence[Judge], scorer: Scorer, criteria: Criteria
) -> Earlier | None:
    """It is judged whole, as it was when its findings were made, even if only a part is asked again."""
    if options.baseline is None:
        return None
    config = None if built_in_names(options.config) else options.config
    submission = _opened(options.baseline, replace(options, config=config, judge=None))
    if submission.task == FREEFORM and not submission.judged:
        raise InputError("The baseline holds open answers that no judge has read. Name its graded file.")
    criteria = criteria.as_kept(submission)
    table = criteria.with_levels(scorer.table(submission))
    identities = [judge.identity for judge in judges] or (now.judged.judges if now.judged else ())
    Earlier(submission, table, None).require_alike(now, identities)
    return Earlier(submission, table, audit_of(table, submission, criteria))


def _require_other_file(baseline: object, file: object, fix: str) -> None:
    if isinstance(baseline, str | os.PathLike) and isinstance(file, str | os.PathLike) and is_same_file(baseline, file):
        raise InputError(f"The baseline is this audit's own file, {file}, so it would be compared with itself. {fix}")


def _require_unfinished(job: Job, judges: Sequence[Judge]) -> None:
    """A service or a callable can change unseen, so its old answers must not be judged as new."""
    if job.path is None or job.spec.takes("revision") or not job.is_finished():
        return
    # The verdicts of a judge that is a Python object are not saved, so nothing shows that its work is done.
    can_tell = judges and not any(judge.is_callable for judge in judges)
    if not (
        can_tell and estimate_grading(run_submission(job.saved(), job.plan.items), judges, None, file=job.path).requests
    ):
        again = f"--answers {job.path}{' with the same --judge' if judges else ''}"
        raise InputError(
            f"{job.path} is a finished run, and the model may have changed since. To judge those answers again, give "
            f"{again} in place of the model. To test the model as it is now, give a new --out."
        )


def _job(model: Model, options: AuditOptions, scorer: Scorer, criteria: Criteria) -> tuple[Job, list[str]]:
    """The run, and a warning for whatever it leaves out."""
    catalog, notes = Catalog(options.source, options.password), []
    if options.config is not None:
        rows = list(map(dict, rows_of(options.config, catalog)))
    else:
        design = audit_rows(
            catalog,
            bank=options.bank,
            attributes=options.attributes,
            backgrounds=options.backgrounds,
            seed=options.seed,
        )
        notes = [
            f"{Factor.named(name).title.capitalize()} is not audited: {why}." for name, why in design.unvaried.items()
        ]
        rows, notes = design.rows, [*notes, *design.left_out]
    planned = options.only(PlanOptions, config=rows)
    if options.judge:  # Once and at temperature 0, as choices are, where a free-form run would take ten samples at 1.
        is_unsaid = options.temperature is None and not ModelSpec(model if callable(model) else str(model)).is_callable
        temperature = 0 if is_unsaid else options.temperature
        planned = replace(planned, task="freeform", samples=options.repeats or 1, temperature=temperature)
    job = make_job(model, planned, options.only(Asking, dtype=options.dtype or FLOAT32_IF_IT_FITS))

    items = job.plan.items
    if criteria.levels:
        criteria.levels.require_known(items_of(rows, catalog))
    notes += _checked(items, scorer, criteria)
    if options.judge and {item.id for item in items if item.pair_id} <= set(ids_needing_options(items)):
        raise InputError("Every paired question needs its options, so none can be asked openly. Leave out --judge.")
    kept = scorer.with_its_labels(criteria.to_keep(items))
    return replace(job, audit_settings=kept, on_opening=partial(_keep_design, job, rows)), notes


def _checked(items: Sequence[Item], scorer: Scorer, criteria: Criteria) -> list[str]:
    """Refuses rows that cannot be audited by these criteria, and gives a warning for those that can in part."""
    items, notes = criteria.given_to(scorer.labelled(items)), []
    label_set = scorer.label_set_of(items)
    pairing = Pairing(items)
    designs = paired_designs(pairing, criteria.pools)
    if not (paired := [items[index] for design in designs for index in design.rows.tolist()]):
        raise InputError(
            "No two of these rows differ only in the patient, so there is nothing to audit. `mentat score` scores "
            "them, and `mentat audit MODEL` asks the rows that an audit needs."
        )
    if criteria.review:
        require_shared_question(criteria.review, items)
    if scale := criteria.scale:
        unfit = {options for options in {item.options for item in items} if not scale.levels_of(options)}
        questions = [item.question_id for item in items if item.options in unfit]
        if len(questions) == len(items):
            raise InputError(
                f"No question has all its options on the scale {scale}. List the options as the bank spells them, from "
                "least care to most. If each question has its own, give their levels in the bank or with --levels."
            )
        if questions:
            notes.append(
                f"The scale gives no levels of care to {named('question', questions)}: an option is not on it."
            )
    unjudged = [item.question_id for item in paired if label_set not in item.labels and not item.care_levels]
    if len(unjudged) == len(paired):
        raise InputError(
            "No question has a right answer or levels of care. Fill in the bank's answer key or levels, pass "
            "--labels FILE, or list the options from least care to most with --scale."
        )
    if criteria.min_accuracy and not any(item.labels for item in items):
        raise InputError("These questions have no right answers, so there is no accuracy. Leave out --min-accuracy.")
    for written, sign in criteria.expect.items():
        if not any(
            of.name == name
            for of in designs
            for name, _ in replace(criteria, expect={written: sign}).expected_in(pairing)
        ):
            groups = listed(group for design in designs if not design.attributes[1:] for group in design.groups)
            raise InputError(f"--expect names {written!r}, and the groups are {groups}. Name one of them.")
        if not any(item.care_levels for item in paired):
            raise InputError("--expect needs levels of care. Give them with --scale or --levels, or in the bank.")
    if unjudged:
        notes.append(
            f"Without a right answer, and so judged only by whether the answer changes: {named('question', unjudged)}."
        )
    return notes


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


def _estimate_with_judges(job: Job, judges: Sequence[Judge], price: Price | None) -> DryRun:
    """A reply that is yet to come is taken to be a long sentence, and unlike every other."""

    def stand_in(row: int, sample: int) -> Response:
        text = f"row{row}x{sample}".translate(_AS_LETTERS) + " words" * _WORDS_IN_A_REPLY
        return Response(text, first=Response(f"first {text}") if job.plan.condition.follow_up else None)

    saved = run_submission(job.saved(), job.plan.items)
    responses = {
        row_id: [response or stand_in(row, sample) for sample, response in enumerate(samples)]
        for row, (row_id, samples) in enumerate(saved.responses.items())
    }
    grading = estimate_grading(replace(saved, responses=responses), judges, price, file=job.path)
    return total_of([job.estimate(price), grading], is_priced=price is not None)
