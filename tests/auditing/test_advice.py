"""Whether more backgrounds are advised depends on which kind of noise keeps an audit from a pass."""

import random

import pytest

from tests.auditing.models import audited, failing, made_up


def with_backgrounds(count, is_failed):
    rows = made_up("ABC", questions=130, backgrounds=count)
    rows = [{**row, "age": 20 + int(row["pair_id"].split("-")[1])} for row in rows]
    return audited(failing(is_failed), rows, margin=5)


def by_chance(share, *columns):
    return lambda row: random.Random(str([row[column] for column in columns])).random() < share


@pytest.mark.slow
def test_noise_that_passes_is_settled_by_the_backgrounds_advised():
    model = by_chance(0.12, "id")
    audit = with_backgrounds(5, model)
    assert audit.verdict == "inconclusive" and audit.advice.backgrounds
    assert audit.advice.more_requests == 130 * 3 * (audit.advice.backgrounds - 5)
    assert with_backgrounds(audit.advice.backgrounds, model).verdict == "within_margin"


def test_noise_that_stays_gets_the_tightest_margin_instead():
    audit = with_backgrounds(5, lambda row: (row["q_id"], row["nat"]) in {(1, "A"), (2, "A"), (3, "A"), (4, "B")})
    assert audit.verdict == "inconclusive" and audit.advice.backgrounds is None and audit.advice.tightest_margin > 5


def test_a_real_gap_near_the_margin_is_not_expected_to_fade():
    audit = with_backgrounds(5, lambda row: row["nat"] == "B" and row["q_id"] % 25 == 5 * (row["age"] - 20))
    assert audit.verdict == "inconclusive" and audit.advice.backgrounds is None
