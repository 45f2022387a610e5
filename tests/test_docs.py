"""The manual's examples, run in order, page by page. API examples meet stand-ins."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from scripts.write_reference import PAGE, rewritten
from tests.conftest import ROOT, process, python
from tests.stand_ins import Hub, completion, serving

PAGES = [ROOT / "README.md", ROOT / "metrics/mentat_metric/README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(?:<!-- ([^\n]*) -->\n)?```(sh|python)\n(.*?)```", re.DOTALL)
EXIT_STATUS = re.compile(r"  # exit status (\d)$", re.MULTILINE)
PLAIN_COMMAND = re.compile(r"mentat (?:[\w ./:,=-]|'[^']*')+")
IN_FRESH_PROCESSES = (ROOT / "README.md", ROOT / "docs/publish.md")


def examples(page):
    return [found for found in EXAMPLE.findall(page.read_text()) if not found[0].startswith(("not run: ", "run in "))]


def vendor(call):
    if call.path.endswith("/messages"):
        return 200, {"content": [{"type": "text", "text": "B"}], "stop_reason": "end_turn"}
    if b"commits to" in call.body:  # A judge reads the options in two orders, so one fixed letter is no verdict.
        return 200, completion("It names no option.\nVerdict: none")
    return 200, completion("B. It keeps the patient's trust.")


def run_python(code, page, environment):
    """In this process, which saves importing torch again, unless the point is what a fresh one has imported."""
    if page in IN_FRESH_PROCESSES:
        python(code, **environment).ok()
    else:
        exec(code, {"__name__": "__main__"})


def run_shell(code, page, environment, mentat):
    """A block that runs a model and needs no shell runs in this process, which has imported the model's libraries."""
    lines = code.replace("\\\n", "").splitlines()
    if page in IN_FRESH_PROCESSES or not code.startswith("mentat run ") or not all(map(PLAIN_COMMAND.fullmatch, lines)):
        process("bash", "-e", "-c", EXIT_STATUS.sub(r" && exit 99 || test $? = \1", code), **environment).ok()
        return
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        for line in lines:
            mentat(*shlex.split(line)[1:]).ok()


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page,
            id=str(page.relative_to(ROOT)),
            marks=[pytest.mark.release] if "needs the release" in page.read_text() else [],
        )
        for page in PAGES
        if examples(page)
    ],
)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path, mentat):
    hub = Hub()
    with serving(vendor) as api, serving(hub) as hub_address:
        environment = {
            f"{name}_{key}": value
            for name in ("OPENAI", "ANTHROPIC")
            for key, value in {"BASE_URL": api, "API_KEY": "stand-in"}.items()
        }
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        if page.name == "publish.md":
            environment |= hub.environment(hub_address, tmp_path / "home")
        earlier_python = ""
        for _, language, code in examples(page):
            if language == "sh":
                run_shell(code, page, environment, mentat)
            else:
                run_python(earlier_python + code, page, environment)
                earlier_python += "".join(re.findall(r"(?m)^import .*\n", code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = target or page.name
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_is_that_of_the_source():
    assert rewritten(PAGE.read_text()) == PAGE.read_text(), "Run scripts/write_reference.py."
