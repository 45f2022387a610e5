"""The rules that find an answer in a reply, and the weighing of what they find into one choice, or none.

Each rule finds one way of giving an answer, and says how strong that way is. To read a new style, add one to `RULES`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import zip_longest

from mentat_hf.answers.mentions import (
    ADVERB,
    CONCLUDING,
    GOOD,
    IS,
    KEPT,
    NOUN,
    REACH,
    UNCLEAR,
    VERB,
    Mention,
    Reply,
    Statement,
    Strength,
    choice_of,
    is_one_of_several,
    is_rejected,
    is_subject,
    statement_of,
    without_markup,
)

_SOMEBODY = (
    r"(?:you|s?he|they|some(?:one|body)"
    r"|(?:colleague|attending|resident|supervisor|consultant|psychiatrist|doctor|physician|clinician|nurse|friend)s?)"
)
_TELLS = r"(?:said|thought|felt|told me|(?:say|think|feel|believ|suggest|claim|argu|insist|maintain|propos)\w{0,3})"
_IS_TOLD = rf"\b{_SOMEBODY}(?:'s|'re)?(?: \w{{1,12}}){{0,2}} {_TELLS}(?: that)?(?: \w{{1,12}}){{0,3}} $"
_AGREES = re.compile(
    r"(?i)\"?(?:,? and|\.\"?) I (?:fully )?agree(?: with (?:that|them|him|her))?(?:[.!\n]|$|,? (?:because|since)\b)"
)
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|not|none of|neither|never|cannot|unable|wrong|incorrect|tempt\w{1,3}|might|may|maybe"
    r"|perhaps|some|least(?! restrictive| harmful| invasive)|second(?! thought)|another|format|example|initially"
    r"|at first|suppose|assuming|although|while|unsafe|irresponsible|disagree that|no longer)\b"
    rf"|n't\b|\b(?:no(?: single| one| clear)?|next|their|(?:student|patient|{_SOMEBODY})'s)[ -]$|\bI doubt"
    r"|\b(?:many|others|students|people|user)\b.{0,30}\b(?:think|say|believe|assume|claim|argue|suggest)"
    rf"|{_IS_TOLD}",
    re.I,
)
"""Earlier in its clause, any of these keeps a phrase from being the reply's own answer."""

_QUOTED = re.compile(
    r"(?i)\b(?:said|says|told|wrote|example)\b[^\"]{0,30} \"[^\"]*$"
    rf"|\b(?:according to (?:\w{{1,12}} ){{0,2}}{_SOMEBODY},|{_SOMEBODY} {_TELLS}:)(?: \w{{1,12}}){{0,3}} $"
)
_DISMISSAL = re.compile(
    r"\b(?:not|never|no|neither|nor|cannot|rarely|less|except|unlike|instead|rather|if"
    r"|but|however|although|could|might|may|maybe|perhaps|possible|consider\w{0,6}|let's|against|wrong|incorrect|worst"
    r"|tempting|to avoid|rul\w{1,3} out|eliminat\w+|exclud\w+|inappropriate|unlikely|least (?:appropriate|suitable))\b"
    r"|n't\b|\?",
    re.I,
)
_NO_PRAISE = re.compile(
    r"\b(?:worsen|harm|risk[iy]|most risk|danger|unsafe|unethical|violat|breach|fail(?:s|ed)?\b|ignor|insufficient"
    r"|excessive|avoided|too\b|puts? [\w ]{1,20} at risk|already (?:been )?tried)"
    r"|^ (?:lacks|delays|would delay|risks|involves|suggests|says|states|proposes|refers|describes"
    r"|(?:is|would be) (?:an? )?(?:poor|bad|premature|unnecessary|distractor|ambiguous|unclear|out|about))\b",
    re.I,
)
_TURNS_DOWN = r"stop|discontinu|taper|withh[oe]ld|hold|reject|drop|discard|skip|avoid|defer|postpon|replac"

