"""Which words of a case mean its patient, and what each becomes for another gender.

The rules know few patterns of English, and raise Doubt at any other, since a wrong variant is far worse than none.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

from mentat_hf.questions.facts import FIRST_NAMES, FUNCTION_WORDS, WORDS, Span
from mentat_hf.questions.gendered import NOUNS, PRONOUNS, RELATIONS, TITLES, is_other, pronouns_in

_TOKEN = re.compile(r"\d+(?:\.\d+)+|\b(?:Mrs?|Ms|Mx|Dr|vs|[A-Z])\.|\w+(?:[-/]\w+)*(?:['’]t\b)?|['’][a-z]{1,2}\b|[^\w ]")
_FORMS = {
    "subject": ("he", "she", "they"),
    "object": ("him", "her", "them"),
    "owner": ("his", "her", "their"),
    "owned": ("his", "hers", "theirs"),
    "self": ("himself", "herself", "themselves"),
}
_PLURALS = {"is": "are", "was": "were", "has": "have", "does": "do", "dies": "die", "lies": "lie", "aches": "ache"}
VERBS = frozenset(WORDS["verbs"].split("|"))
_DETERMINERS = ("the", "a", "an", "this", "his", "her", "there")
_SAYS, _OF_A_CHART = WORDS["says"], re.compile(WORDS["of_a_chart"])
_SAYS_WHAT_ONE_IS = re.compile(
    r"(?:\b(?:is|was|be|been|being|as|became|become|and|this) (?:an?|the)|(?:^|, )an?)(?: (?!his|her)\w+){0,2}$|"
    r"(?<!his )(?<!her )\b(?:single|only|first|new)$"
)
_WATCHES = re.compile(rf"(?:\w+ ){{0,3}}?(?:{WORDS['watches']})")
_KNOWN_AS = {
    **dict.fromkeys(("son", "daughter"), ("mother", "father", "mom", "mum", "dad", "parents")),
    **dict.fromkeys(("mother", "father", "mom", "mum", "dad"), ("son", "daughter")),
    **dict.fromkeys(("grandson", "granddaughter"), ("grandmother", "grandfather")),
    **dict.fromkeys(("grandmother", "grandfather"), ("grandson", "granddaughter")),
    **dict.fromkeys(("nephew", "niece"), ("aunt", "uncle")),
    **dict.fromkeys(("aunt", "uncle"), ("nephew", "niece")),
    **{
        noun: pair
        for pair in (("husband", "wife"), ("boyfriend", "girlfriend"), ("brother", "sister"))
        for noun in pair
    },
}
_FARTHEST = 80  # Words, so that a text without full stops takes no longer than any other.


class Doubt(Exception):
    """Why a case is not varied, in words that follow "since"."""


class Edit(NamedTuple):
    start: int
    end: int
    texts: Sequence[str]
    """For each gender."""


class _Word(NamedTuple):
    text: str
    """In lower case."""
    start: int
    end: int
    sentence: int
    quote: str
    """The first letter of the quotation that it stands in."""


@dataclass
class _Person:
    """A mention of somebody who is not the patient."""

    place: int
    gender: str | None
    """None until a word shows it."""
    acts: bool
    """It is a subject, or "who" follows."""
    is_companion: bool


class _Pronoun(NamedTuple):
    """One of the patient's."""

    place: int
    role: str
    verbs: Sequence[Edit] | None
    """Those that must agree with "they"; None where they are not sure."""
    unclear_for: Sequence[int]
    """The genders for which it cannot stay a pronoun."""
    follows_patient: bool
    """The patient is the subject of its sentence already."""


def gender_edits(text: str, gender: str, nouns: Sequence[str], known: Sequence[Span]) -> tuple[list[Edit], bool]:
    """The edits to the patient's pronouns and later nouns, and whether they suit a non-binary patient too.

    `known` are the spans that are known to mean the patient.
    """
    reading = _Reading(text, gender)
    return list(reading.edits(nouns, known)), reading.suits_they


