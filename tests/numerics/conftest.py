"""Inputs that defeat the plain methods, on the CPU and on the simulated CUDA."""

import pytest
from daemons import SIMULATED_MODULE, Daemon
from wire import decode


@pytest.fixture(scope="module", params=["cpu", "cuda:0"])
def daemon(request):
    if request.param != "cpu" and not SIMULATED_MODULE.exists():
        pytest.skip("built without the CUDA toolkit")
    one = Daemon(f"[daemon]\ncuda_module = {SIMULATED_MODULE}", devices=request.param)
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