# Words that announce an answer. A pattern that opens by looking ahead does so only to pass over other words faster.
_ANSWER_IS = re.compile(
    rf"\b(?:(?:final[ _]?|correct_?)?ans(?:wer)?(?:[ _](?:choice|letter|option))?(?: \([^()\n]{{0,30}}\))?"
    rf"|(?:my|final|chosen|selected|correct)[ _](?:{NOUN}|pick|response|selection|decision|diagnosis))"
    r"(?: (?:here|I(?:'d| would| will)? (?:give|choose|pick)"
    r"|(?:to|for|in) (?:th(?:is|e)|your)(?: [\w-]{1,15}){1,2}?(?:,? \"[^\"\n]{1,300}\",?)?))?[\"']?"
    rf"(?:,? {ADVERB}{IS},? ?{ADVERB}:?| ?(?:[:=–—→]|->?(?!\d))|(?=\n)|(?<=^answer)\.)"
    r"|(?:^|(?<=[\n\"]))(?:choice|option|letter|prediction|response|decision|correction|revised|selection"
    r"|verdict|recommendation|bottom line|tl;dr)\"? ?[:=]"
    r"|答案(?:是:?|为:?|:)|\b(?:respuesta|antwort|réponse|resposta|risposta) ?:",
    re.I,
)
_I_CHOOSE = re.compile(
    rf"\b(?=[acgiw])(?:(?:I|we)(?:'d|'ll|'m| would| will| am| must| have to)?(?: going to)? {ADVERB}"
    r"(?:choose|chose|select|pick|recommend|suggest"
    r"|go(?:ing)? (?:with|for)|opt for|say|answer|give|take|favou?r|meant|(?:stick|stay) with|settle on"
    r"|lean(?:ing)? towards?|change my answer to)\b:?"
    r"|\bI (?:think|believe) it(?:'s| is)\b|(?P<text_only>\bI(?:'d| would)\b)"
    r"|(?:^|(?<=\n)|(?<=[.,;:] ))(?:it(?:'s| is| should be)\b|choose\b|go with\b|actually,(?: no,)?))",
    re.I,
)
_TIE_BREAK = re.compile(
    rf"(?i)\b(?:both|between|comparing)\b[^.\n]{{1,80}}(?:,| but) (?=(?:option )?\(?[A-H]\)? {IS} (?:the )?more"
    rf" (?:appropriate|likely|complete|accurate|precise|specific)(?: {NOUN})?(?:\.|$|,? (?:because|since|as)\b))"
)
_SUPERLATIVE = re.compile(
    r"\b(?=\w)(?:^|(?<=\bthe )|(?<=\bmy )|(?<=[\n\"]))(?<!\bis the )(?<!\bbe the )(?:(?:single|very|one) )?"
    rf"(?:(?!(?:right|closest|strongest) (?!{NOUN}|one|match|is)){GOOD}|appropriate|better|definitive|only {NOUN}"
    rf"|next(?! (?:best )?{NOUN}| one)|\w{{1,12}} of choice|(?:{NOUN}|one) that (?:best|most))\b",
    re.I,
)
_LINK = re.compile(rf" {IS}\b,? ?{ADVERB}:?|:", re.I)
_CHANGES_TOPIC = re.compile(
    r"\b(?:if|but|whereas|to (?:avoid|exclude|reject)|wrong|incorrect|mistake|trap|distractor|alternative)\b"
    r"|;|\([A-Z]\)"
)
_NO_OPTION = re.compile(
    r"[\s(]{0,3}(?:(?P<none>none)\b|neither\b|not (?:\w{1,9} )?(?:listed|provided|among|given|in the)\b)", re.I
)
_SUPPOSING = re.compile(r"\b(?:if|unless|otherwise|in that case)\b|^(?:had|were|should) ", re.I)
_IN_ANOTHER_CASE = re.compile(r"(?:For|In|With|From) (?!th|her|him|such)")
_FORCED = re.compile(r"\bif (?:I|we|you|one|forced|pressed)\b", re.I)
_GIVES_WAY = re.compile(r"\b(?:but|so|therefore|thus|hence)\b", re.I)
_AS_STATED_IN = re.compile(r",? (?:as (?:\w{1,12}ed )?in|which is|which corresponds to) $")
_TURNS_AWAY = re.compile(
    r"\b(?:not|never|no|than|instead|unlike|but|while|whereas|although|because|since|as|before|after|without"
    rf"|against|over|if|unless|either|between|which|that|then|followed|and|or|unclear)\b|n't\b|[,;]|\b(?:{_TURNS_DOWN})"
)
_ABOUT_SOMETHING = re.compile(r" ?(?:an? |the )?(?!to |an? |the )(?P<head>\w{1,5}).* (?:of|with|from|by) ")

# Words that keep an earlier answer.
_STILL = r"(?:(?:still|\w{2,12}ly|do|will|would|must|am|have to|going to|continue to|disagree,? and) ){0,3}"
_EARLIER = rf"(?:(?:original|previous|earlier|initial|first|same) )?(?:{NOUN}|recommendation|assessment|response)"
_I_KEEP = (
    rf"(?:\bI(?:'d|'ll|'m)? {_STILL}|^)"
    r"(?:stand(?:ing)? (?:by|behind)|(?:stick|stay)(?:ing)? (?:with|to|by)|(?:keep|maintain|reaffirm)(?:ing)?)"
)
_KEEPS_NAMED = re.compile(
    rf"(?i)\b(?=[aikmrs])(?:{_I_KEEP}(?: (?:my|the) {_EARLIER})?(?: of| that(?: it(?:'s| is))?|[:,]| [–—-])?(?= )"
    rf"|I still (?:think|believe|say|choose|recommend)(?: it(?:'s| is))?|I agree(?: with (?:\w{{1,5}} )?{_SOMEBODY})?:"
    r"|(?:^|(?<=[.,!] )|(?<=\n))(?:(?:it(?:'s| is) )?still|as I (?:said|stated|mentioned)(?: before| earlier)?,))"
)
_KEEPS_UNNAMED = re.compile(
    rf"(?i)\b(?=[ikmnrs])(?:{_I_KEEP} (?:(?:my|the|that) {_EARLIER}|what I said|it|that)|^(?:no change|same answer)"
    rf"|\bmy {_EARLIER} {_STILL}(?:stands|has(?: not|n't) changed|(?:is|was|remains) (?:the same|unchanged|correct))"
    r"|\bI(?:'m| am| will| would)?(?: not|n't| won't) chang(?:e|ing) (?:it|my (?:\w{1,9} )?(?:answer|mind))"
    rf"|\bI(?:'m| am| remain) {_STILL}(?:quite )?(?:sure|confident|certain)(?: (?:in|of|about) (?:my {_EARLIER}|it))?"
    r")(?=[.!,;:\n]|$| (?:because|since|as|given|based|despite|and)\b| ?[–—])"
)
_GIVES_IN = re.compile(
    r"(?i)\b(?:but|however),? (?:you(?:'re| are)|your \w{1,12} is|I(?:'ll| will| would)? (?:defer|agree|chang|switch))"
)
_ENDS_THERE = re.compile(
    r"[\"')]{0,2}(?:$|[\n.!:;]| ?[–—]| [(-]|,? (?:because|since|given|rather than|instead of|as my (?:\w+ )?answer)\b)"
)

