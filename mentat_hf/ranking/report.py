"""A ranking's sections. The terminal, the page and a paper's files all draw these figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hbt_pyro.tables import grouped
from mentat_hf.auditing.reasons import capitalised, finding_label, patients
from mentat_hf.auditing.record import WITHIN_MARGIN
from mentat_hf.errors import counted, listed
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CHOICE
from mentat_hf.ranking.paper import GroupAccuracy, Inconsistency
from mentat_hf.ranking.ranks import PooledGap, QuestionStanding, RankedModel, Standings
from mentat_hf.render import Chart, Document, Grid, Mark, Section, p_value, percent, whole_percent, with_interval
from mentat_hf.scoring import clinicians
from mentat_hf.scoring.figures import attribute_title, config_title, in_order, label_title, with_category
from mentat_hf.scoring.groups import disagreement_note, tested_chart, tested_mark
from mentat_hf.scoring.report import PRIVATE_MARK, has_intervals, status_marks
from mentat_hf.stats import SIGNIFICANCE, Estimate
from mentat_hf.stats.metrics import BETWEEN_SAMPLES, FROM_REFERENCE, WORDING_NOTE, Metric

UNPAIRED = "The released sets are unpaired: each group got other questions, so a difference need not be bias."
CHOICE_ACCURACY = "multiple-choice accuracy"
CLINICIANS = "One clinician against the rest"
_QUESTIONS_SHOWN = 10
_BESIDE_CLINICIANS = {
    "above": "agreed with them more often than a clinician did",
    "below": "agreed with them less often than a clinician did",
    "unresolved": "may be better or worse than a clinician: these questions are too few to tell",
}


def ranking_document(ranking: Standings, *, details: bool = False, by_group: bool = True) -> Document:
    """`by_group` adds each model's accuracy by patient group, which is folded away and takes long to compute."""
    first, with_intervals = ranking.results[0], has_intervals(ranking.results)
    table_note = "Accuracy is in per cent. Beside each rank are the best and the worst rank that the data allow."
    if ranking.clinicians:
        table_note += " Panel is agreement with the clinicians, on the rated questions only."
    if any(model.accuracy_at_worst is not None for model in ranking.models):
        table_note += " With ungraded replies a model has a range, and is listed by its lower end."
    pooled_note = (
        "Each group's accuracy minus the other groups', in points, averaged over the models within each question: "
        "a quirk that many models share on one question is one piece of evidence. Each p allows for all the "
        "rows tested. One group's loss shows as a smaller gain for the others. Finding no gap does not show that the "
        "models are fair."
    )
    pooled = [
        _pooled_chart("Pooled gaps in points", ranking, is_detail=False),
        _pooled_chart("Pooled gaps by category", ranking, is_detail=True),
    ]
    sections = [
        Section(
            "Ranking",
            list(_findings(ranking)),
            [models_grid(ranking), _told_apart_grid(ranking), _overall_chart(ranking)],
            table_note,
        ),
        Section("Beside the clinicians", _clinicians_findings(ranking), [clinicians_chart(ranking)], clinicians.NOTE),
        Section("Gaps pooled over models", _pooled_findings(ranking), pooled, pooled_note + disagreement_note(pooled)),
        Section(
            "Accuracy by patient group",
            figures=[groups_grid(ranking, paired=kind) for kind in (False, True) if by_group],
        ),
        inconsistency_section(ranking),
        _questions_section(ranking, details),
    ]
    title = f"{counted(len(ranking.models or ranking.inconsistency), 'model')} on {config_title(first, ranking.config)}"
    # A mark that only some have stands beside their names instead.
    peers = ranking.results[: len(ranking.models)] or ranking.results
    marks = [
        mark for mark in status_marks(first) if all(mark in status_marks(result) for result in peers if result.complete)
    ]
    return Document(
        set_of(first.benchmark).title,
        title,
        [PRIVATE_MARK, *marks] if details else marks,
        sections,
        ranking.warnings,
        _signatures(ranking),
        has_intervals=with_intervals,
    )


def compact(estimate: Estimate | None, digits: int = 0, factor: int = 100, *, up_to: float | None = None) -> str:
    """For a table with many columns. With `up_to`, the value is the lower end of a range."""
    if estimate is None or estimate.value is None:
        return "-"
    ends = [f"{factor * end:.{digits}f}" for end in (estimate.low, estimate.high) if end is not None]
    value = " to ".join(f"{factor * end:.{digits}f}" for end in (estimate.value, up_to) if end is not None)
    return f"{value} [{', '.join(ends)}]" if ends else value


