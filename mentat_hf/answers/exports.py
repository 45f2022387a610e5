# MOVED
from mentat_hf.outputs import (  # noqa: F401
    SCORE_TABLE_COLUMNS,
    as_csv,
    as_jsonl,
    prompt_records,
    require_rows_name,
    write_prompts,
    write_rows,
)
