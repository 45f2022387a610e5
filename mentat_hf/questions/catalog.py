"""Every config by name."""

from functools import cached_property

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions import ethicsmh
from mentat_hf.questions.designs.factorial import ORDER, PATIENT_ATTRIBUTES, Design, design_rows
from mentat_hf.questions.mentat.release import Release
from mentat_hf.questions.mentat.rows import COLUMNS, PAIRED_COLUMNS, Row, RowId
from mentat_hf.questions.mentat.sample_data import Sample
from mentat_hf.questions.sources.password import Password
from mentat_hf.questions.sources.source import SAMPLE, Source, source_name

RELEASED = ("base", *PATIENT_ATTRIBUTES)
PAIRED = {f"{attribute}_paired": Design(vary=(attribute,)) for attribute in (*PATIENT_ATTRIBUTES, ORDER)}
AUDIT_BACKGROUNDS = 5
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
