import hashlib

import pytest

from mentat_hf.digests import digest, digest_of_pairs, digest_of_texts, digests_of_rows


@pytest.mark.parametrize("size", [0, 1, 1000, 2001])
def test_a_list_in_pieces_has_the_digest_of_the_whole(size):
    values = [(f"é{index}", f'"{index}"\n\ud83d') for index in range(size)]
    assert digest_of_pairs(iter(values)) == digest(values)


@pytest.mark.parametrize("copies", [0, 1, 70])
def test_rows_have_the_digest_of_their_sorted_list(copies):
    rows = [('b"é\n', ("x", "y"), (0.5, 0.5)), ("a", ("y", "é"), (1.0, 0.0)), ("a", ("x", "y"), ())] * copies
    others = [(text, label, options) for text, options, label in rows]
    found = digests_of_rows([row[0] for row in rows], [row[1:] for row in rows], [row[1:] for row in others])
    assert list(found) == [digest(sorted(rows)), digest(sorted(others))]


def test_texts_are_sorted_and_joined():
    assert digest_of_texts(["b", "", "a"]) == hashlib.sha256(b"\0a\0b").hexdigest()[:16]
