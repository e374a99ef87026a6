"""What `in` and the errors tell of an @ name."""

import threading

import linalgd
import numpy as np
import pytest
from wire import header


@pytest.fixture
def own(start_daemon):
    daemon = start_daemon()
    with linalgd.connect(daemon.address) as box, daemon.connect() as uploader:
        yield box, uploader


@pytest.mark.parametrize("complete", [True, False])
def test_in_waits_for_an_upload_and_tells_whether_the_name_can_be_read(own, complete):
    box, uploader = own
    finish = uploader.promise("@x", np.ones(3))
    ending = threading.Timer(0.05, finish if complete else uploader.socket.close)
    ending.start()
    assert [("@x" in box) for _ in range(2)] == [complete] * 2
    ending.join()
    assert "@other" not in box and 7 not in box


def test_a_cut_upload_leaves_the_older_tensor_to_restore(own):
    box, uploader = own
    box.keep("@x", [1.0])
    uploader.call("put", name="@x", tensor=header(np.ones(3)))
    uploader.socket.close()
    assert "@x" not in box
    with pytest.raises(linalgd.Error, match="upload of '@x' stopped.*`restore` returns '@x'"):
        box["@x"]
    assert box.restore("@x").item() == 1 and "@x" in box
