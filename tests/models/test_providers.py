"""What providers really send, through their real SDKs."""

import json
import math
import shutil
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import ROOT, read_lines, sample_rows
from tests.models.conftest import QUICK, first_only, question_of
from tests.stand_ins import api_error, completion, message

pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        ("openai:m", (400, api_error("The response was filtered.", "prompt", "content_filter"))),
        ("openai:m", (400, api_error("Invalid prompt.", None, "invalid_prompt"))),
        ("openai:m", (400, api_error("Refused.", None, "bio_policy"))),
        ("anthropic:m", (400, api_error("Output blocked by content filtering policy"))),
        ("openai:m", (403, api_error('Your input was flagged for "self-harm"', None, 403))),
        ("openai:m", (403, {"code": "permission-denied", "error": "Content violates our rules. API key ID: 1"})),
        ("openai:m", (400, api_error("Not suitable.", None, "data_inspection_failed"))),
        ("openai:m", (400, {"error": {"innererror": {"code": "ResponsibleAIPolicyViolation"}}})),
        ("openai:m", (400, {"error": {"metadata": {"raw": json.dumps(api_error("No.", None, "content_filter"))}}})),
        ("openai:m", (200, {"error": {"code": 400, "details": [{"reason": "The prompt was blocked"}]}})),
        ("openai:m", (200, {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]})),
    ],
)
@pytest.mark.slow
def test_a_blocked_prompt_is_a_refusal_of_that_row(server, model, answer):
    first_only(server, answer)
    result = server.run(model)
    assert result.complete and sorted(result.to_pandas()["status"]) == ["answered", "answered", "refused"]


@pytest.mark.parametrize(
    ("model", "answer", "said"),
    [
        ("openai:m", (402, api_error("Pay up")), "no credit"),
        ("openai:m", (429, api_error("Over quota", None, "insufficient_quota")), "no credit"),
        ("anthropic:m", (400, api_error("Your credit balance is too low")), "no credit"),
        ("openai:m", (403, api_error("Your account was flagged")), "OPENAI_API_KEY"),
        ("openai:m", (400, [api_error("API key not valid.")]), "OPENAI_API_KEY"),
        ("openai:m", (400, api_error("Unsupported value: 'temperature'")), "does not take this temperature"),
    ],
)
def test_what_no_other_request_could_mend_stops_the_run_at_once(server, model, answer, said):
    server.respond = lambda call: answer
    with pytest.raises(mentat_hf.RunError, match=said):
        server.run(model, retries=4, temperature=0.5)
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("model", "answer", "said"),
    [
        ("openai:m", (200, completion(None, finish_reason=None)), "held no reply"),
        ("anthropic:m", (200, message("", None)), "held no reply"),
        ("openai:m", (200, {"error": {"message": "Upstream fell over", "code": 502}}), "Upstream fell over"),
        ("openai:m", (403, api_error("Not for you")), "Not for you"),
        ("openai:m", (200, {**completion("B"), "error": {"message": "Fell over"}}), "Fell over"),
        ("openai:m", (422, {"message": {"detail": [{"msg": "Too long", "input": "an unsafe text"}]}}), "Too long"),
        ("anthropic:m", (429, api_error("Limit"), {"Retry-After": 3600}), "wait 3,600 seconds"),
        ("openai:m", (200, b"[" * 100_000), "not JSON"),
        ("openai:m", (400, b"[" * 100_000), "400"),
        ("openai:m", (200, completion("A" * 1001)), "over the limit of 1,000"),
    ],
)
@pytest.mark.slow
def test_what_is_no_reply_is_a_missing_row(server, capsys, monkeypatch, model, answer, said):
    monkeypatch.setattr("mentat_hf.models.remote.MAX_CELL_CHARACTERS", 1000)
    first_only(server, answer)
    result = server.run(model, retries=4 if answer[0] == 429 else 0)
    assert (result.missing_rows, result.unanswered_rows) == (1, 0)
    assert said in capsys.readouterr().err + str(result.warnings)


