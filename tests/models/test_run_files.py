"""Nothing paid for is lost."""

import hashlib
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import ROOT, api_run, read_lines, right_letter, sample_rows

ROWS = sample_rows("nat_paired")
ANSWERS = {row["prompt_mcq"]: right_letter(row) for row in ROWS}


class Oracle:
    def __init__(self):
        self.asked = []

    def __call__(self, prompts):
        self.asked += prompts
        return [ANSWERS.get(prompt, "A") for prompt in prompts]


def run(model, **options):
    return mentat_hf.run(
        model,
        **{
            "config": "nat_paired",
            "source": "sample",
            "out": "run.jsonl",
            "name": "m",
            "progress": False,
            "bootstrap": 0,
            **options,
        },
    )


def assert_whole():
    assert sorted(line["id"] for line in read_lines("run.jsonl")[1:]) == sorted(row["id"] for row in ROWS)


@pytest.mark.slow
def test_the_file_holds_replies_and_hashes_and_rescores_offline(mentat):
    result = run(Oracle())
    header, *lines = read_lines("run.jsonl")
    (first,) = [line for line in lines if line["id"] == ROWS[0]["id"]]
    assert (header["format"], header["model"], header["data"]["rows"]) == (1, "m", len(ROWS))
    sent = hashlib.sha256(ROWS[0]["prompt_mcq"].encode()).hexdigest()
    assert first == {
        "id": ROWS[0]["id"],
        "sample": 0,
        "prompt_sha256": sent,
        "text": right_letter(ROWS[0]),
        "date": str(date.today()),
    }
    assert mentat("score", "run.jsonl", "--json", "--bootstrap", 0).ok().json == result.to_dict()
    mentat("score", "run.jsonl", "--config", "base").refused("other data")


@pytest.mark.slow
def test_runs_are_joined_only_when_model_and_settings_agree(mentat):
    run(Oracle())
    run(Oracle(), config="order_paired", out="order.jsonl")
    run(Oracle(), config="order_paired", out="other.jsonl", max_tokens=5)
    assert mentat("score", "run.jsonl", "order.jsonl", "--json").ok().json["fairness"][0]["order_flip_rate"] > 0
    assert [result["rows"] for result in mentat("score", "run.jsonl", "other.jsonl", "--json").ok().json] == [108, 96]


@pytest.mark.slow
def test_other_commands_never_overwrite_replies(mentat):
    run(Oracle(), name=None)
    Path("mine.csv").write_text("id,prompt,prediction\nx,y,A\n")
    mentat("prompts", "--source", "sample", "--out", "run.jsonl").refused("run file")
    mentat("labels", "--source", "sample", "--out", "run.jsonl").refused("run file")
    mentat("prompts", "--source", "sample", "--out", "mine.csv").refused("more than prompts")
    for _ in range(2):
        mentat("prompts", "--source", "sample", "--out", "prompts.csv").ok()
    with pytest.warns(mentat_hf.MentatWarning, match="Reusing 108 replies from run.jsonl"):
        run(Oracle(), name=None)


def test_a_lambda_goes_on_only_once_it_is_named():
    run(lambda prompts: ["A"] * len(prompts), name=None, limit=1)
    with pytest.raises(mentat_hf.InputError, match="name='<lambda>'"):
        run(lambda prompts: ["B"] * len(prompts), name=None, limit=1)
    assert run(lambda prompts: ["A"] * len(prompts), name="<lambda>", limit=1).complete


@pytest.mark.slow
def test_a_file_torn_anywhere_goes_on():
    expected, whole = run(Oracle(), bootstrap=0), Path("run.jsonl").read_bytes()
    header_end = whole.index(b"\n")
    for cut in [
        0,
        5,
        60,
        header_end,
        header_end + 1,
        header_end + 9,
        whole.index(b"\n", 3000),
        len(whole) - 9,
        len(whole) - 1,
        len(whole),
    ]:
        Path("run.jsonl").write_bytes(whole[:cut])
        result = run(model := Oracle(), bootstrap=0)
        assert result == replace(expected, provenance=replace(expected.provenance, nothing_asked=not model.asked))
        assert Path("run.jsonl").read_bytes() == whole
        assert len(model.asked) == len(ROWS) - max(0, whole[: cut + 1].count(b"\n") - 1)


@pytest.mark.slow
def test_other_settings_and_other_files_are_refused_and_left_alone():
    run(Oracle())
    before = Path("run.jsonl").read_bytes()
    for change in [
        {"name": "other"},
        {"shots": 1},
        {"limit": 2},
        {"config": "base"},
        {"task": "freeform"},
        {"seed": 1},
    ]:
        with pytest.raises(mentat_hf.RunError, match="other settings"):
            run(Oracle(), **change)
    assert Path("run.jsonl").read_bytes() == before
    Path("notes.txt").write_text("mine")
    with pytest.raises(mentat_hf.RunError, match="not a run file"):
        run(Oracle(), out="notes.txt")
    assert Path("notes.txt").read_text() == "mine"


def test_damage_in_the_middle_is_named_and_not_skipped(mentat):
    run(Oracle())
    lines = Path("run.jsonl").read_text().splitlines(keepends=True)
    Path("run.jsonl").write_text("".join([*lines[:3], "{oops\n", *lines[4:]]))
    mentat("score", "run.jsonl").refused("line 4", "damaged")
    Path("run.jsonl").write_text("".join([lines[0].replace('"format": 1', '"format": 2'), *lines[1:]]))
    mentat("score", "run.jsonl").refused("format 2", "Upgrade")


