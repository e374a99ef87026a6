"""The worked examples at a small size, and the manual's."""

import os
import re
import runpy
import sys

import linalgd
import numpy as np
import pytest
from daemons import ROOT

EXAMPLES = ROOT / "client/python/examples"
# With the fewest examples that each has.
PAGES = {"python.md": 6, "numpy.md": 2, "array-api.md": 2, "scipy.md": 1}


@pytest.fixture
def run(daemon, monkeypatch, capsys):
    """Runs an example as a program. Gives its globals and what it printed."""

    def run(name, *arguments):
        monkeypatch.setenv("LINALGD_ADDRESS", daemon.address)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__"), capsys.readouterr().out

    return run


def test_gaussian_process(run, box):
    example, printed = run("gaussian_process.py", "--points", "300")
    (x, y), queries = example["sample"](300), np.linspace(0, 10, 30)
    k, cross = (
        np.exp(-0.5 * ((x[:, None] - other) / example["LENGTH_SCALE"]) ** 2) for other in (x, queries)
    )
    k += example["NOISE"] ** 2 * np.eye(300)
    mean, deviation, _ = example["fit"](box, x, y, queries)
    np.testing.assert_allclose(mean, np.linalg.solve(k, y) @ cross)
    np.testing.assert_allclose(deviation**2, 1 - np.sum(cross * np.linalg.solve(k, cross), 0))
    likelihood = -0.5 * (y @ np.linalg.solve(k, y) + np.linalg.slogdet(2 * np.pi * k)[1])
    assert float(re.search(r"likelihood: (\S+)", printed)[1]) == pytest.approx(likelihood)


def test_gaussian_process_plot(run, tmp_path):
    image = pytest.importorskip("matplotlib.image")
    run("gaussian_process.py", "--points", "200", "--plot", str(tmp_path / "fit.png"))
    pixels = image.imread(tmp_path / "fit.png")
    assert (pixels[..., 2] - pixels[..., 0] > 0.1).mean() > 0.02, "the band is blue"


def test_kalman(run, box):
    example, printed = run("kalman.py", "--filters", "50", "--steps", "40")
    assert float(re.search(r"off by ([\d.]+),", printed)[1]) < 0.04
    measurements, state = example["simulate"](5, 20)[1], example["first_state"](5)
    for measured, estimate in zip(measurements, example["track"](box, measurements)):
        state, expected = example["step"](state, measured)
        np.testing.assert_allclose(estimate, expected)


def test_randomized_svd(run, box):
    example, printed = run("randomized_svd.py", "--rows", "200", "--columns", "80", "--rank", "5")
    assert float(printed.split()[-1]) < 1e-3
    a = example["noisy_matrix"](box, 200, 80, 5)
    np.testing.assert_allclose(example["randomized_svd"](a, 5)[1], np.linalg.svd(np.asarray(a))[1][:5])


@pytest.mark.parametrize("page", PAGES)
def test_the_manuals_examples_print_what_they_say(page, start_daemon, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LINALGD_ADDRESS", start_daemon(f"[daemon]\nstate_directory = {tmp_path}\n").address)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    names = {}
    for block in blocks:
        if "import sklearn" in block and os.environ.get("SCIPY_ARRAY_API") != "1":
            continue  # scripts/check-python runs this test again, with that set
        exec(block, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  +# (.*)", block)
    assert len(blocks) >= PAGES[page]
    names["box"].close()


def test_the_manual_covers_the_public_names():
    manual = "".join((ROOT / "docs" / page).read_text() for page in PAGES)
    names = [*linalgd.__all__, *vars(linalgd.Box), *vars(linalgd.Channel), *vars(linalgd.RemoteArray)]
    names += [function.__name__ for function in linalgd._dispatch.IMPLEMENTATIONS]
    names += [name for name in vars(linalgd.errors) if name.endswith("Error")]
    assert [name for name in names if name[0] != "_" and not re.search(rf"\b{name}\b", manual)] == []


def test_the_version_is_the_daemons(box):
    assert box.hello["server"] == f"linalgd {linalgd.__version__}"
