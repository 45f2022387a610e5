"""Ten samples a question against the experts' answer, with the default encoder. Both sides load it afresh."""

from collections.abc import Iterator

import bert_score

from benchmarks.inputs import one_sentence_samples
from benchmarks.measure import Measurement, require_close, timed
from mentat_hf.questions.catalog import Catalog
from mentat_hf.scoring import bertscore

_ENCODER = "roberta-large"


def measure(_: str) -> Iterator[Measurement]:
    rows = [row for row in Catalog().rows("base") if row["category"] in ("diagnosis", "treatment", "triage")][::2]
    groups = [
        [(sample, row["options"][row["labels"].index(max(row["labels"]))]) for sample in one_sentence_samples(row)]
        for row in rows
    ]
    pairs = [pair for group in groups for pair in group]

    def ours() -> list[float]:
        bertscore._encoder.cache_clear()
        scores = bertscore.BertScorer(_ENCODER, None, False).f1(groups)
        return [scores[pair] for pair in pairs]

    def theirs() -> list[float]:
        samples, answers = map(list, zip(*pairs, strict=True))
        return list(bert_score.score(samples, answers, model_type=_ENCODER)[2].tolist())

    bert_score.score(["warm"], ["up"], model_type=_ENCODER)
    (our_time, our_f1), (their_time, their_f1) = timed(ours), timed(theirs)
    require_close(max(abs(a - b) for a, b in zip(our_f1, their_f1, strict=True)), "F1 values")
    yield Measurement(f"BERTScore of {len(pairs)} samples", our_time, "bert_score.score", their_time, 1 / 1.25)
