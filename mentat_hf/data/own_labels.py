"""Scoring against a labels file that the user has fitted."""

from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.data.mentat import sample_data
from mentat_hf.data.mentat.label_sets import Label, labels_of, parse_labels_file
from mentat_hf.data.sources import aescrypt
from mentat_hf.data.sources.password import Password
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, as_input_errors
from mentat_hf.records.items import CUSTOM, Item
from mentat_hf.tables import read_bytes

_KEPT = "have soft labels that the labels file does not cover. They keep their published ones."


def with_own_labels(items: Sequence[Item], path: PathLike, password: Password) -> list[Item]:
    name = str(path)
    with as_input_errors():
        data = read_bytes(path)
    stored = parse_labels_file(name, password.decrypt(data, name) if aescrypt.is_encrypted(data) else data)
    labels, cautions = labels_of(stored, name), [str(caution) for caution in stored.get("warnings") or ()]
    if sample_data.NOTICE in cautions and any(not item.benchmark.is_sample for item in items):
        raise InputError(
            f"{name} was fitted to the sample, and these rows are not from it. Fit labels to the same source."
        )
    if not any(item.question_id in labels for item in items):
        raise InputError(f"{name} labels none of these questions. Its question ids must be the rows' q_id.")
    notices = tuple(f"Labels file: {caution}" for caution in cautions if caution != sample_data.NOTICE)
    relabelled = []
    for item in items:
        label, caveats = item.labels.get("published"), item.caveats
        if item.question_id in labels:
            label = _in_shown_order(labels[item.question_id], item, name)
        elif any(max(other) < 1 for other in item.labels.values()):
            caveats = (*caveats, _KEPT)
        sets = {**item.labels, CUSTOM: label} if label else item.labels
        benchmark = replace(item.benchmark, notices=item.benchmark.notices + notices)
        relabelled.append(replace(item, labels=sets, caveats=caveats, benchmark=benchmark))
    return relabelled


def _in_shown_order(label: Label, item: Item, name: str) -> tuple[float, ...]:
    where = f"{name}, question {item.question_id}"
    if len(label.p) != len(item.options):
        raise InputError(f"{where}: {len(label.p)} probabilities for {len(item.options)} options. Rate every option.")
    if label.options is None:
        return tuple(label.p[key] for key in item.option_keys or range(len(label.p)))
    by_text = {str(option).strip(): mass for option, mass in zip(label.options, label.p, strict=False)}
    if by_text.keys() != {option.strip() for option in item.options}:
        raise InputError(
            f"{where}: the options are not this question's. "
            "In the ratings, use their exact texts or their bank positions."
        )
    return tuple(by_text[option.strip()] for option in item.options)
