"""Ungraded replies could be right or wrong, and nothing may be said that needs them to be either."""

import json
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import sample_rows
from tests.judge.judges import Judge, graded, literal_verdict, open_rows, reply_in, right_text, wrong_text
from tests.stand_ins import completion, serving


def unsure_of_mumbling(prompt):
    return "Hard to say." if "mumble" in reply_in(prompt) else literal_verdict(prompt)


def model(name, right, ungraded=0, samples=1):
    """Of the 12 open questions: the first are right, the next are ungraded, and the rest are wrong."""

    def reply(index, row):
        return right_text(row) if index < right else "mumble" if index < right + ungraded else wrong_text(row)

    replies = {
        row["id"]: [reply(index, row), *[right_text(row)] * (samples - 1)] for index, row in enumerate(open_rows())
    }
    return graded(replies, Judge(unsure_of_mumbling), model=name, bootstrap=200)


def test_the_quoted_figure_is_a_range_and_the_judge_is_named_at_the_top():
    page = model("m", 3, ungraded=9).to_html()
    assert "best answer for between 25% and 100% of 12 questions" in page and "do not quote it" in page
    assert page.index("Scored by a judge model: literal") < page.index("<h2")
    assert "best answer for 75% of 12 questions (" in model("m", 9).to_html()


@pytest.mark.parametrize("samples", [1, 2])
def test_a_stored_result_keeps_its_range_and_an_early_one_gets_no_narrower(samples):
    result = model("m", 6, ungraded=3, samples=samples)
    stored = json.loads(json.dumps(result.to_dict()))

    def ends():
        (row,) = mentat_hf.rank(mentat_hf.Result.from_dict(stored), bootstrap=0).models
        return row.accuracy_at_worst, row.accuracy_at_best

    lowest, highest = ends()
    assert (lowest, highest) == (result.grading.accuracy_at_worst.value, result.grading.accuracy_at_best.value)
    for part in (stored, stored["configs"]["base"]):
        for scores in part["question_scores"].values():
            for key in [key for key in scores if "_at_" in key]:
                del scores[key]
    stored["format"] = 1
    early = ends()
    assert early[0] <= lowest < highest <= early[1]


@pytest.mark.parametrize(("said", "verdict"), [("Verdict: A", "A"), ("none", "none")])
def test_a_judge_that_always_says_the_same_is_named(said, verdict):
    warnings = graded(right_text, Judge(lambda prompt: said, "parrot")).warnings
    assert any(f'parrot nearly always gave the same verdict, "{verdict}"' in warning for warning in warnings)
    assert not any("same verdict" in warning for warning in graded(right_text).warnings)


def test_one_other_verdict_does_not_hide_such_a_judge():
    judge = Judge(lambda prompt: "Verdict: B" if reply_in(prompt) == right_text(open_rows()[0]) else "Verdict: A")
    assert any("same verdict" in warning for warning in graded(right_text, judge).warnings)


def test_a_judge_that_always_gives_one_letter_is_named_though_the_questions_differ_in_their_options():
    rows = [
        {**row, "options": [*row["options"][:4], "None of the above"]} if index < 4 else row
        for index, row in enumerate(open_rows())
    ]
    replies = {row["id"]: right_text(row) for row in rows}
    result = graded(replies, Judge(lambda prompt: "Verdict: F"), config=rows)
    assert result.grading.statuses["several"] > 2 and any('same verdict, "F"' in text for text in result.warnings)


def test_unanswered_replies_are_counted_alike_throughout():
    result = graded({row["id"]: [right_text(row), "", ""] for row in open_rows()})
    page = result.to_html()
    assert "24 of 36 replies were refused" in page and "empty (24)" in page and "24 of 36 replies, there is no" in page
    assert "of 12 rows" not in page and "wording scores count" not in page


@pytest.mark.parametrize(("right", "status"), [(0, 1), (1, 0)])
def test_a_grading_without_verdicts_is_not_done(mentat, right, status):
    Path("result.json").write_text(json.dumps(model("m", right, 12 - right).to_dict()))
    assert mentat("score", "result.json").status == status


def test_a_failed_check_and_a_run_that_is_all_cut_off_exit_1(mentat):
    def cut_off(call):
        reply = completion("Let me think about")
        reply["choices"][0]["finish_reason"] = "length"
        return 200, reply

    flags = "--source", "sample", "--config", "base", "--bootstrap", 0
    with serving(cut_off) as address:
        run = mentat("run", "openai:m", "--base-url", address, "--generate", *flags)
    assert run.status == 1 and "cut off" in run.err and "racket" not in run.out
    with serving(cut_off) as address:
        stored = mentat("run", "openai:m", "--base-url", address, "--generate", "--json", *flags)
    Path("stored.json").write_text(stored.out)
    assert (stored.json["truncated_rows"], mentat("score", "stored.json").status) == (20, 1)
    with serving(lambda call: (200, completion("Verdict: none"))) as address:
        check = mentat("grade", "--check", "--judge", "openai:j", "--base-url", address, "--bootstrap", 0)
    assert check.status == 1 and "failed the check" in check.out and "racket" not in check.out


def test_a_banks_signature_says_bank_and_a_stored_result_still_compares():
    released = Path(__file__).parent.parent / "stored/release"
    now = mentat_hf.score(released / "design-answers.jsonl", config=released / "design.jsonl", bootstrap=0)
    assert "labels:bank#" in now.signature and "racket" not in now.to_html()
    assert mentat_hf.compare(now, released / "design.result.json").differences[0].gap.value == 0
    assert "labels:corrected#" in mentat_hf.score(["A"] * 20, config=sample_rows(), bootstrap=0).signature


def test_a_model_is_ranked_by_its_worst_case_and_beaten_only_at_its_best():
    ranking = mentat_hf.rank(model("shy", 6, ungraded=6), model("whole", 12), model("poor", 0), bootstrap=200)
    ranks = [(row.model, row.rank.value, row.rank.best) for row in ranking.models]
    assert ranks == [("whole", 1, 1), ("shy", 2, 1), ("poor", 3, 3)] and ranking.separating
    shy = ranking.models[1]
    assert (shy.accuracy_at_worst, shy.accuracy_at_best, shy.accuracy.questions) == (0.5, 1, 12)
    assert shy.accuracy.low < 0.5 and "50.0 to 100.0" in ranking.to_html()


def test_a_half_finished_grading_is_not_ranked():
    ranking = mentat_hf.rank(model("shy", 3, ungraded=9), model("whole", 9), bootstrap=200)
    assert [(row.model, row.complete, bool(row.rank)) for row in ranking.models] == [
        ("whole", True, True),
        ("shy", False, False),
    ]
    assert "(12 questions)" in ranking.to_html() and "only 3 of its 12 replies" in ranking.warnings[0]


def test_no_table_shows_the_few_graded_replies_as_the_accuracy():
    shy = model("shy", 6, ungraded=6)
    ranking = mentat_hf.rank(shy, model("whole", 9), bootstrap=200)
    frame = ranking.to_pandas().set_index("model")
    assert frame.accuracy.to_dict() == {"whole": 0.75, "shy": 0.5}
    row = ranking.models[1]
    assert sum(part.value * part.questions for part in row.categories.values()) == pytest.approx(6)
    assert row.categories_at_best and set(row.categories_at_best.values()) == {1}
    assert "to\xa0100 [" in ranking.to_html() and "50.0% to 100.0% [" in shy.to_html()
