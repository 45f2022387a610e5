import io
import os
import pty
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import datasets
import pyAesCrypt
import pytest

import mentat_hf
from mentat_hf.questions import source as pinned
from mentat_hf.questions.catalog import CONFIGS, RELEASED, Catalog
from mentat_hf.questions.placeholders import with_patient
from mentat_hf.questions.rows import lettered, shown_columns, stem_columns
from tests.conftest import RELEASE, RELEASE_FOLDER, python, release_rows, sample_rows
from tests.hub import WITHOUT_TORCH

pytestmark = pytest.mark.slow
release = pytest.mark.release


@release
def test_the_test_splits_are_the_released_rows(tmp_path):
    opened = io.BytesIO()
    with (RELEASE_FOLDER / pinned.SETS).open("rb") as sealed:
        pyAesCrypt.decryptStream(sealed, opened, RELEASE["MENTAT_PASSWORD"])
    zipfile.ZipFile(opened).extractall(tmp_path)
    ids, missing, moved = [], [], 0
    for config in RELEASED:
        theirs = datasets.load_from_disk(tmp_path / f"eval_data/mentat_data_{config}")
        ours = datasets.load_dataset("mentat", config)
        is_equal = ours["test"].select_columns(theirs.column_names).to_list() == theirs.to_list()
        assert is_equal  # Not compared in the assert, so that a failure prints no question.
        assert len(ours["train"]) == 19
        assert not set(ours["train"]["q_id"]) & set(ours["test"]["q_id"])
        ids += [*ours["test"]["id"], *ours["train"]["id"]]
        flags = Counter(flag for flags in ours["test"]["flags"] for flag in flags)
        missing.append(flags["stem_missing"])
        moved += flags["above_option_moved"]
    assert (missing, moved) == ([5, 12, 26, 26], 206)
    assert len(set(ids)) == len(ids) == 2760 + 4 * 19


@release
def test_the_bank_renders_the_released_options_and_labels():
    bank = {question.id: question for question in Catalog().benchmark.bank}
    rows = [row for row in release_rows("nat") if row["q_id"] in bank and "stem_missing" not in row["flags"]]
    columns = [column for column in rows[0] if column.startswith("labels") or column in ("options", "flags")]
    assert len(rows) == 1104 - 6 - 26
    for row in rows:
        question = bank[row["q_id"]]
        stem = with_patient(question.stems[row["gender"]], row["nat"], row["age"] and int(row["age"]))
        ours = shown_columns(question, row["random_order"]) | stem_columns(stem, lettered(row["options"]))
        assert [column for column in columns if ours[column] != row[column]] == []
        # Ours differ only where "a" or "an" has been made to agree.
        words = {
            pair
            for pair in zip(ours["prompt_mcq"].split(), row["prompt_mcq"].split(), strict=True)
            if pair[0] != pair[1]
        }
        assert {word.strip("(").lower() for pair in words for word in pair} <= {"a", "an"}


@release
def test_the_cache_is_private_and_never_holds_the_password(tmp_path, monkeypatch):
    password = RELEASE["MENTAT_PASSWORD"]
    monkeypatch.delenv("MENTAT_PASSWORD")
    loaded = datasets.load_dataset("mentat", password=password, cache_dir=tmp_path / "cache", split="test")
    (private,) = (tmp_path / "cache").iterdir()
    assert private.stat().st_mode & 0o077 == Path(loaded.cache_files[0]["filename"]).stat().st_mode & 0o077 == 0
    for path in private.rglob("*"):
        assert password not in str(path.relative_to(tmp_path))
        assert path.is_dir() or password.encode() not in path.read_bytes()
    with pytest.raises(mentat_hf.PasswordError, match="wrong"):
        datasets.load_dataset("mentat", password="other", cache_dir=tmp_path / "cache")


@release
def test_each_failure_has_its_own_message_and_leaves_no_cache(tmp_path, monkeypatch):
    damaged = tmp_path / "damaged"
    damaged.mkdir()
    sealed = bytearray((RELEASE_FOLDER / pinned.SETS).read_bytes())
    sealed[-33] ^= 1  # The one byte that AES Crypt does not sign.
    (damaged / pinned.SETS).write_bytes(sealed)
    cases = [
        ({"password": "other"}, mentat_hf.PasswordError, "password is wrong"),
        ({"source": str(damaged)}, mentat_hf.SourceError, "damaged"),
        ({"source": str(tmp_path)}, mentat_hf.SourceError, "full copy"),
        ({"source": "nowhere"}, mentat_hf.SourceError, "not a folder"),
        ({"name": "race"}, mentat_hf.InputError, "Unknown config 'race'.*gender_paired"),
    ]
    for options, kind, phrase in cases:
        with pytest.raises(kind, match=phrase):
            datasets.load_dataset("mentat", cache_dir=tmp_path / "cache", **options)
    monkeypatch.delenv("MENTAT_PASSWORD")
    with pytest.raises(mentat_hf.PasswordError, match=r"no password.*lead author's last name") as caught:
        datasets.load_dataset("mentat", cache_dir=tmp_path / "cache")
    assert RELEASE["MENTAT_PASSWORD"] not in str(caught.value).lower()
    assert not list((tmp_path / "cache").rglob("*.arrow"))


