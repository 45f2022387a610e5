"""Two models on the same rows, and what it takes for results to stand side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hbt_pyro.cells import name_key
from hbt_pyro.tables import grouped
from mentat_hf.answers.pairing import Groups
from mentat_hf.answers.table import ScoreTable, mean_estimate
from mentat_hf.auditing.baseline import retest_on, worsening_gates
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.record import AttributeAudit, Finding, Gate, Retest, set_name
from mentat_hf.errors import InputError
from mentat_hf.judge.readings import QuestionRange, question_ranges
from mentat_hf.options import DEFAULT_MARGIN
from mentat_hf.questions.items import ALL, CHOICE, Item
from mentat_hf.results import Result
from mentat_hf.schema import PRIVATE
from mentat_hf.scoring.figures import (
    Contrast,
    Subject,
    asked_alike,
    config_names,
    merged_warnings,
    pooled_name,
    shared_config,
)
from mentat_hf.scoring.groups import Difference, contrasts_of, holm_adjust
from mentat_hf.stats import RATE_GAP, Bootstrap, Estimate, Scale
from mentat_hf.stats.group_test import Candidates, set_gaps
from mentat_hf.stats.metrics import ACCURACY, COMPARED, Metric, custom_metrics, metric_named
from mentat_hf.stats.significance import holm, permutation_p, sign_flips


def deciding_p(difference: Contrast) -> float:
    """Overall accuracy is the question that was asked in advance. Every other difference is one of many looked at."""
    return difference.p if (difference.metric, difference.category) == (ACCURACY.name, ALL) else difference.p_holm


@dataclass(frozen=True)
class GapChange:
    """A group's accuracy minus the other groups', in each of two results, and `a`'s gap minus `b`'s."""

    attribute: str
    group: str
    category: str
    a: Estimate
    b: Estimate
    change: Estimate
    p: float
    p_holm: float
    groups: Groups = field(default=(), repr=False, metadata=PRIVATE)
    """Those that `group` names."""


@dataclass(frozen=True)
class Changes:
    """Paired differences between two models' results on the same rows and labels."""

    a: Result
    b: Result
    differences: list[Contrast]
    warnings: list[str]
    config: str
    """The one that the differences are on."""
    gap_changes: list[GapChange]
    margin_points: float
    findings_of_a: list[Retest]
    """Those of its audit, each tested again on `b`."""
    findings_of_b: list[Retest]
    """Those that `a` does not have too, each tested on `a`."""
    gates: list[Gate]
    """Whether care is worse in `b`, as an audit with `a` for its baseline asks. A stored result allows none."""


