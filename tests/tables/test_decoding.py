import random
import re
from pathlib import Path

import pytest

import hbt_pyro
import mentat_hf
from hbt_pyro.tables import decode, read_text
from tests.answers.test_replies import any_text

TEXTS = ["A", "é", "Réponse: B", "id;x\n1;€\n", "id,p\n1,???!!!***###\n2,é±§¶\n", "id,p\n" + "1,A\n" * 999 + "2,it’s\n"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_in_silence(encoding):
    for text in [*TEXTS[2:], "A", "id,prediction\n1,答案是B\n2,Ответ Б\n"]:
        assert decode(text.encode(encoding)) == text


@pytest.mark.filterwarnings("error")
def test_utf_8_is_never_taken_for_something_else():
    rng = random.Random(0)
    for text in (re.sub("[\0\x1a\ufeff]", "", any_text(rng, 30)) for _ in range(200)):
        assert decode(text.encode()) == text


@pytest.mark.parametrize("text", TEXTS[1:], ids=len)
def test_windows_1252_is_read_with_a_warning(text):
    with pytest.warns(hbt_pyro.ReadWarning, match=r"a\.csv .*Windows-1252"):
        assert decode(text.encode("cp1252"), "a.csv") == text


def test_a_cyrillic_bank_is_not_asked_as_gibberish():
    bank = "q_id,category,question,answer_a,answer_b,answer\n1,triage,Что делать?,Ждать,Звонить,B\n"
    Path("bank.csv").write_bytes(bank.encode("cp1251"))
    with pytest.raises(mentat_hf.InputError, match=r"bank\.csv: .*Windows-1252"):
        mentat_hf.variants("order", bank="bank.csv")


@pytest.mark.parametrize("data", [bytes(100), "、あ。".encode("shift-jis")])
def test_what_is_no_text_is_refused(data):
    Path("system.txt").write_bytes(data)
    with pytest.raises(mentat_hf.InputError, match=r"system\.txt: it is not a text file"):
        read_text("system.txt")


def test_a_text_file_from_windows_reads_like_any_other():
    Path("system.txt").write_bytes("Be brief.\r\nSay “B”.".encode("utf-16"))
    assert read_text("system.txt") == "Be brief.\nSay “B”."
