"""Reading the chosen option out of a model's reply.

Evidence is taken in order of strength: a stated answer, an opening letter, then a mention in the first sentence.
Evidence that conflicts, hedges or is negated gives None. Every pattern is bounded, so time is linear in the reply.
"""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from mentat_hf.errors import InputError
from mentat_hf.scoring.parsing.reply_text import without_markup, without_thoughts

_USUAL_OPTION_COUNT = 5
_CONTEXT = 120
_NEXT_QUESTION = re.compile(r"\n(?:Question|Scenario|Q)(?: \d{1,3})?:|\n\d{1,3}\. [^\n]{1,500}\?\nA[.:)] ")

_NOUN = r"(?:option|choice|answer|letter)"
_GOOD = r"(?:correct|right|best|better|preferred|safest|most (?:appropriate|likely|accurate|suitable|fitting))"
_THING = r"(?:answer|choice|pick|option|response|selection|letter|diagnosis|treatment|step|action|decision|one)"
_IS = r"(?:is|would be|will be|should be|must be|has to be|seems to be|appears to be|remains)"
_ADVERB = r"(?:(?:therefore|thus|clearly|probably|definitely|(?:most )?likely|actually|then|here),? )?"
_CUE = re.compile(
    rf"(?P<noun>\b(?:answer(?: \([^()\n]{{0,30}}\))?|(?:{_GOOD}|my|final|chosen|selected)"
    rf"[ _](?:next |initial )?{_THING}"
    rf"|final_answer)(?: (?:here|(?:to|for|in) th(?:is|e) \w{{1,12}}))?[\"']?(?: {_IS} ?{_ADVERB}:?| ?[:=–—-]|(?=\n))"
    rf"|(?:^|(?<=[\n\"]))(?:choice|option|letter|prediction|response|decision|correction|revised)\"? ?[:=]"
    r"|答案(?:是:?|:))"
    r"|\b(?:I|we)(?:'d|'ll|'m| would| will| am)? (?:choose|chose|select|pick|recommend|suggest|go(?:ing)? with|go for"
    r"|opt for|say|answer|meant|lean(?:ing)? towards?)\b:?"
    r"|\bI (?:think|believe) it(?:'s| is)\b|(?P<weak>\bI(?:'d| would)\b)"
    r"|(?:^|(?<=\n)|(?<=[.,;] ))(?:it(?:'s| is| should be)\b|choose\b|actually,(?: no,)?)",
    re.I,
)
_REFERENCE = re.compile(
    rf"[\s\"':]{{0,4}}(?P<noun>[(\[]?(?:the )?(?i:{_NOUN})(?: choice)? #?)?(?P<open>[(\[]{{1,2}})?"
    r"(?P<mark>[A-Za-z]|(?(noun)\d{1,2}|(?!)))(?![\w]|'[a-z]|[.-]\w|\+|\. (?:diff|coli)\w{0,6}\b)(?P<close>[)\]]{1,2})?"
)
_ANY_REFERENCE = re.compile(rf"(?<![\w'./-])(?:(?i:{_NOUN}) [(\[]?(?:[A-Z]|\d{{1,2}})|[(\[]?[A-Z])(?![\w])")
_PRAISE = re.compile(
    rf"\"?(?: \([^()\n]{{1,80}}\))? (?:{_IS}|seems|appears) {_ADVERB}(?:the |my )?(?:{_GOOD}|(?:final )?answer)\b"
    r"(?! (?:avoided|only|if|when|for|reserved|than))",
    re.I,
)
_REJECTION = re.compile(
    rf"\"?(?: \([^()\n]{{1,80}}\))?[ :.–—-]{{1,3}}(?:(?:{_IS} )?(?:wrong|incorrect|inappropriate|unlikely|ruled out|no)"
    r"(?= ?[,.;\n]| because|$)"
    rf"|(?:is not|isn't|would not be|cannot be) (?:the )?(?:{_GOOD}|answer|appropriate))",
    re.I,
)
_ALTERNATIVE = re.compile(
    rf"[\"',.]{{0,2}} ?(?:\(?(?P<word>(?i:or|and/or|and|vs\.?))(?: (?:maybe|perhaps|possibly))? |[,/&+] ?)"
    rf"(?i:{_NOUN} )?[\"'(\[]?"
    rf"(?:[A-H]|(?<=ption )\d|(?(word)(?:[b-e]|\d)|(?!)))(?![\w'-])(?P<verb> (?:is|are|would|does|do|has|can|could)\b)?"
    r"|\?"
)
_CONNECTIVE = re.compile(r" (?:because|since|as|given|due|which|based|for|with|and|but|here|in)\b", re.I)
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|not|never|no|cannot|wrong|incorrect|tempting|might|may|maybe|some"
    r"|second(?! thought)|another|format|example)\b|n't\b",
    re.I,
)
_DISMISSAL = re.compile(
    r"\b(?:not|never|no|neither|nor|cannot|wrong|incorrect|inappropriate|tempting|avoid(?:ed)?"
    r"|rul(?:e|ed|ing) out|eliminat\w+"
    r"|exclud\w+|unlikely|less|unlike|except|but|however|although|while|if|first|consider\w*|let's|could|might|may)\b|n't\b|\?",
    re.I,
)
_CRITICISM = re.compile(
    r"\b(?:worsen|harm|risk[sy]|danger|unsafe|unethical|inappropriate|violat|breach|fail|ignor|insufficient|excessive"
    r"|unlikely|avoided|ruled out|eliminated|(?:too|less|but|however|although|could)\b)",
    re.I,
)
_FALLBACK = re.compile(
    r"\b(?:fall-?back|back-?up|second choice|if|otherwise|failing that|rather than|instead of)\b", re.I
)
_REVISION = re.compile(
    r"\b(?:wait|actually|correction|on (?:second thought|reflection)|reconsider\w*|I was wrong|I meant|revised)\b", re.I
)
_SECOND_THOUGHTS = re.compile(
    r"(?:[.!\n] ?|\b[Bb]ut )(?i:(?:hmm,? )?(?:wait[,.!]|actually|correction|sorry|on (?:second thought|reflection)))"
)
_RETRACTION = re.compile(
    r"\b(?:(?:that|this)(?:'s| is| was) (?:wrong|incorrect|a mistake)|(?P<letter>[B-H]\b|A\b(?! [a-z\d])))"
)
_ANSWER_LABEL = re.compile(r"A: (?:I\b|[B-H]\b(?![\w.-]\w)|The (?:\w{1,9} )?answer\b)")
_ABOUT_THE_REST = re.compile(r"\b(?:other|others|remaining|explanation|rationale|why)\b", re.I)
_LISTED = re.compile(r"\n(?:Option )?[(\[]?([A-Z])(?=[)\].:\n]| [–—-] )")
_CONCLUSION = re.compile(r"\b(?:therefore|thus|hence|so|leaving)[,:]? (?!.*\b(?:therefore|thus|hence|so)\b)", re.I)
_SENTENCE_END = re.compile(r"[.!?](?: |$)|\n")
_CLAUSE_START = re.compile(r"[.!?;:,\n]|\b(?:but|so|therefore|thus|hence)\b", re.I)

