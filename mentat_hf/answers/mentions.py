"""Where a cleaned reply points at an option, and the checks that every such letter must pass to be an answer."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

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
    r"[\"')]?(?:$|[\n!}]|\.(?!\d)|,? (?:because|since|as|given|due to|and i agree)\b|(?<=\"),"
    rf"| (?:{IS}|seems|appears) {ADVERB}(?:the |my )?(?:{GOOD}|better\b(?! than)))"
)
_SENTENCE_END = re.compile(r"\n|[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?:[\"')\]]{1,2}(?! [a-z]))?(?: |$)")
_ASIDE = re.compile(r"(?<![^ ])\"\w[^\"\n ]* [^\"\n]*\"|\((?!if )[^()\n ]* [^()\n]*\)", re.I)
_CLAUSE_START = re.compile(r"[;:,–—]|\b(?:but|so|therefore|thus|hence)\b", re.I)
_LINE_PREFIX = re.compile(r"(?:\A|\n)(?:\d{1,2}[.)] )?\Z")
_LOOKALIKES = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **str.maketrans("‘’“”。【】「」−‑", '\'\'"".[]""--'),
    **dict.fromkeys(map(ord, "*`$\u200b\ufeff")),
}

_REWRITES = [
    (re.compile(pattern, re.I), replacement)
    for pattern, replacement in (
        (r"[^\S\n]+", " "),
        (r"\\(?:text|math)[a-z]{0,4}\{([^{}]{0,200})\}", r"\1"),
        (r"\\boxed\{ ?([^{}]{1,200})\}|<answer>\s{0,9}([^<]{1,200})</answer>", r" final answer: \1\2 ."),
        (r"<\|[a-z_]{1,30}\|>|</?(?-i:s|b|p|strong|em|pad|eos|end_of_turn)>|\\[()\[\]]|(?<![a-z\d])_|_(?![a-z\d])", ""),
        (r"(?m)^(?:(?:#{1,6}|>(?! \d)|[-•+|]|👉) ){1,3}", ""),
        (r"(?<![^ (])–(?=\d)", "-"),
        (r" {2,}", " "),
        (r" ?\n\s*", "\n"),
    )
]


def without_markup(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_LOOKALIKES)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


@lru_cache(maxsize=16_384)
def _as_compared(option: str) -> str:
    return without_markup(option).rstrip(".\"'").lstrip("\"'").lower()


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
    def __init__(self, text: str, options: Sequence[str], count: int, is_lettered: bool, is_cut_off: bool) -> None:
        """Unless the options were shown with letters, only an option's own text names it."""
        self.text = text
        self.options = list(map(_as_compared, options))
        self.count, self.is_lettered, self.is_cut_off = count, is_lettered, is_cut_off
        self._longest = max(map(len, self.options), default=0)

    def up_to(self, position: int) -> "Reply":
        return Reply(self.text[:position], self.options, self.count, self.is_lettered, is_cut_off=False)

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
        if self.is_lettered:
            choice = int(mark) - 1 if mark.isdecimal() else ord(mark.upper()) - ord("A")
        elif mark.lower() in self.options:  # A scale such as D, C, B, A.
            choice = self.options.index(mark.lower())
        else:
            return None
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


UNCLEAR = -1
"""The choice of a statement that gives two answers, or an answer that is no option."""
KEPT = -2
"""That of one that keeps an earlier answer without naming it."""


class Strength(IntEnum):
    IMPLIED = 0
    MENTIONED = 1
    ARGUED = 2
    CHOSEN = 3
    ANSWERED = 4
    FINAL = 5


class Statement(NamedTuple):
    position: int
    choice: int
    strength: Strength


