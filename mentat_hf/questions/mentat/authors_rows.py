"""Rows from the authors' result files, which carry older labels and no option order."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.errors import InputError
from mentat_hf.questions.items import Item
from mentat_hf.questions.mentat.release import Release
from mentat_hf.questions.mentat.rows import Row, RowId, columns_from_prompts
from mentat_hf.questions.row_items import checked_label, item_from_row

_CONFIG_IN_NAME = re.compile(r"mentat_data_(gender|nat|age)")


def authors_items(name: str, rows: Sequence[Row], release: Release, config: str | None) -> list[Item]:
    """Each row under its own `stored` labels, and under today's wherever its options are found in the release."""
    named = _CONFIG_IN_NAME.search(name)
    ids = RowId(False, config or (named[1] if named else "base"), "test")
    known = {
        row["q_id"]: (row["options"], row["random_order"], row["labels"], row["labels_corrected"])
        for row in release.released_rows("base")
    }
    for question in release.bank:
        if question.published and question.corrected:
            order = range(len(question.options))
            known[question.id] = question.options, order, question.published.p, question.corrected.p
    seen: Counter[int] = Counter()
    items = []
    for position, stored in enumerate(rows):
        try:
            row = {**stored, **columns_from_prompts(stored), "id": ids.of(f"q{stored['q_id']}-{seen[stored['q_id']]}")}
        except (ValueError, TypeError, AttributeError):
            raise InputError(
                f"{name}, row {position}: the prompts are not in MENTAT's form, so the options cannot be read."
            ) from None
        seen[stored["q_id"]] += 1
        row["labels"] = None
        options, keys, published, corrected = known.get(stored["q_id"], ((), (), (), ()))
        if sorted(options) == sorted(row["options"]):
            places = [options.index(option) for option in row["options"]]
            for column, values in {"random_order": keys, "labels": published, "labels_corrected": corrected}.items():
                row[column] = [values[index] for index in places]
        item = item_from_row(row, position)
        items.append(replace(item, labels={"stored": checked_label(stored["labels"]), **item.labels}))
    return items
