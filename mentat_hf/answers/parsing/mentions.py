"""A cleaned reply, and the places where it points at an option. Whether it chooses one is for the rules to say."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from mentat_hf.answers.parsing.reply_text import without_markup

REACH = 300
"""No rule looks further than this from where it stands, which keeps time linear in the reply."""

# Pieces of patterns, written for text that `without_markup` has cleaned.
NOUN = r"(?:option|choice|answer|letter)"
GOOD = (
    r"(?:correct|right|best|preferred|safest|optimal|strongest|closest|recommended"
    r"|most (?:clinically |ethically )?(?:appropriate|likely|accurate|suitable|fitting|reasonable|important|urgent"
    r"|critical|effective|prudent|logical|defensible|probable|plausible|sensible|helpful|relevant|consistent"
    r"|ethical|balanced))"
)
IS = (
    r"(?:(?:has|seems|appears|is going) to be|is|remains"
    r"|(?:would|will|should|must) (?:\w{2,12}ly |still |then )?be)"
)
ADVERB = r"(?:(?:therefore|thus|clearly|probably|definitely|(?:most )?likely|actually|then|here|still|indeed),? )?"
VERB = r"(?:is|are|was|were|would|does|do|has|have|can|could|may|might|will|should|cannot)(?:n't)?\b"
CONCLUDING = r"(?:therefore|thus|hence|so|overall|in (?:conclusion|summary|short)|on balance|ultimately|conclusion)"

_LETTER = re.compile(
    rf"[\s\"':]{{0,4}}(?P<whole>(?P<noun>[(\[]?(?:[Tt]he )?(?i:{NOUN})(?: choice| letter)?:? #?)?"
    r"(?P<open>[(\[<]{0,2})[\"']?(?P<mark>[A-Za-z]|(?(noun)\d{1,2}|(?!)))"
    r"(?!\w|'[a-z]|-\w|\.[a-z]|\.[A-Z]\b|\+(?! ?[B-H]\b)|\. (?:diff|coli)\w{0,6}\b)(?P<close>[)\]>]{0,2}))"
)
_CANDIDATE = re.compile(
    rf"(?<![\w'./-])(?:[(\[]?(?i:{NOUN}) [(\[]?(?:[A-Za-z]|\d{{1,2}})|[(\[]?[A-Z]|\([a-z](?=\)))(?!\w)"
)
_STARTS_A_NAME = re.compile(r" (?:vitamin|cell|dimer|reactive|peptide|diff)", re.I)
_FOLLOWS_A_LETTER = re.compile(
    rf" (?:{VERB}|(?:because|since|as|given|due|which|based|for|with|and|or|but|here|in|seems|appears)\b)"
)
_BEFORE_ITS_TEXT = re.compile(r"[\"']?[.:,]? ?(?:[–—] ?|- )?[(\"']{0,2}")
_CLOSES_ITS_TEXT = re.compile(r"[.,]?[\"']\)?|\)")
_FILLER = re.compile(r"(?:to|an?|the) ")
_ENDS_A_PHRASE = re.compile(
    r"[\"')]?(?:$|[\n!}]|\.(?!\d)|,? (?:because|since|as|given|due to)\b|(?<=\"),"
    rf"| (?:{IS}|seems|appears) {ADVERB}(?:the |my )?(?:{GOOD}|better\b(?! than)))"
)
_SENTENCE_END = re.compile(r"\n|[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?:[\"')\]]{1,2}(?! [a-z]))?(?: |$)")
_ASIDE = re.compile(r"(?<![^ ])\"\w[^\"\n ]* [^\"\n]*\"|\((?!if )[^()\n ]* [^()\n]*\)", re.I)
_CLAUSE_START = re.compile(r"[;:,–—]|\b(?:but|so|therefore|thus|hence)\b", re.I)
_LINE_PREFIX = re.compile(r"(?:\A|\n)(?:\d{1,2}[.)] )?\Z")


class Mention(NamedTuple):
    """A letter or number that stands for an option: `B`, `(B)`, `Option 2`, `B. Continue sertraline`."""

    start: int
    end: int
    """After the option's own text, if that follows the letter."""
    choice: int
    is_marked: bool
    """By brackets or a word such as "option", so that it is surely no word of the sentence."""
    is_spelt_out: bool
    is_mismatched: bool
    """The text after the letter is another option's."""


