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
from tests.questions.banks import question, write_bank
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
    assert "paroxetine" in html and "not MENTAT" in html and "answer on 10 of 10 questions" in html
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
    assert "Rewrite or discuss question 1. Get more raters for questions 2 and 3." in said
    assert "On question 1, the panel's best option is not" in said and "on 2 of 3 questions" in said


@pytest.fixture
def with_a_reversed_rater(mentat):
    """Fits a panel whose careful raters all put B first."""

    def fitted(*flags, questions=10, options=3, careful=2):
        texts = {f"option_{letter}": letter * 3 for letter in "abc"[:options]}
        cases = [{"q_id": at, "text": f"A <AGE> <NAT> case {at}?", **texts, "answer": "B"} for at in range(questions)]
        scores = {f"R{at}": (20 + at, 90 - at, 5) for at in range(careful)} | {"Dr D": (80, 10, 95)}
        rows = [
            f"{case['q_id']},{rater},{option},{score}"
            for case in cases
            for rater, given in scores.items()
            for option, score in zip("ABC"[:options], given, strict=False)
        ]
        Path("paper.csv").write_text("\n".join(["question,rater,option,rating", *rows]))
        return mentat("labels", "--ratings", "paper.csv", "--bank", write_bank(*cases), "--json", *QUICK, *flags)

    return fitted


@pytest.mark.parametrize("options", [2, 3])
def test_a_reversed_rater_is_left_out_and_that_is_said_first(with_a_reversed_rater, options):
    outcome = with_a_reversed_rater("--html", "panel.html", options=options).ok()
    assert outcome.err.startswith("warning: Dr D is left out") and "--keep-rater 'Dr D'" in outcome.err
    assert outcome.json["raters_left_out"] == ["Dr D"] and "Dr D" not in str(outcome.json["warnings"])
    assert outcome.json["labels"]["0"]["p"][1] == pytest.approx(1) and "Rewrite" not in outcome.err
    by_hand = with_a_reversed_rater("--without-rater", "Dr D", options=options).ok()
    assert by_hand.json == outcome.json and "Dr D" not in by_hand.err
    html = Path("panel.html").read_text(encoding="utf-8")
    assert html.index("Dr D is left out") < html.index("<h2>") and "A 25-year-old White case 3?" in html
    assert ">-1.00<" in html.partition("<h2>Raters")[2]


def test_a_named_rater_can_be_kept(with_a_reversed_rater):
    kept = with_a_reversed_rater("--keep-rater", "dr d", options=2).ok().json
    assert kept["raters_left_out"] == [] and kept["labels"]["0"]["p"][1] == pytest.approx(2 / 3)
    assert "unsound" in kept["warnings"][0]
    with_a_reversed_rater("--keep-rater", "Dr E").refused("--keep-rater 'Dr E'")
    with_a_reversed_rater("--keep-rater", "Dr D", "--without-rater", "Dr D").refused("Both")


@pytest.mark.parametrize(("questions", "options"), [(9, 2), (5, 3)])
def test_on_too_few_questions_a_reversed_rater_cannot_be_told(with_a_reversed_rater, questions, options):
    outcome = with_a_reversed_rater(questions=questions, options=options, careful=4).ok()
    assert outcome.json["raters_left_out"] == [] and "cannot be told" in outcome.err and "Rewrite" not in outcome.err


def test_no_output_replaces_the_survey_or_a_table_of_ratings(with_a_reversed_rater, mentat):
    with_a_reversed_rater().ok()
    Path("more.csv").write_bytes(Path("paper.csv").read_bytes())
    with_a_reversed_rater("--out", "more.csv").refused("would be lost")
    for _ in range(2):
        mentat("survey", "bank.csv").ok()
    survey = Path("survey.html").read_bytes()
    for flag in ("--html", "--out"):
        with_a_reversed_rater(flag, "survey.html").refused("survey.html is a survey")
    assert Path("survey.html").read_bytes() == survey


def test_paired_comparisons_in_a_table_reach_the_key_and_the_page(mentat):
    wins = [("Admit", "Wait")] * 6 + [("Wait", "Admit")] * 2 + [("Wait", "Call"), ("Call", "Wait")] * 2
    Path("bank.csv").write_text(BANK)
    Path("wins.csv").write_text("\n".join(["Question;Winner;Loser", *(f"2;{won};{lost}" for won, lost in wins)]))
    flags = ("--ratings", "wins.csv", "--bank", "bank.csv", "--html", "panel.html", "--json", *QUICK)
    assert mentat("labels", *flags).ok().json["labels"]["2"]["p"] == pytest.approx([0.2, 0.6, 0.2], abs=1e-5)


def test_wins_are_not_averaged_with_a_questions_ratings(mentat):
    Path("in").mkdir()
    Path("in/wins.csv").write_text("question,winner,loser\n1,A,B")
    Path("in/scores.csv").write_text("question,rater,option,rating\n1,P1,A,5\n1,P1,B,3")
    mentat("labels", "--ratings", "in", *QUICK).refused("both ratings and winners")


def test_a_mistyped_rating_on_paper_is_named_before_it_stretches_the_scale(mentat):
    Path("paper.csv").write_text("question,rater,option,rating\n1,P1,A,10\n1,P1,B,900\n1,P1,C,0")
    mentat("labels", "--ratings", "paper.csv", "--bank", write_bank(question())).refused("question 1", "900")
