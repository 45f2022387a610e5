"""The digests and the signature that say whether two results are comparable."""

import hashlib
from collections import Counter
from typing import NamedTuple

from mentat_hf.disk import digest_of_rows
from mentat_hf.records.items import CHOICE
from mentat_hf.records.responses import Submission
from mentat_hf.records.signature import Signature
from mentat_hf.scoring.settings import Settings
from mentat_hf.scoring.table import ScoreTable
from mentat_hf.version import VERSION


class Digests(NamedTuple):
    data: str
    labels: str
    prompts: str


def digests_of(table: ScoreTable, task: str) -> Digests:
    items = table.present.items
    prompts = sorted(item.prompts[task] for item in items if task in item.prompts)
    return Digests(
        digest_of_rows((item.question, item.options, item.config, item.category) for item in items),
        digest_of_rows(
            (item.question, item.options, item.labels.get(table.label_set, ()), item.explanation or "")
            for item in items
        ),
        hashlib.sha256("\0".join(prompts).encode(errors="surrogatepass")).hexdigest()[:16] if prompts else "",
    )


def missing_rows(table: ScoreTable) -> int:
    return len(table.items) - len(table.present.items)


def signature_of(table: ScoreTable, submission: Submission, settings: Settings, text_settings: str) -> Signature:
    items, digests = table.present.items, digests_of(table, submission.task)
    samples = sorted(set(Counter(reading.item.id for reading in table.present.readings).values()))
    return Signature(
        version=VERSION,
        data="+".join(sorted({item.benchmark.data for item in items or table.items} - {""})) or "references",
        configs=tuple(sorted({item.config for item in items} - {""})),
        rows=len(items),
        data_digest=digests.data,
        missing_rows=missing_rows(table),
        label_set=table.label_set,
        labels_digest=digests.labels,
        task=submission.task,
        prompts_digest=digests.prompts,
        shots=submission.shots,
        limit=submission.limit,
        categories=submission.categories,
        samples=() if submission.task == CHOICE and samples == [1] else tuple(samples),
        condition=dict(submission.provenance.condition),
        text_settings=text_settings,
        bootstrap=settings.bootstrap.resamples,
        seed=settings.bootstrap.seed,
        judge=submission.judged.signature if submission.judged else "",
    )
