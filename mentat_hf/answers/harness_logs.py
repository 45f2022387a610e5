# MOVED
from mentat_hf.answers.logs import letter_response, model_of  # noqa: F401
