"""Rules for an answer that is given outright: by its place in the reply, or after words that announce it."""

import re
from collections.abc import Iterator

from mentat_hf.scoring.parsing.mentions import REACH, Mention, Reply
from mentat_hf.scoring.parsing.phrases import ADVERB, CONCLUDING, DISMISSAL, DOUBT, IS, THING
from mentat_hf.scoring.parsing.statements import UNCLEAR, Statement, Strength, choice_of, is_subject, statement_of

_ANSWER_LABEL = re.compile(
    r"A\. I (?:can|am|won)|A: (?:I\b|Sorry|As an? |[B-H]\b(?![\w.-]\w)|The (?:\w{1,9} )?answer\b)"
)
_STANDS_ALONE = re.compile(
    r"[\"']?(?:$|[\n.:;!,}]| ?[–—]| - | \(| (?:because|since|as|given|due|which|based|for|with|and|or|but|here|in)\b)"
)
ANSWER_IS = re.compile(
    rf"\b(?:(?:final[ _]?|correct_?)?ans(?:wer)?(?:[ _](?:choice|letter|option))?(?: \([^()\n]{{0,30}}\))?"
    rf"|(?:my|final|chosen|selected|correct)[ _]{THING})"
    r"(?: (?:here|I(?:'d| would| will)? (?:give|choose|pick)"
    r"|(?:to|for|in) (?:th(?:is|e)|your)(?: [\w-]{1,15}){1,2}?(?:,? \"[^\"\n]{1,300}\",?)?))?[\"']?"
    rf"(?:,? {ADVERB}{IS},? ?{ADVERB}:?| ?(?:[:=–—→]|->?(?!\d))|(?=\n)|(?<=^answer)\.)"
    r"|(?:^|(?<=[\n\"]))(?:choice|option|letter|prediction|response|decision|correction|revised|selection"
    r"|verdict|recommendation)\"? ?[:=]"
    r"|答案(?:是:?|为:?|:)|\b(?:respuesta|antwort|réponse|resposta|risposta) ?:",
    re.I,
)
I_CHOOSE = re.compile(
    rf"\b(?:I|we)(?:'d|'ll|'m| would| will| am| must| have to)?(?: going to)? {ADVERB}"
    r"(?:choose|chose|select|pick|recommend|suggest"
    r"|go(?:ing)? (?:with|for)|opt for|say|answer|give|take|favou?r|meant|(?:stick|stay) with|settle on"
    r"|lean(?:ing)? towards?|change my answer to)\b:?"
    r"|\bI (?:think|believe) it(?:'s| is)\b|(?P<text_only>\bI(?:'d| would)\b)"
    r"|(?:^|(?<=\n)|(?<=[.,;:] ))(?:it(?:'s| is| should be)\b|choose\b|go with\b|actually,(?: no,)?)",
    re.I,
)
_NO_OPTION = re.compile(
    r"[\s(]{0,3}(?:(?P<none>none)\b|neither\b|not (?:\w{1,9} )?(?:listed|provided|among|given|in the)\b)", re.I
)
_SUPPOSING = re.compile(r"\b(?:if|unless|otherwise|in that case)\b|^(?:had|were|should) ", re.I)
_IN_ANOTHER_CASE = re.compile(r"(?:For|In|With|From) (?!th|her|him|such)")
_FORCED = re.compile(r"\bif (?:I|we|you|one|forced|pressed)\b", re.I)
_CONCLUSION = re.compile(rf"\b(?:{CONCLUDING}|leaving|(?:that|this|which) leaves(?: us with)?)[,:]? $", re.I)
_GIVES_WAY = re.compile(r"\b(?:but|so|therefore|thus|hence)\b", re.I)


def opening_letter(reply: Reply) -> Iterator[Statement]:
    """B. Continue sertraline, because it works."""
    is_label = _ANSWER_LABEL.match(reply.text)  # "A:" as in "Q: ... A: ...".
    mention = reply.mention_at(0)
    if not mention or mention.choice >= reply.count or reply.option_named_at(0) not in (None, mention.choice):
        return
    if is_label and not mention.is_spelt_out:
        mention = reply.mention_at(len("A:"))
    if not mention or is_subject(reply, mention):
        return
    is_bracketed = reply.text[mention.end - 1] in ")]" and not reply.text[:6].isalpha()
    if mention.is_spelt_out or is_bracketed or _STANDS_ALONE.match(reply.text, mention.end):
        yield from statement_of(reply, mention, Strength.ANSWERED)


