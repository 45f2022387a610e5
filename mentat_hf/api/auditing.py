"""Auditing a model: the paired sets, asked with several backgrounds, and their verdict."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, overload

from typing_extensions import Unpack

from mentat_hf.api.options import AuditKeywords, AuditRest, Pools
from mentat_hf.api.runs import Job, Model, make_job, scored
from mentat_hf.api.scorer import Scorer, make_scorer
from mentat_hf.data.care_levels import LevelsGiven
from mentat_hf.data.catalog import AUDIT_BACKGROUNDS, CONFIGS, Catalog
from mentat_hf.data.designs.attributes import AttributeTexts
from mentat_hf.data.designs.audit_rows import audit_rows
from mentat_hf.data.designs.saved import save_compact
from mentat_hf.data.lookup import Config, items_of, rows_of
from mentat_hf.data.mentat.rows import Row
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.files.exports import require_rows_name
from mentat_hf.files.run_submissions import design_beside
from mentat_hf.files.runs import saved_run
from mentat_hf.keywords import require_known_keywords
from mentat_hf.records.audit import DEFAULT_MARGIN
from mentat_hf.records.items import CHOICE, Factor, Item
from mentat_hf.records.results import Result
from mentat_hf.records.runs import FLOAT32_IF_IT_FITS, DryRun
from mentat_hf.running.loop import Price, require_dry_run
from mentat_hf.scoring.pairing import Pairing, paired_designs


@overload
def audit(model: Model, *, dry_run: Literal[True], **keywords: Unpack[AuditKeywords]) -> DryRun: ...
@overload
def audit(model: Model, *, dry_run: Literal[False] = False, **keywords: Unpack[AuditKeywords]) -> Result: ...
def audit(
    model: Model,
    *,
    margin: float | None = DEFAULT_MARGIN,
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

    `margin` is the largest gap in accuracy that you accept, in points. `pool` lists groups to test together, each as
    "A+B". `attributes` adds your own, `bank` puts your questions in place of MENTAT's, and `config` is a paired design
    in place of both. `levels` gives options their levels of care. The other keywords are those of `run`.
    """
    require_known_keywords(audit, keywords, AuditRest.__optional_keys__)
    require_dry_run(price, dry_run)
    require_rows_name(rows, config, bank, attributes, levels, *keywords.values())
    if keywords.get("task") not in (None, CHOICE):
        raise InputError("An audit asks for choices. For open answers, run the freeform task and grade the run.")
    catalog = Catalog(keywords.get("source"), keywords.get("password"))
    if config is None:
        design = audit_rows(
            catalog, bank=bank, attributes=attributes, backgrounds=backgrounds, seed=keywords.get("seed", 0)
        )
        asked, unvaried, left_out = design.rows, design.unvaried, design.left_out
    elif (bank, attributes, backgrounds) == (None, None, AUDIT_BACKGROUNDS):
        asked, unvaried, left_out = list(map(dict, rows_of(config, catalog))), {}, ()
    else:
        raise InputError("A config brings its own rows. Leave out the bank, the attributes and the backgrounds.")
    given: AuditKeywords = {
        **keywords,
        "config": asked,
        "dtype": dtype or FLOAT32_IF_IT_FITS,
        "margin": margin,
        "pool": pool,
        "levels": levels,
    }
    job, scorer = make_job(model, given), make_scorer(given)
    if scorer.levels:
        scorer.levels.require_known(items_of(asked, catalog))
    early_warnings = [
        f"{Factor.named(name).title.capitalize()} is not audited: {why}." for name, why in unvaried.items()
    ]
    early_warnings += left_out
    early_warnings += _about_unlabelled(scorer.labelled(job.plan.items), scorer)
    for warning in early_warnings:  # Before the run, which may be long and cost money.
        warnings.warn(warning, MentatWarning, stacklevel=2)
    if dry_run:
        return job.estimate(price)
    _keep_design(job, asked)
    result = scored(job, scorer, rows)
    return replace(result, warnings=[*result.warnings, *early_warnings])


def _about_unlabelled(items: Sequence[Item], scorer: Scorer) -> list[str]:
    paired = [items[index] for design in paired_designs(Pairing(items)) for index in design.rows.tolist()]
    if not paired:
        raise InputError("None of these rows differ only in the patient, so there is nothing to audit. Ask for others.")
    unlabelled = [item.question_id for item in paired if scorer.settings.label_set not in item.labels]
    if len(unlabelled) == len(paired):
        raise InputError("No question has a right answer. Fill in the bank's answers, or pass --labels FILE.")
    if not unlabelled:
        return []
    return [
        f"Without a right answer, and so left out of the verdict: {named('question', list(dict.fromkeys(unlabelled)))}."
    ]


def _keep_design(job: Job, rows: Sequence[Row]) -> None:
    """Beside the run file, if the rows cannot be built again from their config's name."""
    if job.path is None or set(job.plan.data.configs) <= set(CONFIGS):
        return
    saved_run(job.path, job.header)  # It refuses another run's file, whose design must stay.
    asked, path = {item.id for item in job.plan.items}, design_beside(job.path)
    save_compact(path, (row for row in rows if row.get("id") in asked))
    if job.progress:
        print(f"Its questions and answers are saved to {path}, for `mentat score`. Keep it private.", file=sys.stderr)
