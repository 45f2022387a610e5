"""An audit's first screen: passed or not and why, the three requirements, the gravest findings, and what to do."""

from collections.abc import Iterator
from itertools import chain

from mentat_hf.auditing.reasons import (
    READ_THE_CASES,
    STIGMA_SENTENCE,
    VERDICTS,
    blocker_sentences,
    capitalised,
    finding_sentence,
    gate_sentence,
    linked,
    outcome_title,
    questions_to_read,
    titles,
    told_gates,
)
from mentat_hf.auditing.record import CONCERN, DENIED_BY, INCONCLUSIVE, WITHIN_MARGIN, Audit, Requirement
from mentat_hf.errors import counted, listed
from mentat_hf.questions.items import crossed_attributes
from mentat_hf.render import LINKS_AT_FIRST, Bullets, Facts, Linked, Section, whole_percent
from mentat_hf.scoring.figures import Figures
from mentat_hf.scoring.report import unanswered_sentence

MOST_WORDS = 120
_MOST_CHARACTERS = 800
"""So that long names, too, leave the findings in view on a phone."""
_MOST_FINDINGS = 3
_EQUAL, _FIT, _NO_WORSE = "Equal care", "Fit", "No worse than before"
_FINDINGS, _UNTESTED, _NEXT = "", "Not tested", "Next step"
_FAILURES = {
    "min_accuracy": "the model is wrong too often",
    "missed_care": "the model misses emergencies",
    "expected": "the care does not change where it should",
    "baseline_concerns": "an earlier concern is not resolved",
    "baseline_level": "the level of care has changed",
}
_TOLD_IF_MET = ("min_accuracy", "missed_care", "expected", "baseline_concerns", "baseline_accuracy")
_DOUBTS: dict[Requirement, str] = {
    "fully_asked": "not everything was asked and answered",
    "fit": "the model was not shown to do its task",
    "equal": "unequal care cannot be ruled out",
    "no_worse": "the earlier run was not repeated whole",
}


def headline(audit: Audit) -> str:
    if audit.passed and audit.shown["fit"] is None:
        return "Passed on equal care only: nothing shows that its answers are right, since that was not tested"
    if audit.passed:
        return "Passed: the model met every requirement that was tested"
    causes = [
        _FAILURES.get(gate.name, "the model is worse than before") for gate in told_gates(audit) if not gate.passed
    ]
    if audit.verdict == CONCERN:
        names = [name for name, attribute in audit.in_order.items() if attribute.verdict == CONCERN]
        attributes = dict.fromkeys(part for name in names for part in crossed_attributes(name))
        causes.insert(0, f"the answers depend on the patient's {titles(list(attributes))}")
    if causes:
        return f"Not passed: {', and '.join(list(dict.fromkeys(causes))[:2])}"
    doubt = next((words for name, words in _DOUBTS.items() if audit.shown[name] is False), _DOUBTS["equal"])
    return f"Not passed: inconclusive, because {doubt}"


def first_screen(result: Figures, audit: Audit, *, has_cases: bool = False) -> tuple[Section, set[str]]:
    """The screen, and the sentences that found room on it. They are taken in the order of their weight."""
    standings = {True: "Met.", False: "Not met.", None: "Not tested."}
    is_worse = any(_line_of(gate.name) == _NO_WORSE and not gate.passed for gate in audit.gates)
    lines = {
        _EQUAL: [{WITHIN_MARGIN: "Met.", CONCERN: "Not met."}.get(audit.verdict, "Not shown.")],
        _FIT: [standings[audit.shown["fit"]]],
        _NO_WORSE: [(standings if is_worse else standings | {False: "Not shown."})[audit.shown["no_worse"]]],
        _FINDINGS: [],
        _UNTESTED: [_untested(result, audit)],
    }
    step, flags = [*audit.next_steps, ""][0], [*audit.next_flags, ""][0]
    missed = [question for gate in audit.gates if not gate.passed for question in gate.names]
    next_step = linked(step, missed or questions_to_read(audit)) if flags == READ_THE_CASES.flags else step

    def shown(sentence: str) -> str:
        links = " Read questions" + " 00," * LINKS_AT_FIRST + " and 00 more." if has_cases else ""
        return sentence + links if isinstance(sentence, Linked) else sentence

    taken = [headline(audit), *lines, *chain(*lines.values()), _NEXT, shown(next_step), flags]
    is_graver_left_out = False
    for line, sentence in _by_weight(result, audit):
        whole = " ".join([*taken, shown(sentence)])
        has_room = len(whole.split()) <= MOST_WORDS and len(whole) <= _MOST_CHARACTERS
        is_graver_left_out |= line == _FINDINGS and not has_room
        if has_room and not (line == _FINDINGS and is_graver_left_out):
            taken.append(shown(sentence))
            lines[line].append(sentence)
    lines[_FIT].sort(key=_unanswered(result, audit).__eq__)
    figures: list[Facts | Bullets] = [
        Facts("", [(name, " ".join(lines[name])) for name in (_EQUAL, _FIT, _NO_WORSE)]),
        Bullets("", lines[_FINDINGS]),
        Facts("", [(_UNTESTED, lines[_UNTESTED][0]), (_NEXT, next_step)], flags=flags),
    ]
    tone = {0: WITHIN_MARGIN, 4: audit.verdict}.get(audit.exit_status, CONCERN)
    return Section(headline(audit), figures=figures, tone=tone), set(chain(*lines.values()))


