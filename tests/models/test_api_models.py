import math
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
import requests

import mentat_hf
from tests.conftest import CHAT_MODEL, FEW_COLLECTIONS, api_run, read_lines
from tests.models.conftest import short_rows
from tests.stand_ins import api_error, completion, serving

KEY = "sk-stand-in-secret"


@pytest.fixture
def run(mentat, monkeypatch, _no_certificates):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)

    def against(respond, *flags, model="openai:m"):
        with serving(respond) as address:
            return mentat(*api_run(address, "--out", "run.jsonl", "--json", "--bootstrap", 0, *flags, model=model))

    return against


def replies():
    return read_lines("run.jsonl")[1:]


def logs(**masses):
    return {token.replace("_", " "): math.log(mass) for token, mass in masses.items()}


def test_logprobs_are_summed_over_spellings_and_renormalised(run):
    tokens = logs(C=0.3, B=0.1, _B=0.1, ĠB=0.1, The=0.2) | {"▁B": math.log(0.1)}
    seen = []
    outcome = run(lambda call: seen.append(call.json) or (200, completion("**C", logprobs=[{"**": 0.0}, tokens]))).ok()
    assert replies()[0]["probabilities"] == pytest.approx([0, 4 / 7, 3 / 7, 0, 0])
    assert replies()[0]["letter_mass"] == pytest.approx(0.7)
    assert outcome.json["position_bias"][2]["chosen"]["value"] == 1  # The reply's own letter, though B is likelier.
    assert outcome.json["usage"] == {"input_tokens": 200, "output_tokens": 40}
    assert (seen[0]["temperature"], seen[0]["logprobs"]) == (0, True)
    assert KEY not in Path("run.jsonl").read_text() and "20/20" in outcome.err


@pytest.mark.parametrize(
    "body",
    [
        completion("The answer is D."),
        completion("The answer is D.", logprobs=[logs(The=0.9, A=0.1)]),
        completion("A patient like this is best served by one thing. Answer: D", logprobs=[logs(A=0.9, B=0.1)]),
    ],
)
@pytest.mark.slow
def test_text_counts_when_logprobs_are_absent_or_not_about_the_answer(run, body):
    result = run(lambda call: (200, body)).ok().json
    assert result["position_bias"][3]["chosen"]["value"] == 1
    assert result["choice"]["published"]["all"]["brier"]["value"] is None


@pytest.mark.slow
def test_rejected_parameters_are_adapted_and_recorded(run):
    def reasoning_model(call):
        for name, status in {"max_tokens": 400, "temperature": 400, "logprobs": 403}.items():
            if name in call.json:
                return status, api_error(f"Unsupported parameter: '{name}' is not supported with this model.", name)
        return 200, completion("B")

    outcome = run(reasoning_model).ok()
    assert replies()[0]["adapted"] == [
        "max_tokens became max_completion_tokens=16384",
        "dropped temperature",
        "dropped logprobs",
    ]
    assert sum("adapted" in warning for warning in outcome.json["warnings"]) == 3


@pytest.mark.parametrize("status", [401, 403, 404])
@pytest.mark.slow
def test_a_refused_key_or_model_stops_at_once_and_hides_the_key(run, status):
    calls = []
    outcome = run(
        lambda call: calls.append(call) or (status, api_error(f"No luck with {KEY}")), "--concurrency", 2
    ).refused(str(status))
    assert len(calls) <= 2 and KEY not in outcome.err


