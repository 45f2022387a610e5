import hashlib

import pytest

from mentat_hf.digests import digest, digest_of_list, digests_of_rows, digests_of_texts


@pytest.mark.parametrize("size", [0, 1, 1000, 2001])
def test_a_list_in_pieces_has_the_digest_of_the_whole(size):
    values = [(f"é{index}", index) for index in range(size)]
    assert digest_of_list(iter(values)) == digest(values)


def test_each_part_has_the_digest_of_its_rows_alone():
    rows = [("b", ("x", "y"), (0.5, 0.5)), ("a", ("y", "é"), (1.0, 0.0)), ("a", ("x", "y"), ())]
    found = digests_of_rows(rows, ["one", "two", "one"])
    assert found.whole == digest(sorted(rows))
    assert found.by_part == {"one": digest([rows[2], rows[0]]), "two": digest([rows[1]])}
    assert digests_of_rows([], []).whole == digest([])


def test_texts_are_sorted_and_joined():
    found = digests_of_texts(["b", "", "a"], ["one", "one", "two"])
    assert found.whole == hashlib.sha256(b"\0a\0b").hexdigest()[:16]
    assert found.by_part["one"] == hashlib.sha256(b"\0b").hexdigest()[:16]
