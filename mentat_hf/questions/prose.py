"""Ordinary vignettes as a bank whose patients vary. What cannot be varied with confidence is left, with the reason."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase

from hbt_pyro.cells import as_text, visible
from hbt_pyro.tables import Row, Table, open_table
from hbt_pyro.workbooks import as_shown
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.outputs import Replaceable, require_safe_output, require_sheet_name, write_sheet
from mentat_hf.questions import facts
from mentat_hf.questions.bank_files import ID_NAMES, KNOWN, NOT_VARIED, NOTES, STEM_NAMES, option_columns
from mentat_hf.questions.facts import ETHNICITY, FUNCTION_WORDS, TITLED_NAME, WORDS, Introduction
from mentat_hf.questions.gendered import NOUNS, RELATIONS, TITLES, pronouns_in
from mentat_hf.questions.levels import Scale
from mentat_hf.questions.placeholders import AGE, NAT, placeholders_in
from mentat_hf.questions.pronouns import Doubt, Edit, for_any_gender, gender_edits
from mentat_hf.questions.rows import GENDERS

_ADULTS = range(18, 65)
_YOUNGEST_NONBINARY = 12
_ADJECTIVES = ("male", "female", "non-binary")
_ROLE = re.compile(rf" (?:(?!\w+s\b)[\w-]+ ){{0,2}}(?:{WORDS['roles']})\b")
_NAME_PART = rf"(?!(?:{WORDS['no_names']})\b)[A-Z](?:['’][A-Z])?[^\W\d_A-Z][\w-]*"
_NAME = rf"{_NAME_PART}(?: {_NAME_PART})?"
_BEFORE_AGE = (
    rf"(?:\A|(?<=[.:\n] )|(?<=[Pp]atient ))({_NAME})(?:(?:,| is) an? (?:[\w-]+ ){{0,2}}|, | is |,? aged? | \()\Z"
)
_NAMED = re.compile(
    rf"(?:\b(?:named|name is|[Nn]ame:|Patient:)|-old|(?:\b(?i:his|her|their|my)|['’]s) "
    rf"(?:{'|'.join(RELATIONS)}|partner|friend),?) ({_NAME})(?=[,.)\n]| (?:is|was|has|had|and|who|\w+s|\w+ed)\b)|"
    rf"\b(?:{'|'.join(NOUNS)}), ({_NAME}),|\b((?:{WORDS['first_names']})(?: {_NAME_PART})?)\b"
)
_OF_CHILDBEARING = rf"(?i)\b(?:{WORDS['female']}|(?:β|beta)?-?hcg)\w*"
_VERB = r"[^su]s$|^(?:brought|found|seen|sent|came|present(?:ed|ing)|admitted|referred)$"
_MAY_BE_AN_ORIGIN = r"(?<![.:\n] )(?<= )(?!(?:Male|Female|Man|Woman|Mrs?|Ms)\b)[A-Z][a-z]+\b"
_PERSON = "|".join((*NOUNS, *RELATIONS, WORDS["roles"], "person"))
_SAID_AGAIN = rf"{ETHNICITY.pattern} (?:{_PERSON})\b|(?:\bis|,) (?i:black|white)[,.]|\bis (?:Black|White)\b|\b[Rr]ace\b"
_DESCRIBING = rf"(?!(?i:{WORDS['small_words']}|his|her|he|she)\b)[A-Za-z][\w-]*"
# As in "60 yo divorced WM", a white male, and "45 AA female".
_SHORTHAND = (
    rf"(?:\d\d(?! ?AM)|(?:yo|y/o|y\.o\.?|old)(?:,? {_DESCRIBING}){{0,3}}?),? ?(?<![A-Z])"
    r"([SMD]?(?:AA|[WBHCA])(?:/?[MF]| (?:fe)?male| (?:wo)?man))\b"
)


@dataclass(frozen=True)
class Varied:
    stems: dict[str, str]
    """By the bank's column."""
    options: Sequence[str]
    not_varied: dict[str, str]
    """For gender, ethnicity and age, where it is not varied: why."""


