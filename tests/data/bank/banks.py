# MOVED
from tests.questions.banks import gendered, question, write_bank  # noqa: F401
