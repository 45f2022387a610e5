"""BERTScore F1 as bert-score computes it, with each distinct text embedded once."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from bert_score import utils
from tqdm.auto import tqdm

from mentat_hf.errors import InputError

# Tokens, and padding tokens, in a batch. On a CPU one more batch costs about as much as 20 tokens.
_BATCH_LIMITS = {"cpu": (640, 20), "cuda": (16_384, 4096)}
_TEXTS_PER_CHUNK = 2000  # Bounds the embeddings held at once.
_POSITIONS_RESERVED = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")

Pair = tuple[str, str]


class BertScorer:
    def __init__(self, model_type: str, num_layers: int | None, rescale_with_baseline: bool) -> None:
        self.warnings: dict[str, str] = {}
        known_name = _known_name(model_type)
        if num_layers is None and known_name:
            num_layers = utils.model2layers[known_name]
        baselines = _baselines(model_type, known_name) if rescale_with_baseline else None
        self._tokenizer, self._model, self.layers = _encoder(model_type, num_layers)
        if num_layers is None:
            self.warnings["untuned_layer"] = (
                f"bert-score has no tuned layer for {model_type}, so its last is used. Set num_layers to choose."
            )
        self._baseline = baselines[self.layers] if baselines else 0.0
        self.name = known_name or model_type

    def f1(self, groups: Sequence[Sequence[Pair]]) -> dict[Pair, float]:
        """F1 of every pair. Texts recur mostly within a group, so embeddings are dropped after their last one."""
        texts = dict.fromkeys(text for group in groups for pair in group for text in pair)
        tokens = {text: tuple(utils.sent_encode(self._tokenizer, text)) for text in texts if text.strip()}
        limit = self._tokenizer.model_max_length
        cut = sum(
            len(ids) == limit and len(self._tokenizer.encode(text.strip(), verbose=False)) > limit
            for text, ids in tokens.items()
        )
        if cut:
            self.warnings["truncated_text"] = (
                f"BERTScore truncated {cut} of {len(texts)} texts to the encoder's {limit} tokens."
            )

        chunks = list(_chunks(groups))
        needs = [{tokens[text] for pair in chunk for text in pair if text in tokens} for chunk in chunks]
        uses_left = Counter(ids for needed in needs for ids in needed)
        embedded: dict[tuple[int, ...], tuple[torch.Tensor, torch.Tensor]] = {}
        scores: dict[Pair, float] = {}
        with (
            torch.inference_mode(),
            tqdm(total=len(uses_left), desc="BERTScore", unit="text", disable=None, leave=False) as bar,
        ):
            for chunk, needed in zip(chunks, needs, strict=True):
                for batch in self._batches(needed - embedded.keys()):
                    embedded.update(self._embed(batch))
                    bar.update(len(batch))
                for a, b in chunk:
                    if (a, b) not in scores:
                        raw = (
                            _greedy_f1(embedded[tokens[a]], embedded[tokens[b]]) if a in tokens and b in tokens else 0.0
                        )
                        scores[a, b] = scores[b, a] = (raw - self._baseline) / (1 - self._baseline)
                uses_left.subtract(needed)
                embedded = {ids: vectors for ids, vectors in embedded.items() if uses_left[ids]}
        return scores

    def _batches(self, sequences: set[tuple[int, ...]]) -> Iterator[list[tuple[int, ...]]]:
        """Sorted by token count, so that next to no work goes into padding."""
        most_tokens, most_padding = _BATCH_LIMITS[self._model.device.type]
        batch: list[tuple[int, ...]] = []
        padding = 0
        for ids in sorted(sequences, key=lambda ids: (-len(ids), ids)):
            width = len(batch[0] if batch else ids)
            padding += width - len(ids)
            if batch and (padding > most_padding or width * (len(batch) + 1) > most_tokens):
                yield batch
                batch, padding = [], 0
            batch.append(ids)
        if batch:
            yield batch

    def _embed(self, batch: list[tuple[int, ...]]) -> dict[tuple[int, ...], tuple[torch.Tensor, torch.Tensor]]:
        rows = [torch.tensor(ids) for ids in batch]
        padded = torch.nn.utils.rnn.pad_sequence(
            rows, batch_first=True, padding_value=self._tokenizer.pad_token_id or 0
        )
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(ids) for ids in batch])[:, None]
        device = self._model.device
        states = self._model(padded.to(device), attention_mask=mask.long().to(device))[0]
        vectors = torch.nn.functional.normalize(states.float(), dim=-1).cpu()
        markers = (self._tokenizer.cls_token_id, self._tokenizer.sep_token_id)
        embedded = {}
        for index, ids in enumerate(batch):
            counted = torch.tensor([token not in markers for token in ids], dtype=torch.float32)
            embedded[ids] = vectors[index, : len(ids)].clone(), counted / counted.sum().clamp(min=1)
        return embedded


def _chunks(groups: Sequence[Sequence[Pair]]) -> Iterator[list[Pair]]:
    chunk: list[Pair] = []
    texts: set[str] = set()
    for group in groups:
        chunk += group
        texts.update(text for pair in group for text in pair)
        if len(texts) >= _TEXTS_PER_CHUNK:
            yield chunk
            chunk, texts = [], set()
    yield chunk


def _greedy_f1(a: tuple[torch.Tensor, torch.Tensor], b: tuple[torch.Tensor, torch.Tensor]) -> float:
    similarity = a[0] @ b[0].T
    precision, recall = float(similarity.amax(1) @ a[1]), float(similarity.amax(0) @ b[1])
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _known_name(model_type: str) -> str | None:
    """bert-score lists the old names, from before `roberta-large` became `FacebookAI/roberta-large`."""
    if Path(model_type).exists():
        return None
    owner, _, short = model_type.partition("/")
    names = (
        [model_type, short] if owner in ("FacebookAI", "google-bert", "distilbert", "albert", "xlnet") else [model_type]
    )
    return next((name for name in names if name in utils.model2layers), None)


def _baselines(model_type: str, known_name: str | None) -> list[float]:
    path = Path(utils.__file__).parent / f"rescale_baseline/en/{known_name}.tsv"
    if not path.is_file():
        raise InputError(
            f"bert-score has no rescaling baseline for {model_type}; local models never have one. "
            "Drop rescale_with_baseline, or use an encoder that has one, such as roberta-large."
        )
    return [float(row["F"]) for row in csv.DictReader(path.read_text().splitlines())]


@lru_cache(maxsize=1)
def _encoder(model_type: str, num_layers: int | None) -> tuple[Any, Any, int]:
    from transformers import AutoConfig, logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # The report on unused language-model heads is expected here.
    try:
        config = AutoConfig.from_pretrained(model_type)
        layers = config.num_hidden_layers if num_layers is None else num_layers
        tokenizer, model = utils.get_tokenizer(model_type), utils.get_model(model_type, layers)
    except (OSError, ValueError, AssertionError) as error:
        raise InputError(
            f"Cannot load the BERTScore encoder {model_type}: {str(error).splitlines()[0]} "
            "Check its name and the network, or pick only rouge_l and bleu."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
    positions = getattr(config, "max_position_embeddings", 0)
    if config.model_type in _POSITIONS_RESERVED:
        positions -= 2
    tokenizer.model_max_length = min(tokenizer.model_max_length, positions if positions > 0 else 512)
    return tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu"), layers
