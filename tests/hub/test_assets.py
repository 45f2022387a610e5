import shutil
import sys
from pathlib import Path

from mentat_hf.hub.exporting import asset
from tests.conftest import ROOT, process


def test_a_build_holds_the_card_and_the_script_without_symbolic_links():
    for name in ("mentat_hf", "hbt_pyro", "loading_script", "scripts"):
        shutil.copytree(ROOT / name, name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "dataset_card.md"):
        shutil.copy(ROOT / name, name)
    assert not [path for path in Path().rglob("*") if path.is_symlink()]
    process(sys.executable, "-c", "import setuptools; setuptools.setup()", "build_py", "--build-lib", "built").ok()
    for name in ("dataset_card.md", "loading_script/mentat.py"):
        assert Path("built/mentat_hf/hub/assets", name).read_text(encoding="utf-8") == asset(name)
