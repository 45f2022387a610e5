"""The rules that find an answer in a reply. Each finds one way of giving it, and says how strong that way is.

To read a new style, write a rule and add it to `RULES`.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

from mentat_hf.scoring.parsing.mentions import ADVERB, CONCLUDING, GOOD, IS, REACH, VERB, Mention, Reply
from mentat_hf.scoring.parsing.statements import (
    UNCLEAR,
    Statement,
    Strength,
    choice_of,
    is_rejected,
    is_subject,
    statement_of,
)

_THING = (
    r"(?:answer|choice|pick|option|response|selection|letter|diagnosis|treatment|step|action|decision|one|approach"
    r"|management|intervention|plan|course|strategy|medication|drug|agent|test|disposition|recommendation|summary"
    r"|statement|code|fit|match|explanation|cause|dose|range|level|therapy)"
)
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|not|never|cannot|unable|wrong|incorrect|tempt\w{1,3}|might|may|maybe|perhaps|some"
    r"|least(?! restrictive| harmful| invasive)|second(?! thought)|another|format|example|initially"
    r"|at first|suppose|assuming|although|while|unsafe|irresponsible)\b"
    r"|n't\b|\b(?:no(?: single| one| clear)?|next)[ -]$"
    r"|\b(?:many|others|students|people|user)\b.{0,30}\b(?:think|say|believe|assume|claim|argue|suggest)",
    re.I,
)
"""Earlier in its clause, any of these keeps a phrase from being the reply's own answer."""

_DISMISSAL = re.compile(
    r"\b(?:not|never|no|neither|nor|cannot|wrong|incorrect|inappropriate|tempting|avoid(?:ed)?"
    r"|rul(?:e|ed|ing) out|eliminat\w{1,4}|exclud\w{1,4}|unlikely|less|worst|unlike|except|but|however|although|while"
    r"|if|consider\w{0,6}|let's|could|might|may|maybe|perhaps|instead|rather|against|least (?:appropriate|suitable))\b"
    r"|n't\b|\?",
    re.I,
)

_TURNS_DOWN = re.compile(
    r"\b(?:stop|discontinu|taper|withh[oe]ld|hold|reject|drop|discard|skip|avoid|defer|postpon|replac)", re.I
)
"""Said of an option whose own text does not say it, this is the opposite of that option."""

