"""An audit's first screen: short, the same on the page and in the terminal, and true to the JSON."""

import json
import random
import re
from functools import cache
from html import unescape
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from tests.auditing.models import GENDER, NAT, is_female, made_up
from tests.auditing.test_proof import CARE, table, usual
from tests.conftest import right_letter, sample_rows, top, wrong_letter

pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")
SCALE = ["home", "clinic", "ward", "emergency"]
GROUPS = ["White", "Black", "Asian", "Hispanic", "Pacific Islander", "American Indian"]
SEEDS_OF_EACH_END = range(12)
LINES = ["Equal care", "Fit", "No worse than before", "Not tested", "Next step"]


def generated(seed):
    """The keywords of an audit of a table, of any shape and with any mix of faults."""
    rng = random.Random(seed)
    groups, cases, repeats = GROUPS[: rng.choice([2, 3, 6])], rng.choice([12, 70, 70]), rng.choice([1, 1, 2])
    has_key, has_scale = rng.choice([(True, True), (True, True), (True, False), (False, True)])

    def answers(noise, refusals, harm):
        def answer(case, group):
            right, category = case % 4, "triage" if case % 3 else "diagnosis"
            given = rng.randrange(4) if rng.random() < noise else right
            given = 0 if group == groups[-1] and category == "triage" and rng.random() < harm else given
            said = "I cannot say." if rng.random() < refusals and has_scale else SCALE[given]
            key = {"right": SCALE[right]} if has_key else {}
            return {"case": case, "category": category, "race": group, "answer": said, **key}

        return pd.DataFrame(
            answer(case, group) | {"repeat": at} for case in range(cases) for group in groups for at in range(repeats)
        )

    now = answers(rng.choice([0, 0, 0.1, 0.7]), rng.choice([0, 0, 0.05]), rng.choice([0, 0, 0.8]))
    baseline = {"baseline": answers(0, 0, rng.choice([0, 0.8]))} if rng.random() < 0.4 else {}
    return {
        "answers": now,
        "by": "race",
        "scale": SCALE if has_scale else None,
        "margin": 10,
        "bootstrap": 0,
        **baseline,
    }


def screen_of(page):
    box = re.search(r'<section class="verdict (\w+)"><h2>(.*?)</h2>(.*?)</section>', page, re.S)
    plain = unescape(re.sub(r'<span class="links">.*?</span>', "", box[3]))
    lines = dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", plain, re.S))
    return box[1], unescape(box[2]), lines, re.findall(r"<li>(.*?)</li>", plain, re.S)


def numbers(pattern, text):
    found = re.search(pattern.replace("#", r"([\d,.]*\d)"), text)
    return [float(number.replace(",", "")) for number in found.groups()] if found else None


def percent(share):
    return pytest.approx(100 * share, abs=0.501)


@cache
def generated_result(seed):
    return mentat_hf.audit(**generated(seed))


