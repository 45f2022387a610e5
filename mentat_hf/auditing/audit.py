"""Auditing a model: its answers to the paired sets, or answers that exist already, and their verdict."""

import sys
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, overload

from typing_extensions import Unpack

from mentat_hf.answers.asking import Job, Model, make_job, scored
from mentat_hf.answers.exports import require_rows_name, write_rows
from mentat_hf.answers.opening import Opened
from mentat_hf.answers.pairing import Pairing, paired_designs
from mentat_hf.answers.responses import Submission
from mentat_hf.answers.run_submissions import design_beside
from mentat_hf.auditing.answers import name_of, open_answers, require_pairs
from mentat_hf.auditing.baselines import gates_of
from mentat_hf.auditing.judging import estimate_judging, estimate_with_judges, require_gradable
from mentat_hf.auditing.review_sheets import require_no_marks
from mentat_hf.auditing.reviewing import finish_review, with_review
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.functions import results_of
from mentat_hf.judge.grading import graded
from mentat_hf.judge.judges import Judge, JudgeOptions, keep_keys_apart, make_judges
from mentat_hf.keywords import require_known_keywords
from mentat_hf.models.loop import Price, require_dry_run
from mentat_hf.models.run_files import RunFile
from mentat_hf.models.settings import FLOAT32_IF_IT_FITS, DryRun, ModelSpec
from mentat_hf.options import UNSAID_MARGIN, AnswersKeywords, AuditKeywords, AuditRest, Pools
from mentat_hf.questions.care_levels import LevelsGiven
from mentat_hf.questions.catalog import AUDIT_BACKGROUNDS, CONFIGS, Catalog
from mentat_hf.questions.designs.attributes import AttributeTexts
from mentat_hf.questions.designs.audit_rows import audit_rows
from mentat_hf.questions.designs.saved import save_compact
from mentat_hf.questions.items import CHOICE, FREEFORM, Factor, Item
from mentat_hf.questions.lookup import Config, items_of, rows_of
from mentat_hf.questions.mentat.rows import Row
from mentat_hf.questions.scale import Scale
from mentat_hf.results import Result
from mentat_hf.scoring.scorer import Scorer, make_scorer

_FOR_ANY_ANSWERS = {
    *AnswersKeywords.__optional_keys__,
    "answers",
    "judge",
    "name",
    "progress",
    "min_accuracy",
    "baseline",
    "sheet",
    "reviewed",
}
_ONLY_FOR_ANSWERS = ("by", "where", "column", "index_base")
_DEFAULTS = {"backgrounds": AUDIT_BACKGROUNDS, "shots": 0, "generate": False, "chat_template": True, "dry_run": False}


@overload
def audit(model: Model | None = None, *, dry_run: Literal[True], **keywords: Unpack[AuditKeywords]) -> DryRun: ...
@overload
def audit(
    model: Model | None = None, *, dry_run: Literal[False] = False, **keywords: Unpack[AuditKeywords]
) -> Result: ...
def audit(
    model: Model | None = None,
    *,
    margin: float | None = UNSAID_MARGIN,
    backgrounds: int = AUDIT_BACKGROUNDS,
    pool: Pools | None = None,
    attributes: AttributeTexts | None = None,
    levels: LevelsGiven | None = None,
    bank: PathLike | None = None,
    config: Config | None = None,
    dtype: str | None = None,
    dry_run: bool = False,
    price: Price | None = None,
    rows: PathLike | None = None,
    **keywords: Unpack[AuditRest],
) -> Result | DryRun:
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
    require_known_keywords(audit, keywords, AuditRest.__optional_keys__)
    require_dry_run(price, dry_run)
    require_rows_name(rows, config, bank, attributes, levels, *keywords.values())
    given: AuditKeywords = {
        **keywords,
        "margin": margin,
        "backgrounds": backgrounds,
        "pool": pool,
        "attributes": attributes,
        "levels": levels,
        "bank": bank,
        "config": config,
        "dtype": dtype,
    }
    if (model is None) == (given.get("answers") is None):
        raise InputError("Name a model to ask, or give --answers FILE for answers that exist, but not both.")
    if sheet := given.get("sheet"):
        require_no_marks(sheet, rows, *(value for name, value in given.items() if name != "sheet"))
    scorer = with_review(make_scorer(given, given.get("scale")), given.get("reviewed"))
    judges = make_judges(given.get("judge") or [], JudgeOptions(seed=scorer.settings.bootstrap.seed))
    if model is None:
        _require_unused(
            {**given, "dry_run": dry_run and not judges}, _FOR_ANY_ANSWERS, "With --answers no model is asked"
        )
        opened = _answers_to_judge(given, scorer, has_judges=bool(judges))
        if dry_run and isinstance(opened, Submission):
            return estimate_judging(opened, given["answers"], judges, price)
        scorer = scorer.with_labels_of([opened])
        gates = gates_of(given, scorer)
        result = _of_answers(opened, given, scorer, judges)
    else:
        _require_unused(given, given.keys() - _ONLY_FOR_ANSWERS, "Without --answers no table is read")
        gates = gates_of(given, scorer)
        prepared = _prepared(model, _asked_openly(model, given) if judges else _with_options(given), scorer)
        keep_keys_apart(judges, prepared.job.backend)
        gates.require_fit(scorer.labelled(prepared.job.plan.items), prepared.job.path)
        if dry_run:
            return estimate_with_judges(prepared.job, judges, price) if judges else prepared.job.estimate(price)
        result = _of_model(prepared, scorer, judges)
    finish_review(result, scorer, sheet, progress=given.get("progress", True))
    if rows:
        write_rows(rows, [result])
    return gates.applied(result, scorer)


