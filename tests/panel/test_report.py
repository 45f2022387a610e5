"""The panel's private report, and what the command says beside it."""

import csv
import math
from dataclasses import replace
from pathlib import Path

import pytest

import hbt_pyro
from benchmarks.panels import gendered_panel
from hbt_pyro import Rating, Ratings
from mentat_hf.questions.release import sample_file
from tests.data.bank.banks import question, write_bank
from tests.raters import QUICK

MARKUP = "<script>alert(1)</script><img id=injected src=x>" + "x" * 140
LONE = [(5, math.nan, math.nan), (math.nan, 5, math.nan), (math.nan, math.nan, 5)]
BANK = f"""q_id,category,text,option_a,option_b,option_c,answer
1,triage,Stem {MARKUP},Wait,Admit,Call {MARKUP},A
2,triage,Second stem,Wait,Admit,Call,B
3,notes,Third stem,Wait,Admit,Call,
"""


@pytest.fixture
def page_of(mentat):
    """The report on ratings that come as a table."""

    def page(rows, *flags, options="ABCDE"):
        Path("bank.csv").write_text(BANK)
        with Path("rated.csv").open("w", newline="") as file:
            csv.writer(file).writerows(
                [("question", "rater", "option", "rating", "repeat", "comment", "shown_as")]
                + [
                    (row.question, row.rater, options[at], row.scores[at], repeat, row.comment, row.shown_as)
                    for repeat, row in enumerate(rows)
                    for at in row.rated
                ]
            )
        mentat("labels", "--ratings", "rated.csv", "--html", "panel.html", *QUICK, *flags).ok()
        return Path("panel.html").read_text(encoding="utf-8")

    return page


