import io
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Color, Font, PatternFill
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat

import mentat_hf
from hbt_pyro.cells import as_number
from mentat_hf.questions.bank_files import open_bank

HEADER = ["q_id", "category", "text", "option_a", "option_b", "option_c", "answer", "notes"]


def rich(*parts):
    return CellRichText([TextBlock(InlineFont(**part[1]), part[0]) if type(part) is tuple else part for part in parts])


def up(text):
    return text, {"vertAlign": "superscript"}


def down(text):
    return text, {"vertAlign": "subscript"}


def save(change):
    book = openpyxl.Workbook()
    for row in (
        HEADER,
        [1, "dose", "Which dose?", "Little", "Much", "None", "B"],
        [2, "dose", "And now?", 1, 2, 3, "A"],
    ):
        book.active.append(row)
    change(book.active)
    book.save("bank.xlsx")
    return "bank.xlsx"


def with_cell(value, number_format="General", place="D2", font=None):
    def change(sheet):
        sheet[place], sheet[place].number_format = value, number_format
        if font:
            sheet[place].font = font

    return save(change)


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (rich("1.2 x 10", up("9"), "/L"), "General", "1.2 x 10⁹/L"),
        (rich("10", up("-3"), " B", down("12")), "General", "10⁻³ B₁₂"),
        (rich("5-HT", down("2A"), ", 2", up("nd"), ", e", up("x")), "General", "5-HT_(2A), 2nd, e^x"),
        (rich(("Not", {"b": True, "strike": False}), " now"), "General", "Not now"),
        (rich("39", up("o"), "C"), "General", "39°C"),
        (rich("If ", ("QTc > 500", {"u": "single"}), ", ", (">", {"b": True})), "General", "If QTc > 500, >"),
        (50, '0" mg"', "50 mg"),
        (50, r"General\ \m\g", "50 mg"),
        (0.5, '0.00 "mEq/L"', "0.50 mEq/L"),
        (1500, '#,##0"/µL"', "1,500/µL"),
        (-2, '+0.0" kg";[Red]"minus "0.0" kg"', "minus 2.0 kg"),
        (0, '0" mg";;"none"', "none"),
        (400, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$400.00"),
        (7, "000", "007"),
        (0.125, "0.00%", "12.5%"),
        (0.1 + 0.2, "General", "0.3"),
        (0.00005, "General", "0.00005"),
        ("50", '@" mg"', "50 mg"),
        ("Wait", '0" mg"', "Wait"),
    ],
)
def test_a_cell_is_asked_as_it_is_shown(value, number_format, shown):
    assert open_bank(with_cell(value, number_format)).questions[0].options[0] == shown


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        (0.25, '0.0" mg"', "shows 0.3, but it holds 0.25"),
        (0.5, "# ?/?", "cannot be written out"),
        (1e9, "0.00E+00", "cannot be written out"),
        (5000, '0," g"', "cannot be written out"),
        (5, '[>1]0" tablets";0" tablet"', "cannot be written out"),
        ("Wait", ";;;", "hides or changes"),
        (date(2024, 1, 2), "d-mmm", "date or time"),
        ("#REF!", "General", "error #REF!"),
        ('=UPPER("a")', "General", "no saved value"),
        (rich("50 ", ("m", {"rFont": "Symbol"}), "g"), "General", "the font Symbol"),
        ("50 \uf06dg", "General", "the sign after '50 ' needs a font"),
        (rich("QTc ", (">", {"u": "single"}), " 500"), "General", "underlined > looks like ≥"),
        (1500, '0.0," g"', "cannot be written out"),
    ],
)
def test_a_cell_whose_text_cannot_be_known_is_refused_by_name(value, number_format, cause):
    with pytest.raises(mentat_hf.InputError, match=f"row 2, column option_a: .*{cause}"):
        mentat_hf.variants("order", bank=with_cell(value, number_format))
    assert mentat_hf.bank(with_cell(value, number_format, "H2")).ok


