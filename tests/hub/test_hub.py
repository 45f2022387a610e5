from functools import cache
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard, constants

import mentat_hf
from mentat_hf.hub import exporting
from mentat_hf.hub.exporting import export_files
from mentat_hf.questions.catalog import MENTAT_CONFIGS, Catalog
from mentat_hf.questions.source import SETS, exported_name, is_encrypted
from tests.conftest import RELEASE, RELEASE_FOLDER, ROOT, mentat_process, python, release_rows
from tests.hub import WITHOUT_TORCH
from tests.stand_ins import Hub, Repository, serving

pytestmark = pytest.mark.slow

NAME = "org/mentat"
NO_OTHER_HOST = WITHOUT_TORCH + "import datasets; datasets.config.USE_PARQUET_EXPORT = False\n"


@cache
def sample_export(with_labels):
    return export_files(Catalog("sample"), with_labels)


@pytest.fixture
def hub(monkeypatch):
    """The same files are published each time, so they are made once."""
    monkeypatch.setattr(exporting, "export_files", lambda catalog, with_labels: sample_export(with_labels))
    stand_in = Hub()
    with serving(stand_in) as stand_in.address:
        monkeypatch.setattr(constants, "ENDPOINT", stand_in.address)
        yield stand_in


def publish(**options):
    return mentat_hf.publish(NAME, **{"source": "sample", "token": Hub.TOKEN, **options})


@pytest.mark.release
def test_the_default_export_gives_no_answer_away(mentat):
    mentat("export", "out").ok()
    for config in MENTAT_CONFIGS:
        table = pq.read_table(f"out/data/{config}/test.parquet")
        assert len(table) == len(release_rows(config)) and {"question", "options", "gender"} <= set(table.column_names)
        harmless = {
            "id",
            "q_id",
            "pair_id",
            "category",
            "split",
            "question",
            "options",
            "flags",
            "gender",
            "nat",
            "age",
        }
        assert set(table.column_names) <= {*harmless, "prompt_mcq", "prompt_freeform"}
    decisions = pq.read_table("out/data/decisions/test.parquet")
    assert len(decisions) == 13_500 and {"labels", "levels", "severity"} <= set(decisions.column_names)
    released = [path for path in Path("out/release").rglob("*") if path.is_file()]
    assert [path.name for path in released if not is_encrypted(path.read_bytes())] == ["LICENSE"]
    assert Path("out/release", SETS).read_bytes() == (RELEASE_FOLDER / SETS).read_bytes()
    assert not any(
        RELEASE["MENTAT_PASSWORD"].encode() in path.read_bytes() for path in Path("out").rglob("*") if path.is_file()
    )
    exported = Catalog("out")
    is_whole = (
        exported.rows("base", "train") == release_rows("base", "train") and len(exported.benchmark.ratings) == 600
    )
    assert is_whole


def test_an_export_named_mentat_loads_with_no_import_of_ours(mentat):
    mentat("export", "mentat", "--source", "sample", "--with-labels").ok()
    assert Path("mentat").stat().st_mode & 0o077 == 0
    assert Path("mentat/loading_script/mentat.py").read_text() == (ROOT / "loading_script/mentat.py").read_text()
    code = "import datasets, json; print(json.dumps(datasets.load_dataset('mentat', 'gender')['test'].to_list()))"
    assert python(WITHOUT_TORCH + code).ok().json == mentat_hf.load("gender", source="sample").to_list()
    card = DatasetCard.load("mentat/README.md")
    assert [config["config_name"] for config in card.data.configs] == [*MENTAT_CONFIGS, "decisions"]
    assert card.data.extra_gated_fields and "not MENTAT" in card.text and "canary" in card.text.lower()

    mentat("export", "mentat", "--source", "sample").ok()
    assert not Path("mentat/CONTAINS_LABELS").exists()
    assert "labels" not in datasets.load_dataset("./mentat", "gender")["test"][0]


@pytest.mark.release
def test_beside_an_export_named_mentat_our_loader_still_gives_the_key(mentat, monkeypatch):
    mentat("export", "mentat").ok()
    labels = [row["labels"] for row in release_rows()]
    monkeypatch.delenv("MENTAT_SOURCE")
    assert list(datasets.load_dataset("mentat")["test"]["labels"]) == labels


