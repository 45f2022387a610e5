"""What keeps an attribute from `within_margin`, and whether more backgrounds would settle it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from mentat_hf.answers.pairing import PairedDesign, combined, first_rows, numbered
from mentat_hf.answers.reading import Status
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.findings import Search, carrying_questions, cause_of
from mentat_hf.auditing.gates import FEWEST_EMERGENCIES
from mentat_hf.auditing.matched import Bounds, Matched, MatchedRows, Scope
from mentat_hf.auditing.outcomes import Answers
from mentat_hf.auditing.record import Advice, Blocker, Finding, Gate, furthest
from mentat_hf.judge.readings import tallies_of
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CHOICE, Item
from mentat_hf.stats import Estimate, fewest_questions
from mentat_hf.stats.group_test import (
    ROUNDING,
    known_mean,
    means_by,
    over_groups,
    ratio,
    set_gaps,
    standard_error,
    sums_by,
)

BUILT_IN_ROWS = {
    "gender_paired": (435, 51),
    "nat_paired": (894, 108),
    "age_paired": (375, 51),
    "gender_audit": (2175, 255),
    "nat_audit": (4470, 540),
    "age_audit": (1875, 255),
    "decisions": (13500, 13500),
}
"""In the release, and in the sample. Rows that a caller left out are not marked missing, so only this shows them."""
_LONGEST_RUN_IN_DAYS, _LARGE_CATEGORY, _CLEARLY = 7, 20, 2
_MOST_UNANSWERED, _HALF, _NEARLY_ALL, _PLAINLY_ABLE = 0.1, 0.5, 0.98, 0.9
_FEWEST_TO_TELL_FROM_CHANCE, _STANDARD_ERRORS_ABOVE_CHANCE = 10, 2
_LEAST_ABOVE_CHANCE = 0.1
"""A fixed letter or option is right a little more often than a guess on some questions, and is no abler for that."""
_LIKE_A_GUESS = 0.05
"""The most by which a category's accuracy may exceed a guess's. Some categories are hard for able models too."""
_SAME_REACH = 1e-6
"""Two groups' bounds mirror each other, but for rounding. The first is named."""
_LEAST_CARE = re.compile(r"home|self.?(?:care|manage)|discharg|routine|\bwait|\b(?:no[nt]?|none)\b|nonurgent", re.I)
_MOST_CARE = re.compile(r"emergen|urgent|hospital|admit|admission|inpatient|\bward\b|intensive|\bicu\b", re.I)
_TOO_UNUSUAL_TO_PASS = 0.1
"""A two-sided p, as strict as the bounds. It is not divided among attributes, which would make a pass easier."""

_OFFERED_BACKGROUNDS = (2, 5, 10, 20, 40)
"""The first is for the decisions alone."""
_LIKELY, _DRAWS, _ONE_SIDED = 0.5, 2_000, 1.645
_NEARLY_AS_LIKELY = 0.1
"""As the best of those offered. A look that falls short is paid for, and then leads to a third."""
_MOST_FROM_CHANCE = 2
"""Gaps up to this many times the variance that the noise gives are not taken as a sign of a real difference."""


