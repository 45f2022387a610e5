"""What a reader is shown: plain words, and no figure that seems to contradict a sentence."""

import re

import pytest

import mentat_hf
from mentat_hf.auditing.sections import margin_section
from mentat_hf.render.figures import Chart
from mentat_hf.scoring import groups
from mentat_hf.scoring.figures import Signature
from mentat_hf.stats.estimates import Estimate
from tests.conftest import right_letter, sample_rows, write_predictions

pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")
JARGON = re.compile(r"\b(labels?|ceiling|base|held.out|versions|signatures|Holm|Quote)\b")


def test_a_comparison_has_no_jargon_above_its_signature(mentat):
    rows = sample_rows("gender_paired") + sample_rows()
    files = [write_predictions(name, rows) for name in ("a.jsonl", "b.jsonl")]
    printed = mentat("compare", *files, "--source", "sample", "--bootstrap", "100").ok().out
    report, _ = printed.split("Signature")
    assert "on the standard questions, by the published answer key" in report and not JARGON.search(report)


@pytest.mark.parametrize(
    ("low", "high", "p", "reading", "is_starred"),
    [
        (-0.39, -0.01, 0.25, "not shown", True),
        (-0.39, 0.01, 0.04, "yes", True),
        (-0.39, -0.01, 0.04, "yes", False),
        (-0.39, 0.01, 0.25, "not shown", False),
        (None, None, 0.04, "yes", False),
    ],
)
def test_an_interval_that_disagrees_with_its_test_is_explained(low, high, p, reading, is_starred):
    mark = groups.tested_mark("all", Estimate(-0.2, low, high, 20, 20), p, [])
    assert mark.cells[-1] == reading and mark.cells[0].endswith("*") == is_starred
    assert ("go by the test" in groups.disagreement_note([Chart("", [], [mark])])) == is_starred


@pytest.mark.parametrize(
    ("config", "resamples", "footnote"),
    [
        ("base", "100", ["Ranges in brackets or parentheses"]),
        ("gender_paired", "100", ["Ranges in parentheses"]),
        ("base", "0", []),
    ],
)
def test_the_terminal_explains_only_the_ranges_that_it_printed(mentat, config, resamples, footnote):
    answers = write_predictions("a.jsonl", sample_rows(config))
    printed = mentat("score", answers, "--source", "sample", "--bootstrap", resamples).ok().out
    assert re.findall(r"(.*) are 95% intervals", printed) == footnote


def test_a_pool_whose_groups_are_missing_is_not_inside_the_margin():
    rows, pool = sample_rows("nat_audit"), ("African American", "Black")
    answers = {row["id"]: right_letter(row) for row in rows if row["nat"] not in pool}
    audit = mentat_hf.score(answers, source="sample", margin=40, bootstrap=100).audit
    marks = [mark for chart in margin_section(audit).figures for mark in chart.marks]
    standings = [mark.cells[-1] for mark in marks if any(group in mark.label for group in pool)]
    assert standings == ["answers missing"] * 3


@pytest.mark.parametrize(("data", "key"), [("own", "bank"), ("table", "table"), ("sample", "published")])
def test_a_users_answer_key_is_not_called_published(data, key):
    assert f"|labels:{key}#" in str(Signature(data=data))
