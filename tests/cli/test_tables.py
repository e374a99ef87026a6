"""Tables as people save them, read through `linalg convert`."""

import numpy as np
import pytest
from cli_checks import assert_same

CLEAN = "1.5,-2000.25,3\n4,5.125,6e-3\n"
MATRIX = np.array([[1.5, -2000.25, 3], [4, 5.125, 6e-3]])
SEMICOLONS = CLEAN.replace(",", ";")

# Each variant, with the note that it must cause.
SAME = {
    "commas": (CLEAN, ""),
    "semicolons": (SEMICOLONS, ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "aligned with spaces": ("  1.5 -2000.25\t3 \n  4   5.125  6D-3\n", ""),
    "space after commas": (CLEAN.replace(",", ", "), ""),
    "CR": (CLEAN.replace("\n", "\r"), ""),
    "CRLF": (CLEAN.replace("\n", "\r\n"), ""),
    "no last line end": (CLEAN.strip(), ":2: no line end follows the last number"),
    "Ctrl-Z at the end": (CLEAN + "\x1a", ""),
    "two files joined, each with a BOM": ("\ufeff" + CLEAN.replace("\n4", "\n\ufeff4"), ""),
    "no-break spaces": (CLEAN.replace(",", "\u00a0,\u00a0").replace("\n", "\u00a0\n"), ""),
    "comments in capitals": ("#X,Y,Z\n#IN/OUTPUTS\n####\n" + CLEAN + "#TODO, 1\n", ":1: skipped 4 comments"),
    "BOM": ("\ufeff" + CLEAN, ""),
    "UTF-16 LE": (("\ufeff" + CLEAN).encode("utf-16-le"), ""),
    "UTF-16 BE": (("\ufeff" + CLEAN).encode("utf-16-be"), ""),
    "quotes": ('"1.5","-2000.25","3"\n"4", "5.125" ,"6e-3"\n', ""),
    "typographic minus": (CLEAN.replace("-", "\u2212"), ""),
    "thousands commas": (CLEAN.replace("-2000.25", '"-2,000.25"'), ""),
    "bare separators below": (CLEAN + ",,\n,,\n", ""),
    "decimal commas": (SEMICOLONS.replace(".", ","), "read commas as decimal marks"),
    "decimal commas, spaces": (CLEAN.replace(",", " ").replace(".", ","), "decimal marks"),
    "decimal commas, quoted": ('"1,5","-2000,25",3\n4,"5,125",6e-3\n', "decimal marks"),
    "thousands points": ("1,5;-2.000,25;3\n4;5,125;0,006\n", "decimal marks"),
    "thousands spaces": ("1,5;-2\u00a0000,25;3\n4;5,125;0,006\n", "decimal marks"),
    "header": ("x1,x2,x3\n" + CLEAN, ':1: skipped the heading "x1,x2,x3"'),
    "header in another script": ("列1,列2,列3\n" + CLEAN, ":1: skipped the heading"),
    "header in Latin-1": (("Größe,y,z\n" + CLEAN).encode("latin-1"), ":1: skipped the heading"),
    "header with spaces, tabs": ("col 1\tcol 2\tcol 3\n" + CLEAN.replace(",", "\t"), ":1: skipped"),
    "header over two lines": ('"x\n(m)","a ""b"", c",z\n' + CLEAN, ":1: skipped the heading"),
    "units": ("x,y,z\n-,m,kg\n" + CLEAN, ':2: skipped the heading "-,m,kg"'),
    "units, the first missing": ("x,y,z\n,m,kg\n" + CLEAN, ":2: skipped the heading"),
    "title": ("Results of 2024, final\n\nx,y,z\n" + CLEAN, ':1: skipped the heading "Results of'),
    "title alone": ("Run 7\n" + CLEAN.replace(",", " "), ':1: skipped the heading "Run 7"'),
    "export details": ("Rows,2,\nDate,2024-05-01,\nx,y,z\n" + CLEAN, ":2: skipped the heading"),
    "separator line": ("sep=;\n" + SEMICOLONS, ":1: skipped the heading"),
    "comments": ("# 1,2\n1.5,-2000.25,3 # odd\n#4,5,6\n4,5.125,6e-3", ":1: skipped 3 comments"),
    "empty row": (CLEAN.replace("\n", "\n\n"), ":2: skipped an empty row"),
    "trailing separator": (CLEAN.replace("\n", ",\n"), ":1: skipped the empty columns"),
    "empty first column": (",x,y,z\n," + CLEAN.replace("\n4", "\n,4"), ":2: skipped the empty columns"),
    "pandas": (",0,1,2\n0,1.5,-2000.25,3\n1,4,5.125,6e-3\n", ":2: skipped column 1"),
    "R": ('"","x","y","z"\n"1",1.5,-2000.25,3\n"2",4,5.125,6e-3\n', ":2: skipped column 1"),
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_same_matrix(linalg, variant):
    content, note = SAME[variant]
    assert_same(linalg.read("a.csv", content), MATRIX)
    assert note in linalg.stderr if note else linalg.stderr == ""


@pytest.mark.parametrize(
    ("name", "content", "flags", "expected"),
    [
        ("a.csv", "1\n2\n", "", [[1.0], [2]]),
        ("a.txt", "1 2", "", [[1.0, 2]]),
        ("a.txt", "1 234\n2 345.5\n", "", [[1, 234], [2, 345.5]]),
        ("a.txt", "1 234,5\n2 34,5\n", "", [[1, 234.5], [2, 34.5]]),
        ("a.txt", "0,5 234,5\n", "", [[0.5, 234.5]]),
        ("a.txt", "1 234,5\n", "--decimal comma", [[1, 234.5]]),
        ("a.csv", "1,5\n2,25\n", "", [[1.0, 5], [2, 25]]),
        ("a.csv", "1,234.5\n2,345.5\n", "", [[1, 234.5], [2, 345.5]]),
        ("a.csv", "1,2, 3\n4, 5, 6\n", "", [[1.0, 2, 3], [4, 5, 6]]),
        ("a.csv", "1,5, 2\n", "--decimal point", [[1.0, 5, 2]]),
        ("a.csv", "x\n1.234,5\n", "--decimal comma", [[1234.5]]),
        ("a.csv", 'x\n"1,234.5"\n', "", [[1234.5]]),
        ("a.txt", "%%MatrixMarket\n1 1 1\n1 1 5\n", "--skip-rows 2", [[1.0, 1, 5]]),
        ("a.csv", "1,5\n2\n", "--decimal comma", [[1.5], [2]]),
        ("a.txt", "1,5\n2,25\n", "--decimal point", [[1.0, 5], [2, 25]]),
        ("a.tsv", "1,234\t5\n", "--decimal point", [[1234.0, 5]]),
        ("a.tsv", "1,234\t5\n", "--decimal comma", [[1.234, 5]]),
        ("a.tsv", "1.234\t5\n", "", [[1.234, 5]]),
        ("a.csv", "1.234;5\n", "--decimal comma", [[1234.0, 5]]),
        ("a.csv", "2023,2024\n1,2\n", "--skip-rows 1", [[1.0, 2]]),
        ("a.csv", "name,x\nada,1\nbob,2\n", "--skip-columns 1", [[1.0], [2]]),
        ("a.csv", "1,1+2j\n(3-4e1j),5i\n", "", [[1, 1 + 2j], [3 - 40j, 5j]]),
        ("a.csv", "NaN,-Infinity\n", "", [[np.nan, -np.inf]]),
        ("a.csv", f"-1\n{2**53 + 1}\n", "", [[-1], [2**53 + 1]]),
    ],
)
def test_readings(linalg, name, content, flags, expected):
    assert_same(linalg.read(name, content, flags), np.array(expected))


@pytest.mark.parametrize(
    ("content", "expected", "note"),
    [
        ("3,25,4,5\n1,05,2,50\n", [[3, 25, 4, 5], [1, 5, 2, 50]], ':2: split "1,05,2,50" at every comma'),
        ("   x  y\n0  7  8\n1  5  6\n", [[0, 7, 8], [1, 5, 6]], ":2: kept column 1, which has no name"),
    ],
)
def test_a_reading_that_may_be_wrong_is_noted(linalg, content, expected, note):
    assert_same(linalg.read("a.csv", content), np.array(expected, "f8"))
    assert note in linalg.stderr


def test_numbered_columns_are_read_as_numbers_with_a_note(linalg):
    assert_same(linalg.read("a.csv", "0,1,2\n" + CLEAN), np.vstack([[0, 1, 2], MATRIX]))
    assert "pass --skip-rows 1" in linalg.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "1.5,2,3\n4,5\n", ":2: this row has 2 columns, but line 1 has 3"),
        ("a.txt", "1 2\r\n\r\n3 4 5\r\n", ":3: this row has 3 columns, but line 1 has 2"),
        ("a.csv", "1,,3\n4,5,6\n", ":1: column 2 is empty"),
        ("a.csv", ",2,3\n4,5,6\n", ":1: column 1 is empty"),
        ("a.csv", "1,2,\n4,5,6\n", ":1: column 3 is empty"),
        ("a.csv", "1,2,3\n4,5,\n", ":2: column 3 is empty"),
        ("a.tsv", "1\t\t3\n4\t5\t\n", ":1: column 2 is empty"),
        ("a.csv", "x,y,z\n1,2,\n3,4,\n", ":2: column 3 is empty"),
        ("a.csv", 'x\n""\n2\n', ":2: column 1 is empty"),
        ("a.csv", '1\n""\n2\n', ":2: column 1 is empty"),
        ("a.csv", "n/a,2\n3,4\n", ':1: column 1: "n/a" is not a number'),
        ("a.csv", "NA\n3\n", ':1: column 1: "NA" is not a number'),
        ("a.csv", "1.5x\n3\n", ':1: column 1: "1.5x" is not a number'),
        ("a.csv", "x\n１．５\n3\n", ':2: column 1: "１．５" is not a number'),
        ("a.csv", "x,y\nabout 1,2\n3,4\n", ':2: column 1: "about 1" is not a number'),
        ("a.csv", "1,2\n#DIV/0!,4\n5,6\n", ':2: column 1: "#DIV/0!" is not a number'),
        ("a.txt", "1 2\n3 #N/A\n", ':2: column 2: "#N/A" is not a number'),
        ("a.csv", "1,2\n(3),4\n", ':2: column 1: "(3)" is not a number'),
        ("a.csv", "1,2\n0x10,4\n", ':2: column 1: "0x10" is not a number'),
        ("a.csv", "1,2\nTotal,2\n", ':2: column 1: "Total" is not a number'),
        ("a.csv", '"a\nb",c\n1,2\n3,x\n', ':4: column 2: "x" is not a number'),
        ("a.csv", "1,2\n3,1e400\n", ':2: column 2: "1e400" is too large for f64'),
        ("a.csv", '1,2\n3,"4\n', ":2: a quote is never closed"),
        ("a.csv", "1,5;2\n3.5;4\n", ':2: column 1: "3.5" is not a number in a table with decimal commas'),
        ("a.csv", "x,y\n1,5,2,5\n", ":2: this row has 4 columns, but line 1 names 2"),
        ("a.txt", '"x" "y"\n"1" 5 6\n', ":2: this row has 3 columns, but line 1 names 2"),
        ("a.csv", ",y\n0,2\n5,4\n", ":3: column 1 has no name, but does not number the rows"),
        ("a.tsv", "7\t1,234\n", ':1: "1,234" may have a decimal mark or a thousands mark'),
        ("a.csv", "7;1.234\n", ':1: "1.234" may have a decimal mark or a thousands mark'),
        ("a.txt", "1,5\n2,25\n", ':1: "1,5" may be two numbers, or one with a decimal comma'),
        ("a.csv", "x\n1,5\n2,25\n", ':2: "1,5" may be two numbers'),
        ("a.csv", "1,5\n2,05\n", ':1: "1,5" may be two numbers'),
        ("a.csv", "1,5\n2\n", ':1: "1,5" may be two numbers'),
        ("a.csv", "x\n1.234,5\n2.345,6\n", ':2: "1.234,5" may be two numbers'),
        ("a.csv", "x\n1,234.5\n2,345.6\n", ':2: "1,234.5" may have commas inside its numbers'),
        ("a.csv", "1,000,000\n2,500,000\n", ':1: "1,000,000" may have commas inside'),
        ("a.csv", "1,5, 2,5\n3,5, 4,5\n", ':1: "1,5, 2,5" may have commas inside'),
        ("a.csv", "1,000, 2,000.5\n", ':1: "1,000, 2,000.5" may have commas inside'),
        ("a.csv", "1,2\n#N/B,4\n", ':2: column 1: "#N/B" is not a number'),
        ("a.csv", "1\n#Н/Д\n", ':2: column 1: "#Н/Д" is not a number'),
        ("a.csv", "1;2\n#PUUTTUU;-4\n", ':2: column 1: "#PUUTTUU" is not a number'),
        ("a.tsv", "1\t2\n####\t4\n", ':2: column 1: "####" is not a number'),
        ("a.csv", "x,y\n.,.\n1,2\n", ':2: column 1: "." is not a number'),
        ("a.txt", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", ":1: this is a Matrix"),
        ("a.csv", "x,y\n", ": the file has no row of numbers"),
        ("a.csv", "", ": the file is empty"),
        ("a.csv", CLEAN.encode("utf-16-le"), ":1: byte 1 is NUL"),
        ("a.csv", "1,2\r\n3,4\r\n\0\0", ":3: byte 10 is NUL"),
        ("a.tsv", "1 234\t2 345\n3 456\t4 567\n", ':1: "1 234?2 345" may have spaces inside its numbers'),
        ("a.csv", "x\n1 234,5\n-2 345,6\n", ':2: "1 234,5" may have spaces inside'),
        ("a.txt", "1 500 250\n2 000 000\n", ':1: "1 500 250" may have spaces inside'),
        ("a.csv", '"Run 1\n1,2\n"x","y"\n5,6\n', ':3: column 1: "x" is not a number'),
        ("a.csv", CLEAN.encode("utf-16")[:-1], ": the UTF-16 text is truncated"),
    ],
    ids=lambda value: value if value[:1] == ":" else "",
)
def test_refusals(linalg, name, content, message):
    assert linalg.refusal(name, content).startswith(f"linalg: {name}{message}")


def test_a_file_cannot_send_escapes_to_the_terminal(linalg):
    linalg.read("a.csv", "\x1b[2Jtitle\nx\n1\n")
    assert "title" in linalg.stderr and "\x1b" not in linalg.stderr
