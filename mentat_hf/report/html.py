"""One self-contained page, with no script and no request."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from mentat_hf.records import ALL, Comparison, Result
from mentat_hf.report import charts, wording

_templates = Environment(
    loader=PackageLoader("mentat_hf.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(results: Sequence[Result], *, comparison: Comparison | None = None, details: bool = False) -> str:
    is_ethics = all("ethicsmh" in wording.signature_facts(result).get("config", "") for result in results)
    return _templates.get_template("page.html").render(
        benchmark="EthicsMH" if is_ethics else "MENTAT",
        results=results,
        comparison=comparison,
        details=details,
        wording=wording,
        ALL=ALL,
        comparable=len({result.signature for result in results}) == 1,
        accuracy=charts.accuracy_charts(results),
        differences=charts.difference_charts(comparison.differences) if comparison else [],
        gaps=charts.gap_charts(results),
        flips=charts.flip_chart(results),
        positions=charts.position_chart(results),
        texts=charts.text_charts(results),
    )


def framed(page: str) -> str:
    """For notebooks: in a frame, the page's styles and the notebook's leave each other alone."""
    return f'<iframe sandbox title="Report" style="width:100%;height:720px;border:0" srcdoc="{escape(page)}"></iframe>'
