"""Comparisons and extremes against NumPy, on the bit patterns at the edges of each dtype's order."""

from itertools import product

import numpy as np
import pytest
from daemons import SIMULATED_MODULE, Daemon
from wire import DTYPES, decode, encode

INFINITY = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0xFF << 23, "f64": 0x7FF << 52}
ORDERED = ["bf16", *(label for label in DTYPES if label[0] != "c")]
COMPARISONS = "equal not_equal less less_equal greater greater_equal".split()
EXTREMES = "max min argmax argmin".split()
pytestmark = [
    pytest.mark.parametrize("device", ["cpu", "cuda:0"]),
    pytest.mark.filterwarnings("ignore:invalid value"),  # NumPy's, at a signalling NaN
]


@pytest.fixture(scope="module")
def daemon():
    one = Daemon(f"[daemon]\ncuda_module = {SIMULATED_MODULE}", devices="cuda:0,cpu")
    yield one
    one.stop()


def edges(label):
    """As unsigned words. They include the first and the last NaN of each sign, and bools other than 1."""
    width = 8 if label == "bool" else int(label.lstrip("bfiu"))
    sign = 1 << width - 1
    low = [0, 1, sign - 2, sign - 1] + [INFINITY[label] + step for step in (-1, 0, 1) if label in INFINITY]
    return np.array(low + [sign | bits for bits in low], f"u{width // 8}")


def values(words, label):
    if label == "bf16":
        return (words.astype("u4") << 16).view("f4")
    return words != 0 if label == "bool" else words.view(DTYPES[label])


def tensor(words, label, layout="row"):
    return {**encode(words, layout), "dtype": label}


def assert_extremes(client, device, words, label, layout, axis):
    x = values(words, label)
    for op in EXTREMES:
        (out,) = client.run(op, tensor(words, label, layout), options={"axis": axis}, device=device)[
            "outputs"
        ]
        found = values(decode({**out, "dtype": "u16"}), "bf16") if out["dtype"] == "bf16" else decode(out)
        np.testing.assert_array_equal(found, getattr(x, op)(axis), op, strict=True)


@pytest.mark.parametrize("label", ORDERED)
def test_the_extremes_of_every_pair(client, device, label):
    pairs = np.array(list(product(edges(label), repeat=2)))
    assert_extremes(client, device, pairs, label, "col", 1)
    for layout in ("row", "col"):
        assert_extremes(client, device, pairs.repeat(37, axis=1), label, layout, 1)


@pytest.mark.parametrize("layout", ["row", "col"])
def test_the_first_of_a_tie_wins_across_blocks(client, device, layout):
    for other, ties in [(-1.0, [-0.0, 0.0]), (1.0, [0.0, -0.0]), (0.0, [-np.nan, np.nan])]:
        x = np.full((300, 200), other, "f4")
        x[7, 190], x[250, 3] = ties
        assert_extremes(client, device, x.view("u4"), "f32", layout, None)


@pytest.mark.parametrize("label", ORDERED)
def test_the_comparisons_of_every_pair(client, device, label):
    words = edges(label)
    x = values(words, label)
    for op in COMPARISONS:
        found = client.compute(op, tensor(words[:, None], label), tensor(words, label), device=device)
        np.testing.assert_array_equal(found.view("u1"), getattr(np, op)(x[:, None], x), op)


@pytest.mark.parametrize("label", ["i64", "u64"])
def test_a_bare_integer_is_compared_exactly(client, device, label):
    x = values(edges(label), label)
    for op, number in product(COMPARISONS, x):
        found = client.compute(op, int(number), x, device=device)
        np.testing.assert_array_equal(found, getattr(np, op)(number, x), f"{op} {number}")
    for unfit in (0.5, 2**63 if label == "i64" else -1):
        assert "does not fit" in client.refusal(client.start("less", x, unfit, device=device)).message
