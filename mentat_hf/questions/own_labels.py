"""A labels file that the user has fitted, and scoring against it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hbt_pyro.fitting import FORMAT, Labels, QuestionLabel
from hbt_pyro.ratings import Rating
from hbt_pyro.tables import decode, grouped, read_bytes
from mentat_hf import migrations
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, counted, named
from mentat_hf.questions.catalog import MENTAT, OWN, set_of
from mentat_hf.questions.items import CUSTOM, PUBLISHED, Benchmark, Item, Rated, with_notices
from mentat_hf.questions.rows import is_distribution
from mentat_hf.questions.source import SAMPLE, Password, is_encrypted
from mentat_hf.schema import Format


@dataclass(frozen=True)
class RatedBank:
    """Whose questions were rated."""

    kind: str
    """The name of a question set, or "sample"."""
    name: str = ""
    questions: dict[str, str] = field(default_factory=dict)
    """For a user's bank: each question's digest at the time of the fit, by its id."""


@dataclass(frozen=True)
class StoredRating:
    question: str
    rater: str
    scores: list[float | None]
    """In the order of the question's `p`; None for an option left unrated."""

    @classmethod
    def of(cls, row: Rating) -> "StoredRating":
        return cls(row.question, row.rater, [None if math.isnan(score) else score for score in row.scores])


@dataclass(frozen=True, kw_only=True)
class LabelsFile(Labels):
    """What `mentat labels` writes, and `--labels` reads."""

    bank: RatedBank | None = None
    ratings: list[StoredRating] = field(default_factory=list)
    raters_left_out: list[str] = field(default_factory=list)


LABELS = Format(
    "labels file", FORMAT, LabelsFile, "Make it again with `mentat labels --out FILE`.", migrations.labels_file
)


def read_labels_file(path: PathLike, password: Password) -> LabelsFile:
    name = str(path)
    data = read_bytes(path)
    stored = LABELS.load(decode(password.decrypt(data, name) if is_encrypted(data) else data, name), name)
    if not isinstance(stored, dict) or "labels" not in stored:
        raise InputError(f"{name} is not a labels file. Make one with `mentat labels --out FILE`.")
    file = LABELS.read(stored, name)
    _require_consistent(file, name)
    return file


def with_own_labels(items: Sequence[Item], path: PathLike, password: Password) -> list[Item]:
    name, file = str(path), read_labels_file(path, password)
    if file.diagnostics.get("converged") is False:
        raise InputError(f"The fit in {name} has not converged. Run `mentat labels` again, with more --draws.")
    if file.bank:
        _require_same_kind(file.bank, items, name)
    notices = [f"Labels file: {warning}" for warning in file.warnings]
    if file.bank and file.bank.kind == OWN.name:
        keys = _keys_by_wording(file, file.bank, items)
        notices += _about_edits(file, file.bank, keys, items, name)
    else:
        keys = [item.question_id if item.question_id in file.labels else None for item in items]
    if not any(keys):
        raise InputError(f"{name} covers none of these questions. Its question ids must be the rows' q_id.")

    ratings = grouped(file.ratings, lambda rating: rating.question)
    relabelled = []
    for item, key in zip(items, keys, strict=True):
        if key is None:
            relabelled.append(_with_label_kept(item))
            continue
        label = file.labels[key]
        order = _positions(label, item, f"{name}, question {key}")
        rated = tuple(_as_shown(rating, order) for rating in ratings.get(key, ()))
        labels = {**item.labels, CUSTOM: tuple(label["p"][index] for index in order)}
        relabelled.append(item.changed(labels=labels, ratings=rated or item.ratings))
    if not file.bank:
        notices.append(_about_unnamed_bank([item for item, key in zip(relabelled, keys, strict=True) if key]))
    return with_notices(relabelled, notices)


def _require_consistent(file: LabelsFile, name: str) -> None:
    for question, label in file.labels.items():
        if not is_distribution(label["p"]):
            raise LABELS.damaged(name, f"the label of question {question} must be probabilities that sum to 1")
        if len(label.get("options") or label["p"]) != len(label["p"]):
            raise LABELS.damaged(name, f"question {question} must have one probability for each of its options")
        if file.bank and file.bank.kind == OWN.name and question not in file.bank.questions:
            raise LABELS.damaged(name, f"question {question} has a label, and is not listed under bank")
    for rating in file.ratings:
        if rating.question not in file.labels or len(rating.scores) != len(file.labels[rating.question]["p"]):
            raise LABELS.damaged(name, f"a rating of question {rating.question} does not fit that question's label")


def _as_shown(rating: StoredRating, order: Sequence[int]) -> Rated:
    scores = (rating.scores[index] for index in order)
    return Rated(rating.rater, tuple(math.nan if score is None else score for score in scores))


