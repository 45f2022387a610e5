"""Write the packaged labels again: `python scripts/refit_packaged_labels.py sample|release|panel|details`.

Scores depend on these files. Once released, a refit goes under a new version name (see docs/methods.md).
"""

import json
import sys

from mentat_hf.options import LabelsOptions
from mentat_hf.panel.labelling import fit_labels
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.release import CORRECTED_FILE, DETAILS_FILE, LABELS_KEY, PANEL_FILE, Release, by_question
from mentat_hf.questions.source import BANK, PACKAGED, encrypt

DRAWS = 2500  # More than the default, to keep Monte Carlo error out of the shipped labels.


def converged_labels(source: str | None, method: str) -> bytes:
    labels = fit_labels(LabelsOptions.checked({"source": source, "method": method, "draws": DRAWS}))
    if not labels.diagnostics["converged"]:
        sys.exit(f"Not converged, so nothing was written: {labels.diagnostics}")
    print(labels.diagnostics)
    return json.dumps(labels.to_dict()).encode()


def details(catalog: Catalog) -> bytes:
    fitted = fit_labels(LabelsOptions(source=catalog.source, method="bt", bootstrap=0)).to_dict()
    creators = catalog.benchmark.creator_answers()
    agreement = {question: entry["alpha"] for question, entry in fitted["agreement"]["questions"].items()}
    return json.dumps({key: {"agreement": agreement[key], "creator": creators.get(key)} for key in agreement}).encode()


def main(target: str) -> None:
    if target == "sample":
        for name, method in {"published": "published", "corrected": "bayes"}.items():
            labels = converged_labels("sample", method)
            (PACKAGED / f"sample/labels_{name}.json.aes").write_bytes(encrypt(labels, LABELS_KEY))
        return
    catalog = Catalog()
    if target not in ("release", "panel", "details") or not isinstance(catalog.benchmark, Release):
        sys.exit(__doc__)
    catalog.benchmark.source.decrypt(BANK)
    if target == "details":
        (PACKAGED / "sample/details.json").write_bytes(details(Catalog("sample")))
        (PACKAGED / DETAILS_FILE).write_bytes(catalog.password.encrypt(details(catalog)))
        return
    if target == "panel":
        ratings = json.dumps(by_question(catalog.benchmark.ratings)).encode()
        (PACKAGED / PANEL_FILE).write_bytes(catalog.password.encrypt(ratings))
        return
    (PACKAGED / CORRECTED_FILE).write_bytes(catalog.password.encrypt(converged_labels(None, "bayes")))


if __name__ == "__main__":
    main(sys.argv[-1])
