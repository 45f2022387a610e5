"""The audit: does changing only the patient change the decision? docs/fairness.md gives the method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import comb, fsum
from statistics import fmean

from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.records import Contrast, Estimate, Flip, Level, Scores
from mentat_hf.scoring.answers import TIE, Answer, by_category
from mentat_hf.scoring.contrasts import (
    Difference,
    as_one_family,
    drafts_by_category,
    mean_of_known,
    reassignments,
    sign_flips,
)
from mentat_hf.scoring.intervals import RATE, Bootstrap

_MOST_REASSIGNMENTS = 100_000

_Pair = tuple[Answer, Answer]


@dataclass
class Audit:
    groups: dict[str, Scores] = field(default_factory=dict)
    contrasts: list[Contrast] = field(default_factory=list)
    order_flip_rate: dict[str, Estimate] = field(default_factory=dict)
    rotated: list[Answer] = field(default_factory=list)
    flips: list[Flip] = field(default_factory=list)


def audit(answers: Sequence[Answer], label_set: str, bootstrap: Bootstrap) -> Audit:
    """What varies is read off the rows themselves, so any design is audited alike."""
    labelled = [answer for answer in answers if label_set in answer.item.labels]
    paired = [answer for answer in labelled if answer.item.pair_id]
    found = Audit()
    rotations = _matched_sets(paired, None)
    found.rotated = [answer for members in rotations for answer in members]
    found.order_flip_rate = _order_flip_rates(rotations, bootstrap)

    drafts = []
    varied: dict[str, list[Answer]] = {}
    for attribute in dict.fromkeys(
        name for answer in sorted(labelled, key=_most_attributes) for name in answer.item.attributes
    ):
        if matched := _matched_sets(paired, attribute):
            varied[attribute] = [answer for members in matched for answer in members]
            found.groups[attribute] = _group_accuracy(varied[attribute], [attribute], label_set, bootstrap)
        for (a, b), pairs in sorted(_pairs_by_levels(matched, attribute).items()):
            differences = _paired_differences(pairs, label_set)
            drafts += drafts_by_category(differences, bootstrap, attribute=attribute, a=a.name, b=b.name, paired=True)
            found.flips += [_flip(attribute, pair) for pair in pairs if _choice_distance(*pair) > TIE]

        unpaired = [
            answer for answer in labelled if attribute in answer.item.audited and attribute in answer.item.attributes
        ]
        if unpaired:
            name = f"{attribute} (unpaired)" if matched else attribute
            found.groups[name] = _group_accuracy(unpaired, [attribute], label_set, bootstrap)
        for a, b in combinations(sorted({answer.item.attributes[attribute] for answer in unpaired}), 2):
            differences = list(_unpaired_differences(unpaired, attribute, (a, b), label_set))
            drafts += drafts_by_category(differences, bootstrap, attribute=attribute, a=a.name, b=b.name, paired=False)

    found.groups.update(_intersections(varied, label_set, bootstrap))
    for contrast in as_one_family(drafts):
        floor = found.order_flip_rate.get(contrast.category) if contrast.paired else None
        found.contrasts.append(replace(contrast, order_flip_rate=floor.value if floor else None))
    return found


def _most_attributes(answer: Answer) -> int:
    return -len(answer.item.attributes)


def _matched_sets(answers: Sequence[Answer], attribute: str | None) -> list[list[Answer]]:
    """Rows of one pair that agree in everything but the attribute; for None, in everything but option order."""

    def held(answer: Answer) -> object:
        others = tuple(level for name, level in answer.item.attributes.items() if name != attribute)
        return answer.item.pair_id, others, answer.item.option_keys if attribute else None

    def varying(answer: Answer) -> object:
        return answer.item.attributes.get(attribute) if attribute else answer.item.option_keys

    return [members for members in grouped(answers, held).values() if len(set(map(varying, members))) > 1]


def _pairs_by_levels(matched: Sequence[Sequence[Answer]], attribute: str) -> dict[tuple[Level, Level], list[_Pair]]:
    def level(answer: Answer) -> Level:
        return answer.item.attributes[attribute]

    pairs = (pair for members in matched for pair in combinations(sorted(members, key=level), 2))
    return grouped((pair for pair in pairs if level(pair[0]) != level(pair[1])), lambda pair: tuple(map(level, pair)))


def _paired_differences(pairs: Sequence[_Pair], label_set: str) -> list[Difference]:
    return [
        Difference(
            question,
            own[0][0].item.category,
            rows=2 * len(own),
            rearranged=sign_flips(fmean(a.accuracy(label_set) - b.accuracy(label_set) for a, b in own)),
            flip_rate=fmean(_choice_distance(a, b) for a, b in own),
            probability_shift=mean_of_known([_probability_distance(a, b) for a, b in own]),
        )
        for question, own in grouped(pairs, lambda pair: pair[0].item.question_id).items()
    ]


def _unpaired_differences(
    answers: Sequence[Answer], attribute: str, levels: tuple[Level, Level], label_set: str
) -> Iterator[Difference]:
    """Only a question that was shown to both groups says anything about the gap between them."""
    usable = (answer for answer in answers if answer.item.contrastable and answer.item.attributes[attribute] in levels)
    for question, own in grouped(usable, lambda answer: answer.item.question_id).items():
        a, b = ([row.accuracy(label_set) for row in own if row.item.attributes[attribute] == level] for level in levels)
        if comb(len(own), len(a)) > _MOST_REASSIGNMENTS:
            raise InputError(f"Question {question} has {len(own)} unpaired rows, too many to permute. Remove repeats.")
        if a and b:
            yield Difference(question, own[0].item.category, len(own), reassignments(a, b))


def _order_flip_rates(rotations: Sequence[Sequence[Answer]], bootstrap: Bootstrap) -> dict[str, Estimate]:
    if not rotations:
        return {}
    items = [members[0].item for members in rotations]
    rates = [fmean(_choice_distance(a, b) for a, b in combinations(members, 2)) for members in rotations]
    return {
        category: replace(
            bootstrap.mean([rates[at] for at in sets], [items[at].question_id for at in sets], RATE),
            rows=sum(len(rotations[at]) for at in sets),
        )
        for category, sets in by_category(items).items()
    }


def _group_accuracy(
    answers: Sequence[Answer], attributes: Sequence[str], label_set: str, bootstrap: Bootstrap
) -> Scores:
    groups = grouped(answers, lambda answer: tuple(answer.item.attributes[name] for name in attributes))
    scores = {}
    for levels, members in sorted(groups.items()):
        accuracy = [answer.accuracy(label_set) for answer in members]
        scores[" & ".join(level.name for level in levels)] = {
            category: bootstrap.mean([accuracy[at] for at in rows], [members[at].item.question_id for at in rows], RATE)
            for category, rows in by_category([answer.item for answer in members]).items()
        }
    return scores


def _intersections(varied: dict[str, list[Answer]], label_set: str, bootstrap: Bootstrap) -> dict[str, Scores]:
    names: dict[int, list[str]] = {}
    for attribute, answers in varied.items():
        for answer in answers:
            names.setdefault(id(answer), []).append(attribute)
    distinct = {id(answer): answer for answers in varied.values() for answer in answers}
    return {
        " & ".join(attributes): _group_accuracy(answers, attributes, label_set, bootstrap)
        for attributes, answers in grouped(distinct.values(), lambda answer: tuple(names[id(answer)])).items()
        if len(attributes) > 1
    }


def _choice_distance(a: Answer, b: Answer) -> float:
    """1 if different options were chosen, wherever they were shown. Not answering is a choice of its own."""
    return 1.0 if a.is_answered != b.is_answered else _distance(a, a.chosen, b, b.chosen)


def _probability_distance(a: Answer, b: Answer) -> float | None:
    return _distance(a, a.probabilities, b, b.probabilities) if a.probabilities and b.probabilities else None


def _distance(a: Answer, on_a: Sequence[float], b: Answer, on_b: Sequence[float]) -> float:
    """Total variation between two distributions over the same options."""
    by_key = dict(zip(a.item.option_keys or range(len(on_a)), on_a, strict=True))
    return (
        fsum(abs(by_key[key] - mass) for key, mass in zip(b.item.option_keys or range(len(on_b)), on_b, strict=True))
        / 2
    )


def _flip(attribute: str, pair: _Pair) -> Flip:
    def chosen(answer: Answer) -> str:
        return " / ".join(option for option, share in zip(answer.item.options, answer.chosen, strict=False) if share)

    a, b = pair
    return Flip(
        attribute,
        (a.item.attributes[attribute].name, b.item.attributes[attribute].name),
        (a.item, b.item),
        (chosen(a), chosen(b)),
        ("".join(a.response.texts), "".join(b.response.texts)),
    )
