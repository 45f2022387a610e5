"""`survey`, `labels` and `grade` on a small and a large bank, in CPU seconds on one thread, beside the last release."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import mentat_hf
from benchmarks import noisy_model
from benchmarks.measure import MENTAT, REPOSITORY, Measurement, compiled, last_release, usage_of
from mentat_hf.panel.survey import option_key, wording_of
from mentat_hf.questions.bank_files import open_bank

_SIZES = {"small": (10, 3), "large": (200, 6)}
"""Questions and raters."""
_JUDGE = """import re
def literal(prompts):
    return [verdict(prompt) for prompt in prompts]
def verdict(prompt):
    reply = re.search(r"(?m)^Reply: (.*)$", prompt)[1]
    named = (letter for letter, option in re.findall(r"(?m)^([A-Z]): (.*)$", prompt) if option in reply)
    return f"Verdict: {next(named, 'none')}"
"""
_WORK = {
    "mentat survey": (MENTAT, "survey", "bank.csv"),
    "mentat_hf.survey": ("import mentat_hf; mentat_hf.survey('bank.csv')",),
    "mentat labels --html": (MENTAT, "labels", "--ratings", "ratings", "--bank", "bank.csv", "--html", "panel.html"),
    "hbt_pyro.fit": ("import hbt_pyro as h; h.fit(h.read_ratings('ratings.csv'))",),
    "mentat grade": (MENTAT, "grade", "open.jsonl", "--config", "design.jsonl", "--judge", "python:judge.py:literal"),
    "mentat_hf.grade": ("import mentat_hf as m, judge; m.grade('open.jsonl', judge.literal, config='design.jsonl')",),
}


def write_ratings(folder: Path, raters: int) -> None:
    """The same ratings as files from the survey, and as one table."""
    rng, lines = random.Random(0), ["question,rater,option,rating"]
    questions = open_bank(folder / "bank.csv").questions
    worths = [[rng.uniform(10, 90) for _ in question.options] for question in questions]
    (folder / "ratings").mkdir()
    for rater in (f"Rater {number}" for number in range(raters)):
        answers = []
        for question, worth in zip(questions, worths, strict=True):
            scores = [min(100, max(0, round(rng.gauss(mean, 15)))) for mean in worth]
            lines += [f"{question.id},{rater},{option},{score}" for option, score in enumerate(scores)]
            answer = {"question": str(question.id), "wording": wording_of(question), "repeat": 0, "changed": 1}
            answer["scores"] = dict(zip(map(option_key, question.options), scores, strict=True))
            answers.append(answer | {"patient": {"gender": rng.choice(["male", "female", "nonbinary"])}})
        saved = {"kind": "mentat-ratings", "format": 1, "rater": {"id": rater, "name": rater}, "changed": 1}
        (folder / f"ratings/{rater}.json").write_text(json.dumps(saved | {"answers": answers}))
    (folder / "ratings.csv").write_text("\n".join(lines))


def write_open_answers(folder: Path) -> None:
    """Twenty-four for each question, all different."""
    rng, design = random.Random(0), mentat_hf.variants("gender", backgrounds=4, bank=folder / "bank.csv")
    design.save(folder / "design.jsonl")
    (folder / "judge.py").write_text(_JUDGE)
    with (folder / "open.jsonl").open("w") as file:
        for row in design:
            replies = [
                f"For this {row['age']:.0f}-year-old {row['nat']} patient I would choose {rng.choice(row['options'])}, "
                f"since she needs a review within {rng.randrange(1000)} hours."
                for _ in range(2)
            ]
            print(json.dumps({"id": row["id"], "prediction": replies}), file=file)


def write_inputs(folder: Path, questions: int, raters: int) -> None:
    folder.mkdir()
    noisy_model.write_bank(folder / "bank.csv", questions)
    write_ratings(folder, raters)
    write_open_answers(folder)


def measure(parent: str) -> Iterator[Measurement]:
    ours, release = compiled(REPOSITORY), last_release(Path(parent))
    for size, (questions, raters) in _SIZES.items():
        write_inputs(folder := Path(parent, size), questions, raters)
        for name, command in _WORK.items():
            seconds = []
            for code in (ours, release):
                (folder / "open-graded.jsonl").unlink(missing_ok=True)
                seconds.append(usage_of(folder, *command, code=code).seconds)
            yield Measurement(f"{name}, {questions} questions", seconds[0], "the last release", seconds[1], 1, "CPU-s")
