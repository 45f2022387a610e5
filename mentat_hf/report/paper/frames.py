"""A ranking's tables as numbers."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from mentat_hf.records.estimates import UNDEFINED, Estimate
from mentat_hf.records.ranking import Ranking
from mentat_hf.report.ranking import categories_of, rows_of


def models_frame(ranking: Ranking) -> pd.DataFrame:
    rows = []
    for model in rows_of(ranking):
        rank, panel = model.rank, model.clinicians
        row: dict[str, Any] = {
            "model": model.model,
            "config": model.config,
            "complete": model.complete,
            "ungraded": model.ungraded,
            "rank": rank and rank.value,
            "rank_best": rank and rank.best,
            "rank_worst": rank and rank.worst,
            "questions": model.accuracy.questions,
            **_columns("accuracy", model.accuracy),
        }
        for category in categories_of(ranking):
            row |= _columns(f"accuracy_{category}", model.categories.get(category))
        row |= _columns("model_agreement", panel.model if panel else None)
        audited = "+".join(model.audited) or None
        rows.append({**row, "verdict": model.verdict, "margin_points": model.margin_points, "audited": audited})
    return pd.DataFrame(rows).astype(dict.fromkeys(("rank", "rank_best", "rank_worst"), "Int64"))


def clinicians_frame(ranking: Ranking) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": model.model,
            "questions": own.model.questions,
            **_columns("model_agreement", own.model),
            **_columns("clinicians_agreement", own.clinicians),
            **_columns("agreement_difference", own.difference),
        }
        for model in rows_of(ranking)
        if (own := model.clinicians)
    )


def pooled_frame(ranking: Ranking) -> pd.DataFrame:
    return pd.DataFrame(
        {**asdict(own), **_columns("gap", own.gap), "questions": own.gap.questions} for own in ranking.pooled_gaps
    )


def questions_frame(ranking: Ranking) -> pd.DataFrame:
    return pd.DataFrame(map(asdict, (*ranking.separating, *ranking.missed_by_all)))


def _columns(name: str, estimate: Estimate | None) -> dict[str, float]:
    own = estimate or UNDEFINED
    ends = {name: own.value, f"{name}_low": own.low, f"{name}_high": own.high}
    return {column: float("nan") if value is None else value for column, value in ends.items()}
