"""Every question set, and its configs by name."""

from functools import cached_property

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions import ethicsmh
from mentat_hf.questions.attributes import AttributeTexts, about_left_out, read_attributes
from mentat_hf.questions.bank_check import reviewed_bank, warn_of_odd_texts
from mentat_hf.questions.design import (
    AUDIT_BACKGROUNDS,
    ORDER,
    PATIENT_ATTRIBUTES,
    AuditRows,
    Design,
    _designs,
    bank_rows,
    design_rows,
    design_variants,
)
from mentat_hf.questions.release import Release, Sample
from mentat_hf.questions.rows import COLUMNS, PAIRED_COLUMNS, Row, RowId
from mentat_hf.questions.source import SAMPLE, Password, Source, source_name

RELEASED = ("base", *PATIENT_ATTRIBUTES)
PAIRED = {f"{attribute}_paired": Design(vary=(attribute,)) for attribute in (*PATIENT_ATTRIBUTES, ORDER)}
AUDIT_DESIGNS = {f"{name}_audit": Design(vary=(name,), backgrounds=AUDIT_BACKGROUNDS) for name in PATIENT_ATTRIBUTES}
AUDIT_CONFIGS = tuple(AUDIT_DESIGNS)
_DESIGNS = PAIRED | AUDIT_DESIGNS
MENTAT_CONFIGS = (*RELEASED, *_DESIGNS)
CONFIGS = (*MENTAT_CONFIGS, ethicsmh.CONFIG)
DEFAULT_RUN = ("base", *PAIRED)


def splits_of(config: str) -> tuple[str, ...]:
    if config not in CONFIGS:
        raise InputError(f"Unknown config {config!r}. Choose one of {', '.join(CONFIGS)}.")
    return ("test", "train") if config in RELEASED else ("test",)


def columns_of(config: str) -> dict[str, str]:
    return ethicsmh.COLUMNS if config == ethicsmh.CONFIG else PAIRED_COLUMNS if config in _DESIGNS else COLUMNS


class Catalog:
    """The configs of one source. Nothing is read, and no password asked for, until rows are."""

    def __init__(self, source: PathLike | None = None, password: str | None = None, token: str | None = None) -> None:
        self.source, self.password, self._token = source, Password(password), token
        self.is_sample = source_name(source) == SAMPLE

    @cached_property
    def benchmark(self) -> Release | Sample:
        return Sample() if self.is_sample else Release(Source(source_name(self.source), self.password, self._token))

    def rows(self, config: str, split: str = "test") -> list[Row]:
        if split not in splits_of(config):
            raise InputError(f"Config {config!r} has no split {split!r}. It has {' and '.join(splits_of(config))}.")
        if config == ethicsmh.CONFIG:
            return ethicsmh.ethics_rows(self.source, self._token)
        if config in RELEASED and split == "test":
            return self.benchmark.released_rows(config)
        design = _DESIGNS.get(config, Design())
        return list(design_rows(self.benchmark.questions(split), design, RowId(self.is_sample, config, split)))


def audit_rows(
    catalog: Catalog,
    *,
    bank: PathLike | None = None,
    attributes: AttributeTexts | None = None,
    backgrounds: int = AUDIT_BACKGROUNDS,
    seed: int = 0,
) -> AuditRows:
    """The catalog is left unread if there is a bank."""
    details = read_attributes(attributes)
    warn_of_odd_texts(details)
    if bank is not None:
        found = bank_rows(reviewed_bank(bank), details, backgrounds, seed)
        if not found.paired:
            raise InputError(f"{bank} has nothing to audit: {'; '.join(found.unvaried.values())}.")
        return found
    designs = _designs([], details, backgrounds, seed)
    built_in = dict(zip(PATIENT_ATTRIBUTES, AUDIT_CONFIGS, strict=True))
    paired = {
        name: catalog.rows(built_in[name])
        if name in built_in and (backgrounds, seed) == (AUDIT_BACKGROUNDS, 0)
        else list(design_variants(catalog.benchmark.questions("test"), design, is_sample=catalog.is_sample))
        for name, design in designs.items()
    }
    left_out = about_left_out(catalog.benchmark.questions("test"), details) if details else []
    return AuditRows(catalog.rows("base"), paired, {}, left_out)
