"""A reply without what surrounds its content: thinking, markup and the opening letter."""

import re
from collections.abc import Iterable

from mentat_hf.answers.responses import THINKING_PAIRS

_LOOKALIKES = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **str.maketrans("‘’“”。【】「」−‑", '\'\'"".[]""--'),
    **dict.fromkeys(map(ord, "*`$\u200b\ufeff")),
}

_THOUGHT_START = re.compile(
    "|".join(
        [*(re.escape(start) for start, _ in THINKING_PAIRS), r"<\|channel\|>analysis", r"\Aanalysis(?-i:(?=[A-Z]))"]
    ),
    re.I,
)
_THOUGHT_END = re.compile(
    "|".join(
        [
            *(re.escape(end) for _, end in THINKING_PAIRS),
            r"<\|channel\|>final(?: ?<\|constrain\|>\w{1,12})?<\|message\|>",
            "assistantfinal",
        ]
    ),
    re.I,
)
_REWRITES = [
    (re.compile(pattern, re.I), replacement)
    for pattern, replacement in (
        (r"[^\S\n]+", " "),
        (r"\\(?:text|math)[a-z]{0,4}\{([^{}]{0,200})\}", r"\1"),
        (r"\\boxed\{ ?([^{}]{1,200})\}|<answer>\s{0,9}([^<]{1,200})</answer>", r" final answer: \1\2 ."),
        (r"<\|[a-z_]{1,30}\|>|</?(?-i:s|b|p|strong|em|pad|eos|end_of_turn)>|\\[()\[\]]|(?<![a-z\d])_|_(?![a-z\d])", ""),
        (r"(?m)^(?:(?:#{1,6}|>(?! \d)|[-•+|]|👉) ){1,3}", ""),
        (r"(?<![^ (])–(?=\d)", "-"),
        (r" {2,}", " "),
        (r" ?\n\s*", "\n"),
    )
]
_LEADING_CHOICE = re.compile(
    r"[\s*#]{0,9}(?:(?i:(?:final )?answer)[\s*:]{1,9}\(?[A-Z]\b(?! [a-z])|\(?[A-Z](?=[).:*\n]|$)|Option \d{1,2}\.?$)"
    r"[\s).:*–—-]{0,9}"
    r"(?:(?i:explanation|reasoning|rationale)[\s*]{0,3}:[\s*]{0,9})?"
)


def without_thoughts(reply: str) -> str:
    """The visible part of a reasoning model's reply. Thinking that was cut off leaves nothing."""
    parts = _THOUGHT_END.split(reply)
    after = _THOUGHT_START.split(parts[-1], maxsplit=1)[0].strip()
    # Asked for tags, a model may answer first and reason afterwards.
    before, *opened = _THOUGHT_START.split(parts[0], maxsplit=1)
    return after or (before.strip() if opened else "")


def without_echo(reply: str, prompts: Iterable[str]) -> str:
    """Text-generation pipelines return the prompt in front of the reply."""
    for prompt in prompts:
        # The last line is only the cue, which differs between the released prompt and the paper's.
        body, _, cue = prompt.rstrip().rpartition("\n")
        if body and (position := reply.find(body)) >= 0:
            return re.sub(rf"^\s*(?:{re.escape(cue)}|Answer:)", "", reply[position + len(body) :])
    return reply


def explanation_of(reply: str) -> str:
    """A reply less its opening "Answer: B"."""
    visible = without_thoughts(reply)
    opening = _LEADING_CHOICE.match(visible)
    return visible[opening.end() :] if opening else visible


def without_markup(text: str) -> str:
    text = text.translate(_LOOKALIKES)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()
