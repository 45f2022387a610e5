import datasets
import pytest

import mentat_hf
from mentat_hf.questions.catalog import Catalog, with_annotations
from mentat_hf.questions.lookup import items_of
from mentat_hf.questions.source import Password
from tests.conftest import release_rows, sample_rows
from tests.questions.banks import question, write_bank

SAMPLE = Catalog("sample")


def options_of_kind(items, kind):
    return {
        option for item in items for option, kinds in zip(item.options, item.care_kinds, strict=True) if kind in kinds
    }


def test_the_samples_kinds_follow_their_options_through_every_shuffle():
    items = with_annotations(items_of(sample_rows("order_paired"), SAMPLE), Password())
    assert options_of_kind(items, "controlled_drug") == {"An open-ended barbiturate prescription"}
    assert all(item.kinds_model_labelled for item in items)


@pytest.mark.release
def test_mentats_kinds_need_the_password(monkeypatch):
    items = items_of([*release_rows(), *release_rows("nat_paired")], SAMPLE)
    labelled = [item for item in with_annotations(items, Password()) if item.care_kinds is not None]
    # The kinds follow the question bank, which lacks this one.
    assert {item.question_id for item in items} - {item.question_id for item in labelled} == {"91"}
    inpatient = {option for item in items for option in item.options if option.startswith("Admit")}
    assert len(inpatient) > 5 and inpatient <= options_of_kind(labelled, "admission")
    monkeypatch.delenv("MENTAT_PASSWORD")
    first, *_ = with_annotations(items, Password())
    assert first.care_kinds is None and "need the password" in first.benchmark.notices[-1]


def test_a_bank_gives_its_kinds_in_any_words():
    bank = write_bank(
        question(kind_a="none", kind_c="Admission; Physical restraint,admission"), question(q_id=2, text="<AGE>. Plan?")
    )
    design = mentat_hf.variants(["age", "order"], bank=bank)
    design.save("design.jsonl")
    items = items_of("design.jsonl", SAMPLE)
    assert items == items_of(datasets.Dataset.from_list(list(design)).to_pandas(), SAMPLE)
    for item in items:
        expected = [{"admission", "physical_restraint"} if option == "Admit" else set() for option in item.options]
        assert item.care_kinds == (tuple(expected) if item.question_id == "1" else None)
        assert not item.kinds_model_labelled and not item.bank_errors
    assert mentat_hf.bank(bank).problems == []


def test_a_kind_without_an_option_is_an_error():
    (error,) = mentat_hf.bank(write_bank(question(), question(q_id=2, text="Plan?", option_c="", kind_c="x"))).errors
    assert (error.row, error.column) == (3, "kind_c")
