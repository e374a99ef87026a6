"""The error on an @ name mentions `restore` exactly when there is an older tensor to return to."""

import numpy as np
import pytest
from wire import header

A, INDEFINITE = np.eye(2), -np.eye(2)
ADVICE = "; `restore` returns '@x' to an older tensor"


def cut_upload(client, daemon):
    with daemon.connect() as other:
        other.call("put", name="@x", tensor=header(A))


def stop_job(client, **args):
    client.promise("late", A)
    return client.start("negative", "late", keep=["@x"], **args)


FAILURES = {
    "cut upload": cut_upload,
    "bad piece": lambda c, _: (c.promise("@x", A), c.send("write", name="@x", offset=8, data=b"1")),
    "refused put": lambda c, _: c.send("put", name="@x", tensor={"dtype": "f65", "shape": []}),
    "refused job": lambda c, _: c.start("no such op", keep=["@x"]),
    "failed job": lambda c, _: c.start("cholesky", INDEFINITE, keep=["@x"]),
    "missing input": lambda c, _: c.start("negative", "missing", keep=["@x"]),
    "cancelled": lambda c, _: c.send("cancel", id=stop_job(c)),
    "deadline": lambda c, _: stop_job(c, timeout_ms=20),
    "long error": lambda c, _: c.send("fail", names=["@x"], error="internal: " + "é" * 400),
}


@pytest.mark.parametrize("has_older", [True, False])
@pytest.mark.parametrize("failure", FAILURES)
def test_every_failure_and_every_reader(client, daemon, failure, has_older):
    client.call("free", names=["@x", "@y"])
    if has_older:
        client.call("put", name="@x", tensor=A)
    for _ in range(2):
        FAILURES[failure](client, daemon)
        readers = [client.send("get", name="@x"), client.start("negative", "@x", keep=["@y"])]
        readers += [client.send("get", name="@x"), client.send("get", name="@y")]
        for message in (client.refusal(reader).message for reader in readers):
            assert (message.endswith(ADVICE), message.count("`restore`")) == (has_older, has_older)


def test_the_advice_names_the_name_that_was_read(client):
    for name in "@x", "@y":
        client.call("put", name=name, tensor=A)
    client.start("cholesky", INDEFINITE, keep=["@y"])
    client.start("negative", "@y", keep=["@x"])
    message = client.refused("get", name="@x").message
    assert message.endswith(ADVICE) and "@y" not in message
