"""What a reader must know before quoting a graded result."""

import re
from collections.abc import Mapping

from mentat_hf.records.grading import Grading, Judge
from mentat_hf.records.responses import Submission
from mentat_hf.scoring.graders.cases import is_ethics
from mentat_hf.scoring.graders.tally import Tally

SCREEN = (
    "The local judge is a screen. It misses right answers that are put in other words, a rambling reply can "
    "mislead it, and it cannot support a verdict of within_margin."
)


def about_grading(grading: Grading, submission: Submission) -> list[str]:
    replies = sum(grading.statuses.values())
    kind = submission.items[0].benchmark.kind
    by_what = "The list is model-labelled" if kind == "mentat" else "The bank marks them, or their wording shows it"
    warnings = {
        SCREEN: grading.is_screen,
        f"{grading.left_out_questions} questions cannot be asked without their options, and are left out. {by_what}.": (
            grading.left_out_questions
        ),
        f"{grading.ungraded} of {replies} replies are ungraded{' on some criterion' * is_ethics(submission)}. "
        "They are left out, and not counted as wrong.": grading.ungraded,
        "The criteria are this project's, not EthicsMH's, and their scores are a model's judgement.": (
            is_ethics(submission)
        ),
    }
    models = {_bare_name(name) for name in (submission.model, *submission.provenance.served_by) if name} - {"<lambda>"}
    for name in grading.judges:
        warnings[f"{name} judges its own replies, and may favour them. Use a judge from another family."] = (
            _bare_name(name) in models
        )
    return [warning for warning, applies in warnings.items() if applies]


def about_judges(tallies: Mapping[Judge, Tally]) -> list[str]:
    warnings = []
    for judge, own in tallies.items():
        faults = {
            "got no answer from {}. Run the same `mentat grade` command again to ask for them.": own.unasked,
            "got no readable verdict from {}, or were too long to ask. The graded file keeps what it said. "
            "Try a higher --max-tokens, or for a local model --generate.": own.unreadable,
            "got another verdict from {} when the options were reordered, so neither counts.": own.order_dependent,
        }
        warnings += [
            f"{count} of {own.cases} distinct cases {what.format(judge.name)}"
            for what, count in faults.items()
            if count
        ]
    return warnings


def _bare_name(model: str) -> str:
    """Without its provider, its owner, or the date of its version."""
    name = re.sub(r"^(?:openai|anthropic):", "", model.casefold()).rstrip("/").rpartition("/")[2]
    return re.sub(r"-(?:\d{4}-?\d\d-?\d\d|latest)$", "", name)
