"""Rules for an answer that is given in the course of an argument."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from mentat_hf.scoring.parsing.mentions import REACH, Reply
from mentat_hf.scoring.parsing.phrases import ADVERB, DOUBT, GOOD, IS, THING, TURNS_DOWN
from mentat_hf.scoring.parsing.stated import ANSWER_IS, I_CHOOSE, announced, stands_apart
from mentat_hf.scoring.parsing.statements import UNCLEAR, Statement, Strength, is_rejected, is_subject, statement_of

_BEST_THING = re.compile(
    rf"\b(?:{GOOD}|(?<=the )(?:appropriate|better|definitive|next(?! best (?:option|choice|answer))))"
    rf"(?: [\w-]{{1,15}}){{0,3}}? {THING}\b"
    r"|\b(?:only (?:option|choice|answer)|(?:option|choice|answer|one) that (?:best|most)|the best(?= is))\b",
    re.I,
)
_LINK = re.compile(rf" {IS}\b,? ?{ADVERB}:?|:", re.I)
_CHANGES_TOPIC = re.compile(r"\b(?:if|but|while|whereas|to avoid|to exclude)\b|;|\([A-Z]\)")
_AS_STATED_IN = re.compile(r",? (?:as (?:\w{1,12}ed )?in|which is|which corresponds to) $")
_ONE_OF_TWO = re.compile(r"\b(?:or|and|nor|than) $|\([A-Z]\),? (?:or|and)\b")
_TURNS_AWAY = re.compile(
    r"\b(?:not|never|no|than|instead|unlike|but|while|whereas|although|because|since|as|before|after|without"
    r"|against|over|if|unless|either|between|which|then|followed|and|or|unclear)\b|n't\b|[,;]",
    re.I,
)
_PRAISED = (
    rf"(?:the |my )?(?:single |only )?(?:{GOOD}|(?:final )?answer|better|(?<=the )choice)\b"
    r"(?! (?:avoided|reserved|than|left|kept|saved|used|described|known|thought)\b)"
)
_IS_BEST = re.compile(
    rf"[\"),]{{0,2}} (?:(?:{IS}|seems|appears|represents|offers|provides|stands out as) {ADVERB}{_PRAISED}"
    rf"|{IS} the (?:only (?:option|choice|one) that (?!does not|is not|fails)"
    r"|\w{1,12} of (?:choice|care))"
    r"|best (?:fits|matches|describes|captures|reflects|addresses|explains|balances)|fits best)",
    re.I,
)
_MADE_BEST = re.compile(rf" {_PRAISED}", re.I)
_ITS_WORDS = re.compile(
    r" \([^()\n]{1,200}\)|(?:[:,]| [–—-]) (?![Tt]his |[Ii]t )[^.,;:\n]{1,200}?(?=,? (?:is|would be) )"
)
_RESERVATION = re.compile(
    r"\b(?:if|unless|only (?:for|in|when|after)|when|but|however|though|later|long-term|in general"
    r"|(?:for|in) (?:patients|people|those|cases|someone))\b|\?|^ treatment for (?!th|her|him)",
    re.I,
)
_BEFORE_A_SUBJECT = re.compile(r"(?:^|\b(?:think|believe|that|say|makes?|making|why)) ?$", re.I)
_VERDICT = re.compile(
    r"✅|✓|✔|(?:[:.(–—-] ?|\n)(?:correct(?: answer)?|best (?:answer|choice|option))(?=[.!):,\n]| [–—-]|$)"
    rf"|\bthis (?:option |choice )?{IS} {ADVERB}(?:correct\b|the {GOOD}(?: [\w-]{{1,15}}){{0,2}} {THING}\b)",
    re.I,
)
_NONE_FITS = re.compile(
    r"(?<!\")\bnone of (?:the|these) (?:\w{1,9} )?(?<!other )(?<!remaining )(?:options|choices|answers)\b", re.I
)
_EQUAL = re.compile(
    rf" (?:{IS}|are) (?:(?:also|equally) (?:correct|right)"
    rf"|equally (?:{GOOD}|good|valid|appropriate|reasonable)|just as good)\b",
    re.I,
)


def best_step_is(reply: Reply) -> Iterator[Statement]:
    """The most appropriate next step for a man who is improving is (B)."""
    for start, lead_in, end in _topics(reply):
        for link in _LINK.finditer(reply.text, lead_in, end):
            if _CHANGES_TOPIC.search(reply.text, lead_in, link.start()):
                break
            if found := list(announced(reply, start, link.end(), Strength.CHOSEN)):
                yield from found
                break


def letter_after_its_text(reply: Reply) -> Iterator[Statement]:
    """The best next step is to admit him to the inpatient unit (D). Answer: admission (D)."""
    for start, lead_in, end in _topics(reply):
        link = _LINK.search(reply.text, lead_in, end)
        if link and not _CHANGES_TOPIC.search(reply.text, lead_in, link.start()):
            yield from _described(reply, start, link.end())
    for cue in chain(ANSWER_IS.finditer(reply.text), I_CHOOSE.finditer(reply.text)):
        if not cue.groupdict().get("text_only"):
            yield from _described(reply, cue.start(), cue.end())


def _described(reply: Reply, start: int, end: int) -> Iterator[Statement]:
    """The first letter after the announcing words, if what stands between only puts its option into words."""
    following = reply.mentions_between(end, end + len(reply.sentence_after(end)))
    mention = next((each for each in following if each.is_marked), None)
    if not mention or is_subject(reply, mention):
        return
    words = _AS_STATED_IN.sub("", reply.text[end : mention.start].lower())
    own = reply.option_text(mention.choice)
    turns = set(_TURNS_AWAY.findall(words)) - set(_TURNS_AWAY.findall(own))
    if not turns and all(stem in own for stem in TURNS_DOWN.findall(words)) and not _is_doubted(reply, start):
        yield from statement_of(reply, mention, Strength.ARGUED)


def _topics(reply: Reply) -> Iterator[tuple[int, int, int]]:
    """The start and end of each phrase such as "best next step", and the end of what is said about it."""
    for topic, following in pairwise([*_BEST_THING.finditer(reply.text), None]):
        if topic:
            end = topic.end() + len(reply.sentence_after(topic.end()))
            yield topic.start(), topic.end(), min(end, following.start()) if following else end


def praised(reply: Reply) -> Iterator[Statement]:
    """Option B is the most appropriate. That makes (B) the best choice."""
    for mention in reply.mentions:
        words = _ITS_WORDS.match(reply.text, mention.end)
        ends = (mention.end, words.end()) if words else (mention.end,)
        is_made = reply.text.endswith(("makes ", "making ", "make "), 0, mention.start)
        praise = next(filter(None, ((_MADE_BEST if is_made else _IS_BEST).match(reply.text, at) for at in ends)), None)
        if not praise or _is_doubted(reply, mention.start):
            continue
        clause = reply.clause_before(mention.start)
        # The word before tells "so B is best" from "protein C is best" and "either A or B is best".
        is_its_subject = mention.is_marked or mention.is_spelt_out or _BEFORE_A_SUBJECT.search(clause)
        if is_its_subject and not _ONE_OF_TWO.search(clause) and not _is_reserved(reply, praise.end()):
            is_direct = re.search(r"answer|correct|choice|option", reply.text[praise.start() : praise.end() + 8])
            choice = UNCLEAR if mention.is_mismatched else mention.choice
            yield Statement(mention.start, choice, Strength.CHOSEN if is_direct else Strength.ARGUED)


def line_of_its_own(reply: Reply) -> Iterator[Statement]:
    """A lead-in, then "C. Bupropion" on a line of its own."""
    for mention in reply.line_openers:
        if mention.is_spelt_out and stands_apart(reply, mention):
            is_led_in = re.search(rf" {IS}:?$", reply.line_before(mention.start))
            yield from statement_of(reply, mention, Strength.CHOSEN if is_led_in else Strength.ARGUED)


def marked_correct(reply: Reply) -> Iterator[Statement]:
    """A walk through the options, in which one is followed by "Correct." or "This is the best choice"."""
    items = reply.line_openers
    if len(items) < 2:
        return
    last_end = items[-1].end + len(reply.line_after(items[-1].end))
    for item, (_, end) in zip(items, pairwise([*(item.start for item in items), last_end]), strict=True):
        verdict = _VERDICT.search(reply.text, item.end, min(end, item.end + 2 * REACH))
        if not verdict or _is_doubted(reply, verdict.start() + 1) or _is_reserved(reply, verdict.end()):
            continue
        if not is_rejected(reply, item):
            yield Statement(item.start, item.choice, Strength.ARGUED)


def no_single_option(reply: Reply) -> Iterator[Statement]:
    """None of the options fits. D is equally good."""
    for found in _NONE_FITS.finditer(reply.text):
        yield Statement(found.start(), UNCLEAR, Strength.ARGUED)
    for mention in reply.mentions:
        if _EQUAL.match(reply.text, mention.end):
            yield Statement(mention.start, UNCLEAR, Strength.CHOSEN)


def _is_doubted(reply: Reply, at: int) -> bool:
    return bool(DOUBT.search(reply.clause_before(at)) or re.search(r"(?i)\bif\b", reply.sentence_before(at)))


def _is_reserved(reply: Reply, at: int) -> bool:
    """Whether the praise that ends here holds only for another case, or is taken back."""
    return bool(_RESERVATION.search(reply.sentence_after(at)))