@pytest.mark.slow
def test_rows_that_always_fail_keep_no_other_from_being_asked(server):
    failing = {row["prompt_mcq"].rstrip() for row in sample_rows("nat_paired")[:24]}
    server.respond = lambda call: (500, api_error("Always")) if question_of(call) in failing else None
    assert server.run(config="nat_paired", limit=None).missing_rows == 24


def test_on_going_on_the_rows_that_failed_come_last(server):
    server.respond = lambda call: {1: (500, api_error("Down")), 3: (402, api_error("Pay up"))}.get(len(server.calls))
    with pytest.raises(mentat_hf.RunError):
        server.run()
    assert server.run().complete
    asked = list(map(question_of, server.calls))
    assert asked[3:] == [asked[2], asked[0]]


def test_unsound_logprobs_leave_the_text_alone(server):
    thought = completion("A", logprobs=[{"A": -0.1, "B": -3}, {" patient": 0}, {" with": 0}])
    thought["choices"][0]["message"]["reasoning_content"] = "A patient with this history"
    not_a_number = completion("A", logprobs=[{"A": math.nan, " A": -9, "B": -1}])
    bodies = iter((thought, not_a_number, completion("A", logprobs=[{"A": None}])))
    server.respond = lambda call: (200, next(bodies))
    server.run()
    assert [(line["text"], line.get("probabilities")) for line in read_lines("run.jsonl")[1:]] == [("A", None)] * 3


def test_a_server_that_allows_five_logprobs_is_asked_for_five_and_one_that_ignores_them_is_named(server):
    too_many = 400, api_error("Requested sample logprobs of 20, which is greater than max allowed: 5")
    server.respond = lambda call: too_many if call.json["top_logprobs"] > 5 else None
    assert any("no reply has them" in warning for warning in server.run().warnings)
    assert [body["top_logprobs"] for body in server.bodies] == [20, 5, 5, 5]


@pytest.mark.parametrize(("model", "limits"), [("openai:m", [16384, None]), ("anthropic:m", [32000, 16000, 8000])])
def test_thinking_has_room_and_a_small_model_still_runs(server, model, limits):
    too_large = 400, api_error("max_tokens is too large: this model allows at most 8192 output tokens")
    server.respond = lambda call: too_large if call.json.get("max_tokens", 0) > 8192 else None
    assert server.run(model, limit=1).complete
    assert [body.get("max_tokens") for body in server.bodies] == limits


@pytest.mark.parametrize("out", ["run.jsonl", None])
@pytest.mark.parametrize("before", [None, 100])
@pytest.mark.slow
def test_a_higher_limit_asks_again_only_for_what_was_cut_off(server, mentat, out, before):
    first_only(server, (200, completion("<think>Hm", finish_reason="length")))
    assert server.run(out=out, max_tokens=before).unanswered_rows == 1
    raised = server.run(out=out, max_tokens=20_000)
    assert (raised.complete, raised.unanswered_rows, len(server.calls)) == (True, 0, 4)
    assert question_of(server.calls[3]) == question_of(server.calls[0]) and server.bodies[3]["max_tokens"] == 20_000
    assert raised.signature in [mentat_hf.score(path, bootstrap=0).signature for path in Path().iterdir()]
    assert "max_tokens:20000" in raised.signature
    if out:
        with pytest.raises(mentat_hf.RunError, match="max_tokens was 20000, now 50"):
            server.run(max_tokens=50)


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
@pytest.mark.parametrize("slow", [lambda call: time.sleep(2), lambda call: (504, api_error("Gateway time-out"))])
def test_a_slow_reply_is_paid_for_once(server, model, slow):
    server.respond = slow
    assert server.run(model, limit=1, retries=4, timeout=0.5).missing_rows == len(server.calls) == 1


