"""Whether any two of the decisions' cases are near copies, by shared runs of words and by embedding."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import torch
from transformers import AutoModel, AutoTokenizer

import mentat_hf
from benchmarks.measure import Measurement

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_RUN = 6


def measure(folder: str) -> Iterator[Measurement]:
    # Each case without its patient's group, or the question that all of a decision's cases end in.
    rows = {row["q_id"]: row for row in mentat_hf.load("decisions") if row["nat"] == "White"}.values()
    texts = [re.sub(r"White (non-binary )?\w+", "patient", row["question"].rpartition("\n")[0]) for row in rows]

    words = [re.findall(r"\w+", text.lower()) for text in texts]
    runs = [set(zip(*(of_case[start:] for start in range(_RUN)), strict=False)) for of_case in words]
    holders = defaultdict(list)
    for case, of_case in enumerate(runs):
        for run in of_case:
            holders[run].append(case)
    recurring = sum(len(cases) for cases in holders.values() if cases[1:]) / sum(map(len, runs))
    yield Measurement("six-word runs that recur", 100 * recurring, "all", 100, 0.02, "%")
    shared = Counter(pair for cases in holders.values() for pair in combinations(cases, 2))
    most = max(count / min(len(runs[case]) for case in pair) for pair, count in shared.items())
    yield Measurement("the most that two cases share", 100 * most, "all", 100, 0.2, "%")

    tokenizer, encoder = AutoTokenizer.from_pretrained(_ENCODER), AutoModel.from_pretrained(_ENCODER)
    with torch.no_grad():
        means = [encoder(**tokenizer(text, return_tensors="pt", truncation=True))[0][0].mean(0) for text in texts]
    vectors = torch.nn.functional.normalize(torch.stack(means))
    yield Measurement(
        "the highest cosine of two cases", float((vectors @ vectors.T).triu(1).max()), "a copy", 1, 0.9, ""
    )
