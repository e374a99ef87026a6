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


def test_kept_goes_through_all_pages_and_in_asks_for_one_name(own, monkeypatch):
    box, other = own
    every = [f"@{i:04}" for i in range(2500)]
    other.call("fail", names=every, error="singular: so")
    box.keep("@2499", [1.0])
    private = box.put(np.ones(2))
    assert list(box.kept()) == every and private.shape == (2,)

    asked, ask = [], type(box._session).ask
    monkeypatch.setattr(type(box._session), "ask", lambda *args: asked.append(args[1:]) or ask(*args))
    assert "@2499" in box and asked == [("list", {"name": "@2499"})]
    assert not any(name in box for name in ["@0000", "", "@" * 256, "@\ud800"])
