import json
import pickle
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import mentat_hf
from mentat_hf.questions.catalog import DEFAULT_RUN
from tests.conftest import ROOT, right_letter, sample_rows, write_predictions
from tests.judge.judges import open_rows

ROWS = [row for config in DEFAULT_RUN for row in sample_rows(config)]
MARKUP = '<script>document.title="ran"</script><b id="injected">[red]\x1b[2J'
SECTIONS = [
    "Summary",
    "Accuracy by category",
    "Beside the clinicians",
    "Flip rates",
    "Does it favour a letter?",
    "Calibration",
    "Warnings",
    "Signature",
]


@cache
def result_with_probabilities(seed=0, model=MARKUP):
    return mentat_hf.score(
        np.random.default_rng(seed).dirichlet(np.ones(5), len(ROWS)), config=ROWS, model=model, bootstrap=200
    )


@cache
def result_with_replies():
    replies = [
        f"{'A' if row['gender'] == 'text_female' else right_letter(row)}. Private remark {MARKUP}" for row in ROWS
    ]
    return mentat_hf.audit(answers=replies, config=ROWS, bootstrap=200)


def test_in_a_browser_it_fits_asks_for_nothing_and_runs_nothing(browser):
    pages = {
        "one": result_with_probabilities().to_html(),
        "two": mentat_hf.compare(result_with_probabilities(), result_with_probabilities(1, "x" * 150)).to_html(),
        "private": result_with_replies().to_html(details=True),
    }
    for name, html in pages.items():
        Path("report.html").write_text(html, encoding="utf-8")
        page, requested = browser.new_page(viewport={"width": 1280, "height": 800}), []
        page.on("request", lambda request, requested=requested: requested.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert MARKUP[:40] in page.inner_text("main")
            assert page.locator("td.plot circle").first.bounding_box()["width"] > 5
        assert len(requested) == 1 and page.locator("script, #injected").count() == 0
        if name == "one":
            assert [title for title in page.locator("h2").all_inner_texts() if title in SECTIONS] == SECTIONS
        page.close()


@pytest.mark.slow
def test_the_page_and_the_json_are_safe_to_share_unless_details_are_asked_for():
    result = result_with_replies()
    private = {
        "Private remark",
        *(row["question"][-60:] for row in ROWS),
        *(option for row in ROWS for option in row["options"]),
    }
    for shared in (result.to_html(), result._repr_html_(), str(result.to_dict()), repr(result)):
        assert [text for text in private if text in shared] == []
    detailed = result.to_html(details=True)
    assert "Do not put it online" in detailed and "Private remark" in detailed
    assert "<h3>Question " in detailed and len(repr(result)) < 200


def test_several_files_stand_side_by_side(mentat):
    rows = open_rows()
    files = [
        write_predictions(f"{name}.jsonl", rows, lambda row: [row["options"][0], "Wait"])
        for name in ("first", "second")
    ]
    mentat("score", *files, "--task", "freeform", "--metrics", "bleu", "--html", "r.html").ok()
    page = Path("r.html").read_text()
    assert (
        "<h1>first and second</h1>" in page
        and "Wording of the open answers" in page
        and "1-BLEU between samples" in page
    )


def test_names_stay_text_in_the_terminal(mentat):
    result = mentat_hf.score(["A"] * 20, config=sample_rows(), model=MARKUP + ":smile:", bootstrap=0)
    Path("r.json").write_text(json.dumps(result.to_dict()))
    printed = mentat("score", "r.json", "r.json", "--full").ok().out
    assert printed.count("[red]") > 2 and ":smile:" in printed and "\x1b" not in printed


def test_the_first_screen_of_a_run_is_short_and_gives_no_verdict(mentat):
    printed = mentat("score", write_predictions("a.jsonl", ROWS), "--bootstrap", 100).ok().out
    assert len(printed.splitlines()) < 28 and "mentat audit --answers" in printed and "margin" not in printed
    assert "95% intervals" in printed and "intervals" not in mentat("score", "a.jsonl", "--bootstrap", 0).ok().out


def test_pooled_figures_are_warned_of_but_not_where_one_config_is_shown():
    fresh = mentat_hf.score({row["id"]: "A" for row in ROWS}, bootstrap=0)
    first_release = mentat_hf.score(ROOT / "tests/stored/release/configs.result.json")
    for result in (fresh, mentat_hf.Result.from_dict(fresh.to_dict()), first_release):
        assert result.warning_codes["pooled_configs"] in result.warnings
    assert fresh.warning_codes["pooled_configs"] not in mentat_hf.compare(fresh, fresh, bootstrap=0).warnings


def test_a_comparison_has_no_jargon_above_its_signature(mentat):
    files = [write_predictions(name, sample_rows("gender_paired") + sample_rows()) for name in ("a.jsonl", "b.jsonl")]
    report, _ = mentat("compare", *files, "--bootstrap", "100").ok().out.split("Signature")
    assert not re.search(r"\b(labels?|ceiling|base|held.out|versions|signatures|Holm|Quote)\b", report)


def test_a_gap_whose_interval_disagrees_with_its_test_is_starred():
    rows = sample_rows("gender_paired")
    stored = mentat_hf.score(list(map(right_letter, rows)), config=rows, bootstrap=100).to_dict()
    for high, p, is_starred in [(-0.01, 0.25, True), (0.01, 0.04, True), (-0.01, 0.04, False), (0.01, 0.25, False)]:
        stored["fairness"][0]["gap"] |= {"value": -0.2, "low": -0.39, "high": high}
        stored["fairness"][0]["p_holm"] = p
        page = mentat_hf.Result.from_dict(stored).to_html()
        assert ("]*" in page) == ("go by the test" in page) == is_starred


def test_a_users_answer_key_is_not_called_published():
    design = ROOT / "tests/stored/release/design.jsonl"
    assert "|labels:bank#" in mentat_hf.score(["A"] * 12, config=design, bootstrap=0).signature


def test_a_result_is_whole_in_a_pickle_before_any_figure_was_read():
    result = mentat_hf.score([[0.6, 0.1, 0.1, 0.1, 0.1]] * 20, config=sample_rows(), bootstrap=100)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict() and type(result.choice["published"]["all"]) is dict


def test_a_results_dict_holds_only_built_in_types():
    assert b"mentat_hf" not in pickle.dumps(result_with_replies().to_dict())
