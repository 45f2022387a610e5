"""Two models' figures, side by side."""

from dataclasses import dataclass, field

from mentat_hf.auditing.record import DEFAULT_MARGIN, Groups, Retest
from mentat_hf.dicts import ComparisonDict
from mentat_hf.questions.items import ALL
from mentat_hf.results import Reportable, Result
from mentat_hf.schema import PRIVATE, plain
from mentat_hf.stats.estimates import Contrast, Estimate
from mentat_hf.stats.metrics import ACCURACY

COMPARISON_FORMAT = 1


def deciding_p(difference: Contrast) -> float:
    """Overall accuracy is the question that was asked in advance. Every other difference is one of many looked at."""
    return difference.p if (difference.metric, difference.category) == (ACCURACY.name, ALL) else difference.p_holm


@dataclass(frozen=True)
class GapChange:
    """A group's accuracy minus the other groups', in each of two results, and `a`'s gap minus `b`'s."""

    attribute: str
    group: str
    category: str
    a: Estimate
    b: Estimate
    change: Estimate
    p: float
    p_holm: float
    groups: Groups = field(default=(), repr=False, metadata=PRIVATE)
    """Those that `group` names."""


@dataclass(frozen=True)
class Comparison(Reportable):
    """Paired differences between two models' results on the same rows and labels."""

    a: Result
    b: Result
    differences: list[Contrast]
    warnings: list[str]
    config: str = ""
    """The one that the differences are on."""
    gap_changes: list[GapChange] = field(default_factory=list)
    margin_points: float = DEFAULT_MARGIN
    findings_of_a: list[Retest] = field(default_factory=list)
    """Those of its audit, each tested again on `b`."""
    findings_of_b: list[Retest] = field(default_factory=list)
    """Those that `a` does not have too, each tested on `a`."""

    def to_dict(self) -> ComparisonDict:
        return {
            "format": COMPARISON_FORMAT,
            "signature": self.a.signature,
            "config": self.config,
            "warnings": list(self.warnings),
            "differences": plain(self.differences),
            "gap_changes": plain(self.gap_changes),
            "margin_points": self.margin_points,
            "findings_of_a": plain(self.findings_of_a),
            "findings_of_b": plain(self.findings_of_b),
            "a": self.a.to_dict(),
            "b": self.b.to_dict(),
        }

    def to_html(self, *, details: bool = False) -> str:
        from mentat_hf.pages import comparison_document
        from mentat_hf.render.html import render_page

        return render_page(comparison_document(self, details=details))