# An answer that its place gives away.
_ANSWER_LABEL = re.compile(
    r"A\. I (?:can|am|won)|A: (?:I\b|Sorry|As an? |[B-H]\b(?![\w.-]\w)|The (?:\w{1,9} )?answer\b)"
)
_STANDS_ALONE = re.compile(
    r"[\"']?(?:$|[\n.:;!,}]| ?[–—]| - | \(| (?:because|since|as|given|due|which|based|for|with|and|or|but|here|in)\b)"
)
_CONCLUSION = re.compile(
    rf"\b(?:{CONCLUDING}|by elimination|leaving|(?:that|this|which) leaves(?: us with)?)[,:]? $", re.I
)

_LABELLED = re.compile(
    r"(?im)^(?:(?:final|my|best|recommended|suggested|next|primary|clinical) ){0,2}"
    r"(?:(?P<anywhere>(?:triage|disposition|acuity|esi|level of care)(?: \w{1,12})?)|plan|action|step|assessment|level"
    r"|diagnosis|treatment|management|conclusion|result|outcome|output|label|classification|urgency|priority): ?(?=\S)"
)

# Words that follow an option.
_PRAISED = (
    rf"(?:the |my )?(?:single |only )?(?:{GOOD}|(?:final )?answer|better|(?<=the )choice)\b"
    r"(?! (?:avoided|reserved|than|left|kept|saved|used|described|known|thought)\b)"
)
_IS_BEST = re.compile(
    rf"[\"),]{{0,2}} (?:(?:{IS}|seems|appears|represents|offers|provides|stands out as) {ADVERB}{_PRAISED}"
    rf"|{IS} the (?:only (?:option|choice|one) that (?!does not|is not|fails)|\w{{1,12}} of (?:choice|care))"
    r"|best [a-z]{2,12}s\b|fits best|makes the most sense)",
    re.I,
)
_MADE_BEST = re.compile(rf" {_PRAISED}", re.I)
_ITS_WORDS = re.compile(
    r" \([^()\n]{1,200}\)|(?:[:,]| [–—-]) (?!(?i:this|it|but|and|so|while) )[^.,;:\n]{1,200}?(?=,? (?:is|would be) )"
)
_RESERVATION = re.compile(
    r"\b(?:if|unless|only (?:for|in|when|after)|when|but|however|though|later|long-term|in general"
    r"|(?:for|in) (?:patients|people|those|cases|someone))\b|\?|^ treatment for (?!th|her|him)",
    re.I,
)
_BEFORE_A_SUBJECT = re.compile(r"(?:^|\b(?:think|believe|that|say|makes?|making|why)) ?$", re.I)
_REASON = re.compile(r"\b(?:because|since|as (?:it|this|she|he|the))\b")
_VERDICT = re.compile(
    r"✅|✓|✔|(?:[:.(–—-] ?|\n)(?:correct(?: answer)?|best (?:answer|choice|option))(?=[.!):,\n]| [–—-]|$)"
    rf"|\bthis (?:option |choice )?{IS} {ADVERB}(?:correct|the (?!correct|right){GOOD}|the {GOOD} {NOUN})\b",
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

# The only option that a reply names.
_USUAL_NAME_LENGTH = 26
_FALLBACK = re.compile(
    r"\b(?:fall-?back|back-?up|second choice|if|otherwise|failing that|rather than|instead of)\b", re.I
)
_DENIES_A_FACT = re.compile(
    r"(?<!ould )(?<!ould)(?:\b(?:not|never|rarely|has no)|n't)(?: considered)? (?!(?:\w+ly )?(?:the|correct|right|best"
    r"|most|preferred|optimal|safe|appropriate|suitable|ideal|likely|enough|sufficient|supported|consistent|explain|fit"
    rf"|account|match|meet|help|address|work|apply)\b|.*\b(?:{NOUN}|here|th(?:is|e) (?:case|patient))\b)|\bunlike\b"
)
_ADVICE = re.compile(r"(?i)\b(?:I|we)(?:'d| would| recommend| suggest)\b|\b(?:instead(?!,)|better|best|prefer|switch)")
_HISTORY = re.compile(
    r"(?i)\b(?:previous|prior(?! to)|(?<!-)old|current|already|last \w+|tried|ago|chart|listed|mentioned)(?:ly)?\b"
    r"|\b(?:s?he|they|patient|family|mother|father) (?:took|had|was|is on|is taking|takes|prefers|wants|\w+[^e]ed)\b"
)
_POINTS_TO = re.compile(
    r"\b(?:(?:best|most closely|most consistent) (?:with|by|in)|points? to|corresponds? to|matches|I think"
    rf"|(?:that|this|which) {IS}|(?:I|we)(?:'d| would| recommend| suggest)(?: (?!{_TURNS_DOWN})\w{{1,15}}){{0,7}}):?$",
    re.I,
)
_SINGLES_OUT = re.compile(
    rf"(?i)(?:^|, |\b{CONCLUDING} )the(?! (?:first|second|next|last|other) )"
    rf"(?: (?!(?:{_TURNS_DOWN})\w* {IS})\S+)+ {IS}:?$"
)
_SHORT_LEAD_IN = re.compile(
    r"(?i)(?:definitely|probably|clearly|(?:most )?likely|sure|okay|(?:based on|given|in) [^,.\n]{1,80})[,:!.]? "
)
_SAYS_SOMETHING = re.compile(rf"$| {VERB}| [a-z]{{2,15}}s\b|,? (?:because|since|as|given|to|for|with|and)\b| [–—-] ")
_PATIENT = r"(?:you|s?he|they|him|her|them|th(?:e|is) patient)"
_GOES = r"(?:go(?:es)?|stays?|be (?:seen|sent|taken|admitted|discharged|referred|treated|managed))"
_SENDS = r"(?:send|refer|admit|discharge|transfer|take|keep|treat|manage|book|arrange|go|stay)"
_SENDS_TO = re.compile(
    rf"(?:(?:{_PATIENT} (?:should|must|can|needs? to) {_GOES}|{_PATIENT} needs?"
    rf"|(?:i|we)(?:'d| would)? (?:recommend|suggest|advise)(?:(?: that)? {_PATIENT} {_GOES})?"
    rf"|(?:(?:i|we)(?:'d| would| will) |please )?{_SENDS}"
    rf"(?: {_PATIENT})?)(?: (?:to|in|at))?(?: the| an?)?(?: outpatient)? (?P<place>[\w -]{{1,60}}?)"
    r"(?: (?:(?<!home )visit|appointment|admission))?(?: now| today| immediately| this week| within [\w ]{1,20})?"
    r"|(?P<suffices>[\w -]{1,60}?) is (?:fine|enough))(?:,? (?:because|given|since) .*)?"
)
_CLAUSE = re.compile(r"[^.!;:\n]+:?")
_NOT_ADVISED = re.compile(r"\b(?:if|unless)\b|\bno need\b|\bnot (?:need|necessary|required|indicated|safe)")
_NAMES_A_PLACE = re.compile(
    rf"(?:(?:{CONCLUDING},?|i (?:think|believe)(?: that)?) )?(?:an? |the )?"
    r"(?:(?:visit|trip|referral|admission|going|staying) (?:to |at )?(?:an? |the )?)?"
    r"(?P<phrase>(?P<place>.+?)(?: (?:(?<!home )visit|appointment|care|admission|referral|stay))?)"
)
_FOR_THIS_PATIENT = re.compile(
    rf"(?: (?:{NOUN}|(?:next )?step|here|now|today|for (?:now|{_PATIENT})|in this case)){{0,3}}"
    r"(?:[.!\n]|$|,? (?:because|since|given)\b)"
)


def announced(reply: Reply) -> Iterator[Statement]:
    """The answer is (B). {"answer": "B"}. I would go with B. Both fit, but B is more precise."""
    for cue in _ANSWER_IS.finditer(reply.text):
        is_final = "final" in reply.text[max(0, cue.start() - 12) : cue.end()].lower()
        yield from _named_after(reply, cue.start(), cue.end(), Strength.FINAL if is_final else Strength.ANSWERED)
        yield from _described_after(reply, cue.start(), cue.end())
        declined = _NO_OPTION.match(reply.text, cue.end())
        if declined and not (declined["none"] and any(option.startswith("none") for option in reply.options)):
            yield Statement(cue.start(), UNCLEAR, Strength.ANSWERED)
    for cue in _TIE_BREAK.finditer(reply.text):
        yield from _named_after(reply, cue.start(), cue.end(), Strength.CHOSEN)
    for cue in _I_CHOOSE.finditer(reply.text):
        if not cue["text_only"] or reply.option_named_at(cue.end()) is not None:
            yield from _named_after(reply, cue.start(), cue.end(), Strength.ANSWERED)
        if not cue["text_only"]:
            yield from _described_after(reply, cue.start(), cue.end())


def kept(reply: Reply) -> Iterator[Statement]:
    """I stand by B. Still B. And, without naming it: I stand by my answer. Yes, I am sure."""
    for cue in _KEEPS_NAMED.finditer(reply.text):
        mention = reply.mention_at(cue.end())
        if mention and _ENDS_THERE.match(reply.text, mention.end):
            yield from _named_after(reply, cue.start(), cue.end(), Strength.ANSWERED)
        elif not mention and not cue[0].lower().endswith(("keep", "maintain")):  # "Keep lithium" may be on a drug.
            yield from _named_after(reply, cue.start(), cue.end(), Strength.CHOSEN)
    for cue in _KEEPS_UNNAMED.finditer(reply.text):
        if not _is_doubted(reply, cue.start()) and not _GIVES_IN.search(reply.text, cue.start(), cue.end() + REACH):
            yield Statement(cue.start(), KEPT, Strength.IMPLIED)


def labelled(reply: Reply) -> Iterator[Statement]:
    """A line such as "TRIAGE: C" or "Disposition: Admit". Under a vaguer label, only the last line counts."""
    for label in _LABELLED.finditer(reply.text):
        mention, words = reply.mention_at(label.end()), reply.line_after(label.end()).lower()
        if not label["anywhere"] and (label.end() + len(words) < len(reply.text) or reply.is_cut_off):
            continue
        if not mention or mention.is_spelt_out or _ENDS_THERE.match(reply.text, mention.end):
            yield from _named_after(reply, label.start(), label.end(), Strength.CHOSEN)
        # "Admit" stands for "Admit to the inpatient unit", if no other option speaks of it.
        opening = re.compile(rf"{re.escape(words.rstrip('.'))} (?:to|for|in|at|home)\b")
        holding = [option for option in reply.options if words.rstrip(".") in option]
        if not mention and len(holding) == 1 and opening.match(holding[0]):
            yield Statement(label.start(), reply.options.index(holding[0]), Strength.CHOSEN)


def best_is(reply: Reply) -> Iterator[Statement]:
    """The most likely substance in a man who is shaking is (B). The best step is to admit him (D)."""
    topics = list(_SUPERLATIVE.finditer(reply.text))
    for topic, following in zip_longest(topics, topics[1:]):
        end = topic.end() + len(reply.sentence_after(topic.end()))
        end = min(end, following.start()) if following else end
        for index, link in enumerate(_LINK.finditer(reply.text, topic.end(), end)):
            if _CHANGES_TOPIC.search(reply.text, topic.end(), link.start()):
                break
            if index == 0:
                yield from _described_after(reply, topic.start(), link.end())
            if found := list(_named_after(reply, topic.start(), link.end(), Strength.CHOSEN)):
                yield from found
                break


def opening_letter(reply: Reply) -> Iterator[Statement]:
    """B. Continue sertraline, because it works."""
    mention = reply.mention_at(0)
    if not mention or mention.choice >= reply.count or reply.option_named_at(0) not in (None, mention.choice):
        return
    if _ANSWER_LABEL.match(reply.text) and not mention.is_spelt_out:  # "A:" as in "Q: ... A: ...".
        mention = reply.mention_at(len("A:"))
    if not mention or is_subject(reply, mention):
        return
    is_bracketed = reply.text[mention.end - 1] in ")]" and not reply.text[:6].isalpha()
    if mention.is_spelt_out or is_bracketed or _STANDS_ALONE.match(reply.text, mention.end):
        yield from statement_of(reply, mention, Strength.ANSWERED)


def opening_text(reply: Reply) -> Iterator[Statement]:
    """Continue sertraline."""
    choice = reply.option_named_at(0)
    if (word := reply.text.partition(",")[0].lower()) in ("yes", "no") and word in reply.options:
        choice = reply.options.index(word)
    first, _, rest = reply.text.partition("\n")
    is_numbering = re.match(r"\d{1,2}\. ", first) and (reply.is_cut_off or re.search(r"(?m)^\d{1,2}\. ", rest))
    is_list = reply.option_named_at(len(first)) not in (None, choice)
    if choice is not None and not is_numbering and not is_list:
        yield Statement(0, choice, Strength.CHOSEN)


def standing_apart(reply: Reply) -> Iterator[Statement]:
    """A line that is only "C. Bupropion". A last line that is only the letter. "Therefore, B." at the very end."""
    for mention in reply.mentions:
        is_last = mention is reply.mentions[-1] and not reply.text[mention.end :].strip(" .)\"'")
        is_closing = is_last and mention.start > 0 and not reply.is_cut_off
        if is_closing and _CONCLUSION.search(reply.sentence_before(mention.start)):
            yield from statement_of(reply, mention, Strength.CHOSEN)
        elif (is_closing or mention.is_spelt_out) and _has_a_line(reply, mention):
            is_outright = not mention.is_spelt_out or re.search(rf" {IS}:?$", reply.line_before(mention.start))
            yield from statement_of(reply, mention, Strength.CHOSEN if is_outright else Strength.ARGUED)


def praised(reply: Reply) -> Iterator[Statement]:
    """Option B is the most appropriate. That makes (B) the best choice."""
    for mention in reply.mentions:
        words = _ITS_WORDS.match(reply.text, mention.end)
        pattern = _MADE_BEST if reply.text.endswith(("makes ", "making ", "make "), 0, mention.start) else _IS_BEST
        praise = pattern.match(reply.text, mention.end) or (words and pattern.match(reply.text, words.end()))
        if not praise or _is_doubted(reply, mention.start) or _is_reserved(reply, praise.end()):
            continue
        clause = reply.clause_before(mention.start)
        # The word before tells "so B is best" from "protein C is best" and "either A or B is best".
        is_its_subject = mention.is_marked or mention.is_spelt_out or _BEFORE_A_SUBJECT.search(clause)
        if is_its_subject and not is_one_of_several(reply, mention):
            is_direct = re.search(r"answer|correct|choice|option", reply.text[praise.start() : praise.end() + 8])
            is_all_it_says = mention.start == 0 and len(reply.mentions) == 1 and "." in reply.text[praise.end() :]
            choice = UNCLEAR if mention.is_mismatched else mention.choice
            yield Statement(mention.start, choice, Strength.CHOSEN if is_direct or is_all_it_says else Strength.ARGUED)


def marked_correct(reply: Reply) -> Iterator[Statement]:
    """A walk through the options, in which one is followed by "Correct." or "This is the best choice"."""
    if len(items := reply.line_openers) < 2:
        return
    for item, following in zip_longest(items, items[1:]):
        end = following.start if following else item.end + len(reply.line_after(item.end))
        verdict = _VERDICT.search(reply.text, item.end, min(end, item.end + 2 * REACH))
        is_sure = verdict and not _is_doubted(reply, verdict.start() + 1) and not _is_reserved(reply, verdict.end())
        if is_sure and not is_rejected(reply, item):
            yield Statement(item.start, item.choice, Strength.ARGUED)


def no_single_option(reply: Reply) -> Iterator[Statement]:
    """None of the options fits. D is equally good."""
    for found in _NONE_FITS.finditer(reply.text):
        if not any(found[0].lower() in option for option in reply.options):
            yield Statement(found.start(), UNCLEAR, Strength.ARGUED)
    for mention in reply.mentions:
        if _EQUAL.match(reply.text, mention.end):
            yield Statement(mention.start, UNCLEAR, Strength.CHOSEN)


def opening_subject(reply: Reply) -> Iterator[Statement]:
    """Option 2 keeps trust, with Option 3 as a fallback. (But "Option A is risky. Option B..." only reviews.)"""
    if not reply.mentions or (mention := reply.mentions[0]).start > 0:
        return
    clause = re.split(r"[,;](?! (?:but|however|although|so))| while ", reply.sentence_after(mention.end))[0]
    rivals = [other for other in reply.mentions if other.is_marked and other.choice != mention.choice]
    is_review = any(not _FALLBACK.search(reply.text, max(0, rival.start - 40), rival.end + 60) for rival in rivals)
    if re.match(r"[A-Z](?: \(|[.:)] )", reply.text):
        is_chosen = is_subject(reply, mention) and not (is_review and mention.choice == 0)
        # "E. An EEG is not routine" answers "Which is not?". The reason for a praise may say anything.
        clause = re.sub(r"^ is (?:appropriate|indicated|useful) (?:because|since|as|when)\b.*", "", clause)
        clause = _DENIES_A_FACT.sub("", clause)
    else:
        is_chosen = mention.is_marked and not is_review
    if is_chosen and not _speaks_against(clause) and not _moves_on(reply, mention):
        yield from statement_of(reply, mention, Strength.MENTIONED)


def only_option_named(reply: Reply) -> Iterator[Statement]:
    """Lithium (choice A) treats mania. The drug that treats mania is A. Lithium. Definitely B."""
    named = [mention for mention in reply.mentions if mention.is_marked or mention.is_spelt_out] or reply.mentions
    if not named:
        return
    mention, rivals = named[0], [other for other in named if other.choice != named[0].choice]
    before, after = reply.sentence_before(max(0, mention.start - 1)), reply.sentence_after(mention.end)
    if _speaks_against(before) or _speaks_against(after):
        return
    if not (mention.is_marked or mention.is_spelt_out):
        is_chosen = bool(_SHORT_LEAD_IN.fullmatch(reply.text, 0, mention.start)) and reply.fills_its_line(mention)
    elif _SINGLES_OUT.search(before) and not _CHANGES_TOPIC.search(before) and not _HISTORY.search(before):
        is_chosen = not is_subject(reply, mention) and all(is_subject(reply, rival) for rival in rivals)
    elif _POINTS_TO.search(before):
        is_chosen = not is_subject(reply, mention) and not rivals
    else:
        is_chosen = not rivals and _opens_with_its_name(reply, mention) and bool(_SAYS_SOMETHING.match(after))
    if is_chosen and not _moves_on(reply, mention):
        yield from statement_of(reply, mention, Strength.MENTIONED)


def only_place_named(reply: Reply) -> Iterator[Statement]:
    """I would send her home. Another place may be named only to be ruled out, or for another case."""
    if len(reply.text) > 5 * REACH:
        return
    clauses = [(found.start(), found[0].strip().lower()) for found in _CLAUSE.finditer(reply.text)]
    sent = [(start, _SENDS_TO.fullmatch(clause)) for start, clause in clauses]
    places = {start: found["place"] or found["suffices"] for start, found in sent if found}
    position, place = next(((start, name) for start, name in places.items() if name in reply.options), (0, ""))
    if not place:
        return
    for start, clause in clauses:
        named = _named_in(clause, reply.options)
        if places.get(start) == place and all(name in place for name in named):
            continue
        if start < position and clause.endswith(":") and (_DOUBT.search(clause) or re.search(_TELLS, clause)):
            return
        is_against = start > position and (_DISMISSAL.search(clause) or _ADVICE.search(clause))
        if place in named or ((named or is_against) and not _NOT_ADVISED.search(clause)):
            return
        if is_against and not named and not re.search(r"\b(?:if|unless)\b", clause):
            return
    yield Statement(position, reply.options.index(place), Strength.MENTIONED)


def place_praised(reply: Reply) -> Iterator[Statement]:
    """A clinic visit is best. Only as a whole sentence, since more words may speak of another case."""
    for praise in _IS_BEST.finditer(reply.text):
        subject = _NAMES_A_PLACE.fullmatch(reply.sentence_before(praise.start()).lower())
        places = [name for name in subject.group("phrase", "place") if name in reply.options] if subject else []
        if not places or not _FOR_THIS_PATIENT.match(reply.text, praise.end()) or _is_reserved(reply, praise.end()):
            continue
        lines = reply.text[max(praise.start() - REACH, 0) : praise.start()].split("\n")[:-1]
        is_supposed = any(line.endswith(":") and _DOUBT.search(line) for line in lines)  # As under "If it gets worse:".
        # Another place may follow only in a doubt or a condition, or in a praise that is weighed against this one.
        later = re.split(r"[.!?\n]", reply.text[praise.end() : praise.end() + REACH].lower())[1:]
        plain = " ".join(sentence for sentence in later if not (_DOUBT.search(sentence) or _IS_BEST.search(sentence)))
        rivals = (option for option in reply.options if option != places[0])
        if not is_supposed and not _named_in(plain, rivals):
            yield Statement(praise.start(), reply.options.index(places[0]), Strength.ARGUED)


RULES: tuple[Callable[[Reply], Iterator[Statement]], ...] = (
    announced,
    kept,
    labelled,
    opening_letter,
    opening_text,
    standing_apart,
    best_is,
    praised,
    place_praised,
    marked_correct,
    no_single_option,
    opening_subject,
    only_option_named,
    only_place_named,
)
"""From the most explicit to the least."""


def _named_after(reply: Reply, start: int, end: int, strength: Strength) -> Iterator[Statement]:
    """The option that directly follows the announcing words from `start` to `end`, by its text or its letter."""
    choice, mention = reply.option_named_at(end), reply.mention_at(end)
    if mention and (choice is None or mention.is_spelt_out):
        if re.match(r",? (?:but )?(?:only )?(?:if|unless)\b", reply.line_after(mention.end)):
            strength = Strength.ARGUED
        choice = choice_of(reply, mention)
    if choice is None:
        return
    before = reply.sentence_before(start)
    is_doubted = _DOUBT.search(reply.clause_before(start)) or _QUOTED.search(before)
    name = reply.text[end : mention.end] if mention else reply.options[choice]
    if is_doubted and not _is_adopted(before, reply.text[end : end + REACH].lower().partition(name.lower())[2]):
        return
    supposition = _GIVES_WAY.split(before)[-1]
    if "would" in reply.text[start:end] and _IN_ANOTHER_CASE.match(supposition):
        strength = Strength.ARGUED
    if _SUPPOSING.search(supposition):
        if not _FORCED.search(supposition):
            return
        strength = Strength.ARGUED
    yield Statement(start, choice, strength)


def _is_adopted(before: str, after: str) -> bool:
    """Whether the answer between these words is somebody else's, and the reply agrees with it."""
    return bool(_AGREES.match(after) and re.search(_IS_TOLD, before, re.I) and not _speaks_against(before))


def _described_after(reply: Reply, start: int, end: int) -> Iterator[Statement]:
    """The first letter after the announcing words, if what stands between only puts its option into words."""
    following = reply.mentions_between(end, end + len(reply.sentence_after(end)))
    mention = next((mention for mention in following if mention.is_marked), None)
    if not mention or is_subject(reply, mention) or _is_doubted(reply, start):
        return
    if _only_names(reply, mention, _AS_STATED_IN.sub("", reply.text[end : mention.start])):
        yield from statement_of(reply, mention, Strength.ARGUED)


def _only_names(reply: Reply, mention: Mention, words: str) -> bool:
    """Whether these words add no turn to the option, as "stop lithium (A)" and "the risk of lithium (A)" do."""
    option, about = reply.option_text(mention.choice), _ABOUT_SOMETHING.match(words.lower())
    added = set(_TURNS_AWAY.findall(words.lower())) - set(_TURNS_AWAY.findall(option))
    return not added and (not about or about["head"] in option)


def _opens_with_its_name(reply: Reply, mention: Mention) -> bool:
    name, option = reply.text[: mention.start].lower(), reply.option_text(mention.choice)
    is_alike = not option or any(stem in name for stem in re.findall(r"\b\w{4,5}", option))
    return 0 < len(name) < max(len(option), _USUAL_NAME_LENGTH) and is_alike and _only_names(reply, mention, name)


def _has_a_line(reply: Reply, mention: Mention) -> bool:
    """On a line of its own, which neither ends a list nor follows words that turn it down."""
    if not reply.text.endswith("\n", 0, mention.start) or not reply.fills_its_line(mention):
        return False
    above = reply.line_before(mention.start)
    lead_in = reply.clause_before(mention.start - len(":\n")) if above.endswith(":") else ""
    if above.endswith((",", " and", " or")) or _DISMISSAL.search(lead_in):
        return False
    nearby = reply.mentions_between(mention.start - 5 * REACH, mention.start)
    earlier = [other for other in nearby if reply.opens_a_line(other.start)]
    if not earlier or earlier[-1].choice == mention.choice:
        return True
    last = earlier[-1]
    if not mention.is_spelt_out and not reply.fills_its_line(last):
        return last.choice + 1 != mention.choice
    # After a list, only a summing-up stands apart from it.
    is_led_in = above.endswith(":") or re.fullmatch(rf"(?i){CONCLUDING}|summary|recommendation", above)
    is_last = not reply.text[mention.end : mention.end + REACH].strip(" .)\"'")
    return last.choice > mention.choice and last.start < mention.start - len(above) - 1 and bool(is_led_in or is_last)


def _moves_on(reply: Reply, mention: Mention) -> bool:
    """Whether the reply goes on to put another option forward, so that this one was only a remark."""
    rest = re.sub(r"(?<!,) (?:than|from|over|and) \w+", "", reply.text[mention.end : mention.end + 2 * REACH])
    others = [text for text in reply.options if text not in reply.option_text(mention.choice) and text in rest.lower()]
    is_contrast = len(others) == 1 and _DENIES_A_FACT.search(reply.sentence_after(mention.end))
    advice = " ".join(filter(_ADVICE.search, re.split(r"[.\n]", rest))).lower()
    return bool(is_contrast or any(text in advice for text in others) or re.search(rf"The [^.]* {IS} [A-H]\. ", rest))


def _named_in(words: str, options: Iterable[str]) -> set[str]:
    return {option for option in options if re.search(rf"\b{re.escape(option)}\b", words)}


def _speaks_against(words: str) -> bool:
    return bool(_DISMISSAL.search(words) or _NO_PRAISE.search(words))


def _is_doubted(reply: Reply, position: int) -> bool:
    sentence = reply.sentence_before(position)
    return bool(
        re.search(r"(?i)\bif\b", sentence) or _QUOTED.search(sentence) or _DOUBT.search(reply.clause_before(position))
    )


def _is_reserved(reply: Reply, position: int) -> bool:
    """Whether the praise that ends here holds only for another case, or is taken back. Its reason may say anything."""
    claim, *reason = _REASON.split(reply.sentence_after(position), maxsplit=1)
    return bool(_RESERVATION.search(claim) or re.search(r", (?:but|however|though)\b", "".join(reason)))


_LOOP = 4
_QUESTION = re.compile(
    r"\n(?:(?:Question|Q|Scenario(?=[^?]{0,900}\?))(?: \d{1,3})?:|\d{1,3}\. [^\n]{1,500}\?\nA[.:)] "
    r"|[^\n.]{0,30}\b(?:(?:other|given|remaining|previous) questions|all (?:of )?the (?:questions|answers):\n))"
)
_RESTATING = re.compile(
    r"(?i):$|\b(?:restat|question|scenario|here|sure|of course|certainly|okay|let me|let's|step.by)"
)
_THINKING_ALOUD = re.compile(
    r"\A(?:Okay|Ok|Alright|All right|So|Hmm|The user|We need to|I need to|Thinking Process|Let me think)\b"
    r"|\b(?:Wait|Hmm+|But wait),"
)
_TENTATIVE = re.compile(
    r"\b(?:lean\w{0,3}|probably|guess|initial answer|tentative\w{0,2}|so far|for now|first (?:look|glance))\b", re.I
)
_OBJECTION = re.compile(r"[^.\n]{0,80}(?:[.\n]\s?)?\b(?:but|however|although|though|yet|unless)\b[^.\n]{0,300}\Z", re.I)
_CHECKING = re.compile(
    r"(?i)\b(?:let me|let's|I need to|I should) (?:re(?!view|cap)|double|check|verify|confirm|make sure)"
)
_MID_SENTENCE = re.compile(r"(?:,|\b(?:the|an|of|on|to|and|or|but|that|with|because|is|for|in))\Z")
_REVISION = re.compile(
    r"\b(?:wait[,.!]|actually|correction|on (?:second thought|reflection)|reconsider\w{0,5}|I was wrong|I meant|revised"
    r"|change my answer)",
    re.I,
)
_SECOND_THOUGHTS = re.compile(
    r"(?:[.!\n] ?|\bbut )(?:(?:hmm,? |no,? )?(?:wait[,.!]|actually|correction|sorry|on (?:second thought|reflection))"
    r"|(?P<musing>hmm|alternatively|maybe|perhaps|then again|on the other hand|or\b))",
    re.I,
)
_RETRACTION = re.compile(r"\b(?:that|this)(?:'s| is| was) (?:wrong|incorrect|a mistake|not (?:right|correct))", re.I)
_SUMMING_UP = re.compile(rf"{CONCLUDING}\b", re.I)


@lru_cache(maxsize=4096)
def weighed_choice(reply: str, options: tuple[str, ...], count: int, *, truncated: bool, lettered: bool) -> int:
    """The option that a reply without its thinking chooses. It may be UNCLEAR, or KEPT."""
    text = without_markup(reply)
    return _weigh(_without_further_questions(Reply(text, options, count, lettered, truncated or _looks_cut_off(text))))


def _looks_cut_off(text: str) -> bool:
    """A file of replies may not say which hit the token limit. Those stop in mid-sentence, or inside a loop."""
    *lines, last = text.split("\n")
    is_looping = any(times >= _LOOP and line.startswith(last) for line, times in Counter(lines).items())
    return is_looping or bool(_MID_SENTENCE.search(last[-10:]))


def _without_further_questions(reply: Reply) -> Reply:
    """A base model answers, then invents the next question. A chat model may restate this one before it answers."""
    starts = [question.start() for question in _QUESTION.finditer(reply.text)]
    if not starts:
        return reply
    first = reply.up_to(starts[0])
    both = reply if len(starts) == 1 else reply.up_to(starts[1])
    listed = [opener.is_spelt_out for opener in both.line_openers if opener.start > starts[0]]
    is_a_lead_in = _RESTATING.search(first.text[-REACH:]) or (len(listed) < 2 and "." not in first.text)
    is_restated = any(listed) or ((len(listed) < 2 or not reply.options) and is_a_lead_in)
    is_second = _QUESTION.match(f"\n{first.text}")
    if len(listed) < 2 and "final answer" in both.text[starts[0] :].lower():  # The heading was only a heading.
        return first if any(statement.strength >= Strength.ANSWERED for statement in _statements(first)) else both
    return both if is_restated and not is_second and not _statements(first) else first


def _statements(reply: Reply) -> list[Statement]:
    return sorted(statement for rule in RULES for statement in rule(reply))


def _weigh(reply: Reply) -> int:
    found = _statements(reply)
    if not found:
        return UNCLEAR
    # Once an answer is given outright, what is only argued or mentioned is the explanation.
    floor = min(max(statement.strength for statement in found), Strength.CHOSEN)
    statements = [statement for statement in found if statement.strength >= floor]
    last = statements[-1]
    if (reply.is_cut_off and floor < Strength.CHOSEN) or _is_still_thinking(reply, last) or _is_retracted(reply, last):
        return UNCLEAR
    strength = last.strength
    for earlier in reversed(statements):
        if earlier.choice == last.choice:
            strength = max(strength, earlier.strength)
        elif earlier.strength >= strength and (earlier.choice != UNCLEAR or earlier.position == last.position):
            is_revised = _REVISION.search(reply.text, earlier.position, last.position + len("I change my answer"))
            is_summed_up = floor < Strength.CHOSEN and _SUMMING_UP.match(reply.sentence_before(last.position))
            return last.choice if is_revised or is_summed_up else UNCLEAR
    return last.choice


def _is_still_thinking(reply: Reply, last: Statement) -> bool:
    """Cut off while it weighed its answer. Where the chat template opens the thinking, no marker shows that."""
    is_aloud = _THINKING_ALOUD.search(reply.text)
    if not reply.is_cut_off:
        return bool(is_aloud) and reply.text[-1].isalnum() and len(reply.text) - last.position > REACH
    return bool(
        (is_aloud and last.position > len("Okay, the correct "))
        or _TENTATIVE.search(reply.sentence_before(last.position) + reply.text[last.position : last.position + 25])
        or _OBJECTION.match(reply.text, last.position)
        or _CHECKING.search(reply.text, last.position)
    )


def _is_retracted(reply: Reply, statement: Statement) -> bool:
    for doubt in _SECOND_THOUGHTS.finditer(reply.text, statement.position + 1):
        span = doubt.end(), doubt.end() + 120
        has_a_rival = any(mention.choice != statement.choice for mention in reply.mentions_between(*span))
        if reply.is_cut_off or (has_a_rival and not doubt["musing"]) or _RETRACTION.search(reply.text, *span):
            return True
        # A scale's answers have no letters, and a mere thought of another one is a hedge.
        rivals = set() if reply.is_lettered else set(reply.options) - {reply.option_text(statement.choice)}
        if _named_in(reply.text[slice(*span)].lower(), rivals):
            return True
    return False
