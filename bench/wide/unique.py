"""What all correct results have in common, where signs or order are free; and comparing that."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

SAMPLES = 50_000


def adjoint(a: Any) -> Any:
    return a.swapaxes(-1, -2).conj()


def as_they_are(*results: Any) -> Any:
    return results


def first(result: Any, *_: Any) -> Any:
    return [result]


def moduli(*results: Any) -> Any:
    return [abs(one) for one in results]


def ascending(*results: Any) -> Any:
    return [np.sort(one, axis=None) for one in results]


def spectrum(values: Any, *_: Any) -> Any:
    return [np.sort(values.real), np.sort(abs(values.imag))]


def eig_product(values: Any, vectors: Any) -> Any:
    return [(vectors * values[..., None, :]) @ np.linalg.inv(vectors)]


def eigh_product(values: Any, vectors: Any) -> Any:
    return [values, (vectors * values[..., None, :]) @ adjoint(vectors)]


def svd_product(u: Any, s: Any, vh: Any) -> Any:
    return [np.sort(s), (u * s[..., None, :]) @ vh]


def qr_product(q: Any, r: Any) -> Any:
    return [abs(r), q @ r]


def schur_product(t: Any, z: Any) -> Any:
    return [z @ t @ adjoint(z), np.tril(t, -2)]


def projector(basis: Any) -> Any:
    return [basis @ adjoint(basis)]


def upper_factor(factor: Any, _: bool) -> Any:
    return [np.triu(factor)]


def distribution(numbers: Any) -> Any:
    """Each library has its own generator. The moments are rounded to well over their sampling error."""
    step = 40 / numbers.size**0.5
    return [np.array([numbers.size, *(round(float(x) / step) for x in (numbers.mean(), numbers.std() - 1))])]


class Digest(NamedTuple):
    """Elements from all over a result, and a mean to which every element counts."""

    size: int
    sample: Any
    mean_modulus: float


def digest(result: Any) -> Digest:
    flat = np.asarray(result).reshape(-1)
    wide = np.result_type(flat.dtype, np.float64)
    sample = flat[:: flat.size // SAMPLES | 1].astype(wide)
    return Digest(flat.size, sample, float(np.abs(flat).sum(dtype=float)) / max(flat.size, 1))


def agree(ours: list[Digest], theirs: list[Digest], dtype: str) -> bool:
    """False for NaN. The bound catches a wrong result; the tests hold accuracy."""
    tolerance = {"float16": 2e-2, "float32": 1e-2, "complex64": 1e-2}.get(dtype, 1e-6)
    return len(ours) == len(theirs) and all(
        a.size == b.size
        and np.abs(a.sample - b.sample).max(initial=0) <= tolerance * np.abs(b.sample).max(initial=0)
        and abs(a.mean_modulus - b.mean_modulus) <= tolerance * b.mean_modulus
        for a, b in zip(ours, theirs, strict=True)
    )