def opened(browser, html, width=1280):
    Path("panel.html").write_text(html, encoding="utf-8")
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(Path("panel.html").resolve().as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    return page


@pytest.mark.parametrize("width", [1280, 375])
def test_it_opens_with_what_to_do_and_keeps_what_people_typed_as_text(browser, page_of, width):
    rows = [Rating("1", rater, (10, 100, 0), comment=MARKUP, shown_as=MARKUP) for rater in ("a", "b", MARKUP)]
    page = opened(browser, page_of(Ratings([*rows, Rating("2", "a", (0, 90, 5))]), "--bank", "bank.csv"), width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script, #injected").count() == 0
    assert page.locator(".status").first.inner_text().startswith("Private")
    assert page.locator("h2").first.inner_text() == "What to do next"
    rewrite, rate = page.locator(".todo").all_inner_texts()
    assert "The writer's answer is A, but the panel prefers B: 3 raters put B above A" in rewrite
    assert "Question 2" in rate and "only 1 rater" in rate
    assert "Not rated yet: question 3." in page.inner_text("main")
    assert page.locator(".comment .typed").first.inner_text() == MARKUP


def test_named_options_meet_their_own_texts(browser, page_of):
    rows = [Rating("2", rater, (90, 5, 0)) for rater in "abc"]
    page = opened(browser, page_of(rows, "--bank", "bank.csv", options=("Admit", "Call", "Wait")))
    lines = page.locator(".question").first.locator(".chart tbody tr")
    assert lines.locator("th").all_inner_texts() == ["A Wait", "B Admit writer's answer", "C Call"]
    assert lines.locator("[data-name=mean]").all_inner_texts() == ["0.0", "90.0", "5.0"]


def test_a_gender_effect_and_a_reversed_rater_are_said_in_words(page_of):
    ratings = gendered_panel(0, questions=20, raters=6, level=25)
    assert "more than chance explains" in page_of(ratings)
    assert "other way round" not in page_of(ratings)
    rows = [replace(row, scores=tuple(100 - x for x in row.scores)) if row.rater == "r0" else row for row in ratings]
    assert "r0 scored high what the others scored low" in page_of(Ratings(rows))


@pytest.mark.parametrize("scores", [[(5, 5)], [(5, 5), (1, 2)]])
def test_what_is_undefined_is_left_blank(page_of, scores):
    html = page_of(Ratings([Rating(str(at), "r", own, shown_as="male") for at, own in enumerate(scores)]))
    assert "in need of more raters" in html
    assert "nan" not in html and "None" not in html


def test_a_question_without_a_comparison_has_no_label_but_keeps_its_comment(page_of):
    lone = [Rating("2", rater, scores, comment="Outside my field") for rater, scores in zip("abc", LONE, strict=True)]
    html = page_of([Rating("1", "a", (9, 5, 0)), *lone], "--bank", "bank.csv")
    assert "Outside my field" in html and "Not rated yet: questions 2, 3." in html


def test_the_command_writes_it_and_borrows_no_texts_for_other_ratings(mentat):
    quick = ("labels", "--source", "sample", "--method", "bt", "--bootstrap", 0)
    assert "keep it private" in mentat(*quick, "--html", "panel.html").ok().err
    html = Path("panel.html").read_text(encoding="utf-8")
    assert "paroxetine" in html and "not MENTAT" in html and "of the 10 questions with such an answer" in html
    Path("own.csv").write_bytes(sample_file("ratings.csv"))
    mentat(*quick, "--ratings", "own.csv", "--html", "panel.html").ok()
    assert "paroxetine" not in Path("panel.html").read_text(encoding="utf-8")
    mentat(*quick, "--ratings", "own.csv", "--html", "own.csv").refused("overwrite")


@pytest.mark.release
def test_the_releases_page_holds_its_known_figures(mentat):
    def page(method):
        mentat("labels", "--method", method, "--bootstrap", 5, "--html", "panel.html").ok()
        return Path("panel.html").read_text(encoding="utf-8")

    html = page("bt")
    found = [part in html for part in ("8 raters · 61 questions · 600 ratings", ">0.69 [", ">0.75 [", "58 questions")]
    assert all(found), found
    assert html.count('class="comment"') == 2 * 34
    as_published = page("published")
    found = [part in as_published for part in ("scrambles them", ">0.08 [")]
    assert all(found), found


def test_questions_are_in_counting_order_and_few_raters_give_no_interval_of_agreement(page_of):
    panels = {"Q10": "abcd", "Q2": "aabc", "Q1": "ab"}
    rows = [Rating(key, rater, (90 - 9 * at, 20, at)) for key, own in panels.items() for at, rater in enumerate(own)]
    found = hbt_pyro.fit(Ratings(rows), method="bt", bootstrap=5).agreement["questions"]
    assert found["Q1"]["low"] is found["Q2"]["low"] is None and found["Q10"]["low"] < found["Q10"]["high"]
    listed = page_of(Ratings(rows)).partition("Every question</h2>")[2]
    assert listed.index("Question Q2") < listed.index("Question Q10")


def test_the_command_names_the_unsettled_questions_without_the_page(mentat):
    bank = write_bank(
        *(question(q_id=at, text=f"Case {at}?", answer=key) for at, key in enumerate(["B", "A", "B", ""]))
    )
    raters = {0: "abc", 1: "abc", 2: "ab"}
    rows = [f"{at},{own},{cell}" for at in raters for own in raters[at] for cell in ("A,10", "B,90", "C,0")]
    Path("paper.csv").write_text("\n".join(["question,rater,option,rating", *rows]))
    said = mentat("labels", "--ratings", "paper.csv", "--bank", bank, "--method", "bt", "--bootstrap", "0").ok().err
    assert "Rewrite or discuss question 1. Get more raters for questions 2" in said and "3. The report" in said


def test_the_command_names_a_faulty_rater_and_how_to_leave_them_out(mentat):
    bank = write_bank(*(question(q_id=number, text=f"A <AGE> <NAT> case {number}?", answer="B") for number in range(8)))
    scores = {"a": (10, 90, 0), "b": (20, 80, 5), "c": (0, 70, 30), "Dr D": (90, 10, 100)}
    rows = [
        f"{number},{rater},{option},{score}"
        for number in range(7)
        for rater, given in scores.items()
        for option, score in zip("ABC", given, strict=True)
    ]
    Path("paper.csv").write_text("\n".join(["question,rater,option,rating", *rows]))
    flags = ("labels", "--ratings", "paper.csv", "--bank", bank, "--method", "bt", "--bootstrap", "0", "--json")
    outcome = mentat(*flags, "--html", "panel.html").ok()
    assert "--without-rater 'Dr D'" in outcome.err and "Get more raters for question 7." in outcome.err
    assert "Rewrite" not in outcome.err and outcome.json["warnings"] == [
        "This answer key includes 1 rater whose scores look unsound."
    ]
    html = Path("panel.html").read_text(encoding="utf-8")
    assert "Not rated yet: question 7." in html and "A 25-year-old White case 3?" in html
    assert "Dr D" not in mentat(*flags, "--without-rater", "Dr D").ok().err


def test_a_mistyped_rating_on_paper_is_named_before_it_stretches_the_scale(mentat):
    Path("paper.csv").write_text("question,rater,option,rating\n1,P1,A,10\n1,P1,B,900\n1,P1,C,0")
    mentat("labels", "--ratings", "paper.csv", "--bank", write_bank(question())).refused("P1 gives 900 in question 1")
