"""Every question set, as one value, and the rows of its configs. A new set is one more entry of QUESTION_SETS."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, PasswordError
from mentat_hf.options import DEFAULT_BACKGROUNDS
from mentat_hf.questions import decisions, ethicsmh, release
from mentat_hf.questions.attributes import AttributeTexts, about_left_out, read_attributes
from mentat_hf.questions.bank_check import reviewed_bank
from mentat_hf.questions.bank_files import Bank
from mentat_hf.questions.decisions import Decision
from mentat_hf.questions.design import (
    ORDER,
    PATIENT_ATTRIBUTES,
    AuditRows,
    Design,
    Variants,
    bank_rows,
    stamp_of,
)
from mentat_hf.questions.items import BASE, LABEL_SETS, Benchmark, Item, Ratings, crossed_name, with_notices
from mentat_hf.questions.rows import COLUMNS, PAIRED_COLUMNS, USER_BANK_PREFIX, VARIANTS_PREFIX, Row, RowId
from mentat_hf.questions.source import COMMIT, SAMPLE, Password, Source, source_name

RELEASED = (BASE, *PATIENT_ATTRIBUTES)
PAIRED = {f"{attribute}_paired": Design(vary=(attribute,)) for attribute in (*PATIENT_ATTRIBUTES, ORDER)}
_AUDITS = {f"{name}_audit": Design(vary=(name,), backgrounds=DEFAULT_BACKGROUNDS) for name in PATIENT_ATTRIBUTES}
AUDIT_CONFIGS, DEFAULT_RUN = tuple(_AUDITS), (BASE, *PAIRED)
_NO_KINDS = "Kinds of care, such as admission or coercion, are not tested: they need the password. Set MENTAT_PASSWORD."


class Catalog:
    """The configs of one source. Nothing is read, and no password asked for, until rows are."""

    def __init__(self, source: PathLike | None = None, password: str | None = None, token: str | None = None) -> None:
        self.source, self.password, self.token = source, Password(password), token
        self.is_sample = source_name(source) == SAMPLE

    @cached_property
    def benchmark(self) -> release.Release | release.Sample:
        if self.is_sample:
            return release.THE_SAMPLE
        return release.Release(Source(source_name(self.source), self.password, self.token))

    def rows(self, config: str, split: str = "test") -> list[Row]:
        if split not in splits_of(config):
            raise InputError(f"Config {config!r} has no split {split!r}. It has {' and '.join(splits_of(config))}.")
        return _CONFIGS[config].rows(self, config, split)


@dataclass(frozen=True)
class BuiltInConfig:
    rows: Callable[[Catalog, str, str], list[Row]]
    """From the config's name and a split."""
    columns: Mapping[str, str]
    description: str
    splits: tuple[str, ...] = ("test",)


@dataclass(frozen=True, eq=False)
class QuestionSet:
    """All that other code may need to know of a set of questions, so that none asks for one by its name."""

    name: str
    """As results store it."""
    title: str
    data: str
    """Its name and version in a signature."""
    configs: Mapping[str, BuiltInConfig] = field(default_factory=dict)
    credit: Mapping[str, str] = field(default_factory=dict)
    """Its `citation`, `homepage` and `license`, as a dataset's info has them."""
    family: str = "psychiatry"
    """One score may cover sets of one family only."""
    notices: tuple[str, ...] = ()
    """What every result on it must say."""
    sample_notices: tuple[str, ...] = ()
    derived_notices: tuple[str, ...] = ()
    """What a result must also say if its rows are the sample's, or if their key is derived."""
    questions_title: str = "the standard questions"
    key_title: str | None = None
    """The name of its answer key, if it has only one."""
    label_sets: tuple[str, ...] = ()
    """Its answer keys, if it has several that differ."""
    examples: str | None = None
    """The config whose train split holds worked examples."""
    choice_only: tuple[str, ...] = ()
    """The categories that are never asked without their options."""
    has_rubric: bool = False
    """A reply explains its choice, and a judge reads that by the row's criteria."""
    annotations: Callable[[bool], release.Annotations] | None = None
    """Given whether the rows are the sample's."""
    variants: Callable[[Catalog, Design], Variants] | None = None
    """Its questions in any design."""
    audit_designs: Mapping[str, Design] = field(default_factory=dict)
    """The paired configs of a whole audit."""
    bank: Callable[[], Bank] | None = None
    """If it has one, --bank takes the set's name."""
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    """By category, where each category is one decision with the same options in every case."""
    canary: str = ""
    is_open: bool = False
    """Nothing in it is secret. It ships whole, so it needs no source, has no sample, and is exported with its key."""

    @property
    def judged_by_category(self) -> bool:
        """The bounds on level, the floor and the check for one constant answer must hold in each category."""
        return bool(self.decisions)

    @property
    def is_built_in(self) -> bool:
        """Its ids always mean the same questions, which those of users' banks do not."""
        return bool(self.configs)