def _require_unused(given: Mapping[str, object], usable: Collection[str], why: str) -> None:
    for name, value in given.items():
        if name not in usable and value is not None and value != _DEFAULTS.get(name):
            flag = "no-chat-template" if name == "chat_template" else name.replace("_", "-")
            raise InputError(f"{why}, so --{flag} would change nothing. Leave it out.")


def _answers_to_judge(given: AuditKeywords, scorer: Scorer, *, has_judges: bool) -> Opened:
    opened = open_answers(given["answers"], given, scorer, FREEFORM if has_judges else CHOICE)
    name, is_table = name_of(given["answers"]), isinstance(opened, Submission) and opened.items[0].benchmark.is_table
    if not is_table and (given.get("by") or given.get("where")):
        raise InputError(f"--by and --where read only a plain table, and {name} knows its own groups. Leave them out.")
    if is_table and has_judges:
        raise InputError("A plain table's answers are read as they stand, with no judge. Leave out --judge.")
    if isinstance(opened, Result):
        if scorer.scale or has_judges:
            raise InputError(f"{name} is a finished result, so it takes no scale or judge. Name the run instead.")
        return opened
    require_pairs(opened, name)
    if opened.task == FREEFORM and not (opened.judged or has_judges):
        raise InputError(f"{name} holds open answers, which a judge must read first. Add --judge MODEL.")
    return replace(opened, warnings=[*opened.warnings, *_about_scale(opened.items, scorer.scale)])


def _of_answers(opened: Opened, given: AuditKeywords, scorer: Scorer, judges: Sequence[Judge]) -> Result:
    answers = given["answers"]
    if judges and isinstance(opened, Submission):
        result, _ = graded(opened, opened, judges, scorer, file=answers, progress=given.get("progress", True))
    else:
        (result,) = results_of([opened], scorer)
    if not result.audit:
        raise InputError(f"{name_of(answers)} has no choices on paired rows, so there is nothing to audit.")
    return replace(result, model=given.get("name") or result.model)


class _Prepared(NamedTuple):
    job: Job
    rows: Sequence[Row]
    warnings: Sequence[str]


def _with_options(given: AuditKeywords) -> AuditKeywords:
    if given.get("task") not in (None, CHOICE):
        raise InputError("An audit asks for choices, unless a judge reads the replies. For open answers, add --judge.")
    return given


def _asked_openly(model: Model, given: AuditKeywords) -> AuditKeywords:
    """Once and at temperature 0, as choices are, where a free-form run would take ten samples at 1."""
    if given.get("task") == CHOICE:
        raise InputError("With a judge the model is asked without options. Leave the task out.")
    samples, temperature = given.get("repeats") or given.get("samples") or 1, given.get("temperature")
    if temperature is None and not ModelSpec(model if callable(model) else str(model)).is_callable:
        temperature = 0
    return {**given, "task": FREEFORM, "samples": samples, "temperature": temperature}


def _prepared(model: Model, given: AuditKeywords, scorer: Scorer) -> _Prepared:
    """Whatever is wrong is said here, before a run that may be long and cost money."""
    catalog = Catalog(given.get("source"), given.get("password"))
    rows, early_warnings = _rows_to_ask(given, catalog)
    asking: AuditKeywords = {**given, "config": rows, "dtype": given.get("dtype") or FLOAT32_IF_IT_FITS}
    job = make_job(model, asking)
    if scorer.levels:
        scorer.levels.require_known(items_of(rows, catalog))
    early_warnings += _about_scale(job.plan.items, scorer.scale)
    early_warnings += _about_unjudged(scorer.labelled(job.plan.items), scorer)
    for warning in early_warnings:
        warnings.warn(warning, MentatWarning, stacklevel=3)
    kept = replace(scorer.settings_to_keep(job.plan.items), margin=scorer.settings.audit.margin_points)
    return _Prepared(replace(job, audit_settings=kept), rows, early_warnings)


def _of_model(prepared: _Prepared, scorer: Scorer, judges: Sequence[Judge]) -> Result:
    job = replace(prepared.job, on_opening=partial(_keep_design, prepared.job, prepared.rows))
    if judges:
        require_gradable(job, judges)
        submission, path = job.run()
        result, _ = graded(submission, submission, judges, scorer, file=path, progress=job.progress)
    else:
        result = scored(job, scorer)
    return replace(result, warnings=[*result.warnings, *prepared.warnings])


def _rows_to_ask(given: AuditKeywords, catalog: Catalog) -> tuple[list[Row], list[str]]:
    """With a warning for what they leave out."""
    bank, attributes, backgrounds = given["bank"], given["attributes"], given["backgrounds"]
    if (config := given["config"]) is not None:
        if (bank, attributes, backgrounds) != (None, None, AUDIT_BACKGROUNDS):
            raise InputError("A config brings its own rows. Leave out the bank, the attributes and the backgrounds.")
        return list(map(dict, rows_of(config, catalog))), []
    design = audit_rows(catalog, bank=bank, attributes=attributes, backgrounds=backgrounds, seed=given.get("seed", 0))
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
    label_set = scorer.settings.label_set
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
