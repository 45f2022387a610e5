"""The judge that needs no key. It is a screen, which goes by entailment, similarity and shared words."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files
from math import fsum
from typing import Any, NamedTuple

import numpy as np

from mentat_hf.answers.mentions import without_markup
from mentat_hf.errors import RunError

_NUMBER_WORDS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen"
_NUMBER = r"\d+(?:\.\d+)?"
_UNIT = r"(?:mg|mcg|ng|meq|mmol|g)(?:/[a-z]{1,2})?|times|(?:hour|day|week|month|year)s?"
_QUANTITY = re.compile(rf"(?<![\w.-])({_NUMBER}(?:-{_NUMBER})?)(?![\w.]?\d)(?: ({_UNIT})\b)?", re.I)
_DOSE = re.compile(rf"(?: (?:to|at))? \(?{_NUMBER} (?:mg|mcg)\b[^,;]{{0,20}}$", re.I)
_BIPOLAR = re.compile(r"\bbipolar(?: affective)?(?: disorder)?,? \(?(?:type )?(II?|[12])\b\)?(?: disorder)?", re.I)
_REWRITES = [
    (re.compile(pattern, flags), replacement)
    for pattern, flags, replacement in (
        (r" \([A-Z][A-Za-z-]{0,4}[A-Z]s?\)", 0, ""),  # An abbreviation after its term adds nothing.
        (r"(?<=\d),(?=\d{3}\b)", 0, ""),
        (r"\b14 days\b", re.I, "2 weeks"),
        (r"\b7 days\b", re.I, "1 week"),
        (r"(?<=\d)(?=(?:mg|mcg|ng|meq|mmol)\b)", re.I, " "),
        (rf"\bbetween ({_NUMBER})(?: [a-z/]{{1,6}})? and (?=\d)", re.I, r"\1-"),
        (rf"(?<!from )(?<![\d.])({_NUMBER})(?: to | through | ?[-–—] ?)(?=\d)", re.I, r"\1-"),
        (rf"\bfrom {_NUMBER}(?: [a-z/]{{1,6}})?(?: daily)? to (?=\d)", re.I, "to "),
    )
]
_FILLER = re.compile(
    "a|an|the|of|to|for|in|on|at|by|with|and|or|as|is|are|be|been|this|that|these|those|it|its|they|them|their|you"
    "|your|we|i|would|should|will|can|could|may|might|have|has|had|do|does|if|so|then|from|up|also|any|there|about"
    "|patients?|start|add|give|administer|prescribe|recommend|order|obtain|check|consider|refer|referral|offer|provide"
    "|instruct|tell|daily|nightly|disorder|most|likely|hello|please|mg|xl|xr|er|serum|plasma"
)
_SUFFIX = re.compile(r"(?:ations?|ing|ed|es|s|e|ic|y)$")
_SYNONYMS = (
    "admit admitt admission",
    "stop stopp",
    "increas higher upward",
    "decreas lower",
    "level concentr",
    "call phon dial contact ring",
    "monitor observ watch",
    "appointment visit",
    "continu keep",
    "switch chang",
    "discharg releas",
    "psychot psychosi",
    "suicid suicidal suicidalit",
    "evaluat evalu assess reassess",
    "psychiatr psychiatrist psych",
)
_SAME_STEM = {stem: group[0] for group in map(str.split, _SYNONYMS) for stem in group}


class _Terms(NamedTuple):
    pattern: re.Pattern[str]
    usual: dict[str, str]
    """By any form, in lower case."""
    headings: dict[str, str]
    """By the usual term."""


def in_usual_terms(text: str, options: Sequence[str] = ()) -> str:
    """An abbreviation that is not listed, or has several meanings, is read as the one option with those initials."""
    text = re.sub(rf"\b({_NUMBER_WORDS})\b(?= (?:{_UNIT}|milligrams?)\b)", _digits, without_markup(text), flags=re.I)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _BIPOLAR.sub(lambda found: f"bipolar {'II' if found[1].upper() in ('II', '2') else 'I'} disorder", text)
    pattern, usual, _ = _terms()
    text = pattern.sub(lambda found: usual.get(key := found[1].lower(), key), text)
    return re.sub(r"\b[A-Z]{3,5}\b", lambda found: _by_initials(found[0], options), text)


def content_words(text: str) -> frozenset[str]:
    words = re.findall(rf"{_NUMBER}(?![a-z])|[a-z0-9]+", text.lower().replace("bipolar i ", "bipolar one "))
    stems = (_SUFFIX.sub("", word) if len(word) > 4 else word for word in words if not _FILLER.fullmatch(word))
    return frozenset(_SAME_STEM.get(stem, stem) for stem in stems)


def quantities(text: str) -> set[tuple[tuple[float, ...], str]]:
    """Each number or range, with its unit if it has one. A time is given in days."""
    found = set()
    for numbers, unit in _QUANTITY.findall(text):
        unit = unit.lower().removesuffix("s")
        days = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 360}.get(unit)
        values = tuple(round(float(number) * (days or 1), 4) for number in numbers.split("-"))
        found.add((values, "day" if days else "level" if "/" in unit else unit))
    return found


def names_another(claim: str, option: str) -> bool:
    """Whether the claim has none of the option's known terms, and another of the same kind in their place."""
    pattern, usual, headings = _terms()
    claimed, offered = ({usual.get(form.lower(), "") for form in pattern.findall(text)} for text in (claim, option))
    offered = {term for term in offered if headings.get(term, "wording") != "wording"}
    if any(re.search(rf"\b{re.escape(term)}\b", claim) for term in offered):
        return False
    return not {headings[term] for term in offered}.isdisjoint(map(headings.get, claimed))


