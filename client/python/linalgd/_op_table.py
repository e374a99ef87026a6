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
    """`forms` are outputs that replace the usual ones where an option has a certain value.

    `kinds` are the data that it takes: bool, integers, halves, other floats and complex, by their initials.
    """

    shaping: str
    least: int
    most: int
    inputs: list[Operand]
    outputs: list[Operand]
    kinds: str
    forms: tuple[tuple[str, object, list[Operand]], ...] = ()


# fmt: off
# ruff: noqa: E501
OPS = {
    "matmul": Op("signature", 2, 3, [Operand(dims="mk", optional="m", transposed_by=("trans_a", "n")), Operand(dims="kn", optional="n", transposed_by=("trans_b", "n")), Operand(dims="mn", broadcasts=True)], [Operand(dims="mn")], "bihfc"),
    "sqdist": Op("signature", 2, 2, [Operand(dims="mk"), Operand(dims="nk")], [Operand(dims="mn")], "f"),
    "cdist": Op("signature", 2, 3, [Operand(dims="mk"), Operand(dims="nk"), Operand(dims="k")], [Operand(dims="mn")], "f"),
    "cholesky": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn")], "fc"),
    "lu": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="mn"), Operand(dtype="i32", dims="r")], "fc"),
    "slogdet": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(), Operand(dtype="real")], "fc"),
    "det": Op("signature", 1, 1, [Operand(dims="nn")], [Operand()], "fc"),
    "qr": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="mr"), Operand(dims="rn")], "fc", forms=(("mode", "r", [Operand(dims="rn")]), ("mode", "complete", [Operand(dims="mm"), Operand(dims="mn")]),)),
    "eigh": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dtype="real", dims="n"), Operand(dims="nn")], "fc", forms=(("vectors", False, [Operand(dtype="real", dims="n")]),)),
    "eig": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dtype="complex", dims="n"), Operand(dtype="complex", dims="nn")], "fc", forms=(("vectors", False, [Operand(dtype="complex", dims="n")]),)),
    "svd": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="mr"), Operand(dtype="real", dims="r"), Operand(dims="rn")], "fc", forms=(("vectors", False, [Operand(dtype="real", dims="r")]), ("full", True, [Operand(dims="mm"), Operand(dtype="real", dims="r"), Operand(dims="nn")]),)),
    "solve": Op("signature", 2, 2, [Operand(dims="nn"), Operand(dims="nk", optional="k")], [Operand(dims="nk")], "fc"),
    "inv": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn")], "fc"),
    "triangular_solve": Op("signature", 2, 2, [Operand(dims="nn"), Operand(dims="nk", optional="k", transposed_by=("side", "left"))], [Operand(dims="nk", transposed_by=("side", "left"))], "fc"),
    "cholesky_solve": Op("signature", 2, 2, [Operand(dims="nn"), Operand(dims="nk", optional="k")], [Operand(dims="nk")], "fc"),
    "lu_solve": Op("signature", 3, 3, [Operand(dims="nn"), Operand(dtype="i32", dims="n"), Operand(dims="nk", optional="k")], [Operand(dims="nk")], "fc"),
    "lstsq": Op("signature", 2, 2, [Operand(dims="mn"), Operand(dims="mk", optional="k")], [Operand(dims="nk"), Operand(dtype="i32")], "fc"),
    "pinv": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="nm"), Operand(dtype="i32")], "fc"),
    "schur": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn"), Operand(dims="nn"), Operand(dtype="i32")], "fc", forms=(("sort", "none", [Operand(dims="nn"), Operand(dims="nn")]),)),
    "sylvester": Op("signature", 3, 3, [Operand(dims="nn"), Operand(dims="kk"), Operand(dims="nk")], [Operand(dims="nk"), Operand(dtype="bool")], "fc"),
    "lyapunov": Op("signature", 2, 2, [Operand(dims="nn"), Operand(dims="nn")], [Operand(dims="nn"), Operand(dtype="bool")], "fc"),
    "riccati": Op("signature", 4, 6, [Operand(dims="nn"), Operand(dims="nk"), Operand(dims="nn"), Operand(dims="kk"), Operand(dims="nn"), Operand(dims="nk")], [Operand(dims="nn")], "fc"),
    "sqrtm": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn"), Operand(dtype="i32")], "fc", forms=(("complex", True, [Operand(dtype="complex", dims="nn"), Operand(dtype="i32")]),)),
    "logm": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn"), Operand(dtype="i32")], "fc", forms=(("complex", True, [Operand(dtype="complex", dims="nn"), Operand(dtype="i32")]),)),
    "expm": Op("signature", 1, 1, [Operand(dims="nn")], [Operand(dims="nn")], "fc"),
    "polar": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="mn"), Operand(dims="nn")], "fc", forms=(("side", "left", [Operand(dims="mn"), Operand(dims="mm")]),)),
    "sum": Op("reduction", 1, 1, [Operand()], [Operand()], "ihfc"),
    "prod": Op("reduction", 1, 1, [Operand()], [Operand()], "ihfc"),
    "mean": Op("reduction", 1, 1, [Operand()], [Operand()], "hfc"),
    "var": Op("reduction", 1, 1, [Operand()], [Operand(dtype="real")], "hfc"),
    "std": Op("reduction", 1, 1, [Operand()], [Operand(dtype="real")], "hfc"),
    "norm": Op("reduction", 1, 1, [Operand()], [Operand(dtype="real")], "hfc"),
    "any": Op("reduction", 1, 1, [Operand()], [Operand(dtype="bool")], "bihfc"),
    "all": Op("reduction", 1, 1, [Operand()], [Operand(dtype="bool")], "bihfc"),
    "max": Op("reduction", 1, 1, [Operand()], [Operand()], "bihf"),
    "min": Op("reduction", 1, 1, [Operand()], [Operand()], "bihf"),
    "argmax": Op("reduction", 1, 1, [Operand()], [Operand(dtype="index")], "bihf"),
    "argmin": Op("reduction", 1, 1, [Operand()], [Operand(dtype="index")], "bihf"),
    "logsumexp": Op("rule", 1, 2, [Operand(), Operand()], [Operand()], "fc", forms=(("return_sign", True, [Operand(dtype="real"), Operand()]),)),
    "softmax": Op("rule", 1, 1, [Operand()], [Operand()], "fc"),
    "log_softmax": Op("rule", 1, 1, [Operand()], [Operand()], "fc"),
    "evaluate": Op("rule", 1, 16, [Operand(dtype="own", number=True)], [Operand(dtype="own")], "bihfc"),
    "cumulative_sum": Op("rule", 1, 1, [Operand()], [Operand()], "ihfc"),
    "cumulative_prod": Op("rule", 1, 1, [Operand()], [Operand()], "ihfc"),
    "cumulative_max": Op("rule", 1, 1, [Operand()], [Operand()], "bihf"),
    "cumulative_min": Op("rule", 1, 1, [Operand()], [Operand()], "bihf"),
    "sort": Op("rule", 1, 1, [Operand()], [Operand()], "bihfc"),
    "argsort": Op("rule", 1, 1, [Operand()], [Operand(dtype="index")], "bihfc"),
    "partition": Op("rule", 1, 1, [Operand()], [Operand()], "bihfc"),
    "argpartition": Op("rule", 1, 1, [Operand()], [Operand(dtype="index")], "bihfc"),
    "searchsorted": Op("rule", 2, 2, [Operand(), Operand(number=True)], [Operand(dtype="index")], "bihfc"),
    "isin": Op("rule", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "unique": Op("rule", 1, 1, [Operand()], [Operand(), Operand(dtype="index"), Operand(dtype="index")], "bihfc", forms=(("inverse", True, [Operand(dtype="index")]), ("only_values", True, [Operand()]),)),
    "gather": Op("rule", 2, 9, [Operand(), Operand(dtype="index")], [Operand()], "bihfc"),
    "take_along_axis": Op("rule", 2, 2, [Operand(), Operand(dtype="index")], [Operand()], "bihfc"),
    "compress": Op("rule", 2, 2, [Operand(), Operand(dtype="bool")], [Operand()], "bihfc"),
    "nonzero": Op("rule", 1, 1, [Operand()], [Operand(dtype="index")], "bihfc"),
    "assign": Op("update", 2, 2, [Operand(), Operand(number=True)], [Operand()], "bihfc"),
    "scatter": Op("update", 3, 10, [Operand(), Operand(number=True), Operand(dtype="index")], [Operand()], "bihfc"),
    "copy": Op("broadcast", 1, 1, [Operand()], [Operand()], "bihfc"),
    "diagonal": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="r")], "bihfc"),
    "add_diagonal": Op("signature", 2, 2, [Operand(dims="mn"), Operand(dims="r", broadcasts=True, number=True)], [Operand(dims="mn")], "fc"),
    "transpose": Op("signature", 1, 1, [Operand(dims="mn")], [Operand(dims="nm")], "bihfc"),
    "reshape": Op("rule", 1, 1, [Operand()], [Operand()], "bihfc"),
    "slice": Op("rule", 1, 1, [Operand()], [Operand()], "bihfc"),
    "concatenate": Op("rule", 1, 1024, [Operand()], [Operand()], "bihfc"),
    "full": Op("option", 0, 0, [], [Operand(dtype="option")], "bihfc"),
    "eye": Op("option", 0, 0, [], [Operand(dtype="option")], "bihfc"),
    "arange": Op("rule", 0, 0, [], [Operand(dtype="option")], "ihfc"),
    "linspace": Op("rule", 0, 0, [], [Operand(dtype="option")], "hfc"),
    "random": Op("option", 0, 0, [], [Operand(dtype="option")], "fc"),
    "sparse_to_dense": Op("option", 2, 3, [Operand(dtype="index"), Operand(number=True), Operand(number=True)], [Operand()], "bihfc"),
    "dense_to_sparse": Op("rule", 1, 1, [Operand()], [Operand(dtype="index"), Operand()], "bihfc"),
    "where": Op("broadcast", 3, 3, [Operand(dtype="bool"), Operand(number=True), Operand(number=True)], [Operand()], "bihfc"),
    "cast": Op("broadcast", 1, 1, [Operand()], [Operand(dtype="option")], "bihfc"),
    "add": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "bihfc"),
    "subtract": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "ihfc"),
    "multiply": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "bihfc"),
    "divide": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hfc"),
    "floor_divide": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "ihf"),
    "remainder": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "ihf"),
    "fmod": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "ihf"),
    "power": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "ihfc"),
    "maximum": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "bihfc"),
    "minimum": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "bihfc"),
    "fmax": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hf"),
    "fmin": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hf"),
    "negative": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "ihfc"),
    "positive": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "ihfc"),
    "abs": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="real")], "bihfc"),
    "sign": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "ihfc"),
    "copysign": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hf"),
    "nextafter": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hf"),
    "conj": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "ihfc"),
    "real": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="real")], "ihfc"),
    "imag": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="real")], "ihfc"),
    "complex": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="complex")], "f"),
    "floor": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "bihf"),
    "ceil": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "bihf"),
    "trunc": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "bihf"),
    "round": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "bihfc"),
    "square": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "ihfc"),
    "reciprocal": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "sqrt": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "cbrt": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hf"),
    "hypot": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hf"),
    "exp": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "exp2": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hf"),
    "expm1": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "log": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "log2": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "log10": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "log1p": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "logaddexp": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hf"),
    "sin": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "cos": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "tan": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "asin": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "acos": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "atan": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "atan2": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "hf"),
    "sinh": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "cosh": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "tanh": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "asinh": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "acosh": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "atanh": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hfc"),
    "expit": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hf"),
    "logit": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hf"),
    "erf": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hf"),
    "erfc": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hf"),
    "gammaln": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "hf"),
    "equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "not_equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "less": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "less_equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "greater": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "greater_equal": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "isfinite": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "isinf": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "isnan": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="bool")], "bihfc"),
    "signbit": Op("broadcast", 1, 1, [Operand(number=True)], [Operand(dtype="bool")], "hf"),
    "bitwise_and": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "bi"),
    "bitwise_or": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "bi"),
    "bitwise_xor": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "bi"),
    "bitwise_invert": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "bi"),
    "bitwise_left_shift": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "i"),
    "bitwise_right_shift": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "i"),
    "logical_and": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "b"),
    "logical_or": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "b"),
    "logical_xor": Op("broadcast", 2, 2, [Operand(number=True), Operand(number=True)], [Operand()], "b"),
    "logical_not": Op("broadcast", 1, 1, [Operand(number=True)], [Operand()], "b"),
}
