"""Benchmark rows: as a Dataset, as a design of the user's own, or as items."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mentat_hf.data.bank import read_bank
from mentat_hf.data.catalog import Catalog, columns_of
from mentat_hf.data.designs.variants import Variants, build_variants, checked_design
from mentat_hf.data.mentat import sample_data
from mentat_hf.disk import PathLike
from mentat_hf.errors import MentatWarning, as_input_errors
from mentat_hf.tables import read_bytes

if TYPE_CHECKING:
    import datasets
    import pyarrow as pa


def load(
    config: str = "base", *, split: str = "test", source: PathLike | None = None, password: str | None = None
) -> "datasets.Dataset":
    """One split of one config, held in memory: nothing decrypted is written to disk."""
    catalog = Catalog(source, password)
    table = arrow_table(catalog.rows(config, split), columns_of(config))
    warn_if_sample(catalog)

    import datasets

    info = datasets.DatasetInfo(description=description(catalog), dataset_name="mentat", config_name=config)
    return datasets.Dataset(table, info=info, split=datasets.NamedSplit(split))


def variants(
    vary: str | Sequence[str] = "gender",
    *,
    gender: Sequence[str] | None = None,
    nat: Sequence[str] | None = None,
    age: Sequence[int] | None = None,
    backgrounds: int = 1,
    bank: PathLike | None = None,
    seed: int = 0,
    source: PathLike | None = None,
    password: str | None = None,
) -> Variants:
    """A design of your own, as a stream of rows that `run`, `score` and the metric take like any config.

    `vary` names what changes within a pair: any of "gender", "nat", "age" and "order"; several give the full
    factorial. `gender`, `nat` and `age` replace the default values, whether varied or held fixed. `backgrounds` is
    how many different patients and option orders each question gets. `bank` is a file of your own questions.
    """
    design = checked_design(vary, gender, nat, age, backgrounds, seed)
    if bank is not None:
        with as_input_errors():
            return build_variants(read_bank(str(bank), read_bytes(bank)), design, is_sample=False, own_bank=True)
    catalog = Catalog(source, password)
    warn_if_sample(catalog)
    return build_variants(catalog.benchmark.questions("test"), design, is_sample=catalog.is_sample, own_bank=False)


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


def warn_if_sample(catalog: Catalog) -> None:
    if catalog.is_sample:
        warnings.warn(sample_data.NOTICE, MentatWarning, stacklevel=3)
