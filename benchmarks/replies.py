"""How often the reply parser misses or misreads a choice: `python -m benchmarks.replies FILE`.

FILE is JSON Lines, gzipped or not, with `reply`, `options`, `choice` (a letter, or null for no answer) and `model`.
Most replies end on "The answer is (X)", so those that answered are also read without that, and cut off at random.
"""

import argparse
import gzip
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from string import ascii_uppercase

from mentat_hf.answers.reading import read_choice

ANSWER_SENTENCE = re.compile(r"(?i)[^.\n]*\banswer(?: is|:|\*\*:)[^\n]*(?:\n+[^\n]{0,12}$)?")


def outcome(reply: str, options: list[str], label: str | None, truncated: bool = False) -> str:
    choice = read_choice(reply, options, len(options), truncated=truncated)
    if choice is None:
        return "missed" if label else "agreed"
    return "agreed" if ascii_uppercase[choice] == label else "misread"


def line(name: str, counts: Counter[str]) -> str:
    rates = (f"{counts[kind]:4} {kind} ({counts[kind] / counts.total():6.2%})" for kind in ("missed", "misread"))
    return f"{name:45} {counts.total():6,} replies {' '.join(rates)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    by_model: defaultdict[str, Counter[str]] = defaultdict(Counter)
    unannounced: Counter[str] = Counter()
    cut_off: Counter[str] = Counter()
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        for case in map(json.loads, filter(str.strip, lines)):
            reply, options, label = case["reply"], case["options"], case["choice"]
            by_model[case.get("model", "unnamed")][outcome(reply, options, label)] += 1
            if label:
                unannounced[outcome(ANSWER_SENTENCE.sub("", reply).strip(), options, label)] += 1
                kept = reply[: random.Random(reply).randrange(len(reply) + 1)].rpartition(" ")[0]
                cut_off[outcome(kept, options, label, truncated=True)] += 1
    if not by_model:
        parser.error(f"{path} holds no replies.")
    for model, counts in sorted(by_model.items()):
        print(line(model, counts))
    print(line("all", sum(by_model.values(), Counter())))
    if cut_off:
        print(line("without the sentence that gives the answer", unannounced))
        print(line("cut off at random", cut_off))


if __name__ == "__main__":
    main()
