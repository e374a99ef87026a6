"""Changes in place: a program gives what it gives in NumPy, or raises."""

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
a[0].copy(); a.flatten(); a[0, 0]; a[[0, 1]]; np.diag(a[0]); a.real.imag; np.tile(a, 1); np.tril(a); a.conj()
np.outer(a, a); np.kron(a, a); a.astype(a.dtype); np.linalg.pinv(a); np.vstack([a]); a.cumsum(); np.cov(a)
np.linalg.lstsq(a, a, None)[0]; np.linalg.eig(a)[0]; a.real.clip(0)
np.einsum('ij->i', a); np.einsum('ij,j', a, a[0])
"""


@pytest.mark.parametrize("expression", lines(VIEWS))
def test_what_would_show_through_a_view_raises(box, expression):
    x = sample((2, 2), "complex128")
    assert np.shares_memory(eval(expression, {"np": np, "a": x}), x)
    a = box.put(x)
    view = eval(expression, {"np": np, "a": a})
    with pytest.raises(ValueError, match="would not reach"):
        view *= 2
    copy = view.copy()
    a += 1
    with pytest.raises(ValueError, match=f'has missed.*\n  in add, from File "{__file__}"'):
        view.get()
    assert "has changed" in repr(view)
    np.testing.assert_array_equal(copy, eval(expression, {"np": np, "a": x}))
    np.testing.assert_array_equal(
        eval(expression, {"np": np, "a": a}), eval(expression, {"np": np, "a": x + 1})
    )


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


def test_results_that_are_computed_at_first_use_miss_later_changes(box):
    x, y = sample((5, 2)), sample((5,))
    a, b = box.put(x), box.put(y)
    solution, residuals, _, values = np.linalg.lstsq(a, b, None)
    for one in a, b, solution:
        one *= 3
    expected = np.linalg.lstsq(x, y, None)
    np.testing.assert_allclose(residuals, expected[1])
    np.testing.assert_allclose(values, expected[3])


def test_a_view_may_change_once_its_array_is_gone(box):
    first, second = box.eye(2)
    first += 1
    assert first.tolist() == [2, 1]
    with pytest.raises(ValueError, match="has missed"):
        second + 1


def test_an_array_may_change_by_its_own_view(box):
    check(box, "a.__iadd__(a.T).__isub__(a[0])", sample((3, 3)))


def test_writing_into_a_part_raises_and_changes_nothing(box):
    a = box.eye(2)
    with pytest.raises(ValueError, match="would not reach"):
        np.exp(a[0], out=a[0])
    with pytest.raises(ValueError, match="would not reach"):
        a[0] += 1
    with pytest.raises(ValueError, match="non-broadcastable"):
        a @= np.ones(2)
    assert a.tolist() == [[1, 0], [0, 1]]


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
