"""A result seen through one config. A score pooled over configs is nobody's figure, so one config is what is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mentat_hf.errors import InputError
from mentat_hf.records.estimates import Scores
from mentat_hf.records.items import Factor, is_base
from mentat_hf.records.results import ConfigScores, Result
from mentat_hf.records.signature import Signature


def config_names(result: Result) -> list[str]:
    """Its configs, the one to quote first: `base`, else the one with the fewest variants of a question."""

    def rank(name: str) -> tuple[bool, float, str]:
        own = result.configs.get(name)
        return not is_base(name), own.rows / max(1, len(own.question_scores)) if own else 0, name

    return sorted(result.choice_by_config or result.configs or [pooled_name(result)], key=rank)


def shared_config(results: Sequence[Result], wanted: str | None = None) -> str | None:
    """The config on which to set these results side by side; None if they share none."""
    names = [config_names(result) for result in results]
    if wanted is None:
        return next((name for name in names[0] if all(name in others for others in names)), None)
    for result, own in zip(results, names, strict=True):
        if wanted not in own:
            raise InputError(f"{result.model or 'A result'} has no rows of {wanted!r}. It has {', '.join(own)}.")
    return wanted


def config_title(result: Result, config: str) -> str:
    varies = result.configs[config].varies if config in result.configs else []
    return config + f" (varies {' and '.join(Factor.named(name).title for name in varies)})" * bool(varies)


def pooled_name(result: Result) -> str:
    return "+".join(result.signature_parts.configs)


def whole_of(result: Result) -> ConfigScores:
    return ConfigScores(
        result.rows,
        result.missing_rows,
        result.data_digest,
        result.labels_digest,
        result.signature_parts.prompts_digest,
        result.question_scores,
        result.calibration,
        result.freeform,
        result.clinicians,
    )


def part_of(result: Result, config: str) -> ConfigScores | None:
    """None for one config of several in an early stored result, which kept these figures only pooled."""
    return result.configs.get(config) or (whole_of(result) if config == pooled_name(result) else None)


def choice_on(result: Result, config: str) -> Mapping[str, Scores]:
    """Label set, category, metric."""
    return result.choice if config == pooled_name(result) else result.choice_by_config.get(config, {})


def asked_alike(results: Sequence[Result], config: str) -> bool:
    """The intervals' settings and the version move no score."""
    signatures = [replace(signature_on(result, config), bootstrap=0, seed=0, version="") for result in results]
    return all(signature == signatures[0] for signature in signatures)


def signature_on(result: Result, config: str) -> Signature:
    """The signature that it would have with that config alone."""
    if not (part := part_of(result, config)):
        return result.signature_parts
    return replace(
        result.signature_parts,
        configs=(config,),
        rows=part.rows,
        missing_rows=part.missing_rows,
        data_digest=part.data_digest,
        labels_digest=part.labels_digest,
        prompts_digest=part.prompts_digest,
    )
