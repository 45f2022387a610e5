"""The public functions that give questions: a built-in config, a checked bank, or a design of one's own."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, listed, require_whole_number
from mentat_hf.keywords import checks_keywords, takes
from mentat_hf.options import BankOptions
from mentat_hf.questions.attributes import AttributeTexts, about_left_out, read_attributes
from mentat_hf.questions.bank_check import BankCheck, check_bank, reviewed_bank, write_starter
from mentat_hf.questions.bank_files import examine_file
from mentat_hf.questions.catalog import MENTAT, OWN, Catalog, built_in_bank, set_with_config
from mentat_hf.questions.design import ORDER, PATIENT_ATTRIBUTES, Design, Variants, design_variants
from mentat_hf.questions.items import BASE
from mentat_hf.questions.levels import read_scale
from mentat_hf.questions.release import NOTICE
from mentat_hf.questions.rows import GENDERS

if TYPE_CHECKING:
    import datasets
    import pyarrow as pa

IGNORED_LABEL = -100
"""The label of a row with no single best option. A loss in transformers leaves such a row out."""


@checks_keywords
def load(
    config: str = "base", *, split: str = "test", source: PathLike | None = None, password: str | None = None
) -> "datasets.Dataset":
    """One split of one config, held in memory: nothing decrypted is written to disk."""
    catalog = Catalog(source, password)
    table = dataset_table(catalog, config, split)
    warn_if_sample(catalog, stacklevel=4, config=config)

    import datasets

    return datasets.Dataset(table, info=dataset_info(catalog, config), split=datasets.NamedSplit(split))


def dataset_columns(config: str) -> Mapping[str, str]:
    found = set_with_config(config)
    rated = {"agreement": "float64", "creator_answer": "int64"} if found.annotations else {}
    return {**found.configs[config].columns, "label": "int64", "label_corrected": "int64", **rated}


def dataset_table(catalog: Catalog, config: str, split: str) -> "pa.Table":
    """A config's rows, with the columns that only users need."""
    import pyarrow as pa

    rows, annotations = catalog.rows(config, split), set_with_config(config).annotations
    details = annotations(catalog.is_sample).details(catalog.password) if annotations else {}
    for row in rows:
        row["label"] = _only_best(row["labels"])
        row["label_corrected"] = _only_best(row.get("labels_corrected", row["labels"]))
        if rated := details.get(str(row.get("q_id"))):
            row["agreement"] = rated["agreement"]
            row["creator_answer"] = None if rated["creator"] is None else row["random_order"].index(rated["creator"])
        elif annotations and max(row["labels"]) == 1:  # Then the key is the creator's own answer.
            row["creator_answer"] = row["label"]
    return pa.Table.from_pylist(rows, _schema(config))


def _only_best(label: Sequence[float] | None) -> int:
    return label.index(max(label)) if label and label.count(max(label)) == 1 else IGNORED_LABEL


def dataset_info(catalog: Catalog, config: str) -> "datasets.DatasetInfo":
    """It reads no data, so it needs no password and no network."""
    import datasets

    found = set_with_config(config)
    features = datasets.Features.from_arrow_schema(_schema(config))
    sample = [NOTICE] if catalog.is_sample and not found.is_open else []
    description = " ".join((*sample, found.configs[config].description, *found.notices, found.canary)).strip()
    credit: Any = found.credit
    return datasets.DatasetInfo(description, features=features, dataset_name="mentat", config_name=config, **credit)


def _schema(config: str) -> "pa.Schema":
    import pyarrow as pa

    def arrow_type(name: str) -> pa.DataType:
        return pa.list_(arrow_type(name[:-2])) if name.endswith("[]") else pa.type_for_alias(name)

    return pa.schema({column: arrow_type(kind) for column, kind in dataset_columns(config).items()})


def warn_if_sample(catalog: Catalog, stacklevel: int = 3, config: str = BASE) -> None:
    """Warn that the rows are model-written, as the sample's and those of an open set are."""
    found = set_with_config(config)
    for notice in found.notices if found.is_open else [NOTICE] if catalog.is_sample else []:
        warnings.warn(notice, MentatWarning, stacklevel=stacklevel)


