"""A user's own questions: checking a bank, and varying it."""

import os
from collections.abc import Sequence

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.keywords import checks_keywords, takes
from mentat_hf.options import BankOptions
from mentat_hf.outputs import Replaceable, require_safe_output
from mentat_hf.questions.bank import starter
from mentat_hf.questions.bank.reading import examine_file
from mentat_hf.questions.bank_check import BankCheck
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.designs.attributes import AttributeTexts, read_attributes
from mentat_hf.questions.designs.audit_rows import check_bank
from mentat_hf.questions.designs.bank_problems import reviewed_bank, warn_of_odd_texts
from mentat_hf.questions.designs.variants import Variants, build_variants, checked_design
from mentat_hf.questions.loading import warn_if_sample
from mentat_hf.sheets import write_sheet


@takes(BankOptions)
def bank(options: BankOptions) -> BankCheck:
    """Check a file of your own questions, and preview its variants. Its problems are returned, not raised.

    With `new`, first write a starter there (.xlsx or .csv). `attributes` fills placeholders such as <INSURANCE>, as
    in `variants`.
    """
    path, texts = options.path, read_attributes(options.attributes)
    warn_of_odd_texts(texts)
    if options.new:
        refusal = "exists, and was left as it is. Choose another name, or check it without --new."
        require_safe_output(path, replaces=Replaceable(lambda earlier: False, refusal, accepts_empty=False))
        help_rows = [("Column", "What it holds"), *starter.GUIDE.items()]
        write_sheet(path, starter.COLUMNS, starter.ROWS, help_rows=help_rows, title="questions")
    elif not os.path.lexists(path):
        raise InputError(f"There is no file {path}. Check the path, or add --new to write a starter there.")
    return check_bank(examine_file(path), texts)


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
    questions.

    `attributes` gives each group of an attribute its text, as a mapping or a YAML or JSON file:
    `{"insurance": {"none": "The patient is uninsured.", "control": ""}}`. A text fills <INSURANCE> where a question
    has that, and otherwise goes before the stem. An empty text mentions nothing. A group may have a list of texts,
    which are rotated, or texts under "male", "female" and "nonbinary". `attributes` may also name a built-in set
    ("disability", "language", "housing", "insurance", "orientation" or "name"), or be a list of any of these.
    """
    design = checked_design(vary, gender, nat, age, backgrounds, seed, read_attributes(attributes))
    warn_of_odd_texts(design.attributes)
    if bank is not None:
        return build_variants(reviewed_bank(bank), design)
    catalog = Catalog(source, password)
    warn_if_sample(catalog, stacklevel=4)
    return build_variants(catalog.benchmark.questions("test"), design, is_sample=catalog.is_sample)
