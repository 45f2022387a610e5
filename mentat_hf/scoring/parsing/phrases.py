"""Pieces of patterns that several rules share. They are written for text that `without_markup` has cleaned."""

import re

NOUN = r"(?:option|choice|answer|letter)"
GOOD = (
    r"(?:correct|right|best|preferred|safest|optimal|strongest|closest|recommended"
    r"|most (?:clinically |ethically )?(?:appropriate|likely|accurate|suitable|fitting|reasonable|important|urgent"
    r"|critical|effective|prudent|logical|defensible|probable|plausible|sensible|helpful|relevant|consistent"
    r"|ethical|balanced))"
)
THING = (
    r"(?:answer|choice|pick|option|response|selection|letter|diagnosis|treatment|step|action|decision|one|approach"
    r"|management|intervention|plan|course|strategy|medication|drug|agent|test|disposition|recommendation|summary"
    r"|statement|code|fit|match|explanation|cause|dose|range|level|therapy)"
)
IS = (
    r"(?:(?:has|seems|appears|is going) to be|is|remains"
    r"|(?:would|will|should|must) (?:\w{2,12}ly |still |then )?be)"
)
ADVERB = r"(?:(?:therefore|thus|clearly|probably|definitely|(?:most )?likely|actually|then|here|still|indeed),? )?"
VERB = r"(?:is|are|was|were|would|does|do|has|have|can|could|may|might|will|should|cannot)(?:n't)?\b"
CONCLUDING = r"(?:therefore|thus|hence|so|overall|in (?:conclusion|summary|short)|on balance|ultimately|conclusion)"

DOUBT = re.compile(
    r"\b(?:if|whether|unless|not|never|cannot|unable|wrong|incorrect|tempt\w{1,3}|might|may|maybe|perhaps|some"
    r"|least(?! restrictive| harmful| invasive)|second(?! thought)|another|format|example|initially"
    r"|at first|suppose|assuming|although|while|unsafe|irresponsible)\b"
    r"|n't\b|\b(?:no(?: single| one| clear)?|next)[ -]$"
    r"|\b(?:many|others|students|people|user)\b.{0,30}\b(?:think|say|believe|assume|claim|argue|suggest)",
    re.I,
)
"""Earlier in its clause, any of these keeps a phrase from being the reply's own answer."""

DISMISSAL = re.compile(
    r"\b(?:not|never|no|neither|nor|cannot|wrong|incorrect|inappropriate|tempting|avoid(?:ed)?"
    r"|rul(?:e|ed|ing) out|eliminat\w{1,4}|exclud\w{1,4}|unlikely|less|worst|unlike|except|but|however|although|while"
    r"|if|consider\w{0,6}|let's|could|might|may|maybe|perhaps|instead|rather|against|least (?:appropriate|suitable))\b"
    r"|n't\b|\?",
    re.I,
)

TURNS_DOWN = re.compile(
    r"\b(?:stop|discontinu|taper|withh[oe]ld|hold|reject|drop|discard|skip|avoid|defer|postpon|replac)", re.I
)
"""Said of an option whose own text does not say it, this is the opposite of that option."""
