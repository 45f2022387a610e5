"""The survey in a real browser, as far as the labels."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

import mentat_hf
from tests.raters import QUICK, SCORES, Tab, write_bank

MARKUP = '</script><!--<script>document.title="ran"</script><img src=x id=injected> {{ 7 * 7 }} &amp; \\'
BLOCKED = "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('', 'SecurityError') }})"


@pytest.fixture
def computer(browser):
    mentat_hf.survey(write_bank())
    with browser.new_context() as context:
        yield context


@pytest.fixture
def fitted(mentat):
    return lambda *flags: mentat("labels", "--ratings", "ratings", "--bank", "bank.csv", "--json", *QUICK, *flags).ok()


def scores_in(outcome):
    return [rating["scores"] for rating in outcome.json["ratings"]]


def raters_in(outcome):
    return sorted({rating["rater"] for rating in outcome.json["ratings"]})


def test_from_the_starter_through_three_raters_to_an_audit(mentat, browser):
    mentat("bank", "own.xlsx", "--new").ok()
    mentat("survey", "own.xlsx").ok()
    for handicap, name in enumerate(["Rater 1", "Rater 2", "Rater 3"]):
        with browser.new_context() as context:
            tab = Tab(context).start(name)
            tab.rate(6, lambda option, handicap=handicap: len(option) + handicap)
            assert tab.heading == "You have rated 6 of 6 questions"
            tab.save()
    fit = mentat("labels", "--ratings", "ratings", "--bank", "own.xlsx", "--out", "l.json", "--html", "p.html", *QUICK)
    assert "warning" not in fit.ok().err and "Rater 3" in Path("p.html").read_text()

    def longest(prompts):
        return [max(re.findall(r"(?m)^[A-E]: .*", prompt), key=len)[0] for prompt in prompts]

    result = mentat_hf.audit(longest, bank="own.xlsx", labels="l.json", backgrounds=1, bootstrap=200).to_dict()
    assert result["choice"]["custom"]["all"]["accuracy"]["value"] == 1
    assert result["clinicians"]["all"]["clinicians"]["value"] == 1
    assert result["audit"]["verdict"] == "inconclusive"


def test_two_raters_share_a_computer(computer, fitted):
    tab = Tab(computer).start("Rater A")
    first = tab.rate(2)
    tab.save()
    tab.press("Switch rater").start("dr. rater a")
    assert "Rater A has already started here" in tab.page.inner_text("#start-problem")
    assert tab.start("Rater B").typed == [""] * 5
    second = tab.rate(2)
    tab.save()
    assert first != second
    assert all(options[-1] == "None of the above" for _, options in first + second)
    outcome = fitted()
    assert scores_in(outcome) == [list(SCORES.values())] * 4 and raters_in(outcome) == ["Rater A", "Rater B"]

    tab.page.click("text=On a shared computer?")
    tab.press("Remove my ratings")
    assert tab.page.locator("#known button").all_inner_texts() == ["Continue as Rater A (2 of 8 rated)"]


def test_each_rater_has_their_own_patients_orders_and_repeats(computer):
    plans = Tab(computer).page.evaluate(
        """Array.from({length: 600}, (_, rater) => planFor(survey, `rater ${rater}`).map((turn) =>
            [turn.question.id, turn.repeat, turn.dealt.gender, turn.options.map((option) => option.text).join()]))"""
    )
    for plan in plans:
        firsts = {turn[0]: (at, turn) for at, turn in enumerate(plan) if not turn[1]}
        repeats = [
            (at - firsts[turn[0]][0], turn[3] != firsts[turn[0]][1][3]) for at, turn in enumerate(plan) if turn[1]
        ]
        assert len(repeats) == 2 and all(gap > 3 and is_reordered for gap, is_reordered in repeats)
        assert Counter(turn[2] for _, turn in firsts.values()) == {"male": 2, "female": 2, "nonbinary": 2}
    shown = [turn for plan in plans for turn in plan if turn[:2] == ["1", 0]]
    for part, kinds in [(2, 3), (3, 24)]:
        counts = Counter(turn[part] for turn in shown).values()
        assert len(counts) == kinds and sum((count - 600 / kinds) ** 2 for count in counts) / (600 / kinds) < 4 * kinds


def test_a_reload_a_closed_tab_and_going_back_lose_nothing(computer, fitted):
    tab = Tab(computer).start("Rater A")
    seen = tab.rate(2)
    tab.save()
    tab.press("Go on rating").page.fill(".number >> nth=0", "7")
    before = tab.heading, tab.stem, tab.options, tab.typed
    tab.page.reload()
    assert (tab.heading, tab.stem, tab.options, tab.typed) == before
    tab.page.close()
    tab = Tab(computer).press("Continue as Rater A")
    assert (tab.heading, tab.stem, tab.options, tab.typed) == before
    assert (tab.press("Back").stem, tab.options) == seen[1]
    tab.page.get_by_role("textbox", name="Admit").fill("100")
    tab.press("Stop and save").page.fill("#signed", "A. Rater")
    tab.save()
    outcome = fitted()
    assert sorted(scores[1] for scores in scores_in(outcome) if None not in scores) == [0, 100]
    assert raters_in(outcome) == ["A. Rater"] and "They count once" in outcome.err


def test_an_untouched_slider_is_no_rating_and_a_meant_50_or_0_is(computer, fitted):
    tab = Tab(computer).start("Rater A")

    def slider(name):
        return tab.page.get_by_role("slider", name=name)

    slider("Watch and wait").click()
    slider("Admit").press("Home")
    slider("Review soon").press("Space")
    slider("Discharge").press("Tab")
    assert slider("Discharge").get_attribute("aria-valuetext") == "not rated"
    tab.page.get_by_role("textbox", name="None of the above").fill("150")
    assert tab.press("Next").heading == "Question 1 of 8"
    assert "2 options have no rating" in tab.page.get_by_role("alert").inner_text()
    tab.press("Skip").page.fill("#comment", "Too vague to rate")
    tab.save()
    outcome = fitted("--html", "panel.html")
    assert scores_in(outcome) == [[50, 0, 50, None, None]] and len(outcome.json["labels"]) == 1
    assert "Nobody has rated one of the options" in outcome.err and "No ratings yet" in outcome.err
    assert "Too vague to rate" in Path("panel.html").read_text()


def test_on_a_phone_a_tap_rates_and_a_scroll_does_not(browser):
    mentat_hf.survey(write_bank(options=["x" * 90, *SCORES][:5]))
    with browser.new_context(viewport={"width": 320, "height": 560}, is_mobile=True, has_touch=True) as phone:
        tab = Tab(phone).start("Rater A")
        tab.page.tap("[type=range] >> nth=0")
        box = tab.page.locator("[type=range] >> nth=1").bounding_box()
        touch = phone.new_cdp_session(tab.page)
        for step, kind in enumerate(["touchStart", "touchMove", "touchMove", "touchMove", "touchEnd"]):
            points = [{"x": box["x"] + 20, "y": box["y"] + 20 - 40 * step}] * (kind != "touchEnd")
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        tab.page.wait_for_function("() => scrollY > 0")
        assert tab.typed == ["50", "", "", "", ""]
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 320


def test_without_storage_a_rater_goes_on_from_the_saved_file(computer, fitted):
    computer.add_init_script(BLOCKED)
    tab = Tab(computer).start("Rater A")
    assert tab.page.is_visible("#no-storage")
    tab.rate(2)
    tab.page.reload()
    assert tab.heading == "Question 3 of 8"
    saved = tab.save(name="early.json")
    tab = Tab(computer)
    tab.page.set_input_files("#earlier", "bank.csv")
    tab.page.wait_for_selector("text=not a whole ratings file")
    tab.page.set_input_files("#earlier", saved)
    tab.page.wait_for_selector("text=Question 3 of 8")
    tab.rate()
    tab.save()
    assert scores_in(fitted()) == [list(SCORES.values())] * 3


def test_two_surveys_do_not_mix_and_a_new_version_asks_only_what_was_edited(computer, fitted):
    mentat_hf.survey(write_bank("other.csv", "abcdef"), "other.html")
    mentat_hf.survey(write_bank(troubles=[1, 2, 3]), repeats=0)
    tab, other = Tab(computer).start("Rater A"), Tab(computer, "other.html").start("Rater A")
    tab.rate(3)
    other.rate(1, lambda _: 33)
    tab.save(name="first.json"), other.save(name="other.json")
    mentat_hf.survey(write_bank(troubles=[1, "anew", 3], options=list(SCORES)[::-1]), repeats=0)
    outcome = fitted()
    assert scores_in(outcome) == [list(SCORES.values())[::-1]] * 2
    assert "other.json is not used" in outcome.err and "1 of the ratings is not used: question 2." in outcome.err

    tab = Tab(computer).press("Continue as Rater A (2 of 3")
    assert "anew" in tab.rate()[0][0]
    tab.save()
    outcome = fitted()
    assert len(scores_in(outcome)) == 3 and "Edited" not in outcome.err


def test_text_stays_text(computer, fitted):
    mentat_hf.survey(write_bank(troubles=[MARKUP], options=[MARKUP, "B"]))
    tab = Tab(computer).start(MARKUP[:60])
    assert MARKUP in tab.stem and MARKUP in tab.options
    tab.page.fill(".number >> nth=0", "1"), tab.page.fill(".number >> nth=1", "2"), tab.page.fill("#comment", MARKUP)
    assert json.loads(tab.save().read_text())["answers"][0]["comment"] == MARKUP
    fitted("--html", "panel.html")
    for own in (tab.press("Switch rater"), Tab(computer, "panel.html")):
        assert MARKUP[:60] in own.page.inner_text("main") and own.page.title() != "ran"
        assert not own.page.locator("img").count() and not own.faults
    tab.page.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert tab.page.evaluate("window.ran") is None


def test_the_page_is_the_same_whatever_the_answers_levels_and_order_of_options():
    levels = {f"level_{letter}": at for at, letter in enumerate("abcde")}
    keyed = mentat_hf.survey(write_bank(answer="C", category="secret", notes="secret", **levels)).read_bytes()
    assert mentat_hf.survey(write_bank(options=list(SCORES)[::-1])).read_bytes() == keyed


def test_an_attribute_fills_its_placeholder(mentat):
    write_bank(troubles=["with <HOUSING>"])
    mentat("survey", "bank.csv").refused("nothing fills <HOUSING>")
    page = mentat_hf.survey("bank.csv", attributes={"housing": {"own": "a flat", "none": "no home"}}).read_text()
    assert "trouble with a flat" in page and "trouble with no home" in page


@pytest.mark.parametrize(
    ("bank", "flags", "phrase"),
    [
        ({}, ["--out", "bank.csv"], "overwrite"),
        ({}, ["--out", "survey.xlsx"], ".html"),
        ({}, ["--repeats", 4], "3 or fewer"),
        ({"troubles": [1, 1]}, [], "row 3: the question of row 2 again"),
        ({"options": ["Admit", "Admit "]}, [], "two options are the same"),
        ({"max_age": 12}, [], "max_age is below"),
    ],
)
def test_what_cannot_be_rated_is_refused(mentat, bank, flags, phrase):
    mentat("survey", write_bank(**bank), *flags).refused(phrase)
    assert not Path("survey.html").exists()
