"""Throughput against a loopback server with a fixed latency."""

import math
import time
from collections.abc import Iterator
from typing import Any

import mentat_hf
from benchmarks.measure import Measurement
from tests.stand_ins import completion, serving

_LATENCY = 0.25


def measure(folder: str) -> Iterator[Measurement]:
    for concurrency in (8, 32):
        yield _throughput(f"{folder}/{concurrency}.jsonl", concurrency)


def _throughput(out: str, concurrency: int) -> Measurement:
    arrivals = []

    def respond(_: object) -> tuple[int, Any]:
        arrivals.append(time.perf_counter())
        time.sleep(_LATENCY)
        return 200, completion("A")

    with serving(respond) as address:
        result = mentat_hf.run(
            "openai:m", base_url=address, config="nat_paired", concurrency=concurrency, out=out, progress=False
        )
    assert isinstance(result, mentat_hf.Result)
    rows = result.rows
    name, ideal = f"{rows} requests, {concurrency} at a time", math.ceil(rows / concurrency) * _LATENCY
    return Measurement(name, max(arrivals) + _LATENCY - min(arrivals), "latency alone", ideal, 1 / 0.9)
