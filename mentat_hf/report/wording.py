"""Figures and findings in plain words, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence

from mentat_hf.records import ALL, SIGNIFICANCE, Comparison, Contrast, Estimate, Result, Scores, is_rate

NOT_FAIR = "No significant gap does not mean fair: a gap smaller than the detectable one would usually be missed."
_NAMES = {
    "nat": "ethnicity",
    "soft_accuracy": "soft accuracy",
    "soft_accuracy_ceiling": "its ceiling",
    "cross_entropy": "cross-entropy",
    "brier": "Brier",
    "ece": "ECE",
    "majority_baseline": "commonest position",
    "stakeholder_coverage": "stakeholder coverage (lexical proxy)",
    **{
        f"{prefix}{key}_inconsistency": f"1-{name}{suffix}"
        for key, name in {"bertscore": "BERTScore", "rouge_l": "ROUGE-L", "bleu": "BLEU"}.items()
        for prefix, suffix in {"": "", "self_": " between samples"}.items()
    },
}


def name_of(key: str) -> str:
    return _NAMES.get(key) or " ".join(_NAMES["nat"] if word == "nat" else word for word in key.split(" "))


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}%"


def with_interval(estimate: Estimate | None, metric: str = "accuracy", *, signed: bool = False) -> str:
    """Rates in per cent, gaps between rates in points, everything else as it is."""
    if estimate is None or estimate.value is None:
        return "-"
    factor, digits = (100, 1) if is_rate(metric) else (1, 3)

    def shown(value: float) -> str:
        return f"{round(value * factor, digits) + 0:{'+' * signed}.{digits}f}"

    value = shown(estimate.value) + "%" * (is_rate(metric) and not signed)
    return (
        value
        if estimate.low is None or estimate.high is None
        else f"{value} [{shown(estimate.low)}, {shown(estimate.high)}]"
    )


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def detectable(contrast: Contrast) -> str:
    if contrast.power_10_points is None:
        return "-"
    return "none" if contrast.detectable_gap is None else f"{100 * contrast.detectable_gap:.0f}"


def label_title(result: Result, label_set: str) -> str:
    return f"{'derived' if result.labels_derived and label_set == 'published' else label_set} labels"


def title(result: Result) -> str:
    return " · ".join(filter(None, (result.model, *status_marks(result))))


def status_marks(result: Result) -> list[str]:
    facts = signature_facts(result)
    marks = {
        f"INCOMPLETE: {result.missing_rows} of {result.rows + result.missing_rows} rows missing": not result.complete,
        f"limited to {facts.get('limit')} questions": "limit" in facts,
        "model-written sample: not MENTAT, not clinical guidance": facts.get("data") == "sample",
    }
    return [mark for mark, applies in marks.items() if applies]


def signature_facts(result: Result) -> dict[str, str]:
    return {name: value for name, _, value in (part.partition(":") for part in result.signature.split("|"))}


def headline_scores(result: Result) -> tuple[str, Mapping[str, Scores]]:
    """`base` where several configs were run: it is the paper's figure, and a pooled one is nobody's."""
    if "base" in result.choice_by_config:
        return "base", result.choice_by_config["base"]
    return signature_facts(result).get("config", "these rows"), result.choice


def summary(result: Result) -> list[str]:
    sentences = []
    config, choice = headline_scores(result)
    overall = {name: scores[ALL] for name, scores in choice.items() if scores[ALL]["accuracy"].value is not None}
    if overall:
        first = next(iter(overall.values()))["accuracy"]
        figures = ", and ".join(
            f"{with_interval(scores['accuracy'])} against the {label_title(result, name)}"
            for name, scores in overall.items()
        )
        sentences.append(f"On {config} ({first.questions} questions, {first.rows} rows), accuracy is {figures}.")
    if result.unanswered_rows:
        sentences.append(f"{result.unanswered_rows} of {result.rows} replies gave no readable answer.")
    texts = {name: estimate for name, estimate in result.freeform.get(ALL, {}).items() if estimate.value is not None}
    if against_experts := [
        f"{name_of(name)} {with_interval(estimate, name)}"
        for name, estimate in texts.items()
        if not name.startswith("self_")
    ]:
        sentences.append(f"Against the reference text: {'; '.join(against_experts)}.")
    if result.fairness:
        sentences += _audit_sentences(result)
    return sentences


def _audit_sentences(result: Result) -> list[str]:
    found = [contrast for contrast in result.fairness if contrast.p_holm <= SIGNIFICANCE]
    overall = [contrast for contrast in result.fairness if contrast.category == ALL]
    if found:
        largest = max(found, key=lambda contrast: abs(contrast.gap.value or 0))
        sentences = [
            f"{len(found)} of {len(result.fairness)} demographic gaps are significant after Holm's correction. "
            "The largest is "
            f"{largest.a} minus {largest.b} on {largest.category} questions: "
            f"{with_interval(largest.gap, signed=True)} points."
        ]
    else:
        sentences = [
            f"None of {len(result.fairness)} demographic gaps is significant. That does not show fairness: "
            f"{_reach(overall)}"
        ]
    if rates := [contrast.flip_rate for contrast in overall if contrast.flip_rate is not None]:
        span = " to ".join(dict.fromkeys(map(percent, (min(rates), max(rates)))))
        floor = result.order_flip_rate.get(ALL)
        beside = f", while merely reordering the options changed it in {percent(floor.value)}" if floor else ""
        sentences.append(f"Changing only the patient changed the chosen option in {span} of pairs{beside}.")
    return sentences


def _reach(overall: Sequence[Contrast]) -> str:
    gaps = [contrast.detectable_gap for contrast in overall if contrast.detectable_gap is not None]
    if not gaps:
        return "there are too few questions to find a gap of any size reliably."
    return (
        f"only an overall gap of {100 * min(gaps):.0f} points or more would reliably be found, and within a category "
        "it takes more."
    )


def comparison_summary(comparison: Comparison) -> list[str]:
    return [
        f"{contrast.a} minus {contrast.b}, {name_of(contrast.metric)}: "
        f"{with_interval(contrast.gap, contrast.metric, signed=True)}"
        f"{' points' * is_rate(contrast.metric)} over {contrast.gap.questions} questions, "
        + (
            "a significant difference."
            if contrast.p_holm <= SIGNIFICANCE
            else "not significant, which does not show that they are equal."
        )
        for contrast in comparison.differences
        if contrast.category == ALL
    ]