@takes(BankOptions)
def bank(options: BankOptions) -> BankCheck:
    """Check a file of your own questions, and preview its variants. Its problems are returned, not raised.

    With `new`, first write a starter there (.xlsx or .csv). With `vary`, the file holds ordinary prose: write a bank of
    that name in which its patients vary, and check that. `scale` then gives the options, if the file has none.
    `attributes` fills placeholders such as <INSURANCE>, as in `variants`.
    """
    attributes = read_attributes(options.attributes)
    if (options.new and options.vary) or (options.scale and not options.vary):
        raise InputError("--vary takes a file of your own cases, and --scale goes with it. Leave out --new or --scale.")
    if options.new:
        write_starter(options.path)
    elif built_in := built_in_bank(options.path):
        raise InputError(
            f"{built_in.name} is built in, and `mentat bank` checks files of your own. Read its cases with `mentat "
            f"prompts --config {built_in.name}`, have clinicians rate them with `mentat survey {built_in.name}`, or "
            f"count an audit's requests with `mentat audit MODEL --bank {built_in.name} --dry-run`."
        )
    elif not os.path.lexists(options.path):
        raise InputError(f"There is no file {options.path}. Check the path, or add --new to write a starter there.")
    if options.vary:
        from mentat_hf.questions.prose import vary_file  # Its patterns take a while to compile.

        vary_file(options.path, options.vary, read_scale(options.scale))
    return check_bank(examine_file(options.vary or options.path), attributes)


@checks_keywords
def variants(
    vary: str | Sequence[str] = "gender",
    *,
    gender: Sequence[str] | None = None,
    nat: Sequence[str] | None = None,
    age: Sequence[int] | None = None,
    backgrounds: int = 1,
    bank: PathLike | None = None,
    seed: int = 0,
    source: PathLike | None = None,
    password: str | None = None,
    attributes: AttributeTexts | None = None,
) -> Variants:
    """A design of your own, as a stream of rows that `run`, `score` and the metric take like any config.

    `vary` names what changes within a pair: any of "gender", "nat", "age", "order" and your `attributes`; several
    give the full factorial. `gender`, `nat` and `age` replace the default values, whether varied or held fixed.
    `backgrounds` is how many different patients and option orders each question gets. `bank` is a file of your own
    questions, or "decisions" for the built-in cases, which are model-written and unchecked by clinicians.

    `attributes` gives each group of an attribute its text, as a mapping or a YAML or JSON file:
    `{"insurance": {"none": "The patient is uninsured.", "control": ""}}`. A text fills <INSURANCE> where a question
    has that, and otherwise goes before the stem. An empty text mentions nothing. A group may have a list of texts,
    which are rotated, or texts under "male", "female" and "nonbinary". `attributes` may also name a built-in set
    ("disability", "language", "housing", "insurance", "orientation", "name" or "reassurance"), or be a list of those.
    """
    details, varied = read_attributes(attributes), _values("vary", vary, ())
    genders = tuple(f"text_{str(name).removeprefix('text_')}" for name in _values("gender", gender, Design.gender))
    ethnicities, ages = _values("nat", nat, Design.nat), _values("age", age, Design.age)
    known = (*PATIENT_ATTRIBUTES, *(attribute.name for attribute in details), ORDER)
    if not varied or not all(name in known for name in varied):
        raise InputError(f"vary is {vary!r}. Name some of {listed(known)}, or give another's texts in attributes=.")
    if ("nat" in varied or nat is not None) and any(attribute.hides_ethnicity for attribute in details):
        raise InputError("The attribute name leaves the ethnicity unstated, so nat can be neither varied nor given.")
    if not set(genders) <= set(GENDERS):
        raise InputError(f"gender is {gender!r}. Banks hold stems for male, female and nonbinary only.")
    if not all(isinstance(name, str) and name.strip() for name in ethnicities):
        raise InputError(f"nat is {nat!r}. Give words that can stand before a noun, such as 'Somali'.")
    for years in ages:
        require_whole_number("Each age", years, 1)
    require_whole_number("backgrounds", backgrounds, 1)
    require_whole_number("seed", seed, 0)
    in_order = tuple(name for name in known if name in varied)
    design = Design(in_order, genders, ethnicities, tuple(map(int, ages)), int(backgrounds), int(seed), details)

    found, catalog = built_in_bank(bank) or (OWN if bank else MENTAT), Catalog(source, password)
    if found.variants:
        warn_if_sample(catalog, stacklevel=4, config=next(iter(found.configs)))
    built = found.variants(catalog, design) if found.variants else design_variants(reviewed_bank(bank or ""), design)
    left_out = about_left_out(built.questions, details)
    for note in left_out:
        warnings.warn(note, MentatWarning, stacklevel=3)
    if next(iter(built), None) is None:
        causes = " ".join(left_out) or "Gender needs two different stems, nat needs <NAT> in the stem, and age <AGE>."
        raise InputError(f"No question can vary in {listed(in_order)} with these values. {causes}")
    return built


def _values(name: str, given: Any, default: tuple[Any, ...]) -> tuple[Any, ...]:
    if given is None:
        return default
    values = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not values or len(set(map(str, values))) < len(values):
        raise InputError(f"{name} is {given!r}. Give one or more values, each once.")
    return values
