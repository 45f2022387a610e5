"""Two models' figures, side by side."""

from dataclasses import dataclass
from typing import Any

from mentat_hf.records.estimates import Contrast
from mentat_hf.records.plain import plain
from mentat_hf.records.results import Reportable, Result

COMPARISON_FORMAT = 1


@dataclass(frozen=True)
class Comparison(Reportable):
    """Paired differences between two models' results on the same rows and labels."""

    a: Result
    b: Result
    differences: list[Contrast]
    warnings: list[str]
    config: str = ""
    """The one that the differences are on."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": COMPARISON_FORMAT,
            "signature": self.a.signature,
            "config": self.config,
            "warnings": list(self.warnings),
            "differences": plain(self.differences),
            "a": self.a.to_dict(),
            "b": self.b.to_dict(),
        }

    def to_html(self, *, details: bool = False) -> str:
        from mentat_hf.report.document import comparison_document
        from mentat_hf.report.html import render_page

        return render_page(comparison_document(self, details=details))
