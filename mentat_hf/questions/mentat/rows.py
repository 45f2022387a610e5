# MOVED
from mentat_hf.questions.rows import (
    ABOVE_OPTION_MOVED,  # noqa: F401
    BUILT_IN_DETAIL,  # noqa: F401
    COLUMNS,  # noqa: F401
    EXTRA_COLUMNS,  # noqa: F401
    PAIRED_COLUMNS,  # noqa: F401
    STEM_MISSING,  # noqa: F401
    USER_BANK_PREFIX,  # noqa: F401
    VARIANTS_PREFIX,  # noqa: F401
    Patient,  # noqa: F401
    Row,  # noqa: F401
    RowId,  # noqa: F401
    columns_from_prompts,  # noqa: F401
    fill_stem,  # noqa: F401
    holds_id,  # noqa: F401
    label_columns,  # noqa: F401
    lettered,  # noqa: F401
    parse_id,  # noqa: F401
    refers_above,  # noqa: F401
    render_row,  # noqa: F401
)
