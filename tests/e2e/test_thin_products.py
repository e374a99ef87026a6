"""A large matrix times a few columns, which the CPU does without OpenBLAS. Every sum here is exact."""

import numpy as np
import pytest
from wire import encode


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize("shape", [(1031, 130), (67, 2001), (3, 263, 259)])
def test_every_width_and_ragged_edge(daemon, dtype, layout, shape):
    rng = np.random.default_rng(0)
    a = rng.integers(-9, 10, shape).astype(dtype)
    with daemon.connect() as client:
        for width in (2, 7, 8, 13, 17, 24, 29, 37, 48):
            b, c = (rng.integers(-9, 10, (*shape[:-2], rows, width)).astype(dtype) for rows in shape[:-3:-1])
            options = {"alpha": -2, "beta": width % 3}
            got = client.compute(
                "matmul", encode(a, layout), encode(b, "col"), encode(c, "col"), options=options
            )
            assert np.array_equal(got, -2 * a @ b + width % 3 * c)