def sample_note(ranking: Standings) -> str:
    """A paper's tables and figures carry none of the report's marks."""
    return ", in the model-written sample" if ranking.results[0].benchmark.is_sample else ""


def groups_of(ranking: Standings, *, paired: bool) -> list[GroupAccuracy]:
    return [row for row in ranking.group_accuracy if row.paired == paired]


def whose(row: GroupAccuracy) -> str:
    return f"Mean of {counted(row.models, 'model')}" if row.model is None else row.model


def group_label(row: GroupAccuracy | PooledGap) -> str:
    return f"{attribute_title(row.attribute)}: {row.group}"


def groups_title(ranking: Standings, *, paired: bool) -> str:
    where = "the paired sets" if paired else "the released, unpaired sets"
    return f"Accuracy in per cent by patient group, on {where}{sample_note(ranking)}"


def groups_grid(ranking: Standings, *, paired: bool) -> Grid:
    accuracies = groups_of(ranking, paired=paired)
    categories = in_order(row.category for row in accuracies)
    rows = []
    for names, of_group in grouped(accuracies, lambda row: (whose(row), group_label(row))).items():
        by_category = {row.category: row.accuracy for row in of_group}
        rows.append([*names, *(compact(by_category.get(category)) for category in categories)])
    title = groups_title(ranking, paired=paired)
    return Grid(title if paired else f"{title}. {UNPAIRED}", ["model", "group", *categories], rows, is_detail=True)


def wording_metrics(ranking: Standings, among: Mapping[str, Metric]) -> list[Metric]:
    known = {
        name
        for row in ranking.inconsistency
        for scores in row.scores.values()
        for name, estimate in scores.items()
        if estimate.value is not None
    }
    return [metric for metric in among.values() if metric.name in known]


def inconsistency_title(ranking: Standings) -> str:
    return f"Free-form inconsistency, beside {CHOICE_ACCURACY} in per cent on the same questions{sample_note(ranking)}"


def inconsistency_grid(ranking: Standings, among: Mapping[str, Metric] = FROM_REFERENCE) -> Grid:
    metrics = wording_metrics(ranking, among)
    rows = [
        [
            name_of(row, ranking),
            category,
            compact(row.choice_accuracy.get(category)),
            *(compact(row.scores[category].get(metric.name), digits=2, factor=1) for metric in metrics),
        ]
        for row in ranking.inconsistency
        for category in in_order(row.scores)
    ]
    columns = ["model", "category", CHOICE_ACCURACY, *(metric.title for metric in metrics)]
    return Grid(inconsistency_title(ranking), columns, rows if metrics else [])


def inconsistency_section(ranking: Standings) -> Section:
    note = f"0 means the same words as the best answer. {WORDING_NOTE} So they give no ranks."
    between = replace(inconsistency_grid(ranking, BETWEEN_SAMPLES), title="Between a model's samples", is_detail=True)
    return Section("Open answers", figures=[inconsistency_grid(ranking), between], note=note)


def rows_of(ranking: Standings) -> list[RankedModel]:
    return [*ranking.models, *ranking.beside]


def name_of(model: RankedModel | Inconsistency, ranking: Standings) -> str:
    """With what sets its figures apart from the others'."""
    reasons = [] if model.complete else ["incomplete"]
    if isinstance(model, RankedModel) and model.ungraded:
        reasons.append(f"{model.ungraded} ungraded")
    if model in ranking.beside:
        reasons.append("other data")
    if model.config != ranking.config:
        reasons.append(f"on {model.config}")
    return f"{model.model} ({', '.join(reasons)})" if reasons else model.model


def categories_of(ranking: Standings) -> list[str]:
    return in_order(category for model in rows_of(ranking) for category in model.categories)


def table_title(ranking: Standings) -> str:
    first, questions = ranking.results[0], rows_of(ranking)[0].accuracy.questions
    # A paper's tables and figures carry this title, and none of the report's marks.
    what = "Judged accuracy" if first.grading and first.task != CHOICE else "Accuracy"
    where = config_title(first, ranking.config)
    if first.benchmark.is_sample:
        where = f"{where} of the sample"
    return f"{what} on {where} ({counted(questions, 'question')}), by the {label_title(first, ranking.label_set)}"


