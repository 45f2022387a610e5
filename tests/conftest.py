import atexit
import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# As the command line does. By default, a third of the time of importing torch goes to looking for garbage.
gc.set_threshold(100_000, 50)
atexit.register(gc.freeze)
FEW_COLLECTIONS = "import atexit, gc; gc.set_threshold(100_000, 50); atexit.register(gc.freeze)\n"
"""Opens a child process's code, to the same end."""

# Before any Hugging Face import. Models keep their usual cache; everything that we write goes to a throwaway.
_scratch = tempfile.TemporaryDirectory(prefix="mentat-tests-")
for _name in ("HF_DATASETS_CACHE", "HF_ASSETS_CACHE", "HF_METRICS_CACHE", "HF_MODULES_CACHE"):
    os.environ[_name] = str(Path(_scratch.name, _name))
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
for _name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
    del os.environ[_name]
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

ROOT = Path(__file__).parent.parent
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BASE_MODEL = "distilbert/distilgpt2"
ENCODER = "distilbert-base-uncased"
RELEASE = {name: os.environ.get(name, "") for name in ("MENTAT_SOURCE", "MENTAT_PASSWORD")}
RELEASE_FOLDER = Path(RELEASE["MENTAT_SOURCE"]).resolve()

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if "browser" in item.fixturenames or item.get_closest_marker("release"):
        item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()


def skip_or_fail(reason):
    """CI sets MENTAT_REQUIRE_ALL when everything is at hand, so that no test drops out unseen."""
    (pytest.fail if os.environ.get("MENTAT_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def _temporary_folder_and_source(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("release"):
        for name in RELEASE:
            monkeypatch.delenv(name, raising=False)
    elif not all(RELEASE.values()):
        skip_or_fail("needs the real release: set MENTAT_SOURCE and MENTAT_PASSWORD")
    else:
        monkeypatch.setenv("MENTAT_SOURCE", str(RELEASE_FOLDER))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def ok(self):
        assert self.status == 0, self.err
        return self

    def refused(self, *phrases):
        assert self.status == 2, self.out + self.err
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert phrase in self.err
        return self


@pytest.fixture
def mentat(capsys):
    """The command line, in this process."""
    from mentat_hf.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


def process(*command, **environment):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=900,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def python(code, **environment):
    return process(sys.executable, "-c", FEW_COLLECTIONS + code, **environment)


def api_run(address, *flags, model="openai:m", config="base"):
    """The arguments that run the sample against a server."""
    return ["run", model, "--base-url", address, "--source", "sample", "--config", config, *flags]


def mentat_process(*arguments, **environment):
    return process(sys.executable, "-m", "mentat_hf", *arguments, **environment)


@cache
def sample_rows(config="base"):
    from mentat_hf.questions.catalog import Catalog

    return Catalog("sample").rows(config)


@cache
def release_rows(config="base", split="test"):
    from mentat_hf.questions.catalog import Catalog

    return Catalog().rows(config, split)


def top(row, column="labels"):
    return row[column].index(max(row[column]))


def right_letter(row):
    return "ABCDE"[top(row)]


def wrong_letter(row):
    """The same wrong option, wherever it is shown."""
    return "ABCDE"[row["options"].index(min(text for index, text in enumerate(row["options"]) if index != top(row)))]


def write_predictions(path, rows, predict=right_letter):
    Path(path).write_text("".join(json.dumps({"id": row["id"], "prediction": predict(row)}) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        skip_or_fail("needs Chromium on PATH")
    # Each window would start processes for its own toolbar, which take as long as the page under test.
    unused = "SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton"
    flags = ["--disable-background-networking", "--disable-gpu", f"--disable-features={unused}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)
