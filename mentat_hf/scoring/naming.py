"""Results of one model, named by what differs between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mentat_hf.grouping import grouped
from mentat_hf.records.results import Result


def named_apart(results: Sequence[Result], origins: Sequence[str] = ()) -> list[Result]:
    """`origins` are the files that they came from, for where nothing else tells them apart."""
    origins = origins or [""] * len(results)
    names = [result.model for result in results]
    for name, places in grouped(range(len(results)), names.__getitem__).items():
        if len(places) > 1 or not name:
            marks = _marks([results[at] for at in places], [origins[at] for at in places], places)
            for at, mark in zip(places, marks, strict=True):
                names[at] = f"{name} ({mark})" if name else mark
    return [replace(result, model=name) for result, name in zip(results, names, strict=True)]


def _marks(results: Sequence[Result], origins: Sequence[str], places: Sequence[int]) -> list[str]:
    facts = [_facts(result) for result in results]
    differing = sorted({key for own in facts for key in own if any(other.get(key) != own[key] for other in facts)})
    marks = [", ".join(f"{key} {own[key]}" for key in differing if key in own) for own in facts]
    marks = [mark or ("default settings" if differing else "") for mark in marks]
    for extras in _last_resorts(results, origins, places):
        is_unclear = [not mark or marks.count(mark) > 1 for mark in marks]
        unclear = [extra for extra, is_own in zip(extras, is_unclear, strict=True) if is_own]
        if all(unclear) and len(set(unclear)) == len(unclear):
            paired = zip(marks, extras, is_unclear, strict=True)
            return [", ".join(filter(None, (mark, extra * is_own))) for mark, extra, is_own in paired]
    return marks


def _facts(result: Result) -> dict[str, str]:
    run, signature = result.provenance, result.signature_parts
    facts = {
        **{key.replace("_", " "): value for key, value in signature.condition.items()},
        "shots": str(signature.shots or ""),
        "served as": " and ".join(run.served_by),
        "revision": (run.revision or "")[:7],
    }
    return {key: value for key, value in facts.items() if value}


def _last_resorts(results: Sequence[Result], origins: Sequence[str], places: Sequence[int]) -> Iterator[list[str]]:
    yield [result.provenance.date or "" for result in results]
    yield list(origins)
    yield [f"input {at + 1}" for at in places]