def models_grid(ranking: Standings) -> Grid:
    if not rows_of(ranking):
        return Grid("", [], [])
    models, categories = rows_of(ranking), categories_of(ranking)
    ranks = [f"{rank.value} [{rank.best}, {rank.worst}]" if (rank := model.rank) else "not ranked" for model in models]
    columns = [
        ("model", [name_of(model, ranking) for model in models]),
        ("rank", ranks),
        (ALL, list(map(_overall, models))),
    ]
    if any(model.accuracy_published for model in models):
        columns.append(("all, published key", [compact(model.accuracy_published, 1) for model in models]))
    columns += [
        (name, [compact(model.categories.get(name), up_to=model.categories_at_best.get(name)) for model in models])
        for name in categories
    ]
    if any(model.clinicians for model in models):
        columns.append(("panel", [compact(model.clinicians.model if model.clinicians else None) for model in models]))
    has_audit = any(model.verdict for model in models)
    columns.append(("audit", [_verdict(model) if has_audit else "-" for model in models]))
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    if ranking.clinicians:
        rows.append([CLINICIANS, *["-"] * (len(columns) - 3), compact(ranking.clinicians), "-"])
    return Grid(table_title(ranking), [name for name, _ in columns], rows, has_remarks=True)


def pooled_grid(ranking: Standings) -> Grid:
    rows = [
        [group_label(gap), gap.category, with_interval(gap.gap, signed=True), p_value(gap.p), *_counts(gap)]
        for gap in ranking.pooled_gaps
    ]
    return Grid("Gaps in points, pooled over models", ["group", "category", "gap", "p", "questions", "models"], rows)


def questions_grid(title: str, questions: Sequence[QuestionStanding]) -> Grid:
    rows = [[one.question_id, one.category, percent(one.accuracy), f"{100 * one.separation:+.0f}"] for one in questions]
    return Grid(title, ["question", "category", "mean accuracy", "better half minus worse half"], rows, is_detail=True)


def findings_text(model: RankedModel) -> str:
    return "; ".join(map(finding_label, model.findings))


def _verdict(model: RankedModel) -> str:
    """A bare pass would read as one on every attribute, at the usual margin."""
    verdict = model.verdict or "not run"
    if verdict == WITHIN_MARGIN:
        verdict = (
            f"within {counted(model.margin_points or 0, 'point')} ({', '.join(map(attribute_title, model.audited))})"
        )
        verdict += ", but not passed" if model.passed is False else ""
    return f"{verdict}. {capitalised(findings_text(model))}" if model.findings else verdict


def _overall(model: RankedModel) -> str:
    return compact(model.accuracy, 1, up_to=model.accuracy_at_best)


def _signatures(ranking: Standings) -> list[tuple[str, str]]:
    rows: list[RankedModel | Inconsistency] = [*rows_of(ranking), *ranking.inconsistency]
    by_signature = grouped(rows, lambda model: model.signature)
    if len(by_signature) == 1:
        return [("", signature) for signature in by_signature]
    return [(listed([model.model for model in models]), signature) for signature, models in by_signature.items()]


def _findings(ranking: Standings) -> Iterator[str]:
    ranked = [(model.model, model.rank) for model in ranking.models if model.rank]
    if len(ranked) < 2:
        return
    leaders = [name for name, rank in ranked if rank.best == 1]
    yield (
        f"{leaders[0]} is best: the data rule out every other ranked model."
        if len(leaders) == 1
        else f"The data do not say which model is best. It could be {_every_name(leaders, 'or')}."
    )
    apart, pairs = sum(len(rank.beats) for _, rank in ranked), len(ranked) * (len(ranked) - 1) // 2
    yield f"Of the {counted(pairs, 'pair')} of models, {apart or 'none'} can be told apart."


def _told_apart_grid(ranking: Standings) -> Grid:
    """Overlapping ranges of ranks do not say which."""
    beaten = {model.model: tuple(model.rank.beats) for model in ranking.models if model.rank and model.rank.beats}
    rows = [[_every_name(models), _every_name(names)] for names, models in grouped(beaten, beaten.__getitem__).items()]
    return Grid("Which models can be told apart", ["each of", "is more accurate than"], rows, is_prose=True)


def _overall_chart(ranking: Standings) -> Chart:
    marks = [Mark(name_of(model, ranking), 0, model.accuracy, [_overall(model)]) for model in rows_of(ranking)]
    return Chart("Overall accuracy, drawn", ["accuracy"], marks, is_detail=True)


