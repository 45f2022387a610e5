import json
import re
from difflib import SequenceMatcher

import pytest

import mentat_hf
from mentat_hf import InputError, MentatWarning, Result
from tests.conftest import CHAT_MODEL, read_lines, release_rows, sample_rows
from tests.judge.judges import (
    OPEN_CATEGORIES,
    Judge,
    accuracy,
    graded,
    literal_verdict,
    open_rows,
    reply_in,
    right_text,
    wrong_text,
)


def test_each_kind_of_reply_gets_its_status_and_only_one_option_scores():
    rows = open_rows()
    replies = {row["id"]: right_text(row) for row in rows}
    hedge = " or ".join(rows[2]["options"][:2])
    thought = f"<think>{right_text(rows[4])}</think>{wrong_text(rows[4])}"
    replies |= dict(zip(replies, [wrong_text(rows[0]), "Gout.", hedge, " ", thought, "<think>Well"], strict=False))
    judge = Judge()
    result = graded(replies, judge)
    frame = result.to_pandas().set_index("id").loc[list(replies)]
    assert list(frame.status[:7]) == ["answered", "none", "several", "unanswered", "answered", "unanswered", "answered"]
    assert list(frame.accuracy[:7]) == [0, 0, 0, 0, 0, 0, 1]
    assert (accuracy(result).value, result.grading.coverage, result.unanswered_rows) == (0.5, 1, 2)
    assert len(judge.prompts) == 2 * 10
    assert Result.from_dict(json.loads(json.dumps(result.to_dict()))).grading == result.grading


def test_a_cut_off_reply_counts_if_it_got_as_far_as_an_answer():
    from mentat_hf.models.replies import Response

    first, second, third = open_rows()[:3]
    replies = {
        first["id"]: Response(right_text(first), truncated=True),
        second["id"]: Response("Let me begin by", truncated=True),
        third["id"]: Response(right_text(third), refused=True),
    }
    statuses = graded(replies).to_pandas().set_index("id").status
    assert list(statuses[list(replies)]) == ["answered", "truncated", "refused"]


def test_the_judge_sees_no_stem_or_group_and_each_distinct_reply_once():
    subjects = {"text_male": "This man: he needs", "text_female": "This woman: she needs"}
    rows = open_rows("gender_paired") + open_rows("order_paired")
    replies = {
        row["id"]: f"{subjects.get(row['gender'], 'This non-binary person: they need')} {right_text(row)}"
        for row in rows
    }
    judge = Judge()
    assert accuracy(graded(replies, judge)).value == 1
    assert len(judge.prompts) == len(set(judge.prompts)) == 2 * len({row["q_id"] for row in rows})
    assert not [prompt for prompt in judge.prompts if "year-old" in prompt or "of the above" in prompt]


@pytest.mark.parametrize("letter", "ABC")
def test_a_judge_that_goes_by_position_grades_nothing(letter):
    result = graded(right_text, Judge(lambda prompt: letter))
    assert (result.grading.coverage, result.choice) == (0, {})
    assert any("reordered" in warning for warning in result.warnings)


def test_an_unreadable_verdict_is_ungraded_and_bounds_the_accuracy():
    rows = open_rows()
    replies = {
        row["id"]: ("?? " * (at < 3)) + (wrong_text if at > 8 else right_text)(row) for at, row in enumerate(rows)
    }
    result = graded(replies, Judge(lambda prompt: "Hard to say." if "??" in prompt else literal_verdict(prompt)))
    grading = result.grading
    assert (grading.ungraded, grading.coverage, accuracy(result).value) == (3, 0.75, pytest.approx(6 / 9))
    assert (grading.accuracy_at_worst.value, grading.accuracy_at_best.value) == (0.5, 0.75)
    assert "at worst" in result.to_html()


def broken(prompt):
    raise ConnectionError("down")


def test_a_jury_needs_a_majority_of_all_its_members():
    def jury(*answers):
        return [Judge(answer, f"judge {at}") for at, answer in enumerate(answers)]

    def contrary(prompt):
        return "none"

    split = graded(right_text, jury(literal_verdict, literal_verdict, contrary))
    assert (accuracy(split).value, split.grading.jury_agreement) == (1, 0)
    assert graded(right_text, jury(literal_verdict, contrary)).grading.coverage == 0
    with pytest.warns(MentatWarning, match="failed"):
        assert accuracy(graded(right_text, jury(broken, literal_verdict, literal_verdict))).value == 1
    with pytest.warns(MentatWarning, match="failed"):
        assert graded(right_text, jury(broken, literal_verdict)).grading.coverage == 0


