"""What a model gave (`Response`), all that one model gave (`Submission`), and what it amounts to (`Reading`)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from mentat_hf.answers.verdicts import Flag, Judged
from mentat_hf.models.audit_settings import AuditSettings
from mentat_hf.models.settings import Provenance
from mentat_hf.questions.items import CHOICE, Item, Ratings

DROPPED_LOGPROBS, DROPPED_TEMPERATURE = "dropped logprobs", "dropped temperature"
"""Among `RunEntry.adapted`. Run files hold these words, and scoring looks for them, so they must not change."""


@dataclass(frozen=True)
class Response:
    """One reply to one item: text, an index, probabilities, or nothing readable."""

    text: str | None = None
    index: int | None = None
    probabilities: tuple[float, ...] | None = None
    letter_mass: float | None = None
    truncated: bool = False
    refused: bool = False
    first: "Response | None" = None
    """After a follow-up, the reply of the first turn."""

    @property
    def is_silent(self) -> bool:
        """Nothing was said that a user could reply to."""
        return self.refused or not ((self.text or "").strip() or self.probabilities or self.index is not None)


def whole_text(text: str) -> str:
    """With "?" for half of a surrogate pair. A reply can end in one, which JSON allows and UTF-8 does not."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True)
class RunEntry:
    """One answered request, as a line of a run file keeps it."""

    id: str
    sample: int
    prompt_sha256: str
    response: Response
    input_tokens: int | None = None
    output_tokens: int | None = None
    served_by: str | None = None
    adapted: tuple[str, ...] = ()
    """How the request was changed to suit the server."""
    host: str | None = None
    """The provider behind a router, and the server's build."""
    reply_id: str | None = None
    """A digest of the server's own id for this reply."""
    cached: bool = False
    unknown_ending: str | None = None
    thinking: str | None = None
    """Only for a finished reply that has no text: all that came in its place, if anything. It is asked for again."""
    is_follow_up: bool = False


@dataclass(frozen=True)
class Submission:
    """One model's responses, the items that it was to answer, and what is known of how it was asked."""

    items: Sequence[Item]
    responses: Mapping[str, Sequence[Response | None]]
    """By item id, one for each sample or repeat. An absent id, or a None, is a request that got no reply."""
    task: str = CHOICE
    model: str = ""
    identity: str = ""
    """Equal for files that record the same model and settings; empty when a file records none."""
    is_run: bool = False
    shots: int = 0
    limit: int = 0
    """The number of questions, when only some were asked."""
    categories: tuple[str, ...] = ()
    """Those asked, when only some were."""
    left_out: tuple[str, ...] = ()
    """The other categories, by which joined parts are known to be whole."""
    provenance: Provenance = field(default_factory=Provenance)
    usage: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    audit_settings: AuditSettings | None = None
    """Those of its latest audit, where its file kept them."""
    judged: Judged | None = None
    """The verdicts, if it was graded."""
    origin: str = ""
    """The name of its file; empty if it came from Python."""
    mentat_ratings: Ratings | None = field(default_factory=dict)
    """The ratings of MENTAT's clinicians, where the items are MENTAT's. None when they could not be decrypted."""


class Status(str, Enum):
    ANSWERED = "answered"
    UNANSWERED = "unanswered"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    MISSING = "missing"
    # Only after grading.
    NONE = "none"
    SEVERAL = "several"
    UNGRADED = "ungraded"


NO_ANSWER = (Status.UNANSWERED, Status.REFUSED, Status.TRUNCATED)
"""A reply came, and it holds no answer."""


@dataclass(frozen=True)
class ParsedResponse:
    """A response read against its item: one row of the score table."""

    item: Item
    sample: int
    status: Status
    response: Response
    chosen: tuple[float, ...] | None = None
    """Each option's share of the choice. Tied options split it, and all are 0 when there is no answer, which scores 0.

    None leaves the row out of the choice metrics: it is missing, or open text that no judge has graded.
    """
    probabilities: tuple[float, ...] | None = None
    criteria: Mapping[str, float] = field(default_factory=dict)
    """What a judge found, by the metric's name."""
    flags: tuple[Flag, ...] = ()
    first: "ParsedResponse | None" = None
    """After a follow-up, the first turn's."""


THINKING_PAIRS = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning", "scratchpad")),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<unused94>", "<unused95>"),  # MedGemma
    ("<|channel>", "<channel|>"),  # Gemma 4
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
)
# gpt-oss names a channel between these two. With its special tokens dropped, only the names are left.
_CHANNEL_TOKENS = ("<|channel|>", "<|message|>")
THINKING_MARKERS = (*(marker for pair in THINKING_PAIRS for marker in pair), *_CHANNEL_TOKENS)