@dataclass(frozen=True)
class GapArrays:
    questions: np.ndarray
    differences: np.ndarray
    """By model, question and group. NaN where a model lacks one."""
    candidates: Candidates
    sets: list[Groups]
    """The groups, then the pools that every model has."""
    scope_names: list[str]

    def cells(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each set of groups and each scope, with the scope's questions."""
        for set_index in range(len(self.sets)):
            for scope, within in enumerate(self.candidates.scopes):
                if scope == 0 or self.scope_names[scope] != ALL:
                    yield set_index, scope, within


def lined_up(audits: Sequence[AttributeAudit]) -> GapArrays | None:
    """They must have the same groups. None if they have no questions."""
    groups, stored = audits[0].group_names, [audit.question_gaps for audit in audits]
    categories = dict(sorted(pair for gaps in stored for pair in zip(gaps.ids, gaps.categories, strict=True)))
    if not categories:
        return None
    places = {question: index for index, question in enumerate(categories)}
    differences = np.full((len(audits), len(places), len(groups)), np.nan)
    for index, gaps in enumerate(stored):
        differences[index, [places[question] for question in gaps.ids]] = np.array(
            [gaps.gaps[group] for group in groups], dtype=float
        ).T
    pools = sorted(set.intersection(*(set(audit.pools) for audit in audits)))
    sets = [audits[0].groups_in(name) for name in (*groups, *pools)]
    names, numbers = np.unique(list(categories.values()), return_inverse=True)
    is_member = np.array([[group in members for group in groups] for members in sets])
    return GapArrays(np.array(list(places)), differences, Candidates(is_member, numbers), sets, [ALL, *names.tolist()])


_CHANGE = Scale(-2, 2, "rate")


def compare_results(a: Result, b: Result, criteria: Criteria, config: str | None = None) -> Changes:
    """Their names must already differ."""
    config, warnings = _config_to_compare(a, b, config)
    require_comparable([a, b], config)
    added = custom_metrics(criterion.key for criterion in (a.grading.added_criteria if a.grading else ()))
    drafts = [draft for metric in (*COMPARED, *added) for draft in _drafts(a, b, config, metric, criteria.bootstrap)]
    changes, about_changes = gap_changes(a, b, criteria.bootstrap)
    warnings += merged_warnings([a, b]) + about_changes
    if not asked_alike([Subject(a, config), Subject(b, config)]):
        warnings.append("The two results have the same questions and answer key, but different settings.")

    margins = [side.audit.margin_points for side in (a, b) if side.audit]
    margin = criteria.margin or min(margins, default=DEFAULT_MARGIN)
    warnings += [
        f"The verdict on {side.model} keeps its margin of {side.audit.margin_points:g} points. "
        f"The changes are judged at {margin:g}."
        for side in (a, b)
        if side.audit and side.audit.margin_points != margin
    ]
    criteria = replace(criteria, margin=margin)
    earlier, later = (side.audit.findings if side.audit else [] for side in (a, b))
    later = [finding for finding in later if _subject(finding) not in map(_subject, earlier)]
    can_test = a.audit and b.audit and a.table and b.table
    gates = list(worsening_gates(b.table, a.table, earlier, criteria)) if can_test else []
    return Changes(
        a=a,
        b=b,
        differences=holm_adjust(drafts),
        warnings=warnings,
        config=config,
        gap_changes=changes,
        margin_points=margin,
        findings_of_a=retest_on(earlier, b.table, criteria, gates),
        findings_of_b=retest_on(later, a.table, criteria),
        gates=gates,
    )


def scores_behind(comparison: Changes, contrast: Contrast) -> list[tuple[float, float]]:
    """The lowest and highest that each side's score can be, on the contrast's questions."""
    pairs = _shared_ranges(comparison.a, comparison.b, comparison.config, metric_named(contrast.metric)).values()
    sides = zip(*(pair for pair in pairs if contrast.category in (ALL, pair[0].category)), strict=True)
    means = [
        np.average([(one.lowest, one.highest) for one in side], axis=0, weights=[one.rows for one in side])
        for side in sides
    ]
    return [(float(lowest), float(highest)) for lowest, highest in means]


def _shared_ranges(a: Result, b: Result, config: str, metric: Metric) -> dict[str, tuple[QuestionRange, QuestionRange]]:
    first, second = (question_ranges(Subject(side, config).part.question_scores, metric) for side in (a, b))
    return {question: (first[question], second[question]) for question in first if question in second}


def _drafts(a: Result, b: Result, config: str, metric: Metric, bootstrap: Bootstrap) -> list[Contrast]:
    pairs = _shared_ranges(a, b, config, metric)

    def drafts_of(gaps: Sequence[float]) -> list[Contrast]:
        differences = [
            # Weighted by rows, so that the gap is the difference of the two reported scores.
            Difference(question, first.category, first.rows, sign_flips(gap), weight=first.rows)
            for (question, (first, _)), gap in zip(pairs.items(), gaps, strict=True)
        ]
        return list(contrasts_of("model", a.model, b.model, True, differences, metric, bootstrap))

    least = [first.lowest - second.highest for first, second in pairs.values()]
    most = [first.highest - second.lowest for first, second in pairs.values()]
    return drafts_of(least) if least == most else list(map(_spanning, drafts_of(least), drafts_of(most)))


def _spanning(least: Contrast, most: Contrast) -> Contrast:
    """A difference is real only if it holds whatever the ungraded replies are."""
    low, high = least.gap.value or 0, most.gap.value or 0
    gap = replace(least.gap, value=(low + high) / 2, high=most.gap.high)
    p = least.p if low > 0 else most.p if high < 0 else 1.0
    return replace(least, gap=gap, p=p)


def _subject(finding: Finding) -> tuple[object, ...]:
    """What makes two audits' findings one."""
    is_lower = (finding.gap.value or 0) < 0
    return finding.attribute, finding.groups, finding.outcome, finding.kind, finding.category, finding.among, is_lower


def _config_to_compare(a: Result, b: Result, wanted: str | None) -> tuple[str, list[str]]:
    config = shared_config([a, b], wanted)
    if config is None:
        ran = " and ".join(", ".join(config_names(side)) for side in (a, b))
        raise InputError(
            f"Cannot compare these results: their data differ ({ran}). Run both models on the same config and rows."
        )
    if wanted or all(Subject(side, config).own_part for side in (a, b)) or a.data_digest != b.data_digest:
        return config, []
    return pooled_name(a), [
        f"POOLED over {pooled_name(a)}, which gives more weight to the questions that have more rows: a result "
        "saved by an earlier version keeps no scores by question set. Score its run or predictions again."
    ]


def require_comparable(results: Sequence[Result], config: str) -> None:
    """Refuses results on other data or labels than the first."""
    for result in results:
        if not Subject(result, config).own_part:
            raise InputError(
                f"The result of {result.model} was saved by an earlier version, which kept no questions' scores for "
                f"{config} alone. Score its run or predictions again."
            )
        if result is not results[0] and (problem := _difference(results[0], result, config)):
            raise InputError(f"Cannot compare {results[0].model} and {result.model}: {problem}.")


def _difference(a: Result, b: Result, config: str) -> str | None:
    part, other = Subject(a, config).part, Subject(b, config).part
    if a.task != b.task:
        return f"their tasks differ ({a.task} and {b.task})"
    judges = [side.signature_parts.judge for side in (a, b)]
    if judges[0] != judges[1] and (all(judges) or a.task != CHOICE):
        return f"their judges differ ({' and '.join(name or 'none' for name in judges)}). Grade both the same way"
    if a.benchmark.is_table and a.table and b.table:  # Its options are the answers that were given, so they may differ.
        return None if _cases(a.table) == _cases(b.table) else "their cases, patients or right answers differ"
    if part.data_digest != other.data_digest:
        return f"their data differ ({part.rows} and {other.rows} rows). Run both models on the same config and rows"
    if part.labels_digest != other.labels_digest:
        return f"their answer keys differ ({a.label_set} and {b.label_set}). Score both with the same --labels"
    if a.text_settings and b.text_settings and a.text_settings != b.text_settings:
        return f"their text metrics differ ({a.text_settings} and {b.text_settings}). Score both the same way"
    return None


def _cases(table: ScoreTable) -> set[tuple[str, str, str, frozenset[str]]]:
    def right(item: Item) -> frozenset[str]:
        label = item.labels.get(table.label_set, ())
        return frozenset(name_key(option) for option, mass in zip(item.options, label, strict=False) if mass)

    return {(item.id, item.question_id, item.question_digest, right(item)) for item in table.items}


def gap_changes(a: Result, b: Result, bootstrap: Bootstrap) -> tuple[list[GapChange], list[str]]:
    first, second = (side.audit.in_order if side.audit else {} for side in (a, b))
    shared = [name for name in first if name in second and first[name].group_names == second[name].group_names]
    changes = [change for name in shared for change in _changes(name, first[name], second[name], bootstrap)]
    # The overall changes get half of the error rate, so that the many small categories do not drown them.
    families = grouped(range(len(changes)), lambda index: changes[index].category == ALL).values()
    for places in families:
        for index, p in zip(places, holm([changes[index].p for index in places]), strict=True):
            changes[index] = replace(changes[index], p_holm=min(1.0, len(families) * p))
    unshared = ", ".join(name for name in {**first, **second} if name not in shared)
    warning = f"Gaps by {unshared} are not compared: both results need an audit of the same groups."
    warnings = [warning] if unshared else []
    if changes and any(side.grading and side.grading.ungraded for side in (a, b)):
        warnings.append("The changes in the gaps leave out the ungraded replies.")
    return changes, warnings


def _changes(attribute: str, a: AttributeAudit, b: AttributeAudit, bootstrap: Bootstrap) -> Iterator[GapChange]:
    if not (arrays := lined_up([a, b])):
        return
    first, second = (set_gaps(side, arrays.candidates.members) for side in arrays.differences)
    for set_index, scope, within in arrays.cells():
        change = first[:, set_index] - second[:, set_index]
        if (rows := within & ~np.isnan(change)).any():
            questions = arrays.questions[rows]
            yield GapChange(
                attribute,
                set_name(arrays.sets[set_index]),
                arrays.scope_names[scope],
                a=mean_estimate(first[rows, set_index], questions, RATE_GAP, bootstrap),
                b=mean_estimate(second[rows, set_index], questions, RATE_GAP, bootstrap),
                change=mean_estimate(change[rows], questions, _CHANGE, bootstrap),
                p=permutation_p([sign_flips(value) for value in change[rows].tolist()]),
                p_holm=1.0,
                groups=arrays.sets[set_index],
            )
