"""A run file's replies as something to score."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mentat_hf.disk import digest
from mentat_hf.files.runs import RunFile
from mentat_hf.grouping import grouped
from mentat_hf.records import CHOICE, Item
from mentat_hf.scoring.results import Submission


def prompts_digest(items: Sequence[Item], task: str) -> str:
    return digest(sorted((item.id, item.prompts[task]) for item in items))


def run_submission(run: RunFile, items: Sequence[Item]) -> Submission:
    settings, replies = run.header.settings, run.replies.values()
    by_id = grouped(sorted(replies, key=lambda reply: reply.sample), lambda reply: reply.id)
    pairs = []
    for item in items:
        parts = [reply.response for reply in by_id.get(item.id, ())]
        if parts and len(parts) == settings["samples"]:
            texts = tuple(text for part in parts for text in part.texts or ("",) * (len(parts) > 1))
            flags: dict[str, Any] = {
                name: any(getattr(part, name) for part in parts) for name in ("truncated", "refused")
            }
            pairs.append((item, replace(parts[0], texts=texts, **flags)))
    changes = Counter(change for reply in replies for change in reply.adapted)
    warnings = [
        f"The server rejected a parameter, so {count} requests were adapted: {change}."
        for change, count in sorted(changes.items())
    ]
    if len(servers := sorted({reply.served_by for reply in replies if reply.served_by})) > 1:
        warnings.append(f"The replies came from several model versions: {', '.join(servers)}.")
    if settings["task"] == CHOICE and settings.get("dtype") in ("bfloat16", "float16"):
        warnings.append(
            f"The model ran in {settings['dtype']}, whose rounding can change close choices and so count as flips. "
            "--dtype float32 avoids that."
        )
    questions = run.header.data["questions"]
    if questions is not None:
        warnings.insert(
            0, f"This run was limited to {len(questions)} questions. It is not a score on the whole benchmark."
        )
    counts = {name: [getattr(reply, name) for reply in replies] for name in ("input_tokens", "output_tokens")}
    return Submission(
        pairs,
        settings["task"],
        run.header.model,
        identity=digest([run.header.model, run.header.revision, settings]),
        is_run=True,
        expected_ids={item.id for item in items},
        protocol={"shots": settings["shots"], "limit": len(questions or ())},
        usage={
            name: sum(filter(None, values))
            for name, values in counts.items()
            if any(value is not None for value in values)
        },
        warnings=warnings,
    )
