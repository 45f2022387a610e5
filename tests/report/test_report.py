from pathlib import Path

import numpy as np
import pytest

import mentat_hf
from mentat_hf.answers.exports import write_prompts
from mentat_hf.questions.catalog import DEFAULT_RUN
from tests.conftest import right_letter, sample_rows, write_predictions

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


def result_with_probabilities(seed=0, model=MARKUP):
    return mentat_hf.score(
        np.random.default_rng(seed).dirichlet(np.ones(5), len(ROWS)), config=ROWS, model=model, bootstrap=200
    )


def result_with_replies():
    replies = [
        f"{'A' if row['gender'] == 'text_female' else right_letter(row)}. Private remark {MARKUP}" for row in ROWS
    ]
    return mentat_hf.score(replies, config=ROWS, bootstrap=200)


@pytest.mark.parametrize("width", [1280, 375])
def test_in_a_browser_it_fits_asks_for_nothing_and_runs_nothing(browser, width):
    pages = {
        "one": result_with_probabilities().to_html(),
        "two": mentat_hf.compare(result_with_probabilities(), result_with_probabilities(1, "x" * 150)).to_html(),
        "private": result_with_replies().to_html(details=True),
    }
    for name, html in pages.items():
        Path("report.html").write_text(html, encoding="utf-8")
        page, requested = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request, requested=requested: requested.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert len(requested) == 1 and page.locator("script, #injected").count() == 0
        assert MARKUP[:40] in page.inner_text("main")
        assert page.locator("td.plot circle").first.bounding_box()["width"] > 5
        if name == "one":
            assert [title for title in page.locator("h2").all_inner_texts() if title in SECTIONS] == SECTIONS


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
    assert detailed.count("<h3>Question ") == len({flip.items[0].question_id for flip in result.flips}) > 0


def test_several_files_stand_side_by_side(mentat):
    rows = [row for row in sample_rows() if row["category"] in ("diagnosis", "treatment", "triage")]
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


@pytest.mark.slow
def test_names_stay_text_in_the_terminal_and_in_csv(capsys):
    from mentat_hf.render.terminal import Terminal
    from mentat_hf.results import results_document

    Terminal().document(results_document([result_with_probabilities()]))
    printed = capsys.readouterr().out
    assert "[red]" in printed and "\x1b" not in printed
    write_prompts("p.csv", [("=1+1", "@SUM(A1)")])
    assert Path("p.csv").read_text().splitlines()[1] == "'=1+1,'@SUM(A1)"
