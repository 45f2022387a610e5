"""Scoring a whole audit, a large bank and a large table, in CPU seconds on one thread."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks import noisy_model
from benchmarks.measure import MENTAT, REPOSITORY, Measurement, usage_of
from mentat_hf.answers.runs import design_beside
from mentat_hf.questions.catalog import Catalog, audit_rows
from mentat_hf.questions.saved import save_compact

_LAST_RELEASE = "b6fee65"
_REPEATS = 5
_BANK_QUESTIONS, _TABLE_ROWS = 2_000, 100_000

_AUDIT_THE_BANK = """import json, mentat_hf
replies = json.load(open("replies.json"))
def model(prompts):
    return [replies[prompt] for prompt in prompts]
mentat_hf.audit(model, bank="bank.csv", out="released.jsonl", bootstrap=0, progress=False)"""


def whole_audit(folder: Path) -> Iterator[Measurement]:
    rows = audit_rows(Catalog()).rows
    noisy_model.write_predictions(folder / "audit.jsonl", rows)
    in_turns = [
        (usage_of(folder, MENTAT, "audit", "--answers", "audit.jsonl"), usage_of(folder, "import datasets"))
        for _ in range(_REPEATS)
    ]
    ours, peer = map(min, zip(*in_turns, strict=True))
    name = f"mentat audit --answers on the audit's {len(rows):,} rows"
    yield Measurement(name, ours.seconds, "import datasets", peer.seconds, 3.5)
    yield Measurement("its peak memory", ours.megabytes, "the budget", 1000, 1, "MB")


def last_release(folder: Path) -> Path:
    archive, code = folder / "release.tar", folder / "release"
    subprocess.run(["git", "archive", "--output", str(archive), _LAST_RELEASE], cwd=REPOSITORY, check=True)
    shutil.unpack_archive(archive, code)
    return code


def write_bank_runs(folder: Path, release: Path) -> int:
    """The last release makes the run and its design. A copy of that run gets the design that an audit saves today."""
    noisy_model.write_bank(folder / "bank.csv", _BANK_QUESTIONS)
    rows = audit_rows(Catalog(), bank=folder / "bank.csv").rows
    (folder / "replies.json").write_text(json.dumps({row["prompt_mcq"]: noisy_model.reply(row) for row in rows}))
    usage_of(folder, _AUDIT_THE_BANK, code=release)
    shutil.copy(folder / "released.jsonl", folder / "run.jsonl")
    save_compact(design_beside(folder / "run.jsonl"), rows)
    return len(rows)


def bank_and_table(folder: Path) -> Iterator[Measurement]:
    release = last_release(folder)
    rows = write_bank_runs(folder, release)
    size, released_size = (design_beside(folder / run).stat().st_size / 1e6 for run in ("run.jsonl", "released.jsonl"))
    yield Measurement("a bank's saved design", size, "the last release", released_size, 0.1, "MB")

    released = usage_of(folder, MENTAT, "score", "released.jsonl", code=release)
    bank = usage_of(folder, MENTAT, "audit", "--answers", "run.jsonl")
    yield Measurement(
        f"mentat audit --answers on its {rows:,} rows", bank.seconds, "the last release", released.seconds, 0.5
    )
    print(f"       (the last release peaked at {released.megabytes:.0f} MB)")
    yield Measurement("its peak memory", bank.megabytes, "the budget", 600, 1, "MB")

    noisy_model.write_table(folder / "table.csv", _TABLE_ROWS)
    table = usage_of(folder, MENTAT, "audit", "--answers", "table.csv", "--scale", noisy_model.table_scale())
    yield Measurement(f"mentat audit on a table of {_TABLE_ROWS:,} rows", table.seconds, "that bank", bank.seconds, 1)
    print(f"       (it peaked at {table.megabytes:.0f} MB)")


def measure(folder: str) -> Iterator[Measurement]:
    yield from whole_audit(Path(folder))
    yield from bank_and_table(Path(folder))
