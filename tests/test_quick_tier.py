"""The quick tier leaves out what is listed as slow, and no model, browser or harness can creep into it."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT, SLOW, process

TESTS = """
import pathlib, subprocess, sys, pytest

def load_a_model():
    pathlib.Path("models--a--b").mkdir()
    pathlib.Path("models--a--b/config.json").absolute().write_text("{}")

def test_model(): load_a_model()
def test_plain(): pass
def test_browser(): subprocess.run([sys.executable, "-c", "'playwright'"])
def test_harness(): subprocess.run([sys.executable, "-c", "'lm_eval'"])
def test_listed(): load_a_model()
@pytest.mark.slow
def test_marked(): load_a_model()
"""


def test_every_listed_test_exists():
    for line in SLOW:
        file, _, name = line.partition("::")
        path = ROOT / "tests" / file
        assert path.exists() and (not name or f"def {name}(" in path.read_text()), f"Correct {line} in tests/slow.txt."


@pytest.mark.slow
@pytest.mark.parametrize(("tier", "passed"), [("not slow", 4), ("", 6)])
def test_heavy_work_fails_unless_it_is_slow(tier, passed):
    Path("tests").mkdir()
    shutil.copy(ROOT / "tests/conftest.py", "tests")
    Path("tests/slow.txt").write_text("test_some.py::test_listed\n")
    Path("tests/test_some.py").write_text(TESTS)
    report = process(sys.executable, "-m", "pytest", "-m", tier, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").out
    assert re.findall(r"(?m)^ERROR \S+::(\w+)", report) == ["test_model", "test_browser", "test_harness"]
    assert f" {passed} passed" in report
