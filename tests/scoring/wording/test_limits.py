import pytest

import mentat_hf
from tests.conftest import sample_rows


def score(samples, **options):
    return mentat_hf.score([samples], config=sample_rows()[:1], task="freeform", bootstrap=0, **options)


@pytest.mark.parametrize(
    ("length", "count", "message"),
    [
        (1_000_001, 1, "a reply of 1,000,001 characters"),
        (10, 1001, "1,001 samples"),
        (40_000, 120, "120 different samples.*Keep about 100 "),
    ],
)
@pytest.mark.slow
def test_too_much_text_is_refused_before_an_encoder_is_loaded(length, count, message):
    with pytest.raises(mentat_hf.InputError, match=message):
        score([str(at).ljust(length, "x") for at in range(count)], model_type="/no/such/encoder")


@pytest.mark.slow
def test_equal_samples_count_once():
    result = score(["Start lithium today. " * 2000] * 120, metrics=["rouge_l"])
    assert result.to_dict()["freeform"]["all"]["self_rouge_l_inconsistency"]["value"] == 0
