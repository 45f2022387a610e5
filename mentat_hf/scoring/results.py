"""From items and responses to a Result."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from mentat_hf.disk import digest
from mentat_hf.errors import InputError, require_whole_number
from mentat_hf.grouping import grouped
from mentat_hf.records import CHOICE, FREEFORM, Item, Response, Result
from mentat_hf.scoring import cautions
from mentat_hf.scoring.answers import Answer, read_answer, top_shares
from mentat_hf.scoring.choice import RowScores, position_bias
from mentat_hf.scoring.fairness import audit
from mentat_hf.scoring.intervals import DEFAULT_RESAMPLES, Bootstrap
from mentat_hf.scoring.parsing.reply_text import explanation_of, without_echo, without_thoughts
from mentat_hf.scoring.wording.text import TextOptions, TextRow, TextScores, score_texts
from mentat_hf.version import VERSION


@dataclass(frozen=True)
class Settings:
    label_set: str = "published"
    bootstrap: int = DEFAULT_RESAMPLES
    seed: int = 0
    text: TextOptions = field(default_factory=TextOptions)

    def __post_init__(self) -> None:
        require_whole_number("seed", self.seed, 0)
        require_whole_number("bootstrap", self.bootstrap, 0)
        if 0 < self.bootstrap < 100:
            raise InputError(
                f"{self.bootstrap} resamples are too few for a 95% interval. Use 100 or more, or 0 for none."
            )


@dataclass(frozen=True)
class Submission:
    """One model's responses, each with its item, and what is known of how they were got."""

    responses: Sequence[tuple[Item, Response]]
    task: str = CHOICE
    model: str = ""
    identity: str = ""
    """Equal for files that record the same model and settings; empty when a file records none."""
    is_run: bool = False
    expected_ids: Collection[str] = ()
    protocol: Mapping[str, Any] = field(default_factory=dict)
    """Run settings that make scores incomparable when they differ."""
    usage: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    @cached_property
    def missing_rows(self) -> int:
        return len(set(self.expected_ids) - {item.id for item, _ in self.responses})


def build_result(submission: Submission, settings: Settings) -> Result:
    # Sorted, so that no figure depends on the order of the rows, down to rounding.
    responses = sorted(submission.responses, key=lambda pair: pair[0].id)
    items = [item for item, _ in responses]
    label_sets = require_label_set(items, settings.label_set)
    bootstrap = Bootstrap(settings.bootstrap, settings.seed)
    warnings = [
        *cautions.about_coverage(len(items), submission.missing_rows),
        *cautions.about_data(items),
        *submission.warnings,
    ]
    parts: dict[str, Any] = {}
    columns: list[tuple[Sequence[Item], Mapping[str, Sequence[float]]]] = []

    if submission.task == CHOICE:
        answers = [read_answer(item, response) for item, response in responses]
        if answers:
            rows = {name: RowScores(answers, name) for name in label_sets or [settings.label_set]}
            parts = _choice_parts(answers, rows, settings.label_set, bootstrap)
            own = rows[settings.label_set].columns
            columns.append((items, {name: own[name].tolist() for name in ("accuracy", "soft_accuracy")}))
            warnings += cautions.about_answers(answers, settings.label_set) + cautions.about_audit(parts["fairness"])
        text_rows = _explanation_rows(responses)
    else:
        text_rows = [_freeform_row(item, response, settings.label_set) for item, response in responses]
        parts["unanswered_rows"] = sum(not any(row.samples) for row in text_rows)
        warnings += cautions.about_samples(text_rows)
    warnings += cautions.about_replies([response for _, response in responses])

    texts = score_texts(text_rows, settings.text) if text_rows else TextScores([])
    if text_rows:
        parts["freeform"] = texts.aggregate(bootstrap)
        columns.append((texts.items, texts.columns))

    data_digest = digest(sorted((item.question, item.options, item.config, item.category) for item in items))
    labels_digest = digest(
        sorted(
            (item.question, item.options, item.labels.get(settings.label_set, ()), item.explanation or "")
            for item in items
        )
    )
    signature = {
        "mentat-hf": VERSION,
        "data": "+".join(sorted({item.data for item in items} - {""})) or "references",
        "config": "+".join(sorted({item.config for item in items} - {""})),
        "rows": f"{len(items)}#{data_digest[:8]}",
        "partial": submission.missing_rows and f"{submission.missing_rows}-missing",
        "labels": f"{settings.label_set}#{labels_digest[:8]}",
        "task": submission.task,
        **submission.protocol,
        "samples": submission.task == FREEFORM and "+".join(map(str, sorted({len(row.samples) for row in text_rows}))),
        "text": "+".join(texts.settings),
        "bootstrap": settings.bootstrap and f"{settings.bootstrap}@{settings.seed}",
    }
    return Result(
        signature="|".join(f"{name}:{value}" for name, value in signature.items() if value),
        rows=len(items),
        model=submission.model,
        task=submission.task,
        label_set=settings.label_set,
        labels_derived=any(item.labels_derived for item in items),
        data_digest=data_digest,
        labels_digest=labels_digest,
        text_settings="+".join(texts.settings),
        is_run=submission.is_run,
        complete=not submission.missing_rows,
        missing_rows=submission.missing_rows,
        warnings=warnings + texts.warnings,
        usage=dict(submission.usage),
        question_scores=_question_scores(items, columns),
        **parts,
    )


