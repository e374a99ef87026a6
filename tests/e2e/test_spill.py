"""`spill` and `fail`: what a client needs to cut and join tensors without breaking the order of a chain."""

import time

import numpy as np
import pytest
import wire


@pytest.fixture
def narrow(start_daemon):
    with start_daemon("[limits]\nmax_message = 16K").connect() as client:
        yield client


def fetch_spilled(client, tensor):
    size = np.prod(tensor["shape"]) * np.dtype(wire.DTYPES[tensor["dtype"]]).itemsize
    pieces = [
        client.call(
            "get", name=tensor["spilled"], layout=tensor["layout"], offset=at, size=min(8000, int(size) - at)
        )
        for at in range(0, size, 8000)
    ]
    return wire.decode({**tensor, "data": b"".join(piece["data"] for piece in pieces)})


@pytest.mark.parametrize("layout", ["row", "col"])
def test_a_get_spills_what_the_name_meant_on_arrival(narrow, layout):
    narrow.start("eye", options={"shape": [70, 50]}, keep=["a"])
    asked = narrow.send("get", name="a", layout=layout, spill=2**40)
    narrow.run("negative", "a", keep=["a"])
    np.testing.assert_array_equal(fetch_spilled(narrow, narrow.wait(asked)), np.eye(70, 50))


def test_only_what_is_past_the_bound_spills(narrow):
    narrow.call("put", name="a", tensor=np.arange(4.0))
    for method, args in [("get", {"name": "a"}), ("run", {"op": "abs", "inputs": ["a"]})]:
        for bound, key in [(32, "data"), (31, "spilled")]:
            result = narrow.call(method, spill=bound, **args)
            assert {"data", "spilled"} & set(result.get("outputs", [result])[0]) == {key}


def test_info_spills_beside_a_kept_output(narrow):
    narrow.start("full", options={"shape": [9000, 1, 1], "value": -1}, keep=["a"])
    reply = narrow.run("cholesky", "a", check=False, keep=["l"], spill=2**40)
    assert "spilled" not in reply["outputs"][0]
    np.testing.assert_array_equal(fetch_spilled(narrow, reply["info"]), np.ones(9000))


def test_fail_binds_an_error_and_ends_an_upload(narrow):
    narrow.call("put", name="@old", tensor=np.arange(4.0))
    narrow.promise("coming", np.arange(4.0))
    waiting = narrow.start("abs", "coming")
    narrow.call("fail", names=["@old", "coming"], error="too_large: by far")
    assert str(narrow.refusal(waiting)) == "too_large: by far"
    advice = "`restore` returns '@old' to an older tensor"
    assert str(narrow.refused("get", name="@old")) == f"too_large: by far; {advice}"
    narrow.call("restore", name="@old")
    np.testing.assert_array_equal(narrow.get("@old"), np.arange(4.0))


def test_an_upload_that_waits_behind_another_is_not_silent(start_daemon):
    with start_daemon("[limits]\nupload_timeout = 1s").connect() as client:
        client.promise("first", np.zeros(100, np.uint8))
        deliver = client.promise("second", np.arange(4.0))
        for offset in range(30):
            client.call("write", name="first", offset=offset, data=b"x")
            time.sleep(0.05)
        deliver()
        np.testing.assert_array_equal(client.get("second"), np.arange(4.0))
