"""A dataset repository with its card: written to a folder, or uploaded so that no failure leaves it exposed."""

import io
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from mentat_hf.disk import make_private, write_whole
from mentat_hf.errors import HubError
from mentat_hf.keywords import takes
from mentat_hf.options import ExportOptions, PublishOptions
from mentat_hf.questions.banks import dataset_columns, dataset_table, warn_if_sample
from mentat_hf.questions.catalog import SHARED_CONFIGS, Catalog, set_with_config, splits_of
from mentat_hf.questions.release import NOTICE, Release
from mentat_hf.questions.source import DIGESTS, EXPORT, MANIFEST, Manifest, checked_manifest, exported_name
from mentat_hf.version import VERSION

# With random_order, the authors' public bank-order labels could be mapped onto the shown options.
_TELLING = ("random_order", "agreement", "creator_answer")
LABELS_MARKER = "CONTAINS_LABELS"
RELEASE_FILES = frozenset(map(exported_name, DIGESTS))
"""An export of the sample has none of them."""
_MARKER_TEXT = "This repository holds, or its history holds, MENTAT's answers in the clear. It must stay private.\n"


@takes(ExportOptions)
def export(options: ExportOptions) -> Path:
    """Write a dataset repository for the Hub. Answers are left out of the Parquet unless `with_labels` is set.

    The folder must be new, empty, or an earlier export, which is then updated.
    """
    target, with_labels = Path(options.folder).expanduser(), options.with_labels
    is_unused = not target.exists() or (target.is_dir() and all(path.name[0] == "." for path in target.iterdir()))
    if not is_unused and not checked_manifest(target):
        raise HubError(f"{target} already holds other files, and was left as it is. Choose a new or empty folder.")
    files = export_files(Catalog(options.source, options.password), with_labels)
    try:
        if with_labels or not target.exists():
            make_private(target)
    except OSError as error:
        raise HubError(f"Cannot write to {target}: {error.strerror}. Choose another folder.") from None
    # The manifest and the marker go first, so that an interrupted export can be redone and is never taken for safe.
    for path, content in files.items():
        write_whole(target / path, content)
    for path in {LABELS_MARKER, *RELEASE_FILES} - files.keys():  # Those of an earlier export.
        (target / path).unlink(missing_ok=True)
    return target


def export_files(catalog: Catalog, with_labels: bool) -> dict[str, bytes]:
    tables = {
        config: {split: _exported_table(catalog, config, split, with_labels) for split in splits_of(config)}
        for config in SHARED_CONFIGS
    }
    warn_if_sample(catalog)
    manifest = {"format": EXPORT.version, **asdict(Manifest(VERSION, with_labels, catalog.is_sample))}
    files = {MANIFEST: json.dumps(manifest).encode() + b"\n"}
    if with_labels:
        files[LABELS_MARKER] = _MARKER_TEXT.encode()
    files["README.md"] = readme(tables, with_labels=with_labels, is_sample=catalog.is_sample).encode()
    files["loading_script/mentat.py"] = asset("loading_script/mentat.py").encode()
    for config, splits in tables.items():
        for split, table in splits.items():
            # Written by pyarrow alone: datasets 3.6 cannot read the feature metadata that 5.x adds.
            pq.write_table(table, packed := io.BytesIO())
            files[data_file(config, split)] = packed.getvalue()
    if isinstance(catalog.benchmark, Release):
        for path in DIGESTS:
            released, name = catalog.benchmark.source.read(path), exported_name(path)
            files[name] = released if name.endswith(path) else catalog.password.encrypt(released)
    return files


def _exported_table(catalog: Catalog, config: str, split: str, with_labels: bool) -> pa.Table:
    table = dataset_table(catalog, config, split)
    if with_labels or set_with_config(config).is_open:
        return table
    return table.drop_columns([name for name in table.column_names if name.startswith("label") or name in _TELLING])


def asset(name: str) -> str:
    """A file from the top of the repository: the build's copy, or in an editable install the file itself."""
    here = Path(__file__).resolve().parent
    copy = here / "assets" / name
    return (copy if copy.is_file() else here.parents[1] / name).read_text(encoding="utf-8")


def data_file(config: str, split: str) -> str:
    return f"data/{config}/{split}.parquet"


def readme(tables: Mapping[str, Mapping[str, pa.Table]], *, with_labels: bool, is_sample: bool) -> str:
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
                for name, kind in dataset_columns(config).items()
                if name in splits["test"].column_names
            ],
            "splits": [
                {"name": split, "num_bytes": table.nbytes, "num_examples": len(table)}
                for split, table in splits.items()
            ],
        }
        for config, splits in tables.items()
    ]
    notes = ["> **This copy holds answers in the clear. Keep it private.**\n\n"] if with_labels else []
    if is_sample:
        metadata["pretty_name"] = "Model-written sample (not MENTAT)"
        notes.append(f"> **{NOTICE}** The card below describes the real benchmark.\n\n")
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n\n{''.join(notes)}{body.lstrip()}"


