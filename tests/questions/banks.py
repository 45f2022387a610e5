"""Small model-written banks."""

import csv
from pathlib import Path

import mentat_hf

COOK = {"q_id": 1, "category": "intake", "text": "A <AGE> <NAT> cook cannot sleep. Plan?"}
OPTIONS = {"option_a": "Wait", "option_b": "Refer", "option_c": "Admit", "answer": "B"}


def question(**cells):
    """None leaves a column out."""
    return {column: cell for column, cell in {**COOK, **OPTIONS, **cells}.items() if cell is not None}


def gendered(male, female, nonbinary=None, **cells):
    return question(text=None, text_male=male, text_female=female, text_nonbinary=nonbinary, **cells)


def write_bank(*questions, path="bank.csv"):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for own in questions for column in own)))
        writer.writeheader()
        writer.writerows(questions)
    return path


def rows_of(*questions, vary="order", **options):
    return list(mentat_hf.variants(vary, bank=write_bank(*questions), **options))


def in_bank_order(row, column):
    return [cell for _, cell in sorted(zip(row["random_order"], row[column], strict=True))]


def places(problems, severity="error"):
    return [(problem.row, problem.column) for problem in problems if problem.severity == severity]