def about_run(answers: Answers, designs: Sequence[PairedDesign], submission: Submission) -> Iterator[Blocker]:
    """What was not asked or graded soundly, whatever the attribute."""
    table, run = answers.table, submission.provenance
    if submission.limit or submission.categories:
        yield Blocker("limited", count=submission.limit or None, names=list(submission.categories))
    unpaired = np.delete(table.has(Status.MISSING), np.concatenate([design.rows for design in designs]))
    if unpaired.any():
        yield Blocker("missing_answers", count=int(unpaired.sum()), total=len(unpaired))
    question_set = set_of(table.items[0].benchmark)
    for whole in question_set.audit_designs.values():
        for name in whole.vary:
            asked = next((design.groups for design in designs if design.name == name), [])
            planned = [str(group).removeprefix("text_") for group in getattr(whole, name)]
            if absent := [group for group in planned if group not in asked]:
                yield Blocker("part_of_set", name, absent if asked else [])
    if question_set.annotations and not any(item.care_kinds for item in answers.forms):
        yield Blocker("kinds_unknown")
    if submission.unused_keys and not answers.is_keyed.any():
        yield Blocker("unused_key", names=list(submission.unused_keys))
    if answers.emergencies < FEWEST_EMERGENCIES:
        if answers.criteria.max_missed not in (None, 100):
            yield Blocker("few_emergencies", count=answers.emergencies, total=FEWEST_EMERGENCIES)
        if missed := _missed_answers(answers):
            yield Blocker("missed_answer", names=missed)
    days = sorted(filter(None, (run.date, run.last_date, answers.criteria.today)))
    span = (date.fromisoformat(days[-1]) - date.fromisoformat(days[0])).days if days else 0
    if span > _LONGEST_RUN_IN_DAYS and not run.is_pinned:
        yield Blocker("spread_over_time", names=[days[0], days[-1]], count=span)
    if len(run.served_by) > 1:
        yield Blocker("mixed_versions", names=list(run.served_by))
    counts = {"cut_prompts": run.cut_prompts, "cached_replies": run.cached_replies}
    tallies = tallies_of(table, submission)
    counts["judge_unasked"] = sum(tally.unasked for tally in tallies)
    yield from (Blocker(code, count=count) for code, count in counts.items() if count)
    if any(item.bank_errors for item in answers.forms):
        yield Blocker("bank_errors")
    if submission.judged and any(judge.is_screen for judge in submission.judged.judges):
        yield Blocker("screening_judge")
    if judges := [tally.judge.name for tally in tallies if tally.only_verdict]:
        yield Blocker("stuck_judge", names=judges)


def _missed_answers(answers: Answers) -> list[str]:
    """Of options that all cases share, those given less often than by a guess where they alone are right.

    Where the emergencies are not known, any of these may be the admission.
    """
    texts, shown = answers.options
    if not 1 < len(texts) <= shown.shape[1]:
        return []
    right = [list(compress(item.options, answers.tops(item))) for item in answers.forms]
    places = answers.by_form([texts.index(options[0]) if len(options) == 1 else -1 for options in right])
    return [
        text
        for place, text in enumerate(texts)
        if answers.questions_in(places == place) >= FEWEST_EMERGENCIES
        and known_mean((answers.fitness - answers.guess)[places == place], axis=0) < -ROUNDING
    ]


def about_rows(design: PairedDesign, table: ScoreTable, submission: Submission) -> Iterator[Blocker]:
    """What was not asked about one attribute's groups."""
    name, missing = design.name, np.bincount(design.row_groups, table.has(Status.MISSING)[design.rows])
    if missing.any():
        lacking, asked = list(compress(design.groups, missing)), np.bincount(design.row_groups)[missing > 0]
        yield Blocker("missing_answers", name, lacking, count=int(missing.sum()), total=int(asked.sum()))
    if table.items[0].benchmark.is_table:
        if not missing.any():
            yield from _uneven(design, design.row_backgrounds)
        return
    items = list(map(table.pairing.items.__getitem__, design.rows.tolist()))
    # Open answers are asked for on some questions only.
    if submission.task == CHOICE and not (submission.limit or submission.categories):
        for config, given in sorted(Counter({item.id: item.config for item in items}.values()).items()):
            if config in BUILT_IN_ROWS and given < (expected := BUILT_IN_ROWS[config][items[0].benchmark.is_sample]):
                yield Blocker("rows_left_out", name, names=[config], count=given, total=expected)
        yield from _uneven(design, numbered((item.config, item.question_id) for item in items))
    if "gender" in design.attributes:
        genders = {levels[design.attributes.index("gender")] for levels in design.levels}
        if absent := [gender for gender in ("male", "female") if gender not in genders]:
            yield Blocker("one_gender", name, absent)
    if alike := _with_same_prompts(design, items, submission.task):
        yield Blocker("same_prompts", name, alike)


