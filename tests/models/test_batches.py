import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mentat_hf
from mentat_hf.models import batches
from mentat_hf.models.batches import custom_id, shortened, split_id
from tests.conftest import ROOT, read_lines, right_letter, sample_rows
from tests.stand_ins import api_error, completion, message

PROMPTS = ["prompts", "--source", "sample", "--model", "m", "--out", "requests.jsonl"]


def save(name, lines):
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in reversed(lines)))
    return Path(name)


def openai_line(given, body, status=200):
    return {"id": "batch_req_1", "custom_id": given, "response": {"status_code": status, "body": body}, "error": None}


def anthropic_line(given, kind="succeeded", **content):
    return {"custom_id": given, "result": {"type": kind, **content}}


@given(st.text(min_size=1) | st.from_regex(r"[a-z-]{50,70}(__1of2)?", fullmatch=True), st.integers(1, 100_000))
@pytest.mark.slow
def test_any_id_fits_and_is_read_back(row_id, samples):
    given = custom_id(row_id, samples - 1, samples)
    found, *numbers = split_id(given)
    assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", given)
    assert found in (row_id, shortened(row_id)) and numbers == [samples - 1, samples]


def test_a_batch_asks_what_a_run_asks_and_scores_with_the_same_signature(server, mentat):
    mentat(*PROMPTS, "--format", "openai-batch", "--system", "Hi", "--limit", 3, "--repeats", 2).ok()
    live, requests = server.run(system="Hi", repeats=2), read_lines("requests.jsonl")
    assert [line["body"]["messages"] for line in requests] == [body["messages"] for body in server.bodies]
    assert (requests[0]["method"], requests[0]["url"]) == ("POST", "/v1/chat/completions")
    output = save("output.jsonl", [openai_line(line["custom_id"], completion("B")) for line in requests])
    result = mentat_hf.score([output, *Path().glob("*.settings.json")], bootstrap=0)
    assert (result.signature, result.choice, result.usage) == (live.signature, live.choice, live.usage)
    assert "condition:unknown" in mentat_hf.score(output, bootstrap=0).signature
    mentat("score", "requests.jsonl").refused("holds a batch's requests")
    mentat("score", *Path().glob("*.settings.json")).refused("Name its results")
    mentat(*PROMPTS[:-1], "output.jsonl", "--format", "openai-batch").refused("left as it is")


def test_an_output_file_and_an_error_file_are_one_batch(mentat):
    rows = sample_rows()
    answers = [openai_line(row["id"], completion(right_letter(row))) for row in rows[5:]]
    answers.append(openai_line(rows[4]["id"], {"choices": [{"text": right_letter(rows[4]), "finish_reason": "stop"}]}))
    answers.append(openai_line(rows[3]["id"], {"choices": [{"message": {"content": right_letter(rows[3])}}]}))
    part = {"type": "output_text", "text": right_letter(rows[2])}
    output = [{"type": "reasoning"}, {"type": "message", "content": [part]}]
    response = {"object": "response", "status": "completed", "created_at": 1_000_036_800, "output": output}
    answers.append(openai_line(rows[2]["id"], response))
    errors = [
        openai_line(rows[0]["id"], api_error("No", code="invalid_prompt"), 400),
        {"custom_id": rows[1]["id"], "response": None, "error": {"code": "batch_expired", "message": "Late"}},
    ]
    found = mentat("score", save("errors.jsonl", errors), save("m.jsonl", answers), "--json", "--bootstrap", 0).json
    assert (found["model"], found["rows"], found["missing_rows"], found["unanswered_rows"]) == ("m", 19, 1, 1)
    assert found["provenance"]["date"].startswith("2001-09")
    assert found["choice"]["published"]["all"]["accuracy"]["value"] == pytest.approx(18 / 19)
    assert len(mentat("score", "m.jsonl", save("other.jsonl", answers), "--json", "--bootstrap", 0).json) == 2


def test_anthropic_requests_and_results_with_ids_that_do_not_fit(mentat):
    rows = [{**row, "id": f"sample-base-test-é {at}"} for at, row in enumerate(sample_rows()[:4])]
    ids = [custom_id(row["id"], 0, 1) for row in rows]
    blocked = {"type": "error", **api_error("Output blocked by content filtering policy")}
    lines = [
        anthropic_line(ids[0], message=message("B")),
        anthropic_line(ids[1], message=message("", "max_tokens")),
        anthropic_line(ids[2], "errored", error=blocked),
        anthropic_line(ids[3], "canceled"),
    ]
    table = mentat_hf.score(save("results.jsonl", lines), config=rows, bootstrap=0).to_pandas()
    assert list(table["status"]) == ["answered", "truncated", "refused", "missing"]
    mentat(*PROMPTS, "--format", "anthropic-batch", "--system", "Hi", "--reasoning-effort", "low").ok()
    assert set(read_lines("requests.jsonl")[0]["params"]) == {
        "model",
        "messages",
        "max_tokens",
        "system",
        "output_config",
    }


def test_requests_past_a_limit_go_to_several_files(mentat, monkeypatch):
    monkeypatch.setitem(batches.LIMITS, "openai", (8, 10**6))
    mentat(*PROMPTS, "--format", "openai-batch").ok()
    assert [len(read_lines(f"requests-{number}.jsonl")) for number in (1, 2, 3)] == [8, 8, 4]
    mentat(*PROMPTS[:-2], "--format", "openai-batch").refused("Give --out")
    monkeypatch.setitem(batches.LIMITS, "openai", (100, 5000))
    mentat(*PROMPTS[:-1], "small.jsonl", "--format", "openai-batch").ok()
    files = list(Path().glob("small-*.jsonl"))
    assert max(file.stat().st_size for file in files) <= 5000 and sum(len(read_lines(file)) for file in files) == 20


