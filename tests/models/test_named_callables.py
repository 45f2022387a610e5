"""`python:FILE.py:NAME` and `python:MODULE:NAME`, as a model and as a judge."""

import os
import re
import shlex
import sys
import time
import traceback
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.judge.judges import make_judges
from tests.conftest import ROOT, read_lines, sample_rows, write_predictions
from tests.models.conftest import QUICK
from tests.stand_ins import serving

SAMPLE = ("--source", "sample", "--config", "base", "--bootstrap", 0, "--json")


@pytest.fixture(autouse=True)
def _imports_are_undone(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("ward", "ward.model", "ward.wording", "wording", "parts", "parts.letters"):
        sys.modules.pop(name, None)


def write_model(path, reply="'A'", opening=""):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"{opening}\ndef ask(prompts):\n    print('Asking')\n    return [{reply} for _ in prompts]\n")


def test_the_manuals_wrapper_reaches_an_endpoint(mentat, monkeypatch):
    page = (ROOT / "docs/running.md").read_text()
    code, command = re.findall(r"test_named_callables.py -->\n```\w+\n(.*?)```", page, re.DOTALL)
    Path("assistant.py").write_text(code)
    calls = []

    def vendor(call):
        calls.append(call)
        return (503, {}) if len(calls) == 10 else (200, {"reply": "I would choose B."})

    with serving(vendor) as address:
        monkeypatch.setenv("ASSISTANT_URL", f"{address}/assist")
        monkeypatch.setenv("ASSISTANT_KEY", "key")
        result = mentat(*shlex.split(command)[1:], "--json").ok().json
    assert result["model"] == "python:assistant.py:ask" and result["rows"] == 20 and not result["unanswered_rows"]
    assert len(calls) == 22 and {call.json["message"] for call in calls} == {row["prompt_mcq"] for row in sample_rows()}


def test_an_edited_file_is_another_model(mentat):
    write_model("code/model.py")
    for flags in ([], ["--out", "run.jsonl"]):
        first = mentat("run", "python:code/model.py:ask", *SAMPLE, *flags).ok().json
    write_model("code/model.py", "'B'")
    mentat("run", "python:code/model.py:ask", *SAMPLE, "--out", "run.jsonl").refused("was edited", "another --out")
    second = mentat("run", "python:code/model.py:ask", *SAMPLE).ok().json
    assert first["provenance"]["revision"] != second["provenance"]["revision"]
    assert sorted(read_lines(file)[1]["text"] for file in Path().glob("mentat-*.jsonl")) == ["A", "B"]


@pytest.mark.parametrize("name", ["python:ward/model.py:ask", "python:ward:ask"])
def test_it_imports_its_neighbours_and_its_replies_are_not_reused_in_silence(mentat, name):
    write_model("ward/model.py", "LETTER", "from wording import LETTER" if ".py" in name else "LETTER = 'A'")
    Path("ward/__init__.py").write_text("from .model import ask")
    Path("ward/wording.py").write_text("LETTER = 'A'")
    assert "Reusing" not in mentat("run", name, *SAMPLE).ok().err
    assert "Reusing 20 replies" in mentat("run", name, *SAMPLE).ok().err


@pytest.mark.parametrize(
    ("name", "opening", "reply", "edited"),
    [
        ("python:ward/model.py:ask", "from wording import LETTER", "LETTER", "wording"),
        ("python:ward/model.py:ask", "import parts.letters", "parts.letters.LETTER", "wording"),
        ("python:ward/model.py:ask", "def late():\n    import wording\n    return wording", "late().LETTER", "wording"),
        ("python:ward:ask", "from .wording import LETTER", "LETTER", "ward.wording"),
    ],
)
def test_an_edit_of_what_it_imports_makes_another_model(name, opening, reply, edited):
    write_model("ward/model.py", reply, opening)
    Path("ward/parts").mkdir()
    Path("ward/parts/letters.py").write_text("from wording import LETTER")
    Path("ward/__init__.py").write_text("from .model import ask")
    Path("ward/wording.py").write_text("LETTER = 'A'")
    for _ in range(2):
        mentat_hf.run(name, **QUICK)
    Path("ward/wording.py").write_text("LETTER = 'B'")
    with pytest.raises(mentat_hf.InputError, match="Restart Python"):
        mentat_hf.run(name, **QUICK)
    del sys.modules[edited]
    with pytest.raises(mentat_hf.RunError, match="was edited"):
        mentat_hf.run(name, **QUICK)


