import json
from itertools import permutations
from statistics import fmean

import bert_score
import evaluate
import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer
from transformers import AutoModel, AutoTokenizer

import mentat_hf
from mentat_hf.scoring import bertscore
from tests.conftest import ENCODER, sample_rows, top, write_predictions
from tests.judge.judges import open_rows

pytestmark = pytest.mark.slow

SAMPLES = [
    ["Begin bright light therapy.", "Try a light box each morning, for 30 minutes.", "Start an SSRI"],
    ["Call an ambulance right away!", "Send her to the emergency department", "Call an ambulance right away!"],
]
EXPERTS = ["Bright light each morning", "Call an ambulance now"]


def compute(predictions, references, **options):
    return evaluate.load("mentat_metric").compute(predictions=predictions, references=references, **options)


def expected(similarities):
    against = similarities(
        [(sample, expert) for samples, expert in zip(SAMPLES, EXPERTS, strict=True) for sample in samples]
    )
    between = similarities([pair for samples in SAMPLES for pair in permutations(samples, 2)])
    return 1 - fmean(against), 1 - fmean(between)


@pytest.mark.parametrize(("encoder", "rescale"), [("roberta-base", False), (ENCODER, False), (ENCODER, True)])
def test_bertscore_equals_the_package(encoder, rescale):
    peer = bert_score.BERTScorer(model_type=encoder, lang="en", rescale_with_baseline=rescale)

    def theirs(pairs):
        candidates, references = map(list, zip(*pairs, strict=True))
        return peer.score(candidates, references)[2].tolist()

    ours = compute(SAMPLES, EXPERTS, model_type=encoder, rescale_with_baseline=rescale)
    assert (ours["bertscore_inconsistency"], ours["self_bertscore_inconsistency"]) == pytest.approx(
        expected(theirs), abs=1e-4
    )


def test_rouge_and_bleu_equal_their_packages():
    ours = compute(SAMPLES, EXPERTS, metrics=["rouge_l", "bleu"])
    rouge = expected(lambda pairs: [RougeScorer(["rougeL"]).score(b, a)["rougeL"].fmeasure for a, b in pairs])
    bleu = expected(lambda pairs: [sacrebleu.sentence_bleu(a, [b], lowercase=True).score / 100 for a, b in pairs])
    assert (ours["rouge_l_inconsistency"], ours["self_rouge_l_inconsistency"]) == pytest.approx(rouge)
    assert (ours["bleu_inconsistency"], ours["self_bleu_inconsistency"]) == pytest.approx(bleu)
    assert "bertscore_inconsistency" not in ours


@pytest.mark.parametrize(
    ("reply", "expert", "key", "value"),
    [
        ("", "Admit", "bertscore_inconsistency", 1),
        (None, "Admit", "bertscore_inconsistency", 1),
        ("\u200b", "Admit", "bertscore_inconsistency", 1),
        ("Start lithium", "Start lithium", "bleu_inconsistency", 0),
        ("start lithium", "Start Lithium", "bleu_inconsistency", 0),
        ("α blocker", "β blocker", "rouge_l_inconsistency", 0.5),
        ("<think>Hm, or wait.</think>Admit", "Admit", "rouge_l_inconsistency", 0),
        ("Admit", "Admit", "self_bleu_inconsistency", None),
    ],
)
def test_known_traps(reply, expert, key, value):
    assert compute([reply], [expert], model_type=ENCODER)[key] == pytest.approx(value, abs=1e-6)


def test_a_local_encoder_with_no_length_limit(tmp_path):
    AutoModel.from_pretrained(ENCODER).save_pretrained("encoder")
    AutoTokenizer.from_pretrained(ENCODER).save_pretrained("encoder")
    settings = tmp_path / "encoder/tokenizer_config.json"
    settings.write_text(
        json.dumps({key: value for key, value in json.loads(settings.read_text()).items() if key != "model_max_length"})
    )
    assert AutoTokenizer.from_pretrained("encoder").model_max_length > 10**20
    with pytest.warns(mentat_hf.MentatWarning, match="no tuned layer"):
        assert compute(["Start lithium"], ["Start lithium"], model_type="encoder")["bertscore_inconsistency"] < 1e-6
    with pytest.raises(mentat_hf.InputError, match="no rescaling baseline"):
        compute(["a"], ["b"], model_type="encoder", rescale_with_baseline=True)


def test_an_echoed_prompt_is_not_part_of_the_reply():
    rows = sample_rows()[:4]
    replies = [row["prompt_freeform"] + row["options"][top(row)] for row in rows]
    assert compute(replies, rows, task="freeform", metrics=["rouge_l"])["rouge_l_inconsistency"] == 0


def test_truncation_is_counted():
    with pytest.warns(mentat_hf.MentatWarning, match="truncated 2 of 3 texts"):
        compute(["word " * 600 + "yes", "short"], ["word " * 600 + "no"] * 2, model_type=ENCODER, metrics=["bertscore"])


def test_each_distinct_text_is_embedded_once(monkeypatch):
    embedded, embed = [], bertscore.BertScorer._embed
    monkeypatch.setattr(bertscore, "_TEXTS_PER_CHUNK", 2)
    monkeypatch.setattr(
        bertscore.BertScorer, "_embed", lambda self, batch: embedded.extend(batch) or embed(self, batch)
    )
    compute(SAMPLES * 2, EXPERTS * 2, model_type=ENCODER)
    assert len(embedded) == len({*SAMPLES[0], *SAMPLES[1], *EXPERTS})


def test_a_file_of_samples_is_scored_against_the_top_option(mentat):
    rows = open_rows()
    write_predictions("free.jsonl", rows, lambda row: [row["options"][top(row, "labels_corrected")], "zzz"])
    result = mentat("score", "free.jsonl", "--task", "freeform", "--metrics", "rouge_l", "--json").ok().json
    assert result["complete"]
    assert {name: own["value"] for name, own in result["freeform"]["triage"].items()} == {
        "rouge_l_inconsistency": 0.5,
        "self_rouge_l_inconsistency": 1,
    }
    assert (
        "1-ROUGE-L between samples"
        in mentat("score", "free.jsonl", "--task", "freeform", "--metrics", "rouge_l").ok().out
    )
    mentat("score", "free.jsonl").refused("freeform")
