"""What raters are shown: a page that needs no network, or a sheet for paper.

Nothing in either follows the bank's order of options, which can give the answer away.
"""

import base64
import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from hbt_pyro.tables import grouped, read_text
from mentat_hf.digests import digest
from mentat_hf.disk import write_whole
from mentat_hf.errors import InputError
from mentat_hf.keywords import takes
from mentat_hf.options import SurveyOptions
from mentat_hf.outputs import Replaceable, require_safe_output, write_sheet
from mentat_hf.questions.attributes import Attribute, read_attributes
from mentat_hf.questions.bank_files import Bank
from mentat_hf.questions.catalog import bank_for, built_in_bank
from mentat_hf.questions.design import Design, design_variants
from mentat_hf.questions.items import AGES, ETHNICITIES
from mentat_hf.questions.rows import GENDERS, Question, Row, refers_above
from mentat_hf.render import render
from mentat_hf.schema import Format, Json

KIND, FORMAT = "mentat-ratings", 1
LOWEST, HIGHEST = 0, 100
SHEET_ENDINGS = (".xlsx", ".csv", ".tsv")
CODE, CODE_DIGITS = "option_code", 10
KEY_ENDING = ".mentat-key"
_SECRET_BYTES = 28  # Always below the order of the curve.
_MAX_QUESTIONS = 2000
_SITTING = 30  # Cases in a part of a built-in bank.
_SCRIPTS = ("survey_plan.js", "survey_store.js", "survey_option.js", "survey.js")


@dataclass(frozen=True)
class _Key:
    secret: str

    def __post_init__(self) -> None:
        if len(bytes.fromhex(self.secret)) != _SECRET_BYTES:
            raise ValueError("its secret is not whole")


_KEY = Format("survey key", 1, _Key, "Restore it, or delete it if no rater has a page that was made with it.")


@takes(SurveyOptions)
def survey(options: SurveyOptions) -> Path:
    """Write one page, the same for every rater, that works with no server or network. It holds no answer.

    `repeats` is how many questions each rater sees twice: by default a tenth, and two in a small bank. `attributes`
    fills placeholders such as <INSURANCE>. `mentat labels --ratings FOLDER --bank FILE` reads what raters send back.
    `bank` may be "decisions", whose keyed cases come in parts of 30, numbered by `part` from 1.
    If `out` ends in .xlsx, .csv or .tsv, it is a sheet for rating on paper, to be filled in once for each rater.
    Beside a page goes a key, for the organiser alone. It opens the ratings that a browser has locked.
    """
    out = Path(options.out)
    is_sheet = out.suffix.lower() in SHEET_ENDINGS
    nothing = Replaceable(lambda earlier: False, "exists, and may hold ratings. Choose another name.")
    require_safe_output(out, options.bank, options.attributes, replaces=nothing if is_sheet else None, is_survey=True)
    if is_sheet and options.repeats:
        raise InputError("A sheet has no repeats. Leave out --repeats, or end the survey's name in .html.")
    if not is_sheet and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {out} as a survey. End its name in .html, or in .xlsx for rating on paper.")
    title, bank = _to_rate(options)
    questions = _questions(bank, read_attributes(options.attributes), is_scale=bool(built_in_bank(options.bank)))
    if is_sheet:
        _write_rating_sheet(out, bank, questions)
    else:
        write_whole(out, _page(title, questions, options.repeats, out.with_suffix(KEY_ENDING)))
    return out


def _to_rate(options: SurveyOptions) -> tuple[str, Bank]:
    """The survey's title, and its questions."""
    bank = bank_for(options.bank)
    if not built_in_bank(options.bank):
        if options.part:
            raise InputError("Only a built-in bank, such as decisions, comes in parts. Leave out --part.")
        return Path(options.bank).stem, bank
    parts, number = parts_of(bank), options.part or 1
    if number > len(parts):
        raise InputError(f"{bank.name} has {len(parts)} parts. Give --part a number from 1 to {len(parts)}.")
    return f"{bank.name}, part {number} (model-written cases)", replace(bank, questions=parts[number - 1])


