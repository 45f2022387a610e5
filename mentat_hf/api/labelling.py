"""Regenerating soft labels."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hbt_pyro
from mentat_hf.data.catalog import Catalog
from mentat_hf.data.mentat import sample_data
from mentat_hf.data.mentat.label_sets import wrong_options
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, as_input_errors
from mentat_hf.tables import as_mentat_warnings, read_bytes


def fit_labels(
    catalog: Catalog,
    *,
    method: str = "bayes",
    ratings_path: str | None = None,
    wrong: str | None = None,
    html: PathLike | None = None,
    tell: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> hbt_pyro.Labels:
    """`wrong` is "mentat", "none" or a JSON file. Unset, MENTAT's list applies to MENTAT's own survey only."""
    with as_input_errors():
        with as_mentat_warnings():
            ratings = hbt_pyro.read_ratings(ratings_path) if ratings_path else catalog.benchmark.ratings
        is_survey = all(row.shown_order for row in ratings)
        if wrong is None and not ratings_path:
            mask = catalog.benchmark.wrong_options()
        else:
            mask = _mask(wrong or ("mentat" if is_survey else "none"))
            if wrong is None and method != "published" and wrong_options().keys() & ratings.option_counts().keys():
                tell(
                    "Read as MENTAT's survey, so its wrong options are zeroed. If it is not, pass --wrong-options none."
                    if is_survey
                    else "No option is zeroed. If these are MENTAT's questions, pass --wrong-options mentat."
                )
        creator = catalog.benchmark.creator_answers() if is_survey and method == "published" else None
        labels = hbt_pyro.fit(ratings, method=method, mask=mask, creator_answers=creator, **options)
    if catalog.is_sample and not ratings_path:
        labels.warnings.insert(0, sample_data.NOTICE)
    if html:
        write_whole(html, _page(catalog, ratings_path, ratings, labels))
    return labels


def _page(catalog: Catalog, ratings_path: str | None, ratings: hbt_pyro.Ratings, labels: hbt_pyro.Labels) -> str:
    from mentat_hf.api.panel import panel_page

    if ratings_path:  # Their ids may be MENTAT's by chance, so MENTAT's texts are not put beside them.
        return panel_page(ratings, labels, name=Path(ratings_path).resolve().name)
    name, data = "The sample" if catalog.is_sample else "MENTAT", catalog.benchmark
    return panel_page(ratings, labels, name=name, bank=data.bank, answers=data.creator_answers())


def _mask(wrong: str) -> dict[str, list[int]]:
    if wrong in ("mentat", "none"):
        return wrong_options() if wrong == "mentat" else {}
    data = read_bytes(wrong)
    try:
        mask = json.loads(data)
    except (ValueError, RecursionError):
        mask = None
    if not isinstance(mask, dict):
        raise InputError(f'{wrong} must be JSON that maps a question to 0-based option indexes, as in {{"7": [0, 3]}}.')
    return mask
