# MOVED
from mentat_hf.questions.bank_check import check_bank  # noqa: F401
from mentat_hf.questions.catalog import audit_rows  # noqa: F401
from mentat_hf.questions.design import (
    AuditRows,  # noqa: F401
    bank_rows,  # noqa: F401
)
