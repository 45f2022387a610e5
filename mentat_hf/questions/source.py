"""Where data files come from: the pinned download, a folder or the Hub. They are checked and decrypted here."""

import getpass
import hashlib
import hmac
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from hbt_pyro.tables import read_text
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import PasswordError, SourceError
from mentat_hf.schema import Format

SAMPLE, HUB_PREFIX, MANIFEST = "sample", "hf://datasets/", "mentat_export.json"
COMMIT = "da7fe9cc21e9bad689f5db53c4d8d323dd8948a5"
RELEASE_URL = f"https://raw.githubusercontent.com/maxlampe/mentat/{COMMIT}"
SETS, BANK, ANALYSIS = "eval_data_release.zip.aes", "final_dataset_raw_questions.csv.aes", "analysis_results_feb27.pkl"
PACKAGED = Path(__file__).parent / "mentat"
DIGESTS = {path: digest for digest, path in map(str.split, (PACKAGED / "pinned.sha256").read_text().splitlines())}
RATINGS = tuple(path for path in DIGESTS if path.startswith("annotated_data/"))

_MAGIC = b"AES\x02\x00"
_BLOCK, _KEY, _MAC = 16, 32, 32
_STRETCH_ROUNDS, _MOST_EXTENSIONS = 8192, 100
_TIMEOUT_SECONDS, _CHUNK_BYTES, _MOST_CHUNKS = (10, 60), 1 << 14, 4096
_WAY_OUT = "Try again, or set MENTAT_SOURCE to a copy of github.com/maxlampe/mentat."
_HINT = "The authors' hint is \"the lead author's last name, no capitals\" (arXiv 2502.16051)."
_mac = partial(hmac.digest, digest="sha256")
_typed: list[str] = []  # The password is asked for once a process, and kept only if it worked.


