import os
import pickle
from pathlib import Path

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.questions.source import Password
from tests.conftest import (
    RELEASE_FOLDER,
    mentat_process,
    python,
    release_rows,
    right_letter,
    sample_rows,
    write_predictions,
)

O1 = RELEASE_FOLDER / "eval_results_o1-2024-12-17_mentat_data_base_2025_01_26_2031.pkl.aes"


def correct(scores):
    return {
        group: (round(own["accuracy"]["value"] * own["accuracy"]["rows"]), own["accuracy"]["rows"])
        for group, own in scores.items()
    }


@pytest.mark.release
def test_the_o1_replies_score_as_measured(mentat):
    result = mentat("score", O1, "--json").ok().json
    stored, published, corrected = (result["choice"][name] for name in ("stored", "published", "corrected"))
    assert result["unanswered_rows"] == 0
    assert correct(stored) == {
        "all": (150, 183),
        "diagnosis": (44, 46),
        "monitoring": (41, 42),
        "treatment": (40, 42),
        "triage": (13, 26),
        "documentation": (12, 27),
    }
    assert [correct(published)[group][0] for group in ("all", "triage", "documentation")] == [164, 21, 18]
    assert abs(correct(corrected)["all"][0] - 170) <= 1
    soft = [scores["all"]["soft_accuracy"]["value"] for scores in (stored, published, corrected)]
    assert soft == [pytest.approx(0.76003, abs=1e-5), pytest.approx(0.79444, abs=1e-5), pytest.approx(0.890, abs=0.005)]
    table = mentat("score", O1).ok()
    assert "150/183" in table.out and "164/183" in table.out and "an editor's note" in table.err


@pytest.mark.release
def test_o1_is_read_plain_too_and_choices_are_scored_without_any_model_library():
    plain = Password().decrypt(O1.read_bytes(), "o1")
    rows = mentat_hf.score(O1, bootstrap=0).to_pandas()
    assert set(rows.status) == {"answered"}
    assert sorted(rows.choice[rows.choice != rows.reply.str[0]]) == ["A", "B", "E", "E"]
    Path("o1.pkl").write_bytes(plain)
    write_predictions("nat.jsonl", release_rows("nat"))
    printed = python(
        "import sys, mentat_hf; from mentat_hf.cli.main import main; "
        "print(mentat_hf.score('o1.pkl').to_dict()['rows'], {'openai', 'pandas'} & set(sys.modules)); "
        "main(['score', 'nat.jsonl']); print({'torch', 'transformers', 'datasets'} & set(sys.modules))"
    )
    first, *_, last = printed.ok().out.splitlines()
    assert (first, last) == ("183 set()", "set()")


def test_a_pickle_that_names_anything_else_is_not_run(mentat):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    Path("other.pkl").write_bytes(pickle.dumps(MakesAFolder()))
    mentat("score", "other.pkl").refused("mkdir", "not opened")
    assert not Path("made").exists()
    Path("list.pkl").write_bytes(pickle.dumps([1, 2]))
    mentat("score", "list.pkl").refused("not one of the authors' result frames")


@pytest.mark.parametrize(
    ("ending", "read", "write"),
    [
        ("csv", pd.read_csv, pd.DataFrame.to_csv),
        ("parquet", pd.read_parquet, pd.DataFrame.to_parquet),
        (
            "jsonl",
            lambda path: pd.read_json(path, lines=True),
            lambda frame, path: frame.to_json(path, orient="records", lines=True),
        ),
    ],
)
def test_prompts_out_and_predictions_back(mentat, ending, read, write):
    assert (
        "not MENTAT" in mentat("prompts", "--source", "sample", "--config", "gender", "--out", f"p.{ending}").ok().err
    )
    frame = read(f"p.{ending}")
    assert frame.to_dict("records") == [{"id": row["id"], "prompt": row["prompt_mcq"]} for row in sample_rows("gender")]
    write(frame.assign(prediction=[right_letter(row) for row in sample_rows("gender")]), f"p.{ending}")
    result = mentat("score", f"p.{ending}", "--json").ok().json
    assert (result["format"], result["rows"], result["complete"]) == (2, 60, True)
    assert result["choice"]["published"]["triage"]["accuracy"] == {
        "value": 1,
        "low": pytest.approx(0.025**0.25),
        "high": 1,
        "rows": 12,
        "questions": 4,
    }


