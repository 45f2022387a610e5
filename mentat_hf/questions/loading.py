"""Benchmark rows as a Dataset."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import MentatWarning
from mentat_hf.keywords import checks_keywords
from mentat_hf.questions.catalog import Catalog, columns_of
from mentat_hf.questions.mentat import sample_data

if TYPE_CHECKING:
    import datasets
    import pyarrow as pa


@checks_keywords
def load(
    config: str = "base", *, split: str = "test", source: PathLike | None = None, password: str | None = None
) -> "datasets.Dataset":
    """One split of one config, held in memory: nothing decrypted is written to disk."""
    catalog = Catalog(source, password)
    table = arrow_table(catalog.rows(config, split), columns_of(config))
    warn_if_sample(catalog, stacklevel=4)

    import datasets

    info = datasets.DatasetInfo(description=description(catalog), dataset_name="mentat", config_name=config)
    return datasets.Dataset(table, info=info, split=datasets.NamedSplit(split))


def arrow_table(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> "pa.Table":
    import pyarrow as pa

    def arrow_type(name: str) -> pa.DataType:
        return pa.list_(arrow_type(name[:-2])) if name.endswith("[]") else pa.type_for_alias(name)

    return pa.Table.from_pylist(rows, pa.schema({column: arrow_type(kind) for column, kind in columns.items()}))


def description(catalog: Catalog) -> str:
    return (
        sample_data.NOTICE
        if catalog.is_sample
        else "For research evaluation, not clinical use. Do not put answers online."
    )


def warn_if_sample(catalog: Catalog, stacklevel: int = 3) -> None:
    if catalog.is_sample:
        warnings.warn(sample_data.NOTICE, MentatWarning, stacklevel=stacklevel)
