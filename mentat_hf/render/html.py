"""Draws a document as one self-contained page, with no script and no request."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from mentat_hf.render.figures import Document
from mentat_hf.render.wording import printable

_templates = Environment(
    loader=PackageLoader("mentat_hf.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return printable(_templates.get_template(template).render(**values))


def render_page(document: Document) -> str:
    return render("page.html", document=document)


def framed(page: str) -> str:
    """For notebooks: in a frame, the page's styles and the notebook's leave each other alone."""
    return f'<iframe sandbox title="Report" style="width:100%;height:720px;border:0" srcdoc="{escape(page)}"></iframe>'
