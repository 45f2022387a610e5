"""What a model is asked, as a list of messages, and the forms in which back ends send it."""

from dataclasses import dataclass, replace

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"


@dataclass(frozen=True)
class Message:
    role: str
    content: str

    def to_dict(self) -> dict[str, str]:
        return {"role": self.role, "content": self.content}


Messages = tuple[Message, ...]
"""The system prompt if there is one, then the user and the assistant in turn. The last is the user's."""


def first_turn(prompt: str, system: str | None = None) -> Messages:
    question = Message(USER, prompt)
    return (question,) if system is None else (Message(SYSTEM, system), question)


def split_system(messages: Messages) -> tuple[str | None, Messages]:
    """The system prompt, and the other messages."""
    if messages[0].role == SYSTEM:
        return messages[0].content, messages[1:]
    return None, messages


def with_system_in_question(messages: Messages) -> Messages:
    """For a model that has no place for a system prompt."""
    if messages[0].role != SYSTEM:
        return messages
    return (Message(USER, as_text(messages[:2])), *messages[2:])


def without_trailing_space(messages: Messages) -> Messages:
    """A trailing space is a token by itself, after which models hardly ever put a letter."""
    return tuple(
        replace(message, content=message.content.rstrip()) if message.role == USER else message for message in messages
    )


def as_text(messages: Messages) -> str:
    """For a model that takes one string. Run files keep hashes of this, so its form must stay."""
    return "\n\n".join(message.content for message in messages)
