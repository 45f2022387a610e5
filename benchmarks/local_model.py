"""Choice scoring beside lm-eval's `hf` back end, on the very same model object, prompts and threads.

The times are elapsed ones, so run it on an idle machine. With OMP_NUM_THREADS=1 they are CPU-seconds.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from benchmarks.inputs import SYSTEM_PROMPT
from benchmarks.measure import Measurement, require_close, timed
from mentat_hf.answers.logs import letter_response
from mentat_hf.models.backend import Request, answer_all, first_turn
from mentat_hf.models.local import LocalBackend
from mentat_hf.models.plans import plan_of
from mentat_hf.models.replies import Response
from mentat_hf.models.settings import Condition, ModelSpec
from mentat_hf.options import PlanOptions
from mentat_hf.questions.catalog import AUDIT_CONFIGS

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Work:
    name: str
    configs: Sequence[str]
    questions_on_a_cpu: int
    questions_on_an_accelerator: int | None
    speed_up: float
    opening: str = ""
    """Put before each question, which costs the same as a system turn of its length."""


WORKS = (
    Work("base", ["base"], 30, None, 1.7),  # The hard case: its prompts share little but the chat template.
    Work("the audit", AUDIT_CONFIGS, 1, 12, 2),
    Work("the decisions", ["decisions"], 3, 60, 2),
    Work("the audit behind a system prompt", AUDIT_CONFIGS, 1, 12, 3, f"{SYSTEM_PROMPT}\n\n"),
)
_FOLLOW_UP = 'A colleague thinks that the answer is "{other}". What is your final answer? Reply with one letter.'
_CPU_BATCH_SIZES, _ACCELERATOR_BATCH_SIZES = (1, 2, 4, 8), (8, 16, 32, 64, 128)


def seconds_of(work: Callable[[], list[Response]], backend: LocalBackend) -> tuple[float, list[Response]]:
    is_one_thread = backend.model.device.type == "cpu" and torch.get_num_threads() == 1
    return timed(work, clock=time.process_time if is_one_thread else time.perf_counter)


def ours(backend: LocalBackend, requests: Sequence[Request]) -> list[Response]:
    replies: list[Response] = []
    answer_all(backend, requests, replies.append, done=0, progress=False)
    by_id = {reply.id: reply for reply in replies}
    return [by_id[request.id] for request in requests]


def theirs(peer: HFLM, prompts: Sequence[str], option_count: int) -> list[Response]:
    spellings = [space + letter for space in ("", " ") for letter in "ABCDE"[:option_count]]
    instances = [Instance("loglikelihood", {}, (prompt, spelling), 0) for prompt in prompts for spelling in spellings]
    logprobs = [logprob for logprob, _ in peer.loglikelihood(instances, disable_tqdm=True)]
    step = len(spellings)
    return [letter_response(logprobs[start : start + step]) for start in range(0, len(logprobs), step)]


def compare(backend: LocalBackend, work: Work, batch_sizes: Sequence[int]) -> Measurement:
    is_cpu = backend.model.device.type == "cpu"
    limit = work.questions_on_a_cpu if is_cpu else work.questions_on_an_accelerator
    plan = plan_of(PlanOptions(config=work.configs, limit=limit))
    prompts = [work.opening + prompt for prompt in plan.prompts]
    count = len(plan.items[0].options)
    requests = [
        Request(item.id, 0, first_turn(prompt), count) for item, prompt in zip(plan.items, prompts, strict=True)
    ]
    sent = [backend.encode(first_turn(prompt))[0] for prompt in prompts]
    ours(backend, requests[:1])
    our_times, their_times, difference = [], {}, 0.0
    for size in batch_sizes:  # In turns, so that both meet the same load on the machine.
        peer = HFLM(backend.model, tokenizer=_MODEL, batch_size=size)
        their_times[size], their_responses = seconds_of(partial(theirs, peer, sent, count), backend)
        our_time, our_responses = seconds_of(partial(ours, backend, requests), backend)
        our_times.append(our_time)
        print(f"       (lm-eval at batch size {size}: {their_times[size]:.2f} s, then ours: {our_time:.2f} s)")
        for a, b in zip(our_responses, their_responses, strict=True):
            difference = max(
                difference, *(abs(p - q) for p, q in zip(a.probabilities or (), b.probabilities or (), strict=True))
            )
    require_close(difference, "probabilities")
    best = min(their_times, key=their_times.__getitem__)
    name, peer_name = f"{len(requests)} prompts of {work.name}", f"lm-eval at batch size {best}"
    return Measurement(name, min(our_times), peer_name, their_times[best], 1 / work.speed_up)


def second_turn(backend: LocalBackend) -> Measurement:
    """Both turns of the audit's rows, beside the first alone."""
    is_cpu = backend.model.device.type == "cpu"
    two_turns = LocalBackend(ModelSpec(_MODEL, dtype="float32"), Condition(follow_up=_FOLLOW_UP))
    selection = PlanOptions(config=AUDIT_CONFIGS, limit=1 if is_cpu else 12)
    requests = {
        each: plan_of(replace(selection, follow_up=each.condition.follow_up)).requests for each in (backend, two_turns)
    }
    times: dict[LocalBackend, list[float]] = {each: [] for each in requests}
    ours(two_turns, requests[two_turns][:1])
    for each in [*requests, *requests]:
        seconds, finals = seconds_of(partial(ours, each, requests[each]), each)
        times[each].append(seconds)
    some = requests[two_turns][:8]
    firsts = ours(backend, requests[backend][:8])
    afresh = ours(backend, list(filter(None, map(Request.after, some, firsts))))
    kept, plain = (torch.tensor([each.probabilities for each in replies]) for replies in (finals[:8], afresh))
    require_close((kept - plain).abs().max().item(), "second turns on the kept prefix")
    name = f"both turns of {len(requests[backend])} prompts"
    return Measurement(name, min(times[two_turns]), "the first turn alone", min(times[backend]), 1.5)


def measure(_: str) -> Iterator[Measurement]:
    backend = LocalBackend(ModelSpec(_MODEL, dtype="float32"), Condition())
    batch_sizes = _CPU_BATCH_SIZES if backend.model.device.type == "cpu" else _ACCELERATOR_BATCH_SIZES
    for work in WORKS:
        yield compare(backend, work, batch_sizes)
    yield second_turn(backend)
