"""The survey in a real browser, as far as the labels."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

import mentat_hf
from tests.raters import QUICK, SCORES, Tab, write_bank

pytestmark = pytest.mark.slow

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


def rename(tab, name):
    tab.page.get_by_text("Is your name misspelt?").press("Enter")
    tab.page.fill("#signed", name)
    return tab.press("Correct my name")


def settled(tab):
    tab.page.wait_for_selector("body:not(.settling)")
    return tab


def test_from_the_starter_through_three_raters_to_an_audit(mentat, browser):
    mentat("bank", "own.xlsx", "--new").ok()
    mentat("survey", "own.xlsx").ok()
    for handicap, name in enumerate(["Rater 1", "Rater 2", "Rater 3"]):
        with browser.new_context() as context:
            tab = Tab(context).start(name)
            if not handicap:
                options = [option for _, shown in tab.rate_by_keyboard(6, len) for option in shown]
            else:
                tab.rate(6, {option: len(option) + handicap for option in options})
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


def test_a_clinic_checks_a_part_of_the_decisions(mentat, computer):
    mentat("survey", "decisions", "--part", 2).ok()
    tab = Tab(computer).start("Rater A")
    assert tab.heading == "Question 1 of 33" and "model-written" in tab.page.title()
    ((stem, options),) = tab.rate(1, {option: 100 - 30 * at for at, option in enumerate(tab.options)})
    tab.save()
    labels = mentat("labels", "--ratings", "ratings", "--bank", "decisions", "--json", *QUICK).ok().json
    (label,) = labels["labels"].values()
    assert label["options"] == options and label["p"][0] == pytest.approx(1) and "<" not in stem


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
    rename(tab.press("Stop and save"), "Ann")
    tab.save()
    outcome = fitted()
    assert sorted(scores[1] for scores in scores_in(outcome)) == [0, 100]
    assert raters_in(outcome) == ["Ann"] and "They count once" in outcome.err and "half done" in outcome.err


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
    tab.page.get_by_role("textbox", name="Discharge").fill("20")
    tab.page.get_by_role("textbox", name="None of the above").fill("5")
    tab.press("Next").page.fill("#comment", "Too vague to rate")
    tab.save()
    outcome = fitted("--html", "panel.html")
    assert scores_in(outcome) == [[50, 0, 50, 20, 5]] and len(outcome.json["labels"]) == 1
    assert "No ratings yet" in outcome.err
    assert "Too vague to rate" in Path("panel.html").read_text()


def test_on_a_phone_a_tap_rates_and_a_scroll_does_not(browser):
    mentat_hf.survey(write_bank(options=["x" * 90, *SCORES][:5]))
    with browser.new_context(viewport={"width": 320, "height": 560}, is_mobile=True, has_touch=True) as phone:
        tab = settled(Tab(phone).start("Rater A"))
        tab.page.tap("[type=range] >> nth=0")
        box = tab.page.locator("[type=range] >> nth=1").bounding_box()
        touch = phone.new_cdp_session(tab.page)
        for step, kind in enumerate(["touchStart", "touchMove", "touchMove", "touchMove", "touchEnd"]):
            points = [{"x": box["x"] + 20, "y": box["y"] + 20 - 40 * step}] * (kind != "touchEnd")
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        tab.page.wait_for_function("() => scrollY > 0")
        assert tab.typed == ["50", "", "", "", ""]
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_tap_anywhere_on_the_resting_thumb_is_50_and_a_drag_is_not(browser):
    mentat_hf.survey(write_bank())
    with browser.new_context(viewport={"width": 360, "height": 900}, is_mobile=True, has_touch=True) as phone:
        tab = settled(Tab(phone).start("Rater A"))
        boxes = [slider.bounding_box() for slider in tab.page.get_by_role("slider").all()]
        middles = [(box["x"] + box["width"] / 2, box["y"] + 20) for box in boxes]
        for (x, y), offset in zip(middles, (-12, 6, 12, 23), strict=False):
            tab.page.touchscreen.tap(x + offset, y)
        touch, (x, y) = phone.new_cdp_session(tab.page), middles[4]
        for step, kind in enumerate(["touchStart", "touchMove", "touchMove", "touchEnd"]):
            points = [{"x": x + 30 * step, "y": y}] * (kind != "touchEnd")
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        per_point = (boxes[0]["width"] - 26) / 100
        assert tab.typed[:3] == ["50"] * 3
        assert list(map(int, tab.typed[3:])) == pytest.approx([50 + 23 / per_point, 50 + 60 / per_point], abs=1.5)


def test_typing_and_tab_loses_no_number(computer):
    tab = Tab(computer).start("Rater A")
    tab.page.focus(".number >> nth=0")
    for number in ("10", "25", "100", "0", "7"):
        tab.page.keyboard.type(number)
        tab.page.keyboard.press("Tab")
    assert tab.typed == ["10", "25", "100", "0", "7"]


def test_finished_ratings_leave_the_browser_and_a_skipped_question_comes_again(computer, fitted):
    mentat_hf.survey(write_bank(troubles=[1, 2, 3]), repeats=0)
    tab = Tab(computer).start("Rater A")
    skipped = tab.stem.partition(" has ")[2]
    tab.page.fill("#comment", "Between us")
    tab.press("Skip").rate(2)
    first = tab.save()
    stored = tab.press("I have the file").page.evaluate("JSON.stringify(localStorage)")
    assert "Between us" not in stored and ":90" not in stored
    tab.page.close()

    mentat_hf.survey(write_bank(troubles=[1, 2, 3, 4]), repeats=0)
    tab = Tab(computer).press("Continue as Rater A (1 new or reworded, 1 skipped")
    assert skipped in [stem.partition(" has ")[2] for stem, _ in tab.rate(2)] and not tab.page.is_visible("#review")
    assert tab.save() != first
    assert scores_in(fitted()) == [list(SCORES.values())] * 4
    first.unlink()
    assert "in an earlier file, which is not here" in fitted().err
    tab.press("I have the file").page.reload()
    assert tab.page.get_by_role("button", name="Rater A has finished").is_disabled()


def locked(tab):
    """Encrypting takes a moment."""
    tab.page.wait_for_function("() => JSON.stringify(localStorage).includes('locked')", polling=20)
    return tab


def test_whoever_finishes_and_closes_the_page_leaves_ratings_that_only_the_organiser_can_open(mentat, computer, fitted):
    mentat_hf.survey(write_bank(troubles=[1, 2]), repeats=0)
    tab = Tab(computer).start("Rater A")
    tab.page.fill("#comment", "Between us")
    tab.rate(2)
    locked(tab).save("never_arrived")
    tab.agrees = False
    assert tab.press("Switch rater").heading == "You have rated 2 of 2 questions" and tab.asked.pop()
    with tab.page.expect_event("dialog") as closing:
        tab.page.close(run_before_unload=True)
    assert closing.value.type == "beforeunload"
    tab.page.close()

    tab = Tab(computer)
    assert tab.page.get_by_role("button", name="Rater A has finished").is_disabled()
    file = tab.save(button="Save Rater A’s ratings")
    for left in (tab.page.evaluate("JSON.stringify(localStorage)"), file.read_text()):
        assert not [text for text in ("Between us", b"Between us".hex(), ":90", ": 90") if text in left]
    tab.page.set_input_files("#earlier", file)
    tab.page.wait_for_selector("text=only the organiser can open")
    mentat_hf.survey("bank.csv")
    assert scores_in(fitted("--html", "panel.html")) == [list(SCORES.values())] * 2
    assert "Between us" in Path("panel.html").read_text()
    Path("survey.mentat-key").unlink()
    mentat_hf.survey("bank.csv")
    mentat("labels", "--ratings", "ratings", "--bank", "bank.csv").refused(".mentat-key")


def test_a_confirmed_download_leaves_nothing_in_any_tab(computer, fitted):
    mentat_hf.survey(write_bank(troubles=[1, 2]), repeats=0)
    tab = Tab(computer).start("Rater A")
    tab.rate(1)
    other = Tab(computer).press("Continue as Rater A (1 of 2")
    tab.rate(1)
    other.page.wait_for_selector("text=Rater A has finished")
    tab.press("Back").page.fill("#comment", "Between us")
    assert "Between us" in tab.save().read_text()
    tab.press("I have the file")
    for own in (tab, other):
        own.page.go_back()
        assert own.heading.startswith("Rate the options") and not own.typed and not own.page.input_value("#as-text")
        assert not own.faults
    assert not re.search("locked|Between us|:90", tab.page.evaluate("JSON.stringify(localStorage)"))
    assert scores_in(fitted()) == [list(SCORES.values())] * 2


def test_a_file_that_another_tab_has_outdated_is_saved_again(computer):
    mentat_hf.survey(write_bank(troubles=[1, 2]), repeats=0)
    tab = Tab(computer).start("Rater A")
    tab.press("Skip").rate(1)
    locked(tab).save()
    Tab(computer).press("Continue as Rater A").page.fill(".number >> nth=0", "7")
    tab.page.wait_for_function("() => JSON.stringify(localStorage).includes(':7}')", polling=20)
    assert "Save them again" in tab.press("I have the file").page.inner_text("#saved")


def test_without_storage_a_rater_goes_on_from_the_saved_file(computer, fitted):
    computer.add_init_script(BLOCKED)
    tab = Tab(computer).start("Rater A")
    assert tab.page.is_visible("#no-storage")
    tab.rate(2)
    tab.page.reload()
    assert tab.heading == "Question 3 of 8"
    saved = tab.save(name="early.json")
    tab.agrees = False
    assert tab.press("Switch rater").asked.pop() and tab.heading == "You have rated 2 of 8 questions"
    assert tab.press("I have the file").press("Switch rater").heading.startswith("Rate the options")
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
    other.rate(1, dict.fromkeys(SCORES, 33))
    tab.save(name="first.json"), other.save(name="other.json")
    mentat_hf.survey(write_bank(troubles=[1, "anew", 3], options=list(SCORES)[::-1]), repeats=0)
    outcome = fitted()
    assert scores_in(outcome) == [list(SCORES.values())[::-1]] * 2
    assert "other.json is not used" in outcome.err and "1 of the ratings is not used: question 2." in outcome.err

    tab = Tab(computer).press("Continue as Rater A (1 new or reworded")
    assert "anew" in tab.rate()[0][0]
    tab.save()
    outcome = fitted()
    assert len(scores_in(outcome)) == 3 and "edited after" not in outcome.err


def test_skip_removes_the_scores_and_asks_first_if_they_were_whole(computer, fitted):
    tab = Tab(computer).start("Rater A")
    tab.rate(2)
    tab.page.fill(".number >> nth=0", "7"), tab.page.fill(".number >> nth=1", "9")
    assert tab.press("Skip").press("Back").typed == [""] * 5 and not tab.asked
    tab.agrees = False
    assert "" not in tab.press("Back").press("Skip").typed and tab.heading == "Question 2 of 8"
    tab.agrees = True
    tab.press("Skip").save()
    assert tab.heading == "You have rated 1 of 8 questions"
    assert len(scores_in(outcome := fitted())) == 1 and "half done" not in outcome.err


def test_the_second_half_of_a_double_tap_changes_nothing(browser):
    mentat_hf.survey(write_bank())
    with browser.new_context(viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True) as phone:
        phone.clock.install(time=0)
        tab = Tab(phone).start("Rater A")
        tab.rate(1)
        phone.clock.pause_at(3600)  # So that a slow machine cannot draw the two taps apart.
        tab.page.tap("#back")
        before, box = tab.typed, tab.page.locator("[type=range] >> nth=1").bounding_box()
        phone.clock.run_for(400)
        tab.page.touchscreen.tap(box["x"] + 0.7 * box["width"], box["y"] + 20)
        assert tab.typed == before
        phone.clock.run_for(400)
        tab.page.touchscreen.tap(box["x"] + 0.7 * box["width"], box["y"] + 20)
        assert tab.typed != before


def test_nobody_becomes_another_rater_without_being_asked(computer, fitted):
    tab = Tab(computer).start("किरण")
    tab.rate(1)
    tab.press("Switch rater").start("करण").rate(1)
    tab.save()
    tab.agrees = False
    rename(tab, "Rater C")
    assert "the same person" in tab.asked.pop() and tab.page.inner_text("#who-name") == "करण"
    tab.page.fill("#signed", "किरण")
    assert "another rater" in tab.press("Correct my name").page.inner_text("#name-problem") and not tab.asked
    tab.press("Switch rater").page.go_back()
    assert tab.press("Continue as किरण").heading.startswith("Rate the options") and "Are you किरण?" in tab.asked.pop()
    tab.agrees = True
    tab.press("Continue as किरण").save()
    assert raters_in(outcome := fitted()) == ["करण", "किरण"] and "one person" not in outcome.err


def test_a_correction_on_a_second_device_outlasts_later_work_on_the_first(browser, computer, fitted):
    first = Tab(computer).start("Rater A")
    first.rate(1)
    carried = first.save("carried")
    with browser.new_context() as phone:
        second = Tab(phone)
        second.page.set_input_files("#earlier", carried)
        second.page.wait_for_selector("text=Question 2 of 8")
        second.press("Back").page.get_by_role("textbox", name="Admit").fill("100")
        corrected = second.save(name="phone.json")
    first.press("Go on rating").rate(1)
    first.save(name="computer.json")
    assert sorted(scores[1] for scores in scores_in(fitted())) == [0, 100]
    first.press("Switch rater").page.set_input_files("#earlier", corrected)
    first.page.wait_for_selector("#who")
    saved = json.loads(first.save("merged").read_text())
    assert sorted(max(answer["scores"].values()) for answer in saved["answers"]) == [90, 100]


def test_a_second_round_shows_only_what_is_new_on_any_device(browser, computer, fitted):
    tab = Tab(computer).start("Rater A")
    tab.rate(8)
    first_round = tab.save(name="first.json")
    mentat_hf.survey(write_bank(troubles=["added", 1, 2, "reworded", 4, 5, 6]))
    assert "not used: question 3." in fitted().err
    tab = Tab(computer).press("Continue as Rater A (2 new or reworded")
    assert tab.heading == "Question 1 of 2" and "reworded" in tab.page.inner_text("#mark")
    seen = tab.rate(1)
    half_way = tab.save(name="second.json")
    for file, heading in [(first_round, "Question 1 of 2"), (half_way, "Question 2 of 2")]:
        with browser.new_context() as phone:
            other = Tab(phone)
            other.page.set_input_files("#earlier", file)
            other.page.wait_for_selector(f"text={heading}")
    seen += tab.press("Go on rating").rate(1)
    assert sorted(re.search(r"trouble (\w+)", stem)[1] for stem, _ in seen) == ["added", "reworded"]
    assert tab.heading == "You have rated 2 of 2 questions in this round"
    tab.save(name="second.json")
    assert len((outcome := fitted()).json["labels"]) == 7 and "edited after" not in outcome.err
    with browser.new_context() as phone:
        other = Tab(phone)
        other.page.set_input_files("#earlier", first_round)
        other.page.wait_for_selector("text=Question 1 of 2")
        assert other.press("Stop and save").press("Look through all").heading == "Question 1 of 7"


@pytest.mark.parametrize("script", ["", BLOCKED])
def test_the_browsers_back_stays_in_the_survey_and_the_pages_is_one_key_away(computer, script):
    computer.add_init_script(script)
    tab = Tab(computer).start("Rater A")
    tab.rate(2)
    for heading in ("Question 2 of 8", "Question 1 of 8", "Rate the options of 8"):
        tab.page.go_back()
        tab.page.wait_for_selector(f"h1:visible >> text={heading}")
    tab.page.go_forward(), tab.page.go_forward()
    tab.page.wait_for_selector("text=Question 2 of 8")
    tab.page.reload()
    assert "" not in tab.typed
    tab.page.keyboard.press("Tab"), tab.page.keyboard.press("Enter")
    assert tab.heading == "Question 1 of 8" and "" not in tab.typed and not tab.faults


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
        ({}, ["--out", "survey.pdf"], ".html"),
        ({}, ["--out", "sheet.csv", "--repeats", 2], "no repeats"),
        ({}, ["--repeats", 4], "3 or fewer"),
        ({"troubles": [1, 1]}, [], "row 3: the question of row 2 again"),
        ({"options": ["Admit", "Admit "]}, [], "two options are the same"),
        ({"max_age": 12}, [], "max_age is below"),
    ],
)
def test_what_cannot_be_rated_is_refused(mentat, bank, flags, phrase):
    mentat("survey", write_bank(**bank), *flags).refused(phrase)
    assert not Path("survey.html").exists()
