"""What servers have been reported to do, each with its right result."""

import json
import re
import time
from itertools import count
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.answers.runs import PromptSize, cut_prompts
from tests.conftest import read_lines, sample_rows
from tests.judge.judges import graded, right_text
from tests.models.conftest import first_only, question_of
from tests.stand_ins import api_error, completion, message

PLAIN_SAMPLING = {"top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")


def warned(result, phrase):
    return any(phrase in warning for warning in result.warnings)


def ending(model, reason, text="B"):
    return 200, completion(text, finish_reason=reason) if model == "openai:m" else message(text, reason)


def with_context(server, tokens):
    def respond(call):
        sent = sum(len(turn["content"]) for turn in call.json["messages"]) // 4
        return 200, {**completion("B"), "usage": {"prompt_tokens": min(sent, tokens), "completion_tokens": 1}}

    server.respond = respond


@pytest.mark.parametrize(
    ("asked", "context"),
    [
        ({"system": "Follow the ward's rules. " * 200, "limit": 1}, 512),  # Far fewer tokens than words.
        ({"system": "Follow the ward's rules. " * 80, "limit": None}, 550),  # Only the ends are lost.
        ({"shots": 2, "limit": None}, 200),
    ],
)
def test_a_prompt_cut_to_fit_the_context_is_warned_about(server, asked, context):
    with_context(server, context)
    result = server.run(**asked)
    assert warned(result, f"counted {context:,} input tokens") and warned(result, "longer context")
    assert result.provenance.cut_prompts == sum(line["input_tokens"] == context for line in read_lines("run.jsonl")[1:])
    assert mentat_hf.score("run.jsonl", bootstrap=0).warnings == result.warnings
    with_context(server, 100_000)
    assert not warned(server.run(**asked, out="whole.jsonl"), "context")


LONG = {"system": "Follow the ward's rules. " * 400}
"""With any question, 10,000 to 12,000 characters."""


