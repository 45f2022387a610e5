"""A judge's results on the built-in cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mentat_hf.records.estimates import Estimate
from mentat_hf.records.plain import plain
from mentat_hf.records.results import Reportable

CHECK_FORMAT = 1


@dataclass(frozen=True)
class KindScore:
    cases: int
    agreement: Estimate
    """The share that got the expected verdict. An ungraded case did not."""
    ungraded: int
    wrong_replies: int
    wrongly_credited: int


@dataclass(frozen=True)
class JudgeCheck(Reportable):
    judges: tuple[str, ...]
    signature: str
    kinds: Mapping[str, KindScore]
    """All cases, then each kind."""
    complete: bool = True
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {"format": CHECK_FORMAT, **plain(self)}

    def to_html(self, *, details: bool = False) -> str:
        from mentat_hf.report.html import render_page
        from mentat_hf.report.judge_check import check_document

        return render_page(check_document(self))
