"""The main job, for an installed package: `check_installed.py EXPORT [LOADING_SCRIPT]`. See scripts/check-install."""

import os
import sys
from importlib.metadata import files
from pathlib import Path

import datasets
import evaluate


def main(export: str, script: str | None = None) -> None:
    loaded = {"the export": datasets.load_dataset(export, "gender", cache_dir=datasets.__version__)["test"]}
    if script:
        # Before our own import, so that the script alone has to work.
        loaded["the script"] = datasets.load_dataset(script, "gender", trust_remote_code=True)["test"]
        loaded["the script, streamed"] = datasets.load_dataset(
            script, "gender", trust_remote_code=True, streaming=True
        )["test"]

    import mentat_hf

    assert mentat_hf.__file__.startswith(sys.prefix), mentat_hf.__file__
    installed = {path.parts[0] for path in files("mentat-hf") or ()}
    assert {name for name in installed if "." not in name} == {"mentat_hf", "hbt_pyro"}, installed
    rows = datasets.load_dataset("mentat", "gender")["test"]
    for name, other in loaded.items():
        assert list(other) == list(rows), f"{name} gives other rows"
    assert "gender_paired" in datasets.get_dataset_config_names("mentat")

    accuracy = evaluate.load("mentat_metric").compute(predictions=["A"] * len(rows), references=rows["labels"])[
        "accuracy"
    ]
    result = mentat_hf.score(["A"] * len(rows), config=rows)
    is_sample = os.environ.get("MENTAT_SOURCE") == "sample"
    assert accuracy == (result.choice["published"]["all"]["accuracy"].value if is_sample else 118 / 552), accuracy
    assert "Accuracy by category" in result.to_html()
    assert Path(mentat_hf.lm_eval_path(), "mentat_base.yaml").is_file()
    print(f"datasets {datasets.__version__}: accuracy {accuracy:.4f}; the same rows from {', '.join(loaded)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
