"""Choice scoring beside lm-eval's `hf` back end, on the very same model object, prompts and threads."""

from collections.abc import Iterator, Sequence
from functools import partial

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from benchmarks.measure import Measurement, require_close, timed
from mentat_hf.api.prompting import make_plan
from mentat_hf.data.catalog import DEFAULT_RUN, Catalog
from mentat_hf.files.harness_logs import letter_response
from mentat_hf.records import Response, RunEntry
from mentat_hf.running.backend import Decoding, Request
from mentat_hf.running.backends.local import LocalBackend
from mentat_hf.running.loop import answer_all

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SPELLINGS = [space + letter for space in ("", " ") for letter in "ABCDE"]
# lm-eval's batch sizes, and the questions of `base` and of the audit. A GPU needs more of each to be busy.
_ON_A_CPU = (1, 2, 4, 8, 16), 50, 5
_ON_AN_ACCELERATOR = (8, 16, 32, 64, 128), None, 40


def ours(backend: LocalBackend, requests: Sequence[Request]) -> list[Response]:
    replies: list[RunEntry] = []
    answer_all(backend, requests, replies.append, done=0, progress=False)
    by_id = {reply.id: reply.response for reply in replies}
    return [by_id[request.id] for request in requests]


def theirs(peer: HFLM, prompts: Sequence[str]) -> list[Response]:
    instances = [Instance("loglikelihood", {}, (prompt, spelling), 0) for prompt in prompts for spelling in _SPELLINGS]
    logprobs = [logprob for logprob, _ in peer.loglikelihood(instances, disable_tqdm=True)]
    return [letter_response(logprobs[at : at + len(_SPELLINGS)]) for at in range(0, len(logprobs), len(_SPELLINGS))]


def measure(_: str) -> Iterator[Measurement]:
    backend = LocalBackend(_MODEL, Decoding(False, 0.0, None, 0), dtype="float32")
    batch_sizes, base_limit, audit_limit = _ON_A_CPU if backend.model.device.type == "cpu" else _ON_AN_ACCELERATOR
    # `base` is the hard case: its prompts share nothing but the chat template.
    for name, config, limit in (("base", "base", base_limit), ("the whole audit", DEFAULT_RUN, audit_limit)):
        plan = make_plan(config, Catalog(), task="choice", limit=limit, shots=0, seed=0)
        requests = [Request(item.id, 0, prompt, 5) for item, prompt in zip(plan.items, plan.prompts, strict=True)]
        prompts = [backend.encode(prompt)[0] for prompt in plan.prompts]
        ours(backend, requests[:2])
        our_time, our_responses = timed(partial(ours, backend, requests))
        peers = {
            size: timed(partial(theirs, HFLM(backend.model, tokenizer=_MODEL, batch_size=size), prompts))
            for size in batch_sizes
        }
        best = min(peers, key=lambda size: peers[size][0])
        pairs = zip(our_responses, peers[best][1], strict=True)
        require_close(
            max(abs(p - q) for a, b in pairs for p, q in zip(a.probabilities, b.probabilities, strict=True)),
            "probabilities",
        )
        yield Measurement(
            f"{len(requests)} prompts of {name}", our_time, f"lm-eval at batch size {best}", peers[best][0], 1 / 1.3
        )
