"""Ordinary vignettes as a bank whose patients vary. What cannot be varied with confidence is left, with the reason."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase
from typing import NamedTuple, TypeVar

from hbt_pyro.cells import as_text, visible
from hbt_pyro.tables import Row, Table, open_table
from hbt_pyro.workbooks import as_shown
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.outputs import Replaceable, require_safe_output, require_sheet_name, write_sheet
from mentat_hf.questions import facts
from mentat_hf.questions.bank_files import ID_NAMES, KNOWN, NOT_VARIED, NOTES, STEM_NAMES, option_columns
from mentat_hf.questions.facts import ETHNICITY, FUNCTION_WORDS, TITLED_NAME, WORDS, Introduction, Span
from mentat_hf.questions.gendered import NOUNS, PRONOUNS, RELATIONS, TITLES, mentions_somebody_else
from mentat_hf.questions.levels import Scale
from mentat_hf.questions.placeholders import AGE, NAT, placeholders_in
from mentat_hf.questions.pronouns import VERBS, Doubt, Edit, for_any_gender, gender_edits
from mentat_hf.questions.rows import GENDERS

_QUESTION = "What is best for this patient?"
_ADULTS = range(18, 65)
_YOUNGEST_NONBINARY = 13
_LATER_LIFE = 50
_CLOSE = 20  # Characters.
_ADJECTIVES, _ADULT_NOUNS = ("male", "female", "non-binary"), ("man", "woman", "non-binary person")
_DESCRIBING = rf"(?!(?i:{WORDS['small_words']}|his|her|he|she)\b)[A-Za-z][\w-]*"
_ROLE = re.compile(rf" (?:(?!\w+s\b){_DESCRIBING} ){{0,2}}(?:{WORDS['roles']})\b")
_HAS_COME = "brought|found|seen|sent|came|present(?:ed|ing)|admitted|referred|complain(?:ed|ing)|attended|reported"
_HEADING = r"\A(?:Dear [^,\n]+[,\n]|Re:[^\n.]+\n|(?!Re:|Patient:|Name:)[\w ]{3,25}:)\s*(?=[A-Z\d])"
_OF_A_JOURNEY = r"\b(?:trip|travel|vacation|holiday|return|tour|cruise|was in)[^.]*\Z"
_OF_A_CHILD = (
    r"month|week|day|hour|boy|girl|newborn|infant|child|^(?:one|two|three|four|five|six|seven|eight|nine|ten)\b"
)
_PERSON = "|".join((*NOUNS, *RELATIONS, WORDS["roles"]))
_SAID_AGAIN = rf"\b(?=\w)(?:{ETHNICITY.pattern} (?:{_PERSON})|[Rr]ace)\b|(?:\bis|,) (?i:black|white)[,.]"
# As in "60 yo divorced WM", a white male, and "45 AA female".
_SHORTHAND = (
    rf"(?:\d\d(?! ?AM)|(?:yo|y/o|y\.o\.?|old)(?:,? {_DESCRIBING}){{0,3}}?),? ?(?<![A-Z])"
    r"([SMD]?(?:AA|[WBHCA])(?:/?[MF]| (?:fe)?male| (?:wo)?man))\b"
)
_Found = TypeVar("_Found")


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
        asks = options or "?" in original or original.endswith(":") or not original
        case = vary(original if asks else f"{original}\n\n{_QUESTION}", [cells[name] for name in options])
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
    case, not_varied = _Case(text, options, patient), {}

    def attempt(name: str, step: Callable[[], _Found]) -> _Found | None:
        try:
            return step()
        except Doubt as doubt:
            not_varied[name] = str(doubt)
            return None

    ethnicity, age = attempt("ethnicity", case.ethnicity), attempt("age", case.age)
    gender = attempt("gender", lambda: case.gender(keeps_ethnicity=ethnicity is None))
    edits = [*(age or ()), *(ethnicity or ()), *(gender.edits if gender else ())]
    if gender or ethnicity is not None:
        nat = NAT if ethnicity == [] else ""  # A stated one is replaced where it stands.
        edits += [*case.description(gender.nouns if gender else None, nat), *case.initials()]
    edits.sort(key=lambda edit: edit[:2])
    if any(first.end > second.start for first, second in pairwise(edits)):
        return _unvaried(text, options, "one word could be read in two ways")
    if not gender:
        genders = facts.possible_genders(text)
        column = genders.pop() if len(genders) == 1 else "text"
        return Varied({column: _edited(text, edits, 0)}, options, not_varied)
    stems = {column: _edited(text, edits, index) for index, column in enumerate(GENDERS)}
    is_young = case.years < _YOUNGEST_NONBINARY
    if is_young or not gender.suits_they:
        del stems[facts.NONBINARY]
        not_varied["non-binary gender"] = "the patient is a young child" if is_young else "'they' would be unclear"
    return Varied(stems, gender.options, not_varied)


def _unvaried(text: str, options: Sequence[str], why: str) -> Varied:
    return Varied({"text": text}, options, dict.fromkeys(("gender", "ethnicity", "age"), why))


class _AnyGender(NamedTuple):
    edits: list[Edit]
    nouns: Sequence[str]
    """What introduces the patient, for each gender."""
    options: list[str]
    suits_they: bool


class _Case:
    """A vignette with a known patient. `gender`, `ethnicity` and `age` raise Doubt where an edit could be wrong."""

    def __init__(self, text: str, options: Sequence[str], patient: Introduction) -> None:
        self.text, self.options, self.patient = text, options, patient
        start, end = patient.phrase
        self.names = facts.names_in(text, patient)
        self.awaits_noun = not patient.noun and bool(re.search(r"(?i)(?:old|yo|y/o|y\.o\.?)\Z", text[:end]))
        """As in "A 45-year-old teacher" and "A 45-year-old presents"."""
        first = start - len(_matched(rf"(?:\b{_DESCRIBING},? ){{0,3}}\Z", text[:start]))
        last = end + len(_matched(rf"\A {ETHNICITY.pattern}", text[end:]) if self.awaits_noun else "")
        named = {name.start() for name in self.names}
        self.stated = next((own for own in ETHNICITY.finditer(text, first, last) if own.start() not in named), None)
        """The ethnicity among the words that introduce the patient."""
        stated = range(*self.stated.span()) if self.stated else range(0)
        self.unstated = text[: stated.start] + text[stated.stop :]
        explained = {*named, *stated}
        self.unknown = [word for word in facts.unknown_words(text) if word.start() not in explained]
        is_child = re.search(_OF_A_CHILD, text[start : end + 10].lower())
        self.years = int(text[slice(*patient.age)]) if patient.age else 0 if is_child else _ADULTS[0]
        """For the choice of a noun: an age that is not given in years is a baby's, and no age at all an adult's."""
        self.nouns = _ADULT_NOUNS if self.years >= _ADULTS[0] else ("boy", "girl", "non-binary teenager")

    def gender(self, keeps_ethnicity: bool) -> _AnyGender:
        text, (start, end) = self.text, self.patient.phrase
        if term := facts.depends_on("sex", text) or facts.depends_on("sex", "\n".join(self.options)):
            raise Doubt(f"the case depends on it ({term!r})")
        stays = text if keeps_ethnicity else self.unstated
        if word := _matched(r"(?i:sex:?) ?[MF]\b|\b\d\d ?/[MF]\b|\b(?:Latin|Filipin|Chican)[oa]\b", stays):
            raise Doubt(f"it is also given as {word!r}")
        for unknown in self.unknown:
            is_place = re.search(r"\b(?:in|at|from|to|on|of|the|an?)(?: [\w-]+){0,3} \Z", text[: unknown.start()])
            is_beside = unknown.start() - end in (1, 2)
            if not (
                start < unknown.start() < end
                or (is_place and not is_beside)
                or facts.depends_on("ancestry", unknown[0])
            ):
                raise Doubt(f"{unknown[0]!r} may be the patient's name")
        trade = _matched(rf"\A(?:, an?\b)?(?: (?!\w+[^su]s\b){_DESCRIBING}){{0,3}}", text[end:])
        if word := next((own for own in trade.split() if own.lower() in NOUNS | RELATIONS), ""):
            raise Doubt(f"{word!r} is part of how the patient is introduced")
        gender = self._own_gender(end + len(trade))
        titled = [name for name in TITLED_NAME.finditer(text) if self._is_patients(name, gender)]
        own_names = [name for name in self.names if name[0] in self.patient.name]
        known = [(start, end + len(trade)), *(name.span() for name in (*titled, *own_names))]
        edits, suits_they = gender_edits(text, gender, self.nouns, known)
        if _is_stilted(text, edits, 0):
            raise Doubt("'the patient' would have to stand for several pronouns in one sentence")
        return _AnyGender(
            edits=[*edits, *(Edit(*name.span("title"), ("Mr", "Ms", "Mx")) for name in titled)],
            nouns=self._first_nouns(gender),
            options=[for_any_gender(option, text, gender) for option in self.options],
            suits_they=suits_they and not _is_stilted(text, edits, 2),
        )

    def ethnicity(self) -> list[Edit]:
        if term := facts.depends_on("ancestry", self.unstated):
            raise Doubt(f"the case depends on it or states an origin ({term!r})")
        for unknown in self.unknown:
            if not re.search(_OF_A_JOURNEY, self.text[: unknown.start()]):
                raise Doubt(f"{unknown[0]!r} may tell of the patient's origin")
        if term := _matched(_SAID_AGAIN, self.unstated):
            raise Doubt(f"the case speaks of it elsewhere ({term!r})")
        return [_same(self.stated.span(), NAT)] if self.stated else []

    def age(self) -> list[Edit]:
        if not (age := self.patient.age):
            raise Doubt("the case does not open with an age in years")
        if self.years not in _ADULTS:
            raise Doubt("the patient is a child" if self.years < _ADULTS[0] else "old age may be part of the case")
        rest = f"{self.text[: age[0]]}#{self.text[age[1] :]}"
        term = facts.depends_on("age", rest) or facts.depends_on("childbearing", "\n".join(self.options))
        if not term and self.years > _LATER_LIFE:
            term = facts.depends_on("later life", rest)
        if term:
            raise Doubt(f"the case may depend on it ({term!r})")
        is_bare = self.text.endswith((",", "(", "/", ", ", "M ", "F "), 0, age[0]) and re.match(
            r"[,.)\n]| \(", self.text[age[1] :]
        )
        return [_same(age, f"aged {AGE}" if is_bare else AGE)]

    def description(self, nouns: Sequence[str] | None, nat: str) -> list[Edit]:
        """The edits that add these words, beside the age where they can stand there."""
        text, patient = self.text, self.patient
        if patient.noun:
            return self._in_place_of(patient.noun, nouns, nat)
        if not (nat or nouns):
            return []
        end = max(patient.phrase[1], self.stated.end() if self.stated else 0)
        is_named_next = any(name.start() == end + 1 for name in self.names)
        after = _matched(r"(?<=\A )[\w/]+", text[end:]) if self.awaits_noun and not is_named_next else ""
        adjectives = [_spaced(nat, word if nouns else "") for word in _ADJECTIVES]
        if after in FUNCTION_WORDS or after in VERBS or re.fullmatch(_HAS_COME, after):
            return [Edit(end, end, [_spaced(nat, noun) for noun in nouns or ["patient"] * 3])]
        if after and not re.search(r"(?:[^su]s|(?<!retir|marri|ivorc|mploy)ed)$", after):  # Those may be verbs.
            return [Edit(end, end, adjectives)]
        start = patient.phrase[0]
        if re.search(r"\bAn? (?:[a-z-]+ )?patient\Z", text[:end]):
            return [Edit(start - 1, start - 1, adjectives)]
        states = [f"a{_spaced(nat, noun)}" for noun in nouns] if nouns else [nat] * 3
        if patient.age and patient.age[1] == end and re.match(r"[,.\n]", text[end:]):
            return [Edit(end, end, [f", {state}" for state in states])]
        place = len(_matched(_HEADING, text))
        return [Edit(place, place, [f"The patient is {state}. " for state in states])]

    def initials(self) -> list[Edit]:
        """A name can signal a gender or an ethnicity, so each becomes its initial."""
        return [
            _same((name.start(), name.end() + self.text.startswith(".", name.end())), f"{name[0][0]}.")
            for name in self.names
        ]

    def _own_gender(self, introduced: int) -> str:
        """As it is stated, or else that of the first pronoun, if nobody else has been named by then."""
        if self.patient.gender:
            return self.patient.gender
        possible = facts.possible_genders(self.text)
        first = re.search(rf"(?i)\b(?:{'|'.join(PRONOUNS)})\b", self.text)
        if not first:
            return min(possible or GENDERS)
        if len(possible) != 1 and mentions_somebody_else(self.text[introduced : first.start()]):
            raise Doubt(f"it is not stated, and {first[0]!r} may mean somebody else")
        return PRONOUNS[first[0].lower()]

    def _is_patients(self, name: re.Match[str], gender: str) -> bool:
        own, surname = self.patient.name, name["name"].split()[-1]
        is_same_gender = TITLES.get(name["title"].lower()) == gender
        if is_same_gender and surname in own:
            return True
        if is_same_gender and len(own) < 2:
            raise Doubt("a name with a title may be the patient's or somebody else's")
        if own and surname[0] == own[-1][0]:
            raise Doubt(f"the patient would get the same name as {name[0]!r}")
        return False

    def _first_nouns(self, gender: str) -> Sequence[str]:
        if not self.patient.noun:
            return self.nouns
        noun, rest = self.text[slice(*self.patient.noun)].lower(), self.text[self.patient.noun[1] :]
        if noun not in ("m", "f", *_ADJECTIVES):
            nouns = ("boy", "girl", self.nouns[2]) if noun in ("boy", "girl") else _ADULT_NOUNS
            return [noun if own == gender else new for own, new in zip(GENDERS, nouns, strict=True)]
        if _ROLE.match(rest):
            return _ADJECTIVES
        after = _matched(r"(?<=\A )[a-z]+(?![\w/])", rest)
        if after and after not in FUNCTION_WORDS and not re.search(rf"(?:[^su]s|ing|ly|ed|{_HAS_COME})$", after):
            raise Doubt(f"it is unclear whether {noun!r} is a noun before {after!r}")
        return (*_ADJECTIVES[:2], self.nouns[2]) if noun in _ADJECTIVES else self.nouns

    def _in_place_of(self, span: Span, nouns: Sequence[str] | None, nat: str) -> list[Edit]:
        """Shorthand such as "34F" and "F/68" is spelt out."""
        text, age, own = self.text, self.patient.age, self.text[slice(*span)]
        is_letter = own in ("M", "F")
        nouns = nouns or [_ADJECTIVES[own == "F"] if is_letter else own.lower()] * 3
        words = [_spaced(nat, noun).lstrip() for noun in nouns]
        is_first = own.istitle() and not (is_letter and age and age < span)
        comma = "," if is_letter and re.match(r" [A-Z]{3,}\b(?<!BIB)(?<!BIBA)", text[span[1] :]) else ""
        edits = [Edit(*span, [(word[0].upper() + word[1:] if is_first else word) + comma for word in words])]
        if is_letter and age and age > span:
            edits.append(_same((span[1], age[0]), ", "))
        elif is_letter and age and " " not in (unit := text[age[1] : span[0]].strip(" ,")):
            edits.append(_same((age[1], span[0]), "-year-old " if not unit else f"{text[age[1] : span[0]].rstrip()} "))
        return edits


def _spaced(*words: str) -> str:
    return "".join(f" {word}" for word in words if word)


def _same(span: Span, text: str) -> Edit:
    return Edit(*span, [text] * len(GENDERS))


def _is_stilted(text: str, edits: Sequence[Edit], gender: int) -> bool:
    """Whether nouns in place of pronouns would crowd a sentence, as in "The patient says that the patient's had"."""
    nouns = [edit for edit in edits if edit.texts[gender].lower().startswith("the ")]
    nouns = sorted((edit for edit in nouns if text[edit.start : edit.end].isalpha()), key=lambda edit: edit.start)
    spans = [text[first.start : third.start] for first, third in zip(nouns, nouns[2:], strict=False)]
    spans += [
        text[first.start : second.start]
        for first, second in pairwise(nouns)
        if first.texts[gender].lower() == second.texts[gender] and second.start - first.end < _CLOSE
    ]
    is_contracted = any(text.startswith(("'", "’"), edit.end) for edit in nouns)
    return is_contracted or any(not re.search(r"[.?!;]\W*\s", span) for span in spans)


def _matched(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[0] if found else ""


def _edited(text: str, edits: Sequence[Edit], gender: int) -> str:
    parts, position = [], 0
    for edit in edits:
        parts += [text[position : edit.start], edit.texts[gender]]
        position = edit.end
    return "".join((*parts, text[position:]))