def test_retry_after_is_respected(run, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    outcome = run(lambda call: (200, completion("A")) if waits else (429, {}, {"Retry-After": "7"}), "--limit", 1)
    assert outcome.ok().json["complete"] and waits == [7] and "wait 7 seconds" in outcome.err


@pytest.mark.parametrize(
    ("failure", "attempts", "phrase"),
    [
        (lambda: (500, api_error("Down"), {"retry-after-ms": "1"}), 2, "status 500"),
        (lambda: time.sleep(3) or (200, completion("A")), 1, "timed out"),
        (
            lambda: (400, api_error("'max_tokens' is too large for this model's maximum context length")),
            1,
            "context length",
        ),
        (lambda: (200, b"<html>"), 1, "not JSON"),
        (lambda: (200, {"choices": []}), 1, "no reply"),
    ],
)
@pytest.mark.slow
def test_a_failed_request_is_bounded_never_wrong_and_retried_on_resume(
    mentat, _no_certificates, failure, attempts, phrase
):
    asked, is_broken = Counter(), True

    def respond(call):
        is_unlucky = "hair" in call.json["messages"][0]["content"]
        asked[is_unlucky] += 1
        return failure() if is_unlucky and is_broken else (200, completion("A"))

    with serving(respond) as address:
        command = api_run(address, "--json", "--retries", 1, "--timeout", 1.5, "--bootstrap", 0)
        first = mentat(*command)
        assert (first.status, first.json["missing_rows"], first.json["unanswered_rows"], asked[True]) == (
            1,
            1,
            0,
            attempts,
        )
        assert phrase in first.err
        is_broken = False
        assert mentat(*command).ok().json["rows"] == 20
    assert asked == {False: 19, True: attempts + 1}


def test_an_outage_ends_the_run_early(run):
    calls = []
    outcome = run(
        lambda call: calls.append(call) or (503, api_error("Down")),
        "--config",
        "nat_paired",
        "--retries",
        0,
        "--html",
        "r.html",
    )
    assert (outcome.status, outcome.json["rows"], outcome.json["complete"]) == (1, 0, False)
    assert len(calls) < 30


def test_refusals_and_truncated_replies_are_unanswered_and_counted(run):
    bodies = iter(
        [completion(None, refusal="I cannot help."), completion("<think>Perhaps A, as", finish_reason="length")]
    )
    result = run(lambda call: (200, next(bodies, completion("A"))), "--concurrency", 1).ok().json
    assert result["unanswered_rows"] == 2
    assert (
        sum(
            warning.startswith(("In 1 of 20 rows, the text was cut off", "In 1 of 20 rows, the request was refused"))
            for warning in result["warnings"]
        )
        == 2
    )


def test_concurrency_is_reached_and_never_passed(run):
    together, lock, counts = threading.Barrier(4, timeout=60), threading.Lock(), Counter()

    def respond(call):
        with lock:
            counts["now"] += 1
            counts["most"] = max(counts["most"], counts["now"])
        together.wait()
        time.sleep(0.01)
        with lock:
            counts["now"] -= 1
        return 200, completion("A")

    run(respond, "--concurrency", 4).ok()
    assert counts["most"] == 4


def test_anthropic(run):
    reasons, statuses = iter(["refusal", "max_tokens"]), iter([529])

    def respond(call):
        if call.path != "/v1/messages" or KEY not in str(call.headers):
            return 401, api_error("No key")
        if "temperature" in call.json:
            return 400, {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": "`temperature` is not supported"},
            }
        if status := next(statuses, None):
            return (
                status,
                {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
                {"retry-after-ms": 1},
            )
        reason = next(reasons, "end_turn")
        content = [
            {"type": "thinking", "thinking": "Answer: A"},
            *[{"type": "text", "text": "B"}] * (reason == "end_turn"),
        ]
        return 200, {
            "type": "message",
            "model": "m",
            "content": content,
            "stop_reason": reason,
            "usage": {"input_tokens": 7, "output_tokens": 1},
        }

    result = run(respond, "--concurrency", 1, model="anthropic:m").ok().json
    assert (
        result["unanswered_rows"],
        result["position_bias"][1]["chosen"]["value"],
        result["usage"]["input_tokens"],
    ) == (2, 1, 140)
    assert replies()[0]["refused"] and replies()[1]["truncated"] and replies()[2]["adapted"] == ["dropped temperature"]


def test_missing_keys_and_misplaced_flags(mentat):
    mentat("run", "openai:m", "--source", "sample").refused("OPENAI_API_KEY")
    mentat("run", "anthropic:m", "--source", "sample").refused("ANTHROPIC_API_KEY")
    mentat("run", "m", "--source", "sample", "--base-url", "http://127.0.0.1:1").refused("openai:NAME")
    mentat("run", "openai:m", "--source", "sample", "--device", "cpu").refused("device")
    assert list(Path().iterdir()) == []


@pytest.mark.slow
def test_a_real_server_agrees_with_local_generation():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    script = str(Path(sys.executable).with_name("transformers"))
    command = [
        sys.executable,
        "-c",
        f"{FEW_COLLECTIONS}import runpy; runpy.run_path({script!r}, run_name='__main__')",
        "serve",
        CHAT_MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--dtype",
        "float32",
    ]
    options = {"config": short_rows("base")[:2], "max_tokens": 3, "bootstrap": 0}
    with Path("server.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            for _ in range(3000):
                assert server.poll() is None, Path("server.log").read_text()
                with suppress(requests.ConnectionError):
                    requests.get(f"http://127.0.0.1:{port}/health", timeout=60)
                    break
                time.sleep(0.1)
            served = mentat_hf.run(
                f"openai:{CHAT_MODEL}", base_url=f"http://127.0.0.1:{port}/v1", out="run.jsonl", **options
            )
        finally:
            server.kill()
    local = mentat_hf.run(CHAT_MODEL, generate=True, out="local.jsonl", **options)
    assert served.complete and served.usage["input_tokens"] > 100
    assert (served.choice, served.unanswered_rows) == (local.choice, 0)