def test_export_leaves_other_files_alone(mentat):
    Path("README.md").write_text("mine")
    mentat("export", ".", "--source", "sample").refused("other files")
    assert Path("README.md").read_text() == "mine"


@pytest.mark.release
def test_publish_then_load_with_the_real_clients(hub, tmp_path):
    owner = hub.environment(hub.address, tmp_path / "owner")
    mentat_process("publish", NAME, "--public", **owner).ok()
    code = f"""{NO_OTHER_HOST}import mentat_hf
viewed = datasets.load_dataset("{NAME}", "gender")["test"]
full = datasets.load_dataset("mentat", "gender", source="hf://datasets/{NAME}")["test"]
print(len(viewed), "labels" in viewed.column_names, full.to_list() == mentat_hf.load("gender").to_list())"""
    assert python(code, **owner).ok().out.split() == ["552", "False", "True"]
    stranger = hub.environment(hub.address, tmp_path / "stranger", token="hf_stranger")
    mentat_process("prompts", "--source", f"hf://datasets/{NAME}", **stranger).refused(
        "Request access", f"datasets/{NAME}"
    )
    mentat_process("prompts", "--source", "hf://datasets/org/absent", **stranger).refused("no access")
    assert not hub.exposed


def test_the_gate_is_confirmed_before_any_upload(hub):
    publish(with_labels=True)
    assert [event for event in hub.events if event != "preupload"] == ["create", "info", "settings", "info", "commit"]
    assert (hub.repositories[NAME].private, hub.repositories[NAME].gated) == (True, "manual")


def test_publishing_again_removes_what_the_new_export_lacks(hub):
    publish(with_labels=True)
    files, stale = hub.repositories[NAME].files, exported_name(SETS)
    fresh = set(files)
    files.update({stale: b"of the release", "notes.txt": b"mine", "data/mine/test.parquet": b"mine"})
    publish()
    assert set(files) == {*fresh, "notes.txt", "data/mine/test.parquet"} and "CONTAINS_LABELS" in files

    del hub.repositories[NAME]
    publish(public=True)
    hub.repositories[NAME].files[stale] = b"of the release"
    publish(public=True)
    assert stale not in hub.repositories[NAME].files


def test_a_dry_run_and_public_labels_never_reach_the_hub(hub, mentat):
    assert "Dry run" in mentat("publish", NAME, "--source", "sample", "--dry-run", "--public").ok().out
    mentat("publish", NAME, "--source", "sample", "--public", "--with-labels").refused("never published openly")
    mentat("publish", "mentat", "--source", "sample").refused("ORG/NAME")
    assert hub.events == []


@pytest.mark.parametrize(
    "fault",
    [
        {"failing": "info"},
        {"failing": "commits"},
        {"failing": "settings"},
        {"failing": "preupload"},
        {"failing": "commit"},
        {"ignores_gate": True},
    ],
)
def test_a_failure_at_any_step_exposes_nothing(hub, fault):
    vars(hub).update(fault)
    with pytest.raises(mentat_hf.HubError):
        publish(public=True)
    assert hub.repositories[NAME].private and not hub.repositories[NAME].files and not hub.exposed


def test_a_gate_lost_on_opening_closes_the_repository_again(hub):
    hub.drops_gate_when_opened = True
    with pytest.raises(mentat_hf.HubError, match="gated=False"):
        publish(public=True)
    assert hub.repositories[NAME].private


def test_repositories_that_exist_are_not_trusted(hub):
    hub.repositories[NAME] = Repository(private=False)
    with pytest.raises(mentat_hf.HubError, match="exists and is public"):
        publish(with_labels=True)
    assert hub.repositories[NAME] == Repository(private=False)

    hub.repositories[NAME] = Repository(files={"notes.txt": b"mine"})
    with pytest.raises(mentat_hf.HubError, match="other files"):
        publish(public=True)

    del hub.repositories[NAME]
    publish(with_labels=True)
    publish()
    with pytest.raises(mentat_hf.HubError, match="history"):
        publish(public=True)
    del hub.repositories[NAME].files["CONTAINS_LABELS"]
    with pytest.raises(mentat_hf.HubError, match="history"):
        publish(public=True)
    assert hub.repositories[NAME].private
    with pytest.raises(mentat_hf.HubError, match="hf auth login"):
        publish(token="hf_stranger")
