"""A design of the user's own."""

from collections.abc import Sequence

from mentat_hf.api.loading import warn_if_sample
from mentat_hf.data.catalog import Catalog
from mentat_hf.data.designs.attributes import AttributeTexts, read_attributes
from mentat_hf.data.designs.review import reviewed_bank, warn_of_odd_texts
from mentat_hf.data.designs.variants import Variants, build_variants, checked_design
from mentat_hf.disk import PathLike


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
    has that, and otherwise goes before the stem. An empty text mentions nothing.
    """
    design = checked_design(vary, gender, nat, age, backgrounds, seed, read_attributes(attributes))
    warn_of_odd_texts(design.attributes)
    if bank is not None:
        return build_variants(reviewed_bank(bank), design)
    catalog = Catalog(source, password)
    warn_if_sample(catalog)
    return build_variants(catalog.benchmark.questions("test"), design, is_sample=catalog.is_sample)