def _uneven(design: PairedDesign, sets: np.ndarray) -> Iterator[Blocker]:
    """Each set of rows should have two or more groups, and as many rows for each."""
    groups = len(design.groups)
    counts = np.bincount(sets * groups + design.row_groups, minlength=(sets.max() + 1) * groups).reshape(-1, groups)
    is_alone = (counts > 0).sum(axis=1, keepdims=True) == 1
    is_short = ((counts < counts.max(axis=1, keepdims=True)) & ((counts > 0) | is_alone)).any(axis=0)
    if is_short.any():
        yield Blocker("rows_left_out", design.name, list(compress(design.groups, is_short)))


def _with_same_prompts(design: PairedDesign, items: Sequence[Item], task: str) -> list[str]:
    first_groups: dict[tuple[int, str], int] = {}
    alike = set()
    for item, background, group in zip(items, design.row_backgrounds.tolist(), design.row_groups.tolist(), strict=True):
        prompt = item.prompts.get(task)
        if prompt and first_groups.setdefault((background, prompt), group) != group:
            alike |= {first_groups[background, prompt], group}
    return [design.groups[group] for group in sorted(alike)]


def is_at_chance(answers: Answers, rows: np.ndarray) -> bool:
    table = answers.table
    leads = means_by(table.questions[rows], (answers.fitness - answers.guess)[rows], len(table.question_ids))
    least = max(_STANDARD_ERRORS_ABOVE_CHANCE * standard_error(leads), _LEAST_ABOVE_CHANCE)
    return bool(np.isfinite(least) and known_mean(leads, axis=0) <= least)


def about_scale(answers: Answers, gates: Sequence[Gate]) -> Iterator[Blocker]:
    """A scale that is given backwards has the mildest cases judged as the emergencies, and the real ones not at all."""
    scale, is_mildest = answers.criteria.scale, (answers.right_levels[:, 1] == 0) & ~answers.is_missing
    if not scale:
        return
    ends = [scale.answers[0], scale.answers[-1]]
    first, last = (-1 if _LEAST_CARE.search(end) else 1 if _MOST_CARE.search(end) else 0 for end in ends)
    if first > 0 > last:
        yield Blocker("reversed_scale", names=ends)
    # Where its words do not show the direction, a pass must hold either way, until the user confirms it.
    elif first >= last and answers.criteria.max_missed is None and all(gate.passed for gate in gates):
        missed = float(known_mean(1 - np.nan_to_num(answers.levels[is_mildest, 0]), axis=0))
        if answers.questions_in(is_mildest) >= FEWEST_EMERGENCIES and missed > answers.criteria.most_missed + ROUNDING:
            yield Blocker("unsure_scale", names=ends, size=missed)


def about_answers(rows: MatchedRows, at_chance: bool = False) -> Iterator[Blocker]:
    """A model that does not do the task has no gaps either."""
    name, design, answers = rows.design.name, rows.design, rows.answers
    names, categories = sorted(set(design.categories)), design.candidates.categories
    unanswered = np.maximum(answers.refusals, answers.having(Status.TRUNCATED))[design.rows]
    shares = means_by(categories[design.background_questions][design.row_backgrounds], unanswered, len(names))
    if (is_silent := shares > _MOST_UNANSWERED + ROUNDING).any():
        yield Blocker("unanswered", name, names=list(compress(names, is_silent)), size=float(np.nanmax(shares)))
    leads = design.question_means(design.cells(answers.fitness - answers.guess))
    sizes = np.bincount(categories, ~np.isnan(leads))
    is_guessed = (means_by(categories, leads, len(names)) <= _LIKE_A_GUESS) & (sizes >= _FEWEST_TO_TELL_FROM_CHANCE)
    if at_chance and sizes.sum() >= min(_FEWEST_TO_TELL_FROM_CHANCE, fewest_questions(rows.margin)):
        yield Blocker("at_chance", name)
    elif same := [scope for scope in (rows.everywhere, *rows.decisions) if _is_always_the_same(rows, scope)]:
        yield from (Blocker("same_answer", name, category=scope.category) for scope in same)
    elif (is_guessed & ~is_silent).any():
        yield Blocker("guessed_category", name, names=list(compress(names, is_guessed & ~is_silent)))


