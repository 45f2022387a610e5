"""The two small encoders behind the local judge."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mentat_hf.errors import RunError

ENTAILMENT = ("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb")
SIMILARITY = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
_CLASSIFIER, _EMBEDDER = "AutoModelForSequenceClassification", "AutoModel"
_MOST_TOKENS = 192


class Inference(NamedTuple):
    entailment: float
    contradiction: float


class Encoders:
    """A batch never spans replies: its padding would make one verdict depend on the others' lengths."""

    def __init__(self, device: str | None = None) -> None:
        self._device = device

    def load(self) -> None:
        _loaded(_CLASSIFIER, *ENTAILMENT, self._device)
        _loaded(_EMBEDDER, *SIMILARITY, self._device)

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """For each premise and hypothesis."""
        if not pairs:
            return []
        premises, hypotheses = map(list, zip(*pairs, strict=True))
        output, _ = self._run(_CLASSIFIER, ENTAILMENT, premises, hypotheses)
        return [Inference(entailed, contradicted) for entailed, _, contradicted in output.logits.softmax(-1).tolist()]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A vector of length 1 for each."""
        output, mask = self._run(_EMBEDDER, SIMILARITY, list(texts))
        sums = (output.last_hidden_state * mask[..., None]).sum(1).cpu().numpy()
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def _run(self, loader: str, source: tuple[str, str], *texts: list[str]) -> tuple[Any, Any]:
        import torch

        tokenizer, model = _loaded(loader, *source, self._device)
        batch = tokenizer(*texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            return model(**batch.to(model.device)), batch["attention_mask"]


@lru_cache(maxsize=2)
def _loaded(loader: str, name: str, revision: str, device: str | None) -> tuple[Any, Any]:
    import torch
    import transformers

    device = device or ("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    try:
        # A reply that spells out a special token, such as [SEP], stays text.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision, split_special_tokens=True)
        model = getattr(transformers, loader).from_pretrained(name, revision=revision, dtype=torch.float32)
    except OSError as error:
        raise RunError(
            f"The local judge cannot load {name}: {str(error).splitlines()[0]} It is downloaded from the Hugging Face "
            "Hub on first use: check the connection, or copy it into the cache."
        ) from None
    try:
        return tokenizer, model.to(device).eval()
    except (RuntimeError, AssertionError) as error:
        raise RunError(f"The local judge cannot use the device {device!r}: {error}. Try --device cpu.") from None
