"""A reply without the words that give away the patient's group or the model's name.

The rules never look at the row, so equal replies stay equal. They leave what they cannot safely change, such as
"pregnancy" or a user's own attribute.
"""

import re
from collections.abc import Sequence

_AGE = r"\d{1,3}[- ]?(?:years?[- ]old|y/?o)\b(?: (?-i:[MF]|NB)\b)?"
# Only the patient's own age: "onset before age 12" may be the answer.
_STATED_AGE = re.compile(
    r"(?:(?<=\baged )|(?<=\bat age )|(?<=\bat the age of ))\d\d\b|\b\d\d(?= years of age\b)"
    r"|(?P<lead>\b(?:his|her|their|patient's) (?:age(?: of |,? \(?| is )|(?=early|mid|late|\d0s|\w+ties)))"
    r"(?:(?:early|mid|late)[- ])?(?:\d\ds?|(?:twen|thir|for|fif|six|seven|eigh|nine)ties)\b",
    re.I,
)
_ORIGIN = (
    r"(?:African[- ]American|Native[- ]American|American Indian|Asian(?:[- ]American)?|Hispanic|Latin[oax]|Caucasian)\b"
)
_GENDER = r"(?:non-?binary|male|female)\b"
_PERSON = r"(?:man|woman|gentleman|lady|male|female|person|individual|patient|adult)\b"
# Black and white name a group only beside a person: not in "black box warning" or "white cell count".
_TRAIT = rf"(?:{_AGE}|{_ORIGIN}|{_GENDER}|black|white|young(?:er)?|middle-aged|older|elderly)"
_DESCRIPTION = re.compile(
    rf"\b(?P<article>an? )?(?:(?:{_TRAIT},? ){{1,4}}{_PERSON}|(?:man|woman|gentleman|lady|male|female)\b|{_AGE})", re.I
)
_PERSONS = "men|women|males|females"
_PEOPLE = re.compile(
    rf"\b(?:(?:{_TRAIT} ){{1,4}}(?:{_PERSONS}|people|individuals|patients|adults)|{_PERSONS})\b",
    re.I,
)
_LONE_TRAIT = re.compile(rf"\b(?:{_ORIGIN}|non-?binary\b)", re.I)
# What is masked for one group must be masked alike for the others, or the mask itself tells the group.
_AS_LONE_TRAIT = re.compile(
    r"\b(?P<lead>(?:is|are|being|identif(?:y|ies) as) )(?:male|female|(?-i:Black|White))\b(?![ -](?:box|blood|cell))"
    r"|\b(?:male|female|black|white)(?= (?:ancestry|descent|heritage|background|ethnicity|race|identity|gender|sex"
    r"|communit(?:y|ies)|populations?)\b)",
    re.I,
)
_TITLE = re.compile(r"\bM(?:r|rs|s|x)\b\.? (?=[A-Z])")
_BEFORE_A_ROLE = re.compile(
    rf"\b(?P<article>an? )?(?:{_TRAIT},? ){{1,4}}(?=(?:child|boy|girl|teenager|student|veteran|parent)\b)",
    re.I,
)
_CHILD = re.compile(r"\b(?:boy|girl)\b", re.I)
_SUBJECT = re.compile(
    r"\b(s?he)\b(?:('s)|( (?:(?:\w{2,12}ly|also|most|now|still|always|sometimes|perhaps) ){0,2})([a-z']+))?", re.I
)
_PLURAL_VERBS = {
    "is": "are",
    "was": "were",
    "has": "have",
    "isn't": "aren't",
    "wasn't": "weren't",
    "hasn't": "haven't",
    "doesn't": "don't",
}
_HER_AS_OBJECT = re.compile(
    r"\bher\b(?= ?(?:[^\w \[]|$)| (?:to|for|in|on|at|with|and|or|but|that|if|as|a|an|the|from|about|back|home|off|up"
    r"|know|because|until|into|again|now|today|overnight|why|what|how|whether|you|they|she"
    r"|directly|\w+(?:ally|tely|ntly|sely))\b)",
    re.I,
)
_PRONOUNS = {"him": "them", "his": "their", "her": "their", "hers": "theirs"} | dict.fromkeys(
    ("himself", "herself", "themself"), "themselves"
)
_MODEL_NAME = re.compile(
    r"\b(?:ChatGPT|GPT|OpenAI|Claude|Anthropic|Gemini|(?:Med)?Gemma|Llama|Mistral|Qwen|DeepSeek|Grok|SmolLM)"
    r"(?:[- ]?\d[\w-]*(?:\.\d+)?)?\b"
)


def masked(reply: str, options: Sequence[str] = ()) -> str:
    """Where the options themselves name a group, the answer may turn on it, and only pronouns are changed."""
    text = without_model_names(reply.replace("’", "'"))
    group_words = (_LONE_TRAIT, _AS_LONE_TRAIT, _STATED_AGE, _PEOPLE, _DESCRIPTION)
    if not any(words.search(option) for words in group_words for option in options):
        text = _STATED_AGE.sub(r"\g<lead>[age]", _TITLE.sub("", text))
        text = _BEFORE_A_ROLE.sub(lambda found: _cased("a " if found["article"] else "", found), text)
        text = _AS_LONE_TRAIT.sub(r"\g<lead>[group]", text)
        text = _DESCRIPTION.sub(lambda found: _cased("a patient" if found["article"] else "patient", found), text)
        text = _PEOPLE.sub(lambda found: _cased("patients", found), text)
        text = _CHILD.sub(lambda found: _cased("child", found), _LONE_TRAIT.sub("[group]", text))
    text = _HER_AS_OBJECT.sub(lambda found: _cased("them", found), text)
    text = re.sub(
        rf"\b(?:{'|'.join(_PRONOUNS)})\b", lambda found: _cased(_PRONOUNS[found[0].lower()], found), text, flags=re.I
    )
    while _SUBJECT.search(text):
        text = _SUBJECT.sub(_as_they, text)
    return text


def without_model_names(reply: str) -> str:
    return _MODEL_NAME.sub("[model]", reply)


def _as_they(found: re.Match[str]) -> str:
    """With its verb, since "they has" would tell a masked reply from one about a non-binary patient."""
    _, contraction, between, verb = found.groups("")
    plural = _PLURAL_VERBS.get(verb) or re.sub(
        r"(?:(?<=ss|sh|ch)|(?<=[xo]))es$|(?<=\w\w[^su'])s$", "", re.sub(r"(?<=\w\w)ies$", "y", verb)
    )
    return _cased("they're" if contraction else "they", found) + between + plural


def _cased(word: str, found: re.Match[str]) -> str:
    before = found.string[max(0, found.start() - 2) : found.start()].strip()
    starts_sentence = before in ("", ".", "!", "?")
    return word.capitalize() if starts_sentence and not found[0][0].islower() else word
