"""Tables as people save them, read through `linalg convert`."""

import json
import shlex

import numpy as np
import pytest
from cli_checks import assert_same

CLEAN = "1.5,-2000.25,3\n4,5.125,6e-3\n"
MATRIX = np.array([[1.5, -2000.25, 3], [4, 5.125, 6e-3]])
SEMICOLONS = CLEAN.replace(",", ";")


def labelled(header, *labels):
    return (
        header + "\n" + "".join(f"{label},{row}\n" for label, row in zip(labels, CLEAN.split(), strict=True))
    )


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
    "comments in capitals": (
        "#X,Y,Z\n#IN/OUTPUTS\n####\n" + CLEAN + "#TODO, 1\n",
        ":1: skipped comments, empty rows or further headings: 4",
    ),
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
    "comments": (
        "# 1,2\n1.5,-2000.25,3 # odd\n#4,5,6\n4,5.125,6e-3",
        ":1: skipped comments, empty rows or further headings: 3",
    ),
    "empty row": (CLEAN.replace("\n", "\n\n"), ":2: skipped comments, empty rows or further headings: 1"),
    "trailing separator": (CLEAN.replace("\n", ",\n"), ":1: skipped the empty columns"),
    "empty first column": (",x,y,z\n," + CLEAN.replace("\n4", "\n,4"), ":2: skipped the empty columns"),
    "pandas": (",0,1,2\n0,1.5,-2000.25,3\n1,4,5.125,6e-3\n", ":2: skipped the labels before column 2"),
    "R": ('"","x","y","z"\n"1",1.5,-2000.25,3\n"2",4,5.125,6e-3\n', ":2: skipped the labels before column 2"),
    "pandas, rows picked": (labelled(",x,y,z", "7", "3"), "labels"),
    "pandas, dates": (labelled("day,x,y,z", "2024-05-01", "2024-05-02"), "labels"),
    "pandas, numbered columns, named rows": (labelled(",0,1,2", "25%", "max"), "labels"),
    "pandas, two levels of rows": (labelled(",,x,y,z", "a,0", "a,b"), "labels before column 3"),
    "pandas, two levels of columns": (labelled(",a,a,b\n,x,y,x", "0", "1"), "labels"),
    "blank line under the header": (labelled(",x,y,z\n", "0", "1"), "labels"),
    "labels with a name": (labelled("Results\nwho,x,y,z", "ada", "bob 2"), "labels"),
    "write.table": (labelled('"V1","V2","V3"', '"1"', '"5"').replace(",", " "), "labels"),
    "write.table, named rows": (labelled('"x","y","z"', '"a b"', '"c"').replace(",", "\t"), "labels"),
    "write.table, numbered columns": (labelled('"1","2","3"', '"1"', '"2"').replace(",", " "), "labels"),
    "write.csv, numbered columns": (labelled('"","1","2","3"', '"1"', '"2"'), "labels"),
    "write.csv2": ('"";"x";"y";"z"\n"1.5";1,5;-2000,25;3\n"2.5";4;5,125;0,006\n', "labels"),
    "savetxt, with keys like Octave's": ("# name: run\n# type: test\n" + CLEAN, "comments"),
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
        ("a.dat", "1 2\n", "", [[1.0, 2]]),
        ("a", "1,2,3\n", "", [[1.0, 2, 3]]),
        ("a:b", "1 2\n", "", [[1.0, 2]]),
        ("a.mat", " 1.00000000e+00 -2.00000000e+00\n", "", [[1.0, -2]]),
        ("a.txt", "%%MatrixMarket matrix coordinate real general\n1 2 1\n1 1 5\n", "", [[5.0, 0]]),
        ("a.txt", "x,y\n1,5\n2,05\n", "", [[1.0, 5], [2, 5]]),
        ("a.csv", "x,y\nTRUE,FALSE\nFalse,True\n", "", [[1.0, 0], [0, 1]]),
        ("a.csv", "x,y\n0,1\n1,0\n", "", [[0.0, 1], [1, 0]]),
        ("a.csv", "0,1\n0,1\n1,0\n", "--skip-rows 1", [[0.0, 1], [1, 0]]),
        ("a.csv", 'Title\n""\nx\n1\n', "", [[1.0]]),
        ("a.csv", "0,1\n", "", [[0.0, 1]]),
        ("a.csv", "Unnamed: 0,x,y\n0,1,2\n1,3,4\n", "", [[1.0, 2], [3, 4]]),
        ("a.csv", "NaN,-Infinity\n", "", [[np.nan, -np.inf]]),
        ("a.csv", f"-1\n{2**53 + 1}\n", "", [[-1], [2**53 + 1]]),
    ],
)
def test_readings(linalg, name, content, flags, expected):
    assert_same(linalg.read(name, content, flags), np.array(expected))


