# MOVED
from mentat_hf.models.remote import ServedModel, assign_keys  # noqa: F401