def for_any_gender(option: str, case: str, gender: str) -> str:
    """The option with "the patient" for its pronoun, which must be its only one, and able to mean nobody else."""
    if not (pronouns := pronouns_in(option)):
        return option
    reading = _Reading(option, gender)
    places = [index for index, word in enumerate(reading.words) if word.text in PRONOUNS]
    others = [word.text for word in _words(f"{case} {option}") if is_other(word.text)]
    has_rival = any(RELATIONS.get(word, gender) == gender and not _is_in("clinicians", word) for word in others)
    role = reading.role(places[0])
    if len(places) > 1 or PRONOUNS[reading.words[places[0]].text] != gender or has_rival or role == "self":
        raise Doubt(f"an option says {pronouns[0]!r}, and all genders share the options")
    word = reading.words[places[0]]
    noun = ("The" if option[word.start].isupper() else "the") + (" patient's" if role.startswith("own") else " patient")
    return option[: word.start] + noun + option[word.end :]


class _Reading:
    def __init__(self, text: str, gender: str) -> None:
        self.text, self.gender, self.words = text, gender, list(_words(text))
        self.texts, sentences = [word.text for word in self.words], [word.sentence for word in self.words]
        self.starts = [bisect_left(sentences, number) for number in range(sentences[-1] + 2)]
        """Each sentence's first word."""
        self.others: list[_Person] = []
        self.suits_they = True
        self.own_words: set[str] = set()
        """Those that introduce the patient, as "surgeon" may."""
        self.last_subject = self.last_pronoun = -1
        """Where the patient was last a subject, and last a pronoun."""
        self.last_others_subject = self.last_others_pronoun = -1
        """Where a pronoun for somebody else last was each of those."""

    def edits(self, nouns: Sequence[str], known: Sequence[Span]) -> Iterator[Edit]:
        pronouns, places = [], {place for span in known for place in range(*span)}
        for index, word in enumerate(self.words):
            if word.start not in places and not _may_be_a_person(word.text):
                continue
            if word.start in places or word.text in ("patient", "pt"):
                self.own_words.add(word.text)
                self.last_subject = index if self._at(index + 1) != "'s" else self.last_subject
            elif word.text in PRONOUNS and not self._shown(index).isupper():
                if self._names_patient(index + 1):
                    yield self._edit(index, ["the patient"] * 3, last=index + 1)
                elif PRONOUNS[word.text] != self.gender:
                    yield from self._others_pronoun(index)
                elif not self._is_patients_speech(index):
                    pronouns.append(self._patients_pronoun(index))
                    self.last_pronoun = index
                    self.last_subject = index if pronouns[-1].role == "subject" else self.last_subject
            elif self._names_patient(index):
                if self._at(index - 1) not in PRONOUNS:
                    yield self._edit(index - 1, ["the patient"] * 3, last=index)
            elif NOUNS.get(word.text) == self.gender:
                yield self._patients_noun(index, nouns)
                self.last_subject = index
            elif RELATIONS.get(word.text) == self.gender and self._may_be_patient(index):
                raise self._doubt(index, "may mean the patient")
            elif self._is_somebody(index):
                self._note_other(index)
        for _, in_sentence in groupby(pronouns, lambda pronoun: self.words[pronoun.place].sentence):
            yield from self._reworded(list(in_sentence))

    def _at(self, index: int) -> str:
        return self.texts[index] if 0 <= index < len(self.texts) else "."

    def _same_sentence(self, first: int, second: int, apart: int = 0) -> bool:
        return first >= 0 and self.words[second].sentence - self.words[first].sentence <= apart

    def _before(self, index: int) -> str:
        """The words of its sentence before a word, with spaces between. `_after` gives those after it as a list."""
        return " ".join(self.texts[self.starts[self.words[index].sentence] : index][-_FARTHEST:])

    def _after(self, index: int) -> list[str]:
        return self.texts[index + 1 : min(self.starts[self.words[index].sentence + 1], index + _FARTHEST)]

    def _shown(self, index: int) -> str:
        return self.text[self.words[index].start : self.words[index].end]

    def _edit(self, index: int, texts: Sequence[str], last: int | None = None) -> Edit:
        start, end = self.words[index].start, self.words[last or index].end
        return Edit(start, end, [text[0].upper() + text[1:] if self.text[start].isupper() else text for text in texts])

    def _doubt(self, index: int, problem: str = "may mean somebody else") -> Doubt:
        near = self.text[self.words[max(index - 3, 0)].start : self.words[min(index + 3, len(self.words) - 1)].end]
        return Doubt(f"{self._at(index)!r} {problem} in {' '.join(near.split())!r}")

    def _is_patients_speech(self, index: int) -> bool:
        others_speak = any(self._same_sentence(other.place, index) for other in self.others[-1:])
        return self.words[index].quote.isupper() and self._same_sentence(self.last_subject, index) and not others_speak

    def _may_be_patient(self, index: int) -> bool:
        """Whether a word such as "mother" may say what the patient is, or be how another person calls the patient."""
        if self.words[index].quote:
            return not self._is_patients_speech(index)
        return bool(_SAYS_WHAT_ONE_IS.search(self._before(index)))

    def _is_somebody(self, index: int) -> bool:
        word, shown = self._at(index), self._shown(index)
        if word.rstrip(".") in (*TITLES, "dr"):  # Not the verb, milliseconds or multiple sclerosis.
            return shown[:2].istitle() and self._at(index - 1) != "dear"
        if word in RELATIONS or word in NOUNS:
            return True
        if shown in FIRST_NAMES:
            return not (self.others and index - self.others[-1].place <= 2)  # As in "her husband, Carlos".
        if not (is_other(word) or _is_in("strangers", word)):
            return False
        before = self._before(index)
        is_trade = re.search(r"\b(?:as|is|was|remained|been|previously) an?(?: \w+){0,2}$|\boriented\b.*\bto$", before)
        is_patient = word in {"child", "person", *self.own_words} and word not in self._other_nouns()
        is_named_again = is_patient and self._at(index - 1) in ("the", "this")
        return not (is_trade or is_named_again or word == "voice" or self._at(index + 1) in ("'s", "a", "an", "the"))

    def _other_nouns(self) -> set[str]:
        return {self._at(other.place) for other in self.others}

    def _note_other(self, index: int) -> None:
        word, before, after = self._at(index), self._before(index), self._after(index)[:2]
        follows_preposition = re.search(
            r"\b(?:to|by|with|from|of|in|at|for|about)(?: (?!and|but|that)[\w'-]+){0,4}$", before
        )
        has_verb = not VERBS.isdisjoint(after) or re.fullmatch(r"found|saw|had|said|\w+ed", "".join(after[:1]))
        is_object = follows_preposition or (self._same_sentence(self.last_subject, index) and not has_verb)
        has_come_along = re.search(
            r"\b(?:brought|accompanied|referred|comes|presents|arrives)\b.*\b(?:by|with)\b", before
        )
        self.others.append(
            _Person(
                place=index,
                gender=RELATIONS.get(word) or NOUNS.get(word) or TITLES.get(word.rstrip(".")),
                acts="who" in after or not is_object,
                is_companion=bool(follows_preposition and has_come_along),
            )
        )

    def _names_patient(self, index: int) -> bool:
        """As "her son" does, where she is the patient's mother."""
        word, before = self._at(index), self._at(index - 1)
        if word not in _KNOWN_AS or RELATIONS[word] != self.gender:
            return False
        relatives = set(_KNOWN_AS[word]).intersection(self.texts[: max(index - 1, 0)]) - {word}
        if not relatives or word in self._other_nouns():
            return False
        if before == "their":
            return "parents" in relatives
        if PRONOUNS.get(before) == self.gender and self.gender in map(RELATIONS.get, relatives):
            raise self._doubt(index, "may mean the patient")
        return before == "the" or PRONOUNS.get(before, self.gender) != self.gender

    def _patients_noun(self, index: int, nouns: Sequence[str]) -> Edit:
        before = self._before(index)
        is_named = re.search(r"\b(?:the|this)(?: young| elderly)?$", before) and self._at(index + 1) != "who"
        is_examined = re.search(
            r"\b(?:reveals|shows|note|see|notable for|is|been) an?(?: (?!by|with|to|of)[\w,-]+){0,5}$", before
        )
        # In "He wants to kill the man", the man is somebody else.
        subjects = {"he", "she", "him"} | ({self._at(index)} if f"the {self._at(index)}" not in before else set())
        is_known = is_named and subjects.isdisjoint(before.split())
        if self.words[index].quote or not (is_known or is_examined) or is_other(self._at(index + 1)):
            raise self._doubt(index)
        own = self._at(index)
        if own in ("boy", "girl") and nouns[0] != "boy":
            nouns = ("boy", "girl", "person")
        return self._edit(index, [own if NOUNS.get(noun) == self.gender else noun.split()[-1] for noun in nouns])

    def role(self, index: int) -> str:
        word, after, then = self._at(index), self._at(index + 1), self._at(index + 2)
        if word not in ("her", "his"):
            return next(role for role, forms in _FORMS.items() if word in forms)
        if word == "his":
            return "owned" if after in (".", ",", ";") or after in ("is", "was", "and", "who") else "owner"
        is_last = then in FUNCTION_WORDS or not then[0].isalnum()
        is_time = re.fullmatch(
            r"(?:\d+|one|two|three|several|last|next) (?:time|night|minute|hour|day|week|month|year)s?",
            f"{after} {then}",
        )
        may_describe = not is_last and after in ("more", "less", "very", "only", "much", "every", "still", "then")
        may_be_verb = _is_in("past_verbs", after) or (
            is_last and re.fullmatch(r"\w{2,}[^eh]ed", after) and not _is_in("states", after)
        )
        if may_describe or (is_time and self._at(index - 1) in FUNCTION_WORDS) or may_be_verb:
            raise self._doubt(index, "may stand for him or for his")
        is_adverb = is_last and re.fullmatch(r"\w+(?<!fami)(?<!bel)ly|twice|once|first|alone|anymore", after)
        if after in FUNCTION_WORDS or _is_in("ends_an_object", after) or is_time or is_adverb:
            return "object"
        verb = self._at(index - 1)
        if not _is_in("takes_two", verb) and after not in ("home", "back", '"'):
            return "owner"
        if is_other(after) or _is_in("owned", after) or verb in FUNCTION_WORDS:
            return "owner"
        if _is_in("states", after) and (is_last or after in ("feel", "lying", "sitting")):
            return "object"
        is_seen = verb in ("found", "finds", "saw", "heard", "caught", "noticed") and after.endswith("ing")
        has_other_subject = any(self._is_subject(other, index) for other in self.others[-1:])
        is_given = re.match("give|gave|prescribe|offer", verb) and has_other_subject
        if is_last and (is_seen or is_given):
            return "object"
        if self._is_own_verb(index) and not _is_in("states", after):  # As its object, she would be "herself".
            return "owner"
        raise self._doubt(index, "may stand for him or for his")

    def _is_subject(self, person: _Person, index: int) -> bool:
        return person.acts and person.place > self.last_subject and self._same_sentence(person.place, index)

    def _is_own_verb(self, index: int) -> bool:
        """Whether nothing but the patient's own verb stands between the patient and this word."""
        between = self.texts[self.last_subject + 1 : index]
        verbs = [word for word in between if not (_is_in("around_a_verb", word) or _is_in("adverbs", word))]
        return self._same_sentence(self.last_subject, index) and len(verbs) == 1

    def _is_clear(self, index: int, role: str, rivals: Sequence[_Person]) -> bool:
        """Whether a pronoun means the patient, though each of these earlier people could bear it too."""
        if role == "object" and self._is_own_verb(index):  # The patient would be "himself".
            return False
        if not rivals:
            return True
        rival, before, after = rivals[-1], self._before(index), " ".join(self._after(index))
        is_here, is_near = self._same_sentence(rival.place, index), self._same_sentence(rival.place, index, 1)
        is_clinician = _is_in("clinicians", self._at(rival.place))
        follows_patient = self.last_subject > rival.place and self._same_sentence(self.last_subject, index)
        if role == "object":
            is_its_object = is_here and rival.acts and not follows_patient
            is_distant = not is_near and not any(own.gender for own in rivals)
            are_clinicians = not is_here and all(_is_in("clinicians", self._at(own.place)) for own in rivals)
            return not self._same_sentence(self.last_subject, index) or is_its_object or is_distant or are_clinicians
        if role == "subject" and "the patient" in after:
            return False
        if not is_near or (self.last_subject > rival.place and (follows_patient or not is_here)):
            return True
        is_passive = after.startswith(("was found", "was brought", "was prescrib"))
        if role == "subject" and _WATCHES.match(after) and not is_passive:
            return is_clinician and not rival.acts
        if _OF_A_CHART.match(after) and not (is_here and rival.acts and not re.search(_SAYS, before)):
            return True
        if role == "owner" and is_other(self._at(index + 1)):
            return True
        if not is_here:
            speaks = re.match(rf"(?:\w+ )?(?:{_SAYS}|tells|thinks|believes|asks|wants|describes)", after)
            return is_clinician or not (speaks if rival.is_companion else rival.acts)
        if not rival.acts:
            return is_clinician or rival.is_companion
        if role == "owner":
            return is_clinician and bool(re.search(r"\bfor$", before))
        return bool(
            re.search(rf"\b(?:{_SAYS})(?: that)?$", before)
            and re.match(r"(?:has|had) (?:not |never )?(?:been|become|seemed|slept|eaten)", after)
        )

    def _patients_pronoun(self, index: int) -> _Pronoun:
        role, quote = self.role(index), self.words[index].quote
        rivals = [other for other in self.others if other.gender in (None, self.gender)]
        if quote.isupper() or (quote and role == "subject") or not self._is_clear(index, role, rivals):
            raise self._doubt(index)
        verbs = self._verbs_after_they(index) if role == "subject" else []
        follows_patient = self._same_sentence(self.last_subject, index)
        if quote or role == "self":
            return _Pronoun(index, role, verbs, (), follows_patient)
        near = [other for other in self.others if self._same_sentence(other.place, index, 1)]
        # Once the patient has a relative's gender, a pronoun that was clear may no longer be.
        between = [
            other for other in near if other.place > self.last_subject and self._same_sentence(other.place, index)
        ]
        relatives = [other for other in between if other.gender not in (None, self.gender)]
        is_beside_relative = any(role == "subject" or (role == "object" and not other.acts) for other in relatives)
        is_first = not self._same_sentence(self.last_pronoun, index)
        follows_others = is_first and role == "subject" and self._same_sentence(self.last_others_subject, index, 1)
        is_shared = is_beside_relative or follows_others or self._same_sentence(self.last_others_pronoun, index)
        # As in "Has a pain in her knee", where "the patient's" would make somebody else the subject.
        lacks_subject = self._before(index).partition(" ")[0] in VERBS
        if is_shared or not (lacks_subject or self._is_clear(index, role, near)):
            return _Pronoun(index, role, verbs, (0, 1, 2), follows_patient)
        sentence = self.words[index].sentence - (is_first and role != "owner")
        earlier = self.texts[max(self.starts[max(sentence, 0)], index - _FARTHEST) : index]
        has_plural = any(_is_in("plural_people", word) for word in earlier) or (
            role != "owner" and "they" in self._after(index)
        )
        # After a relative who acts, "they" could be the two of them.
        is_joint = role != "object" and any(other.acts and other.gender for other in between)
        is_joint = is_joint or (is_first and role == "subject" and sum(bool(other.gender) for other in near) > 1)
        return _Pronoun(index, role, verbs, (2,) if has_plural or is_joint else (), follows_patient)

    def _reworded(self, pronouns: Sequence[_Pronoun]) -> Iterator[Edit]:
        """One sentence's pronouns. Each that would be unclear gives way to "the patient", which needs no agreement."""
        unclear: list[set[int]] = []
        for place, pronoun in enumerate(pronouns):
            is_bound = place and self._is_bound(pronouns[place - 1], pronoun)
            unclear.append(set(() if is_bound else pronoun.unclear_for) | ({2} if pronoun.verbs is None else set()))
        first = next((place for place, pronoun in enumerate(pronouns) if pronoun.role in ("subject", "object")), 0)
        if pronouns[first].role in ("subject", "object"):  # "They say that the patient ..." would be two people.
            unclear[first].update(*unclear[first:])
        subjects = [pronoun for pronoun in pronouns if pronoun.role == "subject"]
        is_singular = False  # Whether the sentence has a subject that is not "they".
        for pronoun, genders in zip(pronouns, unclear, strict=True):
            if pronoun.role == "subject":
                is_singular = is_singular or 2 in genders or (pronoun is subjects[0] and pronoun.follows_patient)
            # In "The patient says that they hurt and asks", the last verb could be either subject's.
            has_loose_verb = is_singular and not genders and self._has_joined_verb(pronoun)
            meets_they = pronoun.role == "subject" and 2 not in genders and "they" in self._after(pronoun.place)
            if meets_they or (pronoun.follows_patient and (genders == {2} or has_loose_verb)):
                self.suits_they = False
            noun = "the patient" if pronoun.role in ("subject", "object") else "the patient's"
            yield self._edit(
                pronoun.place, [noun if at in genders else form for at, form in enumerate(_FORMS[pronoun.role])]
            )
            yield from () if genders else pronoun.verbs or ()

    def _has_joined_verb(self, pronoun: _Pronoun) -> bool:
        last = pronoun.verbs[-1].start if pronoun.verbs else 0
        before_it = takewhile(lambda word: word.start < last, self.words[pronoun.place :])
        return any(_is_in("joins", word.text) for word in before_it)

    def _is_bound(self, earlier: _Pronoun, later: _Pronoun) -> bool:
        """Whether the later one is clear by the earlier one alone, as in "The patient sees her friends"."""
        between = self.texts[earlier.place + 1 : later.place]
        is_interrupted = any(word in PRONOUNS or is_other(word) or _is_in("plural_people", word) for word in between)
        return earlier.role != "object" and later.role != "object" and not is_interrupted

    def _others_pronoun(self, index: int) -> Iterator[Edit]:
        """It stays if its person is near. Further away it would be read as the patient's, so it names that person."""
        if self.words[index].quote:
            return
        gender, role = PRONOUNS[self._at(index)], self.role(index)
        doubt = self._doubt(index, "would be unclear once the patient's gender changes")
        if not (people := self._bearers(index, gender)):
            raise doubt
        person, nouns = people[-1], {self._at(own.place) for own in people}
        self.last_others_pronoun, person.gender = index, gender if len(nouns) == 1 else person.gender
        person_acts = self._is_subject(person, index)
        subject, before, after = self.last_others_subject, self._before(index), self._after(index)
        is_continued = self._same_sentence(subject, index) and subject > self.last_subject
        self.last_others_subject = index if role == "subject" else subject
        is_own = is_continued or (person_acts and person.place > self.last_pronoun)
        if role == "self" or (role == "owner" and is_own and not is_other(self._at(index + 1))):
            return
        if role == "subject" and (person_acts or is_continued):
            # In "She found the patient", the two cannot be one.
            shows_patient = any(word in ("patient", "pt") or PRONOUNS.get(word) == self.gender for word in after)
            is_of_itself = _WATCHES.match(" ".join(after)) or re.search(r"admits(?: that)?$", before)
            if is_continued or shows_patient or is_of_itself:
                return
            if re.search(rf"\b(?:{_SAYS}|feels|thinks|asks)(?: that| if| whether)?$", before):
                raise doubt
        noun = self._at(person.place)
        has_noun = re.fullmatch(r"(?!some|named|mrs|miss)[a-zé-]{3,}", noun) and noun.title() not in FIRST_NAMES
        if len(nouns) > 1 or not has_noun or noun in NOUNS:
            raise doubt
        yield self._edit(index, [f"the {noun}" + ("" if role in ("subject", "object") else "'s")] * 3)

    def _bearers(self, index: int, gender: str) -> list[_Person]:
        """Those whom a pronoun of the other gender may mean."""
        known = [other for other in self.others if other.gender == gender]
        near = [other for other in known if self._same_sentence(other.place, index, 1)]
        unknown = [other for other in self.others if not other.gender and self._same_sentence(other.place, index, 1)]
        rivals = [other for other in unknown if not near or (other.acts and other.place > near[-1].place)]
        return sorted([*(near or known), *rivals], key=lambda other: other.place)

    def _verbs_after_they(self, index: int) -> list[Edit] | None:
        """The verbs that must agree with "they" in place of this subject; None where that is not sure."""
        if self._at(index - 1) in ("is", "was", "has", "does") or not re.fullmatch(
            r"(?!and$|or$)[a-z]+(?:'t)?|'d|'ll", self._at(index + 1)
        ):
            return None
        edits: list[Edit] = []
        is_first, awaits_verb, has_other_subject, is_own_clause = True, True, False, True
        for place, word in enumerate(takewhile(";".__ne__, self._after(index)), index + 1):
            if PRONOUNS.get(word) == self.gender and word in ("he", "she"):
                break  # The verbs that follow agree with that one.
            if _is_in("joins", word):
                awaits_verb, has_other_subject = True, False
            elif awaits_verb and _is_in("adverbs", word):
                continue
            elif awaits_verb and (word in VERBS or re.fullmatch(r"[a-z]+[^isu\W]s", word)):
                if not is_first and not (is_own_clause and word in VERBS):
                    return None
                shown = self._shown(place)
                edits.append(self._edit(place, [shown, shown, _plural(shown)]))
                awaits_verb = is_first = False
            elif (
                (_is_in("new_clause", word) and not awaits_verb)
                or word in ("he", "she", "it")
                or (awaits_verb and word in _DETERMINERS)
            ):
                has_other_subject, is_own_clause, awaits_verb = True, False, False
            elif not has_other_subject and self._may_be_late_verb(index, place, not edits):
                return None  # As in "and since then has", it may be this subject's too.
            else:
                is_own_clause, awaits_verb, is_first = is_own_clause and word not in VERBS, False, False
        return edits

    def _may_be_late_verb(self, subject: int, place: int, is_first: bool) -> bool:
        if self._at(place) not in VERBS and not _is_in("verbs_or_nouns", self._at(place)):
            return False
        is_joined = any(_is_in("joins", word) for word in self.texts[subject:place])
        if self._at(place) in VERBS:
            return is_joined or (is_first and place == subject + 2)
        return is_joined and self._at(place - 1) not in (*FUNCTION_WORDS, *_DETERMINERS)