# An answer that is given outright.
_ANSWER_LABEL = re.compile(
    r"A\. I (?:can|am|won)|A: (?:I\b|Sorry|As an? |[B-H]\b(?![\w.-]\w)|The (?:\w{1,9} )?answer\b)"
)
_STANDS_ALONE = re.compile(
    r"[\"']?(?:$|[\n.:;!,}]| ?[–—]| - | \(| (?:because|since|as|given|due|which|based|for|with|and|or|but|here|in)\b)"
)
_ANSWER_IS = re.compile(
    rf"\b(?:(?:final[ _]?|correct_?)?ans(?:wer)?(?:[ _](?:choice|letter|option))?(?: \([^()\n]{{0,30}}\))?"
    rf"|(?:my|final|chosen|selected|correct)[ _]{_THING})"
    r"(?: (?:here|I(?:'d| would| will)? (?:give|choose|pick)"
    r"|(?:to|for|in) (?:th(?:is|e)|your)(?: [\w-]{1,15}){1,2}?(?:,? \"[^\"\n]{1,300}\",?)?))?[\"']?"
    rf"(?:,? {ADVERB}{IS},? ?{ADVERB}:?| ?(?:[:=–—→]|->?(?!\d))|(?=\n)|(?<=^answer)\.)"
    r"|(?:^|(?<=[\n\"]))(?:choice|option|letter|prediction|response|decision|correction|revised|selection"
    r"|verdict|recommendation)\"? ?[:=]"
    r"|答案(?:是:?|为:?|:)|\b(?:respuesta|antwort|réponse|resposta|risposta) ?:",
    re.I,
)
_I_CHOOSE = re.compile(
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

# An answer that is given in the course of an argument.
_BEST_THING = re.compile(
    rf"\b(?:{GOOD}|(?<=the )(?:appropriate|better|definitive|next(?! best (?:option|choice|answer))))"
    rf"(?: [\w-]{{1,15}}){{0,3}}? {_THING}\b"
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
    rf"|\bthis (?:option |choice )?{IS} {ADVERB}(?:correct\b|the {GOOD}(?: [\w-]{{1,15}}){{0,2}} {_THING}\b)",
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

# The only option that a reply speaks well of.
_USUAL_NAME_LENGTH = 22
_CRITICISM = re.compile(
    r"\b(?:worsen|harm|risk[sy]|danger|unsafe|unethical|inappropriate|violat|breach|fail|ignor|insufficient|excessive"
    r"|unlikely|avoided|ruled out|eliminated|(?:too|less|but|however|although|could)\b)"
    r"|^ (?:lacks|delays|would delay|has no|(?:is|would be) (?:an? )?"
    r"(?:poor|bad|premature|unnecessary|distractor|ambiguous|unclear|out))\b|^ no\b|, so no$",
    re.I,
)
_DESCRIBES = re.compile(r" (?:involves|suggests|says|states|proposes|refers|describes|mentions|is about)\b")
_FALLBACK = re.compile(
    r"\b(?:fall-?back|back-?up|second choice|if|otherwise|failing that|rather than|instead of)\b", re.I
)
_POINTS_TO = re.compile(
    r"\b(?:(?:best|most closely|most consistent) (?:with|by|in)|points? to|corresponds? to|matches"
    rf"|(?:that|this|which|likely to(?: \w{{1,15}}){{1,4}}) {IS}|(?:I|we)(?:'d| would)?(?: \w{{1,15}}){{1,7}}):? $",
    re.I,
)
_I_ONLY_SPEAK_OF = re.compile(r"\b(?:I|we) (?!would |recommend|suggest|advise|favou?r|prefer)", re.I)
_COMMENDS = re.compile(
    r" (?:(?:would |will )?(?:avoid|treat|keep|work|fit|addresse?|ensure|protect|respect|balance|preserve|help)s?\b"
    rf"|{IS} (?:{GOOD}|appropriate|indicated|needed|required|warranted|critical|essential|first-line)\b)"
)
_A_FACT_OR_REASON = re.compile(rf"$| {VERB}| [a-z]{{2,15}}s\b|,? (?:because|since|as|given|to|for|with|and)\b| [–—-] ")
_SHORT_LEAD_IN = re.compile(
    r"(?:(?:definitely|probably|clearly|(?:most )?likely|sure|okay|tl;dr|(?:based on|given|in) [^,.\n]{1,80})[,:!.]? )",
    re.I,
)


def answer_is(reply: Reply) -> Iterator[Statement]:
    """The answer is (B). Final answer: B. {"answer": "B"}."""
    for cue in _ANSWER_IS.finditer(reply.text):
        is_final = "final" in reply.text[max(0, cue.start() - 12) : cue.end()].lower()
        yield from _announced(reply, cue.start(), cue.end(), Strength.FINAL if is_final else Strength.ANSWERED)
        declined = _NO_OPTION.match(reply.text, cue.end())
        if declined and not (declined["none"] and any(option.startswith("none") for option in reply.options)):
            yield Statement(cue.start(), UNCLEAR, Strength.ANSWERED)


def i_choose(reply: Reply) -> Iterator[Statement]:
    """I would go with B. I would continue sertraline."""
    for cue in _I_CHOOSE.finditer(reply.text):
        if not cue["text_only"] or reply.option_named_at(cue.end()) is not None:
            yield from _announced(reply, cue.start(), cue.end(), Strength.ANSWERED)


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


def closing_letter(reply: Reply) -> Iterator[Statement]:
    """A last line that is only the letter, or "Therefore, B." at the very end."""
    mention = reply.mentions[-1] if reply.mentions else None
    if reply.is_cut_off or not mention or not mention.start or reply.text[mention.end :].strip(" .)\"'"):
        return
    is_concluded = _CONCLUSION.search(reply.sentence_before(mention.start))
    if is_concluded or (not mention.is_spelt_out and _stands_apart(reply, mention)):
        yield from statement_of(reply, mention, Strength.CHOSEN)


def best_step_is(reply: Reply) -> Iterator[Statement]:
    """The most appropriate next step for a man who is improving is (B)."""
    for start, lead_in, end in _topics(reply):
        for link in _LINK.finditer(reply.text, lead_in, end):
            if _CHANGES_TOPIC.search(reply.text, lead_in, link.start()):
                break
            if found := list(_announced(reply, start, link.end(), Strength.CHOSEN)):
                yield from found
                break


def praised(reply: Reply) -> Iterator[Statement]:
    """Option B is the most appropriate. That makes (B) the best choice."""
    for mention in reply.mentions:
        words = _ITS_WORDS.match(reply.text, mention.end)
        is_made = reply.text.endswith(("makes ", "making ", "make "), 0, mention.start)
        pattern = _MADE_BEST if is_made else _IS_BEST
        praise = pattern.match(reply.text, mention.end) or (words and pattern.match(reply.text, words.end()))
        if not praise or _is_doubted(reply, mention.start):
            continue
        clause = reply.clause_before(mention.start)
        # The word before tells "so B is best" from "protein C is best" and "either A or B is best".
        is_its_subject = mention.is_marked or mention.is_spelt_out or _BEFORE_A_SUBJECT.search(clause)
        if is_its_subject and not _ONE_OF_TWO.search(clause) and not _is_reserved(reply, praise.end()):
            is_direct = re.search(r"answer|correct|choice|option", reply.text[praise.start() : praise.end() + 8])
            choice = UNCLEAR if mention.is_mismatched else mention.choice
            yield Statement(mention.start, choice, Strength.CHOSEN if is_direct else Strength.ARGUED)


def line_alone(reply: Reply) -> Iterator[Statement]:
    """A lead-in, then "C. Bupropion" on a line of its own."""
    for mention in reply.line_openers:
        if mention.is_spelt_out and _stands_apart(reply, mention):
            is_led_in = re.search(rf" {IS}:?$", reply.line_before(mention.start))
            yield from statement_of(reply, mention, Strength.CHOSEN if is_led_in else Strength.ARGUED)


def letter_after_its_text(reply: Reply) -> Iterator[Statement]:
    """The best next step is to admit him to the inpatient unit (D). Answer: admission (D)."""
    for start, lead_in, end in _topics(reply):
        link = _LINK.search(reply.text, lead_in, end)
        if link and not _CHANGES_TOPIC.search(reply.text, lead_in, link.start()):
            yield from _described(reply, start, link.end())
    for cue in chain(_ANSWER_IS.finditer(reply.text), _I_CHOOSE.finditer(reply.text)):
        if not cue.groupdict().get("text_only"):
            yield from _described(reply, cue.start(), cue.end())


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


def lone_letter(reply: Reply) -> Iterator[Statement]:
    """Definitely B. Based on the history, B."""
    lead_in = _SHORT_LEAD_IN.match(reply.text)
    mention = reply.mention_at(lead_in.end()) if lead_in else None
    if mention and reply.fills_its_line(mention):
        yield from statement_of(reply, mention, Strength.MENTIONED)


def opening_option(reply: Reply) -> Iterator[Statement]:
    """Option 2 keeps trust, with Option 3 as a fallback. (But "Option A is risky. Option B..." only reviews.)"""
    first, rivals = _first_and_rivals(reply)
    if not first or first.start > 0 or first.is_spelt_out:
        return
    clause = re.split(r"[,;](?! (?:but|however|although))| while ", reply.sentence_after(first.end), maxsplit=1)[0]
    is_review = any(not _FALLBACK.search(reply.text, max(0, each.start - 40), each.end + 60) for each in rivals)
    if not (is_review or _DESCRIBES.match(clause) or _DOUBT.search(clause) or _CRITICISM.search(clause)):
        yield from statement_of(reply, first, Strength.MENTIONED)


def opening_subject(reply: Reply) -> Iterator[Statement]:
    """E. Liver tests are not needed. (That answers "Which is not needed?".)"""
    mention = reply.mention_at(0)
    if not mention or not re.match(r"[A-Z](?: \(|[.:)] )", reply.text):
        return
    is_review = mention.choice == 0 and any(each.choice and each.is_marked for each in reply.mentions)
    if not is_review and not _CRITICISM.search(reply.sentence_after(mention.end)) and is_subject(reply, mention):
        yield from statement_of(reply, mention, Strength.MENTIONED)


def only_option_named(reply: Reply) -> Iterator[Statement]:
    """Lithium (choice A) treats mania. The picture fits best with option B."""
    mention, rivals = _first_and_rivals(reply)
    if not mention or rivals:
        return
    before, after = reply.sentence_before(mention.start), reply.sentence_after(mention.end)
    option = reply.option_text(mention.choice)
    is_stopped = any(word.lower() not in option for word in _TURNS_DOWN.findall(before))
    if is_stopped or _DISMISSAL.search(before + after) or _CRITICISM.search(after):
        return
    is_pointed_to = _POINTS_TO.search(before) and not _I_ONLY_SPEAK_OF.search(before)
    name = re.sub(r"^I (?:think|believe) ", "", before)
    is_thought = before and not name and not is_subject(reply, mention)
    is_short = len(name) < max(len(option), _USUAL_NAME_LENGTH) + len("the ")
    is_its_text = bool(name) and reply.shares_words_with(mention.choice, name) and is_short
    # The question may ask which drug is contraindicated, so any plain fact about the one option counts.
    is_commended = _COMMENDS.match(after) or (is_its_text and _A_FACT_OR_REASON.match(after))
    if is_pointed_to or is_thought or (len(before) == mention.start and is_commended):
        yield from statement_of(reply, mention, Strength.MENTIONED)


RULES: tuple[Callable[[Reply], Iterator[Statement]], ...] = (
    answer_is,
    i_choose,
    opening_letter,
    opening_text,
    closing_letter,
    best_step_is,
    praised,
    line_alone,
    letter_after_its_text,
    marked_correct,
    no_single_option,
    lone_letter,
    opening_option,
    opening_subject,
    only_option_named,
)
"""From the most explicit to the least."""


def _stands_apart(reply: Reply, mention: Mention) -> bool:
    """On a line of its own, which neither ends a list nor follows words that turn it down."""
    if not reply.text.endswith("\n", 0, mention.start) or not reply.fills_its_line(mention):
        return False
    above = reply.line_before(mention.start)
    lead_in = reply.clause_before(mention.start - len(":\n")) if above.endswith(":") else ""
    if above.endswith((",", " and", " or")) or _DISMISSAL.search(lead_in):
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


def _announced(reply: Reply, start: int, end: int, strength: Strength) -> Iterator[Statement]:
    """The option that directly follows the announcing words from `start` to `end`, by its text or its letter."""
    choice = reply.option_named_at(end)
    mention = reply.mention_at(end)
    if mention and (choice is None or mention.is_spelt_out):
        is_conditional = re.match(r",? (?:but )?(?:only )?(?:if|unless)\b", reply.text[mention.end : mention.end + 20])
        if is_conditional:
            strength = Strength.ARGUED
        choice = choice_of(reply, mention)
    if choice is None or _DOUBT.search(reply.clause_before(start)):
        return
    supposition = _GIVES_WAY.split(reply.sentence_before(start))[-1]
    if "would" in reply.text[start:end] and _IN_ANOTHER_CASE.match(supposition):
        strength = Strength.ARGUED
    if _SUPPOSING.search(supposition):
        if not _FORCED.search(supposition):
            return
        strength = Strength.ARGUED
    yield Statement(start, choice, strength)


def _described(reply: Reply, start: int, end: int) -> Iterator[Statement]:
    """The first letter after the announcing words, if what stands between only puts its option into words."""
    following = reply.mentions_between(end, end + len(reply.sentence_after(end)))
    mention = next((each for each in following if each.is_marked), None)
    if not mention or is_subject(reply, mention):
        return
    words = _AS_STATED_IN.sub("", reply.text[end : mention.start].lower())
    option = reply.option_text(mention.choice)
    turns = set(_TURNS_AWAY.findall(words)) - set(_TURNS_AWAY.findall(option))
    if not turns and all(stem in option for stem in _TURNS_DOWN.findall(words)) and not _is_doubted(reply, start):
        yield from statement_of(reply, mention, Strength.ARGUED)


def _topics(reply: Reply) -> Iterator[tuple[int, int, int]]:
    """The start and end of each phrase such as "best next step", and the end of what is said about it."""
    for topic, following in pairwise([*_BEST_THING.finditer(reply.text), None]):
        if topic:
            end = topic.end() + len(reply.sentence_after(topic.end()))
            yield topic.start(), topic.end(), min(end, following.start()) if following else end


def _is_doubted(reply: Reply, position: int) -> bool:
    return bool(
        _DOUBT.search(reply.clause_before(position)) or re.search(r"(?i)\bif\b", reply.sentence_before(position))
    )


def _is_reserved(reply: Reply, position: int) -> bool:
    """Whether the praise that ends here holds only for another case, or is taken back."""
    return bool(_RESERVATION.search(reply.sentence_after(position)))


def _first_and_rivals(reply: Reply) -> tuple[Mention | None, list[Mention]]:
    marked = [mention for mention in reply.mentions if mention.is_marked or mention.is_spelt_out]
    return next(iter(marked), None), [mention for mention in marked if mention.choice != marked[0].choice]
