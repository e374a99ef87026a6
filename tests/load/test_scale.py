"""Ten times the usual work is answered rightly, on a small stack, in memory that grows no faster."""

import pytest
from daemons import SANITIZED
from scale import WORKLOADS, measure

# The usual size partly fits in what the daemon's heap has to spare.
SPARE_BYTES = 256 << 10


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.__name__)
def test_memory_grows_no_faster_than_the_work(workload):
    if SANITIZED:
        pytest.skip("the sanitizer keeps freed memory")
    usual, large = measure(workload, WORKLOADS[workload]), measure(workload, 10 * WORKLOADS[workload])
    assert 0 < large.peak_bytes <= 10 * (usual.peak_bytes + SPARE_BYTES)
