"""lm-eval tasks for the choice configs."""

from pathlib import Path

from mentat_hf.keywords import checks_keywords


@checks_keywords
def lm_eval_path() -> str:
    """The folder to pass to lm-eval as --include_path."""
    return str(Path(__file__).parent)