def require_label_set(items: Sequence[Item], wanted: str) -> list[str]:
    label_sets = list(dict.fromkeys(name for item in items for name in item.labels))
    if label_sets and wanted not in label_sets:
        raise InputError(f"These rows have no {wanted!r} labels. They have: {', '.join(label_sets)}.")
    return label_sets


def _choice_parts(
    answers: Sequence[Answer], rows: Mapping[str, RowScores], label_set: str, bootstrap: Bootstrap
) -> dict[str, Any]:
    configs = sorted({answer.item.config for answer in answers})
    found = audit(answers, label_set, bootstrap)
    return {
        "unanswered_rows": sum(not answer.is_answered for answer in answers),
        "choice": {name: scores.aggregate(bootstrap) for name, scores in rows.items()},
        "choice_by_config": {
            config: {name: scores.aggregate(bootstrap, config) for name, scores in rows.items()}
            for config in configs
            if len(configs) > 1
        },
        "groups": found.groups,
        "fairness": found.contrasts,
        "order_flip_rate": found.order_flip_rate,
        "flips": found.flips,
        "position_bias": position_bias(found.rotated or answers, label_set, bootstrap),
        "calibration": rows[label_set].calibration(),
    }


def _references(item: Item, label_set: str) -> tuple[str, ...]:
    if item.explanation is not None:
        return (item.explanation,)
    shares = top_shares(item.labels[label_set]) if label_set in item.labels else ()
    return tuple(option for option, share in zip(item.options, shares, strict=False) if share)


def _own_words(item: Item, response: Response) -> list[str]:
    return [without_echo(text, item.prompts.values()) for text in response.texts]


def _freeform_row(item: Item, response: Response, label_set: str) -> TextRow:
    if response.index is not None or response.probabilities is not None:
        raise InputError(f"Prediction for {item.id} is not text. Set the task to choice, or give free-form replies.")
    if not (references := _references(item, label_set)):
        raise InputError(
            f"Reference {item.id} has no text to compare with. Pass texts or dataset rows, not label vectors."
        )
    return TextRow(item, tuple(map(without_thoughts, _own_words(item, response))) or ("",), references)


def _explanation_rows(responses: Sequence[tuple[Item, Response]]) -> list[TextRow]:
    """Where the data holds a reasoned answer, the rest of a choice reply is scored against it."""
    rows = [
        TextRow(
            item,
            (explanation_of("".join(_own_words(item, response))),),
            (item.explanation,) if item.explanation else (),
        )
        for item, response in responses
        if item.explanation is not None
    ]
    return rows if any(row.samples[0] for row in rows) else []


def _question_scores(
    items: Sequence[Item], columns: Sequence[tuple[Sequence[Item], Mapping[str, Sequence[float]]]]
) -> dict[str, dict[str, Any]]:
    counts = Counter(item.question_id for item in items)
    scores: dict[str, dict[str, Any]] = {
        item.question_id: {"category": item.category, "rows": counts[item.question_id]} for item in items
    }
    for scored, named in columns:
        questions = [item.question_id for item in scored]
        for question, rows in grouped(range(len(scored)), questions.__getitem__).items():
            for name, column in named.items():
                if known := [column[at] for at in rows if not math.isnan(column[at])]:
                    scores[question][name] = fmean(known)
    return scores