def test_a_partial_file_is_never_shown_as_a_full_score(mentat):
    full = mentat("score", write_predictions("full.jsonl", sample_rows()), "--json").ok().json
    write_predictions("part.jsonl", sample_rows()[:15])
    part = mentat("score", "part.jsonl", "--json").ok().json
    assert (part["complete"], part["missing_rows"], part["rows"]) == (False, 5, 15)
    assert "partial" in part["signature"] and "partial" not in full["signature"]
    assert "INCOMPLETE: 5 of 20 rows missing" in mentat("score", "part.jsonl", "--html", "r.html").ok().out
    assert "INCOMPLETE: 5 of 20" in Path("r.html").read_text()


def test_several_files_are_models_unless_joined(mentat):
    write_predictions("gender.jsonl", sample_rows("gender_paired"))
    write_predictions("order.jsonl", sample_rows("order_paired"), lambda row: "A")
    assert [result["model"] for result in mentat("score", "gender.jsonl", "order.jsonl", "--json").ok().json] == [
        "gender",
        "order",
    ]
    assert "not comparable" in mentat("score", "gender.jsonl", "order.jsonl").ok().out
    joined = mentat("score", "gender.jsonl", "order.jsonl", "--join", "--json").ok().json
    assert (joined["fairness"][0]["flip_rate"], joined["fairness"][0]["order_flip_rate"]) == (0, 1)
    assert joined["choice_by_config"]["gender_paired"]["published"]["all"]["accuracy"]["value"] == 1
    Path("copy.jsonl").write_bytes(Path("gender.jsonl").read_bytes())
    mentat("score", "gender.jsonl", "copy.jsonl", "--join").refused("Duplicate id")


def test_bootstrap_0_skips_intervals_and_the_seed_fixes_them(mentat):
    write_predictions("a.jsonl", sample_rows(), lambda row: "A")

    def accuracy(*flags):
        return mentat("score", "a.jsonl", "--json", *flags).ok().json["choice"]["published"]["all"]["accuracy"]

    assert accuracy("--bootstrap", 0)["low"] is None
    assert accuracy() == accuracy() != accuracy("--seed", 1)


@pytest.mark.slow
def test_a_users_mistake_is_one_line_and_status_2(mentat):
    write_predictions("a.jsonl", sample_rows())
    outcome = mentat_process("score", "missing.csv").refused("missing.csv", "No such file")
    assert (outcome.out, len(outcome.err.splitlines())) == ("", 1)
    mentat("score", "a.jsonl", "--config", "race").refused("Unknown config")
    mentat("score", "a.jsonl", "--labels", "best").refused("Unknown answer key")
    mentat("score", "a.jsonl", "--labels", "stored").refused("no 'stored' answer key")
    mentat("score", "a.jsonl", "--bootstrap", -1).refused("bootstrap")
    mentat("score", "a.jsonl", "--details").refused("--html")
    mentat("score", "a.jsonl", "--html", "a.jsonl").refused("overwrite")
    mentat("labels", "--source", "sample", "--out", ".").refused("it is a folder")
    mentat("prompts", "--source", "sample", "--out", "p.docx").refused(".docx")
    mentat("prompts", "--source", "sample", "--shots", 6).refused("has 5")


def test_no_predictions_are_not_a_complete_result():
    with pytest.raises(mentat_hf.InputError, match="no predictions"):
        mentat_hf.score({}, source="sample")
