"""A small page for trying the metric, for a Hugging Face Space."""

import json
import sys
from pathlib import Path
from typing import Any

import gradio

# mentat-hf is not on PyPI, so a Space carries its wheel beside this file (see README.md).
sys.path.extend(map(str, Path(__file__).parent.glob("mentat_hf-*.whl")))

from mentat_hf import MentatError
from mentat_hf.hub.metric import MentatMetric


def compute(predictions: str, references: str) -> Any:
    try:
        return MentatMetric().compute(
            predictions=json.loads(predictions), references=json.loads(references), metrics=["rouge_l", "bleu"]
        )
    except json.JSONDecodeError as error:
        raise gradio.Error(f"Write both inputs as JSON lists: {error.msg}.") from None
    except MentatError as error:
        return {"error": str(error)}


page = gradio.Interface(
    compute,
    [
        gradio.Textbox('["A", "The answer is B."]', label="Predictions (JSON list)"),
        gradio.Textbox("[[1, 0], [0.75, 0.25]]", label="References (JSON list of letters, labels or texts)"),
    ],
    gradio.JSON(label="Scores"),
    title="MENTAT metric",
    description="Use made-up inputs here: answers must stay offline. BERTScore is left out for speed.",
    flagging_mode="never",
    analytics_enabled=False,
)

if __name__ == "__main__":
    page.launch()