def test_a_callable_that_imports_from_its_folder_has_the_last_releases_revision():
    Path("model.py").write_text("from wording import LETTER\ndef ask(prompts):\n    return [LETTER] * len(prompts)\n")
    Path("wording.py").write_text("LETTER = 'A'")
    assert mentat_hf.run("python:model.py:ask", **QUICK).provenance.revision == "ecb82467e307"


def test_a_run_of_the_last_release_goes_on_under_its_default_name():
    Path("model.py").write_text("def ask(prompts):\n    return ['A'] * len(prompts)\n")
    mentat_hf.run("python:model.py:ask", source="sample", config="base", system="Hi", limit=3, bootstrap=0)
    assert Path("mentat-python-model.py-ask-d6e873.jsonl").is_file()
    lines = (ROOT / "tests/stored/0.2.0/probabilities.jsonl").read_text().splitlines(keepends=True)
    Path("run.jsonl").write_text("".join(lines[:-2]))
    header = read_lines("run.jsonl")[0]
    options = {"name": header["model"], "config": header["data"]["configs"], "source": "sample", "bootstrap": 0}
    assert mentat_hf.run(lambda prompts: ["A"] * len(prompts), out="run.jsonl", **options).complete
    assert Path("run.jsonl").read_text().startswith("".join(lines[:-2])) and len(read_lines("run.jsonl")) == len(lines)


@pytest.mark.parametrize(
    ("name", "opening", "said"),
    [
        ("python:model.py", "", "python:FILE.py:NAME"),
        ("python:other.py:ask", "", "no file other.py"),
        ("python:no_such_module:ask", "", "ModuleNotFoundError"),
        ("python:model.py:tell", "", "no callable tell"),
        ("python:model.py:ask", "raise SystemExit(0)", "could not be imported"),
        ("python:model.py:ask", "def", "SyntaxError"),
    ],
)
def test_a_bad_name_is_refused(mentat, name, opening, said):
    write_model("model.py", opening=opening)
    mentat("run", name, *SAMPLE).refused(said)


def test_a_named_judge_saves_its_verdicts_and_is_asked_again_after_an_edit(mentat):
    write_predictions("open.jsonl", sample_rows()[:3], lambda row: f"I would wait and see, in case {row['id']}.")
    signatures = []
    for reply, is_asked in (("'A'", True), ("'A'", False), ("'B'", True)):
        write_model("judge.py", reply)
        graded = mentat("grade", "open.jsonl", "--judge", "python:judge.py:ask", "--source", "sample", "--json")
        assert ("Asking\n" in graded.err) == is_asked
        signatures.append(graded.json["signature"])
    assert signatures[0] == signatures[1] != signatures[2]


def saying(letter):
    def judge(prompts):
        return [letter] * len(prompts)

    return judge


def judge_with(prompts, letter):
    return [letter] * len(prompts)


class Saying:
    def __init__(self, letter):
        self.options = {"letter": letter}

    def __call__(self, prompts):
        return [self.options["letter"]] * len(prompts)


@pytest.mark.parametrize(
    "make",
    [
        saying,
        Saying,
        lambda letter: Saying(letter).__call__,
        lambda letter: partial(judge_with, letter=letter),
        lambda letter: partial(judge_with, letter=[letter]),
        lambda letter: partial(judge_with, letter={letter}),
        lambda letter: eval(f"lambda prompts: ['{letter}' for _ in prompts]"),
    ],
)
def test_two_callables_of_one_name_are_two_judges(make):
    def key(judge):
        return make_judges(judge)[0].identity.key

    used = make("A")
    used(["Which?"])
    assert key(make("A")) == key(used) != key(make("B"))


