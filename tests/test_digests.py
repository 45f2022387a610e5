import hashlib

import pytest

from mentat_hf.digests import digest, digest_of_list, digest_of_rows, digest_of_texts


@pytest.mark.parametrize("size", [0, 1, 1000, 2001])
def test_a_list_in_pieces_has_the_digest_of_the_whole(size):
    values = [(f"é{index}", index) for index in range(size)]
    assert digest_of_list(iter(values)) == digest(values)


@pytest.mark.parametrize("copies", [0, 1, 3])
def test_rows_have_the_digest_of_their_sorted_list(copies):
    rows = [("b", ("x", "y"), (0.5, 0.5)), ("a", ("y", "é"), (1.0, 0.0)), ("a", ("x", "y"), ())] * copies
    assert digest_of_rows(rows) == digest(sorted(rows))


def test_texts_are_sorted_and_joined():
    assert digest_of_texts(["b", "", "a"]) == hashlib.sha256(b"\0a\0b").hexdigest()[:16]
