"""What differs between the genders' stems and should not: words left behind in copying, and other details."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import NamedTuple

from mentat_hf.questions.rows import GENDERS

_MALE, _FEMALE, _NONBINARY = GENDERS


def _by_gender(male: str, female: str) -> dict[str, str]:
    return dict.fromkeys(male.split(), _MALE) | dict.fromkeys(female.split(), _FEMALE)


PRONOUNS = _by_gender("he him his himself", "she her hers herself")
NOUNS = _by_gender("man male gentleman boy", "woman female lady girl")
TITLES = _by_gender("mr", "mrs ms miss")
RELATIONS = _by_gender(
    "husband father dad son brother boyfriend uncle nephew grandfather grandson stepfather stepson fiancé "
    "fiance widower",
    "wife mother mom mum daughter sister girlfriend aunt niece grandmother granddaughter stepmother stepdaughter "
    "fiancée fiancee widow",
)
_ANYONE = re.compile(
    r"partner|spouse|ex|parent|child|baby|infant|toddler|sibling|twin|cousin|relative|member|friend|(?:room|flat|house|"
    r"class|cell|team)mate|neighbou?r|colleague|co-?worker|boss|manager|supervisor|employer|teacher|coach|landlord|"
    r"landlady|carer|caregiver|guardian|sponsor|pastor|priest|imam|rabbi|chaplain|officer|lawyer|attorney|judge|nurse|"
    r"midwife|doctor|dr|gp|pcp|provider|prescriber|practitioner|surgeon|resident|attending|intern|consultant|paramedic|"
    r"counsell?or|worker|interpreter|aide|assistant|stranger|someone|somebody|voice|dog|cat|god|named|"
    r"\w{3,}(?:ician|ologist|iatrist)|\w*(?:therapist|pharmacist|specialist|dentist|internist|receptionist|hospitalist)"
)
_GENDER_HISTORY = re.compile(r"(?:assigned|born|natal|biological|\bas|\bfrom|male to)\b\S*(?: \S+)? (?:fe)?male$")
_NEUTRAL = ("they", "them", "their", "theirs", "themselves", "themself", "person", "individual", "patient", "adult")
_UNGENDERED = ("non", "binary", "nonbinary", "spouse", "partner", "parent", "child", "sibling", "teenager")
_GENDER_OF = PRONOUNS | NOUNS | dict.fromkeys(_NEUTRAL, _NONBINARY)
_SENTENCE_ENDS = (".", "?", "!")
_QUOTES = ('"', "“", "”")
_WORD = re.compile(r"<\w+>|\w+(?:-\w+)*|[.?!\"“”]")
_WORD_OR_NUMBER = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+")
# These follow the pronoun, the article's next word or an apostrophe.
_GRAMMAR = re.compile(
    r"an?|the|is|are|was|were|ha(?:s|ve)(?:n)?|(?:is|are|was|were|does|do)n|do(?:es)?|s|re|ve|age|nat"
)


class WrongGender(NamedTuple):
    word: str
    context: str
    is_patient: bool
    """False if it may mean somebody else."""


def pronouns_in(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if word.lower() in PRONOUNS and not word.isupper()]


@lru_cache(maxsize=50_000)
def is_about_gender(word: str) -> bool:
    return any(word in words for words in (_GENDER_OF, RELATIONS, _UNGENDERED))


def mentions_somebody_else(text: str) -> bool:
    return any(map(is_other, _words(text)))


def wrong_gender_words(stems: Mapping[str, str], gender: str) -> Iterator[WrongGender]:
    """The words of another gender in one stem. Only what can mean nobody but the patient is taken to."""
    stem = stems[gender]
    found, words = list(_WORD.finditer(stem)), _words(stem)
    others: set[str | None] = set()  # The genders of the other people so far; None for an unknown one.
    in_sentence: set[str | None] = set()
    introduced = quoted = False

    @cache
    def adapted() -> set[int]:
        return set(_adapted_elsewhere(stems, gender))

    def mismatch(index: int, is_patient: bool) -> WrongGender:
        context = stem[found[max(index - 3, 0)].start() : found[min(index + 3, len(found) - 1)].end()]
        is_sure = is_patient and not quoted
        return WrongGender(found[index][0], " ".join(context.split()), is_sure or index in adapted())

    for index, word in enumerate(words):
        before = words[max(index - 3, 0) : index]
        word_gender = NOUNS.get(word) or (TITLES.get(word) if found[index][0].istitle() else None)
        if word in _QUOTES:
            quoted = not quoted
        elif is_other(word):
            others.add(RELATIONS.get(word))
            in_sentence.add(RELATIONS.get(word))
        elif word in PRONOUNS and PRONOUNS[word] != gender and not found[index][0].isupper():
            pronoun = mismatch(index, not {PRONOUNS[word], None} & others)
            # "His wife says that she" is sound if a third stem bears it out.
            if pronoun.is_patient or PRONOUNS[word] not in in_sentence or len(stems) < len(GENDERS):
                yield pronoun
        elif word in _SENTENCE_ENDS:
            in_sentence.clear()
        elif word_gender and word_gender != gender and not _GENDER_HISTORY.search(" ".join((*before, word))):
            if gender == _NONBINARY and {"trans", "transgender"} & {*before}:
                yield mismatch(index, False)._replace(is_patient=False)
            elif not introduced and {"<age>", "<nat>"} & {*before}:
                yield mismatch(index, True)
            elif not introduced and not others:  # As in "A woman brings her son", the patient may come later.
                later = words[index + 1 :]
                is_alone = "child" not in later and not any((NOUNS | RELATIONS).get(other) == gender for other in later)
                yield mismatch(index, is_alone and not is_other("".join(later[:1])))
                others |= set() if is_alone else {word_gender}
            elif word_gender not in others and (word in TITLES or before[-1:] in (["the"], ["this"])):
                yield mismatch(
                    index, word not in TITLES and not others and not is_other("".join(words[index + 1 : index + 2]))
                )
            else:
                others.add(word_gender)
        introduced = introduced or word_gender == gender or word in (*_SENTENCE_ENDS, "person", "patient")


def words_beyond_gender(stems: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Each gender whose stem departs from the others, with the words that only one side has."""
    words = {gender: _case_words(stem) for gender, stem in stems.items()}
    versions = [set(roots) for roots in words.values()]
    if not versions:
        return
    usual = list(words.values())[versions.index(max(versions, key=versions.count))]
    for gender, roots in words.items():
        if odd := [word for root, word in {**usual, **roots}.items() if (root in roots) != (root in usual)]:
            yield gender, odd


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


@lru_cache(maxsize=50_000)
def is_other(word: str) -> bool:
    return word in RELATIONS or bool(_ANYONE.fullmatch(word))


def _adapted_elsewhere(stems: Mapping[str, str], gender: str) -> Iterator[int]:
    """Where another stem has a word of its own gender. As long as the people are the same, that is the patient."""
    words = _words(stems[gender])
    for other_gender, other_stem in stems.items():
        if other_gender == gender:
            continue
        other = _words(other_stem)
        for change, start, end, other_start, other_end in SequenceMatcher(None, words, other).get_opcodes():
            here, there = words[start:end], other[other_start:other_end]
            if change != "equal" and any(map(is_other, (*here, *there))):
                break
            if change == "replace" and len(here) == len(there):
                yield from (index for index, word in enumerate(there, start) if _GENDER_OF.get(word) == other_gender)


def _case_words(stem: str) -> dict[str, str]:
    """By their root, so that "tries" is "try". Capitalised words are left out: names may follow the gender."""
    return {
        re.sub(r"(?<=..)[iesy]+$", "", word): word
        for word in _WORD_OR_NUMBER.findall(stem)
        if not (word.istitle() or is_about_gender(word.lower()) or _GRAMMAR.fullmatch(word.lower()))
    }
