"""The build step that copies the dataset card and the loading script into the package. setup.cfg names it."""

from pathlib import Path

from setuptools.command.build_py import build_py

ASSETS = ["dataset_card.md", "loading_script/mentat.py"]


class BuildWithAssets(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:  # The checkout's own files are read.
            return
        for name in ASSETS:
            copy = Path(self.build_lib, "mentat_hf/hub/assets", name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(Path(name).read_bytes())

    def get_source_files(self) -> list[str]:
        """What an sdist holds, and a wheel is built from."""
        return [*super().get_source_files(), *ASSETS, "scripts/build_assets.py"]
