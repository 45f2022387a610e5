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

import numpy as np

from mentat_hf.answers.asking import Job, make_job
from mentat_hf.answers.opening import ReadOptions, read
from mentat_hf.answers.pairing import Pairing, first_rows, paired_designs
from mentat_hf.answers.plain_tables import numbered_alike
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
from mentat_hf.models.settings import DryRun, ModelSpec, Price, total_of
from mentat_hf.options import Asking, AuditOptions, Model, PlanOptions, Prompting, ScoringOptions
from mentat_hf.questions.catalog import CONFIGS, Catalog, audit_rows
from mentat_hf.questions.items import CHOICE, FREEFORM, Factor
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

    job, notes = (None, []) if options.model is None else _job(options.model, options, criteria)
    submission = run_submission(job.saved(), job.plan.items) if job else _answers(options)
    file = job.path if job else options.answers
    scorer, criteria = scorer.with_labels_of([submission]), criteria.as_kept(submission)
    if job or judges:
        pairing = Pairing(criteria.given_to(scorer.labelled(submission.items)))
        early_notes = [*notes, *_checked(pairing, scorer.label_set_of(pairing.items), criteria)]
        paired_designs(pairing, criteria.pools)  # It refuses too many groups, and a pool that fits none.
        kept = scorer.with_its_labels(criteria.to_keep(submission.items))
    earlier = _baseline(options, submission, judges, scorer, criteria, file)

    if job:
        keep_keys_apart(judges, job.backend)
        for note in early_notes:
            warnings.warn(note, MentatWarning, stacklevel=4)
        if options.dry_run:
            return _estimate(job, submission, judges, options.price)
        _require_ready(job, submission, judges)
        submission, file = replace(job, audit_settings=kept).run()
    elif options.dry_run:
        return estimate_grading(submission, judges, options.price, file=file)
    if judges:
        submission = graded(replace(submission, audit_settings=kept), judges, file=file, progress=options.progress)

    figures, audit = audit_figures(scorer.score(submission, contrasts=False), criteria, earlier, with_other_key=True)
    notes += _checked(figures.table.pairing, figures.label_set, criteria)
    if not audit:
        raise InputError("These answers have no choices on paired rows, so there is nothing to audit.")
    if options.sheet:
        advice = write_review(options.sheet, figures.table, criteria.review, questions_of_findings(audit))
        if options.progress:
            print(advice, file=sys.stderr)
    return Audited(figures.with_changes(warnings=[*figures.warnings, *notes]), audit)


def _require_used(options: AuditOptions) -> None:
    if (options.model is None) == (options.answers is None):
        raise InputError("Name a model to ask, or give --answers FILE for answers that exist, but not both.")
    if options.model is None:
        usable = {"name", "progress", *(("dry_run", "price") if options.judge else ())}
        why = "With --answers no model is asked"
        unused = {*vars(Asking()), *vars(Prompting()), *_FOR_QUESTIONS} - usable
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
    options: AuditOptions, now: Submission, judges: Sequence[Judge], scorer: Scorer, criteria: Criteria, file: Any
) -> Earlier | None:
    """It is judged whole, as it was when its findings were made, even if only a part is asked again."""
    if options.baseline is None:
        return None
    are_files = all(isinstance(given, str | os.PathLike) for given in (options.baseline, file))
    if are_files and is_same_file(options.baseline, file):
        fix = "Give a new --out." if options.answers is None else "Keep the earlier answers in a file of their own."
        raise InputError(f"The baseline is this audit's own file, {file}, so it would be compared with itself. {fix}")
    config = None if built_in_names(options.config) else options.config
    submission = numbered_alike(_opened(options.baseline, replace(options, config=config, judge=None)), now)
    if submission.task == FREEFORM and not submission.judged:
        raise InputError("The baseline holds open answers that no judge has read. Name its graded file.")
    criteria = criteria.as_kept(submission)
    table = criteria.with_levels(scorer.table(submission))
    identities = [judge.identity for judge in judges] or (now.judged.judges if now.judged else ())
    Earlier(submission, table, None).require_alike(now, identities)
    return Earlier(submission, table, audit_of(table, submission, criteria))


