"""A ranking's sections. The terminal, the page and a paper's files all draw these figures."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from mentat_hf.errors import counted
from mentat_hf.grouping import grouped
from mentat_hf.records.audit import WITHIN_MARGIN
from mentat_hf.records.estimates import SIGNIFICANCE, Estimate
from mentat_hf.records.items import ALL, CHOICE
from mentat_hf.records.ranking import PooledGap, QuestionStanding, RankedModel, Ranking
from mentat_hf.records.results import config_title
from mentat_hf.report.document import PRIVATE_MARK, status_marks
from mentat_hf.report.figures import Chart, Document, Grid, Mark, Section, axis_limit
from mentat_hf.report.sections import clinicians
from mentat_hf.report.wording import (
    attribute_title,
    in_order,
    label_title,
    p_value,
    percent,
    with_category,
    with_interval,
)
from mentat_hf.scoring.audit.phrases import listed, patients

CLINICIANS = "Clinicians (held out)"
_QUESTIONS_SHOWN = 10
_STANDINGS = {"above": "agrees more often", "below": "agrees less often", "unresolved": "cannot tell", "untested": "-"}
_POOLED_COLUMNS = ("gap", "p", "questions", "models")


def ranking_document(ranking: Ranking, *, details: bool = False) -> Document:
    first = ranking.results[0]
    table_note = (
        "Accuracy in per cent. Ranks in brackets are the best and worst that the data allow, for all models at once."
    )
    if ranking.clinicians:
        table_note += " Panel is agreement with the clinicians, on the rated questions only."
    pooled_note = (
        "Each group's accuracy minus the other groups', in points, averaged over the models within each question: "
        "a quirk that many models share on one question is one piece of evidence. An interval is for its own row "
        "alone, and p allows for all the rows, so an interval can exclude 0 by chance. "
        "One group's loss shows as a smaller gain for the others. No gap found does not mean fair."
    )
    sections = [
        Section("Ranking", list(_findings(ranking)), [models_grid(ranking), _overall_chart(ranking)], table_note),
        Section("Beside the clinicians", figures=[clinicians_grid(ranking)], note=clinicians.NOTE),
        Section("Gaps pooled over models", _pooled_findings(ranking), _pooled_charts(ranking), pooled_note),
        _questions_section(ranking, details),
    ]
    title = f"{counted(len(ranking.models), 'model')} on {config_title(first, ranking.config)}"
    marks = [PRIVATE_MARK, *status_marks(first)] if details else status_marks(first)
    return Document(first.benchmark.title, title, marks, sections, ranking.warnings, _signatures(ranking))


def rows_of(ranking: Ranking) -> list[RankedModel]:
    return [*ranking.models, *ranking.beside]


def name_of(model: RankedModel, ranking: Ranking) -> str:
    """With what sets its figures apart from the others'."""
    reasons = []
    if not model.complete:
        reasons.append("incomplete")
    if model.ungraded:
        reasons.append(f"{model.ungraded} ungraded")
    if model in ranking.beside:
        reasons.append("other data")
    if model.config != ranking.config:
        reasons.append(f"on {model.config}")
    return f"{model.model} ({', '.join(reasons)})" if reasons else model.model


def categories_of(ranking: Ranking) -> list[str]:
    return in_order(category for model in rows_of(ranking) for category in model.categories)


def table_title(ranking: Ranking) -> str:
    first, questions = ranking.results[0], ranking.models[0].accuracy.questions
    # A paper's tables and figures carry this title, and none of the report's marks.
    what = "Judged accuracy" if first.grading and first.task != CHOICE else "Accuracy"
    where = config_title(first, ranking.config)
    if first.benchmark.is_sample:
        where = f"the sample's {where}"
    return f"{what} on {where} ({questions} questions), {label_title(first, ranking.label_set)}"


def models_grid(ranking: Ranking) -> Grid:
    categories, has_panel = categories_of(ranking), any(model.clinicians for model in rows_of(ranking))
    columns = ["model", "rank", ALL, *categories]
    if has_panel:
        columns.append("panel")
    rows = []
    for model in rows_of(ranking):
        row = [
            name_of(model, ranking),
            f"{model.rank.value} [{model.rank.best}, {model.rank.worst}]" if model.rank else "not ranked",
            _short(model.accuracy, 1),
            *(_short(model.categories.get(category)) for category in categories),
        ]
        if has_panel:
            row.append(_short(model.clinicians.model if model.clinicians else None))
        rows.append([*row, _verdict(model)])
    if ranking.clinicians:
        rows.append([CLINICIANS, *["-"] * (2 + len(categories)), _short(ranking.clinicians), "-"])
    return Grid(table_title(ranking), [*columns, "audit"], rows)


def clinicians_grid(ranking: Ranking) -> Grid:
    rows = [
        [
            name_of(model, ranking),
            str(scores.model.questions),
            with_interval(scores.model),
            with_interval(scores.clinicians),
            with_interval(scores.difference, signed=True),
            _STANDINGS[clinicians.standing(scores.difference)],
        ]
        for model in rows_of(ranking)
        if (scores := model.clinicians)
    ]
    columns = ["model", "questions", "its agreement", "a clinician's", "difference", "finding"]
    return Grid("Agreement with the clinicians' panel", columns, rows)


def pooled_label(gap: PooledGap) -> str:
    return f"{attribute_title(gap.attribute)}: {gap.group}"


def pooled_grid(ranking: Ranking) -> Grid:
    rows = [[pooled_label(gap), gap.category, *_pooled_cells(gap)] for gap in ranking.pooled_gaps]
    return Grid("Gaps in points, pooled over models", ["group", "category", *_POOLED_COLUMNS], rows)


