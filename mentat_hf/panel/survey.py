"""The page that raters fill in: one file, which makes no request and runs only its own script."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

from mentat_hf.digests import digest
from mentat_hf.disk import write_whole
from mentat_hf.errors import InputError
from mentat_hf.keywords import takes
from mentat_hf.options import SurveyOptions
from mentat_hf.outputs import Replaceable, require_safe_output
from mentat_hf.panel.paper import SHEET_ENDINGS, write_rating_sheet
from mentat_hf.panel.returned import KIND, RETURNED
from mentat_hf.panel.survey_questions import SurveyQuestion, repeats_among, survey_questions
from mentat_hf.questions.designs.attributes import read_attributes
from mentat_hf.questions.designs.bank_problems import reviewed_bank
from mentat_hf.render.html import render

_SCRIPTS = ("survey_plan.js", "survey_store.js", "survey_option.js", "survey.js")


@takes(SurveyOptions)
def survey(options: SurveyOptions) -> Path:
    """Write one page, the same for every rater, that works with no server or network. It holds no answer.

    `repeats` is how many questions each rater sees twice: by default a tenth, and two in a small bank. `attributes`
    fills placeholders such as <INSURANCE>. `mentat labels --ratings FOLDER --bank FILE` reads what raters send back.
    If `out` ends in .xlsx, .csv or .tsv, it is a sheet for rating on paper, to be filled in once for each rater.
    """
    bank, out, repeats, attributes = options.bank, options.out, options.repeats, options.attributes
    require_safe_output(out, bank, attributes)
    ending = Path(out).suffix.lower()
    if ending in SHEET_ENDINGS:
        if repeats:
            raise InputError("A sheet has no repeats. Leave out --repeats, or end the survey's name in .html.")
        refusal = "exists, and may hold ratings. Choose another name."
        require_safe_output(out, replaces=Replaceable(lambda earlier: False, refusal))
    elif ending not in (".html", ".htm"):
        raise InputError(f"Cannot write {out} as a survey. End its name in .html, or in .xlsx for rating on paper.")
    questions = survey_questions(reviewed_bank(bank), read_attributes(attributes))
    if ending in SHEET_ENDINGS:
        write_rating_sheet(out, questions)
    else:
        write_whole(out, render_survey(Path(bank).stem, questions, repeats_among(len(questions), repeats)))
    return Path(out)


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