def _require_same_kind(bank: RatedBank, items: Sequence[Item], name: str) -> None:
    for item in items:
        question_set = set_of(item.benchmark)
        kind = SAMPLE if item.benchmark.is_sample and question_set.annotations else question_set.name
        # Rows without ids, such as the authors' result files, do not say whose they are.
        if kind != bank.kind and (item.config or bank.kind != MENTAT.name):
            raise InputError(
                f"{name} was fitted to {_title(bank)}, and these rows are from another bank"
                f"{f': {_title(RatedBank(kind))}' if item.config else ''}. Use labels that were fitted to them."
            )


def _title(bank: RatedBank) -> str:
    if bank.kind in (SAMPLE, OWN.name):
        return f"the bank {bank.name}" if bank.name else "the sample" if bank.kind == SAMPLE else "a bank of your own"
    return set_of(Benchmark(bank.kind)).title


def _keys_by_wording(file: LabelsFile, bank: RatedBank, items: Sequence[Item]) -> list[str | None]:
    """Each item's entry in the file. A question keeps it under a new id, and loses it with its wording."""
    by_digest, keys = grouped(file.labels, bank.questions.get), []
    for item in items:
        label, alike = file.labels.get(item.question_id), by_digest.get(item.question_digest, [])
        if not item.question_digest:  # Then only its options can be compared.
            alike = [item.question_id] if label and _same_options(label.get("options") or (), item.options) else []
        keys.append(item.question_id if item.question_id in alike else alike[0] if len(alike) == 1 else None)
    return keys


def _about_edits(
    file: LabelsFile, bank: RatedBank, keys: Sequence[str | None], items: Sequence[Item], name: str
) -> Iterator[str]:
    known = set(bank.questions.values())
    unmatched = [item for item, key in zip(items, keys, strict=True) if not key and item.question_digest not in known]
    if len(unmatched) == len(items):
        raise InputError(
            f"{name} was fitted to {_title(bank)}, and these rows are from another bank, or each of their "
            "questions has been edited since. Use labels that were fitted to these questions."
        )
    unused = file.labels.keys() - set(keys)
    if edited := [item.question_id for item in unmatched if item.question_id in unused]:
        yield (
            f"The labels file is not used for what was edited after it was fitted: {named('question', edited)}. "
            "Collect new ratings there, and run `mentat labels` again."
        )


def _about_unnamed_bank(items: Sequence[Item]) -> str:
    keyed = [item for item in items if max(item.labels.get(PUBLISHED, (0,))) == 1]
    replaced = {item.question_id for item in keyed}
    changed = {item.question_id for item in keyed if _top(item.labels[PUBLISHED]) != _top(item.labels[CUSTOM])}
    effect = f"It changes {counted(len(changed), 'one-answer key')}"
    return (
        "The labels file does not say which bank it was fitted to, so it is matched by question id alone. "
        f"{effect}{f' to another answer, of {len(replaced)} that it replaces' if replaced else ''}. "
        "Labels from `mentat labels --bank FILE` say it."
    )


def _top(label: Sequence[float]) -> list[bool]:
    return [mass == max(label) for mass in label]


def _with_label_kept(item: Item) -> Item:
    if not (label := item.labels.get(PUBLISHED)):
        return item
    key_title = set_of(item.benchmark).key_title
    is_noted = key_title or any(max(other) < 1 for other in item.labels.values())
    caveat = f"the labels file does not cover the question, so the {key_title or 'published answer key'} is used."
    caveats = (*item.caveats, caveat) if is_noted else item.caveats
    return item.changed(labels={**item.labels, CUSTOM: label}, caveats=caveats)


def _positions(label: QuestionLabel, item: Item, where: str) -> Sequence[int]:
    """Where each shown option stands in the label."""
    if len(label["p"]) != len(item.options):
        raise InputError(
            f"{where}: {len(label['p'])} probabilities for {len(item.options)} options. Rate every option."
        )
    in_bank_order = item.option_keys or range(len(label["p"]))
    options = label.get("options")
    if options is None:
        return in_bank_order
    if not _same_options(options, item.options):
        raise InputError(
            f"{where}: the options are not this question's. "
            "In the ratings, use their exact texts or their bank positions."
        )
    texts, shown = _words(options), _words(item.options)
    # Bank order first, since it alone tells apart two options of the same text.
    return in_bank_order if [texts[index] for index in in_bank_order] == shown else list(map(texts.index, shown))


def _same_options(some: Sequence[str], others: Sequence[str]) -> bool:
    return sorted(_words(some)) == sorted(_words(others))


def _words(options: Sequence[str]) -> list[list[str]]:
    return [option.split() for option in options]