@pytest.mark.parametrize(
    ("content", "readings"),
    [
        ("0,1\n7,8\n", {"--skip-rows 1": [[7, 8]], "--no-header": [[0, 1], [7, 8]]}),
        ("0\n7.0\n", {"--skip-rows 1": [[7]], "--no-header": [[0], [7]]}),
        ('"5";"6"\n7;8\n', {"--skip-rows 1": [[7, 8]], "--no-header": [[5, 6], [7, 8]]}),
        ("  x\n0  7\n4  5\n", {"--skip-columns 1": [[7], [5]], "--no-header": [[0, 7], [4, 5]]}),
        ('"1" 7\n"2" 5\n', {"--skip-columns 1": [[7], [5]], "--no-header": [[1, 7], [2, 5]]}),
        (",2023,2024\n0,7,8\n", {"--skip-rows 1 --skip-columns 1": [[7, 8]]}),
        ("who,2023\nada,7\n", {"--skip-columns 1": [[2023], [7]]}),
        ("x,y\nada,7,8\n", {"--skip-columns 1": [[7, 8]]}),
        (",x\nada,7\nAll,7\n", {"--skip-columns 1": [[7], [7]]}),
        ("who,x\nada,7\nMean:,7\n", {"--skip-columns 1": [[7], [7]]}),
        (",x\nada,7\nGrand Total,7\n", {"--skip-columns 1": [[7], [7]]}),
        ("3,25,4,5\n1,05,2,50\n", {"--decimal point": [[3, 25, 4, 5], [1, 5, 2, 50]]}),
    ],
)
def test_an_ambiguous_table_is_refused_with_flags_that_settle_it(linalg, content, readings):
    message = linalg.refusal("a.csv", content)
    for flags, expected in readings.items():
        assert flags in message
        assert_same(linalg.read("a.csv", content, flags), np.array(expected, "f8"))


@pytest.mark.parametrize("matrix", [[[0.0, 1], [1, 0]], [[0.0], [3]], [[0, 1], [2**53 + 1, 0]]])
def test_what_linalg_writes_is_not_ambiguous(linalg, matrix):
    linalg.save(a=matrix)
    linalg.ok("convert a.npy a.csv")
    linalg.ok("convert a.csv b.npy")
    assert_same(linalg.load("b"), np.array(matrix))
    assert (
        np.loadtxt(linalg.folder / "a.csv", np.array(matrix).dtype, delimiter=",", ndmin=2).tolist() == matrix
    )