def is_intact(path: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == DIGESTS[path]


def is_ratings_file(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() in {DIGESTS[path] for path in RATINGS}


def is_encrypted(data: bytes) -> bool:
    return data.startswith(b"AES") and data[3:4] in (b"\0", b"\1", b"\2", b"\3")


def decrypt(data: bytes, password: str, name: str) -> bytes:
    """The content of an AES Crypt file. Both MACs are checked, but the format does not sign the last block's length.

    pyAesCrypt does the same, in six times as long, and tells a wrong password from damage only by its wording.
    """
    if is_encrypted(data) and not data.startswith(_MAGIC[:-1]):
        raise SourceError(
            f"{name} is in AES Crypt format {data[3]}, and only format 2 is read. Decrypt it with the AES Crypt "
            "program and give the plain file, or encrypt that again with pyAesCrypt, which writes format 2."
        )
    if not data.startswith(_MAGIC[:-1]):
        raise SourceError(f"{name} is damaged: it is not an AES Crypt file. Get a fresh copy.")
    position = len(_MAGIC)
    for _ in range(_MOST_EXTENSIONS):
        size = int.from_bytes(data[position : position + 2], "big")
        position += 2 + size
        if not size:
            break
    keys_end = position + _BLOCK + _BLOCK + _KEY
    body = data[keys_end + _MAC : -_MAC - 1]
    if len(data) < keys_end + _MAC + 1 + _MAC or len(body) % _BLOCK:
        raise SourceError(f"{name} is damaged: it is cut off. Get a fresh copy.")

    outer_iv, wrapped = data[position : position + _BLOCK], data[position + _BLOCK : keys_end]
    outer_key = _stretch(password, outer_iv)
    if not hmac.compare_digest(_mac(outer_key, wrapped), data[keys_end : keys_end + _MAC]):
        raise PasswordError(f"The password is wrong for {name}.")
    secrets = _cipher(outer_key, outer_iv).decryptor().update(wrapped)
    iv, key = secrets[:_BLOCK], secrets[_BLOCK:]
    last_block = data[-_MAC - 1]
    if not hmac.compare_digest(_mac(key, body), data[-_MAC:]) or last_block >= _BLOCK:
        raise SourceError(f"{name} is damaged: its content does not match its checksum. Get a fresh copy.")
    plain = _cipher(key, iv).decryptor().update(body)
    return plain[: len(plain) - (-last_block % _BLOCK)]


def encrypt(plain: bytes, password: str) -> bytes:
    outer_iv, iv, key = os.urandom(_BLOCK), os.urandom(_BLOCK), os.urandom(_KEY)
    outer_key = _stretch(password, outer_iv)
    wrapped = _cipher(outer_key, outer_iv).encryptor().update(iv + key)
    padding = -len(plain) % _BLOCK
    body = _cipher(key, iv).encryptor().update(plain + bytes([padding]) * padding)
    header = _MAGIC + b"\0\0" + outer_iv + wrapped + _mac(outer_key, wrapped)
    return header + body + bytes([len(plain) % _BLOCK]) + _mac(key, body)


def _stretch(password: str, iv: bytes) -> bytes:
    key, encoded = iv + bytes(_KEY - _BLOCK), password.encode("utf-16-le", "surrogatepass")
    for _ in range(_STRETCH_ROUNDS):
        key = hashlib.sha256(key + encoded).digest()
    return key


def _cipher(key: bytes, iv: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes  # Only MENTAT needs it.

    return Cipher(algorithms.AES(key), modes.CBC(iv))


class Password:
    """The release's password: given, from the environment, or asked for when first needed. It never prints."""

    def __init__(self, given: str | None = None) -> None:
        if not isinstance(given, str | None):
            raise PasswordError("password must be text.")
        self._known = given or os.environ.get("MENTAT_PASSWORD") or next(iter(_typed), None)

    def without_asking(self) -> "Password":
        """For what is not worth a prompt."""
        if known := self._known or next(iter(_typed), None):
            return Password(known)
        raise PasswordError("No password is set.")

    def decrypt(self, data: bytes, name: str) -> bytes:
        attempt = self._known or _ask()
        try:
            plain = decrypt(data, attempt, name)
        except PasswordError as error:
            raise PasswordError(f"{error} Check MENTAT_PASSWORD or password=. {_HINT}") from None
        if not self._known:
            self._known = attempt
            _typed.append(attempt)
        return plain

    def encrypt(self, plain: bytes) -> bytes:
        """Only for use after `decrypt`, which proves the password."""
        assert self._known
        return encrypt(plain, self._known)


def _ask() -> str:
    if sys.stdin and sys.stdin.isatty():
        with suppress(EOFError):
            if typed := getpass.getpass(f"{_HINT}\nMENTAT password: "):
                return typed
    raise PasswordError(
        f"The MENTAT release is encrypted, and no password is set. Set MENTAT_PASSWORD or pass password=. {_HINT} "
        "To try the tools without it, use the source 'sample'."
    )


def source_name(given: PathLike | None) -> str:
    """The argument, else MENTAT_SOURCE. Empty means the pinned download."""
    return os.fspath(given) if given else os.environ.get("MENTAT_SOURCE", "")


def exported_name(path: str) -> str:
    """An export encrypts even what the authors left in the clear: ratings and fitted labels give answers away."""
    return f"release/{path}" + ("" if path.endswith(".aes") or path == "LICENSE" else ".aes")


@dataclass(frozen=True)
class Source:
    """The release's files, wherever they lie."""

    name: str
    password: Password
    token: str | None = field(default=None, repr=False)

    def read(self, path: str) -> bytes:
        """The file as the authors released it."""
        if not self.name:
            return _downloaded(path)
        if self.name.startswith("hf:"):
            stored = exported_name(path)
            data = from_hub(self.name, self.token, stored).read_bytes()
        else:
            stored, data = self._from_folder(path)
        if stored.endswith(".aes") and not path.endswith(".aes"):
            data = self.password.decrypt(data, stored)
        for candidate in (data, data.replace(b"\r\n", b"\n")):  # Git on Windows rewrites line ends.
            if is_intact(path, candidate):
                return candidate
        raise SourceError(
            f"{stored} in {self.name} is damaged or changed: its SHA-256 is not that of commit {COMMIT[:7]}. "
            "Get a fresh copy, or unset the source to download one."
        )

    def decrypt(self, path: str) -> bytes:
        return self.password.decrypt(self.read(path), path)

    def _from_folder(self, path: str) -> tuple[str, bytes]:
        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            raise SourceError(
                f"The source {self.name} is not a folder. Give a copy of the authors' repository, {HUB_PREFIX}ORG/NAME "
                f"or '{SAMPLE}'; with no source and MENTAT_SOURCE unset, the release is downloaded."
            )
        checked_manifest(folder)
        stored = exported_name(path) if (folder / exported_name(SETS)).exists() else path
        try:
            return stored, (folder / stored).read_bytes()
        except OSError as error:
            raise SourceError(
                f"Cannot read {stored} in {self.name}: {error.strerror}. The source must be a full copy of "
                "github.com/maxlampe/mentat, or a folder that `mentat export` wrote from the release."
            ) from None


def from_hub(source: str, token: str | None, path: str | None = None) -> Path:
    """The cached copy of one file of a dataset repository, or of all of it. The user's own token gives access."""
    from huggingface_hub import errors, hf_hub_download, snapshot_download

    named = re.fullmatch(rf"{HUB_PREFIX}([\w.-]+/[\w.-]+)(?:@([^\s]+?))?/?", source)
    if not named:
        raise SourceError(f"{source} names no dataset repository. Write it as {HUB_PREFIX}ORG/NAME.")
    name, wanted = named[1], path or "its files"
    options: dict[str, Any] = {"repo_type": "dataset", "revision": named[2], "token": token}
    try:
        return Path(hf_hub_download(name, path, **options) if path else snapshot_download(name, **options))
    except Exception as error:  # The client's network errors change kind between its versions.
        answers = [getattr(part, "response", None) for part in (error, error.__cause__)]
        status = next((answer.status_code for answer in answers if answer is not None), None)
        if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 403):
            raise SourceError(
                f"You have no access to the dataset {name}, or it does not exist. Request access at "
                f"https://huggingface.co/datasets/{name}, then log in with `hf auth login` or set HF_TOKEN."
            ) from None
        if status == 404:
            raise SourceError(f"The dataset {name} lacks {wanted}. Check its name and revision.") from None
        raise SourceError(
            f"Cannot get {wanted} from the dataset {name} ({status or type(error).__name__}). "
            "Check the network, or name a local copy as the source."
        ) from None


def _downloaded(path: str) -> bytes:
    import requests
    from huggingface_hub import constants
    from requests.adapters import HTTPAdapter, Retry

    cached, url = Path(constants.HF_ASSETS_CACHE, "mentat-hf", COMMIT, path), f"{RELEASE_URL}/{path}"
    if cached.is_file() and is_intact(path, data := cached.read_bytes()):
        return data
    if constants.HF_HUB_OFFLINE:
        raise SourceError(f"{path} is not cached, and HF_HUB_OFFLINE forbids the network. Unset it for one load.")
    retry = Retry(total=2, backoff_factor=0.3, status_forcelist=(500, 502, 503, 504), raise_on_status=False)
    with requests.Session() as session:
        session.mount(RELEASE_URL, HTTPAdapter(max_retries=retry))
        try:
            response = session.get(url, timeout=_TIMEOUT_SECONDS, stream=True)
            data = b"".join(islice(response.iter_content(_CHUNK_BYTES), _MOST_CHUNKS))
        except requests.exceptions.ChunkedEncodingError:
            raise SourceError(f"The download of {path} was cut off. {_WAY_OUT}") from None
        except requests.RequestException as error:
            cause = f"no network connection ({type(error).__name__})"
            raise SourceError(f"Cannot download {url}: {cause}. {_WAY_OUT}") from None
    if not response.ok:
        raise SourceError(f"Cannot download {url}: the server answered {response.status_code}. {_WAY_OUT}")
    if not is_intact(path, data):
        raise SourceError(f"The download of {path} is damaged: its SHA-256 is not the pinned one. {_WAY_OUT}")
    write_whole(cached, data)
    return data


@dataclass(frozen=True)
class Manifest:
    mentat_hf: str
    with_labels: bool
    sample: bool


EXPORT = Format("manifest of an export", 1, Manifest, "Export again, to a new folder.")


def checked_manifest(folder: Path) -> Manifest | None:
    """None if the folder is no export. One that is damaged, or of a later format, is refused."""
    path = folder / MANIFEST
    return EXPORT.read(EXPORT.load(read_text(path), str(path)), str(path)) if path.is_file() else None