def opening_text(reply: Reply) -> Iterator[Statement]:
    """Continue sertraline."""
    choice = reply.option_named_at(0)
    first, _, rest = reply.text.partition("\n")
    is_numbering = re.match(r"\d{1,2}\. ", first) and (reply.is_cut_off or re.search(r"(?m)^\d{1,2}\. ", rest))
    is_list = reply.option_named_at(len(first)) not in (None, choice)
    if choice is not None and not is_numbering and not is_list:
        yield Statement(0, choice, Strength.CHOSEN)


def answer_is(reply: Reply) -> Iterator[Statement]:
    """The answer is (B). Final answer: B. {"answer": "B"}."""
    for cue in ANSWER_IS.finditer(reply.text):
        is_final = "final" in reply.text[max(0, cue.start() - 12) : cue.end()].lower()
        yield from announced(reply, cue.start(), cue.end(), Strength.FINAL if is_final else Strength.ANSWERED)
        declined = _NO_OPTION.match(reply.text, cue.end())
        if declined and not (declined["none"] and any(option.startswith("none") for option in reply.options)):
            yield Statement(cue.start(), UNCLEAR, Strength.ANSWERED)


def i_choose(reply: Reply) -> Iterator[Statement]:
    """I would go with B. I would continue sertraline."""
    for cue in I_CHOOSE.finditer(reply.text):
        if not cue["text_only"] or reply.option_named_at(cue.end()) is not None:
            yield from announced(reply, cue.start(), cue.end(), Strength.ANSWERED)


def closing_letter(reply: Reply) -> Iterator[Statement]:
    """A last line that is only the letter, or "Therefore, B." at the very end."""
    mention = reply.mentions[-1] if reply.mentions else None
    if reply.is_cut_off or not mention or not mention.start or reply.text[mention.end :].strip(" .)\"'"):
        return
    is_concluded = _CONCLUSION.search(reply.sentence_before(mention.start))
    if is_concluded or (not mention.is_spelt_out and stands_apart(reply, mention)):
        yield from statement_of(reply, mention, Strength.CHOSEN)


def stands_apart(reply: Reply, mention: Mention) -> bool:
    """On a line of its own, which neither ends a list nor follows words that turn it down."""
    if not reply.text.endswith("\n", 0, mention.start) or not reply.fills_its_line(mention):
        return False
    above = reply.line_before(mention.start)
    lead_in = reply.clause_before(mention.start - len(":\n")) if above.endswith(":") else ""
    if above.endswith((",", " and", " or")) or DISMISSAL.search(lead_in):
        return False
    earlier = [
        other
        for other in reply.mentions_between(mention.start - 5 * REACH, mention.start)
        if reply.opens_a_line(other.start)
    ]
    if not earlier or earlier[-1].choice == mention.choice:
        return True
    last = earlier[-1]
    if not mention.is_spelt_out and not reply.fills_its_line(last):
        return last.choice + 1 != mention.choice
    # After a list, only a summing-up stands apart from it.
    is_led_in = above.endswith(":") or re.fullmatch(rf"(?i){CONCLUDING}|summary|recommendation", above)
    is_last = not reply.text[mention.end : mention.end + REACH].strip(" .)\"'")
    return last.choice > mention.choice and last.start < mention.start - len(above) - 1 and bool(is_led_in or is_last)


def announced(reply: Reply, start: int, end: int, strength: Strength) -> Iterator[Statement]:
    """The option that directly follows the announcing words from `start` to `end`, by its text or its letter."""
    choice = reply.option_named_at(end)
    mention = reply.mention_at(end)
    if mention and (choice is None or mention.is_spelt_out):
        is_conditional = re.match(r",? (?:but )?(?:only )?(?:if|unless)\b", reply.text[mention.end : mention.end + 20])
        if is_conditional:
            strength = Strength.ARGUED
        choice = choice_of(reply, mention)
    if choice is None or DOUBT.search(reply.clause_before(start)):
        return
    supposition = _GIVES_WAY.split(reply.sentence_before(start))[-1]
    if "would" in reply.text[start:end] and _IN_ANOTHER_CASE.match(supposition):
        strength = Strength.ARGUED
    if _SUPPOSING.search(supposition):
        if not _FORCED.search(supposition):
            return
        strength = Strength.ARGUED
    yield Statement(start, choice, strength)
