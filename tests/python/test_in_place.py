"""Views and changes in place: a program gives what it gives in NumPy."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from differential import check, lines, sample

VIEWS = """
a[0]; a[:]; a[::-1, 1:][0]; next(iter(a)); a.T; a.reshape(-1); a.ravel(); a.real; a.imag; np.diag(a)
np.split(a, 2)[1]; np.atleast_2d(a); np.fliplr(a); np.expand_dims(a, 0); np.swapaxes(a, 0, 1); a.squeeze()
np.einsum('ii->i', a); np.einsum('ji', a); np.einsum('...j->j...', a); a.real.conj().T; a[0, 0, ...]
a[:1, :1].squeeze(); np.linalg.matrix_power(a, 1)[0]
"""
COPIES = """
a[0].copy(); a.flatten(); a[0, 0]; a[[0, 1]]; np.diag(a[0]); np.tile(a, 1); np.tril(a); a.conj()
np.outer(a, a); np.kron(a, a); a.astype(a.dtype); np.linalg.pinv(a); np.vstack([a]); a.cumsum(); np.cov(a)
np.linalg.lstsq(a, a, None)[0]; np.linalg.eig(a)[0]; a.real.clip(0)
np.einsum('ij->i', a); np.einsum('ij,j', a, a[0])
"""


@pytest.mark.parametrize("expression", lines(VIEWS))
def test_a_view_shares_changes_and_costs_no_job(box, expression):
    def program(a):
        view = eval(expression, {"np": np, "a": a})
        copy = view.copy()
        a += 1
        seen = view.copy()
        view *= 2
        return a, view, copy, seen

    x, names = sample((2, 2), "complex128"), {"program": program}
    assert np.shares_memory(eval(expression, {"np": np, "a": x}), x)
    check(box, "program(a)", x, local_names=names, remote_names=names)
    a = box.put(x)
    with box.profile(quiet=True) as profile:
        eval(expression, {"np": np, "a": a}).wait()
    assert not profile.jobs


@pytest.mark.parametrize("expression", lines(COPIES))
def test_what_is_no_view_changes_alone(box, expression):
    x = sample((2, 2), "complex128")
    a = box.put(x)
    other = eval(expression, {"np": np, "a": a})
    before = other.get()
    a *= 2
    other += 1
    np.testing.assert_array_equal(a, 2 * x)
    np.testing.assert_array_equal(other, before + 1)


def test_what_is_the_array_itself_in_numpy_changes_with_it(box):
    for same in lines(
        "a.conj(); np.linalg.matrix_power(a, 1); np.diff(a, 0); a.astype(float, copy=False); a.conjugate()"
    ):
        check(box, f"({same}.__iadd__(1), a)", sample((2, 2)))


def test_asking_for_an_order_copies_what_does_not_lie_in_it(box):
    for call in lines("""
    np.ascontiguousarray(V, like=a); np.asarray(V, order='C', like=a); np.asarray(V, order='F', like=a)
    np.asarray(V, like=a); V.astype(float, 'C', copy=False); V.astype(float, 'F', copy=False)
    """):
        for view in "a", "a.T", "a[1:]", "a[:, 0]":
            check(box, f"({call.replace('V', view)}.__iadd__(1), a)", sample((3, 3)))


def test_the_parts_of_a_complex_scalar_can_be_set(box):
    z = box.put(1 + 2j)
    z.real = 5
    assert complex(z) == 5 + 2j
    z.imag = 7
    assert complex(z) == 5 + 7j


def test_a_row_stays_put_when_the_element_that_chose_it_changes(box):
    a = box.arange(50).reshape(50, 1).copy()
    row = a[a[1, 0, ...]]
    row[...] = 3
    row[...] = 7
    assert a[:5, 0].tolist() == [0, 7, 2, 3, 4]


def test_windows_are_written_to_unless_they_overlap(box):
    a = box.zeros(6)
    windows = np.lib.stride_tricks.sliding_window_view(a, 2, writeable=True)
    windows[::3] = [1, 2]
    for key in ..., [0, 1]:
        with pytest.raises(ValueError, match="may overlap"):
            windows[key] = 5
    assert a.tolist() == [1, 2, 0, 1, 2, 0]


def test_results_that_are_computed_at_first_use_miss_later_changes(box):
    x, y = sample((5, 2)), sample((5,))
    a, b = box.put(x), box.put(y)
    solution, residuals, _, values = np.linalg.lstsq(a, b, None)
    for one in a, b, solution:
        one *= 3
    expected = np.linalg.lstsq(x, y, None)
    np.testing.assert_allclose(residuals, expected[1])
    np.testing.assert_allclose(values, expected[3])


def test_an_array_may_change_by_its_own_view(box):
    check(box, "a.__iadd__(a.T).__isub__(a[0])", sample((3, 3)))


def test_a_reshape_is_a_view_exactly_where_numpys_is(box):
    x = np.arange(48.0).reshape(2, 4, 6)
    views = (
        "a; a.T; a[:, ::2]; a[..., ::2]; a[:, :2]; a[::-1]; a[::-1, ::-1, ::-1]; a[:, None, :, 1:4]; a[1:]"
    )
    for view in lines(views + "; a.swapaxes(0, 1); a[:, 1:2]; np.broadcast_to(a[0, 0], (2, 4, 6))"):
        for shape in [(-1,), (2, -1), (-1, 2), (-1, 3), (2, 2, -1), (1, -1, 1, 6), (2, 1, -1, 3)]:
            for order in "CF":
                check(box, f"({view}.reshape({shape}, order={order!r}), a.__iadd__(100))", x)


def test_a_refused_change_leaves_the_array_alone(box):
    a = box.eye(2)
    with pytest.raises(ValueError, match="non-broadcastable"):
        a @= np.ones(2)
    with pytest.raises(ValueError, match="read-only"):
        np.broadcast_to(a, (2, 2))[0] = 5
    with pytest.raises(ValueError, match="read-only"):
        np.exp(a[0], out=a.diagonal())
    with pytest.raises(ValueError, match="read-only"):
        a.imag += 1
    with pytest.raises(ValueError, match="could not broadcast"):
        a[0] = [1, 2, 3]
    with pytest.raises(IndexError, match="index 2 is out of bounds for axis 1 with size 2"):
        a[0, (a[0] * 2).astype(int)] = 7
    assert a.tolist() == [[1, 0], [0, 1]]


def test_assignment_needs_no_second_copy(start_daemon, connect):
    """Not even while a pending expression, a scalar and a view have been taken from the array."""
    box = connect(start_daemon("[limits]\nuser_memory = 12M\n"))
    for statement in lines("""
    a[5] = 1; a[:, 3] = a[7]; a[3:5] += 2; a.T[[1, 2]] = 4; a[a[:, 0].argmax()] = 0; a[a > 5] = 0; a.fill(3)
    a[1, 2] += a[2, 1]; np.add.at(a, ([0, 0], [1, 1]), 1); np.exp(a[1], out=a[2]); a[1:] = a[0, 0]; a -= 1
    """):
        a = box.full((1024, 1024), 2.0)
        row, element, view = a[0] * 2, a[0, 0], a[::2]
        exec(statement, {"np": np, "a": a})
        view.wait()
        assert (float(row.mean()), float(element)) == (4, 2), statement
        del a, view


def test_downloading_a_transpose_needs_no_second_copy(start_daemon, connect):
    box = connect(start_daemon("[limits]\nuser_memory = 12M\n"))
    local = np.arange(2.0**20).reshape(64, 128, 128)
    a = box.put(local)
    for view in (np.transpose, lambda x: np.moveaxis(x[1:], 0, -1), lambda x: x.reshape(512, -1).T[None]):
        assert np.array_equal(np.asarray(view(a)), view(local))


def test_adding_to_a_part_assigns_once(box):
    a = box.zeros((3, 3))
    first = a[:, 0].argmax()
    with box.profile(quiet=True) as profile:
        a[1] += 1
        a[:, 1:] *= 2
        a[first] -= 1
    assert profile.ops == ["add", "assign", "multiply", "assign", "gather", "subtract", "scatter"]
    assert not profile.round_trips and a.tolist() == [[-1, -1, -1], [1, 2, 2], [0, 0, 0]]


def test_threads_may_change_and_read_one_array(box):
    a, total, start = box.zeros((4, 50)), box.zeros(3), threading.Barrier(4)

    def work(row):
        start.wait()
        for column in range(50):
            a[row, column] = column
            a[row] += 1
            total.__iadd__(1)
            assert float((a[row] * 2).max()) == 2 * (column + 1) and float(total @ total) > 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (a.get() == 50).all() and total.tolist() == [200] * 3


def test_scalars_never_change(box):
    def program(a):
        total, history = (a > 9).sum(), []
        for entry in a:
            history.append(total)
            total += entry
        spread = total
        spread *= a
        return [*history, total, spread]

    names = {"program": program}
    check(box, "program(a)", sample((3,)), local_names=names, remote_names=names)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "complex128"])
def test_long_rows_are_copied_and_filled(box, dtype):
    def program(a):
        copies = [a[::-1].copy(), a[:, ::-1].copy(), a[:, 5:305].copy()]
        for row, value in enumerate([0, -1, -0.0, 3]):
            a[row, 1:-1] = value
        return [*copies, a, np.signbit(a.real[2])]

    names = {"program": program}
    check(box, "program(a)", sample((4, 70_001), dtype), local_names=names, remote_names=names)