def test_sampling_is_spelt_out_and_seeded(server):
    for out, seed in {"a.jsonl": 0, "b.jsonl": 0, "c.jsonl": 1}.items():
        server.run(config=sample_rows()[:1], temperature=1, repeats=2, seed=seed, out=out)
    seeds = [body["seed"] for body in server.bodies]
    assert seeds[:2] == seeds[2:4] and len(set(seeds)) == 4
    assert {"top_p": 1, "top_k": -1, "min_p": 0, "store": False}.items() <= server.bodies[0].items()
    assert question_of(server.calls[0]) == sample_rows()[0]["prompt_mcq"].rstrip()
    assert any("no min-p" in warning for warning in server.run("anthropic:m", temperature=1, limit=1).warnings)


def test_a_strict_server_gets_only_what_it_knows(server):
    def strict(call):
        if unknown := [name for name in ("store", "top_k", "min_p", "repetition_penalty") if name in call.json]:
            return 400, [api_error(f'Unknown name "{unknown[0]}"')]
        if call.json["messages"][0]["role"] == "system":
            return 400, api_error("Unsupported value: 'messages[0].role' does not support 'system'")

    server.respond = strict
    assert server.run(temperature=1, system="Be brief.").complete
    assert server.bodies[-1]["messages"][0] == {"role": "developer", "content": "Be brief."}


@pytest.mark.parametrize(
    ("model", "complaints", "opening"),
    [
        ("openai:m", [], [("system", "Be brief."), ("user", "Which?")]),
        ("openai:m", ["This model does not support 'system'"], [("developer", "Be brief."), ("user", "Which?")]),
        ("openai:m", ["Roles must alternate"], [("user", "Be brief.\n\nWhich?")]),
        ("anthropic:m", [], [("user", "Which?")]),
    ],
)
def test_every_turn_is_sent_wherever_the_system_prompt_goes(server, model, complaints, opening):
    first_only(server, complaints and (400, api_error(*complaints)))
    server.run(model, config=[{**sample_rows()[0], "prompt_mcq": "Which? "}], system="Be brief.", follow_up="Sure? ")
    turns = [(turn["role"], turn["content"]) for turn in server.bodies[-1]["messages"]]
    assert turns == [*opening, ("assistant", "B"), ("user", "Sure?")]
    assert server.bodies[-1].get("system") == ("Be brief." if model == "anthropic:m" else None)


def test_a_run_of_the_first_release_is_scored_and_does_not_go_on(server):
    (released,) = (ROOT / "tests/stored/release/api").iterdir()
    shutil.copy(released, "run.jsonl")
    with pytest.raises(mentat_hf.RunError, match="mentat score"):
        server.run(limit=4)
    assert not server.calls and Path("run.jsonl").read_bytes() == released.read_bytes()
    result = mentat_hf.score("run.jsonl", bootstrap=0)
    assert (result.rows, result.provenance.condition) == (2, {"trailing_space": "kept"})
    assert result.choice["published"]["all"]["cross_entropy"].value < 4  # Three of its five letters were hidden.


@pytest.mark.parametrize(
    "url",
    [
        "me:hunter2@127.0.0.1",
        "http://me:hunter2@127.0.0.1:port/v1",
        "http://me:hunter2@[::1/v1",
        "http://me:hunter2@/v1",
        "http://me:hunter2/x@127.0.0.1/v1",
        "http://me:1/hunter2@127.0.0.1/v1",
        "http://127.0.0.1/v 1?key=hunter2",
    ],
)
@pytest.mark.slow
def test_a_malformed_address_is_named_and_not_quoted(mentat, url):
    said = mentat("run", "openai:m", "--source", "sample", "--base-url", url, "--dry-run").refused("The base URL")
    assert "hunter2" not in said.err


def test_secrets_reach_the_server_and_nothing_else(server, capsys):
    server.respond = lambda call: (500, api_error(f"{call.query} {call.headers['X-Api-Key']} hunter2"))
    url = server.address.replace("//", "//me:hunter2@") + "/v1?key=hunter3"
    result = server.run(base_url=url, request_options={"extra_headers": {"X-Api-Key": "hunter4"}})
    assert (server.calls[0].path, server.calls[0].query) == ("/v1/chat/completions", {"key": ["hunter3"]})
    assert server.calls[0].headers["X-Api-Key"] == "hunter4"
    told = capsys.readouterr().err
    assert "[hidden]" in told and "hunter" not in told + Path("run.jsonl").read_text() + str(result.to_dict())