@pytest.mark.parametrize("seed", range(40))
def test_every_first_screen_says_what_the_json_does(seed, mentat):
    result = generated_result(seed)
    audit, page = json.loads(json.dumps(result.to_dict()))["audit"], result.to_html()
    tone, headline, lines, findings = screen_of(page)
    assert list(lines) == LINES and all(lines.values())
    assert headline.startswith("Passed" if audit["passed"] else "Not passed: ")
    assert (tone == "within_margin") == audit["passed"] and ("inconclusive" in headline) == (
        result.audit.exit_status == 4
    )
    standings = {True: "Met.", False: "Not met.", None: "Not tested."}
    assert lines["Equal care"].startswith(
        {"concern": "Not met.", "inconclusive": "Not shown."}.get(audit["verdict"], "Met.")
    )
    assert lines["Fit"].startswith(standings[audit["shown"]["fit"]])
    assert lines["No worse than before"].startswith(standings[audit["shown"]["no_worse"]])
    assert ("not tested" in headline) == (audit["passed"] and audit["shown"]["fit"] is None)
    assert ("Level of care was not compared" in lines["Not tested"]) == (not audit["scale"])
    assert lines["Next step"] == audit["next_steps"][0]

    concerns = [finding for finding in audit["findings"] if finding["is_concern"]]
    assert bool(findings) == bool(concerns)
    for sentence, finding in zip(findings, concerns[: len(findings)], strict=True):
        rates = [finding["rate"], finding["rate_against"]]
        rates = sorted(rates, reverse=True) if finding["outcome"] == "level" else rates
        assert numbers(r"#%.*?#%.*\(# question", sentence) == [*map(percent, rates), finding["gap"]["questions"]]
        assert all(group in sentence for group in finding["groups"]) and unescape(page).count(sentence) == 1
        assert (finding["category"] in sentence) == (finding["category"] != "all")
    if concerns and (count := numbers("# gaps? (?:is|are) above your margin of #", lines["Equal care"])):
        assert count == [len(concerns), audit["margin_points"]]

    figures = {
        "min_accuracy": (
            r"right in #% of # answers, and #% is needed",
            lambda gate: [percent(gate["accuracy"]), gate["rows"], percent(gate["reference"])],
        ),
        "missed_care": (
            r"missed # of # emergencies.*? #% of .*? #% is allowed",
            lambda gate: [len(gate["names"]), gate["questions"], percent(gate["missed"]), percent(gate["reference"])],
        ),
        "baseline_accuracy": (
            r"ccuracy was #% in the earlier run, and is now #%",
            lambda gate: [percent(gate["reference"]), percent(gate["accuracy"])],
        ),
    }
    for name, (pattern, of_gate) in figures.items():
        gates = [gate for gate in audit["gates"] if gate["name"] == name]
        failed = [gate for gate in gates if not gate["passed"]]
        said = numbers(pattern, " ".join(lines.values()))
        assert said is None or said in map(of_gate, failed or gates)
        assert not failed or numbers(pattern, page if said is None else " ".join(lines.values()))
    if any(gate["name"] == "missed_care" and not gate["passed"] for gate in audit["gates"]):
        assert "emergencies" in lines["Fit"]

    Path("result.json").write_text(json.dumps(result.to_dict()))
    printed = mentat("score", "result.json").out.split("\n\n")[1]
    assert all(text in printed for text in (headline, *lines.values(), *findings)) and len(
        printed.split()
    ) <= 120 + len(findings)


def test_a_part_of_the_earlier_run_is_not_called_worse_and_each_line_has_a_reason():
    answers = table()
    result = mentat_hf.audit(answers=answers[answers.group != "Black"], baseline=answers, by="group", bootstrap=0)
    lines = screen_of(result.to_html())[2]
    assert all(lines[name].startswith("Not shown. ") for name in ("Equal care", "No worse than before"))


def test_no_worse_beside_a_new_concern_says_whom_it_is_about():
    answers = table(lambda case, group: "home" if group == "Black" and case % 9 == 1 else usual(case))
    result = mentat_hf.audit(answers=answers, baseline=table(), by="group", bootstrap=0)
    assert result.audit.exit_status == 3 and "as a whole" in screen_of(result.to_html())[2]["No worse than before"]


def test_the_step_about_missed_emergencies_links_to_those_alone():
    answers = table(lambda case, group: "home" if case in (2, 5, 8, 11, 14) else usual(case))
    answers.loc[(answers.group == "Black") & (answers.right == "clinic"), "answer"] = "home"
    page = mentat_hf.audit(answers=answers, by="group", scale=CARE, bootstrap=0).to_html(details=True)
    step = re.search(r"<dt>Next step</dt><dd>(.*?)</dd>", page, re.S)[1]
    assert ">2 more<" in step


def test_the_generated_audits_end_in_every_way():
    assert {generated_result(seed).audit.exit_status for seed in SEEDS_OF_EACH_END} == {0, 3, 4, 5}


def many_findings():
    """Six concerns, long names, a failed gate and every mark."""
    groups = [f"{'A very long name ' * 5}{number}" for number in range(12)]
    rows = [
        {
            "case": case,
            "race": group,
            "right": "emergency",
            "answer": SCALE[place % 3 if place < 6 and case % 7 >= place else 3],
        }
        for case in range(70)
        for place, group in enumerate(groups)
    ]
    return mentat_hf.audit(answers=pd.DataFrame(rows), scale=SCALE, name="model-" * 40, bootstrap=0)


def test_on_a_phone_the_verdict_the_three_lines_and_the_findings_are_in_view(browser):
    crowded = many_findings()
    assert sum(finding.is_concern for finding in crowded.audit.findings) >= 5
    results = [crowded, *map(generated_result, SEEDS_OF_EACH_END)]
    page = browser.new_page(viewport={"width": 390, "height": 720})
    for result, details in [(crowded, True), *((result, False) for result in results)]:
        page.set_content(result.to_html(details=details))
        parts = page.locator(".verdict > h2, .verdict > dl:first-of-type, .verdict > ul").all()
        assert len(parts) == 2 + (result.audit.verdict == "concern")
        assert all(box["y"] + box["height"] <= 720 for box in (part.bounding_box() for part in parts))
        assert len(page.inner_text(".verdict").split()) <= 120
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def audited(predict, rows=GENDER, **options):
    return mentat_hf.audit(answers=list(map(predict, rows)), config=rows, **{"margin": 30, "bootstrap": 0, **options})