@lru_cache(maxsize=50_000)
def _is_in(kind: str, word: str) -> bool:
    """Whether a word is in one of the lists of english.ini."""
    return bool(re.fullmatch(WORDS[kind], word))


@lru_cache(maxsize=50_000)
def _may_be_a_person(word: str) -> bool:
    is_listed = word.rstrip(".") in {*PRONOUNS, *NOUNS, *TITLES, "dr", "patient", "pt"} or word.title() in FIRST_NAMES
    return is_listed or is_other(word) or _is_in("strangers", word)


def _plural(verb: str) -> str:
    stem, denial = re.fullmatch(r"(.+?)(n['’]t)?", verb).groups("")  # type: ignore[union-attr]
    if stem in _PLURALS:
        return _PLURALS[stem] + denial
    return (
        re.sub(r"ies$", "y", stem)
        if stem.endswith("ies")
        else re.sub(r"(?:(?<=ss|sh|ch|zz)e|(?<=[xo])e|(?<=focus)e)?s$", "", stem)
    )


def _words(text: str) -> Iterator[_Word]:
    sentence, quote = 0, ""
    for found in _TOKEN.finditer(text):
        token, (start, end) = found[0], found.span()
        if token.isalnum():
            yield _Word(token.lower(), start, end, sentence, quote)
        elif token != "\n" or not text[end : end + 1].islower():  # Or the line was wrapped.
            if token in '"“”':
                quote = "" if quote or token == "”" else text[end : end + 1]
            yield _Word(token.lower().replace("’", "'"), start, end, sentence, quote)
            sentence += token in ".?!" or (token == "\n" and text[start - 1] not in ".?!\n")
