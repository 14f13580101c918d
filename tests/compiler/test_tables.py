from pathlib import Path

import numpy as np
import pytest

from apnn.compiler.errors import SpecError
from apnn.compiler.tables import Table, read_table


@pytest.fixture
def read(tmp_path: Path):
    def read_text(text: str, encoding: str = "utf-8") -> Table:
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path)

    return read_text


def as_lists(table: Table) -> list[tuple[str, list[float]]]:
    return [(name, values.tolist()) for name, values in table.columns.items()]


SAME_TABLE = {
    "plain": "t,T\n0.5,-1.125\n2,1e-3\n",
    "windows": "\ufefft,T\r\n0.5,-1.125\r\n2,1e-3",
    "carriage returns": "t,T\r0.5,-1.125\r2,1e-3\r",
    "decimal commas": "t;T\n0,5;-1,125\n2;1,0E-03\n",
    "quoted decimal commas": '"t","T"\n"0,5","-1,125"\n"2","0,001"\n',
    "tabs": "t\tT\n0,5\t-1,125\n2\t0,001\n",
    "aligned": "  t     T\n  0.5\t-1.125 \n  2     1e-3\n",
    "padded": " t , T \n0.5 , -1.125\n2, 1e-3\n",
    "separator line": "sep=;\nt;T\n0.5;-1.125\n2;1e-3\n",
    "titles": 'Run 3, the 5" tube\nKn,0.1\n\nt,T\n0.5,-1.125\n2,1e-3\n',
    "comments": "# by hand\nt,T\n# first half\n0.5,-1.125\n# 1,2\n2,1e-3\n",
    "code fence": "```csv\nt,T\n0.5,-1.125\n2,1e-3\n```\n",
    "numpy": "# t T\n5.0e-01 -1.125e+00\n2.0e+00 1.0e-03\n",
    "pandas": ",t,T\n0,0.5,-1.125\n1,2,1e-3\n",
    "empty rows and columns": "Readings;;;\n;;;\nt;T;;\n0,5;-1,125;;\n;;;\n\n2;0,001\n;;;\n",
    "text column": 't,note,T\n0.5,"warm, then\ncold",-1.125\n2,,1e-3\n',
    "fortran and typography": "t,T\n0.5,−1.125\n2,1.0D-03\n",
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_form_gives_the_same_numbers(read, text):
    assert as_lists(read(text)) == [("t", [0.5, 2.0]), ("T", [-1.125, 0.001])]


def test_the_header_tells_a_decimal_comma_from_a_separator(read):
    assert as_lists(read("x\n0,5\n1,25\n")) == [("x", [0.5, 1.25])]
    assert as_lists(read("t,x\n0,5\n1,25\n")) == [("t", [0, 1]), ("x", [5, 25])]


def test_numbers_keep_every_digit(read):
    values = np.random.default_rng(0).normal(size=3000).tolist()
    assert as_lists(read("x\n" + "\n".join(map(repr, values)))) == [("x", values)]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("t;x\n1;2\n2;1,234\n", 3, "'1,234' in column 'x' could mean 1.234 or 1234"),
        ("t;x\n0,5;1.234\n", 2, "could mean 1.234 or 1234"),
        ('t,x\n0.5,"1,234"\n', 2, "could mean 1.234 or 1234"),
        ('t,x\n0,1\n1,"1,234.5"\n', 3, "'1,234.5'"),
        ("t,x\n0,1\n\n1,nan\n", 4, "'nan' in column 'x'"),
        ("t,x\n0,1e999\n", 2, "'1e999'"),
        ("t,x\n0,1\n1,1_0\n", 3, "'1_0'"),
        ("t,x\n0,1\n#N/A,2\n", 3, "'#N/A'"),
        ("t,x\n0,1\n,2\n", 3, "column 't' has no value"),
        ("t,x\n0,1\n2\n", 3, "column 'x' has no value"),
        ("t,x\n0,1\n0,5,2\n", 3, "'2' stands under no name"),
        ("t,x,\n0,1,\n0,5,2\n", 3, "'2' stands under no name"),
        ("t,x\n0,1\nt,x\n2,3\n4,5\n", 3, "'t' in column 't'"),
        ('t,note\n0,a\n1,"b\n2,c\n', 3, "quotes"),
        ("t,x,t\n0,1,2\n", 1, "two columns are named 't'"),
        ("0,1\n2,3\n", 1, "no row of names"),
        ("t,x\n(0.5),(1)\n2,3\n", 1, "no row of names"),
        ("t,x\n", 1, "no row of names"),
        pytest.param("t\n" + "1," * 6000, 2, "the limit is 10000", id="long line"),
        ("t,x\n-,-\n0,1\n", 2, "row of units"),
        ("", 1, "no row of names"),
    ],
)
def test_a_fault_names_its_line_value_and_fix(read, text, line, words):
    with pytest.raises(SpecError) as caught:
        read(text)
    (fault,) = caught.value.diagnostics
    assert fault.place.line == line
    assert words in str(fault)
    assert fault.fix


def test_a_spreadsheets_unicode_text_is_read_and_a_code_page_is_refused(read):
    assert as_lists(read("µ\tx\r\n0,5\t1\r\n", "utf-16")) == [("µ", [0.5]), ("x", [1])]
    with pytest.raises(SpecError, match="not UTF-8"):
        read("µ,x\n0,1\n", "cp1252")


def test_a_missing_or_huge_file_is_refused(read, tmp_path):
    with pytest.raises(SpecError, match="cannot be read"):
        read_table(tmp_path / "absent.csv")
    read("t,x\n0,1\n")
    with pytest.raises(SpecError, match="the limit is"):
        read_table(tmp_path / "table.csv", most_bytes=4)


def test_place_points_at_the_cell(read):
    table = read("Title\nt;X\n\n1;2\n0,25; 0,25\n").select(["x"])
    place = table.place(1, "x")
    assert (place.line, place.column, place.length) == (5, 7, 4)
    assert (table.place().line, table.place(column="x").column) == (2, 3)


@pytest.mark.parametrize(("text", "line"), [("Title\nt,x\n1,2\n3,4\n", 4), ("t,x\n1,2\n\n3,4\n", 4)])
def test_plain_rows_keep_their_lines(read, text, line):
    assert read(text).place(1, "x").line == line


def test_select_ignores_case_only_without_an_exact_match(read):
    table = read("X,T,t,extra\n1,2,3,4\n")
    assert as_lists(table.select(["t", "x"], optional=["y"])) == [("x", [1]), ("t", [3])]
    assert as_lists(read("T\n1\n").select(optional=["t", "T"])) == [("T", [1])]


@pytest.mark.parametrize(
    ("text", "names", "words"),
    [
        ("T,x\n1,2\n", ["t", "T"], "no column t; its columns are T, x"),
        ("Rho,RHO\n1,2\n", ["rho"], "letter case"),
        ("kn\n1\n", ["Kn", "KN"], "Kn or KN"),
        ("t,x\n1,2 cm\n", ["x"], "'x' holds no numbers"),
    ],
)
def test_select_refuses(read, text, names, words):
    with pytest.raises(SpecError, match=words):
        read(text).select(names)