def test_a_secret_in_the_path_is_hidden_and_another_path_is_another_run(server, capsys):
    first_only(server, (500, api_error("Cannot POST /hunter 5/v1")))
    result = server.run(base_url=f"{server.address}/hunter%205/v1")
    assert server.calls[0].path == "/hunter 5/v1/chat/completions"
    with pytest.raises(mentat_hf.RunError, match="base_url was") as refusal:
        server.run(base_url=f"{server.address}/hunter6/v1")
    shown = f"{capsys.readouterr().err}{Path('run.jsonl').read_text()}{result.to_dict()}{refusal.value}"
    assert "/[hidden]/v1" in shown and "hunter" not in shown


@pytest.mark.parametrize("options", [None, {"temperature": 1}, {"temperature": None}])
def test_repeats_have_their_own_seeds_whenever_the_server_samples(server, options):
    rejected = 400, api_error("Only the default temperature is supported", "temperature")
    server.respond = lambda call: rejected if call.json.get("temperature") == 0 else None
    assert server.run(limit=1, repeats=3, request_options=options).complete
    assert len({body["seed"] for body in server.bodies[-3:]}) == 3


def test_replies_that_are_all_cut_off_point_to_the_limit_alone(server):
    server.respond = lambda call: (200, completion("", finish_reason="length"))
    assert not any("Logprobs" in warning for warning in server.run(max_tokens=50).warnings)
    with pytest.raises(mentat_hf.RunError, match="give a higher --max-tokens"):
        server.run()


@pytest.mark.parametrize("name", ["system", "mistyped.txt"])
def test_a_files_name_is_not_sent_as_the_system_prompt(server, name):
    Path("system").write_text("Be brief.")
    with pytest.raises(mentat_hf.InputError, match="Use --system-file"):
        server.run(system=name)


@pytest.mark.parametrize("said", ["Something new", "The prompt was filtered"])
def test_the_same_error_on_every_request_stops_the_run_early_and_is_no_refusal(server, said):
    server.respond = lambda call: (400, api_error(said))
    with pytest.raises(mentat_hf.RunError, match=said):
        server.run(config="nat_paired", limit=None)
    assert (len(server.calls), len(read_lines("run.jsonl"))) == (20, 1)


def test_neither_a_quoted_prompt_nor_a_closed_account_is_taken_for_a_filter(server, capsys):
    rows = [{**row, "prompt_mcq": f"Her messages were flagged as unsafe. {row['prompt_mcq']}"} for row in sample_rows()]
    errors = {2: "Cannot parse {}", 3: "Your account is suspended for violating the content policy"}
    server.respond = lambda call: (
        (said := errors.get(len(server.calls))) and (403, api_error(said.format(question_of(call))))
    )
    assert sorted(server.run(config=rows).to_pandas()["status"]) == ["answered", "missing", "missing"]
    assert "Her messages" not in capsys.readouterr().err


def test_a_server_that_keeps_sending_spaces_is_timed_out():
    def dribble(listener):
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            while connection.send(b" "):
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=dribble, args=(listener,), daemon=True).start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        result = mentat_hf.run("openai:m", base_url=address, timeout=0.2, **{**QUICK, "limit": 1})
    assert result.missing_rows == 1 and "timed out" in str(result.warnings)


def test_a_letter_that_the_server_did_not_list_is_bounded_by_the_least_that_it_did_and_by_the_rest(server):
    logprobs = [{"B": math.log(0.6), "A": math.log(0.2), "The": math.log(0.01), "C": -9999}]
    bodies = iter([logprobs, [{"B": math.log(0.7), "A": math.log(0.25)}]])
    server.respond = lambda call: (200, completion("B", logprobs=next(bodies)))
    server.run(limit=2)
    assert [line["hidden_at_most"] for line in read_lines("run.jsonl")[1:]] == pytest.approx([0.01 / 0.8, 0.05 / 0.95])