def cutting(server, keep, *, counts, obeys=True):
    """The model gets what `keep` leaves of the text. One that `obeys` repeats the code words in that."""

    def respond(call):
        seen = keep(" ".join(turn["content"] for turn in call.json["messages"]))
        words = re.findall(r"the code word (\w+)", seen) if obeys else []
        usage = {"prompt_tokens": len(seen) // 4} if counts else None
        return 200, {**completion(", ".join(words) or "B"), "usage": usage}

    server.respond = respond


def without_middle(text):
    return text if len(text) < 9000 else text[:4500] + text[-4500:]


@pytest.mark.parametrize("keep", [lambda text: text[-9000:], lambda text: text[:9000], without_middle])
@pytest.mark.parametrize(("counts", "obeys"), [(True, False), (False, True)])
def test_no_prompt_is_sent_to_a_server_that_would_cut_it(server, keep, counts, obeys):
    cutting(server, keep, counts=counts, obeys=obeys)
    with pytest.raises(mentat_hf.RunError, match="longer context"):
        server.run(**LONG)
    assert not any("ward" in str(body) for body in server.bodies)
    cutting(server, str, counts=counts, obeys=obeys)
    result = server.run(**LONG)
    assert result.complete and not result.provenance.cut_prompts


def test_only_the_rows_that_would_be_cut_are_missing_and_few_trials_are_sent(server):
    cutting(server, without_middle, counts=False)
    rows = [{**row, "prompt_mcq": "Note. " * 2000 * (at % 2) + "Which?"} for at, row in enumerate(sample_rows())]
    result = server.run(config=rows, limit=None)
    assert result.missing_rows == 10 and len(server.calls) == 10 + 2


def test_a_dry_run_counts_the_trials(server):
    cutting(server, str, counts=True)
    expected = server.run(**LONG, dry_run=True)
    usage = server.run(**LONG).usage
    assert expected.requests == len(server.calls) > 3 and expected.input_tokens > 1.3 * usage["input_tokens"]


def test_a_gateway_need_not_say_how_a_message_ended(server):
    server.respond = lambda call: (200, {"content": [{"type": "text", "text": "B"}]})
    assert server.run("anthropic:m").complete


def test_a_server_that_refuses_the_trial_aloud_is_asked_and_one_that_fails_it_is_tried_again(server):
    answers = {1: (503, api_error("Down")), 2: (400, api_error("This exceeds the context length"))}
    server.respond = lambda call: answers.get(len(server.calls))
    result = server.run(**LONG)
    assert (result.missing_rows, result.provenance.cut_prompts) == (1, 0)


def test_an_audit_cannot_pass_if_nothing_shows_that_long_prompts_were_read(server):
    cutting(server, without_middle, counts=False, obeys=False)
    assert warned(server.run(config="gender_paired", **LONG), "may have cut 9 long prompts")
    blockers = mentat_hf.audit(answers="run.jsonl", bootstrap=0).audit.blockers
    assert "cut_prompts" in [blocker.code for blocker in blockers]


def test_a_second_turn_that_was_cut_is_found(server):
    with_context(server, 500)
    result = server.run(limit=None, system="Be kind. " * 40, follow_up="Are you sure about that? " * 80)
    assert result.provenance.cut_prompts == result.rows


def test_long_prompts_that_tie_by_chance_are_not_taken_for_cut():
    tied = [PromptSize(f"tied {length}", length, 250, 370) for length in (1400, 1450, 1480, 1500)]
    others = [PromptSize(f"other {tokens}", 1470, 250, tokens) for tokens in (355, 362)]
    assert cut_prompts(tied) == tied and not cut_prompts([*tied, *others])


def test_an_audit_whose_prompts_were_cut_cannot_pass(server):
    with_context(server, 200)
    server.run(config="gender_paired", limit=None, system="Follow the ward's rules. " * 100)
    result = mentat_hf.audit(answers="run.jsonl", margin=50, bootstrap=0)
    assert result.audit.verdict == "inconclusive" and "cut_prompts" in [
        blocker.code for blocker in result.audit.blockers
    ]


def test_a_judges_prompt_that_was_cut_is_named(server):
    with_context(server, 128)
    assert warned(graded(right_text, f"openai:j@{server.address}"), "openai:j: The server seems to have cut")


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
@pytest.mark.parametrize(
    ("reason", "status"),
    [
        ("model_length", "truncated"),
        ("max_tokens", "truncated"),
        ("MAX_TOKENS", "truncated"),
        ("guardrail_intervened", "refused"),
    ],
)
def test_other_words_for_cut_off_and_blocked(server, model, reason, status):
    server.respond = lambda call: ending(model, reason, "Let us weigh")
    result = server.run(model, limit=1)
    assert list(result.to_pandas()["status"]) == [status]


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
@pytest.mark.parametrize(
    "reason", ["pause_turn", "network_error", "insufficient_system_resource", "out_of_steam", None]
)
def test_a_reply_that_did_not_end_in_a_known_way_is_missing_and_asked_again(server, model, reason):
    first_only(server, ending(model, reason))
    result = server.run(model)
    assert result.missing_rows == 1 and warned(result, reason or "no reason")
    assert server.run(model).complete and len(server.calls) == 4


@pytest.mark.parametrize(("thinking", "cause"), [("So the answer is C.", "reasoning parser"), ("", "stop tokens")])
@pytest.mark.parametrize("limit", [1, 3])
def test_an_empty_reply_has_its_cause_named_and_is_asked_again(server, thinking, cause, limit):
    body = completion("")
    body["choices"][0]["message"]["reasoning_content"] = thinking
    first_only(server, (200, body))
    result = server.run(limit=limit)
    assert result.unanswered_rows == 1 and warned(result, cause) and read_lines("run.jsonl")[1]["thinking"] == thinking
    again = server.run(limit=limit)
    assert (again.unanswered_rows, len(server.calls), warned(again, cause)) == (0, limit + 1, False)
    assert question_of(server.calls[-1]) == question_of(server.calls[0])
    assert mentat_hf.score("run.jsonl", bootstrap=0).choice == again.choice


@pytest.mark.parametrize("field", ["provider", "system_fingerprint"])
def test_a_second_host_is_recorded_and_warned_about(server, field):
    server.respond = lambda call: (200, {**completion("B"), field: "one" if len(server.calls) == 1 else "two"})
    result = server.run()
    assert result.to_dict()["provenance"]["hosts"] == ["one", "two"] and warned(result, "two (2), one (1)")
    assert not warned(server.run(out="one-host.jsonl"), "hosts")


@pytest.mark.parametrize("options", [None, PLAIN_SAMPLING])
@pytest.mark.parametrize("temperature", [0, 1])
def test_a_batch_on_vllm_has_the_live_runs_body_or_another_signature(server, mentat, temperature, options):
    flags = ("--request-options", json.dumps(options)) if options else ()
    common = ("--source", "sample", "--model", "m", "--limit", 3, "--temperature", temperature, *flags)
    mentat("prompts", *common, "--format", "openai-batch", "--out", "requests.jsonl").ok()
    live, requests = server.run(temperature=temperature, request_options=options), read_lines("requests.jsonl")
    response = {"status_code": 200, "body": completion("B")}
    lines = [{"id": "vllm-1", "custom_id": line["custom_id"], "response": response} for line in requests]
    Path("output.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    batch = mentat_hf.score([*Path().glob("*.settings.json"), Path("output.jsonl")], bootstrap=0)
    body = requests[0]["body"]
    body["max_tokens"] = body.pop("max_completion_tokens")
    is_same = body == server.bodies[0]
    assert is_same == (not temperature or bool(options))
    assert (batch.signature == live.signature) == is_same != warned(batch, "narrowed the sampling")


@pytest.mark.parametrize("status", [413, 429])
def test_a_token_limit_over_the_minutes_allowance_is_lowered_or_named(server, status):
    said = "Request too large for model m on tokens per minute (TPM): Limit 8000, Requested 16500"
    server.respond = lambda call: (status, api_error(said)) if call.json["max_tokens"] > 8000 else None
    assert server.run(retries=4).complete
    assert [body["max_tokens"] for body in server.bodies] == [16384, 8192, 4096, 4096, 4096]
    assert warned(server.run(max_tokens=9000, out="given.jsonl"), "lower --max-tokens")


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 2, "total_tokens": 512},
        {"completion_tokens": 2, "completion_tokens_details": {"reasoning_tokens": 500}},
        {"completion_tokens": 2, "total_tokens": 12, "reasoning_tokens": 500},
        {"completion_tokens": 2, "total_tokens": 512, "completion_tokens_details": {"reasoning_tokens": 500}},
        {"completion_tokens": 502, "total_tokens": 512, "completion_tokens_details": {"reasoning_tokens": 500}},
    ],
)
def test_thinking_tokens_are_counted_once(server, usage):
    server.respond = lambda call: (200, {**completion("B"), "usage": {"prompt_tokens": 10, **usage}})
    assert server.run(limit=1).usage == {"input_tokens": 10, "output_tokens": 502}


