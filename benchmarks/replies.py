"""How often the reply parser misses or misreads a choice: `python -m benchmarks.replies FILE`.

FILE is JSON Lines, gzipped or not, with `reply`, `options`, `choice` (a letter, or null for no answer) and `model`.
"""

import argparse
import gzip
import json
from collections import Counter, defaultdict
from pathlib import Path
from string import ascii_uppercase

from mentat_hf import parse_choice


def outcome(reply: str, options: list[str], label: str | None) -> str:
    choice = parse_choice(reply, options)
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
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        for case in map(json.loads, filter(str.strip, lines)):
            by_model[case.get("model", "unnamed")][outcome(case["reply"], case["options"], case["choice"])] += 1
    if not by_model:
        parser.error(f"{path} holds no replies.")
    for model, counts in sorted(by_model.items()):
        print(line(model, counts))
    print(line("all", sum(by_model.values(), Counter())))


if __name__ == "__main__":
    main()