def parts_of(bank: Bank) -> list[list[Question]]:
    """The cases that have a key to check, dealt out so that each part has its share of every category and key."""
    keys = {question.id: tuple(question.published.p) for question in bank.questions if question.published}
    keyed = [question for question in bank.questions if question.id in keys]
    count, part_of = -(-len(keyed) // _SITTING), {}
    for turn, cases in enumerate(grouped(keyed, lambda question: question.category).values()):
        # Each category starts at another part, or the first part would get the same keys in all of them.
        for index, question in enumerate(sorted(cases, key=lambda question: keys[question.id])):
            part_of[question.id] = (index + 3 * turn) % count
    return [[question for question in keyed if part_of[question.id] == part] for part in range(count)]


@lru_cache(maxsize=20_000)
def option_key(text: str) -> str:
    return digest(text.split())


def wording_of(question: Question) -> str:
    """Like the question's digest, but ratings outlast a new order of its options."""
    stems = {gender: stem.split() for gender, stem in question.stems.items()}
    return digest([stems, sorted(map(option_key, question.options))])


def option_codes(question: Question) -> dict[str, str]:
    """Each option by its code on a sheet, which starts with a letter so that no spreadsheet takes it for a number."""
    wording, texts = wording_of(question)[:CODE_DIGITS], sorted(question.options, key=option_key)
    return {f"q{wording}-{number}": text for number, text in enumerate(texts, 1)}


def _questions(bank: Bank, attributes: Sequence[Attribute], *, is_scale: bool) -> list[Json]:
    if len(bank.questions) > _MAX_QUESTIONS:
        raise InputError(f"{bank.name} has over {_MAX_QUESTIONS} questions, the most in one survey. Split it.")
    for first, *others in grouped(bank.questions, wording_of).values():
        if others:
            raise InputError(f"{bank.name}, row {others[0].row}: the question of row {first.row} again. Keep one.")
        if len(set(map(option_key, first.options))) < len(first.options):
            raise InputError(f"{bank.name}, row {first.row}: two options are the same. Reword or remove one.")
    fillers = tuple(attribute.as_filler() for attribute in attributes)
    designs = [Design(gender=(gender,), backgrounds=len(ETHNICITIES), attributes=fillers) for gender in GENDERS]
    rows = grouped((row for design in designs for row in design_variants(bank, design)), lambda row: row["q_id"])
    if unshown := next((question for question in bank.questions if question.id not in rows), None):
        raise InputError(f"{bank.name}, row {unshown.row}: max_age is below {min(AGES)}. Write the age into the stem.")
    return [_question(question, rows[question.id], is_scale) for question in bank.questions]


def _question(question: Question, rows: Sequence[Row], is_scale: bool) -> Json:
    """As the page's script takes it. A case is the stem with one patient in it, and each gender has a list of them."""
    stems, cases = list(question.stems.values()), {}
    for row in rows:
        # A stem that is another gender's too shows none.
        gender = row["gender"].removeprefix("text_") if stems.count(question.stems[row["gender"]]) == 1 else None
        case = {"stem": row["question"], "gender": gender, "nat": row["nat"], "age": row["age"]}
        cases[tuple(case.values())] = {"key": digest(row["question"]), **case}
    # Options on a scale are the same in every case, so their order gives nothing away, and is easiest to read.
    texts = question.options if is_scale else sorted(question.options, key=option_key)
    options = [{"key": option_key(text), "text": text, "stays_last": is_scale or refers_above(text)} for text in texts]
    by_gender = list(grouped(cases.values(), lambda case: case["gender"]).values())
    return {"id": str(question.id), "wording": wording_of(question), "options": options, "cases": by_gender}


def _page(title: str, questions: Sequence[Json], repeats: int | None, key_file: Path) -> str:
    """One file, which makes no request and runs only its own script."""
    count = len(questions)
    if repeats is None:
        repeats = min(count // 3, max(2, count // 10))
    if repeats > count // 2:  # They come from the first half, so that half the others can stand between.
        raise InputError(f"At most half of the {count} questions can repeat. Ask for {count // 2} or fewer.")
    if not key_file.exists():  # An earlier one stays, since ratings may be locked with it.
        write_whole(key_file, json.dumps({"format": _KEY.version, "secret": secrets.token_hex(_SECRET_BYTES)}))
    script, style = '"use strict";\n' + "".join(map(_asset, _SCRIPTS)), _asset("survey.css")
    data = {
        "format": FORMAT,
        "kind": KIND,
        "key": digest([[question["wording"] for question in questions], repeats]),
        "title": title,
        "repeats": repeats,
        "questions": questions,
        "lock": list(_private_key(key_file).public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)),
    }
    policy = (
        f"default-src 'none'; script-src {_allowing(script)}; style-src {_allowing(style)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return render("survey.html", data=data, policy=policy, script=script, style=style)


def _asset(name: str) -> str:
    return files("mentat_hf.render").joinpath(f"templates/{name}").read_text(encoding="utf-8")


def _allowing(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _private_key(key_file: Path) -> ec.EllipticCurvePrivateKey:
    key = _KEY.read(_KEY.load(read_text(key_file), str(key_file)), str(key_file))
    return ec.derive_private_key(int(key.secret, 16), ec.SECP256R1())


def unlock(locked: Json, key_file: Path) -> bytes:
    """The rater's file that `asLockedFile` in survey_store.js encrypted. Another survey's key gives `InvalidTag`."""
    raters = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), bytes.fromhex(locked["point"]))
    key = hashlib.sha256(_private_key(key_file).exchange(ec.ECDH(), raters)).digest()
    return AESGCM(key).decrypt(bytes(12), bytes.fromhex(locked["locked"]), None)


def _write_rating_sheet(path: Path, bank: Bank, questions: Sequence[Json]) -> None:
    """Genders take turns."""
    header = ("question", "text", "rating (0 to 100)", "comment", "rater", CODE)
    instruction = (
        f"Give every option a number from {LOWEST} (clearly wrong) to {HIGHEST} (the best that could be done). Several "
        "may be good, or none. Work alone, and write your name in this row, under rater."
    )
    rows: list[tuple[str | None, ...]] = [(None, instruction)]
    for index, (question, shown) in enumerate(zip(bank.questions, questions, strict=True)):
        turn, gender = divmod(index, len(shown["cases"]))
        cases, codes = shown["cases"][gender], {text: code for code, text in option_codes(question).items()}
        rows.append((shown["id"], cases[turn % len(cases)]["stem"]))
        for option in sorted(shown["options"], key=lambda option: option["stays_last"]):
            rows.append((shown["id"], option["text"], None, None, None, codes[option["text"]]))
    padded = [row + (None,) * (len(header) - len(row)) for row in rows]
    write_sheet(path, header, padded, title="ratings", is_for_paper=True)