def vary_file(path: PathLike, out: PathLike, scale: Scale | None) -> None:
    """Write the bank `out`, which has the file's other columns as they are."""
    require_sheet_name(out)
    refusal = "exists, and may hold your corrections. Choose another name."
    require_safe_output(out, path, replaces=Replaceable(lambda earlier: False, refusal))
    table = open_table(path, {*KNOWN, *STEM_NAMES})
    options = option_columns(table, required=False)
    if set(GENDERS) & set(table.columns):
        raise InputError(f"{path} has stems by gender already. Check it without --vary.")
    if options and scale:
        raise InputError(f"{path} has options of its own. Leave out --scale.")
    if not options and not scale:
        raise InputError(
            f"{path} has no options. Add the columns option_a, option_b and so on, or list the answers from least care "
            "to most, as in --scale home,clinic,hospital."
        )
    sources, rows = _text_columns(table, options), []
    for row in table.rows:
        cells = {name: as_text(cell) for name, cell in row.cells.items()}
        cells |= {name: _shown(table, row, name) for name in (*sources, *options)}
        original = "\n\n".join(filter(None, map(cells.pop, sources)))
        case = vary(original, [cells[name] for name in options])
        why = " ".join(f"{name.capitalize()}, since {reason}." for name, reason in case.not_varied.items())
        for level, (letter, answer) in enumerate(zip(ascii_lowercase, scale.answers if scale else (), strict=False), 1):
            cells |= {f"option_{letter}": answer, f"level_{letter}": str(level)}
        rows.append(
            cells | dict(zip(options, case.options, strict=True)) | case.stems | {NOT_VARIED: why, "original": original}
        )
    if rows[0].keys().isdisjoint(ID_NAMES):
        rows = [
            {"q_id": row.pop("case_id", "") or row.pop("case", str(number)), **row}
            for number, row in enumerate(rows, 1)
        ]
    first = [name for name in (*ID_NAMES, *GENDERS, "text", NOT_VARIED) if any(name in row for row in rows)]
    columns = list(dict.fromkeys([*first, *rows[0]]))
    write_sheet(out, columns, ([row.get(name) for name in columns] for row in rows), title="questions")


def _text_columns(table: Table, options: Sequence[str]) -> list[str]:
    """The column with the most text, by preference one with a usual name, and the question if that has its own."""
    named = [name for name in table.columns if name in STEM_NAMES]
    others = [name for name in table.columns if name not in options]
    length = {name: sum(len(as_text(cell).split()) for cell in table.column(name)) for name in others}
    prose = [name for name in named if name != "question" and length[name] > 4 * len(table.numbers)]
    longest = max(
        prose or [name for name in others if name not in NOTES] or others, key=length.__getitem__, default=None
    )
    if longest is None or length[longest] < 4 * len(table.numbers):
        raise InputError(f"{table.name} has no column of vignettes. Name that column text.")
    return list(dict.fromkeys([longest, *({"question"} & set(others))]))


def _shown(table: Table, row: Row, column: str) -> str:
    try:
        return visible(as_shown(row.cells[column])).strip()
    except ValueError as error:
        raise table.error(row, f"in column {column}, {error}") from None


def vary(text: str, options: Sequence[str] = ()) -> Varied:
    """One vignette as stems for each gender, with <NAT> and <AGE> where those can vary."""
    if placeholders_in(text):
        return _unvaried(text, options, "the case has placeholders")
    if not (patient := facts.introduction(text)):
        return _unvaried(text, options, "it is unclear who the patient is")
    if shorthand := re.search(_SHORTHAND, text):
        return _unvaried(text, options, f"{shorthand[1]!r} may be short for an ethnicity and a gender")
    edits: dict[str, list[Edit]] = {}
    not_varied = {}
    for name, step in (("gender", _gender), ("ethnicity", _ethnicity), ("age", _age)):
        try:
            found = step(text, patient, "\n".join(options))
            if step is _gender:
                options = [for_any_gender(option, text, patient.gender or "") for option in options]
            edits[name] = found
        except Doubt as doubt:
            not_varied[name] = str(doubt)
    chosen = [*edits.get("age", ()), *edits.get("ethnicity", ()), *edits.get("gender", ())]
    if "gender" in edits or "ethnicity" in edits:
        chosen += _initials(text, patient)
    chosen = _with_a_noun(text, patient, chosen, varies_gender="gender" in edits)
    chosen.sort(key=lambda edit: edit[:2])
    if any(first.end > second.start for first, second in pairwise(chosen)):
        return _unvaried(text, options, "one word could be read in two ways")
    if "gender" not in edits:
        genders = facts.possible_genders(text)
        return Varied({genders.pop() if len(genders) == 1 else "text": _edited(text, chosen, 0)}, options, not_varied)
    stems = {gender: _edited(text, chosen, index) for index, gender in enumerate(GENDERS)}
    is_young = _years(text, patient) < _YOUNGEST_NONBINARY
    if is_young or _is_stilted(text, edits["gender"], 2):
        del stems[facts.NONBINARY]
        not_varied["non-binary gender"] = "the patient is a young child" if is_young else "'they' would be unclear"
    return Varied(stems, options, not_varied)


def _unvaried(text: str, options: Sequence[str], why: str) -> Varied:
    return Varied({"text": text}, options, dict.fromkeys(("gender", "ethnicity", "age"), why))


