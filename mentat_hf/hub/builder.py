"""The `datasets` builder behind load_dataset("mentat") and the loading script."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import datasets

from mentat_hf.digests import digest
from mentat_hf.disk import make_private
from mentat_hf.errors import InputError
from mentat_hf.questions.banks import arrow_table, description, warn_if_sample
from mentat_hf.questions.catalog import CONFIGS, Catalog, columns_of, splits_of
from mentat_hf.version import VERSION


class Mentat(datasets.GeneratorBasedBuilder):
    """Takes `source=` and `password=` itself: as config arguments they would end up in cache paths."""

    BUILDER_CONFIGS: ClassVar = [datasets.BuilderConfig(name=name, version=VERSION) for name in CONFIGS]
    DEFAULT_CONFIG_NAME = "base"

    def __init__(
        self,
        *,
        config_name: str | None = None,
        cache_dir: str | None = None,
        source: str | None = None,
        password: str | None = None,
        **options: Any,
    ) -> None:
        if options.get("data_dir") or options.get("data_files"):
            raise InputError("Name where the data lies with source=, not data_dir= or data_files=.")
        config = config_name or self.DEFAULT_CONFIG_NAME
        token = options.get("token")
        catalog = Catalog(source, password, token if isinstance(token, str) else None)
        # Read before any cache is touched: errors keep their own message, and a warm cache still needs the password.
        self._rows = {split: catalog.rows(config, split) for split in splits_of(config)}
        self._description = description(catalog)
        warn_if_sample(catalog)
        # One private folder for each user, since a cache may be shared.
        owner = os.getuid() if hasattr(os, "getuid") else "user"
        private = Path(cache_dir or datasets.config.HF_DATASETS_CACHE).expanduser() / f"mentat-private-{owner}"
        make_private(private)
        # The rows' own digest covers the data and all the code that shapes it.
        # datasets 3.6 cannot read a cache that 4 or 5 wrote.
        options |= {"hash": digest([self._rows, datasets.__version__]), "dataset_name": "mentat"}
        super().__init__(config_name=config, cache_dir=str(private), **options)

    def download_and_prepare(self, *args: Any, **options: Any) -> None:
        super().download_and_prepare(*args, **options)
        for file in Path(self.cache_dir).glob("*.arrow"):
            file.chmod(0o600)

    def _info(self) -> datasets.DatasetInfo:
        features = datasets.Features.from_arrow_schema(arrow_table([], columns_of(self.config.name)).schema)
        return datasets.DatasetInfo(description=self._description, features=features)

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(datasets.NamedSplit(split), gen_kwargs={"split": split}) for split in self._rows
        ]

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, row in enumerate(self._rows[split]):
            yield key, {column: row[column] for column in columns_of(self.config.name)}
