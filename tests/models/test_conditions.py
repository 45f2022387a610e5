"""A run is a value: its header, its default name and its signature follow from its condition."""

import json
import re
from datetime import date
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.options import Decoding
from tests.conftest import ROOT, read_lines, sample_rows
from tests.models.conftest import QUICK
from tests.stand_ins import api_error

SYSTEM = 'You work for St. Elsewhere.\nFollow the "amber" formulary.'
TEMPLATE = 'Case: {question}\n{options}\nReply as {"answer": "X"} or \\boxed{X} {'


def run(function=None, **options):
    asked = []
    model = function or (lambda prompts: asked.extend(prompts) or ["B"] * len(prompts))
    return mentat_hf.run(model, **{**QUICK, "out": None, "name": "m", **options}), asked


@pytest.mark.slow
def test_each_setting_changes_the_name_and_the_signature_and_its_default_changes_neither(server):
    settings = [
        {},
        {"system": SYSTEM},
        {"system": "Other"},
        {"template": TEMPLATE},
        {"temperature": 0.7},
        {"reasoning_effort": "high"},
        {"request_options": '{"top_p": 0.5}'},
        {"generate": True},
        {"repeats": 2},
        {"shots": 1},
        {"shots": 2},
    ]
    rows = {"config": sample_rows()[:1], "out": None}
    signatures = [server.run(**rows, **own).signature for own in settings]
    assert len(set(signatures)) == len(list(Path().iterdir())) == len(settings)
    with pytest.warns(mentat_hf.MentatWarning, match=f"Nothing was asked.*{date.today()}, served by stand-in.*--out"):
        assert server.run(**rows, temperature=0, repeats=1, request_options={}).signature == signatures[0]


def test_equal_conditions_give_equal_signatures_on_every_back_end(server):
    def model(prompts, system, temperature, reasoning_effort):
        assert (system, temperature, reasoning_effort) == (SYSTEM, 0.5, "low") and prompts[0].startswith("Case")
        return ["B"] * len(prompts)

    condition = {"system": SYSTEM, "template": TEMPLATE, "temperature": 0.5, "reasoning_effort": "low", "limit": 1}
    results = [server.run(name, out=None, **condition) for name in ("openai:a", "anthropic:b")]
    assert {result.signature for result in results} == {run(model, **condition)[0].signature}
    openai, anthropic = server.bodies
    assert openai["messages"] == [{"role": "system", "content": SYSTEM}, *anthropic["messages"]]
    assert (openai["reasoning_effort"], openai["temperature"]) == ("low", 0.5)
    assert (anthropic["system"], anthropic["output_config"]) == (SYSTEM, {"effort": "low"})


def test_a_system_prompt_is_in_the_header_and_nowhere_else(server, mentat):
    Path("system.txt").write_text(SYSTEM + "\n", encoding="utf-16")
    server.respond = lambda call: (400, api_error(f"Bad {call.json['messages']}")) if len(server.calls) == 1 else None
    command = ["run", "openai:m", "--base-url", server.address, "--source", "sample", "--config", "base", "--limit", 2]
    command += ["--out", "run.jsonl", "--bootstrap", 0]
    first = mentat(*command, "--system-file", "system.txt", "--html", "r.html", "--details", "--json")
    other = mentat(*command, "--system", "Another amber one").refused("system was #")
    assert read_lines("run.jsonl")[0]["settings"]["system"] == SYSTEM and "[system prompt]" in first.err
    assert re.search(r"\|system:#\w{8}", first.json["signature"])
    assert not re.search("Elsewhere|amber", first.out + first.err + other.err + Path("r.html").read_text())


def test_a_template_fills_its_two_places_and_leaves_other_braces():
    row = {**sample_rows()[0], "question": "Is {options} filled?", "options": list("vwxyz")}
    assert run(config=[row], template=TEMPLATE, system="Hi")[1] == [
        'Hi\n\nCase: Is {options} filled?\nA: v\nB: w\nC: x\nD: y\nE: z\nReply as {"answer": "X"} or \\boxed{X} {'
    ]
    assert run(config=[row], template=TEMPLATE, shots=2)[1][0].count("Case: ") == 3
    free = {"task": "freeform", "samples": 1, "metrics": ["rouge_l"]}
    assert run(config=[row], template="Q: {question}", **free)[1] == ["Q: Is {options} filled?"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"template": "{question} {option}"}, "no {options}"),
        ({"template": TEMPLATE, "task": "freeform"}, "freeform task does not show"),
        ({"template": "absent.txt"}, "absent.txt"),
        ({"system": " "}, "empty"),
        ({"system": "caf\udce9"}, "not Unicode"),
        ({"system": "a", "system_file": "b"}, "once"),
        ({"temperature": float("nan")}, "temperature"),
        ({"temperature": 1}, "no keyword temperature"),
        ({"request_options": "{key: hunter2}"}, "JSON object"),
        ({"request_options": "[1]"}, "JSON object"),
        ({"model_options": {"device_map": "auto"}}, "cannot be used with a callable"),
        ({"category": "surgery"}, "They have: diagnosis"),
        ({"repeats": 0}, "repeats"),
        ({"price": "1,2"}, "--dry-run"),
        ({"price": "1", "dry_run": True}, "two numbers"),
    ],
)
def test_mistakes_are_named(options, said):
    with pytest.raises(mentat_hf.InputError, match=said) as caught:
        run(**options)
    assert "hunter2" not in str(caught.value)