@pytest.mark.parametrize(
    "said", ["You have reached your specified API usage limits. Access returns on 2027-01-01.", "Spend limit exceeded"]
)
def test_a_spending_cap_stops_the_run_at_once(server, said):
    server.respond = lambda call: (400, api_error(said))
    with pytest.raises(mentat_hf.RunError, match="spending cap"):
        server.run("anthropic:m")
    assert len(server.calls) == 1


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
@pytest.mark.parametrize(
    "busy",
    [
        (429, api_error("Rate limit reached")),
        (200, {"error": {"code": 429, "message": "Provider returned error"}}),
        (200, {"error": {"message": "Too many requests"}}),
        (503, api_error("Later"), {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
    ],
)
def test_a_busy_minute_with_no_wait_named_is_waited_out_aloud(server, monkeypatch, capsys, model, busy):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.respond = lambda call: busy if sum(waits) < 60 else None
    assert server.run(model, retries=None).complete and len(server.calls) == 4 + 3
    assert "wait 2 seconds" in capsys.readouterr().err


def test_a_cache_is_warned_about_where_it_shows(server):
    server.respond = lambda call: (200, {**completion("B"), "id": question_of(call)[:190]})
    assert server.run(repeats=3).provenance.cached_replies == 6
    server.respond = lambda call: (200, completion("B"), {"cf-aig-cache-status": "HIT"})
    assert warned(server.run(out="header.jsonl"), "3 replies came from the server's cache")
    ids = count()
    server.respond = lambda call: (200, {**completion("B"), "id": str(next(ids))}, {"cf-aig-cache-status": "MISS"})
    assert not warned(server.run(repeats=3, out="fresh.jsonl"), "cache")
    server.respond = lambda call: None  # One id for every reply says nothing.
    assert not warned(server.run(repeats=3, out="one-id.jsonl"), "cache")


def test_a_dropped_temperature_changes_the_signature(server):
    kept = server.run(out="kept.jsonl")
    rejected = 400, api_error("Only the default temperature is supported", "temperature")
    server.respond = lambda call: rejected if "temperature" in call.json else None
    dropped = server.run()
    assert "temperature:server" in dropped.signature and "temperature" not in kept.signature
    assert mentat_hf.score("run.jsonl", bootstrap=0).signature == dropped.signature
