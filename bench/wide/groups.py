"""The groups of cases, with their sizes and goals."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, product
from typing import NamedTuple

from . import array_work as arrays
from . import matrix_work as matrices
from .case import Case, Sizes, Work

F32, F64, C64, C128 = DTYPES = ("float32", "float64", "complex64", "complex128")
SMALL_ORDERS = [(2, 4), (5, 9), (10, 19), (20, 32)]
Cases = Iterator[Case]


class Group(NamedTuple):
    """The goals are speed-ups: for the geometric mean, and for the worst case."""

    title: str
    cases: Callable[[Sizes], Cases]
    mean: float = 2
    worst: float = 1


def batched(work: Work) -> Work:
    """Without SciPy's ways where it loops in Python and another peer has the op, since they take seconds."""
    ways = [way for way in work.ways_of("numpy") if not way.startswith(LOOPS_IN_PYTHON)]
    return replace(work, ways={**work.ways, "numpy": tuple(ways)})


LOOPS_IN_PYTHON = tuple(
    f"linalg.{name}(" for name in ("cholesky", "qr", "lu_factor", "solve_triangular", "cho_solve")
)


def small_batches(
    sizes: Sizes, works: list[Work], dtypes: tuple[str, ...], least: float, most: float
) -> Cases:
    """Each work in each range of orders, with the dtypes in turn."""
    for i, work in enumerate(works):
        for j, orders in enumerate(SMALL_ORDERS):
            shape = sizes.batch(sizes.between(*orders), least, most)
            yield Case(batched(work), shape, dtypes[(i + j) % len(dtypes)])


def small_spectra(sizes: Sizes) -> Cases:
    spectra = [*matrices.SPECTRA, matrices.BATCHED_LSTSQ]
    yield from small_batches(sizes, spectra, (F64, F32), 6e4, 2e5)
    yield from small_batches(sizes, [matrices.DET, matrices.LU], (F64, F32), 2e5, 2e6)
    yield from small_batches(sizes, spectra, (C128, C64), 6e4, 2e5)
    yield from small_batches(sizes, [*matrices.SOLVERS, matrices.MATMUL], (C128, C64), 1e5, 1e6)


def small_products(sizes: Sizes) -> Cases:
    for (low, high), dtype in product(
        [(12, 15), (16, 16), (17, 20), (21, 24), (25, 31), (32, 32)], (F64, F32)
    ):
        yield Case(matrices.MATMUL, sizes.batch(sizes.between(low, high), 2.5e5, 8e6), dtype)


def other_batches(sizes: Sizes) -> Cases:
    solvers = [work for work in matrices.SOLVERS if work not in (matrices.DET, matrices.LU)]
    yield from small_batches(sizes, solvers, (F64, F32), 2e5, 2e6)
    for orders, dtype in zip([(2, 3), (4, 5), (6, 8), (9, 11)], cycle((F64, F32))):
        yield Case(matrices.MATMUL, sizes.batch(sizes.between(*orders), 2.5e5, 8e6), dtype)
    yield from small_batches(sizes, [matrices.EIG], (F64, C128), 3e4, 6e4)
    for work, orders in product([matrices.EXPM, matrices.SQRTM], [(2, 4), (5, 9), (10, 16)]):
        order = sizes.between(*orders)
        yield Case(work, (sizes.exactly(2000), order, order))


def middling_batches(sizes: Sizes) -> Cases:
    works = [matrices.CHOLESKY, matrices.SOLVE, matrices.INV, matrices.DET]
    for i, work in enumerate(works):
        for j, orders in enumerate([(33, 45), (46, 64), (65, 90), (91, 128)]):
            for dtype in (F64, (F32, C128, C64)[(i + j) % 3]):
                yield Case(batched(work), sizes.batch(sizes.between(*orders), 4e5, 2e6), dtype)


def tall(sizes: Sizes) -> Cases:
    for rows, columns, dtype in [(1e5, 100, F64), (5e5, 16, F64), (2e5, 40, F32), (5e4, 50, C128)]:
        shape = (sizes.between(0.8 * rows, 1.1 * rows), sizes.between(0.8 * columns, 1.1 * columns))
        shape = (max(shape[0], 2 * shape[1]), shape[1])
        yield from (Case(work, shape, dtype) for work in matrices.TALL)


def large_solves(sizes: Sizes) -> Cases:
    for work, orders in zip(matrices.LARGE_SOLVES, [(5000, 6000), (4000, 4500)], strict=True):
        yield Case(work, sizes.square(*orders))


def passes(sizes: Sizes) -> Cases:
    for elements, dtype in [((1e5, 3e5), F64), ((7e5, 1.5e6), F64), ((2e6, 4e6), F32), ((4e6, 8e6), F64)]:
        shape = sizes.array(*elements)
        yield from (Case(work, shape, dtype) for work in arrays.PASSES + arrays.REAL_PASSES)
    shape = sizes.array(7e5, 1.5e6)
    yield from (Case(work, shape, C128) for work in arrays.PASSES + arrays.COMPLEX_PASSES)


def functions(sizes: Sizes) -> Cases:
    for kind, dtype, elements in [("f", F64, 1e6), ("f", F32, 2e6), ("c", C128, 3e5), ("i", "int32", 2e6)]:
        shape = sizes.array(elements, 1.5 * elements)
        yield from (Case(work, shape, dtype) for work in arrays.functions(kind))


def on_arrays(works: list[Work], *elements: float) -> Callable[[Sizes], Cases]:
    def cases(sizes: Sizes) -> Cases:
        for least in elements:
            shape = sizes.array(least, 1.5 * least)
            yield from (Case(work, shape) for work in works)

    return cases


