"""`linalg random` without a seed."""

import re

import numpy as np
from cli_checks import assert_same


def test_the_seed_is_fresh_and_printed(connected):
    first, second = (connected.result("random --shape 5") for _ in range(2))
    seed = re.fullmatch(r"linalg: seed: (\d+)\n", connected.stderr)[1]
    assert not np.array_equal(first, second)
    assert_same(connected.result(f"random --shape 5 --seed {seed}"), second)
    assert not connected.stderr