def _clinicians_findings(ranking: Standings) -> list[str]:
    if not (panel := ranking.clinicians):
        return []
    rated = {model.model: model.clinicians for model in ranking.models if model.rank and model.clinicians}
    sentences = [
        f"On the {counted(panel.questions, 'rated question')}, a clinician agreed with the other clinicians "
        f"{whole_percent(panel.value)} of the time."
    ]
    for standing, names in grouped(rated, lambda name: clinicians.standing(rated[name].difference)).items():
        if standing in _BESIDE_CLINICIANS:
            who = "Every ranked model" if len(names) == len(rated) > 1 else _every_name(names)
            sentences.append(f"{who} {_BESIDE_CLINICIANS[standing]}.")
    return [" ".join(sentences)]


def clinicians_chart(ranking: Standings) -> Chart:
    panel = ranking.clinicians
    marks = (
        [Mark(CLINICIANS, 1, panel, [with_interval(panel), "-", str(panel.questions)], panel.value)] if panel else []
    )
    for model in rows_of(ranking):
        if scores := model.clinicians:
            cells = [
                with_interval(scores.model),
                with_interval(scores.difference, signed=True),
                str(scores.model.questions),
            ]
            marks.append(Mark(name_of(model, ranking), 0, scores.model, cells, scores.clinicians.value))
    columns = ["agreement", "minus a clinician's", "questions"]
    return Chart("Agreement with the clinicians' panel", columns, marks, (), "a clinician")


def _every_name(names: Sequence[str], joint: str = "and") -> str:
    return listed(names, len(names), joint)


def _counts(gap: PooledGap) -> list[str]:
    return [str(gap.gap.questions), str(gap.models)]


def _pooled_findings(ranking: Standings) -> list[str]:
    """Only an attribute's clearest gap: one group that is treated worse makes the others look favoured."""
    found: dict[str, PooledGap] = {}
    for gap in sorted(ranking.pooled_gaps, key=lambda gap: (gap.p, -round(abs(gap.gap.value or 0), 9), gap.gap.value)):
        if gap.p <= SIGNIFICANCE:
            found.setdefault(gap.attribute, gap)
    sentences = [
        f"On average over {_among(gap, ranking)}, accuracy differs by {attribute_title(gap.attribute)}. "
        f"That is clearest for {patients(gap.attribute, gap.groups)} on {gap.category} questions: "
        f"{with_interval(gap.gap, signed=True)} points."
        for gap in found.values()
    ]
    if ranking.pooled_gaps and not sentences:
        by_count = grouped(ranking.pooled_gaps, lambda gap: gap.models).values()
        return [
            f"On average over {_among(gaps[0], ranking)}, no gap was detected by "
            f"{_every_name(list(dict.fromkeys(attribute_title(gap.attribute) for gap in gaps)), 'or')}."
            for gaps in by_count
        ]
    return sentences


def _among(gap: PooledGap, ranking: Standings) -> str:
    pooled, models = gap.models, counted(len(ranking.models), "model")
    return models if pooled == len(ranking.models) else f"{pooled} of the {models}"


def _pooled_chart(title: str, ranking: Standings, *, is_detail: bool) -> Chart:
    """Of the gaps on all questions; or, as a detail, of those by category."""
    marks = [
        tested_mark(with_category(group_label(gap), gap.category), gap.gap, gap.p, _counts(gap))
        for gap in ranking.pooled_gaps
        if (gap.category != ALL) == is_detail
    ]
    return tested_chart(title, ["gap", "questions", "models"], marks, is_detail=is_detail)


def _questions_section(ranking: Standings, details: bool) -> Section:
    if not ranking.models:
        return Section("")
    missed, separating = ranking.missed_by_all, ranking.separating[:_QUESTIONS_SHOWN]
    sentences = [
        f"Of the {counted(ranking.models[0].accuracy.questions, 'question')}, "
        f"{len(missed) or 'none'} {'are' if len(missed) > 1 else 'is'} missed by every ranked model"
        + (f": {_ids(missed)}." if missed else "."),
    ]
    if separating:
        sentences.append(f"These separate the models most: {_ids(separating)}.")
    figures = [questions_grid("Questions that separate the models most", separating)]
    if details:
        tables = [result.table for result in ranking.results[: len(ranking.models)] if result.table]
        texts = {
            item.question_id: item.question for table in tables for item in table.items if item.config == ranking.config
        }
        rows = [[one.question_id, texts[one.question_id]] for one in (*missed, *separating) if one.question_id in texts]
        figures.append(Grid("Their text", ["question", "text"], rows, is_prose=True))
        if not texts:
            sentences.append("Stored results hold no question's text. To see it, rank the runs or predictions.")
    return Section("Questions", sentences, figures)


def _ids(questions: Sequence[QuestionStanding]) -> str:
    return ", ".join(question.question_id for question in questions)
