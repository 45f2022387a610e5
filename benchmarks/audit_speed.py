"""Scoring a whole audit, a large bank and a large table, in CPU seconds on one thread."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks import noisy_model
from benchmarks.measure import MENTAT, REPOSITORY, Measurement, compiled, last_release, usage_of
from mentat_hf.questions.catalog import Catalog, audit_rows

_REPEATS = 5
_BANK_QUESTIONS, _TABLE_ROWS = 2_000, (100_000, 1_000_000)

_AUDIT_THE_BANK = """import json, mentat_hf
replies = json.load(open("replies.json"))
def model(prompts):
    return [replies[prompt] for prompt in prompts]
mentat_hf.audit(model, bank="bank.csv", out="released.jsonl", bootstrap=0, progress=False)"""


def whole_audits(folder: Path) -> Iterator[Measurement]:
    for name, bank, most in (("MENTAT's", None, 2), ("the decisions'", "decisions", 2.5)):
        rows = audit_rows(Catalog(), bank=bank).rows
        noisy_model.write_predictions(folder / "audit.jsonl", rows)
        in_turns = [
            (usage_of(folder, MENTAT, "audit", "--answers", "audit.jsonl"), usage_of(folder, "import datasets"))
            for _ in range(_REPEATS)
        ]
        ours, peer = map(min, zip(*in_turns, strict=True))
        work = f"mentat audit --answers on {name} {len(rows):,} rows"
        yield Measurement(work, ours.seconds, "import datasets", peer.seconds, most)
        yield Measurement("its peak memory", ours.megabytes, "the budget", 1000, 1, "MB")


def write_bank_runs(folder: Path, release: Path) -> int:
    """The last release makes the run and its design."""
    noisy_model.write_bank(folder / "bank.csv", _BANK_QUESTIONS)
    rows = audit_rows(Catalog(), bank=folder / "bank.csv").rows
    (folder / "replies.json").write_text(json.dumps({row["prompt_mcq"]: noisy_model.reply(row) for row in rows}))
    usage_of(folder, _AUDIT_THE_BANK, code=release)
    return len(rows)


def bank_and_table(folder: Path) -> Iterator[Measurement]:
    release = last_release(folder)
    rows = write_bank_runs(folder, release)
    judge_again = MENTAT, "audit", "--answers", "released.jsonl"
    released, bank = usage_of(folder, *judge_again, code=release), usage_of(folder, *judge_again)
    name = f"mentat audit --answers on a bank's {rows:,} rows"
    yield Measurement(name, bank.seconds, "the last release", released.seconds, 1 / 3)
    yield Measurement("its peak memory", bank.megabytes, "the last release", released.megabytes, 1, "MB")

    judge_table = MENTAT, "audit", "--answers", "table.csv", "--scale", noisy_model.table_scale()
    for size in _TABLE_ROWS:  # The last release reads at most five million cells.
        noisy_model.write_table(folder / "table.csv", size, with_categories=size < 1_000_000)
        released, table = usage_of(folder, *judge_table, code=release), usage_of(folder, *judge_table)
        name = f"mentat audit on a table of {size:,} rows"
        yield Measurement(name, table.seconds, "the last release", released.seconds, 1 / 3)
        yield Measurement("its peak memory", table.megabytes, "the budget", 1000, 1, "MB")


def measure(folder: str) -> Iterator[Measurement]:
    compiled(REPOSITORY)
    yield from whole_audits(Path(folder))
    yield from bank_and_table(Path(folder))
