"""What linalg writes reads back exactly, and appears whole or not at all."""

import gzip
import os
import resource
import signal
import time

import numpy as np
import pytest
from cli_checks import assert_same

TEXT_ENDINGS = ["mtx", "csv", "tsv", "txt"]
EDGES = [
    0.0,
    -0.0,
    np.inf,
    -np.inf,
    np.nan,
    -np.nan,
    5e-324,
    1.7976931348623157e308,
    0.1,
    1e22,
    2.0**53 + 2,
    1.234,
]


def round_trip(linalg, array, ending):
    linalg.save(a=array)
    linalg.ok(f"convert a.npy text.{ending}")
    linalg.ok(f"convert text.{ending} back.npy")
    assert linalg.stderr == ""
    return linalg.load("back")


@pytest.mark.parametrize("ending", [*TEXT_ENDINGS, "csv.gz", "npy.gz"])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_text_reads_back_bit_for_bit(linalg, ending, dtype):
    noise = np.random.default_rng(1).integers(0, 2**64, 1188, dtype="u8").view("f8")
    array = np.concatenate([EDGES, np.where(np.isnan(noise), 1, noise)]).view(dtype).reshape(-1, 6)
    assert round_trip(linalg, np.asfortranarray(array), ending).tobytes() == array.tobytes()


@pytest.mark.parametrize("ending", ["mtx", "csv"])
def test_other_dtypes_keep_their_values(linalg, ending):
    for dtype in ["f2", "f4"]:
        narrow = np.array([[0.1, 1 / 3, 6e-8]], dtype)
        assert_same(round_trip(linalg, narrow, ending), narrow.astype("f8"))
    for wide in [np.array([[-(2**63), 2**63 - 1]]), np.array([[2**64 - 1, 0]], "u8")]:
        assert_same(round_trip(linalg, wide, ending), wide)


@pytest.mark.parametrize("ending", TEXT_ENDINGS)
def test_a_vector_or_a_scalar_is_a_column(linalg, ending):
    assert_same(round_trip(linalg, np.array([1.0, 2]), ending), np.array([[1.0], [2]]))
    assert_same(round_trip(linalg, np.array(2.5), ending), np.array([[2.5]]))


def test_other_programs_can_read_the_text(linalg):
    linalg.save(a=np.array([[0.1, 2], [-3, 1e-300]]))
    for name in ["a.csv", "a.tsv", "a.mtx.gz"]:
        linalg.ok(f"convert a.npy {name}")
    assert (linalg.folder / "a.csv").read_text() == "0.1,2\n-3,1e-300\n"
    assert (linalg.folder / "a.tsv").read_text() == "0.1\t2\n-3\t1e-300\n"
    packed = (linalg.folder / "a.mtx.gz").read_bytes()
    assert gzip.decompress(packed) == b"%%MatrixMarket matrix array real general\n2 2\n0.1\n-3\n2\n1e-300\n"


def test_a_pipe_gets_every_digit_and_a_terminal_the_corners(linalg):
    array = np.arange(1, 1201).reshape(40, 30) / 3
    linalg.save(a=array)
    assert_same(np.loadtxt(linalg.ok("convert a.npy -").splitlines()), array)
    lines = linalg.on_terminal("convert a.npy -").splitlines()
    assert lines[0].startswith("# f64 [40, 30], abridged") and len(lines) == 26
    assert " ".join(lines[1].split()) == "0.3333333 0.6666667 1 1.333333 ... 9 9.333333 9.666667 10"
    assert len({len(line) for line in lines[1:]} - {len("...")}) == 1


def test_a_batch_is_printed_by_matrices(linalg):
    linalg.save(a=np.arange(4).reshape(2, 1, 2), empty=np.zeros((0, 3)))
    assert linalg.ok("convert a.npy -") == "# i64 [2, 1, 2]\n# [0]\n0 1\n# [1]\n2 3\n"
    assert linalg.ok("convert empty.npy -") == "# f64 [0, 3]\n"


@pytest.mark.parametrize(("shape", "name"), [((2, 2, 2), "b.mtx"), ((2, 2, 2), "b.csv"), ((0, 3), "b.txt")])
def test_a_format_that_would_lose_the_shape_is_refused(linalg, shape, name):
    linalg.save(a=np.zeros(shape))
    assert f"cannot hold a tensor of shape {list(shape)}" in linalg.fails(1, f"convert a.npy {name}")
    assert linalg.files() == {"a.npy"}


@pytest.mark.parametrize("name", ["b.npy", "b.csv", "b.mtx.gz"])
def test_a_write_that_fails_keeps_the_old_file(linalg, name):
    linalg.save(a=np.random.default_rng(2).random((100, 100)))
    linalg.write(name, "old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    message = linalg.fails(1, f"convert a.npy {name}", preexec_fn=limit_file_size)
    assert f"cannot write {name}: File too large" in message
    assert linalg.files() == {"a.npy", name} and (linalg.folder / name).read_text() == "old"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_behind(linalg, number):
    linalg.save(a=np.random.default_rng(3).random((2000, 1000)))
    linalg.write("b.csv.gz", "old")  # Compressing leaves time for the signal.
    with linalg.start(
        "convert a.npy b.csv.gz", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not is_writing(linalg.folder):
            time.sleep(0.001)
        process.send_signal(number)
    assert process.returncode == -number
    assert linalg.files() == {"a.npy", "b.csv.gz"} and (linalg.folder / "b.csv.gz").read_text() == "old"


def is_writing(folder):
    try:
        return any(path.stat().st_size > 0 for path in folder.glob(".linalg-*"))
    except FileNotFoundError:
        return False


def test_permissions_and_links_are_kept(linalg):
    linalg.save(a=np.eye(1))
    linalg.write("target.csv", "old")
    (linalg.folder / "target.csv").chmod(0o640)
    (linalg.folder / "link.csv").symlink_to("target.csv")
    linalg.ok("convert a.npy link.csv")
    linalg.ok("convert a.npy new.csv", umask=0o022)
    assert (linalg.folder / "link.csv").is_symlink() and (linalg.folder / "target.csv").read_text() == "1\n"
    assert [os.stat(linalg.folder / name).st_mode & 0o777 for name in ["target.csv", "new.csv"]] == [
        0o640,
        0o644,
    ]


def test_a_full_standard_output_is_an_error(linalg):
    linalg.save(a=np.eye(2))
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in linalg.fails(1, "convert a.npy -", stdout=full)
