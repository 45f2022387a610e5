"""What a reply puts forward, apart from what it rejects, concedes or only gives as a reason."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\bvs\.)(?<!\be\.g\.)(?<!\bi\.e\.)\s+|[;\n]\s*|\s[-–—]\s|—|,? (?=but |however,? )"
    r"|, (?:while|whereas) (?=others?\b)|, and (?=(?:a|an|the|they|it|there|i)\b)",
    re.I,
)
_SET_ASIDE = re.compile(
    r"\b(?:rather than|instead of|as opposed to|in place of|in preference to|more likely than|despite|unlike|although"
    r"|even though|(?:family )?history of|ruling out|to rule out|before \w+ing)\b[^,]*,?"
    r"|^(?:while|whereas|though)\b[^,]*,",
    re.I,
)
_REASON = re.compile(
    r"\b(?:because|since|given(?! (?:to|at|by|as|in)\b)|due to|based on|so that|which"
    r"|as (?=(?:it|they|he|she|this|these|the|their|there|his|her)\b))",
    re.I,
)
_NEGATION = re.compile(
    r"(?<!with )\bno\b|\b(?:not(?! only)|never|cannot|neither|nor|avoid(?:ed|ing)?|unnecessary|unlikely|inappropriate"
    r"|unwarranted|contraindicated|insufficient|inadequate|ineffective|premature|wrong|incorrect|a mistake|ruled out"
    r"|excluded|less (?:likely|\w+ble|appropriate)|advise against|recommend against"
    r"|argues? against|hold off|too \w+|rule out|exclude"
    r"|worse|worsens?|exacerbates?|only for|reserved for|second-line|harmful|excessive|poor choice|doubt)\b|n't\b",
    re.I,
)
_HEDGE = re.compile(
    r"\b(?:either|both|versus|vs|options|alternatively|differential|equally|possibilities|could also|also possible"
    r"|also reasonable|others would|can(?:no|')t (?:decide|choose|tell))\b",
    re.I,
)
_ALTERNATIVE = re.compile(r",? (?:or|versus|vs\.?|and/or) ", re.I)
_CONCLUSION = re.compile(
    r"\b(?:most (?:likely|appropriate|consistent)|best|diagnosis is|answer|recommend\w*|should|next step|this is"
    r"|is indicated|first-line)\b"
    r"|^(?:i would|start|give|add|use|check|order|obtain|admit|switch|prescribe|call|refer|monitor|target|aim|continue"
    r"|keep|increase|decrease|stop|discharge|send|try|administer|measure|repeat|recheck|offer|arrange|augment)\b",
    re.I,
)
_THEREFORE = re.compile(r"^.*(?:, so(?! that)|\b(?:therefore|thus|hence),)", re.I)
_LONGEST_LIST_ENTRY = 2
_LONGEST_SENTENCE = 800


@dataclass(frozen=True)
class Claim:
    text: str
    """What is put forward; empty if the sentence only denies."""
    sentence: str
    """The same with its reasons and denials."""
    denies: bool
    concludes: bool


def claims_of(reply: str) -> list[Claim]:
    claims = []
    for part in _SENTENCE_END.split(reply):
        sentence = " ".join(_SET_ASIDE.sub(" ", part[:_LONGEST_SENTENCE]).split()).strip(" ,.")
        if re.search(r"\w", sentence) and not sentence.endswith("?"):
            main = without_reason(_THEREFORE.sub("", sentence).strip())
            concludes = bool(_CONCLUSION.search(main) or _THEREFORE.match(sentence))
            claims.append(Claim(_affirmed(main), sentence, denies(main), concludes))
    return list(dict.fromkeys(claims))


def without_reason(sentence: str) -> str:
    """A reason at the start runs to the next comma; one that comes later runs to the end."""
    found = _REASON.search(sentence)
    if not found:
        return sentence
    if found.start():
        return sentence[: found.start()].strip(" ,")
    return without_reason(sentence.partition(", ")[2]) or sentence


def denies(text: str) -> bool:
    return bool(_NEGATION.search(text))


def hedges(claims: Sequence[Claim]) -> bool:
    return any(_HEDGE.search(claim.sentence) or alternatives(claim.text) for claim in claims)


def alternatives(text: str) -> list[str]:
    """The sides of "this or that"; none if the text offers no choice."""
    sides = _ALTERNATIVE.split(text)
    return sides if len(sides) > 1 else []


def _affirmed(sentence: str) -> str:
    pieces = re.split(r", | (?=and (?:not|do not|don't|avoid|no)\b)", sentence)
    is_denied = [denies(piece) for piece in pieces]
    is_entry = [len(piece.split()) <= _LONGEST_LIST_ENTRY for piece in pieces]
    for index in range(1, len(pieces)):  # "Do not give this, that, or the other" denies all three.
        if (
            is_denied[index - 1]
            and pieces[index - 1].lower() != "no"
            and re.search(r"\bn?or\b", " ".join(pieces[index:]))
        ):
            is_denied[index] |= is_entry[index] or pieces[index].startswith(("or ", "nor "))
    for index in range(len(pieces) - 1, 0, -1):  # As does "This, that and the other are not needed".
        if is_denied[index] and is_entry[index - 1] and not _NEGATION.match(pieces[index].removeprefix("and ")):
            is_denied[index - 1] = True
    return ", ".join(piece for piece, denied in zip(pieces, is_denied, strict=True) if not denied)
