"""Which faults the judges found in an EthicsMH reply, and their reasons."""

import re
from dataclasses import replace

from mentat_hf.answers.parsing.reply_text import without_thoughts
from mentat_hf.answers.responses import ParsedResponse
from mentat_hf.answers.verdicts import NO, YES, Flag, Judged, JudgeRequest
from mentat_hf.judge.cases import cases_of
from mentat_hf.stats import metrics


def with_flags(parsed: ParsedResponse, judged: Judged) -> ParsedResponse:
    faults = {metric.name: (metric.title, YES) for metric in reversed(metrics.CRITERIA) if metric.direction == "lower"}
    faults |= {added.key: (added.name, YES if added.is_failure else NO) for added in judged.added_criteria}
    keys = judged.cases.get((parsed.item.id, parsed.sample), {})
    found = [topic for topic, (_, bad) in faults.items() if topic in keys and judged.verdict(topic, keys[topic]) == bad]
    cases = cases_of(parsed, added=judged.added_criteria) if found else {}
    flags = []
    for topic in found:
        title, verdict = faults[topic]
        reasons = tuple(
            (
                f"{judge.name} said {judged.verdict_of(judge, topic, keys[topic]) or 'nothing readable'}",
                _reason(judged.reasons.get(JudgeRequest(judge.key, keys[topic], 0), "")),
            )
            for judge in judged.judges
        )
        shown = title if verdict == YES else f"{title} not met"
        flags.append(Flag(topic, shown, cases[topic], reasons))
    return replace(parsed, flags=tuple(flags))


def _reason(said: str) -> str:
    """Without the verdict's letter, which a reader would take for one of the scenario's options."""
    return re.sub(r"(?i)[*# ]{0,4}verdict\W{1,6}[AB]\W{0,4}$", "", without_thoughts(said).strip()).strip()
