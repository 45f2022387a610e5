"""What earlier releases stored, in today's formats. No other module knows of an old format.

Each step takes JSON data and gives JSON data, and is the `upgrade` of a `Format`.
"""

from mentat_hf.schema import Json


def labels_file(stored: Json) -> Json:
    """The first release marked the sample's labels by a warning alone."""
    warnings = stored.get("warnings") or []
    others = [warning for warning in warnings if not warning.startswith("This is the sample: ")]
    return stored | {"warnings": others} | ({"bank": {"kind": "sample"}} if others != warnings else {})