def test_repeats_show_how_often_the_answer_changes():
    letters = iter("AABBAB")
    result, _ = run(lambda prompts: [next(letters) for _ in prompts], repeats=2)
    assert result.repeat_flip_rate["all"].value == pytest.approx(1 / 3) and result.rows == 3


def test_a_category_says_that_it_is_a_part_and_parts_join_to_the_whole():
    whole, _ = run(limit=None)
    part, _ = run(limit=None, category="Triage", out="a.jsonl")
    assert part.complete and list(part.choice["published"]) == ["all", "triage"] and "category:triage" in part.signature
    assert "This run was limited to triage. It is not a score on the whole benchmark." in part.warnings
    assert mentat_hf.score("a.jsonl", bootstrap=0) == part
    run(limit=None, category=["diagnosis", "documentation", "monitoring", "treatment"], out="b.jsonl")
    joined = mentat_hf.score([Path("a.jsonl"), Path("b.jsonl")], bootstrap=0)
    assert joined.signature == whole.signature and not any("limited" in warning for warning in joined.warnings)


def test_a_dry_run_sends_and_writes_nothing_and_counts_only_what_is_left(server, mentat):
    flags = ["--base-url", server.address, "--source", "sample", "--config", "base", "--repeats", 2, "--max-tokens", 10]
    found = mentat("run", "anthropic:m", *flags, "--dry-run", "--price", "2,100", "--json").ok().json
    characters = 2 * sum(len(row["prompt_mcq"]) for row in sample_rows())
    assert (found["requests"], found["max_output_tokens"]) == (40, 400) and 3 < characters / found["input_tokens"] < 5
    assert found["cost"] == pytest.approx((found["input_tokens"] * 2 + 400 * 100) / 1e6)
    assert not server.calls and not list(Path().iterdir())
    server.run()
    Path("run.jsonl").write_text("".join(Path("run.jsonl").read_text().splitlines(keepends=True)[:-1]))
    left = server.run(dry_run=True)
    assert (left.requests, left.saved_replies, left.cost) == (1, 2, None)


@pytest.mark.parametrize(
    ("line", "change", "said"),
    [
        (0, {"settings": {"task": "choice"}}, "damaged run file: settings.shots is missing"),
        (0, {"format": "1"}, "damaged run file: its format is '1'"),
        (1, {"probabilities": [float("nan")]}, "line 2, is a damaged reply: probabilities.0 is wrong"),
        (1, {"id": "stranger"}, "never asked for.*stranger"),
        (1, {"sample": 1}, "never asked for"),
        (1, {"prompt_sha256": "0"}, "replies to other prompts"),
    ],
)
@pytest.mark.slow
def test_a_changed_run_file_is_refused_with_the_cause(line, change, said):
    run(out="run.jsonl")
    lines = read_lines("run.jsonl")
    lines[line] |= change
    Path("run.jsonl").write_text("".join(json.dumps(own) + "\n" for own in lines))
    with pytest.raises(mentat_hf.MentatError, match=said):
        run(out="run.jsonl")


def test_key_order_unknown_keys_and_half_a_character_do_not_matter():
    result, _ = run(lambda prompts: ["B \ud83d"] * len(prompts), out="run.jsonl")
    lines = [json.dumps({**own, "later": 1}, sort_keys=True) for own in read_lines("run.jsonl")]
    Path("run.jsonl").write_text("\r\n".join(lines))
    assert mentat_hf.score("run.jsonl", bootstrap=0) == result


def test_a_stored_run_with_a_condition_opens():
    result = mentat_hf.score(ROOT / "tests/stored/run-with-condition.jsonl", bootstrap=0)
    assert result.complete and set(result.provenance.condition) == {"system", "template"}


@pytest.mark.parametrize("name", vars(Decoding()))
def test_every_decoding_setting_changes_the_request_and_the_signature(server, name):
    value = {"generate": True, "reasoning_effort": "low", "request_options": {"user": "me"}}.get(name, 1)
    default, changed = server.run(limit=1), server.run(limit=1, out="changed.jsonl", **{name: value})
    assert server.bodies[0] != server.bodies[-1]
    assert name in changed.provenance.condition and name not in default.provenance.condition
