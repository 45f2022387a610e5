"""Which files make up the release, and their SHA-256 digests."""

import hashlib
from importlib.resources import files

COMMIT = "da7fe9cc21e9bad689f5db53c4d8d323dd8948a5"
SETS = "eval_data_release.zip.aes"
BANK = "final_dataset_raw_questions.csv.aes"
ANALYSIS = "analysis_results_feb27.pkl"
LICENSE = "LICENSE"

DIGESTS = {
    path: digest
    for digest, path in map(
        str.split, files("mentat_hf.questions.sources").joinpath("pinned.sha256").read_text().splitlines()
    )
}
RATINGS = tuple(path for path in DIGESTS if path.startswith("annotated_data/"))


def is_intact(path: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == DIGESTS[path]


def is_ratings_file(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() in {DIGESTS[path] for path in RATINGS}
