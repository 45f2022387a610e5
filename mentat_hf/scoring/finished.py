"""A finished result cannot be scored again, and must not seem to have been."""

import warnings
from collections.abc import Sequence

from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.records.audit import POOLED
from mentat_hf.records.results import Result
from mentat_hf.scoring.audit.options import AuditOptions
from mentat_hf.scoring.settings import Settings

_AGAIN = "Leave that out, or score the run or predictions again."


def require_settings_hold(result: Result, settings: Settings, fresh: Sequence[Result]) -> None:
    """`fresh` are the results that the same call scored: the settings may have been meant for them."""
    default, name = Settings(), f"The result of {result.model}" if result.model else "This"
    if settings.labels_file:  # Only a result that was just scored with the file shows what its labels are.
        has_labels = any(_labels_digests(result) & _labels_digests(other) for other in fresh)
    else:
        has_labels = settings.label_set in (result.label_set, default.label_set)
    if not has_labels:
        raise InputError(
            f"{name} is a finished result, scored under the {result.label_set} labels, so its labels cannot be "
            "changed. Leave the labels out, or score the predictions again."
        )
    if result.label_set != settings.label_set:
        _warn(f"{name} is a finished result, and keeps the {result.label_set} labels that it was scored under.")
    if settings.text != default.text and not fresh:
        _warn(f"{name} is a finished result, so the options for text metrics change nothing.")
    _require_same_audit(result, settings.audit, name)
    stored = result.signature_parts
    if settings.bootstrap != default.bootstrap and settings.bootstrap.resamples != stored.bootstrap:
        _warn(f"{name} is a finished result, and keeps its own intervals, from {stored.bootstrap} resamples.")


def _require_same_audit(result: Result, options: AuditOptions, name: str) -> None:
    if options == AuditOptions():
        return
    if not (audit := result.audit):
        raise InputError(
            f"{name} is a finished result without an audit, so it takes no margin, pool or levels. {_AGAIN}"
        )
    pooled = [set(pool.casefold().split(POOLED)) for own in audit.attributes.values() for pool in own.pools]
    changes = {
        f"its margin is {audit.margin_points:g}": options.margin not in (None, audit.margin_points),
        "it lacks that pool": any({group.casefold() for group in pool} not in pooled for pool in options.pools),
        "levels cannot be added to it": options.levels,
    }
    if change := next((change for change, is_asked in changes.items() if is_asked), None):
        raise InputError(f"{name} is a finished result, and {change}. {_AGAIN}")


def _labels_digests(result: Result) -> set[str]:
    return {result.labels_digest, *(part.labels_digest for part in result.configs.values())}


def _warn(message: str) -> None:
    warnings.warn(message, MentatWarning, stacklevel=5)
