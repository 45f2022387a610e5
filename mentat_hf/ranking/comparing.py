"""Setting models side by side: two of them, or a ranking of many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mentat_hf.answers.opening import ReadOptions
from mentat_hf.answers.submissions import Submission
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.verdict import audit_figures
from mentat_hf.errors import InputError
from mentat_hf.functions import named_config
from mentat_hf.keywords import takes
from mentat_hf.options import CompareOptions, RankOptions
from mentat_hf.questions.items import CHOICE
from mentat_hf.questions.lookup import ItemFinder, built_in_names
from mentat_hf.ranking.comparison import Changes, compare_results
from mentat_hf.ranking.comparison_report import accuracy_answer, comparison_document, equality_answer
from mentat_hf.ranking.ranks import Standings, rank_results
from mentat_hf.ranking.report import ranking_document
from mentat_hf.render import Reportable, render_page
from mentat_hf.results import Opened, Result, disambiguate, open_each, open_one, require_settings_hold
from mentat_hf.schema import Json, plain
from mentat_hf.scoring.scorer import Scorer, make_scorer

if TYPE_CHECKING:
    import pandas as pd

_FORMAT = 1
_MOST_MODELS = 200
_AGAIN = "Leave that out, or name the run or predictions."


@dataclass(frozen=True)
class Comparison(Changes, Reportable):
    """Paired differences between two models' results on the same rows and labels."""

    def to_dict(self) -> Json:
        sides = {"a": self.a.to_dict(), "b": self.b.to_dict()}
        changes = {name: plain(value) for name, value in vars(self).items() if name not in sides}
        answers = {"accuracy": accuracy_answer(self), "equality": equality_answer(self)}
        return {"format": _FORMAT, "signature": self.a.signature, **answers, **changes, **sides}

    def to_html(self, *, details: bool = False) -> str:
        return render_page(comparison_document(self, details=details))


@dataclass(frozen=True)
class Ranking(Standings, Reportable):
    """Models in one table, best first."""

    def to_dict(self) -> Json:
        return {"format": _FORMAT, **plain(self)}

    def to_html(self, *, details: bool = False) -> str:
        """A self-contained page. `details=True` adds the listed questions' text, and makes the page private."""
        return render_page(ranking_document(self, details=details))

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each model, best first, with each estimate as three columns of numbers."""
        from mentat_hf.ranking.tables import models_frame

        return models_frame(self)


@takes(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Paired differences, `a` minus `b`, overall and by category.

    Each is a Result, a plain table, or anything that `score` takes. They are compared on `base` if both
    have it, else on a config that they share; `config` names another. Results on different rows or labels are refused.
    Each finding of either audit is tested on the other, and `margin` is the largest change that you accept.
    """
    a, b = options.a, options.b
    unusable = [name for name in options.changed() if name not in ("config", "margin", "bootstrap", "seed")]
    if isinstance(a, Result) and isinstance(b, Result) and unusable:
        raise InputError(f"Finished results cannot take {', '.join(unusable)}. Pass that to score() for each model.")
    reading, scorer, criteria = ReadOptions.of(options), make_scorer(options), Criteria.of(options)
    sides = [open_one(side, reading) for side in (a, b)]
    scorer = scorer.with_labels_of(sides)
    results = [_audited(side, scorer, criteria) for side in sides]
    # The margin also judges the changes, so it has a use beside a finished result.
    _require_settings_hold(sides, results, scorer, replace(criteria, margin=None))
    first, second = disambiguate([result.with_changes(model=options.model or result.model) for result in results])
    return Comparison(**vars(compare_results(first, second, criteria, named_config(reading))))


@takes(RankOptions)
def rank(options: RankOptions) -> Ranking:
    """Models in one table, best first, with the best and worst rank that the data allow.

    `files` are runs, results, harness logs, graded runs, folders of them, or `Result`s, one by one or in a list. They
    are ranked on `base`, or on the `config` named; other data or labels are refused. Those in `beside` are shown
    without being ranked, and ungraded open answers only by their wording. `tables` is a folder for a paper's tables
    and figures. The other keywords are `score`'s.
    """
    reading, scorer, criteria = ReadOptions.of(options), make_scorer(options), Criteria.of(options)
    # What stands beside is on its own data, whichever config is ranked.
    beside_reading = (
        replace(reading, finder=ItemFinder(None, options.source, options.password))
        if built_in_names(options.config)
        else reading
    )
    ranked, others = open_each(options.files, reading), open_each([options.beside], beside_reading)
    if not 0 < len(ranked) <= _MOST_MODELS:
        raise InputError(f"There are {len(ranked)} models to rank. Give from 1 to {_MOST_MODELS}.")
    opened = [*ranked, *others]
    scorer = scorer.with_labels_of(opened)
    # Unasked, only ungraded open answers get wording scores: BERTScore downloads and runs a large model.
    usual = scorer if options.metrics is not None else replace(scorer, wording=replace(scorer.wording, metrics=()))
    results = [_audited(part, scorer if _is_open(part) else usual, criteria) for part in ranked]
    beside = [_audited(part, usual, criteria) for part in others]
    _require_settings_hold(opened, [*results, *beside], scorer, criteria)
    ranking = Ranking(**vars(rank_results(results, beside, scorer.bootstrap, named_config(reading))))
    if options.tables:
        from mentat_hf.ranking.tables import write_paper_files

        write_paper_files(options.tables, ranking)
    return ranking


def _audited(opened: Opened, scorer: Scorer, criteria: Criteria) -> Result:
    """A result keeps the audit that it has, and a stored one cannot be given any."""
    if isinstance(opened, Submission):
        return Result.of(*audit_figures(scorer.score(opened, contrasts=False), criteria))
    return opened if opened.audit or not opened.submission else Result.of(*audit_figures(opened, criteria))


def _is_open(opened: Opened) -> bool:
    return isinstance(opened, Submission) and opened.task != CHOICE and not opened.judged


def _require_settings_hold(
    opened: Sequence[Opened], scored: Sequence[Result], scorer: Scorer, criteria: Criteria
) -> None:
    require_settings_hold(opened, scored, scorer)
    for part in opened:
        if isinstance(part, Result) and (criteria.margin or criteria.pools or criteria.levels):
            _require_same_audit(part, criteria)


def _require_same_audit(result: Result, criteria: Criteria) -> None:
    name = f"The result of {result.model}" if result.model else "This"
    if not (audit := result.audit):
        raise InputError(
            f"{name} is a finished result without an audit, so it takes no margin, pool or levels. {_AGAIN}"
        )
    pooled = [
        set(map(str.casefold, groups))
        for attribute in audit.attributes.values()
        for groups in attribute.pool_groups.values()
    ]
    if criteria.margin not in (None, audit.margin_points):
        raise InputError(f"{name} is a finished result, and its margin is {audit.margin_points:g}. {_AGAIN}")
    if any({group.casefold() for group in pool} not in pooled for pool in criteria.pools):
        raise InputError(f"{name} is a finished result, and it lacks that pool. {_AGAIN}")
    if criteria.levels:
        raise InputError(f"{name} is a finished result, and levels cannot be added to it. {_AGAIN}")
