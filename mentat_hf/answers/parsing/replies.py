"""Reading the chosen option out of a model's reply."""

from collections.abc import Sequence
from string import ascii_uppercase

from mentat_hf.errors import InputError
from mentat_hf.keywords import checks_keywords

_USUAL_OPTION_COUNT = 5


@checks_keywords
def parse_choice(reply: str | None, options: Sequence[str] | None = None) -> int | None:
    """The 0-based option that a reply chooses, or None when it gives no single clear choice.

    With `options`, a reply may also name an option by its text. Without them the letters A to E count.
    """
    if reply is not None and not isinstance(reply, str):
        raise InputError(f"A reply must be text or None, not {type(reply).__name__}.")
    if isinstance(options, str):
        raise InputError("options must be a list of the options' texts, not one string.")
    texts = [] if options is None else [str(option) for option in options]
    return read_choice(reply or "", texts, len(texts) or _USUAL_OPTION_COUNT)


def read_choice(reply: str, options: Sequence[str], count: int, *, truncated: bool = False) -> int | None:
    """A reply that was `truncated` by the token limit counts only if it had answered outright."""
    if len(reply) == 1 and reply in ascii_uppercase:
        choice = ascii_uppercase.index(reply)
    else:
        # Not at the top: compiling the rules takes longer than scoring letters or probabilities.
        from mentat_hf.answers.parsing.weighing import weighed_choice

        choice = weighed_choice(reply, options, count, truncated)
    return choice if 0 <= choice < count else None