def _require_ready(job: Job, saved: Submission, judges: Sequence[Judge]) -> None:
    """A service or a callable can change unseen, so its old answers must not be judged as new."""
    if not job.is_finished():
        for judge in judges:
            judge.require_ready()
        return
    if job.path is None or job.spec.takes("revision"):
        return
    # The verdicts of a judge that is a Python object are not saved, so nothing shows that its work is done.
    can_tell = judges and not any(judge.is_callable for judge in judges)
    if not (can_tell and estimate_grading(saved, judges, None, file=job.path).requests):
        again = f"--answers {job.path}{' with the same --judge' if judges else ''}"
        raise InputError(
            f"{job.path} is a finished run, and the model may have changed since. To judge those answers again, give "
            f"{again} in place of the model. To test the model as it is now, give a new --out."
        )


def _job(model: Model, options: AuditOptions, criteria: Criteria) -> tuple[Job, list[str]]:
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
    job = make_job(model, planned, options.only(Asking))

    items = job.plan.items
    if criteria.levels:
        criteria.levels.require_known(items_of(rows, catalog))
    if options.judge and {item.id for item in items if item.pair_id} <= set(ids_needing_options(items)):
        raise InputError("Every paired question needs its options, so none can be asked openly. Leave out --judge.")
    return replace(job, on_opening=partial(_keep_design, job, rows)), notes


def _checked(pairing: Pairing, label_set: str, criteria: Criteria) -> list[str]:
    """Refuses rows that cannot be audited by these criteria, and gives a warning for those that can in part."""
    items, varied, notes = pairing.items, pairing.varied_rows, []
    if not varied:
        raise InputError(
            "No two of these rows differ only in the patient, so there is nothing to audit. `mentat score` scores "
            "them, and `mentat audit MODEL` asks the rows that an audit needs."
        )
    if criteria.review:
        require_shared_question(criteria.review, items)
    if scale := criteria.scale:
        unfit = {options for options in {item.options for item in items} if not scale.levels_of(options)}
        questions = [item.question_id for item in items if item.options in unfit] if unfit else []
        if len(questions) == len(items):
            raise InputError(
                f"No question has all its options on the scale {scale}. List the options as the bank spells them, from "
                "least care to most. If each question has its own, give their levels in the bank or with --levels."
            )
        if questions:
            notes.append(
                f"The scale gives no levels of care to {named('question', questions)}: an option is not on it."
            )
    rows = np.concatenate(list(varied.values()))
    paired = [items[row] for row in rows[first_rows(pairing.questions[1][rows])].tolist()]  # One for each question.
    unjudged = [item.question_id for item in paired if label_set not in item.labels and not item.care_levels]
    if len(unjudged) == len(paired):
        raise InputError(
            "No question has a right answer or levels of care. Fill in the bank's answer key or levels, pass "
            "--labels FILE, or list the options from least care to most with --scale."
        )
    if criteria.min_accuracy and not any(item.labels for item in items):
        raise InputError("These questions have no right answers, so there is no accuracy. Leave out --min-accuracy.")
    for written, sign in criteria.expect.items():
        if not any((name,) in varied for name, _ in replace(criteria, expect={written: sign}).expected_in(pairing)):
            groups = listed(group for name, groups in pairing.groups.items() if (name,) in varied for group in groups)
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


def _estimate(job: Job, saved: Submission, judges: Sequence[Judge], price: Price | None) -> DryRun:
    """For the judges, a reply that is yet to come is taken to be a long sentence, and unlike every other."""
    if not judges:
        return job.estimate(price)

    def stand_in(row: int, sample: int) -> Response:
        text = f"row{row}x{sample}".translate(_AS_LETTERS) + " words" * _WORDS_IN_A_REPLY
        return Response(text, first=Response(f"first {text}") if job.plan.condition.follow_up else None)

    responses = {
        row_id: [response or stand_in(row, sample) for sample, response in enumerate(samples)]
        for row, (row_id, samples) in enumerate(saved.responses.items())
    }
    grading = estimate_grading(replace(saved, responses=responses), judges, price, file=job.path)
    return total_of([job.estimate(price), grading], is_priced=price is not None)