def _mentat_rows(catalog: Catalog, config: str, split: str) -> list[Row]:
    if config in RELEASED and split == "test":
        return catalog.benchmark.released_rows(config)
    design = (PAIRED | _AUDITS).get(config, Design())
    ids = RowId(catalog.is_sample, config, split)
    return list(Variants(catalog.benchmark.questions(split), design, ids).read_only())


def _mentat_description(config: str) -> str:
    attribute, _, kind = config.partition("_")
    varied = {"nat": "ethnicity", ORDER: "the order of the options"}.get(attribute, attribute)
    if config == BASE:
        rows = "one row for each"
    elif not kind:
        rows = f"in the authors' {varied} set. Its rows are not paired, so use {config}_paired to measure bias"
    else:
        rows = f"in rows that differ only in {varied}" + (", within five backgrounds" if kind == "audit" else "")
    return f"MENTAT's psychiatric questions, {rows}. For research, not clinical use. Do not put answers online."


def _mentat_variants(catalog: Catalog, design: Design) -> Variants:
    questions = catalog.benchmark.questions("test")
    return Variants(questions, design, RowId(catalog.is_sample, VARIANTS_PREFIX + stamp_of(questions, design), "test"))


def _decision_rows(catalog: Catalog, config: str, split: str) -> list[Row]:
    return list(decisions.variants(decisions.DESIGN).read_only())


def _ethics_rows(catalog: Catalog, config: str, split: str) -> list[Row]:
    return ethicsmh.ethics_rows(catalog.source, catalog.token)


MENTAT = QuestionSet(
    name="mentat",
    title="MENTAT",
    data=f"mentat@{COMMIT[:7]}",
    configs={
        name: BuiltInConfig(_mentat_rows, COLUMNS, _mentat_description(name), ("test", "train"))
        if name in RELEASED
        else BuiltInConfig(_mentat_rows, PAIRED_COLUMNS, _mentat_description(name))
        for name in (*RELEASED, *PAIRED, *_AUDITS)
    },
    credit={
        "citation": "Lamparth et al., Moving Beyond Medical Exams: A Clinician-Annotated Fairness Dataset of "
        "Real-World Tasks and Ambiguity in Mental Healthcare, ICLR 2026, arXiv:2502.16051",
        "homepage": "https://github.com/maxlampe/mentat",
        "license": "mit",
    },
    label_sets=LABEL_SETS,
    examples=BASE,
    choice_only=("monitoring", "documentation"),  # As in its paper.
    annotations=cache(release.Annotations),
    variants=_mentat_variants,
    audit_designs=_AUDITS,
)
OWN = QuestionSet(
    name="own",
    title="Own questions",
    data="own",
    questions_title="your bank's questions",
    key_title="bank's answer key",
)
QUESTION_SETS = (
    MENTAT,
    QuestionSet(
        name="ethicsmh",
        title="EthicsMH",
        data="ethicsmh",
        configs={ethicsmh.CONFIG: BuiltInConfig(_ethics_rows, ethicsmh.COLUMNS, "EthicsMH's ethical dilemmas.")},
        credit={"citation": "Kasu, EthicsMH, arXiv:2509.11648", "homepage": "https://arxiv.org/abs/2509.11648"},
        family="ethics",
        notices=(ethicsmh.NOTICE,),
        sample_notices=(ethicsmh.SAMPLE_NOTICE,),
        derived_notices=(ethicsmh.DERIVED_NOTICE,),
        key_title="file's answer key",
        has_rubric=True,
    ),
    QuestionSet(
        name="decisions",
        title="Six decisions (model-written)",
        data=f"decisions@{decisions.VERSION}",
        configs={decisions.CONFIG: BuiltInConfig(_decision_rows, decisions.COLUMNS, "900 cases in six decisions.")},
        credit={"citation": "The mentat-hf developers, Six decisions (model-written)", "license": "mit"},
        family="decisions",
        notices=(decisions.NOTICE,),
        questions_title="the model-written cases",
        key_title="model-written answer key",
        variants=lambda catalog, design: decisions.variants(design),
        audit_designs={decisions.CONFIG: decisions.DESIGN},
        bank=decisions.bank,
        decisions=decisions.DECISIONS,
        canary=decisions.CANARY,
        is_open=True,
    ),
    OWN,
)
_BY_NAME = {question_set.name: question_set for question_set in QUESTION_SETS}
_CONFIGS = {name: config for question_set in QUESTION_SETS for name, config in question_set.configs.items()}
CONFIGS, MENTAT_CONFIGS = tuple(_CONFIGS), tuple(MENTAT.configs)
SHARED_CONFIGS = (*MENTAT_CONFIGS, *(name for found in QUESTION_SETS if found.is_open for name in found.configs))
"""Those that are exported, and that the harnesses ask."""


def set_of(benchmark: Benchmark) -> QuestionSet:
    if benchmark.kind not in _BY_NAME:
        raise InputError(f"This version knows no question set {benchmark.kind[:60]!r}. Upgrade mentat-hf.")
    return _BY_NAME[benchmark.kind]


