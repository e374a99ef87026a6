"""Inputs that defeat the plain methods, on the CPU and on the simulated CUDA.

LINALGD_TEST_DEVICES and LINALGD_TEST_MODULE name other devices, and another CUDA module."""

import os
from pathlib import Path

import pytest
from daemons import SIMULATED_MODULE, Daemon
from wire import decode

DEVICES = os.environ.get("LINALGD_TEST_DEVICES", "cpu,cuda:0").split(",")
MODULE = Path(os.environ.get("LINALGD_TEST_MODULE", SIMULATED_MODULE))


@pytest.fixture(scope="module", params=DEVICES)
def daemon(request):
    if request.param != "cpu" and not MODULE.exists():
        pytest.skip("built without the CUDA toolkit")
    one = Daemon(f"[daemon]\ncuda_module = {MODULE}", devices=request.param)
    one.is_cpu = request.param == "cpu"
    yield one
    one.stop()


@pytest.fixture
def run(client):
    """Gives an op's outputs, or its only one."""

    def call(op, *inputs, **options):
        outputs = [decode(one) for one in client.run(op, *inputs, options=options)["outputs"]]
        return outputs if len(outputs) > 1 else outputs[0]

    return call