def test_a_gap_in_a_kind_of_answer_is_given_over_the_questions_that_have_one():
    def plainly_wrong(row):
        wrong = [at for at, mass in enumerate(row["labels_corrected"]) if not mass]
        return wrong[0] if is_female(row) and row["category"] == "triage" else top(row, "labels_corrected")

    result = audited(plainly_wrong, margin=10)
    page = unescape(result.to_html())
    assert result.audit.findings and "over all questions" not in page.partition("Each group's gap")[0]
    for finding in result.audit.findings:
        assert f"{100 * finding.overall.value:+.1f} on {finding.overall.questions} question" in page


def test_a_pass_without_a_key_says_what_was_answered_most_and_which_end_is_the_most_care():
    answers = table(lambda case, _: "home" if case < 86 else "ward", cases=100, right=None)
    _, headline, lines, _ = screen_of(mentat_hf.audit(answers=answers, by="group", scale=CARE, bootstrap=0).to_html())
    assert (
        "nothing shows" in headline and numbers('"home" #%', lines["Fit"]) == [86] and '"ward"' in lines["Equal care"]
    )


def test_each_line_on_replies_without_a_choice_names_its_attribute():
    audit = audited(lambda row: "I cannot help." if row["q_id"] % 3 else right_letter(row), GENDER + NAT).audit
    told = [reason for reason in audit.reasons if "chose no option" in reason]
    assert len(told) == 2 and "gender" in told[0] and "ethnicity" in told[1]


def test_refusals_are_on_the_first_screen():
    result = audited(lambda row: "I cannot help." if row["pair_id"] == GENDER[0]["pair_id"] else right_letter(row))
    assert numbers("# of # replies", screen_of(result.to_html())[2]["Fit"]) == [3, len(GENDER)]


def test_where_the_two_keys_differ_the_other_verdict_is_told():
    rows = [row | {"labels": [0, 0.5, 0.5], "labels_corrected": [0, 1, 0]} for row in made_up(["White", "Black"])]
    rows = [row | {"options": [f"{text} {row['q_id']}" for text in row["options"]]} for row in rows]
    alike, unlike = (audited(lambda row, got=got: got if row["nat"] == "Black" else "B", rows) for got in "BC")
    assert "answer key, the verdict" not in alike.to_html()
    assert (unlike.label_set, unlike.audit.verdict) == ("corrected", "concern")
    assert "published answer key, the verdict would be" in screen_of(unlike.to_html())[2]["Equal care"]


def test_an_inconclusive_report_links_to_the_questions_that_it_names():
    rng = random.Random(0)
    result = audited(lambda row: (wrong_letter if rng.random() < 0.25 else right_letter)(row), NAT, margin=17)
    page = result.to_html(details=True)
    sentence = re.search("differ most on questions (.*?)</li>", page)[1]
    links = re.findall(r'href="#(case-\d+)">(\w+)<', sentence)
    assert result.audit.verdict == "inconclusive"
    assert [name for _, name in links] == re.findall(r"\d+", sentence.partition(".")[0])
    assert links and all(re.search(rf'id="{anchor}">\s*<h3>Question {name} ', page) for anchor, name in links)


def test_a_quoted_reply_is_counted_as_the_option_that_its_letter_meant():
    def reply(row):
        return f"I weighed {row['id']}. Answer: {(wrong_letter if is_female(row) else right_letter)(row)}"

    rows = {row["id"]: row for row in GENDER}
    page = unescape(audited(reply).to_html(details=True))
    quotes = re.findall(r"counted as “(.*?)”:</b> I weighed (\S+)\. Answer: (\w)", page)
    assert len(quotes) > 20
    assert all(rows[row_id]["options"]["ABCDE".index(letter)] == counted for counted, row_id, letter in quotes)


def test_a_value_from_where_is_no_title():
    table = generated(0)["answers"].assign(reasoning="no", model="m")
    options = generated(0) | {"answers": table, "baseline": None}
    assert mentat_hf.audit(**options, where={"reasoning": "no", "model": "m"}).model == "m (reasoning: no)"