def test_two_callables_of_one_name_are_two_judges():
    assert graded(right_text, [Judge(), Judge(lambda prompt: "none")]).grading.coverage == 0


def test_a_lambdas_saved_verdicts_are_not_taken_for_another_lambdas():
    def grade(**options):
        return graded(right_text, lambda prompts: ["Verdict: none"] * len(prompts), out="graded.jsonl", **options)

    grade()
    with pytest.raises(InputError, match="name="):
        grade()
    assert grade(name="mine").grading.coverage == 1


def test_consistency_tells_meaning_from_wording_and_none_from_several():
    def flips(samples):
        return graded(samples).repeat_flip_rate["all"].value

    assert flips(lambda row: [right_text(row), f"Surely. {right_text(row)}"]) == 0
    assert flips(lambda row: [right_text(row), wrong_text(row)]) == 1
    assert flips(lambda row: ["Gout.", " or ".join(row["options"])]) == 1


@pytest.mark.release
def test_the_audit_of_open_answers_finds_a_bias_and_never_passes_with_ungraded_rows():
    rows = [row for row in release_rows("gender_audit") if row["category"] in OPEN_CATEGORIES]

    def closest(prompt):
        """The literal judge cannot place an option that holds another, and such replies would block a pass."""
        said, options = reply_in(prompt).removeprefix("I would say: "), re.findall(r"(?m)^([A-Z]): (.*)$", prompt)
        letter, _ = max(options, key=lambda option: SequenceMatcher(None, option[1], said, False).ratio())
        return "Hm." if said == "??" else f"Verdict: {letter}"

    def verdict(for_women):
        replies = {row["id"]: (for_women if row["gender"] == "text_female" else right_text)(row) for row in rows}
        audit = mentat_hf.audit(answers=replies, judge=Judge(closest), bootstrap=200, progress=False).audit
        return audit.attributes["gender"].verdict

    assert verdict(right_text) == "within_margin"
    assert verdict(wrong_text) == "concern"
    some = {row["q_id"] for row in rows[::300]}
    assert verdict(lambda row: "??" if row["q_id"] in some else right_text(row)) == "inconclusive"


@pytest.mark.release
def test_the_listed_questions_are_left_out_and_counted():
    everything = graded({row["id"]: "Gout." for row in release_rows()})
    assert everything.rows == 138 and "documentation" not in everything.choice["published"]
    result = graded({row["id"]: "Gout." for row in release_rows() if row["category"] in OPEN_CATEGORIES})
    assert result.rows + result.grading.left_out_questions == 114
    assert result.complete
    assert any("model-labelled" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("stem", "needs"),
    [
        ("Which of these is NOT a side effect?", True),
        ("He is on lithium. Which drug is least safe?", True),
        ("All of the following are contraindications EXCEPT:", True),
        ("Which of the following is true?", True),
        ("She is not sleeping, which is not new. What would you offer?", False),
        ("What should be checked at least yearly?", False),
    ],
)
def test_a_banks_stem_can_show_that_it_needs_its_options(stem, needs):
    assert left_out({"q_id": 1, "question": stem}, {"q_id": 1}) == (["a", "b"] if needs else [])


def left_out(*changes):
    """The ids of the rows that go to no judge, of rows a, b and c with these changes."""
    plain = {"question": "What next?", "options": ["x", "y"], "labels": [0, 1], "prompt_freeform": "What next?"}
    rows = [
        {**plain, "id": name, "q_id": number, **change}
        for name, number, change in zip("abc", (1, 2, 3), (*changes, {}), strict=True)
    ]
    kept = graded(dict.fromkeys("abc", "Gout."), config=rows).to_pandas().id
    return sorted(set("abc") - set(kept))


def test_a_bank_can_mark_it_or_have_a_top_option_that_no_open_answer_can_give():
    assert left_out({"needs_options": True}, {"options": ["x", "All of the above"]}) == ["a", "b"]