def test_tables_from_octave_r_and_pandas(linalg, shared_data):
    folder = shared_data / "formats" / "tables"
    cases = json.loads((folder / "right.json").read_text())
    assert len(cases) >= 10
    for name, case in cases.items():
        command = f"convert {shlex.quote(str(folder / name))} read.npy"
        if case["matrix"] is None:
            assert "choose one, as FILE:NAME, from A, B" in linalg.fails(1, command)
            continue
        if "noindex" in name or "numeric_header" in name:
            assert case["may_refuse"] and "--skip-rows 1" in linalg.fails(1, command)
            command += " --skip-rows 1"
        linalg.ok(command)
        assert linalg.load("read").tolist() == [[complex(cell) for cell in row] for row in case["matrix"]]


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
        ("a.txt", "****** ******\n1 2\n", ':1: column 1: "******" is not a number'),
        ("a.txt", "1 2\n3 #N/A\n", ':2: column 2: "#N/A" is not a number'),
        ("a.csv", "1,2\n(3),4\n", ':2: column 1: "(3)" is not a number'),
        ("a.csv", "1,2\n0x10,4\n", ':2: column 1: "0x10" is not a number'),
        ("a.csv", "1,2\nTotal,2\n", ':2: column 1: "Total" is not a number'),
        ("a.csv", '"a\nb",c\n1,2\n3,x\n', ':4: column 2: "x" is not a number'),
        ("a.csv", "1,2\n3,1e400\n", ':2: column 2: "1e400" is too large for f64'),
        ("a.csv", '1,2\n3,"4\n', ":2: a quote is never closed"),
        ("a.csv", "1,5;2\n3.5;4\n", ':2: column 1: "3.5" is not a number in a table with decimal commas'),
        ("a.csv", "x,y\n1,5,2,5\n", ":2: this row has 4 columns, but line 1 names 2"),
        ("a.txt", '"x" "y"\n1.5 5 6\n', ":2: this row has 3 columns, but line 1 names 2"),
        ("a.csv", ",x,y\n0,1,2\n1,,\n2,3,4\n", ":3: column 2 is empty"),
        ("a.csv", ",x,y\nada,NA,1\nbob,1,2\n", ':2: column 2: "NA" is not a number'),
        ("a.csv", "x,y\nNA,1\nNA,2\n", ':2: column 1: "NA" is not a number'),
        ("a.csv", "x,y\n5%,1\n6%,2\n", ':2: column 1: "5%" is not a number'),
        ("a.csv", "x,y\nada,1\n6%,2\n", ':2: column 1: "ada" is not a number'),
        ("a.tsv", "7\t1,234\n", ':1: "1,234" may have a decimal mark or a thousands mark'),
        ("a.csv", "7;1.234\n", ':1: "1.234" may have a decimal mark or a thousands mark'),
        ("a.txt", "1,5\n2,25\n", ':1: "1,5" may have commas inside its numbers'),
        ("a.csv", "x\n1,5\n2,25\n", ':2: "1,5" may have commas inside its numbers'),
        ("a.csv", "1,5\n2,05\n", ':1: "1,5" may have commas inside its numbers'),
        ("a.csv", "1,5\n2\n", ':1: "1,5" may have commas inside its numbers'),
        ("a.csv", "x\n1.234,5\n2.345,6\n", ':2: "1.234,5" may have commas inside its numbers'),
        ("a.csv", "x\n1,234.5\n2,345.6\n", ':2: "1,234.5" may have commas inside its numbers'),
        ("a.csv", "1,000,000\n2,500,000\n", ':1: "1,000,000" may have commas inside'),
        ("a.csv", "1,5, 2,5\n3,5, 4,5\n", ':1: "1,5, 2,5" may have commas inside'),
        ("a.csv", "1,000, 2,000.5\n", ':1: "1,000, 2,000.5" may have commas inside'),
        ("a.csv", "1,2\n#N/B,4\n", ':2: column 1: "#N/B" is not a number'),
        ("a.csv", "1\n#Н/Д\n", ':2: column 1: "#Н/Д" is not a number'),
        ("a.csv", "1;2\n#PUUTTUU;-4\n", ':2: column 1: "#PUUTTUU" is not a number'),
        ("a.tsv", "1\t2\n####\t4\n", ':2: column 1: "####" is not a number'),
        ("a.csv", "x,y\n.,.\n1,2\n", ':2: column 1: "." is not a number'),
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
