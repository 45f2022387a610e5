"""Writing the survey in which clinicians rate a bank."""

from pathlib import Path

from mentat_hf.data.designs.attributes import AttributeTexts, read_attributes
from mentat_hf.data.designs.review import reviewed_bank
from mentat_hf.data.designs.survey import repeats_among, survey_questions
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError
from mentat_hf.files.outputs import require_safe_output
from mentat_hf.report.survey import render_survey


def survey(
    bank: PathLike,
    out: PathLike = "survey.html",
    *,
    repeats: int | None = None,
    attributes: AttributeTexts | None = None,
) -> Path:
    """Write one page, the same for every rater, that works with no server or network. It holds no answer.

    `repeats` is how many questions each rater sees twice: by default a tenth, and two in a small bank. `attributes`
    fills placeholders such as <INSURANCE>. `mentat labels --ratings FOLDER --bank FILE` reads what raters send back.
    """
    require_safe_output(out, bank, attributes)
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A browser would not open {out} as a page. End the survey's name in .html.")
    questions = survey_questions(reviewed_bank(bank), read_attributes(attributes))
    write_whole(out, render_survey(Path(bank).stem, questions, repeats_among(len(questions), repeats)))
    return Path(out)
