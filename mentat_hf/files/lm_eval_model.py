"""Which model an lm-eval sample log is from, and its system prompt. The log itself does not say."""

import json
import re
from contextlib import suppress
from pathlib import Path

from mentat_hf.errors import InputError
from mentat_hf.tables import read_text

_STAMP = re.compile(r"_\d{4}-\d\d-\d\dT[\d.-]+\d")


def recorded(log: str, key: str) -> str | None:
    """From the results file that lm-eval writes beside the log, with the same time in its name."""
    path = Path(log).resolve()
    stamp = _STAMP.search(path.name)
    for results in sorted(path.parent.glob(f"*{stamp[0]}.json")) if stamp else ():
        with suppress(InputError, ValueError, RecursionError, KeyError, TypeError):
            if value := json.loads(read_text(results))[key]:
                return str(value)
    return None


def model_of(log: str) -> str:
    if model := recorded(log, "model_name"):
        return model
    # lm-eval names a folder org__model, but after `--output_path x.json` the folder is the user's own.
    folder = Path(log).resolve().parent.name
    return folder.replace("__", "/") if "__" in folder else f"unnamed model (lm-eval logs in {folder})"
