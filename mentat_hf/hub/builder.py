"""The `datasets` builder behind load_dataset("mentat") and the loading script."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import datasets
import pyarrow as pa

from mentat_hf.disk import make_private
from mentat_hf.errors import InputError
from mentat_hf.questions.banks import dataset_info, dataset_table, warn_if_sample
from mentat_hf.questions.catalog import CONFIGS, Catalog, splits_of
from mentat_hf.questions.source import source_name
from mentat_hf.version import VERSION


class Mentat(datasets.ArrowBasedBuilder):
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
        export: str | None = None,
        **options: Any,
    ) -> None:
        """`export` is a folder to read if no source is named."""
        if options.get("data_dir") or options.get("data_files"):
            raise InputError("Name where the data lies with source=, not data_dir= or data_files=.")
        config, token = config_name or self.DEFAULT_CONFIG_NAME, options.get("token")
        self._splits = splits_of(config)
        self._catalog = Catalog(source_name(source) or export, password, token if isinstance(token, str) else None)
        # One private folder for each user, since a cache may be shared.
        owner = os.getuid() if hasattr(os, "getuid") else "user"
        private = Path(cache_dir or datasets.config.HF_DATASETS_CACHE).expanduser() / f"mentat-private-{owner}"
        make_private(private)
        super().__init__(config_name=config, cache_dir=str(private), **options | {"dataset_name": "mentat"})

    def download_and_prepare(self, output_dir: str | None = None, **options: Any) -> None:
        # The rows' own digest covers the data and all the code that shapes it, and a warm cache still needs the
        # password. datasets 3.6 cannot read a cache that 4 or 5 wrote.
        self._read()
        content = hashlib.sha256(f"{datasets.__version__} {self.info.features}".encode())
        for table in self._tables.values():
            for batch in table.to_batches():
                content.update(batch.serialize())
        self.hash = content.hexdigest()[:16]
        folder = output_dir or f"{self.cache_dir}-{self.hash}"
        super().download_and_prepare(folder, **options)
        for file in Path(folder).glob("*.arrow"):
            file.chmod(0o600)

    def as_streaming_dataset(self, *arguments: Any, **options: Any) -> Any:
        self._read()
        return super().as_streaming_dataset(*arguments, **options)

    def _read(self) -> None:
        """Only once rows are wanted, and outside the library's code, so that errors keep their own message."""
        self._tables = {split: dataset_table(self._catalog, self.config.name, split) for split in self._splits}
        warn_if_sample(self._catalog, config=self.config.name)

    def _info(self) -> datasets.DatasetInfo:
        return dataset_info(self._catalog, self.config.name)

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(datasets.NamedSplit(name), gen_kwargs={"split": name}) for name in self._splits]

    def _generate_tables(self, split: str) -> Iterator[tuple[int, pa.Table]]:
        yield 0, self._tables[split]
