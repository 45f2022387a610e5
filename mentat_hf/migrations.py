"""What earlier releases stored, in today's formats. No other module knows of an old format.

Each step takes JSON data and gives JSON data, and is the `upgrade` of a `Format`.
"""

import re
from collections.abc import Sequence
from copy import deepcopy

from mentat_hf.schema import Json
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, SOFT_ACCURACY

_POOLING_WARNINGS = ("Figures pooled over several configs", "Figures over several question sets")


def labels_file(stored: Json) -> Json:
    """The first release marked the sample's labels by a warning alone."""
    warnings = stored.get("warnings") or []
    others = [warning for warning in warnings if not warning.startswith("This is the sample: ")]
    return stored | {"warnings": others} | ({"bank": {"kind": "sample"}} if others != warnings else {})


def result(stored: Json) -> Json:
    """Format 1 gained keys with each release, and knew a warning by its words alone."""
    if stored["format"] > 1:
        return stored
    later = {"provenance": {}, "repeat_flip_rate": {}, "truncated_rows": 0}
    absent = dict.fromkeys(("clinicians", "audit", "grading", "follow_up"))
    pooling = [text for text in stored["warnings"] if text.startswith(_POOLING_WARNINGS)]
    codes = {"pooled_configs": pooling[0]} if pooling else {}
    from_signature = {} if "signature_parts" in stored else _from_signature(stored)
    upgraded = {"warning_codes": codes, "audit": stored.get("audit") and _audit(stored["audit"])}
    return _ungraded_bounds(later | absent | from_signature | stored | upgraded)


def _audit(stored: Json) -> Json:
    """Format 1 gave its blockers only in words. One stands for them all, so that the verdict stays as it was given."""
    attributes = {name: _with_pool_groups(attribute) for name, attribute in stored["attributes"].items()}
    early: Json = {"gates": [], "tested": {}, "untested": [], "at_chance": False, "limits": stored["reasons"]}
    if "findings" not in stored:
        concerns = {name: part for name, part in attributes.items() if part["verdict"] == "concern"}
        early["findings"] = [_early_finding(name, part) for name, part in concerns.items()]
    audit: Json = deepcopy(early | stored | {"attributes": attributes})
    before: list[Json] = (audit.get("review") or {}).get("concerns_before", [])
    for finding in (*audit["findings"], *before, *(test["finding"] for test in audit.get("retest", []))):
        finding["is_concern"] = finding["beyond_margin"] and finding["outcome"] != "dissent"
    for test in audit.get("retest", []):
        if (test["finding"]["outcome"], test["status"]) == ("dissent", "persists"):  # It was never a concern.
            test["status"] = "unclear"
    return audit | {"blockers": [] if stored["verdict"] == "within_margin" else [{"code": "earlier_version"}]}


def _with_pool_groups(attribute: Json) -> Json:
    """An early audit gives only a pool's name, which lists its groups, and bounds only accuracy."""
    return {
        "pool_groups": {pool: pool.split(" + ") for pool in attribute["pools"]},
        "bounded": ["accuracy"],
    } | attribute


def _early_finding(name: str, attribute: Json) -> Json:
    """An early audit names one gap in accuracy for each attribute with a concern."""
    found = attribute["beyond_margin"]
    groups = attribute["pool_groups"].get(found["group"], [found["group"]])
    overall = attribute["pools"].get(found["group"]) or attribute["groups"][found["group"]]["gap"]
    return {
        **{key: found[key] for key in ("category", "gap", "cause")},
        "attribute": name,
        "groups": groups,
        "against": [group for group in attribute["groups"] if group not in groups],
        "outcome": "accuracy",
        "kind": None,
        "among": {},
        "overall": overall,
        "p": attribute["p"] or 1,
        "beyond_margin": True,
        "questions": [],
    }


def _from_signature(stored: Json) -> Json:
    """The first results kept these facts only in the signature's text, and questions' scores only over all configs."""
    terms = dict(term.partition(":")[::2] for term in stored["signature"].split("|"))

    def numbers(name: str) -> list[int]:
        return [int(number) for number in re.findall(r"[0-9]{1,18}", terms.get(name, ""))]

    config, data = terms.get("config", ""), terms.get("data", "")
    resamples, seed, *_ = *numbers("bootstrap"), 0, 0
    whole = {key: stored[key] for key in ("rows", "missing_rows", "data_digest", "labels_digest")}
    scores = {key: stored[key] for key in ("question_scores", "calibration", "freeform")}
    kind = "ethicsmh" if config == "ethicsmh" else "own" if data in ("own", "references") else "mentat"
    return {
        "benchmark": {"kind": kind, "data": data, "is_sample": data == "sample"},
        "configs": {} if "+" in config else {config: whole | scores | {"prompts_digest": ""}},
        "signature_parts": {
            **whole,
            **{key: stored[key] for key in ("label_set", "task", "text_settings")},
            "version": terms.get("mentat-hf", ""),
            "data": data,
            "configs": config.split("+") if config else [],
            "shots": sum(numbers("shots")),
            "limit": sum(numbers("limit")),
            "samples": numbers("samples"),
            "bootstrap": resamples,
            "seed": seed,
        },
    }


def _ungraded_bounds(stored: Json) -> Json:
    """An early result does not say where its ungraded replies lie, so they may all be on any question."""
    ungraded = (stored.get("grading") or {}).get("ungraded")
    if not ungraded or any(
        key.endswith("_at_least") for scores in stored["question_scores"].values() for key in scores
    ):
        return stored
    stored = deepcopy(stored)
    samples = max([1, *stored["signature_parts"]["samples"]])
    judged = CRITERIA if stored["task"] == "choice" else (ACCURACY, SOFT_ACCURACY)
    for part in (stored, *stored["configs"].values()):
        for scores in part["question_scores"].values():
            replies = scores["rows"] * samples
            for name in (metric.name for metric in judged):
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


def hidden_at_most(probabilities: Sequence[float], letter_mass: float) -> float:
    """Runs before 0.3.0 kept no bound on a letter that a server hid. It is below all listed letters, and the rest."""
    return max(0.0, min(1 / letter_mass - 1, *filter(None, probabilities)))
