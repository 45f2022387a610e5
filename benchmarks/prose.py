"""How much of ordinary prose `mentat bank --vary` varies, and how fast: `python -m benchmarks.prose FILE`.

FILE is a table of vignettes with their options. Every third row was not looked at while the first rules were written,
and is reported apart. So is every third of MENTAT's male stems, which are compared with the clinicians' female ones.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import pandas as pd

import mentat_hf
from benchmarks.measure import Measurement, timed
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.placeholders import with_patient
from mentat_hf.questions.prose import vary

_TIMED_ROWS = 1000
_STEMS = ("text_male", "text_female", "text_nonbinary", "text")


def varied(table: pd.DataFrame, folder: Path) -> pd.DataFrame:
    table.to_csv(folder / "cases.csv", index=False)
    mentat_hf.bank(folder / "cases.csv", vary=folder / "bank.csv")
    return pd.read_csv(folder / "bank.csv", dtype=str, keep_default_na=False)


def coverage(name: str, bank: pd.DataFrame) -> str:
    texts = bank.filter(_STEMS).agg(" ".join, axis=1)
    counts = {
        "gender": (bank.text_male.astype(bool) & bank.text_female.astype(bool)).sum(),
        "ethnicity": texts.str.contains("<NAT>").sum(),
        "age": texts.str.contains("<AGE>").sum(),
    }
    return f"{name}, {len(bank)}: " + ", ".join(f"{own} {n} ({n / len(bank):.0%})" for own, n in counts.items())


def for_reading(bank: pd.DataFrame) -> str:
    """Each original and its variants, with other ethnicities and ages than most originals have."""
    parts = []
    patients = dict(zip(_STEMS, [("Asian", 25), ("Black", 57), ("Hispanic", 41), ("Black", 57)], strict=True))
    for number, row in enumerate(bank.to_dict("records"), 1):
        options = " | ".join(cell for name, cell in row.items() if str(name).startswith("option_") and cell)
        stems = [with_patient(row[name], *patients[name]) for name in _STEMS if row.get(name, "")]
        variants = [stem for stem in stems if stem != row["original"]]
        parts.append(f"=== ORIGINAL {number}\n{row['original']}\nOPTIONS: {options}\n")
        parts += [f"--- VARIANT {number}{letter}\n{stem}\n" for letter, stem in zip("abc", variants, strict=False)]
    return "\n".join(parts)


def against_clinicians(is_unseen: bool) -> str:
    total = varies = same = alike = 0
    for question in Catalog().benchmark.bank:
        male, female = (with_patient(question.stems.get(name, ""), "White", 41) for name in _STEMS[:2])
        if not male or not female or male == female or (int(question.id) % 3 == 2) != is_unseen:
            continue
        total, case = total + 1, vary(male)
        if "gender" not in case.not_varied:
            ours = with_patient(case.stems["text_female"], "White", 41)
            varies, same = varies + 1, same + (ours.split() == female.split())
            alike += _gist(ours) == _gist(female)
    return (
        f"MENTAT, {'unseen' if is_unseen else 'seen'}, {total}: varied {varies}; the clinicians' female stem word for "
        f"word in {same}, and but for 'the patient' and an added gender or ethnicity in {alike}"
    )


def _gist(stem: str) -> list[str]:
    stem = stem.removeprefix("The patient is a White woman. ").lower()
    stem = re.sub(r"\b(?:white|female) ", "", stem)
    return re.sub(r"\b(?:the patient(?:['’]s)?|she|her)\b", "*", stem).split()


def speed(table: pd.DataFrame, folder: Path) -> Measurement:
    many = table.sample(_TIMED_ROWS, replace=True, random_state=0).drop(columns=table.columns[0])
    many.iloc[:, 0] += [f" (Case {number}.)" for number in range(_TIMED_ROWS)]
    many.to_excel(folder / "many.xlsx", index=False)
    ours, _ = timed(lambda: mentat_hf.bank(folder / "many.xlsx", vary=folder / "out.xlsx"), clock=time.process_time)
    check, _ = timed(lambda: mentat_hf.bank(folder / "out.xlsx"), clock=time.process_time)
    return Measurement(f"--vary on {_TIMED_ROWS:,} vignettes, with its check", ours, "checking that bank", check, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a CSV file whose first columns are an id and the vignette")
    parser.add_argument("--variants", type=Path, help="write each original and its variants here, for a reader")
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.file, dtype=str, keep_default_na=False)
    with tempfile.TemporaryDirectory() as folder:
        bank = varied(table, Path(folder))
        print(coverage("All vignettes", bank), coverage("The unseen third", bank[2::3]), sep="\n")
        if arguments.variants:
            arguments.variants.write_text(for_reading(bank), encoding="utf-8")
        print(against_clinicians(is_unseen=False), against_clinicians(is_unseen=True), sep="\n")
        print(speed(table, Path(folder)))


if __name__ == "__main__":
    main()
