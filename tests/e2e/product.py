"""Usage: product.py ADDRESS ORDER plain|shared. The same as product.c, through the Python package."""

import sys

import linalgd
import numpy as np

address, order, memory = sys.argv[1], int(sys.argv[2]), sys.argv[3]
with linalgd.connect(address) as box:
    a, b, c = ((box.shared if memory == "shared" else np.empty)((order, order)) for _ in range(3))
    for turn, _ in enumerate(sys.stdin):
        a[:], b[:] = np.arange(a.size).reshape(a.shape) + turn, 2 * np.eye(order)
        box.run("matmul", a, b, out=c)
        assert (c == 2 * a).all()
        print("done", flush=True)
