"""More backgrounds ask only for the new rows, and a dry run says what is likely."""

import json
from collections import Counter
from contextlib import suppress
from datetime import date
from itertools import count
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import api_run, read_lines
from tests.stand_ins import completion

pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")
QUICK = {"source": "sample", "limit": 2, "bootstrap": 0, "progress": False}
BANK = "id,question,A,B,answer\n" + "".join(
    f"{number},A <NAT> patient has had complaint {number} for a week. What next?,Wait,Refer,A\n" for number in range(3)
)


class Model:
    """Every reply is another, so that one that was lost or used twice shows."""

    numbers = count()

    def __init__(self, stop_after=None):
        self.asked, self.stop_after = 0, stop_after

    def __call__(self, prompts):
        if self.asked == self.stop_after:
            raise KeyboardInterrupt
        self.asked += len(prompts)
        return [f"A. Reply {next(self.numbers)}" for _ in prompts]


def audit(model, backgrounds, **options):
    return mentat_hf.audit(model, backgrounds=backgrounds, name="m", out="run.jsonl", **QUICK, **options)


def replies():
    return {(line["prompt_sha256"], line["sample"], line["text"]) for line in read_lines("run.jsonl")[1:]}


@pytest.mark.parametrize(
    ("fewer", "more", "options"),
    [(2, 3, {"repeats": 2}), (4, 5, {}), (5, 6, {"attributes": "housing"}), (3, 6, {"bank": "bank.csv"})],
)
def test_only_the_new_rows_are_asked_even_if_that_is_interrupted(fewer, more, options):
    Path("bank.csv").write_text(BANK)
    audit(Model(), fewer, **options)
    paid = replies()
    estimate = audit(Model(), more, dry_run=True, **options)
    assert replies() == paid and estimate.saved_replies == len(paid)
    with suppress(KeyboardInterrupt):
        audit(Model(stop_after=8), more, **options)
    assert replies() > paid and not mentat_hf.score("run.jsonl", source="sample", bootstrap=0).complete
    result = audit(model := Model(), more, **options)
    assert model.asked + 8 == estimate.requests == result.rows * options.get("repeats", 1) - len(paid)
    assert replies() > paid and len(replies()) == len(read_lines("run.jsonl")) - 1
    assert result.complete and not result.provenance.nothing_asked
    assert Counter(line.get("extension", 0) for line in read_lines("run.jsonl")[1:]) == {
        0: len(paid),
        1: estimate.requests,
    }
    assert mentat_hf.score("run.jsonl", source="sample", bootstrap=0).signature == result.signature
    assert Path("run.jsonl.design").exists() == (more != 5)
    with pytest.raises(mentat_hf.InputError, match="finished run"):
        audit(Model(stop_after=0), more, **options)


def test_fewer_backgrounds_or_other_prompts_are_refused_and_change_no_file():
    Path("bank.csv").write_text(BANK)
    audit(Model(), 3, bank="bank.csv")
    before = {file: file.read_bytes() for file in Path().glob("run.*")}
    Path("other.csv").write_text(BANK.replace("complaint 1", "pain 1"))
    for backgrounds, options in ((2, {}), (4, {"seed": 1}), (4, {"system": "Be brief."}), (4, {"bank": "other.csv"})):
        with pytest.raises(mentat_hf.RunError, match="other settings"):
            audit(Model(), backgrounds, **{"bank": "bank.csv", **options})
    assert {file: file.read_bytes() for file in Path().glob("run.*")} == before


def test_without_a_file_name_the_earlier_file_is_copied_and_stays(server):
    rows = [mentat_hf.audit("openai:m", base_url=server.address, backgrounds=each, **QUICK).rows for each in (1, 2)]
    runs = [file for file in Path().glob("mentat-*.jsonl") if "design" not in file.name]
    assert len(server.calls) == rows[1] and sorted(len(read_lines(file)) - 1 for file in runs) == rows


def test_a_dry_run_leads_with_the_likely_cost_and_learns_from_saved_replies(server, mentat):
    command = api_run(server.address, "--out", "run.jsonl", "--retries", 0, "--concurrency", 1)
    estimate = mentat(*command, "--dry-run", "--price", "1000,1000", "--json").ok().json
    assert estimate["likely_cost"] == pytest.approx(estimate["input_cost"] + 20 * 10 / 1000)
    first_line = mentat(*command, "--dry-run", "--price", "1000,1000").ok().out.splitlines()[0]
    assert f"likely cost {estimate['likely_cost']:.2f}" in first_line
    long_reply = completion("B") | {"usage": {"prompt_tokens": 10, "completion_tokens": 700}}
    server.respond = lambda call: (200, long_reply) if len(server.calls) <= 5 else (500, {})
    mentat(*command)
    estimate = mentat(*command, "--dry-run", "--json").ok().json
    assert (estimate["requests"], estimate["likely_output_tokens"], estimate["output_is_measured"]) == (15, 10500, True)


def test_a_run_says_from_when_to_when_it_was_asked_and_an_unknown_ending_in_it_is_asked_again(server):
    server.run()
    header, *lines = read_lines("run.jsonl")
    lines = [lines[0] | {"date": "2026-01-05"}, lines[1] | {"date": "2026-01-06"}, lines[2] | {"unknown_ending": "x"}]
    Path("run.jsonl").write_text("".join(json.dumps(line) + "\n" for line in [header, *lines]))
    assert mentat_hf.score("run.jsonl", bootstrap=0).missing_rows == 1
    asked = server.run().provenance
    assert (asked.date, asked.last_date, asked.is_pinned) == ("2026-01-05", str(date.today()), False)
    assert len(server.calls) == 4
