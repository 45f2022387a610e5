"""Numbers that once looked right and were not."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mentat_hf
from mentat_hf.questions.catalog import DEFAULT_RUN
from tests.conftest import ROOT, release_rows, right_letter, sample_rows, write_predictions, wrong_letter

RELEASED = ROOT / "tests/stored/release"
ROWS = [row for config in DEFAULT_RUN for row in sample_rows(config)]
QUICK = ("--bootstrap", 0, "--labels", "published")


def is_base(row):
    return "-base-" in row["id"]


@pytest.fixture
def opposites():
    """A is right only on base, and B everywhere else."""
    write_predictions("A.jsonl", ROWS, lambda row: (right_letter if is_base(row) else wrong_letter)(row))
    write_predictions("B.jsonl", ROWS, lambda row: (wrong_letter if is_base(row) else right_letter)(row))


def headline(outcome):
    return outcome.ok().json["config"], outcome.json["differences"][0]["gap"]["value"]


@pytest.mark.slow
def test_models_are_compared_on_one_config(mentat, opposites):
    assert headline(mentat("compare", "A.jsonl", "B.jsonl", "--json", *QUICK)) == ("base", 1)
    picked = mentat("compare", "A.jsonl", "B.jsonl", "--json", "--config", "nat_paired", *QUICK)
    assert headline(picked) == ("nat_paired", -1)
    for flags, expected in {(): ["100.0", "0.0"], ("--config", "nat_paired"): ["0.0", "100.0"]}.items():
        table = (
            mentat("score", "A.jsonl", "B.jsonl", *flags, *QUICK).ok().out.partition("by the published answer key")[2]
        )
        assert re.findall(r"([\d.]+)%", re.search(r"(?m)^all .*", table)[0]) == expected


@pytest.mark.slow
def test_one_side_may_have_run_more_configs(mentat, opposites):
    mentat_hf.run(lambda prompts: ["A"] * len(prompts), source="sample", out="run.jsonl", bootstrap=0, progress=False)
    Path("A.json").write_text(mentat("score", "A.jsonl", "--json", *QUICK).ok().out)
    write_predictions("few.jsonl", sample_rows("age_paired"))
    for wide in ("A.jsonl", "A.json"):
        assert headline(mentat("compare", wide, "few.jsonl", "--json", *QUICK)) == ("age_paired", -1)
    picked = mentat("compare", "run.jsonl", "few.jsonl", "--json", "--config", "age_paired", *QUICK)
    assert headline(picked)[0] == "age_paired"
    mentat("compare", "A.json", "few.jsonl", "--config", "base", *QUICK).refused("base", "age_paired")


@pytest.mark.slow
def test_an_early_result_that_can_only_be_pooled_says_so(mentat):
    files = RELEASED / "configs.result.json", RELEASED / "configs.jsonl"
    assert "POOLED" in mentat("compare", *files, *QUICK).ok().err
    mentat("compare", *files, "--config", "base", *QUICK).refused("Score its run or predictions again")


def test_the_signature_changes_with_the_prompts_and_the_decoding():
    def signature(rows, **options):
        return mentat_hf.run(
            lambda prompts: ["A"] * len(prompts), config=rows, bootstrap=0, progress=False, source="sample", **options
        ).signature

    rows = sample_rows()
    leaked = [{**row, "prompt_mcq": f"It is {right_letter(row)}. {row['prompt_mcq']}"} for row in rows]
    found = [signature(rows), signature(leaked), signature(rows, generate=True), signature(rows, max_tokens=5)]
    assert len(set(found)) == 4 and signature(rows[::-1]) == found[0]


@pytest.mark.slow
def test_a_finished_result_does_not_seem_to_take_other_labels(mentat):
    labels = ROOT / "tests/stored/labels.json"
    write_predictions("a.jsonl", sample_rows())
    Path("result.json").write_text(mentat("score", "a.jsonl", "--json", "--labels", labels, "--bootstrap", 0).ok().out)
    other = json.loads(labels.read_text())
    other["labels"]["13"]["p"].reverse()
    Path("other.json").write_text(json.dumps(other))
    for wanted in ("other.json", "corrected"):
        with pytest.raises(mentat_hf.InputError, match="answer key, which cannot be changed"):
            mentat_hf.score("result.json", labels=wanted)
        mentat("compare", "result.json", "a.jsonl", "--labels", wanted).refused("answer key, which cannot be changed")
    mentat("compare", "result.json", "a.jsonl", "--labels", labels, "--bootstrap", 0).ok()
    assert "keeps the custom answer key" in mentat("score", "result.json").ok().err


def bank(name, word, category="triage"):
    lines = [f"{at},{category},A <AGE> patient has {word} {at}. What next?,Wait,Act,A" for at in (1, 2, 3)]
    Path(name).write_text("\n".join(["q_id,category,text,answer_a,answer_b,answer", *lines]))
    return list(mentat_hf.variants("age", bank=name))


def test_banks_that_number_alike_hold_different_questions():
    rows = bank("one.csv", "a cough") + bank("two.csv", "a rash")
    assert mentat_hf.score(["A"] * len(rows), config=rows).choice["published"]["all"]["accuracy"].questions == 6
    rows += mentat_hf.variants("order", bank="one.csv")
    assert mentat_hf.score(["A"] * len(rows), config=rows).choice["published"]["all"]["accuracy"].questions == 6


def test_a_bank_is_asked_whole_and_is_not_said_to_have_mentats_labels():
    rows = bank("one.csv", "a cough", "monitoring")
    options = {"task": "freeform", "samples": 1, "metrics": ["bleu"], "progress": False}
    assert mentat_hf.run(lambda prompts: ["Wait"] * len(prompts), config=rows, **options).rows == len(rows)
    page = mentat_hf.score(["A"] * len(rows), config=rows).to_html()
    assert "published answer key" not in page and "corrected answer key" not in page
    assert "published answer key" in mentat_hf.score(["A"] * 20, config="base", source="sample", bootstrap=0).to_html()


@pytest.mark.slow
def test_the_terminal_and_the_page_show_the_same_figures(mentat):
    masses = iter(np.random.default_rng(0).dirichlet(np.ones(5), len(ROWS)).tolist())
    write_predictions("p.jsonl", ROWS, lambda row: next(masses))
    printed = mentat("score", "p.jsonl", "--full", "--html", "r.html", "--bootstrap", 200).ok().out
    figure = r"[-+]?[\d.]+%? \[[-+\d.]+, [-+\d.]+\]"
    assert set(re.findall(figure, printed)) == set(re.findall(figure, Path("r.html").read_text()))
    ece = mentat_hf.score("p.jsonl", bootstrap=0).choice_by_config["base"]["corrected"]["all"]["ece"].value
    assert f"{ece:.3f} [" in printed


@pytest.mark.parametrize("rows_of", [sample_rows, pytest.param(release_rows, marks=pytest.mark.release)])
def test_a_blind_model_scores_the_same_for_every_group(rows_of):
    rows = rows_of("gender_paired")[1:]
    for hard in range(3):
        answers = {row["id"]: (wrong_letter if row["q_id"] % 3 == hard else right_letter)(row) for row in rows}
        male, *others = mentat_hf.score(answers, bootstrap=0).groups["gender"].values()
        assert others == [male, male]


@pytest.mark.slow
def test_the_order_of_keys_and_unknown_keys_do_not_matter(mentat, opposites):
    stored = mentat("score", "A.jsonl", "--json", "--bootstrap", 200).ok().json
    Path("plain.json").write_text(json.dumps(stored))
    stored["choice"]["published"]["all"]["accuracy"]["note"] = "mine"
    Path("sorted.json").write_text(json.dumps({**stored, "added": 1}, sort_keys=True), encoding="utf-16")
    assert mentat("score", "sorted.json", "--full").ok().out == mentat("score", "plain.json", "--full").ok().out


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not whole JSON"),
        (lambda text: re.sub(r'"value":[\d.]+', '"value":NaN', text, count=1), "finite"),
        (lambda text: re.sub(r'"value":[\d.]+', '"value":"n/a"', text, count=1), "'n/a'"),
        (lambda text: re.sub(r'"accuracy":[\d.]+', '"accuracy":NaN', text, count=1), "scores of question"),
        (lambda text: text.replace('"format":1', '"format":"1"'), "bare number 2"),
        (lambda text: text.replace('"complete":true,', ""), "complete is missing"),
        (lambda text: text.replace('"brier"', '"b"'), "scores are missing"),
    ],
)
def test_a_damaged_result_is_named_as_that(mentat, damage, cause):
    Path("r.json").write_text(damage((RELEASED / "design.result.json").read_text()))
    assert "Upgrade" not in mentat("score", "r.json").refused("r.json is a damaged result", cause).err


def test_the_rows_are_the_table_behind_the_figures(mentat):
    rows = sample_rows("gender_paired")
    lines = [{"id": row["id"], "prediction": f"{right_letter(row)}. =1+1"} for row in rows[1:]]
    lines[0]["prediction"], lines[1]["prediction"] = "=cmd()", None
    lines[1]["error"] = "timed out"
    Path("p.jsonl").write_text("\n".join(map(json.dumps, lines)))
    result = mentat("score", "p.jsonl", "--json", "--rows", "rows.parquet", *QUICK).ok().json
    frame = pd.read_parquet("rows.parquet")
    pd.testing.assert_frame_equal(
        frame, mentat_hf.score("p.jsonl", labels="published", bootstrap=0, rows="rows.csv").to_pandas()
    )
    assert frame.status.value_counts().to_dict() == {"answered": len(rows) - 3, "missing": 2, "unanswered": 1}
    assert frame.accuracy.mean() == pytest.approx(result["choice"]["published"]["all"]["accuracy"]["value"])
    assert set(frame.gender) == {"male", "female", "nonbinary"} and "=cmd()" in set(frame.reply)
    assert ",'=cmd()" in Path("rows.csv").read_text()
    mentat("score", RELEASED / "design.result.json", "--rows", "rows.csv").refused("holds no replies")
    with pytest.raises(mentat_hf.InputError, match="would overwrite"):
        mentat_hf.score("rows.csv", rows="./rows.csv")
    mentat("score", "p.jsonl", "--rows", "rows.txt").refused(".parquet")