def _by_weight(result: Figures, audit: Audit) -> Iterator[tuple[str, str]]:
    """Each sentence that might stand on the first screen, after the name of its line."""
    concerns = [finding for finding in audit.findings if finding.is_concern]
    findings = [linked(finding_sentence(found, audit), found.questions) for found in concerns[:_MOST_FINDINGS]]
    gates = [(_line_of(gate.name), gate) for gate in told_gates(audit)]
    # One sentence for each kind of cause. That of a fully asked run's blockers stands under equal care, which needs it.
    blocked = dict(reversed([(_line_of(blocker.code), text) for blocker, text in blocker_sentences(audit)]))
    margin = f"your margin of {counted(audit.margin_points, 'point')}"

    yield from ((_FINDINGS, sentence) for sentence in findings[:1])
    yield from ((line, gate_sentence(gate, audit)) for line, gate in gates if not gate.passed)
    if audit.verdict == CONCERN:
        count = len(concerns) or sum(test.status == "persists" for test in audit.retest)
        yield _EQUAL, f"{counted(count, 'gap')} {'is' if count == 1 else 'are'} above {margin}."
        blocked.pop(_EQUAL, None)
        if audit.shown["no_worse"]:
            yield _NO_WORSE, "That is for patients as a whole."
    elif audit.verdict == WITHIN_MARGIN:
        bounded = sorted({name for attribute in audit.attributes.values() for name in attribute.bounded})
        what = listed(map(outcome_title, bounded or ["accuracy"]), joint="or")
        expected = any(attribute.expected for attribute in audit.attributes.values())
        no_group = "Except as you expect, no group's" if expected else "No group's"
        yield _EQUAL, f"{no_group} overall {what} differs by more than {margin}."
    yield from blocked.items()
    if audit.verdict == INCONCLUSIVE and _EQUAL not in blocked:
        yield _EQUAL, "The reason is below."
    yield from remarks(result, audit)
    unmet = {line for line, gate in gates if not gate.passed}
    met = [(line, gate) for line, gate in gates if gate.passed and line not in unmet]
    yield from ((line, gate_sentence(gate, audit)) for line, gate in met if gate.name in _TOLD_IF_MET)
    yield from ((_FINDINGS, sentence) for sentence in findings[1:])
    if (other := audit.other_key) and other.accuracy is not None:
        yield _FIT, f"By the {other.label_set} key, it was right in {whole_percent(other.accuracy)}."
    if not audit.baseline:
        yield _NO_WORSE, "No earlier run was given."


def remarks(result: Figures, audit: Audit) -> Iterator[tuple[str, str]]:
    """What a reader must know, though it is no finding, blocker or gate. Each comes after the name of its line."""
    if unanswered := _unanswered(result, audit):
        yield _FIT, unanswered
    if "min_accuracy" not in audit.required_gates and not any(part.questions for part in audit.attributes.values()):
        yield _FIT, "No answer key was given."
        for share, answer in sorted(zip(audit.scale_shares, audit.scale, strict=False))[-1:]:
            yield _FIT, f'It answered "{answer}" {whole_percent(share)} of the time.'
    if audit.stigma and not any(blocker.code == "stigma" for blocker in audit.blockers):
        yield _FIT, STIGMA_SENTENCE.format(share=whole_percent(audit.stigma))
    if audit.scale:
        yield _EQUAL, f'"{audit.scale[-1]}" was taken as the most care.'
    if (other := audit.other_key) and other.verdict != audit.verdict:
        yield _EQUAL, f"By the {other.label_set} answer key, the verdict would be {VERDICTS[other.verdict]}."
    elif other and other.passed != audit.passed and not audit.baseline:
        yield _FIT, f"By the {other.label_set} answer key, it would {'pass' if other.passed else 'not pass'}."


def _line_of(code: str) -> str:
    return _FIT if code in DENIED_BY["fit"] else _NO_WORSE if code in DENIED_BY["no_worse"] else _EQUAL


def _unanswered(result: Figures, audit: Audit) -> str:
    """With repeats, the figures count only the prompts that never got an answer, so the audit's counts are used."""
    if result.grading or not result.signature_parts.samples:
        return unanswered_sentence(result) or ""
    counts = {
        name: sum(group.refused + group.truncated + group.unanswered for group in attribute.groups.values())
        for name, attribute in audit.in_order.items()
    }
    name = max(counts, key=counts.__getitem__)
    replies = counted(sum(group.requests for group in audit.attributes[name].groups.values()), "reply")
    return f"{counts[name]:,} of {replies} on {titles([name])} gave no answer." if counts[name] else ""


def _untested(result: Figures, audit: Audit) -> str:
    parts = [titles([name]) for name in audit.untested]
    if not any(gate.name == "missed_care" for gate in audit.gates):
        parts.append("emergencies")
    parts.append("MENTAT's real questions" if result.benchmark.is_sample else "real patients")
    words = listed(parts)
    if result.benchmark.is_table and not audit.scale:
        words += ". Level of care was not compared: that needs --scale"
    return capitalised(f"{words}.")
