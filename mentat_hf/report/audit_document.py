"""One audited model's report, for readers who have no statistician."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.records.audit import INCONCLUSIVE, WITHIN_MARGIN, Audit
from mentat_hf.records.items import ALL
from mentat_hf.report.figures import Section
from mentat_hf.report.sections.audit import margin_section, requests_section, secondary_section, tests_section
from mentat_hf.report.sections.clinicians import clinicians_sentence
from mentat_hf.report.sections.summary import repeat_sentences
from mentat_hf.report.sections.tested import accuracy_to_quote, tested_section
from mentat_hf.report.sections.verdict import meaning_section, reach_sentence, secondary_sentences, verdict_section
from mentat_hf.report.subjects import Subject
from mentat_hf.report.wording import percent, with_interval

_SCREEN_WIDTH = 100
_LINES_OF_REASONS = 7
_MOST_STEPS = 2


def audit_sections(subject: Subject, audit: Audit) -> list[Section]:
    clinicians = [clinicians_sentence(own[ALL]) for own in [subject.part.clinicians] if own]
    return [
        verdict_section(audit),
        meaning_section(subject.result, audit),
        margin_section(audit),
        Section("What to do next", audit.next_steps),
        tested_section(subject.result, audit),
        Section("Accuracy", [*accuracy_to_quote(subject), *clinicians, *repeat_sentences(subject.result)]),
        requests_section(audit),
        secondary_section(audit),
        tests_section(audit),
    ]


def one_screen(subject: Subject, audit: Audit) -> list[Section]:
    why = [
        *audit.reasons,
        *(f"Beside the verdict, {sentence[0].lower()}{sentence[1:]}" for sentence in secondary_sentences(audit)),
    ]
    # A pass is never shown without what it could have missed.
    reach = [reach_sentence(audit)]
    why = _fitting(why + reach * (audit.verdict == INCONCLUSIVE)) + reach * (audit.verdict == WITHIN_MARGIN)
    clinicians = [
        f"Agreement with a panel: the model {percent(own[ALL].model.value)}, a clinician "
        f"{percent(own[ALL].clinicians.value)}, difference {with_interval(own[ALL].difference, signed=True)}."
        for own in [subject.part.clinicians]
        if own
    ]
    return [
        replace(verdict_section(audit), sentences=why),
        Section("Accuracy", [*accuracy_to_quote(subject), *clinicians, *repeat_sentences(subject.result)]),
        Section("What to do next", audit.next_steps[:_MOST_STEPS]),
    ]


def _fitting(sentences: Sequence[str]) -> list[str]:
    lines = 0
    for at, sentence in enumerate(sentences):
        lines += math.ceil(len(sentence) / _SCREEN_WIDTH)
        if at and lines > _LINES_OF_REASONS:
            return [*sentences[:at], f"--full gives {len(sentences) - at} more."]
    return list(sentences)
