"""Question banks: the release's, the sample's, or a user's own."""

from mentat_hf.questions.bank.placeholders import AGE, NAT
from mentat_hf.questions.bank.question import GENDERS, Question, is_editors_note
from mentat_hf.questions.bank.reading import Bank, open_bank, read_bank

__all__ = ["AGE", "GENDERS", "NAT", "Bank", "Question", "is_editors_note", "open_bank", "read_bank"]
