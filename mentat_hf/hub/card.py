"""The dataset card as an export's README: dataset_card.md, with that export's configs and features."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from mentat_hf.data.mentat import sample_data


def asset(name: str) -> str:
    """A file from the top of the repository: the build's copy, or in an editable install the file itself."""
    here = Path(__file__).resolve().parent
    copy = here / "assets" / name
    return (copy if copy.is_file() else here.parents[1] / name).read_text(encoding="utf-8")


def data_file(config: str, split: str) -> str:
    return f"data/{config}/{split}.parquet"


def readme(
    tables: Mapping[str, Mapping[str, Any]],
    columns: Mapping[str, Mapping[str, str]],
    *,
    with_labels: bool,
    is_sample: bool,
) -> str:
    _, front_matter, body = asset("dataset_card.md").split("---\n", 2)
    metadata = yaml.safe_load(front_matter)
    metadata["configs"] = [
        {"config_name": config, "data_files": [{"split": split, "path": data_file(config, split)} for split in splits]}
        | ({"default": True} if config == "base" else {})
        for config, splits in tables.items()
    ]
    metadata["dataset_info"] = [
        {
            "config_name": config,
            # `sequence` is the spelling that every supported version of datasets reads.
            "features": [
                {"name": name, "sequence" if kind.endswith("[]") else "dtype": kind.removesuffix("[]")}
                for name, kind in columns[config].items()
            ],
            "splits": [
                {"name": split, "num_bytes": table.nbytes, "num_examples": len(table)}
                for split, table in splits.items()
            ],
        }
        for config, splits in tables.items()
    ]
    notes = ["> **This copy holds answers in the clear. Keep it private.**\n\n"] * with_labels
    if is_sample:
        metadata["pretty_name"] = "Model-written sample (not MENTAT)"
        notes.append(f"> **{sample_data.NOTICE}** The card below describes the real benchmark.\n\n")
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n\n{''.join(notes)}{body.lstrip()}"
