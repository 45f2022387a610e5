"""Checking a user's bank, or starting one."""

import os

from mentat_hf.data.bank import starter
from mentat_hf.data.bank.reading import examine_file
from mentat_hf.data.designs.attributes import AttributeTexts, read_attributes
from mentat_hf.data.designs.bank_check import check_bank
from mentat_hf.data.designs.review import warn_of_odd_texts
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.files.sheets import write_sheet
from mentat_hf.records.banks import BankCheck


def bank(path: PathLike, new: bool = False, *, attributes: AttributeTexts | None = None) -> BankCheck:
    """Check a file of your own questions, and preview its variants. Its problems are returned, not raised.

    With `new`, first write a starter there (.xlsx or .csv). `attributes` fills placeholders such as <INSURANCE>, as
    in `variants`.
    """
    own = read_attributes(attributes)
    warn_of_odd_texts(own)
    if new:
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and was left as it is. Choose another name, or check it without --new.")
        help_rows = [("Column", "What it holds"), *starter.GUIDE.items()]
        write_sheet(path, starter.COLUMNS, starter.ROWS, help_rows=help_rows, title="questions")
    elif not os.path.lexists(path):
        raise InputError(f"There is no file {path}. Check the path, or add --new to write a starter there.")
    return check_bank(examine_file(path), own)
