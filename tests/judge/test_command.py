import json
import shutil
from pathlib import Path

import pytest

from tests.conftest import ROOT, read_lines, write_predictions
from tests.judge.judges import literal_verdict, open_rows, right_text, wrong_text
from tests.stand_ins import completion, serving

QUICK = ("--bootstrap", 0, "--json")


class Server:
    def __init__(self):
        self.prompts, self.fails_on = [], None

    def __call__(self, call):
        prompt = call.json["messages"][-1]["content"]
        if self.fails_on and self.fails_on in prompt:
            return 500, {"error": {"message": "busy"}}
        self.prompts.append(prompt)
        return 200, completion(literal_verdict(prompt))


@pytest.fixture
def server():
    server = Server()
    with serving(server) as address:
        server.address, server.flags = address, ("--judge", "openai:j", "--base-url", address, "--retries", 0, *QUICK)
        write_predictions("good.jsonl", open_rows(), right_text)
        yield server


def accuracy(outcome):
    return outcome.json["choice"]["corrected"]["all"]["accuracy"]["value"]


def test_grading_resumes_and_its_file_opens_with_no_judge(mentat, server):
    assert mentat("grade", "good.jsonl", *server.flags, "--dry-run").ok().json["requests"] == 24
    assert (server.prompts, Path("good-graded.jsonl").exists()) == ([], False)

    server.fails_on = "Narcolepsy"
    first = mentat("grade", "good.jsonl", *server.flags)
    assert (first.status, first.json["grading"]["ungraded"], accuracy(first)) == (1, 1, 1)
    assert mentat("grade", "good.jsonl", *server.flags, "--dry-run").json["requests"] == 2

    server.fails_on = None
    with Path("good-graded.jsonl").open("a") as file:
        file.write('{"judge": "torn')
    second = mentat("grade", "good.jsonl", *server.flags).ok()
    assert (len(server.prompts), second.json["grading"]["coverage"]) == (24, 1)
    assert "judge:openai:j#" in second.json["signature"]

    Path("good.jsonl").unlink()
    assert mentat("score", "good-graded.jsonl", *QUICK).ok().json == second.json
    mentat("grade", "good-graded.jsonl", "--sheet", "sheet.xlsx", *QUICK).ok()
    assert (len(server.prompts), Path("sheet.xlsx").exists()) == (24, True)


def test_only_a_changed_reply_is_judged_again(mentat, server):
    mentat("grade", "good.jsonl", *server.flags).ok()
    write_predictions("good.jsonl", open_rows(), lambda row: (wrong_text if row["q_id"] == 1 else right_text)(row))
    assert accuracy(mentat("grade", "good.jsonl", *server.flags).ok()) == pytest.approx(11 / 12)
    assert len(server.prompts) == 26


def test_graded_files_are_compared_and_ranked_only_under_one_judge(mentat, server):
    write_predictions("bad.jsonl", open_rows(), wrong_text)
    for name in ("good.jsonl", "bad.jsonl"):
        mentat("grade", name, *server.flags).ok()
    files = ("good-graded.jsonl", "bad-graded.jsonl", "--bootstrap", 200, "--json")
    assert mentat("compare", *files).ok().json["differences"][0]["gap"]["value"] == 1
    assert [own["model"] for own in mentat("rank", *files).ok().json["models"]] == ["good", "bad"]
    mentat("grade", "bad.jsonl", "--judge", f"openai:other@{server.address}", *QUICK).ok()
    mentat("compare", *files).refused("judges differ")


def test_no_file_is_written_over(mentat, server):
    mentat("grade", "good.jsonl", *server.flags).ok()
    write_predictions("bad.jsonl", open_rows(), wrong_text)
    before = {name: Path(name).read_bytes() for name in ("good.jsonl", "good-graded.jsonl")}
    mentat("grade", "bad.jsonl", *server.flags, "--out", "good.jsonl").refused("not a graded file")
    mentat("grade", "bad.jsonl", *server.flags, "--out", "good-graded.jsonl").refused("another run")
    mentat("grade", "bad.jsonl", *server.flags, "--html", "good-graded.jsonl").refused("verdicts would be lost")
    assert before == {name: Path(name).read_bytes() for name in before}


def test_a_judge_that_cannot_be_reached_is_one_message(mentat):
    write_predictions("good.jsonl", open_rows(), right_text)
    mentat("grade", "good.jsonl", "--judge", "openai:j").refused("OPENAI_API_KEY")
    assert not Path("good-graded.jsonl").exists()


def test_the_check_prints_a_row_for_each_kind(mentat, server):
    check = mentat("grade", "--check", *server.flags[:-1])
    out = check.out
    assert check.status == 1 and "The judge failed the check" in out  # It cannot read a paraphrase.
    assert all(kind in out for kind in ("paraphrase", "wrong dose", "orders", "Model-written"))


def test_a_graded_file_keeps_all_that_is_known_of_the_run(mentat, server):
    quick = ("--metrics", "bleu", *QUICK)
    asked = ("--source", "sample", "--task", "freeform", "--samples", 1, "--limit", 3, "--category", "triage")
    with serving(lambda call: (200, completion("Admit."))) as address:
        mentat("run", "openai:m", "--base-url", address, *asked, "--system", "Hi.", "--out", "run.jsonl", *quick).ok()
    graded = mentat("grade", "run.jsonl", *server.flags, "--metrics", "bleu").ok().json
    assert graded["is_run"] and graded["usage"] and graded["signature_parts"]["categories"] == ["triage"]
    assert mentat("score", "run-graded.jsonl", *quick).ok().json == graded


def test_a_stored_run_keeps_the_identity_by_which_its_graded_files_know_it():
    from mentat_hf.answers.opening import ReadOptions, read
    from mentat_hf.options import ReadingOptions

    assert read(ROOT / "tests/stored/run.jsonl", ReadOptions.of(ReadingOptions())).identity == "a394d228373ad01c"


def test_a_stored_graded_file_opens_and_a_damaged_one_is_named(mentat):
    shutil.copy(ROOT / "tests/stored/graded.jsonl", "graded.jsonl")
    stored = mentat("score", "graded.jsonl", *QUICK).ok()
    assert (accuracy(stored), stored.json["grading"]["statuses"]) == (0.5, {"answered": 3, "none": 1})

    lines = read_lines("graded.jsonl")

    def scored(records):
        Path("graded.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return mentat("score", "graded.jsonl", *QUICK)

    assert scored({"later": 1, **dict(reversed(line.items()))} for line in lines).ok().json == stored.json
    scored([lines[0], *lines[2:]]).refused("damaged graded file", "4 replies")
    scored([*lines[:-1], {**lines[-1], "order": "x"}]).refused(f"line {len(lines)}", "order")
    scored([{**lines[0], "format": 2}, *lines[1:]]).refused("Upgrade")