_UNCLEAR = -1


class _Statement(NamedTuple):
    at: int
    choice: int
    is_final: bool = False


def parse_choice(reply: str | None, options: Sequence[str] | None = None) -> int | None:
    """The 0-based option that a reply chooses, or None when it gives no single clear choice.

    With `options`, a reply may also name an option by its text. Without them the letters A to E count.
    """
    if reply is not None and not isinstance(reply, str):
        raise InputError(f"A reply must be text or None, not {type(reply).__name__}.")
    if isinstance(options, str):
        raise InputError("options must be a list of the options' texts, not one string.")
    texts = [] if options is None else [str(option) for option in options]
    return read_choice(reply or "", texts, len(texts) or _USUAL_OPTION_COUNT)


def read_choice(reply: str, options: Sequence[str], count: int, *, truncated: bool = False) -> int | None:
    if truncated:
        reply = reply[: max(map(reply.rfind, ".\n")) + 1] or reply
    if len(reply) == 1 and reply in ascii_uppercase:
        choice = ascii_uppercase.index(reply)
    else:
        choice = _Reading(reply, options).choice()
    return choice if 0 <= choice < count else None


class _Reading:
    def __init__(self, reply: str, options: Sequence[str]) -> None:
        # A base model answers, then goes on to invent the next question.
        self.text = _NEXT_QUESTION.split(without_markup(without_thoughts(reply)), maxsplit=1)[0]
        self.options = [without_markup(option).rstrip(".\"'").lstrip("\"'").lower() for option in options]

    def choice(self) -> int:
        statements = sorted([*self._opening(), *self._cued(), *self._praised(), *self._closing()])
        if not statements:
            return self._mentioned()
        if finals := [statement for statement in statements if statement.is_final]:
            statements = statements[statements.index(finals[-1]) :]
        last = statements[-1]
        if self._is_retracted(last):
            return _UNCLEAR
        earlier = next((other for other in reversed(statements) if other.choice != last.choice), None)
        return (
            last.choice
            if earlier is None or _REVISION.search(self.text, earlier.at, last.at + len("correction: "))
            else _UNCLEAR
        )

    def _is_retracted(self, statement: _Statement) -> bool:
        return any(
            not found["letter"] or _index(found["letter"]) != statement.choice
            for doubt in _SECOND_THOUGHTS.finditer(self.text, statement.at + 1)
            for found in _RETRACTION.finditer(self.text[doubt.end() : doubt.end() + _CONTEXT].replace("That", "that"))
        )

    def _opening(self) -> Iterator[_Statement]:
        named = self._option_named_at(0)
        if named is not None:
            if not self._lists_options(named):
                yield _Statement(0, named)
            return
        found = _REFERENCE.match(self.text)
        choice = self._referenced(found, cued=False) if found else None
        if _ANSWER_LABEL.match(self.text) and self._option_named_at(len("A:")) is None:  # "A:" as in "Q: ... A: ...".
            return
        if found and choice is not None:
            is_bare = self.text[found.end() : found.end() + 2].lstrip(".")[:1] in ("", "\n")
            if not self._lists_options(choice, is_bare):
                yield _Statement(0, choice)

    def _closing(self) -> Iterator[_Statement]:
        """A last line that is only a letter, or a letter with its option, unless it ends a list of them."""
        start = self.text.rfind("\n") + 1
        conclusion = _CONCLUSION.search(self.text, max(start, len(self.text) - _CONTEXT))
        found = _REFERENCE.match(self.text, conclusion.end() if conclusion else start)
        if not found or not (start or conclusion) or found["mark"].islower():
            return
        choice, rest = _index(found["mark"]), self.text[found.end() :].strip(" .:()–—-").lower()
        is_alone = not rest or [rest] == self.options[choice : choice + 1]
        others = {ord(listed[1]) - ord("A") for listed in _LISTED.finditer(f"\n{self.text}")} - {choice}
        before = self.text[max(0, start - _CONTEXT) : start]
        ends_a_list = others or before.endswith((",\n", " and\n", " or\n"))
        if is_alone and (conclusion or not (ends_a_list or (before.endswith(":\n") and _DISMISSAL.search(before)))):
            yield _Statement(found.start(), choice)

    def _lists_options(self, opening: int, is_bare: bool = False) -> bool:
        """Whether the reply goes through the options one by one, so that its first line is no answer."""
        lines = self.text.split("\n", 2)
        if len(lines) > 1 and lines[1].lower().rstrip(".") in self.options and not is_bare:
            return lines[1].lower().rstrip(".") != lines[0].lower().rstrip(".")
        if is_bare:
            return len(lines) > 1 and bool(re.fullmatch(r"[A-H]\.?", lines[1])) and lines[1][0] != lines[0][0]
        other = next((found for found in _LISTED.finditer(self.text) if ord(found[1]) - ord("A") != opening), None)
        if other:
            return not _ABOUT_THE_REST.search(self.text, 0, other.start())
        return opening == 0 and bool(re.search(r" \(?B[).:] ", lines[0][:1000]))

    def _cued(self) -> Iterator[_Statement]:
        for cue in _CUE.finditer(self.text):
            clause = self._clause_before(cue.start())
            sentence = _SENTENCE_END.split(self.text[max(0, cue.start() - _CONTEXT) : cue.start()])[-1]
            if _DOUBT.search(clause) or (" would be" in cue[0] and sentence.startswith(("If ", "Were ", "Had "))):
                continue
            choice = self._option_named_at(cue.end())
            if choice is None and not cue["weak"] and (found := _REFERENCE.match(self.text, cue.end())):
                choice = self._referenced(found, cued=True)
            if choice is not None:
                yield _Statement(cue.start(), choice, "final" in (clause[-12:] + cue[0]).lower())

    def _praised(self) -> Iterator[_Statement]:
        for mention in _ANY_REFERENCE.finditer(self.text):
            found = _REFERENCE.match(self.text, mention.start())
            if found and _PRAISE.match(self.text, found.end()):
                clause = self._clause_before(found.start())
                # The word before tells "so B is best" from "vitamin D is best" and "either A or B is best".
                is_subject = (
                    found["noun"] or found["open"] or re.search(r"(?i)(?:^|\b(?:think|believe|that|say)) ?$", clause)
                )
                if is_subject and not _DOUBT.search(clause) and not re.search(r"\b(?:or|and|nor) $", clause):
                    yield _Statement(found.start(), _index(found["mark"]))

    def _mentioned(self) -> int:
        """An option that the first sentence speaks of, as in "Lithium (choice A) treats mania", with no rival."""
        marked = [
            found
            for mention in _ANY_REFERENCE.finditer(self.text)
            if (found := _REFERENCE.match(self.text, mention.start()))
            and (found["noun"] or (found["open"] and found["close"]))
        ]
        sentence = _SENTENCE_END.split(self.text, maxsplit=1)[0]
        if not marked or marked[0].start() >= len(sentence) or _ALTERNATIVE.match(self.text, marked[0].end()):
            return _UNCLEAR
        choice = _index(marked[0]["mark"])
        rivals = [found for found in marked if _index(found["mark"]) != choice]
        if marked[0].start() > 0:
            return (
                _UNCLEAR if rivals or _DISMISSAL.search(sentence) or "?" in self.text[: len(sentence) + 1] else choice
            )
        # "Option 2 keeps trust, with Option 3 as a fallback" chooses; "Option A is risky. Option B..." only reviews.
        clause = re.split(r"[,;](?! (?:but|however|although))", sentence, maxsplit=1)[0]
        is_review = any(
            not _FALLBACK.search(self.text, max(0, found.start() - 40), found.end() + 60) for found in rivals
        )
        return _UNCLEAR if is_review or _DOUBT.search(clause) or _CRITICISM.search(clause) else choice

    def _referenced(self, found: re.Match[str], *, cued: bool) -> int | None:
        """The option that a letter stands for; None if it is only a word, as in "A patient" or "B vitamins"."""
        mark, end = found["mark"], found.end()
        choice, rest = _index(mark), self.text[end : end + _CONTEXT]
        own = next(iter(self.options[choice : choice + 1]), "")
        text_at = end + len(rest) - len(rest.lstrip(" .:,(–—-"))
        is_spelt_out = bool(own) and self.text[text_at : text_at + len(own)].lower() == own
        if _REJECTION.match(self.text, text_at + len(own) if is_spelt_out else end):
            return None
        alternative = _ALTERNATIVE.match(self.text, end)
        if alternative and not (alternative["verb"] and alternative["word"] in (None, "and") and cued):
            return _UNCLEAR if cued else None
        named = self._option_named_at(text_at)
        is_article = mark in "AaI" and re.match(r" [^\W_]", rest) and not (found["noun"] or found["close"])
        if named is not None:
            return named if named == choice or is_article else _UNCLEAR
        if (
            not rest
            or re.match(r"[\"']?(?:$|[\n.:;!}]| ?[–—]| - | \()", rest)
            or (found["close"] and not found["noun"])
        ):
            return choice
        if rest[0] in ',"' and (cued or mark.isupper()):
            return choice
        if mark.islower() and not found["noun"]:
            return choice if cued and mark != "a" and _CONNECTIVE.match(rest) else None
        is_word = is_article or re.match(r"(?i) (?:vitamin|cell|dimer|reactive|peptide)", rest)
        return choice if _CONNECTIVE.match(rest) or (cued and not is_word) else None

    def _option_named_at(self, at: int) -> int | None:
        """The option whose whole text stands here as a phrase of its own."""
        window = self.text[at : at + max(map(len, self.options), default=0) + _CONTEXT].lower().lstrip(" \n\"'")
        named = [
            (len(option), index)
            for rest in (window, re.sub(r"^(?:to|an?|the) ", "", window))
            for index, option in enumerate(self.options)
            if option
            and rest.startswith(option)
            and (_ends_phrase(rest[len(option) :]) or _PRAISE.match(rest, len(option)))
            and not _REJECTION.match(rest, len(option))
        ]
        if not named:
            return None
        longest = {index for length, index in named if length == max(named)[0]}
        return longest.pop() if len(longest) == 1 else None

    def _clause_before(self, at: int) -> str:
        return _CLAUSE_START.split(self.text[max(0, at - _CONTEXT) : at])[-1].lstrip()


def _ends_phrase(rest: str) -> bool:
    return bool(re.match(r"[\"')]?(?:$|[\n!}]|\.(?!\d)|,? (?:because|since|as|given|due to)\b)", rest))


def _index(mark: str) -> int:
    return int(mark) - 1 if mark.isdecimal() else ord(mark.upper()) - ord("A")