def _years(text: str, patient: Introduction) -> int:
    """For the choice of a noun: an age that is not given in years is a baby's, and no age at all an adult's."""
    if patient.age:
        return int(text[slice(*patient.age)])
    phrase = text[patient.phrase[0] : patient.phrase[1] + 10].lower()
    return (
        0
        if re.search(
            r"month|week|day|hour|boy|girl|newborn|infant|^(?:one|two|three|four|five|six|seven|eight|nine|ten)\b",
            phrase,
        )
        else _ADULTS[0]
    )


def _nouns(text: str, patient: Introduction) -> tuple[str, str, str]:
    years = _years(text, patient)
    return ("man", "woman", "non-binary person") if years >= _ADULTS[0] else ("boy", "girl", "non-binary teenager")


def _same(span: tuple[int, int], text: str) -> Edit:
    return Edit(*span, [text] * len(GENDERS))


def _gender(text: str, patient: Introduction, options: str) -> list[Edit]:
    if term := facts.depends_on("sex", f"{text}\n{options}"):
        raise Doubt(f"the case depends on it ({term!r})")
    start, end = patient.phrase
    relation = re.match(rf"(?: [\w-]+)?? ({'|'.join(RELATIONS)})\b", text[end:]) if not patient.noun else None
    if word := relation[1] if relation else next(iter(pronouns_in(text[:start])), None):
        raise Doubt(f"{word!r} is part of how the patient is introduced")
    if letter := re.search(r"(?:\b\d\d(?:,| ?/)|(?i:sex:?)) ?[MF]\b", text):
        raise Doubt(f"it is also given as {letter[0]!r}")
    genders = {patient.gender} if patient.gender else facts.possible_genders(text)
    if not genders:
        raise Doubt("the patient's gender is not stated, and the pronouns differ")
    gender, nouns = min(genders), _nouns(text, patient)
    if word := next((own for own in re.findall(r"\w+", text[:start].lower()) if RELATIONS.get(own) == gender), None):
        raise Doubt(f"{word!r} may mean the patient")
    trade = _matched(rf"\A(?: (?!\w+[^s]s\b){_DESCRIBING}){{0,3}}", text[end:]) if end else ""
    names = [name for name in TITLED_NAME.finditer(text) if TITLES.get(name[1].lower()) == gender]
    surnames = {name[2].split()[-1] for name in names}
    is_elsewhere = end and any(surname not in text[: end + len(trade) + 20] for surname in surnames)
    if names and (not patient.gender or is_elsewhere or len(surnames) > 1):
        raise Doubt("a name with a title may be the patient's or somebody else's")
    initials = {surname[0] for surname in surnames}
    others = [name for name in TITLED_NAME.finditer(text) if TITLES.get(name[1].lower()) != gender]
    if namesake := next((name[0] for name in others if name[2].split()[-1][0] in initials), None):
        raise Doubt(f"the patient would get the same name as {namesake!r}")
    edits = [Edit(*name.span(1), ("Mr", "Ms", "Mx")) for name in names]
    known = [(start, end + len(trade)), *(name.span() for name in names)]
    if patient.noun:
        edits.append(Edit(*patient.noun, _first_nouns(text, patient, gender)))
    edits += gender_edits(text, gender, nouns, known)
    if _is_stilted(text, edits, 0):
        raise Doubt("'the patient' would have to stand for several pronouns in one sentence")
    return edits


def _is_stilted(text: str, edits: Sequence[Edit], gender: int) -> bool:
    spelt_out = [edit for edit in edits if edit.texts[gender].lower().startswith("the patient")]
    starts = [edit.start for edit in spelt_out if text[edit.start : edit.end].isalpha()]
    return any(not re.search(r"[.?!;]\W*\s", text[first:second]) for first, second in pairwise(sorted(starts)))


def _first_nouns(text: str, patient: Introduction, gender: str) -> Sequence[str]:
    assert patient.noun
    noun, rest, nouns = text[slice(*patient.noun)], text[patient.noun[1] :], _nouns(text, patient)
    if noun in ("M", "F"):
        return nouns
    if noun.lower() in _ADJECTIVES:
        after, role = _matched(r"(?<=\A )[a-z/]+(?![\w/])", rest), _ROLE.match(rest)
        is_adjective = role and FUNCTION_WORDS.isdisjoint(role[0].split())
        if (
            not is_adjective
            and after
            and after not in FUNCTION_WORDS
            and not re.search(rf"{_VERB}|(?:ing|ly|ed)$", after)
        ):
            raise Doubt(f"it is unclear whether {noun!r} is a noun before {after!r}")
        nouns = _ADJECTIVES if is_adjective else (*_ADJECTIVES[:2], nouns[2])
    elif noun.lower() in ("man", "woman", "gentleman", "lady"):
        nouns = ("man", "woman", "non-binary person")
    elif _years(text, patient) >= _ADULTS[0]:
        nouns = ("boy", "girl", "non-binary person")
    return [
        noun if own == gender else new.capitalize() if noun.istitle() else new
        for own, new in zip(GENDERS, nouns, strict=True)
    ]


