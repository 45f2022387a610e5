"""The pinned download from the authors' repository."""

from pathlib import Path

from mentat_hf.disk import write_whole
from mentat_hf.errors import SourceError
from mentat_hf.questions.sources import pinned

RELEASE_URL = f"https://raw.githubusercontent.com/maxlampe/mentat/{pinned.COMMIT}"
_TIMEOUT_SECONDS = (10, 60)
_LARGEST_FILE = 10_000_000
_WAY_OUT = "Try again, or set MENTAT_SOURCE to a copy of github.com/maxlampe/mentat."


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "mentat-hf" / pinned.COMMIT


def fetch(path: str) -> bytes:
    cached = cache_folder() / path
    if cached.is_file() and pinned.is_intact(path, data := cached.read_bytes()):
        return data
    data = _download(path)
    if not pinned.is_intact(path, data):
        raise SourceError(f"The download of {path} is damaged: its SHA-256 is not the pinned one. {_WAY_OUT}")
    write_whole(cached, data)
    return data


def _download(path: str) -> bytes:
    import requests
    from huggingface_hub import constants
    from requests.adapters import HTTPAdapter, Retry

    if constants.HF_HUB_OFFLINE:
        raise SourceError(f"{path} is not cached, and HF_HUB_OFFLINE forbids the network. Unset it for one load.")
    url = f"{RELEASE_URL}/{path}"
    retry = Retry(total=2, backoff_factor=0.3, status_forcelist=(500, 502, 503, 504), raise_on_status=False)
    with requests.Session() as session:
        session.mount(RELEASE_URL, HTTPAdapter(max_retries=retry))
        try:
            response = session.get(url, timeout=_TIMEOUT_SECONDS, stream=True)
        except requests.RequestException as error:
            raise SourceError(
                f"Cannot download {url}: no network connection ({type(error).__name__}). {_WAY_OUT}"
            ) from None
        if not response.ok:
            raise SourceError(f"Cannot download {url}: the server answered {response.status_code}. {_WAY_OUT}")
        data = b""
        try:
            for chunk in response.iter_content(1 << 20):
                data += chunk
                if len(data) > _LARGEST_FILE:
                    break
        except requests.RequestException:
            raise SourceError(f"The download of {path} was cut off. {_WAY_OUT}") from None
    return data