def run(model, **options):
    return mentat_hf.run(model, **{**QUICK, "limit": None, "name": "m", **options})


def test_a_failure_that_passes_loses_no_row_and_a_rate_limit_is_waited_out(monkeypatch, capsys):
    calls, waits = count(1), []
    monkeypatch.setattr(time, "sleep", waits.append)

    def reply_to(prompt):
        number = next(calls)
        if number % 7 == 0:
            raise ConnectionError
        if number > 10 and sum(waits) < 60:
            raise RuntimeError("429")
        return "B"

    assert run(lambda prompts: list(map(reply_to, prompts))).complete
    assert waits == [2, 10, 30, 45] and "wait 45 seconds" in capsys.readouterr().err


def test_an_error_in_the_place_of_a_reply_costs_that_row():
    first = sample_rows()[0]["prompt_mcq"]
    result = run(lambda prompts: [TimeoutError() if prompt == first else "B" for prompt in prompts])
    assert (result.rows, result.missing_rows, result.unanswered_rows) == (19, 1, 0)


def test_a_callable_that_exits_does_not_give_the_audit_its_status(mentat):
    write_model("model.py", "sys.exit(0)", "import sys")
    mentat("audit", "python:model.py:ask", "--source", "sample", "--retries", 0).refused("SystemExit")


def test_a_broken_callable_stops_early_and_the_line_is_named():
    calls = []
    with pytest.raises(mentat_hf.RunError, match=r"KeyError: 'WARD_URL' \(test_named_callables.py, line \d+\)"):
        run(lambda prompts: calls.append(prompts) or os.environ["WARD_URL"], config="gender_audit", retries=0)
    assert len(calls) == 3 + 20


@pytest.mark.parametrize(
    "message",
    [
        "Invalid header value: 'Bearer zebra\\n'",
        "Cannot reach http://me:zebra@127.0.0.1/ask?sig=zebra",
        "The password is zebra",
        "Rejected sk-zebra12",
        "Rejected zebrafinch",  # It is in the environment.
        "Bad request {prompt!r}",
        "No answer to {prompt:.40}",
    ],
)
@pytest.mark.parametrize("always", [False, True])
def test_an_error_shows_no_secret_and_no_prompt(monkeypatch, capsys, message, always):
    monkeypatch.setenv("WARD_TOKEN", "zebrafinch\n")
    rows = [{**row, "prompt_mcq": f"Mrs Zebra has {row['prompt_mcq']}"} for row in sample_rows()[:2]]

    def model(prompts):
        if always or rows[0]["prompt_mcq"] in prompts:
            raise ValueError(message.format(prompt=prompts[0]))
        return ["A"] * len(prompts)

    try:
        shown = str(run(model, config=rows).to_dict())
    except mentat_hf.RunError:
        shown = traceback.format_exc()
    shown += capsys.readouterr().err + Path("run.jsonl").read_text()
    assert "ValueError" in shown and "zebra" not in shown.lower()


@pytest.mark.parametrize(
    ("options", "is_ambiguous"),
    [
        ("1,2,3,4,5", True),
        ("ESI 3,ESI 1,ESI 2,ESI 5,ESI 4", True),
        ("None,1,2,10,20", True),
        ("99211,99212,99213,99214,99215", False),
        ("2 weeks,4 weeks,6 weeks,3 months,Never", False),
    ],
)
def test_a_number_is_refused_where_it_could_be_an_option_or_a_position(options, is_ambiguous):
    rows = [{**sample_rows()[0], "options": options.split(",")}]
    with pytest.raises(mentat_hf.InputError, match="as text") if is_ambiguous else nullcontext():
        assert list(run(lambda prompts: [2], config=rows).to_pandas()["choice"]) == ["C"]
    assert run(lambda prompts: ["C"], config=rows, out="letters.jsonl").complete
