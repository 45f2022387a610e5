"""Two ways to get more from an x86 processor. Neither was measured on another kind, so there they do nothing."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from mentat_hf.models.next_token.tree import Pass


def _is_x86(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def lanes_on(device: torch.device) -> int:
    """Two passes at once, each on half of the threads, which then wait less for one another."""
    return 2 if _is_x86(device) and torch.get_num_threads() % 2 == 0 else 1


def in_lanes(jobs: Iterable[Callable[[], Pass]], lanes: int, stop: Callable[[], None]) -> Iterator[Pass]:
    """The jobs begin, and their results come, in order."""
    if lanes == 1:
        yield from (job() for job in jobs)
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(threads // lanes,))
    begun: deque[Future[Pass]] = deque()
    try:
        for job in jobs:
            begun.append(pool.submit(job))
            if len(begun) > lanes:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        stop()  # Or Ctrl-C would wait for whole passes.
        pool.shutdown()
        torch.set_num_threads(threads)


@contextmanager
def multiplying_by_onednn(model: Any) -> Iterator[None]:
    """The kernel that `torch.compile` calls. It is private to torch, so a later version may lack it."""
    can = _is_x86(model.device) and torch.backends.mkldnn.enabled and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    layers = [layer for layer in model.get_decoder().modules() if can and _is_plain_linear(layer)]
    for layer in layers:
        layer.forward = partial(_linear, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _is_plain_linear(layer: torch.nn.Module) -> bool:
    if type(layer) is not torch.nn.Linear or "forward" in vars(layer):
        return False
    return type(layer.weight) is torch.nn.Parameter and layer.weight.dtype == torch.float32


def _linear(layer: torch.nn.Linear, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, layer.weight, layer.bias, "none", [], "")