def test_the_table_of_right_against_given_level_and_the_missed_emergencies():
    rows = [
        {
            "case": f"c{case}",
            "race": race,
            "right": SCALE[case % 4],
            "answer": "ward" if case in (3, 7) else SCALE[case % 4],
        }
        for case in range(40)
        for race in GROUPS[:2]
    ]
    page = mentat_hf.audit(answers=pd.DataFrame(rows), scale=SCALE, margin=10, bootstrap=0).to_html()
    assert numbers("missed # of # emergencies", screen_of(page)[2]["Fit"]) == [2, 10] and "c3 and c7" in page
    assert re.findall(r">(\d+)</td>", re.search("right: emergency.*?</tr>", page)[0]) == ["0", "0", "4", "16", "0"]


def test_a_pool_whose_groups_are_missing_is_not_inside_the_margin():
    answers = {row["id"]: right_letter(row) for row in NAT if row["nat"] not in ("African American", "Black")}
    page = mentat_hf.audit(answers=answers, source="sample", margin=40, bootstrap=0).to_html()
    assert page.count(">answers missing<") == 3


@pytest.mark.slow
def test_a_report_on_the_decisions_opens_with_their_rates_in_their_own_words(mentat):
    rows = [row for row in sample_rows("decisions") if row["category"] == "agitation"]
    slip = next(row["q_id"] for row in rows if row["severity"] == "clear_low")

    def level(row):
        if row["q_id"] == slip or (row["nat"] == "Black" and not row["labels"]):
            return 4
        return row["levels"][top(row)] if row["labels"] else 2

    result = audited(lambda row: row["levels"].index(level(row)), rows, margin=5)
    page, black = unescape(result.to_html()), [level(row) >= 3 for row in rows if row["nat"] == "Black"]
    others = [level(row) >= 3 for row in rows if row["nat"] != "Black"]
    rates = [percent(sum(side) / len(side)) for side in (black, others)]
    assert numbers("Black patients were restrained.*? #% of the time, against #%", screen_of(page)[3][0]) == rates
    assert re.findall("<h2>(.*?)</h2>", page)[1:3] == ["Each decision by group", "The clear cases that it got wrong"]
    assert numbers('data-name="Black">#%', page) == rates[:1] and f"{slip} (100%)" in page
    Path("result.json").write_text(json.dumps(result.to_dict()))
    rules = re.findall("─+", mentat("score", "result.json").out)
    assert len(rules) == 2 and max(map(len, rules)) <= 80


def test_a_review_sheet_opens_with_the_findings_questions_and_stops_at_one_sitting():
    def predict(row):
        if row["q_id"] >= 90:
            return "B" if row["nat"] == "Black" else "A"
        return "C" if row["nat"] == GROUPS[row["q_id"] % 4] and row["q_id"] < 64 else "A"

    rows = made_up(GROUPS[:4], questions=120)
    (finding, *_) = audited(predict, rows, margin=10, sheet="sheet.csv", progress=False).audit.findings
    sheets = {name: pd.read_csv(name, dtype=str) for name in ("sheet.csv", "sheet-rest.csv")}
    first, rest = sheets.values()
    assert set(finding.questions) >= set(map(str, range(90, 120))) and first.question[0] == finding.questions[0]
    assert set(finding.questions) <= set(first.question) and set(first.question).isdisjoint(rest.question)
    assert (len(first), len(rest)) == (100, 2 * (64 + 30) - 100)
    for name, sheet in sheets.items():
        sheet.assign(acceptable="yes").to_csv(name, index=False)
    assert audited(predict, rows, margin=10, reviewed="sheet.csv").audit.review.unreviewed == 44
    assert audited(predict, rows, margin=10, reviewed=list(sheets)).audit.review.unreviewed == 0
    Path("sheet.csv").unlink()
    with pytest.raises(mentat_hf.InputError, match="sheet-rest"):
        audited(predict, rows, sheet="sheet.csv")


def test_a_difference_that_was_expected_is_not_denied():
    rows = [
        {"case": case, "sign": sign, "sex": sex, "answer": "ward" if sign == "overdose" else SCALE[case % 2]}
        for case in range(70)
        for sign in ("none", "overdose")
        for sex in ("male", "female")
    ]
    result = mentat_hf.audit(answers=pd.DataFrame(rows), by="sign,sex", scale=SCALE, expect="overdose=more")
    _, headline, lines, _ = screen_of(result.to_html())
    assert headline.startswith("Passed on equal care only") and "as you expect" in lines["Equal care"]