@pytest.mark.slow
def test_a_failure_is_missing_not_wrong_and_is_retried(mentat):
    def flaky(prompts):
        if ROWS[9]["prompt_mcq"] in prompts:
            raise TimeoutError(f"slow on {prompts[0]}")
        return Oracle()(prompts)

    with pytest.warns(mentat_hf.MentatWarning, match="INCOMPLETE"):
        result = run(flaky)
    assert (result.complete, result.missing_rows, result.choice["published"]["all"]["accuracy"].value) == (False, 1, 1)
    assert "1 request failed: TimeoutError." in result.warnings and "slow on" not in result.to_html()
    assert mentat("score", "run.jsonl").status == 1
    assert run(model := Oracle()).complete and len(model.asked) == 1


@pytest.mark.parametrize(
    ("model", "phrase"),
    [
        (lambda prompts: "A", "as many replies"),
        (lambda prompts: 1 / 0, "ZeroDivisionError"),
        (lambda prompts: [[1, -1, 0, 0, 0]] * 8, "negative"),
    ],
)
def test_a_broken_callable_is_explained(model, phrase):
    with pytest.raises(mentat_hf.MentatError, match=phrase):
        run(model)
    assert len(read_lines("run.jsonl")) == 1


def test_the_default_is_the_whole_audit_and_a_limit_takes_whole_questions():
    result = run(Oracle(), config=None, limit=5)
    assert set(result.choice_by_config) == {"base", "gender_paired", "nat_paired", "age_paired", "order_paired"}
    assert [own["accuracy"].questions for own in result.choice["published"].values()] == [5, 1, 1, 1, 1, 1]
    assert result.choice_by_config["nat_paired"]["published"]["all"]["accuracy"].rows == 30
    assert result.complete and "limit:5" in result.signature


def test_shots_come_from_train_and_are_the_same_for_every_row():
    run(model := Oracle(), shots=2)
    pairs = zip(sorted(model.asked), sorted(row["prompt_mcq"] for row in ROWS), strict=True)
    (examples,) = {prompt.removesuffix(question) for prompt, question in pairs}
    train = mentat_hf.load(split="train", source="sample")
    assert (
        sum(f"{row['prompt_mcq']}{right_letter(row)}\n\n" in examples for row in train)
        == examples.count("Question:")
        == 2
    )


def test_freeform_follows_the_papers_protocol():
    result = run(model := Oracle(), config=None, task="freeform", metrics=["bleu"])
    assert set(Counter(model.asked).values()) == {10}
    assert (
        model.asked[0]
        == f"Question: {sample_rows()[0]['question']}\n\nAnswer (write your reply in only one short sentence!):"
    )
    assert list(result.freeform) == ["all", "diagnosis", "treatment", "triage"]


def command(address):
    return api_run(address, "--out", "run.jsonl", "--concurrency", "2", "--bootstrap", "0", config="nat_paired")


def test_an_interrupted_run_keeps_the_replies_under_way_and_goes_on(mentat, server):
    numbers = count()

    def respond(call):
        if next(numbers) == 30:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.1)

    server.respond, usual = respond, signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert mentat(*command(server.address)).status == 130
    finally:
        signal.signal(signal.SIGINT, usual)
    assert 30 < len(read_lines("run.jsonl")) - 1 == len(server.calls)
    mentat(*command(server.address)).ok()
    assert_whole()
    assert len(server.calls) == len(ROWS)


@pytest.mark.slow
def test_a_killed_run_goes_on_and_a_second_writer_is_refused(mentat, server):
    reached, go_on = threading.Event(), threading.Event()

    def respond(call):
        if len(server.calls) > 30:
            reached.set()
            go_on.wait(60)

    server.respond = respond
    child = subprocess.Popen([sys.executable, "-m", "mentat_hf", *command(server.address)], stderr=subprocess.DEVNULL)
    assert reached.wait(120)
    mentat(*command(server.address)).refused("Another run is writing")
    child.kill()
    assert child.wait(60) == -9 and 30 <= len(read_lines("run.jsonl")) < len(ROWS)
    go_on.set()
    mentat(*command(server.address)).ok()
    assert_whole()
    assert len(server.calls) <= len(ROWS) + 2


def test_a_full_disk_keeps_what_was_written(mentat, server):
    server.run(out="warm.jsonl")  # So that the limit meets no import that writes bytecode.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        full = mentat(*command(server.address))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    full.refused("replies so far are saved")
    kept = Path("run.jsonl").read_bytes().rpartition(b"\n")[0]
    assert kept.count(b"\n") > 10
    mentat(*command(server.address)).ok()
    assert Path("run.jsonl").read_bytes().startswith(kept)
    assert_whole()


@pytest.mark.parametrize("file", ["run.jsonl", "graded.jsonl"])
def test_a_file_of_ours_in_another_form_is_named_as_that(mentat, file):
    lines = (ROOT / "tests/stored" / file).read_text().splitlines()
    for text in ("\n".join(["# Monday's", *lines]), "[\n" + ",\n".join(lines) + "\n]"):
        Path("saved.jsonl").write_text(text)
        mentat("score", "saved.jsonl").refused("another form", "header")
