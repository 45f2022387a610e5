import io
from functools import cache

import pyAesCrypt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mentat_hf import MentatError, PasswordError, SourceError
from mentat_hf.questions import source
from mentat_hf.questions.source import decrypt, encrypt

PLAIN = bytes(range(37))
SEALED = encrypt(PLAIN, "pässword")


@pytest.mark.parametrize("size", [0, 1, 15, 16, 17, 4096])
@pytest.mark.slow
def test_agrees_with_pyaescrypt_in_both_directions(size):
    plain, theirs, opened = (b"x9" * size)[:size], io.BytesIO(), io.BytesIO()
    pyAesCrypt.encryptStream(io.BytesIO(plain), theirs, "pässword")
    assert decrypt(theirs.getvalue(), "pässword", "f") == plain
    pyAesCrypt.decryptStream(io.BytesIO(encrypt(plain, "pässword")), opened, "pässword")
    assert opened.getvalue() == plain


def test_a_wrong_password_is_told_from_damage():
    with pytest.raises(PasswordError):
        decrypt(SEALED, "other", "f")
    with pytest.raises(SourceError, match="checksum"):
        decrypt(SEALED[:-40] + bytes([SEALED[-40] ^ 1]) + SEALED[-39:], "pässword", "f")
    with pytest.raises(SourceError, match="cut off"):
        decrypt(SEALED[:-5], "pässword", "f")


@pytest.mark.slow
def test_every_signed_byte_is_checked(monkeypatch):
    monkeypatch.setattr(source, "_stretch", cache(source._stretch))
    reserved, last_block_length = 4, len(SEALED) - 33
    for at in set(range(len(SEALED))) - {reserved, last_block_length}:
        with pytest.raises(MentatError):
            decrypt(SEALED[:at] + bytes([SEALED[at] ^ 1]) + SEALED[at + 1 :], "pässword", "f")


@settings(max_examples=40)
@given(st.integers(0, len(SEALED) - 1), st.binary(max_size=200), st.text(max_size=5))
@pytest.mark.slow
def test_any_other_input_is_a_mentat_error(kept, tail, password):
    with pytest.raises(MentatError):
        decrypt(SEALED[:kept] + tail, password, "f")


@pytest.mark.parametrize("version", [0, 1, 3])
def test_another_format_is_named_and_not_called_damaged(version):
    with pytest.raises(SourceError, match=f"^f is in AES Crypt format {version}, .* Decrypt it"):
        decrypt(b"AES" + bytes([version]) + SEALED[4:], "pässword", "f")
