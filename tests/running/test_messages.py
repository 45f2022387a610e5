import pytest

from mentat_hf.models.backend import Request
from mentat_hf.models.bodies import RequestParameters
from mentat_hf.models.messages import ASSISTANT, USER, Message, first_turn

TWO_TURNS = (*first_turn("Which? ", "Be brief."), Message(ASSISTANT, "B "), Message(USER, "Sure? "))
LATER = [("assistant", "B "), ("user", "Sure?")]


@pytest.mark.parametrize(
    ("system_role", "opening", "beside"),
    [
        ("system", [("system", "Be brief."), ("user", "Which?")], None),
        ("developer", [("developer", "Be brief."), ("user", "Which?")], None),
        ("user", [("user", "Be brief.\n\nWhich?")], None),
        ("top", [("user", "Which?")], "Be brief."),
    ],
)
def test_every_turn_is_sent_wherever_the_system_prompt_goes(system_role, opening, beside):
    body = RequestParameters({}, system_role).body("model", Request("a", 0, TWO_TURNS, 5))
    assert [(message["role"], message["content"]) for message in body["messages"]] == opening + LATER
    assert body.get("system") == beside