def test_struck_out_text_is_left_out_with_the_cells_name():
    for value, font in (
        (rich("Give ", ("10", {"strike": True}), " 20 mg"), None),
        (rich("Stop", ("Give 20 mg", {"sz": 11})), Font(strike=True)),
    ):
        with pytest.warns(mentat_hf.MentatWarning, match="struck-out text was left out, in cell D2"):
            assert open_bank(with_cell(value, font=font)).questions[0].options[0] == "Give 20 mg"


@pytest.mark.parametrize("style", [{"numFmt": NumberFormat(170, '0" mg"')}, {"font": Font(strike=True)}])
def test_conditional_formatting_is_refused_only_if_it_changes_what_a_cell_says(style, recwarn):
    def with_rule(**style):
        rule = Rule("expression", formula=["TRUE"], dxf=DifferentialStyle(**style))
        return save(lambda sheet: sheet.conditional_formatting.add("D3", rule))

    open_bank(with_rule(font=Font(bold=True)))
    assert not [warning for warning in recwarn if "conditional" in str(warning.message)]
    with pytest.raises(mentat_hf.InputError, match="conditional formatting"):
        open_bank(with_rule(**style))


def test_shared_strings_as_excel_writes_them_keep_their_fonts():
    runs = '<r><t>10</t></r><r><rPr><vertAlign val="superscript"/><sz val="11"/></rPr><t>9</t></r>'
    strings = f'<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si>{runs}</si></sst>'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(with_cell(777)) as source, zipfile.ZipFile(changed := io.BytesIO(), "w") as target:
        assert "xl/sharedStrings.xml" not in source.namelist()
        target.writestr("xl/sharedStrings.xml", strings)
        for name in source.namelist():
            xml = source.read(name).decode().replace('t="n"><v>777<', 't="s"><v>0<')
            listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
            target.writestr(name, xml.replace("</Types>", listed))
    Path("bank.xlsx").write_bytes(changed.getvalue())
    assert open_bank("bank.xlsx").questions[0].options[0] == "10⁹" and as_number("10⁹") is None


def test_a_merged_cell_counts_in_each_of_its_rows():
    assert open_bank(save(lambda sheet: sheet.merge_cells("F2:F3"))).questions[1].options == ("1", "2", "None")


@pytest.mark.parametrize(
    ("value", "font"),
    [
        ("Wait", Font(color="FFFFFF")),
        ("Wait", Font(color=Color(theme=0))),
        ("Wait", Font(sz=1)),
        (rich("Wait", (" (right)", {"color": "FFFFFFFF"})), None),
    ],
)
def test_text_that_cannot_be_seen_is_not_asked(value, font):
    with pytest.raises(mentat_hf.InputError, match=r"row 2, column option_a: .*cannot be seen"):
        mentat_hf.variants("order", bank=with_cell(value, font=font))


@pytest.mark.filterwarnings("error")
def test_white_text_on_a_dark_fill_can_be_seen():
    def change(sheet):
        sheet["D2"].font, sheet["D2"].fill = Font(color="FFFFFF"), PatternFill("solid", fgColor="003366")

    assert open_bank(save(change)).questions[0].options[0] == "Little"


@pytest.mark.parametrize(
    ("hide", "what"),
    [
        (lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True), "hidden rows, first row 3"),
        (lambda sheet: setattr(sheet.row_dimensions[2], "height", 0.1), "hidden rows"),
        (lambda sheet: (sheet.parent.create_sheet(), setattr(sheet, "sheet_state", "hidden")), "hidden sheet"),
    ],
)
def test_rows_that_are_hidden_are_refused(hide, what):
    with pytest.raises(mentat_hf.InputError, match=what):
        open_bank(save(hide))


def test_a_hidden_column_is_named():
    with pytest.warns(mentat_hf.MentatWarning, match="hidden columns"):
        open_bank(save(lambda sheet: setattr(sheet.column_dimensions["F"], "width", 0.1)))


def test_an_option_whose_column_has_no_name_is_not_lost():
    with pytest.raises(mentat_hf.InputError, match="has no name"):
        open_bank(with_cell(None, place="F1"))
