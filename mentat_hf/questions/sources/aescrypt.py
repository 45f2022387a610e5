"""AES Crypt stream format 2, in memory."""

import hashlib
import hmac
import os

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from mentat_hf.errors import PasswordError, SourceError

_MAGIC = b"AES\x02\x00"
_BLOCK, _KEY, _MAC = 16, 32, 32
_STRETCH_ROUNDS = 8192
_MOST_EXTENSIONS = 100


def is_encrypted(data: bytes) -> bool:
    return data.startswith(b"AES") and data[3:4] in (b"\0", b"\1", b"\2", b"\3")


def decrypt(data: bytes, password: str, name: str) -> bytes:
    """Both MACs are checked. The format leaves the last block's length unsigned: only a digest can vouch for that."""

    def damaged(cause: str) -> SourceError:
        return SourceError(f"{name} is damaged: {cause}. Get a fresh copy.")

    if is_encrypted(data) and not data.startswith(_MAGIC[:-1]):
        raise SourceError(
            f"{name} is in AES Crypt format {data[3]}, and only format 2 is read. Decrypt it with the AES Crypt "
            "program and give the plain file, or encrypt that again with pyAesCrypt, which writes format 2."
        )
    if not data.startswith(_MAGIC[:-1]):
        raise damaged("it is not an AES Crypt file")
    position = len(_MAGIC)
    for _ in range(_MOST_EXTENSIONS):
        size = int.from_bytes(data[position : position + 2], "big")
        position += 2 + size
        if not size:
            break
    keys_end = position + _BLOCK + _BLOCK + _KEY
    body = data[keys_end + _MAC : -_MAC - 1]
    if len(data) < keys_end + _MAC + 1 + _MAC or len(body) % _BLOCK:
        raise damaged("it is cut off")

    outer_iv, wrapped = data[position : position + _BLOCK], data[position + _BLOCK : keys_end]
    outer_key = _stretch(password, outer_iv)
    if not hmac.compare_digest(_mac(outer_key, wrapped), data[keys_end : keys_end + _MAC]):
        raise PasswordError(f"The password is wrong for {name}.")
    secrets = _cipher(outer_key, outer_iv).decryptor().update(wrapped)
    iv, key = secrets[:_BLOCK], secrets[_BLOCK:]
    last_block = data[-_MAC - 1]
    if not hmac.compare_digest(_mac(key, body), data[-_MAC:]) or last_block >= _BLOCK:
        raise damaged("its content does not match its checksum")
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


def _cipher(key: bytes, iv: bytes) -> Cipher[modes.CBC]:
    return Cipher(algorithms.AES(key), modes.CBC(iv))


def _mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")