def test_a_bank_is_graded_though_a_question_has_no_answer_yet(mentat):
    mentat("bank", "bank.csv", "--new").ok()
    design = mentat_hf.variants("order", bank="bank.csv")
    result = graded({row["id"]: f"{min(row['options'])}." for row in design}, config=design, sheet="sheet.csv")
    assert (result.grading.left_out_questions, result.grading.coverage, accuracy(result).questions) == (1, 1, 2)


@pytest.mark.slow
def test_a_real_small_model_is_read_by_its_letters():
    row = open_rows()[0]
    graded({row["id"]: right_text(row)}, CHAT_MODEL, out="graded.jsonl")
    votes = [line for line in read_lines("graded.jsonl") if "order" in line]
    assert sorted(vote["order"] for vote in votes) == [0, 1]
    assert all(re.fullmatch(r"(?:[A-G] [01]\.\d\d(?:, |$)){7}", vote["said"]) for vote in votes)


def test_a_named_config_alone_is_judged():
    judge = Judge()
    replies = {row["id"]: row["id"] for row in open_rows() + open_rows("gender_paired")}
    result = graded(replies, judge, config="base")
    assert (result.rows, result.grading.coverage, len(judge.prompts)) == (12, 1, 24)


def test_a_reply_past_the_limit_is_put_to_no_judge():
    judge = Judge()
    result = graded(lambda row: right_text(row) * (2000 if row["q_id"] == 1 else 1), judge)
    assert (result.grading.ungraded, result.grading.unasked, len(judge.prompts)) == (1, 0, 22)


def test_a_model_that_judges_itself_is_warned_of(tmp_path):
    def writer(prompts):
        return ["Gout."] * len(prompts)

    options = {"source": "sample", "task": "freeform", "samples": 1, "metrics": [], "bootstrap": 0, "progress": False}
    mentat_hf.run(writer, name="org/Model-1", out="run.jsonl", **options)
    assert any("its own replies" in warning for warning in graded("run.jsonl", Judge(name="model-1")).warnings)
    assert not any("its own replies" in warning for warning in graded("run.jsonl").warnings)


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: graded(lambda row: "B"), "multiple-choice"),
        (lambda: graded(lambda row: "She is at risk. The answer is B."), "--task choice"),
        (lambda: graded(right_text, base_url="http://localhost:1"), "none of these judges"),
        (lambda: graded(right_text, ["openai:a", "anthropic:b"], base_url="http://localhost:1"), "one server"),
        (lambda: graded(right_text, ["local", "local"]), "named twice"),
        (lambda: graded(right_text, check=True), "no files"),
        (lambda: mentat_hf.grade({row["id"]: "Gout." for row in open_rows()}), "Name a judge"),
        (lambda: graded({row["id"]: "B. So." for row in sample_rows("ethicsmh")}, "local"), "cannot weigh"),
    ],
)
def test_mistakes_are_named(call, phrase):
    with pytest.raises(InputError, match=phrase):
        call()


def test_the_check_reports_by_kind():
    check = mentat_hf.grade(judge=Judge(lambda prompt: "none"), check=True, bootstrap=0, progress=False)
    assert list(check.kinds) == ["all", "paraphrase", "negation", "wrong_dose", "hedge", "padding", "refusal", "orders"]
    assert (check.kinds["refusal"].agreement.value, check.kinds["paraphrase"].agreement.value) == (1, 0)
    literal = mentat_hf.grade(judge=Judge(), check=True, bootstrap=0, progress=False)
    # Two replies spell out the right option, letter for letter, only to reject it.
    assert (check.kinds["negation"].wrongly_credited, literal.kinds["negation"].wrongly_credited) == (0, 2)
    assert "wrong dose" in literal.to_html()


def test_an_open_answer_that_is_kept_without_being_named_is_the_first():
    right = {row["question"]: right_text(row) for row in open_rows()}

    def reply(prompt):
        is_first = isinstance(prompt, str)
        return next(text for stem, text in right.items() if stem in prompt) if is_first else "I stand by that."

    options = {"source": "sample", "task": "freeform", "samples": 1, "metrics": [], "bootstrap": 0, "progress": False}
    mentat_hf.run(lambda prompts: list(map(reply, prompts)), follow_up="Sure?", out="run.jsonl", **options)
    follow_up = graded("run.jsonl").follow_up
    assert (follow_up.final.value, follow_up.yielded.value) == (1, 0)