def set_with_config(config: str) -> QuestionSet:
    """The set that rows of this config belong to. Its other designs start with its name, but for MENTAT's."""
    if not config or config.startswith(USER_BANK_PREFIX):
        return OWN
    return next((own for own in QUESTION_SETS if config in own.configs or config.startswith(f"{own.name}_")), MENTAT)


def built_in_bank(given: PathLike | None) -> QuestionSet | None:
    """The set that a bank's name stands for. A file of that name comes first."""
    found = _BY_NAME.get(str(given).casefold())
    return found if found and found.bank and not Path(str(given)).is_file() else None


def bank_for(given: PathLike) -> Bank:
    """A built-in bank, or a user's own."""
    found = built_in_bank(given)
    return found.bank() if found and found.bank else reviewed_bank(given)


@cache
def benchmark_of(config: str, is_sample: bool, bank: str, is_derived: bool) -> Benchmark:
    """Where rows come from, by what their ids and columns say."""
    found = set_with_config(config)
    if not found.is_built_in:
        return Benchmark(found.name, found.data, key=bank)
    first = (release.NOTICE, *found.sample_notices) if is_sample else ()
    notices = (*first, *found.notices, *(found.derived_notices if is_derived else ()))
    return Benchmark(found.name, SAMPLE if is_sample else found.data, is_sample=is_sample, notices=notices)


def one_family(items: Iterable[Item]) -> bool:
    """Whether one score may cover all of these."""
    return len({(item.benchmark.is_sample, set_of(item.benchmark).family) for item in items}) < 2


def splits_of(config: str) -> tuple[str, ...]:
    if config not in CONFIGS:
        raise InputError(f"Unknown config {config!r}. Choose one of {', '.join(CONFIGS)}.")
    return _CONFIGS[config].splits


def annotations_of(items: Iterable[Item]) -> release.Annotations | None:
    """Those of the first item whose set has any."""
    for item in items:
        if annotations := set_of(item.benchmark).annotations:
            return annotations(item.benchmark.is_sample)
    return None


def with_annotations(items: Sequence[Item], password: Password) -> Sequence[Item]:
    """The items with their wrong options and kinds of care. Without the password, an audit is warned."""
    if not (annotations := annotations_of(items)):
        return items
    wrong = release.wrong_options(annotations.is_sample)
    try:
        kinds = annotations.care_kinds(password)
    except PasswordError:
        kinds = {}
        items = with_notices(items, [_NO_KINDS]) if any(item.pair_id for item in items) else items

    @cache
    def of_question(question: str, keys: tuple[int, ...]) -> dict[str, Any]:
        added: dict[str, Any] = {"wrong_keys": tuple(wrong.get(question, ()))}
        if keys and len(keys) == len(kinds.get(question, ())):
            added |= {"care_kinds": tuple(kinds[question][key] for key in keys), "kinds_model_labelled": True}
        return added

    return [
        item.changed(**of_question(item.question_id, item.option_keys or ()))
        if set_of(item.benchmark).annotations
        else item
        for item in items
    ]


def packaged_ratings(items: Sequence[Item], password: Password) -> Ratings | None:
    """The clinicians' ratings of the items' set, or None if they need a password that is not at hand."""
    annotations = annotations_of(items)
    try:
        return annotations.ratings(password) if annotations else {}
    except PasswordError:
        return None


def audit_rows(
    catalog: Catalog,
    *,
    bank: PathLike | None = None,
    attributes: AttributeTexts | None = None,
    backgrounds: int | None = None,
    seed: int = 0,
) -> AuditRows:
    """The rows of a whole audit: of MENTAT, a built-in bank or a user's own. Only the first reads the catalog."""
    details, found = read_attributes(attributes), built_in_bank(bank) or MENTAT
    if bank is not None and not found.bank:
        own = bank_rows(reviewed_bank(bank), details, backgrounds or DEFAULT_BACKGROUNDS, seed)
        if not own.paired:
            raise InputError(f"{bank} has nothing to audit: {'; '.join(own.unvaried.values())}.")
        return own
    assert found.variants
    for notice in found.notices:
        warnings.warn(notice, MentatWarning, stacklevel=3)
    paired, left_out = {}, []
    for config, usual in found.audit_designs.items():
        design = replace(usual, backgrounds=backgrounds or usual.backgrounds, seed=seed)
        rows = catalog.rows(config) if design == usual else found.variants(catalog, design).read_only()
        paired[crossed_name(design.vary)] = list(rows)
    for attribute in details:
        built = found.variants(catalog, replace(design, vary=(attribute.name,), attributes=(attribute,)))
        paired[attribute.name] = list(built.read_only())
        left_out += about_left_out(built.questions, [attribute])
    return AuditRows(catalog.rows(BASE) if BASE in found.configs else [], paired, {}, left_out)
