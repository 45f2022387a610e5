"""Rules of last resort, for a reply that speaks well of one option and never says that it chooses it."""

import re
from collections.abc import Iterator

from mentat_hf.scoring.parsing.mentions import Mention, Reply
from mentat_hf.scoring.parsing.phrases import DISMISSAL, DOUBT, GOOD, IS, TURNS_DOWN, VERB
from mentat_hf.scoring.parsing.statements import Statement, Strength, is_subject, statement_of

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
    if not (is_review or _DESCRIBES.match(clause) or DOUBT.search(clause) or _CRITICISM.search(clause)):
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
    own = reply.option_text(mention.choice)
    is_stopped = any(word.lower() not in own for word in TURNS_DOWN.findall(before))
    if is_stopped or DISMISSAL.search(before + after) or _CRITICISM.search(after):
        return
    is_pointed_to = _POINTS_TO.search(before) and not _I_ONLY_SPEAK_OF.search(before)
    name = re.sub(r"^I (?:think|believe) ", "", before)
    is_thought = before and not name and not is_subject(reply, mention)
    is_short = len(name) < max(len(own), _USUAL_NAME_LENGTH) + len("the ")
    is_its_text = bool(name) and reply.shares_words_with(mention.choice, name) and is_short
    # The question may ask which drug is contraindicated, so any plain fact about the one option counts.
    is_commended = _COMMENDS.match(after) or (is_its_text and _A_FACT_OR_REASON.match(after))
    if is_pointed_to or is_thought or (len(before) == mention.start and is_commended):
        yield from statement_of(reply, mention, Strength.MENTIONED)


def _first_and_rivals(reply: Reply) -> tuple[Mention | None, list[Mention]]:
    marked = [mention for mention in reply.mentions if mention.is_marked or mention.is_spelt_out]
    return next(iter(marked), None), [mention for mention in marked if mention.choice != marked[0].choice]
