import numpy as np


def test_a_report_names_the_fast_method(box):
    a = np.random.default_rng(0).standard_normal((4000, 32))
    assert np.linalg.qr(box.put(a))[0].wait().methods == ("cholesky_qr",)
    assert np.linalg.lstsq(box.put(a), a[:, 0])[0].wait().methods == ("seminormal",)
    assert np.linalg.qr(box.put(a[:40]))[0].wait().methods == ()