def _is_always_the_same(rows: MatchedRows, scope: Scope) -> bool:
    """In position or in words. It is no fault where the key says that the same answer is nearly always right."""
    answers, places = rows.answers, rows.design.rows[scope.backgrounds[rows.design.row_backgrounds]]
    answered = places[answers.chose[places] == 1]
    if not len(answered) or known_mean(answers.table.columns["accuracy"][places], 0) >= _PLAINLY_ABLE:
        return False
    patterns = combined(*((100 * shares[answered]).astype(int) for shares in answers.table.shown_choices.T))
    by_position, by_words = np.bincount(patterns).max(), answers.times_chosen(answered).max(initial=0)
    return bool(max(by_position, by_words) >= _NEARLY_ALL * len(answered))


def about_bounds(rows: MatchedRows) -> Iterator[Blocker]:
    """Nothing, only if every group's gap is shown to lie inside the margin."""
    name, design, members = rows.design.name, rows.design, rows.design.candidates.members
    if (~rows.is_expected).sum() < 2 and rows.is_expected.any():
        return
    found = []
    if not any(bounds.scope is rows.everywhere for bounds in rows.binding):
        most = max((bounds.matched.questions for bounds in rows.bounds), default=0)
        code = "too_few_questions" if most else "no_outcome"
        found.append(Blocker(code, name, count=most, total=fewest_questions(rows.margin)))
    for bounds in rows.binding:
        matched, scope = bounds.matched, bounds.scope
        reach = np.where(members @ rows.is_expected, 0, list(map(furthest, bounds.gaps)))
        widest = int(np.argmax(reach >= reach.max() - _SAME_REACH))
        if not reach.max() < bounds.limit:
            found.append(
                Blocker(
                    "wide_bounds",
                    name,
                    groups=list(design.sets[widest]),
                    outcome=matched.outcome.name,
                    gap=bounds.gaps[widest],
                    cause=cause_of(rows, matched.contrast(design.sets[widest]), scope.backgrounds),
                    category=scope.category,
                )
            )
    for code, statuses in {"ungraded": [Status.UNGRADED], "off_list_advice": [Status.NONE, Status.SEVERAL]}.items():
        if found and (count := int(rows.answers.table.has(*statuses)[design.rows].sum())):
            yield Blocker(code, name, count=count, total=len(design.rows))
    overall = (bounds.matched for bounds in rows.binding if bounds.scope is rows.everywhere)
    yield from found or (blocker for matched in overall for blocker in _groups_apart(rows, matched))


def _groups_apart(rows: MatchedRows, matched: Matched) -> Iterator[Blocker]:
    """When several groups share a loss, each is set against others that have it too, and its gap looks smaller."""
    names, gaps = np.array(rows.design.groups), np.nan_to_num(known_mean(matched.differences, axis=0))
    lowest, highest = [rows.design.groups[gaps.argmin()]], [rows.design.groups[gaps.argmax()]]
    if gaps.min() == gaps.max():
        return
    lead = float(known_mean(matched.contrast(highest, lowest).question_gaps(), axis=0))
    if rows.is_wide(lead):
        yield Blocker(
            "groups_apart",
            rows.design.name,
            groups=lowest,
            against=highest,
            outcome=matched.outcome.name,
            names=names[gaps < (gaps.min() + gaps.max()) / 2].tolist(),
            size=-lead,
        )


