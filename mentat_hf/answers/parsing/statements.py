"""What a rule finds, and the checks that every rule's letter must pass."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from mentat_hf.answers.parsing.mentions import GOOD, IS, NOUN, REACH, VERB, Mention, Reply

UNCLEAR = -1
"""The choice of a statement that gives two answers, or an answer that is no option."""


class Strength(IntEnum):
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
