"""Inputs that are views of kept tensors, and assignment to them, on the CPU and the simulated CUDA."""

import numpy as np
import op_examples
import pytest
from test_shared_memory import attach
from wire import decode, encode


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    return request.param


@pytest.fixture
def link(device, daemon, start_simulated):
    with (daemon if device == "cpu" else start_simulated(devices=device + ",cpu")).connect() as connection:
        yield connection


def view(name, whole, part):
    """The map for `part`, which is NumPy's view of the C-contiguous `whole`."""
    offset, within = divmod(part.ctypes.data - whole.ctypes.data, whole.itemsize)
    strides = [stride // whole.itemsize for stride in part.strides]
    found = {"name": name, "shape": part.shape, "strides": strides, "offset": offset}
    return found if part.dtype == whole.dtype else {**found, "part": "imag" if within else "real"}


def random_view(random, a, repeats):
    for _ in range(random.integers(1, 4)):
        kind = random.integers(7)
        if kind == 0:
            a = a.transpose(random.permutation(a.ndim))
        elif kind == 1 and a.flags.c_contiguous and a.size % 2 == 0:
            a = a.reshape((-1, 2) if random.integers(2) else -1)
        elif kind == 2 and a.ndim > 1:
            a = np.einsum("...ii->...i", a[..., : min(a.shape[-2:]), : min(a.shape[-2:])])
        elif kind == 3 and a.dtype.kind == "c":
            a = a.imag if random.integers(2) else a.real
        elif kind == 4 and repeats and a.ndim < 4:
            a = np.broadcast_to(a, (2, *a.shape))
        elif kind == 5 and a.ndim > 1 and a.size:
            a = a[..., random.integers(a.shape[-1])]
        else:
            bounds = (sorted(random.integers(0, n + 1, 2)) for n in a.shape)
            a = a[tuple(slice(low // 2, high + 1) for low, high in bounds)]
            a = a[tuple(slice(None, None, random.choice([1, 1, 2, -1, -3])) for _ in a.shape)]
    return a


def numbered(random, dtype):
    shape = [(24,), (6, 4), (3, 4, 6), (2, 1, 5), (70, 50)][random.integers(5)]
    count = np.arange(np.prod(shape)).reshape(shape)
    return (count - 1j * count if dtype == "c16" else count).astype(dtype)


@pytest.mark.parametrize("layout", ["row", "col"])
def test_views_show_what_numpy_does(link, device, layout):
    random = np.random.default_rng(1)
    for case in range(300):
        whole = numbered(random, ["f8", "c16", "i2"][case % 3])
        link.call("put", name="a", tensor=encode(whole, layout))
        part = random_view(random, whole, repeats=True)
        given = view("a", whole, part)
        assert np.array_equal(link.compute("copy", given, device=device), part), given
        if part.size and part.dtype.kind != "c":
            assert link.compute("argmax", given, device=device) == part.argmax(), given
            assert link.compute("less", given, 7, device=device).tolist() == (part < 7).tolist(), given


@pytest.mark.parametrize("layout", ["row", "col"])
def test_assignment_changes_just_the_view_and_no_other_name(link, device, layout):
    random = np.random.default_rng(2)
    for case in range(300):
        whole = numbered(random, ["f8", "c16", "i2"][case % 3])
        before = whole.copy()
        link.call("put", name="a", tensor=encode(whole, layout))
        part = random_view(random, whole, repeats=False)
        if case % 4 == 0:
            values = given = 5
        elif case % 4 == 1:
            values = np.flip(part)
            given = view("a", whole, values)
        else:
            values = given = random.integers(0, 99, part.shape[case % 2 :]).astype(part.dtype)
        result = "b" if case % 5 == 0 else "a"
        link.run("assign", view("a", whole, part), given, keep=[result], device=device)
        part[...] = np.copy(values)
        assert np.array_equal(link.get(result), whole), view("a", whole, part)
        assert result == "a" or np.array_equal(link.get("a"), before)


def scattered(random, array):
    """A larger tensor, and a view of it that has the array's elements."""
    order = random.permutation(array.ndim)
    steps = random.choice([1, 1, 2, -1], array.ndim)
    whole = np.ones([abs(steps[axis]) * array.shape[axis] + 1 for axis in order], array.dtype)
    part = whole.transpose(np.argsort(order))[(..., *(slice(None, None, step) for step in steps))]
    part = part[(..., *(slice(extent) for extent in array.shape))]
    part[...] = array
    return whole, part


@pytest.mark.parametrize("sizes", [{}, {"batch": (3,), "m": 50, "n": 40, "k": 45}])
def test_every_op_gives_a_view_the_result_of_its_copy(link, device, sizes):
    random = np.random.default_rng(3)
    for op in sorted(op_examples.TABLE.keys() - {"assign", "scatter"}):
        for job in op_examples.examples(op, **sizes):
            if device != "cpu" and not job.runs_on_a_gpu():
                continue
            views = list(job.inputs)
            for at, array in enumerate(job.inputs):
                if isinstance(array, np.ndarray):
                    whole, part = scattered(random, array)
                    link.call("put", name=str(at), tensor=encode(whole, random.choice(["row", "col"])))
                    views[at] = view(str(at), whole, part)
            replies = [link.run(op, *one, options=job.options, device=device) for one in (job.inputs, views)]
            for expected, got in zip(*(map(decode, one["outputs"]) for one in replies), strict=True):
                if op in ("qr", "eigh", "eig", "svd"):
                    expected, got = abs(expected), abs(got)
                np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-9, err_msg=str((op, views)))


def test_each_slice_of_a_batch_reads_its_own_part_of_a_view(link, device):
    whole = np.random.default_rng(4).standard_normal((4000, 5, 40))
    for layout, part in ("row", whole[::-2, 1:, 3:7]), ("col", whole.reshape(-1, 4, 4)[1:]):
        link.call("put", name="a", tensor=encode(whole, layout))
        link.run("matmul", *[view("a", whole, part)] * 2, stream="s", device=device)
        assert len(link.outfeeds) > 1 or device != "cpu"
        slices = [decode(link.outfeeds.popleft()["tensors"][0]) for _ in range(len(link.outfeeds))]
        np.testing.assert_allclose(np.concatenate(slices), part @ part, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_a_matrix_times_its_adjoint_is_hermitian(link, device, dtype):
    random = np.random.default_rng(5)
    for shape in [(40, 1100)] + [(2, 70, 150), (5000, 30)] * (device == "cpu"):
        whole = (
            random.standard_normal(shape) + (1j * random.standard_normal(shape) if dtype == "c16" else 0)
        ).astype(dtype)
        link.call("put", name="a", tensor=whole)
        part = whole[..., 1:, 2:]
        a, transposed = view("a", whole, part), view("a", whole, part.swapaxes(-1, -2))
        expected = part.conj().swapaxes(-1, -2).astype("c16") @ part
        for inputs, options in ((a, a), {"trans_a": "c"}), ((transposed, transposed), {"trans_b": "c"}):
            link.run("matmul", *inputs, options=options, keep=["product"], device=device)
            got = link.get("product")
            assert np.array_equal(got, got.conj().swapaxes(-1, -2))
            error = abs((got if "trans_a" in options else got.conj()) - expected).max()
            assert error < 30 * np.finfo(dtype).eps * abs(expected).max()


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_a_product_with_the_adjoint_is_hermitian_with_few_terms_too(start_daemon, level):
    random = np.random.default_rng(7)
    with start_daemon(env={"LINALGD_SIMD": level}).connect() as client:
        for shape in (37, 50), (135, 38), (48, 1100):
            real, imaginary = random.standard_normal((2, *shape))
            for a in real, real.astype("f4"), real + 1j * imaginary:
                client.call("put", name="a", tensor=a)
                got = client.compute("matmul", *[view("a", a, a)] * 2, options={"trans_b": "c"})
                assert np.array_equal(got, got.conj().T)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8"])
def test_products_of_integers_are_exact(link, device, dtype):
    random = np.random.default_rng(6)
    whole = random.integers(0, 2 if dtype == "?" else 2**40, (3, 40, 50)).astype(dtype)
    link.call("put", name="a", tensor=whole)
    for a, b in (whole[:, 1:, 10:], whole[0]), (whole[0, :, 0], whole), (whole[1].T, whole[2, ::-1, 7]):
        got = link.compute("matmul", view("a", whole, a), view("a", whole, b), device=device)
        assert got.dtype == dtype and np.array_equal(got, a @ b)
    assert "alpha are for floating" in str(link.refusal(link.start("matmul", a, b, options={"alpha": 0})))


def test_an_assignment_waits_for_earlier_readers_rather_than_copy(start_daemon):
    with start_daemon("[limits]\nuser_memory = 48M\n").connect() as link:
        rows = 2000
        link.run("full", options={"shape": [rows, rows]}, keep=["a"])
        finish = link.promise("late", np.ones(rows))
        reader = link.start("matmul", "a", "late")
        column = {"name": "a", "shape": [rows], "strides": [rows], "offset": 3}
        assignment = link.start("assign", column, 7, keep=["a"])
        link.call("status")
        finish()
        assert not decode(link.wait(reader)["outputs"][0]).any()
        link.wait(assignment)
        link.run("assign", {**column, "offset": 4}, column, keep=["b"], consume=[0])
        assert link.compute("sum", "b") == 2 * 7 * rows


@pytest.mark.parametrize("dtype", ["f64", "i64"])
def test_a_channel_reads_a_view_of_shared_memory(link, device, dtype):
    memory = attach(link, 6, 4).view(dtype[0] + "8")
    memory[:] = np.arange(24).reshape(6, 4)
    step = {"op": "negative", "inputs": [view("x", memory, memory[::-2, 1])], "keep": ["y"]}
    link.call("open", channel="c", infeed=["x"], steps=[step], outfeed=["y"], device=device)
    link.notify(
        "infeed", channel="c", tensors=[{"dtype": dtype, "shape": [6, 4], "region": "r", "offset": 0}]
    )
    assert decode(link.outfeed()["tensors"][0]).tolist() == [-21, -13, -5]


@pytest.mark.parametrize("how", ["into", "layout", "infeed"])
def test_the_loop_copies_no_big_tensor_for_a_small_view(start_daemon, how):
    daemon, order = start_daemon(), 3000

    def busy_ns():
        return {
            one.name: int((one / "schedstat").read_text().split()[0]) for one in daemon.proc.glob("task/*")
        }

    with daemon.connect() as link:
        attach(link, order, order)[:] = 1
        element, place = {"name": "a", "shape": [], "strides": []}, {"region": "r", "offset": 0}
        link.run("full", options={"shape": [order, order]}, keep=["a"])
        step = {"op": "copy", "inputs": [element], "keep": ["y"]}
        link.call("open", channel="c", infeed=["a"], steps=[step], outfeed=["y"])
        before = busy_ns()
        if how == "infeed":
            link.notify("infeed", channel="c", tensors=[{"dtype": "i64", "shape": [order, order], **place}])
            assert "error" not in link.outfeed()
        else:
            output = {"into": [place]} if how == "into" else {"layout": "col", "spill": 0}
            link.run("assign", element, 7, consume=[0], **output)
        spent = {thread: ns - before.get(thread, 0) for thread, ns in busy_ns().items()}
        assert spent[daemon.proc.name] < sum(spent.values()) / 2


def test_a_batch_copies_only_what_its_view_of_shared_memory_shows(start_daemon):
    with start_daemon("[limits]\nuser_memory = 24M").connect() as link:
        memory = attach(link, 2**15, 8, 8)
        shown = memory[5:2000:2]
        shown[:] = np.random.default_rng(0).standard_normal(shown.shape)
        before = shown.copy()
        for part in shown, memory[5:6]:
            step = {"op": "eigh", "inputs": [view("x", memory, part)], "keep": ["w", "v"]}
            link.call("open", channel="c", infeed=["x"], steps=[step], outfeed=["w"])
            tensor = {"dtype": "f64", "shape": memory.shape, "region": "r", "offset": 0}
            link.notify("infeed", channel="c", tensors=[tensor])
            assert np.allclose(decode(link.outfeed()["tensors"][0]), np.linalg.eigvalsh(part))
            link.call("close", channel="c")
        assert np.array_equal(shown, before)


def test_a_channel_reads_and_assigns_views(client):
    whole = np.zeros((2, 3))
    client.call("put", name="state", tensor=whole)
    row = {"name": "x", "shape": [3], "strides": [-1], "offset": 2, "of": [4]}
    step = {"op": "assign", "inputs": [view("state", whole, whole[1]), row], "keep": ["state"]}
    client.call("open", channel="c", infeed=["x"], steps=[step], outfeed=["state"])
    for item in np.arange(4.0), np.arange(5.0), 3.0:
        client.notify("infeed", channel="c", tensors=[item])
    assert decode(client.outfeed()["tensors"][0]).tolist() == [[0, 0, 0], [2, 1, 0]]
    assert "the view is of a tensor of shape [4], and this one has shape [5]" in client.outfeed()["error"]
    assert "this name stands for a number" in client.outfeed()["error"]


@pytest.mark.parametrize(
    ("op", "changes", "cause"),
    [
        ("copy", {"offset": 3}, "leaves its tensor of shape [2, 3]"),
        ("copy", {"strides": [-1, 1]}, "leaves its tensor"),
        ("copy", {"shape": [9, 2], "strides": [2**62, 2**62]}, "leaves its tensor"),
        ("copy", {"shape": [2**40, 2**40], "strides": [0, 0]}, "more than any machine holds"),
        ("matmul", {"shape": [2**25, 2**25], "strides": [0, 0]}, "quota"),
        ("copy", {"strides": [1]}, "shape has 2 entries, and strides has 1"),
        ("copy", {"part": "imag"}, "part is for a complex tensor, and this one is f64"),
        ("copy", {"name": 3}, "name must be"),
        ("copy", {"name": "missing"}, "missing"),
        ("copy", {"stride": [1]}, "unknown key"),
        ("assign", {"strides": [1, 1]}, "elements may overlap"),
        ("assign", {"strides": [0, 1]}, "elements may overlap"),
    ],
)
def test_a_bad_view_is_refused_with_its_cause(client, op, changes, cause):
    client.call("put", name="a", tensor=np.zeros((2, 3)))
    bad = {"name": "a", "shape": [2, 2], "strides": [3, 1], **changes}
    assert cause in str(client.refusal(client.start(op, *[bad] * (1 if op == "copy" else 2), keep=["b"])))