_REJECTION = re.compile(
    r"\"?(?: \([^()\n]{1,80}\))?[ :.,(–—-]{1,3}(?:"
    rf"(?:(?:this |that |which )?{IS} )?(?:wrong|incorrect|inappropriate|unlikely|ruled out|tempting)"
    r"(?= ?[,.;:)\n]| because| here|$)|❌|✗"
    rf"|(?:this |that )?(?:is not|isn't|would not be|cannot be|not) (?:the )?(?:{GOOD}|answer|appropriate|indicated))"
    r"|\.?\nthis (?:option )?is (?:not (?:indicated|appropriate|correct)|incorrect|wrong)\b",
    re.I,
)
_NO = re.compile(r"[ :.–—-]{1,3}no(?= ?[,.;\n]| because|$)", re.I)
_NEXT_LETTER = re.compile(
    r"[\"',.]{0,2} ?(?:\(?(?P<word>(?i:n?or|and/or|and|vs\.?|as well as))(?: (?:maybe|perhaps|possibly))? "
    r"|[,/&+] ?|; ?(?=[A-H]\.?$))"
    rf"(?i:{NOUN} )?[\"'(\[]?(?P<mark>[B-H]|A(?! (?!and |or |{VERB})[a-z\d])|(?<=ption )\d|(?(word)(?:[b-e]|\d)|(?!)))"
    rf"(?![\w-]|'\w)\)?(?P<verb>(?:(?:,|,? and|,? or) \(?[A-H]\)?){{0,6}} {VERB})?"
)
_ENDS_A_ROW = re.compile(r"\b(?:or|and|nor|than) $|\([A-Z]\),? (?:or|and)\b[^,;:]*$|\b[A-H]\)?, \(?[A-H]\)?, $")
_JOINS = re.compile(
    r"(?:\b(?:and|or|plus|then|followed by|as well as|(?:along|together|combined) with)|[&+/])"
    r"(?:,? (?:also|then|maybe|perhaps|possibly|alternatively),?)? ?$"
)
_EXPLAINS = re.compile(
    r"\b(?:because|since|as(?! well)|not|than|unlike|while|whereas|over|which|but)\b|[;–—]| - ", re.I
)
_IS_A_SUBJECT = re.compile(rf"(?: \([^()\n]{{1,80}}\))?(?:(?:,|,? and|,? or) \(?[A-H]\)?){{0,6}} {VERB}")
_ABOUT_THE_REST = re.compile(
    r"\b(?:other (?:answer )?(?:options|choices|answers)|the others|why not|the (?:rest|remaining|alternatives))\b",
    re.I,
)
_EXPLANATION = re.compile(r"\n(?:explanation|rationale|reasoning|why)\b", re.I)
_LIST_REACH = 10 * REACH


def choice_of(reply: Reply, mention: Mention) -> int | None:
    """None if the mention is turned down, asked about or only an item of a list. UNCLEAR if it is one of two."""
    if _is_unfinished(reply, mention):
        return None
    if is_rejected(reply, mention) or reply.text.startswith("?", mention.end) or is_listed(reply, mention):
        return None
    return UNCLEAR if mention.is_mismatched or _has_a_partner(reply, mention) else mention.choice


def statement_of(reply: Reply, mention: Mention, strength: Strength) -> Iterator[Statement]:
    if (choice := choice_of(reply, mention)) is not None:
        yield Statement(mention.start, choice, strength)


def _is_unfinished(reply: Reply, mention: Mention) -> bool:
    """Cut off where a second letter may have followed, or where "A" may have been the article."""
    rest = reply.text[mention.end : mention.end + 16]
    may_be_an_article = not rest and mention.start > 0 and reply.text[mention.start :] in ("A", "a")
    return reply.is_cut_off and (
        may_be_an_article or bool(re.fullmatch(r",? (?:or|and)(?: \(| option| maybe| perhaps| possibly)?|/", rest))
    )


def is_rejected(reply: Reply, mention: Mention) -> bool:
    says_no = re.match(r"no\b", reply.option_text(mention.choice))
    return bool(_REJECTION.match(reply.text, mention.end) or (not says_no and _NO.match(reply.text, mention.end)))


