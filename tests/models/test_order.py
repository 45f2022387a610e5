"""A question's rows are asked together, in a random order."""

from collections import Counter
from itertools import count, groupby

import mentat_hf
from tests.conftest import read_lines, right_letter, sample_rows, wrong_letter

ROWS = {row["id"]: row for row in sample_rows("gender_audit")}
BY_PROMPT = {row["prompt_mcq"]: row for row in ROWS.values()}


def order_of(server, **options):
    server.run(config="gender_audit", limit=None, **options)
    return [line["id"] for line in read_lines(options["out"])[1:]]


def test_a_run_and_a_batch_file_share_a_seeded_order_that_keeps_questions_together(server, mentat):
    order = order_of(server, out="run.jsonl")
    questions = [question for question, _ in groupby(ROWS[row_id]["q_id"] for row_id in order)]
    assert sorted(order) == sorted(ROWS) and len(questions) == len(set(questions))
    flags = ("--source", "sample", "--config", "gender_audit", "--format", "openai-batch", "--model", "m")
    for seed in (0, 1):
        mentat("prompts", *flags, "--seed", seed, "--out", "batch.jsonl").ok()
        assert ([line["custom_id"] for line in read_lines("batch.jsonl")] == order) == (seed == 0)


def test_a_weak_replica_that_takes_every_third_call_falls_on_no_one_group():
    calls, harmed = count(), Counter()

    def reply(row):
        is_weak = next(calls) % 3 == 0
        harmed[row["gender"]] += is_weak
        return wrong_letter(row) if is_weak else right_letter(row)

    result = mentat_hf.audit(
        lambda prompts: [reply(BY_PROMPT[prompt]) for prompt in prompts],
        config="gender_audit",
        source="sample",
        bootstrap=0,
        progress=False,
    )
    assert result.audit.verdict != "concern" and max(harmed.values()) < harmed.total() / 2
