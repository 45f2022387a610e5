"""Several files as the parts of one model's answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.errors import InputError
from mentat_hf.scoring.results import Submission


def can_join(submissions: Sequence[Submission]) -> bool:
    """Whether these files say that they are one model's answers to different configs."""
    configs = [config for part in submissions for config in {item.config for item, _ in part.responses}]
    kinds = {(part.identity, item.notices) for part in submissions for item, _ in part.responses}
    return all(part.identity for part in submissions) and len(kinds) == 1 and len(configs) == len(set(configs))


def joined(submissions: Sequence[Submission]) -> Submission:
    pairs = [pair for part in submissions for pair in part.responses]
    if (
        len({(part.task, part.protocol.get("shots", 0)) for part in submissions}) > 1
        or len({item.notices for item, _ in pairs}) > 1
    ):
        raise InputError(
            "These files differ in their task, shots or benchmark, so they cannot be joined. Score them apart."
        )
    for row_id, count in Counter(item.id for item, _ in pairs).most_common(1):
        if count > 1:
            raise InputError(
                f"Duplicate id {row_id!r}: it is in two of the files. Only parts of one model's answers can be joined."
            )
    expected = {row_id for part in submissions for row_id in part.expected_ids}
    warnings = [warning for part in submissions for warning in part.warnings]
    if len(submissions) > 1:
        warnings.append(f"{len(submissions)} files were joined as one model's answers.")
    return replace(
        submissions[0],
        responses=pairs,
        expected_ids=expected,
        protocol={name: value for part in submissions for name, value in part.protocol.items() if value},
        is_run=any(part.is_run for part in submissions),
        usage={
            name: sum(other.usage.get(name, 0) for other in submissions) for part in submissions for name in part.usage
        },
        warnings=list(dict.fromkeys(warnings)),
    )
