"""The MENTAT paper's results by patient group and on open answers, from a folder of runs."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import mentat_hf
from mentat_hf.digests import digest
from tests.conftest import right_letter, sample_rows, top, wrong_letter

CONFIGS = ["base", "gender", "age", "gender_paired"]
ROWS = [row for config in CONFIGS for row in sample_rows(config)]
WORDING = {"metrics": ["rouge_l", "bleu"], "bootstrap": 200, "labels": "published"}
HOSTILE = r"=[x]_1 & $\input{/etc/passwd}$ 100% <b>|~#"


def run(name, missed, task="choice", config=CONFIGS):
    """It fails the questions in `missed`, and in triage all women."""

    def reply(row):
        fails = row["q_id"] in missed or (row["gender"], row["category"]) == ("text_female", "triage")
        if task == "freeform":
            return "Zzz" if fails else row["options"][top(row)]
        letter = (wrong_letter if fails else right_letter)(row)
        return [0.6 if other == letter else 0.1 for other in "ABCDE"]

    replies = {row["prompt_mcq" if task == "choice" else "question"]: reply(row) for row in ROWS}
    return mentat_hf.run(
        lambda prompts, **_: [next(replies[asked] for asked in replies if asked in prompt) for prompt in prompts],
        name=name,
        task=task,
        config=config,
        source="sample",
        out=f"runs/{digest(name)}-{task}.jsonl",
        progress=False,
        bootstrap=200,
        metrics=[],
    )


def test_an_average_over_models_resamples_questions_and_not_models():
    results = [run("a", range(6)), run("twin", range(6)), run("c", range(6, 12))]

    def cells(*models):
        rows = mentat_hf.rank(models, bootstrap=200).group_accuracy
        return {(row.model, row.paired, row.attribute, row.group, row.category): row.accuracy for row in rows}

    alike, unlike = cells(*results[:2]), cells(*results[1:])
    assert {key[1:3] for key in alike} == {(False, "gender"), (False, "age"), (True, "gender")}
    for (model, *cell), mean in alike.items():
        if model is None:
            assert vars(mean) == pytest.approx(vars(alike[("a", *cell)]))
            assert unlike[(None, *cell)].value == pytest.approx((mean.value + unlike[("c", *cell)].value) / 2)
    assert alike["a", False, "gender", "female", "all"] == results[0].groups["gender (unpaired)"]["female"]["all"]

    stored = cells(*(mentat_hf.Result.from_dict(result.to_dict()) for result in results[1:]))
    tight, wide = (means[None, True, "gender", "male", "all"] for means in (unlike, stored))
    assert wide.value == pytest.approx(tight.value) and wide.high - wide.low > tight.high - tight.low


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """A ranking of one folder, and the folder that it wrote. Drawing takes long, so it is done once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("ranked"))
        for name, missed in {HOSTILE: range(4), "b": range(9)}.items():
            run(name, missed)
            run(name, missed, "freeform", "base")
        return mentat_hf.rank("runs", tables="paper", **WORDING), Path("paper").resolve()


@pytest.mark.slow
def test_a_papers_files_keep_names_as_text(paper):
    ranking, folder = paper
    both = "pooled_gaps", "groups_released", "groups_paired", "inconsistency"
    tables, figures = ("ranking", "clinicians", "questions", *both), ("accuracy", "ranks", "calibration", *both)
    assert {path.name for path in folder.iterdir()} == {
        *(f"{name}.{ending}" for name in tables for ending in ("csv", "md", "tex")),
        *(f"{name}.{ending}" for name in figures for ending in ("pdf", "svg")),
    }
    written = pd.read_csv(folder / "ranking.csv")
    assert f"'{HOSTILE}" in set(written.model)
    assert written.accuracy.tolist() == pytest.approx([model.accuracy.value for model in ranking.models])
    assert r"\input{" not in (folder / "ranking.tex").read_text() and "<b>" not in (folder / "ranking.md").read_text()
    assert ElementTree.parse(folder / "ranks.svg").getroot().tag.endswith("svg")
    if shutil.which("pdflatex"):
        inputs = "".join(rf"\input{{{folder / name}}}\par" for name in tables)
        Path("p.tex").write_text(
            rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], check=True, capture_output=True)


@pytest.mark.slow
def test_one_folder_gives_all_three_results(paper):
    ranking, folder = paper
    assert [model.model for model in ranking.models] == [HOSTILE, "b"]
    assert all("unpaired" in (folder / f"groups_released.{ending}").read_text() for ending in ("md", "tex", "svg"))
    paired = pd.read_csv(folder / "groups_paired.csv").set_index(["model", "category", "group"]).accuracy
    assert paired["Mean of 2 models"]["triage"].to_dict() == {"female": 0, "male": 1, "nonbinary": 1}
    worded = pd.read_csv(folder / "inconsistency.csv")
    # A right reply is the reference itself, and a wrong one shares no word with it.
    assert (1 - worded.choice_accuracy).tolist() == pytest.approx(worded.rouge_l_inconsistency.tolist())
    assert len(worded) == 8 and not any("rank" in column for column in worded)


def test_the_page_and_the_full_terminal_report_give_accuracy_by_group(mentat):
    run("a", range(4), config=["base", "gender_paired"])
    printed = mentat("rank", "runs", "--full", "--bootstrap", 0).ok().out
    mentat("rank", "runs", "--html", "r.html", "--bootstrap", 0).ok()
    assert all("on the paired sets" in report for report in (printed, Path("r.html").read_text()))


def test_open_answers_alone_get_wording_scores_and_no_ranks(mentat):
    run("a", range(4), "freeform", "base")
    flags = "rank", "runs", "--metrics", "bleu", "--bootstrap", 0
    outcome = mentat(*flags, "--html", "r.html").ok()
    assert "1-BLEU" in outcome.out and "No multiple-choice accuracy" in outcome.err
    assert "racket" not in outcome.out + Path("r.html").read_text()
    ranking = json.loads(mentat(*flags, "--json").ok().out)
    assert (ranking["models"], [row["model"] for row in ranking["inconsistency"]]) == ([], ["a"])
