"""A setting that is only declared must reach everything that depends on it."""

from dataclasses import dataclass, fields

import pytest

from mentat_hf.errors import InputError
from mentat_hf.judge.judges import ModelJudge
from mentat_hf.models.backend import Request
from mentat_hf.models.bodies import anthropic_parameters, openai_parameters
from mentat_hf.models.choosing import backend_for
from mentat_hf.models.loop import answer_all, header_of
from mentat_hf.models.messages import first_turn
from mentat_hf.models.run_files import header_line, read_run
from mentat_hf.models.run_header import RunData
from mentat_hf.models.settings import Condition, ModelSpec
from mentat_hf.options import Decoding

REQUEST = Request("a", 0, first_turn("Which?"), 0)


@dataclass(frozen=True)
class Extended(Condition):
    min_p: float | None = None
    stop: str | None = None


def echo(prompts, min_p=None, stop=None, temperature=None):
    return [str(min_p)] * len(prompts)


def header_and_key(condition):
    backend = backend_for(ModelSpec(echo), condition)
    return header_of(backend, RunData([], False, None, 0, "", "")), ModelJudge(backend, "echo").identity.key


def test_at_its_default_it_changes_nothing():
    (header, key), (earlier, earlier_key) = header_and_key(Extended()), header_and_key(Condition())
    assert header_line(header) == header_line(earlier) and "parameters" not in header.stored()["settings"]
    assert key == earlier_key


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_it_reaches_the_header_the_name_the_signature_and_the_judges_key(value):
    (header, key), (default, default_key) = header_and_key(Extended(min_p=value)), header_and_key(Extended())
    assert read_run("run", header_line(header)).header == header
    assert header.default_name != default.default_name and key != default_key
    assert header.condition == {"min_p": str(value)}
    assert header.changes_since(default) == {"min_p": f"min_p was not set, now {value}"}


def test_a_text_is_signed_by_its_digest():
    assert header_and_key(Extended(stop="Private"))[0].condition["stop"].startswith("#")


@pytest.mark.parametrize("parameters_for", [openai_parameters, anthropic_parameters])
def test_it_reaches_a_server_in_place_of_our_default(parameters_for):
    body = parameters_for(Extended(temperature=1, min_p=0.1), is_vendor=False).body("model", REQUEST)
    assert body["min_p"] == 0.1
    with pytest.raises(InputError, match="Give it once"):
        parameters_for(Extended(min_p=0.1, request_options={"min_p": 0.2}), is_vendor=False)


def test_a_callable_gets_it_or_is_refused():
    replies, condition = [], Extended(task="freeform", min_p=0.1)
    answer_all(backend_for(ModelSpec(echo), condition), [REQUEST], replies.append, done=0, progress=False)
    assert replies[0].response.text == "0.1"
    with pytest.raises(InputError, match="no keyword min_p"):
        backend_for(ModelSpec(lambda prompts: prompts), condition)


@pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")
@pytest.mark.parametrize("name", [member.name for member in fields(Decoding)])
def test_every_decoding_setting_is_a_keyword_that_changes_the_request_and_the_signature(server, name):
    value = {"generate": True, "reasoning_effort": "low", "request_options": {"user": "me"}}.get(name, 1)
    default, changed = server.run(limit=1), server.run(limit=1, out="changed.jsonl", **{name: value})
    assert server.bodies[0] != server.bodies[-1]
    assert name in changed.provenance.condition and name not in default.provenance.condition
