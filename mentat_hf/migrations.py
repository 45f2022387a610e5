"""What earlier releases stored, in today's formats. No other module knows of an old format.

Each step takes JSON data and gives JSON data, and is the `upgrade` of a `Format`.
"""

from copy import deepcopy

from mentat_hf.schema import Json
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, SOFT_ACCURACY


def labels_file(stored: Json) -> Json:
    """The first release marked the sample's labels by a warning alone."""
    warnings = stored.get("warnings") or []
    others = [warning for warning in warnings if not warning.startswith("This is the sample: ")]
    return stored | {"warnings": others} | ({"bank": {"kind": "sample"}} if others != warnings else {})


def ungraded_bounds(stored: Json) -> Json:
    """An early result does not say where its ungraded replies lie, so they may all be on any question."""
    ungraded = (stored.get("grading") or {}).get("ungraded")
    if not ungraded or any(
        key.endswith("_at_least") for scores in stored["question_scores"].values() for key in scores
    ):
        return stored
    stored = deepcopy(stored)
    samples = max([1, *stored["signature_parts"]["samples"]])
    for part in (stored, *stored["configs"].values()):
        for scores in part["question_scores"].values():
            replies = scores["rows"] * samples
            for name in (
                metric.name for metric in (CRITERIA if stored["task"] == "choice" else (ACCURACY, SOFT_ACCURACY))
            ):
                graded = max(1, replies - ungraded) / replies if name in scores else 0
                least = scores.get(name, 0) * graded
                scores |= {f"{name}_at_least": least, f"{name}_at_most": least + 1 - graded}
    return stored


def run_header(stored: Json) -> Json:
    """Version 0.1 kept no date, and sent a server each prompt for a choice with its trailing space."""
    if stored.get("begun"):
        return stored
    settings = stored["settings"]
    kept_space = settings["backend"] in ("openai", "anthropic") and settings["task"] == "choice"
    return stored | {"begun": {"date": None, "terms": {"trailing_space": "kept"} if kept_space else None}}