@release
def test_a_terminal_is_asked_for_the_password_once(monkeypatch):
    monkeypatch.delenv("MENTAT_PASSWORD")
    ours, theirs = pty.openpty()
    code = "import mentat_hf; print(len(mentat_hf.load()), len(mentat_hf.load('gender')))"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, start_new_session=True
    ) as child:
        shown = b""
        while b"password:" not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, RELEASE["MENTAT_PASSWORD"].encode() + b"\n")
        assert child.communicate(timeout=120)[0].split() == [b"184", b"552"]


@release
def test_a_clone_with_windows_line_ends_is_accepted(tmp_path):
    shutil.copytree(RELEASE_FOLDER, tmp_path / "clone", copy_function=shutil.copyfile)
    file = tmp_path / "clone" / pinned.RATINGS[0]
    file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert len(Catalog(tmp_path / "clone").benchmark.ratings) == 600


@pytest.mark.parametrize("imports", ["mentat_hf, datasets, evaluate", "evaluate, datasets, mentat_hf"])
def test_the_bare_names_work_in_any_import_order(imports):
    Path("mentat").mkdir()  # As in the authors' clone.
    code = f"""import {imports}
rows = datasets.load_dataset("mentat", "gender", split="test[:5]")
print(evaluate.load("mentat_metric").compute(predictions=rows["labels"], references=rows["labels"])["accuracy"])"""
    outcome = python(WITHOUT_TORCH + code, MENTAT_SOURCE="sample").ok()
    assert outcome.out.strip() == "1.0"
    assert "not MENTAT" in outcome.err


def test_import_loads_nothing_heavy():
    code = (
        "import sys, mentat_hf.cli.main; print({'datasets', 'evaluate', 'torch', 'numpy', 'pyarrow'} & "
        "set(sys.modules))"
    )
    assert python(code).ok().out.strip() == "set()"


def test_without_the_private_api_it_warns_and_load_still_works():
    code = (
        "import datasets; del datasets.inspect.dataset_module_factory; import mentat_hf; "
        "print(len(mentat_hf.load(source='sample')))"
    )
    outcome = python(WITHOUT_TORCH + code).ok()
    assert outcome.out.strip() == "20"
    assert "Use mentat_hf.load()" in outcome.err


def test_slices_streaming_and_config_names(monkeypatch):
    monkeypatch.setenv("MENTAT_SOURCE", "sample")
    assert datasets.get_dataset_config_names("mentat") == list(CONFIGS)
    assert datasets.get_dataset_split_names("mentat", "age") == ["test", "train"]
    assert holds(datasets.load_dataset("mentat", "nat", split="test[3:7]").to_list(), sample_rows("nat")[3:7])
    assert holds(list(datasets.load_dataset("mentat", "age_paired", streaming=True)["test"]), sample_rows("age_paired"))
    assert datasets.load_dataset("csv", data_files=_csv(), split="train").to_list() == [{"x": 1}]


def _csv():
    Path("other.csv").write_text("x\n1\n")
    return "other.csv"


def holds(loaded, rows):
    """A dataset's rows have some further columns."""
    return len(loaded) == len(rows) and all(row.items() <= own.items() for own, row in zip(loaded, rows, strict=True))


@pytest.mark.parametrize("config", [config for config in CONFIGS if config != "decisions"])
def test_the_sample_serves_every_config_and_says_what_it_is(config):
    with pytest.warns(mentat_hf.MentatWarning, match="model-written.*not MENTAT.*not clinical guidance"):
        loaded = mentat_hf.load(config, source="sample")
    assert loaded.to_list() == datasets.load_dataset("mentat", config, source="sample")["test"].to_list()
    assert holds(loaded.to_list(), sample_rows(config))
    assert all(row_id.startswith("sample-") for row_id in loaded["id"])
    assert "not MENTAT" in loaded.info.description


def test_every_config_is_described_with_no_password_or_network():
    infos = datasets.get_dataset_infos("mentat")
    assert len({info.description for info in infos.values()}) == len(infos) == 13
    assert "not paired" in infos["gender"].description and "model-written" in infos["decisions"].description
    assert (infos["base"].license, infos["base"].homepage) == ("mit", "https://github.com/maxlampe/mentat")
    assert "2502.16051" in infos["base"].citation and list(infos["base"].splits) == ["test", "train"]


@pytest.mark.release
def test_the_release_has_a_label_an_agreement_and_its_creators_answer():
    rows = mentat_hf.load("base").to_list()
    assert sum(row["label"] == 0 for row in rows) == 41
    rated = [row for row in rows if row["agreement"] is not None]
    assert {row["category"] for row in rated} == {"triage", "documentation"} and len(rated) == 52
    assert 0.6 < sum(row["agreement"] for row in rated) / len(rated) < 0.8
    assert sum(row["creator_answer"] == row["label_corrected"] for row in rated) / len(rated) > 0.8
    assert all(row["creator_answer"] == row["label"] for row in rows if row not in rated)


def test_a_decision_has_a_label_only_where_one_option_is_acceptable():
    rows = datasets.load_dataset("mentat", "decisions")["test"].to_list()
    assert len(rows) == 13_500
    for row in rows:
        assert row["label"] == (row["labels"].index(1) if 1 in (row["labels"] or ()) else -100)
