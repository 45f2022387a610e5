"""From the statements that the rules find in a reply to one choice, or to none when they conflict."""

import re
from collections import Counter
from collections.abc import Sequence

from mentat_hf.answers.parsing.mentions import CONCLUDING, REACH, Reply
from mentat_hf.answers.parsing.reply_text import without_markup, without_thoughts
from mentat_hf.answers.parsing.rules import RULES
from mentat_hf.answers.parsing.statements import UNCLEAR, Statement, Strength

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
    r"|(?P<musing>hmm|alternatively|maybe|perhaps|then again|on the other hand))",
    re.I,
)
_RETRACTION = re.compile(r"\b(?:that|this)(?:'s| is| was) (?:wrong|incorrect|a mistake|not (?:right|correct))", re.I)
_SUMMING_UP = re.compile(rf"{CONCLUDING}\b", re.I)


def weighed_choice(reply: str, options: Sequence[str], count: int, truncated: bool) -> int:
    """Negative when there is no single clear one."""
    text = without_markup(without_thoughts(reply))
    return _weigh(_without_further_questions(Reply(text, options, count, truncated or _looks_cut_off(text))))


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
    first = Reply(reply.text[: starts[0]], reply.options, reply.count, is_cut_off=False)
    both = reply if len(starts) == 1 else Reply(reply.text[: starts[1]], reply.options, reply.count, is_cut_off=False)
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
    return False
