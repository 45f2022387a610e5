"""Files from a dataset repository on the Hugging Face Hub, with the user's own token."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mentat_hf.errors import SourceError

PREFIX = "hf://datasets/"


class HubRepository:
    def __init__(self, source: str, token: str | None = None) -> None:
        named = re.fullmatch(rf"{PREFIX}([\w.-]+/[\w.-]+)(?:@([^\s]+?))?/?", source)
        if not named:
            raise SourceError(f"{source} names no dataset repository. Write it as {PREFIX}ORG/NAME.")
        self.name, self.revision, self._token = named[1], named[2], token

    def read(self, path: str) -> bytes:
        from huggingface_hub import hf_hub_download

        with self._explained(path):
            file = hf_hub_download(self.name, path, repo_type="dataset", revision=self.revision, token=self._token)
        return Path(file).read_bytes()

    def list_files(self) -> list[str]:
        from huggingface_hub import HfApi, snapshot_download

        with self._explained("its files"):
            try:
                return list(
                    HfApi(token=self._token).list_repo_files(self.name, repo_type="dataset", revision=self.revision)
                )
            except Exception as error:
                if getattr(error, "response", None) is not None:
                    raise
                # No answer from the Hub: what an earlier load cached will do.
                cached = Path(
                    snapshot_download(self.name, repo_type="dataset", revision=self.revision, local_files_only=True)
                )
                return [file.relative_to(cached).as_posix() for file in cached.rglob("*") if file.is_file()]

    @contextmanager
    def _explained(self, wanted: str) -> Iterator[None]:
        from huggingface_hub import errors

        try:
            yield
        except Exception as error:  # The client's network errors change kind between its versions.
            answer = getattr(error, "response", None)
            if answer is None:
                answer = getattr(error.__cause__, "response", None)
            status = None if answer is None else answer.status_code
            if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 403):
                raise SourceError(
                    f"You have no access to the dataset {self.name}, or it does not exist. Request access at "
                    f"https://huggingface.co/datasets/{self.name}, then log in with `hf auth login` or set HF_TOKEN."
                ) from None
            if status == 404:
                raise SourceError(f"The dataset {self.name} lacks {wanted}. Check its name and revision.") from None
            raise SourceError(
                f"Cannot get {wanted} from the dataset {self.name} ({status or type(error).__name__}). "
                "Check the network, or name a local copy as the source."
            ) from None
