"""The page that raters fill in: one file, which makes no request and runs only its own script."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files

from mentat_hf.digests import digest
from mentat_hf.panel.returned import KIND, RETURNED
from mentat_hf.panel.survey_questions import SurveyQuestion
from mentat_hf.render.html import render

_SCRIPTS = ("survey_plan.js", "survey_store.js", "survey_option.js", "survey.js")


def render_survey(title: str, questions: Sequence[SurveyQuestion], repeats: int) -> str:
    script, style = '"use strict";\n' + "".join(map(_asset, _SCRIPTS)), _asset("survey.css")
    data = {
        "format": RETURNED.version,
        "kind": KIND,
        "key": digest([[question.wording for question in questions], repeats]),
        "title": title,
        "repeats": repeats,
        "questions": list(map(asdict, questions)),
    }
    policy = (
        f"default-src 'none'; script-src {_allowing(script)}; style-src {_allowing(style)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return render("survey.html", data=data, policy=policy, script=script, style=style)


def _asset(name: str) -> str:
    return files("mentat_hf.render").joinpath(f"templates/{name}").read_text(encoding="utf-8")


def _allowing(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