def single_matrices(sizes: Sizes) -> Cases:
    works = [matrices.MATMUL, *matrices.SOLVERS, *matrices.SPECTRA, matrices.LSTSQ]
    for orders, dtype in [((100, 150), F64), ((150, 250), C128), ((200, 350), F32), ((350, 500), F64)]:
        shape = sizes.square(*orders)
        yield from (Case(work, shape, dtype) for work in works)


def large_matrices(sizes: Sizes) -> Cases:
    cheap = [matrices.MATMUL, matrices.CHOLESKY, matrices.SOLVE, matrices.INV, matrices.LU]
    for orders, dtype, works in [
        ((1500, 2000), F64, [*cheap, matrices.QR]),
        ((2000, 2500), F32, cheap),
        ((800, 1100), C128, cheap),
        ((900, 1200), F64, [matrices.EIGH, matrices.SVD, matrices.EXPM]),
        ((600, 700), C64, [matrices.QR, matrices.EIGH, matrices.SVD]),
    ]:
        shape = sizes.square(*orders)
        yield from (Case(work, shape, dtype) for work in works)


def steps(sizes: Sizes) -> Cases:
    for work, orders in product(matrices.STEPS, [(4, 12), (20, 40)]):
        yield Case(work, sizes.square(*orders), peers=("torch",))


def tiny(sizes: Sizes) -> Cases:
    shape = sizes.square(8, 32)
    works = [
        arrays.ADD,
        arrays.EXP,
        arrays.SUM,
        arrays.SORT,
        matrices.MATMUL,
        matrices.CHOLESKY,
        matrices.SOLVE,
    ]
    yield from (Case(work, shape) for work in [*works, matrices.EIGH, matrices.SVD])


def files(sizes: Sizes) -> Cases:
    """The text of each has about 100 MB."""
    for shape, works in [
        ((sizes.between(2e4, 2.2e4), sizes.exactly(240)), [arrays.read_csv("x"), arrays.write_csv("x")]),
        ((sizes.between(1.8e6, 2e6), 8), [arrays.read_csv("short"), arrays.write_csv("short")]),
        (sizes.square(2100, 2300), [arrays.read_mtx("x"), arrays.write_mtx("x")]),
        (sizes.square(7500, 7700), [arrays.read_mtx("sparse_x")]),
    ]:
        yield from (Case(work, shape, interface="convert", peers=("numpy",)) for work in works)


def through(*interfaces: str) -> Callable[[Sizes], Cases]:
    def cases(sizes: Sizes) -> Cases:
        factorizations = [matrices.MATMUL, matrices.CHOLESKY, matrices.SOLVE, matrices.EIGH]
        for shape, works in [
            (sizes.square(8, 32), [*factorizations, arrays.ADD]),
            (sizes.square(150, 400), [*factorizations, matrices.QR, matrices.SVD]),
            (
                sizes.square(1200, 1600),
                [*factorizations[:3], arrays.ADD, arrays.EXP, arrays.SUM, arrays.MATVEC],
            ),
            (
                sizes.batch(sizes.between(4, 16), 3e5, 6e5),
                list(map(batched, [*factorizations, matrices.SVD])),
            ),
        ]:
            yield from (Case(work, shape, interface=name) for work in works for name in interfaces)

    return cases


def against_scipy(*parts: tuple[list[Work], int]) -> Callable[[Sizes], Cases]:
    def cases(sizes: Sizes) -> Cases:
        for works, order in parts:
            yield from (Case(work, (sizes.exactly(order),) * 2, peers=("numpy",)) for work in works)

    return cases


GROUPS = {
    "small": Group("batches to order 32: spectra, det, lu; complex", small_spectra, 4, 1),
    "products": Group("batched matmul, order 12 to 32", small_products, 1.5, 1),
    "batches": Group("other batches to order 32", other_batches),
    "middling": Group("batches of order 33 to 128", middling_batches, 1.5, 0.9),
    "tall": Group("tall qr, svd and lstsq", tall, 3, 2),
    "solve": Group("solve from order 4000", large_solves, 2, 2),
    "single": Group("one matrix of order 100 to 500", single_matrices, 1, 0.7),
    "large": Group("one matrix of order 600 to 2500", large_matrices),
    "passes": Group("chains, reductions, gathers, casts, random", passes, 1.2, 0.8),
    "functions": Group("each elementwise function", functions, 1.2, 0.8),
    "ordering": Group("sorting, sets and scans", on_arrays(arrays.ORDERING, 1e5, 1.5e6)),
    "others": Group("other array functions", on_arrays(arrays.OTHERS, 1e6)),
    "scipy": Group(
        "SciPy's functions, against SciPy",
        against_scipy(
            (matrices.SCIPY + matrices.FACTOR_CHANGES, 1000),
            ([*matrices.RICCATI, matrices.GENERALIZED_EIG], 200),
            (matrices.ITERATIONS, 4000),
        ),
        2,
        1 / 1.1,
    ),
    "riccati": Group("Riccati equations of order 1000", against_scipy((matrices.RICCATI, 1000)), 2, 1 / 1.1),
    "steps": Group("a Python loop of tiny ops, against PyTorch", steps, 0.1, 0.1),
    "tiny": Group("one tiny op from Python", tiny),
    "c": Group("the C library", through("c", "shared")),
    "command": Group("the command line, on .npy files", through("command")),
    "files": Group("reading and writing .csv and .mtx", files, 1, 0.5),
}


def cases_of(group: str, seed: int, tiny: bool = False) -> list[Case]:
    return list(GROUPS[group].cases(Sizes(f"{group} {seed}", tiny)))
