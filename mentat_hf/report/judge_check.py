"""The report of `mentat grade --check`."""

from mentat_hf.records.items import ALL
from mentat_hf.records.judge_check import JudgeCheck
from mentat_hf.report.figures import Chart, Document, Mark, Section
from mentat_hf.report.wording import as_fraction

_NOTE = (
    "A judge that fails here should not be used. One that passes may still err on real replies: "
    "measure that with --sheet and --reviewed."
)


def check_document(check: JudgeCheck) -> Document:
    marks = [
        Mark(
            kind.replace("_", " "),
            0,
            own.agreement,
            [as_fraction(own.agreement), str(own.ungraded), f"{own.wrongly_credited}/{own.wrong_replies}"],
        )
        for kind, own in check.kinds.items()
    ]
    overall = check.kinds[ALL]
    sentence = (
        f"The verdict was the expected one on {as_fraction(overall.agreement)} of the cases. "
        f"{overall.wrongly_credited} of {overall.wrong_replies} wrong replies were credited."
    )
    chart = Chart("By kind of reply", ["as expected", "ungraded", "wrong replies credited"], marks)
    return Document(
        "Judge check",
        ", ".join(check.judges),
        ["Model-written cases from the sample"],
        [Section("Summary", [sentence], [chart], _NOTE)],
        check.warnings,
        [("", check.signature)],
    )