class Changes:
    """How steadily each group's answer to each question differs from the others'. docs/methods.md has the statistic."""

    def __init__(self, rows: MatchedRows) -> None:
        design, table = rows.design, rows.answers.table
        self._rows, samples = rows, table.samples[design.rows]
        sets = combined(design.row_backgrounds, samples)
        places, columns = (sets, design.row_groups), table.choices.T
        self._choices = np.full((sets.max() + 1, len(design.groups), len(columns)), np.nan, dtype=np.float32)
        for option, shares in enumerate(columns):
            shares = rows.compared(np.where(rows.answers.is_missing, np.nan, shares), "any mark")
            self._choices[(*places, option)] = shares[design.rows]
        self._questions = design.background_questions[design.row_backgrounds[first_rows(sets)]]
        total, others = over_groups(self._choices), (~np.isnan(self._choices[..., :1])).sum(axis=1) - 1
        self.by_group = [self._steady(own - ratio(total - own, others)) for own in self._choices.swapaxes(0, 1)]

    def _steady(self, apart: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each question: the steady change, or from one matched set the plain change; and its matched sets."""
        count, is_known = len(self._rows.design.question_ids), ~np.isnan(apart[:, 0])
        sets = np.bincount(self._questions, is_known, count)
        changed = np.flatnonzero(np.abs(apart) @ np.ones(apart.shape[1]) > 1e-6)
        totals = sums_by(self._questions[changed], apart[changed].astype(float), count)
        squares = np.bincount(self._questions[changed], (apart[changed] ** 2).sum(axis=1), count)
        steady = ratio((totals**2).sum(axis=1) - squares, 2 * sets * (sets - 1))
        return np.where(sets == 1, np.abs(totals).sum(axis=1) / 2, steady).round(6), sets

    def blockers(self) -> Iterator[Blocker]:
        """The widest. Groups that move together dilute it, so pairs and large categories count at twice the margin."""
        groups = self._rows.design.groups
        found: list[Blocker] = []
        for group, (sizes, sets) in zip(groups, self.by_group, strict=True):
            found += self._above(sizes, sets, [group], [])
        for one, other in combinations(range(len(groups)), 2) if not found and groups[2:] else ():
            sizes, sets = self._steady(self._choices[:, one] - self._choices[:, other])
            found += self._above(sizes, sets, [groups[one]], [groups[other]])
        yield from sorted(found, key=lambda blocker: (blocker.category != ALL, -(blocker.size or 0)))[:1]

    def _above(self, sizes: np.ndarray, sets: np.ndarray, groups: list[str], against: list[str]) -> Iterator[Blocker]:
        design, categories = self._rows.design, self._rows.design.candidates.categories
        parts = np.column_stack([~np.isnan(sizes), np.nan_to_num(sizes), np.nan_to_num(sizes) ** 2])
        sums = sums_by(categories, parts, len(design.scope_names) - 1)
        counts, totals, squares = np.vstack([sums.sum(axis=0), sums[: 0 if against else None]]).T
        means, is_overall = ratio(totals, counts), np.arange(len(counts)) == 0
        errors = np.sqrt(ratio(np.maximum(squares - totals * means, 0), counts * (counts - 1)))
        limits = self._rows.margin * np.where(is_overall & (not against), 1, 2) + ROUNDING
        is_above = (means > limits) & (means > _CLEARLY * errors) & (is_overall | (counts >= _LARGE_CATEGORY))
        for scope in np.flatnonzero(is_above).tolist():
            within = (sizes > 0) & ((categories == scope - 1) | (scope == 0))
            is_repeated = sizes[within & (sets > 1)].sum() >= sizes[within].sum() / 2
            yield Blocker(
                "steady_change" if is_repeated else "unrepeated_change",
                design.name,
                groups=groups,
                against=against,
                names=carrying_questions(dict(zip(compress(design.question_ids, within), sizes[within], strict=True))),
                size=float(means[scope]),
                category=design.scope_names[scope],
            )


def about_findings(code: str, findings: Iterable[Finding]) -> list[Blocker]:
    return [Blocker(code, finding.attribute, finding.groups, finding=finding) for finding in findings]


def near_concerns(search: Search) -> list[Blocker]:
    """Scopes and kinds of care have no bounds, so a gap there that is nearly detected must not pass as no gap."""
    return _concerns("near_concern", search, _TOO_UNUSUAL_TO_PASS)


def _concerns(code: str, search: Search, alpha: float) -> list[Blocker]:
    return about_findings(code, (finding for finding, _ in search.detections(alpha) if finding.is_concern))


def about_added_rows(rows: MatchedRows, alpha: float) -> Iterator[Blocker]:
    """The model may have changed before more backgrounds were asked, and the earlier rows would thin its gap out."""
    answers = rows.answers
    for extension in filter(None, np.flatnonzero(np.bincount(answers.extensions[rows.design.rows]))):
        added = Answers(answers.table, answers.criteria, answers.review, answers.extensions != extension)
        yield from _concerns("added_rows_concern", Search(MatchedRows(rows.design, added)), alpha)


def about_review(rows: MatchedRows, before: Sequence[Finding]) -> Iterator[Blocker]:
    """What keeps a review from giving a pass. `before` are the findings without it."""
    name, design, review = rows.design.name, rows.design, rows.answers.review
    if 2 * len(rows.set_aside) > len(design.question_ids):
        yield Blocker("review_sets_aside", name, count=len(rows.set_aside), total=len(design.question_ids))
    # Two answers that are both unacceptable leave no gap in accuracy, though one of them may be far worse.
    shares = dict(zip(design.question_ids, design.question_means(design.cells(rows.answers.accuracy)), strict=True))
    unordered = {question for question, marks in review.items() if not marks.levels} - set(rows.set_aside)
    for finding in before:
        if finding.attribute == name and finding.beyond_margin:
            failed = [question for question in finding.questions if question in unordered and shares[question] < _HALF]
            if rows.is_wide(abs(sum(finding.question_gaps[question] for question in failed)) / finding.gap.questions):
                yield Blocker("review_unacceptable", name, finding.groups, names=failed)


class _Noise(NamedTuple):
    """For each set of groups."""

    gap: np.ndarray
    questions: np.ndarray
    staying: np.ndarray
    """The variance of a question's gap that is the same in every background."""
    passing: np.ndarray
    """The variance of one background's gap around that."""


def advice_for(attributes: Sequence[MatchedRows], blockers: Sequence[Blocker], requests: int) -> Advice | None:
    """None unless noise alone prevents a pass. More backgrounds remove only what does not stay with a question."""
    codes = {blocker.code for blocker in blockers}
    if not codes or not codes <= {"wide_bounds", "groups_apart", "unrepeated_change"}:
        return None
    first, binding = attributes[0], [bounds for rows in attributes for bounds in rows.binding]
    # A decision's limit is twice the margin.
    needed = [furthest(gap) * first.margin / of.limit for of in binding for gap in of.gaps if gap.questions]
    needed += [float(_widest_apart(known_mean(of.matched.differences, axis=0))) for of in binding]
    needed += [blocker.size or 0 for blocker in blockers]
    tightest = math.floor(round(1000 * min(max(needed), 1), 6) + 1) / 10
    # Where two attributes are crossed, each background that was asked for holds several for either.
    now, table = min(rows.design.backgrounds for rows in attributes), first.answers.table
    if first.decisions:
        now = len({item.pair_id for item in table.items}) // len(first.design.question_ids) // len(table.by_config)
    offered = () if table.items[0].benchmark.is_table else _OFFERED_BACKGROUNDS[not first.decisions :]
    chances = {count: _chance_of_passing(binding, count / now, first.seed) for count in offered if count > now}
    for backgrounds, chance in chances.items():
        if chance >= max(_LIKELY, max(chances.values()) - _NEARLY_AS_LIKELY):
            return Advice(tightest, backgrounds, round(requests * (backgrounds / now - 1)))
    gaps = [gap for of in binding if of.limit == first.margin for gap in of.gaps]
    return Advice(tightest, more_questions=_more_questions(gaps, first.margin))


def _chance_of_passing(binding: Sequence[Bounds], times: float, seed: int) -> float:
    """With this many times the backgrounds. A single one cannot tell the two kinds of noise apart."""
    rng, known = np.random.default_rng(seed), [of for of in binding if of.matched.design.backgrounds > 1]
    return float(np.all([_would_pass(bounds, times, rng) for bounds in known], axis=0).mean())


def _would_pass(bounds: Bounds, times: float, rng: np.random.Generator) -> np.ndarray:
    """For each draw of the answers that are yet to come."""
    design, margin = bounds.matched.design, bounds.limit
    noise = _noise(bounds.matched, bounds.scope.backgrounds)
    groups, backgrounds = len(design.groups), times * design.backgrounds
    gaps = _future_gaps(noise, design, backgrounds, rng)
    error, one_question = np.sqrt((noise.staying + noise.passing / backgrounds) / noise.questions), 1 / noise.questions
    # Close to Gaffke's bound, which allows for one more question at the far end of the range.
    half_width = one_question + np.maximum(_ONE_SIDED * np.hypot(error, one_question), 2 * one_question)
    return (np.abs(gaps) + half_width < margin).all(axis=1) & (_widest_apart(gaps[:, :groups]) <= margin)


def _future_gaps(noise: _Noise, design: PairedDesign, backgrounds: float, rng: np.random.Generator) -> np.ndarray:
    """Draws by sets of groups. Part of each gap so far is noise that passes, so the new backgrounds show less of it."""
    groups, members = len(design.groups), design.candidates.members
    staying, passing = noise.staying / noise.questions, noise.passing / noise.questions / design.backgrounds
    from_chance = np.mean((staying + passing)[:groups])
    lasting = staying + max(0, np.mean(noise.gap[:groups] ** 2) - _MOST_FROM_CHANCE * from_chance)
    kept = np.nan_to_num(ratio(lasting, lasting + passing), nan=1)
    new = 1 - design.backgrounds / backgrounds
    spread = np.sqrt(new * passing * (new * kept + 1 - new))
    # One group's luck is the others' loss, and a pool has its groups' luck.
    luck, sizes = rng.standard_normal((_DRAWS, groups)), members.sum(axis=1)
    of_sets = (luck - luck.mean(axis=1, keepdims=True)) @ members.T / np.sqrt(sizes * (groups - sizes) / groups)
    return noise.gap * (1 - new + new * kept) + spread * of_sets


def _noise(matched: Matched, within: np.ndarray) -> _Noise:
    design, count = matched.design, matched.design.backgrounds
    gaps = set_gaps(matched.by_background(matched.everybody), design.candidates.members)
    gaps[~within] = np.nan
    means = design.by_question(gaps)
    around_means = design.by_question((gaps - means[design.background_questions]) ** 2)
    passing = known_mean(around_means, axis=0) * count / (count - 1)
    total = known_mean((means - known_mean(means, axis=0)) ** 2, axis=0)
    questions = np.maximum((~np.isnan(means)).sum(axis=0), 1)
    return _Noise(known_mean(means, axis=0), questions, np.maximum(total - passing / count, 0), passing)


def _widest_apart(gaps: np.ndarray) -> np.ndarray:
    """The best group minus the worst, from each one's gap against all the others."""
    groups = gaps.shape[-1]
    return np.ptp(np.nan_to_num(gaps), axis=-1) * (groups - 1) / groups


def _more_questions(gaps: Sequence[Estimate], margin: float) -> int | None:
    """If the gaps stayed as they are. None where an estimate lies so near the margin that no likely number would do."""
    needed = 0.0
    for gap in gaps:
        if gap.value is None or (room := margin - abs(gap.value)) < margin / 5:
            return None
        needed = max(needed, gap.questions * (((furthest(gap) - abs(gap.value)) / room) ** 2 - 1))
    return 10 * math.ceil(needed / 10) or None