def test_plain_prompts_carry_the_system_prompt_and_refuse_decoding(mentat):
    lines = (
        mentat("prompts", "--source", "sample", "--system", "Hi", "--repeats", 2, "--limit", 1).ok().out.splitlines()
    )
    assert [(line["sample"], line["system"]) for line in map(json.loads, lines)] == [(0, "Hi"), (1, "Hi")]
    mentat("prompts", "--source", "sample", "--temperature", 1).refused("Add --format")
    mentat("prompts", "--source", "sample", "--format", "openai-batch").refused("--model")


def test_stored_settings_of_a_batch_open():
    results = save("results.jsonl", [anthropic_line("sample-base-test-q4-0", message=message("D"))])
    result = mentat_hf.score([ROOT / "tests/stored/batch.settings.json", results], bootstrap=0)
    assert (result.complete, result.model, list(result.provenance.condition)) == (
        True,
        "anthropic:m",
        ["system", "temperature"],
    )


def test_another_batchs_settings_are_not_put_on_the_results(mentat):
    mentat(*PROMPTS, "--format", "openai-batch").ok()
    (settings,), row_id = Path().glob("*.settings.json"), sample_rows()[0]["id"]
    for line, said in [
        (anthropic_line(row_id, message=message("B")), "another vendor"),
        (openai_line(f"{row_id}__1of2", completion("B")), "and they 2"),
    ]:
        mentat("score", settings, save("results.jsonl", [line])).refused(said)
    for version, is_doubted in {"m-2026": False, "other": True}.items():
        results = save("results.jsonl", [openai_line(row_id, {**completion("B"), "model": version})])
        warnings = mentat_hf.score([settings, results], bootstrap=0).warnings
        assert any("The settings name m" in warning for warning in warnings) == is_doubted
    mentat(*PROMPTS, "--format", "openai-batch", "--system", "Hi").ok()
    mentat("score", *Path().glob("*.settings.json"), results).refused("several settings")


@pytest.mark.parametrize("number", [float, str])
def test_results_that_went_through_a_table_and_settings_that_an_editor_indented(mentat, number):
    mentat(*PROMPTS, "--format", "openai-batch", "--system", "Hi").ok()
    (settings,) = Path().glob("*.settings.json")

    def scored(kind):
        body = {**completion("B"), "usage": {"prompt_tokens": kind(90), "completion_tokens": kind(2)}}
        lines = [openai_line(row["id"], body, kind(500 if at == 3 else 200)) for at, row in enumerate(sample_rows())]
        return mentat_hf.score([settings, save("results.jsonl", lines)], bootstrap=0)

    clean = scored(int)
    settings.write_text(json.dumps(json.loads(settings.read_text()), indent=2))
    assert scored(number).to_dict() == clean.to_dict()
    assert clean.missing_rows == 1 and clean.usage["input_tokens"] == 90 * clean.rows


def write_batch(mentat, folder, model, results, *flags, right=20):
    Path(folder).mkdir(exist_ok=True, parents=True)
    before = set(Path(folder).glob("*.settings.json"))
    requests = f"{folder}/{model}.jsonl"
    mentat(*PROMPTS[:3], "--model", model, "--out", requests, "--format", "openai-batch", *flags).ok()
    (settings,) = set(Path(folder).glob("*.settings.json")) - before
    replies = {row["id"]: right_letter(row) if index < right else "?" for index, row in enumerate(sample_rows())}
    lines = [openai_line(given, {**completion(text), "model": f"{model}-1"}) for given, text in replies.items()]
    return settings, save(f"{folder}/{results}.jsonl", lines)


def test_rank_takes_batches_by_name_and_in_their_folders(mentat):
    # The results sort in the other order than their settings.
    weak = write_batch(mentat, "runs/one", "alpha", "output-2", right=5)
    strong = write_batch(mentat, "runs/two", "beta", "output-1")
    by_name = mentat("rank", *weak, *strong, "--json").json
    assert [model["model"] for model in by_name["models"]] == ["openai:beta", "openai:alpha"]
    assert mentat("rank", "runs", "--json").json["models"] == by_name["models"]


def test_rank_does_not_guess_which_settings_in_a_folder_are_whose(mentat):
    settings, first = write_batch(mentat, "runs", "alpha", "output-1")
    _, second = write_batch(mentat, "runs", "alpha", "output-2", "--system", "Hi")
    mentat("rank", "runs").refused("folder of its own")
    first.unlink(), second.unlink(), settings.unlink()
    mentat("rank", "runs").refused("Name its results")


def test_results_and_runs_are_read_line_by_line_whatever_their_size(mentat, server, monkeypatch):
    server.run()
    lines = [openai_line(row["id"], completion("B", logprobs=[{"B": -0.1, "A": -3}] * 50)) for row in sample_rows()]
    lines[0]["response"]["body"] |= {"created": 1_800_000_000}
    lines[1]["response"]["body"] = completion("B", finish_reason="network_error")
    results = save("results.jsonl", lines)
    mentat_hf.score(results, bootstrap=0)  # It loads the sample, which the limit would stop.
    monkeypatch.setattr("hbt_pyro.tables.MAX_FILE_BYTES", 100)
    result = mentat_hf.score(results, bootstrap=0)
    assert (result.rows, result.missing_rows, result.provenance.date[:7]) == (19, 1, "2027-01")
    assert mentat_hf.score("run.jsonl", bootstrap=0).complete
    results.write_bytes(results.read_bytes()[:-50])
    mentat("score", results).refused("line 20", "damaged")