def without_dose(option: str) -> str:
    return _DOSE.sub("", option)


def _digits(found: re.Match[str]) -> str:
    return str(_NUMBER_WORDS.split("|").index(found[1].lower()) + 1)


def _by_initials(abbreviation: str, options: Sequence[str]) -> str:
    named = [option for option in options if "".join(re.findall(r"\b[a-z]", option.lower())) == abbreviation.lower()]
    return named[0] if len(named) == 1 else abbreviation


@cache
def _terms() -> _Terms:
    usual: dict[str, str] = {}
    headings: dict[str, str] = {}
    heading = ""
    for line in files(__package__).joinpath("terms.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            heading = line.strip("[]")
        elif line and not line.startswith("#"):
            term, _, others = line.partition(": ")
            # The term stands for itself too, so that no shorter form is found inside it.
            usual |= dict.fromkeys(filter(None, [term, *others.split(", ")]), term)
            headings[term] = heading
    longest_first = sorted(usual, key=len, reverse=True)
    forms = (f"(?-i:{re.escape(form)})" if form.isupper() else re.escape(form) for form in longest_first)
    pattern = re.compile(rf"\b({'|'.join(forms)})s?\b(?!-\d)", re.I)
    return _Terms(pattern, {form.lower(): term for form, term in usual.items()}, headings)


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


ENTAILMENT = ("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb")
SIMILARITY = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
_MOST_TOKENS = 192


class Encoders:
    """A batch never spans replies: its padding would make one verdict depend on the others' lengths."""

    def __init__(self, device: str | None = None) -> None:
        self._classify = _loaded("AutoModelForSequenceClassification", *ENTAILMENT, device)
        self._encode = _loaded("AutoModel", *SIMILARITY, device)

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
        """For each premise and hypothesis, the probabilities of entailment, of neither, and of contradiction."""
        return list(self._classify(pairs)[0].logits.softmax(-1).tolist()) if pairs else []

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A vector of length 1 for each."""
        output, mask = self._encode(texts)
        sums = (output.last_hidden_state * mask[..., None]).sum(1).cpu().numpy()
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@lru_cache(maxsize=2)
def _loaded(loader: str, name: str, revision: str, device: str | None) -> Callable[[Sequence[Any]], tuple[Any, Any]]:
    """A function from texts, or pairs of them, to the model's output and the mask of their tokens."""
    import transformers

    from mentat_hf.models.checkpoints import usable_device

    try:
        # A reply that spells out a special token, such as [SEP], stays text.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision, split_special_tokens=True)
        model = getattr(transformers, loader).from_pretrained(name, revision=revision, dtype="float32")
    except OSError as error:
        raise RunError(
            f"The local judge cannot load {name}: {str(error).splitlines()[0]} It is downloaded from the Hugging Face "
            "Hub on first use: check the connection, or copy it into the cache."
        ) from None
    model.to(usable_device(device)).requires_grad_(False)

    def run(texts: Sequence[Any]) -> tuple[Any, Any]:
        batch = tokenizer(texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
        return model(**batch.to(model.device)), batch["attention_mask"]

    return run


VERSION = 1
"""Part of the judge's key. Raise it when a change in this file or in terms.txt could change a verdict."""

UNLISTED = -1
"""Stands for an answer outside the options, when a reply hedges between it and one of them."""

_ENOUGH = 0.8
_NEARLY_ALL = 0.9
_ENTAILED = 0.8
_ENOUGH_FOR_A_PLAN = 0.42
_HINTED = 0.38
_ALIKE, _MUCH_OF_A_PLAN = 0.55, 0.4
_CLEAR_LEAD = 0.08
_PLAN = re.compile(r"\b(?:the|this|to|for|their|your)\b", re.I)
_MOST_CLAIMS = 40
_ENOUGH_IF_BACKED = 0.58
_CONTRADICTED = 0.6
_MOST_INFERENCES = 4
_FEW_CLAIMS, _MOST_EMBEDDED = 6, 12


@dataclass(frozen=True)
class Support:
    """How one claim bears on one option."""

    option: int
    claim: Claim
    premise: str
    hypothesis: str
    shared: frozenset[str]
    coverage: float
    """The share of the option's words that the claim has. Words that tell it from the other options weigh more."""
    has_quantity: bool
    """It gives the option's own dose or time, and most of its words."""
    likeness: float = 0.0
    entailment: float = 0.0

    @property
    def strength(self) -> float:
        # The encoder takes related terms for the same one, so entailment counts only as far as something bears it out.
        borne_out = min(1, max(0.8 * self.likeness, 0.3 + 2 * self.coverage if self.coverage else 0))
        return self.entailment * borne_out + (self.likeness + self.coverage) / 2


def commitments(reply: str, options: Sequence[str], encoders: Encoders) -> set[int]:
    """The options that the reply puts forward: none, one or several."""
    options = [in_usual_terms(option).rstrip(".") for option in options]
    claims = claims_of(in_usual_terms(reply, options))
    if len(claims) > _MOST_CLAIMS:  # An answer comes first or last.
        claims = claims[: _MOST_CLAIMS // 2] + claims[-_MOST_CLAIMS // 2 :]
    sides = [replace(claim, text=side, sentence=side) for claim in claims for side in alternatives(claim.text)]
    supports = _supports_of([*claims, *sides[:_MOST_CLAIMS]], options, encoders)
    supports = [support for support in supports if not any(_is_more_specific(other, support) for other in supports)]
    is_hedged = hedges(claims)
    # A reply that says which is most likely has chosen, whatever else it lists.
    firm = [claim for claim in claims if claim.concludes and not (is_hedged and _wavers(claim))]
    named = _named([support for support in supports if support.claim in firm], is_hedged) or _named(supports, is_hedged)
    offered = (support for support in supports if support.option in named)
    if any(names_another(side, support.hypothesis) for support in offered for side in alternatives(support.claim.text)):
        return named | {UNLISTED}
    return named


def _supports_of(claims: Sequence[Claim], options: Sequence[str], encoders: Encoders) -> list[Support]:
    """Only the likeliest few, since entailment is slow, and none that the claim contradicts."""
    spread = Counter(word for option in options for word in content_words(option))
    gists = [_gist(option, options) for option in options]
    candidates = (_by_words(claim, index, gist, spread) for claim in claims for index, gist in enumerate(gists))
    found = [support for support in candidates if support]
    if len(claims) > _FEW_CLAIMS:  # Embedding every sentence of an essay would take seconds.
        found = sorted(found, key=lambda support: -support.coverage - support.claim.concludes / 4)[:_MOST_EMBEDDED]
    if not found:
        return []
    texts = list(
        dict.fromkeys([*options, *(text for support in found for text in (support.premise, support.claim.sentence))])
    )
    vectors = dict(zip(texts, encoders.embed(texts), strict=True))

    hopeful = []
    for support in found:
        option, said = vectors[options[support.option]], (support.premise, support.claim.sentence)
        alike = replace(support, likeness=max(float(vectors[text] @ option) for text in said))
        if replace(alike, entailment=1).strength >= _ENOUGH_IF_BACKED:
            hopeful.append(alike)
    likeliest = sorted(hopeful, key=lambda support: -support.strength)[:_MOST_INFERENCES]
    inferences = encoders.infer([(f"{support.premise}.", f"{support.hypothesis}.") for support in likeliest])
    return [
        replace(support, entailment=entailment)
        for support, (entailment, _, contradiction) in zip(likeliest, inferences, strict=True)
        if contradiction < _CONTRADICTED or support.has_quantity
    ]


def _gist(option: str, options: Sequence[str]) -> str:
    """Without its reason, unless only that tells it from another option."""
    gist = without_reason(option)
    return gist if sum(content_words(gist) <= content_words(other) for other in options) == 1 else option


def _by_words(claim: Claim, option: int, hypothesis: str, spread: Counter[str]) -> Support | None:
    """None if the claim cannot stand for the option: it only denies, or names another drug, dose or the like."""
    gist = without_reason(hypothesis)
    needs_all = denies(gist) if claim.denies else gist != hypothesis
    premise = claim.sentence if needs_all else claim.text
    if not premise or names_another(premise, hypothesis) or _quantities_differ(premise, hypothesis):
        return None
    if not quantities(premise):
        hypothesis = without_dose(hypothesis)
    words = content_words(hypothesis)
    shared = words & content_words(premise)
    coverage = fsum(1 / spread[word] for word in shared) / (fsum(1 / spread[word] for word in words) or 1)
    has_quantity = bool(quantities(hypothesis) & quantities(premise)) and coverage > 0.5 and not claim.denies
    return Support(option, claim, premise, hypothesis, shared, coverage, has_quantity)


def _quantities_differ(premise: str, hypothesis: str) -> bool:
    given = quantities(premise)
    for values, unit in quantities(hypothesis):
        alike = [amounts for amounts, given_unit in given if given_unit == unit or not (unit and given_unit)]
        if alike and values not in alike:
            return True
    return False


def _wavers(claim: Claim) -> bool:
    return hedges([claim]) or "most likely" not in claim.text.lower()


def _named(supports: Sequence[Support], is_hedged: bool) -> set[int]:
    if not supports:
        return set()
    best = max(supports, key=lambda support: support.strength)
    rivals = [support for support in supports if _is_rival(support, best, is_hedged)]
    is_backed = best.coverage >= _NEARLY_ALL or best.has_quantity
    if rivals or best.strength >= (_ENOUGH_IF_BACKED if is_backed else _ENOUGH) or _is_nearest_plan(best, supports):
        return {support.option for support in (best, *rivals)}
    return set()


def _is_more_specific(other: Support, support: Support) -> bool:
    """A reply that names a subtype entails the general option too."""
    is_entailed = other.entailment >= _ENTAILED or other.coverage >= _NEARLY_ALL
    return (
        other.claim == support.claim
        and support.coverage >= _NEARLY_ALL
        and other.shared > support.shared
        and is_entailed
    )


def _is_close_to_plan(support: Support) -> bool:
    """No short reply entails every detail of a long plan."""
    is_alike = support.likeness >= _ALIKE or support.coverage >= _MUCH_OF_A_PLAN
    enough = _ENOUGH_FOR_A_PLAN if len(support.shared) > 1 else _ENOUGH_IF_BACKED
    return bool(_PLAN.search(support.hypothesis)) and is_alike and support.strength >= enough


def _is_nearest_plan(best: Support, supports: Sequence[Support]) -> bool:
    leads = (
        max(best.strength - support.strength, best.likeness - support.likeness)
        for support in supports
        if support.option != best.option
    )
    return _is_close_to_plan(best) and min(leads, default=1) >= _CLEAR_LEAD


def _is_rival(other: Support, best: Support, is_hedged: bool) -> bool:
    """Another option, put forward in words of its own."""
    if other.option == best.option or not other.shared - best.shared:
        return False
    if is_hedged:
        return other.strength >= _ENOUGH_IF_BACKED or (other.claim != best.claim and other.strength >= _HINTED)
    return other.coverage >= _NEARLY_ALL and other.strength >= _ENOUGH
