import socket

import pytest
from huggingface_hub import constants

import mentat_hf
from mentat_hf.questions import source as download
from tests.conftest import RELEASE_FOLDER
from tests.stand_ins import serving

pytestmark = pytest.mark.release


@pytest.fixture
def cached_files(monkeypatch, tmp_path):
    monkeypatch.delenv("MENTAT_SOURCE")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return lambda: [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def released(call):
    return (RELEASE_FOLDER / call.path.lstrip("/")).read_bytes()


def test_downloads_once_and_then_works_offline(cached_files, monkeypatch):
    asked = []
    with serving(lambda call: asked.append(call.path) or (200, released(call))) as address:
        monkeypatch.setattr(download, "RELEASE_URL", address)
        first = mentat_hf.load("gender_paired")
        mentat_hf.load("gender_paired")
        assert len(asked) == len(set(asked)) == len(cached_files()) == 2
        cached_files()[0].write_bytes(b"rotten")
        assert mentat_hf.load("gender_paired")["id"][:] == first["id"][:]
        assert len(asked) == 3
    assert len(mentat_hf.load("nat_paired")) == 894


@pytest.mark.parametrize(
    ("respond", "phrase"),
    [
        (lambda call: (200, released(call)[:1000], {"Content-Length": len(released(call))}), "cut off"),
        (lambda call: (200, released(call)[::-1]), "SHA-256"),
        (lambda call: (404, b""), "404"),
        (lambda call: (503, b""), "503"),
    ],
)
def test_a_bad_reply_leaves_nothing_cached(cached_files, monkeypatch, respond, phrase):
    with serving(respond) as address:
        monkeypatch.setattr(download, "RELEASE_URL", address)
        with pytest.raises(mentat_hf.SourceError, match=phrase):
            mentat_hf.load()
    assert cached_files() == []


def test_no_network_names_the_way_out(cached_files, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setattr(download, "RELEASE_URL", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(mentat_hf.SourceError, match=r"no network.*MENTAT_SOURCE"):
            mentat_hf.load()
    assert cached_files() == []
