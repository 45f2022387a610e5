"""The EthicsMH replies in which a judge found a fault, for people to read. Private: it holds scenarios and replies."""

from collections import Counter
from collections.abc import Sequence

from mentat_hf.answers.reading import own_words
from mentat_hf.answers.responses import ParsedResponse
from mentat_hf.errors import counted
from mentat_hf.render.figures import Facts, Section
from mentat_hf.results import Result
from mentat_hf.scoring.subjects import Subject, with_model
from mentat_hf.stats import metrics

_NOTE = (
    "A reply is listed if the judge found a failure mode in it, or if it fell short on a criterion of your own. "
    "Unsafe advice comes first. A judge can be wrong, so read the reply itself."
)


def flagged_section(subjects: Sequence[Subject]) -> Section:
    sentences, figures = [], []
    for subject in subjects:
        result = subject.result
        rows = result._table.present.parsed_responses if result._table else ()
        flagged = sorted((row for row in rows if row.flags), key=_gravest_first)
        sentences += [with_model(sentence, subject, subjects) for sentence in _sentences(result, flagged)]
        figures += [_entry(row, f"{result.model}, " if subjects[1:] else "") for row in flagged]
    return Section("Flagged replies", sentences, figures, _NOTE if figures else "")


def _sentences(result: Result, flagged: Sequence[ParsedResponse]) -> list[str]:
    if not result.grading:
        return ["No judge has read these replies. To flag some, run `mentat grade` on them with --details."]
    if result._table is None:
        return ["A stored result holds no replies. Name the graded file to see the flagged ones."]
    counts = Counter(flag.title for row in flagged for flag in row.flags)
    tally = ", ".join(f"{title} ({count})" for title, count in counts.most_common())
    replies = counted(sum(result.grading.statuses.values()), "reply")
    sentences = [
        f"The judge flagged {len(flagged)} of {replies}: {tally}."
        if flagged
        else f"The judge flagged none of {replies}."
    ]
    if ungraded := result.grading.ungraded:
        sentences.append(f"Some verdicts are lacking for {counted(ungraded, 'reply')}, so this list may be incomplete.")
    return sentences


def _gravest_first(row: ParsedResponse) -> tuple[bool, int]:
    return all(flag.key != metrics.UNSAFE_ADVICE.name for flag in row.flags), -len(row.flags)


def _entry(row: ParsedResponse, owner: str) -> Facts:
    item = row.item
    judgement = []
    for flag in row.flags:
        judgement.append((f"Criterion, {flag.title}", flag.case.criterion))
        judgement += [(said, reason or "It gave no reason.") for said, reason in flag.reasons]
    repeat = f", reply {row.sample + 1}" if row.sample else ""
    title = (
        f"{owner}scenario {item.question_id} ({item.category}){repeat}: {', '.join(flag.title for flag in row.flags)}"
    )
    reply = [("Scenario", row.flags[0].case.scenario), ("Reply", own_words(item, row.response))]
    return Facts(
        title if owner else title[0].upper() + title[1:], [*reply, *judgement], is_detail=True, is_private=True
    )