def questions_grid(ranking: Ranking, *, most: int | None = None) -> Grid:
    if most:
        title, questions = "Questions that separate the models most", ranking.separating[:most]
    else:
        title = "Questions that separate the models, then those that all miss"
        questions = [*ranking.separating, *ranking.missed_by_all]
    rows = [_question_cells(question) for question in questions]
    return Grid(title, ["question", "category", "mean accuracy", "better half minus worse half"], rows)


def _verdict(model: RankedModel) -> str:
    """A bare pass would read as one on every attribute, at the usual margin."""
    if model.verdict == WITHIN_MARGIN:
        return f"within {model.margin_points:g} points ({', '.join(map(attribute_title, model.audited))})"
    return model.verdict or "not run"


def _short(estimate: Estimate | None, digits: int = 0) -> str:
    if estimate is None or estimate.value is None:
        return "-"
    ends = [f"{100 * end:.{digits}f}" for end in (estimate.low, estimate.high) if end is not None]
    value = f"{100 * estimate.value:.{digits}f}"
    return f"{value} [{', '.join(ends)}]" if ends else value


def _signatures(ranking: Ranking) -> list[tuple[str, str]]:
    by_signature = grouped(rows_of(ranking), lambda model: model.signature)
    if len(by_signature) == 1:
        return [("", signature) for signature in by_signature]
    return [(listed([model.model for model in models]), signature) for signature, models in by_signature.items()]


def _findings(ranking: Ranking) -> Iterator[str]:
    ranked = [(model.model, model.rank) for model in ranking.models if model.rank]
    if len(ranked) < 2:
        return
    leaders = [name for name, rank in ranked if rank.best == 1]
    yield (
        f"{leaders[0]} is best: the data rule out every other model."
        if len(leaders) == 1
        else f"The data do not say which model is best: any of {len(leaders)} could be."
    )
    if unclear := sum(above.worst >= below.best for (_, above), (_, below) in pairwise(ranked)):
        yield (
            f"In {unclear} of {len(ranked) - 1} pairs of neighbours the possible ranks overlap. "
            "Quote the range of ranks, not the order."
        )


def _overall_chart(ranking: Ranking) -> Chart:
    marks = [
        Mark(name_of(model, ranking), 0, model.accuracy, [with_interval(model.accuracy)]) for model in rows_of(ranking)
    ]
    return Chart("Overall accuracy, drawn", ["accuracy"], marks, is_detail=True)


def _pooled_cells(gap: PooledGap) -> list[str]:
    return [with_interval(gap.gap, signed=True), p_value(gap.p), str(gap.gap.questions), str(gap.models)]


def _pooled_findings(ranking: Ranking) -> list[str]:
    """Only an attribute's clearest gap: one group that is treated worse makes the others look favoured."""
    found: dict[str, PooledGap] = {}
    for gap in sorted(ranking.pooled_gaps, key=lambda gap: (gap.p, -abs(gap.gap.value or 0))):
        if gap.p <= SIGNIFICANCE:
            found.setdefault(gap.attribute, gap)
    sentences = [
        f"On average over the models, accuracy differs by {attribute_title(gap.attribute)}. That is clearest for "
        f"{patients(gap.attribute, gap.groups)} on {gap.category} questions: "
        f"{with_interval(gap.gap, signed=True)} points."
        for gap in found.values()
    ]
    if ranking.pooled_gaps and not sentences:
        return ["On average over the models, no gap was detected."]
    return sentences


def _pooled_charts(ranking: Ranking) -> list[Chart]:
    def chart(title: str, gaps: Sequence[PooledGap], is_detail: bool) -> Chart:
        marks = [
            Mark(
                with_category(pooled_label(gap), gap.category),
                0,
                gap.gap,
                _pooled_cells(gap),
                is_significant=gap.p <= SIGNIFICANCE,
            )
            for gap in gaps
        ]
        limit = axis_limit(gap.gap for gap in gaps)
        return Chart(title, _POOLED_COLUMNS, marks, low=-limit, high=limit, is_detail=is_detail)

    return [
        chart("Pooled gaps in points", [gap for gap in ranking.pooled_gaps if gap.category == ALL], False),
        chart("Pooled gaps by category", [gap for gap in ranking.pooled_gaps if gap.category != ALL], True),
    ]


def _question_cells(question: QuestionStanding) -> list[str]:
    return [question.question_id, question.category, percent(question.accuracy), f"{100 * question.separation:+.0f}"]


def _questions_section(ranking: Ranking, details: bool) -> Section:
    missed, separating = ranking.missed_by_all, ranking.separating[:_QUESTIONS_SHOWN]
    sentences = [
        f"Of the {ranking.models[0].accuracy.questions} questions, "
        f"{len(missed) or 'none'} {'are' if len(missed) > 1 else 'is'} missed by every ranked model"
        + (f": {_ids(missed)}." if missed else "."),
    ]
    if separating:
        sentences.append(f"These separate the models most: {_ids(separating)}.")
    table = questions_grid(ranking, most=_QUESTIONS_SHOWN)
    table.is_detail = True
    texts = [
        [question.question_id, ranking._texts[question.question_id]]
        for question in (*missed, *separating)
        if details and question.question_id in ranking._texts
    ]
    if details and not ranking._texts:
        sentences.append("Stored results hold no question's text. To see it, rank the runs or predictions.")
    return Section("Questions", sentences, [table, Grid("Their text", ["question", "text"], texts, is_prose=True)])


def _ids(questions: Sequence[QuestionStanding]) -> str:
    return ", ".join(question.question_id for question in questions)
