"""Our own files and a batch's results, after an editor or a shell has saved them again."""

import shutil
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import ROOT

SAVINGS = [("\r", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
SAMPLE = {"source": "sample", "bootstrap": 0}


def save_again(name, line_end, encoding):
    Path(name).write_text(Path(name).read_text(), encoding, newline=line_end)


@pytest.mark.parametrize(("line_end", "encoding"), SAVINGS)
@pytest.mark.parametrize(
    "command",
    [
        "score probabilities.jsonl --json --bootstrap 0",
        "score graded.jsonl --json --bootstrap 0",
        "score batch.53400f.settings.json batch-results.jsonl --json --bootstrap 0",
        "prompts --config design.jsonl",
    ],
)
def test_it_gives_the_same_result(mentat, command, line_end, encoding):
    files = [shutil.copy(ROOT / "tests/stored/0.2.0" / word, ".") for word in command.split() if ".json" in word]
    before = mentat(*command.split(), "--source", "sample").ok().out
    for file in files:
        save_again(file, line_end, encoding)
    assert mentat(*command.split(), "--source", "sample").ok().out == before != ""


@pytest.mark.parametrize(("line_end", "encoding"), SAVINGS[:2])
def test_a_run_goes_on_and_loses_no_reply(line_end, encoding):
    def run(letter):
        options = {"name": "m", "config": "base", "out": "run.jsonl", "progress": False}
        return mentat_hf.run(lambda prompts: [letter] * len(prompts), **options, **SAMPLE)

    run("A")
    Path("run.jsonl").write_text("".join(Path("run.jsonl").read_text().splitlines(keepends=True)[:-5]))
    save_again("run.jsonl", line_end, encoding)
    for result in (run("B"), mentat_hf.score("run.jsonl", **SAMPLE)):
        assert result.to_pandas().choice.value_counts().to_dict() == {"A": 15, "B": 5}