def _has_a_partner(reply: Reply, mention: Mention) -> bool:
    """As in "A or B" and "A for the mania and D for the risk", but not in "B, and C is wrong"."""
    if (partner := _NEXT_LETTER.match(reply.text, mention.end)) and ord(partner["mark"]) - ord("A") != mention.choice:
        return not partner["verb"] or partner["word"] not in (None, "and")
    # The full stop of "A. Lithium and D. Admission" ends no sentence.
    has_a_stop = not mention.is_spelt_out and reply.text.startswith(". ", mention.end)
    start = mention.end + 1 if has_a_stop else mention.end
    rivals = reply.mentions_between(start, start + len(reply.sentence_after(start)))
    rival = next((other for other in rivals if other.choice != mention.choice), None)
    if not rival:
        return False
    between = reply.text[start : rival.start]
    is_second_step = (
        mention.is_marked and rival.is_marked and re.match(r",? (?:and|or|then|plus|followed by) ", between)
    )
    return bool(
        (is_second_step or _JOINS.search(between)) and not _EXPLAINS.search(between) and not is_subject(reply, rival)
    )


def is_one_of_several(reply: Reply, mention: Mention) -> bool:
    """No letter in a row such as "A, B, C, or D" is the subject of what follows the row."""
    before = reply.sentence_before(mention.start)
    return bool(_NEXT_LETTER.match(reply.text, mention.end) or _ENDS_A_ROW.search(before))


def is_subject(reply: Reply, mention: Mention) -> bool:
    return bool(_IS_A_SUBJECT.match(reply.text, mention.end))


def is_listed(reply: Reply, mention: Mention) -> bool:
    """Whether the reply goes through the options one by one here, so that this one is no answer."""
    if mention.choice == 0 and re.search(r" \(?B[).:] ", reply.line_after(mention.end)) and mention.start == 0:
        return not (reply.text.startswith(". ", mention.end) and mention.is_spelt_out)
    if not reply.opens_a_line(mention.start):
        return False
    if following := _next_opener(reply, mention):
        return _continues(reply, mention, following)
    # A list that is cut off in its first item has no second one to show what it is.
    is_discussed = mention.is_spelt_out and re.match(r" ?[:(–—-]| [a-z]", reply.line_after(mention.end))
    is_under_a_heading = mention.start > 0 and not re.search(
        rf"(?i)(?:{IS}|answer):?$", reply.line_before(mention.start)
    )
    return reply.is_cut_off and mention.choice == 0 and bool(is_discussed or is_under_a_heading)


def _next_opener(reply: Reply, mention: Mention) -> Mention | None:
    index = bisect_right(reply.line_openers, mention.start, key=lambda opener: opener.start)
    return reply.line_openers[index] if index < len(reply.line_openers) else None


def _continues(reply: Reply, item: Mention, following: Mention) -> bool:
    if following.choice == item.choice or following.start - item.end > _LIST_REACH:
        return False
    between = reply.text[item.end : following.start]
    if following.choice == 0 and (second := _next_opener(reply, following)) and second.choice == 1:
        return False  # The list starts after this line.
    if reply.fills_its_line(item) and not reply.fills_its_line(following):
        # A bare answer, then remarks on the rest, unless the next line is only an option in other words.
        is_next = following.choice == item.choice + 1 and between.count("\n") == 1
        return item.is_spelt_out and is_next and not following.is_spelt_out and not is_subject(reply, following)
    if between.count("\n") == 1:
        is_remark = is_subject(reply, following) or (is_rejected(reply, following) and item.choice > 0)
        return not is_remark or is_subject(reply, item)
    is_explained = _EXPLANATION.search(between) and not _EXPLANATION.search(
        reply.text, following.end, following.end + REACH
    )
    is_parallel = not is_subject(reply, following) or is_subject(reply, item)
    return following.choice == item.choice + 1 and is_parallel and not (is_explained or _ABOUT_THE_REST.search(between))
