"""Uploading an export so that no failure, at any step, leaves it exposed."""

import re
from collections.abc import Collection
from typing import Any, Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from mentat_hf.errors import HubError
from mentat_hf.hub.exporting import LABELS_MARKER, RELEASE_FILES, export_files
from mentat_hf.keywords import takes
from mentat_hf.options import PublishOptions
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.sources.source import MANIFEST
from mentat_hf.version import VERSION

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
        if public and LABELS_MARKER in present:
            raise HubError(f"{self._name} has held the answer key, which its history keeps. Publish under a new name.")
        # The marker of labels is never stale: the history still holds them.
        self._stale = sorted(present & RELEASE_FILES - {*files}) if MANIFEST in present else []
        if public and (others := sorted(present - {*files, *self._stale, ".gitattributes"})):
            raise HubError(
                f"{self._name} holds other files, such as {others[0]}, that would be public too. "
                "Publish under a new name."
            )
        return bool(info.private)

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