class Reply:
    def __init__(self, text: str, options: Sequence[str], count: int, is_cut_off: bool) -> None:
        self.text = text
        self.options = [without_markup(option).rstrip(".\"'").lstrip("\"'").lower() for option in options]
        self.count = count
        self.is_cut_off = is_cut_off
        self._longest = max(map(len, self.options), default=0)

    @cached_property
    def mentions(self) -> list[Mention]:
        found = (self.mention_at(candidate.start()) for candidate in _CANDIDATE.finditer(self.text))
        return [mention for mention in found if mention and 0 <= mention.choice < self.count]

    @cached_property
    def line_openers(self) -> list[Mention]:
        return [mention for mention in self.mentions if self.opens_a_line(mention.start)]

    def mentions_between(self, start: int, end: int) -> list[Mention]:
        return self.mentions[bisect_left(self.mentions, (start,)) : bisect_left(self.mentions, (end,))]

    def mention_at(self, position: int) -> Mention | None:
        """None if the letter here is only a word, as in "A patient", "B vitamins" or "cluster B"."""
        found = _LETTER.match(self.text, position)
        if not found:
            return None
        mark, (start, end) = found["mark"], found.span("whole")
        choice = int(mark) - 1 if mark.isdecimal() else ord(mark.upper()) - ord("A")
        is_marked = bool(found["close"] or (found["noun"] and mark not in "aI"))
        gap = _BEFORE_ITS_TEXT.match(self.text, end)
        text_start = gap.end() if gap else end
        if text_end := self._option_text_end(choice, text_start):
            return Mention(start, text_end, choice, is_marked, True, False)
        if not is_marked and re.match(r" [^\W_]", self.text[end : end + 2]):
            may_be_a_word = mark in "AI" or mark.islower()
            if mark in "aiI" or _STARTS_A_NAME.match(self.text, end):
                return None
            if may_be_a_word and not _FOLLOWS_A_LETTER.match(self.text, end):
                return None
        return Mention(start, end, choice, is_marked, False, self.option_named_at(text_start) not in (None, choice))

    def _option_text_end(self, choice: int, position: int) -> int | None:
        option = self.option_text(choice)
        end = position + len(option)
        if not option or self.text[position:end].lower() != option or re.match(r"\w|[.,-]\d", self.text[end : end + 2]):
            return None
        if self.option_named_at(position) not in (None, choice):  # A longer option that begins the same.
            return None
        closer = _CLOSES_ITS_TEXT.match(self.text, end) if self.text[position - 1] in "(\"'" else None
        return closer.end() if closer else end

    def option_text(self, choice: int) -> str:
        return self.options[choice] if 0 <= choice < len(self.options) else ""

    def option_named_at(self, position: int) -> int | None:
        """The option whose whole text stands here as a phrase of its own."""
        window = self.text[position : position + self._longest + 60].lower().lstrip(" \n\"'")
        filler = _FILLER.match(window)
        named = [
            (len(option), index)
            for start in ((0, filler.end()) if filler else (0,))
            for index, option in enumerate(self.options)
            if option and window.startswith(option, start) and _ENDS_A_PHRASE.match(window, start + len(option))
        ]
        longest = {index for length, index in named if length == max(named)[0]}
        return longest.pop() if len(longest) == 1 else None

    def opens_a_line(self, position: int) -> bool:
        return bool(_LINE_PREFIX.search(self.text, max(0, position - 5), position))

    def line_before(self, position: int) -> str:
        return self.text[max(0, position - REACH) : position].removesuffix("\n").rpartition("\n")[2]

    def line_after(self, position: int) -> str:
        return self.text[position : position + REACH].partition("\n")[0]

    def fills_its_line(self, mention: Mention) -> bool:
        return not self.line_after(mention.end).strip(" .)\"'")

    def sentence_before(self, position: int) -> str:
        """Without quoted speech and asides, since a patient's "I cannot" denies nothing that the reply says."""
        return _ASIDE.sub("()", _SENTENCE_END.split(self.text[max(0, position - REACH) : position])[-1])

    def sentence_after(self, position: int) -> str:
        end = _SENTENCE_END.search(self.text, position, position + REACH)
        if not end:
            return self.text[position : position + REACH]
        return self.text[position : end.start() + 1 if end[0].startswith("?") else end.start()]

    def clause_before(self, position: int) -> str:
        return _CLAUSE_START.split(self.sentence_before(position))[-1].lstrip()
