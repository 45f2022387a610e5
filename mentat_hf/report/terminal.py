"""Plain tables. Everything is printed as text, so a name cannot carry markup or control codes."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mentat_hf.records import ALL, SIGNIFICANCE, Comparison, Contrast, Estimate, Result, Scores
from mentat_hf.report import wording
from mentat_hf.report.wording import name_of, percent, with_interval

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WIDTH_WHEN_PIPED = 200
_PROBABILITY_METRICS = ("cross_entropy", "brier", "ece")


def printable(text: str) -> str:
    return _CONTROL.sub("?", text)


class Terminal:
    def __init__(self) -> None:
        self._console = Console(width=None if sys.stdout.isatty() else _WIDTH_WHEN_PIPED)

    def results(self, results: Sequence[Result]) -> None:
        for result in results:
            self._result(result)
        if len(results) > 1:
            self._side_by_side(results)

    def comparison(self, comparison: Comparison) -> None:
        for result in (comparison.a, comparison.b):
            self._line(wording.title(result), "bold")
        self._side_by_side([comparison.a, comparison.b])
        self._table(
            f"{comparison.a.model} minus {comparison.b.model} (accuracy in points), "
            f"{wording.label_title(comparison.a, comparison.a.label_set)}",
            ["metric", "category", "questions", "gap", "p", "Holm p", "detectable"],
            (
                [name_of(row.metric), row.category, *_test_cells(row), wording.detectable(row)]
                for row in comparison.differences
            ),
        )
        self._closing(wording.comparison_summary(comparison), comparison.a.signature)

    def label_fit(self, labels: Mapping[str, Any]) -> None:
        """How a fit went. The labels themselves are answers, and stay off the screen."""
        facts = {
            "method": labels["method"],
            "questions": len(labels["labels"]),
            "mean alpha": labels["agreement"]["mean_alpha"],
        }
        facts |= {name.replace("_", " "): value for name, value in labels["diagnostics"].items()}
        shown = (
            [name, f"{value:.4f}" if isinstance(value, float) else str(value)]
            for name, value in facts.items()
            if value is not None
        )
        self._table("Fit", ["", "value"], shown)
        self._table(
            "Raters",
            ["rater", "slope"],
            (
                [rater, with_interval(Estimate(entry["slope"], entry["slope_low"], entry["slope_high"], 0, 0), "slope")]
                for rater, entry in labels["raters"].items()
            ),
        )

    def _result(self, result: Result) -> None:
        self._line(wording.title(result), "bold")
        config, choice = wording.headline_scores(result)
        self._choice(result, config, choice)
        self._table(
            "Accuracy by config",
            ["config", "rows", *(wording.label_title(result, name) for name in result.choice)],
            (
                [
                    name,
                    str(sets[result.label_set][ALL]["accuracy"].rows),
                    *(with_interval(scores[ALL]["accuracy"]) for scores in sets.values()),
                ]
                for name, sets in result.choice_by_config.items()
            ),
        )
        self._metrics(
            "Inconsistency with the reference text (lower is closer)",
            result.freeform,
            [name for name in result.freeform.get(ALL, {}) if not name.startswith("self_")],
        )
        self._metrics(
            "Inconsistency between samples",
            result.freeform,
            [name for name in result.freeform.get(ALL, {}) if name.startswith("self_")],
        )
        self._audit(result)
        usage = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in result.usage.items())
        self._closing([*wording.summary(result), *[f"Used {usage}."] * bool(usage)], result.signature)

    def _choice(self, result: Result, config: str, choice: Mapping[str, Scores]) -> None:
        if not choice:
            return
        titles = [wording.label_title(result, name) for name in choice]
        chosen = choice[result.label_set]
        extra = [name for name in ("majority_baseline",) if name in chosen[ALL]]
        self._table(
            f"Accuracy on {config}",
            ["category", *titles, *map(name_of, extra)],
            (
                [
                    category,
                    *(_counted(scores[category]["accuracy"]) for scores in choice.values()),
                    *(with_interval(own[name]) for name in extra),
                ]
                for category, own in chosen.items()
            ),
        )
        self._table(
            "Soft accuracy: the label's mass on the chosen option",
            ["category", *titles],
            (
                [
                    category,
                    *(
                        f"{with_interval(scores[category]['soft_accuracy'])} of "
                        f"{percent(scores[category]['soft_accuracy_ceiling'].value)}"
                        for scores in choice.values()
                    ),
                ]
                for category in chosen
            ),
        )
        self._metrics(f"Probabilities, {wording.label_title(result, result.label_set)}", chosen, _PROBABILITY_METRICS)

    def _metrics(self, heading: str, scores: Scores, names: Sequence[str]) -> None:
        if known := [name for name in names if scores[ALL][name].value is not None]:
            rows = ([category, *(with_interval(own[name], name) for name in known)] for category, own in scores.items())
            self._table(heading, ["category", *map(name_of, known)], rows)

    def _audit(self, result: Result) -> None:
        self._table(
            f"Accuracy by patient group, {wording.label_title(result, result.label_set)}",
            ["attribute", "group", "accuracy"],
            (
                [name_of(attribute), group, _counted(own[ALL])]
                for attribute, groups in result.groups.items()
                for group, own in groups.items()
            ),
        )
        for paired in (True, False):
            rows = [
                row
                for row in result.fairness
                if row.paired == paired and (row.category == ALL or row.p_holm <= SIGNIFICANCE)
            ]
            self._table(
                f"{'Paired' if paired else 'Unpaired'} gaps in points (categories only where significant; --json and "
                "--html have all)",
                ["groups", "questions", "gap", "p", "Holm p", "detectable", *["flips", "order flips"] * paired],
                (
                    [
                        f"{row.a} vs {row.b}" + f", {row.category}" * (row.category != ALL),
                        *_test_cells(row),
                        wording.detectable(row),
                        *[percent(row.flip_rate), percent(row.order_flip_rate)] * paired,
                    ]
                    for row in rows
                ),
            )
        if result.order_flip_rate:
            self._table(
                "Option order: "
                f"rotating the options changed the choice in {with_interval(result.order_flip_rate[ALL])} of pairs",
                ["position", "chosen", "holds the top option"],
                (
                    [row["position"], with_interval(row["chosen"]), percent(row["expected"])]
                    for row in result.position_bias
                ),
            )

    def _side_by_side(self, results: Sequence[Result]) -> None:
        columns = [
            {
                category: with_interval(own["accuracy"])
                for category, own in result.choice.get(result.label_set, {}).items()
            }
            for result in results
        ]
        self._table(
            "Accuracy side by side"
            + " (signatures differ: not comparable)" * (len({result.signature for result in results}) > 1),
            ["category", *(result.model for result in results)],
            (
                [category, *(column.get(category, "-") for column in columns)]
                for category in dict.fromkeys(key for column in columns for key in column)
            ),
        )

    def _closing(self, sentences: Sequence[str], signature: str) -> None:
        self._line("\n".join(["", *sentences]))
        self._line(f"Brackets are 95% intervals. Signature: {signature}\n", "dim")

    def _table(self, heading: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for at, column in enumerate(columns):
            table.add_column(Text(printable(column)), justify="right" if at else "left", overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        if table.row_count:
            self._line(f"\n{heading}", "bold")
            self._console.print(table)

    def _line(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)


def _counted(accuracy: Estimate) -> str:
    return (
        "-"
        if accuracy.value is None
        else f"{round(accuracy.value * accuracy.rows, 1):g}/{accuracy.rows} {with_interval(accuracy)}"
    )


def _test_cells(contrast: Contrast) -> list[str]:
    gap = with_interval(contrast.gap, contrast.metric, signed=True)
    return [str(contrast.gap.questions), gap, wording.p_value(contrast.p), wording.p_value(contrast.p_holm)]