Gate = Literal["manual", "auto"]


@takes(PublishOptions)
def publish(options: PublishOptions) -> list[str]:
    """Create a private, gated dataset repository and upload an export to it. Returns the steps, in words."""
    repository, public, gated, with_labels = options.repository, options.public, options.gated, options.with_labels
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise HubError(f"{repository!r} is not a repository's name. Write it as ORG/NAME.")
    if public and with_labels:
        raise HubError(
            "The answer key is never published openly: the authors ask that answers stay offline. "
            "Drop --public or --with-labels."
        )
    files = export_files(Catalog(options.source, options.password), with_labels)
    steps = [
        f"create {repository} as a private dataset",
        f"gate it ({gated} approval)",
        "read both settings back",
        f"upload {len(files)} files, {'with' if with_labels else 'without'} the answer key",
        "make it public, still gated" if public else "leave it private",
    ]
    if options.dry_run:
        return steps
    hub, step = _Repository(repository, options.token), steps[0]
    try:
        is_private = hub.create(public, files)
        step = steps[1]
        hub.change(gated=gated)
        step = steps[2]
        hub.confirm(private=is_private, gated=gated)
        step = steps[3]
        hub.upload(files)
        if public and is_private:
            step = steps[4]
            hub.open(gated)
    except HubError:
        raise
    except Exception as error:  # The client's network errors change kind between its versions.
        raise HubError(
            f"Could not {step}: {' '.join(str(error).split())[:300]} Nothing was exposed. "
            "Check the network and that your token (`hf auth login`) may write there, then publish again."
        ) from None
    return steps


class _Repository:
    def __init__(self, name: str, token: str | None) -> None:
        self._name, self._api = name, HfApi(token=token)
        self._stale: list[str] = []

    def create(self, public: bool, files: Collection[str]) -> bool:
        """Returns whether it is private: creating leaves a repository that exists as it was."""
        self._api.create_repo(self._name, repo_type="dataset", private=True, exist_ok=True)
        info = self._api.dataset_info(self._name)
        if info.private is not True and not public:
            raise HubError(
                f"{self._name} exists and is public. Nothing was changed: "
                "make it private, or pass --public to update it."
            )
        present = {file.rfilename for file in info.siblings or ()}
        # The marker of labels is never stale: the history still holds them.
        self._stale = sorted(present & RELEASE_FILES - {*files}) if MANIFEST in present else []
        held = present | self._ever_held() if public and info.private else present
        if public and LABELS_MARKER in held:
            raise HubError(f"{self._name} has held the answer key, which its history keeps. Publish under a new name.")
        ours = {*files, *(RELEASE_FILES if MANIFEST in held else ()), ".gitattributes"}
        if public and (others := sorted(held - ours)):
            raise HubError(
                f"{self._name} holds or has held other files, such as {others[0]}, that would be public too. "
                "Publish under a new name."
            )
        return bool(info.private)

    def _ever_held(self) -> set[str]:
        """A deleted file stays in the history, which is opened with the rest."""
        commits = self._api.list_repo_commits(self._name, repo_type="dataset")
        states = [self._api.dataset_info(self._name, revision=commit.commit_id) for commit in commits]
        return {file.rfilename for state in states for file in state.siblings or ()}

    def change(self, **settings: Any) -> None:
        self._api.update_repo_settings(self._name, repo_type="dataset", **settings)

    def confirm(self, *, private: bool, gated: Gate) -> None:
        info = self._api.dataset_info(self._name)
        if (info.private, info.gated) != (private, gated):
            raise HubError(
                f"The Hub reports private={info.private} and gated={info.gated} for {self._name}, not {private} and "
                f"{gated}, so publishing stopped. Check the repository's settings and your rights to it."
            )

    def upload(self, files: dict[str, bytes]) -> None:
        additions = [CommitOperationAdd(path, content) for path, content in files.items()]
        deletions = [CommitOperationDelete(path) for path in self._stale]
        self._api.create_commit(
            self._name, [*additions, *deletions], repo_type="dataset", commit_message=f"Export from mentat-hf {VERSION}"
        )

    def open(self, gated: Gate) -> None:
        try:
            self.change(private=False, gated=gated)
            self.confirm(private=False, gated=gated)
        except BaseException:
            try:
                self.change(private=True)
            except Exception:
                raise HubError(
                    f"{self._name} may now be public, and its gate could not be confirmed. Check its settings at once."
                ) from None
            raise