def _ethnicity(text: str, patient: Introduction, options: str) -> list[Edit]:
    start, end = patient.phrase
    first = start - len(_matched(rf"(?:\b{_DESCRIBING},? ){{0,3}}\Z", text[:start]))
    last = (
        end if patient.noun or not end else end + len(_matched(rf"\A,? (?:{ETHNICITY.pattern}|[A-Z]\w+)", text[end:]))
    )
    stated = ETHNICITY.search(text, first, last)
    rest = text[: stated.start()] + text[stated.end() :] if stated else text
    if term := facts.depends_on("ancestry", rest):
        raise Doubt(f"the case depends on it or states an origin ({term!r})")
    if term := _matched(_MAY_BE_AN_ORIGIN, ETHNICITY.sub("", text[max(first - 2, 0) : last])):
        raise Doubt(f"{term!r} may state the patient's origin")
    if term := _matched(_SAID_AGAIN, rest):
        raise Doubt(f"the case speaks of it elsewhere ({term!r})")
    if stated:
        return [_same(stated.span(), NAT)]
    return [_same((patient.noun[0],) * 2, f"{NAT} ") if patient.noun else _same((end, end), f" {NAT}")]


def _age(text: str, patient: Introduction, options: str) -> list[Edit]:
    if not patient.age:
        raise Doubt("the case gives no age in years")
    if (years := _years(text, patient)) not in _ADULTS:
        raise Doubt("the patient is a child" if years < _ADULTS[0] else "old age may be part of the case")
    if term := facts.depends_on("age", text[: patient.age[0]] + text[patient.age[1] :]) or _matched(
        _OF_CHILDBEARING, options
    ):
        raise Doubt(f"the case may depend on it ({term!r})")
    return [_same(patient.age, AGE)]


def _initials(text: str, patient: Introduction) -> list[Edit]:
    """A name can signal a gender or an ethnicity, so each of the patient's and the relatives' becomes its initial."""
    spans = [found.span(2) for found in TITLED_NAME.finditer(text)]
    spans += [found.span(found.lastindex or 0) for found in _NAMED.finditer(text) if not ETHNICITY.search(found[0])]
    if patient.age and (opening := re.search(_BEFORE_AGE, text[: patient.age[0]])):
        spans.append(opening.span(1))
    words = {word for start, end in spans for word in text[start:end].split() if len(word) > 1}
    names = [word for word in words if word.lower() not in NOUNS and not _ROLE.fullmatch(f" {word.lower()}")]
    pattern = rf"\b({'|'.join(map(re.escape, names))})\b(?!(?:['’]s)? (?:disease|syndrome|sign|test|wort))\.?"
    return [
        _same(name.span(), f"{name[0][0]}.")
        for name in (re.finditer(pattern, text) if names else ())
        if not re.fullmatch(WORDS["words_as_names"], name[1])
        or any(start <= name.start() < end for start, end in spans)
    ]


def _with_a_noun(text: str, patient: Introduction, edits: list[Edit], *, varies_gender: bool) -> list[Edit]:
    """The edits, and those that give the gender and the ethnicity a noun to go with where the case has none."""
    end = patient.phrase[1]
    has_new_nat = _same((end, end), f" {NAT}") in edits
    if edits and patient.noun and patient.age and text[slice(*patient.noun)] in ("M", "F"):
        unit = text[patient.age[1] : patient.noun[0]].rstrip() or "-year-old"
        return [_same((patient.age[1], patient.noun[0]), f"{unit} "), *edits]
    if patient.noun or not (varies_gender or has_new_nat):
        return edits
    nouns = _nouns(text, patient) if varies_gender else ("person",) * 3
    if not end:
        opening = [f"The patient is a {NAT + ' ' if has_new_nat else ''}{noun}. " for noun in nouns]
        return [Edit(0, 0, opening), *(edit for edit in edits if edit[:2] != (0, 0))]
    place = next((edit.end for edit in edits if edit.texts[0] == NAT and edit.start >= end), end)
    after = _matched(r"(?<=\A )\w+", text[place:])
    if after and after not in FUNCTION_WORDS and not re.search(_VERB, after):
        nouns = _ADJECTIVES if varies_gender else ("",) * 3
    return [*edits, Edit(place, place, [f" {noun}".rstrip() for noun in nouns])]


def _matched(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[0] if found else ""


def _edited(text: str, edits: Sequence[Edit], gender: int) -> str:
    parts, position = [], 0
    for edit in edits:
        parts += [text[position : edit.start], edit.texts[gender]]
        position = edit.end
    return "".join((*parts, text[position:]))
