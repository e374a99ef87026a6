"""The op table as _rules.py reads it. scripts/generate-ops writes this file."""

from __future__ import annotations

from typing import NamedTuple


class Operand(NamedTuple):
    """As lad_op_operand in protocol/ops/op.h. `transposed_by` is an option and its default."""

    dtype: str = "data"
    dims: str = ""
    optional: str = ""
    transposed_by: tuple[str, object] | None = None
    broadcasts: bool = False
    number: bool = False


class Op(NamedTuple):
    """`forms` are outputs that replace the usual ones where an option has a certain value."""

    shaping: str
    least: int
    most: int
    inputs: list[Operand]
    outputs: list[Operand]
    takes_integers: bool = False
    forms: tuple[tuple[str, object, list[Operand]], ...] = ()


# fmt: off
# ruff: noqa: E501
OPS = {
    "matmul": Op("signature", 2, 3, [Operand(dims="mk", optional="m", transposed_by=("trans_a", "n")), Operand(dims="kn", optional="n", transposed_by=("trans_b", "n")), Operand(dims="mn", broadcasts=True)], [Operand(dims="mn")], takes_integers=True),
    "sqdist": Op("signature", 2, 2, [Operand(dims="mk"), Operand(dims="nk")], [Operand(dims="mn")]),
    "cholesky": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn")]),
    "lu": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="mn"), Operand(dtype="i32", dims="r")]),
    "slogdet": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(), Operand(dtype="real")]),
    "det": Op("signature", 1, 1, [Operand(dims="nn")], [Operand()]),
    "qr": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="mr"), Operand(dims="rn")], forms=(("mode", "r", [Operand(dims="rn")]), ("mode", "complete", [Operand(dims="mm"), Operand(dims="mn")]),)),
    "eigh": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dtype="real", dims="n"), Operand(dims="nn")], forms=(("vectors", False, [Operand(dtype="real", dims="n")]),)),
    "eig": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dtype="complex", dims="n"), Operand(dtype="complex", dims="nn")], forms=(("vectors", False, [Operand(dtype="complex", dims="n")]),)),
    "svd": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="mr"), Operand(dtype="real", dims="r"), Operand(dims="rn")], forms=(("vectors", False, [Operand(dtype="real", dims="r")]), ("full", True, [Operand(dims="mm"), Operand(dtype="real", dims="r"), Operand(dims="nn")]),)),
    "solve": Op("signature", 2, 2, [Operand(dims="nn"), Operand(dims="nk", optional="k")], [Operand(dims="nk")]),
    "inv": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn")]),
    "triangular_solve": Op("signature", 2, 2, [Operand(dims="nn"), Operand(dims="nk", optional="k", transposed_by=("side", "left"))], [Operand(dims="nk", transposed_by=("side", "left"))]),
    "cholesky_solve": Op("signature", 2, 2, [Operand(dims="nn"), Operand(dims="nk", optional="k")], [Operand(dims="nk")]),
    "lu_solve": Op("signature", 3, 3, [Operand(dims="nn"), Operand(dtype="i32", dims="n"), Operand(dims="nk", optional="k")], [Operand(dims="nk")]),
    "lstsq": Op("signature", 2, 2, [Operand(dims="mn"), Operand(dims="mk", optional="k")], [Operand(dims="nk"), Operand(dtype="i32")]),
    "pinv": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="nm"), Operand(dtype="i32")]),
    "sum": Op("reduction", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "prod": Op("reduction", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "mean": Op("reduction", 1, 1, [Operand()], [Operand()]),
    "var": Op("reduction", 1, 1, [Operand()], [Operand(dtype="real")]),
    "std": Op("reduction", 1, 1, [Operand()], [Operand(dtype="real")]),
    "norm": Op("reduction", 1, 1, [Operand()], [Operand(dtype="real")]),
    "any": Op("reduction", 1, 1, [Operand()], [Operand(dtype="bool")], takes_integers=True),
    "all": Op("reduction", 1, 1, [Operand()], [Operand(dtype="bool")], takes_integers=True),
    "max": Op("reduction", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "min": Op("reduction", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "argmax": Op("reduction", 1, 1, [Operand()], [Operand(dtype="index")], takes_integers=True),
    "argmin": Op("reduction", 1, 1, [Operand()], [Operand(dtype="index")], takes_integers=True),
    "evaluate": Op("rule", 1, 16, [Operand(dtype="own", number=True)], [Operand(dtype="own")], takes_integers=True),
    "cumulative_sum": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "cumulative_prod": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "cumulative_max": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "cumulative_min": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "sort": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "argsort": Op("rule", 1, 1, [Operand()], [Operand(dtype="index")], takes_integers=True),
    "partition": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "argpartition": Op("rule", 1, 1, [Operand()], [Operand(dtype="index")], takes_integers=True),
    "searchsorted": Op("rule", 2, 2, [Operand(), Operand(number=True)], [Operand(dtype="index")], takes_integers=True),
    "isin": Op("rule", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], takes_integers=True),
    "unique": Op("rule", 1, 1, [Operand()], [Operand(), Operand(dtype="index"), Operand(dtype="index")], takes_integers=True, forms=(("inverse", True, [Operand(dtype="index")]), ("only_values", True, [Operand()]),)),
    "gather": Op("rule", 2, 9, [Operand(), Operand(dtype="index")], [Operand()], takes_integers=True),
    "take_along_axis": Op("rule", 2, 2, [Operand(), Operand(dtype="index")], [Operand()], takes_integers=True),
    "compress": Op("rule", 2, 2, [Operand(), Operand(dtype="bool")], [Operand()], takes_integers=True),
    "nonzero": Op("rule", 1, 1, [Operand()], [Operand(dtype="index")], takes_integers=True),
    "assign": Op("update", 2, 2, [Operand(), Operand(number=True)], [Operand()], takes_integers=True),
    "scatter": Op("update", 3, 10, [Operand(), Operand(number=True), Operand(dtype="index")], [Operand()], takes_integers=True),
    "copy": Op("broadcast", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "diagonal": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="r")], takes_integers=True),
    "add_diagonal": Op("signature", 2, 2, [Operand(dims="mn"), Operand(dims="r", broadcasts=True, number=True)], [Operand(dims="mn")]),
    "transpose": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="nm")], takes_integers=True),
    "reshape": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "slice": Op("rule", 1, 1, [Operand()], [Operand()], takes_integers=True),
    "concatenate": Op("rule", 1, 1024, [Operand()], [Operand()], takes_integers=True),
    "full": Op("option", 0, 0, [], [Operand(dtype="option")], takes_integers=True),
    "eye": Op("option", 0, 0, [], [Operand(dtype="option")], takes_integers=True),
    "arange": Op("rule", 0, 0, [], [Operand(dtype="option")], takes_integers=True),
    "linspace": Op("rule", 0, 0, [], [Operand(dtype="option")]),
    "random": Op("option", 0, 0, [], [Operand(dtype="option")]),
    "sparse_to_dense": Op("option", 2, 3, [Operand(dtype="index"), Operand(number=True), Operand(number=True)], [Operand()], takes_integers=True),
    "dense_to_sparse": Op("rule", 1, 1, [Operand()], [Operand(dtype="index"), Operand()], takes_integers=True),
    "where": Op("broadcast", 3, 3, [Operand(dtype="bool"), Operand(number=True), Operand(number=True)], [Operand()], takes_integers=True),
    "cast": Op("broadcast", 1, 1, [Operand()], [Operand(dtype="option")], takes_integers=True),
    "add": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()]),
    "subtract": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()]),
    "multiply": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()]),
    "divide": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()]),
    "power": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()]),
    "maximum": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()]),
    "minimum": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()]),
    "negative": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()]),
    "abs": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="real")]),
    "conj": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()]),
    "real": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="real")]),
    "imag": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="real")]),
    "sqrt": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()]),
    "exp": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()]),
    "log": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()]),
    "sin": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()]),
    "cos": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()]),
    "equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], takes_integers=True),
    "not_equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], takes_integers=True),
    "less": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], takes_integers=True),
    "less_equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], takes_integers=True),
    "greater": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], takes_integers=True),
    "greater_equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], takes_integers=True),
    "isfinite": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="bool")]),
}
