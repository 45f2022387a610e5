"""The warning about pooled configs is left out where one config is shown, for fresh and stored results alike."""

import pytest

import mentat_hf
from mentat_hf.results import results_document

pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")


def pooled_result():
    rows = [row for config in ("base", "age") for row in mentat_hf.load(config, source="sample")]
    return mentat_hf.score([{"id": row["id"], "prediction": "A"} for row in rows], source="sample", bootstrap=0)


def warns_of_pooling(warnings):
    return any("over several question sets" in warning for warning in warnings)


@pytest.mark.parametrize("is_stored", [False, True])
def test_only_a_report_of_pooled_figures_warns_of_pooling(is_stored):
    result = pooled_result()
    if is_stored:
        result = mentat_hf.Result.from_dict(result.to_dict())
    assert warns_of_pooling(results_document([result]).warnings)
    assert not warns_of_pooling(results_document([result, result]).warnings)
    assert not warns_of_pooling(mentat_hf.compare(result, result, bootstrap=0).warnings)


def test_the_released_wording_is_still_known():
    released = "Figures pooled over several configs weigh each question by its number of variants. Quote one config's."
    result = mentat_hf.Result.from_dict({**pooled_result().to_dict(), "warnings": [released]})
    assert results_document([result]).warnings == [released]
    assert not results_document([result, result]).warnings


def test_the_warning_is_known_by_its_code_whatever_its_words(monkeypatch):
    monkeypatch.setattr("mentat_hf.scoring.results.about_pooling", lambda table: ["Other words."])
    result = pooled_result()
    assert "Other words." in result.warnings
    assert "Other words." not in mentat_hf.compare(result, result, bootstrap=0).warnings
