"""Netlib's testers, with every call sent. scripts/check-blas installs them and runs this file.

They exit with 0 whatever they find, so their reports are read. The real library is the reference one, whose
variables the CBLAS testers need, and whose handling of bad arguments they all expect.
"""

import re

import pytest
from drop_in import SYSTEM_LIBRARIES, environment, jobs_done, run

BLAS, LAPACK = SYSTEM_LIBRARIES / "blas", SYSTEM_LIBRARIES / "lapack"
each_type = pytest.mark.parametrize("letter", "sdcz")


def with_values(text, **lists):
    """Replaces lists of an input file, each with the count on the line above. A key is the list's label."""
    lines = text.splitlines()
    for label, values in lists.items():
        (at,) = (i for i, line in enumerate(lines) if re.search(rf"\d\s+values of {label}\b", line, re.I))
        if "number of" in lines[at - 1].lower():
            lines[at - 1] = str(len(values))
        lines[at] = " ".join(map(str, values))
    return lines


def without_count_labels(path):
    return re.sub(r"(?i)number of (parameter )?values.*", "number of", path.read_text())


def report_of(tester, lines, daemon, folder):
    """All that the tester wrote, and its calls, which the daemon has confirmed."""
    before = jobs_done(daemon)
    env = {**environment(daemon.address), "LD_LIBRARY_PATH": f"{BLAS}:{LAPACK}"}
    outcome = run([tester], env, input="\n".join(lines) + "\n", cwd=folder)
    report = outcome.stdout + "".join(summary.read_text() for summary in folder.glob("*.out"))
    assert not re.search(r"(?i)fail|fatal|suspect|\*\*\*", report), report
    assert not outcome.warnings
    assert outcome.agrees_with(jobs_done(daemon) - before)
    return report, outcome


@each_type
@pytest.mark.parametrize("interface", ["fortran", "cblas"])
def test_level_3(daemon, tmp_path, letter, interface):
    is_cblas = interface == "cblas"
    tester, inputs = (
        (f"x{letter}cblat3", f"{letter}in3") if is_cblas else (f"xblat3{letter}", f"{letter}blat3.in")
    )
    sizes = [0, 1, 2, 9]
    lines = with_values(without_count_labels(BLAS / inputs), N=sizes[is_cblas:])
    report, outcome = report_of(BLAS / tester, lines, daemon, tmp_path)

    routines, layouts = 6 if letter in "sd" else 9, 1 + is_cblas
    assert report.count("PASSED THE TESTS OF ERROR-EXITS") == routines, report
    assert len(re.findall("PASSED THE .*COMPUTATIONAL TESTS", report)) == routines * layouts, report
    # Each has three sizes that are not 0, two such values of alpha, and all of its options.
    name = "cblas_{}{}" if is_cblas else "{}{}_"
    assert outcome.sent == {
        name.format(letter, "gemm"): 3**3 * 2 * (3 * 3 * 3) * layouts,
        name.format(letter, "trsm"): 3**2 * 2 * (2 * 2 * 3 * 2) * layouts,
    }
    assert not outcome.kept


@each_type
def test_general_and_positive_definite_systems(daemon, tmp_path, letter):
    sizes = [0, 1, 2, 5, 20]
    lines = with_values(without_count_labels(LAPACK / f"{letter}test.in"), M=sizes, N=sizes, NRHS=[1, 3])
    lines = [line for line in lines if not re.match(r"[SDCZ](?!GE|PO)\w\w\b", line)]
    report, outcome = report_of(LAPACK / f"xlintst{letter}", lines, daemon, tmp_path)

    assert len(re.findall("(GE|PO) (routines|drivers) +passed the threshold", report)) == 4, report
    assert len(re.findall("(GE|PO) (routines|drivers) passed the tests of the error exits", report)) == 4
    assert all(outcome.sent[f"{letter}{name}_"] >= 20 for name in ("getrf", "gesv", "potrf", "posv"))
    # Only the matrices that are meant to fail came back.
    assert outcome.kept
    assert all(re.search("singular|not positive", reason) for _, reason in outcome.kept), outcome.kept


@each_type
def test_eigenvalues(daemon, tmp_path, letter):
    lines = with_values(
        without_count_labels(LAPACK / "sep.in"), N=[0, 1, 2, 5, 20], NB=[3], NBMIN=[2], NX=[0]
    )
    report, outcome = report_of(LAPACK / f"xeigtst{letter}", lines, daemon, tmp_path)

    assert len(re.findall("ST( drivers)? +passed the threshold", report)) == 2, report
    assert outcome.sent[letter + ("syevd_" if letter in "sd" else "heevd_")] >= 200
    assert not outcome.kept


@each_type
def test_singular_values(daemon, tmp_path, letter):
    shapes = {"M": [0, 1, 1, 3, 5, 7, 3, 12], "N": [1, 1, 2, 1, 7, 5, 12, 3]}
    lines = with_values(
        without_count_labels(LAPACK / "svd.in"), **shapes, NB=[3], NBMIN=[2], NX=[0], NRHS=[2]
    )
    report, outcome = report_of(LAPACK / f"xeigtst{letter}", lines, daemon, tmp_path)

    assert len(re.findall("BD (routines|drivers) +passed the threshold", report)) == 2, report
    assert outcome.sent[f"{letter}gesdd_"] >= 200
    assert not outcome.kept
